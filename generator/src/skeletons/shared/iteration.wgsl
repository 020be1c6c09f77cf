{# From a position in the iteration space to the elements that hooks take. `options.batch_len` is the length of a batch. #}
{% set batch_len = options.batch_len %}

fn advance(cursor: Cursor, strides: Cursor, steps: u32) -> Cursor {
    var next = cursor;
    next.column += steps * strides.column;
    {% for operand in operands %}
    next.{{ operand.name }} += steps * strides.{{ operand.name }};
    {% endfor %}
    return next;
}

// The offsets at `position`. With stride deltas it needs only quotients, and no remainders.
fn locate(position: u32) -> Cursor {
    var cursor = advance(params.space.start, params.space.dims[0].stride_deltas, position);
    var quotient = position;
    for (var d = 0u; d < params.space.outer_dim_count; d++) {
        quotient = divide(quotient, params.space.dims[d].size);
        cursor = advance(cursor, params.space.dims[d + 1u].stride_deltas, quotient);
    }
    return cursor;
}

// Returns the first position of vector `index` of the `count` vectors of workgroup `group`. The result is at least
// `params.space.len` if the vector is out of range.
fn get_first_position(group: u32, index: u32, count: u32, width: u32) -> u32 {
    let tiling = params.space.tiling;
    if tiling.width == 0u {
        return (group * count + index) * width;
    }
    {# The bits of `index` are, from the lowest: low row bits, column bits, high row bits. #}
    let tile_row = divide(group, tiling.tiles_per_row);
    let upper_bits = index >> tiling.low_row_bits;
    let high_row = upper_bits >> tiling.column_bits;
    let row = tile_row * (count >> tiling.column_bits) + index - ((upper_bits - high_row) << tiling.low_row_bits);
    let column = ((group - tile_row * tiling.tiles_per_row.value - high_row) << tiling.column_bits) + upper_bits;
    let first = (row * tiling.width + (column + 1u) * width - 1u) & ~(width - 1u);
    return select(params.space.len, first, (row < tiling.row_count) & (first < (row + 1u) * tiling.width));
}

// What hooks see at one position.
struct Element {
    {% for operand in operands %}
    {{ operand.name }}: {{ operand.tensor.dtype if operand.tensor else "u32" }},
    {% endfor %}
}

fn load_element(cursor: Cursor) -> Element {
    return Element(
        {% for operand in operands %}
        {% if operand.tensor %}{{ operand.name }}_load(cursor.{{ operand.name }}){% else %}cursor.{{ operand.name }}{% endif %},
        {% endfor %}
    );
}

// The raw words of consecutive elements.
struct Batch {
    {% for operand in operands %}
    {{ operand.name }}: {% if operand.tensor %}{{ <vector_type tensor={operand.tensor} width={batch_len}/> }}{% else %}array<u32, {{ batch_len }}>{% endif %},
    {% endfor %}
}

fn unpack_element(batch: Batch, k: u32) -> Element {
    return Element(
        {% for operand in operands %}
        {% if operand.tensor %}
        {% set value = <decode tensor={operand.tensor} bits={<get_element tensor={operand.tensor} vector={"batch." ~ operand.name}/>}/> %}
        {% if operand.tensor.keeps_scalar_wide %}
        select({{ value }}, bitcast<f32>(params.{{ operand.tensor.scalar_field }}.y), (params.space.scalar_mask & {{ operand.tensor.scalar_bit }}u) != 0u),
        {% else %}
        {{ value }},
        {% endif %}
        {% else %}
        batch.{{ operand.name }}[k],
        {% endif %}
        {% endfor %}
    );
}

{# These load a batch that is within one row. An input with a `reads_` hook is loaded last, and only if it is needed. #}
{% for access in ["aligned", "strided"] %}
fn load_{{ access }}_batch(cursor: Cursor) -> Batch {
    let strides = params.space.dims[0].stride_deltas;
    var batch: Batch;
    {% for operand in operands %}
    {% if not operand.tensor %}
    for (var k = 0u; k < {{ batch_len }}u; k++) {
        batch.{{ operand.name }}[k] = cursor.{{ operand.name }} + k * strides.{{ operand.name }};
    }
    {% elif not operand.guard %}
    batch.{{ operand.name }} = {{ operand.name }}_load_{{ access }}{{ batch_len }}(cursor.{{ operand.name }}, strides.{{ operand.name }});
    {% endif %}
    {% endfor %}
    {% for operand in operands %}
    {% if operand.guard %}
    var {{ operand.name }}_is_needed = false;
    for (var k = 0u; k < {{ batch_len }}u; k++) {
        let element = unpack_element(batch, k);
        {{ operand.name }}_is_needed |= {{ operand.guard }};
    }
    if {{ operand.name }}_is_needed {
        batch.{{ operand.name }} = {{ operand.name }}_load_{{ access }}{{ batch_len }}(cursor.{{ operand.name }}, strides.{{ operand.name }});
    }
    {% endif %}
    {% endfor %}
    return batch;
}
{% endfor %}

// Returns the index of the plane that contains `position`. A plane is a matrix of the two innermost dims.
fn get_plane_index(position: u32) -> u32 {
    return divide(divide(position, params.space.dims[0].size), params.space.dims[1].size);
}

// The batch from position `first` on, which may span several rows.
fn load_batch(first: u32) -> Batch {
    var cursor = locate(first);
    let row_len = params.space.dims[0].size.value;
    if cursor.column + {{ batch_len }}u <= row_len {
        return load_strided_batch(cursor);
    }
    let last = first + {{ batch_len - 1 }}u;
    let is_in_one_plane = (last < params.space.len) & (get_plane_index(first) == get_plane_index(last));
    var batch: Batch;
    for (var k = 0u; k < {{ batch_len }}u; k++) {
        cursor = advance(cursor, params.space.dims[1].stride_deltas, u32(is_in_one_plane & (cursor.column == row_len)));
        if cursor.column == row_len {
            cursor = locate(min(first + k, params.space.len - 1u));
        }
        {% for operand in operands %}
        {% if operand.tensor %}
        {{ <set_element tensor={operand.tensor} vector={"batch." ~ operand.name} bits={operand.name ~ "_bits(cursor." ~ operand.name ~ ")"}/> }}
        {% else %}
        batch.{{ operand.name }}[k] = cursor.{{ operand.name }};
        {% endif %}
        {% endfor %}
        cursor = advance(cursor, params.space.dims[0].stride_deltas, 1u);
    }
    return batch;
}
