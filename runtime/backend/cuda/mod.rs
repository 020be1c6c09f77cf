//! The CUDA back end. All work runs on one stream: either the caller's, or a new one on the device's primary context.

mod cache;
pub(crate) mod compile;
mod mapped;
mod module;
mod read;

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrayvec::ArrayVec;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};
use mapped::MappedHostBuffers;
use module::FunctionCache;
use parking_lot::Mutex;
use read::StagingPool;

use super::{Backend, Buffer, DeviceInfo, Launch, PendingRead};
use crate::error::ensure;
use crate::{BackendKind, DeviceOptions, Error, Result};
use opsmith_abi::{DeviceLimits, Features};

const MIN_ARCHITECTURE: u32 = 75;
/// The total size of kernel arguments that every driver accepts.
const MAX_ARGUMENT_BYTES: usize = opsmith_abi::MAX_PARAMS_BYTES;

pub(crate) struct Cuda {
    info: DeviceInfo,
    stream: Arc<CudaStream>,
    functions: FunctionCache,
    staging_pool: Arc<StagingPool>,
    mapped_buffers: MappedHostBuffers,
    /// Buffers that were freed during stream capture, and so have not been returned to the driver yet.
    deferred_frees: Mutex<Vec<Buffer>>,
    /// Whether the caller has access to the stream. If not, it cannot be captured, so ops skip the capture status
    /// query.
    is_stream_shared: AtomicBool,
    /// Whether to use programmatic dependent launch, which sets up a kernel while the previous one finishes. It saves
    /// over a microsecond per launch.
    overlaps_launches: bool,
}

pub(crate) fn to_backend_error(error: DriverError) -> Error {
    let description = error.error_string().map(|text| text.to_string_lossy()).unwrap_or_default();
    Error::backend(format!("cuda: {description} ({:?})", error.0))
}

/// Fallback for cudarc's function of this name, which exists only with dynamic loading. Otherwise the libraries are
/// linked, and so always present.
#[allow(dead_code, reason = "which one is used depends on the features of cudarc")]
unsafe fn is_culib_present() -> bool {
    true
}

fn load_driver() -> Result<()> {
    #[allow(unused_imports, reason = "cudarc's function shadows ours where it exists")]
    use sys::*;
    // SAFETY: this only tries to load the driver library, which is safe to load. Other cudarc calls panic if it is
    // missing.
    match unsafe { is_culib_present() } {
        true => result::init().map_err(to_backend_error),
        false => Err(Error::backend("cuda: libcuda was not found; install NVIDIA's driver, version 525 or later")),
    }
}

/// Returns the device names, ordered by ordinal.
pub(super) fn list_device_names() -> Vec<String> {
    let device_count = load_driver().ok().and_then(|()| result::device::get_count().ok()).unwrap_or(0);
    (0..device_count)
        .map_while(|ordinal| result::device::get(ordinal).and_then(result::device::get_name).ok())
        .collect()
}

impl Cuda {
    pub fn open(options: DeviceOptions) -> Result<Self> {
        load_driver()?;
        let context = CudaContext::new(options.ordinal.min(i32::MAX as usize)).map_err(to_backend_error)?;
        // SAFETY: all work on this context handle's memory is ordered by a single stream.
        unsafe { context.disable_event_tracking() };
        let cuda = Self::from_stream(context.new_stream().map_err(to_backend_error)?, options)?;
        cuda.is_stream_shared.store(false, Ordering::Relaxed);
        Ok(cuda)
    }

