{{ <skeleton_entry_point entry={entry} threads="WORKGROUP_SIZE"/> }}
    let first = (group * WORKGROUP_SIZE + thread) * VECTOR_WIDTH;
    if first >= params.space.len {
        return;
    }
    let batch = load_aligned_batch(locate(first));
    var vector: {{ <vector_type tensor={indexed} width={vector_width}/> }};
    for (var k = 0u; k < {{ vector_width }}u; k++) {
        let element = unpack_element(batch, k);
        {{ <set_element tensor={indexed} vector="vector" bits={<encode tensor={indexed} value={calls.apply}/>}/> }}
    }
    let offset = find_offset(unpack_element(batch, 0u));
    if offset != INVALID_OFFSET {
        {{ indexed.name }}_store{{ vector_width }}(offset / VECTOR_WIDTH, vector);
    }
    {{ report_call }}
}
