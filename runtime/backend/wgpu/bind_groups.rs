//! The cache of bind groups.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::batch::PARAMS_BINDING_BYTES;
use super::pipelines::PipelineCache;
use super::{BufferRegion, capture_errors, to_backend_error};
use crate::Result;
use crate::backend::Binding;

const MAX_BIND_GROUPS: usize = 4096;

/// Each binding's buffer handle and `writable` flag.
type CacheKey = SmallVec<[(u64, bool); 8]>;

#[derive(Default)]
pub struct BindGroupCache(FxHashMap<CacheKey, wgpu::BindGroup>);

impl BindGroupCache {
    /// Drops the bind groups that would keep a freed buffer alive.
    pub fn evict_freed(&mut self, is_freed: impl Fn(u64) -> bool) {
        self.0.retain(|key, _| !key.iter().any(|&(handle, _)| is_freed(handle)));
    }

    pub fn get_or_create(
        &mut self,
        bindings: &[Binding],
        params: &wgpu::Buffer,
        buffers: &FxHashMap<u64, BufferRegion>,
        pipelines: &PipelineCache,
    ) -> Result<&wgpu::BindGroup> {
        if self.0.len() >= MAX_BIND_GROUPS {
            self.0.clear();
        }
        let vacant =
            match self.0.entry(bindings.iter().map(|binding| (binding.buffer.handle, binding.writable)).collect()) {
                Entry::Occupied(occupied) => return Ok(occupied.into_mut()),
                Entry::Vacant(vacant) => vacant,
            };
        let storage_regions = bindings.iter().map(|binding| (&buffers[&binding.buffer.handle], binding.buffer.size));
        let ranges = [(params, 0, PARAMS_BINDING_BYTES)]
            .into_iter()
            .chain(storage_regions.map(|(region, size)| (&region.buffer, region.start, size)));
        let create_entry = |(binding, (buffer, offset, size))| wgpu::BindGroupEntry {
            binding,
            resource: wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                buffer,
                offset,
                size: wgpu::BufferSize::new(size),
            }),
        };
        let entries: Vec<_> = (0..).zip(ranges).map(create_entry).collect();
        let (device, layout) = (&pipelines.device, &pipelines.get_or_create_layout(bindings));
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout, entries: &entries };
        Ok(vacant.insert(capture_errors(device, || device.create_bind_group(&descriptor)).map_err(to_backend_error)?))
    }
}
