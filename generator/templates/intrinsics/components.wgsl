{# Tera components. A vector is an array of raw words that holds `width` consecutive elements of a tensor. #}

{% component vector_type(tensor, width) -%}
array<u32, {{ width * tensor.width // 4 }}>
{%- endcomponent %}

{# The raw bits of element `k` of `vector`. The caller declares `k`. #}
{% component get_element(tensor, vector) -%}
{% if tensor.width == 8 -%}
vec2u({{ vector }}[2u * k], {{ vector }}[2u * k + 1u])
{%- elif tensor.width == 4 -%}
{{ vector }}[k]
{%- elif tensor.width == 2 -%}
({{ vector }}[k / 2u] >> (k % 2u * 16u)) & 0xffffu
{%- else -%}
({{ vector }}[k / 4u] >> (k % 4u * 8u)) & 0xffu
{%- endif %}
{%- endcomponent %}

{# Sets element `k` of `vector` to `bits`. The element must be zero beforehand. #}
{% component set_element(tensor, vector, bits) %}
{% if tensor.width == 8 %}
    let {{ tensor.name }}_halves = {{ bits }};
    {{ vector }}[2u * k] = {{ tensor.name }}_halves.x;
    {{ vector }}[2u * k + 1u] = {{ tensor.name }}_halves.y;
{% elif tensor.width == 4 %}
    {{ vector }}[k] = {{ bits }};
{% else %}
    {{ vector }}[k / {{ 4 // tensor.width }}u] |= {{ bits }} << (k % {{ 4 // tensor.width }}u * {{ 8 * tensor.width }}u);
{% endif %}
{% endcomponent %}

{# Loads the sub-word elements from index `first` into `vector`. Reads no word past the one that holds element `last`. #}
{% component shift_into(tensor, vector, words, first, last) %}
{% set elements_per_word = 4 // tensor.width %}
    var low = {{ tensor.name }}_word({{ first }} / {{ elements_per_word }}u);
    for (var w = 0u; w < {{ words }}u; w++) {
        let high = {{ tensor.name }}_word(min({{ first }} / {{ elements_per_word }}u + w + 1u, {{ last }} / {{ elements_per_word }}u));
        {{ vector }}[w] = funnel_shift(low, high, {{ first }} % {{ elements_per_word }}u * {{ 8 * tensor.width }}u);
        low = high;
    }
{% endcomponent %}

{% component decode(tensor, bits) -%}
{% if tensor.is_raw %}{{ bits }}{% else %}{{ tensor.dtype }}_decode({{ bits }}){% endif %}
{%- endcomponent %}

{% component encode(tensor, value) -%}
{% if tensor.is_raw %}{{ value }}{% else %}{{ tensor.dtype }}_encode({{ value }}){% endif %}
{%- endcomponent %}

{# Decodes and returns the four elements of the variable `vector`. #}
{% component return_quad(tensor) %}
    var quad: array<{{ tensor.dtype }}, 4>;
    for (var k = 0u; k < 4u; k++) {
        quad[k] = {{ <decode tensor={tensor} bits={<get_element tensor={tensor} vector="vector"/>}/> }};
    }
    return quad;
{% endcomponent %}

{# Declares a zeroed vector `NAME_words` for each output. #}
{% component declare_results(outputs, width) %}
{% for out in outputs %}
    var {{ out.name }}_words: {{ <vector_type tensor={out} width={width}/> }};
{% endfor %}
{% endcomponent %}

{# Evaluates the hook call `call`, and sets element `k` of each output's vector to the result. #}
{% component set_results(outputs, call) %}
    let result{% if outputs | length == 1 %}: {{ outputs[0].dtype }}{% endif %} = {{ call }};
{% for out in outputs %}
    {% set value = "result" if outputs | length == 1 else "result." ~ out.name %}
    {{ <set_element tensor={out} vector={out.name ~ "_words"} bits={<encode tensor={out} value={value}/>}/> }}
{% endfor %}
{% endcomponent %}

{# Stores the variable `result`, a hook's return value, to element `offset` of each output. #}
{% component store_results(outputs, offset) %}
{% for out in outputs %}
    {% set value = "result" if outputs | length == 1 else "result." ~ out.name %}
    {{ out.name }}_store_exclusive({{ offset }}, {{ <encode tensor={out} value={value}/> }});
{% endfor %}
{% endcomponent %}

{# Extracts element `i` of a sub-word dtype from `word`, which must contain it. #}
{% component extract_from_word(tensor, word) -%}
({{ word }} >> (i % {{ 4 // tensor.width }}u * {{ 8 * tensor.width }}u)) & {% if tensor.width == 1 %}0xffu{% else %}0xffffu{% endif %}
{%- endcomponent %}

{# Opens an entry point that defines `group` and `thread`. A large 1-D grid is dispatched as a 2-D grid, whose last row
   may contain excess workgroups. #}
{% component entry_point(name, threads) %}
@compute @workgroup_size({{ threads }})
fn {{ name }}(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let group = id.y * grid.x + id.x;
{% endcomponent %}

{# Like `entry_point`, for a kernel that calls `team_*` helpers. A native shader derives `thread` from the subgroup
   built-ins, since `local_invocation_index` need not follow the subgroup layout. #}
{% component team_entry_point(name, threads, target) %}
{% if target == "native" %}
@compute @workgroup_size({{ threads }})
fn {{ name }}(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_size) subgroup_size: u32,
    @builtin(subgroup_invocation_id) subgroup_lane: u32,
    @builtin(num_subgroups) opsmith_subgroup_count: u32,
    @builtin(local_invocation_index) opsmith_local_index: u32,
) {
    // Before SPIR-V 1.6, subgroups may be partial. A width of 0 selects the shared memory fallback.
    subgroup_width = select(0u, subgroup_size, opsmith_subgroup_count * subgroup_size == u32({{ threads }}));
    let thread = select(subgroup * subgroup_size + subgroup_lane, opsmith_local_index, subgroup_width == 0u);
    let group = id.y * grid.x + id.x;
{% else %}
{{ <entry_point name={name} threads={threads}/> }}
{% endif %}
{% endcomponent %}

{# Opens a skeleton's entry point, with its description from `opsmith-abi` as a comment. #}
{% component skeleton_entry_point(entry, threads) %}
// {{ entry.doc }}
{{ <entry_point name={entry.name} threads={threads}/> }}
{% endcomponent %}

{# The low and high word of the index `value`. `dtype` is its dtype alias, or none for a `u32`. #}
{% component index_words(dtype, value) -%}
{% if dtype %}{{ dtype }}_index({{ value }}){% else %}vec2u({{ value }}, 0u){% endif %}
{%- endcomponent %}

{# `count` copies of `text`, separated by commas. #}
{% component repeat(text, count) -%}
{% for i in range(end=count) %}{{ text }}{% if not loop.last %}, {% endif %}{% endfor %}
{%- endcomponent %}
