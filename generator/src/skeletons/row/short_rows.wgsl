{{ <skeleton_entry_point entry={entry} threads="WORKGROUP_SIZE"/> }}
    let segment = group * WORKGROUP_SIZE + thread;
    if segment >= params.segments.count {
        return;
    }
    let first = segment * params.segments.len;
    let cursor = locate(first);
    var elements: array<Element, MAX_SHORT_ROW_LEN>;
    for (var k = 0u; k < MAX_SHORT_ROW_LEN; k++) {
        elements[k] = load_element(advance(cursor, params.space.dims[0].stride_deltas, min(k, params.segments.len - 1u)));
    }
    var total: Accumulator = {{ calls.identity }};
    for (var k = 0u; k < MAX_SHORT_ROW_LEN; k++) {
        total = accumulate(total, elements[k], k, k < params.segments.len);
    }
    let finished = finish_total(total);
    for (var k = 0u; k < MAX_SHORT_ROW_LEN; k++) {
        if k < params.segments.len {
            let result = compute_output(finished, elements[k], k);
            {{ <store_results outputs={outputs} offset="first + k"/> }}
        }
    }
}
