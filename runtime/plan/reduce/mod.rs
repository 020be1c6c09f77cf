//! Plans a `reduce`.

use opsmith_abi::skeletons::WORKGROUP_SIZE;
use opsmith_abi::skeletons::reduce::{Entry, PARTIALS, Params, ROWS_PER_ITERATION};
use opsmith_abi::skeletons::reduce::{get_columns_per_thread, get_vectors_per_iteration};
use opsmith_abi::skeletons::{EntryPointInfo, Header};

use super::operands::make_output_layout;
use super::partition::{Coarsening, MAX_ELEMENTS_PER_THREAD, Partition, PartitionPolicy, ReductionShape};
use super::{Builtin, Plan, Request, Slot};
use crate::core::layout::DimOrder;
use crate::core::shape::Shape;
use crate::error::ensure;
use crate::{DType, Result};

/// Below this many elements, avoiding a second launch matters more for columns than coalescing a whole warp's loads.
const LARGE_INPUT_LEN: usize = 1 << 20;

/// Plans one launch, and a second one to combine the partial results if workgroups share a segment.
pub fn plan(request: &Request<'_>) -> Result<Plan<Params>> {
    let (op, source) = (request.op, request.expect_indexed().layout);
    let order = match request.spec.uses_position {
        true => DimOrder::identity(source.shape.len()),
        false => DimOrder::from_strides(source),
    };
    let (permuted, axis) = (order.apply(source), order.position_of(request.axes[0]));
    let shape = ReductionShape::new(&permuted.shape, axis);
    ensure!(
        shape.count == request.shape.elements(),
        ShapeMismatch,
        op,
        "the reduction has {} results, but its output shape {:?} has {} elements",
        shape.count,
        request.shape,
        request.shape.elements()
    );

    let mut plan = Plan::new();
    let dense_source = plan.make_source_dense(permuted);
    let written_layout = make_output_layout(permuted.shape.with(op, axis, 1)?, &order);
    let output_layout = written_layout.reshape_to(request.shape);
    plan.allocate_results(&output_layout.unwrap_or(written_layout), request.output_dtypes);

    let (entry, policy) = choose_entry(request, shape);
    let partition = Partition::new(shape, &policy);
    let partials = match partition.split_count {
        1 => None,
        split_count => Some(allocate_partials(&mut plan, request, Entry::Rows, shape.count, split_count)?),
    };
    let mut params = Params::default();
    params.segments = partition.to_params(shape);
    plan.launch(entry, partition.grid, &params).bind_indexed(dense_source).bind_scratch(&PARTIALS, partials);

    if partials.is_some() {
        let partials_shape = ReductionShape { count: shape.count, len: partition.split_count, inner: 1 };
        let single_workgroup_policy = PartitionPolicy {
            columns_per_thread: 1,
            items_per_iteration: 2,
            max_iterations: partition.split_count,
            target_group_count: 0,
            ..policy
        };
        let combining = Partition::new(partials_shape, &single_workgroup_policy);
        // `finish` still sees the length of the input's segments.
        (params.segments, params.partial_count) = (combining.to_params(shape), partition.split_count as u32);
        let launch = plan.launch(Entry::CombinePartials, combining.grid, &params);
        launch.bind_indexed(dense_source).bind_scratch(&PARTIALS, partials);
    }
    if output_layout.is_none() {
        for index in 0..plan.results.len() {
            plan.results[index] = plan.call(Builtin::CopyDense(request.shape), plan.results[index], written_layout);
        }
    }
    Ok(plan)
}

fn choose_entry(request: &Request<'_>, shape: ReductionShape) -> (Entry, PartitionPolicy) {
    let (vector_width, multiprocessor_count) = (request.shader.vector_width, request.shader.multiprocessor_count);
    // The last value is how many workgroups fit a multiprocessor, given the entry point's registers.
    let (entry, columns_per_thread, items_per_iteration, resident_groups) = match shape.inner {
        1 => (Entry::Rows, 1, get_vectors_per_iteration(vector_width) * vector_width, 6),
        _ => (Entry::Columns, get_columns_per_thread(vector_width), ROWS_PER_ITERATION, 4),
    };
    let policy = PartitionPolicy {
        columns_per_thread,
        min_tile_width: if shape.count.saturating_mul(shape.len) < LARGE_INPUT_LEN { 8 } else { 32 },
        items_per_iteration,
        max_iterations: MAX_ELEMENTS_PER_THREAD / (columns_per_thread * items_per_iteration),
        min_workgroup_size: WORKGROUP_SIZE,
        max_workgroup_size: WORKGROUP_SIZE,
        target_group_count: resident_groups * multiprocessor_count,
        coarsening: Some(Coarsening { target_iterations: 3, saturation_thread_count: 4096 * multiprocessor_count }),
    };
    (entry, policy)
}

/// The size of the spec's accumulator, which is the element of the dynamic shared memory of `entry`.
pub(super) fn get_accumulator_bytes(request: &Request<'_>, entry: impl Into<&'static EntryPointInfo>) -> usize {
    let entry_point = request.shader.find_entry_point(entry).expect("every variant has this entry point");
    entry_point.shared_element_bytes as usize
}

/// Allocates one accumulator for each split of each segment.
pub(super) fn allocate_partials<H: Header>(
    plan: &mut Plan<H>,
    request: &Request<'_>,
    entry: H::Entry,
    segment_count: usize,
    split_count: usize,
) -> Result<Slot> {
    let word_count = get_accumulator_bytes(request, entry) / size_of::<u32>();
    Ok(plan.allocate_dense(Shape::new(request.op, &[segment_count, split_count, word_count])?, DType::U32))
}

#[cfg(test)]
mod tests;
