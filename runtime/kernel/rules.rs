//! The checks and shape rules that a spec can name.
//!
//! A custom rule has the same signature: it takes the op's name followed by the arguments that the spec lists, and
//! returns `Result<()>` or `Result<Shape>`. The rules in this module treat a tensor of rank 0 as having shape `[1]`.

use super::{Input, Shape};
use crate::core::shape::at_least_1d;
use crate::error::ensure;
use crate::{DType, Error, MAX_RANK, Result, Scalar, Tensor};

/// Checks that `tensor` has exactly `rank` dims.
pub fn rank(op: &'static str, tensor: Input<'_>, rank: u32) -> Result<()> {
    ensure!(
        tensor.shape().len() == rank as usize,
        ShapeMismatch,
        op,
        "`{}` must have rank {rank}, got shape {:?}",
        tensor.name(),
        tensor.shape()
    );
    Ok(())
}

/// Checks that `dim` of `tensor` has a nonzero size.
pub fn not_empty(op: &'static str, tensor: Input<'_>, dim: usize) -> Result<()> {
    let (name, shape) = (tensor.name(), tensor.shape());
    ensure!(
        shape.get(dim) != Some(&0),
        ShapeMismatch,
        op,
        "`{name}` must have a nonzero size in dim {dim}, got shape {shape:?}"
    );
    Ok(())
}

/// Checks that two tensors have the same shape.
pub fn same_shape(op: &'static str, a: Input<'_>, b: Input<'_>) -> Result<()> {
    compare_shapes(op, a, b, None, "must have the same size as", |a, b| a == b)
}

/// Checks that converting a scalar operand to the dtype of the tensor operand preserves the result of a comparison: the
/// scalar must not saturate an 8-bit float dtype, and must be 0 or 1 for `bool`.
pub fn comparable(op: &'static str, a: Input<'_>, b: Input<'_>) -> Result<()> {
    for (scalar_input, other) in [(a, b), (b, a)] {
        let (Some(value), Some(dtype)) = (scalar_input.scalar(), other.tensor().map(Tensor::dtype)) else { continue };
        let is_unrepresentable =
            value.saturates_in(dtype) || (dtype == DType::Bool && ![0.0, 1.0].contains(&value.to_f64()));
        ensure!(
            !is_unrepresentable,
            InvalidArgument,
            op,
            "`{}` ({value}) is not representable as {dtype}",
            scalar_input.name()
        );
    }
    Ok(())
}

/// Checks that `inner` has the rank of `outer`, and is no larger in any dim. Always passes if `outer` is a scalar.
pub fn fits_within(op: &'static str, inner: Input<'_>, outer: Input<'_>) -> Result<()> {
    if outer.tensor().is_none() {
        Ok(())
    } else {
        compare_shapes(op, inner, outer, None, "must be at most the size of", |a, b| a <= b)
    }
}

/// Checks that `inner` has the rank of `outer`, and is no larger in any dim except `dim`.
pub fn fits_outside(op: &'static str, inner: Input<'_>, outer: Input<'_>, dim: usize) -> Result<()> {
    compare_shapes(op, inner, outer, Some(dim), "must be at most the size of", |a, b| a <= b)
}

/// Checks that two tensors have the same size in every dim except `dim`.
pub fn matches_outside(op: &'static str, a: Input<'_>, b: Input<'_>, dim: usize) -> Result<()> {
    compare_shapes(op, a, b, Some(dim), "must have the same size as", |a, b| a == b)
}

/// Checks that `a` and `b` have the same rank, and that their sizes satisfy `predicate` in every dim except
/// `excluded_dim`. `requirement` describes `predicate` in the error message.
fn compare_shapes(
    op: &'static str,
    a: Input<'_>,
    b: Input<'_>,
    excluded_dim: Option<usize>,
    requirement: &str,
    predicate: fn(usize, usize) -> bool,
) -> Result<()> {
    let (a_sizes, b_sizes) = (at_least_1d(a.shape()), at_least_1d(b.shape()));
    ensure!(
        a_sizes.len() == b_sizes.len(),
        ShapeMismatch,
        op,
        "{} must have the same rank as {}",
        format_input(&a),
        format_input(&b)
    );
    ensure!(
        (0..a_sizes.len()).all(|dim| excluded_dim == Some(dim) || predicate(a_sizes[dim], b_sizes[dim])),
        ShapeMismatch,
        op,
        "{} {requirement} {} in every dim{}",
        format_input(&a),
        format_input(&b),
        excluded_dim.map(|dim| format!(" except dim {dim}")).unwrap_or_default()
    );
    Ok(())
}

/// Formats the name and shape of `input` for an error message.
fn format_input(input: &Input<'_>) -> String {
    format!("`{}` (shape {:?})", input.name(), input.shape())
}

/// Returns the shape that all `inputs` broadcast to.
pub fn broadcast(op: &'static str, inputs: &[Input<'_>]) -> Result<Shape> {
    let mut sizes = [1; MAX_RANK];
    for input in inputs {
        for (size, &input_size) in
            sizes.iter_mut().rev().zip(input.shape().iter().rev()).filter(|(_, input_size)| **input_size != 1)
        {
            let format_inputs = || inputs.iter().map(format_input).collect::<Vec<_>>().join(", ");
            ensure!(
                *size == 1 || *size == input_size,
                ShapeMismatch,
                op,
                "cannot broadcast {} to a common shape",
                format_inputs()
            );
            *size = input_size;
        }
    }
    let rank = inputs.iter().map(|input| input.shape().len()).max().unwrap_or(0);
    Shape::new(op, &sizes[MAX_RANK - rank..])
}

