// Unique by bitmap: set one bit per key, compact the set bits, and rank each key by a prefix population count.

var<workgroup> bitmap_slice: array<atomic<u32>, STAGE_LEN>;

{% set is_narrow = dtypes.K.stored.width < 4 %}
// Returns the bit index of `raw_key`, where `base` maps to bit 0. The key range is below 2^32, so low words suffice.
// Keys of 4 or 8 bytes are always integers here, whose raw bits have the same differences as their sort keys.
fn get_bit_index(raw_key: K, base: u32) -> u32 {
    return {{ "K_ordered(raw_key, params.key_transform)" if is_narrow else "K_index(raw_key).x" }} - base;
}

// Returns the `base` for `get_bit_index` that maps the minimum key to bit 0.
fn load_bitmap_base() -> u32 {
    let key = K_from_words(I64_index(min_key_load(0u)));
    return {{ "key" if is_narrow else "K_index(K_unordered(key, params.key_transform)).x" }};
}

{{ <entry_point name="set_bits" threads="STAGE_THREADS"/> }}
    let chunk_start = group / params.slice_count * params.keys_per_workgroup;
    if chunk_start >= params.key_count {
        return;
    }
    let slice_start = group % params.slice_count * params.words_per_slice;
    for (var i = thread; i < params.words_per_slice; i += STAGE_THREADS) {
        atomicStore(&bitmap_slice[i], 0u);
    }
    workgroupBarrier();
    let slice_base = load_bitmap_base() + 32u * slice_start;
    let chunk_end = min(chunk_start + params.keys_per_workgroup, params.key_count);
    for (var offset = chunk_start + 4u * thread; offset < chunk_end; offset += 16u * STAGE_THREADS) {
        var loaded: array<array<K, 4>, 4>;
        for (var v = 0u; v < 4u; v++) {
            loaded[v] = keys_quad_within(min(offset + 4u * v * STAGE_THREADS, chunk_end - 1u), chunk_end);
        }
        for (var i = 0u; i < 16u; i++) {
            let bit_index = get_bit_index(loaded[i / 4u][i % 4u], slice_base);
            if bit_index < 32u * params.words_per_slice {
                atomicOr(&bitmap_slice[bit_index / 32u], 1u << (bit_index % 32u));
            }
        }
        // If a single slice does not cover the bitmap, the remaining bits are set directly in global memory.
        if (params.slice_count == 1u) & (params.words_per_slice < params.word_count) {
            for (var i = 0u; i < 16u; i++) {
                let bit_index = get_bit_index(loaded[i / 4u][i % 4u], slice_base);
                if bit_index >= 32u * params.words_per_slice {
                    atomicOr(&bitmap_cells[bit_index / 32u], 1u << (bit_index % 32u));
                }
            }
        }
    }
    workgroupBarrier();
    for (var i = thread; i < min(params.words_per_slice, params.word_count - slice_start); i += STAGE_THREADS) {
        let word = atomicLoad(&bitmap_slice[i]);
        if word != 0u {
            atomicOr(&bitmap_cells[slice_start + i], word);
        }
    }
}

// Loads one tile of the bitmap as the workgroup's flags, and counts them. `word_count` is a multiple of 256.
fn count_tile_bits(tile: u32, thread: u32) -> u32 {
    set_flags(atomicLoad(&bitmap_cells[tile * 256u + thread]), thread);
    return count_flags(thread);
}

{{ <team_entry_point name="count_bits" threads={256} target={target}/> }}
    if group * 256u >= params.word_count {
        return;
    }
    let set_bit_count = count_tile_bits(group, thread);
    if thread == 0u {
        tile_counts_store(group, set_bit_count);
    }
}

{{ <team_entry_point name="write_values" threads={256} target={target}/> }}
    if group * 256u >= params.word_count {
        return;
    }
    let set_bit_count = count_tile_bits(group, thread);
    let tile_prefix = tile_counts_load(group) - set_bit_count;
    rank_index_store(group * 256u + thread, Int64(atomicLoad(&flag_words[thread]), tile_prefix + flag_ranks[thread]));
    let tile_min_key = wide_add(I64_index(min_key_load(0u)), vec2u(group * FLAG_TILE_LEN, 0u));
    for (var i = 0u; i < 32u; i++) {
        let bit_index = i * 256u + thread;
        if is_flagged(bit_index) {
            let key = K_from_words(wide_add(tile_min_key, vec2u(bit_index, 0u)));
            values_store(tile_prefix + count_flags_through(bit_index) - 1u, K_unordered(key, params.key_transform));
        }
    }
}

{{ <entry_point name="write_inverse" threads={256}/> }}
    var bit_indices: vec4u;
    for (var i = 0u; i < 4u; i++) {
        bit_indices[i] =
            get_bit_index(keys_load(min(group * 1024u + i * 256u + thread, params.key_count - 1u)), load_bitmap_base());
    }
    var ranks: vec4u;
    for (var i = 0u; i < 4u; i++) {
        // `low` is the bitmap word, and `high` the number of set bits before it.
        let pair = rank_index_load(bit_indices[i] / 32u);
        ranks[i] = pair.high + countOneBits(pair.low & ((1u << (bit_indices[i] % 32u)) - 1u));
    }
    for (var i = 0u; i < 4u; i++) {
        if group * 1024u + i * 256u + thread < params.key_count {
            inverse_store(group * 1024u + i * 256u + thread, Int64(ranks[i], 0u));
        }
    }
}
