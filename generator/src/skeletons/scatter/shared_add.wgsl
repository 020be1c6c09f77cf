fn write_shared(slot: u32, update: {{ indexed.dtype }}) {
    atomicAdd(&shared_slots[slot], encode_atomic(update));
}
