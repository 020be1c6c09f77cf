//! What a planner returns: the commands of one op, which refer to tensors by slot.

use arrayvec::ArrayVec;
use opsmith_abi::MAX_BINDINGS;
use opsmith_abi::skeletons::{Header, MAX_SCRATCH_BUFFERS, ScratchBuffer};

use crate::DType;
use crate::core::layout::Layout;
use crate::core::shape::Shape;

/// The size of a launch. A plain number of workgroups converts into this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Grid {
    /// The number of workgroups. On wgpu up to one in 65,535 more may run, which the kernel must tolerate.
    pub groups: usize,
    /// `STAGE_THREADS`: the workgroup size of an entry point that has dynamic shared memory.
    pub threads: usize,
    /// `STAGE_LEN`: the number of elements of that dynamic shared memory.
    pub stage_len: usize,
}

impl From<usize> for Grid {
    fn from(groups: usize) -> Self {
        Self { groups, ..Self::default() }
    }
}

/// The commands of one op, for the skeleton whose params start with `H`.
#[derive(Debug)]
pub struct Plan<H: Header> {
    pub(crate) commands: Vec<Command<H>>,
    /// The op's results. For an op that writes in place, a result replaces the destination.
    pub(crate) results: ArrayVec<Slot, MAX_BINDINGS>,
    temporary_count: u8,
}

/// A tensor that commands refer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    /// The caller's source or destination.
    Indexed,
    /// The caller's `counts`.
    Counts,
    /// The tensor that the n-th [`Command::Allocate`] or [`Command::Call`] creates.
    Temporary(u8),
}

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "boxing a launch would add an allocation to every op")]
pub(crate) enum Command<H: Header> {
    /// Creates a tensor. `layout` must be a permutation of a dense one.
    Allocate {
        layout: Layout,
        dtype: DType,
        memory: Memory,
    },
    /// Creates a tensor by running a built-in op on the view `layout` of `source`.
    Call {
        builtin: Builtin,
        source: Slot,
        layout: Layout,
    },
    /// Replaces the destination with a dense copy.
    CopyDestination,
    /// Waits for the `u32` at `count_index` of `count`, and makes it the size of dim 0 of the dense `tensor`. The
    /// elements are kept only if it shrinks.
    Resize {
        tensor: Slot,
        count: Slot,
        count_index: usize,
    },
    Launch(Launch<H>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Memory {
    Uninitialized,
    /// Cleared by the driver.
    Zeroed,
    /// Cleared by a kernel.
    ZeroedByKernel,
    /// Two `u32` that a kernel may store to without atomics, and that the host reads without a copy.
    MappedHost,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Builtin {
    /// A row-major copy with this shape, which has the same number of elements.
    CopyDense(Shape),
    /// The inclusive prefix sum of a vector, in its own dtype.
    PrefixSum,
    Cast(DType),
}

/// One launch. It also binds the op's inputs, and a placeholder wherever it has no slot.
#[derive(Debug)]
pub(crate) struct Launch<H: Header> {
    pub entry: H::Entry,
    /// With no workgroups, the launch only passes the inputs' device errors on to the outputs.
    pub grid: Grid,
    pub header: H,
    pub indexed: Option<Slot>,
    pub outputs: ArrayVec<Option<Slot>, MAX_BINDINGS>,
    /// In the order of the skeleton's scratch buffers.
    pub scratch: [Option<Slot>; MAX_SCRATCH_BUFFERS],
    /// Tensors that get the launch's device error although it does not bind them.
    pub unbound_outputs: ArrayVec<Slot, 2>,
}

impl<H: Header> Plan<H> {
    pub(super) fn new() -> Self {
        Self { commands: Vec::with_capacity(4), results: ArrayVec::new(), temporary_count: 0 }
    }

    pub(super) fn allocate(&mut self, layout: Layout, dtype: DType, memory: Memory) -> Slot {
        self.push_temporary(Command::Allocate { layout, dtype, memory })
    }

    /// Allocates a row-major tensor with no initial values.
    pub(super) fn allocate_dense(&mut self, shape: Shape, dtype: DType) -> Slot {
        self.allocate(Layout::dense(shape), dtype, Memory::Uninitialized)
    }

    /// Allocates a result for each of `dtypes`, with no initial values.
    pub(super) fn allocate_results(&mut self, layout: &Layout, dtypes: &[DType]) {
        for &dtype in dtypes {
            let result = self.allocate(*layout, dtype, Memory::Uninitialized);
            self.results.push(result);
        }
    }

    pub(super) fn call(&mut self, builtin: Builtin, source: Slot, layout: Layout) -> Slot {
        self.push_temporary(Command::Call { builtin, source, layout })
    }

    /// Returns a slot in which the view `layout` of the source is row-major from offset 0, copying it if necessary.
    pub(super) fn make_source_dense(&mut self, layout: Layout) -> Slot {
        if layout.offset == 0 && layout.is_contiguous() {
            return Slot::Indexed;
        }
        self.call(Builtin::CopyDense(layout.shape), Slot::Indexed, layout)
    }

    /// Adds a launch whose outputs are the results so far.
    pub(super) fn launch(&mut self, entry: H::Entry, grid: impl Into<Grid>, header: &H) -> &mut Launch<H> {
        let launch = Launch {
            entry,
            grid: grid.into(),
            header: *header,
            indexed: None,
            outputs: self.results.iter().copied().map(Some).collect(),
            scratch: [None; MAX_SCRATCH_BUFFERS],
            unbound_outputs: ArrayVec::new(),
        };
        match self.commands.push_mut(Command::Launch(launch)) {
            Command::Launch(launch) => launch,
            _ => unreachable!("a launch was just pushed"),
        }
    }

    fn push_temporary(&mut self, command: Command<H>) -> Slot {
        self.commands.push(command);
        self.temporary_count += 1;
        Slot::Temporary(self.temporary_count - 1)
    }
}

impl<H: Header> Launch<H> {
    pub(super) fn bind_indexed(&mut self, slot: Slot) -> &mut Self {
        self.indexed = Some(slot);
        self
    }

    pub(super) fn bind_scratch(&mut self, buffer: &ScratchBuffer, slot: Option<Slot>) -> &mut Self {
        let index = H::SKELETON.scratch_buffers.iter().position(|declared| declared.name == buffer.name);
        self.scratch[index.expect("the scratch buffer is this skeleton's")] = slot;
        self
    }
}
