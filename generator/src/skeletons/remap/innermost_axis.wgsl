{# Assigning the coordinates from one cursor shows the compiler that only the last one varies within a vector. #}
{% set out = outputs[0] %}
{% set thread_len = options.elements_per_thread %}

{{ <skeleton_entry_point entry={entry} threads="WORKGROUP_SIZE"/> }}
    let first = get_first_position(group, thread, WORKGROUP_SIZE, {{ thread_len }}u);
    if first >= params.space.len {
        return;
    }
    let cursor = locate(first);
    var vector: {{ <vector_type tensor={out} width={thread_len}/> }};
    for (var batch = 0u; batch < {{ thread_len // 4 }}u; batch++) {
        var elements = unpack_batch(load_aligned_batch(advance(cursor, params.space.dims[0].stride_deltas, 4u * batch)));
        for (var k = 0u; k < 4u; k++) {
            elements[k].{{ indexed.name }} = cursor.{{ indexed.name }};
            {% for name in coordinates %}
            elements[k].{{ name }} = cursor.{{ name }}{% if loop.last %} + 4u * batch + k{% endif %};
            {% endfor %}
        }
        let words = gather_batch(elements);
        for (var w = 0u; w < {{ out.width }}u; w++) {
            vector[{{ out.width }}u * batch + w] = words[w];
        }
    }
    {{ out.name }}_store{{ thread_len }}(first / {{ thread_len }}u, vector);
    {{ report_call }}
}
