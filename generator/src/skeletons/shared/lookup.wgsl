{# Common code of the `lookup_*.wgsl` templates, each of which defines `find_offset` and `find_offsets`. #}

// The offset of an element whose coordinates are out of bounds.
const INVALID_OFFSET = 0xffffffffu;

fn check_index(index: vec2u, size: u32) -> bool {
    let is_valid = (index.y == 0u) & (index.x < size);
    {% if error_binding %}
    thread_error = select(vec4u({{ error_code }}u, index, size), thread_error, is_valid);
    {% endif %}
    return is_valid;
}
