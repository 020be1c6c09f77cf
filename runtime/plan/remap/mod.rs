//! Plans a `remap`.

use opsmith_abi::VECTOR_BYTES;
use opsmith_abi::skeletons::WORKGROUP_SIZE;
use opsmith_abi::skeletons::remap::{BATCH_LEN, Entry, Params, VECTORS_PER_THREAD, get_innermost_axis_len};

use super::operands::{Operands, map_indexed};
use super::space::Space;
use super::{Grid, Plan, Request, Slot};
use crate::Result;

/// A shorter source row stays in the L1 cache while a few warps read from it, so shared memory gains nothing.
const MIN_SHARED_ROW_BYTES: usize = 2048;
/// A row is worth copying to shared memory if it has at most this many bytes for each element that is read from it.
const MAX_BYTES_PER_LOOKUP: usize = 32;
/// Bounds each thread's loop, because software adapters end long loops early.
const MAX_POSITIONS_PER_WORKGROUP: usize = 1 << 15;
const MIN_SHARED_ROWS_LEN: usize = 16 * MAX_POSITIONS_PER_WORKGROUP;

/// Plans one launch, which writes a row-major output.
pub fn plan(request: &Request<'_>) -> Result<Plan<Params>> {
    let source = map_indexed(request, &request.expect_indexed())?;
    let mut operands = Operands::new(request, Some(&source))?;
    let mut params = Params::default();
    params.lookup = source.lookup;

    let (mut plan, dtype) = (Plan::new(), request.output_dtypes[0]);
    let output = plan.allocate_dense(request.shape, dtype);
    plan.results.push(output);
    if request.shape.elements() > 0 {
        let space = Space::new(&request.shape, &operands);
        let (entry, grid) = choose_entry(request, &space, &mut params);
        plan.launch(entry, grid, &params).bind_indexed(Slot::Indexed);
    } else if let Some(index_shape) = operands.restrict_to_indices(request, &mut params.lookup) {
        // The launch only checks the indices, and what it writes is discarded.
        let space = Space::new(&index_shape, &operands);
        space.write(&mut params.space);
        let group_count = space.plan_grid(&mut params.space.tiling, WORKGROUP_SIZE, BATCH_LEN, 0);
        let discarded = plan.allocate_dense(index_shape, dtype);
        let launch = plan.launch(Entry::Elements, group_count, &params).bind_indexed(Slot::Indexed);
        launch.outputs[0] = Some(discarded);
        launch.unbound_outputs.push(output);
    } else {
        plan.launch(Entry::Elements, 0, &params).bind_indexed(Slot::Indexed);
    }
    Ok(plan)
}

fn choose_entry(request: &Request<'_>, space: &Space<'_>, params: &mut Params) -> (Entry, Grid) {
    space.write(&mut params.space);
    let vector_width = request.shader.vector_width;
    let copies_rows = request.shader.has_entry_point(Entry::RowVectors)
        && space.row_len() >= vector_width
        && space.is_index_uniform(request);
    let (entry, vector_count, vector_width) = if copies_rows {
        (Entry::RowVectors, VECTORS_PER_THREAD * WORKGROUP_SIZE, vector_width)
    } else if let Some(grid) = plan_shared_rows(request, space, params) {
        return (Entry::SharedRows, grid);
    } else if is_last_axis_innermost(request, space) {
        (Entry::InnermostAxis, WORKGROUP_SIZE, get_innermost_axis_len(vector_width))
    } else {
        (Entry::Elements, WORKGROUP_SIZE, BATCH_LEN)
    };
    let footprint_bytes = space.compute_row_footprint(request, &request.expect_indexed());
    (entry, space.plan_grid(&mut params.space.tiling, vector_count, vector_width, footprint_bytes).into())
}

fn is_last_axis_innermost(request: &Request<'_>, space: &Space<'_>) -> bool {
    // The source and the inputs come before the coordinates.
    let last_coordinate = request.inputs.len() + request.axes.len();
    request.spec.uses_coordinates
        && space.inner_stride(last_coordinate) == 1
        && space.row_len().is_multiple_of(get_innermost_axis_len(request.shader.vector_width))
        && space.can_load_aligned(1, BATCH_LEN)
}

/// If each row of the output reads many elements of one dense source row, has workgroups copy that row to shared memory.
fn plan_shared_rows(request: &Request<'_>, space: &Space<'_>, params: &mut Params) -> Option<Grid> {
    let entry_point = request.shader.find_entry_point(Entry::SharedRows)?;
    let source = request.expect_indexed();
    let (row_bytes, element_bytes) = (space.compute_row_footprint(request, &source), source.dtype.size());
    let capacity_bytes = request.shader.limits.workgroup_bytes as usize;
    let is_worthwhile = (MIN_SHARED_ROW_BYTES..=capacity_bytes).contains(&row_bytes)
        && space.row_len() * MAX_BYTES_PER_LOOKUP >= row_bytes
        && space.len >= MIN_SHARED_ROWS_LEN;
    if !is_worthwhile {
        return None;
    }
    // A row that starts inside a vector overlaps one more vector.
    let outer_dims = source.layout.dims().enumerate().filter(|&(dim, (size, _))| dim != request.axes[0] && size > 1);
    let mut row_starts = outer_dims.map(|(_, (_, stride))| stride).chain([source.layout.offset]);
    let is_aligned = row_starts.all(|start| (start * element_bytes).is_multiple_of(VECTOR_BYTES));
    let vector_count = (row_bytes.div_ceil(VECTOR_BYTES) + usize::from(!is_aligned)).min(capacity_bytes / VECTOR_BYTES);

    let positions_per_workgroup = space.row_len().div_ceil(space.row_len().div_ceil(MAX_POSITIONS_PER_WORKGROUP));
    params.lookup.positions_per_workgroup = positions_per_workgroup as u32;
    params.window_len = (vector_count * VECTOR_BYTES / element_bytes) as u32;
    params.source_len = (source.storage_bytes / element_bytes) as u32;
    let group_count = space.len.div_ceil(positions_per_workgroup);
    Some(request.shader.make_dynamic_grid(entry_point, group_count, vector_count / 4, vector_count))
}

#[cfg(test)]
mod tests;
