// Philox2x32-10 (Salmon et al.). The seed's high word is the counter's second word.
fn random_bits(seed: vec2u, counter: u32) -> u32 {
    var state = vec2u(counter, seed.y);
    for (var round = 0u; round < 10u; round++) {
        let product = multiply_words(0xd256d193u, state.x);
        state = vec2u(product.y ^ (seed.x + round * 0x9e3779b9u) ^ state.y, product.x);
    }
    return state.x;
}

// A per-op stream, independent of `rand` and of other ops with the same seed.
fn op_random_bits(seed: vec2u, counter: u32) -> u32 {
    return random_bits(seed ^ vec2u({{ random_stream[0] }}u, {{ random_stream[1] }}u), counter);
}
