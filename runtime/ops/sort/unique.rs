//! `unique` and its variants: with a bitmap if the key range is narrow, otherwise by sorting and run-length encoding.

use super::rows::{Rows, SortOutputs};
use super::{Order, get_key_transform};
use crate::core::shape::Shape;
use crate::generated::{key_bitmap, key_range, run_length_encode};
use crate::kernel::{Grid, Target};
use crate::ops::bincount::compute_histogram;
use crate::plan::compute_chunk_len;
use crate::{DType, Result, Tensor};
use opsmith_abi::skeletons::compact::TILE_LEN as FLAG_TILE_LEN;

/// Up to this many keys are sorted in one launch, which is faster than reading their range back to the host.
const MAX_SINGLE_LAUNCH_KEYS: usize = 4096;
/// A bitmap with more bits per key than this is slower than a sort.
const MAX_BITS_PER_KEY: usize = 8;
/// Maximum number of bitmap slices. Each slice is accumulated in workgroup memory, and costs one pass over the keys.
const MAX_SLICES: usize = 4;
/// Bounds each thread's iteration count, because software adapters terminate long loops early.
const MAX_KEYS_PER_THREAD: usize = 1024;

/// The distinct values of a tensor, with the inverse indices and the occurrence counts.
#[derive(Clone, Debug)]
pub struct Distinct {
    /// The distinct values, as a 1-D tensor.
    pub values: Tensor,
    /// For each input element, the `i64` index of its value in `values`.
    pub inverse: Tensor,
    /// For each of `values`, the `i64` number of occurrences.
    pub counts: Tensor,
}

impl Tensor {
    /// Returns the distinct values in ascending order. All NaNs are equal, as are both zeros. Waits for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[3, 1, 3, 2], &[4], &device)?;
    /// assert_eq!(a.unique()?.to_vec::<i32>()?, [1, 2, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn unique(&self) -> Result<Self> {
        Ok(Unique::new("unique", self, false)?.run()?.values)
    }

    /// Like [`unique`](Self::unique), but also returns the inverse indices and the counts. Waits for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[3, 1, 3, 2], &[4], &device)?;
    /// let Distinct { inverse, counts, .. } = a.unique_with_counts()?;
    /// assert_eq!(inverse.to_vec::<i64>()?, [2, 0, 2, 1]);
    /// assert_eq!(counts.to_vec::<i64>()?, [1, 1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn unique_with_counts(&self) -> Result<Distinct> {
        Unique::new("unique_with_counts", self, true)?.run()
    }

    /// Returns one value for each run of consecutive equal elements in row-major order, with the inverse indices and
    /// the counts. All NaNs are equal, as are both zeros. Waits for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[5, 5, 1, 5], &[4], &device)?;
    /// assert_eq!(a.unique_consecutive()?.counts.to_vec::<i64>()?, [2, 1, 1]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn unique_consecutive(&self) -> Result<Distinct> {
        let unique = Unique::new("unique_consecutive", self, true)?;
        unique.encode_runs(&unique.keys, None)
    }
}

/// One call of `unique` or a variant of it.
struct Unique {
    op: &'static str,
    /// The input, flattened and dense.
    keys: Tensor,
    input_shape: Shape,
    key_transform: [u32; 4],
    /// Whether `inverse` and `counts` are computed. If not, they are empty tensors.
    writes_counts: bool,
}

impl Unique {
    fn new(op: &'static str, input: &Tensor, writes_counts: bool) -> Result<Self> {
        let keys = input.clone().into_dense(op)?.truncate_to(Shape::new(op, &[input.len()])?);
        Ok(Self {
            op,
            keys,
            input_shape: input.layout().shape,
            key_transform: get_key_transform(input.dtype(), Order::Ascending),
            writes_counts,
        })
    }

    fn allocate_1d(&self, len: usize, dtype: DType) -> Result<Tensor> {
        Tensor::allocate_uninit_1d(self.op, len, dtype, self.keys.device())
    }

    /// Allocates an empty tensor for a binding that the launch does not access.
    fn allocate_placeholder(&self, dtype: DType) -> Result<Tensor> {
        self.allocate_1d(0, dtype)
    }

