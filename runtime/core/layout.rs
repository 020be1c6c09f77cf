//! The mapping from a tensor's indices to offsets in its storage.

use arrayvec::ArrayVec;

use crate::Result;
use crate::core::shape::{MAX_RANK, Shape};

/// `strides` and `offset` are in elements. Both are ignored for an empty tensor, as is the stride of a dim of size 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub shape: Shape,
    pub strides: [usize; MAX_RANK],
    pub offset: usize,
}

impl Layout {
    pub const SCALAR: Self = Self { shape: Shape::SCALAR, strides: [0; MAX_RANK], offset: 0 };

    pub fn dense(shape: Shape) -> Self {
        let mut strides = [0; MAX_RANK];
        let mut stride = 1_usize;
        for (dim, &size) in shape.iter().enumerate().rev() {
            strides[dim] = stride;
            stride = stride.saturating_mul(size.max(1));
        }
        Self { shape, strides, offset: 0 }
    }

    /// Creates a layout from the `(size, stride)` of each dim.
    pub fn new(op: &'static str, dims: impl IntoIterator<Item = (usize, usize)>, offset: usize) -> Result<Self> {
        let mut strides = [0; MAX_RANK];
        let sizes = dims.into_iter().enumerate().map(|(dim, (size, stride))| {
            strides[dim.min(MAX_RANK - 1)] = stride;
            size
        });
        let shape = Shape::collect(op, sizes)?;
        Ok(Self { shape, strides, offset: if shape.elements() == 0 { 0 } else { offset } })
    }

    /// Returns the `(size, stride)` of each dim, outermost first.
    pub fn dims(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> + ExactSizeIterator + Clone {
        self.shape.iter().copied().zip(self.strides)
    }

    /// Returns this layout with `dim` replaced by `new_dims`, and the offset advanced to index `start` of `dim`.
    pub fn splice(&self, op: &'static str, dim: usize, start: usize, new_dims: &[(usize, usize)]) -> Result<Self> {
        let dims = self.dims().take(dim).chain(new_dims.iter().copied()).chain(self.dims().skip(dim + 1));
        Self::new(op, dims, self.offset.wrapping_add(start.wrapping_mul(self.strides[dim])))
    }

    /// Returns the layout whose dim `i` is dim `order[i]` of this one. `order` must be a permutation of the dims.
    pub fn permute(&self, order: impl IntoIterator<Item = usize>) -> Self {
        let mut permuted = *self;
        for (position, dim) in order.into_iter().enumerate() {
            permuted.shape.copy_size_from(position, &self.shape, dim);
            permuted.strides[position] = self.strides[dim];
        }
        permuted
    }

    /// Returns the strides of this layout broadcast to `shape`, or `None` if it is not broadcastable to `shape`.
    pub fn broadcast_strides(&self, shape: &[usize]) -> Option<[usize; MAX_RANK]> {
        let leading_dim_count = shape.len().checked_sub(self.shape.len())?;
        let mut strides = [0; MAX_RANK];
        for (dim, (size, stride)) in (leading_dim_count..).zip(self.dims()) {
            if size != 1 {
                *strides.get_mut(dim)? = (size == shape[dim]).then_some(stride)?;
            }
        }
        Some(strides)
    }

    pub fn is_contiguous(&self) -> bool {
        let mut expected_stride = 1;
        self.shape.elements() == 0
            || self.dims().rev().filter(|&(size, _)| size > 1).all(|(size, stride)| {
                let matches = stride == expected_stride;
                expected_stride *= size;
                matches
            })
    }

    /// Returns the highest storage offset that the layout addresses plus 1, or `None` on overflow.
    pub fn end_offset(&self) -> Option<usize> {
        if self.shape.elements() == 0 {
            return Some(0);
        }
        self.dims().try_fold(self.offset.checked_add(1)?, |end, (size, stride)| {
            end.checked_add((size - 1).checked_mul(stride)?)
        })
    }

    /// Whether two elements may have the same storage offset. Conservative: `false` guarantees that none do.
    pub fn may_overlap(&self) -> bool {
        let mut dims: ArrayVec<_, MAX_RANK> = self.dims().filter(|&(size, _)| size > 1).collect();
        dims.sort_unstable_by_key(|&(_, stride)| stride);
        let mut max_offset = 0;
        self.shape.elements() > 0
            && dims.into_iter().any(|(size, stride)| {
                let overlaps = stride <= max_offset;
                max_offset += (size - 1) * stride;
                overlaps
            })
    }

    /// Returns a layout of `shape` with the same elements in row-major order, or `None` if that requires a copy.
    pub fn reshape_to(&self, shape: Shape) -> Option<Self> {
        let mut layout = Self { offset: self.offset, ..Self::dense(shape) };
        if shape.elements() == 0 {
            return Some(layout);
        }
        let mut old_dims = self.dims().rev().filter(|&(size, _)| size > 1);
        // The remaining size and the stride of the merged old dims that the next new dim is split from.
        let (mut remaining_size, mut stride) = (1, 1);
        for (dim, &size) in shape.iter().enumerate().rev() {
            while remaining_size % size != 0 {
                match old_dims.next()? {
                    next if remaining_size == 1 => (remaining_size, stride) = next,
                    (next_size, next_stride) if next_stride == remaining_size * stride => remaining_size *= next_size,
                    _ => return None,
                }
            }
            layout.strides[dim] = stride;
            remaining_size /= size;
            stride *= size;
        }
        Some(layout)
    }
}

/// A permutation of dims: dim `i` of the result is dim `self.0[i]` of the original.
pub(crate) struct DimOrder(ArrayVec<usize, MAX_RANK>);

impl DimOrder {
    /// Returns the order of the dims in memory, outermost first. Dims of size 1 keep their positions.
    pub fn from_strides(layout: &Layout) -> Self {
        let mut order: ArrayVec<_, MAX_RANK> = (0..layout.shape.len()).collect();
        if !layout.is_contiguous() && !layout.may_overlap() {
            let non_unit_dims = || (0..layout.shape.len()).filter(|&dim| layout.shape[dim] > 1);
            let mut sorted_dims: ArrayVec<_, MAX_RANK> = non_unit_dims().collect();
            sorted_dims.sort_by_key(|&dim| std::cmp::Reverse(layout.strides[dim]));
            non_unit_dims().zip(sorted_dims).for_each(|(position, dim)| order[position] = dim);
        }
        Self(order)
    }

    pub fn identity(rank: usize) -> Self {
        Self((0..rank).collect())
    }

    pub fn with_dim_last(rank: usize, last: usize) -> Self {
        Self((0..rank).filter(|&dim| dim != last).chain((rank > 0).then_some(last)).collect())
    }

    /// Returns the position of the original dim `dim` after the permutation.
    pub fn position_of(&self, dim: usize) -> usize {
        self.0.iter().take_while(|&&original_dim| original_dim != dim).count()
    }

    pub fn apply(&self, layout: &Layout) -> Layout {
        layout.permute(self.0.iter().copied())
    }

    pub fn apply_inverse(&self, layout: &Layout) -> Layout {
        layout.permute((0..self.0.len()).map(|dim| self.position_of(dim)))
    }

    pub fn is_identity(&self) -> bool {
        self.0.is_sorted()
    }
}
