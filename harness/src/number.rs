//! Converts between element bits and scalars. Independent of the runtime's conversions, so that each checks the other.

use std::cmp::Ordering;

use opsmith::{DType, Scalar, bf16, f16};

pub fn decode(bits: u64, dtype: DType) -> Scalar {
    match dtype {
        DType::Bool => Scalar::Bool(bits != 0),
        DType::U8 | DType::U32 | DType::I64 => Scalar::Int(bits as i64),
        DType::I8 => Scalar::Int((bits as i8).into()),
        DType::I16 => Scalar::Int((bits as i16).into()),
        DType::I32 => Scalar::Int((bits as i32).into()),
        DType::F16 => Scalar::Float(f16::from_bits(bits as u16).into()),
        DType::BF16 => Scalar::Float(bf16::from_bits(bits as u16).into()),
        DType::F32 => Scalar::Float(f32::from_bits(bits as u32).into()),
        DType::F64 => Scalar::Float(f64::from_bits(bits)),
        DType::F8E5M2 => decode(bits << 8, DType::F16),
        DType::F8E4M3 if bits & 0x7f == 0x7f => Scalar::Float(f64::NAN),
        // Moves the sign, exponent and mantissa into an `f16`, whose exponent bias is larger by 8.
        DType::F8E4M3 => Scalar::Float(decode((bits & 0x80) << 8 | (bits & 0x7f) << 7, DType::F16).to_f64() * 256.0),
    }
}

/// Converts `value` to the bits of `dtype`, by the rules of `cast`.
pub fn encode(value: Scalar, dtype: DType) -> u64 {
    let mask = u64::MAX >> (64 - 8 * dtype.size());
    match (value, dtype) {
        (Scalar::Bool(flag), _) => encode(Scalar::Int(flag.into()), dtype),
        (_, DType::Bool) => u64::from(value.to_f64() != 0.0),
        (_, DType::F64) => value.to_f64().to_bits(),
        (Scalar::Int(int), DType::F32) => (int as f32).to_bits().into(),
        (Scalar::Float(float), DType::F32) => (float as f32).to_bits().into(),
        (_, DType::F16) => round_to_nearest(value, dtype, 0x7bff),
        (_, DType::BF16) => round_to_nearest(value, dtype, 0x7f7f),
        (_, DType::F8E4M3) => round_to_nearest(value, dtype, 0x7e),
        (_, DType::F8E5M2) => round_to_nearest(value, dtype, 0x7b),
        (Scalar::Int(int), _) => int as u64 & mask,
        (Scalar::Float(float), DType::U8) => (float as u8).into(),
        (Scalar::Float(float), DType::U32) => (float as u32).into(),
        (Scalar::Float(float), DType::I8) => float as i8 as u64 & mask,
        (Scalar::Float(float), DType::I16) => float as i16 as u64 & mask,
        (Scalar::Float(float), DType::I32) => float as i32 as u64 & mask,
        (Scalar::Float(float), DType::I64) => float as i64 as u64,
    }
}

/// Rounds `value` to the nearest number of an 8- or 16-bit float `dtype`, ties to even. Binary-searches the magnitude
/// bits for the first number whose midpoint with its successor is not below `value`.
fn round_to_nearest(value: Scalar, dtype: DType, max_finite_bits: u64) -> u64 {
    let (float, sign_bit) = (value.to_f64(), 1 << (8 * dtype.size() - 1));
    let decode_magnitude = |magnitude: u64| decode(magnitude, dtype).to_f64();
    let rounds_above = |magnitude: u64| {
        let ulp = if magnitude < max_finite_bits {
            decode_magnitude(magnitude + 1) - decode_magnitude(magnitude)
        } else {
            decode_magnitude(max_finite_bits) - decode_magnitude(max_finite_bits - 1)
        };
        let midpoint = decode_magnitude(magnitude) + ulp / 2.0;
        let order = match value {
            Scalar::Int(int) if midpoint.fract() == 0.0 => u128::from(int.unsigned_abs()).cmp(&(midpoint as u128)),
            _ => float.abs().total_cmp(&midpoint),
        };
        order == Ordering::Greater || (order == Ordering::Equal && magnitude % 2 == 1)
    };
    let can_be_infinite = dtype.size() == 2 || (dtype == DType::F8E5M2 && float.is_infinite());
    let (mut low, mut high) = (0, max_finite_bits + u64::from(can_be_infinite));
    while low < high {
        let middle = (low + high) / 2;
        if rounds_above(middle) { low = middle + 1 } else { high = middle }
    }
    (if float.is_nan() { sign_bit - 1 } else { low }) | if float.is_sign_negative() { sign_bit } else { 0 }
}

/// Compares in sort order: -0 equals +0, and every NaN is last.
pub fn compare_for_sort(a: Scalar, b: Scalar) -> Ordering {
    match (a, b) {
        (Scalar::Int(a), Scalar::Int(b)) => a.cmp(&b),
        _ => {
            let (a, b) = (a.to_f64(), b.to_f64());
            a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
        }
    }
}
