{{ <skeleton_entry_point entry={entry} threads="WORKGROUP_SIZE"/> }}
    let first = (group * WORKGROUP_SIZE + thread) * VECTOR_WIDTH;
    if first < params.space.len {
        write_outputs(first, load_aligned_batch(locate(first)));
    }
}
