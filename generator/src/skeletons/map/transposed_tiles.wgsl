{# All rows of a tile compute vectors from the same columns, so that their loads share cache lines. The output's rows are
   not aligned, so each row computes one vector more than the aligned vectors that it stores. #}
{% set out = outputs[0] %}
{% set element_bits = 8 * out.width %}

const COMPUTED_VECTORS = TILE_VECTORS + 1u;
// One vector of padding in each row avoids bank conflicts.
const TILE_PITCH = COMPUTED_VECTORS + 1u;

var<workgroup> tile: array<vec4u, TILE_ROWS * TILE_PITCH>;

{{ <skeleton_entry_point entry={entry} threads="WORKGROUP_SIZE"/> }}
    let tiling = params.space.tiling;
    // Column 0 is `padding` elements before the start of the row, so that no vector spans the row's end.
    let padding = (0u - tiling.width) % VECTOR_WIDTH;
    let tile_row = divide(group, tiling.tiles_per_row);
    let first_column = (group - tile_row * tiling.tiles_per_row.value) * (TILE_VECTORS * VECTOR_WIDTH);
    // The row and the vector that this thread computes. Each 16 consecutive threads go down a column.
    let slot = vec2u(thread / (16u * COMPUTED_VECTORS) * 16u + thread % 16u, thread / 16u % COMPUTED_VECTORS);
    let column = first_column + slot.y * VECTOR_WIDTH;
    let first = (TILE_ROWS * tile_row + slot.x) * tiling.width + max(column, padding) - padding;
    if (TILE_ROWS * tile_row + slot.x < tiling.row_count) & (column <= padding + tiling.width) & (first < params.space.len) {
        let words = compute_vector(first, load_batch(first));
        var vector = vec4u(words[0], words[1], words[2], words[3]);
        if column == 0u {
            let shifted = funnel_shift_128(vec4u(), vector, (VECTOR_WIDTH - padding) * {{ element_bits }}u);
            vector = vec4u(shifted[0], shifted[1], shifted[2], shifted[3]);
        }
        tile[TILE_PITCH * slot.x + slot.y] = vector;
    }
    workgroupBarrier();
    let row = TILE_ROWS * tile_row + thread / COMPUTED_VECTORS;
    let shift = (padding - row * tiling.width) % VECTOR_WIDTH;
    let store_column = first_column + thread % COMPUTED_VECTORS * VECTOR_WIDTH + shift - padding;
    if (row < tiling.row_count) & (thread % COMPUTED_VECTORS < TILE_VECTORS) & (store_column < tiling.width) {
        let i = thread + thread / COMPUTED_VECTORS;
        {{ out.name }}_store{{ vector_width }}((row * tiling.width + store_column) / VECTOR_WIDTH, funnel_shift_128(tile[i], tile[i + 1u], shift * {{ element_bits }}u));
    }
}
