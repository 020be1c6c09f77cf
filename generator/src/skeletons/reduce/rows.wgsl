{% set statement = "total = accumulate(total, " ~ <decode tensor={indexed} bits={<get_element tensor={indexed} vector="vectors[q]"/>}/> ~ ", first + k - work.start, first + k);" %}

{{ <skeleton_entry_point entry={entry} threads="STAGE_THREADS"/> }}
    let work = get_partition(group, thread, 0u);
    let stride = VECTOR_WIDTH << params.segments.thread_bits;
    let begin = work.start + work.begin;
    let end = select(0u, work.start + work.end, work.begin < work.end);
    {% if options.has_unmasked_path %}
    // Skipping the mask pays off only if few warps also have partial vectors.
    let is_long = params.segments.len >= 128u * VECTOR_WIDTH;
    {% endif %}
    var total: Accumulator = {{ calls.identity }};
    for (var next = (begin / VECTOR_WIDTH + work.rank) * VECTOR_WIDTH; next < end; next += VECTORS_PER_ITERATION * stride) {
        var vectors: array<{{ <vector_type tensor={indexed} width={vector_width}/> }}, VECTORS_PER_ITERATION>;
        for (var q = 0u; q < VECTORS_PER_ITERATION; q++) {
            vectors[q] = {{ indexed.name }}_load{{ vector_width }}(min(next + q * stride, end - 1u) / VECTOR_WIDTH);
        }
        for (var q = 0u; q < VECTORS_PER_ITERATION; q++) {
            let first = next + q * stride;
            let mask = get_range_mask(clip_vector(first, begin, end));
            {% if options.has_unmasked_path %}
            if is_long & (mask == {{ 2 ** vector_width - 1 }}u) {
                for (var k = 0u; k < {{ vector_width }}u; k++) {
                    {{ statement }}
                }
            } else {% endif %}if mask != 0u {
                for (var k = 0u; k < {{ vector_width }}u; k++) {
                    if (mask & (1u << k)) != 0u {
                        {{ statement }}
                    }
                }
            }
        }
    }
    write_result(total, work, 0u, thread);
    {{ report_call }}
}
