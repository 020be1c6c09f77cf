//! A shader that is ready to launch on one device.

use std::sync::Arc;

use opsmith_abi::{DeviceLimits, EntryPoint, Target};

use super::{Bindings, Variant};
use crate::backend::{Binding, DeviceInfo, Launch, Shader};
use crate::core::device_errors::{ErrorDecoder, Status};
use crate::error::ensure;
use crate::plan::{Grid, LookbackConfig, ShaderContext};
use crate::{BackendKind, Device, Error, Result};

/// Marks the errors that are caused by the adapter, and not by the op's arguments.
pub(crate) const MISSING_FEATURE_MARKER: &str = "is not supported by this adapter, which lacks";

/// The shader of one variant that a device runs, for one call of an op.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub(crate) op: &'static str,
    pub(crate) device: &'a Device,
    variant: &'static Variant,
    shader: &'static Shader,
    target: Target,
}

impl LookbackConfig {
    pub fn for_device(device: &Device) -> Self {
        let info = device.backend().info();
        Self::new(info.kind, info.limits_loops, device.options().stalls)
    }
}

impl<'a> Program<'a> {
    /// Selects the best shader of `variant` whose requirements `device` meets.
    pub(crate) fn select(op: &'static str, device: &'a Device, variant: &'static Variant) -> Result<Self> {
        let info = device.backend().info();
        let candidates: &[_] = match info.kind {
            BackendKind::Cuda => &[(Target::Cuda, &variant.cuda)],
            BackendKind::Wgpu if info.portable => &[(Target::Portable, &variant.portable)],
            BackendKind::Wgpu => &[(Target::Native, &variant.native), (Target::Portable, &variant.portable)],
        };
        let mut shaders = candidates.iter().filter_map(|&(target, shader)| Some((target, shader.as_ref()?)));
        if let Some((target, shader)) = shaders.find(|(_, shader)| shader.info.requirements.are_met_by(&info.limits)) {
            return Ok(Self { op, device, variant, shader, target });
        }
        let features = variant.native.as_ref().map(|shader| shader.info.requirements.features);
        let missing = features.map(|features| features.without(info.limits.features).to_string());
        let missing = missing.filter(|names| !names.is_empty()).unwrap_or_else(|| "sufficient limits".into());
        let message = format!("the kernel `{}` {MISSING_FEATURE_MARKER} {missing}", variant.name);
        Err(Error::UnsupportedDType { op, message })
    }

    /// The target that this shader was written for.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The limits of a launch on this device.
    pub fn limits(&self) -> DeviceLimits {
        self.device_info().limits
    }

    /// The largest `STAGE_LEN` of the entry point with `entry_id`, or 0 if it has no dynamic shared memory.
    pub fn stage_capacity(&self, entry_id: u32) -> usize {
        let entry_point = self.shader.info.find_entry_point(entry_id);
        entry_point.map_or(0, |(_, entry_point)| entry_point.compute_shared_capacity(&self.limits()))
    }

