{# A driver may split the store of a `vec2u`, which would mix two updates to one element. It does not split a `u64`. #}
@group(0) @binding({{ indexed.binding }}) var<storage, read_write> {{ indexed.name }}_longs: array<u64>;

fn write_update(offset: u32, value: {{ indexed.dtype }}) {
    {{ indexed.name }}_longs[offset] = wide_to_u64({{ <encode tensor={indexed} value="value"/> }});
}
