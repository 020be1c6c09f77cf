{# Replaces `vectorized.wgsl` for a sum of `f32`, which CUDA can add four at a time. #}
{{ <skeleton_entry_point entry={entry} threads="WORKGROUP_SIZE"/> }}
    let first = (group * WORKGROUP_SIZE + thread) * VECTOR_WIDTH;
    if first >= params.space.len {
        return;
    }
    let batch = load_aligned_batch(locate(first));
    var values: array<f32, 4>;
    for (var k = 0u; k < 4u; k++) {
        let element = unpack_element(batch, k);
        values[k] = {{ calls.apply }};
    }
    let offset = find_offset(unpack_element(batch, 0u));
    if offset != INVALID_OFFSET {
        add_vector(offset / VECTOR_WIDTH, values);
    }
    {{ report_call }}
}
