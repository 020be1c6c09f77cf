{# The accessors of a list of input tensors: a pointer table on CUDA, and consecutive bindings elsewhere. #}
{% set tensor = {"name": name, "width": width, "dtype": dtype, "is_raw": is_raw} %}

{% if is_table %}
@group(0) @binding({{ binding }}) var<uniform> {{ name }}_table: array<vec4u, {{ list }}>;

//cuda: return get_list_tensor({{ name }}_table[item]).at<const vec4u>(i);
fn {{ name }}_words(item: u32, i: u32) -> vec4u {
    return {{ name }}_table[item];
}

//cuda: return get_list_tensor({{ name }}_table[item]).at<const u32>(i);
fn {{ name }}_word(item: u32, i: u32) -> u32 {
    return {{ name }}_table[item].x;
}

//cuda: return get_list_tensor({{ name }}_table[item]).at<const {% if width == 8 %}vec2u{% else %}u{{ 8 * width }}{% endif %}>(i);
fn {{ name }}_bits(item: u32, i: u32) -> {{ raw }} {
    return {{ raw }}({{ name }}_table[item].x);
}
{% else %}
{% for item in range(end=list) %}
@group(0) @binding({{ binding + item }}) var<storage, read> {{ name }}_data{{ item }}: array<vec4u>;
{% endfor %}

{% for unit in ["words", "word"] %}
fn {{ name }}_{{ unit }}(item: u32, i: u32) -> {{ "vec4u" if unit == "words" else "u32" }} {
    switch item {
        {% for item in range(end=list) %}
        {% if loop.last %}default{% else %}case {{ item }}u{% endif %} { return {{ name }}_data{{ item }}{{ "[i]" if unit == "words" else "[i / 4u][i % 4u]" }}; }
        {% endfor %}
    }
}
{% endfor %}

fn {{ name }}_bits(item: u32, i: u32) -> {{ raw }} {
    {% if width == 8 %}
    let pairs = {{ name }}_words(item, i / 2u);
    return select(pairs.xy, pairs.zw, i % 2u == 1u);
    {% elif width == 4 %}
    return {{ name }}_word(item, i);
    {% else %}
    return {{ <extract_from_word tensor={tensor} word={name ~ "_word(item, i / " ~ (4 // width) ~ "u)"}/> }};
    {% endif %}
}
{% endif %}

fn {{ name }}_load(item: u32, i: u32) -> {{ dtype }} {
    {% if length_index is not none %}
    let is_valid_item = opsmith_can_load(item, {{ list }}u);
    let is_valid_index = opsmith_can_load(i, opsmith_get_length({{ length_index }}u + min(item, {{ list - 1 }}u)));
    return {{ <decode tensor={tensor} bits={"select(" ~ raw ~ "(), " ~ name ~ "_bits(item, i), is_valid_item & is_valid_index)"}/> }};
    {% else %}
    return {{ <decode tensor={tensor} bits={name ~ "_bits(item, i)"}/> }};
    {% endif %}
}
