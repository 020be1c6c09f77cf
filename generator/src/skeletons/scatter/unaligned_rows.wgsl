{# Scatters rows of a sub-word dtype to destination offsets that need not be vector-aligned. Each thread writes one
   aligned destination vector (a `tile`). `tiles_per_row` is the maximum number of vectors that a row overlaps. #}
{{ <skeleton_entry_point entry={entry} threads="WORKGROUP_SIZE"/> }}
    let tile = group * WORKGROUP_SIZE + thread;
    let row = divide(tile, params.space.tiling.tiles_per_row);
    if row >= params.space.tiling.row_count {
        return;
    }
    let row_len = params.space.dims[0].size.value;
    let offset = find_offset(load_element(locate(row * row_len)));
    {{ report_call }}
    let misalignment = offset % VECTOR_WIDTH;
    // The vector's first element, counted from `offset - misalignment`, the aligned offset at or before the row.
    let start = (tile - row * params.space.tiling.tiles_per_row.value) * VECTOR_WIDTH;
    if offset == INVALID_OFFSET || start >= misalignment + row_len {
        return;
    }
    // `first` is the first column to load, clamped so that the load stays within the row. If it was clamped, `rotated`
    // moves the elements to their indices in the destination vector. Only elements within the row are stored.
    let first = min(max(start, misalignment) - misalignment, row_len - VECTOR_WIDTH);
    let batch = load_strided_batch(locate(row * row_len + first));
    var vector: {{ <vector_type tensor={indexed} width={vector_width}/> }};
    for (var k = 0u; k < {{ vector_width }}u; k++) {
        let element = unpack_element(batch, k);
        {{ <set_element tensor={indexed} vector="vector" bits={<encode tensor={indexed} value={calls.apply}/>}/> }}
    }
    let words = vec4u(vector[0], vector[1], vector[2], vector[3]);
    let rotated = funnel_shift_128(words, words, (start - misalignment - first) % VECTOR_WIDTH * {{ 8 * indexed.width }}u);
    let end = min(misalignment + row_len - start, VECTOR_WIDTH);
    {{ indexed.name }}_store_partial{{ vector_width }}((offset + start) / VECTOR_WIDTH, rotated, max(start, misalignment) - start, end);
}
