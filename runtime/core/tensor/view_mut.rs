//! Mutable views, which write to the tensor that they borrow.

use std::ops::{Deref, DerefMut, RangeBounds};

use crate::core::layout::Layout;
use crate::core::shape::Shape;
use crate::{DType, Error, Result, Tensor};

/// A mutable view of all or part of a borrowed [`Tensor`]. `copy_from` and the `_mut` methods write through it to that
/// tensor.
///
/// It dereferences to a [`Tensor`] with the view's layout, so all tensor methods are available, including those
/// generated from your own specs.
#[derive(Debug)]
pub struct ViewMut<'a>(&'a mut Tensor);

/// The layout and dtype to restore when a [`ViewMut`] is dropped. They are stored in the tensor, not in the `ViewMut`,
/// so that they stay with the storage that they describe.
pub(super) struct SavedView {
    layout: Layout,
    dtype: DType,
    /// The saved view of the enclosing borrow, if the tensor was already borrowed.
    outer: Option<Box<Self>>,
}

impl Tensor {
    /// Returns a mutable view whose writes update this tensor. Existing clones and views of the tensor keep their
    /// values.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let mut cache = Tensor::zeros(&[3, 2], DType::I32, &device)?;
    /// cache.view_mut().narrow(0, 1, 1)?.copy_from(7)?;
    /// assert_eq!(cache.to_vec::<i32>()?, [0, 0, 7, 7, 0, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        const OP: &str = "view_mut";
        // Copying before the borrow gives a contiguous tensor, with no overlapping elements. If the copy fails, the
        // first write returns the error.
        if !self.is_unique() && !self.must_write_in_place() {
            let _ = self.make_writable(OP, false);
        }
        let outer = self.saved_view.take();
        self.saved_view = Some(Box::new(SavedView { layout: self.layout, dtype: self.dtype, outer }));
        ViewMut(self)
    }

    /// Whether this is a mutable view that covers only part of the borrowed tensor.
    pub(crate) fn is_partial_borrow(&self) -> bool {
        let mut borrows = std::iter::successors(self.saved_view.as_deref(), |borrow| borrow.outer.as_deref());
        borrows.any(|borrow| borrow.layout.shape.elements() != self.len())
    }
}

impl ViewMut<'_> {
    /// Applies [`Tensor::narrow`] to this view.
    pub fn narrow(self, dim: isize, start: usize, len: usize) -> Result<Self> {
        self.apply_view(|tensor| tensor.narrow(dim, start, len))
    }

    /// Applies [`Tensor::slice`] to this view.
    pub fn slice(self, dim: isize, range: impl RangeBounds<usize>, step: usize) -> Result<Self> {
        self.apply_view(|tensor| tensor.slice(dim, range, step))
    }

    /// Applies [`Tensor::select`] to this view.
    pub fn select(self, dim: isize, index: usize) -> Result<Self> {
        self.apply_view(|tensor| tensor.select(dim, index))
    }

    /// Applies [`Tensor::permute`] to this view.
    pub fn permute(self, dims: &[isize]) -> Result<Self> {
        self.apply_view(|tensor| tensor.permute(dims))
    }

    /// Applies [`Tensor::transpose`] to this view.
    pub fn transpose(self, first: isize, second: isize) -> Result<Self> {
        self.apply_view(|tensor| tensor.transpose(first, second))
    }

    /// Applies [`Tensor::expand`] to this view.
    pub fn expand(self, shape: &[usize]) -> Result<Self> {
        self.apply_view(|tensor| tensor.expand(shape))
    }

    /// Applies [`Tensor::squeeze`] to this view.
    pub fn squeeze(self, dim: isize) -> Result<Self> {
        self.apply_view(|tensor| tensor.squeeze(dim))
    }

    /// Applies [`Tensor::unsqueeze`] to this view.
    pub fn unsqueeze(self, dim: isize) -> Result<Self> {
        self.apply_view(|tensor| tensor.unsqueeze(dim))
    }

    /// Applies [`Tensor::as_strided`] to this view.
    pub fn as_strided(self, shape: &[usize], strides: &[usize], offset: usize) -> Result<Self> {
        self.apply_view(|tensor| tensor.as_strided(shape, strides, offset))
    }

    /// Applies [`Tensor::unfold`] to this view.
    pub fn unfold(self, dim: isize, size: usize, step: usize) -> Result<Self> {
        self.apply_view(|tensor| tensor.unfold(dim, size, step))
    }

    /// Applies [`Tensor::bitcast`] to this view.
    pub fn bitcast(self, dtype: DType) -> Result<Self> {
        self.apply_view(|tensor| tensor.bitcast(dtype))
    }

    /// Applies [`Tensor::reshape`] to this view. Returns [`Error::InvalidArgument`] if that would require a copy.
    pub fn reshape(self, shape: &[usize]) -> Result<Self> {
        self.apply_view(|tensor| reshape_without_copy(tensor, "reshape", shape))
    }

    /// Applies [`Tensor::flatten`] to this view. Returns [`Error::InvalidArgument`] if that would require a copy.
    pub fn flatten(self) -> Result<Self> {
        self.apply_view(|tensor| reshape_without_copy(tensor, "flatten", &[tensor.len()]))
    }

    fn apply_view(self, make_view: impl FnOnce(&Tensor) -> Result<Tensor>) -> Result<Self> {
        let view = make_view(self.0)?;
        (self.0.layout, self.0.dtype) = (view.layout, view.dtype);
        Ok(self)
    }
}

fn reshape_without_copy(tensor: &Tensor, op: &'static str, shape: &[usize]) -> Result<Tensor> {
    let shape = Shape::new(op, shape)?;
    if shape.elements() == tensor.len() && tensor.layout.reshape_to(shape).is_none() {
        let (old_shape, strides) = (tensor.shape(), tensor.strides());
        let message = format!(
            "cannot reshape a mutable view with shape {old_shape:?} and strides {strides:?} to {shape:?} without a copy"
        );
        return Err(Error::InvalidArgument { op, message });
    }
    tensor.reshape_to(op, shape)
}

impl Deref for ViewMut<'_> {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        self.0
    }
}

impl DerefMut for ViewMut<'_> {
    fn deref_mut(&mut self) -> &mut Tensor {
        self.0
    }
}

impl Drop for ViewMut<'_> {
    fn drop(&mut self) {
        if let Some(saved_view) = self.0.saved_view.take() {
            SavedView { layout: self.0.layout, dtype: self.0.dtype, outer: self.0.saved_view } = *saved_view;
        }
    }
}
