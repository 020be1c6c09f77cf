//! The iteration space with its dims merged, and the tests by which planners choose an entry point.

use arrayvec::ArrayVec;
use opsmith_abi::iteration::{Cursor, Dim, IterationSpace, Tiling};
use opsmith_abi::params::Divisor;

use super::operands::{OperandLayout, Operands};
use super::{Request, TensorInfo};
use crate::MAX_RANK;

/// If each row indexes into more memory than this, a tile of several rows would overflow the L2 cache.
const MAX_TILED_FOOTPRINT_BYTES: usize = 512 << 10;
/// The size of a memory sector, the smallest unit in which a GPU reads memory.
const SECTOR_BYTES: usize = 32;
const MAX_TILE_ROWS: usize = 32;
const MIN_TILED_WIDTH: usize = 32;

/// A row is a run of positions along the innermost dim. Operands are numbered as in the cursor.
pub(super) struct Space<'a> {
    pub len: usize,
    /// Each dim's size and strides, innermost first. Never empty.
    dims: ArrayVec<(usize, Cursor), MAX_RANK>,
    operands: &'a Operands,
}

/// The iteration space viewed as a matrix, along whose columns a transposed operand is densest.
#[derive(Clone, Copy)]
pub(super) struct Transposition {
    /// The size of an element of that operand.
    element_bytes: usize,
    /// The positions in one step of the dim along which that operand is densest.
    pub width: usize,
}

impl<'a> Space<'a> {
    /// `shape` must not be empty. Drops the dims of size 1, and merges adjacent dims that are contiguous in every operand.
    pub fn new(shape: &[usize], operands: &'a Operands) -> Self {
        let mut dims: ArrayVec<(usize, Cursor), MAX_RANK> = ArrayVec::new();
        for (dim, &size) in shape.iter().enumerate().rev().filter(|&(_, &size)| size != 1) {
            let strides = make_cursor(operands, |layout| layout.strides[dim]);
            match dims.last_mut() {
                Some((inner_size, inner_strides)) if inner_strides.scale(*inner_size) == strides => *inner_size *= size,
                _ => dims.push((size, strides)),
            }
        }
        if dims.is_empty() {
            dims.push((1, Cursor::default()));
        }
        dims[0].1.column = 1;
        Self { len: shape.iter().product(), dims, operands }
    }

    pub fn write(&self, params: &mut IterationSpace) {
        params.len = self.len as u32;
        params.outer_dim_count = self.dims.len() as u32 - 1;
        params.scalar_mask = self.operands.scalar_mask;
        params.start = make_cursor(self.operands, |layout| layout.offset);
        let mut inner_extent = Cursor::default();
        for (dim, &(size, strides)) in params.dims.iter_mut().zip(&self.dims) {
            *dim = Dim { size: Divisor::new(size), stride_deltas: strides.wrapping_sub(inner_extent) };
            inner_extent = strides.scale(size);
        }
    }

    pub fn row_len(&self) -> usize {
        self.dims[0].0
    }

    pub fn inner_stride(&self, operand: usize) -> u32 {
        self.dims[0].1[operand]
    }

    fn layouts(&self) -> &[OperandLayout] {
        &self.operands.layouts
    }

    /// Whether each vector of `operand` is one aligned access.
    pub fn is_aligned(&self, operand: usize, vector_width: usize) -> bool {
        let is_multiple = |elements: u32| (elements as usize).is_multiple_of(vector_width);
        self.inner_stride(operand) == 1
            && is_multiple(self.layouts()[operand].offset as u32)
            && self.dims[1..].iter().all(|(_, strides)| is_multiple(strides[operand]))
    }

    /// Whether no vector spans two rows, and every tensor from `first_operand` on is aligned or broadcast along the rows.
    pub fn can_load_aligned(&self, first_operand: usize, vector_width: usize) -> bool {
        let can_load = |operand: usize| {
            self.layouts()[operand].element_bytes == 0
                || self.inner_stride(operand) == 0
                || self.is_aligned(operand, vector_width)
        };
        (self.dims.len() == 1 || self.row_len().is_multiple_of(vector_width))
            && (first_operand..self.layouts().len()).all(can_load)
    }

    /// Whether the first operand has stride 1 along the rows, and every other tensor has stride 0 or 1.
    pub fn has_dense_rows(&self) -> bool {
        let is_dense = |operand: usize| self.layouts()[operand].element_bytes == 0 || self.inner_stride(operand) <= 1;
        self.inner_stride(0) == 1 && (1..self.layouts().len()).all(is_dense)
    }

