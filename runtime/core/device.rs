//! A GPU device with its memory pool and error buffer.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::MIN_ALLOCATION_BYTES;
use crate::backend::{self, Backend, Buffer};
use crate::core::device_errors::ErrorTracker;
use crate::core::pool::{self, PADDING_BYTES, Pool};
use crate::error::ensure;
use crate::{AdapterInfo, BackendKind, DeviceOptions, Error, Result};

/// The byte that fills every allocation if `DeviceOptions::checked` is set.
const POISON_BYTE: u8 = 0xa5;

/// A handle to a GPU. Cloning is cheap, and clones refer to the same device. All work on a device runs in the order in
/// which it was queued.
#[derive(Clone)]
pub struct Device(Arc<DeviceState>);

struct DeviceState {
    backend: Box<dyn Backend>,
    pool: Mutex<Pool>,
    error_tracker: ErrorTracker,
    /// Placeholders for unused bindings: index 0 for read-only bindings, index 1 for writable ones.
    placeholder_buffers: [Buffer; 2],
    options: DeviceOptions,
}

impl Device {
    /// Opens a device with the options from [`DeviceOptions::from_env`]. By default, this is the best available device.
    pub fn auto() -> Result<Self> {
        Self::open(DeviceOptions::from_env()?)
    }

    /// Opens the first CUDA device.
    pub fn cuda() -> Result<Self> {
        Self::open(DeviceOptions { backend: Some(BackendKind::Cuda), portable: false, ..DeviceOptions::from_env()? })
    }

    /// Opens the best wgpu adapter. wgpu's `WGPU_BACKEND` environment variable restricts the choice.
    pub fn wgpu() -> Result<Self> {
        Self::open(DeviceOptions { backend: Some(BackendKind::Wgpu), ..DeviceOptions::from_env()? })
    }

    /// Opens a device with the given `options`. If none is available, returns an [`Error::Backend`] that says what to
    /// install.
    pub fn open(options: DeviceOptions) -> Result<Self> {
        Self::from_backend(backend::open(options)?, options)
    }

    /// Lists all CUDA devices, followed by all wgpu adapters, best first.
    pub fn adapters() -> Vec<AdapterInfo> {
        backend::list_adapters()
    }

    /// Opens the adapter at `index` in the list that [`adapters`](Self::adapters) returns.
    pub fn at(index: usize) -> Result<Self> {
        let (adapters, options) = (Self::adapters(), DeviceOptions::from_env()?);
        ensure!(
            index < adapters.len(),
            InvalidArgument,
            "open",
            "adapter index ({index}) must be less than the adapter count ({})",
            adapters.len()
        );
        let AdapterInfo { backend, ordinal, .. } = adapters[index];
        Self::open(DeviceOptions {
            backend: Some(backend),
            ordinal,
            portable: options.portable && backend == BackendKind::Wgpu,
            ..options
        })
    }

    pub(crate) fn from_backend(backend: Box<dyn Backend>, options: DeviceOptions) -> Result<Self> {
        let allocate_buffer = |bytes: u64| backend.allocate(bytes)?.ok_or(Error::OutOfMemory { op: "open", bytes });
        let (error_tracker, placeholder_buffers) = (
            ErrorTracker::new(allocate_buffer(opsmith_abi::error_buffer::BUFFER_BYTES)?),
            [allocate_buffer(MIN_ALLOCATION_BYTES)?, allocate_buffer(MIN_ALLOCATION_BYTES)?],
        );
        Ok(Self(Arc::new(DeviceState { backend, pool: Mutex::default(), error_tracker, placeholder_buffers, options })))
    }

    /// Returns the name of the GPU, as reported by its driver.
    pub fn name(&self) -> &str {
        &self.backend().info().name
    }

    /// Returns the back end that this device uses.
    pub fn kind(&self) -> BackendKind {
        self.backend().info().kind
    }

    /// Returns the maximum size of one tensor on this device, in bytes.
    pub fn max_tensor_bytes(&self) -> u64 {
        self.backend().info().max_buffer_bytes / MIN_ALLOCATION_BYTES * MIN_ALLOCATION_BYTES
    }

    /// Returns the number of bytes currently allocated to tensors.
    pub fn used_bytes(&self) -> u64 {
        self.0.pool.lock().used_bytes()
    }

    /// Returns the peak number of bytes allocated to tensors and to the scratch memory of ops since the last call to
    /// [`reset_peak`](Self::reset_peak).
    pub fn peak_bytes(&self) -> u64 {
        self.0.pool.lock().peak_bytes()
    }

    /// Resets [`peak_bytes`](Self::peak_bytes) to the current usage. This also lowers the capacity of the memory pool,
    /// which depends on the peak.
    pub fn reset_peak(&self) {
        self.0.pool.lock().reset_peak();
    }

    /// Returns the number of bytes in freed buffers that the memory pool caches for reuse.
    pub fn pooled_bytes(&self) -> u64 {
        self.0.pool.lock().free_bytes()
    }

