//! Elementwise maths, comparisons, and reductions over one dim.

use std::cmp::Ordering;

use opsmith::{DType, Reduce, Scalar};
use rayon::prelude::*;

use super::indexing::{Accumulator, get_epsilon};
use super::{Expected, broadcast_shapes, ordering, with_dim_size};
use crate::compare::Tolerance;
use crate::host::HostTensor;
use crate::number;

/// Returns `None` if `op` is not an elementwise op. A unary op ignores `b`.
pub fn elementwise(op: &str, a: &HostTensor, b: &HostTensor) -> Option<Expected> {
    fn combine(a: Scalar, b: Scalar, reduce: Reduce) -> Scalar {
        Accumulator::new(a).accumulate(b, reduce).value
    }
    fn apply_to_integers(a: Scalar, b: Scalar, apply: fn(i128, i128) -> i128) -> Scalar {
        let (Scalar::Int(a), Scalar::Int(b)) = (a, b) else { panic!("operands must be integers, got {a} and {b}") };
        Scalar::Int(apply(a.into(), b.into()) as i64)
    }
    fn floor_div(a: i128, b: i128) -> i128 {
        (a * b.signum()).div_euclid(b.abs())
    }
    fn clamp_shift_count(count: i128) -> i128 {
        if count < 0 { 64 } else { count.min(64) }
    }
    let apply: fn(Scalar, Scalar) -> Scalar = match op {
        "floor_div" => |a, b| apply_to_integers(a, b, floor_div),
        "rem" => |a, b| apply_to_integers(a, b, |a, b| a - b * floor_div(a, b)),
        "bit_and" => |a, b| apply_to_integers(a, b, |a, b| a & b),
        "bit_or" => |a, b| apply_to_integers(a, b, |a, b| a | b),
        "bit_xor" => |a, b| apply_to_integers(a, b, |a, b| a ^ b),
        "shl" => |a, b| apply_to_integers(a, b, |a, b| a << clamp_shift_count(b)),
        "shr" => |a, b| apply_to_integers(a, b, |a, b| a >> clamp_shift_count(b)),
        "floor" => |a, _| a.to_f64().floor().into(),
        "sigmoid" => |a, _| (1.0 / (1.0 + (-a.to_f64()).exp())).into(),
        "isnan" => |a, _| a.to_f64().is_nan().into(),
        "add" => |a, b| combine(a, b, Reduce::Sum),
        "sub" => |a, b| combine(a, negate(b), Reduce::Sum),
        "mul" => |a, b| combine(a, b, Reduce::Prod),
        "div" => |a, b| (a.to_f64() / b.to_f64()).into(),
        "minimum" => |a, b| combine(a, b, Reduce::Min),
        "maximum" => |a, b| combine(a, b, Reduce::Max),
        "neg" => |a, _| negate(a),
        "abs" => |a, _| if a.to_f64() < 0.0 { negate(a) } else { a },
        "sqrt" => |a, _| a.to_f64().sqrt().into(),
        "exp" => |a, _| a.to_f64().exp().into(),
        "log" => |a, _| a.to_f64().ln().into(),
        "tanh" => |a, _| a.to_f64().tanh().into(),
        "eq" => |a, b| compare(a, b).is_some_and(Ordering::is_eq).into(),
        "ne" => |a, b| compare(a, b).is_none_or(Ordering::is_ne).into(),
        "lt" => |a, b| compare(a, b).is_some_and(Ordering::is_lt).into(),
        "le" => |a, b| compare(a, b).is_some_and(Ordering::is_le).into(),
        "gt" => |a, b| compare(a, b).is_some_and(Ordering::is_gt).into(),
        "ge" => |a, b| compare(a, b).is_some_and(Ordering::is_ge).into(),
        "logical_and" => |a, b| (a.to_f64() * b.to_f64() != 0.0).into(),
        "logical_or" => |a, b| (a.to_f64() + b.to_f64() != 0.0).into(),
        "logical_not" => |a, _| (a.to_f64() == 0.0).into(),
        _ => return None,
    };
    let dtype = if matches!(op, "eq" | "ne" | "lt" | "le" | "gt" | "ge" | "isnan") { DType::Bool } else { a.dtype };
    let out = HostTensor::from_fn(dtype, &broadcast_shapes(&[a, b]), |_, coords| {
        number::encode(apply(a.value(a.broadcast_position(coords)), b.value(b.broadcast_position(coords))), dtype)
    });
    // WGSL allows these ops an error of a few ULPs. The bound of `exp` grows with its argument, and `log` and `tanh`
    // also have an absolute bound.
    let ulp = get_epsilon(dtype.accumulator());
    let get_max_magnitude =
        || (0..a.count()).map(|position| a.value(position).to_f64().abs()).fold(0.0, f64::max).min(700.0);
    let tolerance = match op {
        "div" | "sqrt" => Tolerance { rtol: get_epsilon(dtype) + 3.0 * ulp, atol: 0.0 },
        "exp" => Tolerance { rtol: get_epsilon(dtype) + (3.0 + 2.0 * get_max_magnitude()) * ulp, atol: 0.0 },
        "sigmoid" => Tolerance {
            rtol: get_epsilon(dtype) + (8.0 + 2.0 * get_max_magnitude()) * ulp,
            atol: get_underflow_tolerance(dtype),
        },
        "log" => Tolerance { rtol: get_epsilon(dtype) + 3.0 * ulp, atol: 4.0 * ulp },
        "tanh" => Tolerance { rtol: get_epsilon(dtype) + 32.0 * ulp, atol: 8.0 * ulp },
        _ => Tolerance::default(),
    };
    Some(Expected { outputs: vec![out], tolerance: Some(tolerance) })
}

