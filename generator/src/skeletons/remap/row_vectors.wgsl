// The vector that starts `back` elements before `offset` in its source row.
fn load_row_vector(offset: u32, back: u32) -> array<u32, 4> {
    let stride = params.space.dims[0].stride_deltas.{{ indexed.name }};
    if offset == INVALID_OFFSET {
        {% if fill %}
        let fill = {{ fill }}{% if indexed.width == 1 %} * 0x1010101u{% elif indexed.width == 2 %} * 0x10001u{% endif %};
        return array({% if indexed.width == 8 %}fill.x, fill.y, fill.x, fill.y{% else %}fill, fill, fill, fill{% endif %});
        {% else %}
        return array<u32, 4>();
        {% endif %}
    }
    return {{ indexed.name }}_load_strided{{ vector_width }}(offset - back * stride, stride);
}

// The output vector at position `first`, whose source is `offset`. After `remaining` elements it continues in the next row.
fn gather_row_vector(first: u32, offset: u32, remaining: u32) -> array<u32, 4> {
    let overhang = VECTOR_WIDTH - min(remaining, VECTOR_WIDTH);
    let head = load_row_vector(offset, overhang);
    if overhang == 0u {
        return head;
    }
    let tail = load_row_vector(find_offset(load_element(locate(select(0u, first + remaining, first + remaining < params.space.len)))), 0u);
    return funnel_shift_128(vec4u(head[0], head[1], head[2], head[3]), vec4u(tail[0], tail[1], tail[2], tail[3]), overhang * {{ 8 * indexed.width }}u);
}

{{ <skeleton_entry_point entry={entry} threads="WORKGROUP_SIZE"/> }}
    var positions: vec2u;
    var remaining: vec2u;
    var elements: array<Element, VECTORS_PER_THREAD>;
    for (var k = 0u; k < VECTORS_PER_THREAD; k++) {
        positions[k] = get_first_position(group, k * WORKGROUP_SIZE + thread, VECTORS_PER_THREAD * WORKGROUP_SIZE, VECTOR_WIDTH);
        let cursor = locate(select(0u, positions[k], positions[k] < params.space.len));
        remaining[k] = params.space.dims[0].size.value - cursor.column;
        elements[k] = load_element(cursor);
    }
    let offsets = vec2u(find_offset(elements[0]), find_offset(elements[1]));
    let vectors = array(gather_row_vector(positions.x, offsets.x, remaining.x), gather_row_vector(positions.y, offsets.y, remaining.y));
    for (var k = 0u; k < VECTORS_PER_THREAD; k++) {
        if positions[k] < params.space.len {
            {{ outputs[0].name }}_store{{ vector_width }}(positions[k] / VECTOR_WIDTH, vectors[k]);
        }
    }
    {{ report_call }}
}
