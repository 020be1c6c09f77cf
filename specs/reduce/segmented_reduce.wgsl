{# segmented_reduce.toml describes the two passes and the params. Each thread keeps four accumulators. `tiles_per_row`
   is a precomputed divisor, whose `.x` is the value itself. #}
var<workgroup> thread_totals: array<A, 256>;

fn get_identity() -> A {
    return A_decode(params.identity{% if dtypes.A.stored.width < 8 %}.x{% endif %});
}

fn get_identity4() -> array<A, 4> {
    return array(get_identity(), get_identity(), get_identity(), get_identity());
}

// Applies the reduction operator to four pairs.
fn combine4(totals: array<A, 4>, values: array<A, 4>) -> array<A, 4> {
    var combined: array<A, 4>;
    {% for operator, branch in {"mul": "if params.reduce == REDUCE_PROD", "add": "else if params.reduce <= REDUCE_MEAN", "min": "else if params.reduce == REDUCE_MIN", "max": "else"} %}
    {{ "" if loop.first else "} " }}{{ branch }} {
        for (var k = 0u; k < 4u; k++) {
            combined[k] = A_{{ operator }}(totals[k], values[k]);
        }
    {% endfor %}
    }
    return combined;
}

fn combine_pair(total: A, value: A) -> A {
    return combine4(array(total, total, total, total), array(value, value, value, value))[0];
}

// Returns (result row, column, rank among the threads that reduce this column). A thread has work only if its result
// row is below `result_rows`.
fn get_thread_coords(group: u32, thread: u32) -> vec3u {
    let tile = (group << (8u - params.log2_threads_per_column - params.log2_tile_columns))
        + (thread >> (params.log2_threads_per_column + params.log2_tile_columns));
    let result_row = divide(tile, divisor(params.tiles_per_row));
    let column = ((tile - result_row * params.tiles_per_row.x) << params.log2_tile_columns)
        + extractBits(thread, 0u, params.log2_tile_columns);
    return vec3u(
        select(params.result_rows, result_row, column < params.row_len),
        column,
        extractBits(thread, params.log2_tile_columns, params.log2_threads_per_column),
    );
}

// The elements that a thread's four accumulators read at each step: either four rows of one column, or four columns of
// one row.
struct AccessPattern {
    row_offsets: vec4u,
    columns: vec4u,
    row_step: u32,
}

// The threads of a column read interleaved rows. `coords` comes from `get_thread_coords`.
fn get_column_pattern(coords: vec3u) -> AccessPattern {
    return AccessPattern(
        coords.z + (vec4u(0u, 1u, 2u, 3u) << vec4u(params.log2_threads_per_column)),
        vec4u(coords.y),
        4u << params.log2_threads_per_column,
    );
}

{% for tensor in ["input", "partials"] %}
// Accumulates this thread's elements of rows `start..end` onto `initial`, with eight loads per iteration.
fn accumulate_{{ tensor }}(initial: array<A, 4>, start: u32, end: u32, pattern: AccessPattern) -> array<A, 4> {
    var totals = initial;
    for (var base_row = start; base_row + pattern.row_offsets.x < end; base_row += 2u * pattern.row_step) {
        var values = array(get_identity4(), get_identity4());
        for (var k = 0u; k < 8u; k++) {
            let row = base_row + k / 4u * pattern.row_step + pattern.row_offsets[k % 4u];
            if row < end {
                let i = row * params.row_len + pattern.columns[k % 4u];
                values[k / 4u][k % 4u] = {% if tensor == "input" %}T_decode(a_single(i)){% else %}partials_load(i){% endif %};
            }
        }
        totals = combine4(combine4(totals, values[0]), values[1]);
    }
    return totals;
}
{% endfor %}

// Tree reduction of the accumulators of all threads of a column. Only the thread with `rank` 0 gets the result.
fn reduce_across_threads(totals: array<A, 4>, rank: u32, thread: u32) -> A {
    let pair_totals = combine4(totals, array(totals[2], totals[3], totals[2], totals[3]));
    var total = combine_pair(pair_totals[0], pair_totals[1]);
    thread_totals[thread] = total;
    for (var stride = (1u << params.log2_threads_per_column) / 2u; stride > 0u; stride /= 2u) {
        workgroupBarrier();
        if rank < stride {
            total = combine_pair(total, thread_totals[thread + (stride << params.log2_tile_columns)]);
            thread_totals[thread] = total;
        }
    }
    return total;
}

// Pass 1. A workgroup reduces one tile of columns of one chunk, if a single segment contains the chunk.
{{ <entry_point name="reduce_chunks" threads={256}/> }}
    let coords = get_thread_coords(group, thread);
    let start = divide(group, divisor(params.tiles_per_row)) << params.log2_chunk_rows;
    let end = start + (1u << params.log2_chunk_rows);
    // Binary search for the last segment that starts at or before the chunk. No other segment can contain it.
    var segment = 0u;
    for (var remaining = params.segment_count; remaining > 1u; remaining -= remaining / 2u) {
        segment += select(0u, remaining / 2u, starts_load(segment + remaining / 2u) <= start);
    }
    let has_work = (coords.x < params.result_rows) & (starts_load(segment) <= start) & (ends_load(segment) >= end);
    let total = reduce_across_threads(
        accumulate_input(get_identity4(), start, select(0u, end, has_work), get_column_pattern(coords)),
        coords.z,
        thread,
    );
    if (coords.x < params.result_rows) & (coords.z == 0u) {
        partials_store(coords.x * params.row_len + coords.y, total);
    }
}

