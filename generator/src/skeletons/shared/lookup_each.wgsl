fn find_offsets(elements: array<Element, 4>) -> vec4u {
    var offsets: vec4u;
    for (var k = 0u; k < 4u; k++) {
        offsets[k] = find_offset(elements[k]);
    }
    return offsets;
}
