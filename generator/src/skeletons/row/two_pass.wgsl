{# The body of four entry points, which differ in `options`. The reduce pass goes forwards over a thread's elements, and
   the apply pass goes backwards. So the last iteration is still in registers, and the others are likely in the cache. #}
{% set width = options.segments_per_thread %}
{% set segment = "[k]" if options.is_columns else "[0]" %}
{% set coordinate = "indices[q]" if options.is_columns else "indices[q] + k" %}

{{ <skeleton_entry_point entry={entry} threads="STAGE_THREADS"/> }}
    let segments = params.segments;
    // In the apply-only pass, workgroups run in reverse order, so that what the reduce pass read last is still in L2.
    let reversed_group = params.workgroup_count - 1u - min(group, params.workgroup_count - 1u);
    let work = get_partition(select(group, reversed_group, params.phase == APPLY_ONLY), thread, {{ width if options.is_columns else 0 }}u);
    if group >= params.workgroup_count {
        return;
    }
    var totals = array<Accumulator, {{ width }}>({{ <repeat text={calls.identity} count={width}/> }});
    let last_iteration = params.iteration_count - 1u;
    for (var step = select(0u, last_iteration, params.phase == APPLY_ONLY); step <= 2u * last_iteration; step += 1u) {
        let iteration = min(step, 2u * last_iteration - step);
        let vector_indices = work.rank + ((VECTORS_PER_ITERATION * iteration + vec4u(0u, 1u, 2u, 3u)) << vec4u(segments.thread_bits));
        {# For each of the four vectors: its index in the segment, and its position in the iteration space. #}
        {% if options.is_columns %}
        let indices = work.begin + vector_indices;
        let positions = work.start + indices * segments.inner.value;
        {% else %}
        let positions = ((work.start + work.begin) / VECTOR_WIDTH + vector_indices) * VECTOR_WIDTH;
        let indices = positions - work.start;
        {% endif %}
        // The elements of each vector that are this thread's.
        var ranges: array<vec2u, 4>;
        var batches: array<Batch, 4>;
        {% if options.loads_aligned %}
        // All four are located before any is loaded, so that the loads overlap.
        var cursors: array<Cursor, 4>;
        {% endif %}
        for (var q = 0u; q < 4u; q++) {
            {% if options.is_columns %}
            ranges[q].y = select(0u, work.width, indices[q] < work.end);
            {% elif options.has_full_vectors %}
            ranges[q].y = select(0u, VECTOR_WIDTH, indices[q] < work.end);
            {% else %}
            ranges[q] = clip_vector(positions[q], work.start + work.begin, work.start + work.end);
            {% endif %}
            let first = select(0u, positions[q], ranges[q].x < ranges[q].y);
            {{ "cursors[q] = locate(first);" if options.loads_aligned else "batches[q] = load_batch(first);" }}
        }
        {% if options.loads_aligned %}
        for (var q = 0u; q < 4u; q++) {
            batches[q] = load_aligned_batch(cursors[q]);
        }
        {% endif %}
        if (step <= last_iteration) & (params.phase != APPLY_ONLY) {
            for (var q = 0u; q < 4u; q++) {
                if ranges[q].x < ranges[q].y {
                    for (var k = 0u; k < {{ vector_width }}u; k++) {
                        totals{{ segment }} = accumulate(totals{{ segment }}, unpack_element(batches[q], k), {{ coordinate }}, {{ "true" if options.has_full_vectors else "(get_range_mask(ranges[q]) & (1u << k)) != 0u" }});
                    }
                }
            }
        }
        if step == last_iteration {
            for (var k = 0u; k < {{ width }}u; k++) {
                totals[k] = reduce_segment(totals[k], work, k, thread);
            }
            if params.phase == REDUCE_ONLY {
                return;
            }
        }
        if step < last_iteration {
            continue;
        }
        var finished: array<Finished, {{ width }}>;
        for (var k = 0u; k < {{ width }}u; k++) {
            finished[k] = finish_total(totals[k]);
        }
        {% if options.spills_into_next_row %}
        // The next segment's total, for a vector that extends into it. Valid only if this workgroup reduces it too.
        let next_total = finish_total(thread_totals[min(thread - work.rank + (1u << segments.thread_bits), STAGE_THREADS - 1u)]);
        {% endif %}
        {% set stores_full_vectors = options.has_full_vectors or options.spills_into_next_row %}
        for (var q = 0u; q < 4u; q++) {
            if {% if stores_full_vectors %}(ranges[q].x == 0u) & (ranges[q].y > 0u){% else %}ranges[q].x < ranges[q].y{% endif %} {
                {{ <declare_results outputs={outputs} width={vector_width}/> }}
                for (var k = 0u; k < {{ vector_width }}u; k++) {
                    var total = finished{{ segment }};
                    var at = {{ coordinate }};
                    {% if options.spills_into_next_row %}
                    if (k > 0u) & (k >= ranges[q].y) {
                        total = next_total;
                        at -= segments.len;
                    }
                    {% endif %}
                    {{ <set_results outputs={outputs} call="compute_output(total, unpack_element(batches[q], k), at)"/> }}
                }
                {% for out in outputs %}
                {% if stores_full_vectors %}
                {{ out.name }}_store{{ vector_width }}(positions[q] / VECTOR_WIDTH, {{ out.name }}_words);
                {% elif options.is_columns %}
                {{ out.name }}_store_unaligned{{ vector_width }}(positions[q], {{ out.name }}_words, work.width);
                {% else %}
                {{ out.name }}_store_partial{{ vector_width }}(positions[q] / VECTOR_WIDTH, {{ out.name }}_words, ranges[q].x, ranges[q].y);
                {% endif %}
                {% endfor %}
            }
        }
    }
}
