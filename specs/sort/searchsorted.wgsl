// Batched lower or upper bound: branchless binary search, or a static search tree (Eytzinger top, B-tree below).

// The number of searches that a thread of `search_tree` interleaves. 8-byte keys take twice the registers.
const SEARCHES_PER_THREAD = {{ 2 if dtypes.K.stored.width == 8 else 4 }}u;

// The binary top of the tree. The root is node 1, and node `n` has the children `2 * n` and `2 * n + 1`.
var<workgroup> splitters: array<K, STAGE_LEN>;

// Whether `key` is before the insertion point of `value`. Both are sort keys.
fn is_before(key: K, value: K) -> bool {
    return select(K_below(key, value), !K_below(value, key), params.is_upper_bound != 0u);
}

// One search per thread: interleaved searches would evict each other's cache lines before the last steps reuse them.
{{ <entry_point name="binary_search" threads={256}/> }}
    let value_index = group * 256u + thread;
    if value_index >= params.work_size {
        return;
    }
    let value = K_ordered(values_load(value_index), params.key_transform);
    let row_start = divide(value_index, divisor(params.values_per_row)) * params.row_len;
    var low = row_start;
    for (var range_len = params.row_len; range_len > 0u; range_len /= 2u) {
        let half_len = (range_len + 1u) / 2u;
        low +=
            select(0u, half_len, is_before(K_ordered(sorted_single(low + half_len - 1u), params.key_transform), value));
    }
    out_store(value_index, Int64(low - row_start, 0u));
}

// Returns the number of tree slots before the B-tree levels: the unused slot 0 and the splitters, padded to a vec4.
fn get_top_slot_count() -> u32 {
    return (params.splitter_count + 4u) / 4u * 4u;
}

// Returns the index in the sorted row of the key that belongs in tree slot `slot`.
fn get_source_index(slot: u32) -> u32 {
    if slot < get_top_slot_count() {
        let height = firstLeadingBit(params.splitter_count);
        let node = clamp(slot, 1u, params.splitter_count);
        let depth = firstLeadingBit(node);
        // The 1-based in-order rank of `node` in a perfect tree. The `min` corrects it for a partial last level.
        let perfect_rank = (2u * (node - (1u << depth)) + 1u) << (height - depth);
        let last_level_len = params.splitter_count + 1u - (1u << height);
        return min(perfect_rank, perfect_rank / 2u + last_level_len) * params.splitter_stride - 1u;
    }
    // Find the B-tree level of `slot`, and the index of its node within that level.
    var node = (slot - get_top_slot_count()) / 4u;
    var level_len = params.splitter_count + 1u;
    var key_stride = params.splitter_stride / 5u;
    while node >= level_len && key_stride > params.leaf_len {
        node -= level_len;
        level_len *= 5u;
        key_stride /= 5u;
    }
    return (5u * node + slot % 4u + 1u) * key_stride - 1u;
}

// Each thread writes one of the tree's `work_size` vec4s. Slots past the end of the row get the maximum sort key.
{{ <entry_point name="build_tree" threads={256}/> }}
    let vec4_index = group * 256u + thread;
    if vec4_index >= params.work_size {
        return;
    }
    var keys: array<K, 4>;
    for (var i = 0u; i < 4u; i++) {
        let source_index = get_source_index(4u * vec4_index + i);
        let key = K_ordered(sorted_load(min(source_index, params.row_len - 1u)), params.key_transform);
        {% set max_key = dtypes.K.stored.mask if dtypes.K.stored.width < 4 else "~K()" %}
        keys[i] = select({{ max_key }}, key, source_index < params.row_len);
    }
    tree_out_store_quad(vec4_index, keys);
}

