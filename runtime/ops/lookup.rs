//! `embedding_lookup`.

use crate::core::shape::Shape;
use crate::error::ensure;
use crate::{Result, Tensor, generated};

impl Tensor {
    /// Selects a row of this two-dimensional table for each of `indices`. The result's shape is that of `indices`,
    /// followed by the row length. Does not wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3], &device)?;
    /// let indices = Tensor::from_slice(&[1], &[1], &device)?;
    /// assert_eq!(a.embedding_lookup(&indices)?.to_vec::<i32>()?, [4, 5, 6]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn embedding_lookup(&self, indices: &Self) -> Result<Self> {
        const OP: &str = "embedding_lookup";
        ensure!(self.rank() == 2, ShapeMismatch, OP, "`self` must have rank 2, got shape {:?}", self.shape());
        // `index_select` needs less index arithmetic than `gather_nd`, so use it if `indices` flattens without a copy.
        let Some(flat_layout) = indices.layout().reshape_to(Shape::new(OP, &[indices.len()])?) else {
            return generated::gather_nd::launch(OP, self, &indices.unsqueeze_view(OP, indices.rank())?);
        };
        let shape = Shape::collect(OP, indices.shape().iter().chain(&self.shape()[1..]).copied())?;
        let rows = generated::index_select::launch(OP, self, 0, &indices.view(flat_layout))?;
        Ok(rows.truncate_to(shape))
    }
}
