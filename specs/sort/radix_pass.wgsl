// One digit pass of the Onesweep LSD radix sort (Adinets and Merrill, 2022), with 8-bit digits.

{# Each workgroup ranks one tile of keys by digit, gets the digit counts of the row's preceding tiles by decoupled
   look-back, and scatters its keys. Keys are in a warp-striped arrangement: item `i` of a thread is `32 * i` elements
   after its first. In the per-digit steps, thread `d` of the 256 handles digit `d`. #}
{% set width = dtypes.K.stored.width %}
{% set thirds = 2 if width == 8 else 3 %}
// Items per thread: for keys only, for key-index pairs, and for small sorts. 8-byte keys take twice the registers.
const ITEMS = {{ tuning.keys_per_thread * thirds // 3 }}u;
const PAIR_ITEMS = {{ tuning.pairs_per_thread * thirds // 3 }}u;
const SMALL_ITEMS = {{ tuning.small_items_per_thread * thirds // 3 }}u;
const SPACE = clamp(256u * ITEMS, 2048u, MAX_EXCHANGE_WORDS);
// A tile has one state per digit: 0 (not ready), then its count + 1 (partial), then this flag | its inclusive prefix.
const TILE_INCLUSIVE = 0x80000000u;

// Per digit, the offset from a rank in the tile to an index in the output. The look-back fallback first uses it as the
// histogram of a stalled tile.
var<workgroup> scatter_offsets: array<atomic<u32>, 256>;
// 1 + the index in the row of the nearest tile that a thread timed out on, or 0 if none did.
var<workgroup> stalled_tile: atomic<u32>;
// The byte of the sort key that is this pass's digit.
var<private> digit_byte: u32;

fn extract_digit(raw_key: K) -> u32 {
    let key = K_ordered(raw_key, params.key_transform);
    return ({{ "select(key.x, key.y, digit_byte >= 4u)" if width == 8 else "key" }} >> (digit_byte % 4u * 8u)) & 255u;
}

fn get_state_index(tile: u32, digit: u32) -> u32 {
    return params.tile_states_offset + tile * 256u + digit;
}

// Publishes the state of digit `thread`. In tests, `forces_fallback` is 1 and every third tile publishes nothing.
fn publish_state(tile: u32, state: u32, thread: u32) {
    if tile % 3u >= params.forces_fallback {
        atomicStore(&scratch_cells[get_state_index(tile, thread)], state);
    }
}

// Decoupled look-back: returns the number of keys with digit `thread` in the row's tiles before `tile`. Those tiles
// have no forward-progress guarantee, so after `max_spin_count` failed polls the workgroup counts a stalled one itself.
fn look_back(tile: u32, tile_in_row: u32, row_start: u32, items_per_thread: u32, thread: u32) -> u32 {
    var exclusive_prefix = 0u;
    var remaining_tiles = tile_in_row;
    var remaining_spins = params.max_spin_count;
    loop {
        while remaining_tiles > 0u {
            var states: array<u32, LOOKBACK_WINDOW>;
            for (var i = 0u; i < LOOKBACK_WINDOW; i++) {
                states[i] = atomicLoad(&scratch_cells[
                    get_state_index(tile - tile_in_row + remaining_tiles - min(i + 1u, remaining_tiles), thread)]);
            }
            // Accumulate the states, nearest first, until one is not ready or is an inclusive prefix.
            var is_valid = true;
            for (var i = 0u; i < LOOKBACK_WINDOW; i++) {
                is_valid &= (states[i] != 0u) & (remaining_tiles > 0u);
                let is_inclusive = states[i] >= TILE_INCLUSIVE;
                exclusive_prefix += select(0u, states[i] - select(1u, TILE_INCLUSIVE, is_inclusive), is_valid);
                remaining_tiles -= select(0u, select(1u, remaining_tiles, is_inclusive), is_valid);
            }
            if states[0] == 0u {
                if remaining_spins == 0u {
                    atomicMax(&stalled_tile, remaining_tiles);
                    break;
                }
                remaining_spins--;
            }
        }
        let nearest_stalled = workgroupUniformLoad(&stalled_tile);
        if nearest_stalled == 0u {
            break;
        }
        // Fallback: compute the histogram of the stalled tile from its keys.
        atomicStore(&stalled_tile, 0u);
        atomicStore(&scatter_offsets[thread], 0u);
        workgroupBarrier();
        for (var i = thread; i < 256u * items_per_thread; i += 256u) {
            atomicAdd(&scatter_offsets[
                extract_digit(keys_in_single(row_start + (nearest_stalled - 1u) * 256u * items_per_thread + i))], 1u);
        }
        workgroupBarrier();
        if remaining_tiles == nearest_stalled {
            exclusive_prefix += atomicLoad(&scatter_offsets[thread]);
            remaining_tiles--;
        }
    }
    return exclusive_prefix;
}

fn process_tile(tile: u32, items_per_thread: u32, has_indices: bool, thread: u32) {
    digit_byte = params.pass_index;
    {% if width >= tuning.min_skip_key_bytes %}
    if params.skips_bytes != 0u {
        let last_digit_byte = top_byte_single(0u) | 1u;
        if (params.pass_index >= last_digit_byte) & (params.pass_index < {{ width - 1 }}u) {
            return;
        }
        digit_byte = min(params.pass_index, last_digit_byte);
    }
    {% endif %}
    let row = divide(tile, divisor(params.tiles_per_row));
    let tile_in_row = tile - row * params.tiles_per_row.x;
    let row_start = row * params.row_len;
    let tile_len = min(params.row_len - tile_in_row * 256u * items_per_thread, 256u * items_per_thread);
    let is_full_tile = tile_len == 256u * items_per_thread;
    let thread_offset = get_tile_index(0u, items_per_thread, thread);
    let thread_start = row_start + tile_in_row * 256u * items_per_thread + thread_offset;
    // The number of keys from `thread_offset` to the end of the tile. Item `i` is in range if `i * 32` is below it.
    let valid_len = tile_len - min(thread_offset, tile_len);

    // Load the keys.
    {% set item_key = "vec2u(low_words[i], high_words[i])" if width == 8 else "low_words[i]" %}
    var low_words: array<u32, ITEMS>;
    {% if width == 8 %}
    var high_words: array<u32, ITEMS>;
    {% endif %}
    {% for guard in ["i < items_per_thread", "(i < items_per_thread) & (i * 32u < valid_len)"] %}
    {% if loop.first %}if is_full_tile { {% else %} } else { {% endif %}
        for (var i = 0u; i < ITEMS; i++) {
            if {{ guard }} {
                let key_words = K_index(keys_in_single(thread_start + i * 32u));
                low_words[i] = key_words.x;
                {% if width == 8 %}
                high_words[i] = key_words.y;
                {% endif %}
            }
        }
    {% endfor %}
    }

    // Scan the row's histogram to find where each digit starts in the sorted row.
    let row_digit_count = atomicLoad(&scratch_cells[(row * {{ width }}u + digit_byte) * 256u + thread]);
    team_prepare_match(thread);
    if thread == 0u {
        atomicStore(&stalled_tile, 0u);
    }
    let row_digit_start = workgroup_scan(row_digit_count, thread).x;

    // Rank the keys and sort them within the tile. `ranks` holds digits until the ranking replaces them.
    var ranks: array<u32, ITEMS>;
    for (var i = 0u; i < ITEMS; i++) {
        ranks[i] = extract_digit({{ item_key }});
    }
    if !is_full_tile {
        // The padding of a row's last tile gets digit 255, so that it ranks after every key.
        for (var i = 0u; i < ITEMS; i++) {
            ranks[i] = select(255u, ranks[i], i * 32u < valid_len);
        }
    }
    let tile_digit_count = count_bytes(&ranks, items_per_thread, thread);
    publish_state(tile, tile_digit_count + select(1u, TILE_INCLUSIVE, tile_in_row == 0u), thread);
    let tile_digit_start = rank_bytes(&ranks, tile_digit_count, items_per_thread, thread);
    low_words = exchange(low_words, ranks, items_per_thread, thread);
    {% if width == 8 %}
    high_words = exchange(high_words, ranks, items_per_thread, thread);
    {% endif %}

    var source_indices: array<u32, ITEMS>;
    if has_indices {
        for (var i = 0u; i < PAIR_ITEMS; i++) {
            source_indices[i] = thread_start - row_start + i * 32u;
            if (params.pass_index > 0u) & (i < items_per_thread) & (i * 32u < valid_len) {
                source_indices[i] = indices_in_single(thread_start + i * 32u);
            }
        }
    }
    let exclusive_prefix = look_back(tile, tile_in_row, row_start, items_per_thread, thread);
    publish_state(tile, TILE_INCLUSIVE | (exclusive_prefix + tile_digit_count), thread);
    atomicStore(&scatter_offsets[thread], row_start + row_digit_start + exclusive_prefix - tile_digit_start);
    // Both branches have a barrier, which makes `scatter_offsets` visible.
    if has_indices {
        source_indices = exchange(source_indices, ranks, items_per_thread, thread);
    } else {
        workgroupBarrier();
    }

    // Scatter the tile to global memory.
    for (var i = 0u; i < ITEMS; i++) {
        let output_index = atomicLoad(&scatter_offsets[extract_digit({{ item_key }})]) + thread_offset + i * 32u;
        if (i < items_per_thread) & (i * 32u < valid_len) {
            if !has_indices | (params.writes_keys != 0u) {
                keys_out_store_exclusive(output_index, {{ item_key }});
            }
            if has_indices & (params.writes_i64_indices != 0u) {
                i64_indices_out_store(output_index, Int64(source_indices[i], 0u));
            } else if has_indices {
                indices_out_store(output_index, source_indices[i]);
            }
        }
    }
}

{% set entries = {"keys": "ITEMS", "pairs": "PAIR_ITEMS", "small_keys": "SMALL_ITEMS", "small_pairs": "SMALL_ITEMS"} %}
{% for name, items_per_thread in entries %}
{{ <team_entry_point name={name} threads="THREADS" target={target}/> }}
    if params.first_tile + group < params.end_tile {
        process_tile(params.first_tile + group, {{ items_per_thread }}, {{ "pairs" in name }}, thread);
    }
}
{% endfor %}
