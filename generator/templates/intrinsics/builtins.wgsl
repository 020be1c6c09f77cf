{# Replacements for the WGSL operators and functions whose results differ between wgpu drivers. Each matches CUDA.
   NaNs and infinities are detected and built with bit operations, since a driver may assume finite values. #}

// Set if the driver's `exp` and `log2` handle IEEE special values, to skip the explicit checks.
override OPSMITH_IEEE_FUNCTIONS: bool = false;

fn opsmith_is_nan(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u;
}

// Hides `bits` from constant evaluation, which rejects non-finite values.
fn opsmith_from_bits(bits: u32) -> f32 {
    return bitcast<f32>(bits);
}

fn opsmith_equal_f32(a: f32, b: f32) -> bool {
    return (a == b) & !opsmith_is_nan(a) & !opsmith_is_nan(b);
}

fn opsmith_not_equal_f32(a: f32, b: f32) -> bool {
    return !opsmith_equal_f32(a, b);
}

// Returns `b`, or 1 if `a / b` would be undefined.
fn opsmith_divisor_u32(a: u32, b: u32) -> u32 {
    return max(b, 1u);
}

fn opsmith_divisor_i32(a: i32, b: i32) -> i32 {
    return select(b, 1, (b == 0) | ((b == -1) & (a == i32(-2147483648))));
}

{% for name, operator in {"divide": "/", "remainder": "%"} %}
{% for ty in ["u32", "i32"] %}
fn opsmith_{{ name }}_{{ ty }}(a: {{ ty }}, b: {{ ty }}) -> {{ ty }} {
    return a {{ operator }} opsmith_divisor_{{ ty }}(a, b);
}
{% endfor %}
{% endfor %}

fn opsmith_abs_u32(x: u32) -> u32 {
    return x;
}

// Clamps `x` to the integer range and maps NaN to 0, so that all drivers convert it alike.
fn opsmith_clamp_to_i32_f32(x: f32) -> f32 {
    return select(clamp(x, -2147483648.0, 2147483520.0), 0.0, opsmith_is_nan(x));
}

fn opsmith_clamp_to_u32_f32(x: f32) -> f32 {
    return select(clamp(x, 0.0, 4294967040.0), 0.0, opsmith_is_nan(x));
}

{% for name, limit in {"exp": "88.72284", "exp2": "128.0"} %}
fn opsmith_{{ name }}_f32(x: f32) -> f32 {
    if OPSMITH_IEEE_FUNCTIONS {
        return {{ name }}(x);
    }
    let finite = select({{ name }}(max(x, -200.0)), opsmith_from_bits(0x7f800000u), x >= {{ limit }});
    return select(finite, x, opsmith_is_nan(x));
}
{% endfor %}

{# Near 1, drivers bound only the absolute error of `log2`. `is_coarse` is for a 16-bit result: it keeps only the first
   term of the series, over a narrower range. #}
// Returns `scale * log2(x)`, using a Taylor series near 1.
fn opsmith_scaled_log2(x: f32, scale: f32, is_coarse: bool) -> f32 {
    let d = x - 1.0;
    let factor = scale * 1.44269504;
    let series = d * (factor - d * (factor / 2.0 - d * (factor / 3.0 - d * (factor / 4.0 - d * (factor / 5.0)))));
    return select(scale * log2(x), select(series, d * factor, is_coarse), abs(d) < select(0.0625, 0x1p-11f, is_coarse));
}

fn opsmith_logarithm(x: f32, scale: f32, is_coarse: bool) -> f32 {
    if OPSMITH_IEEE_FUNCTIONS {
        return opsmith_scaled_log2(x, scale, is_coarse);
    }
    let bits = bitcast<u32>(x);
    // A subnormal equals its bit pattern times 2^-149.
    let is_subnormal = bits < 0x800000u;
    let finite = opsmith_scaled_log2(select(x, f32(bits), is_subnormal), scale, is_coarse) - select(0.0, 149.0 * scale, is_subnormal);
    let special = select(select(0x7fc00000u, bits, bits == 0x7f800000u), 0xff800000u, bits << 1u == 0u);
    return bitcast<f32>(select(special, bitcast<u32>(finite), bits - 1u < 0x7f7fffffu));
}

fn opsmith_log2_f32(x: f32) -> f32 {
    return opsmith_logarithm(x, 1.0, false);
}

fn opsmith_log_f32(x: f32) -> f32 {
    return opsmith_logarithm(x, 0.69314718, false);
}

// The `coarse` functions are accurate enough for a 16-bit result.
fn opsmith_coarse_log(x: f32) -> f32 {
    return opsmith_logarithm(x, 0.69314718, true);
}

fn opsmith_coarse_tanh(x: f32) -> f32 {
    let general = 1.0 - 2.0 / (exp2(2.88539008 * clamp(x, -20.0, 20.0)) + 1.0);
    // Returns `x` if it is NaN or its magnitude is below 2^-6.
    return select(x, general, (bitcast<u32>(x) << 1u) - 0x79000000u <= 0x86000000u);
}

// Follows C's `pow`: a negative `x` requires an integer `y`.
fn opsmith_pow_f32(x: f32, y: f32) -> f32 {
    let is_one = ((bitcast<u32>(y) << 1u) == 0u) | opsmith_equal_f32(abs(x), 1.0);
    let magnitude = select(opsmith_exp2_f32(y * opsmith_log2_f32(abs(x))), 1.0, is_one);
    let is_integer = opsmith_equal_f32(trunc(y), y);
    let is_odd = is_integer & (trunc(0.5 * y) != 0.5 * y);
    let is_finite_negative = bitcast<u32>(x) - 0x80000001u < 0x7f7fffffu;
    let bits = bitcast<u32>(magnitude) | select(0u, bitcast<u32>(x) & 0x80000000u, is_odd);
    return bitcast<f32>(select(bits, 0x7fc00000u, is_finite_negative & !is_integer));
}

{# Odd functions. `series` has the Taylor coefficients of x^3, x^5 and x^7, and `general` applies for |x| >= 1/8. #}
{% for name, function in {
    "tanh": {"series": ["-1.0 / 3.0", "2.0 / 15.0", "-17.0 / 315.0"], "general": "1.0 - 2.0 / (exp(2.0 * min(magnitude, 20.0)) + 1.0)"},
    "sinh": {"series": ["1.0 / 6.0", "1.0 / 120.0", "1.0 / 5040.0"], "general": "opsmith_exp_f32(magnitude - 0.69314718) - 0.5 * opsmith_exp_f32(-magnitude)"},
    "asinh": {"series": ["-1.0 / 6.0", "3.0 / 40.0", "-5.0 / 112.0"], "general": "select(opsmith_log_f32(magnitude + sqrt(square + 1.0)), opsmith_log_f32(magnitude) + 0.69314718, magnitude > 1e9)"},
    "atanh": {"series": ["1.0 / 3.0", "1.0 / 5.0", "1.0 / 7.0"], "general": "0.5 * (opsmith_log_f32(1.0 + magnitude) - opsmith_log_f32(1.0 - magnitude))"},
    "sin": {"series": ["-1.0 / 6.0", "1.0 / 120.0", "-1.0 / 5040.0"], "general": "sin(magnitude)"},
    "tan": {"series": ["1.0 / 3.0", "2.0 / 15.0", "17.0 / 315.0"], "general": "tan(magnitude)"},
} %}
fn opsmith_{{ name }}_f32(x: f32) -> f32 {
    let magnitude = abs(x);
    let square = x * x;
    let series = x + x * square * ({{ function.series[0] }} + square * ({{ function.series[1] }} + square * ({{ function.series[2] }})));
    let general = {{ function.general }};
    let with_sign = bitcast<f32>(bitcast<u32>(general) ^ (bitcast<u32>(x) & 0x80000000u));
    // Compares bit patterns, so that a NaN selects the series.
    return select(series, with_sign, bitcast<u32>(magnitude) - 0x3e000000u <= 0x41800000u);
}
{% endfor %}

// `atan2` for `x, y >= 0`. Drivers use low-degree polynomials: Mesa's has an error of 1e-4.
fn opsmith_compute_angle(y: f32, x: f32) -> f32 {
    let ratio = select(min(x, y) / max(x, y), select(1.0, 0.0, y == 0.0), x == y);
    // Halving the angle twice brings its tangent below 0.2.
    let half_tangent = ratio / (1.0 + sqrt(1.0 + ratio * ratio));
    let t = half_tangent / (1.0 + sqrt(1.0 + half_tangent * half_tangent));
    let angle = 4.0 * t * (1.0 - t * t * (1.0 / 3.0 - t * t * (0.2 - t * t * (1.0 / 7.0 - t * t / 9.0))));
    return select(angle, 1.57079633 - angle, y > x);
}

fn opsmith_atan2_f32(y: f32, x: f32) -> f32 {
    let acute = opsmith_compute_angle(abs(y), abs(x));
    let angle = select(acute, 3.14159265 - acute, bitcast<u32>(x) >= 0x80000000u);
    let bits = bitcast<u32>(angle) | (bitcast<u32>(y) & 0x80000000u);
    return bitcast<f32>(select(bits, 0x7fc00000u, opsmith_is_nan(x) | opsmith_is_nan(y)));
}

fn opsmith_atan_f32(x: f32) -> f32 {
    return opsmith_atan2_f32(x, 1.0);
}

// Returns `sqrt(1 - x * x)`, or NaN if `abs(x) > 1`.
fn opsmith_complement(x: f32) -> f32 {
    return select(sqrt((1.0 - x) * (1.0 + x)), opsmith_from_bits(0x7fc00000u), abs(x) > 1.0);
}

fn opsmith_asin_f32(x: f32) -> f32 {
    return opsmith_atan2_f32(x, opsmith_complement(x));
}

fn opsmith_acos_f32(x: f32) -> f32 {
    return opsmith_atan2_f32(opsmith_complement(x), x);
}

fn opsmith_acosh_f32(x: f32) -> f32 {
    let finite = opsmith_asinh_f32(sqrt(x - 1.0) * sqrt(x + 1.0));
    return select(finite, opsmith_from_bits(0x7fc00000u), x < 1.0);
}
