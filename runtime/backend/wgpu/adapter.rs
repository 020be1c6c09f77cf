//! Selects an adapter, and opens it with the features and limits that opsmith can use.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, ReentrantMutex, ReentrantMutexGuard};
use wgpu::{Adapter, AdapterInfo, DeviceType, Limits};

use super::to_backend_error;
use crate::backend::DeviceInfo;
use crate::{BackendKind, DeviceOptions, Result};
use opsmith_abi::{DeviceLimits, Features};

const FEATURES: [(wgpu::Features, Features); 6] = [
    (wgpu::Features::SUBGROUP, Features::SUBGROUPS),
    (wgpu::Features::SUBGROUP_BARRIER, Features::SUBGROUP_BARRIERS),
    (wgpu::Features::SHADER_F64, Features::F64),
    (wgpu::Features::SHADER_INT64, Features::INT64),
    (wgpu::Features::SHADER_INT64_ATOMIC_ALL_OPS, Features::INT64_ATOMICS),
    (wgpu::Features::SHADER_FLOAT32_ATOMIC, Features::FLOAT_ATOMICS),
];

/// wgpu does not report the multiprocessor count. This is about that of the largest GPUs; a smaller GPU runs the grid
/// in a few more waves.
const ASSUMED_MULTIPROCESSOR_COUNT: u32 = 128;

/// One instance per process, since some drivers fail when they are loaded twice concurrently.
static INSTANCE: LazyLock<wgpu::Instance> = LazyLock::new(|| {
    let descriptor = wgpu::InstanceDescriptor {
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    };
    wgpu::Instance::new(descriptor.with_env())
});
/// Enumerated only once, since each enumeration creates a separate lock for the single OpenGL context.
static OPENGL_ADAPTERS: LazyLock<Vec<Adapter>> = LazyLock::new(|| enumerate_usable_adapters(wgpu::Backends::GL));
static OTHER_ADAPTERS: Mutex<Vec<Adapter>> = Mutex::new(Vec::new());
static IS_LIST_STALE: AtomicBool = AtomicBool::new(true);

fn enumerate_usable_adapters(backends: wgpu::Backends) -> Vec<Adapter> {
    let mut adapters = pollster::block_on(INSTANCE.enumerate_adapters(backends));
    adapters.retain(|adapter| {
        adapter.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS)
            && !is_old_opengl(&adapter.get_info())
            && meets_default_limits(&adapter.limits())
    });
    adapters
}

/// Makes the next [`list_adapters`] enumerate again. A DirectX 12 adapter owns its device, and the driver keeps
/// returning that device, even a lost one, until it is dropped.
pub fn invalidate_adapter_list() {
    IS_LIST_STALE.store(true, Ordering::Relaxed);
}

/// Returns the usable adapters, best first.
pub(super) fn list_adapters() -> Vec<Adapter> {
    let mut other_adapters = OTHER_ADAPTERS.lock();
    if IS_LIST_STALE.swap(false, Ordering::Relaxed) {
        other_adapters.clear();
        *other_adapters = enumerate_usable_adapters(wgpu::Backends::all() - wgpu::Backends::GL);
    }
    let mut adapters = [other_adapters.as_slice(), &OPENGL_ADAPTERS].concat();
    adapters.sort_by_key(rank_adapter);
    adapters
}

pub fn list_adapter_names() -> Vec<String> {
    list_adapters()
        .iter()
        .map(Adapter::get_info)
        .map(|adapter_info| format!("{} ({:?})", adapter_info.name, adapter_info.backend))
        .collect()
}

/// Takes the process-wide OpenGL lock if `backend` is OpenGL. All OpenGL devices share one context, and wgpu panics if
/// a thread waits too long for it, so threads wait on this lock instead.
pub fn lock_gl_context(backend: wgpu::Backend) -> Option<ReentrantMutexGuard<'static, ()>> {
    static GL_CONTEXT_LOCK: ReentrantMutex<()> = ReentrantMutex::new(());
    (backend == wgpu::Backend::Gl).then(|| GL_CONTEXT_LOCK.lock())
}

