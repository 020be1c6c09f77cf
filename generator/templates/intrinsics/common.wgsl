{# Integer and warp helpers for any kernel. #}

{# Returns the high 32 bits of the 64-bit product `a * b`. #}
//cuda: return __umulhi(a, b);
fn multiply_high(a: u32, b: u32) -> u32 {
    let middle = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
    let carry = (a & 0xffffu) * (b >> 16u) + (middle & 0xffffu);
    return (a >> 16u) * (b >> 16u) + (middle >> 16u) + (carry >> 16u);
}

{# `d` holds the multiplier and the shift that replace the division. #}
// Returns `n / d`, for `n` < 2^31.
fn divide(n: u32, d: Divisor) -> u32 {
    return (multiply_high(n, d.magic) + n) >> d.shift;
}

// Unpacks a param from `kernel::divisor`.
fn divisor(words: vec4u) -> Divisor {
    return Divisor(words.x, words.y, words.z, 0u);
}

// Returns the low word of `high:low >> shift`, for `shift` < 32.
//cuda: return __funnelshift_r(low, high, shift);
fn funnel_shift(low: u32, high: u32, shift: u32) -> u32 {
    return (low >> shift) | ((high << 1u) << (31u - shift));
}

{# On CUDA a warp may stay diverged after a loop on atomics, which serializes its later memory accesses. #}
// Reconverges the warp on CUDA. Every lane must call it.
//cuda: __syncwarp();
fn reconverge() {}

// Returns the low 128 bits of `high:low >> bits`, for `bits` < 128.
fn funnel_shift_128(low: vec4u, high: vec4u, bits: u32) -> array<u32, 4> {
    let skip_two = (bits & 64u) != 0u;
    let head = select(low, vec4u(low.zw, high.xy), skip_two);
    let tail = select(high.xy, high.zw, skip_two);
    let skip_one = (bits & 32u) != 0u;
    let v = select(head, vec4u(head.yzw, tail.x), skip_one);
    let last = select(tail.x, tail.y, skip_one);
    let shift = bits % 32u;
    return array(funnel_shift(v.x, v.y, shift), funnel_shift(v.y, v.z, shift), funnel_shift(v.z, v.w, shift), funnel_shift(v.w, last, shift));
}
