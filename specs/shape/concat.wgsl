{# The kernel of `concat_few` and `concat_many`; concat_many.toml describes the params. A vector is 16 bytes of the
   output. A layout is (end column, offset of column 0, row stride, column stride). `row_len` and `vectors_per_row` are
   precomputed divisors, whose `.x` is the value itself. #}
{% set inputs = tensors[0] %}
{% set vector_width = 16 // inputs.width %}
const VECTOR_WIDTH = {{ vector_width }}u;

// Returns the index of the input that contains `column`. Unused layouts have an end column of 2^32 - 1.
fn find_input(column: u32) -> u32 {
    var input_index = 0u;
    {% if inputs.list <= 8 %}
    for (var k = 0u; k < {{ inputs.list - 1 }}u; k++) {
        input_index += u32(params.layouts[k].x <= column);
    }
    {% else %}
    for (var search_step = 0u; search_step < 7u; search_step++) {
        let candidate = min(input_index + (64u >> search_step), {{ inputs.list - 1 }}u);
        input_index = select(input_index, candidate, params.layouts[candidate - 1u].x <= column);
    }
    {% endif %}
    return input_index;
}

// `input_layout` is (end column, offset of column 0, row stride, column stride).
fn get_input_offset(input_layout: vec4u, row: u32, column: u32) -> u32 {
    return input_layout.y + row * input_layout.z + column * input_layout.w;
}

// Loads VECTOR_WIDTH consecutive elements of one input. `offset` need not be a multiple of VECTOR_WIDTH.
fn load_unaligned_vector(input_index: u32, offset: u32) -> vec4u {
    if offset % VECTOR_WIDTH == 0u {
        return inputs_words(input_index, offset / VECTOR_WIDTH);
    }
    let words = funnel_shift_128(
        inputs_words(input_index, offset / VECTOR_WIDTH),
        inputs_words(input_index, offset / VECTOR_WIDTH + 1u),
        offset % VECTOR_WIDTH * {{ 8 * inputs.width }}u,
    );
    return vec4u(words[0], words[1], words[2], words[3]);
}

var<workgroup> shared_tile: array<{{ inputs.raw }}, STAGE_LEN>;

// The XOR swizzle avoids bank conflicts both down a column and between the first elements of adjacent vectors.
fn get_tile_index(row: u32, column: u32) -> u32 {
    let i = (row & ((1u << params.log2_tile_rows) - 1u)) * (params.column_end - params.column_begin)
        + column - params.column_begin;
    return i ^ ((i / 32u * 5u) % 32u);
}

{% for source in ["inputs", "tile"] %}
// Assembles an output vector element by element. Elements outside this launch's columns keep their current value.
fn gather_from_{{ source }}(vector_index: u32) -> array<u32, 4> {
    var current_words: array<u32, 4>;
    if params.column_end - params.column_begin < params.row_len.x {
        current_words = out_load{{ vector_width }}(vector_index);
    }
    var words: array<u32, 4>;
    var row = divide(vector_index * VECTOR_WIDTH, divisor(params.row_len));
    var column = vector_index * VECTOR_WIDTH - row * params.row_len.x;
    for (var k = 0u; k < VECTOR_WIDTH; k++) {
        var bits = {{ <get_element tensor={inputs} vector="current_words"/> }};
        if (column >= params.column_begin) & (column < params.column_end) & (row < params.row_count) {
            {% if source == "tile" %}
            bits = shared_tile[get_tile_index(row, column)];
            {% else %}
            let input_index = find_input(column);
            bits = inputs_bits(input_index, get_input_offset(params.layouts[input_index], row, column));
            {% endif %}
        }
        {{ <set_element tensor={inputs} vector="words" bits="bits"/> }}
        column++;
        if column == params.row_len.x {
            column = 0u;
            row++;
        }
    }
    return words;
}
{% endfor %}

// Returns the index of the output vector that `work_item` writes, or an out-of-range index if it writes none.
fn get_vector_index(work_item: u32) -> u32 {
    if params.column_end - params.column_begin == params.row_len.x {
        return work_item;
    }
    let row = divide(work_item, divisor(params.vectors_per_row));
    let row_start = row * params.row_len.x;
    let vector_index = (row_start + params.column_begin) / VECTOR_WIDTH + work_item - row * params.vectors_per_row.x;
    // A vector that spans two rows is written by the first of them.
    let overlaps_previous_row = (row > 0u)
        & (vector_index * VECTOR_WIDTH < row_start - params.row_len.x + params.column_end);
    let is_writer = (row < params.row_count)
        & (vector_index * VECTOR_WIDTH < row_start + params.column_end)
        & !overlaps_previous_row;
    return select(0x80000000u / VECTOR_WIDTH, vector_index, is_writer);
}

// Uses vector loads in the common cases: the output vector comes from one contiguous input, or spans two of them.
fn load_output_vector(vector_index: u32) -> array<u32, 4> {
    let row = divide(vector_index * VECTOR_WIDTH, divisor(params.row_len));
    let column = vector_index * VECTOR_WIDTH - row * params.row_len.x;
    let input_index = find_input(column);
    let input_layout = params.layouts[input_index];
    // The number of elements of the vector that are past the end column of this input.
    let excess = max(column + VECTOR_WIDTH, input_layout.x) - input_layout.x;
    let offset = get_input_offset(input_layout, row, column);
    let is_contiguous = (column >= params.column_begin) & (column < params.column_end) & (input_layout.w == 1u);
    if is_contiguous & (excess == 0u) {
        let words = load_unaligned_vector(input_index, offset);
        return array(words.x, words.y, words.z, words.w);
    }
    let wraps_to_next_row = input_layout.x == params.row_len.x;
    let next_column = select(input_layout.x, 0u, wraps_to_next_row);
    let next_input = select(min(input_index + 1u, {{ inputs.list - 1 }}u), 0u, wraps_to_next_row);
    let next_layout = params.layouts[next_input];
    let is_next_in_launch = (next_column >= params.column_begin) & (next_column < params.column_end)
        & (row + u32(wraps_to_next_row) < params.row_count);
    if is_contiguous & (offset >= excess) & is_next_in_launch & (next_layout.w == 1u)
        & (next_column + VECTOR_WIDTH <= next_layout.x) {
        let next_words = load_unaligned_vector(
            next_input,
            get_input_offset(next_layout, row + u32(wraps_to_next_row), next_column),
        );
        return funnel_shift_128(
            load_unaligned_vector(input_index, offset - excess),
            next_words,
            excess * {{ 8 * inputs.width }}u,
        );
    }
    return gather_from_inputs(vector_index);
}

// Each thread writes one output vector, which it reads directly from the inputs.
{{ <entry_point name="direct" threads="THREADS"/> }}
    let vector_index = get_vector_index(group * THREADS + thread);
    if vector_index * VECTOR_WIDTH < params.row_count * params.row_len.x {
        out_store{{ vector_width }}(vector_index, load_output_vector(vector_index));
    }
}

// For narrow inputs. A workgroup loads a tile into shared memory column by column, so that adjacent threads look up the
// same few inputs, and then stores it row by row as vectors.
{{ <entry_point name="tiled" threads="STAGE_THREADS"/> }}
    let first_row = group << params.log2_tile_rows;
    if first_row >= params.row_count {
        return;
    }
    // A work item loads four rows of one column, a quarter of the tile apart.
    let log2_row_step = params.log2_tile_rows - 2u;
    for (var item = thread; item < (params.column_end - params.column_begin) << log2_row_step; item += STAGE_THREADS) {
        let column = params.column_begin + (item >> log2_row_step);
        let rows = first_row + (item & ((1u << log2_row_step) - 1u)) + (vec4u(0u, 1u, 2u, 3u) << vec4u(log2_row_step));
        let input_index = find_input(column);
        var elements: array<{{ inputs.raw }}, 4>;
        for (var k = 0u; k < 4u; k++) {
            elements[k] = inputs_bits(
                input_index,
                get_input_offset(params.layouts[input_index], min(rows[k], params.row_count - 1u), column),
            );
        }
        for (var k = 0u; k < 4u; k++) {
            shared_tile[get_tile_index(rows[k], column)] = elements[k];
        }
    }
    workgroupBarrier();
    let covers_all_columns = params.column_end - params.column_begin == params.row_len.x;
    let vectors_per_tile = select(
        params.vectors_per_row.x << params.log2_tile_rows,
        (params.row_len.x << params.log2_tile_rows) / VECTOR_WIDTH,
        covers_all_columns,
    );
    for (var item = thread; item < vectors_per_tile; item += STAGE_THREADS) {
        let vector_index = get_vector_index(group * vectors_per_tile + item);
        if vector_index * VECTOR_WIDTH < params.row_count * params.row_len.x {
            out_store{{ vector_width }}(vector_index, gather_from_tile(vector_index));
        }
    }
}
