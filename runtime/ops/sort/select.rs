//! `topk` without a full sort: radix select, with one workgroup per row.

use super::chunk_filter::{ChunkFilter, IDENTITY_KEY_TRANSFORM, MIN_CHUNK_FILTER_RATIO, ROW_CHUNK_LEN};
use super::rows::{Rows, SortOutputs, Sorted};
use super::short_rows::KEYS_PER_WARP;
use crate::generated::radix_select::{self, Entry};
use crate::kernel::Grid;
use crate::{DType, Result, Tensor};

/// Maximum `k` for radix select when there are too few rows to occupy the device.
const MAX_K_AT_LOW_OCCUPANCY: usize = 4096;
/// Minimum total key count for the chunk filter. Below it, the filter's three small sorts are slower than a full sort.
const MIN_CHUNK_FILTER_KEYS: usize = 1 << 22;
/// Maximum candidates per row. Sorting more in one workgroup is slower than a radix sort of a long row.
const MAX_CAPACITY: usize = 16_384;
/// Minimum candidates per row at which a device-wide rank sort is faster than a bitonic sort in one workgroup.
const MIN_RANK_SORT_CAPACITY: usize = 512;
/// Maximum candidates over all rows for the rank sort, whose work is quadratic.
const MAX_RANK_SORT_CANDIDATES: usize = 32_768;
/// Maximum row length that one workgroup sorts quickly in full.
const MAX_SHORT_ROW_LEN: usize = 4096;

impl Rows {
    /// Returns the first `k` elements of each row's stable sort, and their indices. May consume `self.keys`.
    pub fn select_topk(&mut self, k: usize) -> Result<Sorted> {
        let kernel = radix_select::Launcher::new(self.op, self.device(), self.keys.dtype())?;
        let max_shared_items = kernel.stage_capacity(Entry::Main) / self.words_per_item();
        let capacity = (k + k / 2).next_power_of_two().clamp(64, MAX_CAPACITY.min(1 << max_shared_items.ilog2()));
        let is_k_large =
            k > capacity || 4 * k > self.row_len || (self.row_len <= MAX_SHORT_ROW_LEN && 8 * k > self.row_len);
        let underuses_device = k > MAX_K_AT_LOW_OCCUPANCY
            && self.keys.len() / self.row_len.max(1) < self.device().multiprocessor_count() / 4;
        if k == 0 || self.keys.is_empty() || self.row_len <= KEYS_PER_WARP {
            return self.sort(SortOutputs::Both, k);
        }
        if let Some(sorted) = self.try_warp_topk(k)? {
            return Ok(sorted);
        }
        if is_k_large || underuses_device {
            if self.row_len / k < MIN_CHUNK_FILTER_RATIO || self.keys.len() < MIN_CHUNK_FILTER_KEYS {
                return self.sort(SortOutputs::Both, k);
            }
            let filter = ChunkFilter {
                op: self.op,
                keys: &self.keys,
                key_transform: self.key_transform,
                segment_len: self.row_len,
                key_stride: 1,
            };
            return filter.select_topk(k, self.get_output_shape(k)?);
        }
        let level = SelectionLevel { keys: &self.keys, is_transformed: false, row_len: self.row_len, k, capacity };
        let mut sorted = self.allocate_outputs(SortOutputs::Both, k)?;
        // With few rows and many candidates, sorting in one workgroup per row would leave most of the device idle.
        if capacity < MIN_RANK_SORT_CAPACITY || self.row_count() * capacity > MAX_RANK_SORT_CANDIDATES {
            self.launch_select(Entry::Main, level, self.select_chunks(level)?.as_ref(), Some(&mut sorted))?;
        } else {
            self.launch_select(Entry::RankSort, level, Some(&self.select_candidates(level)?), Some(&mut sorted))?;
        }
        Ok(sorted)
    }

    /// The number of words that one (key, index) item takes in dynamic shared memory.
    fn words_per_item(&self) -> usize {
        if self.keys.dtype().size() == 8 { 3 } else { 2 }
    }

    /// Returns a selection record (see `radix_select.toml`) of a small superset of each row's top `level.k` keys.
    fn select_candidates(&self, level: SelectionLevel<'_>) -> Result<Tensor> {
        self.launch_select(Entry::Main, level, self.select_chunks(level)?.as_ref(), None)
    }

