{# A team is a logical warp of 32 consecutive threads. It is a warp on CUDA, a subgroup where subgroups have 32 lanes,
   and is otherwise emulated in workgroup memory, so every thread of the workgroup must reach each call.
   `thread` is the caller's index in the workgroup, and its lane is `thread % 32`.
   The contracts in the CUDA branch hold on every target. #}
{% set is_native = target == "native" %}

{% if target == "cuda" %}
{# Returns the `x` of lane `lane % 32`. #}
fn team_shuffle(x: u32, lane: u32, thread: u32) -> u32 {
    return subgroupShuffle(x, lane % 32u);
}

{# Returns the `x` of the lane whose index is the caller's XOR `mask`, for `mask` < 32. #}
fn team_shuffle_xor(x: u32, mask: u32, thread: u32) -> u32 {
    return subgroupShuffleXor(x, mask);
}

{# A barrier for the logical warp. Makes each lane's earlier writes to workgroup memory visible to the other lanes. #}
fn team_sync() {
    subgroupBarrier();
}

{# Returns a mask in which bit `n` is the `predicate` of lane `n`. #}
fn team_ballot(predicate: bool, thread: u32) -> u32 {
    return subgroupBallot(predicate).x;
}

{# Returns the minimum `x` of all 32 lanes. #}
fn team_min(x: u32, thread: u32) -> u32 {
    return subgroupMin(x);
}

{# Returns the sum of `x` over the lanes up to and including the caller's. #}
fn team_inclusive_add(x: u32, thread: u32) -> u32 {
    return subgroupInclusiveAdd(x);
}

{# The scratch memory of `team_match`: 256 lane masks per warp, one for each byte value. #}
var<workgroup> team_masks: array<atomic<u32>, {{ threads * 8 }}>;

{# Initializes the scratch memory of `team_match`. Call it once, before the first `team_match` or `count_bytes`. #}
fn team_prepare_match(thread: u32) {
    for (var k = 0u; k < 8u; k++) {
        atomicStore(&team_masks[thread / 32u * 256u + k * 32u + thread % 32u], 0u);
    }
    subgroupBarrier();
}

{# `byte` must be below 256. Call `team_prepare_match` first, and `team_sync` between two calls. #}
// Returns the mask of the lanes with the same `byte`.
fn team_match(byte: u32, thread: u32) -> u32 {
    let mask = &team_masks[thread / 32u * 256u + byte];
    atomicOr(mask, 1u << (thread % 32u));
    subgroupBarrier();
    let peers = atomicLoad(mask);
    subgroupBarrier();
    if (peers >> (thread % 32u)) == 1u {
        atomicStore(mask, 0u);
    }
    return peers;
}

{% else %}
{# The subgroup size, set by `team_entry_point`. It is 0 if subgroup operations must not be used. #}
var<private> subgroup_width: u32;
var<workgroup> shuffle_scratch: array<u32, {{ threads }}>;

// Stores `x` for the other lanes, and returns the index of lane 0.
fn store_to_scratch(x: u32, thread: u32) -> u32 {
    workgroupBarrier();
    shuffle_scratch[thread] = x;
    workgroupBarrier();
    return thread & ~31u;
}

fn team_shuffle(x: u32, lane: u32, thread: u32) -> u32 {
    {% if is_native %}
    if subgroup_width >= 32u {
        return subgroupShuffle(x, ((thread & ~31u) | (lane % 32u)) % subgroup_width);
    }
    {% endif %}
    return shuffle_scratch[store_to_scratch(x, thread) + lane % 32u];
}

fn team_shuffle_xor(x: u32, mask: u32, thread: u32) -> u32 {
    {% if is_native %}
    if mask < subgroup_width {
        return subgroupShuffleXor(x, mask);
    }
    {% endif %}
    return shuffle_scratch[store_to_scratch(x, thread) + (thread ^ mask) % 32u];
}

{# naga's SPIR-V for `subgroupBarrier` omits the workgroup memory semantics. #}
// Set if the driver's `subgroupBarrier` orders workgroup memory.
override OPSMITH_ORDERING_SUBGROUP_BARRIER: bool = false;

fn team_sync() {
    {% if is_native %}
    if OPSMITH_ORDERING_SUBGROUP_BARRIER & (subgroup_width >= 32u) {
        subgroupBarrier();
        return;
    }
    {% endif %}
    workgroupBarrier();
}

fn team_prepare_match(thread: u32) {}

// Returns the mask of the lanes with the same `byte`.
fn team_match(byte: u32, thread: u32) -> u32 {
    {% if is_native %}
    if subgroup_width == 32u {
        var matches = 0xffffffffu;
        for (var bit = 0u; bit < 8u; bit++) {
            let is_set = (byte & (1u << bit)) != 0u;
            matches &= subgroupBallot(is_set).x ^ select(0xffffffffu, 0u, is_set);
        }
        return matches;
    }
    {% endif %}
    let first = store_to_scratch(byte, thread);
    var peers = 0u;
    for (var lane = 0u; lane < 32u; lane += 1u) {
        peers |= u32(shuffle_scratch[first + lane] == byte) << lane;
    }
    return peers;
}

{% for op in ["ballot", "min", "inclusive_add"] %}
fn team_{{ op }}(x: {{ "bool" if op == "ballot" else "u32" }}, thread: u32) -> u32 {
    {% if is_native %}
    if subgroup_width == 32u {
        return {% if op == "ballot" %}subgroupBallot(x).x{% elif op == "min" %}subgroupMin(x){% else %}subgroupInclusiveAdd(x){% endif %};
    }
    {% endif %}
    let first = store_to_scratch(u32(x), thread);
    var result = {{ "x" if op == "min" else "0u" }};
    for (var lane = 0u; lane < 32u; lane += 1u) {
        let other = shuffle_scratch[first + lane];
        {% if op == "ballot" %}
        result |= other << lane;
        {% elif op == "min" %}
        result = min(result, other);
        {% else %}
        result += select(0u, other, lane <= thread % 32u);
        {% endif %}
    }
    return result;
}
{% endfor %}
{% endif %}

var<workgroup> team_totals: array<u32, 8>;

{# Threads from index 256 on must also call it, but their `x` is ignored. #}
// Returns (exclusive prefix sum, total) of `x` over the first 256 threads.
fn workgroup_scan(x: u32, thread: u32) -> vec2u {
    let inclusive = team_inclusive_add(x, thread);
    workgroupBarrier();
    if (thread % 32u == 31u) & (thread < 256u) {
        team_totals[thread / 32u] = inclusive;
    }
    workgroupBarrier();
    var sums = vec2u(inclusive - x, 0u);
    for (var warp = 0u; warp < {{ threads // 32 if threads < 256 else 8 }}u; warp++) {
        let total = team_totals[warp];
        sums += vec2u(select(0u, total, warp < thread / 32u), total);
    }
    return sums;
}
