//! Runs the commands of a plan.

use arrayvec::ArrayVec;
use opsmith_abi::MAX_BINDINGS;
use opsmith_abi::skeletons::{BindingKind, EntryPointInfo, Header};
use smallvec::SmallVec;

use super::{Bindings, InputCopies, Program};
use crate::core::device_errors::ErrorDecoder;
use crate::core::layout::Layout;
use crate::plan::{Builtin, Command, Launch, Memory, Plan, Slot};
use crate::{DType, Result, Tensor, generated};

/// The tensor in [`Slot::Indexed`].
pub(crate) enum Indexed<'a> {
    None,
    Source(&'a Tensor),
    Destination(&'a mut Tensor),
}

/// The arguments of one call of an op.
pub(crate) struct Executor<'a> {
    pub program: Program<'a>,
    pub indexed: Indexed<'a>,
    /// `None` is a scalar.
    pub inputs: ArrayVec<Option<&'a Tensor>, MAX_BINDINGS>,
    pub counts: Option<&'a mut Tensor>,
    /// The op's params struct, into which each launch writes its header.
    pub params: &'a mut [u8],
    /// Set if the kernel can report a device error.
    pub decoder: Option<ErrorDecoder>,
}

/// The tensors that the commands have created so far. Each is `None` once it has been returned.
type Temporaries = SmallVec<[Option<Tensor>; 2]>;

