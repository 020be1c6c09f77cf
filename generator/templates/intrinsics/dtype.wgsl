{# The type alias of one dtype variable, and its encoding and comparison helpers. #}
{% set T = name %}
{% set is_value = representation == "value" %}
{% set is_wide = compute.width == 8 %}
{% set is_float = compute.kind == "float" %}
{% set shift = 32 - 8 * stored.width %}

{% if not is_value %}
alias {{ T }} = {{ stored.raw }};
{% elif compute.name == "i64" %}
alias {{ T }} = Int64;
{% else %}
alias {{ T }} = {{ compute.name }};
{% endif %}

fn {{ T }}_decode(bits: {{ stored.raw }}) -> {{ T }} {
{% if not is_value or stored.name == "u32" or stored.name == "u8" %}
    return bits;
{% elif stored.name == "bool" %}
    return bits != 0u;
{% elif stored.name == "i64" %}
    return Int64(bits.x, bits.y);
{% elif stored.name == "f64" %}
    return bitcast<f64>((u64(bits.y) << 32u) | u64(bits.x));
{% elif stored.width == 4 %}
    return bitcast<{{ compute.name }}>(bits);
{% elif stored.name == "f16" %}
    return unpack_f16(bits);
{% elif is_float %}
    return f32_from_{{ stored.name }}(bits);
{% else %}
    return bitcast<i32>(bits << {{ shift }}u) >> {{ shift }}u;
{% endif %}
}

fn {{ T }}_encode(x: {{ T }}) -> {{ stored.raw }} {
{% if not is_value or stored.name == "u32" %}
    return x;
{% elif stored.name == "bool" %}
    return u32(x);
{% elif stored.name == "i64" %}
    return vec2u(x.low, x.high);
{% elif stored.name == "f64" %}
    let bits = bitcast<u64>(x);
    return vec2u(u32(bits), u32(bits >> 32u));
{% elif stored.width == 4 %}
    return bitcast<u32>(x);
{% elif is_float %}
    return {{ stored.name }}_from_f32(x);
{% else %}
    return u32(x) & {{ stored.mask }};
{% endif %}
}

{# The bit pattern of `x` in the `compute` format. #}
{% if not is_value or compute.name == "u32" %}
{% set bits = "x" %}
{% elif is_wide or compute.name == "bool" %}
{% set bits = T ~ "_encode(x)" %}
{% else %}
{% set bits = "bitcast<u32>(x)" %}
{% endif %}

// Returns the low and high word of an index. A negative index fails every unsigned bounds check.
fn {{ T }}_index(x: {{ T }}) -> vec2u {
{% if is_wide %}
    return {{ bits }};
{% elif compute.kind == "signed" and compute.width < 4 and representation == "bits" %}
    return vec2u(bitcast<u32>(bitcast<i32>(x << {{ shift }}u) >> {{ shift }}u), 0u);
{% else %}
    return vec2u({{ bits }}, 0u);
{% endif %}
}

// The inverse of `{{ T }}_index`.
fn {{ T }}_from_words(words: vec2u) -> {{ T }} {
{% if is_wide %}
    return {{ T }}_decode(words);
{% elif is_value and compute.name == "bool" %}
    return words.x != 0u;
{% elif is_value and compute.name != "u32" %}
    return bitcast<{{ compute.name }}>(words.x);
{% else %}
    return words.x{% if not is_value and stored.width < 4 %} & {{ stored.mask }}{% endif %};
{% endif %}
}

{% if not is_value %}
{# The components of `transform` are the magnitude mask, the key of zero, the largest non-NaN magnitude, and an XOR mask
   that is all ones for a descending sort. For an 8-byte dtype they describe the high word. #}
// Returns the unsigned sort key of `x`. `transform` encodes the dtype and the sort direction.
fn {{ T }}_ordered(x: {{ T }}, transform: vec4u) -> {{ T }} {
{% if is_wide %}
    let magnitude = vec2u(x.x, x.y & transform.x);
    let key = wide_negate_if(magnitude, x.y != magnitude.y) + vec2u(0u, transform.y);
    let is_nan = (transform.z != 0xffffffffu) & wide_less(vec2u(0u, transform.z), magnitude);
    return select(key, vec2u(0xffffffffu), is_nan) ^ vec2u(transform.w);
{% else %}
    let magnitude = x & transform.x;
    let key = select(transform.y - magnitude, transform.y + magnitude, x == magnitude);
    return (select(key, 0xffffffffu, magnitude > transform.z) ^ transform.w){% if stored.width < 4 %} & {{ stored.mask }}{% endif %};
{% endif %}
}

// Returns an element whose ascending sort key is `key`. Does not support `f64`.
fn {{ T }}_unordered(key: {{ T }}, transform: vec4u) -> {{ T }} {
{% if is_wide %}
    return key - vec2u(0u, transform.y);
{% else %}
    let is_negative_float = (transform.x != 0xffffffffu) & (key < transform.y);
    let bits = select(key - transform.y, 2u * transform.y - key, is_negative_float) & {{ stored.mask }};
    return select(bits, transform.z + 1u, (key == {{ stored.mask }}) & (transform.z != 0xffffffffu));
{% endif %}
}

fn {{ T }}_below(a: {{ T }}, b: {{ T }}) -> bool {
    return {% if is_wide %}wide_less(a, b){% else %}a < b{% endif %};
}
{% endif %}

fn {{ T }}_select(if_false: {{ T }}, if_true: {{ T }}, condition: bool) -> {{ T }} {
{% if is_value and compute.name == "i64" %}
    return Int64(select(if_false.low, if_true.low, condition), select(if_false.high, if_true.high, condition));
{% else %}
    return select(if_false, if_true, condition);
{% endif %}
}

{% if representation != "width" %}
fn {{ T }}_is_nonzero(x: {{ T }}) -> bool {
{% if is_wide %}
    return ({{ bits }}.x | {% if is_float %}({{ bits }}.y << 1u){% else %}{{ bits }}.y{% endif %}) != 0u;
{% elif is_float %}
    return ({{ bits }} & ~{{ compute.sign }}) != 0u;
{% else %}
    return {{ bits }} != 0u;
{% endif %}
}

fn {{ T }}_is_nan(x: {{ T }}) -> bool {
{% if not is_float %}
    return false;
{% elif is_wide %}
    return wide_less(vec2u(0u, {{ compute.infinity }}), {{ bits }} & vec2u(0xffffffffu, 0x7fffffffu));
{% else %}
    return ({{ bits }} & ~{{ compute.sign }}) > {{ compute.infinity }};
{% endif %}
}

// Returns an unsigned sort key: -0.0 equals 0.0, and NaNs sort last.
fn {{ T }}_key(x: {{ T }}) -> {{ compute.raw }} {
{% if is_float and is_wide %}
    let bits = {{ bits }};
    let signed_bits = wide_negate_if(bits & vec2u(0xffffffffu, 0x7fffffffu), bits.y >= 0x80000000u);
    return select(signed_bits ^ vec2u(0u, 0x80000000u), vec2u(0xffffffffu), {{ T }}_is_nan(x));
{% elif is_float %}
    let magnitude = {{ bits }} & ~{{ compute.sign }};
    let key = select({{ compute.sign }} - magnitude, {{ compute.sign }} + magnitude, {{ bits }} == magnitude);
    return select(key, {{ compute.mask }}, magnitude > {{ compute.infinity }});
{% elif is_wide %}
    return {{ bits }} ^ vec2u(0u, 0x80000000u);
{% elif compute.kind == "signed" %}
    return {{ bits }} ^ {{ compute.sign }};
{% elif compute.kind == "bool" %}
    return u32({{ bits }} != 0u);
{% else %}
    return {{ bits }};
{% endif %}
}

{% if not is_value %}
// Reverses the order of values if `condition` is true. A NaN stays a NaN.
fn {{ T }}_mirror_if(x: {{ T }}, condition: bool) -> {{ T }} {
    let flip_mask = select(0u, {{ stored.sign if is_float else stored.highest if compute.kind == "bool" else stored.mask }}, condition);
    return x ^ {% if is_wide %}vec2u({{ "0u" if is_float else "flip_mask" }}, flip_mask){% else %}flip_mask{% endif %};
}

// A faster, invertible key in IEEE total order: -0.0 < 0.0, and a NaN sorts beyond the infinity of its sign.
{% for function in ["total_key", "from_total_key"] %}
fn {{ T }}_{{ function }}(x: {{ T }}) -> {{ T }} {
{% set is_negative = ("x.y" if is_wide else "x") ~ (" >= " if function == "total_key" else " < ") ~ compute.sign %}
{% if is_float and is_wide %}
    return x ^ select(vec2u(0u, {{ compute.sign }}), vec2u(0xffffffffu), {{ is_negative }});
{% elif is_float %}
    return x ^ select({{ compute.sign }}, {{ compute.mask }}, {{ is_negative }});
{% else %}
    return {{ T }}_key(x);
{% endif %}
}
{% endfor %}
{% endif %}

fn {{ T }}_precedes(a: {{ T }}, b: {{ T }}) -> bool {
{% if is_wide %}
    return wide_less({{ T }}_key(a), {{ T }}_key(b));
{% else %}
    return {{ T }}_key(a) < {{ T }}_key(b);
{% endif %}
}

{% if is_float and not is_wide %}
fn {{ T }}_signed(x: {{ T }}) -> i32 {
    let magnitude = i32({{ bits }} & ~{{ compute.sign }});
    return select(magnitude, -magnitude, {{ bits }} >= {{ compute.sign }});
}
{% endif %}

{# Compares bit patterns, since a driver may flush subnormals. CUDA does not, so it compares floats. #}
// IEEE `a < b`: false if either is NaN.
{% if is_float and is_wide %}
//cuda: return bitcast<f64>(a) < bitcast<f64>(b);
{% elif compute.name == "f32" %}
//cuda: return bitcast<f32>(a) < bitcast<f32>(b);
{% elif compute.name == "bf16" %}
//cuda: return bitcast<f32>(a << 16) < bitcast<f32>(b << 16);
{% endif %}
fn {{ T }}_less(a: {{ T }}, b: {{ T }}) -> bool {
{% if is_float and not is_wide %}
    return ({{ T }}_signed(a) < {{ T }}_signed(b)) & !{{ T }}_is_nan(a) & !{{ T }}_is_nan(b);
{% else %}
    return {{ T }}_precedes(a, b){% if is_float %} & !{{ T }}_is_nan(b){% endif %};
{% endif %}
}

fn {{ T }}_equal(a: {{ T }}, b: {{ T }}) -> bool {
    return all({{ T }}_key(a) == {{ T }}_key(b)){% if is_float %} & !{{ T }}_is_nan(b){% endif %};
}

{% for extreme, operands in {"min": "b, a", "max": "a, b"} %}
fn {{ T }}_{{ extreme }}(a: {{ T }}, b: {{ T }}) -> {{ T }} {
    return {{ T }}_select(a, b, {{ T }}_less({{ operands }}){% if is_float %} | {{ T }}_is_nan(b){% endif %});
}
{% endfor %}

{% for limit in ["lowest", "highest"] %}
fn {{ T }}_{{ limit }}() -> {{ T }} {
    {# A `var`, since WGSL rejects an infinity in a constant expression. #}
{% if is_wide %}
    var bits = vec2u({% if limit == "highest" and not is_float %}0xffffffffu{% else %}0u{% endif %}, {{ stored[limit] }});
{% else %}
    var bits = {{ stored[limit] }};
{% endif %}
    return {{ T }}_decode(bits);
}
{% endfor %}
{% endif %}
