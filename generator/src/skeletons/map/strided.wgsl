{{ <skeleton_entry_point entry={entry} threads="WORKGROUP_SIZE"/> }}
    let first = get_first_position(group, thread, WORKGROUP_SIZE, VECTOR_WIDTH);
    if first < params.space.len {
        write_outputs(first, load_batch(first));
    }
}
