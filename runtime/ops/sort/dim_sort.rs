//! Sorts along any dim: transposes the input to dense rows, and the results back.

use super::chunk_filter::{ChunkFilter, MIN_CHUNK_FILTER_RATIO};
use super::rows::{Rows, SortOutputs, Sorted};
use super::{Order, get_key_transform};
use crate::core::layout::DimOrder;
use crate::core::shape::{Shape, at_least_1d, product, resolve_dim_or_scalar};
use crate::{Result, Tensor};

/// The scratch memory budget of one batch of rows, when both the rows and their results must be transposed.
const BATCH_BYTES: usize = 11 << 20;
/// The size of a memory sector. Narrower batches would read each sector more than once.
const SECTOR_BYTES: usize = 32;
/// Minimum row length at which PyTorch sorts one row at a time. Our peak memory must not exceed PyTorch's.
const MIN_ROW_BY_ROW_LEN: usize = 1_000_000;
/// Minimum `segment_len / k` at which the chunk filter needs no more scratch memory than batches do.
const MIN_LOW_MEMORY_FILTER_RATIO: usize = 1024;

/// A stable sort along `dim` that outputs the first `output_len` elements of each segment.
#[derive(Clone, Copy)]
pub(super) struct DimSort {
    op: &'static str,
    dim: usize,
    key_transform: [u32; 4],
    outputs: SortOutputs,
    pub output_len: usize,
}

impl DimSort {
    /// Describes a full sort: `output_len` is the size of `dim`.
    pub fn new(op: &'static str, input: &Tensor, dim: isize, order: Order, outputs: SortOutputs) -> Result<Self> {
        let dim = resolve_dim_or_scalar(op, dim, input.rank())?;
        let key_transform = get_key_transform(input.dtype(), order);
        Ok(Self { op, dim, key_transform, outputs, output_len: at_least_1d(input.shape())[dim] })
    }

    pub fn run(&self, input: &Tensor) -> Result<Sorted> {
        let row_order = DimOrder::with_dim_last(input.rank(), self.dim);
        if row_order.is_identity() || input.permute_by(&row_order).is_dense_from_start() {
            return self.sort_as_rows(input);
        }
        let Sorted { values, indices } = match self.try_chunk_filter(input)? {
            Some(sorted) => sorted,
            None => match self.plan_batches(input) {
                Some((batch_dim, batch_size)) => return self.sort_in_batches(input, batch_dim, batch_size),
                None => self.sort_as_rows(input)?,
            },
        };
        Ok(Sorted { values: values.into_dense(self.op)?, indices: indices.into_dense(self.op)? })
    }

    /// Computes the top-k of strided segments without transposing them. Returns `None` unless `input` is large and
    /// dense, and its segments are much longer than `output_len`.
    fn try_chunk_filter(&self, input: &Tensor) -> Result<Option<Sorted>> {
        let memory_order = DimOrder::from_strides(input.layout());
        let (keys, axis) = (&input.permute_by(&memory_order), memory_order.position_of(self.dim));
        let segment_len = keys.shape()[axis];
        let min_ratio =
            if segment_len * SECTOR_BYTES > BATCH_BYTES { MIN_CHUNK_FILTER_RATIO } else { MIN_LOW_MEMORY_FILTER_RATIO };
        let is_large = keys.len() * keys.dtype().size() > BATCH_BYTES;
        if !is_large || !keys.is_dense_from_start() || segment_len.checked_div(self.output_len) < Some(min_ratio) {
            return Ok(None);
        }
        let row_order = DimOrder::with_dim_last(keys.rank(), axis);
        let output_shape = row_order.apply(keys.layout()).shape.with(self.op, keys.rank() - 1, self.output_len)?;
        let key_stride = product(&keys.shape()[axis + 1..]);
        let filter = ChunkFilter { op: self.op, keys, key_transform: self.key_transform, segment_len, key_stride };
        let Sorted { values, indices } = filter.select_topk(self.output_len, output_shape)?;
        let restore_dims = |result: Tensor| result.inverse_permute(&row_order).inverse_permute(&memory_order);
        Ok(Some(Sorted { values: restore_dims(values), indices: restore_dims(indices) }))
    }

