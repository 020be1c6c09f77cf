const CHUNK_LEN = 1024u;

var<workgroup> result_count: u32;
// The selected positions go through workgroup memory, so that consecutive threads store consecutive coordinates.
var<workgroup> positions: array<u32, CHUNK_LEN>;

// Writes the tile's `count` results from index `start` on, up to the output's capacity.
fn write_tile(tile: u32, start: u32, count: u32, thread: u32) {
    if thread == 0u {
        result_count = min(count, params.capacity - min(start, params.capacity));
    }
    let end = workgroupUniformLoad(&result_count);
    let rank = params.rank;
    for (var first = 0u; first < end; first += CHUNK_LEN) {
        let chunk_count = min(end - first, CHUNK_LEN);
        for (var n = thread; n < chunk_count; n += WORKGROUP_SIZE) {
            positions[n] = tile * FLAG_TILE_LEN + find_nth_flag(first + n);
        }
        workgroupBarrier();
        for (var i = thread; i < chunk_count * rank; i += WORKGROUP_SIZE) {
            let n = divide(i, params.rank_divisor);
            var quotient = positions[n];
            var coordinate = quotient;
            for (var dim = rank - 1u; dim > 0u; dim--) {
                let size = params.sizes[dim];
                let outer = divide(quotient, size);
                coordinate = select(coordinate, quotient - outer * size.value, n * rank + dim == i);
                quotient = outer;
            }
            {{ outputs[0].name }}_store((start + first) * rank + i, Int64(select(coordinate, quotient, n * rank == i), 0u));
        }
        workgroupBarrier();
    }
}
