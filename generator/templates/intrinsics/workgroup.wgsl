{# Cooperative helpers for a workgroup of 256 threads. `thread` is the index of the caller in the workgroup. Every thread
   must call the helpers that have a barrier: `set_flags`, `count_flags`, `count_bytes`, `rank_bytes` and `exchange`. #}

{# Selection flags for stream compaction: one bit for each of the 8,192 elements of a tile, and one word per thread. #}
const FLAG_TILE_LEN = {{ flag_tile_len }}u;

{# Bit `i % 32` of word `i / 32` is the flag of element `i`. #}
var<workgroup> flag_words: array<atomic<u32>, 256>;
{# The number of set flags before each word. `count_flags` computes it. #}
var<workgroup> flag_ranks: array<u32, 256>;

{# Initializes the flags of elements `32 * thread..32 * thread + 32` to the bits of `word`. #}
fn set_flags(word: u32, thread: u32) {
    atomicStore(&flag_words[thread], word);
    workgroupBarrier();
}

// Flags element `first + n` for each set bit `n` of `bits`. All must be in one word.
fn add_flags(first: u32, bits: u32) {
    if bits != 0u {
        atomicOr(&flag_words[first / 32u], bits << (first % 32u));
    }
}

// Returns the number of set flags. Must precede `count_flags_through` and `find_nth_flag`.
fn count_flags(thread: u32) -> u32 {
    workgroupBarrier();
    let sums = workgroup_scan(countOneBits(atomicLoad(&flag_words[thread])), thread);
    flag_ranks[thread] = sums.x;
    workgroupBarrier();
    return sums.y;
}

{# Returns whether the flag at tile index `element` is set. #}
fn is_flagged(element: u32) -> bool {
    return ((atomicLoad(&flag_words[element / 32u]) >> (element % 32u)) & 1u) != 0u;
}

{# Returns the number of set flags at tile indices `0..=element`. #}
fn count_flags_through(element: u32) -> u32 {
    return flag_ranks[element / 32u] + countOneBits(atomicLoad(&flag_words[element / 32u]) << (31u - element % 32u));
}

{# Returns the tile index of the `n`th set flag, counting from 0. `n` must be less than the result of `count_flags`. #}
fn find_nth_flag(n: u32) -> u32 {
    var index = 0u;
    for (var level = 0u; level < 8u; level++) {
        index += select(0u, 128u >> level, flag_ranks[index + (128u >> level)] <= n);
    }
    let word = atomicLoad(&flag_words[index]);
    let rank = n - flag_ranks[index];
    var bit = 0u;
    for (var level = 0u; level < 5u; level++) {
        let next = bit + (16u >> level);
        bit = select(bit, next, countOneBits(word << (32u - next)) <= rank);
    }
    return 32u * index + bit;
}

{# Radix ranking: a stable sort of a tile by one byte. Call `count_bytes`, then `rank_bytes`, then `exchange`.
   The kernel declares `ITEMS`, the maximum number of elements per thread, and `SPACE`, the scratch length in words: at
   least 2,048 and at least half a tile. Only the first `item_count` elements of each thread are sorted. #}
var<workgroup> rank_scratch: array<u32, SPACE>;

// Returns the tile index of this thread's element `k`, in a warp-striped layout.
fn get_tile_index(k: u32, item_count: u32, thread: u32) -> u32 {
    return (thread / 32u * item_count + k) * 32u + thread % 32u;
}

{# `ranks` holds each element's byte on entry, and `byte << 16 | rank within the warp` on return, for `rank_bytes`.
   Requires `team_prepare_match`. #}
// Returns the number of bytes in the tile that equal `thread`.
fn count_bytes(ranks: ptr<function, array<u32, ITEMS>>, item_count: u32, thread: u32) -> u32 {
    let counter_base = thread / 32u * 256u;
    let lane = thread % 32u;
    for (var k = 0u; k < 8u; k++) {
        rank_scratch[counter_base + k * 32u + lane] = 0u;
    }
    team_sync();
    for (var k = 0u; k < ITEMS; k++) {
        if k < item_count {
            let byte = (*ranks)[k];
            let prior_count = rank_scratch[counter_base + byte];
            let peers = team_match(byte, thread);
            let rank = prior_count + countOneBits(peers & ((1u << lane) - 1u));
            team_sync();
            if (peers >> lane) == 1u {
                rank_scratch[counter_base + byte] = rank + 1u;
            }
            team_sync();
            (*ranks)[k] = rank | (byte << 16u);
        }
    }
    workgroupBarrier();
    var count = 0u;
    for (var warp = 0u; warp < 8u; warp++) {
        count += rank_scratch[warp * 256u + thread];
    }
    return count;
}

{# `ranks` and `count` come from `count_bytes`. #}
// Sets `ranks` to indices in the sorted tile. Returns the index at which the bytes equal to `thread` start.
fn rank_bytes(ranks: ptr<function, array<u32, ITEMS>>, count: u32, item_count: u32, thread: u32) -> u32 {
    let start = workgroup_scan(count, thread).x;
    var offset = start - (thread << 16u);
    for (var warp = 0u; warp < 8u; warp++) {
        let warp_byte_count = rank_scratch[warp * 256u + thread];
        rank_scratch[warp * 256u + thread] = offset;
        offset += warp_byte_count;
    }
    workgroupBarrier();
    for (var k = 0u; k < ITEMS; k++) {
        if k < item_count {
            (*ranks)[k] += rank_scratch[thread / 32u * 256u + ((*ranks)[k] >> 16u)];
        }
    }
    workgroupBarrier();
    return start;
}

{# Takes two passes if the tile does not fit in `SPACE` words. #}
// Scatters `words[k]` to tile index `ranks[k]`, and returns this thread's words in `get_tile_index` order.
fn exchange(words: array<u32, ITEMS>, ranks: array<u32, ITEMS>, item_count: u32, thread: u32) -> array<u32, ITEMS> {
    var result: array<u32, ITEMS>;
    for (var pass_index = 0u; pass_index < 2u; pass_index++) {
        let is_single_pass = (256u * ITEMS <= SPACE) | (256u * item_count <= SPACE);
        if (pass_index == 0u) | !is_single_pass {
            for (var k = 0u; k < ITEMS; k++) {
                let slot = ranks[k] - pass_index * SPACE;
                if (k < item_count) & (is_single_pass | (slot < SPACE)) {
                    rank_scratch[slot] = words[k];
                }
            }
            workgroupBarrier();
            for (var k = 0u; k < ITEMS; k++) {
                let slot = get_tile_index(k, item_count, thread) - pass_index * SPACE;
                if (k < item_count) & (is_single_pass | (slot < SPACE)) {
                    result[k] = rank_scratch[slot];
                }
            }
            workgroupBarrier();
        }
    }
    return result;
}
