{% set A = indexed.dtype %}

fn combine_bits(bits: AtomicBits, update: {{ A }}) -> AtomicBits {
    return encode_atomic({{ A }}_add(decode_atomic(bits), update));
}

fn get_identity_bits() -> AtomicBits {
    {% if dtypes[A].stored.kind == "float" %}
    // Negative zero, which preserves the sign of a zero sum.
    return AtomicBits(1u) << {{ 8 * indexed.width - 1 }}u;
    {% else %}
    return AtomicBits(0u);
    {% endif %}
}
