// Warp-level sorting of short rows: a bitonic sorting network, and two top-k kernels that repeat a warp-wide argmin.

{% set width = dtypes.K.stored.width %}
// A sort key in the high bits and its index in the low bits. No two are equal, so any sorting network is stable.
{% if width <= 2 %}
alias Item = u32;

fn pack_item(key: K, index: u32) -> Item { return (key << 8u) | index; }
fn unpack_index(item: Item) -> u32 { return item & 255u; }
fn is_item_less(a: Item, b: Item) -> bool { return a < b; }
fn shuffle_item_xor(item: Item, lane_xor: u32, thread: u32) -> Item { return team_shuffle_xor(item, lane_xor, thread); }
{% else %}
{% set words = ["x", "y"] if width == 4 else ["x", "y", "z"] %}
alias Item = vec{{ words | length }}u;

fn pack_item(key: K, index: u32) -> Item { return Item(index, key); }
fn unpack_index(item: Item) -> u32 { return item.x; }

fn is_item_less(a: Item, b: Item) -> bool {
    {% if width == 4 %}
    return wide_to_u64(a) < wide_to_u64(b);
    {% else %}
    return (a.z < b.z) | ((a.z == b.z) & (wide_to_u64(a.xy) < wide_to_u64(b.xy)));
    {% endif %}
}

fn shuffle_item_xor(item: Item, lane_xor: u32, thread: u32) -> Item {
    return Item({% for word in words %}team_shuffle_xor(item.{{ word }}, lane_xor, thread){% if not loop.last %}, {% endif %}{% endfor %});
}
{% endif %}

// One compare-exchange step of the network: slot `s` is paired with slot `s ^ partner_mask`, and the one with
// `upper_bit` set gets the greater item. Lane `l` holds slots `8 * l` to `8 * l + 7`; here both slots are in one lane.
fn compare_exchange_in_lane(items: array<Item, 8>, upper_bit: u32, partner_mask: u32) -> array<Item, 8> {
    var result = items;
    for (var i = 0u; i < 8u; i++) {
        if (i & upper_bit) == 0u {
            let should_swap = is_item_less(items[i ^ partner_mask], items[i]);
            result[i] = select(items[i], items[i ^ partner_mask], should_swap);
            result[i ^ partner_mask] = select(items[i ^ partner_mask], items[i], should_swap);
        }
    }
    return result;
}

// Like `compare_exchange_in_lane`, for `upper_bit >= 8`: the partner slot is in another lane.
fn compare_exchange_across_lanes(
    items: array<Item, 8>, upper_bit: u32, partner_mask: u32, thread: u32
) -> array<Item, 8> {
    let keeps_greater = (thread & (upper_bit / 8u)) != 0u;
    var result: array<Item, 8>;
    for (var i = 0u; i < 8u; i++) {
        let partner = shuffle_item_xor(items[(i ^ partner_mask) % 8u], partner_mask / 8u, thread);
        result[i] = select(items[i], partner, is_item_less(partner, items[i]) != keeps_greater);
    }
    return result;
}

// Writes element `source_index` of input row `row` to position `rank` of the output row.
fn write_output(row: u32, rank: u32, source_index: u32) {
    if params.writes_values != 0u {
        values_store(row * params.output_len + rank, keys_load(row * params.row_len + source_index));
    }
    if params.writes_indices != 0u {
        indices_store(row * params.output_len + rank, Int64(source_index, 0u));
    }
}

// Each lane's eight sorted indices, one byte each. Transposes them from blocked to striped, so that stores coalesce.
var<workgroup> sorted_indices: array<u32, 2u * THREADS>;

