//! Memory import and export code shared by both back ends.

use std::any::Any;
use std::sync::atomic::Ordering;

use crate::backend::{Backend, Buffer};
use crate::core::pool::PADDING_BYTES;
use crate::core::shape::Shape;
use crate::core::storage::{Origin, Storage};
use crate::error::ensure;
use crate::{DType, Device, Error, Result, Tensor};

/// An alignment that is valid for a binding offset on every wgpu adapter, and that every CUDA allocation has.
const ALIGNMENT: u64 = 256;

impl Device {
    pub(super) fn backend_as<B: Backend>(&self, op: &'static str) -> Result<&B> {
        let create_error = || Error::InvalidArgument {
            op,
            message: format!("not supported on a device whose back end is {}", self.kind()),
        };
        (self.backend() as &dyn Any).downcast_ref().ok_or_else(create_error)
    }
}

/// A request to create a tensor over the caller's memory. `start` is the byte offset (wgpu) or address (CUDA) of the
/// first element, and `end` is that of the end of the memory.
pub(super) struct ImportRequest<'a> {
    pub op: &'static str,
    pub start: u64,
    pub end: u64,
    pub shape: &'a [usize],
    pub dtype: DType,
}

impl ImportRequest<'_> {
    /// Validates the request and creates the tensor. `create_buffer` receives `start` rounded down to [`ALIGNMENT`],
    /// and the buffer's size in bytes.
    pub fn import(self, device: &Device, create_buffer: impl FnOnce(u64, u64) -> Result<Buffer>) -> Result<Tensor> {
        let Self { op, start, end, dtype, .. } = self;
        let shape = Shape::new(op, self.shape)?;
        let (required_bytes, available_bytes) = (shape.elements() as u64 * dtype.size() as u64, end.checked_sub(start));
        ensure!(
            start.is_multiple_of(dtype.size() as u64),
            InvalidArgument,
            op,
            "the offset or address ({start}) must be a multiple of the element size ({}) of {dtype}",
            dtype.size()
        );
        ensure!(
            available_bytes >= Some(required_bytes),
            ShapeMismatch,
            op,
            "shape {shape:?} with dtype {dtype} requires {required_bytes} bytes, but only {} are available",
            available_bytes.unwrap_or(0)
        );
        if required_bytes == 0 {
            return Tensor::allocate_uninit(op, shape, dtype, device);
        }
        let alignment_offset = start % ALIGNMENT;
        let (total_bytes, max_bytes) = (alignment_offset + required_bytes, device.max_tensor_bytes());
        ensure!(
            total_bytes <= max_bytes,
            LimitExceeded,
            op,
            "the buffer size ({total_bytes} bytes) exceeds the maximum binding size ({max_bytes} bytes) of {}",
            device.name()
        );
        let buffer = create_buffer(
            start - alignment_offset,
            total_bytes.next_multiple_of(PADDING_BYTES).min(end - (start - alignment_offset)),
        )?;
        Ok(Tensor::from_storage(
            Storage::new(device, buffer, total_bytes as usize, Origin::Wrapped { start: alignment_offset as usize }),
            shape,
            dtype,
        ))
    }
}

impl Tensor {
    /// Permanently excludes the buffer from the pool, and returns it with the byte offset of the first element.
    pub(super) fn export_buffer(&self, op: &'static str) -> Result<(Buffer, u64)> {
        ensure!(
            self.is_contiguous(),
            InvalidArgument,
            op,
            "the tensor must be contiguous, got shape {:?} with strides {:?}; call `contiguous` first",
            self.shape(),
            self.strides()
        );
        self.storage().is_exported.store(true, Ordering::Relaxed);
        self.device().flush()?;
        Ok((self.storage().buffer, (self.offset() * self.dtype().size()) as u64))
    }
}