/// Returns the shape of `tensor`.
pub fn like(op: &'static str, tensor: Input<'_>) -> Result<Shape> {
    Shape::new(op, tensor.shape())
}

/// Returns the shape of `tensor` with `dim` removed, or with its size set to 1 if `keepdim` is true.
pub fn reduced(op: &'static str, tensor: Input<'_>, dim: usize, keepdim: bool) -> Result<Shape> {
    let sizes = tensor.shape().iter().enumerate();
    Shape::collect(op, sizes.filter_map(|(index, &size)| if index == dim { keepdim.then_some(1) } else { Some(size) }))
}

/// Returns the caller's `shape` argument, validated against the limits.
pub fn given(op: &'static str, shape: &[usize]) -> Result<Shape> {
    Shape::new(op, shape)
}

/// Returns the shape of `tensor` with the size of `dim` set to the length of the 1-D tensor `indices`.
pub fn selected(op: &'static str, tensor: Input<'_>, dim: usize, indices: Input<'_>) -> Result<Shape> {
    let (name, shape) = (indices.name(), indices.shape());
    ensure!(shape.len() <= 1, ShapeMismatch, op, "`{name}` must have rank 0 or 1, got shape {shape:?}");
    let index_count = at_least_1d(shape)[0];
    ensure!(
        index_count == 1 || !tensor.shape().is_empty(),
        ShapeMismatch,
        op,
        "`{name}` must have exactly one element to index a tensor of rank 0, got shape {shape:?}"
    );
    like(op, tensor)?.with(op, dim, index_count)
}

/// Returns the output shape of an N-D gather. The last dim of `indices` holds tuples of `n` indices into the leading
/// dims of `tensor`, so the result is the other dims of `indices` followed by `tensor.shape()[n..]`.
pub fn tuples_of(op: &'static str, tensor: Input<'_>, indices: Input<'_>) -> Result<Shape> {
    let Some((&tuple_len, batch_sizes)) = indices.shape().split_last() else {
        let message = format!("`{}` must have rank >= 1, got shape []", indices.name());
        return Err(Error::ShapeMismatch { op, message });
    };
    ensure!(
        tuple_len <= tensor.shape().len(),
        ShapeMismatch,
        op,
        "the size of the last dim of {} must not exceed the rank of {}",
        format_input(&indices),
        format_input(&tensor)
    );
    Shape::collect(op, batch_sizes.iter().chain(&tensor.shape()[tuple_len..]).copied())
}

/// Returns the 1-D shape of the sequence `start`, `start + step`, ... up to but excluding `end`. An integer `dtype`
/// must represent every value of the sequence.
pub fn counted(op: &'static str, start: Scalar, end: Scalar, step: Scalar, dtype: DType) -> Result<Shape> {
    let widen = |name: &str, value: Scalar| Ok(Scalar::decode(value.encode(op, name, dtype.widest())?, dtype.widest()));
    let (wide_start, wide_end, wide_step) = (widen("start", start)?, widen("end", end)?, widen("step", step)?);
    let is_finite = [wide_start, wide_end, wide_step].iter().all(|value| value.to_f64().is_finite());
    ensure!(is_finite, InvalidArgument, op, "`start` ({start}), `end` ({end}) and `step` ({step}) must be finite");
    ensure!(wide_step.to_f64() != 0.0, InvalidArgument, op, "`step` must be nonzero, got {step}");
    let step_count = match (wide_start, wide_end, wide_step) {
        (Scalar::Int(wide_start), Scalar::Int(wide_end), Scalar::Int(wide_step)) => {
            let span = (i128::from(wide_end) - i128::from(wide_start)) * i128::from(wide_step.signum());
            let count = if span < 0 { -1 } else { (span as u128).div_ceil(wide_step.unsigned_abs().into()) as i128 };
            if count > 0 {
                start.encode(op, "start", dtype)?;
                let last_value = i128::from(wide_start) + (count - 1) * i128::from(wide_step);
                Scalar::Int(last_value as i64).encode(op, "start + (len - 1) * step", dtype)?;
            }
            count as f64
        }
        _ => count_float_steps(wide_start.to_f64(), wide_end.to_f64(), wide_step.to_f64()),
    };
    let is_direction_valid = step_count >= 0.0;
    ensure!(
        is_direction_valid,
        InvalidArgument,
        op,
        "`step` ({step}) must have the same sign as `end` ({end}) - `start` ({start})"
    );
    Shape::new(op, &[step_count.ceil() as usize])
}

/// Returns `(end - start) / step`, avoiding overflow of the difference and underflow of the quotient to zero.
fn count_float_steps(start: f64, end: f64, step: f64) -> f64 {
    let step_count = if (end - start).is_finite() { (end - start) / step } else { end / step - start / step };
    if step_count == 0.0 && start != end { f64::MIN_POSITIVE.copysign(step_count) } else { step_count }
}

/// Checks that `shape` equals the shape of `tensor` in every dim except `axes`. The launcher of a `remap` spec with a
/// `given` shape calls this.
pub fn matches_outside_axes(op: &'static str, tensor: Input<'_>, shape: &[usize], axes: &[usize]) -> Result<()> {
    let (input_sizes, output_sizes) = (at_least_1d(tensor.shape()), at_least_1d(shape));
    ensure!(
        input_sizes.len() == output_sizes.len(),
        ShapeMismatch,
        op,
        "output shape {shape:?} must have the same rank as {}",
        format_input(&tensor)
    );
    ensure!(
        (0..input_sizes.len()).all(|dim| axes.contains(&dim) || input_sizes[dim] == output_sizes[dim]),
        ShapeMismatch,
        op,
        "output shape {shape:?} must match {} in every dim except dims {axes:?}",
        format_input(&tensor)
    );
    Ok(())
}