fn negate(value: Scalar) -> Scalar {
    match value {
        Scalar::Int(int) => Scalar::Int(int.wrapping_neg()),
        other => (-other.to_f64()).into(),
    }
}

fn compare(a: Scalar, b: Scalar) -> Option<Ordering> {
    (!a.to_f64().is_nan() && !b.to_f64().is_nan()).then(|| number::compare_for_sort(a, b))
}

/// The absolute error allowed near zero: the subnormal spacing for `f16`, and otherwise the smallest normal number,
/// because a device may flush subnormals to zero.
pub fn get_underflow_tolerance(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => 2_f64.powi(-24),
        DType::F64 => f64::MIN_POSITIVE,
        _ => f32::MIN_POSITIVE.into(),
    }
}

fn iter_segment(a: &HostTensor, dim: usize, segment: usize) -> impl Iterator<Item = Scalar> {
    let (len, stride) = ordering::get_len_and_stride(a, dim);
    (0..len).map(move |index| a.value((segment / stride * len + index) * stride + segment % stride))
}

/// Computes the reduction `op` along `dim`. A segment is one 1-D slice of `a` along `dim`.
pub fn reduce(op: &str, a: &HostTensor, dim: usize, keepdim: bool) -> Expected {
    let (len, _) = ordering::get_len_and_stride(a, dim);
    let mut shape = with_dim_size(&a.shape, dim, 1);
    if !keepdim && !shape.is_empty() {
        shape.remove(dim);
    }
    let get_values = |segment: usize| iter_segment(a, dim, segment);
    let count_nonzero = |segment: usize| get_values(segment).filter(|value| value.to_f64() != 0.0).count();
    let reduce = match op {
        "count_nonzero" => {
            return HostTensor::from_fn(DType::I64, &shape, |segment, _| count_nonzero(segment) as u64).into();
        }
        "any" => {
            return HostTensor::from_values(DType::Bool, &shape, |segment| (count_nonzero(segment) > 0).into()).into();
        }
        "all" => {
            return HostTensor::from_values(DType::Bool, &shape, |segment| (count_nonzero(segment) == len).into())
                .into();
        }
        "sum" => Reduce::Sum,
        "mean" => Reduce::Mean,
        "min" | "argmin" => Reduce::Min,
        _ => Reduce::Max,
    };
    let reduce_segment = |segment: usize| {
        let mut values = get_values(segment);
        let first = Accumulator::new(values.next().unwrap_or(Scalar::Int(0)));
        values.fold(first, |accumulator, value| accumulator.accumulate(value, reduce))
    };
    let totals: Vec<_> = (0..shape.iter().product()).into_par_iter().map(reduce_segment).collect();
    if op.starts_with("arg") {
        let find_index = |segment: usize| {
            get_values(segment).position(|value| number::compare_for_sort(value, totals[segment].value).is_eq())
        };
        return HostTensor::from_fn(DType::I64, &shape, |segment, _| find_index(segment).unwrap_or_default() as u64)
            .into();
    }
    let get_result = |segment: usize| {
        if reduce == Reduce::Mean {
            (totals[segment].value.to_f64() / len as f64).into()
        } else {
            totals[segment].value
        }
    };
    let outputs =
        vec![HostTensor::from_values(if op == "sum" { a.dtype.sum_dtype() } else { a.dtype }, &shape, get_result)];
    Expected { outputs, tolerance: Accumulator::compute_tolerance(totals.into_iter(), reduce, a.dtype) }
}

