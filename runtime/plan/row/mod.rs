//! Plans a `row`.

use opsmith_abi::skeletons::WORKGROUP_SIZE;
use opsmith_abi::skeletons::reduce::PARTIALS;
use opsmith_abi::skeletons::row::{Entry, MAX_SHORT_ROW_LEN, Params, Phase, VECTORS_PER_ITERATION};

use super::operands::{Operands, make_output_layout};
use super::partition::{Partition, PartitionPolicy, ReductionShape};
use super::reduce::{allocate_partials, get_accumulator_bytes};
use super::space::Space;
use super::{Plan, Request};
use crate::Result;

/// Bounds each thread's loop, because software adapters end long loops early.
const MAX_ITERATIONS: usize = 32;
const MAX_WORKGROUP_SIZE: usize = 512;

/// Plans one launch for both passes, or one for each pass if workgroups share a segment. The outputs' dims are in the
/// same memory order as those of the inputs.
pub fn plan(request: &Request<'_>) -> Result<Plan<Params>> {
    let mut operands = Operands::new(request, None)?;
    let (sizes, order) = operands.sort_dims(request);
    let (mut plan, mut params) = (Plan::new(), Params::default());
    plan.allocate_results(&make_output_layout(sizes, &order), request.output_dtypes);
    if sizes.elements() == 0 {
        plan.launch(Entry::Vectorized, 0, &params);
        return Ok(plan);
    }

    let (space, vector_width) = (Space::new(&sizes, &operands), request.shader.vector_width);
    space.write(&mut params.space);
    let shape = ReductionShape::new(&sizes, order.position_of(request.axes[0]));
    let thread_per_segment_grid = shape.count.div_ceil(WORKGROUP_SIZE);
    if shape.inner == 1 && shape.len <= MAX_SHORT_ROW_LEN && shape.len != vector_width {
        params.segments = shape.to_params();
        plan.launch(Entry::ShortRows, thread_per_segment_grid, &params);
        return Ok(plan);
    }

    let entry = match (shape.inner, space.can_load_aligned(0, vector_width)) {
        (1, true) if shape.len.is_multiple_of(vector_width) => Entry::Vectorized,
        (1, true) => Entry::UnalignedRows,
        (1, false) => Entry::StridedRows,
        _ => Entry::Columns,
    };
    let partition = partition_segments(request, shape, &mut params);
    // On wgpu, `unaligned_rows` stores whole vectors, so it also writes the first elements of the next segment. Those are
    // right if one workgroup has both totals, which holds if each workgroup's segments end at a vector boundary.
    let overwrites_next = entry == Entry::UnalignedRows && request.shader.has_entry_point(Entry::RowBoundaries);
    let segments_per_group = partition.grid.threads / partition.threads_per_segment;
    let has_next_total =
        partition.threads_per_segment > 1 && (segments_per_group * shape.len).is_multiple_of(vector_width);

    let launches = if partition.split_count > 1 {
        let apply_entry = if overwrites_next { Entry::StridedRows } else { entry };
        [(entry, partition.grid, Phase::ReduceOnly), (apply_entry, partition.grid, Phase::ApplyOnly)]
    } else if overwrites_next && !has_next_total {
        [
            (entry, partition.grid, Phase::BothKeepingTotals),
            (Entry::RowBoundaries, thread_per_segment_grid.into(), Phase::Both),
        ]
    } else {
        params.phase = Phase::Both as u32;
        plan.launch(entry, partition.grid, &params);
        return Ok(plan);
    };
    let partials = allocate_partials(&mut plan, request, entry, shape.count, partition.split_count)?;
    for (entry, grid, phase) in launches {
        params.phase = phase as u32;
        plan.launch(entry, grid, &params).bind_scratch(&PARTIALS, Some(partials));
    }
    Ok(plan)
}

fn partition_segments(request: &Request<'_>, shape: ReductionShape, params: &mut Params) -> Partition {
    let (limits, vector_width) = (request.shader.limits, request.shader.vector_width);
    let (columns_per_thread, items_per_iteration, min_workgroup_size) = match shape.inner {
        1 => (1, VECTORS_PER_ITERATION * vector_width, 128),
        _ => (vector_width, VECTORS_PER_ITERATION, 256),
    };
    let max_accumulators = limits.workgroup_bytes as usize / get_accumulator_bytes(request, Entry::StridedRows);
    let policy = PartitionPolicy {
        columns_per_thread,
        min_tile_width: 8,
        items_per_iteration,
        max_iterations: MAX_ITERATIONS,
        min_workgroup_size,
        max_workgroup_size: 1 << MAX_WORKGROUP_SIZE.min(limits.threads as usize).min(max_accumulators).ilog2(),
        target_group_count: 2 * request.shader.multiprocessor_count,
        coarsening: None,
    };
    // Loads are aligned vectors, so a segment that starts inside one spans up to this many more elements.
    let overhang = if shape.inner > 1 || shape.len.is_multiple_of(vector_width) { 0 } else { vector_width - 1 };
    let mut partition = Partition::new(ReductionShape { len: shape.len + overhang, ..shape }, &policy);
    let iteration_count = partition.split_len / (partition.threads_per_segment * items_per_iteration);
    // Each split then starts inside a vector too.
    params.iteration_count = (iteration_count + usize::from(overhang > 0 && partition.split_count > 1)) as u32;
    partition.split_len = partition.split_len.min(shape.len);
    (params.segments, params.workgroup_count) = (partition.to_params(shape), partition.grid.groups as u32);
    partition
}

#[cfg(test)]
mod tests;
