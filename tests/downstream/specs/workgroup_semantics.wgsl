var<workgroup> squares: array<u32, 64>;
var<workgroup> zero_initialized: array<u32, 64>;
var<workgroup> counters: array<atomic<u32>, 6>;
var<workgroup> minimum: atomic<i32>;
var<workgroup> iteration_count: u32;

// Element 0 of `wrong` counts all checks, and element `check_index` counts the failures of that check.
fn expect(check_index: u32, condition: bool) {
    atomicAdd(&wrong_cells[0], 1u);
    atomicAdd(&wrong_cells[check_index], u32(!condition));
}

@compute @workgroup_size(64)
fn check_workgroup_memory(@builtin(local_invocation_index) thread: u32) {
    expect(1u, zero_initialized[thread] == 0u);
    squares[thread] = thread * thread;
    atomicAdd(&counters[0], thread);
    atomicSub(&counters[1], 1u);
    atomicMax(&counters[2], thread);
    atomicOr(&counters[3], 1u << (thread / 8u));
    atomicMin(&minimum, 5 - i32(thread));
    var result = atomicCompareExchangeWeak(&counters[4], 0u, 1u);
    while !result.exchanged && result.old_value == 0u {
        result = atomicCompareExchangeWeak(&counters[4], 0u, 1u);
    }
    atomicAdd(&counters[5], u32(result.exchanged));
    if thread == 63u {
        iteration_count = 3u;
    }
    for (var iteration = 0u; iteration < workgroupUniformLoad(&iteration_count); iteration++) {
        workgroupBarrier();
    }
    expect(2u, squares[63u - thread] == (63u - thread) * (63u - thread));
    expect(3u, atomicLoad(&counters[0]) == 2016u);
    expect(4u, atomicLoad(&counters[1]) == 0u - 64u);
    expect(5u, atomicLoad(&counters[2]) == 63u);
    expect(6u, atomicLoad(&counters[3]) == 255u);
    expect(7u, atomicLoad(&minimum) == -58);
    expect(8u, atomicLoad(&counters[5]) == 1u);
}

{% if target != "portable" %}
@compute @workgroup_size(64)
fn check_subgroups(@builtin(subgroup_invocation_id) lane: u32, @builtin(subgroup_size) size: u32) {
    expect(1u, subgroupAdd(lane) == size * (size - 1u) / 2u);
    expect(2u, subgroupInclusiveAdd(lane) == lane * (lane + 1u) / 2u);
    expect(3u, subgroupExclusiveAdd(2.0) == 2.0 * f32(lane));
    expect(4u, subgroupMin(3 - i32(lane)) == 4 - i32(size));
    expect(5u, all(subgroupMax(vec2f(f32(lane), -f32(lane))) == vec2f(f32(size - 1u), 0.0)));
    expect(6u, subgroupBallot(lane == 2u).x == 4u);
    expect(7u, subgroupShuffleXor(lane, 1u) == (lane ^ 1u));
    expect(8u, subgroupShuffle(lane * 3u, size - 1u - lane) == (size - 1u - lane) * 3u);
    expect(9u, (subgroupShuffleUp(lane, 1u) == lane - 1u) | (lane == 0u));
    expect(10u, subgroupBroadcastFirst(lane + 5u) == 5u);
    expect(11u, subgroupAny(lane == 1u) & !subgroupAll(lane == 1u));
    expect(12u, subgroupOr(1u << (lane % 4u)) == 15u);
}
{% endif %}
