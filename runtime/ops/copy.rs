//! The copies and assignments that writes, reads and other ops are built on.

use crate::core::layout::Layout;
use crate::error::ensure;
use crate::{AsOperand, Operand, Result, Tensor, generated};

impl Tensor {
    /// Returns a row-major copy at offset 0.
    pub(crate) fn copy_dense(&self, op: &'static str) -> Result<Self> {
        generated::contiguous::launch(op, self)
    }

    /// Returns this tensor if it is row-major at offset 0, and otherwise a copy that is.
    pub(crate) fn into_dense(self, op: &'static str) -> Result<Self> {
        if self.is_dense_from_start() { Ok(self) } else { self.copy_dense(op) }
    }

    /// Replaces the tensor with a dense copy, unless it is unique and, if `must_be_dense`, row-major at offset 0.
    pub(crate) fn make_writable(&mut self, op: &'static str, must_be_dense: bool) -> Result<()> {
        self.begin_write(op)?;
        let is_writable = self.is_unique() && (!must_be_dense || self.is_dense_from_start());
        if is_writable { Ok(()) } else { self.replace_with_copy(op) }
    }

    /// Replaces the tensor with a dense copy. Fails for a wrapped or borrowed tensor, which must be written in place.
    pub(crate) fn replace_with_copy(&mut self, op: &'static str) -> Result<()> {
        ensure!(
            !self.must_write_in_place(),
            InvalidArgument,
            op,
            "this kernel requires a contiguous destination at offset 0, and a wrapped or borrowed tensor cannot be \
             replaced with a copy; write to a separate tensor and use `copy_from`"
        );
        self.copy_dense(op).map(|copy| *self = copy)
    }

    /// Writes `src` to the storage elements that `layout` addresses. This tensor must be unique.
    pub(crate) fn assign(&mut self, op: &'static str, layout: Layout, src: impl AsOperand) -> Result<()> {
        debug_assert!(self.is_unique());
        let full_layout = self.replace_layout(layout);
        let result = generated::assign::launch(op, self, src.as_operand());
        self.replace_layout(full_layout);
        result
    }

    /// Writes `src` to every element, and clears the device error of the old elements.
    pub(crate) fn overwrite(&mut self, op: &'static str, src: Operand<'_>) -> Result<()> {
        self.begin_write(op)?;
        if !self.is_unique() {
            let mut replacement = Self::allocate_uninit(op, self.layout().shape, self.dtype(), self.device())?;
            return generated::assign::launch(op, &mut replacement, src).map(|()| *self = replacement);
        }
        let old_status = self.status().clone();
        if !self.is_partial_borrow() {
            self.set_status(None);
        }
        generated::assign::launch(op, self, src).inspect_err(|_| self.set_status(old_status))
    }

    /// Stores the `result` of a `_mut` method that was computed out of place. A contiguous tensor stays contiguous.
    pub(crate) fn replace_with(&mut self, op: &'static str, result: Self) -> Result<()> {
        self.begin_write(op)?;
        if self.must_write_in_place() || (self.is_exported() && self.is_unique()) {
            return generated::assign::launch(op, self, result.as_operand());
        }
        *self = if self.is_contiguous() { result.to_contiguous(op)? } else { result };
        Ok(())
    }
}
