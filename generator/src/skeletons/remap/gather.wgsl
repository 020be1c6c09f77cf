{# Reads four source elements, and packs the results. #}
{% set out = outputs[0] %}

{% component gather_vec4(indexed, out, fetch_call, apply_call) %}
    let offsets = find_offsets(elements);
    var words: {{ <vector_type tensor={out} width={4}/> }};
    for (var k = 0u; k < 4u; k++) {
        let bits = {{ fetch_call }};
        {% if apply_call %}
        let element = elements[k];
        let source_value = {{ <decode tensor={indexed} bits="bits"/> }};
        let result: {{ out.dtype }} = {{ apply_call }};
        {{ <set_element tensor={out} vector="words" bits={<encode tensor={out} value="result"/>}/> }}
        {% else %}
        {{ <set_element tensor={out} vector="words" bits="bits"/> }}
        {% endif %}
    }
    return words;
{% endcomponent %}

// Offset 0 exists in every buffer, so an invalid offset needs no branch.
fn fetch(offset: u32) -> {{ indexed.raw }} {
    let bits = {{ indexed.name }}_bits(select(offset, 0u, offset == INVALID_OFFSET));
    return {% if fill %}select(bits, {{ fill }}, offset == INVALID_OFFSET){% else %}bits{% endif %};
}

fn unpack_batch(batch: Batch) -> array<Element, 4> {
    return array(unpack_element(batch, 0u), unpack_element(batch, 1u), unpack_element(batch, 2u), unpack_element(batch, 3u));
}

fn gather_batch(elements: array<Element, 4>) -> {{ <vector_type tensor={out} width={4}/> }} {
    {{ <gather_vec4 indexed={indexed} out={out} fetch_call="fetch(offsets[k])" apply_call={calls.apply or ""}/> }}
}
