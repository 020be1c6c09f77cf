{# The declarations and accessors of one binding. A binding may be declared with several types, provided that no entry
   point uses two of them. `width` is the element size in bytes, and `vector_width` the number of elements in a vector. #}
{% set tensor = {"name": name, "width": width, "dtype": dtype, "is_raw": is_raw} %}
{% set attributes = "@group(0) @binding(" ~ binding ~ ")" %}
{% set elements_per_word = 4 // width %}
{% set is_checked = length_index is not none %}
{% set length = "opsmith_get_length(" ~ (length_index or 0) ~ "u)" %}

{% if role == "atomic" or role == "counts" %}
{{ attributes }} var<storage, read_write> {{ name }}_cells: array<atomic<u32>>;

{% if is_checked %}
fn opsmith_check_{{ name }}_index(i: u32) -> u32 {
    return select({{ length }}, i, opsmith_can_store(i, {{ length }}));
}
{% endif %}

{% elif role == "in" or role == "source" %}
{{ attributes }} var<storage, read> {{ name }}_data: array<vec4u>;

//cuda: return {{ name }}_data.at<const u32>(i);
fn {{ name }}_word(i: u32) -> u32 {
    return {{ name }}_data[i / 4u][i % 4u];
}

//cuda: return {{ name }}_data.at<const vec2u>(i);
fn {{ name }}_pair(i: u32) -> vec2u {
    let pairs = {{ name }}_data[i / 2u];
    return select(pairs.xy, pairs.zw, i % 2u == 1u);
}

{% set load_bits = name ~ "_read" if scalar_bit else name ~ "_bits" %}
{% if width == 8 %}
fn {{ load_bits }}(i: u32) -> vec2u {
    return {{ name }}_pair(i);
}
{% else %}
//cuda: return {{ name }}_data.at<const u{{ 8 * width }}>(i);
fn {{ load_bits }}(i: u32) -> u32 {
    {% if width == 4 %}
    return {{ name }}_data[i / 4u][i % 4u];
    {% else %}
    return {{ <extract_from_word tensor={tensor} word={name ~ "_word(i / " ~ elements_per_word ~ "u)"}/> }};
    {% endif %}
}
{% endif %}

{{ attributes }} var<storage, read> {{ name }}_singles: array<{{ raw }}>;

// A scalar load. An entry point must not mix it with this tensor's other accessors.
{% if width < 4 %}
//cuda: return {{ name }}_singles.at<const u{{ 8 * width }}>(i);
{% endif %}
fn {{ name }}_single(i: u32) -> {{ raw }} {
    return {% if width < 4 %}{{ <extract_from_word tensor={tensor} word={name ~ "_singles[i / " ~ elements_per_word ~ "u]"}/> }}{% else %}{{ name }}_singles[i]{% endif %};
}

{% if scalar_bit %}
fn {{ name }}_bits(i: u32) -> {{ raw }} {
    if (params.space.scalar_mask & {{ scalar_bit }}u) != 0u {
        return params.{{ scalar_field }}{% if width < 8 %}.x{% endif %};
    }
    return {{ load_bits }}(i);
}
{% endif %}

{% for vector_width in vector_widths %}
{% set word_count = vector_width * width // 4 %}
{% set Vector = "array<u32, " ~ word_count ~ ">" %}
{# Loads vector `i`. #}
fn {{ name }}_load{{ vector_width }}(i: u32) -> {{ Vector }} {
    {% if word_count == 1 %}
    return array({{ name }}_word(i));
    {% elif word_count == 2 %}
    let v = {{ name }}_pair(i);
    return array(v.x, v.y);
    {% elif word_count == 4 %}
    let v = {{ name }}_data[i];
    return array(v.x, v.y, v.z, v.w);
    {% else %}
    var vector: {{ Vector }};
    for (var chunk = 0u; chunk < {{ word_count // 4 }}u; chunk++) {
        let v = {{ name }}_data[i * {{ word_count // 4 }}u + chunk];
        for (var w = 0u; w < 4u; w++) {
            vector[4u * chunk + w] = v[w];
        }
    }
    return vector;
    {% endif %}
}

{# Loads the vector that starts at element `i`, which must be a multiple of the vector width unless `stride` is 0. #}
// Broadcasts if `stride` is 0.
fn {{ name }}_load_aligned{{ vector_width }}(i: u32, stride: u32) -> {{ Vector }} {
    if stride == 0u {
        let v = {{ name }}_bits(i){% if width == 1 %} * 0x1010101u{% elif width == 2 %} * 0x10001u{% endif %};
        return array({% for w in range(end=word_count) %}v{% if width == 8 %}.{{ "y" if w is odd else "x" }}{% endif %}{% if not loop.last %}, {% endif %}{% endfor %});
    }
    return {{ name }}_load{{ vector_width }}(i / {{ vector_width }}u);
}

{# Loads the elements `i + k * stride`, at any alignment. #}
fn {{ name }}_load_strided{{ vector_width }}(i: u32, stride: u32) -> {{ Vector }} {
    if (stride == 0u) | ((stride == 1u) & (i % {{ vector_width }}u == 0u)) {
        return {{ name }}_load_aligned{{ vector_width }}(i, stride);
    }
    var vector: {{ Vector }};
    {% if width < 4 %}
    if stride == 1u {
        {% if word_count == 4 %}
        return funnel_shift_128({{ name }}_data[i / {{ vector_width }}u], {{ name }}_data[i / {{ vector_width }}u + 1u], i % {{ vector_width }}u * {{ 8 * width }}u);
        {% else %}
        {{ <shift_into tensor={tensor} vector="vector" words={word_count} first="i" last={"(i + " ~ (vector_width - 1) ~ "u)"}/> }}
        return vector;
        {% endif %}
    }
    {% endif %}
    for (var k = 0u; k < {{ vector_width }}u; k++) {
        {{ <set_element tensor={tensor} vector="vector" bits={name ~ "_bits(i + k * stride)"}/> }}
    }
    return vector;
}
{% endfor %}

{% if width < 4 %}
// Loads elements `first..first + 4` with funnel shifts. Those after `last` are unspecified.
fn {{ name }}_quad_from(first: u32, last: u32) -> array<{{ dtype }}, 4> {
    var vector: array<u32, {{ width }}>;
    {{ <shift_into tensor={tensor} vector="vector" words={width} first="first" last="last"/> }}
    {{ <return_quad tensor={tensor}/> }}
}
{% endif %}

// Loads elements `first..first + 4` at any alignment, with indices clamped to `end - 1`.
fn {{ name }}_quad_within(first: u32, end: u32) -> array<{{ dtype }}, 4> {
    if (first % 4u == 0u) & (first + 4u <= end) {
        return {{ name }}_quad(first / 4u);
    }
    var quad: array<{{ dtype }}, 4>;
    for (var k = 0u; k < 4u; k++) {
        quad[k] = {{ name }}_load(min(first + k, end - 1u));
    }
    return quad;
}

{% else %}
{{ attributes }} var<storage, read_write> {{ name }}_cells: array<{% if width < 4 %}atomic<u32>{% else %}{{ raw }}{% endif %}>;

{% if width < 4 %}
//cuda: return {{ name }}_cells.at<u{{ 8 * width }}>(i);
fn {{ name }}_bits(i: u32) -> u32 {
    return {{ <extract_from_word tensor={tensor} word={"atomicLoad(&" ~ name ~ "_cells[i / " ~ elements_per_word ~ "u])"}/> }};
}

// Stores the `mask` bits of word `i`. Other threads may store its other bits.
fn {{ name }}_store_masked(i: u32, bits: u32, mask: u32) {
    var observed = atomicLoad(&{{ name }}_cells[i]);
    while ((observed ^ bits) & mask) != 0u {
        let result = atomicCompareExchangeWeak(&{{ name }}_cells[i], observed, observed ^ ((observed ^ bits) & mask));
        if result.exchanged {
            return;
        }
        observed = result.old_value;
    }
}

//cuda: {{ name }}_cells.at<u{{ 8 * width }}>(i) = bits;
fn {{ name }}_store_bits(i: u32, bits: u32) {
    let shift = i % {{ elements_per_word }}u * {{ 8 * width }}u;
    {{ name }}_store_masked(i / {{ elements_per_word }}u, bits << shift, {% if width == 1 %}0xffu{% else %}0xffffu{% endif %} << shift);
}
{% else %}
fn {{ name }}_bits(i: u32) -> {{ raw }} {
    return {{ name }}_cells[i];
}

fn {{ name }}_store_bits(i: u32, bits: {{ raw }}) {
    {{ name }}_cells[i] = bits;
}
{% endif %}

fn {{ name }}_store(i: u32, value: {{ dtype }}) {
    {% if is_checked %}
    if !opsmith_can_store(i, {{ length }}) {
        return;
    }
    {% endif %}
    {{ name }}_store_bits(i, {{ <encode tensor={tensor} value="value"/> }});
}

{# Unlike a compare-and-swap loop, it does not wait for a result from memory. #}
// No other thread of this launch may access element `i`.
{% if width < 4 %}
//cuda: {{ name }}_cells.at<u{{ 8 * width }}>(i) = bits;
{% endif %}
fn {{ name }}_store_exclusive(i: u32, bits: {{ raw }}) {
    {% if width < 4 %}
    let shift = i % {{ elements_per_word }}u * {{ 8 * width }}u;
    let mask = {% if width == 1 %}0xffu{% else %}0xffffu{% endif %} << shift;
    atomicAnd(&{{ name }}_cells[i / {{ elements_per_word }}u], ~mask);
    atomicOr(&{{ name }}_cells[i / {{ elements_per_word }}u], (bits << shift) & mask);
    {% else %}
    {{ name }}_cells[i] = bits;
    {% endif %}
}

{% for vector_width in vector_widths %}
{% set word_count = vector_width * width // 4 %}
{% set chunk_count = (word_count + 3) // 4 %}
{% set chunk_words = word_count // chunk_count %}
{% set Chunk = "u32" if word_count == 1 else "vec" ~ chunk_words ~ "u" %}
{{ attributes }} var<storage, read_write> {{ name }}_vectors{{ vector_width }}: array<{{ Chunk }}>;

fn {{ name }}_load{{ vector_width }}(i: u32) -> array<u32, {{ word_count }}> {
    {% for chunk in range(end=chunk_count) %}
    let v{{ chunk }} = {{ name }}_vectors{{ vector_width }}[{% if chunk_count > 1 %}{{ chunk_count }}u * i + {{ chunk }}u{% else %}i{% endif %}];
    {% endfor %}
    return array({% for w in range(end=word_count) %}v{{ w // 4 }}{% if word_count > 1 %}[{{ w % 4 }}]{% endif %}{% if not loop.last %}, {% endif %}{% endfor %});
}

fn {{ name }}_store{{ vector_width }}(i: u32, vector: array<u32, {{ word_count }}>) {
    {% for chunk in range(end=chunk_count) %}
    {{ name }}_vectors{{ vector_width }}[{% if chunk_count > 1 %}{{ chunk_count }}u * i + {{ chunk }}u{% else %}i{% endif %}] = {{ Chunk }}({% for w in range(end=chunk_words) %}vector[{{ 4 * chunk + w }}]{% if not loop.last %}, {% endif %}{% endfor %});
    {% endfor %}
}

// Stores elements `low..high` of vector `i`. Other threads may store the others.
//cuda: if (high - low == {{ vector_width }}u) {
//cuda:     using FullVector = array<u32, {{ word_count }}, {{ 4 * chunk_words }}>;
//cuda:     {{ name }}_cells.at<FullVector>(i) = bitcast<FullVector>(vector);
//cuda:     return;
//cuda: }
//cuda: #pragma unroll
//cuda: for (u32 k = 0u; k < {{ vector_width }}u; k++) {
//cuda:     if (k >= low && k < high) {{ name }}_cells.at<{% if width == 8 %}vec2u{% else %}u{{ 8 * width }}{% endif %}>(i * {{ vector_width }}u + k) = {% if width == 8 %}{vector[2u * k], vector[2u * k + 1u]}{% else %}{{ <get_element tensor={tensor} vector="vector"/> }}{% endif %};
//cuda: }
fn {{ name }}_store_partial{{ vector_width }}(i: u32, vector: array<u32, {{ word_count }}>, low: u32, high: u32) {
    {% if width >= 4 %}
    for (var k = 0u; k < {{ vector_width }}u; k++) {
        if (k >= low) & (k < high) {
            {{ name }}_cells[i * {{ vector_width }}u + k] = {{ <get_element tensor={tensor} vector="vector"/> }};
        }
    }
    {% else %}
    for (var w = 0u; w < {{ word_count }}u; w++) {
        let bounds = (clamp(vec2u(low, high), vec2u(w * {{ elements_per_word }}u), vec2u(w * {{ elements_per_word }}u + {{ elements_per_word }}u)) - w * {{ elements_per_word }}u) * {{ 8 * width }}u;
        if bounds.y - bounds.x == 32u {
            atomicStore(&{{ name }}_cells[i * {{ word_count }}u + w], vector[w]);
        } else if bounds.y > bounds.x {
            {{ name }}_store_masked(i * {{ word_count }}u + w, vector[w], ((1u << (bounds.y - bounds.x)) - 1u) << bounds.x);
        }
    }
    {% endif %}
}

// Stores the first `count` elements of `vector` at element `i`, at any alignment.
fn {{ name }}_store_unaligned{{ vector_width }}(i: u32, vector: array<u32, {{ word_count }}>, count: u32) {
    if i % {{ vector_width }}u == 0u {
        {{ name }}_store_partial{{ vector_width }}(i / {{ vector_width }}u, vector, 0u, count);
        return;
    }
    for (var k = 0u; k < {{ vector_width }}u; k++) {
        if k < count {
            {{ name }}_store_exclusive(i + k, {{ <get_element tensor={tensor} vector="vector"/> }});
        }
    }
}
{% endfor %}

fn {{ name }}_store_quad(i: u32, values: array<{{ dtype }}, 4>) {
    {% if is_checked %}
    if !opsmith_can_store(4u * min(i, 0x3fffffffu), {{ length }}) {
        return;
    }
    {% endif %}
    var vector: array<u32, {{ width }}>;
    for (var k = 0u; k < 4u; k++) {
        {{ <set_element tensor={tensor} vector="vector" bits={<encode tensor={tensor} value="values[k]"/>}/> }}
    }
    {{ name }}_store4(i, vector);
}
{% endif %}

{% if role != "atomic" and role != "counts" %}
fn {{ name }}_load(i: u32) -> {{ dtype }} {
    {% set bits = name ~ "_bits(i)" %}
    {% set bits = "select(" ~ raw ~ "(), " ~ bits ~ ", opsmith_can_load(i, " ~ length ~ "))" if is_checked else bits %}
    return {{ <decode tensor={tensor} bits={bits}/> }};
}

// Loads elements `4 * i..4 * i + 4`. Buffer padding keeps the last load in bounds.
fn {{ name }}_quad(i: u32) -> array<{{ dtype }}, 4> {
    {% if is_checked %}
    if !opsmith_can_load(4u * min(i, 0x3fffffffu), {{ length }}) {
        return array<{{ dtype }}, 4>();
    }
    {% endif %}
    let vector = {{ name }}_load4(i);
    {{ <return_quad tensor={tensor}/> }}
}
{% endif %}