    fn device_info(&self) -> &'a DeviceInfo {
        self.device.backend().info()
    }

    /// What a planner needs to know of this shader and its device.
    pub(crate) fn shader_context(&self) -> ShaderContext<'static> {
        let info = self.device_info();
        ShaderContext {
            info: self.shader.info,
            target: self.target,
            vector_width: self.variant.vector_width as usize,
            limits: info.limits,
            multiprocessor_count: info.multiprocessor_count as usize,
            lookback: LookbackConfig::for_device(self.device),
        }
    }

    /// Whether a `custom` kernel's accessors report an index that is out of bounds.
    pub(crate) fn reports_accesses(&self) -> bool {
        self.shader.info.has_error_buffer && (self.shader.info.needs_bounds_checks || self.device.options().checked)
    }

    /// Queues a launch, and returns the status of the tensors that it writes. An empty grid launches nothing, but still
    /// merges the statuses of `bindings`.
    ///
    /// # Safety
    ///
    /// The requirements of [`Backend::launch`](crate::backend::Backend::launch) apply, and a shader that can report a
    /// device error needs a `decoder`.
    pub(crate) unsafe fn launch(
        &self,
        entry_id: u32,
        grid: Grid,
        params: &mut [u8],
        bindings: Bindings,
        decoder: Option<ErrorDecoder>,
    ) -> Result<Option<Arc<Status>>> {
        let Self { op, device, shader, .. } = *self;
        let (entry_index, entry_point) =
            shader.info.find_entry_point(entry_id).ok_or_else(|| Error::InvalidArgument {
                op,
                message: format!(
                    "the {} shader of `{}` does not have this entry point",
                    self.target.name(),
                    self.variant.name
                ),
            })?;
        let _span = tracing::trace_span!(
            "launch", op, kernel = self.variant.name, entry = entry_point.name, shader = ?self.target, groups = grid.groups
        )
        .entered();
        self.check_grid(entry_point, grid)?;

        let Bindings { mut buffers, statuses, .. } = bindings;
        let detects_loop_limit = self.should_detect_loop_limit()?;
        let decoder = decoder.or(detects_loop_limit.then(|| ErrorDecoder::for_indices(op)));
        if shader.info.has_error_buffer || detects_loop_limit {
            let buffer =
                if decoder.is_some() { device.error_tracker().buffer } else { device.placeholder_buffer(true) };
            buffers.push(Binding { buffer, writable: true });
        }

        let is_dynamic = entry_point.has_dynamic_shared_memory();
        let launch = Launch {
            label: self.variant.name,
            shader,
            entry_index,
            group_count: grid.groups as u32,
            workgroup_size: if is_dynamic { grid.threads as u32 } else { entry_point.workgroup_size },
            shared_len: if is_dynamic { grid.stage_len as u32 } else { 0 },
            detects_loop_limit,
            params: &[],
            bindings: &buffers,
        };
        // Tracking such a launch takes a lock, which must not be held while the kernel compiles.
        if grid.groups > 0 && (decoder.is_some() || statuses.len() > 1) {
            device.backend().compile(&launch)?;
        }
        device.error_tracker().track_launch(device, decoder, statuses, |error_slot| {
            params[..size_of::<u32>()].copy_from_slice(&error_slot.to_ne_bytes());
            // SAFETY: the caller guarantees it.
            if grid.groups == 0 { Ok(()) } else { unsafe { device.backend().launch(&Launch { params, ..launch }) } }
        })
    }

    fn should_detect_loop_limit(&self) -> Result<bool> {
        let (shader, device) = (self.shader.info, self.device_info());
        if !device.limits_loops || !(shader.has_loops || self.device.options().checked) {
            return Ok(false);
        }
        let can_bind = shader.has_error_buffer || shader.requirements.buffers < device.max_buffers;
        ensure!(
            can_bind || !shader.needs_bounds_checks,
            LimitExceeded,
            self.op,
            "this kernel uses all {} storage buffers that the device allows, and needs one more to detect the loop \
             iteration limit of Mesa's software driver; raise `max_storage_buffers_per_shader_stage`",
            device.max_buffers
        );
        Ok(can_bind)
    }

    fn check_grid(&self, entry_point: &EntryPoint, Grid { groups, threads, stage_len }: Grid) -> Result<()> {
        let (op, limits, name) = (self.op, self.limits(), entry_point.name);
        ensure!(groups <= i32::MAX as usize, LimitExceeded, op, "`groups` ({groups}) exceeds the limit of 2^31 - 1");
        if !entry_point.has_dynamic_shared_memory() || groups == 0 {
            return Ok(());
        }
        ensure!(
            threads > 0 && threads.is_multiple_of(32),
            InvalidArgument,
            op,
            "`threads` ({threads}) must be a positive multiple of 32 for the entry point `{name}`"
        );
        ensure!(stage_len > 0, InvalidArgument, op, "`stage_len` must be positive for the entry point `{name}`");
        let (max_threads, capacity) = (limits.threads as usize, entry_point.compute_shared_capacity(&limits));
        ensure!(
            threads <= max_threads,
            LimitExceeded,
            op,
            "`threads` ({threads}) exceeds the device's limit of {max_threads}"
        );
        ensure!(
            stage_len <= capacity,
            LimitExceeded,
            op,
            "`stage_len` ({stage_len}) exceeds the capacity ({capacity}) of the entry point `{name}`"
        );
        Ok(())
    }
}