    /// Returns a selection record of the chunks that contain the top `level.k` keys, or `None` if reading all keys is
    /// faster.
    fn select_chunks(&self, level: SelectionLevel<'_>) -> Result<Option<Tensor>> {
        // Filtering the input keys saves memory traffic. Filtering chunk minima saves only the time of one workgroup,
        // so it needs longer rows to pay off.
        let max_unfiltered_len = if level.is_transformed { 32_768 } else { 2048 };
        let chunks_per_row = level.row_len.div_ceil(ROW_CHUNK_LEN);
        if level.row_len <= max_unfiltered_len || chunks_per_row < 2 * level.k {
            return Ok(None);
        }
        let key_transform = if level.is_transformed { IDENTITY_KEY_TRANSFORM } else { self.key_transform };
        let filter =
            ChunkFilter { op: self.op, keys: level.keys, key_transform, segment_len: level.row_len, key_stride: 1 };
        let minima = filter.compute_minima(chunks_per_row, ROW_CHUNK_LEN)?;
        self.select_candidates(SelectionLevel { keys: &minima, is_transformed: true, row_len: chunks_per_row, ..level })
            .map(Some)
    }

    /// Launches `radix_select`. If `output` is given, writes the sorted top-k to it and returns an empty tensor.
    /// Otherwise returns a selection record.
    fn launch_select(
        &self,
        entry: Entry,
        level: SelectionLevel<'_>,
        selection_in: Option<&Tensor>,
        output: Option<&mut Sorted>,
    ) -> Result<Tensor> {
        let SelectionLevel { keys, is_transformed, row_len, k, capacity } = level;
        let allocate_1d = |len: usize, dtype: DType| Tensor::allocate_uninit_1d(self.op, len, dtype, self.device());
        let kernel = radix_select::Launcher::new(self.op, self.device(), keys.dtype())?;
        let keys_read_per_row = if selection_in.is_some() { k * ROW_CHUNK_LEN } else { row_len };
        // With many rows, small workgroups hide each other's barrier latency. With few, each needs maximum parallelism.
        let target_threads = if self.row_count() <= self.device().multiprocessor_count() {
            keys_read_per_row / 4
        } else {
            (keys_read_per_row / 32).min(if self.row_count() > 8 * self.device().multiprocessor_count() {
                256
            } else {
                1024
            })
        };
        let max_threads = kernel.threads().min(kernel.limits().threads as usize);
        let threads = target_threads.next_power_of_two().clamp(256, max_threads);

        let writes_sorted = output.is_some();
        let mut selection_out =
            allocate_1d(if writes_sorted { 0 } else { self.row_count() * (4 + capacity) }, DType::U32)?;
        let mut placeholder = None;
        let Sorted { values, indices } = match output {
            Some(output) => output,
            None => placeholder
                .insert(Sorted { values: allocate_1d(0, keys.dtype())?, indices: allocate_1d(0, DType::I64)? }),
        };
        let args = radix_select::Args {
            keys,
            selection_in: &selection_in.cloned().map_or_else(|| allocate_1d(0, DType::U32), Ok)?,
            selection_out: &mut selection_out,
            values,
            indices,
            key_transform: self.key_transform,
            row_count: self.row_count() as u32,
            row_len: row_len as u32,
            k: k as u32,
            capacity: capacity as u32,
            has_selection: selection_in.is_some(),
            is_transformed,
            writes_sorted,
        };
        let groups = self.row_count() * if entry == Entry::RankSort { capacity / 32 } else { 1 };
        // SAFETY: the indices of a record are within their row, dynamic shared memory holds `capacity` items, and
        // `k <= capacity`.
        unsafe { kernel.launch(entry, Grid { groups, threads, stage_len: capacity * self.words_per_item() }, args) }?;
        Ok(selection_out)
    }
}

/// One level of the recursive selection: the input keys, or the chunk minima of the level below.
#[derive(Clone, Copy)]
struct SelectionLevel<'a> {
    keys: &'a Tensor,
    /// Whether `keys` already holds sort keys, as chunk minima do.
    is_transformed: bool,
    row_len: usize,
    k: usize,
    /// The maximum number of candidates per row.
    capacity: usize,
}
