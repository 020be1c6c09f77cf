// Top-k by MSD radix select with 8-bit digits, followed by a bitonic sort or a rank sort of the candidates.

{% set width = dtypes.K.stored.width %}
{% set item_words = 3 if width == 8 else 2 %}
// (index, low key word, high key word), compared as one 96-bit integer whose bytes 0 to 3 are the index. No two items
// of a row are equal, so the selection is stable.
alias Item = vec3u;

// The candidates, as a structure of arrays: `capacity` indices, then `capacity` of each key word.
var<workgroup> candidates: array<u32, STAGE_LEN>;
var<workgroup> histogram: array<atomic<u32>, 256>;
var<workgroup> candidate_count: atomic<u32>;
// The histogram bin that holds the k-th item: (digit, number of items in lower bins, number of items in this bin).
var<workgroup> shared_kth_bin: vec3u;

fn is_item_less(a: Item, b: Item) -> bool {
    {% if width == 8 %}
    return (a.z < b.z) | ((a.z == b.z) & wide_less(a.xy, b.xy));
    {% else %}
    return wide_less(a.xy, b.xy);
    {% endif %}
}

fn load_candidate(slot: u32) -> Item {
    {% set high_word = "candidates[2u * params.capacity + slot]" if item_words == 3 else "0u" %}
    return Item(candidates[slot], candidates[params.capacity + slot], {{ high_word }});
}

fn store_candidate(slot: u32, item: Item) {
    for (var word = 0u; word < {{ item_words }}u; word++) {
        candidates[word * params.capacity + slot] = item[word];
    }
}

// A selection record is the threshold item (words 0 to 2), the candidate count (word 3), and the candidates' indices.
fn get_record_start(row: u32) -> u32 {
    return row * (4u + params.capacity);
}

