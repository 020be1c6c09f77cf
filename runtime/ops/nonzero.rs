//! `nonzero`.

use crate::{DType, Result, Tensor, generated};

impl Tensor {
    /// Returns the coordinates of the nonzero elements, in row-major order, as `i64` of shape `[count, rank]`.
    ///
    /// NaN counts as nonzero, and `-0.0` as zero. Waits for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3], &device)?;
    /// assert_eq!(a.gt(4)?.nonzero()?.to_vec::<i64>()?, [1, 1, 1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn nonzero(&self) -> Result<Self> {
        generated::nonzero::launch("nonzero", self, get_magnitude_mask(self.dtype()))
    }

    /// Returns the rows of [`nonzero`](Self::nonzero), truncated or zero-padded to `capacity` rows, and the total
    /// number of nonzero elements as `i64`. Does not wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let (rows, count) = Tensor::from_slice(&[0, 5, 0, 6], &[4], &device)?.nonzero_static(3)?;
    /// assert_eq!(rows.to_vec::<i64>()?, [1, 3, 0]);
    /// assert_eq!(count.item::<i64>()?, 2);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn nonzero_static(&self, capacity: usize) -> Result<(Self, Self)> {
        generated::nonzero::launch_static("nonzero_static", self, get_magnitude_mask(self.dtype()), capacity)
    }
}

/// Returns a mask of all bits of an element except a float's sign bit, as `[low word, high word, 0, 0]`.
fn get_magnitude_mask(dtype: DType) -> [u32; 4] {
    let sign_bit = u64::from(dtype.is_float()) << (8 * dtype.size() - 1);
    [!sign_bit as u32, (!sign_bit >> 32) as u32, 0, 0]
}
