//! WGSL's built-in functions and conversions, applied to one component.

use heck::ToLowerCamelCase;
use naga::{MathFunction, Scalar, ScalarKind};

use super::types::get_scalar_name;
use super::{Result, unsupported};

pub fn format_call(function: MathFunction, scalar: Scalar, arguments: &[String]) -> Result<String> {
    use MathFunction as F;
    let is_float = scalar.kind == ScalarKind::Float;
    // `::` selects CUDA's function even if the spec code declares one with the same name.
    let name = match function {
        F::Abs if is_float => "::fabs",
        F::Abs => "wrapping_abs",
        F::Min => "::min",
        F::Max => "::max",
        F::Clamp => "clamp",
        F::Saturate => "saturate_unit",
        F::Sign => "signum",
        F::Step => "step",
        F::Mix => "mix",
        F::Fract => "fract",
        F::Fma => "::fma",
        F::Ceil => "::ceil",
        F::Floor => "::floor",
        F::Round => "::rint",
        F::Trunc => "::trunc",
        F::Sqrt => "::sqrt",
        F::InverseSqrt => "::rsqrt",
        F::Exp => "::exp",
        F::Exp2 => "::exp2",
        F::Log => "::log",
        F::Log2 => "::log2",
        F::Pow => "::pow",
        F::Ldexp => "::ldexp",
        F::Sin => "::sin",
        F::Cos => "::cos",
        F::Tan => "::tan",
        F::Asin => "::asin",
        F::Acos => "::acos",
        F::Atan => "::atan",
        F::Atan2 => "::atan2",
        F::Sinh => "::sinh",
        F::Cosh => "::cosh",
        F::Tanh => "::tanh",
        F::Asinh => "::asinh",
        F::Acosh => "::acosh",
        F::Atanh => "::atanh",
        F::CountOneBits if scalar.width == 4 => "count_ones",
        F::CountLeadingZeros if scalar.width == 4 => "leading_zeros",
        F::CountTrailingZeros if scalar.width == 4 => "trailing_zeros",
        F::FirstLeadingBit if scalar.width == 4 => "first_leading_bit",
        F::FirstTrailingBit if scalar.width == 4 => "first_trailing_bit",
        F::ReverseBits if scalar.width == 4 => "reverse_bits",
        F::ExtractBits if scalar.width == 4 => "extract_bits",
        F::InsertBits if scalar.width == 4 => "insert_bits",
        _ => {
            return unsupported(format!(
                "`{}` of `{}`",
                format!("{function:?}").to_lower_camel_case(),
                get_scalar_name(scalar)?
            ));
        }
    };
    Ok(format!("{name}({})", arguments.join(", ")))
}

pub fn format_dot(scalar: Scalar, left: &[String], right: &[String]) -> Result<String> {
    let product_type =
        if scalar.kind == ScalarKind::Sint { Scalar { kind: ScalarKind::Uint, ..scalar } } else { scalar };
    let (ty, product_type) = (get_scalar_name(scalar)?, get_scalar_name(product_type)?);
    let products: Vec<_> =
        left.iter().zip(right).map(|(a, b)| format!("{product_type}({a}) * {product_type}({b})")).collect();
    Ok(format!("{ty}({})", products.join(" + ")))
}

pub fn format_conversion(from: Scalar, to: Scalar, value: &str) -> Result<String> {
    // Converting an out-of-range float to an integer is undefined in C++, and CUDA's intrinsics saturate. WGSL clamps
    // to the largest integer in range that the float type can represent.
    let (function, max) = match (from, to) {
        (Scalar::F32, Scalar::I32) => ("__float2int_rz", Some("0x7fffff80")),
        (Scalar::F32, Scalar::U32) => ("__float2uint_rz", Some("0xffffff00u")),
        (Scalar::F32, Scalar::I64) => ("__float2ll_rz", Some("0x7fffff8000000000ll")),
        (Scalar::F32, Scalar::U64) => ("__float2ull_rz", Some("0xffffff0000000000ull")),
        (Scalar::F64, Scalar::I32) => ("__double2int_rz", None),
        (Scalar::F64, Scalar::U32) => ("__double2uint_rz", None),
        (Scalar::F64, Scalar::I64) => ("__double2ll_rz", Some("0x7ffffffffffffc00ll")),
        (Scalar::F64, Scalar::U64) => ("__double2ull_rz", Some("0xfffffffffffff800ull")),
        _ => (get_scalar_name(to)?, None),
    };
    Ok(max.map_or_else(|| format!("{function}({value})"), |max| format!("::min({function}({value}), {max})")))
}
