{# `f64` versions of the functions that WGSL provides only for `f32`. #}

fn f64_of_words(low: u32, high: u32) -> f64 {
    return bitcast<f64>((u64(high) << 32u) | u64(low));
}

fn f64_power_of_two(exponent: i32) -> f64 {
    return f64_of_words(0u, u32(exponent + 1023) << 20u);
}

// Computes `2^n * exp(x - n * ln(2))` with a Taylor series. `x` must not be NaN.
//cuda: return ::exp(x);
fn f64_exp(x: f64) -> f64 {
    let clamped = clamp(x, -750.0lf, 710.0lf);
    let n = i32(clamped * 1.4426950408889634lf + select(0.5lf, -0.5lf, x < 0.0lf));
    // Cody-Waite reduction: the high part of ln(2) has few enough bits for an exact product.
    let reduced = clamped - f64(n) * 0.693145751953125lf - f64(n) * 1.4286068203094173e-6lf;
    var sum = 1.0lf;
    for (var k = 14; k > 0; k--) {
        sum = 1.0lf + sum * reduced / f64(k);
    }
    // Scales in two steps, since 2^n may be out of range. The first uses integers, so that no compiler merges them.
    let scaled = bitcast<f64>(bitcast<u64>(sum) + (u64(bitcast<u32>(n / 2)) << 52u));
    return scaled * f64_power_of_two(n - n / 2);
}

// Computes `exponent * ln(2) + 2 * atanh(ratio)` with a Taylor series. `x` must not be NaN.
//cuda: return ::log(x);
fn f64_log(x: f64) -> f64 {
    let is_tiny = x < 1e-300lf;
    let bits = bitcast<u64>(select(x, x * f64_power_of_two(64), is_tiny));
    let high = u32(bits >> 32u);
    if high << 1u == 0u && u32(bits) == 0u {
        return f64_of_words(0u, high | 0xfff00000u);
    }
    if high >= 0x7ff00000u {
        return f64_of_words(high >> 31u, high | 0x7ff00000u);
    }
    // The mantissa is between sqrt(1/2) and sqrt(2).
    let exponent = (i32(high) - 0x3fe6a09e) >> 20u;
    let mantissa = f64_of_words(u32(bits), high - (bitcast<u32>(exponent) << 20u));
    let ratio = (mantissa - 1.0lf) / (mantissa + 1.0lf);
    var sum = 0.0lf;
    for (var k = 23; k > 0; k -= 2) {
        sum = 1.0lf / f64(k) + sum * ratio * ratio;
    }
    return f64(exponent - select(0, 64, is_tiny)) * 0.6931471805599453lf + 2.0lf * ratio * sum;
}

// `x` must not be NaN.
//cuda: return ::tanh(x);
fn f64_tanh(x: f64) -> f64 {
    let square = x * x;
    if square < 1e-4lf {
        // Avoids the cancellation in `1 - exponential`.
        return x * (1.0lf - square * (1.0lf / 3.0lf - square * (2.0lf / 15.0lf - square * 17.0lf / 315.0lf)));
    }
    let exponential = f64_exp(-2.0lf * abs(x));
    return select(1.0lf, -1.0lf, x < 0.0lf) * (1.0lf - exponential) / (1.0lf + exponential);
}

{% if target == "portable" %}
// Splits a finite `x` into a 62-bit significand (xy) and a biased exponent (z).
fn f64_parts(x: vec2u) -> vec3u {
    let exponent = (x.y >> 20u) & 0x7ffu;
    return vec3u(wide_shift_left(vec2u(x.x, (x.y & 0xfffffu) | (min(exponent, 1u) << 20u)), 9u), max(exponent, 1u));
}

// Aligns `parts` to a larger `exponent`, as a signed integer that is rounded to odd.
fn f64_term(parts: vec3u, exponent: u32, sign: u32) -> vec2u {
    let shift = min(exponent - parts.z, 63u);
    let truncated = wide_shift_right(parts.xy, shift);
    return wide_negate_if(truncated | vec2u(u32(any(wide_shift_left(truncated, shift) != parts.xy)), 0u), sign >= 0x80000000u);
}

fn f64_affine(start: vec2u, step: vec2u, n: u32) -> vec2u {
    let base = f64_parts(start);
    let factor = f64_parts(step);
    let zeros = countLeadingZeros(n) % 32u;
    let low = multiply_words(factor.x, n << zeros);
    let high = wide_add(multiply_words(factor.y, n << zeros), vec2u(low.y, 0u)) | vec2u(u32(low.x != 0u), 0u);
    let product = vec3u(high, select(factor.z + 32u - zeros, 0u, n == 0u));
    let exponent = max(base.z, product.z);
    let sum = f64_from_i64(wide_add(f64_term(base, exponent, start.y), f64_term(product, exponent, step.y)));
    let is_tiny = (sum.y == 0u) | (((sum.y >> 20u) & 0x7ffu) + exponent <= 1084u);
    return select(sum + vec2u(0u, (exponent - 1084u) << 20u), vec2u(), is_tiny);
}
{% else %}
fn f64_affine(start: vec2u, step: vec2u, n: u32) -> vec2u {
    return wide_from_u64(bitcast<u64>(fma(f64(n), f64_of_words(step.x, step.y), f64_of_words(start.x, start.y))));
}
{% endif %}
