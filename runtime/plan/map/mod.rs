//! Plans a `map`.

use opsmith_abi::iteration::Tiling;
use opsmith_abi::params::Divisor;
use opsmith_abi::skeletons::WORKGROUP_SIZE;
use opsmith_abi::skeletons::map::{Entry, Params, TILE_ROWS, TILE_VECTORS};

use super::operands::{Operands, make_output_layout};
use super::space::Space;
use super::{Plan, Request};
use crate::Result;

/// A smaller output may stay in the L2 cache until the next op reads it, so it should not bypass that cache.
const MIN_STREAMING_BYTES: usize = 48 << 20;
/// With fewer rows, most threads of a transposed tile would be idle.
const MIN_TRANSPOSED_ROWS: usize = 16;

/// Plans one launch. The outputs' dims are in the same memory order as those of the inputs.
pub fn plan(request: &Request<'_>) -> Result<Plan<Params>> {
    let mut operands = Operands::new(request, None)?;
    let (shape, order) = operands.sort_dims(request);
    let mut plan = Plan::new();
    plan.allocate_results(&make_output_layout(shape, &order), request.output_dtypes);

    let mut params = Params::default();
    let (mut entry, mut group_count) = (Entry::Vectorized, 0);
    if shape.elements() > 0 {
        let space = Space::new(&shape, &operands);
        space.write(&mut params.space);
        (entry, group_count) = choose_entry(request, &space, &mut params.space.tiling);
    }
    plan.launch(entry, group_count, &params);
    Ok(plan)
}

/// Returns the entry point and its number of workgroups.
fn choose_entry(request: &Request<'_>, space: &Space<'_>, tiling: &mut Tiling) -> (Entry, usize) {
    let (shader, vector_width) = (&request.shader, request.shader.vector_width);
    if space.can_load_aligned(0, vector_width) {
        let should_stream = space.len * request.output_dtypes[0].size() > MIN_STREAMING_BYTES
            && space.has_rereads()
            && shader.has_entry_point(Entry::Streaming);
        let entry = if should_stream { Entry::Streaming } else { Entry::Vectorized };
        return (entry, space.len.div_ceil(WORKGROUP_SIZE * vector_width));
    }
    if shader.has_entry_point(Entry::TransposedTiles)
        && let Some(width) = space.find_transposition(1).map(|matrix| matrix.width)
        && !width.is_multiple_of(vector_width)
        && space.len / width >= MIN_TRANSPOSED_ROWS
    {
        let (row_count, tiles_per_row) = (space.len / width, width.div_ceil(TILE_VECTORS * vector_width));
        (tiling.tiles_per_row, tiling.width, tiling.row_count) =
            (Divisor::new(tiles_per_row), width as u32, row_count as u32);
        return (Entry::TransposedTiles, tiles_per_row * row_count.div_ceil(TILE_ROWS));
    }
    (Entry::Strided, space.plan_grid(tiling, WORKGROUP_SIZE, vector_width, 0))
}

#[cfg(test)]
mod tests;
