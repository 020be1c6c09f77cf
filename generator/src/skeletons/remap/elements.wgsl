{{ <skeleton_entry_point entry={entry} threads="WORKGROUP_SIZE"/> }}
    let first = get_first_position(group, thread, WORKGROUP_SIZE, BATCH_LEN);
    if first < params.space.len {
        {{ outputs[0].name }}_store4(first / BATCH_LEN, gather_batch(unpack_batch(load_batch(first))));
        {{ report_call }}
    }
}
