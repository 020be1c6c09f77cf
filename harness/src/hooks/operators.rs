//! Evaluates WGSL's operators and built-in functions on one scalar component.

use super::program::{ScalarKind, State};

pub fn list_unary_ops(kind: ScalarKind) -> &'static [&'static str] {
    match kind {
        ScalarKind::Bool => &["!"],
        ScalarKind::Float => &["-", "abs", "sign", "floor", "ceil", "trunc", "round", "fract", "saturate"],
        ScalarKind::Signed => {
            &["-", "sign", "~", "abs", "countOneBits", "countLeadingZeros", "firstLeadingBit", "reverseBits"]
        }
        ScalarKind::Unsigned => &[
            "~",
            "abs",
            "countOneBits",
            "countLeadingZeros",
            "countTrailingZeros",
            "firstLeadingBit",
            "firstTrailingBit",
        ],
    }
}

/// The binary operators and functions whose operands and result all have the same type.
pub fn list_binary_ops(kind: ScalarKind) -> &'static [&'static str] {
    match kind {
        ScalarKind::Bool => &["&", "|"],
        ScalarKind::Float => &["+", "-", "*", "min", "max", "step"],
        _ => &["+", "-", "*", "/", "%", "/", "%", "&", "|", "^", "min", "max"],
    }
}

pub const COMPARISONS: [&str; 6] = ["<", "<=", ">", ">=", "==", "!="];

/// Converts `bits` to an `f64`, which represents every value of every scalar kind exactly.
fn decode(bits: u32, kind: ScalarKind) -> f64 {
    match kind {
        ScalarKind::Float => f32::from_bits(bits).into(),
        ScalarKind::Signed => (bits as i32).into(),
        _ => bits.into(),
    }
}

/// Sets `state.is_inexact` unless `value` has so few significant bits that a few operations on such floats are exact in
/// any order.
fn encode_float(value: f64, state: &mut State) -> u32 {
    state.is_inexact |= value.abs() > 16384.0 || (value * 256.0).fract() != 0.0;
    (value as f32).to_bits()
}

fn encode_integer(value: i128, kind: ScalarKind, state: &mut State) -> u32 {
    state.has_overflowed |= decode(value as u32, kind) as i128 != value;
    value as u32
}

pub fn apply_unary(name: &str, kind: ScalarKind, bits: u32, state: &mut State) -> u32 {
    let x = decode(bits, kind);
    let value = match name {
        "!" => return bits ^ 1,
        "~" => return !bits,
        "countOneBits" => return bits.count_ones(),
        "countLeadingZeros" => return bits.leading_zeros(),
        "countTrailingZeros" => return bits.trailing_zeros(),
        "reverseBits" => return bits.reverse_bits(),
        "firstLeadingBit" => return if x < 0.0 { !bits } else { bits }.checked_ilog2().unwrap_or(u32::MAX),
        "firstTrailingBit" => return if bits == 0 { u32::MAX } else { bits.trailing_zeros() },
        "-" => -x,
        "abs" => x.abs(),
        "sign" => f64::from(i8::from(x > 0.0) - i8::from(x < 0.0)),
        "floor" => x.floor(),
        "ceil" => x.ceil(),
        "trunc" => x.trunc(),
        "round" => x.round_ties_even(),
        "fract" => x - x.floor(),
        "saturate" => x.clamp(0.0, 1.0),
        _ => unreachable!("unknown operator `{name}`"),
    };
    if kind == ScalarKind::Float { encode_float(value, state) } else { encode_integer(value as i128, kind, state) }
}

pub fn apply_binary(name: &str, kind: ScalarKind, [a, b]: [u32; 2], state: &mut State) -> u32 {
    let (x, y) = (decode(a, kind), decode(b, kind));
    let (int_x, int_y) = (x as i128, y as i128);
    let value = match (name, kind) {
        ("<", _) => return (x < y).into(),
        ("<=", _) => return (x <= y).into(),
        (">", _) => return (x > y).into(),
        (">=", _) => return (x >= y).into(),
        ("==", _) => return (x == y).into(),
        ("!=", _) => return (x != y).into(),
        ("&", _) => return a & b,
        ("|", _) => return a | b,
        ("^", _) => return a ^ b,
        ("min", _) => return if x < y { a } else { b },
        ("max", _) => return if x > y { a } else { b },
        ("step", _) => return encode_float(u8::from(x <= y).into(), state),
        ("+", ScalarKind::Float) => return encode_float(x + y, state),
        ("-", ScalarKind::Float) => return encode_float(x - y, state),
        ("*", ScalarKind::Float) => return encode_float(x * y, state),
        ("+", _) => int_x + int_y,
        ("-", _) => int_x - int_y,
        ("*", _) => int_x * int_y,
        ("/", _) => int_x.checked_div(int_y).unwrap_or(int_x),
        ("%", _) => int_x.checked_rem(int_y).unwrap_or(0),
        ("<<", _) => int_x << (b % 32),
        (">>", _) => int_x >> (b % 32),
        _ => unreachable!("unknown operator `{name}`"),
    };
    encode_integer(value, kind, state)
}

/// Converts `bits` between scalar kinds. A float is multiplied by `scale` before it is converted to an integer.
pub fn convert(bits: u32, [from, to]: [ScalarKind; 2], scale: f64, state: &mut State) -> u32 {
    let x = decode(bits, from);
    match (from, to) {
        (_, ScalarKind::Bool) => (x != 0.0).into(),
        (_, ScalarKind::Float) => encode_float(x, state),
        (ScalarKind::Float, ScalarKind::Signed) => (x * scale).min(2_147_483_520.0) as i32 as u32,
        (ScalarKind::Float, ScalarKind::Unsigned) => (x * scale).min(4_294_967_040.0) as u32,
        _ => bits,
    }
}

pub fn extract_bits(bits: u32, kind: ScalarKind, offset: u32, count: u32) -> u32 {
    let offset = offset.min(32);
    let count = count.min(32 - offset);
    let field = (u64::from(bits) >> offset) & ((1 << count) - 1);
    let is_negative = kind == ScalarKind::Signed && count > 0 && field >> (count - 1) == 1;
    (field | if is_negative { u64::MAX << count } else { 0 }) as u32
}
