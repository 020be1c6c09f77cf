alias Finished = {{ hook_types.finish or hook_types.identity }};

fn accumulate(current: Accumulator, element: Element, at: u32, is_in_segment: bool) -> Accumulator {
    var update: Accumulator = {{ calls.identity }};
    if is_in_segment {
        update = {{ calls.lift }};
    }
    return combine_totals(current, update);
}

// The total of segment `k` on each of its threads. The phase decides whether it is loaded from or stored to `partials`.
fn reduce_segment(thread_total: Accumulator, work: Partition, k: u32, thread: u32) -> Accumulator {
    var total = thread_total;
    if params.phase == APPLY_ONLY {
        total = reduce_partials(work, k, params.segments.split_count.value);
    }
    total = reduce_across_threads(total, work, thread);
    if (params.phase % 2u == 1u) & (work.rank == 0u) & (k < work.width) {
        partials[(work.segment + k) * params.segments.split_count.value + work.split] = total;
    }
    return total;
}

fn finish_total(total: Accumulator) -> Finished {
    return {{ calls.finish or "total" }};
}

fn compute_output(total: Finished, element: Element, at: u32) -> {{ hook_types.apply }} {
    return {{ calls.apply }};
}
