//! `reduce` combines each segment of a dense input into one element of each output.

use super::GridRule::Formula;
use super::{ScratchBuffer, skeleton};
use crate::params::params_struct;
use crate::segments::Segments;

/// The rows that a thread of [`Entry::Columns`] loads in one iteration.
pub const ROWS_PER_ITERATION: usize = 4;

/// The vectors that a thread of [`Entry::Rows`] loads in one iteration.
pub const fn get_vectors_per_iteration(vector_width: usize) -> usize {
    if vector_width == 16 { 2 } else { 4 }
}

/// The adjacent segments of one thread in [`Entry::Columns`].
pub const fn get_columns_per_thread(vector_width: usize) -> usize {
    if vector_width == 2 { 2 } else { 4 }
}

params_struct! {
    /// The header of the params.
    Params {
        /// The index of the launch's slot in the error buffer.
        pub error_slot: u32,
        /// For `combine_partials`, the number of partial results of each segment.
        pub partial_count: u32,
        unused: [u32; 2],
        /// The segments of the input.
        pub segments: Segments,
    }
}

/// The partial results of the workgroups that share a segment.
pub const PARTIALS: ScratchBuffer = ScratchBuffer {
    name: "partials",
    doc: "One accumulator for each split of each segment, where several workgroups share a segment.",
    is_writable: true,
};

/// The grid of an entry point whose consecutive threads go along a segment.
pub(super) const ROW_GRID: super::GridRule =
    Formula("ceil(segments.count / (workgroup_size >> segments.thread_bits)) * segments.split_count.value");
/// The grid of an entry point whose consecutive threads go across the segments.
pub(super) const COLUMN_GRID: super::GridRule = Formula(
    "ceil(segments.count / segments.inner.value * segments.column_group_count.value \
     / (workgroup_size >> segments.thread_bits)) * segments.split_count.value",
);

skeleton! {
    name: "reduce",
    scratch_buffers: [PARTIALS],

    /// Reduces contiguous segments with aligned vector loads, masking out the elements of adjacent segments.
    Rows("rows") {
        precondition: "`segments.inner` is 1. `STAGE_LEN` equals `STAGE_THREADS`, a power of two. If `split_count` \
            exceeds 1, `combine_partials` must follow.",
        grid: ROW_GRID,
    }
    /// Reduces segments that are side by side, with consecutive threads on adjacent columns.
    Columns("columns") {
        precondition: "`column_group_count == ceil(inner / min(vector_width, 4))`. `STAGE_LEN` equals `STAGE_THREADS`, \
            a power of two. If `split_count` exceeds 1, `combine_partials` must follow.",
        grid: COLUMN_GRID,
    }
    /// Combines the partial results of each segment, and writes the outputs.
    CombinePartials("combine_partials") {
        precondition: "`partial_count` is the `split_count` of the launch before, and `split_count` is now 1. \
            `STAGE_LEN` equals `STAGE_THREADS`, a power of two.",
        grid: ROW_GRID,
    }
}
