{{ <skeleton_entry_point entry={entry} threads="STAGE_THREADS"/> }}
    let begin = group * params.lookup.positions_per_workgroup;
    if begin >= params.space.len {
        return;
    }
    // Shared memory starts at a multiple of four elements, which for a sub-word dtype may be before the window.
    let misalignment = group * params.window_len % 4u;
    let start = group * params.window_len - misalignment;
    let slot_count = min(params.window_len + misalignment, params.destination_len - start);
    for (var slot = 4u * thread; slot < slot_count; slot += 4u * STAGE_THREADS) {
        let vector = initial_load4((params.initial_offset + start + slot) / 4u);
        for (var k = 0u; k < 4u; k++) {
            {% if options.is_atomic %}
            atomicStore(&shared_slots[slot + k], {{ <get_element tensor={indexed} vector="vector"/> }});
            {% else %}
            shared_slots[slot + k] = {{ <get_element tensor={indexed} vector="vector"/> }};
            {% endif %}
        }
    }
    workgroupBarrier();
    {{ <for_each_update statement="write_shared(update.offset - start, update.value);"/> }}
    workgroupBarrier();
    for (var slot = 4u * thread; slot < slot_count; slot += 4u * STAGE_THREADS) {
        var vector: {{ <vector_type tensor={indexed} width={4}/> }};
        for (var k = 0u; k < 4u; k++) {
            {% set bits = "(atomicLoad(&shared_slots[slot + k]) & " ~ dtypes[indexed.dtype].stored.mask ~ ")" if options.is_atomic else "shared_slots[slot + k]" %}
            {{ <set_element tensor={indexed} vector="vector" bits={bits}/> }}
        }
        {% if indexed.width < 4 %}
        {{ indexed.name }}_store_partial4((start + slot) / 4u, vector, max(slot, misalignment) - slot, min(slot_count - slot, 4u));
        {% else %}
        {{ indexed.name }}_store4((start + slot) / 4u, vector);
        {% endif %}
    }
    {{ report_call }}
}
