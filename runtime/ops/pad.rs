//! `pad`.

use arrayvec::ArrayVec;

use crate::core::layout::Layout;
use crate::core::shape::Shape;
use crate::error::ensure;
use crate::{MAX_RANK, Result, Scalar, Tensor, generated};

const OP: &str = "pad";
/// The number of dims that one launch of the kernel pads.
const DIMS_PER_LAUNCH: usize = 3;

/// How [`Tensor::pad`] fills the padding. A plain number converts into [`PadMode::Constant`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PadMode {
    /// Fills with a constant value.
    Constant(Scalar),
    /// Mirrors the tensor, without repeating the edge element. The padding must be less than the size of the dim.
    Reflect,
    /// Repeats the edge element.
    Replicate,
    /// Wraps around to the opposite end. The padding must not exceed the size of the dim.
    Circular,
}

impl<T: Into<Scalar>> From<T> for PadMode {
    fn from(value: T) -> Self {
        Self::Constant(value.into())
    }
}

/// The padding `[before, after]` of each dim.
type DimPadding = [[usize; 2]; MAX_RANK];

impl Tensor {
    /// Pads the trailing dims. `padding` holds a `before, after` pair of sizes for each padded dim, starting with the
    /// last dim. Does not wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2, 3], &[3], &device)?;
    /// assert_eq!(a.pad(&[1, 0], 9)?.to_vec::<i32>()?, [9, 1, 2, 3]);
    /// assert_eq!(a.pad(&[0, 2], PadMode::Reflect)?.to_vec::<i32>()?, [1, 2, 3, 2, 1]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn pad(&self, padding: &[usize], mode: impl Into<PadMode>) -> Result<Self> {
        self.pad_with_mode(padding, mode.into())
    }

    fn pad_with_mode(&self, padding: &[usize], mode: PadMode) -> Result<Self> {
        let (pairs, remainder) = padding.as_chunks::<2>();
        ensure!(remainder.is_empty(), InvalidArgument, OP, "`padding` must have an even length, got {padding:?}");
        ensure!(
            pairs.len() <= self.rank(),
            InvalidArgument,
            OP,
            "`padding` {padding:?} must have at most one pair for each dim of shape {:?}",
            self.shape()
        );
        let mut dim_padding = DimPadding::default();
        for (dim, &[before, after]) in (0..self.rank()).rev().zip(pairs) {
            let (size, max_padding) = (self.shape()[dim], before.max(after));
            let is_within_limit = match mode {
                PadMode::Constant(_) => true,
                PadMode::Reflect => max_padding < size,
                PadMode::Replicate => size > 0,
                PadMode::Circular => max_padding <= size,
            };
            ensure!(
                is_within_limit || max_padding == 0,
                InvalidArgument,
                OP,
                "padding ({max_padding}) is too large for the size ({size}) of dim {dim} in mode {mode:?}"
            );
            dim_padding[dim] = [before, after];
        }

        let shape = self.compute_padded_shape(&dim_padding)?;
        let padded_dims: ArrayVec<usize, MAX_RANK> =
            (0..self.rank()).filter(|&dim| dim_padding[dim] != [0, 0]).collect();
        match mode {
            _ if padded_dims.len() <= DIMS_PER_LAUNCH => self.launch_pad(&dim_padding, mode),
            PadMode::Constant(value) => {
                let mut out = generated::full::launch(OP, &shape, value, self.dtype(), self.device())?;
                let strides = out.layout().strides;
                let offset = (0..self.rank())
                    .fold(0_usize, |sum, dim| sum.wrapping_add(dim_padding[dim][0].wrapping_mul(strides[dim])));
                out.assign(OP, Layout::new(OP, self.shape().iter().copied().zip(strides), offset)?, self)?;
                Ok(out)
            }
            _ => padded_dims.chunks(DIMS_PER_LAUNCH).try_fold(self.clone(), |partial_result, dims| {
                partial_result.launch_pad(
                    &std::array::from_fn(|dim| if dims.contains(&dim) { dim_padding[dim] } else { [0, 0] }),
                    mode,
                )
            }),
        }
    }

    fn compute_padded_shape(&self, dim_padding: &DimPadding) -> Result<Shape> {
        let add_padding =
            |(size, [before, after]): (&usize, &[usize; 2])| size.saturating_add(*before).saturating_add(*after);
        Shape::collect(OP, self.shape().iter().zip(dim_padding).map(add_padding))
    }

    /// Pads in a single launch. At most [`DIMS_PER_LAUNCH`] dims may have nonzero padding.
    fn launch_pad(&self, dim_padding: &DimPadding, mode: PadMode) -> Result<Self> {
        let shape = self.compute_padded_shape(dim_padding)?;
        let added_dim_count = DIMS_PER_LAUNCH.saturating_sub(self.rank());
        let source = self.view(Layout::new(
            OP,
            std::iter::repeat_n((1, 0), added_dim_count).chain(self.layout().dims()),
            self.offset(),
        )?);
        let out_shape = Shape::collect(OP, std::iter::repeat_n(1, added_dim_count).chain(shape.iter().copied()))?;
        let get_padding = |dim: usize| dim.checked_sub(added_dim_count).map_or([0, 0], |dim| dim_padding[dim]);

        // The kernel's unused axes get the outermost unpadded dims, so that the inner dims can merge into long rows.
        let mut dims: ArrayVec<usize, MAX_RANK> = (0..source.rank()).collect();
        dims.sort_unstable_by_key(|&dim| (get_padding(dim) == [0, 0], dim));
        dims[..DIMS_PER_LAUNCH].sort_unstable();
        let [first, second, third] = [0, 1, 2].map(|axis| dims[axis] as isize);
        let before =
            [get_padding(dims[0])[0], get_padding(dims[1])[0], get_padding(dims[2])[0], 0].map(|count| count as u32);
        let (is_constant, value) = match mode {
            PadMode::Constant(value) => (true, value),
            PadMode::Reflect | PadMode::Replicate | PadMode::Circular => (false, Scalar::Int(0)),
        };
        let (is_reflect, is_circular) = (mode == PadMode::Reflect, mode == PadMode::Circular);
        let out = generated::pad::launch(
            OP,
            &source,
            &out_shape,
            first,
            second,
            third,
            before,
            is_constant,
            is_reflect,
            is_circular,
            value,
        )?;
        Ok(out.truncate_to(shape))
    }
}
