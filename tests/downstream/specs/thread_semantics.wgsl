var<private> check_count: u32;
var<private> call_count: u32 = 10u;

fn expect(actual: u32, expected: u32) {
    out_store(2u * check_count + 1u, actual);
    out_store(2u * check_count + 2u, expected);
    check_count++;
    out_store(0u, check_count);
}

fn expect_signed(actual: i32, expected: i32) {
    expect(bitcast<u32>(actual), bitcast<u32>(expected));
}

fn expect_float(actual: f32, expected: f32) {
    expect(u32(abs(actual - expected) <= 1e-3 * abs(expected)), 1u);
}

// Adding `params.zero` prevents constant folding, so that the operation runs on the device.
fn opaque_u32(x: u32) -> u32 { return x + params.zero; }
fn opaque_i32(x: i32) -> i32 { return x + i32(params.zero); }
fn opaque_f32(x: f32) -> f32 { return x + f32(params.zero); }

const I32_MIN = -2147483647i - 1i;

@compute @workgroup_size(1)
fn check_integers() {
    expect_signed(opaque_i32(2147483647) + opaque_i32(1), I32_MIN);
    expect(u32(opaque_i32(2147483647) + 1 > opaque_i32(2147483647)), 0u);
    expect_signed(opaque_i32(65536) * opaque_i32(65536), 0);
    expect_signed(-opaque_i32(I32_MIN), I32_MIN);
    expect_signed(abs(opaque_i32(I32_MIN)), I32_MIN);
    expect_signed(opaque_i32(-7) / opaque_i32(2), -3);
    expect_signed(opaque_i32(-7) % opaque_i32(2), -1);
    expect_signed(opaque_i32(5) - (opaque_i32(3) - opaque_i32(1)), 3);
    expect(opaque_u32(1u) << opaque_u32(33u), 2u);
    expect(opaque_u32(8u) >> opaque_u32(34u), 2u);
    expect_signed(opaque_i32(-8) >> opaque_u32(1u), -4);
    expect_signed(opaque_i32(3) << opaque_u32(31u), I32_MIN);
    expect_signed(sign(opaque_i32(-9)), -1);
    expect(clamp(opaque_u32(9u), 2u, 5u), 5u);
    expect_signed(dot(vec3i(opaque_i32(1), 2, 3), vec3i(4, opaque_i32(-5), 6)), 12);
}

@compute @workgroup_size(1)
fn check_invalid_divisors() {
    expect(opaque_u32(7u) / opaque_u32(0u), 7u);
    expect(opaque_u32(7u) % opaque_u32(0u), 0u);
    expect_signed(opaque_i32(-7) / opaque_i32(0), -7);
    expect_signed(opaque_i32(I32_MIN) / opaque_i32(-1), I32_MIN);
    expect_signed(opaque_i32(I32_MIN) % opaque_i32(-1), 0);
}

@compute @workgroup_size(1)
fn check_bit_operations() {
    expect(countOneBits(opaque_u32(0xf0f0u)), 8u);
    expect(countLeadingZeros(opaque_u32(0u)), 32u);
    expect(countTrailingZeros(opaque_u32(40u)), 3u);
    expect(firstLeadingBit(opaque_u32(0u)), 0xffffffffu);
    expect(firstLeadingBit(opaque_u32(0x80000001u)), 31u);
    expect_signed(firstLeadingBit(opaque_i32(-9)), 3);
    expect(firstTrailingBit(opaque_u32(0u)), 0xffffffffu);
    expect(reverseBits(opaque_u32(3u)), 0xc0000000u);
    expect(extractBits(opaque_u32(0xabcdu), opaque_u32(4u), opaque_u32(8u)), 0xbcu);
    expect(extractBits(opaque_u32(0xf0000000u), opaque_u32(28u), opaque_u32(9u)), 15u);
    expect_signed(extractBits(opaque_i32(0xf0), opaque_u32(4u), opaque_u32(4u)), -1);
    expect(insertBits(opaque_u32(0xffffu), opaque_u32(0x12u), opaque_u32(4u), opaque_u32(8u)), 0xf12fu);
    expect(~opaque_u32(1u) & (opaque_u32(6u) ^ 3u), 4u);
    expect(bitcast<u32>(opaque_f32(1.0)), 0x3f800000u);
}

