//! Caches of shader modules, bind group layouts and pipelines. No lock is held during compilation, so other threads are
//! not blocked.

use std::borrow::Cow;
use std::hash::Hash;
use std::ptr;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::adapter::{has_ordering_subgroup_barrier, is_nvidia_vulkan};
use super::errors::CallError;
use super::loop_limit;
use super::{capture_errors, to_backend_error};
use crate::Result;
use crate::backend::{Binding, Launch};
use opsmith_abi::{overrides, unroll_loops};

type Cache<K, V> = RwLock<FxHashMap<K, V>>;

pub struct PipelineCache {
    pub device: wgpu::Device,
    checked: bool,
    /// The names of the boolean overrides that are true on this device. A shader declares only those that it uses.
    enabled_overrides: Vec<&'static str>,
    /// Keyed by shader address.
    modules: Cache<usize, wgpu::ShaderModule>,
    /// Keyed by shader address, entry point index, workgroup size and dynamic shared memory length.
    pipelines: Cache<(usize, usize, u32, u32), wgpu::ComputePipeline>,
    /// Keyed by each binding's `writable` flag. Kernels with the same flags share their bind groups.
    layouts: Cache<SmallVec<[bool; 16]>, wgpu::BindGroupLayout>,
}

fn get_or_insert<K: Hash + Eq, V: Clone, E>(
    cache: &Cache<K, V>,
    key: K,
    create: impl FnOnce() -> Result<V, E>,
) -> Result<V, E> {
    if let Some(value) = cache.read().get(&key) {
        return Ok(value.clone());
    }
    create().map(|value| cache.write().entry(key).or_insert(value).clone())
}

impl PipelineCache {
    pub fn new(device: &wgpu::Device, checked: bool) -> Self {
        let enabled_overrides = [
            (overrides::CHECKED, checked),
            (overrides::IEEE_FUNCTIONS, is_nvidia_vulkan(&device.adapter_info())),
            (overrides::ORDERING_SUBGROUP_BARRIER, has_ordering_subgroup_barrier(&device.adapter_info())),
        ];
        Self {
            enabled_overrides: enabled_overrides
                .into_iter()
                .filter_map(|(name, is_set)| is_set.then_some(name))
                .collect(),
            device: device.clone(),
            checked,
            modules: Cache::default(),
            pipelines: Cache::default(),
            layouts: Cache::default(),
        }
    }

    /// Returns the pipeline for `launch`. It may lack bounds checks, so only
    /// [`Backend::launch`](crate::backend::Backend::launch) may dispatch it.
    pub fn get_or_compile(&self, launch: &Launch<'_>) -> Result<wgpu::ComputePipeline> {
        let key = (ptr::from_ref(launch.shader).addr(), launch.entry_index, launch.workgroup_size, launch.shared_len);
        get_or_insert(&self.pipelines, key, || self.compile(launch))
            .map_err(|error| to_backend_error(format!("{}: {error}", launch.label)))
    }

    fn compile(&self, launch: &Launch<'_>) -> Result<wgpu::ComputePipeline, CallError> {
        let _span = tracing::debug_span!("compile", kernel = launch.label).entered();
        let entry = &launch.shader.info.entry_points[launch.entry_index];
        let name = format!("{}::{}", launch.label, entry.name);
        let (device, label, checked) =
            (&self.device, Some(name.as_str()), self.checked || launch.shader.info.needs_bounds_checks);
        let module = &get_or_insert(&self.modules, ptr::from_ref(launch.shader).addr(), || {
            let checks = wgpu::ShaderRuntimeChecks {
                bounds_checks: checked,
                force_loop_bounding: checked,
                ..Default::default()
            };
            capture_errors(device, || {
                let unrolled_source = unroll_loops(launch.shader.source);
                let source = match launch.detects_loop_limit {
                    true => wgpu::ShaderSource::Naga(Cow::Owned(loop_limit::add_probe(
                        &unrolled_source,
                        launch.bindings.len() as u32,
                    )?)),
                    false => wgpu::ShaderSource::Wgsl(unrolled_source.into()),
                };
                let descriptor = wgpu::ShaderModuleDescriptor { label: Some(launch.label), source };
                // SAFETY: the checks are disabled only for shaders that the caller of each launch guarantees to be in
                // bounds.
                Ok::<_, CallError>(unsafe { device.create_shader_module_trusted(descriptor, checks) })
            })?
        })?;
        let mut constants = Vec::new();
        if entry.has_dynamic_shared_memory() {
            constants.extend([
                (overrides::WORKGROUP_SIZE, f64::from(launch.workgroup_size)),
                (overrides::SHARED_LEN, f64::from(launch.shared_len)),
            ]);
        }
        let is_declared = |name: &&&str| launch.shader.source.contains(&format!("\noverride {name}:"));
        constants.extend(self.enabled_overrides.iter().filter(is_declared).map(|&name| (name, 1.0)));
        capture_errors(device, || {
            let bind_group_layouts = &[Some(&self.get_or_create_layout(launch.bindings))];
            let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                label,
                bind_group_layouts,
                immediate_size: 0,
            });
            device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: Some(&layout),
                module,
                entry_point: Some(entry.name),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &constants,
                    zero_initialize_workgroup_memory: checked,
                },
                cache: None,
            })
        })
    }

    pub fn get_or_create_layout(&self, bindings: &[Binding]) -> wgpu::BindGroupLayout {
        let Ok(layout) =
            get_or_insert(&self.layouts, bindings.iter().map(|binding| binding.writable).collect(), || {
                let storage_types =
                    bindings.iter().map(|binding| wgpu::BufferBindingType::Storage { read_only: !binding.writable });
                let create_entry = |(binding, ty): (u32, wgpu::BufferBindingType)| wgpu::BindGroupLayoutEntry {
                    binding,
                    visibility: wgpu::ShaderStages::COMPUTE,
                    ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: binding == 0, min_binding_size: None },
                    count: None,
                };
                let entries: Vec<_> = (0..)
                    .zip([wgpu::BufferBindingType::Uniform].into_iter().chain(storage_types))
                    .map(create_entry)
                    .collect();
                let descriptor = wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries };
                Ok::<_, std::convert::Infallible>(self.device.create_bind_group_layout(&descriptor))
            });
        layout
    }
}
