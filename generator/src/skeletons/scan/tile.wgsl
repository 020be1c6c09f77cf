{# The scan within one tile. Its chunks are vectors of four elements, runs of `VECTORS_PER_THREAD` vectors, and blocks of 16
   runs. A column is an element's index in its segment, so a scan restarts wherever the column is 0. #}
{% set A = outputs[0].dtype %}

const RUN_LEN = 4u * VECTORS_PER_THREAD;
const BLOCK_LEN = 16u * RUN_LEN;
// The sections of `chunk_sums`: the vectors, the runs, the blocks and the tile. The first two are padded.
const PADDED_THREADS = WORKGROUP_SIZE + WORKGROUP_SIZE / 32u;
const RUNS_START = PADDED_THREADS * VECTORS_PER_THREAD;
const BLOCKS_START = RUNS_START + PADDED_THREADS;
const TILE_START = BLOCKS_START + 16u;

// Each chunk's total, which `scan_tile` replaces with its prefix.
var<workgroup> chunk_sums: array<{{ A }}, TILE_START + 1u>;

fn get_column(position: u32) -> u32 {
    return position - divide(position, params.segment_len) * params.segments.len;
}

// `(column + increment) % len`, for two values below `len`. It avoids a division, which WGSL must emulate.
fn advance_column(column: u32, increment: u32) -> u32 {
    return min(column + increment, column + increment - params.segments.len);
}

// The number of elements from `column` on that belong to a segment which began earlier.
fn count_continued(column: u32) -> u32 {
    return select(params.segments.len - column, 0u, column == 0u);
}

fn load_vector(position: u32) -> array<{{ indexed.dtype }}, 4> {
    return {{ indexed.name }}_quad(min(position, params.len - 1u) / 4u);
}

// Skips one slot after every 32, to avoid bank conflicts between threads that each read consecutive chunks.
fn pad_index(index: u32) -> u32 {
    return index + index / 32u;
}

// Scans vector `index` of the tile, which starts at `first_column`, and stores its total in `chunk_sums`.
fn scan_vector(loaded: array<{{ indexed.dtype }}, 4>, first_column: u32, index: u32) -> array<{{ A }}, 4> {
    var sums: array<{{ A }}, 4>;
    sums[0] = lift_value(loaded[0]);
    var column = first_column;
    for (var k = 0u; k < 3u; k++) {
        column = advance_column(column, 1u);
        sums[k + 1u] = combine_if(sums[k], lift_value(loaded[k + 1u]), column != 0u);
    }
    chunk_sums[pad_index(index)] = sums[3];
    return sums;
}

{% for name, count in {"run": "VECTORS_PER_THREAD", "siblings": "16u"} %}
// An exclusive scan of the totals from `slot` on, of chunks of `len` elements from `position` on. Returns their total.
fn scan_{{ name }}(slot: u32, position: u32, len: u32) -> {{ A }} {
    var prefix = get_identity();
    var last_column = get_column(position + len - 1u);
    let increment = get_column(len);
    for (var k = 0u; k < {{ count }}; k++) {
        let total = chunk_sums[slot + k];
        chunk_sums[slot + k] = prefix;
        prefix = combine_if(prefix, total, last_column >= len);
        last_column = advance_column(last_column, increment);
    }
    return prefix;
}
{% endfor %}

// From the totals of the vectors, computes the prefix of every chunk and the total of the tile.
fn scan_tile(tile: u32, thread: u32) {
    workgroupBarrier();
    chunk_sums[RUNS_START + pad_index(thread)] = scan_run(pad_index(thread * VECTORS_PER_THREAD), tile * TILE_LEN + thread * RUN_LEN, 4u);
    workgroupBarrier();
    if thread < 16u {
        chunk_sums[BLOCKS_START + thread] = scan_siblings(RUNS_START + pad_index(thread * 16u), tile * TILE_LEN + thread * BLOCK_LEN, RUN_LEN);
    }
    workgroupBarrier();
    if thread == 0u {
        chunk_sums[TILE_START] = scan_siblings(BLOCKS_START, tile * TILE_LEN, BLOCK_LEN);
    }
    workgroupBarrier();
}
