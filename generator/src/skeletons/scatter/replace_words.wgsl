{% set words = indexed.name ~ "_words" %}
@group(0) @binding({{ indexed.binding }}) var<storage, read_write> {{ words }}: array<u32>;

// No element tears: the first launch writes the low words, and the second writes a high word where its low word won.
fn write_update(offset: u32, value: {{ indexed.dtype }}) {
    let bits = {{ <encode tensor={indexed} value="value"/> }};
    if params.writes_high_words == 0u {
        {{ words }}[2u * offset] = bits.x;
    } else if {{ words }}[2u * offset] == bits.x {
        {{ words }}[2u * offset + 1u] = bits.y;
    }
}
