// Run-length encoding by head flags and stream compaction, like CUB's DeviceRunLengthEncode.

// Flags each key of the tile that differs from its predecessor, and returns the number of these run heads.
fn find_run_heads(tile_start: u32, thread: u32) -> u32 {
    set_flags(0u, thread);
    let tile_len = min(params.key_count - tile_start, FLAG_TILE_LEN);
    for (var offset = 4u * thread; offset < tile_len; offset += 1024u) {
        let loaded = keys_quad((tile_start + offset) / 4u);
        var previous_key = K_ordered(keys_load(max(tile_start + offset, 1u) - 1u), params.key_transform);
        var head_mask = u32(tile_start + offset == 0u);
        for (var i = 0u; i < 4u; i++) {
            let key = K_ordered(loaded[i], params.key_transform);
            head_mask |= u32(any(key != previous_key) & (offset + i < tile_len)) << i;
            previous_key = key;
        }
        add_flags(offset, head_mask);
    }
    return count_flags(thread);
}

// Returns the index of the first run head after `tile`, or `key_count` if there is none. Binary-searches the prefix
// sums in `tile_counts` for the first that exceeds `inclusive_run_count`, the prefix sum of `tile` itself.
fn find_next_head(tile: u32, inclusive_run_count: u32) -> u32 {
    let tile_count = (params.key_count + FLAG_TILE_LEN - 1u) / FLAG_TILE_LEN;
    var low = tile + 1u;
    var high = tile_count;
    while low < high {
        let middle = (low + high) / 2u;
        if tile_counts_load(middle) > inclusive_run_count {
            high = middle;
        } else {
            low = middle + 1u;
        }
    }
    if low == tile_count {
        return params.key_count;
    }
    return first_heads_load(low);
}

{{ <team_entry_point name="count_runs" threads={256} target={target}/> }}
    let tile_start = group * FLAG_TILE_LEN;
    if tile_start >= params.key_count {
        return;
    }
    let head_count = find_run_heads(tile_start, thread);
    if thread == 0u {
        tile_counts_store(group, head_count);
        first_heads_store(group, tile_start + find_nth_flag(0u));
    }
}

{{ <team_entry_point name="write_runs" threads={256} target={target}/> }}
    let tile_start = group * FLAG_TILE_LEN;
    if tile_start >= params.key_count {
        return;
    }
    let head_count = find_run_heads(tile_start, thread);
    // The number of runs that start in earlier tiles.
    var run_offset = 0u;
    if params.key_count > FLAG_TILE_LEN {
        run_offset = tile_counts_load(group) - head_count;
    } else if thread == 0u {
        tile_counts_store(0u, head_count);
    }
    for (var run = thread; run < head_count; run += 256u) {
        let run_start = tile_start + find_nth_flag(run);
        values_store(run_offset + run, keys_load(run_start));
        if params.writes_counts != 0u {
            var run_end = tile_start + find_nth_flag(run + 1u);
            if run + 1u == head_count {
                run_end = find_next_head(group, run_offset + head_count);
            }
            counts_store(run_offset + run, Int64(run_end - run_start, 0u));
        }
    }
    if params.writes_counts != 0u {
        for (var i = thread; i < min(params.key_count - tile_start, FLAG_TILE_LEN); i += 256u) {
            var output_index = tile_start + i;
            if params.has_source_indices != 0u {
                output_index = source_indices_load(output_index).low;
            }
            inverse_store(output_index, Int64(run_offset + count_flags_through(i) - 1u, 0u));
        }
    }
}
