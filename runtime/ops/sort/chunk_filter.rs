//! Reduces `topk` to a few chunks of each segment.
//!
//! The `k` smallest sort keys of a segment are in the `k` chunks with the smallest minima. So one pass computes the
//! minimum of each chunk, a top-k of the minima selects the chunks, and only the selected chunks are read again.

use super::rows::{Rows, SortOutputs, Sorted};
use crate::core::layout::Layout;
use crate::core::shape::Shape;
use crate::generated::chunk_min::{self, Entry};
use crate::generated::{candidate_to_row_index, cast, gather};
use crate::ops::concat::concatenate;
use crate::{DType, Result, Tensor};
use opsmith_abi::params::Divisor;

/// Maximum keys per chunk of a contiguous segment. `radix_select` requires exactly this length.
pub(super) const ROW_CHUNK_LEN: usize = 32;
/// Maximum keys per chunk of a strided segment, where one thread reads the entire chunk.
const COLUMN_CHUNK_LEN: usize = 128;
/// Minimum `segment_len / k` at which filtering by chunk minimum discards enough keys to pay off.
pub(super) const MIN_CHUNK_FILTER_RATIO: usize = 16;
/// The `key_transform` for elements that are already sort keys.
pub(super) const IDENTITY_KEY_TRANSFORM: [u32; 4] = [u32::MAX, 0, u32::MAX, 0];

/// Dense `keys`, viewed as segments of `segment_len` keys that are `key_stride` elements apart.
pub(super) struct ChunkFilter<'a> {
    pub op: &'static str,
    pub keys: &'a Tensor,
    pub key_transform: [u32; 4],
    pub segment_len: usize,
    pub key_stride: usize,
}

impl ChunkFilter<'_> {
    /// Returns the first `k` elements of each segment's stable sort, as dense rows with shape `output_shape`.
    pub fn select_topk(&self, k: usize, output_shape: Shape) -> Result<Sorted> {
        let Self { op, keys, key_transform, segment_len, key_stride } = *self;
        let segment_count = keys.len() / segment_len;
        let max_chunk_len = if key_stride == 1 { ROW_CHUNK_LEN } else { COLUMN_CHUNK_LEN };
        let log2_chunk_len = ((segment_len / k).ilog2() / 2).clamp(2, max_chunk_len.ilog2());
        let (chunk_len, chunks_per_segment) = (1 << log2_chunk_len, segment_len >> log2_chunk_len);
        let selected_chunks =
            Rows::new(op, self.compute_minima(chunks_per_segment, chunk_len)?, IDENTITY_KEY_TRANSFORM)
                .select_topk(k)?
                .indices;
        // Sort the chunk indices, so that the candidates are in input order and the final selection is stable.
        let selected_chunks = cast::launch(op, &selected_chunks, DType::U32)?;
        let selected_chunks =
            Rows::new(op, selected_chunks, IDENTITY_KEY_TRANSFORM).sort(SortOutputs::Values, k)?.values;

        // The candidates are the selected chunks, followed by the keys after the last full chunk. Each dim below is a
        // (size, stride) pair.
        let outer_size = segment_count / key_stride;
        let [outer_dim, inner_dim] = [(outer_size, segment_len * key_stride), (key_stride, 1)];
        let chunked_dims =
            [outer_dim, inner_dim, (chunks_per_segment, chunk_len * key_stride), (chunk_len, key_stride)];
        let chunked_keys = keys.view(Layout::new(op, chunked_dims, 0)?);
        let index_dims = [(outer_size, key_stride * k), (key_stride, k), (k, 1), (chunk_len, 0)];
        let gather_indices = selected_chunks.view(Layout::new(op, index_dims, 0)?);
        let mut candidates = gather::launch(op, &chunked_keys, 2, &gather_indices)?
            .truncate_to(Shape::new(op, &[outer_size, key_stride, k * chunk_len])?);
        let tail_start = chunks_per_segment * chunk_len;
        if tail_start < segment_len {
            let tail_dims = [outer_dim, inner_dim, (segment_len % chunk_len, key_stride)];
            let tail = keys.view(Layout::new(op, tail_dims, tail_start * key_stride)?);
            candidates = concatenate(op, &[&candidates, &tail], 2)?.into_dense(op)?;
        }
        let Sorted { values, indices } = Rows::new(op, candidates, key_transform).select_topk(k)?;
        let candidate_indices = indices.truncate_to(Shape::new(op, &[segment_count, k])?);
        let indices = candidate_to_row_index::launch(
            op,
            &selected_chunks,
            &candidate_indices,
            1,
            log2_chunk_len,
            k as u32,
            tail_start as u32,
        )?;
        Ok(Sorted { values: values.truncate_to(output_shape), indices: indices.truncate_to(output_shape) })
    }

    /// Returns one row per segment, with the minimum sort key of each of its first `chunks_per_segment` chunks of
    /// `chunk_len` keys. The last chunk may be partial only if `key_stride` is 1.
    pub fn compute_minima(&self, chunks_per_segment: usize, chunk_len: usize) -> Result<Tensor> {
        let Self { op, keys, key_transform, segment_len, key_stride } = *self;
        let dtype = if keys.dtype().size() == 8 { DType::I64 } else { DType::U32 };
        let shape = Shape::new(op, &[keys.len() / segment_len, chunks_per_segment])?;
        let chunk_count = shape.elements();
        let mut minima = Tensor::allocate_uninit_1d(op, chunk_count * dtype.size() / 4, DType::U32, keys.device())?;
        let args = chunk_min::Args {
            keys,
            minima: &mut minima,
            key_transform,
            chunks_per_segment: Divisor::words(chunks_per_segment),
            key_stride: Divisor::words(key_stride),
            chunk_count: chunk_count as u32,
            log2_chunk_vec4s: (chunk_len / 4).ilog2(),
            segment_len: segment_len as u32,
        };
        let kernel = chunk_min::Launcher::new(op, keys.device(), keys.dtype())?;
        let (entry, workgroup_count) = match key_stride {
            1 => (Entry::Rows, (chunk_count * chunk_len).div_ceil(256 * 4 * kernel.vec4s_per_thread())),
            _ => (Entry::Columns, chunk_count.div_ceil(256)),
        };
        // SAFETY: every chunk is within its segment of `keys`, and `minima` holds one sort key per chunk.
        unsafe { kernel.launch(entry, workgroup_count, args) }?;
        Ok(minima.into_view(dtype, Layout::dense(shape)))
    }
}
