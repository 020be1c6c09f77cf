//! `scan` computes the inclusive prefix combination along each segment of a dense input.

use super::GridRule::Formula;
use super::reduce::COLUMN_GRID;
use super::{ScratchBuffer, WORKGROUP_SIZE, skeleton};
use crate::params::{Divisor, params_struct};
use crate::segments::Segments;

/// The words of one tile's look-back state, which fill a cache line.
pub const STATE_WORDS: usize = 32;

/// The four-element vectors of one thread in [`Entry::Rows`], for output elements of `element_bytes`.
pub const fn get_vectors_per_thread(element_bytes: usize) -> usize {
    if element_bytes == 8 { 4 } else { 8 }
}

/// The elements of one workgroup in [`Entry::Rows`].
pub const fn get_tile_len(element_bytes: usize) -> usize {
    4 * WORKGROUP_SIZE * get_vectors_per_thread(element_bytes)
}

/// The adjacent segments of one thread in [`Entry::Columns`]: those that share a word of the output.
pub const fn get_columns_per_thread(element_bytes: usize) -> usize {
    4_usize.div_ceil(element_bytes)
}

/// The rows that a thread of [`Entry::Columns`] takes in one iteration.
pub const fn get_rows_per_thread(element_bytes: usize) -> usize {
    if element_bytes == 8 { 8 } else { 4 * element_bytes }
}

/// The words that a total takes in [`STATES`].
pub const fn get_total_words(element_bytes: usize) -> usize {
    element_bytes.div_ceil(4)
}

params_struct! {
    /// The header of the params.
    Params {
        /// The index of the launch's slot in the error buffer.
        pub error_slot: u32,
        /// The number of elements of the input, which must not be 0.
        pub len: u32,
        /// For `rows`, the tile of workgroup 0. Earlier tiles must be in earlier launches.
        pub first_tile: u32,
        /// For `rows`, how often a workgroup polls for an earlier tile's total before it computes that itself.
        pub max_spin_count: u32,
        /// For `rows`, 1 makes every third tile withhold its total, to test the fallback.
        pub forces_fallback: u32,
        /// For `columns`: 0 stores each split's total, and 1 writes the output.
        pub writes_output: u32,
        unused: [u32; 2],
        /// `segments.len` as a divisor.
        pub segment_len: Divisor,
        /// The segments of the input. `rows` uses only their length.
        pub segments: Segments,
    }
}

/// The totals that workgroups pass to later ones.
pub const STATES: ScratchBuffer = ScratchBuffer {
    name: "states",
    doc: "For `rows` with several tiles, 32 zeroed words for each tile. For `columns` with several splits, a total of one \
        word, or two for an 8-byte dtype, for each split of each segment.",
    is_writable: true,
};

skeleton! {
    name: "scan",
    scratch_buffers: [STATES],

    /// A single-pass segmented scan with decoupled look-back, over tiles that ignore segment boundaries.
    Rows("rows") {
        precondition: "`segments.inner` is 1. The tiles may be split among several launches, in order.",
        grid: Formula("ceil(len / (output_element_bytes == 8 ? 4096 : 8192)) - first_tile"),
    }
    /// Scans segments that are side by side, with consecutive threads on adjacent columns.
    Columns("columns") {
        precondition: "`column_group_count == ceil(inner / ceil(4 / output_element_bytes))`. If `split_count` \
            exceeds 1, a launch with `writes_output` 0 must come first.",
        grid: COLUMN_GRID,
    }
}
