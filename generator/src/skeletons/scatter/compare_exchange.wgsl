{# Combines an update with a compare-and-swap loop on the word that holds its destination element. #}
{% set atomics = indexed.name ~ "_atomics" %}
{% set is_sub_word = indexed.width < 4 %}
{% set element_bits = 8 * indexed.width %}
{% set word = "&" ~ atomics ~ "[offset" ~ (" / " ~ (4 // indexed.width) ~ "u]" if is_sub_word else "]") %}
@group(0) @binding({{ indexed.binding }}) var<storage, read_write> {{ atomics }}: array<atomic<AtomicBits>>;

{% if options.adds_f64_on_cuda %}
{# On CUDA, the next line replaces the body of `write_update`. #}
//cuda: atomicAdd(&{{ atomics }}.at<f64>(offset), update);
{% endif %}
fn write_update(offset: u32, update: {{ indexed.dtype }}) {
    var observed = atomicLoad({{ word }});
    {% if is_sub_word %}
    let shift = offset % {{ 4 // indexed.width }}u * {{ element_bits }}u;
    {% endif %}
    {% if options.flags_first_update %}
    {# `counts` is a flag here: it is set to 1 if the destination element still holds the identity of `combine`. #}
    if params.counts_updates != 0u && {% if is_sub_word %}extractBits(observed, shift, {{ element_bits }}u){% else %}observed{% endif %} == get_identity_bits() {
        atomicStore(&{{ counts }}_cells[offset], 1u);
    }
    {% endif %}
    loop {
        {% if is_sub_word %}
        let combined = insertBits(observed, combine_bits(observed >> shift, update), shift, {{ element_bits }}u);
        {% else %}
        let combined = combine_bits(observed, update);
        {% endif %}
        if combined == observed {
            return;
        }
        let result = atomicCompareExchangeWeak({{ word }}, observed, combined);
        if result.exchanged {
            return;
        }
        observed = result.old_value;
    }
}
