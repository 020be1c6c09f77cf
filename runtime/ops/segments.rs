//! Ops on segments of consecutive slices: `segment_reduce` and `repeat_interleave_by`.

use crate::core::shape::{Shape, product, resolve_dim};
use crate::error::ensure;
use crate::generated::segmented_reduce::{Args, Entry, Launcher};
use crate::generated::{cast, index_select, scatter_sum, validate_ranges, wrapping_cumsum};
use crate::kernel::{Call, rules};
use crate::{DType, MAX_ELEMENTS, Operand, Reduce, Result, Tensor};
use opsmith_abi::params::Divisor;

const WORKGROUP_SIZE: usize = 256;
/// The number of rows that a thread loads per loop iteration.
const ITEMS_PER_THREAD: usize = 8;
/// A number of results that saturates the device several times over.
const SATURATING_RESULT_COUNT: usize = 1 << 20;
/// Minimum row length at which each thread of a warp can reduce four columns.
const MIN_WIDE_ROW_LEN: usize = 128;

impl Tensor {
    /// Reduces rows `offsets[i]..offsets[i + 1]` of this tensor to row `i` of the result.
    ///
    /// An empty segment gives the identity of `reduce`, or NaN for a mean. Offsets that decrease, are negative or
    /// exceed the number of rows are an `InvalidArgument` error, which is reported when the result is read. Does not
    /// wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2, 3, 4], &[4], &device)?;
    /// let offsets = Tensor::from_slice(&[0, 3, 3, 4], &[4], &device)?;
    /// assert_eq!(a.segment_reduce(&offsets, Reduce::Sum)?.to_vec::<i32>()?, [6, 0, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn segment_reduce(&self, offsets: &Self, reduce: Reduce) -> Result<Self> {
        const OP: &str = "segment_reduce";
        rules::rank(OP, Call::new(OP, self.device()).input("offsets", offsets)?, 1)?;
        let (dtype, device) = (self.dtype(), self.device());
        let kernel = Launcher::new(OP, device, dtype)?;
        ensure!(
            reduce != Reduce::Mean || dtype.is_float(),
            UnsupportedDType,
            OP,
            "`Reduce::Mean` requires a float dtype, got {dtype}"
        );
        ensure!(self.rank() > 0, ShapeMismatch, OP, "input must have rank >= 1, got shape {:?}", self.shape());
        ensure!(!offsets.is_empty(), ShapeMismatch, OP, "`offsets` must not be empty");
        let (segment_count, row_count, row_len) = (offsets.len() - 1, self.shape()[0], product(&self.shape()[1..]));
        let mut out = Self::allocate_uninit(OP, self.layout().shape.with(OP, 0, segment_count)?, dtype, device)?;
        // A single offset is validated as an empty range.
        let slice_offsets = |start: usize| offsets.narrow_view(OP, 0, start.min(segment_count), segment_count.max(1));
        let (starts, ends) =
            &validate_ranges::launch(OP, &slice_offsets(1)?, (&slice_offsets(0)?).into(), row_count as u32)?;

