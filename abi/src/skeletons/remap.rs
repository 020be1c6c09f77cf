//! `remap` reads each output element from the coordinates that the hook `source` returns. The output is row-major.

use super::GridRule::{Formula, Positions};
use super::{WORKGROUP_SIZE, skeleton};
use crate::iteration::{IterationSpace, Lookup};
use crate::params::params_struct;

/// The consecutive elements that a thread looks up together.
pub const BATCH_LEN: usize = 4;
/// The vectors of one thread in [`Entry::RowVectors`].
pub const VECTORS_PER_THREAD: usize = 2;

/// The elements of one thread in [`Entry::InnermostAxis`].
pub const fn get_innermost_axis_len(vector_width: usize) -> usize {
    if vector_width > BATCH_LEN { vector_width } else { BATCH_LEN }
}

params_struct! {
    /// The header of the params.
    Params {
        /// The shape of the output, and the layout of each input.
        pub space: IterationSpace,
        /// The axes of the source.
        pub lookup: Lookup,
        /// For `shared_rows`, the number of source elements that a workgroup copies to shared memory.
        pub window_len: u32,
        /// For `shared_rows`, the number of elements in the source's buffer.
        pub source_len: u32,
        unused: [u32; 2],
    }
}

skeleton! {
    name: "remap",
    scratch_buffers: [],

    /// Each thread looks up four elements, with any strides.
    Elements("elements") {
        precondition: "None.",
        grid: Positions(|_| WORKGROUP_SIZE * BATCH_LEN),
    }
    /// Each thread fills one vector along the last axis, and evaluates the other coordinates once.
    InnermostAxis("innermost_axis") {
        precondition: "The innermost dim is the last axis, and its size is a multiple of `max(vector_width, 4)`. Each \
            input but the source is broadcast along it, or dense and aligned to four elements.",
        grid: Positions(|vector_width| WORKGROUP_SIZE * get_innermost_axis_len(vector_width)),
    }
    /// Each workgroup copies one row of the source to shared memory, and looks its elements up there.
    SharedRows("shared_rows") {
        precondition: "There is one axis. `window_len` is a whole number of 16-byte vectors, and `STAGE_LEN` is at \
            least that number.",
        grid: Formula("ceil(space.len / lookup.positions_per_workgroup)"),
    }
    /// Each thread copies two vectors, with one lookup for each.
    RowVectors("row_vectors") {
        precondition: "The innermost size is at least `vector_width`, and the arguments of `source` are constant along \
            the innermost dim.",
        grid: Positions(|vector_width| WORKGROUP_SIZE * VECTORS_PER_THREAD * vector_width),
    }
}
