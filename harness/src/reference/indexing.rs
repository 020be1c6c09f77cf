//! The ops that take indices.

use std::cmp::Ordering;

use opsmith::{DType, Reduce, Reduction, Scalar};

use super::{Expected, with_dim_size};
use crate::compare::Tolerance;
use crate::host::{self, HostTensor};
use crate::number;

pub fn index_select(a: &HostTensor, dim: usize, indices: &HostTensor) -> HostTensor {
    a.remap(&with_dim_size(&a.shape, dim, indices.count()), |coords, axis| {
        if axis == dim { indices.value_as_index(coords[dim]) } else { coords[axis] }
    })
}

/// The position in `a` that one element of `indices` selects. `position` and `coords` both locate that element.
fn get_indexed_position(a: &HostTensor, dim: usize, indices: &HostTensor, position: usize, coords: &[usize]) -> usize {
    a.compute_position(|axis| if axis == dim { indices.value_as_index(position) } else { coords[axis] })
}

pub fn gather(a: &HostTensor, dim: usize, indices: &HostTensor) -> HostTensor {
    HostTensor::from_fn(a.dtype, &indices.shape, |position, coords| {
        a.bits(get_indexed_position(a, dim, indices, position, coords))
    })
}

/// Returns the shape of the slices that the index tuples select, and a map from a position in that shape to a position
/// in `a`.
fn resolve_index_tuples<'a>(
    a: &'a HostTensor,
    indices: &'a HostTensor,
) -> (Vec<usize>, impl Fn(usize) -> usize + Sync + 'a) {
    let (&tuple_len, batch_shape) = indices.shape.split_last().expect("`indices` must have rank >= 1");
    let slice_len: usize = a.shape[tuple_len..].iter().product();
    let get_slice_start = move |tuple: usize| {
        a.compute_position(|dim| if dim < tuple_len { indices.value_as_index(tuple * tuple_len + dim) } else { 0 })
    };
    ([batch_shape, &a.shape[tuple_len..]].concat(), move |position| {
        get_slice_start(position / slice_len) + position % slice_len
    })
}

pub fn gather_nd(a: &HostTensor, indices: &HostTensor) -> HostTensor {
    let (shape, get_src_position) = resolve_index_tuples(a, indices);
    HostTensor::from_fn(a.dtype, &shape, |position, _| a.bits(get_src_position(position)))
}

pub fn scatter_nd(a: &HostTensor, indices: &HostTensor, src: &HostTensor) -> HostTensor {
    let (mut out, (_, get_dst_position)) = (a.clone(), resolve_index_tuples(a, indices));
    (0..src.count()).for_each(|position| out.set_bits(get_dst_position(position), src.bits(position)));
    out
}

/// Expands `indices`, which has one index per slice of `src` along `dim`, to one index per element of `src`.
pub fn expand_indices(indices: &HostTensor, dim: usize, src: &HostTensor) -> HostTensor {
    indices.remap(&src.shape, |coords, _| coords.get(dim).copied().unwrap_or(0))
}

/// Calls `visit(dst_position, src_position)` for each element of `indices`.
fn for_each_update(
    a: &HostTensor,
    dim: usize,
    indices: &HostTensor,
    src: &HostTensor,
    mut visit: impl FnMut(usize, usize),
) {
    host::for_each_position(&indices.shape, |position, coords| {
        visit(
            get_indexed_position(a, dim, indices, position, coords),
            src.compute_position(|axis| coords.get(axis).copied().unwrap_or(0)),
        );
    });
}

pub fn scatter(a: &HostTensor, dim: usize, indices: &HostTensor, src: &HostTensor) -> HostTensor {
    let mut out = a.clone();
    for_each_update(a, dim, indices, src, |dst_position, src_position| {
        out.set_bits(dst_position, src.bits(src_position))
    });
    out
}

/// The reduction state of one output element.
#[derive(Clone, Copy)]
pub(super) struct Accumulator {
    pub value: Scalar,
    count: usize,
    /// The sum of the squared operands and partial results. The rounding error grows with its square root.
    sum_of_squares: f64,
}

impl Accumulator {
    pub fn new(value: Scalar) -> Self {
        Self { value, count: 1, sum_of_squares: value.to_f64().powi(2) }
    }

    pub fn accumulate(self, next: Scalar, reduce: Reduce) -> Self {
        let is_nan = |value: Scalar| value.to_f64().is_nan();
        let value = match (reduce, self.value, next) {
            (Reduce::Sum, Scalar::Int(a), Scalar::Bool(b)) => Scalar::Int(a + i64::from(b)),
            (Reduce::Sum, Scalar::Bool(a), Scalar::Bool(b)) => Scalar::Int(i64::from(a) + i64::from(b)),
            (Reduce::Sum, Scalar::Int(a), Scalar::Int(b)) => Scalar::Int(a.wrapping_add(b)),
            (Reduce::Prod, Scalar::Int(a), Scalar::Int(b)) => Scalar::Int(a.wrapping_mul(b)),
            (Reduce::Sum | Reduce::Mean, a, b) => Scalar::Float(a.to_f64() + b.to_f64()),
            (Reduce::Prod, a, b) => Scalar::Float(a.to_f64() * b.to_f64()),
            (Reduce::Min, a, b) if is_nan(b) || (!is_nan(a) && number::compare_for_sort(b, a) == Ordering::Less) => b,
            (Reduce::Max, a, b) if number::compare_for_sort(b, a) == Ordering::Greater => b,
            (Reduce::Min | Reduce::Max, a, _) => a,
        };
        Self {
            value,
            count: self.count + 1,
            sum_of_squares: self.sum_of_squares + value.to_f64().powi(2) + next.to_f64().powi(2),
        }
    }

