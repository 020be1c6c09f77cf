fn accumulate(current: Accumulator, source_value: {{ indexed.dtype }}, at: u32, position: u32) -> Accumulator {
    return combine_totals(current, {{ calls.lift }});
}

// Reduces segment `k` across its threads. Stores the outputs, or a partial result if workgroups share the segment.
fn write_result(thread_total: Accumulator, work: Partition, k: u32, thread: u32) {
    let total = reduce_across_threads(thread_total, work, thread);
    if (work.rank > 0u) | (k >= work.width) {
        return;
    }
    if params.segments.split_count.value > 1u {
        partials[(work.segment + k) * params.segments.split_count.value + work.split] = total;
        return;
    }
    let result{% if outputs | length == 1 %}: {{ outputs[0].dtype }}{% endif %} = {{ calls.finish or "total" }};
    {{ <store_results outputs={outputs} offset="work.segment + k"/> }}
}
