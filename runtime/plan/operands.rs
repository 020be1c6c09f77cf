//! Maps each operand onto the iteration shape, and verifies that it covers that shape.

use arrayvec::ArrayVec;
use opsmith_abi::iteration::{Axis, Lookup, MAX_OPERANDS, Operand, OperandSet};
use opsmith_abi::skeletons::IndexMapping;

use super::{Request, TensorInfo};
use crate::core::layout::{DimOrder, Layout};
use crate::core::shape::{Shape, at_least_1d};
use crate::error::ensure;
use crate::{Error, MAX_ELEMENTS, MAX_RANK, Result};

/// A row-major input keeps the outputs row-major if its rows have this many elements. With shorter rows, threads would
/// recompute their offsets too often.
const MIN_PRESERVED_ROW_LEN: usize = 8;

/// The offset of a tensor, a coordinate or the position, as a function of the iteration coordinates.
#[derive(Clone, Copy, Default)]
pub(super) struct OperandLayout {
    pub offset: usize,
    /// One for each dim of the iteration shape.
    pub strides: [usize; MAX_RANK],
    /// The size of an element in memory, or 0 for a scalar, a coordinate or the position.
    pub element_bytes: usize,
    /// For a coordinate, the indexed tensor's stride along that axis. Most hooks map adjacent coordinates to adjacent ones.
    pub indexed_stride: usize,
}

/// The operands of one launch, in the order of the kernel's cursor.
pub(super) struct Operands {
    pub layouts: ArrayVec<OperandLayout, MAX_OPERANDS>,
    pub scalar_mask: u32,
}

impl Operands {
    /// `indexed` is the result of [`map_indexed`], which has already checked the axes.
    pub fn new(request: &Request<'_>, indexed: Option<&IndexedOperand>) -> Result<Self> {
        if indexed.is_none() {
            check_axes(request)?;
        }
        let set = OperandSet {
            has_indexed: indexed.is_some(),
            input_count: request.inputs.len(),
            coordinate_count: if request.spec.uses_coordinates { request.axes.len() } else { 0 },
            has_position: request.spec.uses_position,
        };
        let mut operands = Self { layouts: ArrayVec::new(), scalar_mask: 0 };
        for operand in set.iter() {
            operands.layouts.push(match operand {
                Operand::Indexed => indexed.map(|indexed| indexed.layout).unwrap_or_default(),
                Operand::Input(index) => match &request.inputs[index] {
                    Some(input) => map_input(request, input, request.spec.inputs[index].mapping)?,
                    None => {
                        operands.scalar_mask |= 1 << index;
                        OperandLayout::default()
                    }
                },
                Operand::Coordinate(index) => {
                    let axis = request.axes[index];
                    let is_stepped = request.sizes()[axis] > 1;
                    OperandLayout {
                        strides: std::array::from_fn(|dim| usize::from(dim == axis)),
                        indexed_stride: indexed
                            .filter(|_| is_stepped)
                            .map_or(0, |indexed| indexed.lookup.axes[index].stride as usize & MAX_ELEMENTS),
                        ..OperandLayout::default()
                    }
                }
                Operand::Position => {
                    OperandLayout { strides: Layout::dense(request.shape).strides, ..OperandLayout::default() }
                }
            });
        }
        Ok(operands)
    }

    /// Reorders the dims to the memory order of the first input that has the full shape, and returns the new shape and the
    /// order. The order stays if the spec or another such input is row-major.
    pub fn sort_dims(&mut self, request: &Request<'_>) -> (Shape, DimOrder) {
        let shape = request.shape;
        let mut layouts =
            request.inputs.iter().flatten().map(|input| input.layout).filter(|layout| layout.shape == shape);
        let first = layouts.next().filter(|first| !request.spec.is_row_major && !first.is_contiguous());
        let preserves_rows = |layout: &Layout| layout.is_contiguous() && shape.last() >= Some(&MIN_PRESERVED_ROW_LEN);
        let Some(first) = first.filter(|_| !layouts.any(preserves_rows)) else {
            return (shape, DimOrder::identity(shape.len()));
        };
        let order = DimOrder::from_strides(first);
        for operand in &mut self.layouts {
            operand.strides = order.apply(&Layout { shape, strides: operand.strides, offset: 0 }).strides;
        }
        (order.apply(first).shape, order)
    }

    /// An op on an empty shape must still check its indices. This changes the operands so that only the index inputs
    /// advance, and every other access is at offset 0. Returns the shape to iterate, or `None` if there is no index.
    pub fn restrict_to_indices(&mut self, request: &Request<'_>, lookup: &mut Lookup) -> Option<Shape> {
        let inputs = request.inputs.iter().zip(request.spec.inputs);
        let mut index_inputs =
            inputs.filter(|(_, info)| info.is_index_input).filter_map(|(input, _)| *input).peekable();
        // The hook must not be called with a position or a coordinate that does not exist.
        let lacks_coordinates =
            request.spec.uses_position || request.axes.iter().any(|&axis| request.sizes()[axis] == 0);
        if !request.spec.reports_errors
            || lacks_coordinates
            || index_inputs.peek().is_none()
            || index_inputs.any(|input| input.layout.shape.elements() == 0)
        {
            return None;
        }
        let tensors = &mut self.layouts[..=request.inputs.len()];
        let is_index_input = [false].into_iter().chain(request.spec.inputs.iter().map(|info| info.is_index_input));
        for (layout, _) in tensors.iter_mut().zip(is_index_input).filter(|(_, is_index_input)| !is_index_input) {
            *layout = OperandLayout::default();
        }
        lookup.axes.iter_mut().for_each(|axis| axis.stride = 0);
        let is_stepped = |dim: usize| tensors.iter().any(|layout| layout.strides[dim] != 0);
        let sizes = request.shape.iter().enumerate().map(|(dim, &size)| if is_stepped(dim) { size } else { 1 });
        Shape::collect(request.op, sizes).ok().filter(|shape| shape.elements() > 0)
    }
}