    /// Releases all cached buffers in the memory pool to the driver.
    pub fn release_pool(&self) {
        let evicted = self.0.pool.lock().shrink_to(0);
        self.backend().free(&evicted);
    }

    /// Submits all queued work to the driver, so that work which you later submit to the same queue runs after it. Does
    /// not wait for the device.
    pub fn flush(&self) -> Result<()> {
        self.backend().flush()
    }

    /// Blocks until all queued work has completed. Index errors are reported by the affected tensors, not by this
    /// method.
    pub fn synchronize(&self) -> Result<()> {
        let _span = tracing::debug_span!("wait").entered();
        self.backend().synchronize()
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.0.backend
    }

    /// Returns the options that the device was opened with, with `backend` set to the selected back end.
    pub fn options(&self) -> DeviceOptions {
        DeviceOptions { backend: Some(self.kind()), ..self.0.options }
    }

    pub(crate) fn multiprocessor_count(&self) -> usize {
        self.backend().info().multiprocessor_count as usize
    }

    pub(crate) fn error_tracker(&self) -> &ErrorTracker {
        &self.0.error_tracker
    }

    pub(crate) fn placeholder_buffer(&self, writable: bool) -> Buffer {
        self.0.placeholder_buffers[usize::from(writable)]
    }

    pub(crate) fn check_tensor_size(&self, op: &'static str, bytes: u64) -> Result<()> {
        let (limit, name) = (self.max_tensor_bytes(), self.name());
        ensure!(
            bytes <= limit,
            LimitExceeded,
            op,
            "tensor size ({bytes} bytes) exceeds the maximum buffer size ({limit} bytes) of {name}"
        );
        Ok(())
    }

    pub(crate) fn allocate(&self, op: &'static str, bytes: u64) -> Result<Buffer> {
        self.check_tensor_size(op, bytes)?;
        let size = if self.0.options.unpooled {
            bytes.max(1).next_multiple_of(PADDING_BYTES)
        } else {
            pool::round_to_size_class(bytes).min(self.max_tensor_bytes())
        };
        let pooled = self.0.pool.lock().acquire_buffer(size);
        let buffer = match pooled {
            Some(buffer) => buffer,
            None => {
                let new_buffer =
                    self.retry_after_oom(|| self.backend().allocate(size)?.ok_or(Error::OutOfMemory { op, bytes }))?;
                self.0.pool.lock().record_allocation(new_buffer);
                new_buffer
            }
        };
        if self.0.options.checked {
            self.upload(op, buffer, &vec![POISON_BYTE; buffer.size as usize]).inspect_err(|_| self.recycle(buffer))?;
        }
        Ok(buffer)
    }

    pub(crate) fn upload(&self, op: &'static str, buffer: Buffer, bytes: &[u8]) -> Result<()> {
        self.retry_after_oom(|| self.backend().upload(buffer, bytes)).map_err(|error| match error {
            Error::OutOfMemory { bytes, .. } => Error::OutOfMemory { op, bytes },
            error => error,
        })
    }

    /// Calls `attempt`. If it returns `OutOfMemory`, releases the pool, synchronizes and retries once.
    pub(crate) fn retry_after_oom<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        match attempt() {
            Err(Error::OutOfMemory { .. }) => {
                self.release_pool();
                self.synchronize().and_then(|()| attempt())
            }
            result => result,
        }
    }

    /// Frees a buffer that must not be reused, bypassing the pool.
    pub(crate) fn free_buffer(&self, buffer: Buffer) {
        self.0.pool.lock().record_release(buffer);
        self.backend().free(&[buffer]);
    }

    pub(crate) fn recycle(&self, buffer: Buffer) {
        if self.0.options.unpooled {
            return self.free_buffer(buffer);
        }
        let evicted = self.0.pool.lock().release_buffer(buffer);
        if !evicted.is_empty() {
            self.backend().free(&evicted);
        }
    }
}

impl Drop for DeviceState {
    fn drop(&mut self) {
        self.error_tracker.cancel_readbacks();
        let mut buffers = self.pool.get_mut().shrink_to(0);
        buffers.extend(self.placeholder_buffers.into_iter().chain([self.error_tracker.buffer]));
        self.backend.free(&buffers);
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let info = self.backend().info();
        write!(f, "{} ({}, {})", info.name, info.kind, info.interface)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::shape::Shape;
    use crate::{DType, Tensor};

    #[test]
    fn checked_device_poisons_pooled_memory_without_changing_results() -> Result<()> {
        for device in crate::testing::devices() {
            let device = &Device::open(DeviceOptions { checked: true, ..device.options() })?;
            drop(Tensor::zeros(&[64], DType::U8, device)?);
            let uninitialized = Tensor::allocate_uninit("test", Shape::new("test", &[64])?, DType::U8, device)?;
            assert_eq!(uninitialized.to_vec::<u8>()?, [POISON_BYTE; 64], "on {device}");
            assert_eq!(Tensor::from_slice(&[0, 2, 0], &[3], device)?.bincount(None, 0)?.to_vec::<i64>()?, [2, 0, 1]);
        }
        Ok(())
    }
}