// Binary-searches the leaf at `leaf_start` down to the four keys that contain the insertion point of `value`, and
// returns the index of the first.
fn search_leaf(leaf_start: u32, value: K) -> u32 {
    var low = leaf_start;
    for (var half_len = params.leaf_len / 2u; half_len >= 4u; half_len /= 2u) {
        let key = K_ordered(sorted_load(min(low + half_len, params.row_len) - 1u), params.key_transform);
        low += select(0u, half_len, (low + half_len <= params.row_len) & is_before(key, value));
    }
    return low;
}

{{ <entry_point name="search_tree" threads="STAGE_THREADS"/> }}
    let chunk_start = group * params.values_per_workgroup;
    if chunk_start >= params.work_size {
        return;
    }
    for (var slot = thread; slot <= params.splitter_count; slot += STAGE_THREADS) {
        splitters[slot] = tree_load(slot);
    }
    workgroupBarrier();
    let height = firstLeadingBit(params.splitter_count);
    for (
        var first_value = chunk_start + thread;
        first_value < min(chunk_start + params.values_per_workgroup, params.work_size);
        first_value += SEARCHES_PER_THREAD * STAGE_THREADS
    ) {
        var queries: array<K, SEARCHES_PER_THREAD>;
        // Per search: a node of the binary top, then a node within each B-tree level, and finally an index in the row.
        var cursors: array<u32, SEARCHES_PER_THREAD>;
        for (var s = 0u; s < SEARCHES_PER_THREAD; s++) {
            queries[s] = K_ordered(
                values_load(min(first_value + s * STAGE_THREADS, params.work_size - 1u)), params.key_transform);
            cursors[s] = 1u;
        }
        for (var depth = 0u; depth < height; depth++) {
            for (var s = 0u; s < SEARCHES_PER_THREAD; s++) {
                cursors[s] = 2u * cursors[s] + u32(is_before(splitters[cursors[s]], queries[s]));
            }
        }
        // The last binary level is filled from the left, and may be partial. Each cursor becomes the number of
        // splitters before its query.
        for (var s = 0u; s < SEARCHES_PER_THREAD; s++) {
            let node = cursors[s];
            let child = 2u * node + u32(is_before(splitters[min(node, params.splitter_count)], queries[s]));
            cursors[s] =
                select(node + params.splitter_count + 1u, child, node <= params.splitter_count) - (2u << height);
        }
        // Descend the B-tree levels. Each node is one vec4.
        var level_start = get_top_slot_count() / 4u;
        var level_len = params.splitter_count + 1u;
        var node_keys: array<array<K, 4>, SEARCHES_PER_THREAD>;
        for (var depth = 0u; depth < params.level_count; depth++) {
            for (var s = 0u; s < SEARCHES_PER_THREAD; s++) {
                node_keys[s] = tree_quad(level_start + cursors[s]);
                cursors[s] *= 5u;
            }
            for (var i = 0u; i < 4u * SEARCHES_PER_THREAD; i++) {
                cursors[i / 4u] += u32(is_before(node_keys[i / 4u][i % 4u], queries[i / 4u]));
            }
            level_start += level_len;
            level_len *= 5u;
        }
        if params.leaf_len > 1u {
            for (var s = 0u; s < SEARCHES_PER_THREAD; s++) {
                cursors[s] =
                    search_leaf(min(cursors[s], params.row_len / params.leaf_len) * params.leaf_len, queries[s]);
                node_keys[s] = sorted_quad(min(cursors[s], params.row_len - 1u) / 4u);
            }
            for (var s = 0u; s < SEARCHES_PER_THREAD; s++) {
                let vec4_start = cursors[s];
                for (var i = 0u; i < 3u; i++) {
                    cursors[s] += u32((vec4_start + i < params.row_len)
                        & is_before(K_ordered(node_keys[s][i], params.key_transform), queries[s]));
                }
            }
        }
        for (var s = 0u; s < SEARCHES_PER_THREAD; s++) {
            if first_value + s * STAGE_THREADS < params.work_size {
                out_store(first_value + s * STAGE_THREADS, Int64(min(cursors[s], params.row_len), 0u));
            }
        }
    }
}
