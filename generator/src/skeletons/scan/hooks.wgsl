{# Float addition is not associative, so the grouping is fixed. A segment is a tree of chunks. A chunk's prefix is the left
   fold of the totals of its earlier siblings, and each element is combined with the prefix of every chunk that holds it,
   innermost first. So a chunk's last result equals the next chunk's prefix bit for bit: sums of non-negative terms never
   decrease, and no result depends on timing. #}
{% set A = outputs[0].dtype %}

@group(0) @binding({{ scratch_bindings.states }}) var<storage, read_write> states: array<atomic<u32>>;

fn combine_values(current: {{ A }}, update: {{ A }}) -> {{ A }} {
    return {{ calls.combine }};
}

fn combine_if(prefix: {{ A }}, value: {{ A }}, condition: bool) -> {{ A }} {
    return {{ A }}_select(value, combine_values(prefix, value), condition);
}

fn get_identity() -> {{ A }} {
    return {{ calls.identity }};
}

fn lift_value(source_value: {{ indexed.dtype }}) -> {{ A }} {
    return {{ calls.lift or "source_value" }};
}
