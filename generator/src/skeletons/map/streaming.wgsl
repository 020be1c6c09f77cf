{% set out = outputs[0] %}

//cuda: asm volatile("st.global.cs.v4.u32 [%0], { %1, %2, %3, %4 };" :: "l"(&{{ out.name }}_vectors{{ vector_width }}[i]), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]));
fn store_streaming(i: u32, words: array<u32, 4>) {
    {{ out.name }}_store{{ vector_width }}(i, words);
}

{{ <skeleton_entry_point entry={entry} threads="WORKGROUP_SIZE"/> }}
    let first = (group * WORKGROUP_SIZE + thread) * VECTOR_WIDTH;
    if first < params.space.len {
        store_streaming(first / VECTOR_WIDTH, compute_vector(first, load_aligned_batch(locate(first))));
    }
}
