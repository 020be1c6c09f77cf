//! `bincount`.

use super::reduction::expect_number;
use crate::core::layout::Layout;
use crate::core::shape::Shape;
use crate::error::ensure;
use crate::generated::count_low_bins::{Args, Entry, Launcher};
use crate::generated::{cast, scatter_sum};
use crate::kernel::{Call, rules};
use crate::plan::compute_chunk_len;
use crate::{DType, MAX_ELEMENTS, Operand, Result, Tensor};

const OP: &str = "bincount";
/// The number of values that a thread loads per loop iteration.
const ITEMS_PER_THREAD: usize = 16;
/// Bounds each thread's loop, because software adapters terminate long loops early.
const MAX_VALUES_PER_THREAD: usize = 1024;
/// Values narrower than 32 bits are cast to `i32` indices in batches of this length, which bounds the scratch memory.
const CAST_BATCH_LEN: usize = 3 << 20;

impl Tensor {
    /// Counts the occurrences of each non-negative value in this one-dimensional integer tensor, as `i64`. With
    /// `weights` of the same shape, sums the weights of each value instead.
    ///
    /// The result's length is the largest value plus 1, and at least `minlength`. A negative value is
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument). Waits for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[3, 1, 3, 2], &[4], &device)?;
    /// assert_eq!(a.bincount(None, 0)?.to_vec::<i64>()?, [0, 1, 1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn bincount(&self, weights: Option<&Self>, minlength: usize) -> Result<Self> {
        let kernel = self.check_bincount_args(OP, weights, minlength)?;

        // Most results are short, so the pass that finds the length also counts the first `max_bins` bins.
        let counts_in_first_pass = weights.is_none() && minlength <= kernel.max_bins();
        let (low_counts, length) =
            self.count_low_bins(kernel, if counts_in_first_pass { kernel.max_bins() } else { 0 })?;
        let shape = Shape::new(OP, &[length.max(minlength)])?;
        if counts_in_first_pass && length <= kernel.max_bins() {
            return Ok(low_counts.into_view(DType::I64, Layout::dense(shape)));
        }

        compute_histogram(OP, self, weights, shape)
    }

    /// [`bincount`](Self::bincount) with exactly `length` bins. A value outside `0..length` is an
    /// `IndexOutOfBounds` error, which is reported when the result is read. Does not wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[2, 0, 2], &[3], &device)?;
    /// assert_eq!(a.bincount_static(None, 4)?.to_vec::<i64>()?, [1, 0, 2, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn bincount_static(&self, weights: Option<&Self>, length: usize) -> Result<Self> {
        const OP: &str = "bincount_static";
        self.check_bincount_args(OP, weights, length)?;
        compute_histogram(OP, self, weights, Shape::new(OP, &[length])?)
    }

    /// Validates the arguments, and returns the launcher of `count_low_bins` for this dtype.
    fn check_bincount_args(&self, op: &'static str, weights: Option<&Self>, length: usize) -> Result<Launcher<'_>> {
        let call = Call::new(op, self.device());
        let kernel = Launcher::new(op, self.device(), self.dtype())?;
        rules::rank(op, call.input("a", self)?, 1)?;
        Shape::new(op, &[length])?;
        if let Some(weights) = weights {
            expect_number(op, "weights", weights.dtype())?;
            let weights = call.input("weights", weights)?;
            rules::rank(op, weights, 1)?;
            rules::same_shape(op, weights, call.input("a", self)?)?;
        }
        Ok(kernel)
    }

    /// Returns the 64-bit counts of the values below `bin_count`, and the number of bins that covers all values.
    fn count_low_bins(&self, kernel: Launcher<'_>, bin_count: usize) -> Result<(Self, usize)> {
        let chunk_len = compute_chunk_len(
            self.len(),
            4 * self.device().multiprocessor_count(),
            kernel.threads(),
            ITEMS_PER_THREAD,
            MAX_VALUES_PER_THREAD,
        );
        let (workgroup_count, device) = (self.len().div_ceil(chunk_len).max(1), self.device());
        let counts_shape = Shape::new(OP, &[2 * bin_count])?;
        let (mut counts, mut extrema) = match workgroup_count {
            1 => (Self::allocate_uninit(OP, counts_shape, DType::U32, device)?, Self::allocate_mapped(OP, device)?),
            _ => (
                Self::allocate_zeroed(OP, counts_shape, DType::U32, device)?,
                Self::allocate_zeroed(OP, Shape::new(OP, &[2])?, DType::U32, device)?,
            ),
        };
        let [len, offset, stride, bin_count, chunk_len] =
            [self.len(), self.offset(), self.strides()[0], bin_count, chunk_len].map(|value| value as u32);
        let args =
            Args { a: self, counts: &mut counts, extrema: &mut extrema, len, offset, stride, bin_count, chunk_len };
        // SAFETY: `offset`, `stride` and `len` are those of `self`, and the outputs have the sizes that the spec
        // requires.
        unsafe { kernel.launch(Entry::Main, workgroup_count, args) }?;

        let extrema = extrema.to_vec::<u32>()?;
        // Both saturate at `u32::MAX`, so they are only bounds on the actual values.
        let (max_value, negated_min) = (extrema[0] as usize, extrema[1]);
        ensure!(negated_min == 0, InvalidArgument, OP, "values must be non-negative, got a value <= -{negated_min}");
        ensure!(
            max_value < MAX_ELEMENTS,
            LimitExceeded,
            OP,
            "the input has a value >= {max_value}, so the result would exceed the limit of 2^31 - 1 elements"
        );
        Ok((counts, if self.is_empty() { 0 } else { max_value + 1 }))
    }
}

/// Returns a histogram of `shape`, in which bin `bins[i]` accumulates `weights[i]`, or an `i64` count without
/// `weights`.
pub(super) fn compute_histogram(
    op: &'static str,
    bins: &Tensor,
    weights: Option<&Tensor>,
    shape: Shape,
) -> Result<Tensor> {
    let device = bins.device();
    let (mut sums, dtype) = match weights {
        Some(weights) => (Tensor::allocate_zeroed(op, shape, weights.dtype().accumulator(), device)?, weights.dtype()),
        None => {
            // No count reaches 2^32, so only the low words change.
            let low_words = Layout::new(op, [(shape.elements(), 2)], 0)?;
            (Tensor::allocate_zeroed(op, shape, DType::I64, device)?.into_view(DType::U32, low_words), DType::I64)
        }
    };
    let is_narrow = bins.dtype().size() < 4;
    let batch_len = if is_narrow { CAST_BATCH_LEN } else { usize::MAX };
    for start in (0..bins.len().max(1)).step_by(batch_len) {
        let slice_batch = |tensor: &Tensor| tensor.narrow_view(op, 0, start, batch_len.min(tensor.len() - start));
        let (bins, weights) = (slice_batch(bins)?, weights.map(slice_batch).transpose()?);
        let bins = if is_narrow { cast::launch(op, &bins, DType::I32)? } else { bins };
        scatter_sum::launch(
            op,
            &mut sums,
            0,
            &bins,
            weights.as_ref().map_or(Operand::Scalar(1.into()), Into::into),
            None,
        )?;
    }
    match weights {
        Some(_) if sums.dtype() != dtype => cast::launch(op, &sums, dtype),
        _ => Ok(sums.into_view(dtype, Layout::dense(shape))),
    }
}
