@group(0) @binding({{ scratch_bindings.flags }}) var<storage, read_write> flags: array<u32>;
// Each tile's count after `flag_tiles`, and their inclusive prefix sum before `write_selected`.
@group(0) @binding({{ scratch_bindings.tile_counts }}) var<storage, read_write> tile_counts: array<u32>;

// Sets the tile's flags in workgroup memory from `keep`, and returns how many are set. A thread loads two vectors at a time.
fn flag_tile(tile: u32, thread: u32) -> u32 {
    set_flags(0u, thread);
    let remaining = params.space.len - tile * FLAG_TILE_LEN;
    for (var first = thread * VECTOR_WIDTH; first < min(remaining, FLAG_TILE_LEN); first += 2u * WORKGROUP_SIZE * VECTOR_WIDTH) {
        let indices = vec2u(first, first + WORKGROUP_SIZE * VECTOR_WIDTH);
        var batches: array<Batch, 2>;
        for (var q = 0u; q < 2u; q++) {
            batches[q] = load_batch(tile * FLAG_TILE_LEN + select(first, indices[q], indices[q] < remaining));
        }
        for (var q = 0u; q < 2u; q++) {
            var bits = 0u;
            for (var k = 0u; k < {{ vector_width }}u; k++) {
                let element = unpack_element(batches[q], k);
                bits |= u32({{ calls.keep }}) << k;
            }
            add_flags(indices[q], bits & ((1u << min(remaining - min(indices[q], remaining), VECTOR_WIDTH)) - 1u));
        }
    }
    return count_flags(thread);
}
