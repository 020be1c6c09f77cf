//! Ops that overwrite elements of a tensor: `slice_assign`, `copy_from` and `masked_fill`.

use super::concat;
use crate::core::shape::resolve_dim;
use crate::error::ensure;
use crate::kernel::{Call, rules};
use crate::{AsOperand, DType, Operand, Result, Scalar, Tensor, generated};

impl Tensor {
    /// Returns a copy of this tensor in which `src` replaces `start..start + src.shape()[dim]` along `dim`. Does not
    /// wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[3, 1, 3, 2], &[4], &device)?;
    /// let src = Tensor::from_slice(&[8, 9], &[2], &device)?;
    /// assert_eq!(a.slice_assign(0, 1, &src)?.to_vec::<i32>()?, [3, 8, 9, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn slice_assign(&self, dim: isize, start: usize, src: &Self) -> Result<Self> {
        const OP: &str = "slice_assign";
        self.replace_slice(OP, self.check_slice(OP, dim, start, src)?, start, src)
    }

    /// [`slice_assign`](Self::slice_assign) in place. If the tensor [is unique](Self::is_unique), the cost is
    /// proportional to the size of `src`. Does not wait for the device.
    pub fn slice_assign_mut(&mut self, dim: isize, start: usize, src: &Self) -> Result<()> {
        const OP: &str = "slice_assign_mut";
        let dim = self.check_slice(OP, dim, start, src)?;
        if src.shape() == self.shape() {
            return self.overwrite(OP, src.into());
        }
        self.begin_write(OP)?;
        if self.is_unique() {
            return self.assign(OP, self.narrow_layout(OP, dim, start, src.shape()[dim])?, src);
        }
        self.replace_with(OP, self.replace_slice(OP, dim, start, src)?)
    }

    /// Validates the arguments of `slice_assign`, and returns the resolved `dim`.
    fn check_slice(&self, op: &'static str, dim: isize, start: usize, src: &Self) -> Result<usize> {
        let call = Call::new(op, self.device());
        let (a, source) = (call.input("a", self)?, call.input("src", src)?);
        call.same_dtype(&[a, source])?;
        let dim = resolve_dim(op, dim, self.rank())?;
        rules::rank(op, source, self.rank() as u32)?;
        rules::matches_outside(op, source, a, dim)?;
        self.narrow_layout(op, dim, start, src.shape()[dim]).map(|_| dim)
    }

    /// Concatenates the slices before `start`, `src` and the slices after it, so the replaced range is never read.
    fn replace_slice(&self, op: &'static str, dim: usize, start: usize, src: &Self) -> Result<Self> {
        if src.shape() == self.shape() {
            return src.copy_dense(op);
        }
        let end = start + src.shape()[dim];
        let (before, after) =
            (self.narrow_view(op, dim, 0, start)?, self.narrow_view(op, dim, end, self.shape()[dim] - end)?);
        concat::concatenate(op, &[&before, src, &after], dim)
    }

    /// Overwrites every element with `src`, a tensor that broadcasts to this one or a scalar. It copies first unless
    /// the tensor [is unique](Self::is_unique). To write to a subrange, use [`view_mut`](Self::view_mut).
    ///
    /// The dtypes must match, except that `i64` indices may be copied to a `u32` tensor. An index outside the range of
    /// `u32` is an `InvalidArgument` error, which is reported when this tensor is checked. Does not wait for the
    /// device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let mut a = Tensor::zeros(&[2, 2], DType::I32, &device)?;
    /// a.copy_from(Tensor::from_slice(&[1, 2], &[2], &device)?)?;
    /// assert_eq!(a.to_vec::<i32>()?, [1, 2, 1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn copy_from(&mut self, src: impl AsOperand) -> Result<()> {
        const OP: &str = "copy_from";
        let u32_indices = match src.as_operand() {
            Operand::Tensor(indices) if (indices.dtype(), self.dtype()) == (DType::I64, DType::U32) => {
                Some(generated::narrow_indices::launch(OP, indices)?)
            }
            _ => None,
        };
        self.overwrite(OP, u32_indices.as_ref().map_or(src.as_operand(), Operand::Tensor))
    }

    /// Returns a copy of this tensor with `value` where the `bool` tensor `mask` is true. `mask` must broadcast to this
    /// tensor's shape. Does not wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[3, 1, 3, 2], &[4], &device)?;
    /// assert_eq!(a.masked_fill(&a.gt(2)?, 0)?.to_vec::<i32>()?, [0, 1, 0, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn masked_fill(&self, mask: &Self, value: impl Into<Scalar>) -> Result<Self> {
        self.fill_where("masked_fill", mask, value.into())
    }

    /// [`masked_fill`](Self::masked_fill) in place. It costs a pass over the entire tensor. Does not wait for the
    /// device.
    pub fn masked_fill_mut(&mut self, mask: &Self, value: impl Into<Scalar>) -> Result<()> {
        const OP: &str = "masked_fill_mut";
        self.replace_with(OP, self.fill_where(OP, mask, value.into())?)
    }

    fn fill_where(&self, op: &'static str, mask: &Self, value: Scalar) -> Result<Self> {
        let call = Call::new(op, self.device());
        call.expect_dtype(call.input("mask", mask)?, DType::Bool)?;
        call.encode_scalar("value", value, self.dtype())?;
        let is_broadcastable = mask.layout().broadcast_strides(self.shape()).is_some();
        ensure!(
            is_broadcastable,
            ShapeMismatch,
            op,
            "`mask` has shape {:?}, which does not broadcast to the input shape {:?}",
            mask.shape(),
            self.shape()
        );
        generated::where_cond::launch(op, mask, Operand::Scalar(value), self.into())
    }
}
