//! The ordering ops: sorts, `topk`, `unique` and `searchsorted`.
//!
//! All use one total order: `-inf < … < -0.0 = +0.0 < … < +inf < NaN`. Kernels compare sort keys: unsigned integers
//! that ascend in the requested order. They are specialized only by key width, and get the rest of the dtype and the
//! direction from their `key_transform` param.

mod chunk_filter;
mod dim_sort;
mod radix;
mod rows;
mod search;
mod select;
mod short_rows;
mod unique;

use dim_sort::DimSort;
use rows::{SortOutputs, Sorted};
pub use search::Side;
pub use unique::Distinct;

use crate::error::ensure;
use crate::generated::gather;
use crate::kernel::{Call, rules};
use crate::{DType, Result, Tensor};

/// The direction of a sort. Equal keys keep their order in both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Smallest first, and NaN last.
    Ascending,
    /// NaN first, then the largest.
    Descending,
}

/// Returns the kernels' `key_transform` param, which maps an element to its sort key: the magnitude mask, the sort key
/// of zero, the largest magnitude that is not NaN, and an XOR mask that is all ones for descending order. For 8-byte
/// dtypes it describes the high word.
fn get_key_transform(dtype: DType, order: Order) -> [u32; 4] {
    let sign_bit = 1 << (8 * dtype.size().min(4) - 1);
    let describe_float = |max_magnitude: u32| [sign_bit - 1, sign_bit, max_magnitude];
    let [magnitude_mask, zero_key, max_magnitude] = match dtype {
        // Every nonzero byte is true, so all of them map to the maximum sort key, as NaNs do.
        DType::Bool => [u32::MAX, 0, 0],
        DType::U8 | DType::U32 => [u32::MAX, 0, u32::MAX],
        DType::I8 | DType::I16 | DType::I32 | DType::I64 => [u32::MAX, sign_bit, u32::MAX],
        DType::F8E4M3 => describe_float(0x7e),
        DType::F8E5M2 => describe_float(0x7c),
        DType::F16 => describe_float(0x7c00),
        DType::BF16 => describe_float(0x7f80),
        DType::F32 => describe_float(0x7f80_0000),
        DType::F64 => describe_float(0x7ff0_0000),
    };
    [magnitude_mask, zero_key, max_magnitude, if order == Order::Descending { u32::MAX } else { 0 }]
}

impl Tensor {
    /// Returns the values stably sorted along `dim`, with their exact bits preserved. Does not wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[3, 1, 3, 2], &[4], &device)?;
    /// assert_eq!(a.sort(0, Order::Ascending)?.to_vec::<i32>()?, [1, 2, 3, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn sort(&self, dim: isize, order: Order) -> Result<Self> {
        Ok(DimSort::new("sort", self, dim, order, SortOutputs::Values)?.run(self)?.values)
    }

    /// Returns the `i64` indices that stably sort the values along `dim`. Does not wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[3, 1, 3, 2], &[4], &device)?;
    /// assert_eq!(a.argsort(0, Order::Descending)?.to_vec::<i64>()?, [0, 2, 3, 1]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn argsort(&self, dim: isize, order: Order) -> Result<Self> {
        Ok(DimSort::new("argsort", self, dim, order, SortOutputs::Indices)?.run(self)?.indices)
    }

    /// Returns the results of both [`sort`](Self::sort) and [`argsort`](Self::argsort). Does not wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[3, 1, 3, 2], &[4], &device)?;
    /// let (values, indices) = a.sort_with_indices(0, Order::Ascending)?;
    /// assert_eq!(values.to_vec::<i32>()?, [1, 2, 3, 3]);
    /// assert_eq!(indices.to_vec::<i64>()?, [1, 3, 0, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn sort_with_indices(&self, dim: isize, order: Order) -> Result<(Self, Self)> {
        let Sorted { values, indices } =
            DimSort::new("sort_with_indices", self, dim, order, SortOutputs::Both)?.run(self)?;
        Ok((values, indices))
    }

    /// Sorts these keys along `dim`, and applies the same permutation to `values`, which has the same shape and any
    /// dtype. Does not wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[3, 1, 3, 2], &[4], &device)?;
    /// let values = Tensor::from_slice(&[10, 20, 30, 40], &[4], &device)?;
    /// assert_eq!(a.sort_by_key(&values, 0, Order::Ascending)?.1.to_vec::<i32>()?, [20, 40, 10, 30]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn sort_by_key(&self, values: &Self, dim: isize, order: Order) -> Result<(Self, Self)> {
        const OP: &str = "sort_by_key";
        let call = Call::new(OP, self.device());
        let (payload, keys) = (call.input("values", values)?, call.input("keys", self)?);
        rules::rank(OP, payload, self.rank() as u32).and_then(|()| rules::same_shape(OP, payload, keys))?;
        let sorted = DimSort::new(OP, self, dim, order, SortOutputs::Both)?.run(self)?;
        Ok((sorted.values, gather::launch(OP, values, dim, &sorted.indices)?))
    }

    /// Returns the first `k` values of the stable sort along `dim`, in that order, and their `i64` indices.
    /// [`Order::Descending`] gives the largest. Does not wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[3, 1, 3, 2], &[4], &device)?;
    /// let (values, indices) = a.topk(2, 0, Order::Descending)?;
    /// assert_eq!(values.to_vec::<i32>()?, [3, 3]);
    /// assert_eq!(indices.to_vec::<i64>()?, [0, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn topk(&self, k: usize, dim: isize, order: Order) -> Result<(Self, Self)> {
        const OP: &str = "topk";
        let mut sort = DimSort::new(OP, self, dim, order, SortOutputs::Both)?;
        let dim_size = std::mem::replace(&mut sort.output_len, k);
        ensure!(k <= dim_size, InvalidArgument, OP, "k ({k}) exceeds the size ({dim_size}) of dim {dim}");
        ensure!(k == 1 || self.rank() > 0, InvalidArgument, OP, "k must be 1 for a tensor of rank 0, got {k}");
        let Sorted { values, indices } = sort.run(self)?;
        Ok((values, indices))
    }
}
