//! Dense rows of keys, the outputs of a sort, and the choice of sorting algorithm.

use crate::core::shape::{Shape, at_least_1d};
use crate::{DType, Device, Result, Tensor};

/// Dense rows of keys.
pub(super) struct Rows {
    pub op: &'static str,
    /// The dim to sort along is the last.
    pub keys: Tensor,
    pub key_transform: [u32; 4],
    pub row_len: usize,
}

/// The outputs that the caller of a sort requests.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SortOutputs {
    Values,
    Indices,
    Both,
}

/// The result of a sort. An output that was not requested is an empty tensor.
pub(super) struct Sorted {
    pub values: Tensor,
    pub indices: Tensor,
}

impl Sorted {
    pub fn allocate_uninit(op: &'static str, shape: Shape, keys: &Tensor, outputs: SortOutputs) -> Result<Self> {
        let allocate_output = |dtype: DType, is_requested: bool| {
            Tensor::allocate_uninit(op, if is_requested { shape } else { Shape::EMPTY }, dtype, keys.device())
        };
        Ok(Self {
            values: allocate_output(keys.dtype(), outputs.has_values())?,
            indices: allocate_output(DType::I64, outputs.has_indices())?,
        })
    }
}

impl SortOutputs {
    pub fn has_values(self) -> bool {
        self != Self::Indices
    }

    pub fn has_indices(self) -> bool {
        self != Self::Values
    }
}

impl Rows {
    /// `keys` must be dense.
    pub fn new(op: &'static str, keys: Tensor, key_transform: [u32; 4]) -> Self {
        Self { op, key_transform, row_len: at_least_1d(keys.shape())[keys.rank().saturating_sub(1)], keys }
    }

    pub fn device(&self) -> &Device {
        self.keys.device()
    }

    /// Returns the number of rows. `row_len` must not be 0.
    pub fn row_count(&self) -> usize {
        self.keys.len() / self.row_len
    }

    /// Returns the shape of an output with `output_len` elements per row.
    pub fn get_output_shape(&self, output_len: usize) -> Result<Shape> {
        self.keys.layout().shape.with(self.op, self.keys.rank().saturating_sub(1), output_len)
    }

    /// Allocates an uninitialized output if `is_written`, otherwise an empty placeholder for the kernel to bind.
    pub fn allocate_output(&self, dtype: DType, output_len: usize, is_written: bool) -> Result<Tensor> {
        let shape = if is_written { self.get_output_shape(output_len)? } else { Shape::EMPTY };
        Tensor::allocate_uninit(self.op, shape, dtype, self.device())
    }

    pub fn allocate_outputs(&self, outputs: SortOutputs, output_len: usize) -> Result<Sorted> {
        Sorted::allocate_uninit(self.op, self.get_output_shape(output_len)?, &self.keys, outputs)
    }

    /// Moves `keys` out, so that a temporary copy can be freed as soon as it has been read. Leaves a one-element
    /// placeholder that is broadcast to the same shape.
    pub fn take_keys(&mut self) -> Result<Tensor> {
        let scalar = Tensor::allocate_uninit(self.op, Shape::SCALAR, self.keys.dtype(), self.device())?;
        let placeholder = scalar.expand_view(self.op, self.keys.shape())?;
        Ok(std::mem::replace(&mut self.keys, placeholder))
    }

    /// Whether it pays off to detect high bytes that are equal in all keys, and skip their radix passes. The high bytes
    /// of floats hold the exponent, so they are rarely equal.
    pub fn may_skip_bytes(&self) -> bool {
        self.keys.dtype().size() >= 4 && !self.keys.dtype().is_float()
    }

    /// Returns the first `output_len` elements of each row's stable sort. May consume `self.keys`.
    pub fn sort(&mut self, outputs: SortOutputs, output_len: usize) -> Result<Sorted> {
        if output_len == 0 || self.keys.is_empty() {
            let create_empty = |dtype: DType| self.keys.empty_like(self.op, self.get_output_shape(output_len)?, dtype);
            return Ok(Sorted { values: create_empty(self.keys.dtype())?, indices: create_empty(DType::I64)? });
        }
        if let Some(sorted) = self.try_sort_short_rows(outputs, output_len)? {
            return Ok(sorted);
        }
        let Sorted { values, indices } = self.sort_long_rows(outputs)?;
        let truncate_rows = |output: Tensor| match output.is_empty() || output_len == self.row_len {
            true => Ok(output),
            false => output.narrow_view(self.op, output.rank() - 1, 0, output_len)?.copy_dense(self.op),
        };
        Ok(Sorted { values: truncate_rows(values)?, indices: truncate_rows(indices)? })
    }
}
