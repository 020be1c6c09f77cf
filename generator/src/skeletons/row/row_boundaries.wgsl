{# In WGSL, one entry point cannot store both whole vectors and single elements of a binding. So `unaligned_rows` stores
   each vector for the segment in which it starts, and this corrects the elements that belong to the next segment. #}
{{ <skeleton_entry_point entry={entry} threads="WORKGROUP_SIZE"/> }}
    let segment = group * WORKGROUP_SIZE + thread;
    let begin = segment * params.segments.len;
    let first = begin / VECTOR_WIDTH * VECTOR_WIDTH;
    if (segment >= params.segments.count) | (first == begin) {
        return;
    }
    let range = clip_vector(first, begin, begin + params.segments.len);
    let batch = load_aligned_batch(locate(first));
    {{ <declare_results outputs={outputs} width={vector_width}/> }}
    for (var k = 0u; k < {{ vector_width }}u; k++) {
        {{ <set_results outputs={outputs} call="compute_output(finish_total(partials[segment]), unpack_element(batch, k), first + k - begin)"/> }}
    }
    {% for out in outputs %}
    {{ out.name }}_store_partial{{ vector_width }}(first / VECTOR_WIDTH, {{ out.name }}_words, range.x, range.y);
    {% endfor %}
}
