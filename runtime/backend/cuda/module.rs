//! The cache of loaded kernels. Each entry point is compiled separately on first use, since a program uses only a few
//! of them.

use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{CUfunction, CUfunction_attribute_enum as Attribute, CUmodule};
use cudarc::driver::{CudaContext, result};
use opsmith_abi::overrides;
use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use super::cache::DiskCache;
use super::compile::Compiler;
use super::to_backend_error;
use crate::backend::Launch;
use crate::{Error, Result};

pub struct FunctionCache {
    /// Keyed by shader address and entry point index.
    loaded: RwLock<FxHashMap<(usize, usize), LoadedFunction>>,
    context: Arc<CudaContext>,
    compiler: Compiler,
    cache: Option<DiskCache>,
    checked: bool,
    max_shared_bytes: u32,
}

struct LoadedFunction {
    module: CUmodule,
    function: CUfunction,
    context: Arc<CudaContext>,
}

// SAFETY: the driver's handles may be used from any thread on which their context is current.
unsafe impl Send for LoadedFunction {}
// SAFETY: as for `Send`; the driver synchronizes concurrent calls internally.
unsafe impl Sync for LoadedFunction {}

impl FunctionCache {
    pub fn new(context: Arc<CudaContext>, compiler: Compiler, checked: bool, max_shared_bytes: u32) -> Self {
        Self {
            loaded: RwLock::default(),
            context,
            compiler,
            cache: DiskCache::in_user_cache_directory(),
            checked,
            max_shared_bytes,
        }
    }

    pub fn get_or_load(&self, launch: &Launch<'_>) -> Result<CUfunction> {
        let key = (ptr::from_ref(launch.shader).addr(), launch.entry_index);
        if let Some(loaded) = self.loaded.read().get(&key) {
            return Ok(loaded.function);
        }
        let loaded = self.load(launch)?;
        Ok(self.loaded.write().entry(key).or_insert(loaded).function)
    }

    fn load(&self, launch: &Launch<'_>) -> Result<LoadedFunction> {
        let _span = tracing::debug_span!("compile", kernel = launch.label).entered();
        let source = launch.shader.source;
        let entry = &launch.shader.info.entry_points[launch.entry_index];
        let mut defines = vec![format!("ENTRY={}", launch.entry_index)];
        defines.extend(["CHECKED", overrides::CHECKED].into_iter().filter(|_| self.checked).map(String::from));

        let compile = || self.compiler.compile(launch.label, source, &defines);
        let cubin = match &self.cache {
            Some(cache) => {
                cache.get_or_insert(&[&self.compiler.build_cache_key(), &defines.join(" "), source], compile)?
            }
            None => compile()?,
        };

        self.context.bind_to_thread().map_err(to_backend_error)?;
        // SAFETY: the image is NVRTC's output, either just compiled or verified by its checksum.
        let module = unsafe { result::module::load_data(cubin.as_ptr().cast()) }.map_err(to_backend_error)?;
        let mut loaded = LoadedFunction { module, function: ptr::null_mut(), context: self.context.clone() };
        let symbol = CString::new(entry.symbol).map_err(Error::backend)?;
        // SAFETY: the module is loaded.
        loaded.function = unsafe { result::module::get_function(module, symbol) }.map_err(to_backend_error)?;
        if entry.has_dynamic_shared_memory() {
            // SAFETY: the function is loaded.
            unsafe {
                let static_shared_bytes = result::function::get_function_attribute(
                    loaded.function,
                    Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                );
                let max_dynamic_shared_bytes =
                    self.max_shared_bytes as i32 - static_shared_bytes.map_err(to_backend_error)?;
                result::function::set_function_attribute(
                    loaded.function,
                    Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                    max_dynamic_shared_bytes,
                )
            }
            .map_err(to_backend_error)?;
        }
        Ok(loaded)
    }
}

impl Drop for LoadedFunction {
    fn drop(&mut self) {
        if self.context.bind_to_thread().is_ok() {
            // SAFETY: the function was never launched, or the back end has synchronized its stream.
            let _ = unsafe { result::module::unload(self.module) };
        }
    }
}