/// The layout of a dense output that is written with its dims in `order`, in which it has `shape`.
pub(super) fn make_output_layout(shape: Shape, order: &DimOrder) -> Layout {
    if order.is_identity() { Layout::dense(shape) } else { order.apply_inverse(&Layout::dense(shape)) }
}

fn check_axes(request: &Request<'_>) -> Result<()> {
    let Request { op, axes, shape, .. } = *request;
    for (index, &axis) in axes.iter().enumerate() {
        ensure!(axis < request.sizes().len(), ShapeMismatch, op, "dim {axis} is out of range for the shape {shape:?}");
        ensure!(!axes[..index].contains(&axis), InvalidArgument, op, "dim {axis} is given twice; the dims must differ");
    }
    Ok(())
}

fn map_input(request: &Request<'_>, input: &TensorInfo<'_>, mapping: IndexMapping) -> Result<OperandLayout> {
    let (layout, sizes) = (input.layout, request.sizes());
    let input_sizes = at_least_1d(&layout.shape);
    let (strides, requirement) = match mapping {
        IndexMapping::Broadcast => (layout.broadcast_strides(sizes), "must broadcast to"),
        IndexMapping::Crop => {
            let covers =
                input_sizes.len() == sizes.len() && sizes.iter().zip(input_sizes).all(|(size, own)| size <= own);
            (covers.then_some(layout.strides), "must have the same rank and at least the same dim sizes as")
        }
        IndexMapping::Along => {
            let axis = request.axes[0];
            let strides = std::array::from_fn(|dim| if dim == axis { layout.strides[0] } else { 0 });
            ((input_sizes == [sizes[axis]]).then_some(strides), "must have rank 1 and the size of the indexed dim of")
        }
        IndexMapping::Tuples => {
            let batch =
                layout.shape.split_last().map(|(_, batch)| batch).filter(|batch| request.shape.starts_with(batch));
            let strides =
                batch.map(|batch| std::array::from_fn(|dim| if dim < batch.len() { layout.strides[dim] } else { 0 }));
            (strides, "must match, in all dims but its last, the leading dims of")
        }
    };
    let strides = strides.ok_or_else(|| make_shape_mismatch(request, input, requirement))?;
    Ok(OperandLayout { offset: layout.offset, strides, element_bytes: input.dtype.size(), indexed_stride: 0 })
}

fn make_shape_mismatch(request: &Request<'_>, tensor: &TensorInfo<'_>, requirement: &str) -> Error {
    let message =
        format!("`{}` (shape {:?}) {requirement} the shape {:?}", tensor.name, tensor.layout.shape, request.shape);
    Error::ShapeMismatch { op: request.op, message }
}

/// The source of a `remap` or the destination of a `scatter`.
pub(super) struct IndexedOperand {
    /// Its strides along the axes are 0. Those are in `lookup`, where the kernel checks each coordinate.
    pub layout: OperandLayout,
    pub lookup: Lookup,
}

pub(super) fn map_indexed(request: &Request<'_>, tensor: &TensorInfo<'_>) -> Result<IndexedOperand> {
    check_axes(request)?;
    let Layout { shape, strides, offset } = *tensor.layout;
    let layout = OperandLayout { offset, strides, element_bytes: tensor.dtype.size(), indexed_stride: 0 };
    let mut indexed = IndexedOperand { layout, lookup: Lookup::default() };
    let tensor_sizes = at_least_1d(&shape);
    let make_axis = |dim: usize| Axis::new(tensor_sizes[dim], strides[dim]);

    let mut inputs = request.inputs.iter().zip(request.spec.inputs);
    if let Some(tuples) = inputs.find_map(|(input, info)| input.filter(|_| info.mapping == IndexMapping::Tuples)) {
        let fits = |&(&tuple_len, batch): &(&usize, &[usize])| {
            tuple_len <= shape.len() && request.shape.get(batch.len()..) == Some(&shape[tuple_len..])
        };
        let Some((&tuple_len, batch)) = tuples.layout.shape.split_last().filter(fits) else {
            let requirement =
                format!("must have the dims that `{}` indexes, followed by the trailing dims of", tuples.name);
            return Err(make_shape_mismatch(request, tensor, &requirement));
        };
        let get_stride = |dim: usize| strides.get(dim.checked_sub(batch.len())? + tuple_len).copied();
        indexed.layout.strides = std::array::from_fn(|dim| get_stride(dim).unwrap_or(0));
        indexed.lookup.tuple_len = tuple_len as u32;
        indexed.lookup.tuple_stride = tuples.layout.strides[batch.len()] as u32;
        (0..tuple_len).for_each(|dim| indexed.lookup.axes[dim] = make_axis(dim));
        return Ok(indexed);
    }

    let sizes = request.sizes();
    let is_too_small = |dim: usize| sizes[dim] > tensor_sizes[dim] && !request.axes.contains(&dim);
    if tensor_sizes.len() != sizes.len() || (0..sizes.len()).any(is_too_small) {
        let requirement =
            format!("must have the same rank and, except in dims {:?}, at least the same dim sizes as", request.axes);
        return Err(make_shape_mismatch(request, tensor, &requirement));
    }
    for (axis, &dim) in indexed.lookup.axes.iter_mut().zip(request.axes) {
        *axis = make_axis(dim);
        indexed.layout.strides[dim] = 0;
    }
    Ok(indexed)
}
