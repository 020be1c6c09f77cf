//! `map` computes each output element from the inputs at its position. Outputs are dense, in the order of the positions.

use super::GridRule::{Formula, Positions};
use super::{WORKGROUP_SIZE, skeleton};
use crate::iteration::IterationSpace;
use crate::params::params_struct;

/// The rows of a tile of [`Entry::TransposedTiles`].
pub const TILE_ROWS: usize = 32;
/// The vectors that such a tile stores in each row. It computes one more, because rows are not aligned.
pub const TILE_VECTORS: usize = WORKGROUP_SIZE / TILE_ROWS - 1;

params_struct! {
    /// The header of the params.
    Params {
        /// The shape of the outputs, and the layout of each input.
        pub space: IterationSpace,
    }
}

skeleton! {
    name: "map",
    scratch_buffers: [],

    /// Each thread computes one vector, with one aligned load from each input.
    Vectorized("vectorized") {
        precondition: "The space has one dim, or its innermost size is a multiple of `vector_width`. Each input has \
            innermost stride 0, or innermost stride 1 with an offset and other strides that are multiples of `vector_width`.",
        grid: Positions(|vector_width| WORKGROUP_SIZE * vector_width),
    }
    /// Like `vectorized`, with stores that do not evict the inputs from the L2 cache.
    Streaming("streaming") {
        precondition: "That of `vectorized`.",
        grid: Positions(|vector_width| WORKGROUP_SIZE * vector_width),
    }
    /// Each thread computes one vector, from inputs with any strides.
    Strided("strided") {
        precondition: "None.",
        grid: Positions(|vector_width| WORKGROUP_SIZE * vector_width),
    }
    /// Computes a tile of a transposed input, and realigns its rows in workgroup memory for vector stores.
    TransposedTiles("transposed_tiles") {
        precondition: "`tiling.width * tiling.row_count == space.len`, `tiling.width` is at least 32 and no multiple of \
            `vector_width`, and `tiling.tiles_per_row == ceil(tiling.width / (7 * vector_width))`.",
        grid: Formula("space.tiling.tiles_per_row.value * ceil(space.tiling.row_count / 32)"),
    }
}