    /// Sorts `input` as dense rows, copying it if necessary. In the results, `dim` is the innermost dim in memory.
    fn sort_as_rows(&self, input: &Tensor) -> Result<Sorted> {
        let row_order = DimOrder::with_dim_last(input.rank(), self.dim);
        let mut rows = Rows::new(self.op, input.permute_by(&row_order).into_dense(self.op)?, self.key_transform);
        let output_shape = rows.get_output_shape(self.output_len)?;
        let Sorted { values, indices } = if self.output_len < rows.row_len {
            rows.select_topk(self.output_len)?
        } else if self.must_sort_row_by_row(&rows) {
            let matrix_shape = Shape::new(self.op, &[rows.row_count(), rows.row_len])?;
            Self { dim: 1, ..*self }.sort_in_batches(&rows.keys.truncate_to(matrix_shape), 0, 1)?
        } else {
            rows.sort(self.outputs, self.output_len)?
        };
        let restore_dims = |result: Tensor, is_requested: bool| match is_requested {
            true => result.truncate_to(output_shape).inverse_permute(&row_order),
            false => result,
        };
        Ok(Sorted {
            values: restore_dims(values, self.outputs.has_values()),
            indices: restore_dims(indices, self.outputs.has_indices()),
        })
    }

    /// Whether long rows must be sorted one at a time. That is slower, but needs the scratch memory of only one row.
    fn must_sort_row_by_row(&self, rows: &Rows) -> bool {
        let key_bytes = rows.keys.dtype().size();
        // The peak memory of a radix sort, excluding one output index and one output key.
        let scratch_bytes_per_key = if self.outputs.has_values() { key_bytes + 5 } else { key_bytes.max(4) + 1 };
        // The budget includes one row's keys and two arrays of `i64` indices.
        let budget_bytes = BATCH_BYTES + rows.row_len * (key_bytes + 16);
        self.outputs.has_indices()
            && rows.row_len >= MIN_ROW_BY_ROW_LEN
            && rows.keys.len() * scratch_bytes_per_key > budget_bytes
    }

    /// Returns the dim to split into batches and the batch size along it, or `None` if no indices are requested or one
    /// batch covers the input.
    fn plan_batches(&self, input: &Tensor) -> Option<(usize, usize)> {
        let (shape, key_bytes) = (input.shape(), input.dtype().size());
        let batch_dim = (0..shape.len()).filter(|&dim| dim != self.dim).max_by_key(|&dim| shape[dim])?;
        let rows_per_index = input.len().checked_div(shape[batch_dim].checked_mul(shape[self.dim])?)?;
        let row_bytes =
            shape[self.dim] * key_bytes + self.output_len * (8 + key_bytes * usize::from(self.outputs.has_values()));
        let alignment = SECTOR_BYTES.div_ceil(input.strides()[batch_dim].saturating_mul(key_bytes).max(1));
        let batch_size = BATCH_BYTES.checked_div(rows_per_index * row_bytes)?.max(1).next_multiple_of(alignment);
        (self.outputs.has_indices() && batch_size < shape[batch_dim]).then_some((batch_dim, batch_size))
    }

    fn sort_in_batches(&self, input: &Tensor, batch_dim: usize, batch_size: usize) -> Result<Sorted> {
        let (op, dim_size) = (self.op, input.shape()[batch_dim]);
        let output_shape = input.layout().shape.with(op, self.dim, self.output_len)?;
        let mut result = Sorted::allocate_uninit(op, output_shape, input, self.outputs)?;
        for start in (0..dim_size).step_by(batch_size) {
            let narrow_to_batch =
                |tensor: &Tensor| tensor.narrow_layout(op, batch_dim, start, batch_size.min(dim_size - start));
            let sorted_batch = self.sort_as_rows(&input.view(narrow_to_batch(input)?))?;
            if self.outputs.has_values() {
                result.values.assign(op, narrow_to_batch(&result.values)?, &sorted_batch.values)?;
            }
            result.indices.assign(op, narrow_to_batch(&result.indices)?, &sorted_batch.indices)?;
        }
        Ok(result)
    }
}
