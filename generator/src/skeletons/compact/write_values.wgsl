// Writes the tile's `count` results from index `start` on, up to the output's capacity.
fn write_tile(tile: u32, start: u32, count: u32, thread: u32) {
    for (var n = thread; n < min(count, params.capacity - min(start, params.capacity)); n += WORKGROUP_SIZE) {
        let element = load_element(locate(tile * FLAG_TILE_LEN + find_nth_flag(n)));
        {{ outputs[0].name }}_store(start + n, {{ calls.apply }});
    }
}