    pub fn from_stream(stream: Arc<CudaStream>, options: DeviceOptions) -> Result<Self> {
        let context = stream.context().clone();
        let is_per_thread = stream.cu_stream() == context.per_thread_stream().cu_stream();
        ensure!(
            !is_per_thread,
            InvalidArgument,
            "open",
            "`stream` must not be the per-thread default stream, which does not order work across threads"
        );
        context.bind_to_thread().map_err(to_backend_error)?;
        let get_attribute =
            |attribute: Attribute| context.attribute(attribute).map(|value| value as u32).map_err(to_backend_error);
        let architecture = 10 * get_attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + get_attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let name = context.name().map_err(to_backend_error)?;
        if architecture < MIN_ARCHITECTURE {
            return Err(Error::backend(format!(
                "cuda: {name} is sm_{architecture}, but sm_{MIN_ARCHITECTURE} or later is required"
            )));
        }
        let info = DeviceInfo {
            kind: BackendKind::Cuda,
            name,
            interface: format!("sm_{architecture}"),
            portable: false,
            limits: DeviceLimits {
                features: Features::NONE,
                threads: 1024,
                workgroup_bytes: get_attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
                buffers: u32::MAX,
            },
            max_buffers: u32::MAX,
            max_buffer_bytes: 1 << 40,
            limits_loops: false,
            multiprocessor_count: get_attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        };
        let mut driver_version = 0;
        // SAFETY: the pointer is valid.
        unsafe { sys::cuDriverGetVersion(&raw mut driver_version) }.result().map_err(to_backend_error)?;
        let compiler = compile::Compiler::new(architecture)?.check_driver_version(driver_version / 1000)?;
        let functions = FunctionCache::new(context, compiler, options.checked, info.limits.workgroup_bytes);
        let mapped_buffers = MappedHostBuffers::new(stream.context().clone()).map_err(to_backend_error)?;
        let overlaps_launches = architecture >= 90;
        let (staging_pool, deferred_frees) = (StagingPool::new(stream.clone()), Mutex::default());
        let is_stream_shared = AtomicBool::new(true);
        Ok(Self {
            info,
            functions,
            mapped_buffers,
            deferred_frees,
            is_stream_shared,
            overlaps_launches,
            staging_pool,
            stream,
        })
    }

    /// Returns the stream for use by the caller's code, and enables the check for stream capture.
    pub fn share_stream(&self) -> &Arc<CudaStream> {
        self.is_stream_shared.store(true, Ordering::Relaxed);
        &self.stream
    }

    /// Makes the context current on this thread, as every driver call requires, and returns the raw stream. Fails if
    /// the stream is being captured.
    fn bind_stream(&self) -> Result<sys::CUstream> {
        self.stream.context().bind_to_thread().map_err(to_backend_error)?;
        let mut status = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        if self.is_stream_shared.load(Ordering::Relaxed) {
            // SAFETY: the stream and the pointer are valid.
            unsafe { sys::cuStreamIsCapturing(self.stream.cu_stream(), &raw mut status) }
                .result()
                .map_err(to_backend_error)?;
        }
        ensure!(
            status == sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE,
            InvalidArgument,
            "cuda",
            "cannot queue work while the stream is being captured into a CUDA graph, because a replay would overwrite \
             memory that other tensors reuse"
        );
        Ok(self.stream.cu_stream())
    }
}

