{{ <skeleton_entry_point entry={entry} threads="STAGE_THREADS"/> }}
    let work = get_partition(group, thread, 0u);
    write_result(reduce_partials(work, 0u, params.partial_count), work, 0u, thread);
    {{ report_call }}
}
