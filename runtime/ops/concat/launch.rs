//! Launches the concatenation kernels. They treat the output as a matrix, and each input as a range of its columns.

use smallvec::SmallVec;

use crate::core::shape::product;
use crate::generated::{concat_few, concat_many};
use crate::kernel::Grid;
use crate::{BackendKind, Result, Tensor};
use opsmith_abi::params::Divisor;

const VECTOR_BYTES: usize = 16;
/// Minimum number of elements at which a transposed input gets a separate, tiled copy. Below it, strided reads cost
/// less than the extra launch.
const MIN_SEPARATE_TRANSPOSE_LEN: usize = 1 << 18;
/// Inputs whose rows are narrower than a vector use the tiled entry point. With many inputs the threshold rises up to
/// this many bytes, because a warp of the direct entry point would look up all of them.
const MAX_TILED_ROW_BYTES: usize = 64;
/// Fills the unused entries of `layouts`. Its end column is past every column.
const UNUSED_LAYOUT: [u32; 4] = [u32::MAX, 0, 0, 0];

/// Concatenates `inputs` along `dim` into a row-major tensor. Their shapes must already be validated, and their sizes
/// along `dim` must sum to `dim_size`.
pub(super) fn launch_concat(op: &'static str, inputs: &[&Tensor], dim: usize, dim_size: usize) -> Result<Tensor> {
    let (first, first_shape) = (inputs[0], inputs[0].shape());
    let out_shape = first.layout().shape.with(op, dim, dim_size)?;
    let out = Tensor::allocate_uninit(op, out_shape, first.dtype(), first.device())?;
    // An empty output still inherits the inputs' device errors, through launches with zero columns.
    let (row_count, inner_len) =
        if out.is_empty() { (0, 0) } else { (product(&first_shape[..dim]), product(&first_shape[dim + 1..])) };
    let row_len = dim_size * inner_len;
    let mut batch =
        InputBatch { op, out, row_count, row_len, column_begin: 0, inputs: SmallVec::new(), layouts: SmallVec::new() };

    let mut start = 0;
    for &input in inputs {
        let len = input.shape()[dim];
        let column_end = (start + len) * inner_len;
        match get_matrix_strides(input, dim) {
            Some((row_stride, column_stride)) => {
                let offset = input.offset().wrapping_sub((start * inner_len).wrapping_mul(column_stride));
                batch.inputs.push(input);
                batch.layouts.push([column_end, offset, row_stride, column_stride].map(|word| word as u32));
            }
            None => {
                batch.flush()?;
                batch.out.assign(op, batch.out.narrow_layout(op, dim, start, len)?, input)?;
                batch.column_begin = column_end;
            }
        }
        start += len;
    }
    batch.flush()?;
    Ok(batch.out)
}

/// Returns the row and column strides of `input` as a matrix whose rows are the dims before `dim`.
///
/// Returns `None` if two strides cannot describe `input`, or if it is large and transposed, so a tiled copy is faster.
fn get_matrix_strides(input: &Tensor, dim: usize) -> Option<(usize, usize)> {
    // Gives `None` if `dims` cannot be merged into one, and `Some(None)` if they all have size 1.
    let merge_dims = |dims: std::ops::Range<usize>| {
        let mut non_unit_dims =
            dims.rev().map(|dim| (input.shape()[dim], input.strides()[dim])).filter(|&(size, _)| size > 1);
        let Some((inner_size, inner_stride)) = non_unit_dims.next() else { return Some(None) };
        non_unit_dims
            .try_fold(inner_size * inner_stride, |expected_stride, (size, stride)| {
                (stride == expected_stride).then_some(size * stride)
            })
            .map(|_| Some(inner_stride))
    };
    if input.is_empty() {
        return Some((0, 1));
    }
    match (merge_dims(0..dim)?, merge_dims(dim..input.rank())?) {
        (Some(row_stride), Some(column_stride))
            if (1..column_stride).contains(&row_stride) && input.len() >= MIN_SEPARATE_TRANSPOSE_LEN =>
        {
            None
        }
        (row_stride, column_stride) => Some((row_stride.unwrap_or(0), column_stride.unwrap_or(1))),
    }
}

/// Collects consecutive inputs, to copy them in as few launches as the limit on bindings allows.
struct InputBatch<'a> {
    op: &'static str,
    out: Tensor,
    row_count: usize,
    row_len: usize,
    /// The output column at which the first pending input starts.
    column_begin: usize,
    inputs: SmallVec<[&'a Tensor; 8]>,
    /// For each pending input: its end column, the offset of output column 0, its row stride and its column stride.
    layouts: SmallVec<[[u32; 4]; 8]>,
}