impl Backend for Cuda {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, size: u64) -> Result<Option<Buffer>> {
        self.bind_stream()?;
        // SAFETY: the bytes are uninitialised, and are only accessed through the device pointer.
        match unsafe { self.stream.alloc::<u8>(size as usize) } {
            Ok(slice) => Ok(Some(Buffer { handle: slice.leak(), size })),
            Err(DriverError(sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => Ok(None),
            Err(error) => Err(to_backend_error(error)),
        }
    }

    fn allocate_mapped(&self) -> Option<Buffer> {
        self.mapped_buffers.allocate()
    }

    fn free(&self, buffers: &[Buffer]) {
        let mut deferred = self.deferred_frees.lock();
        for &buffer in buffers {
            if self.mapped_buffers.contains(buffer) { self.mapped_buffers.free(buffer) } else { deferred.push(buffer) }
        }
        if deferred.is_empty() || self.bind_stream().is_err() {
            return;
        }
        for buffer in deferred.drain(..) {
            // SAFETY: `allocate` leaked this pointer, and it is freed once, after the work that is queued on it.
            let _ = unsafe {
                match self.stream.context().has_async_alloc() {
                    true => result::free_async(buffer.handle, self.stream.cu_stream()),
                    false => self.stream.synchronize().and_then(|()| result::free_sync(buffer.handle)),
                }
            };
        }
    }

    fn release_imported(&self, _: Buffer) {}

    fn buffers_overlap(&self, first: Buffer, second: Buffer) -> bool {
        first.handle < second.handle + second.size && second.handle < first.handle + first.size
    }

    fn copy(&self, source: Buffer, destination: Buffer) -> Result<()> {
        assert!(source.size <= destination.size);
        // SAFETY: the range is within both buffers.
        unsafe {
            result::memcpy_dtod_async(destination.handle, source.handle, source.size as usize, self.bind_stream()?)
        }
        .map_err(to_backend_error)
    }

    fn upload(&self, buffer: Buffer, bytes: &[u8]) -> Result<()> {
        assert!(bytes.len() as u64 <= buffer.size);
        // SAFETY: the buffer is large enough. The driver stages pageable memory before it returns.
        unsafe { result::memcpy_htod_async(buffer.handle, bytes, self.bind_stream()?) }.map_err(to_backend_error)?;
        // The driver reads pinned memory asynchronously, so wait before the caller can modify it.
        if read::is_pinned(bytes) { self.synchronize() } else { Ok(()) }
    }

    fn zero(&self, buffer: Buffer, byte_count: u64) -> Result<()> {
        // SAFETY: the range is within the buffer.
        unsafe { result::memset_d8_async(buffer.handle, 0, byte_count.min(buffer.size) as usize, self.bind_stream()?) }
            .map_err(to_backend_error)
    }

    fn start_read(&self, buffer: Buffer, offset: usize, len: usize) -> Result<Box<dyn PendingRead>> {
        self.bind_stream()?;
        Ok(Box::new(self.staging_pool.start_read(buffer, offset, len)?))
    }

    fn read(&self, buffer: Buffer, offset: usize, out: &mut [u8]) -> Result<()> {
        if self.mapped_buffers.contains(buffer) {
            self.synchronize()?;
            // SAFETY: the stream was synchronized, so no queued kernel can write to `buffer`.
            unsafe { self.mapped_buffers.read(buffer, offset, out) };
            return Ok(());
        }
        self.bind_stream()?;
        self.staging_pool.read_blocking(buffer, offset, out)
    }

    fn compile(&self, launch: &Launch<'_>) -> Result<()> {
        self.functions.get_or_load(launch).map(drop)
    }

    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let stream = self.bind_stream()?;
        let function = self.functions.get_or_load(launch)?;
        let mut arguments = ArrayVec::<u8, MAX_ARGUMENT_BYTES>::new();
        let mut append_argument = |bytes: &[u8]| arguments.try_extend_from_slice(bytes).map_err(Error::backend);
        append_argument(launch.params)?;
        launch.bindings.iter().try_for_each(|binding| {
            append_argument(bytemuck::bytes_of(&[binding.buffer.handle, binding.buffer.size]))
        })?;

        let mut argument_bytes = arguments.len();
        // CU_LAUNCH_PARAM_BUFFER_POINTER, CU_LAUNCH_PARAM_BUFFER_SIZE and CU_LAUNCH_PARAM_END.
        let mut extra: [*mut c_void; 5] = [
            ptr::without_provenance_mut(1),
            arguments.as_mut_ptr().cast(),
            ptr::without_provenance_mut(2),
            (&raw mut argument_bytes).cast(),
            ptr::null_mut(),
        ];
        let dynamic_shared_bytes =
            launch.shared_len * launch.shader.info.entry_points[launch.entry_index].shared_element_bytes;
        let Launch { group_count, workgroup_size, .. } = *launch;
        let mut overlap_attribute = sys::CUlaunchAttribute {
            id: sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            pad: [0; 4],
            value: sys::CUlaunchAttributeValue { programmaticStreamSerializationAllowed: 1 },
        };
        let config = sys::CUlaunchConfig {
            gridDimX: group_count,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: workgroup_size,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: dynamic_shared_bytes,
            hStream: stream,
            attrs: &raw mut overlap_attribute,
            numAttrs: self.overlaps_launches.into(),
        };
        // SAFETY: the arguments have the layout that every generated kernel declares, and every kernel waits for the
        // previous one before it accesses memory. The caller guarantees that accesses are in bounds.
        unsafe { sys::cuLaunchKernelEx(&raw const config, function, ptr::null_mut(), extra.as_mut_ptr()) }
            .result()
            .map_err(to_backend_error)
    }

    fn flush(&self) -> Result<()> {
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        self.bind_stream()?;
        self.stream.synchronize().map_err(to_backend_error)
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        // The fields' destructors free modules and pinned memory, which queued work may still use.
        let _ = self.stream.synchronize();
    }
}