pub fn open_device(DeviceOptions { ordinal, portable, .. }: DeviceOptions) -> Result<(wgpu::Device, wgpu::Queue)> {
    let adapters = list_adapters();
    let adapter = adapters.get(ordinal).ok_or_else(|| match adapters.len() {
        0 => to_backend_error(
            "no adapter with compute shaders was found; install your GPU's Vulkan driver, or a software driver \
             (on Debian or Ubuntu: `sudo apt install mesa-vulkan-drivers`)",
        ),
        count => to_backend_error(format!("ordinal ({ordinal}) must be less than the number of adapters ({count})")),
    })?;
    let _gl_lock = lock_gl_context(adapter.get_info().backend);
    let mut limits = if portable { compute_portable_limits(&adapter.limits()) } else { adapter.limits() };
    if portable && has_loop_limit(&adapter.get_info()) {
        // One more binding for the error buffer of the loop limit probe, which shaders do not declare.
        limits.max_storage_buffers_per_shader_stage =
            adapter.limits().max_storage_buffers_per_shader_stage.min(limits.max_storage_buffers_per_shader_stage + 1);
    }
    let descriptor = wgpu::DeviceDescriptor {
        label: Some("opsmith"),
        required_features: if portable { wgpu::Features::empty() } else { get_useful_features(adapter) },
        required_limits: limits,
        ..Default::default()
    };
    pollster::block_on(adapter.request_device(&descriptor)).map_err(to_backend_error)
}

pub fn get_useful_features(adapter: &Adapter) -> wgpu::Features {
    FEATURES.iter().fold(wgpu::Features::empty(), |all, (wgpu_feature, _)| all | *wgpu_feature) & adapter.features()
}

pub fn query_device_info(device: &wgpu::Device, portable: bool) -> Result<DeviceInfo> {
    let (adapter_info, limits) = (device.adapter_info(), device.limits());
    if !meets_default_limits(&limits) {
        return Err(to_backend_error("the device's compute limits are below `wgpu::Limits::default()`"));
    }
    if is_old_opengl(&adapter_info) {
        return Err(to_backend_error(format!(
            "compute shaders require OpenGL 4.3 or later, but the device has {}",
            adapter_info.driver_info
        )));
    }
    let max_buffers = get_max_storage_buffers(&limits);
    let limits = if portable { compute_portable_limits(&limits) } else { limits };
    let enabled = FEATURES.iter().filter(|(wgpu_feature, _)| !portable && device.features().contains(*wgpu_feature));
    let features = enabled.fold(Features::NONE, |all, (_, feature)| all.with(*feature));
    Ok(DeviceInfo {
        kind: BackendKind::Wgpu,
        limits_loops: has_loop_limit(&adapter_info),
        name: adapter_info.name,
        interface: format!("{:?}{}", adapter_info.backend, if portable { ", portable" } else { "" }),
        portable,
        limits: DeviceLimits {
            features,
            threads: limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x).min(1024),
            workgroup_bytes: limits.max_compute_workgroup_storage_size,
            buffers: get_max_storage_buffers(&limits),
        },
        max_buffers,
        max_buffer_bytes: limits.max_buffer_size.min(limits.max_storage_buffer_binding_size),
        multiprocessor_count: ASSUMED_MULTIPROCESSOR_COUNT,
    })
}

/// Returns the maximum number of storage buffers. Metal has a combined limit for storage and uniform buffers, and the
/// params use one uniform buffer.
fn get_max_storage_buffers(limits: &Limits) -> u32 {
    let combined_limit = limits.max_buffers_and_acceleration_structures_per_shader_stage;
    limits.max_storage_buffers_per_shader_stage.min(combined_limit.saturating_sub(1))
}

/// Returns whether the adapter is llvmpipe, Mesa's software rasteriser for Vulkan and OpenGL, which limits loop
/// iterations.
fn has_loop_limit(adapter_info: &AdapterInfo) -> bool {
    adapter_info.name.contains("llvmpipe")
}

