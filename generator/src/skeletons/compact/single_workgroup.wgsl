// {{ entry.doc }}
{{ <team_entry_point name={entry.name} threads="WORKGROUP_SIZE" target={target}/> }}
    let count = flag_tile(group, thread);
    if thread == 0u {
        tile_counts[0] = count;
    }
    write_tile(group, 0u, count, thread);
}
