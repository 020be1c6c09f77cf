//! Plans a `scatter`.

use opsmith_abi::Target;
use opsmith_abi::params::Divisor;
use opsmith_abi::skeletons::WORKGROUP_SIZE;
use opsmith_abi::skeletons::scatter::{Combine, Entry, INITIAL, ITEMS_PER_THREAD, Params};
use opsmith_abi::skeletons::scatter::{has_atomic_add, stores_words_separately};

use super::operands::{Operands, map_indexed};
use super::space::Space;
use super::{Command, Grid, Plan, Request, Slot, TensorInfo, compute_chunk_len};
use crate::Result;
use crate::core::layout::Layout;
use crate::core::shape::{Shape, at_least_1d, product};

/// Bounds each thread's loop, because software adapters end long loops early.
const MAX_UPDATES_PER_THREAD: usize = 256;
/// With at most this many updates, atomic contention is negligible and a single workgroup is fast enough.
const SMALL_UPDATE_COUNT: usize = 1 << 13;
/// In `shared_window`, a workgroup takes whole slices until it has about this many elements or updates.
const TARGET_WINDOW_LEN: usize = 2048;
/// The maximum ratio of destination elements to updates for `shared_window`. Above it, a separate copy is as fast.
const MAX_ELEMENTS_PER_UPDATE: usize = 16;
/// The target number of shared memory slots in which `shared_cache` combines updates. A sum uses twice as many.
const CACHE_SLOT_COUNT: usize = 4096;
/// A segment is the updates that differ only in their coordinate along the scatter axis. Atomic adds to device memory
/// rarely contend if there are at least this many segments, and these are short or interleaved in memory.
const MIN_INDEPENDENT_SEGMENTS: usize = 32;
const SHORT_SEGMENT_LEN: usize = 64;
const WARP_SIZE: usize = 32;

/// Plans the updates of the destination. Copies it first if another tensor or element shares its storage.
///
/// `counts` is increased by the number of updates of each element. With a `combine` hook, it is instead set to 1 for
/// each updated element that held the identity of `combine`.
pub fn plan(request: &Request<'_>) -> Result<Plan<Params>> {
    let mut destination = request.expect_indexed();
    let mut params = Params::default();
    params.counts_updates = request.has_counts.into();
    let mut plan = Plan::new();

    // The kernel indexes `counts` with the destination's offsets, so both must then be dense.
    let is_dense = destination.layout.offset == 0 && destination.layout.is_contiguous();
    let must_copy = !request.is_destination_unique || (request.has_counts && !is_dense);
    let (initial, dense_layout) = (destination, Layout::dense(destination.layout.shape));
    if must_copy {
        destination.layout = &dense_layout;
    }
    let indexed = map_indexed(request, &destination)?;
    let mut operands = Operands::new(request, Some(&indexed))?;
    params.lookup = indexed.lookup;

    if must_copy
        && !request.has_counts
        && let Some(grid) = plan_shared_window(request, &initial, &mut params)
    {
        Space::new(&request.shape, &operands).write(&mut params.space);
        let copy = plan.allocate_dense(dense_layout.shape, destination.dtype);
        let launch = plan.launch(Entry::SharedWindow, grid, &params);
        launch.bind_indexed(copy).bind_scratch(&INITIAL, Some(Slot::Indexed));
        launch.outputs.extend(request.spec.has_counts.then_some(None));
        plan.results.push(copy);
        return Ok(plan);
    }
    if must_copy {
        plan.commands.push(Command::CopyDestination);
    }

    let counts = request.has_counts.then_some(Slot::Counts);
    if request.shape.elements() == 0 {
        // The launch only checks the indices, if there are any, and what it writes is discarded.
        params.counts_updates = 0;
        let (entry, grid) = match operands.restrict_to_indices(request, &mut params.lookup) {
            Some(index_shape) => choose_entry(request, &Space::new(&index_shape, &operands), &destination, &mut params),
            None => (Entry::Elements, Grid::default()),
        };
        let discarded = plan.allocate_dense(Shape::SCALAR, destination.dtype);
        let launch = plan.launch(entry, grid, &params).bind_indexed(discarded);
        launch.outputs.extend(request.spec.has_counts.then_some(None));
        launch.unbound_outputs.extend([Slot::Indexed].into_iter().chain(counts));
        return Ok(plan);
    }

    let (entry, grid) = choose_entry(request, &Space::new(&request.shape, &operands), &destination, &mut params);
    // Without 64-bit stores, two updates of one element could mix their words. So one launch writes the low words, and
    // a second writes the high words. This applies only if a hook computes the indices, which may then repeat.
    let may_tear =
        request.spec.reports_errors && stores_words_separately(request.shader.target, destination.dtype.info());
    for writes_high_words in 0..=u32::from(may_tear) {
        params.writes_high_words = writes_high_words;
        let launch = plan.launch(entry, grid, &params).bind_indexed(Slot::Indexed);
        launch.outputs.extend(request.spec.has_counts.then_some(counts));
    }
    Ok(plan)
}

