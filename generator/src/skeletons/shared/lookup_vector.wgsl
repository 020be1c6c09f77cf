{# The hook returns a vector with one coordinate for each axis. #}
fn find_offset(element: Element) -> u32 {
    let coordinates: vec{{ lookup.axis_count }}u = {{ lookup.call }};
    var offset = element.{{ indexed.name }};
    var is_valid = true;
    for (var axis = 0u; axis < {{ lookup.axis_count }}u; axis++) {
        is_valid &= coordinates[axis] < params.lookup.axes[axis].size;
        offset += coordinates[axis] * params.lookup.axes[axis].stride;
    }
    {% if error_binding %}
    if !is_valid {
        for (var axis = 0u; axis < {{ lookup.axis_count }}u; axis++) {
            check_index(vec2u(coordinates[axis], 0u), params.lookup.axes[axis].size);
        }
    }
    {% endif %}
    return select(INVALID_OFFSET, offset, is_valid);
}
