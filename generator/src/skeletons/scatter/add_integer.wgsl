@group(0) @binding({{ indexed.binding }}) var<storage, read_write> {{ indexed.name }}_atomics: array<atomic<AtomicBits>>;

fn write_update(offset: u32, update: {{ indexed.dtype }}) {
    atomicAdd(&{{ indexed.name }}_atomics[offset], encode_atomic(update));
}
