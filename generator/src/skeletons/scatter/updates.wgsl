{# Runs `statement` on each valid update of the workgroup's positions, which start at `begin`. #}
{% component for_each_update(statement) %}
    let end = min(begin + params.lookup.positions_per_workgroup, params.space.len);
    for (var first = begin; first < end; first += ITEMS_PER_THREAD * STAGE_THREADS) {
        let updates = load_updates(first + thread + vec4u(0u, 1u, 2u, 3u) * STAGE_THREADS, end);
        for (var k = 0u; k < 4u; k++) {
            let update = updates[k];
            if update.offset != INVALID_OFFSET {
                {{ statement }}
            }
            reconverge();
        }
    }
{% endcomponent %}

// A value, and the offset of its destination element.
struct Update {
    offset: u32,
    value: {{ indexed.dtype }},
}

// Loads all four before it uses any, so that the loads overlap. A position from `end` on gives an invalid offset.
fn load_updates(positions: vec4u, end: u32) -> array<Update, 4> {
    var cursors: array<Cursor, 4>;
    for (var k = 0u; k < 4u; k++) {
        cursors[k] = locate(min(positions[k], end - 1u));
    }
    let elements = array(load_element(cursors[0]), load_element(cursors[1]), load_element(cursors[2]), load_element(cursors[3]));
    let offsets = find_offsets(elements);
    var updates: array<Update, 4>;
    for (var k = 0u; k < 4u; k++) {
        let element = elements[k];
        updates[k] = Update(select(INVALID_OFFSET, offsets[k], positions[k] < end), {{ calls.apply }});
    }
    return updates;
}
