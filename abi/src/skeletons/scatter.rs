//! `scatter` writes one update for each position, at the coordinates that the hook `destination` returns.

use super::GridRule::{Formula, Positions};
use super::{ScratchBuffer, WORKGROUP_SIZE, skeleton};
use crate::Target;
use crate::dtype::{self, DType, Kind};
use crate::iteration::{IterationSpace, Lookup};
use crate::params::params_struct;

/// The updates that a thread loads at a time.
pub const ITEMS_PER_THREAD: usize = 4;

/// How an update is combined with its destination element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "lowercase"))]
pub enum Combine {
    /// The update replaces it.
    Replace,
    /// The update is added to it.
    Add,
    /// The hook `combine` gives its new value.
    Hook,
}

/// Whether `target` adds to a `dtype` in device memory with one atomic instruction, and not with compare-and-swap.
pub const fn has_atomic_add(target: Target, dtype: DType) -> bool {
    let is_f32 = dtype.index == dtype::F32.index;
    match (dtype.kind, target) {
        _ if dtype.width < 4 => false,
        (Kind::Float, Target::Cuda) => true,
        (Kind::Float, Target::Native) => is_f32,
        (Kind::Float, Target::Portable) => false,
        _ => dtype.width == 4 || !matches!(target, Target::Portable),
    }
}

/// Whether replacing a `dtype` at indices that may repeat takes two launches, one for each value of `writes_high_words`.
/// Standard WGSL has no 64-bit store, so a single launch could mix the words of two updates.
pub const fn stores_words_separately(target: Target, dtype: DType) -> bool {
    matches!(target, Target::Portable) && dtype.width == 8
}

params_struct! {
    /// The header of the params.
    Params {
        /// The shape of the updates, and the layout of the destination and of each input.
        pub space: IterationSpace,
        /// The axes of the destination.
        pub lookup: Lookup,
        /// 1 if the `counts` binding is a tensor to update, and 0 if it is a placeholder.
        pub counts_updates: u32,
        /// In a portable shader that replaces 8-byte elements at computed indices: 0 in the first of its two launches, and 1 in the second.
        pub writes_high_words: u32,
        /// For `shared_window`, the number of destination elements of one workgroup.
        pub window_len: u32,
        /// For `shared_window`, the offset of the first element in `initial`.
        pub initial_offset: u32,
        /// For `shared_window`, the number of elements of the destination.
        pub destination_len: u32,
        /// For `shared_cache`, the number of distinct destination elements that the cache can hold. A power of two.
        pub cache_capacity: u32,
        /// For `shared_cache`, `cache_capacity` times the number of replicas of each element. A power of two.
        pub cache_slot_count: u32,
        unused: u32,
    }
}

/// The former contents of the destination.
pub const INITIAL: ScratchBuffer = ScratchBuffer {
    name: "initial",
    doc: "For `shared_window`, the dense tensor whose elements the destination starts from.",
    is_writable: false,
};

skeleton! {
    name: "scatter",
    scratch_buffers: [INITIAL],

    /// Each thread applies four updates to device memory, with any strides.
    Elements("elements") {
        precondition: "None.",
        grid: Positions(|_| WORKGROUP_SIZE * ITEMS_PER_THREAD),
    }
    /// Each thread applies one aligned vector of updates, with one lookup.
    Vectorized("vectorized") {
        precondition: "The arguments of `destination` are constant along the innermost dim, whose size is a multiple of \
            `vector_width`. The destination is dense and aligned along it, and so is each input that is not broadcast. \
            The stride of each axis longer than 1 is a multiple of `vector_width`, and `counts_updates` is 0.",
        grid: Positions(|vector_width| WORKGROUP_SIZE * vector_width),
    }
    /// Each thread writes one vector of a dense destination row that starts at any alignment.
    UnalignedRows("unaligned_rows") {
        precondition: "The arguments of `destination` are constant along the innermost dim, whose size `n` is at least \
            `vector_width` and in which the destination has stride 1. `tiling.row_count == space.len / n`, and \
            `tiling.tiles_per_row == ceil((n + vector_width - 1) / vector_width)`.",
        grid: Formula("ceil(space.tiling.row_count * space.tiling.tiles_per_row.value / 256)"),
    }
    /// Each workgroup copies a window of `initial` to shared memory, applies its updates there, and stores the result.
    SharedWindow("shared_window") {
        precondition: "The destination is dense from offset 0, and the updates of workgroup `g` all go to the \
            `window_len` elements from `g * window_len` on. `initial_offset` is a multiple of 4, as is `window_len` for \
            a 4-byte dtype with several workgroups. `STAGE_LEN` covers the window, extended to multiples of 4 at both ends.",
        grid: Formula("ceil(space.len / lookup.positions_per_workgroup)"),
    }
    /// Each workgroup combines its updates in a hash table in shared memory, so that skewed indices do not contend.
    SharedCache("shared_cache") {
        precondition: "`STAGE_LEN` is at least `2 * cache_slot_count`, or `3 * cache_slot_count` for a sum that counts \
            its updates.",
        grid: Formula("ceil(space.len / lookup.positions_per_workgroup)"),
    }
}
