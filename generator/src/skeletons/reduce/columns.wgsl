{% set width = options.columns_per_thread %}

{{ <skeleton_entry_point entry={entry} threads="STAGE_THREADS"/> }}
    let work = get_partition(group, thread, {{ width }}u);
    let stride = 1u << params.segments.thread_bits;
    var totals = array<Accumulator, {{ width }}>({{ <repeat text={calls.identity} count={width}/> }});
    for (var next = work.begin + work.rank; next < work.end; next += ROWS_PER_ITERATION * stride) {
        var values: array<array<{{ indexed.dtype }}, {{ width }}>, 4>;
        let row_indices = next + vec4u(0u, 1u, 2u, 3u) * stride;
        let offsets = work.start + min(row_indices, vec4u(work.end - 1u)) * params.segments.inner.value;
        if params.segments.inner.value % {{ width }}u == 0u {
            for (var q = 0u; q < 4u; q++) {
                {% if width == 4 %}
                values[q] = {{ indexed.name }}_quad(offsets[q] / 4u);
                {% else %}
                let vector = {{ indexed.name }}_load2(offsets[q] / 2u);
                for (var k = 0u; k < 2u; k++) {
                    values[q][k] = {{ <decode tensor={indexed} bits={<get_element tensor={indexed} vector="vector"/>}/> }};
                }
                {% endif %}
            }
        } else {
            {% if options.shifts_words %}
            for (var q = 0u; q < 4u; q++) {
                values[q] = {{ indexed.name }}_quad_from(offsets[q], offsets[q] + work.width - 1u);
            }
            {% else %}
            for (var i = 0u; i < {{ 4 * width }}u; i++) {
                values[i / {{ width }}u][i % {{ width }}u] = {{ indexed.name }}_load(offsets[i / {{ width }}u] + min(i % {{ width }}u, work.width - 1u));
            }
            {% endif %}
        }
        for (var q = 0u; q < 4u; q++) {
            if row_indices[q] < work.end {
                for (var k = 0u; k < {{ width }}u; k++) {
                    totals[k] = accumulate(totals[k], values[q][k], row_indices[q], offsets[q] + min(k, work.width - 1u));
                }
            }
        }
    }
    for (var k = 0u; k < {{ width }}u; k++) {
        write_result(totals[k], work, k, thread);
    }
    {{ report_call }}
}
