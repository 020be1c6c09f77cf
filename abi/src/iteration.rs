//! The iteration space: a shape whose positions a kernel visits in row-major order, and each operand's offset there.

use std::ops::{Index, IndexMut};

use crate::MAX_RANK;
use crate::params::{Divisor, Reflect, TypeInfo, params_struct};

/// The maximum number of operands in a [`Cursor`].
pub const MAX_OPERANDS: usize = 7;

/// Something that has an offset at each position of the iteration space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// The tensor that a `remap` reads or a `scatter` writes. Its strides along the axes are 0: see [`Lookup`].
    Indexed,
    /// The input with that index, not counting the indexed tensor.
    Input(usize),
    /// The coordinate along the axis with that index.
    Coordinate(usize),
    /// The row-major position itself.
    Position,
}

/// Which operands a kernel has.
#[derive(Clone, Copy, Debug)]
pub struct OperandSet {
    /// Whether there is an [`Operand::Indexed`].
    pub has_indexed: bool,
    /// The number of [`Operand::Input`]s.
    pub input_count: usize,
    /// The number of [`Operand::Coordinate`]s.
    pub coordinate_count: usize,
    /// Whether there is an [`Operand::Position`].
    pub has_position: bool,
}

impl OperandSet {
    /// The operands in the order of a [`Cursor`].
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Operand> {
        (self.has_indexed.then_some(Operand::Indexed).into_iter())
            .chain((0..self.input_count).map(Operand::Input))
            .chain((0..self.coordinate_count).map(Operand::Coordinate))
            .chain(self.has_position.then_some(Operand::Position))
    }
}

/// An offset or a stride for each operand, indexed in the order of [`OperandSet::iter`]. Values wrap at 32 bits, so a
/// stride can be negative. In WGSL it is a struct whose fields are named after the operands.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Cursor {
    /// The coordinate along the innermost dim: it starts at 0, and has stride 1 in that dim and 0 in the others.
    pub column: u32,
    /// One value for each operand, then zeros.
    pub operands: [u32; MAX_OPERANDS],
}

impl Cursor {
    /// Returns the strides of one step over `size` positions.
    #[inline]
    pub fn scale(self, size: usize) -> Self {
        bytemuck::cast(bytemuck::cast::<_, [u32; 8]>(self).map(|stride| stride.wrapping_mul(size as u32)))
    }

    /// Subtracts `other` from each field.
    #[inline]
    pub fn wrapping_sub(self, other: Self) -> Self {
        let [left, right]: [[u32; 8]; 2] = [self, other].map(bytemuck::cast);
        bytemuck::cast::<[u32; 8], _>(std::array::from_fn(|field| left[field].wrapping_sub(right[field])))
    }
}

impl Index<usize> for Cursor {
    type Output = u32;

    #[inline]
    fn index(&self, operand: usize) -> &u32 {
        &self.operands[operand]
    }
}

impl IndexMut<usize> for Cursor {
    #[inline]
    fn index_mut(&mut self, operand: usize) -> &mut u32 {
        &mut self.operands[operand]
    }
}

impl Reflect for Cursor {
    const TYPE: TypeInfo = TypeInfo::Named("Cursor");
}

params_struct! {
    /// One dim of the iteration space.
    Dim {
        /// The size of the dim.
        pub size: Divisor,
        /// Each operand's stride in this dim, minus its stride in the next inner dim times that dim's size, modulo 2^32.
        /// For the innermost dim these are the strides. `column` has stride 1 in that dim and 0 in the others.
        pub stride_deltas: Cursor,
    }
}

params_struct! {
    /// The iteration space as a matrix that is cut into tiles, so that transposed operands use whole cache lines.
    Tiling {
        /// The number of tiles across the matrix.
        pub tiles_per_row: Divisor,
        /// The number of columns of the matrix, or 0 to visit the positions in order.
        pub width: u32,
        /// The number of rows of the matrix.
        pub row_count: u32,
        /// `log2` of the number of rows that consecutive threads cover before they move to the next column.
        pub low_row_bits: u32,
        /// `log2` of the number of vectors across a tile.
        pub column_bits: u32,
    }
}

params_struct! {
    /// A shape, and the offset of each operand at each of its positions.
    IterationSpace {
        /// The index of the launch's slot in the error buffer.
        pub error_slot: u32,
        /// The number of positions, which must not be 0.
        pub len: u32,
        /// The number of dims, minus 1.
        pub outer_dim_count: u32,
        /// Bit `i` is set if input `i` is the scalar in the params field `NAME_scalar`. Its offset and strides are then 0.
        pub scalar_mask: u32,
        /// Each operand's offset at position 0, in elements. `column` is 0.
        pub start: Cursor,
        /// All zeros, unless a precondition says otherwise. `strided`, `elements`, `innermost_axis` and `row_vectors` also
        /// accept a tiling, and then need one workgroup for each tile.
        pub tiling: Tiling,
        /// The dims, innermost first. There is at least one.
        pub dims: [Dim; MAX_RANK],
    }
}

params_struct! {
    /// One dim of the indexed tensor along which a hook gives the coordinate.
    Axis {
        /// The size of the dim. A coordinate that is not below it is a device error, unless the spec has a `fill`.
        pub size: u32,
        /// The stride of the dim, in elements.
        pub stride: u32,
        unused: [u32; 2],
    }
}

impl Axis {
    /// `size` and `stride` must fit a `u32`.
    #[inline]
    pub fn new(size: usize, stride: usize) -> Self {
        Self { size: size as u32, stride: stride as u32, unused: [0; 2] }
    }
}

params_struct! {
    /// How the coordinates that a `source` or `destination` hook returns become an offset in the indexed tensor.
    Lookup {
        /// One for each of the spec's `axes`, or for each index of a tuple. The others are zeros.
        pub axes: [Axis; MAX_RANK],
        /// With `fit = "tuples"`, the number of indices in a tuple.
        pub tuple_len: u32,
        /// With `fit = "tuples"`, the stride between the indices of a tuple.
        pub tuple_stride: u32,
        /// For an entry point with dynamic shared memory, the number of consecutive positions of one workgroup.
        pub positions_per_workgroup: u32,
        unused: u32,
    }
}
