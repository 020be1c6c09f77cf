// LSD radix sort of one tile per workgroup with 8-bit digits, like CUB's BlockRadixSort.

{# A tile of several rows is sorted as one sequence, and a final stable pass by row index separates the rows again.
   Only one 32-bit word of each sort key is in registers at a time, with the key's source index in the tile. The output
   values are gathered by source index at the end, which preserves their exact bits. #}
{% set width = dtypes.K.stored.width %}
const SPACE = 256u * ITEMS;

var<workgroup> or_accumulator: atomic<u32>;

// Returns the bitwise OR of `value` over the workgroup.
fn reduce_or(value: u32, thread: u32) -> u32 {
    if thread == 0u {
        atomicStore(&or_accumulator, 0u);
    }
    workgroupBarrier();
    atomicOr(&or_accumulator, value);
    return workgroupUniformLoad(&or_accumulator);
}

// Returns the word of the sort key of `keys[index]` for the four passes from `pass_index`, which is 0 or 4.
fn load_key_word(index: u32, pass_index: u32) -> u32 {
    let key = K_ordered(keys_single(index), params.key_transform);
    return {% if width == 8 %}select(key.x, key.y, pass_index > 0u){% else %}key{% endif %};
}

fn sort_tile(group: u32, items_per_thread: u32, thread: u32) {
    let first_row = group * params.rows_per_tile;
    if first_row >= params.row_count {
        return;
    }
    let row_len = divisor(params.row_len);
    let tile_len = min(params.rows_per_tile, params.row_count - first_row) * row_len.value;
    let tile_start = first_row * row_len.value;
    team_prepare_match(thread);

    var key_words: array<u32, ITEMS>;
    var source_indices: array<u32, ITEMS>;
    for (var i = 0u; i < ITEMS; i++) {
        source_indices[i] = get_tile_index(i, items_per_thread, thread);
    }
    // The bits of the current word that may differ between keys. Passes above the highest one are skipped.
    var differing_bits = ~0u;
    for (var pass_index = 0u; pass_index < {{ width }}u + u32(params.rows_per_tile > 1u); pass_index++) {
        let is_row_pass = pass_index == {{ width }}u;
        if (pass_index % 4u == 0u) & !is_row_pass {
            // Load the next word of each key. Padding is all ones, so that it sorts last.
            for (var i = 0u; i < ITEMS; i++) {
                if i < items_per_thread {
                    key_words[i] = select(
                        ~0u,
                        load_key_word(tile_start + min(source_indices[i], tile_len - 1u), pass_index),
                        source_indices[i] < tile_len);
                }
            }
            {% if width >= 4 %}
            if params.skips_bytes != 0u {
                let first_word = load_key_word(tile_start, pass_index);
                var thread_differing_bits = 0u;
                for (var i = 0u; i < ITEMS; i++) {
                    thread_differing_bits |=
                        select(0u, key_words[i] ^ first_word, (i < items_per_thread) & (source_indices[i] < tile_len));
                }
                differing_bits = reduce_or(thread_differing_bits, thread);
            }
            {% endif %}
        }
        if ((differing_bits >> (pass_index % 4u * 8u)) == 0u) & !is_row_pass {
            continue;
        }
        // `ranks` holds digits until the ranking replaces them.
        var ranks: array<u32, ITEMS>;
        for (var i = 0u; i < ITEMS; i++) {
            ranks[i] = (key_words[i] >> (pass_index % 4u * 8u)) & 255u;
        }
        if is_row_pass {
            for (var i = 0u; i < ITEMS; i++) {
                ranks[i] = min(divide(source_indices[i], row_len), 255u);
            }
        }
        rank_bytes(&ranks, count_bytes(&ranks, items_per_thread, thread), items_per_thread, thread);

        {% if width >= 4 %}
        if (pass_index % 4u == 0u) & !is_row_pass {
            key_words = exchange(key_words, ranks, items_per_thread, thread);
            source_indices = exchange(source_indices, ranks, items_per_thread, thread);
            continue;
        }
        {% endif %}
        // At most two key bytes remain to be sorted, so they and the 16-bit source index are exchanged as one word.
        {% set remaining_bytes = "key_words[i] & 0xffff0000u" if width >= 4 else "key_words[i] << 16u" %}
        for (var i = 0u; i < ITEMS; i++) {
            source_indices[i] |= {{ remaining_bytes }};
        }
        let packed = exchange(source_indices, ranks, items_per_thread, thread);
        for (var i = 0u; i < ITEMS; i++) {
            key_words[i] = packed[i]{% if width < 4 %} >> 16u{% endif %};
            source_indices[i] = packed[i] & 0xffffu;
        }
    }

    for (var i = 0u; i < ITEMS; i++) {
        let sorted_index = get_tile_index(i, items_per_thread, thread);
        let row = divide(sorted_index, row_len);
        let column = sorted_index - row * row_len.value;
        if (i < items_per_thread) & (sorted_index < tile_len) & (column < params.output_len) {
            let output_index = (first_row + row) * params.output_len + column;
            if params.writes_values != 0u {
                values_store(output_index, keys_single(tile_start + source_indices[i]));
            }
            if params.writes_indices != 0u {
                indices_store(output_index, Int64(source_indices[i] - row * row_len.value, 0u));
            }
        }
    }
}

// A compile-time bound on `items_per_thread` saves registers, which raises the occupancy of `half_tile`.
{% for name, max_items in {"half_tile": "ITEMS / 2u", "full_tile": "ITEMS"} %}
{{ <team_entry_point name={name} threads="THREADS" target={target}/> }}
    sort_tile(group, min(params.items_per_thread, {{ max_items }}), thread);
}
{% endfor %}
