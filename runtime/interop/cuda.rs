//! Interop with the caller's cudarc stream and device memory.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr};

use super::memory::ImportRequest;
use crate::backend::Buffer;
use crate::backend::cuda::{Cuda, to_backend_error};
use crate::{BackendKind, DType, Device, DeviceOptions, Element, Error, Result, Tensor, Verdict};

/// A tensor's elements as a [`CudaSlice`], in row-major order. It shares the tensor's memory and keeps it alive.
#[derive(Debug)]
pub struct CudaExport<T> {
    slice: ManuallyDrop<CudaSlice<T>>,
    _owner: Tensor,
}

impl<T> Deref for CudaExport<T> {
    type Target = CudaSlice<T>;

    fn deref(&self) -> &CudaSlice<T> {
        &self.slice
    }
}

impl<T> Drop for CudaExport<T> {
    fn drop(&mut self) {
        // SAFETY: nothing uses the field after this. `_owner` frees the memory.
        unsafe { ManuallyDrop::take(&mut self.slice) }.leak();
    }
}

impl Device {
    /// Creates a device that runs on `stream` and its context. Ops and the caller's own work on `stream` execute in
    /// call order.
    pub fn from_cuda(stream: Arc<CudaStream>) -> Result<Self> {
        let ordinal = stream.context().ordinal();
        let options =
            DeviceOptions { backend: Some(BackendKind::Cuda), ordinal, portable: false, ..DeviceOptions::from_env()? };
        Self::from_backend(Box::new(Cuda::from_stream(stream, options)?), options)
    }

    /// Returns the device's stream, or `None` if the back end is wgpu. If opsmith opened the device, event tracking is
    /// disabled on its context, so any other stream of that context must be synchronized manually.
    pub fn as_cuda(&self) -> Option<&Arc<CudaStream>> {
        self.backend_as::<Cuda>("as_cuda").ok().map(Cuda::share_stream)
    }
}

impl Tensor {
    /// Creates a row-major tensor over the start of `memory`, a `CudaSlice` or a view of one, without copying. A `_mut`
    /// method either writes to `memory` in place or fails.
    ///
    /// If `memory` does not extend to the tensor's end address rounded up to a multiple of 32, each op that reads the
    /// tensor copies it first.
    ///
    /// # Safety
    ///
    /// The memory must stay allocated while the tensor or a view of it lives, and until the ops on them have run;
    /// dropping a slice of the device's own stream waits for that. No other stream or thread may write to it while an
    /// op uses it, or use it while an op writes to it.
    pub unsafe fn from_cuda_slice<T>(
        memory: &impl DevicePtr<T>,
        shape: &[usize],
        dtype: DType,
        device: &Device,
    ) -> Result<Self> {
        const OP: &str = "from_cuda_slice";
        let stream = device.backend_as::<Cuda>(OP)?.share_stream();
        if memory.stream().context().cu_ctx() != stream.context().cu_ctx() {
            return Err(Error::DeviceMismatch { op: OP, argument: "memory" });
        }
        let (address, _record) = memory.device_ptr(stream);
        let request = ImportRequest { op: OP, start: address, end: address + memory.num_bytes() as u64, shape, dtype };
        request.import(device, |handle, size| Ok(Buffer { handle, size }))
    }

    /// Returns the memory of a contiguous tensor without copying. The memory is never reused for another tensor.
    ///
    /// If the tensor depends on an op that checks indices, waits for the device and returns that op's error, if any.
    ///
    /// # Safety
    ///
    /// Work on the slice must run on [the device's stream](Device::as_cuda), or be synchronized with it. A write to the
    /// slice changes every tensor that shares the memory, and must not happen while another thread calls an op on one
    /// of them. A `bool` tensor created from raw bytes may hold values other than 0 and 1, which must not be read as
    /// Rust's `bool`.
    pub unsafe fn export_cuda<T: Element>(&self) -> Result<CudaExport<T>> {
        // SAFETY: the caller upholds the same requirements.
        let (export, verdict) = unsafe { self.export_cuda_deferred() }?;
        verdict.wait().map(|()| export)
    }

    /// Like [`export_cuda`](Self::export_cuda), but never waits. The returned [`Verdict`] (a pending error status)
    /// later reports whether the elements are valid.
    ///
    /// # Safety
    ///
    /// The requirements of [`export_cuda`](Self::export_cuda) apply.
    pub unsafe fn export_cuda_deferred<T: Element>(&self) -> Result<(CudaExport<T>, Verdict)> {
        const OP: &str = "export_cuda";
        let stream = self.device().backend_as::<Cuda>(OP)?.share_stream();
        self.expect_element::<T>(OP)?;
        let (buffer, offset) = self.export_buffer(OP)?;
        // Returns an error if the context has failed, in which case `upgrade_device_ptr` would panic.
        stream.context().new_event(None).map_err(to_backend_error)?;
        // SAFETY: the elements stay at this address while `_owner` lives, and the slice is never dropped.
        let slice = ManuallyDrop::new(unsafe { stream.upgrade_device_ptr(buffer.handle + offset, self.len()) });
        Ok((CudaExport { slice, _owner: self.clone() }, self.verdict().request_readback()?))
    }
}
