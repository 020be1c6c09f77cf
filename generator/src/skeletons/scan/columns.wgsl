{# A thread takes `ROWS_PER_THREAD` rows of the `COLUMNS_PER_THREAD` segments that share a word of the output. #}
{% set out = outputs[0] %}
{% set A = out.dtype %}

const THREAD_ITEMS = ROWS_PER_THREAD * COLUMNS_PER_THREAD;

// One value for each of a thread's columns.
alias Sums = array<{{ A }}, COLUMNS_PER_THREAD>;

var<workgroup> column_sums: array<Sums, WORKGROUP_SIZE>;

fn get_identities() -> Sums {
    return Sums({{ <repeat text="get_identity()" count={options.columns_per_thread}/> }});
}

fn combine_columns(prefix: Sums, values: Sums) -> Sums {
    var combined: Sums;
    for (var k = 0u; k < COLUMNS_PER_THREAD; k++) {
        combined[k] = combine_values(prefix[k], values[k]);
    }
    return combined;
}

// Returns the `sums` of the thread `sender`, whose index may wrap.
fn exchange_sums(sums: Sums, sender: u32, thread: u32) -> Sums {
    column_sums[thread] = sums;
    workgroupBarrier();
    let received = column_sums[sender % WORKGROUP_SIZE];
    workgroupBarrier();
    return received;
}

// The index in `states` of the total of `split` of this thread's segment `k`.
fn get_total_index(split: u32, work: Partition, k: u32) -> u32 {
    return (split * params.segments.count + work.segment + min(k, work.width - 1u)) * {{ options.total_words }}u;
}

// The earlier splits form groups of a fixed size, and each of the segment's threads reduces one group. Returns the prefix
// within this split's group, and the prefix of that group.
fn reduce_earlier_splits(work: Partition, thread: u32) -> array<Sums, 2> {
    let group_len = max((params.segments.split_count.value >> params.segments.thread_bits) + 1u, ROWS_PER_THREAD);
    let end = select(0u, min((work.rank + 1u) * group_len, work.split), work.width > 0u);
    var sums = get_identities();
    for (var first = work.rank * group_len; first < end; first += ROWS_PER_THREAD) {
        var totals: array<vec2u, THREAD_ITEMS>;
        for (var i = 0u; i < THREAD_ITEMS; i++) {
            let index = get_total_index(min(first + i / COLUMNS_PER_THREAD, end - 1u), work, i % COLUMNS_PER_THREAD);
            totals[i] = vec2u(atomicLoad(&states[index]), {{ "atomicLoad(&states[index + 1u])" if options.total_words == 2 else "0u" }});
        }
        for (var i = 0u; i < THREAD_ITEMS; i++) {
            let k = i % COLUMNS_PER_THREAD;
            sums[k] = {{ A }}_select(sums[k], combine_values(sums[k], {{ A }}_from_words(totals[i])), first + i / COLUMNS_PER_THREAD < end);
        }
    }
    column_sums[thread] = sums;
    workgroupBarrier();
    let first_thread = thread - work.rank * work.thread_stride;
    let own_group = work.split / group_len;
    var prefixes = array(column_sums[first_thread + own_group * work.thread_stride], get_identities());
    for (var earlier = 0u; earlier < own_group; earlier++) {
        prefixes[1] = combine_columns(prefixes[1], column_sums[first_thread + earlier * work.thread_stride]);
    }
    workgroupBarrier();
    return prefixes;
}

// Stores the first `count` of `results` from `offset` on.
fn store_columns(offset: u32, results: Sums, count: u32) {
    {% if out.width < 4 %}
    if params.segments.inner.value % COLUMNS_PER_THREAD == 0u {
        var word: array<u32, 1>;
        for (var k = 0u; k < COLUMNS_PER_THREAD; k++) {
            {{ <set_element tensor={out} vector="word" bits={<encode tensor={out} value="results[k]"/>}/> }}
        }
        atomicStore(&{{ out.name }}_cells[offset / COLUMNS_PER_THREAD], word[0]);
        return;
    }
    {% endif %}
    for (var k = 0u; k < COLUMNS_PER_THREAD; k++) {
        if k < count {
            {{ out.name }}_store_exclusive(offset + k, {{ <encode tensor={out} value="results[k]"/> }});
        }
    }
}

{{ <skeleton_entry_point entry={entry} threads="WORKGROUP_SIZE"/> }}
    let work = get_partition(group, thread, COLUMNS_PER_THREAD);
    let inner = params.segments.inner.value;
    let writes_output = params.writes_output == 1u;
    let thread_count = 1u << params.segments.thread_bits;
    var split_prefixes = array(get_identities(), get_identities());
    if writes_output & (params.segments.split_count.value > 1u) {
        split_prefixes = reduce_earlier_splits(work, thread);
    }
    // The total of the iterations so far.
    var carries = get_identities();
    for (var rows_done = 0u; rows_done < params.segments.split_len; rows_done += ROWS_PER_THREAD << params.segments.thread_bits) {
        let row = work.begin + rows_done + ROWS_PER_THREAD * work.rank;
        var values: array<{{ indexed.dtype }}, THREAD_ITEMS>;
        if row < work.end {
            for (var i = 0u; i < THREAD_ITEMS; i++) {
                let offset = work.start + min(row + i / COLUMNS_PER_THREAD, work.end - 1u) * inner + min(i % COLUMNS_PER_THREAD, work.width - 1u);
                values[i] = {{ <decode tensor={indexed} bits={indexed.name ~ "_single(offset)"}/> }};
            }
        }
        var row_sums: array<Sums, ROWS_PER_THREAD>;
        var sums = get_identities();
        for (var q = 0u; q < ROWS_PER_THREAD; q++) {
            for (var k = 0u; k < COLUMNS_PER_THREAD; k++) {
                sums[k] = {{ A }}_select(sums[k], combine_values(sums[k], lift_value(values[q * COLUMNS_PER_THREAD + k])), row + q < work.end);
            }
            row_sums[q] = sums;
        }
        // A Sklansky scan over the threads of the segment.
        for (var half = 1u; half < thread_count; half *= 2u) {
            let prefix = exchange_sums(row_sums[ROWS_PER_THREAD - 1u], thread - ((work.rank & (half - 1u)) + 1u) * work.thread_stride, thread);
            if (work.rank & half) != 0u {
                for (var q = 0u; q < ROWS_PER_THREAD; q++) {
                    row_sums[q] = combine_columns(prefix, row_sums[q]);
                }
            }
        }
        let total = exchange_sums(row_sums[ROWS_PER_THREAD - 1u], thread + (thread_count - 1u - work.rank) * work.thread_stride, thread);
        for (var q = 0u; q < ROWS_PER_THREAD; q++) {
            if writes_output & (row + q < work.end) {
                let results = combine_columns(split_prefixes[1], combine_columns(split_prefixes[0], combine_columns(carries, row_sums[q])));
                store_columns(work.start + (row + q) * inner, results, work.width);
            }
        }
        carries = combine_columns(carries, total);
    }
    for (var k = 0u; k < COLUMNS_PER_THREAD; k++) {
        if !writes_output & (work.rank == 0u) & (k < work.width) {
            let bits = {{ A }}_index(carries[k]);
            for (var w = 0u; w < {{ options.total_words }}u; w++) {
                atomicStore(&states[get_total_index(work.split, work, k) + w], bits[w]);
            }
        }
    }
}