{# Reads the row, or only the chunks in `selection_in`, in one of two modes:
   - `digit_byte >= 0`: adds byte `digit_byte` of each item that matches `prefix` in the bits of `prefix_mask` to
     `histogram`.
   - `digit_byte < 0`: appends each item <= `prefix` to `candidates`. Items that do not fit are only counted. #}
// Builds the histogram of one digit of the items that match `prefix`, or if `digit_byte < 0` collects the candidates.
fn histogram_or_collect(row: u32, prefix: Item, prefix_mask: Item, digit_byte: i32, thread: u32) {
    var vec4_count = (params.row_len + 3u) / 4u;
    if params.has_selection != 0u {
        vec4_count = 8u * selection_in_single(get_record_start(row) + 3u);
    }
    // Once a divergent loop branches on a comparison with a plain variable, FXC treats that variable as varying and
    // rejects the barriers that depend on it. Comparing with a sum avoids that, and `+ 0` is constant-folded.
    let row_len = params.row_len + 0u;
    for (var first_vec4 = thread; first_vec4 < vec4_count; first_vec4 += VEC4S_PER_THREAD * STAGE_THREADS) {
        // The first column of each vec4, or `row_len` if it is out of range.
        var columns: array<u32, VEC4S_PER_THREAD>;
        for (var v = 0u; v < VEC4S_PER_THREAD; v++) {
            let vec4_index = first_vec4 + v * STAGE_THREADS;
            columns[v] = params.row_len;
            if (vec4_index < vec4_count) & (params.has_selection != 0u) {
                columns[v] =
                    selection_in_single(get_record_start(row) + 4u + vec4_index / 8u) * 32u + vec4_index % 8u * 4u;
            } else if vec4_index < vec4_count {
                columns[v] = 4u * vec4_index;
            }
        }
        var loaded: array<array<K, 4>, VEC4S_PER_THREAD>;
        for (var v = 0u; v < VEC4S_PER_THREAD; v++) {
            if columns[v] < row_len {
                loaded[v] = keys_quad_within(row * params.row_len + columns[v], (row + 1u) * params.row_len);
            }
        }
        if params.is_transformed == 0u {
            for (var i = 0u; i < {{ 4 * tuning.vec4s_per_thread }}u; i++) {
                loaded[i / 4u][i % 4u] = K_ordered(loaded[i / 4u][i % 4u], params.key_transform);
            }
        }
        var selected_mask = 0u;
        for (var v = 0u; v < VEC4S_PER_THREAD; v++) {
            if columns[v] < row_len {
                for (var i = 0u; i < 4u; i++) {
                    let item = Item(columns[v] + i, K_index(loaded[v][i]));
                    let mismatch = (item ^ prefix) & prefix_mask;
                    if digit_byte + 0 < 0 {
                        selected_mask |= u32((item.x < params.row_len) & !is_item_less(prefix, item)) << (4u * v + i);
                    } else if (item.x < params.row_len) & ((mismatch.x | mismatch.y | mismatch.z) == 0u) {
                        let word = select(select(item.x, item.y, digit_byte >= 4), item.z, digit_byte >= 8);
                        atomicAdd(&histogram[(word >> (u32(digit_byte) % 4u * 8u)) & 255u], 1u);
                    }
                }
            }
        }
        if selected_mask != 0u {
            var slot = atomicAdd(&candidate_count, countOneBits(selected_mask));
            selected_mask = select(0u, selected_mask, slot + countOneBits(selected_mask) <= params.capacity);
            for (var i = 0u; i < {{ 4 * tuning.vec4s_per_thread }}u; i++) {
                if (selected_mask & (1u << i)) != 0u {
                    store_candidate(slot, Item(columns[i / 4u] + i % 4u, K_index(loaded[i / 4u][i % 4u])));
                    slot++;
                }
            }
        }
    }
}

// Returns the number of items <= `threshold`. If that is at most `capacity`, `candidates` holds them all.
fn collect_candidates(row: u32, threshold: Item, thread: u32) -> u32 {
    if thread == 0u {
        atomicStore(&candidate_count, 0u);
    }
    workgroupBarrier();
    histogram_or_collect(row, threshold, Item(), -1, thread);
    return workgroupUniformLoad(&candidate_count);
}

// Radix select: determines the digits of the k-th item from the most significant down, and stops early. Returns a
// threshold such that the number of items <= it is between `k` and `(k + capacity) / 2`.
fn find_threshold(row: u32, thread: u32) -> Item {
    var prefix = Item();
    var prefix_mask = Item();
    var count_below_prefix = 0u;
    for (var digit_byte = {{ 3 + width }}; digit_byte >= 0; digit_byte--) {
        var kth_bin = vec3u(0u, 0u, ~0u);
        // Index bytes above the highest nonzero byte of `row_len` are zero in every item, and need no histogram.
        if digit_byte >= 4 || (params.row_len >> (u32(digit_byte) * 8u)) != 0u {
            if thread < 256u {
                atomicStore(&histogram[thread], 0u);
            }
            workgroupBarrier();
            histogram_or_collect(row, prefix, prefix_mask, digit_byte, thread);
            workgroupBarrier();
            let bin_count = atomicLoad(&histogram[thread % 256u]);
            let bin_start = workgroup_scan(bin_count, thread).x;
            if (thread < 256u)
                & (count_below_prefix + bin_start < params.k)
                & (count_below_prefix + bin_start + bin_count >= params.k) {
                shared_kth_bin = vec3u(thread, bin_start, bin_count);
            }
            kth_bin = workgroupUniformLoad(&shared_kth_bin);
        }
        let is_digit_word = Item(0u, 1u, 2u) == Item(u32(digit_byte) / 4u);
        let shift = u32(digit_byte) % 4u * 8u;
        prefix |= select(Item(), Item(kth_bin.x << shift), is_digit_word);
        prefix_mask |= select(Item(), Item(255u << shift), is_digit_word);
        count_below_prefix += kth_bin.y;
        if kth_bin.z <= (params.k + params.capacity) / 2u - count_below_prefix {
            break;
        }
    }
    // Set all undetermined bits, so that the threshold includes every item with this prefix.
    {% set max_key_words = "~0u, ~0u" if width == 8 else dtypes.K.stored.mask ~ ", 0u" %}
    return prefix | (~prefix_mask & Item(~0u, {{ max_key_words }}));
}

// Bitonic sort of the first `count` candidates. Every comparison ascends, so the slots past `count` need no padding.
fn sort_candidates(count: u32, thread: u32) {
    for (var merge_len = 2u; merge_len < 2u * count; merge_len *= 2u) {
        for (var stride = merge_len / 2u; stride > 0u; stride /= 2u) {
            for (var pair = thread; pair < params.capacity / 2u; pair += STAGE_THREADS) {
                let lower_slot = 2u * pair - (pair & (stride - 1u));
                let upper_slot = lower_slot ^ select(stride, merge_len - 1u, 2u * stride == merge_len);
                if upper_slot < count {
                    let lower_item = load_candidate(lower_slot);
                    let upper_item = load_candidate(upper_slot);
                    if is_item_less(upper_item, lower_item) {
                        store_candidate(lower_slot, upper_item);
                        store_candidate(upper_slot, lower_item);
                    }
                }
            }
            workgroupBarrier();
        }
    }
}

// Writes element `source_index` of input row `row` to position `rank` of the output row.
fn write_output(row: u32, rank: u32, source_index: u32) {
    values_store(row * params.k + rank, keys_load(row * params.row_len + source_index));
    indices_store(row * params.k + rank, Int64(source_index, 0u));
}

{{ <team_entry_point name="main" threads="STAGE_THREADS" target={target}/> }}
    if group >= params.row_count {
        return;
    }
    let record_start = get_record_start(group);
    var threshold = Item();
    var count = ~0u;
    if params.has_selection != 0u {
        // Try the threshold that selected the chunks, with its chunk index converted to a key index. The top k cannot
        // exceed it, and usually few items other than the chunk minima are below it.
        let threshold_index = min(selection_in_single(record_start), params.row_len / 32u) * 32u + 31u;
        threshold =
            Item(threshold_index, selection_in_single(record_start + 1u), selection_in_single(record_start + 2u));
        count = collect_candidates(group, threshold, thread);
    }
    if count > params.capacity {
        threshold = find_threshold(group, thread);
        count = collect_candidates(group, threshold, thread);
    }
    if params.writes_sorted == 0u {
        if thread < 4u {
            selection_out_store(record_start + thread, vec4u(threshold, count)[thread]);
        }
        // `+ 0u` is the FXC workaround that `histogram_or_collect` explains.
        for (var slot = thread; slot < count + 0u; slot += STAGE_THREADS) {
            selection_out_store(record_start + 4u + slot, candidates[slot]);
        }
        return;
    }
    sort_candidates(count, thread);
    for (var slot = thread; slot < params.k; slot += STAGE_THREADS) {
        write_output(group, slot, candidates[slot]);
    }
}

