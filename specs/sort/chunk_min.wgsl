// Segmented min-reduction over fixed-size chunks of keys: the filtering pass of top-k.

const VEC4S_PER_WORKGROUP = 256u * VEC4S_PER_THREAD;

var<workgroup> vec4_minima: array<K, VEC4S_PER_WORKGROUP>;

fn min_key(a: K, b: K) -> K {
    return select(a, b, K_below(b, a));
}

fn store_minimum(chunk: u32, minimum: K) {
    {% if dtypes.K.stored.width == 8 %}
    minima_store(2u * chunk, minimum.x);
    minima_store(2u * chunk + 1u, minimum.y);
    {% else %}
    minima_store(chunk, minimum);
    {% endif %}
}

// Reduces each vec4 in registers, then the vec4s of each chunk in workgroup memory.
{{ <entry_point name="rows" threads={256}/> }}
    let vec4_mask = (1u << params.log2_chunk_vec4s) - 1u;
    var loaded: array<array<K, 4>, VEC4S_PER_THREAD>;
    for (var v = 0u; v < VEC4S_PER_THREAD; v++) {
        let vec4_index = group * VEC4S_PER_WORKGROUP + v * 256u + thread;
        let chunk = min(vec4_index >> params.log2_chunk_vec4s, params.chunk_count - 1u);
        let row = divide(chunk, divisor(params.chunks_per_segment));
        let column =
            4u * (((chunk - row * params.chunks_per_segment.x) << params.log2_chunk_vec4s) | (vec4_index & vec4_mask));
        loaded[v] = keys_quad_within(row * params.segment_len + column, (row + 1u) * params.segment_len);
    }
    for (var v = 0u; v < VEC4S_PER_THREAD; v++) {
        var minimum = ~K();
        for (var i = 0u; i < 4u; i++) {
            minimum = min_key(minimum, K_ordered(loaded[v][i], params.key_transform));
        }
        vec4_minima[v * 256u + thread] = minimum;
    }
    workgroupBarrier();
    for (var tile_chunk = thread; tile_chunk < (VEC4S_PER_WORKGROUP >> params.log2_chunk_vec4s); tile_chunk += 256u) {
        var minimum = ~K();
        for (var v = 0u; v < 8u; v++) {
            // Threads start at different offsets within their chunks to avoid bank conflicts.
            minimum = min_key(
                minimum, vec4_minima[(tile_chunk << params.log2_chunk_vec4s) | ((v + thread / 4u) & vec4_mask)]);
        }
        let chunk = group * (VEC4S_PER_WORKGROUP >> params.log2_chunk_vec4s) + tile_chunk;
        if chunk < params.chunk_count {
            store_minimum(chunk, minimum);
        }
    }
}

// `keys` has shape [outer, segment_len, key_stride]. Adjacent threads read adjacent columns, so loads coalesce.
{{ <entry_point name="columns" threads={256}/> }}
    let global_thread = group * 256u + thread;
    if global_thread >= params.chunk_count {
        return;
    }
    let stride = params.key_stride.x;
    let chunk_row = divide(global_thread, divisor(params.key_stride));
    let outer_index = divide(chunk_row, divisor(params.chunks_per_segment));
    let chunk = chunk_row - outer_index * params.chunks_per_segment.x;
    let column = global_thread - chunk_row * stride;
    let chunk_start = (outer_index * params.segment_len + ((4u * chunk) << params.log2_chunk_vec4s)) * stride + column;
    var minimum = ~K();
    for (var v = 0u; v < 1u << params.log2_chunk_vec4s; v++) {
        for (var i = 0u; i < 4u; i++) {
            minimum =
                min_key(minimum, K_ordered(keys_single(chunk_start + (4u * v + i) * stride), params.key_transform));
        }
    }
    store_minimum((outer_index * stride + column) * params.chunks_per_segment.x + chunk, minimum);
}