    fn run(&self) -> Result<Distinct> {
        if let Some((min_key, span)) = self.find_bitmap_range()? {
            return self.run_with_bitmap(&min_key, span);
        }
        let mut rows = Rows::new(self.op, self.keys.clone(), self.key_transform);
        let outputs = if self.writes_counts { SortOutputs::Both } else { SortOutputs::Values };
        let sorted = rows.sort(outputs, rows.row_len)?;
        self.encode_runs(&sorted.values, self.writes_counts.then_some(&sorted.indices))
    }

    /// Returns the range that a bitmap must cover: its minimum sort key, on the device, and its maximum minus that
    /// minimum. Returns `None` if the keys should be sorted instead.
    fn find_bitmap_range(&self) -> Result<Option<(Tensor, usize)>> {
        let (dtype, key_count) = (self.keys.dtype(), self.keys.len());
        if key_count <= MAX_SINGLE_LAUNCH_KEYS || (dtype.is_float() && dtype.size() >= 4) {
            return Ok(None);
        }
        if dtype.size() < 4 {
            return Ok(Some((
                Tensor::allocate_zeroed(self.op, Shape::SCALAR, DType::I64, self.keys.device())?,
                (1 << (8 * dtype.size())) - 1,
            )));
        }
        let (min_key, span) = key_range::launch(self.op, &self.keys, 0, false, self.key_transform)?;
        let span = span.to_vec::<u32>()?[0] as usize;
        Ok((span < (MAX_BITS_PER_KEY * key_count).min(crate::MAX_ELEMENTS)).then_some((min_key, span)))
    }

    fn run_with_bitmap(&self, min_key: &Tensor, span: usize) -> Result<Distinct> {
        use key_bitmap::Entry;
        let (op, device, key_count) = (self.op, self.keys.device(), self.keys.len());
        let kernel = key_bitmap::Launcher::new(op, device, self.keys.dtype())?;
        let tile_count = span / FLAG_TILE_LEN + 1;
        let word_count = tile_count * FLAG_TILE_LEN / 32;

        // A bitmap that needs more than `MAX_SLICES` gets one slice, and the bits beyond it are set in global memory.
        let max_slice_words = kernel.stage_capacity(Entry::SetBits);
        let slice_count = Some(word_count.div_ceil(max_slice_words)).filter(|&count| count <= MAX_SLICES).unwrap_or(1);
        let words_per_slice = if kernel.target() == Target::Cuda {
            word_count.div_ceil(slice_count)
        } else {
            word_count.next_power_of_two()
        }
        .min(max_slice_words);
        let threads = kernel.limits().threads as usize / 32 * 32;
        let workgroups_per_multiprocessor = if 2 * words_per_slice <= max_slice_words { 2 } else { 1 };
        let workgroups_per_slice = workgroups_per_multiprocessor * device.multiprocessor_count() / slice_count;
        let keys_per_workgroup = compute_chunk_len(key_count, workgroups_per_slice, threads, 16, MAX_KEYS_PER_THREAD);

        let mut bitmap = Tensor::allocate_zeroed(op, Shape::new(op, &[word_count])?, DType::U32, device)?;
        let mut tile_counts = self.allocate_1d(tile_count, DType::U32)?;
        let mut rank_index = self.allocate_1d(word_count, DType::I64)?;
        let mut values = self.allocate_placeholder(self.keys.dtype())?;
        let mut inverse = self.allocate_1d(if self.writes_counts { key_count } else { 0 }, DType::I64)?;
        let mut launch_entry = |entry: Entry, grid: Grid, tile_counts: &mut Tensor, values: &mut Tensor| {
            let args = key_bitmap::Args {
                keys: &self.keys,
                min_key,
                bitmap: &mut bitmap,
                tile_counts,
                rank_index: &mut rank_index,
                values,
                inverse: &mut inverse,
                key_transform: self.key_transform,
                key_count: key_count as u32,
                word_count: word_count as u32,
                keys_per_workgroup: keys_per_workgroup as u32,
                slice_count: slice_count as u32,
                words_per_slice: words_per_slice as u32,
            };
            // SAFETY: `min_key` and `span` cover these keys, and `values` has one element per set bit when written.
            unsafe { kernel.launch(entry, grid, args) }
        };
        let grid =
            Grid { groups: key_count.div_ceil(keys_per_workgroup) * slice_count, threads, stage_len: words_per_slice };
        launch_entry(Entry::SetBits, grid, &mut tile_counts, &mut values)?;
        launch_entry(Entry::CountBits, tile_count.into(), &mut tile_counts, &mut values)?;
        let (mut prefix_sums, distinct_count) = scan_tile_counts(op, &tile_counts)?;
        values = self.allocate_1d(distinct_count, self.keys.dtype())?;
        launch_entry(Entry::WriteValues, tile_count.into(), &mut prefix_sums, &mut values)?;
        if !self.writes_counts {
            return Ok(Distinct { values, counts: inverse.clone(), inverse });
        }
        launch_entry(Entry::WriteInverse, key_count.div_ceil(1024).into(), &mut prefix_sums, &mut values)?;
        let counts = compute_histogram(op, &inverse, None, values.layout().shape)?;
        Ok(Distinct { values, inverse: inverse.truncate_to(self.input_shape), counts })
    }

