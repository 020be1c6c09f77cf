// The upfront histogram of a Onesweep radix sort: one read of the keys counts the digits of every pass.

{% set width = dtypes.K.stored.width %}
const PASS_COUNT = {{ width }}u;

var<workgroup> shared_bins: array<atomic<u32>, 256u * PASS_COUNT>;

{{ <entry_point name="main" threads="THREADS"/> }}
    let row = group / params.chunks_per_row;
    if row >= params.row_count {
        return;
    }
    for (var bin = thread; bin < 256u * PASS_COUNT; bin += THREADS) {
        atomicStore(&shared_bins[bin], 0u);
    }
    workgroupBarrier();

    let offset_in_row = group % params.chunks_per_row * params.chunk_len;
    let chunk_start = row * params.row_len + offset_in_row;
    let key_count = min(params.chunk_len, params.row_len - offset_in_row);
    // `v` indexes aligned vec4s. For an element before `chunk_start`, the range check fails by unsigned wraparound.
    for (var v = chunk_start / 4u + thread; 4u * v < chunk_start + key_count; v += 2u * THREADS) {
        let loaded = array(keys_quad(v), keys_quad(min(v + THREADS, (chunk_start + key_count - 1u) / 4u)));
        for (var i = 0u; i < 8u; i++) {
            if 4u * (v + i / 4u * THREADS) + i % 4u - chunk_start < key_count {
                let key = K_index(K_ordered(loaded[i / 4u][i % 4u], params.key_transform));
                for (var byte = 0u; byte < PASS_COUNT; byte++) {
                    atomicAdd(&shared_bins[byte * 256u + ((key[byte / 4u] >> (byte % 4u * 8u)) & 255u)], 1u);
                }
            }
        }
    }
    workgroupBarrier();
    for (var bin = thread; bin < 256u * PASS_COUNT; bin += THREADS) {
        let bin_count = atomicLoad(&shared_bins[bin]);
        if bin_count != 0u {
            atomicAdd(&histograms_cells[row * 256u * PASS_COUNT + bin], bin_count);
        }
    }
    {% if width >= 4 %}
    // Byte `thread` differs within the row if some key of this chunk differs in it from the row's first key.
    if (params.finds_top_byte != 0u) & (thread < PASS_COUNT) {
        let first_key = K_index(K_ordered(keys_load(row * params.row_len), params.key_transform));
        let digit = (select(first_key.x, first_key.y, thread >= 4u) >> (thread % 4u * 8u)) & 255u;
        if atomicLoad(&shared_bins[thread * 256u + digit]) != key_count {
            atomicMax(&top_byte_cells[0], thread);
        }
    }
    {% endif %}
}