    /// The tolerance that covers the rounding errors of any reduction order, and the final rounding to `dtype`.
    pub fn compute_tolerance(
        accumulators: impl Iterator<Item = Self>,
        reduce: Reduce,
        dtype: DType,
    ) -> Option<Tolerance> {
        let get_scale = |accumulator: &Self| {
            accumulator.sum_of_squares.sqrt() / if reduce == Reduce::Mean { accumulator.count as f64 } else { 1.0 }
        };
        let (max_scale, max_count) = accumulators.fold((0.0_f64, 1), |(max_scale, max_count), accumulator| {
            (
                Some(get_scale(&accumulator))
                    .filter(|scale| scale.is_finite())
                    .map_or(max_scale, |scale| max_scale.max(scale)),
                max_count.max(accumulator.count),
            )
        });
        let accumulator_epsilon = get_epsilon(dtype.accumulator());
        Some(match reduce {
            Reduce::Min | Reduce::Max => Tolerance::default(),
            Reduce::Prod => Tolerance {
                rtol: get_epsilon(dtype) + max_count as f64 * accumulator_epsilon,
                atol: super::arithmetic::get_underflow_tolerance(dtype),
            },
            Reduce::Sum | Reduce::Mean => Tolerance {
                rtol: get_epsilon(dtype) + 2.0 * accumulator_epsilon,
                atol: 4.0 * accumulator_epsilon * max_scale,
            },
        })
    }
}

pub fn get_epsilon(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => 2_f64.powi(-10),
        DType::BF16 => 2_f64.powi(-7),
        DType::F32 => f32::EPSILON.into(),
        _ => f64::EPSILON,
    }
}

pub fn scatter_reduce(
    a: &HostTensor,
    dim: usize,
    indices: &HostTensor,
    src: &HostTensor,
    Reduction { reduce, include_self }: Reduction,
) -> Expected {
    let mut accumulators: Vec<Option<Accumulator>> = vec![None; a.count()];
    for_each_update(a, dim, indices, src, |dst_position, src_position| {
        let previous =
            accumulators[dst_position].or_else(|| include_self.then(|| Accumulator::new(a.value(dst_position))));
        accumulators[dst_position] = Some(previous.map_or_else(
            || Accumulator::new(src.value(src_position)),
            |previous| previous.accumulate(src.value(src_position), reduce),
        ));
    });
    let out = HostTensor::from_fn(a.dtype, &a.shape, |dst_position, _| match accumulators[dst_position] {
        None => a.bits(dst_position),
        Some(Accumulator { value, count, .. }) if reduce == Reduce::Mean => {
            number::encode((value.to_f64() / count as f64).into(), a.dtype)
        }
        Some(Accumulator { value, .. }) => number::encode(value, a.dtype),
    });
    Expected {
        outputs: vec![out],
        tolerance: Accumulator::compute_tolerance(accumulators.into_iter().flatten(), reduce, a.dtype),
    }
}

pub fn bincount(a: &HostTensor, weights: Option<&HostTensor>, minlength: usize) -> Expected {
    let length = (0..a.count()).map(|position| a.value_as_index(position) + 1).fold(minlength, usize::max);
    let ones = weights.is_none().then(|| HostTensor::from_fn(DType::I64, &a.shape, |_, _| 1));
    let weights = weights.or(ones.as_ref()).expect("`ones` is set whenever `weights` is `None`");
    scatter_reduce(&HostTensor::from_fn(weights.dtype, &[length], |_, _| 0), 0, a, weights, Reduce::Sum.into())
}

pub fn segment_reduce(a: &HostTensor, offsets: &HostTensor, reduce: Reduce) -> Expected {
    let (shape, row_len) = (with_dim_size(&a.shape, 0, offsets.count() - 1), a.shape[1..].iter().product::<usize>());
    let reduce_element = |position: usize| {
        let mut values = (offsets.value_as_index(position / row_len)..offsets.value_as_index(position / row_len + 1))
            .map(|row| a.value(row * row_len + position % row_len));
        values.next().map(|first| {
            values.fold(Accumulator::new(first), |accumulator, value| accumulator.accumulate(value, reduce))
        })
    };
    let accumulators: Vec<_> = (0..shape.iter().product()).map(reduce_element).collect();
    let out = HostTensor::from_values(a.dtype, &shape, |position| match (accumulators[position], reduce) {
        (Some(Accumulator { value, count, .. }), Reduce::Mean) => (value.to_f64() / count as f64).into(),
        (Some(Accumulator { value, .. }), _) => value,
        (None, Reduce::Sum) => 0.into(),
        (None, Reduce::Prod) => 1.into(),
        (None, Reduce::Mean) => f64::NAN.into(),
        (None, Reduce::Min) => f64::INFINITY.into(),
        (None, Reduce::Max) => f64::NEG_INFINITY.into(),
    });
    Expected {
        outputs: vec![out],
        tolerance: Accumulator::compute_tolerance(accumulators.into_iter().flatten(), reduce, a.dtype),
    }
}

pub fn repeat_interleave_by(a: &HostTensor, dim: usize, counts: &HostTensor) -> HostTensor {
    let source_indices: Vec<_> = (0..a.shape[dim])
        .flat_map(|slice| std::iter::repeat_n(slice, counts.value_as_index(slice % counts.count())))
        .collect();
    a.remap(&with_dim_size(&a.shape, dim, source_indices.len()), |coords, axis| {
        if axis == dim { source_indices[coords[dim]] } else { coords[axis] }
    })
}
