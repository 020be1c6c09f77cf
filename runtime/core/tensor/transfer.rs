//! Transfers between the host and the device.

use bytemuck::Pod;

use crate::core::shape::Shape;
use crate::error::ensure;
use crate::{DType, Device, Element, Error, Result, Scalar, Tensor};

impl Tensor {
    /// Creates a tensor on `device` from `values`, which are in row-major order.
    pub fn from_slice<T: Element>(values: &[T], shape: &[usize], device: &Device) -> Result<Self> {
        Self::upload("from_slice", bytemuck::cast_slice(values), shape, T::DTYPE, device)
    }

    /// Creates a tensor on `device` from `bytes`, which holds little-endian elements in row-major order.
    pub fn from_bytes(bytes: &[u8], shape: &[usize], dtype: DType, device: &Device) -> Result<Self> {
        Self::upload("from_bytes", bytes, shape, dtype, device)
    }

    /// Creates a tensor on `device` from `values`, converted to `dtype`. Floats are rounded once. An integer `dtype`
    /// must represent every value exactly.
    pub fn from_scalars(values: &[Scalar], shape: &[usize], dtype: DType, device: &Device) -> Result<Self> {
        const OP: &str = "from_scalars";
        let mut bytes = Vec::with_capacity(values.len() * dtype.size());
        for value in values {
            bytes.extend_from_slice(&value.encode(OP, "values", dtype)?.to_le_bytes()[..dtype.size()]);
        }
        Self::upload(OP, &bytes, shape, dtype, device)
    }

    fn upload(op: &'static str, bytes: &[u8], shape: &[usize], dtype: DType, device: &Device) -> Result<Self> {
        let shape = Shape::new(op, shape)?;
        let (expected_count, actual_count) = (shape.elements(), bytes.len() as f64 / dtype.size() as f64);
        ensure!(
            actual_count == expected_count as f64,
            ShapeMismatch,
            op,
            "shape {shape:?} requires {expected_count} elements of {dtype}, got {actual_count}"
        );
        let _span = tracing::debug_span!("upload", op, elements = expected_count).entered();
        let tensor = Self::allocate_uninit(op, shape, dtype, device)?;
        if expected_count > 0 {
            device.upload(op, tensor.storage.buffer, bytes)?;
        }
        Ok(tensor)
    }

    /// Copies the elements to the host, in row-major order. Waits for the device.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.expect_element::<T>("to_vec")?;
        Ok(self.read("to_vec")?.into_iter().map(T::from_raw).collect())
    }

    /// Returns the value of a tensor that has exactly one element. Waits for the device.
    pub fn item<T: Element>(&self) -> Result<T> {
        ensure!(
            self.len() == 1,
            ShapeMismatch,
            "item",
            "tensor must have exactly one element, got shape {:?}",
            self.shape()
        );
        Ok(self.to_vec()?[0])
    }

    /// Copies the elements to the host as little-endian bytes, in row-major order. Waits for the device.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.read("to_bytes")
    }

    /// Copies the elements of a tensor of any dtype to the host, in row-major order. Waits for the device.
    pub fn to_scalars(&self) -> Result<Vec<Scalar>> {
        let load_bits = |element: &[u8]| element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let bytes = self.read::<u8>("to_scalars")?;
        Ok(bytes.chunks(self.dtype.size()).map(|element| Scalar::decode(load_bits(element), self.dtype)).collect())
    }

    /// Returns a copy on `device`, which may use a different back end. A copy between devices goes through host memory
    /// and waits for this tensor's device.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        const OP: &str = "to_device";
        if device == self.device() {
            self.copy_dense(OP)
        } else {
            Self::upload(OP, &self.read(OP)?, self.shape(), self.dtype, device)
        }
    }

    pub(crate) fn expect_element<T: Element>(&self, op: &'static str) -> Result<()> {
        if self.dtype == T::DTYPE {
            Ok(())
        } else {
            Err(Error::DTypeMismatch { op, argument: "self", expected: T::DTYPE, found: self.dtype })
        }
    }

    pub(crate) fn to_contiguous(&self, op: &'static str) -> Result<Self> {
        if self.is_contiguous() { Ok(self.clone()) } else { self.copy_dense(op) }
    }

    fn read<T: Pod>(&self, op: &'static str) -> Result<Vec<T>> {
        let _span = tracing::debug_span!("read", op, elements = self.len()).entered();
        let contiguous = self.to_contiguous(op)?;
        let verdict = contiguous.verdict().request_readback()?;
        let mut values: Vec<T> = allocate_host_vec(self.len() * self.dtype.size() / size_of::<T>());
        if !values.is_empty() {
            let (device, offset) = (self.device(), contiguous.offset() * self.dtype.size());
            let output_bytes = bytemuck::cast_slice_mut(&mut values);
            device.retry_after_oom(|| device.backend().read(contiguous.storage.buffer, offset, output_bytes))?;
        }
        verdict.wait().map(|()| values)
    }
}

/// Allocates a zeroed host vector of `len` elements as the destination of a read.
pub(super) fn allocate_host_vec<T: Pod>(len: usize) -> Vec<T> {
    let mut values = bytemuck::zeroed_vec(len);
    prefer_huge_pages(bytemuck::cast_slice_mut(&mut values));
    values
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_: &mut [u8]) {}

/// Requests huge pages for `bytes`. With small pages, the page faults on new memory take longer than the device read.
#[cfg(target_os = "linux")]
fn prefer_huge_pages(bytes: &mut [u8]) {
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    let aligned_start = bytes.as_ptr().align_offset(HUGE_PAGE_BYTES).min(bytes.len());
    let len = (bytes.len() - aligned_start) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    if len > 0 {
        // SAFETY: the range is within `bytes`, and `MADV_HUGEPAGE` does not modify its contents. Failure is harmless.
        unsafe { libc::madvise(bytes[aligned_start..].as_mut_ptr().cast(), len, libc::MADV_HUGEPAGE) };
    }
}
