//! Ops that copy a tensor with an index mapping that no view can express: `repeat`, `repeat_interleave`, `flip` and
//! `roll`.

use smallvec::SmallVec;

use crate::core::layout::Layout;
use crate::core::shape::{Shape, resolve_dim, resolve_dim_or_scalar};
use crate::error::ensure;
use crate::{MAX_RANK, Result, Tensor, generated};

/// A dim of a strided copy: `(size, [source stride, output stride])`.
type CopyDim = (usize, [usize; 2]);

impl Tensor {
    /// Tiles this tensor `repeats[i]` times along dim `i`. If `repeats` is longer than the rank, leading dims are
    /// added. Does not wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2], &[2], &device)?;
    /// assert_eq!(a.repeat(&[2])?.to_vec::<i32>()?, [1, 2, 1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn repeat(&self, repeats: &[usize]) -> Result<Self> {
        const OP: &str = "repeat";
        ensure!(
            repeats.len() >= self.rank(),
            ShapeMismatch,
            OP,
            "`repeats` {repeats:?} must have at least one count for each dim of shape {:?}",
            self.shape()
        );
        let iter_dims =
            || std::iter::repeat_n((1, 0), repeats.len() - self.rank()).chain(self.layout().dims()).zip(repeats);
        let shape = Shape::collect(OP, iter_dims().map(|((size, _), &count)| size.saturating_mul(count)))?;
        self.copy_strided(OP, iter_dims().flat_map(|(dim, &count)| [(count, 0), dim]), shape)
    }

    /// Repeats each slice along `dim` `repeats` times consecutively. If `dim` is `None`, the tensor is flattened first.
    /// Does not wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2], &[2], &device)?;
    /// assert_eq!(a.repeat_interleave(2, 0)?.to_vec::<i32>()?, [1, 1, 2, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn repeat_interleave(&self, repeats: usize, dim: impl Into<Option<isize>>) -> Result<Self> {
        const OP: &str = "repeat_interleave";
        let (insert_index, shape) = match dim.into().map(|dim| resolve_dim(OP, dim, self.rank())).transpose()? {
            Some(dim) => (dim + 1, self.layout().shape.with(OP, dim, self.shape()[dim].saturating_mul(repeats))?),
            None => (self.rank(), Shape::new(OP, &[self.len().saturating_mul(repeats)])?),
        };
        let dims = self.layout().dims();
        self.copy_strided(
            OP,
            dims.clone().take(insert_index).chain([(repeats, 0)]).chain(dims.skip(insert_index)),
            shape,
        )
    }

    /// Reverses the order along each of `dims`. Does not wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3], &device)?;
    /// assert_eq!(a.flip(&[1])?.to_vec::<i32>()?, [3, 2, 1, 6, 5, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn flip(&self, dims: &[isize]) -> Result<Self> {
        const OP: &str = "flip";
        let mut layout = *self.layout();
        let mut is_flipped = [false; MAX_RANK];
        for &dim in dims {
            let dim = resolve_dim_or_scalar(OP, dim, self.rank())?;
            ensure!(
                !std::mem::replace(&mut is_flipped[dim], true),
                InvalidArgument,
                OP,
                "`dims` {dims:?} contains dim {dim} more than once"
            );
            // Kernels compute offsets with wrapping arithmetic, so a negated stride works.
            let last_index = self.shape().get(dim).map_or(0, |size| size.saturating_sub(1));
            layout.offset = layout.offset.wrapping_add(last_index.wrapping_mul(layout.strides[dim]));
            layout.strides[dim] = layout.strides[dim].wrapping_neg();
        }
        self.view(layout).copy_dense(OP)
    }

    /// Shifts the slices along `dim` cyclically by `shift` positions. Does not wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2, 3, 4, 5, 6], &[2, 3], &device)?;
    /// assert_eq!(a.roll(1, 1)?.to_vec::<i32>()?, [3, 1, 2, 6, 4, 5]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn roll(&self, shift: isize, dim: isize) -> Result<Self> {
        const OP: &str = "roll";
        let size = self.shape()[resolve_dim(OP, dim, self.rank())?];
        generated::roll::launch(OP, self, shift.rem_euclid(size.max(1) as isize) as u32, dim)
    }

    /// Copies the elements that `dims` address, as `(size, stride)` pairs, to a contiguous tensor of `shape`.
    fn copy_strided(&self, op: &'static str, dims: impl Iterator<Item = (usize, usize)>, shape: Shape) -> Result<Self> {
        if shape.elements() == 0 {
            return self.empty_like(op, shape, self.dtype());
        }
        let dims: SmallVec<[_; MAX_RANK]> = dims.filter(|&(size, _)| size != 1).collect();
        if dims.len() <= MAX_RANK {
            let copy = self.view(Layout::new(op, dims, self.offset())?).copy_dense(op)?;
            return Ok(copy.truncate_to(shape));
        }
        let mut output_stride = shape.elements();
        let add_output_stride = |(size, stride): (usize, usize)| {
            output_stride /= size;
            (size, [stride, output_stride])
        };
        let dims: Vec<CopyDim> = dims.into_iter().map(add_output_stride).collect();
        let mut out = Self::allocate_uninit(op, shape, self.dtype(), self.device())?;
        self.copy_in_slices(op, &mut out, &dims, [self.offset(), 0])?;
        Ok(out)
    }

    /// Copies `dims` to `out`. If there are more than the `MAX_RANK` that a kernel supports, loops over the shortest
    /// dim on the host. `offsets` is `[source offset, output offset]`.
    fn copy_in_slices(&self, op: &'static str, out: &mut Self, dims: &[CopyDim], offsets: [usize; 2]) -> Result<()> {
        let Some(shortest_dim) = (0..dims.len()).min_by_key(|&dim| dims[dim].0).filter(|_| dims.len() > MAX_RANK)
        else {
            let make_layout = |operand: usize| {
                Layout::new(op, dims.iter().map(|(size, strides)| (*size, strides[operand])), offsets[operand])
            };
            return out.assign(op, make_layout(1)?, self.view(make_layout(0)?));
        };
        let mut other_dims = dims.to_vec();
        let (size, strides) = other_dims.remove(shortest_dim);
        (0..size).try_for_each(|index| {
            self.copy_in_slices(op, out, &other_dims, [0, 1].map(|operand| offsets[operand] + index * strides[operand]))
        })
    }
}