impl Executor<'_> {
    /// Queues the commands of `plan`, and passes each of its results to `yield_result`.
    ///
    /// # Safety
    ///
    /// `plan` must come from the planner of the program's skeleton, for the layouts of these arguments.
    pub unsafe fn run<H: Header>(mut self, plan: &Plan<H>, mut yield_result: impl FnMut(Tensor)) -> Result<()> {
        let (mut temporaries, mut copies) = (Temporaries::new(), InputCopies::default());
        for command in &plan.commands {
            match *command {
                Command::Allocate { ref layout, dtype, memory } => {
                    temporaries.push(Some(self.allocate(layout, dtype, memory)?));
                }
                Command::Call { builtin, source, layout } => {
                    let source = self.get(&temporaries, source).view(layout);
                    temporaries.push(Some(self.call_builtin(builtin, &source)?));
                }
                Command::CopyDestination => {
                    let op = self.program.op;
                    self.get_mut(&mut temporaries, Slot::Indexed).replace_with_copy(op)?;
                }
                Command::Resize { tensor, count, count_index } => {
                    let count = self.get(&temporaries, count).read_count(self.program.op, count_index)?;
                    let op = self.program.op;
                    resize(op, self.get_mut(&mut temporaries, tensor), count)?;
                }
                // SAFETY: the caller guarantees it.
                Command::Launch(ref launch) => unsafe { self.launch(launch, &mut temporaries, &mut copies) }?,
            }
        }
        for &slot in &plan.results {
            let Slot::Temporary(index) = slot else { unreachable!("a result is a temporary") };
            yield_result(temporaries[usize::from(index)].take().expect("each result is returned once"));
        }
        Ok(())
    }

    fn allocate(&self, layout: &Layout, dtype: DType, memory: Memory) -> Result<Tensor> {
        let Program { op, device, .. } = self.program;
        let mut tensor = match memory {
            Memory::Uninitialized => Tensor::allocate_uninit(op, layout.shape, dtype, device),
            Memory::Zeroed => Tensor::allocate_zeroed(op, layout.shape, dtype, device),
            Memory::ZeroedByKernel => generated::full::launch(op, &layout.shape, 0.into(), dtype, device),
            Memory::MappedHost => Tensor::allocate_mapped(op, device),
        }?;
        tensor.replace_layout(*layout);
        Ok(tensor)
    }

    fn call_builtin(&self, builtin: Builtin, source: &Tensor) -> Result<Tensor> {
        let op = self.program.op;
        match builtin {
            Builtin::CopyDense(shape) => Ok(source.copy_dense(op)?.into_view(source.dtype(), Layout::dense(shape))),
            Builtin::PrefixSum => generated::wrapping_cumsum::launch(op, source, 0),
            Builtin::Cast(dtype) => generated::cast::launch(op, source, dtype),
        }
    }

    /// # Safety
    ///
    /// The requirements of [`run`](Self::run) apply, and the earlier commands must have been run.
    unsafe fn launch<H: Header>(
        &mut self,
        launch: &Launch<H>,
        temporaries: &mut Temporaries,
        copies: &mut InputCopies,
    ) -> Result<()> {
        let Program { op, device, .. } = self.program;
        let mut bindings = Bindings::default();
        let mut written = ArrayVec::<Slot, { 2 * MAX_BINDINGS }>::new();
        let mut bind = |bindings: &mut Bindings, slot: Option<Slot>, is_writable: bool| {
            bindings.push(device, slot.map(|slot| self.get(temporaries, slot)), is_writable);
            written.extend(slot.filter(|_| is_writable));
        };
        for kind in BindingKind::ALL {
            match kind {
                BindingKind::Indexed if launch.indexed.is_none() => {}
                BindingKind::Indexed => {
                    bind(&mut bindings, launch.indexed, matches!(self.indexed, Indexed::Destination(_)));
                }
                BindingKind::Input => self.inputs.iter().for_each(|&input| bindings.push(device, input, false)),
                BindingKind::Output => launch.outputs.iter().for_each(|&slot| bind(&mut bindings, slot, true)),
                BindingKind::Scratch => {
                    for (buffer, slot) in H::SKELETON.scratch_buffers.iter().zip(launch.scratch) {
                        bind(&mut bindings, slot, buffer.is_writable);
                    }
                }
            }
        }
        for &slot in &launch.unbound_outputs {
            bindings.inherit_status(self.get(temporaries, slot));
            written.push(slot);
        }
        bindings.replace_unreadable(op, device, copies)?;

        self.params[..size_of::<H>()].copy_from_slice(bytemuck::bytes_of(&launch.header));
        let entry: &EntryPointInfo = launch.entry.into();
        // SAFETY: the planner has verified every extent, and has established the entry point's precondition.
        let status = unsafe { self.program.launch(entry.id, launch.grid, self.params, bindings, self.decoder) }?;
        for slot in written {
            self.get_mut(temporaries, slot).set_status(status.clone());
        }
        Ok(())
    }

    fn get<'t>(&'t self, temporaries: &'t Temporaries, slot: Slot) -> &'t Tensor {
        let tensor = match (slot, &self.indexed) {
            (Slot::Indexed, Indexed::Source(source)) => Some(*source),
            (Slot::Indexed, Indexed::Destination(destination)) => Some(&**destination),
            (Slot::Indexed, Indexed::None) => None,
            (Slot::Counts, _) => self.counts.as_deref(),
            (Slot::Temporary(index), _) => temporaries[usize::from(index)].as_ref(),
        };
        tensor.expect("a plan names only tensors that exist")
    }

    fn get_mut<'t>(&'t mut self, temporaries: &'t mut Temporaries, slot: Slot) -> &'t mut Tensor {
        let tensor = match (slot, &mut self.indexed) {
            (Slot::Indexed, Indexed::Destination(destination)) => Some(&mut **destination),
            (Slot::Indexed, _) => None,
            (Slot::Counts, _) => self.counts.as_deref_mut(),
            (Slot::Temporary(index), _) => temporaries[usize::from(index)].as_mut(),
        };
        tensor.expect("a plan writes only to its destination, counts and temporaries")
    }
}

/// Sets the size of dim 0 of the dense `tensor`. If that grows it, the elements are uninitialized.
fn resize(op: &'static str, tensor: &mut Tensor, row_count: usize) -> Result<()> {
    let shape = tensor.layout().shape.with(op, 0, row_count)?;
    if row_count <= tensor.shape()[0] {
        tensor.truncate(shape);
    } else {
        *tensor = Tensor::allocate_uninit(op, shape, tensor.dtype(), tensor.device())?;
    }
    Ok(())
}