// A warp has 256 slots, and sorts `256 >> log2_padded_len` rows at once.
{{ <team_entry_point name="bitonic_sort" threads="THREADS" target={target}/> }}
    let lane = thread % 32u;
    let first_row = (group * (THREADS / 32u) + thread / 32u) << (8u - params.log2_padded_len);
    let column_mask = (1u << params.log2_padded_len) - 1u;
    var items: array<Item, 8>;
    for (var i = 0u; i < 8u; i++) {
        // A key may start in any slot of its row, so adjacent lanes load adjacent keys.
        let row = first_row + ((8u * lane + i) >> params.log2_padded_len);
        let column = ((i << (max(params.log2_padded_len, 3u) - 3u)) | (lane & (column_mask / 8u))) & column_mask;
        let raw_key = keys_load(min(row, params.row_count - 1u) * params.row_len + min(column, params.row_len - 1u));
        items[i] = pack_item(select(~K(), K_ordered(raw_key, params.key_transform), column < params.row_len), column);
    }
    {# Stage `s` merges sorted runs of 2^s slots. Its first step pairs mirrored slots, so every comparison ascends. #}
    {% for stage in range(end=8) %}
    if params.log2_padded_len > {{ stage }}u {
        {% for step in range(end=stage + 1) %}
        {% set upper_bit = 2 ** (stage - step) %}
        {% set partner_mask = 2 * upper_bit - 1 if step == 0 else upper_bit %}
        {% if upper_bit < 8 %}
        items = compare_exchange_in_lane(items, {{ upper_bit }}u, {{ partner_mask }}u);
        {% else %}
        items = compare_exchange_across_lanes(items, {{ upper_bit }}u, {{ partner_mask }}u, thread);
        {% endif %}
        {% endfor %}
    }
    {% endfor %}

    var packed_indices = vec2u();
    for (var i = 0u; i < 8u; i++) {
        packed_indices[i / 4u] |= unpack_index(items[i]) << (i % 4u * 8u);
    }
    sorted_indices[2u * thread] = packed_indices.x;
    sorted_indices[2u * thread + 1u] = packed_indices.y;
    team_sync();
    for (var i = 0u; i < 8u; i++) {
        let slot = i * 32u + lane;
        let row = first_row + (slot >> params.log2_padded_len);
        if (row < params.row_count) & ((slot & column_mask) < params.output_len) {
            write_output(
                row, slot & column_mask, (sorted_indices[thread / 32u * 64u + slot / 4u] >> (slot % 4u * 8u)) & 255u);
        }
    }
}

{% if width <= 4 %}
// Returns the sort keys of the eight elements of `row` from `column`. Those past the end of the row are all ones.
fn load_eight_keys(row: u32, column: u32) -> array<u32, 8> {
    var keys: array<u32, 8>;
    for (var v = 0u; v < 2u; v++) {
        let loaded = keys_quad_within(row * params.row_len + column + 4u * v, (row + 1u) * params.row_len);
        for (var i = 0u; i < 4u; i++) {
            keys[4u * v + i] =
                select(~0u, K_ordered(loaded[i], params.key_transform), column + 4u * v + i < params.row_len);
        }
    }
    return keys;
}

fn compare_exchange_keys(keys: array<u32, 8>, lower_slot: u32, upper_slot: u32) -> array<u32, 8> {
    var result = keys;
    result[lower_slot] = min(keys[lower_slot], keys[upper_slot]);
    result[upper_slot] = max(keys[lower_slot], keys[upper_slot]);
    return result;
}

// Each lane sorts its eight keys with a sorting network. The warp then runs `output_len` steps of a 32-way merge.
{{ <team_entry_point name="topk_merge" threads="THREADS" target={target}/> }}
    let lane = thread % 32u;
    let warp_row = group * (THREADS / 32u) + thread / 32u;
    let row = min(warp_row, params.row_count - 1u);
    var queue = load_eight_keys(row, 8u * lane);
    {% set comparators = [
        [0, 2], [1, 3], [4, 6], [5, 7], [0, 4], [1, 5], [2, 6], [3, 7], [0, 1], [2, 3], [4, 5], [6, 7],
        [2, 4], [3, 5], [1, 4], [3, 6], [1, 2], [3, 4], [5, 6]
    ] %}
    {% for pair in comparators %}
    queue = compare_exchange_keys(queue, {{ pair[0] }}u, {{ pair[1] }}u);
    {% endfor %}

    // A step's result is (key, source lane, number of earlier steps with the same key and source lane).
    // Lane `n` saves the result of step `n` in `lane_result`.
    var queue_len = min(params.row_len - min(8u * lane, params.row_len), 8u);
    var lane_result = vec3u();
    var step_result = vec3u(0u, 32u, 0u);
    for (var rank = 0u; rank < params.output_len; rank++) {
        let min_key = team_min(queue[0], thread);
        let source_lane = firstTrailingBit(team_ballot((queue[0] == min_key) & (queue_len > 0u), thread));
        step_result = vec3u(
            min_key,
            source_lane,
            select(0u, step_result.z + 1u, (min_key == step_result.x) & (source_lane == step_result.y)));
        lane_result = select(lane_result, step_result, rank == lane);
        if source_lane == lane {
            queue = array(queue[1], queue[2], queue[3], queue[4], queue[5], queue[6], queue[7], ~0u);
            queue_len--;
        }
    }
    if (warp_row < params.row_count) & (lane < params.output_len) {
        // Recover the index: reload the source lane's keys, and skip the `lane_result.z` matches of earlier steps.
        let source_keys = load_eight_keys(row, 8u * lane_result.y);
        var match_count = 0u;
        var source_index = 8u * lane_result.y;
        for (var i = 0u; i < 7u; i++) {
            match_count += u32(source_keys[i] == lane_result.x);
            source_index += u32(match_count <= lane_result.z);
        }
        write_output(row, lane, source_index);
    }
}
{% endif %}

