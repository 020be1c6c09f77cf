{# Replaces `elements.wgsl` for index tuples. #}
{% set out = outputs[0] %}

// Consecutive threads read consecutive tuples, and exchange the fetched values here to store four each.
var<workgroup> fetched: array<{{ indexed.raw }}, BATCH_LEN * WORKGROUP_SIZE>;

{{ <skeleton_entry_point entry={entry} threads="WORKGROUP_SIZE"/> }}
    var elements: array<Element, 4>;
    for (var k = 0u; k < 4u; k++) {
        let first = get_first_position(group, (k * WORKGROUP_SIZE + thread) / BATCH_LEN, WORKGROUP_SIZE, BATCH_LEN);
        elements[k] = load_element(locate(min(first + thread % BATCH_LEN, params.space.len - 1u)));
    }
    let offsets = find_offsets(elements);
    for (var k = 0u; k < 4u; k++) {
        fetched[k * WORKGROUP_SIZE + thread] = fetch(offsets[k]);
    }
    workgroupBarrier();
    let first = get_first_position(group, thread, WORKGROUP_SIZE, BATCH_LEN);
    if first < params.space.len {
        var words: {{ <vector_type tensor={out} width={4}/> }};
        for (var k = 0u; k < 4u; k++) {
            {{ <set_element tensor={out} vector="words" bits="fetched[BATCH_LEN * thread + k]"/> }}
        }
        {{ out.name }}_store4(first / BATCH_LEN, words);
    }
    {{ report_call }}
}
