{# 64-bit integer arithmetic on a `vec2u` with the low word in `x`. #}

// A struct, since `a + b` on vectors would drop the carry.
struct Int64 {
    low: u32,
    high: u32,
}

fn wide_add(a: vec2u, b: vec2u) -> vec2u {
    let low = a.x + b.x;
    return vec2u(low, a.y + b.y + u32(low < a.x));
}

fn wide_multiply(a: vec2u, b: vec2u) -> vec2u {
    return vec2u(a.x * b.x, multiply_high(a.x, b.x) + a.x * b.y + a.y * b.x);
}

fn wide_less(a: vec2u, b: vec2u) -> bool {
    return (a.y < b.y) | ((a.y == b.y) & (a.x < b.x));
}

fn wide_negate_if(a: vec2u, negate: bool) -> vec2u {
    return select(a, vec2u(0u - a.x, ~a.y + u32(a.x == 0u)), negate);
}

fn wide_shift_left(a: vec2u, shift: u32) -> vec2u {
    let low = a.x << (shift % 32u);
    let high = (a.y << (shift % 32u)) | ((a.x >> 1u) >> (31u - shift % 32u));
    return select(vec2u(low, high), vec2u(0u, low), shift >= 32u);
}

fn wide_shift_right(a: vec2u, shift: u32) -> vec2u {
    let high = a.y >> (shift % 32u);
    return select(vec2u(funnel_shift(a.x, a.y, shift % 32u), high), vec2u(high, 0u), shift >= 32u);
}

fn wide_leading_zeros(a: vec2u) -> u32 {
    return select(countLeadingZeros(a.y), 32u + countLeadingZeros(a.x), a.y == 0u);
}

{% if target == "portable" %}
fn multiply_words(a: u32, b: u32) -> vec2u {
    return vec2u(a * b, multiply_high(a, b));
}
{% else %}
fn wide_from_u64(a: u64) -> vec2u {
    return vec2u(u32(a), u32(a >> 32u));
}

fn wide_to_u64(a: vec2u) -> u64 {
    return (u64(a.y) << 32u) | u64(a.x);
}

fn multiply_words(a: u32, b: u32) -> vec2u {
    return wide_from_u64(u64(a) * u64(b));
}
{% endif %}

// Unsigned division, for `b` in 1..=2^63.
fn wide_divide(a: vec2u, b: vec2u) -> vec2u {
    if (a.y | b.y) == 0u {
        return vec2u(a.x / b.x, 0u);
    }
    {% if target == "portable" %}
    var quotient = a;
    var remainder = vec2u();
    for (var bit = 0u; bit < 64u; bit += 1u) {
        remainder = wide_shift_left(remainder, 1u) | vec2u(quotient.y >> 31u, 0u);
        let quotient_bit = !wide_less(remainder, b);
        remainder = select(remainder, wide_add(remainder, wide_negate_if(b, true)), quotient_bit);
        quotient = wide_shift_left(quotient, 1u) | vec2u(u32(quotient_bit), 0u);
    }
    return quotient;
    {% else %}
    return wide_from_u64(wide_to_u64(a) / wide_to_u64(b));
    {% endif %}
}
