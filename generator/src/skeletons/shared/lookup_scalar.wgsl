{# The hook returns the coordinate along the one axis, as a `u32` or as an index dtype. #}
fn find_offset(element: Element) -> u32 {
    var offset = element.{{ indexed.name }};
    var is_valid = true;
    let coordinate{% if not lookup.index_dtype %}: u32{% endif %} = {{ lookup.call }};
    for (var axis = 0u; axis < {{ lookup.axis_count }}u; axis++) {
        let index = {{ <index_words dtype={lookup.index_dtype} value="coordinate"/> }};
        is_valid &= check_index(index, params.lookup.axes[axis].size);
        offset += index.x * params.lookup.axes[axis].stride;
    }
    return select(INVALID_OFFSET, offset, is_valid);
}