@compute @workgroup_size(1)
fn check_floats() {
    expect_signed(i32(round(opaque_f32(2.5))), 2);
    expect_signed(i32(round(opaque_f32(-3.5))), -4);
    expect_signed(i32(opaque_f32(-2.9)), -2);
    expect_float(opaque_f32(-7.5) % opaque_f32(2.0), -1.5);
    expect_float(fract(opaque_f32(-1.25)), 0.75);
    expect_float(mix(opaque_f32(2.0), opaque_f32(6.0), opaque_f32(0.25)), 3.0);
    expect_float(step(opaque_f32(1.0), opaque_f32(1.0)) + saturate(opaque_f32(7.0)), 2.0);
    expect_float(inverseSqrt(opaque_f32(4.0)) * pow(opaque_f32(2.0), opaque_f32(3.0)), 4.0);
    expect_float(exp2(log2(opaque_f32(5.0))) - -opaque_f32(1.0), 6.0);
    expect_float(atan2(opaque_f32(1.0), opaque_f32(1.0)), 0.785398);
    let scaled = ldexp(opaque_f32(3.0), opaque_i32(2));
    expect_float(scaled + fma(opaque_f32(2.0), opaque_f32(3.0), floor(opaque_f32(-0.5))), 17.0);
}

struct Pair {
    first: vec3u,
    double: array<u32, 2>,
}

const PRIMES = array(2u, 3u, 5u, 7u);

fn modify_copy(copy: array<u32, 2>) -> u32 {
    var local_copy = copy;
    local_copy[0] = 99u;
    return local_copy[0];
}

fn increment(pointer: ptr<function, u32>) -> u32 {
    *pointer += 1u;
    return *pointer;
}

@compute @workgroup_size(1)
fn check_aggregates() {
    var pair = Pair(vec3u(opaque_u32(1u), 2u, 3u), array(opaque_u32(4u), 5u));
    let before = pair;
    pair.double[opaque_u32(1u)] = 6u;
    pair.first.y = 9u;
    expect(before.double[1] + before.first.y, 7u);
    expect(modify_copy(pair.double) + pair.double[0], 103u);
    expect(PRIMES[opaque_u32(2u)], 5u);

    var v = vec4u(pair.first.zx, vec2u(opaque_u32(7u)));
    v = v.yxwz + vec4u(0u, 10u, 20u, 30u);
    expect(v.x * 1000000u + v.y * 10000u + v.z * 100u + v.w, 1132737u);
    expect(select(vec2u(1u, 2u), vec2u(3u, 4u), vec2(opaque_u32(0u) == 0u, false)).y, 2u);
    expect(u32(all(v > vec4u(1u))) + 2u * u32(any(v == vec4u(13u))), 2u);
    expect((v * 2u >> vec4u(1u))[opaque_u32(3u)], 37u);
    expect_signed(vec2i(vec2f(opaque_f32(-1.5), 2.0)).x, -1);
}

fn count_call(result: bool) -> bool {
    call_count++;
    return result;
}

fn get_call_count() -> u32 {
    return call_count;
}

@compute @workgroup_size(1)
fn check_evaluation_order() {
    var x = opaque_u32(1u);
    expect(x + 10u * increment(&x) + 100u * x, 221u);
    expect(u32(count_call(false) && count_call(true)) + call_count, 11u);
    expect(u32(count_call(true) || count_call(true)) + call_count, 13u);
    expect(select(0u, u32(count_call(true)), opaque_u32(0u) == 1u) + call_count, 13u);
    expect(get_call_count() + 100u * u32(count_call(true)) + 1000u * get_call_count(), 14113u);

    var elements = array(0u, 0u, 0u);
    var index = opaque_u32(0u);
    let pointer = &elements[index];
    index = 2u;
    *pointer = 7u;
    elements[index] += increment(&index);
    expect(elements[0] * 10u + elements[2], 73u);
}

@compute @workgroup_size(1)
fn check_control_flow() {
    var total = 0u;
    for (var n = 0u; n < opaque_u32(6u); n++) {
        var zero_initialized: u32;
        zero_initialized += n;
        switch n {
            case 1u, 3u { continue; }
            case 4u { break; }
            default { total += 100u; }
        }
        total += zero_initialized;
    }
    expect(total, 311u);

    var step_count = 0u;
    var counter = opaque_u32(0u);
    loop {
        let stride = counter + 1u;
        if counter == 1u {
            continue;
        }
        step_count++;
        continuing {
            counter += stride;
            break if counter > 10u;
        }
    }
    expect(step_count * 100u + counter, 315u);

    // `float` and `threadIdx` are reserved in CUDA C++, and the inner `float` shadows the outer one.
    let float = opaque_u32(1u);
    {
        let float = float + 1u;
        let threadIdx = float * 2u;
        expect(threadIdx, 4u);
    }
    expect(float, 1u);

    var nested = 0u;
    for (var row = 0u; row < 3u; row++) {
        for (var column = 0u; column < 3u; column++) {
            nested = nested * 3u + u32(column <= row);
        }
    }
    expect(nested, 6898u);
}
