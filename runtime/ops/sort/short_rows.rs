//! Single-launch sorts of rows that fit in a logical warp or a workgroup.

use super::rows::{Rows, SortOutputs, Sorted};
use crate::Result;
use crate::generated::{warp_sort, workgroup_radix_sort};
use opsmith_abi::params::Divisor;

/// The number of keys that a logical warp holds in registers.
pub(super) const KEYS_PER_WARP: usize = 256;
const WARP_THREADS: usize = 32;
/// Maximum `k` at which selecting one key at a time is faster than sorting `KEYS_PER_WARP` keys.
const MAX_WARP_TOPK: usize = 32;
/// Maximum `row_len * k` for `topk_rescan`, which rereads part of the row per selected key. Above it, one workgroup per
/// row is faster.
const MAX_RESCAN_WORK: usize = 1 << 16;
/// The fixed cost of one pass of the workgroup radix sort, in units of keys per thread.
const PASS_OVERHEAD: usize = 4;
/// The last pass sorts by the row index within the tile, which must fit in one 8-bit digit.
const MAX_ROWS_PER_TILE: usize = 256;

impl Rows {
    /// Returns the first `output_len` elements of each row's stable sort, or `None` if a row is longer than a tile.
    pub fn try_sort_short_rows(&self, outputs: SortOutputs, output_len: usize) -> Result<Option<Sorted>> {
        let (op, device, dtype) = (self.op, self.device(), self.keys.dtype());
        // `warp_sort` is unavailable without subgroups, where its many shuffles would cost more than a radix sort.
        if let Some(Ok(kernel)) = (self.row_len <= KEYS_PER_WARP).then(|| warp_sort::Launcher::new(op, device, dtype)) {
            return self.launch_warp_sort(kernel, outputs, output_len).map(Some);
        }
        let kernel = workgroup_radix_sort::Launcher::new(op, device, dtype)?;
        (self.row_len <= kernel.threads() * kernel.items())
            .then(|| self.launch_workgroup_sort(kernel, outputs, output_len))
            .transpose()
    }

    /// Computes the top-k with one logical warp per row. Returns `None` unless `k` is small, the rows are many and
    /// short, and the device supports `warp_sort`.
    pub fn try_warp_topk(&self, k: usize) -> Result<Option<Sorted>> {
        let is_eligible = k <= MAX_WARP_TOPK
            && self.row_len * k.max(8) <= MAX_RESCAN_WORK
            && self.row_count() >= 4 * self.device().multiprocessor_count();
        let kernel =
            is_eligible.then(|| warp_sort::Launcher::new(self.op, self.device(), self.keys.dtype()).ok()).flatten();
        kernel.map(|kernel| self.launch_warp_sort(kernel, SortOutputs::Both, k)).transpose()
    }

    fn launch_warp_sort(
        &self,
        kernel: warp_sort::Launcher<'_>,
        outputs: SortOutputs,
        output_len: usize,
    ) -> Result<Sorted> {
        use warp_sort::Entry;
        let padded_len = self.row_len.next_power_of_two();
        let prefers_merge = output_len * KEYS_PER_WARP <= MAX_WARP_TOPK * padded_len
            && padded_len >= KEYS_PER_WARP / 4
            && self.keys.dtype().size() <= 4;
        let (entry, rows_per_warp) = match () {
            () if self.row_len > KEYS_PER_WARP => (Entry::TopkRescan, 1),
            () if prefers_merge => (Entry::TopkMerge, 1),
            () => (Entry::BitonicSort, KEYS_PER_WARP / padded_len),
        };
        let mut sorted = self.allocate_outputs(outputs, output_len)?;
        let args = warp_sort::Args {
            keys: &self.keys,
            values: &mut sorted.values,
            indices: &mut sorted.indices,
            key_transform: self.key_transform,
            row_count: self.row_count() as u32,
            row_len: self.row_len as u32,
            output_len: output_len as u32,
            log2_padded_len: padded_len.ilog2(),
            writes_values: outputs.has_values(),
            writes_indices: outputs.has_indices(),
        };
        let workgroup_count = self.row_count().div_ceil(rows_per_warp * kernel.threads() / WARP_THREADS);
        // SAFETY: `keys` has `row_count * row_len` elements, and each requested output has `output_len` per row.
        unsafe { kernel.launch(entry, workgroup_count, args) }?;
        Ok(sorted)
    }

    fn launch_workgroup_sort(
        &self,
        kernel: workgroup_radix_sort::Launcher<'_>,
        outputs: SortOutputs,
        output_len: usize,
    ) -> Result<Sorted> {
        use workgroup_radix_sort::Entry;
        let get_items_per_thread = |rows_per_tile: usize| (rows_per_tile * self.row_len).div_ceil(kernel.threads());
        let estimate_cost = |&rows_per_tile: &usize| {
            let pass_count = self.keys.dtype().size() + usize::from(rows_per_tile > 1);
            pass_count
                * (get_items_per_thread(rows_per_tile) + PASS_OVERHEAD)
                * self.row_count().div_ceil(rows_per_tile).max(2 * self.device().multiprocessor_count())
        };
        let max_rows_per_tile = (kernel.threads() * kernel.items() / self.row_len).min(MAX_ROWS_PER_TILE);
        let rows_per_tile = std::cmp::min_by_key(1, max_rows_per_tile, estimate_cost);
        let items_per_thread = get_items_per_thread(rows_per_tile);

        let mut sorted = self.allocate_outputs(outputs, output_len)?;
        let args = workgroup_radix_sort::Args {
            keys: &self.keys,
            values: &mut sorted.values,
            indices: &mut sorted.indices,
            key_transform: self.key_transform,
            row_len: Divisor::words(self.row_len),
            row_count: self.row_count() as u32,
            rows_per_tile: rows_per_tile as u32,
            items_per_thread: items_per_thread as u32,
            skips_bytes: self.may_skip_bytes(),
            output_len: output_len as u32,
            writes_values: outputs.has_values(),
            writes_indices: outputs.has_indices(),
        };
        let entry = if 2 * items_per_thread <= kernel.items() { Entry::HalfTile } else { Entry::FullTile };
        // SAFETY: the rows of a tile fit in its threads' items, and each requested output has `output_len` per row.
        unsafe { kernel.launch(entry, self.row_count().div_ceil(rows_per_tile), args) }?;
        Ok(sorted)
    }
}
