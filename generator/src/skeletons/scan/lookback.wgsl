{# Decoupled look-back over a fixed tree, whose leaves are the tiles and whose nodes have 32 children. #}
{% set A = outputs[0].dtype %}
{% set half_word_count = 2 * options.total_words %}

// A node's total is in the state of its last tile: four words for each level, each with `READY` above 16 bits of the value.
const LEVEL_COUNT = 4u;
const READY = 0x10000u;

var<workgroup> sibling_totals: array<{{ A }}, WORKGROUP_SIZE>;
// For each level: one bit for each sibling whose total is not published, a copy of those bits, and the siblings' total.
var<workgroup> missing_flags: array<atomic<u32>, LEVEL_COUNT>;
var<workgroup> missing_siblings: array<u32, LEVEL_COUNT>;
var<workgroup> level_prefixes: array<{{ A }}, LEVEL_COUNT>;

// The length so far of the segment that holds the last element of `tile`.
fn get_open_segment_len(tile: u32) -> u32 {
    return get_column(tile * TILE_LEN + TILE_LEN - 1u) + 1u;
}

fn store_node(last_tile: u32, level: u32, total: {{ A }}) {
    let bits = {{ A }}_index(total);
    for (var half = 0u; half < {{ half_word_count }}u; half++) {
        atomicStore(&states[last_tile * STATE_WORDS + 4u * level + half], READY | ((bits[half / 2u] >> (half % 2u * 16u)) & 0xffffu));
    }
}

// A node's total in `xy`. `z` is 0 unless all its words are ready.
fn load_node(last_tile: u32, level: u32) -> vec3u {
    var node = vec3u(0u, 0u, READY);
    for (var half = 0u; half < {{ half_word_count }}u; half++) {
        let word = atomicLoad(&states[last_tile * STATE_WORDS + 4u * level + half]);
        node[half / 2u] |= (word & 0xffffu) << (half % 2u * 16u);
        node.z &= word;
    }
    return node;
}

// A total covers only the segment that is open at the node's end. If that starts in this tile, it serves every level.
fn publish_tile(tile: u32, thread: u32) {
    if thread < select(1u, LEVEL_COUNT, get_open_segment_len(tile) <= TILE_LEN) {
        store_node(tile, thread, chunk_sums[TILE_START]);
    }
}

// Publishes the same bits as the tile's own workgroup. It holds one vector at a time, so that it needs few registers.
fn recompute_tile(tile: u32, thread: u32) {
    for (var remaining = VECTORS_PER_THREAD; remaining > 0u; remaining--) {
        let index = (remaining - 1u) * WORKGROUP_SIZE + thread;
        scan_vector(load_vector(tile * TILE_LEN + 4u * index), get_column(tile * TILE_LEN + 4u * index), index);
    }
    scan_tile(tile, thread);
    publish_tile(tile, thread);
}

// Fills `level_prefixes` for `own_tile`, and publishes the nodes that end with it. Each level has one thread for each of its
// 32 siblings. Earlier workgroups may never be scheduled, so after `max_spin_count` polls this one computes a missing node
// itself: it looks back from that node's last tile, over the levels below the node.
fn look_back(own_tile: u32, thread: u32) {
    let lane = thread % 32u;
    let level = thread / 32u;
    let shift = 5u * (level % LEVEL_COUNT);
    var tile = own_tile;
    var active_levels = LEVEL_COUNT;
    var spins_left = params.max_spin_count;
    var node = vec3u();
    loop {
        let is_fallback = active_levels < LEVEL_COUNT;
        let position = tile * TILE_LEN + select(0u, TILE_LEN - 1u, is_fallback);
        // At this thread's level: the node in which the segment starts, the node that holds `tile`, and the one to poll.
        let first_node = ((position - get_column(position)) / TILE_LEN) >> shift;
        let own_node = tile >> shift;
        let sibling = (own_node & ~31u) | lane;
        let may_publish = (get_open_segment_len(tile) > TILE_LEN) & (tile % 3u >= params.forces_fallback);
        let publishes_parent = (((tile + 1u) & ((32u << shift) - 1u)) == 0u) & (is_fallback | may_publish);
        let is_needed = (level < active_levels) & (sibling >= first_node) & (sibling < own_node + u32(publishes_parent));
        if is_needed & (node.z == 0u) {
            node = load_node(((sibling + 1u) << shift) - 1u, level);
            if node.z == 0u {
                atomicOr(&missing_flags[level], 1u << lane);
            }
        }
        let total = {{ A }}_from_words(node.xy);
        sibling_totals[thread] = {{ A }}_select(get_identity(), total, is_needed & (sibling < own_node));
        workgroupBarrier();
        if (level < LEVEL_COUNT) & (lane == 31u) {
            let missing = atomicExchange(&missing_flags[level], 0u);
            missing_siblings[level] = missing;
            if (missing == 0u) & (level < active_levels) {
                var prefix = get_identity();
                for (var earlier = 0u; earlier < 31u; earlier++) {
                    prefix = combine_values(prefix, sibling_totals[32u * level + earlier]);
                }
                level_prefixes[level] = prefix;
                if publishes_parent {
                    store_node(tile, level + 1u, combine_values(prefix, total));
                }
            }
        }

        // The lowest level that has a missing sibling decides what happens next.
        let masks = workgroupUniformLoad(&missing_siblings);
        var lowest_level = 0u;
        var lowest_mask = 0u;
        for (var i = 0u; i < LEVEL_COUNT; i++) {
            lowest_level = select(lowest_level, i, lowest_mask == 0u);
            lowest_mask = select(lowest_mask, masks[i], lowest_mask == 0u);
        }
        let first_missing = ((tile >> (5u * lowest_level)) & ~31u) | countTrailingZeros(lowest_mask);
        if (lowest_mask == 0u) & !is_fallback {
            break;
        } else if lowest_mask == 0u {
            tile = own_tile;
            active_levels = LEVEL_COUNT;
            node = vec3u();
        } else if spins_left > 0u {
            spins_left--;
        } else if lowest_level == 0u {
            recompute_tile(first_missing, thread);
        } else {
            tile = ((first_missing + 1u) << (5u * lowest_level)) - 1u;
            active_levels = lowest_level;
            node = vec3u();
        }
    }
}
