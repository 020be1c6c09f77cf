//! `row` reduces each segment of the broadcast inputs, then computes each output element with its segment's total.

use super::GridRule::Formula;
use super::reduce::{COLUMN_GRID, PARTIALS, ROW_GRID};
use super::skeleton;
use crate::iteration::IterationSpace;
use crate::params::params_struct;
use crate::segments::Segments;

/// The vectors that a thread loads in one iteration. Those of the last iteration stay in registers for the apply pass.
pub const VECTORS_PER_ITERATION: usize = 4;
/// The maximum segment length of [`Entry::ShortRows`].
pub const MAX_SHORT_ROW_LEN: usize = 4;

/// Which passes a launch runs. The odd phases store each workgroup's total in `partials`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Both passes.
    Both = 0,
    /// The reduce pass.
    ReduceOnly = 1,
    /// The apply pass, with the totals of `partials`.
    ApplyOnly = 2,
    /// Both passes, keeping the totals for [`Entry::RowBoundaries`].
    BothKeepingTotals = 3,
}

params_struct! {
    /// The header of the params.
    Params {
        /// The shape of the outputs, and the layout of each input.
        pub space: IterationSpace,
        /// The segments of the outputs.
        pub segments: Segments,
        /// The iterations, of four vectors each, in which a thread covers its part of a segment.
        pub iteration_count: u32,
        /// 0 runs both passes, and 3 also keeps the totals. Where `split_count` exceeds 1, launch 1 (reduce), then 2 (apply).
        pub phase: u32,
        /// The number of workgroups of the grid.
        pub workgroup_count: u32,
        unused: u32,
    }
}

skeleton! {
    name: "row",
    scratch_buffers: [PARTIALS],

    /// Contiguous segments of whole vectors, with aligned loads and stores.
    Vectorized("vectorized") {
        precondition: "That of `unaligned_rows`, and `segments.len` is a multiple of `vector_width`.",
        grid: ROW_GRID,
    }
    /// Contiguous segments that may start and end inside a vector, with aligned loads.
    UnalignedRows("unaligned_rows") {
        precondition: "That of `strided_rows`, and the inputs meet that of the `map` entry point `vectorized`. In WGSL \
            it stores whole vectors: `row_boundaries` must follow unless a workgroup's segments end at a vector boundary \
            and have several threads each, and phase 2 must use `strided_rows`.",
        grid: ROW_GRID,
    }
    /// Segments along the innermost dim, from inputs with any strides.
    StridedRows("strided_rows") {
        precondition: "`segments.inner` is 1, and `STAGE_LEN` equals `STAGE_THREADS`, a power of two. The iterations \
            cover `split_len` elements, plus `vector_width - 1` unless `segments.len` is a multiple of `vector_width`.",
        grid: ROW_GRID,
    }
    /// Segments that are side by side, with one vector of adjacent columns for each thread.
    Columns("columns") {
        precondition: "`column_group_count == ceil(inner / vector_width)`, and the iterations cover `split_len` elements. \
            `STAGE_LEN` equals `STAGE_THREADS`, a power of two.",
        grid: COLUMN_GRID,
    }
    /// One thread for each segment of at most four elements.
    ShortRows("short_rows") {
        precondition: "`segments.inner` is 1, and `segments.len` is from 1 to 4.",
        grid: Formula("ceil(segments.count / 256)"),
    }
    /// Rewrites the start of each segment that shares a vector with the segment before.
    RowBoundaries("row_boundaries") {
        precondition: "It follows `unaligned_rows` in phase 3, with the same `space`, `segments` and `partials`.",
        grid: Formula("ceil(segments.count / 256)"),
    }
}