/// Sums pairwise, because a sequential sum of many equal terms has a larger rounding error than a device is allowed.
fn pairwise_sum(terms: &[f64]) -> f64 {
    let (left, right) = terms.split_at(terms.len() / 2);
    if terms.len() <= 4 { terms.iter().sum() } else { pairwise_sum(left) + pairwise_sum(right) }
}

pub fn softmax(a: &HostTensor, dim: usize) -> Expected {
    let (len, stride) = ordering::get_len_and_stride(a, dim);
    let compute_statistics = |segment: usize| {
        let get_values = || iter_segment(a, dim, segment).map(Scalar::to_f64);
        let max = get_values().fold(f64::NEG_INFINITY, f64::max);
        let range =
            get_values().map(|value| max - value).filter(|difference| difference.is_finite()).fold(0.0, f64::max);
        (max, pairwise_sum(&get_values().map(|value| (value - max).exp()).collect::<Vec<_>>()), range)
    };
    let segments: Vec<_> = (0..a.count() / len.max(1)).into_par_iter().map(compute_statistics).collect();
    let out = HostTensor::from_values(a.dtype, &a.shape, |position| {
        let (max, sum, _) = segments[position / (len * stride) * stride + position % stride];
        ((a.value(position).to_f64() - max).exp() / sum).into()
    });
    let range = segments.iter().map(|&(.., range)| range).fold(0.0, f64::max).min(750.0);
    let rtol = get_epsilon(a.dtype) + (16.0 + 3.0 * range + (len as f64).sqrt()) * get_epsilon(a.dtype.accumulator());
    Expected { outputs: vec![out], tolerance: Some(Tolerance { rtol, atol: get_underflow_tolerance(a.dtype) }) }
}

pub fn arange(start: Scalar, end: Scalar, step: Scalar, dtype: DType) -> Expected {
    if let (false, Scalar::Int(start), Scalar::Int(end), Scalar::Int(step)) = (dtype.is_float(), start, end, step) {
        let count = end.abs_diff(start).div_ceil(step.unsigned_abs()) as usize;
        return HostTensor::from_values(dtype, &[count], |i| start.wrapping_add(step.wrapping_mul(i as i64)).into())
            .into();
    }
    let (start, end, step) = (start.to_f64(), end.to_f64(), step.to_f64());
    let out = HostTensor::from_values(dtype, &[((end - start) / step).ceil() as usize], |i| {
        (i as f64).mul_add(step, start).into()
    });
    // A driver may round the product separately instead of using a fused multiply-add.
    let atol = f64::EPSILON * (end - start).abs();
    Expected { outputs: vec![out], tolerance: Some(Tolerance { rtol: get_epsilon(dtype), atol }) }
}