/// Fuses the copy of `initial`, the original destination, with the updates. A slice is the elements of dims `axis..`,
/// and a window is the consecutive slices that one workgroup updates in shared memory. Returns `None` if a window
/// does not fit or the fusion would not be faster.
fn plan_shared_window(request: &Request<'_>, initial: &TensorInfo<'_>, params: &mut Params) -> Option<Grid> {
    let shader = &request.shader;
    let (&[axis], Some(entry_point)) = (request.axes, shader.find_entry_point(Entry::SharedWindow)) else {
        return None;
    };
    let (layout, update_sizes) = (initial.layout, request.sizes());
    let sizes = at_least_1d(&layout.shape);
    let is_regular = layout.is_contiguous() && layout.offset.is_multiple_of(4) && sizes[..axis] == update_sizes[..axis];
    if !is_regular || layout.shape.elements() == 0 || request.shape.elements() == 0 {
        return None;
    }
    let (slice_count, slice_len, slice_updates) =
        (product(&sizes[..axis]), product(&sizes[axis..]), product(&update_sizes[axis..]));
    // A window is loaded and stored as vectors of four elements. Only dtypes under 4 bytes have partial vector stores,
    // so for other dtypes `slice_multiple` makes the window length a multiple of four.
    let slice_multiple = if initial.dtype.size() < 4 { 1 } else { 4 >> slice_len.trailing_zeros().min(2) };
    let slices_per_group =
        (TARGET_WINDOW_LEN / slice_len.max(slice_updates)).max(1).next_multiple_of(slice_multiple).min(slice_count);
    let group_count = slice_count.div_ceil(slices_per_group);
    let (window_len, updates_per_group) = (slices_per_group * slice_len, slices_per_group * slice_updates);
    let shared_len = if window_len.is_multiple_of(4) { window_len } else { (window_len + 3).next_multiple_of(4) };
    let group_work = window_len.max(updates_per_group);
    let grid = shader.make_dynamic_grid(
        entry_point,
        group_count,
        group_work / if group_count == 1 { 4 } else { 8 },
        shared_len,
    );

    let fits = shared_len <= entry_point.compute_shared_capacity(&shader.limits)
        && updates_per_group <= MAX_UPDATES_PER_THREAD * grid.threads;
    let fills_device = group_count >= shader.multiprocessor_count || group_work <= SMALL_UPDATE_COUNT;
    let has_dense_updates = group_count == 1 || updates_per_group * MAX_ELEMENTS_PER_UPDATE >= window_len;
    // Float additions to one slot of shared memory are serialized, which the replicas of `shared_cache` avoid.
    let is_contended = request.spec.combine == Combine::Add
        && initial.dtype.is_float()
        && slice_len < WARP_SIZE
        && slice_updates >= 4 * slice_len
        && request.shape.elements() > SMALL_UPDATE_COUNT;
    (fits && fills_device && has_dense_updates && !is_contended).then(|| {
        (params.lookup.positions_per_workgroup, params.window_len) = (updates_per_group as u32, window_len as u32);
        (params.initial_offset, params.destination_len) = (layout.offset as u32, layout.shape.elements() as u32);
        grid
    })
}

