//! Sorts long rows with the Onesweep radix sort: one histogram pass, then one pass per key byte.

use super::rows::{Rows, SortOutputs, Sorted};
use crate::core::shape::Shape;
use crate::generated::radix_histogram;
use crate::generated::radix_pass::{self, Entry};
use crate::plan::LookbackConfig;
use crate::plan::compute_chunk_len;
use crate::{DType, Result, Tensor};
use opsmith_abi::params::Divisor;

/// The number of values of an 8-bit digit.
const RADIX: usize = 256;
/// If the tile states of all passes fit in this many words, each pass gets its own and they are zeroed only once.
const MAX_STATE_WORDS: usize = 3 << 20;
/// Up to this many keys per multiprocessor, small tiles are faster.
const MAX_SMALL_SORT_KEYS_PER_MULTIPROCESSOR: usize = 4096;
/// Bounds each thread's iteration count, because software adapters terminate long loops early.
const MAX_KEYS_PER_THREAD: usize = 1024;

impl Rows {
    /// Sorts every row completely. Consumes `self.keys` through [`take_keys`](Self::take_keys).
    pub fn sort_long_rows(&mut self, outputs: SortOutputs) -> Result<Sorted> {
        let (op, dtype, row_len) = (self.op, self.keys.dtype(), self.row_len);
        let device = &self.device().clone();
        let kernel = radix_pass::Launcher::new(op, device, dtype)?;
        let pass_count = dtype.size();
        let is_small = self.keys.len() <= MAX_SMALL_SORT_KEYS_PER_MULTIPROCESSOR * device.multiprocessor_count();
        let (entry, tuned_items) = match (outputs.has_indices(), is_small) {
            (false, false) => (Entry::Keys, kernel.keys_per_thread()),
            (true, false) => (Entry::Pairs, kernel.pairs_per_thread()),
            (false, true) => (Entry::SmallKeys, kernel.small_items_per_thread()),
            (true, true) => (Entry::SmallPairs, kernel.small_items_per_thread()),
        };
        // This must match the scaling for 8-byte keys in `radix_pass.wgsl`.
        let items_per_thread = if pass_count == 8 { tuned_items * 2 / 3 } else { tuned_items };
        let tiles_per_row = row_len.div_ceil(kernel.threads() * items_per_thread);
        let tile_count = self.row_count() * tiles_per_row;

        let (histogram_words, state_words) = (self.row_count() * pass_count * RADIX, tile_count * RADIX);
        let state_array_count = if pass_count * state_words <= MAX_STATE_WORDS { pass_count } else { 1 };
        let mut scratch = Tensor::allocate_zeroed(
            op,
            Shape::new(op, &[histogram_words + state_array_count * state_words])?,
            DType::U32,
            self.device(),
        )?;
        let skips_bytes = self.may_skip_bytes() && pass_count >= kernel.min_skip_key_bytes();
        let mut top_byte = Tensor::allocate_zeroed(op, Shape::new(op, &[skips_bytes.into()])?, DType::U32, device)?;
        self.compute_histograms(&mut scratch, &mut top_byte)?;

        let lookback = LookbackConfig::for_device(self.device());
        let mut current =
            Sorted { values: self.take_keys()?, indices: self.allocate_output(DType::U32, row_len, false)? };
        let (mut alternate_keys, mut alternate_indices) = (None, None);
        for pass_index in 0..pass_count {
            if pass_index > 0 && state_array_count == 1 {
                scratch.assign(op, scratch.narrow_layout(op, 0, histogram_words, state_words)?, 0)?;
            }
            let is_last_pass = pass_index + 1 == pass_count;
            let writes_keys = outputs.has_values() || !is_last_pass;
            // Skipped passes rely on ping-pong order: pass n + 2 must use the buffers of pass n.
            let reuse_or_allocate = |alternate: Option<Tensor>, dtype: DType, is_written: bool| {
                alternate.filter(|_| is_written).map_or_else(|| self.allocate_output(dtype, row_len, is_written), Ok)
            };
            let mut keys_out = reuse_or_allocate(alternate_keys.take(), dtype, writes_keys)?;
            let mut indices_out =
                reuse_or_allocate(alternate_indices.take(), DType::U32, outputs.has_indices() && !is_last_pass)?;
            let mut i64_indices_out =
                self.allocate_output(DType::I64, row_len, outputs.has_indices() && is_last_pass)?;
            for tiles in lookback.split_launches(tile_count) {
                let args = radix_pass::Args {
                    keys_in: &current.values,
                    indices_in: &current.indices,
                    keys_out: &mut keys_out,
                    indices_out: &mut indices_out,
                    i64_indices_out: &mut i64_indices_out,
                    scratch: &mut scratch,
                    key_transform: self.key_transform,
                    tiles_per_row: Divisor::words(tiles_per_row),
                    row_len: row_len as u32,
                    pass_index: pass_index as u32,
                    top_byte: &top_byte,
                    skips_bytes,
                    first_tile: tiles.start as u32,
                    end_tile: tiles.end as u32,
                    tile_states_offset: (histogram_words + pass_index % state_array_count * state_words) as u32,
                    max_spin_count: lookback.max_spin_count,
                    forces_fallback: lookback.forces_fallback,
                    writes_keys,
                    writes_i64_indices: is_last_pass,
                };
                // SAFETY: the histograms were computed from these keys, so every key is scattered within its row.
                unsafe { kernel.launch(entry, tiles.len(), args) }?;
            }
            // The input of pass 0 may be the caller's tensor, so it is never reused as an output.
            if pass_index > 0 {
                (alternate_keys, alternate_indices) = (Some(current.values), Some(current.indices));
            }
            current = Sorted { values: keys_out, indices: if is_last_pass { i64_indices_out } else { indices_out } };
        }
        Ok(current)
    }

    /// Adds the digit counts of every row and pass to `histograms`. Unless `top_byte` is empty, also raises it to the
    /// index of the most significant byte that differs within a row.
    fn compute_histograms(&self, histograms: &mut Tensor, top_byte: &mut Tensor) -> Result<()> {
        let kernel = radix_histogram::Launcher::new(self.op, self.device(), self.keys.dtype())?;
        let chunk_len = compute_chunk_len(
            self.keys.len(),
            4 * self.device().multiprocessor_count(),
            kernel.threads(),
            8,
            MAX_KEYS_PER_THREAD,
        );
        let finds_top_byte = !top_byte.is_empty();
        let chunks_per_row = self.row_len.div_ceil(chunk_len);
        let args = radix_histogram::Args {
            keys: &self.keys,
            histograms,
            top_byte,
            key_transform: self.key_transform,
            row_count: self.row_count() as u32,
            row_len: self.row_len as u32,
            chunk_len: chunk_len as u32,
            chunks_per_row: chunks_per_row as u32,
            finds_top_byte,
        };
        // SAFETY: `keys` has `row_count * row_len` elements, and `histograms` has `RADIX` bins per row and pass.
        unsafe { kernel.launch(radix_histogram::Entry::Main, self.row_count() * chunks_per_row, args) }
    }
}
