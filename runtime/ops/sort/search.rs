//! `searchsorted`: a binary search per value, or a search tree for many values in one row.

use super::{Order, get_key_transform};
use crate::error::ensure;
use crate::generated::searchsorted::{Args, Entry, Launcher};
use crate::kernel::{Call, Grid};
use crate::plan::compute_chunk_len;
use crate::{DType, Result, Tensor};
use opsmith_abi::params::Divisor;

const OP: &str = "searchsorted";
/// The workgroup size of `binary_search`, which searches one value per thread.
const BINARY_SEARCH_THREADS: usize = 256;
/// Minimum value count that amortizes building the search tree and copying its top to workgroup memory.
const MIN_TREE_VALUES: usize = 1 << 18;
/// Minimum row length for a search tree. A binary search of a shorter row already hits the L1 cache.
const MIN_TREE_KEYS: usize = 64;
/// Maximum dynamic shared memory at which two workgroups fit a multiprocessor. Using more pays off only if it holds the
/// entire row.
const MAX_SHARED_BYTES_FOR_TWO_WORKGROUPS: usize = 96 << 10;
/// Bounds the scratch memory of the search tree.
const MAX_TREE_BYTES: usize = 14 << 20;
/// Bounds each thread's iteration count, because software adapters terminate long loops early.
const MAX_VALUES_PER_THREAD: usize = 256;

/// Which insertion index [`Tensor::searchsorted`] returns for a value that equals one or more keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The index before the equal keys: the lower bound.
    Left,
    /// The index after the equal keys: the upper bound.
    Right,
}

impl Tensor {
    /// Returns the `i64` insertion index of each of `values` in this tensor, which must be in the ascending order of
    /// [`sort`](Self::sort) along its last dim. If this tensor has more than one dim, each row of `values` is searched
    /// in the corresponding row. Does not wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let sorted = Tensor::from_slice(&[1, 3, 3, 7], &[4], &device)?;
    /// let values = Tensor::from_slice(&[3, 8], &[2], &device)?;
    /// assert_eq!(sorted.searchsorted(&values, Side::Right)?.to_vec::<i64>()?, [3, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn searchsorted(&self, values: &Self, side: Side) -> Result<Self> {
        let (device, dtype) = (self.device(), self.dtype());
        let call = Call::new(OP, device);
        call.expect_dtype(call.input("values", values)?, dtype)?;
        let (sorted_shape, values_shape) = (self.shape(), values.shape());
        let rank = sorted_shape.len();
        let shapes_match = rank == 1
            || (rank == values_shape.len()
                && sorted_shape.split_last().is_some_and(|(_, batch_dims)| values_shape.starts_with(batch_dims)));
        ensure!(
            shapes_match,
            ShapeMismatch,
            OP,
            "the sorted tensor (shape {sorted_shape:?}) must have rank 1, or match `values` (shape {values_shape:?}) \
             in every dim except the last"
        );

        let (kernel, row_len) = (Launcher::new(OP, device, dtype)?, sorted_shape[rank - 1]);
        let values_per_row = if rank == 1 { values.len() } else { values_shape[rank - 1] };
        let has_many_values = values.len() >= MIN_TREE_VALUES.max(row_len / kernel.max_keys_per_value());
        let tree_layout =
            (rank == 1 && row_len >= MIN_TREE_KEYS && has_many_values).then(|| TreeLayout::new(row_len, dtype, kernel));
        let TreeLayout { splitter_count, level_count, splitter_stride, leaf_len, vec4_count } =
            tree_layout.unwrap_or_default();
        let threads = kernel.limits().threads as usize / 32 * 32;
        let workgroups_per_multiprocessor =
            if splitter_count * dtype.size().max(4) > MAX_SHARED_BYTES_FOR_TWO_WORKGROUPS { 1 } else { 2 };
        let values_per_workgroup = compute_chunk_len(
            values.len(),
            workgroups_per_multiprocessor * device.multiprocessor_count(),
            threads,
            4,
            MAX_VALUES_PER_THREAD,
        );

