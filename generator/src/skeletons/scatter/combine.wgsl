{# Combines updates on the bits that atomics operate on. #}
{% set A = indexed.dtype %}
{% set is_wide = indexed.width == 8 %}

alias AtomicBits = {{ "u64" if is_wide else "u32" }};

fn encode_atomic(value: {{ A }}) -> AtomicBits {
    {% if is_wide %}
    return wide_to_u64({{ A }}_encode(value));
    {% else %}
    return {{ A }}_encode(value);
    {% endif %}
}

fn decode_atomic(bits: AtomicBits) -> {{ A }} {
    return {{ A }}_decode({% if is_wide %}wide_from_u64(bits){% else %}bits & {{ dtypes[A].stored.mask }}{% endif %});
}

var<workgroup> shared_slots: array<atomic<AtomicBits>, STAGE_LEN>;

fn write_counted(update: Update, count: u32) {
    write_update(update.offset, update.value);
    {% if options.counts_exactly %}
    if params.counts_updates != 0u {
        atomicAdd(&{{ counts }}_cells[update.offset], count);
    }
    {% endif %}
}
