//! `compact` writes the elements that the hook `keep` selects, or their coordinates, in row-major order.

use super::GridRule::Positions;
use super::{ScratchBuffer, WORKGROUP_SIZE, skeleton};
use crate::MAX_RANK;
use crate::iteration::IterationSpace;
use crate::params::{Divisor, params_struct};

/// The positions of one workgroup. Each thread holds one word of their flags.
pub const TILE_LEN: usize = 32 * WORKGROUP_SIZE;

params_struct! {
    /// The header of the params.
    Params {
        /// The broadcast shape of the inputs, and the layout of each.
        pub space: IterationSpace,
        /// The size of each dim before dims were merged, outermost first.
        pub sizes: [Divisor; MAX_RANK],
        /// `max(rank, 1)` as a divisor.
        pub rank_divisor: Divisor,
        /// The number of `sizes`, which is the number of coordinates of a result.
        pub rank: u32,
        /// The number of results that fit the output. Later ones are dropped.
        pub capacity: u32,
        unused: [u32; 2],
    }
}

/// One bit for each position.
pub const FLAGS: ScratchBuffer =
    ScratchBuffer { name: "flags", doc: "One bit for each position, in whole tiles of 8,192.", is_writable: true };

/// One count for each tile.
pub const TILE_COUNTS: ScratchBuffer = ScratchBuffer {
    name: "tile_counts",
    doc: "The number of selected elements of each tile. `write_selected` takes their inclusive prefix sum.",
    is_writable: true,
};

skeleton! {
    name: "compact",
    scratch_buffers: [FLAGS, TILE_COUNTS],

    /// Evaluates `keep`, and stores the flags and the count of each tile.
    FlagTiles("flag_tiles") {
        precondition: "None.",
        grid: Positions(|_| TILE_LEN),
    }
    /// Writes the result of each flagged position.
    WriteSelected("write_selected") {
        precondition: "It follows `flag_tiles`, and `tile_counts` holds the inclusive prefix sum of that launch's counts.",
        grid: Positions(|_| TILE_LEN),
    }
    /// Does both steps for a single tile, and stores the count in `tile_counts[0]`.
    SingleWorkgroup("single_workgroup") {
        precondition: "`space.len` is at most 8,192.",
        grid: Positions(|_| TILE_LEN),
    }
}
