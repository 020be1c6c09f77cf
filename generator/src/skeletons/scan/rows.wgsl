{% set out = outputs[0] %}
{% set A = out.dtype %}

// The distance between consecutive vectors of one thread.
const VECTOR_STRIDE = 4u * WORKGROUP_SIZE;

{{ <skeleton_entry_point entry={entry} threads="WORKGROUP_SIZE"/> }}
    let tile = params.first_tile + group;
    if tile * TILE_LEN >= params.len {
        return;
    }
    var loaded: array<array<{{ indexed.dtype }}, 4>, VECTORS_PER_THREAD>;
    for (var q = 0u; q < VECTORS_PER_THREAD; q++) {
        loaded[q] = load_vector(tile * TILE_LEN + 4u * (q * WORKGROUP_SIZE + thread));
    }
    if thread < LEVEL_COUNT {
        atomicStore(&missing_flags[thread], 0u);
    }
    var sums: array<array<{{ A }}, 4>, VECTORS_PER_THREAD>;
    let first_column = get_column(tile * TILE_LEN + 4u * thread);
    let increment = get_column(VECTOR_STRIDE);
    var column = first_column;
    for (var q = 0u; q < VECTORS_PER_THREAD; q++) {
        sums[q] = scan_vector(loaded[q], column, q * WORKGROUP_SIZE + thread);
        column = advance_column(column, increment);
    }
    scan_tile(tile, thread);
    if (params.len > TILE_LEN) & (tile % 3u >= params.forces_fallback) {
        publish_tile(tile, thread);
    }

    // Applies the prefixes from within the tile.
    column = first_column;
    for (var q = 0u; q < VECTORS_PER_THREAD; q++) {
        let index = q * WORKGROUP_SIZE + thread;
        let vector_prefix = chunk_sums[pad_index(index)];
        let run_prefix = {{ A }}_select(get_identity(), chunk_sums[RUNS_START + pad_index(index / VECTORS_PER_THREAD)], column > 4u * thread % RUN_LEN);
        let block_prefix = {{ A }}_select(get_identity(), chunk_sums[BLOCKS_START + 4u * index / BLOCK_LEN], column > 4u * thread % BLOCK_LEN);
        for (var k = 0u; k < 4u; k++) {
            let result = combine_values(block_prefix, combine_values(run_prefix, combine_values(vector_prefix, sums[q][k])));
            sums[q][k] = {{ A }}_select(sums[q][k], result, k < count_continued(column));
        }
        column = advance_column(column, increment);
    }
    // Applies the prefixes from earlier tiles, to the segment that continues from them.
    let continued_len = count_continued(get_column(tile * TILE_LEN));
    if continued_len > 0u {
        look_back(tile, thread);
        let prefixes = level_prefixes;
        let continued_end = continued_len - min(continued_len, 4u * thread);
        for (var q = 0u; q < VECTORS_PER_THREAD; q++) {
            for (var k = 0u; k < 4u; k++) {
                var result = sums[q][k];
                for (var level = 0u; level < LEVEL_COUNT; level++) {
                    result = combine_values(prefixes[level], result);
                }
                sums[q][k] = {{ A }}_select(sums[q][k], result, q * VECTOR_STRIDE + k < continued_end);
            }
        }
    }
    for (var q = 0u; q < VECTORS_PER_THREAD; q++) {
        let position = tile * TILE_LEN + 4u * (q * WORKGROUP_SIZE + thread);
        if position < params.len {
            {{ out.name }}_store_quad(position / 4u, sums[q]);
        }
    }
}