/// Returns whether `subgroupBarrier` is known to order workgroup memory. naga's SPIR-V for it omits the workgroup
/// memory semantics, so Vulkan does not guarantee that. Metal's barrier does, NVIDIA's driver does in tests, and
/// llvmpipe runs a subgroup as one instruction stream.
pub fn has_ordering_subgroup_barrier(adapter_info: &AdapterInfo) -> bool {
    adapter_info.backend == wgpu::Backend::Metal || is_nvidia_vulkan(adapter_info) || has_loop_limit(adapter_info)
}

/// Returns whether the adapter uses NVIDIA's proprietary Vulkan driver, on which the tests have run.
pub fn is_nvidia_vulkan(adapter_info: &AdapterInfo) -> bool {
    adapter_info.backend == wgpu::Backend::Vulkan && adapter_info.driver == "NVIDIA"
}

/// Returns whether the adapter is desktop OpenGL older than 4.3. wgpu requests OpenGL 3.3, and NVIDIA's driver provides
/// exactly that version. It has compute shaders as an extension, so wgpu reports them, but naga cannot emit them for
/// that version. Only desktop OpenGL starts `driver_info` with the version number.
fn is_old_opengl(adapter_info: &AdapterInfo) -> bool {
    adapter_info.backend == wgpu::Backend::Gl && ("0".."4.3").contains(&adapter_info.driver_info.as_str())
}

/// Returns whether `supported` meets WebGPU's default compute limits, which portable shaders rely on.
fn meets_default_limits(supported: &Limits) -> bool {
    let required = Limits::default();
    supported.max_compute_invocations_per_workgroup >= required.max_compute_invocations_per_workgroup
        && supported.max_compute_workgroup_size_x >= required.max_compute_workgroup_size_x
        && supported.max_compute_workgroups_per_dimension >= required.max_compute_workgroups_per_dimension
        && supported.max_compute_workgroup_storage_size >= required.max_compute_workgroup_storage_size
        && get_max_storage_buffers(supported) >= required.max_storage_buffers_per_shader_stage
}

/// Returns the adapter's sort key; lower is better. OpenGL does not identify discrete GPUs, and has no native features.
fn rank_adapter(adapter: &Adapter) -> (u8, bool) {
    let adapter_info = adapter.get_info();
    let type_rank = match adapter_info.device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::VirtualGpu | DeviceType::Other => 2,
        DeviceType::Cpu => 3,
    };
    (type_rank, adapter_info.backend == wgpu::Backend::Gl)
}

fn compute_portable_limits(supported: &Limits) -> Limits {
    Limits {
        max_buffer_size: supported.max_buffer_size,
        max_storage_buffer_binding_size: supported.max_storage_buffer_binding_size,
        ..Limits::default().or_worse_values_from(supported)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subgroup_barrier_is_used_only_on_drivers_where_it_orders_workgroup_memory() {
        let base = list_adapters()[0].get_info();
        let cases = [
            (wgpu::Backend::Vulkan, "NVIDIA", true),
            (wgpu::Backend::Metal, "", true),
            (wgpu::Backend::Vulkan, "radv", false),
            (wgpu::Backend::Vulkan, "Intel open-source Mesa driver", false),
        ];
        for (backend, driver, expected) in cases {
            let adapter_info = AdapterInfo { name: "GPU".into(), backend, driver: driver.into(), ..base.clone() };
            assert_eq!(has_ordering_subgroup_barrier(&adapter_info), expected, "{adapter_info:?}");
        }
    }

    #[test]
    fn adapters_are_enumerated_again_after_a_device_is_lost() {
        let original_adapter = list_adapters().remove(0);
        let options = DeviceOptions { backend: Some(BackendKind::Wgpu), ..DeviceOptions::default() };
        let device = crate::Device::open(options).unwrap();
        device.as_wgpu().unwrap().0.destroy();
        assert!(crate::Tensor::from_slice(&[1], &[1], &device).and_then(|tensor| tensor.to_vec::<i32>()).is_err());
        assert_eq!(
            list_adapters().contains(&original_adapter),
            original_adapter.get_info().backend == wgpu::Backend::Gl
        );
        crate::Device::open(options).unwrap();
    }
}
