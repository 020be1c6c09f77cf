//! What a planner is given: layouts, the selected shader and the device's limits. None of it refers to a device.

use std::ops::Range;

use opsmith_abi::skeletons::{EntryPointInfo, SpecInfo};
use opsmith_abi::{DeviceLimits, EntryPoint, ShaderInfo, Target};

use super::Grid;
use crate::core::layout::Layout;
use crate::core::shape::{Shape, at_least_1d};
use crate::{BackendKind, DType};

/// One call of an op.
pub struct Request<'a> {
    pub(crate) op: &'static str,
    pub(crate) spec: &'a SpecInfo,
    pub(crate) shader: ShaderContext<'a>,
    /// The iteration shape: that of the outputs, or of a `scatter`'s updates.
    pub(crate) shape: Shape,
    /// The dims that hooks see.
    pub(crate) axes: &'a [usize],
    /// The source or the destination.
    pub(crate) indexed: Option<TensorInfo<'a>>,
    /// The other inputs. `None` is a scalar.
    pub(crate) inputs: &'a [Option<TensorInfo<'a>>],
    pub(crate) output_dtypes: &'a [DType],
    /// Whether the kernel may write to the destination's storage, because no other tensor or element shares it.
    pub(crate) is_destination_unique: bool,
    /// Whether the caller passed a `counts` tensor.
    pub(crate) has_counts: bool,
    /// The number of results, if the caller fixes a size that would otherwise depend on the data.
    pub(crate) capacity: Option<usize>,
}

#[derive(Clone, Copy)]
pub(crate) struct TensorInfo<'a> {
    /// Its name in the spec.
    pub name: &'static str,
    pub layout: &'a Layout,
    pub dtype: DType,
    /// The size of its storage.
    pub storage_bytes: usize,
}

/// The selected shader, and the device that runs it.
#[derive(Clone, Copy)]
pub(crate) struct ShaderContext<'a> {
    pub info: &'a ShaderInfo,
    pub target: Target,
    pub vector_width: usize,
    pub limits: DeviceLimits,
    pub multiprocessor_count: usize,
    pub lookback: LookbackConfig,
}

/// How a workgroup waits for the totals of earlier tiles, whose workgroups may never be scheduled.
#[derive(Clone, Copy)]
pub(crate) struct LookbackConfig {
    /// The maximum number of polls before a workgroup computes a missing total itself.
    pub max_spin_count: u32,
    /// 1 makes every third tile withhold its total, which tests that fallback.
    pub forces_fallback: u32,
    tiles_per_launch: usize,
}

impl<'a> Request<'a> {
    /// The iteration shape, in which rank 0 counts as one dim of size 1.
    pub(super) fn sizes(&self) -> &[usize] {
        at_least_1d(&self.shape)
    }

    /// The source or destination of a skeleton that has one.
    pub(super) fn expect_indexed(&self) -> TensorInfo<'a> {
        self.indexed.expect("the generator gives this skeleton an indexed tensor")
    }
}

impl ShaderContext<'_> {
    /// Returns `entry` if the shader has it.
    pub fn find_entry_point(&self, entry: impl Into<&'static EntryPointInfo>) -> Option<&'static EntryPoint> {
        self.info.find_entry_point(entry.into().id).map(|(_, entry_point)| entry_point)
    }

    pub fn has_entry_point(&self, entry: impl Into<&'static EntryPointInfo>) -> bool {
        self.find_entry_point(entry).is_some()
    }

    /// The supported workgroup size that is closest to `threads` rounded up to a power of two.
    pub fn round_workgroup_size(&self, threads: usize) -> usize {
        threads.next_power_of_two().clamp(64, 1 << self.limits.threads.ilog2())
    }

    /// A grid with at least `shared_len` elements of dynamic shared memory, which must be within the capacity.
    pub fn make_dynamic_grid(
        &self,
        entry_point: &EntryPoint,
        groups: usize,
        threads: usize,
        shared_len: usize,
    ) -> Grid {
        // On wgpu each length is another pipeline, so lengths are rounded up to a few values.
        let rounded_len = shared_len.next_multiple_of((shared_len.next_power_of_two() / 4).max(1));
        let stage_len = match self.target {
            Target::Cuda => shared_len,
            _ => rounded_len.min(entry_point.compute_shared_capacity(&self.limits)),
        };
        Grid { groups, threads: self.round_workgroup_size(threads), stage_len }
    }
}

impl LookbackConfig {
    /// `limits_loops` says that the driver bounds each thread's loop iterations.
    pub fn new(backend: BackendKind, limits_loops: bool, forces_fallback: bool) -> Self {
        // The tiles of earlier launches are complete, so this bounds the work that one workgroup's fallback can do.
        let tiles_per_launch = match backend {
            BackendKind::Wgpu if limits_loops => 2048,
            BackendKind::Wgpu => 8192,
            BackendKind::Cuda => usize::MAX,
        };
        let max_spin_count = if forces_fallback { 2 } else { 1000 };
        Self { max_spin_count, forces_fallback: forces_fallback.into(), tiles_per_launch }
    }

    /// The range of tiles of each launch.
    pub fn split_launches(&self, tile_count: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let step = self.tiles_per_launch;
        (0..tile_count).step_by(step).map(move |first| first..first.saturating_add(step).min(tile_count))
    }
}