        let (sorted, values) = (&self.clone().into_dense(OP)?, &values.clone().into_dense(OP)?);
        let mut out = Self::allocate_uninit(OP, values.layout().shape, DType::I64, device)?;
        let mut launch_entry = |entry: Entry, grid: Grid, work_size: usize, tree: &Self, tree_out: &mut Self| {
            let args = Args {
                sorted,
                values,
                tree,
                tree_out,
                out: &mut out,
                key_transform: get_key_transform(dtype, Order::Ascending),
                values_per_row: Divisor::words(values_per_row.max(1)),
                row_len: row_len as u32,
                work_size: work_size as u32,
                is_upper_bound: side == Side::Right,
                splitter_count: splitter_count as u32,
                level_count: level_count as u32,
                splitter_stride: splitter_stride as u32,
                leaf_len: leaf_len as u32,
                values_per_workgroup: values_per_workgroup as u32,
            };
            // SAFETY: a search stays within its row, or within the tree, whether or not the keys are sorted.
            unsafe { kernel.launch(entry, grid, args) }
        };
        let allocate_keys = |len: usize| Self::allocate_uninit_1d(OP, len, dtype, device);
        if tree_layout.is_none() {
            let grid = values.len().div_ceil(BINARY_SEARCH_THREADS).into();
            launch_entry(Entry::BinarySearch, grid, values.len(), sorted, &mut allocate_keys(0)?)?;
            return Ok(out);
        }
        let mut tree = allocate_keys(4 * vec4_count)?;
        launch_entry(Entry::BuildTree, vec4_count.div_ceil(256).into(), vec4_count, sorted, &mut tree)?;
        let grid = Grid {
            groups: values.len().div_ceil(values_per_workgroup),
            threads,
            stage_len: (splitter_count + 1).next_multiple_of(1024),
        };
        launch_entry(Entry::SearchTree, grid, values.len(), &tree, &mut allocate_keys(0)?)?;
        Ok(out)
    }
}

/// The dimensions of the search tree over one row. `searchsorted.toml` describes the tree.
#[derive(Clone, Copy, Default)]
struct TreeLayout {
    splitter_count: usize,
    level_count: usize,
    splitter_stride: usize,
    leaf_len: usize,
    /// The size of the tree, in groups of four keys.
    vec4_count: usize,
}

impl TreeLayout {
    /// Uses as few B-tree levels as dynamic shared memory allows, because each level costs an uncoalesced load.
    fn new(row_len: usize, dtype: DType, kernel: Launcher<'_>) -> Self {
        let get_key_capacity =
            |bytes: usize| bytes.min(kernel.limits().workgroup_bytes as usize) / dtype.size().max(4) / 1024 * 1024;
        let max_subtree_count = if row_len < get_key_capacity(usize::MAX) {
            row_len + 1
        } else {
            get_key_capacity(MAX_SHARED_BYTES_FOR_TWO_WORKGROUPS)
        };
        let min_leaf_len = (row_len * dtype.size()).div_ceil(MAX_TREE_BYTES);
        let leaf_len = if min_leaf_len > 1 { min_leaf_len.next_power_of_two().max(4) } else { 1 };
        let (mut level_count, mut splitter_stride) = (0, leaf_len);
        while (row_len + 1).div_ceil(splitter_stride) > max_subtree_count {
            (level_count, splitter_stride) = (level_count + 1, splitter_stride * 5);
        }
        let subtree_count = (row_len + 1).div_ceil(splitter_stride);
        Self {
            splitter_count: subtree_count - 1,
            level_count,
            splitter_stride,
            leaf_len,
            vec4_count: subtree_count.div_ceil(4) + subtree_count * (splitter_stride / leaf_len - 1) / 4,
        }
    }
}
