//! The interface that the wgpu and CUDA back ends implement: allocate, copy, compile, launch and synchronize. A back
//! end has no knowledge of individual ops.

#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod shader;
#[cfg(feature = "wgpu")]
pub(crate) mod wgpu;

use std::any::Any;

use crate::{AdapterInfo, BackendKind, DeviceOptions, Error, Result};
use opsmith_abi::DeviceLimits;
pub use shader::Shader;

/// The smallest allocation. Every allocation's size is a multiple of it.
pub(crate) const MIN_ALLOCATION_BYTES: u64 = 512;

/// A device memory allocation. `handle` is meaningful only to the back end that created it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Buffer {
    pub handle: u64,
    pub size: u64,
}

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "wgpu"), allow(dead_code))]
pub(crate) struct Binding {
    pub buffer: Buffer,
    pub writable: bool,
}

pub(crate) struct DeviceInfo {
    pub kind: BackendKind,
    pub name: String,
    /// The graphics API or CUDA architecture, such as `Vulkan` or `sm_90`.
    pub interface: String,
    pub portable: bool,
    /// The features and limits that a shader's requirements must not exceed.
    pub limits: DeviceLimits,
    /// The maximum number of storage buffers per launch. It can exceed the number that `limits` lets a shader declare.
    pub max_buffers: u32,
    pub max_buffer_bytes: u64,
    /// Whether the driver silently ends a thread's loops after a fixed number of iterations.
    pub limits_loops: bool,
    /// The number of multiprocessors that a grid should saturate.
    pub multiprocessor_count: u32,
}

#[cfg_attr(not(any(feature = "wgpu", feature = "cuda")), allow(dead_code))]
pub(crate) struct Launch<'a> {
    /// The variant's name, for profilers and error messages.
    pub label: &'static str,
    pub shader: &'static Shader,
    /// The index of the entry point in `shader`.
    pub entry_index: usize,
    pub group_count: u32,
    pub workgroup_size: u32,
    /// The length of the entry point's dynamic shared memory in elements, or 0 if it has none.
    pub shared_len: u32,
    /// Whether to report a device error if the driver ends a loop early (see [`DeviceInfo::limits_loops`]). If so, the error
    /// buffer is the last binding.
    #[cfg_attr(not(feature = "wgpu"), allow(dead_code))]
    pub detects_loop_limit: bool,
    pub params: &'a [u8],
    /// The storage buffers, starting at binding 1. Binding 0 holds `params`.
    pub bindings: &'a [Binding],
}

/// A device of one GPU API. Work executes in the order in which it is queued.
pub(crate) trait Backend: Any + Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// Allocates `size` bytes. Returns `None` if the device is out of memory.
    fn allocate(&self, size: u64) -> Result<Option<Buffer>>;

    /// Allocates `MIN_ALLOCATION_BYTES` of mapped host memory that kernels can write to, or returns `None` if none is
    /// available. Reading it needs no copy, but atomics on it are slow. Release it with [`Backend::free`].
    fn allocate_mapped(&self) -> Option<Buffer> {
        None
    }

    /// Frees `buffers`. Work that is already queued may still use them.
    fn free(&self, buffers: &[Buffer]);

    /// Releases the handle of an imported buffer without freeing the caller's memory.
    fn release_imported(&self, buffer: Buffer);

    /// Returns whether `first` and `second` alias, so that a kernel that writes to one must not read the other.
    fn buffers_overlap(&self, first: Buffer, second: Buffer) -> bool;

    /// Copies all of `source` to the start of `destination`.
    fn copy(&self, source: Buffer, destination: Buffer) -> Result<()>;

    /// Copies `bytes` to the start of `buffer`. After [`Error::OutOfMemory`] the device remains usable, and `bytes` may
    /// have been partially written.
    fn upload(&self, buffer: Buffer, bytes: &[u8]) -> Result<()>;

    /// Zeroes at least the first `byte_count` bytes of `buffer`.
    fn zero(&self, buffer: Buffer, byte_count: u64) -> Result<()>;

    /// Queues a read of `len` bytes at `offset`. The read sees the results of all previously queued work, and of no
    /// later work.
    fn start_read(&self, buffer: Buffer, offset: usize, len: usize) -> Result<Box<dyn PendingRead>>;

    /// Blocking read of `out.len()` bytes at `offset`. Nothing may write to `buffer` during the call.
    fn read(&self, buffer: Buffer, offset: usize, out: &mut [u8]) -> Result<()>;

    /// Compiles and caches the kernel of `launch`, so that its first launch does not wait for compilation.
    fn compile(&self, launch: &Launch<'_>) -> Result<()>;

    /// # Safety
    ///
    /// Unless the shader is marked `checked`, it must not access the bound buffers or its own arrays out of bounds.
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()>;

    /// Submits all queued work to the driver.
    fn flush(&self) -> Result<()>;

    fn synchronize(&self) -> Result<()>;
}

