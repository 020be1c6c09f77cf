{# The cross-thread and cross-workgroup reduction of the `reduce` and `row` skeletons. A segment is the elements that
   reduce to one result. 2^thread_bits threads of a workgroup share it, and `work.rank` is a thread's index among them.
   `STAGE_LEN` is the length of the dynamic shared memory. #}

alias Accumulator = {{ hook_types.identity }};

@group(0) @binding({{ scratch_bindings.partials }}) var<storage, read_write> partials: array<Accumulator>;

var<workgroup> thread_totals: array<Accumulator, STAGE_LEN>;

fn combine_totals(current: Accumulator, update: Accumulator) -> Accumulator {
    return {{ calls.combine }};
}

// A tree reduction over the threads that share a segment. Each of them gets the result.
fn reduce_across_threads(thread_total: Accumulator, work: Partition, thread: u32) -> Accumulator {
    if params.segments.thread_bits == 0u {
        return thread_total;
    }
    var total = thread_total;
    workgroupBarrier();
    thread_totals[thread] = total;
    for (var distance = 1u << (params.segments.thread_bits - 1u); distance > 0u; distance /= 2u) {
        workgroupBarrier();
        if work.rank < distance {
            total = combine_totals(total, thread_totals[thread + distance * work.thread_stride]);
            thread_totals[thread] = total;
        }
    }
    workgroupBarrier();
    return thread_totals[thread - work.rank * work.thread_stride];
}

// Combines this thread's share of the `count` partial results (one per workgroup) of segment `work.segment + k`.
fn reduce_partials(work: Partition, k: u32, count: u32) -> Accumulator {
    var total: Accumulator = {{ calls.identity }};
    for (var split = work.rank; split < select(0u, count, k < work.width); split += 1u << params.segments.thread_bits) {
        total = combine_totals(total, partials[(work.segment + k) * count + split]);
    }
    return total;
}

// Intersects `first..first + VECTOR_WIDTH` with `begin..end`. Returns the half-open range `x..y`, relative to `first`.
fn clip_vector(first: u32, begin: u32, end: u32) -> vec2u {
    return vec2u(max(begin, first) - first, min(max(end, first) - first, VECTOR_WIDTH));
}

// One bit for each element in `range`.
fn get_range_mask(range: vec2u) -> u32 {
    return (((1u << range.y) - 1u) >> range.x) << range.x;
}
