{# The arithmetic helpers of one dtype variable. #}
{% set T = name %}
{% set is_value = representation == "value" %}
{% set is_float = compute.kind == "float" %}

{% if is_value and compute.name != "bool" %}
fn {{ T }}_from_u32(x: u32) -> {{ T }} {
    return {% if compute.name == "i64" %}Int64(x, 0u){% else %}{{ compute.name }}(x){% endif %};
}

fn {{ T }}_add(a: {{ T }}, b: {{ T }}) -> {{ T }} {
{% if compute.name == "i64" %}
    return {{ T }}_decode(wide_add({{ T }}_encode(a), {{ T }}_encode(b)));
{% else %}
    return a + b;
{% endif %}
}

fn {{ T }}_neg(a: {{ T }}) -> {{ T }} {
{% if compute.name == "i64" %}
    return {{ T }}_decode(wide_negate_if({{ T }}_encode(a), true));
{% else %}
    return {% if compute.kind == "unsigned" %}0u - a{% else %}-a{% endif %};
{% endif %}
}

fn {{ T }}_sub(a: {{ T }}, b: {{ T }}) -> {{ T }} {
    return {{ T }}_add(a, {{ T }}_neg(b));
}

fn {{ T }}_abs(a: {{ T }}) -> {{ T }} {
{% if compute.name == "i64" %}
    return {{ T }}_decode(wide_negate_if({{ T }}_encode(a), a.high >= 0x80000000u));
{% else %}
    return {% if compute.kind == "unsigned" %}a{% else %}abs(a){% endif %};
{% endif %}
}

{% if compute.name == "f64" %}
{% for function in ["exp", "log", "tanh"] %}
fn {{ T }}_{{ function }}(a: {{ T }}) -> {{ T }} {
    return select(f64_{{ function }}(a), a, {{ T }}_is_nan(a));
}
{% endfor %}
{% elif is_float %}
{% for function in ["exp", "log", "tanh"] %}
fn {{ T }}_{{ function }}(a: {{ T }}) -> {{ T }} {
    {% if target != "cuda" %}
    return opsmith_{{ "coarse_" ~ function if function != "exp" and stored.width < 4 else function ~ "_f32" }}(a);
    {% else %}
    return {{ T ~ "_rough_exp" if function == "exp" and stored.width < 4 else function }}(a);
    {% endif %}
}
{% endfor %}
{% endif %}

fn {{ T }}_mul(a: {{ T }}, b: {{ T }}) -> {{ T }} {
{% if compute.name == "i64" %}
    return {{ T }}_decode(wide_multiply({{ T }}_encode(a), {{ T }}_encode(b)));
{% else %}
    return a * b;
{% endif %}
}

{% if is_float %}
// A fast `exp`. For an `f32` on CUDA it is a few times faster, and its error is about `abs(a)` ULP.
{% if compute.width == 4 %}
//cuda: f32 power;
//cuda: asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(a * 1.44269504f));
//cuda: return power;
{% endif %}
fn {{ T }}_rough_exp(a: {{ T }}) -> {{ T }} {
    return {% if compute.width == 4 %}exp(a){% else %}{{ T }}_exp(a){% endif %};
}

// A fast `log2` of a normal, positive `a`. Near 1, only the absolute error is small.
fn {{ T }}_rough_log2(a: {{ T }}) -> {{ T }} {
    return {% if compute.width == 4 %}log2(a){% else %}{{ T }}_log(a) * 1.4426950408889634lf{% endif %};
}

// Unlike `-inf`, this is safe under a compiler that assumes finite values.
fn {{ T }}_lowest_finite() -> {{ T }} {
    return {{ "-0x1.fffffep127f" if compute.width == 4 else "-1.7976931348623157e308lf" }};
}

fn {{ T }}_nan() -> {{ T }} {
    var bits = vec2u(0x7fffffffu);
    return {{ T }}_from_words(bits);
}
{% elif compute.name == "i64" %}
// Rounds toward negative infinity. The result is unspecified if `b` is 0.
fn {{ T }}_floor_div(a: {{ T }}, b: {{ T }}) -> {{ T }} {
    let is_negative = ((a.high ^ b.high) >= 0x80000000u) & {{ T }}_is_nonzero(a);
    let magnitude = wide_add({{ T }}_encode({{ T }}_abs(a)), select(vec2u(), ~vec2u(), is_negative));
    let quotient = wide_divide(magnitude, {{ T }}_encode({{ T }}_abs(b)));
    return {{ T }}_decode(select(quotient, ~quotient, is_negative));
}

// Returns 0 if `shift` is negative, or at least the bit width.
fn {{ T }}_shift_left(a: {{ T }}, shift: {{ T }}) -> {{ T }} {
    return {{ T }}_decode(select(vec2u(), wide_shift_left({{ T }}_encode(a), shift.low), (shift.high == 0u) & (shift.low < 64u)));
}

fn {{ T }}_shift_right(a: {{ T }}, shift: {{ T }}) -> {{ T }} {
    let sign = vec2u(0u - (a.high >> 31u));
    return {{ T }}_decode(wide_shift_right({{ T }}_encode(a) ^ sign, select(63u, min(shift.low, 63u), shift.high == 0u)) ^ sign);
}
{% else %}
// Rounds toward negative infinity. The result is unspecified if `b` is 0.
fn {{ T }}_floor_div(a: {{ T }}, b: {{ T }}) -> {{ T }} {
    {% if compute.kind == "signed" %}
    let is_negative = ((a ^ b) < 0) & (a != 0);
    let quotient = (u32(abs(a)) - u32(is_negative)) / u32(abs(b));
    return i32(select(quotient, ~quotient, is_negative));
    {% else %}
    return a / b;
    {% endif %}
}

// Returns 0 if `shift` is negative, or at least the bit width.
fn {{ T }}_shift_left(a: {{ T }}, shift: {{ T }}) -> {{ T }} {
    return select({{ T }}(), a << u32(shift), u32(shift) < 32u);
}

fn {{ T }}_shift_right(a: {{ T }}, shift: {{ T }}) -> {{ T }} {
    return (a >> min(u32(shift), 31u)) >> u32(u32(shift) > 31u);
}
{% endif %}
{% endif %}

{% if compute.width == 8 and representation != "width" %}
// Returns `start + n * step`. Floats must be finite. With `as = "bits"` it needs no `f64` support.
fn {{ T }}_affine(start: {{ T }}, step: {{ T }}, n: u32) -> {{ T }} {
    {% if is_float %}
    return {{ T }}_decode(f64_affine({{ T }}_encode(start), {{ T }}_encode(step), n));
    {% else %}
    return {{ T }}_decode(wide_add({{ T }}_encode(start), wide_multiply({{ T }}_encode(step), vec2u(n, 0u))));
    {% endif %}
}
{% endif %}