pub(crate) trait PendingRead: Send {
    /// Returns whether [`PendingRead::finish`] would return immediately. Polls the device for progress, but never
    /// blocks.
    fn is_complete(&self) -> bool;

    /// Waits for the read and copies the data to `out`, whose length must equal that of the read.
    fn finish(self: Box<Self>, out: &mut [u8]) -> Result<()>;
}

/// Fills `out` in chunks of `chunk_len` bytes. The device transfers each chunk while the host copies out the previous
/// one. `start_read` receives each chunk's offset in `out` and its length.
fn read_in_chunks<R: PendingRead>(
    out: &mut [u8],
    chunk_len: usize,
    start_read: impl Fn(usize, usize) -> Result<R>,
) -> Result<()> {
    let finish_read =
        |pending: Option<(R, &mut [u8])>| pending.map_or(Ok(()), |(read, chunk)| Box::new(read).finish(chunk));
    let mut previous = None;
    for (index, chunk) in out.chunks_mut(chunk_len).enumerate() {
        finish_read(previous.replace((start_read(index * chunk_len, chunk.len())?, chunk)))?;
    }
    finish_read(previous)
}

pub(crate) fn list_adapters() -> Vec<AdapterInfo> {
    let names_by_backend: &[(BackendKind, Vec<String>)] = &[
        #[cfg(feature = "cuda")]
        (BackendKind::Cuda, cuda::list_device_names()),
        #[cfg(feature = "wgpu")]
        (BackendKind::Wgpu, wgpu::list_adapter_names()),
    ];
    let indexed_names =
        names_by_backend.iter().flat_map(|(kind, names)| names.iter().enumerate().map(move |entry| (*kind, entry)));
    indexed_names.map(|(backend, (ordinal, name))| AdapterInfo { backend, ordinal, name: name.clone() }).collect()
}

pub(crate) fn open(options: DeviceOptions) -> Result<Box<dyn Backend>> {
    match (options.backend, options.portable) {
        (Some(BackendKind::Cuda), true) => Err(Error::InvalidArgument {
            op: "open",
            message: "`portable` requires the wgpu back end, but `backend` is CUDA".into(),
        }),
        (Some(kind), _) => open_backend(kind, options),
        (None, true) => open_backend(BackendKind::Wgpu, options),
        (None, false) => open_backend(BackendKind::Cuda, options).or_else(|cuda_error| {
            open_backend(BackendKind::Wgpu, options)
                .map_err(|wgpu_error| Error::backend(format!("no device could be opened.\n{wgpu_error}\n{cuda_error}")))
        }),
    }
}

#[cfg_attr(not(any(feature = "wgpu", feature = "cuda")), allow(unused_variables))]
fn open_backend(kind: BackendKind, options: DeviceOptions) -> Result<Box<dyn Backend>> {
    match kind {
        #[cfg(feature = "cuda")]
        BackendKind::Cuda => Ok(Box::new(cuda::Cuda::open(options)?)),
        #[cfg(feature = "wgpu")]
        BackendKind::Wgpu => Ok(Box::new(wgpu::Wgpu::open(options)?)),
        #[allow(unreachable_patterns, reason = "reached when a feature is off")]
        _ => Err(Error::backend(format!("{kind}: opsmith was built without its `{kind}` feature"))),
    }
}