// A sort key and its index in the row.
struct Candidate {
    key: K,
    index: u32,
}

const INVALID_INDEX = 0xffffffffu;

fn is_candidate_less(a: Candidate, b: Candidate) -> bool {
    return K_below(a.key, b.key) | (!K_below(b.key, a.key) & (a.index < b.index));
}

// Returns the warp's candidate with the minimum key. Ties go to the lowest index.
fn reduce_argmin(candidate: Candidate, thread: u32) -> Candidate {
    {% if width == 8 %}
    let min_high_word = team_min(candidate.key.y, thread);
    let min_key = K(team_min(select(~0u, candidate.key.x, candidate.key.y == min_high_word), thread), min_high_word);
    {% else %}
    let min_key = team_min(candidate.key, thread);
    {% endif %}
    return Candidate(
        min_key, team_min(select(candidate.index, INVALID_INDEX, K_below(min_key, candidate.key)), thread));
}

// Each lane owns every 32nd vec4 of the row and holds their minimum. Each step outputs the warp's minimum, and then
// the entire warp rescans the vec4s of the source lane to find that lane's next minimum.
{{ <team_entry_point name="topk_rescan" threads="THREADS" target={target}/> }}
    let lane = thread % 32u;
    let warp_row = group * (THREADS / 32u) + thread / 32u;
    let row_start = min(warp_row, params.row_count - 1u) * params.row_len;
    var lane_min = Candidate(~K(), INVALID_INDEX);
    for (var column = 4u * lane; column < params.row_len; column += 256u) {
        let row_end = row_start + params.row_len;
        let loaded =
            array(keys_quad_within(row_start + column, row_end), keys_quad_within(row_start + column + 128u, row_end));
        for (var i = 0u; i < 8u; i++) {
            let candidate =
                Candidate(K_ordered(loaded[i / 4u][i % 4u], params.key_transform), column + i / 4u * 128u + i % 4u);
            if (candidate.index < params.row_len)
                & (K_below(candidate.key, lane_min.key) | (lane_min.index == INVALID_INDEX)) {
                lane_min = candidate;
            }
        }
    }
    // Lane `n` saves the index that step `n` selects.
    var source_index = 0u;
    for (var rank = 0u; rank < params.output_len; rank++) {
        let selected = reduce_argmin(lane_min, thread);
        source_index = select(source_index, selected.index, rank == lane);
        let source_lane = selected.index / 4u % 32u;
        var next_min = Candidate(~K(), INVALID_INDEX);
        for (var column = lane / 4u * 128u + 4u * source_lane + lane % 4u; column < params.row_len; column += 1024u) {
            let candidate = Candidate(K_ordered(keys_load(row_start + column), params.key_transform), column);
            if is_candidate_less(selected, candidate) & is_candidate_less(candidate, next_min) {
                next_min = candidate;
            }
        }
        next_min = reduce_argmin(next_min, thread);
        if lane == source_lane {
            lane_min = next_min;
        }
    }
    if (warp_row < params.row_count) & (lane < params.output_len) {
        write_output(warp_row, lane, source_index);
    }
}
