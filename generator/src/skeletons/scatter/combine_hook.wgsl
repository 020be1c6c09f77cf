fn combine_bits(bits: AtomicBits, update: {{ indexed.dtype }}) -> AtomicBits {
    let current = decode_atomic(bits);
    return encode_atomic({{ calls.combine }});
}

fn get_identity_bits() -> AtomicBits {
    {% if narrow_destination %}
    // Rounded to the dtype of the destination, which the kernel sees widened.
    return encode_atomic({{ narrow_destination }}_decode({{ narrow_destination }}_encode({{ calls.identity }})));
    {% else %}
    return encode_atomic({{ calls.identity }});
    {% endif %}
}