        let tile_columns = row_len.clamp(1, 32).next_power_of_two();
        let tiles_per_row = row_len.div_ceil(tile_columns).clamp(1, MAX_ELEMENTS);
        let max_threads_per_column = WORKGROUP_SIZE / tile_columns;
        // Chunks of about `sqrt(row_count)` rows bound both a segment's chunks and its rows outside full chunks. Chunks
        // may be longer if there is enough other work to saturate the device.
        let is_wide = row_len >= SATURATING_RESULT_COUNT / 4;
        let min_chunk_rows = if is_wide {
            512
        } else {
            (ITEMS_PER_THREAD * max_threads_per_column).max(2 * self.len() / SATURATING_RESULT_COUNT)
        };
        let chunk_rows = (row_count.isqrt() / 2).max(min_chunk_rows).next_power_of_two();
        let chunk_count = if out.is_empty() { 0 } else { row_count / chunk_rows };
        let mut partials = Self::allocate_uninit_1d(OP, chunk_count * row_len, dtype.accumulator(), device)?;
        let a = &self.clone().into_dense(OP)?;
        let mean_segment_rows = row_count / segment_count.max(1);
        let threads_per_column =
            mean_segment_rows.div_ceil(2 * ITEMS_PER_THREAD).next_power_of_two().min(max_threads_per_column);
        let result_rows = segment_count.min(out.len());
        let uses_wide_entry =
            is_wide || (threads_per_column == 1 && row_len >= MIN_WIDE_ROW_LEN && out.len() >= SATURATING_RESULT_COUNT);
        let chunk_pass = (Entry::ReduceChunks, chunk_count, max_threads_per_column, tiles_per_row, tile_columns);
        let segment_pass = match uses_wide_entry {
            true => (Entry::ReduceWideSegments, result_rows, 1, row_len.div_ceil(4).min(MAX_ELEMENTS), 1),
            false => (Entry::ReduceSegments, result_rows, threads_per_column, tiles_per_row, tile_columns),
        };
        for (entry, result_rows, threads_per_column, tiles_per_row, tile_columns) in [chunk_pass, segment_pass] {
            let args = Args {
                a,
                starts,
                ends,
                partials: &mut partials,
                out: &mut out,
                identity: reduce.identity(dtype),
                reduce: encode_reduce(&kernel, reduce),
                result_rows: result_rows as u32,
                segment_count: segment_count as u32,
                row_len: row_len as u32,
                log2_chunk_rows: chunk_rows.ilog2(),
                log2_tile_columns: tile_columns.ilog2(),
                log2_threads_per_column: threads_per_column.ilog2(),
                tiles_per_row: Divisor::words(tiles_per_row),
            };
            let thread_count = result_rows * tiles_per_row * tile_columns * threads_per_column;
            // SAFETY: every validated segment is within `0..row_count`, and the first pass writes each row of
            // `partials` that the second pass reads.
            unsafe { kernel.launch(entry, thread_count.div_ceil(WORKGROUP_SIZE), args) }?;
        }
        Ok(out)
    }

    /// Repeats slice `i` along `dim` `counts[i]` times consecutively. If `dim` is `None`, the tensor is flattened
    /// first.
    ///
    /// A negative count is an `InvalidArgument` error. Waits for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[7, 8, 9], &[3], &device)?;
    /// let counts = Tensor::from_slice(&[2, 0, 1], &[3], &device)?;
    /// assert_eq!(a.repeat_interleave_by(&counts, 0)?.to_vec::<i32>()?, [7, 7, 9]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn repeat_interleave_by(&self, counts: &Self, dim: impl Into<Option<isize>>) -> Result<Self> {
        const OP: &str = "repeat_interleave_by";
        Call::new(OP, self.device()).input("counts", counts)?;
        let (source, dim) = match dim.into() {
            Some(dim) => (self.clone(), resolve_dim(OP, dim, self.rank())?),
            None => (self.reshape_to(OP, Shape::new(OP, &[self.len()])?)?, 0),
        };
        let counts_shape = [source.shape()[dim]];
        counts.expand_view(OP, &counts_shape)?;
        let ends = {
            let counts = validate_ranges::launch(OP, counts, Operand::Scalar(0.into()), MAX_ELEMENTS as u32)?.1;
            wrapping_cumsum::launch(OP, &cast::launch(OP, &counts.expand_view(OP, &counts_shape)?, DType::I64)?, 0)?
        };
        let last_end = ends.narrow_view(OP, 0, ends.len().saturating_sub(1), ends.len().min(1))?.to_vec::<i64>()?;
        let out_size = last_end.first().map_or(0, |&out_size| out_size as usize);
        let shape = source.layout().shape.with(OP, dim, out_size)?;
        if shape.elements() == 0 {
            return source.empty_like(OP, shape, source.dtype());
        }

        // The source index of output slice `i` is the number of `ends` that are <= `i`: a prefix sum of their
        // histogram.
        let mut end_histogram = Self::allocate_zeroed(OP, Shape::new(OP, &[out_size + 1])?, DType::U32, self.device())?;
        scatter_sum::launch(OP, &mut end_histogram, 0, &ends, Operand::Scalar(1.into()), None)?;
        drop(ends);
        let source_indices = wrapping_cumsum::launch(OP, &end_histogram.truncate_to(Shape::new(OP, &[out_size])?), 0)?;
        index_select::launch(OP, &source, dim as isize, &source_indices)
    }
}

/// Returns the value of the kernel's `reduce` param for `reduce`. The spec defines these values.
fn encode_reduce(kernel: &Launcher<'_>, reduce: Reduce) -> u32 {
    let code = match reduce {
        Reduce::Sum => kernel.reduce_sum(),
        Reduce::Prod => kernel.reduce_prod(),
        Reduce::Mean => kernel.reduce_mean(),
        Reduce::Min => kernel.reduce_min(),
        Reduce::Max => kernel.reduce_max(),
    };
    code as u32
}
