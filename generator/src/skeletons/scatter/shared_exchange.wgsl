fn write_shared(slot: u32, update: {{ indexed.dtype }}) {
    {% if options.skips_unchanged %}
    let observed = atomicLoad(&shared_slots[slot]);
    if combine_bits(observed, update) == observed {
        return;
    }
    {% endif %}
    // Swaps the slot's value for the identity, combines it, and swaps the result back. A value that another thread
    // stored in between is combined in the next iteration. With compare-and-swap, all threads but one would retry.
    var pending = update;
    loop {
        let displaced = atomicExchange(&shared_slots[slot], combine_bits(atomicExchange(&shared_slots[slot], get_identity_bits()), pending));
        if displaced == get_identity_bits() {
            return;
        }
        pending = decode_atomic(displaced);
    }
}
