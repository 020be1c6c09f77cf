// {{ entry.doc }}
{{ <team_entry_point name={entry.name} threads="WORKGROUP_SIZE" target={target}/> }}
    if group * FLAG_TILE_LEN >= params.space.len {
        return;
    }
    let end = tile_counts[group];
    set_flags(flags[group * WORKGROUP_SIZE + thread], thread);
    let count = count_flags(thread);
    write_tile(group, end - count, count, thread);
}
