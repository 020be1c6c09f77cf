//! Views: tensors that share a storage under a different layout. Creating one launches no device work.

use std::ops::{Bound, RangeBounds};

use crate::core::layout::Layout;
use crate::core::shape::{self, Shape, resolve_dim, resolve_dim_or_scalar};
use crate::error::ensure;
use crate::{DType, Error, Result, Tensor};

impl Tensor {
    /// Returns a view of the indices `start..start + len` along `dim`.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3], &device)?;
    /// assert_eq!(a.narrow(1, 1, 2)?.to_vec::<i32>()?, [2, 3, 5, 6]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn narrow(&self, dim: isize, start: usize, len: usize) -> Result<Self> {
        let dim = resolve_dim("narrow", dim, self.rank())?;
        self.narrow_view("narrow", dim, start, len)
    }

    pub(crate) fn narrow_view(&self, op: &'static str, dim: usize, start: usize, len: usize) -> Result<Self> {
        Ok(self.view(self.narrow_layout(op, dim, start, len)?))
    }

    pub(crate) fn narrow_layout(&self, op: &'static str, dim: usize, start: usize, len: usize) -> Result<Layout> {
        let size = self.shape()[dim];
        ensure!(start <= size, InvalidArgument, op, "start ({start}) exceeds the size ({size}) of dim {dim}");
        ensure!(
            len <= size - start,
            InvalidArgument,
            op,
            "start ({start}) + length ({len}) exceeds the size ({size}) of dim {dim}"
        );
        self.layout.splice(op, dim, start, &[(len, self.layout.strides[dim])])
    }

    /// Returns a view of every `step`th index in `range` along `dim`. `range` must be within the bounds of `dim`.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3], &device)?;
    /// assert_eq!(a.slice(1, .., 2)?.to_vec::<i32>()?, [1, 3, 4, 6]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn slice(&self, dim: isize, range: impl RangeBounds<usize>, step: usize) -> Result<Self> {
        const OP: &str = "slice";
        let dim = resolve_dim(OP, dim, self.rank())?;
        let size = self.shape()[dim];
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&excluded_start) => excluded_start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => size,
        };
        ensure!(step > 0, InvalidArgument, OP, "`step` must be positive, got 0");
        ensure!(start <= end, InvalidArgument, OP, "range start ({start}) exceeds range end ({end})");
        ensure!(end <= size, InvalidArgument, OP, "range end ({end}) exceeds the size ({size}) of dim {dim}");
        let stride = self.layout.strides[dim].saturating_mul(step.min(size));
        Ok(self.view(self.layout.splice(OP, dim, start, &[((end - start).div_ceil(step), stride)])?))
    }

    /// Returns a view of the slice at `index` along `dim`, with `dim` removed.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3], &device)?;
    /// assert_eq!(a.select(1, 2)?.to_vec::<i32>()?, [3, 6]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn select(&self, dim: isize, index: usize) -> Result<Self> {
        const OP: &str = "select";
        let dim = resolve_dim(OP, dim, self.rank())?;
        let size = self.shape()[dim];
        if index >= size {
            return Err(Error::IndexOutOfBounds { op: OP, index: index.try_into().unwrap_or(i64::MAX), size });
        }
        Ok(self.view(self.layout.splice(OP, dim, index, &[])?))
    }

    /// Returns a view whose dim `i` is dim `dims[i]` of this tensor.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3], &device)?;
    /// assert_eq!(a.permute(&[1, 0])?.to_vec::<i32>()?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn permute(&self, dims: &[isize]) -> Result<Self> {
        const OP: &str = "permute";
        let rank = self.rank();
        let order = dims.iter().map(|&dim| resolve_dim(OP, dim, rank)).collect::<Result<Vec<_>>>()?;
        let is_permutation = order.len() == rank && (0..rank).all(|dim| order.contains(&dim));
        ensure!(is_permutation, InvalidArgument, OP, "`dims` must be a permutation of 0..{rank}, got {dims:?}");
        Ok(self.view(self.layout.permute(order)))
    }

    /// Returns a view with the dims `first` and `second` swapped.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3], &device)?;
    /// assert_eq!(a.transpose(0, 1)?.to_vec::<i32>()?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn transpose(&self, first: isize, second: isize) -> Result<Self> {
        const OP: &str = "transpose";
        let (first, second) =
            (resolve_dim_or_scalar(OP, first, self.rank())?, resolve_dim_or_scalar(OP, second, self.rank())?);
        Ok(self.view(self.layout.permute(
            (0..self.rank()).map(|dim| if dim == first || dim == second { first + second - dim } else { dim }),
        )))
    }

    /// Returns a view broadcast to `shape`. Dims of size 1 and new leading dims are repeated.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2], &[2], &device)?;
    /// assert_eq!(a.expand(&[2, 2])?.to_vec::<i32>()?, [1, 2, 1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn expand(&self, shape: &[usize]) -> Result<Self> {
        self.expand_view("expand", shape)
    }

    pub(crate) fn expand_view(&self, op: &'static str, shape: &[usize]) -> Result<Self> {
        let strides = self.layout.broadcast_strides(shape);
        let make_error =
            || Error::ShapeMismatch { op, message: format!("cannot broadcast shape {:?} to {shape:?}", self.shape()) };
        let shape = Shape::new(op, shape)?;
        Ok(self.view(Layout::new(op, shape.iter().copied().zip(strides.ok_or_else(make_error)?), self.offset())?))
    }

    /// Returns a view with `dim` removed. `dim` must have size 1.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3], &device)?;
    /// assert_eq!(a.narrow(0, 1, 1)?.squeeze(0)?.shape(), [3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn squeeze(&self, dim: isize) -> Result<Self> {
        const OP: &str = "squeeze";
        let dim = resolve_dim_or_scalar(OP, dim, self.rank())?;
        let size = shape::at_least_1d(self.shape())[dim];
        ensure!(size == 1, ShapeMismatch, OP, "dim {dim} of shape {:?} must have size 1, got {size}", self.shape());
        Ok(self.view(self.layout.splice(OP, dim, 0, &[])?))
    }

    /// Returns a view with a dim of size 1 inserted at position `dim` of the result.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3], &device)?;
    /// assert_eq!(a.unsqueeze(1)?.shape(), [2, 1, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn unsqueeze(&self, dim: isize) -> Result<Self> {
        const OP: &str = "unsqueeze";
        self.unsqueeze_view(OP, resolve_dim(OP, dim, self.rank() + 1)?)
    }

    pub(crate) fn unsqueeze_view(&self, op: &'static str, dim: usize) -> Result<Self> {
        let dims = self.layout.dims().take(dim).chain([(1, 1)]).chain(self.layout.dims().skip(dim));
        Ok(self.view(Layout::new(op, dims, self.offset())?))
    }

    /// Returns a view of the storage with the given `shape`, `strides` and `offset`. `strides` and `offset` are in
    /// elements, and `offset` is relative to the start of the storage. Every element must be within the storage.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3], &device)?;
    /// assert_eq!(a.as_strided(&[2], &[4], 1)?.to_vec::<i32>()?, [2, 6]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn as_strided(&self, shape: &[usize], strides: &[usize], offset: usize) -> Result<Self> {
        const OP: &str = "as_strided";
        ensure!(
            shape.len() == strides.len(),
            InvalidArgument,
            OP,
            "`shape` ({shape:?}) and `strides` ({strides:?}) must have the same length"
        );
        let layout = Layout::new(OP, shape.iter().copied().zip(strides.iter().copied()), offset)?;
        let storage_start = self.storage.start_byte_offset() / self.dtype.size();
        let storage_end = self.storage.bytes / self.dtype.size();
        ensure!(
            layout.end_offset().is_some_and(|end| end <= storage_end),
            InvalidArgument,
            OP,
            "shape {shape:?}, strides {strides:?} and offset {offset} exceed the storage size ({storage_end} elements)"
        );
        ensure!(
            layout.shape.elements() == 0 || offset >= storage_start,
            InvalidArgument,
            OP,
            "`offset` ({offset}) must be at least the offset of the first stored element ({storage_start})"
        );
        Ok(self.view(layout))
    }

    /// Returns a tensor of `shape` with the same elements in row-major order. The result is a view if the strides allow
    /// it, and a copy otherwise. Does not wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3], &device)?;
    /// assert_eq!(a.reshape(&[3, 2])?.select(0, 1)?.to_vec::<i32>()?, [3, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        self.reshape_to("reshape", Shape::new("reshape", shape)?)
    }

    /// Returns a 1-D tensor of all elements in row-major order. The result is a view if the strides allow it, and a
    /// copy otherwise. Does not wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3], &device)?;
    /// assert_eq!(a.flatten()?.shape(), [6]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn flatten(&self) -> Result<Self> {
        self.reshape_to("flatten", Shape::new("flatten", &[self.len()])?)
    }

    pub(crate) fn reshape_to(&self, op: &'static str, shape: Shape) -> Result<Self> {
        ensure!(
            shape.elements() == self.len(),
            ShapeMismatch,
            op,
            "cannot reshape {:?} ({} elements) to {shape:?} ({} elements)",
            self.shape(),
            self.len(),
            shape.elements()
        );
        match self.layout.reshape_to(shape) {
            Some(layout) => Ok(self.view(layout)),
            None => Ok(self.copy_dense(op)?.view(Layout::dense(shape))),
        }
    }

    /// Returns a view that reinterprets the bits of each element as `dtype`, which must have the same element size.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[-1], &[1], &device)?;
    /// assert_eq!(a.bitcast(DType::U32)?.to_vec::<u32>()?, [u32::MAX]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn bitcast(&self, dtype: DType) -> Result<Self> {
        ensure!(
            dtype.size() == self.dtype.size(),
            UnsupportedDType,
            "bitcast",
            "`dtype` ({dtype}) must have the same element size as the tensor's dtype ({})",
            self.dtype
        );
        Ok(Self { dtype, ..self.view(self.layout) })
    }

    /// Splits the tensor along `dim` into views of length `size`. The last view may be shorter.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3], &device)?;
    /// assert_eq!(a.split(2, 1)?[1].to_vec::<i32>()?, [3, 6]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn split(&self, size: usize, dim: isize) -> Result<Vec<Self>> {
        const OP: &str = "split";
        let dim = resolve_dim(OP, dim, self.rank())?;
        ensure!(size > 0, InvalidArgument, OP, "`size` must be positive, got 0");
        self.split_into_views(OP, dim, size, self.shape()[dim].div_ceil(size).max(1))
    }

    /// Splits the tensor along `dim` into at most `chunks` views of equal length. The last view may be shorter.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3], &device)?;
    /// assert_eq!(a.chunk(2, 0)?[1].to_vec::<i32>()?, [4, 5, 6]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn chunk(&self, chunks: usize, dim: isize) -> Result<Vec<Self>> {
        const OP: &str = "chunk";
        let dim = resolve_dim(OP, dim, self.rank())?;
        ensure!(chunks > 0, InvalidArgument, OP, "`chunks` must be positive, got 0");
        let size = self.shape()[dim].div_ceil(chunks);
        self.split_into_views(OP, dim, size, if size == 0 { chunks } else { self.shape()[dim].div_ceil(size) })
    }

    fn split_into_views(&self, op: &'static str, dim: usize, size: usize, view_count: usize) -> Result<Vec<Self>> {
        const MAX_VIEW_COUNT: usize = 1 << 24;
        ensure!(
            view_count <= MAX_VIEW_COUNT,
            LimitExceeded,
            op,
            "the number of views ({view_count}) exceeds the limit of {MAX_VIEW_COUNT}"
        );
        let make_view = |start: usize| self.narrow_view(op, dim, start, size.min(self.shape()[dim] - start));
        (0..view_count).map(|index| make_view(index * size)).collect()
    }

    /// Returns a view of the sliding windows of length `size` along `dim`, `step` elements apart. In the result, `dim`
    /// indexes the windows, and a new last dim indexes the elements of each window.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[3, 1, 3, 2], &[4], &device)?;
    /// assert_eq!(a.unfold(0, 2, 1)?.to_vec::<i32>()?, [3, 1, 1, 3, 3, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn unfold(&self, dim: isize, size: usize, step: usize) -> Result<Self> {
        const OP: &str = "unfold";
        let dim = resolve_dim_or_scalar(OP, dim, self.rank())?;
        let (dim_size, stride) = (shape::at_least_1d(self.shape())[dim], self.layout.strides[dim]);
        ensure!(step > 0, InvalidArgument, OP, "`step` must be positive, got 0");
        ensure!(
            size <= dim_size,
            InvalidArgument,
            OP,
            "window size ({size}) exceeds the size ({dim_size}) of dim {dim}"
        );
        let window_dim = ((dim_size - size) / step + 1, stride.saturating_mul(step.min(dim_size)));
        let dims =
            self.layout.dims().enumerate().map(|(index, old_dim)| if index == dim { window_dim } else { old_dim });
        Ok(self.view(Layout::new(OP, dims.chain([(size, stride)]), self.offset())?))
    }
}