    /// Run-length encodes `keys`. `source_indices` has the input index of each key, or is `None` if `keys` is in input
    /// order.
    fn encode_runs(&self, keys: &Tensor, source_indices: Option<&Tensor>) -> Result<Distinct> {
        use run_length_encode::Entry;
        let (op, key_count) = (self.op, keys.len());
        let kernel = run_length_encode::Launcher::new(op, keys.device(), keys.dtype())?;
        let tile_count = key_count.div_ceil(FLAG_TILE_LEN);
        let allocate_optional = |len: usize| self.allocate_1d(if self.writes_counts { len } else { 0 }, DType::I64);
        let mut first_heads = self.allocate_1d(tile_count, DType::U32)?;
        let placeholder = self.allocate_placeholder(DType::I64)?;
        let mut launch_entry = |entry: Entry, tile_counts: &mut Tensor, run_capacity: usize, inverse_len: usize| {
            let mut result = Distinct {
                values: self.allocate_1d(run_capacity, keys.dtype())?,
                inverse: allocate_optional(inverse_len)?,
                counts: allocate_optional(run_capacity)?,
            };
            let args = run_length_encode::Args {
                keys,
                source_indices: source_indices.unwrap_or(&placeholder),
                tile_counts,
                first_heads: &mut first_heads,
                values: &mut result.values,
                counts: &mut result.counts,
                inverse: &mut result.inverse,
                key_transform: self.key_transform,
                key_count: key_count as u32,
                writes_counts: self.writes_counts,
                has_source_indices: source_indices.is_some(),
            };
            // SAFETY: `source_indices` are below `key_count`, and `run_capacity` covers every run that is written.
            unsafe { kernel.launch(entry, tile_count, args) }.map(|()| result)
        };

        // A single tile's outputs are small enough to allocate at their maximum size, before the run count is known.
        let (result, run_count) = if tile_count <= 1 {
            let mut mapped_count = Tensor::allocate_mapped(op, keys.device())?;
            let result = launch_entry(Entry::WriteRuns, &mut mapped_count, key_count, key_count)?;
            (result, if key_count == 0 { 0 } else { mapped_count.to_vec::<u32>()?[0] as usize })
        } else {
            let mut tile_counts = self.allocate_1d(tile_count, DType::U32)?;
            launch_entry(Entry::CountRuns, &mut tile_counts, 0, 0)?;
            let (mut prefix_sums, run_count) = scan_tile_counts(op, &tile_counts)?;
            (launch_entry(Entry::WriteRuns, &mut prefix_sums, run_count, key_count)?, run_count)
        };
        let (values_shape, Distinct { values, inverse, counts }) = (Shape::new(op, &[run_count])?, result);
        let (inverse, counts) = if self.writes_counts {
            (inverse.truncate_to(self.input_shape), counts.truncate_to(values_shape))
        } else {
            (inverse, counts)
        };
        Ok(Distinct { values: values.truncate_to(values_shape), inverse, counts })
    }
}

/// Returns the inclusive prefix sum of `tile_counts`, and their total. Waits for the device.
fn scan_tile_counts(op: &'static str, tile_counts: &Tensor) -> Result<(Tensor, usize)> {
    let prefix_sums = crate::generated::wrapping_cumsum::launch(op, tile_counts, 0)?;
    let total = prefix_sums.read_count(op, prefix_sums.len() - 1)?;
    Ok((prefix_sums, total))
}