// Rank sort: a candidate's rank is the number of smaller candidates. Each workgroup ranks 32 candidates, one per lane.
// Its warps split the comparisons, and sum their partial ranks in `histogram`.
{{ <entry_point name="rank_sort" threads="STAGE_THREADS"/> }}
    let row = group / (params.capacity / 32u);
    if row >= params.row_count {
        return;
    }
    let first_slot = group % (params.capacity / 32u) * 32u;
    let count = selection_in_single(get_record_start(row) + 3u);
    if first_slot >= count {
        return;
    }
    for (var slot = thread; slot < count; slot += STAGE_THREADS) {
        let index = selection_in_single(get_record_start(row) + 4u + slot);
        store_candidate(
            slot, Item(index, K_index(K_ordered(keys_load(row * params.row_len + index), params.key_transform))));
    }
    atomicStore(&histogram[thread % 32u], 0u);
    workgroupBarrier();
    let item = load_candidate(min(first_slot + thread % 32u, count - 1u));
    var partial_rank = 0u;
    for (var slot = thread / 32u; slot < count; slot += STAGE_THREADS / 32u) {
        partial_rank += u32(is_item_less(load_candidate(slot), item));
    }
    atomicAdd(&histogram[thread % 32u], partial_rank);
    workgroupBarrier();
    let rank = atomicLoad(&histogram[thread % 32u]);
    if (thread < min(count - first_slot, 32u)) & (rank < params.k) {
        write_output(row, rank, item.x);
    }
}