// Accumulates rows `row_range.x..row_range.y`. Full chunks are read from `partials`, and the other rows from the input.
fn accumulate_segment(row_range: vec2u, pattern: AccessPattern) -> array<A, 4> {
    let chunk_range = (row_range + vec2u((1u << params.log2_chunk_rows) - 1u, 0u)) >> vec2u(params.log2_chunk_rows);
    var totals = get_identity4();
    var start = row_range.x;
    if chunk_range.x < chunk_range.y {
        totals = accumulate_input(
            accumulate_partials(totals, chunk_range.x, chunk_range.y, pattern),
            start,
            chunk_range.x << params.log2_chunk_rows,
            pattern,
        );
        start = chunk_range.y << params.log2_chunk_rows;
    }
    return accumulate_input(totals, start, row_range.y, pattern);
}

fn store_result(total: A, row_range: vec2u, out_index: u32) {
    var result = total;
    {% if dtypes.T.stored.kind == "float" %}
    if params.reduce == REDUCE_MEAN {
        result = select(total / A(row_range.y - row_range.x), A_nan(), row_range.x == row_range.y);
    }
    {% endif %}
    out_store_exclusive(out_index, T_encode(result));
}

// Pass 2. 2^log2_threads_per_column threads reduce each column of each segment.
{{ <entry_point name="reduce_segments" threads={256}/> }}
    let coords = get_thread_coords(group, thread);
    var row_range = vec2u();
    if coords.x < params.result_rows {
        row_range = vec2u(starts_load(coords.x), ends_load(coords.x));
    }
    let total = reduce_across_threads(accumulate_segment(row_range, get_column_pattern(coords)), coords.z, thread);
    if (coords.x < params.result_rows) & (coords.z == 0u) {
        store_result(total, row_range, coords.x * params.row_len + coords.y);
    }
}

// Pass 2 for wide rows. Each thread reduces four columns of a segment, `tiles_per_row` apart, with no shared memory.
{{ <entry_point name="reduce_wide_segments" threads={256}/> }}
    let segment = divide(group * 256u + thread, divisor(params.tiles_per_row));
    if segment >= params.result_rows {
        return;
    }
    let row_range = vec2u(starts_load(segment), ends_load(segment));
    let columns = group * 256u + thread + (vec4u(0u, 1u, 2u, 3u) - segment) * params.tiles_per_row.x;
    let totals = accumulate_segment(row_range, AccessPattern(vec4u(), min(columns, vec4u(params.row_len - 1u)), 1u));
    for (var k = 0u; k < 4u; k++) {
        if columns[k] < params.row_len {
            store_result(totals[k], row_range, segment * params.row_len + columns[k]);
        }
    }
}
