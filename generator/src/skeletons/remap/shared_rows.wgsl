{% set out = outputs[0] %}
{% set source_width = 16 // indexed.width %}

var<workgroup> window_vectors: array<vec4u, STAGE_LEN>;

// `window` is the start and the length of the source range that is in shared memory.
fn fetch_from_window(offset: u32, window: vec2u) -> {{ indexed.raw }} {
    let i = offset - window.x;
    if i >= window.y {
        return fetch(offset);
    }
    {% if indexed.width == 8 %}
    return vec2u(window_vectors[i / 2u][i % 2u * 2u], window_vectors[i / 2u][i % 2u * 2u + 1u]);
    {% elif indexed.width == 4 %}
    return window_vectors[i / 4u][i % 4u];
    {% else %}
    return {{ <extract_from_word tensor={indexed} word={"window_vectors[i / " ~ source_width ~ "u][i / " ~ (4 // indexed.width) ~ "u % 4u]"}/> }};
    {% endif %}
}

fn gather_from_window(elements: array<Element, 4>, window: vec2u) -> {{ <vector_type tensor={out} width={4}/> }} {
    {{ <gather_vec4 indexed={indexed} out={out} fetch_call="fetch_from_window(offsets[k], window)" apply_call={calls.apply or ""}/> }}
}

{{ <skeleton_entry_point entry={entry} threads="STAGE_THREADS"/> }}
    let begin = group * params.lookup.positions_per_workgroup;
    if begin >= params.space.len {
        return;
    }
    let start = min(locate(begin).{{ indexed.name }}, params.source_len) / {{ source_width }}u * {{ source_width }}u;
    let window = vec2u(start, min(params.window_len, params.source_len - start));
    for (var first = thread; first * {{ source_width }}u < window.y; first += 4u * STAGE_THREADS) {
        var loaded: array<vec4u, 4>;
        {# All four loads come before the first store, so that they overlap. #}
        {% for statement in ["loaded[k] = " ~ indexed.name ~ "_data[start / " ~ source_width ~ "u + i];", "window_vectors[i] = loaded[k];"] %}
        for (var k = 0u; k < 4u; k++) {
            let i = first + k * STAGE_THREADS;
            if i * {{ source_width }}u < window.y {
                {{ statement }}
            }
        }
        {% endfor %}
    }
    workgroupBarrier();
    let end = min(begin + params.lookup.positions_per_workgroup, params.space.len);
    for (var first = ((begin + 3u) / 4u + thread) * 4u; first < end; first += 4u * STAGE_THREADS) {
        {{ out.name }}_store4(first / 4u, gather_from_window(unpack_batch(load_batch(first)), window));
    }
    {{ report_call }}
}