    /// Whether some operand returns to the same elements after it has read others.
    pub fn has_rereads(&self) -> bool {
        (0..self.layouts().len()).any(|operand| {
            let mut strides = self.dims.iter().map(|(_, strides)| strides[operand]).skip_while(|&stride| stride == 0);
            strides.any(|stride| stride == 0)
        })
    }

    /// Whether the arguments of the hook that gives coordinates are constant along each row. Operand 0 must be the
    /// indexed tensor.
    pub fn is_index_uniform(&self, request: &Request<'_>) -> bool {
        let may_vary = |operand: usize| request.spec.inputs.get(operand - 1).is_some_and(|input| !input.is_index_input);
        (1..self.layouts().len()).all(|operand| self.inner_stride(operand) == 0 || may_vary(operand))
    }

    /// The size of the dense row of `indexed`, which is operand 0, that each row of the space indexes into. 0 if the rows
    /// do not index in that way.
    pub fn compute_row_footprint(&self, request: &Request<'_>, indexed: &TensorInfo<'_>) -> usize {
        match (request.axes, request.spec.uses_coordinates) {
            (&[axis], false) if self.inner_stride(0) == 0 && indexed.layout.strides[axis] == 1 => {
                indexed.layout.shape.get(axis).map_or(0, |size| size * indexed.dtype.size())
            }
            _ => 0,
        }
    }

    /// Returns the number of workgroups, each of which takes `vector_count` vectors. Sets `tiling` if an operand is
    /// transposed, unless each row indexes into too large a footprint.
    pub fn plan_grid(
        &self,
        tiling: &mut Tiling,
        vector_count: usize,
        vector_width: usize,
        footprint_bytes: usize,
    ) -> usize {
        let transposition =
            self.find_transposition(vector_width).filter(|_| footprint_bytes <= MAX_TILED_FOOTPRINT_BYTES);
        let Some(Transposition { element_bytes, width }) = transposition else {
            return self.len.div_ceil(vector_count * vector_width);
        };
        let row_count = self.len / width;
        // The lanes of a warp that go down a column should fill a sector, and leave enough lanes to fill one across.
        let low_rows = if vector_width == 1 { 4 } else { (SECTOR_BYTES / element_bytes).clamp(8, 16) };
        let tile_rows = row_count.next_power_of_two().min(MAX_TILE_ROWS);
        let tile_columns = vector_count / tile_rows;
        let tiles_per_row = width.div_ceil(vector_width).div_ceil(tile_columns);
        *tiling = Tiling {
            tiles_per_row: Divisor::new(tiles_per_row),
            width: width as u32,
            row_count: row_count as u32,
            low_row_bits: low_rows.min(tile_rows).ilog2(),
            column_bits: tile_columns.ilog2(),
        };
        tiles_per_row * row_count.div_ceil(tile_rows)
    }

    /// The matrix of the first transposed operand, if it is wide enough for tiles of vectors of `vector_width`.
    pub fn find_transposition(&self, vector_width: usize) -> Option<Transposition> {
        let transposition = (0..self.layouts().len()).find_map(|operand| {
            let element_bytes = self.layouts()[operand].element_bytes;
            Some(Transposition { element_bytes, width: self.find_transposed_width(operand)? })
        });
        // In a narrower matrix, consecutive vectors already cover a rectangle.
        transposition.filter(|matrix| matrix.width >= MIN_TILED_WIDTH.max(8 * vector_width))
    }

    /// If `operand` is denser along an outer dim than along the rows, returns the positions in one step of that dim.
    fn find_transposed_width(&self, operand: usize) -> Option<usize> {
        let get_step_bytes = |dim: usize| {
            let strides = &self.dims[dim].1;
            let coordinates = self.layouts().iter().zip(strides.operands);
            let indexed_step: usize = coordinates.map(|(layout, stride)| layout.indexed_stride * stride as usize).sum();
            let step = (strides[operand] as i32).unsigned_abs() as usize + if operand == 0 { indexed_step } else { 0 };
            step * self.layouts()[operand].element_bytes
        };
        let mut stepped_dims = (0..self.dims.len()).filter(|&dim| get_step_bytes(dim) > 0);
        let (innermost, densest) = (stepped_dims.next()?, stepped_dims.min_by_key(|&dim| get_step_bytes(dim))?);
        let is_transposed = get_step_bytes(densest) < get_step_bytes(innermost).min(SECTOR_BYTES);
        is_transposed.then(|| self.dims[..densest].iter().map(|(size, _)| size).product())
    }
}

fn make_cursor(operands: &Operands, get_value: impl Fn(&OperandLayout) -> usize) -> Cursor {
    let mut cursor = Cursor::default();
    for (field, layout) in cursor.operands.iter_mut().zip(&operands.layouts) {
        *field = get_value(layout) as u32;
    }
    cursor
}
