{# The hook is called for each index of a tuple, whose length is known only at run time. #}
fn find_offset(element: Element) -> u32 {
    var offset = element.{{ indexed.name }};
    var is_valid = true;
    for (var axis = 0u; axis < params.lookup.tuple_len; axis++) {
        let coordinate = {{ lookup.call }};
        let index = {{ <index_words dtype={lookup.index_dtype} value="coordinate"/> }};
        is_valid &= check_index(index, params.lookup.axes[axis].size);
        offset += index.x * params.lookup.axes[axis].stride;
    }
    return select(INVALID_OFFSET, offset, is_valid);
}

fn find_offsets(elements: array<Element, 4>) -> vec4u {
    var offsets: vec4u;
    var invalid_masks: vec4u;
    for (var k = 0u; k < 4u; k++) {
        offsets[k] = elements[k].{{ indexed.name }};
    }
    // Loads two indices of all four tuples at a time, so that the loads overlap. An odd last index is checked twice.
    for (var pair = 0u; pair < params.lookup.tuple_len; pair += 2u) {
        for (var i = 0u; i < 8u; i++) {
            let element = elements[i / 2u];
            let axis = min(pair + i % 2u, params.lookup.tuple_len - 1u);
            let index = {{ <index_words dtype={lookup.index_dtype} value={lookup.call}/> }};
            invalid_masks[i / 2u] |= select(INVALID_OFFSET, 0u, check_index(index, params.lookup.axes[axis].size));
            offsets[i / 2u] += index.x * params.lookup.axes[pair + i % 2u].stride;
        }
    }
    return offsets | invalid_masks;
}
