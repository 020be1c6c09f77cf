//! Interop with the caller's wgpu device and buffers.

use super::memory::ImportRequest;
use crate::backend::wgpu::{BufferRegion, Wgpu, get_useful_features};
use crate::error::ensure;
use crate::{BackendKind, DType, Device, DeviceOptions, Result, Tensor, Verdict};

/// The buffer range that holds a tensor's elements, in row-major order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WgpuExport {
    /// The buffer, which outlives the tensor. Unless it was imported, it has the storage, copy, vertex and index
    /// usages.
    pub buffer: wgpu::Buffer,
    /// The offset of the first element, in bytes.
    pub offset: u64,
    /// The total size of the elements, in bytes.
    pub size: u64,
}

impl Device {
    /// Creates a device that runs on the caller's `device` and `queue`. It does not replace the error handlers of
    /// `device`.
    ///
    /// Work that the caller submitted before calling an op runs before that op. Work submitted after
    /// [`flush`](Self::flush) runs after all earlier ops. `device` needs at least WebGPU's default limits, and is
    /// fastest with [`useful_features`](Self::useful_features) and the adapter's own limits.
    ///
    /// wgpu runs the caller's callbacks inside opsmith's calls. Callbacks may drop tensors, but must not call an op,
    /// read a tensor, or drop the last handle of this device.
    pub fn from_wgpu(device: wgpu::Device, queue: wgpu::Queue) -> Result<Self> {
        ensure!(queue == device.queue(), InvalidArgument, "from_wgpu", "`queue` does not belong to `device`");
        let options = DeviceOptions { backend: Some(BackendKind::Wgpu), ..DeviceOptions::from_env()? };
        Self::from_backend(Box::new(Wgpu::from_device(device, queue, options)?), options)
    }

    /// Returns the features of `adapter` that make ops faster or enable 64-bit dtypes.
    pub fn useful_features(adapter: &wgpu::Adapter) -> wgpu::Features {
        get_useful_features(adapter)
    }

    /// Returns the wgpu device and queue, or `None` if the back end is CUDA. See [`from_wgpu`](Self::from_wgpu) for the
    /// rules on execution order and callbacks.
    pub fn as_wgpu(&self) -> Option<(&wgpu::Device, &wgpu::Queue)> {
        self.backend_as::<Wgpu>("as_wgpu").ok().map(Wgpu::device_and_queue)
    }
}

impl Tensor {
    /// Creates a row-major tensor over `buffer`, starting at byte `offset`, without copying. A `_mut` method either
    /// writes to `buffer` in place or fails.
    ///
    /// `buffer` needs the usages `STORAGE` and `COPY_SRC`. If it does not extend to the tensor's end offset rounded up
    /// to a multiple of 32 bytes, each op that reads the tensor copies it first.
    ///
    /// # Safety
    ///
    /// Between a call that uses the tensor and the next [`Device::flush`], nothing else may write to the tensor's
    /// bytes: neither the caller's queue, nor another thread's tensor over the same bytes. Multi-pass ops rely on this
    /// to stay in bounds.
    pub unsafe fn from_wgpu_buffer(
        buffer: &wgpu::Buffer,
        offset: u64,
        shape: &[usize],
        dtype: DType,
        device: &Device,
    ) -> Result<Self> {
        const OP: &str = "from_wgpu_buffer";
        let backend = device.backend_as::<Wgpu>(OP)?;
        let missing_usages = (wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC) - buffer.usage();
        ensure!(
            missing_usages.is_empty(),
            InvalidArgument,
            OP,
            "`buffer` lacks the required usage {}",
            missing_usages.iter_names().map(|(name, _)| name).collect::<Vec<_>>().join(" and ")
        );
        // A binding's size must be a multiple of 4 bytes.
        let request = ImportRequest { op: OP, start: offset, end: buffer.size() / 4 * 4, shape, dtype };
        request
            .import(device, |start, size| backend.import_buffer(BufferRegion { buffer: buffer.clone(), start }, size))
    }

    /// Calls [`Device::flush`] and returns the buffer of a contiguous tensor without copying. The buffer is never
    /// reused for another tensor.
    ///
    /// If the tensor depends on an op that checks indices, waits for the device and returns that op's error, if any.
    ///
    /// # Safety
    ///
    /// The requirements of [`from_wgpu_buffer`](Self::from_wgpu_buffer) apply until the next flush, even if the tensor
    /// is dropped earlier.
    pub unsafe fn export_wgpu(&self) -> Result<WgpuExport> {
        // SAFETY: the caller upholds the same requirements.
        let (export, verdict) = unsafe { self.export_wgpu_deferred() }?;
        verdict.wait().map(|()| export)
    }

    /// Like [`export_wgpu`](Self::export_wgpu), but never waits. The returned [`Verdict`] (a pending error status)
    /// later reports whether the elements are valid.
    ///
    /// # Safety
    ///
    /// The requirements of [`export_wgpu`](Self::export_wgpu) apply.
    pub unsafe fn export_wgpu_deferred(&self) -> Result<(WgpuExport, Verdict)> {
        const OP: &str = "export_wgpu";
        let (backend, verdict) = (self.device().backend_as::<Wgpu>(OP)?, self.verdict().request_readback()?);
        let (buffer, offset) = self.export_buffer(OP)?;
        let BufferRegion { buffer, start } = backend.get_region(buffer);
        Ok((WgpuExport { buffer, offset: start + offset, size: (self.len() * self.dtype().size()) as u64 }, verdict))
    }
}
