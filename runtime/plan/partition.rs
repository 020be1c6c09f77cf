//! Partitions the segments of a `reduce`, `row` or `scan` among threads and workgroups.

use opsmith_abi::params::Divisor;
use opsmith_abi::segments::Segments;

use super::Grid;
use crate::MAX_ELEMENTS;
use crate::core::shape::{at_least_1d, product};

/// Bounds each thread's loop, because software adapters end long loops early.
pub(super) const MAX_ELEMENTS_PER_THREAD: usize = 4096;
const WARP_SIZE: usize = 32;
/// A segment is split among workgroups only while each thread keeps this many iterations.
const MIN_ITERATIONS: usize = 2;

/// A dense tensor as `count` segments of `len` elements, in which consecutive elements are `inner` apart.
#[derive(Clone, Copy)]
pub(super) struct ReductionShape {
    pub count: usize,
    pub len: usize,
    pub inner: usize,
}

impl ReductionShape {
    pub fn new(shape: &[usize], axis: usize) -> Self {
        let shape = at_least_1d(shape);
        let inner = product(&shape[axis + 1..]);
        Self { count: product(&shape[..axis]).saturating_mul(inner), len: shape[axis], inner }
    }

    /// The params for an entry point that partitions the segments by itself.
    pub fn to_params(self) -> Segments {
        Segments {
            inner: make_divisor(self.inner),
            count: self.count as u32,
            len: self.len as u32,
            ..Segments::default()
        }
    }
}

/// An empty tensor can have a size of 0, or a product of sizes that is too large for a divisor.
fn make_divisor(value: usize) -> Divisor {
    Divisor::new(value.clamp(1, MAX_ELEMENTS))
}

/// The limits and targets of one entry point.
pub(super) struct PartitionPolicy {
    /// The adjacent segments of one thread.
    pub columns_per_thread: usize,
    /// The minimum number of consecutive threads that go across the segments, where there are few segments.
    pub min_tile_width: usize,
    /// The elements of a segment that a thread takes in one iteration.
    pub items_per_iteration: usize,
    pub max_iterations: usize,
    pub min_workgroup_size: usize,
    pub max_workgroup_size: usize,
    /// Segments are split among workgroups until there are this many.
    pub target_group_count: usize,
    /// If set, a segment gets fewer threads than it could use where the device is saturated anyway.
    pub coarsening: Option<Coarsening>,
}

/// The cross-thread reduction costs about one iteration. So the threads per segment are halved until each thread has about
/// `target_iterations`, as long as the device stays saturated.
#[derive(Clone, Copy)]
pub(super) struct Coarsening {
    pub target_iterations: usize,
    /// The number of threads that saturate the device on rows. On columns, one wave of workgroups does.
    pub saturation_thread_count: usize,
}

/// Each segment is shared by `split_count` workgroups, which take `split_len` elements each.
#[derive(Clone, Copy)]
pub(super) struct Partition {
    /// The threads of one workgroup that share a segment.
    pub threads_per_segment: usize,
    pub split_count: usize,
    pub split_len: usize,
    column_group_count: usize,
    pub grid: Grid,
}

impl Partition {
    pub fn new(shape: ReductionShape, policy: &PartitionPolicy) -> Self {
        let column_group_count = shape.inner.div_ceil(policy.columns_per_thread).max(1);
        // A unit is the up to `columns_per_thread` adjacent segments that one thread processes.
        let unit_count = shape.count / shape.inner.max(1) * column_group_count;
        let threads_per_segment = choose_threads_per_segment(shape, policy, column_group_count, unit_count);

        let threads = threads_per_segment.max(policy.min_workgroup_size);
        let groups_per_split = unit_count.div_ceil(threads / threads_per_segment);
        let iteration_len = threads_per_segment * policy.items_per_iteration;
        let max_splits = shape.len / (iteration_len * MIN_ITERATIONS);
        let target_splits = (policy.target_group_count / groups_per_split.max(1)).min(max_splits).max(1);
        let split_len = (shape.len.div_ceil(target_splits).next_multiple_of(iteration_len))
            .clamp(iteration_len, iteration_len * policy.max_iterations);
        let split_count = shape.len.div_ceil(split_len).max(1);
        let grid = Grid { groups: groups_per_split * split_count, threads, stage_len: threads };
        Self { threads_per_segment, split_count, split_len, column_group_count, grid }
    }

    pub fn to_params(self, shape: ReductionShape) -> Segments {
        Segments {
            split_count: Divisor::new(self.split_count),
            column_group_count: make_divisor(self.column_group_count),
            thread_bits: self.threads_per_segment.ilog2(),
            split_len: self.split_len as u32,
            ..shape.to_params()
        }
    }
}

fn choose_threads_per_segment(
    shape: ReductionShape,
    policy: &PartitionPolicy,
    column_group_count: usize,
    unit_count: usize,
) -> usize {
    let mut threads = shape.len.div_ceil(policy.items_per_iteration).next_power_of_two().min(policy.max_workgroup_size);
    if shape.inner > 1 {
        // Consecutive threads go across the segments: a whole warp of them, or fewer where segments are few.
        let tile_width = if unit_count < 16 * policy.target_group_count { policy.min_tile_width } else { WARP_SIZE };
        threads = threads.min(policy.min_workgroup_size / column_group_count.next_power_of_two().min(tile_width));
    }
    let Some(Coarsening { target_iterations, saturation_thread_count }) = policy.coarsening else { return threads };
    let should_halve = |threads: usize| {
        let has_few_iterations = shape.len < threads * policy.items_per_iteration * target_iterations;
        if shape.inner == 1 {
            return threads > 8 && has_few_iterations && unit_count * threads >= saturation_thread_count;
        }
        // A second wave of a few workgroups takes nearly as long as a full one.
        let wave_count = (unit_count * threads).div_ceil(policy.min_workgroup_size * policy.target_group_count);
        threads > 1 && (wave_count == 2 || (wave_count > 2 && has_few_iterations))
    };
    while should_halve(threads) {
        threads /= 2;
    }
    threads
}
