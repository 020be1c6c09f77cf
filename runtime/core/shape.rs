//! Shapes that are validated against the rank and element count limits.

use std::fmt;
use std::ops::Deref;

use crate::error::ensure;
use crate::{Error, Result};

/// The maximum number of dims of a tensor.
pub const MAX_RANK: usize = opsmith_abi::MAX_RANK;
/// The maximum number of elements of a tensor. It also limits the size of each dim of an empty tensor.
pub const MAX_ELEMENTS: usize = i32::MAX as usize;

/// The sizes of a tensor's dims, within [`MAX_RANK`] and [`MAX_ELEMENTS`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    sizes: [usize; MAX_RANK],
    rank: usize,
}

impl Shape {
    pub(crate) const EMPTY: Self = Self { sizes: [0; MAX_RANK], rank: 1 };
    /// The shape of rank 0.
    pub const SCALAR: Self = Self { sizes: [0; MAX_RANK], rank: 0 };

    /// Creates a shape from `sizes`. Returns [`Error::LimitExceeded`] for `op` if it exceeds [`MAX_RANK`] or
    /// [`MAX_ELEMENTS`].
    pub fn new(op: &'static str, sizes: &[usize]) -> Result<Self> {
        let rank = sizes.len();
        ensure!(rank <= MAX_RANK, LimitExceeded, op, "rank ({rank}) exceeds the maximum rank ({MAX_RANK})");
        let mut shape = Self { sizes: [0; MAX_RANK], rank };
        shape.sizes[..rank].copy_from_slice(sizes);
        ensure!(
            shape.elements() <= MAX_ELEMENTS,
            LimitExceeded,
            op,
            "shape {sizes:?} exceeds the limit of 2^31 - 1 elements"
        );
        ensure!(
            sizes.iter().all(|&size| size <= MAX_ELEMENTS),
            LimitExceeded,
            op,
            "shape {sizes:?} has a dim that exceeds the maximum size of 2^31 - 1"
        );
        Ok(shape)
    }

    /// Creates a shape from an iterator of `sizes`, with the checks of [`new`](Self::new).
    pub fn collect(op: &'static str, sizes: impl IntoIterator<Item = usize>) -> Result<Self> {
        Self::new(op, &sizes.into_iter().collect::<smallvec::SmallVec<[usize; MAX_RANK]>>())
    }

    /// Returns this shape with the size of `dim` set to `size`.
    pub fn with(&self, op: &'static str, dim: usize, size: usize) -> Result<Self> {
        Self::collect(op, self.iter().enumerate().map(|(index, &old_size)| if index == dim { size } else { old_size }))
    }

    /// Sets the size at `position` to `source[dim]`, unchecked. Used to permute `source`: the shape is within the
    /// limits again once every position has been set.
    pub(crate) fn copy_size_from(&mut self, position: usize, source: &Self, dim: usize) {
        self.sizes[position] = source.sizes[dim];
    }

    /// Returns the number of elements, which is the product of the sizes.
    pub fn elements(&self) -> usize {
        product(self)
    }
}

/// Returns the product of `sizes`. Saturates, so that an overflow cannot wrap around to a value within the limits.
pub(crate) fn product(sizes: &[usize]) -> usize {
    sizes.iter().fold(1, |product, &size| product.saturating_mul(size))
}

/// Converts `dim` to an index in `0..rank`. A negative `dim` counts from the end.
pub(crate) fn resolve_dim(op: &'static str, dim: isize, rank: usize) -> Result<usize> {
    let resolved = if dim < 0 { rank.checked_add_signed(dim) } else { Some(dim as usize) };
    resolved.filter(|&resolved| resolved < rank).ok_or(Error::InvalidDimension { op, dim, rank })
}

/// Like [`resolve_dim`], but treats a tensor of rank 0 as having shape `[1]`.
pub(crate) fn resolve_dim_or_scalar(op: &'static str, dim: isize, rank: usize) -> Result<usize> {
    resolve_dim(op, dim, rank.max(1)).map_err(|_| Error::InvalidDimension { op, dim, rank })
}

pub(crate) fn at_least_1d(sizes: &[usize]) -> &[usize] {
    if sizes.is_empty() { &[1] } else { sizes }
}

impl Deref for Shape {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.sizes[..self.rank]
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
