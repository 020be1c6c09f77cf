// The number of four-element loads per thread and loop iteration.
const LOADS_PER_THREAD = 4u;

// This workgroup's histogram in `0..MAX_BINS`, followed by its two extrema.
var<workgroup> shared_histogram: array<atomic<u32>, MAX_BINS + 2u>;

// Loads elements `first..first + 4`. Indices past the end are clamped, and the caller ignores those elements.
fn load_four(first: u32) -> array<T, 4> {
    if params.stride == 1u && params.offset % 4u == 0u {
        return a_quad((params.offset + min(first, params.len - 1u)) / 4u);
    }
    var values: array<T, 4>;
    for (var k = 0u; k < 4u; k++) {
        values[k] = a_load(params.offset + min(first + k, params.len - 1u) * params.stride);
    }
    return values;
}

// Returns (max(value, 0), max(-value, 0)), each saturated at 2^32 - 1.
fn split_by_sign(value: T) -> vec2u {
    {% if dtypes.T.stored.name == "i64" %}
    let is_negative = value.high >= 0x80000000u;
    let magnitude = wide_negate_if(T_index(value), is_negative);
    let saturated = select(magnitude.x, 0xffffffffu, magnitude.y != 0u);
    return select(vec2u(saturated, 0u), vec2u(0u, saturated), is_negative);
    {% elif dtypes.T.stored.kind == "signed" %}
    return vec2u(u32(max(value, 0)), 0u - u32(min(value, 0)));
    {% else %}
    return vec2u(value, 0u);
    {% endif %}
}

{{ <entry_point name="main" threads="THREADS"/> }}
    for (var bin = thread; bin < params.bin_count; bin += THREADS) {
        atomicStore(&shared_histogram[bin], 0u);
    }
    if thread < 2u {
        atomicStore(&shared_histogram[MAX_BINS + thread], 0u);
    }
    workgroupBarrier();

    var thread_extrema = vec2u();
    let end = min((group + 1u) * params.chunk_len, params.len);
    for (var first = group * params.chunk_len + 4u * thread; first < end; first += 4u * LOADS_PER_THREAD * THREADS) {
        var items: array<array<T, 4>, LOADS_PER_THREAD>;
        for (var load = 0u; load < LOADS_PER_THREAD; load++) {
            items[load] = load_four(first + 4u * load * THREADS);
        }
        for (var load = 0u; load < LOADS_PER_THREAD; load++) {
            for (var k = 0u; k < 4u; k++) {
                if first + 4u * load * THREADS + k < end {
                    let magnitudes = split_by_sign(items[load][k]);
                    thread_extrema = max(thread_extrema, magnitudes);
                    if magnitudes.x < params.bin_count {
                        atomicAdd(&shared_histogram[magnitudes.x], 1u);
                    }
                }
            }
        }
    }
    for (var k = 0u; k < 2u; k++) {
        if thread_extrema[k] > atomicLoad(&shared_histogram[MAX_BINS + k]) {
            atomicMax(&shared_histogram[MAX_BINS + k], thread_extrema[k]);
        }
    }
    workgroupBarrier();

    // A single workgroup stores its results, so the outputs need no zero-initialization.
    let is_single_workgroup = params.chunk_len >= params.len;
    for (var bin = thread; bin < params.bin_count; bin += THREADS) {
        let count = atomicLoad(&shared_histogram[bin]);
        if is_single_workgroup {
            atomicStore(&counts_cells[2u * bin], count);
            atomicStore(&counts_cells[2u * bin + 1u], 0u);
        } else if count != 0u {
            atomicAdd(&counts_cells[2u * bin], count);
        }
    }
    if thread < 2u {
        let extremum = atomicLoad(&shared_histogram[MAX_BINS + thread]);
        if is_single_workgroup {
            atomicStore(&extrema_cells[thread], extremum);
        } else {
            atomicMax(&extrema_cells[thread], extremum);
        }
    }
}
