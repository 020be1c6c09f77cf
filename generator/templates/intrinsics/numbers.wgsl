{# Dtype conversions. They use bit operations, since shader compilers do not preserve NaNs, subnormals and rounding.
   A 64-bit pattern is a `vec2u` with its low word in `x`. #}

// Drops the lowest `count` bits, rounding to nearest even.
fn round_off(bits: u32, count: u32) -> u32 {
    let truncated = bits >> count;
    let half = 1u << (count - 1u);
    return truncated + u32((bits & (2u * half - 1u)) + (truncated & 1u) > half);
}

// Drops the lowest `count` bits, rounding to odd, which avoids double rounding errors.
fn round_to_odd(bits: u32, count: u32) -> u32 {
    return (bits >> count) | u32((bits << (32u - count)) != 0u);
}

// Encodes a finite `abs(x)` in a narrower float format, without saturating.
fn narrow_magnitude(x: f32, mantissa_bits: u32, bias: u32) -> u32 {
    let min_exponent = (128u - bias) << 23u;
    let exponent = clamp(bitcast<u32>(x) & 0x7f800000u, min_exponent, (129u + bias) << 23u);
    // Adding a power of two with the narrow format's ULP rounds `x`.
    let magic = exponent + ((23u - mantissa_bits) << 23u);
    return bitcast<u32>(abs(x) + bitcast<f32>(magic)) - magic + ((exponent - min_exponent) >> (23u - mantissa_bits));
}

// Converts a finite magnitude in a narrower float format to `f32` bits.
fn widen_magnitude(magnitude: u32, mantissa_bits: u32, bias: u32) -> u32 {
    let subnormal = bitcast<u32>(f32(magnitude) * bitcast<f32>((128u - bias - mantissa_bits) << 23u));
    let normal = (magnitude << (23u - mantissa_bits)) + ((127u - bias) << 23u);
    return select(normal, subnormal, (magnitude >> mantissa_bits) == 0u);
}

//cuda: f32 x;
//cuda: asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(u16(bits)));
//cuda: return x;
fn f32_from_f16(bits: u32) -> f32 {
    let magnitude = bits & 0x7fffu;
    let wide = select(widen_magnitude(magnitude, 10u, 15u), (magnitude << 13u) | 0x7f800000u, magnitude >= 0x7c00u);
    return bitcast<f32>(wide | ((bits & 0x8000u) << 16u));
}

//cuda: u16 bits;
//cuda: asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
//cuda: return bits;
fn f16_from_f32(x: f32) -> u32 {
    let bits = bitcast<u32>(x);
    let magnitude = select(min(narrow_magnitude(x, 10u, 15u), 0x7c00u), 0x7e00u, (bits << 1u) > 0xff000000u);
    return magnitude | ((bits >> 16u) & 0x8000u);
}

// For arithmetic only: may flush subnormals.
fn unpack_f16(bits: u32) -> f32 {
    return {{ "f32_from_f16(bits)" if target == "cuda" else "unpack2x16float(bits).x" }};
}

fn f32_from_bf16(bits: u32) -> f32 {
    return bitcast<f32>(bits << 16u);
}

//cuda: #if __CUDA_ARCH__ >= 800
//cuda: u16 bits;
//cuda: asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
//cuda: return bits;
//cuda: #else
//cuda: return x != x ? 0x7fc0u : (__float_as_uint(x) + 0x7fffu + (__float_as_uint(x) >> 16 & 1u)) >> 16;
//cuda: #endif
fn bf16_from_f32(x: f32) -> u32 {
    let bits = bitcast<u32>(x);
    return select((bits + 0x7fffu + ((bits >> 16u) & 1u)) >> 16u, 0x7fc0u, (bits << 1u) > 0xff000000u);
}

fn f32_from_f8e4m3(bits: u32) -> f32 {
    let magnitude = bits & 0x7fu;
    return bitcast<f32>(select(widen_magnitude(magnitude, 3u, 7u), 0x7fc00000u, magnitude == 0x7fu) | ((bits & 0x80u) << 24u));
}

fn f8e4m3_from_f32(x: f32) -> u32 {
    let bits = bitcast<u32>(x);
    return select(min(narrow_magnitude(x, 3u, 7u), 0x7eu), 0x7fu, (bits << 1u) > 0xff000000u) | ((bits >> 24u) & 0x80u);
}

fn f32_from_f8e5m2(bits: u32) -> f32 {
    return f32_from_f16(bits << 8u);
}

fn f8e5m2_from_f32(x: f32) -> u32 {
    let bits = bitcast<u32>(x);
    let special = select(0x7cu, 0x7eu, (bits << 9u) != 0u);
    return select(min(narrow_magnitude(x, 2u, 15u), 0x7bu), special, (bits << 1u) >= 0xff000000u) | ((bits >> 24u) & 0x80u);
}

fn f32_from_i64(x: vec2u, to_odd: bool) -> f32 {
    let magnitude = wide_negate_if(x, x.y >= 0x80000000u);
    let zeros = wide_leading_zeros(magnitude);
    let aligned = wide_shift_left(magnitude, zeros % 64u);
    let top = aligned.y | u32(aligned.x != 0u);
    let bits = ((189u - zeros) << 23u) + select(round_off(top, 8u), round_to_odd(top, 8u), to_odd);
    return bitcast<f32>(select(bits, 0u, zeros == 64u) | (x.y & 0x80000000u));
}

fn f32_from_f64(x: vec2u, to_odd: bool) -> f32 {
    let exponent = (x.y >> 20u) & 0x7ffu;
    let top = 0x80000000u | (x.y << 11u) | (x.x >> 21u) | u32((x.x << 11u) != 0u);
    var bits = ((exponent - 897u) << 23u) + select(round_off(top, 8u), round_to_odd(top, 8u), to_odd);
    if exponent == 0x7ffu {
        bits = select(0x7f800000u, 0x7fc00000u, top != 0x80000000u);
    } else if exponent > 1150u {
        bits = select(0x7f800000u, 0x7f7fffffu, to_odd);
    } else if exponent < 897u {
        let subnormal = round_to_odd(top, min(903u - exponent, 31u));
        bits = select(select(round_off(subnormal, 2u), round_to_odd(subnormal, 2u), to_odd), 0u, exponent < 873u);
    }
    return bitcast<f32>(bits | (x.y & 0x80000000u));
}

fn f64_from_f32(x: f32) -> vec2u {
    let bits = bitcast<u32>(x);
    let shift = max(countLeadingZeros(bits & 0x7fffffffu), 8u) - 8u;
    let normal = (bits & 0x7fffffffu) << shift;
    let rebias = select(896u - shift, 1792u, normal >= 0x7f800000u);
    let high = select((normal >> 3u) + (rebias << 20u), 0u, normal == 0u);
    return vec2u(normal << 29u, high | (bits & 0x80000000u));
}

fn f64_from_i64(x: vec2u) -> vec2u {
    let magnitude = wide_negate_if(x, x.y >= 0x80000000u);
    let zeros = wide_leading_zeros(magnitude);
    let aligned = wide_shift_left(magnitude, zeros % 64u);
    let truncated = wide_shift_right(aligned, 11u);
    let rounds_up = (aligned.x & 0x7ffu) + (truncated.x & 1u) > 0x400u;
    let bits = wide_add(truncated, vec2u(u32(rounds_up), ((1085u - zeros) << 20u) | (x.y & 0x80000000u)));
    return select(bits, vec2u(), zeros == 64u);
}

// Truncates and saturates. Returns 0 for NaN.
fn i64_from_f64(x: vec2u) -> vec2u {
    let exponent = (x.y >> 20u) & 0x7ffu;
    let is_negative = x.y >= 0x80000000u;
    if exponent < 1023u || wide_less(vec2u(0u, 0x7ff00000u), vec2u(x.x, x.y & 0x7fffffffu)) {
        return vec2u();
    }
    if exponent > 1085u {
        return select(vec2u(0xffffffffu, 0x7fffffffu), vec2u(0u, 0x80000000u), is_negative);
    }
    let aligned = vec2u(x.x << 11u, 0x80000000u | (x.y << 11u) | (x.x >> 21u));
    return wide_negate_if(wide_shift_right(aligned, 1086u - exponent), is_negative);
}

// Truncates and saturates to `-min_magnitude..=max_value`. Returns 0 for NaN.
fn integer_from_f32(x: f32, min_magnitude: u32, max_value: u32) -> u32 {
    let bits = bitcast<u32>(x);
    let saturated = select(0xffffffffu, 0u, (bits << 1u) > 0xff000000u);
    let magnitude = select(u32(abs(x)), saturated, (bits << 1u) >= 0x9f000000u);
    return select(min(magnitude, max_value), 0u - min(magnitude, min_magnitude), bits >= 0x80000000u);
}

fn integer_from_f64(x: vec2u, min_magnitude: u32, max_value: u32) -> u32 {
    let is_negative = x.y >= 0x80000000u;
    let wide = wide_negate_if(i64_from_f64(x), is_negative);
    let magnitude = select(wide.x, 0xffffffffu, wide.y != 0u);
    return select(min(magnitude, max_value), 0u - min(magnitude, min_magnitude), is_negative);
}
