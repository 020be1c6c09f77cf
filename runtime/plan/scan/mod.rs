//! Plans a `scan`.

use opsmith_abi::Target;
use opsmith_abi::params::Divisor;
use opsmith_abi::skeletons::WORKGROUP_SIZE;
use opsmith_abi::skeletons::scan::{self, Entry, Params, STATE_WORDS, STATES};

use super::operands::make_output_layout;
use super::partition::{MAX_ELEMENTS_PER_THREAD, Partition, PartitionPolicy, ReductionShape};
use super::{Memory, Plan, Request, Slot};
use crate::core::layout::{DimOrder, Layout};
use crate::core::shape::Shape;
use crate::{DType, Result};

/// Plans the scan of the source, in its memory order. The output's dims are in that order too.
pub fn plan(request: &Request<'_>) -> Result<Plan<Params>> {
    let source = request.expect_indexed().layout;
    let (mut plan, mut params) = (Plan::new(), Params::default());
    if source.shape.elements() == 0 {
        plan.allocate_results(&Layout::dense(source.shape), request.output_dtypes);
        plan.launch(Entry::Rows, 0, &params).bind_indexed(Slot::Indexed);
        return Ok(plan);
    }
    let order = DimOrder::from_strides(source);
    let permuted = order.apply(source);
    let dense_source = plan.make_source_dense(permuted);
    plan.allocate_results(&make_output_layout(permuted.shape, &order), request.output_dtypes);

    let shape = ReductionShape::new(&permuted.shape, order.position_of(request.axes[0]));
    (params.len, params.segment_len) = (source.shape.elements() as u32, Divisor::new(shape.len));
    params.segments = shape.to_params();
    match shape.inner {
        1 => plan_rows(request, &mut plan, params, dense_source)?,
        _ => plan_columns(request, &mut plan, params, dense_source, shape)?,
    }
    Ok(plan)
}

fn plan_rows(request: &Request<'_>, plan: &mut Plan<Params>, mut params: Params, source: Slot) -> Result<()> {
    let tile_count = (params.len as usize).div_ceil(scan::get_tile_len(request.output_dtypes[0].size()));
    // The look-back states must start at zero. On wgpu a kernel zeroes them, because `clear_buffer` would end the
    // compute pass, which costs more than a small scan.
    let memory = if request.shader.target == Target::Cuda { Memory::Zeroed } else { Memory::ZeroedByKernel };
    let states_layout = Layout::dense(Shape::new(request.op, &[tile_count, STATE_WORDS])?);
    let states = (tile_count > 1).then(|| plan.allocate(states_layout, DType::U32, memory));

    let lookback = request.shader.lookback;
    (params.max_spin_count, params.forces_fallback) = (lookback.max_spin_count, lookback.forces_fallback);
    for tiles in lookback.split_launches(tile_count) {
        params.first_tile = tiles.start as u32;
        plan.launch(Entry::Rows, tiles.len(), &params).bind_indexed(source).bind_scratch(&STATES, states);
    }
    Ok(())
}

fn plan_columns(
    request: &Request<'_>,
    plan: &mut Plan<Params>,
    mut params: Params,
    source: Slot,
    shape: ReductionShape,
) -> Result<()> {
    let element_bytes = request.output_dtypes[0].size();
    let (columns_per_thread, rows_per_thread) =
        (scan::get_columns_per_thread(element_bytes), scan::get_rows_per_thread(element_bytes));
    let policy = PartitionPolicy {
        columns_per_thread,
        min_tile_width: 32,
        items_per_iteration: rows_per_thread,
        max_iterations: MAX_ELEMENTS_PER_THREAD / (columns_per_thread * rows_per_thread),
        min_workgroup_size: WORKGROUP_SIZE,
        max_workgroup_size: WORKGROUP_SIZE,
        target_group_count: 4 * request.shader.multiprocessor_count,
        coarsening: None,
    };
    let partition = Partition::new(shape, &policy);
    params.segments = partition.to_params(shape);

    // If a segment (one scanned column) is split among workgroups, a first launch stores the total of each split.
    let mut totals = None;
    if partition.split_count > 1 {
        let word_count = partition.split_count * shape.count * scan::get_total_words(element_bytes);
        totals = Some(plan.allocate_dense(Shape::new(request.op, &[word_count])?, DType::U32));
        plan.launch(Entry::Columns, partition.grid, &params).bind_indexed(source).bind_scratch(&STATES, totals);
    }
    params.writes_output = 1;
    plan.launch(Entry::Columns, partition.grid, &params).bind_indexed(source).bind_scratch(&STATES, totals);
    Ok(())
}

#[cfg(test)]
mod tests;
