{{ <skeleton_entry_point entry={entry} threads="WORKGROUP_SIZE"/> }}
    var positions: vec4u;
    for (var k = 0u; k < ITEMS_PER_THREAD; k++) {
        positions[k] = get_first_position(group, k * WORKGROUP_SIZE + thread, ITEMS_PER_THREAD * WORKGROUP_SIZE, 1u);
    }
    let updates = load_updates(positions, params.space.len);
    for (var k = 0u; k < ITEMS_PER_THREAD; k++) {
        let update = updates[k];
        if update.offset != INVALID_OFFSET {
            {{ "write_counted(update, 1u);" if options.is_atomic else "write_update(update.offset, update.value);" }}
        }
        {{ "reconverge();" if options.is_atomic else "" }}
    }
    {{ report_call }}
}