/// Chooses among the entry points that update the destination in place.
fn choose_entry(
    request: &Request<'_>,
    space: &Space<'_>,
    destination: &TensorInfo<'_>,
    params: &mut Params,
) -> (Entry, Grid) {
    space.write(&mut params.space);
    let (shader, vector_width) = (&request.shader, request.shader.vector_width);
    let writes_rows = space.is_index_uniform(request) && space.inner_stride(0) != 0;
    let may_contend = (!writes_rows && !has_independent_adds(request, space, destination))
        || destination.layout.shape.elements() <= CACHE_SLOT_COUNT;
    if request.spec.combine != Combine::Replace && space.len > SMALL_UPDATE_COUNT && may_contend {
        return (Entry::SharedCache, plan_shared_cache(request, space, destination, params));
    }

    let has_aligned_vectors = writes_rows
        && !request.has_counts
        && shader.has_entry_point(Entry::Vectorized)
        && space.row_len().is_multiple_of(vector_width)
        && space.is_aligned(0, vector_width)
        && params.lookup.axes.iter().all(|axis| axis.size <= 1 || (axis.stride as usize).is_multiple_of(vector_width))
        && space.can_load_aligned(1, vector_width);
    if has_aligned_vectors {
        return (Entry::Vectorized, space.len.div_ceil(WORKGROUP_SIZE * vector_width).into());
    }

    let tiling = &mut params.space.tiling;
    if writes_rows
        && shader.has_entry_point(Entry::UnalignedRows)
        && space.row_len() >= 4 * vector_width
        && space.has_dense_rows()
    {
        let row_count = space.len / space.row_len();
        let vectors_per_row = (space.row_len() + vector_width - 1).div_ceil(vector_width);
        (tiling.row_count, tiling.tiles_per_row) = (row_count as u32, Divisor::new(vectors_per_row));
        return (Entry::UnalignedRows, (row_count * vectors_per_row).div_ceil(WORKGROUP_SIZE).into());
    }
    let footprint_bytes = space.compute_row_footprint(request, destination);
    (Entry::Elements, space.plan_grid(tiling, WORKGROUP_SIZE * ITEMS_PER_THREAD, 1, footprint_bytes).into())
}

/// Whether the hardware has an atomic add, and the updates that are in flight together go to many different segments.
fn has_independent_adds(request: &Request<'_>, space: &Space<'_>, destination: &TensorInfo<'_>) -> bool {
    let &[axis] = request.axes else { return false };
    let segment_len = request.sizes()[axis];
    request.spec.combine == Combine::Add
        && has_atomic_add(request.shader.target, destination.dtype.info())
        && space.len >= MIN_INDEPENDENT_SEGMENTS * segment_len
        && (segment_len <= SHORT_SEGMENT_LEN
            || (destination.dtype.size() == 4 && space.find_transposition(1).is_some()))
}

fn plan_shared_cache(
    request: &Request<'_>,
    space: &Space<'_>,
    destination: &TensorInfo<'_>,
    params: &mut Params,
) -> Grid {
    let (shader, is_sum) = (&request.shader, request.spec.combine == Combine::Add);
    let entry_point = shader.find_entry_point(Entry::SharedCache).expect("a scatter that combines has a cache");
    // Each cache miss of a sum is an atomic operation, whereas a minimum or maximum mostly only loads.
    let (target_slots, threads) = if is_sum { (2 * CACHE_SLOT_COUNT, 1024) } else { (CACHE_SLOT_COUNT, 512) };
    // CUDA runs several workgroups on a multiprocessor. Other drivers provide shared memory for only one.
    let (threads, resident_threads) = if shader.target == Target::Cuda { (threads, 2048) } else { (1024, 1024) };
    let threads = shader.round_workgroup_size(threads);
    let resident_groups = resident_threads / threads * shader.multiprocessor_count;
    let updates_per_group =
        compute_chunk_len(space.len, resident_groups, threads, ITEMS_PER_THREAD, MAX_UPDATES_PER_THREAD);

    // A slot has a value, the offset of its owner, and possibly a count.
    let words_per_slot = 2 + usize::from(request.has_counts && is_sum);
    let max_slots = 1 << target_slots.min(entry_point.compute_shared_capacity(&shader.limits) / words_per_slot).ilog2();
    let element_count =
        count_reachable_elements(request, destination, updates_per_group).next_power_of_two().clamp(8, max_slots);
    let max_replicas = if is_sum { WARP_SIZE } else { 1 };
    let replica_count =
        (max_slots.min(updates_per_group.next_power_of_two() / 2) / element_count).clamp(1, max_replicas);
    let slot_count = (element_count * replica_count).max(256);

    params.lookup.positions_per_workgroup = updates_per_group as u32;
    (params.cache_capacity, params.cache_slot_count) = ((slot_count / replica_count) as u32, slot_count as u32);
    shader.make_dynamic_grid(entry_point, space.len.div_ceil(updates_per_group), threads, slot_count * words_per_slot)
}

/// An upper bound on the destination elements that `update_count` consecutive updates can reach.
fn count_reachable_elements(request: &Request<'_>, destination: &TensorInfo<'_>, update_count: usize) -> usize {
    let shape = &destination.layout.shape;
    let (&[axis], true) = (request.axes, destination.layout.is_contiguous()) else { return shape.elements() };
    let slice_count = update_count / product(&request.sizes()[axis..]).max(1) + 2;
    shape.elements().min(slice_count.saturating_mul(product(&at_least_1d(shape)[axis..])))
}

#[cfg(test)]
mod tests;