/// Copies the pending inputs of `$batch`, at most `max_inputs` per launch. This is a macro because `concat_few` and
/// `concat_many` have distinct generated types, although they differ only in `max_inputs`.
macro_rules! launch_pending_inputs {
    ($batch:ident, $kernel:ident, $launcher:expr) => {{
        let (launcher, vector_width) = ($launcher, VECTOR_BYTES / $batch.out.dtype().size());
        let InputBatch { row_count, row_len, .. } = *$batch;
        for (inputs, layouts) in
            $batch.inputs.chunks(launcher.max_inputs()).zip($batch.layouts.chunks(launcher.max_inputs()))
        {
            let (column_begin, column_end) = ($batch.column_begin, layouts[layouts.len() - 1][0] as usize);
            let column_count = column_end - column_begin;
            // Rows need not be aligned to a vector, so the range of columns can overlap one extra vector.
            let vectors_per_row = (column_count + vector_width - 1).div_ceil(vector_width).max(1);
            let vector_count = match column_count {
                0 => 0,
                _ if column_count == row_len => (row_count * row_len).div_ceil(vector_width),
                _ => row_count * vectors_per_row,
            };
            let shared_bytes = launcher.limits().workgroup_bytes as usize;
            let tile_rows = $batch.choose_tile_rows(inputs.len(), column_count, shared_bytes);
            let (entry, grid) = match tile_rows {
                Some(tile_rows) => {
                    let stage_len = (tile_rows * column_count).next_multiple_of(1024);
                    (
                        $kernel::Entry::Tiled,
                        Grid { groups: row_count.div_ceil(tile_rows), threads: launcher.threads(), stage_len },
                    )
                }
                None => ($kernel::Entry::Direct, vector_count.div_ceil(launcher.threads()).into()),
            };
            let args = $kernel::Args {
                inputs,
                out: &mut $batch.out,
                row_count: row_count as u32,
                log2_tile_rows: tile_rows.map_or(0, usize::ilog2),
                column_begin: column_begin as u32,
                column_end: column_end as u32,
                row_len: Divisor::words(row_len.max(1)),
                vectors_per_row: Divisor::words(vectors_per_row),
                layouts: std::array::from_fn(|index| layouts.get(index).copied().unwrap_or(UNUSED_LAYOUT)),
            };
            // SAFETY: each layout addresses only elements of its input, and `column_end` is at most `row_len`.
            unsafe { launcher.launch(entry, grid, args) }?;
            $batch.column_begin = column_end;
        }
    }};
}

impl InputBatch<'_> {
    /// Returns the rows per tile, or `None` to use the direct entry point. Tiling requires narrow inputs, and a tile
    /// that ends on a vector boundary and fits in `shared_bytes`.
    fn choose_tile_rows(&self, input_count: usize, column_count: usize, shared_bytes: usize) -> Option<usize> {
        let element_bytes = self.out.dtype().size();
        // Outside CUDA, a multiprocessor has less shared memory, and gathering a vector from a few inputs is faster.
        let is_cuda = self.out.device().kind() == BackendKind::Cuda;
        let (target_tile_len, max_direct_inputs) = if is_cuda { (6144, 0) } else { (2048, element_bytes.min(4)) };
        let max_tile_len = shared_bytes / element_bytes.max(4) / 1024 * 1024;
        let tile_rows = (1 << (target_tile_len.min(max_tile_len) / column_count.max(1)).max(1).ilog2())
            .max(VECTOR_BYTES / element_bytes)
            .max(4);
        let is_narrow =
            column_count * element_bytes < (3 * input_count).clamp(VECTOR_BYTES, MAX_TILED_ROW_BYTES) * input_count;
        (column_count > 0
            && input_count > max_direct_inputs
            && is_narrow
            && self.row_count >= 4 * tile_rows
            && tile_rows * column_count <= max_tile_len)
            .then_some(tile_rows)
    }

    /// Copies the pending inputs to the output.
    fn flush(&mut self) -> Result<()> {
        let Some(first) = self.inputs.first().copied() else { return Ok(()) };
        let few_launcher = concat_few::Launcher::new(self.op, first.device(), first.dtype())?;
        if self.inputs.len() <= few_launcher.max_inputs() {
            launch_pending_inputs!(self, concat_few, few_launcher);
        } else {
            let many_launcher = concat_many::Launcher::new(self.op, first.device(), first.dtype())?;
            launch_pending_inputs!(self, concat_many, many_launcher);
        }
        self.inputs.clear();
        self.layouts.clear();
        Ok(())
    }
}
