// {{ entry.doc }}
{{ <team_entry_point name={entry.name} threads="WORKGROUP_SIZE" target={target}/> }}
    if group * FLAG_TILE_LEN >= params.space.len {
        return;
    }
    let count = flag_tile(group, thread);
    flags[group * WORKGROUP_SIZE + thread] = atomicLoad(&flag_words[thread]);
    if thread == 0u {
        tile_counts[group] = count;
    }
}
