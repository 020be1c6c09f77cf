//! For each skeleton: its entry points, the header of its params, its scratch buffers and its tile sizes.
//!
//! Binding 0 is the params, which hold the skeleton's header and then the spec's own params. The storage buffers follow
//! in the order of [`BindingKind`], and the [error buffer](crate::error_buffer) comes last.

pub mod compact;
pub mod custom;
pub mod map;
pub mod reduce;
pub mod remap;
pub mod row;
pub mod scan;
pub mod scatter;

use crate::params::{ReflectStruct, StructInfo};

/// The workgroup size of every entry point of a skeleton that has no dynamic shared memory.
pub const WORKGROUP_SIZE: usize = 256;

/// The maximum number of scratch buffers of a skeleton.
pub const MAX_SCRATCH_BUFFERS: usize = 2;

/// The contract of one skeleton.
#[derive(Debug)]
pub struct SkeletonInfo {
    /// Its name in specs.
    pub name: &'static str,
    /// The fields that its params start with.
    pub header: &'static StructInfo,
    /// Indexed by [`id`](EntryPointInfo::id). A shader has only those that apply to its spec, dtypes and target.
    pub entry_points: &'static [EntryPointInfo],
    /// The buffers that it binds after the spec's.
    pub scratch_buffers: &'static [ScratchBuffer],
}

/// Ties a skeleton's params header to the rest of its contract.
pub trait Header: ReflectStruct {
    /// The skeleton's entry points.
    type Entry: Copy + std::fmt::Debug + Into<&'static EntryPointInfo>;
    /// The skeleton's contract.
    const SKELETON: &'static SkeletonInfo;
}

/// The contract of one entry point of a skeleton.
#[derive(Debug)]
pub struct EntryPointInfo {
    /// The discriminant of its variant in the skeleton's `Entry` enum.
    pub id: u32,
    /// Its name in WGSL.
    pub name: &'static str,
    /// What it does.
    pub doc: &'static str,
    /// What the launch must guarantee, beyond params that describe the bound buffers.
    pub precondition: &'static str,
    /// How many workgroups it needs.
    pub grid: GridRule,
}

/// How many workgroups an entry point needs.
#[derive(Clone, Copy, Debug)]
pub enum GridRule {
    /// `ceil(space.len / n)` without tiling, where the function gives `n` for the variant's vector width.
    Positions(fn(usize) -> usize),
    /// An expression of params fields.
    Formula(&'static str),
}

/// A buffer that a skeleton declares for itself. An entry point that does not use it takes any placeholder.
#[derive(Debug, PartialEq, Eq)]
pub struct ScratchBuffer {
    /// Its name in WGSL.
    pub name: &'static str,
    /// What it holds.
    pub doc: &'static str,
    /// Whether it is bound as `read_write`.
    pub is_writable: bool,
}

/// The kinds of storage buffer, in the order of their bindings. Within a kind, the order is the spec's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BindingKind {
    /// The tensor that a `remap`, `reduce` or `scan` reads, or a `scatter` writes.
    Indexed,
    /// The other `in` bindings.
    Input,
    /// The `out` and `counts` bindings.
    Output,
    /// The skeleton's [`ScratchBuffer`]s.
    Scratch,
}

impl BindingKind {
    /// Every kind, in order.
    pub const ALL: [Self; 4] = [Self::Indexed, Self::Input, Self::Output, Self::Scratch];
}

/// How an input maps onto the iteration shape. In a spec it is the key `fit`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "lowercase"))]
pub enum IndexMapping {
    /// It broadcasts to the iteration shape.
    #[default]
    Broadcast,
    /// It has one dim, which is the first axis.
    Along,
    /// It has the same rank, and may be larger in any dim.
    Crop,
    /// Its last dim holds one index for each leading dim of the indexed tensor. Its other dims lead the iteration shape.
    Tuples,
}

/// One input of a spec, other than the indexed tensor.
#[derive(Clone, Copy, Debug)]
pub struct InputInfo {
    /// How it maps onto the iteration shape.
    pub mapping: IndexMapping,
    /// Whether the hook that gives coordinates takes it.
    pub is_index_input: bool,
}

/// What a planner must know of a spec.
#[derive(Clone, Copy, Debug)]
pub struct SpecInfo {
    /// In the order of their bindings.
    pub inputs: &'static [InputInfo],
    /// The input whose dtype the hook that gives coordinates returns.
    pub index_dtype_input: Option<usize>,
    /// Whether the cursor has a coordinate for each axis.
    pub uses_coordinates: bool,
    /// Whether a hook or the cursor has the row-major position, so that dims must not be reordered.
    pub uses_position: bool,
    /// Whether the kernel can report a device error.
    pub reports_errors: bool,
    /// The message of a failed `ensure`. Without one, a device error is an index out of bounds.
    pub error_message: Option<&'static str>,
    /// Whether the outputs are row-major, whatever the layouts of the inputs.
    pub is_row_major: bool,
    /// Whether the output holds the coordinates of elements, and not their values.
    pub outputs_coordinates: bool,
    /// How an update is combined with its destination element.
    pub combine: scatter::Combine,
    /// Whether the spec has a `counts` binding.
    pub has_counts: bool,
    /// Whether the kernel updates an `f32` copy of a destination that is a narrower float.
    pub widens_destination: bool,
}

impl SpecInfo {
    /// A spec with no inputs that uses no optional feature.
    pub const PLAIN: Self = Self {
        inputs: &[],
        index_dtype_input: None,
        uses_coordinates: false,
        uses_position: false,
        reports_errors: false,
        error_message: None,
        is_row_major: false,
        outputs_coordinates: false,
        combine: scatter::Combine::Replace,
        has_counts: false,
        widens_destination: false,
    };
}

/// Defines a skeleton's `Entry` enum and `SKELETON`, for the `Params` in scope.
macro_rules! skeleton {
    (
        name: $skeleton:literal,
        scratch_buffers: [$($scratch:expr),*],
        $($(#[doc = $doc:literal])+ $variant:ident($name:literal) { precondition: $precondition:expr, grid: $grid:expr, })*
    ) => {
        /// The skeleton's entry points.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Entry {
            $($(#[doc = $doc])+ #[doc = ""] #[doc = concat!("Precondition: ", $precondition)] $variant,)*
        }

        /// The skeleton's contract.
        pub static SKELETON: super::SkeletonInfo = super::SkeletonInfo {
            name: $skeleton,
            header: <Params as $crate::params::ReflectStruct>::INFO,
            entry_points: &[$(super::EntryPointInfo {
                id: Entry::$variant as u32,
                name: $name,
                doc: concat!($($doc),+).trim_ascii(),
                precondition: $precondition,
                grid: $grid,
            }),*],
            scratch_buffers: &[$($scratch),*],
        };

        impl From<Entry> for &'static super::EntryPointInfo {
            #[inline]
            fn from(entry: Entry) -> Self {
                &SKELETON.entry_points[entry as usize]
            }
        }

        impl super::Header for Params {
            type Entry = Entry;
            const SKELETON: &'static super::SkeletonInfo = &SKELETON;
        }
    };
}

use skeleton;
