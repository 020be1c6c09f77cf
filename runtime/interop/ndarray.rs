//! Conversions to and from arrays of the `ndarray` crate.

use ndarray::{ArrayD, ArrayRef, Dimension};

use crate::core::shape::Shape;
use crate::{Device, Element, Error, Result, Tensor};

impl Tensor {
    /// Uploads an array or a view of any layout.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let array = ndarray::array![[1, 2, 3], [4, 5, 6]];
    /// let tensor = Tensor::from_ndarray(&array.t(), &device)?;
    /// assert_eq!(tensor.to_ndarray::<i32>()?, array.t().into_dyn());
    /// # let huge = ndarray::arr0(1_u8);
    /// # let huge = Tensor::from_ndarray(&huge.broadcast([1 << 40]).unwrap(), &device);
    /// # assert_eq!(huge.unwrap_err().kind(), ErrorKind::LimitExceeded);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn from_ndarray<T: Element, D: Dimension>(array: &ArrayRef<T, D>, device: &Device) -> Result<Self> {
        const OP: &str = "from_ndarray";
        // A broadcast view may be too large to copy.
        let element_count = Shape::new(OP, array.shape())?.elements();
        device.check_tensor_size(OP, element_count as u64 * T::DTYPE.size() as u64)?;
        let contiguous = array.as_standard_layout();
        Self::from_slice(
            contiguous.as_slice().expect("an array in standard layout is contiguous"),
            array.shape(),
            device,
        )
    }

    /// Reads the elements into an array. Waits for the device.
    pub fn to_ndarray<T: Element>(&self) -> Result<ArrayD<T>> {
        let array = ArrayD::from_shape_vec(self.shape(), self.to_vec()?);
        array.map_err(|error| Error::LimitExceeded { op: "to_ndarray", message: error.to_string() })
    }
}
