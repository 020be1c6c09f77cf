use super::{Params, plan};
use crate::DType;
use crate::plan::test_support::{Case, IntoLayout};

fn make_case(source: impl IntoLayout, axis: usize, output_shape: &[usize]) -> Case<Params> {
    Case::new(plan, output_shape, &[axis]).with_indexed(source)
}

fn make_rows(count: usize, len: usize) -> Case<Params> {
    make_case([count, len], 1, &[count])
}

fn make_columns(count: usize, len: usize) -> Case<Params> {
    make_case([len, count], 0, &[count])
}

#[test]
fn rows_get_a_thread_for_each_iteration_until_the_device_is_saturated() {
    make_rows(256, 16).assert_launches("rows(1, 256, 256)");
    make_rows(256, 17).assert_launches("rows(2, 256, 256)");
    make_rows(256, 32).with_dtype(DType::U8).assert_launches("rows(1, 256, 256)");
    make_rows(256, 33).with_dtype(DType::U8).assert_launches("rows(2, 256, 256)");
    // 2,112 workgroups saturate the device. Threads with fewer than 3 iterations are then halved, down to 8 for a row.
    make_rows(2111, 12287).assert_launches("rows(2111, 256, 256)");
    make_rows(2112, 12287).assert_launches("rows(1056, 256, 256)");
    make_rows(2112, 12288).assert_launches("rows(2112, 256, 256)");
    make_rows(1 << 20, 256).assert_launches("rows(32768, 256, 256)");
}

#[test]
fn rows_are_split_to_fill_the_device_or_to_bound_the_loop() {
    make_rows(1, 16383).assert_launches("rows(1, 256, 256)");
    make_rows(1, 16384).assert_launches("rows(2, 256, 256), combine_partials(1, 256, 256)");
    make_rows(396, 16384).assert_launches("rows(792, 256, 256), combine_partials(2, 256, 256)");
    make_rows(397, 16384).assert_launches("rows(397, 256, 256)");
    make_rows(792, 1 << 20).assert_launches("rows(792, 256, 256)");
    make_rows(792, (1 << 20) + 1).assert_launches("rows(1584, 256, 256), combine_partials(4, 256, 256)");
}

#[test]
fn columns_are_partitioned_by_dtype_input_size_and_wave_count() {
    make_columns(1024, 4).assert_launches("columns(1, 256, 256)");
    make_columns(1024, 4).with_dtype(DType::F64).assert_launches("columns(2, 256, 256)");
    // From 2^20 elements on, 32 threads go across the columns, and not 8.
    make_columns(1024, 1023).assert_launches("columns(96, 256, 256), combine_partials(8, 256, 256)");
    make_columns(1024, 1024).assert_launches("columns(128, 256, 256), combine_partials(32, 256, 256)");
    // A wave is 528 workgroups. Threads are halved to avoid a second, or if they have fewer than 3 iterations.
    make_columns(67584, 32).assert_launches("columns(528, 256, 256)");
    make_columns(67588, 32).assert_launches("columns(265, 256, 256)");
    make_columns(8 * 67584, 96).assert_launches("columns(4224, 256, 256)");
    make_columns(8 * 67584, 95).assert_launches("columns(2112, 256, 256)");
}

#[test]
fn partials_hold_an_accumulator_for_each_split() {
    let case = make_rows(3, 40000).with(|case| case.shared_element_bytes = 8);
    case.assert_commands(&[
        "t0 = Uninitialized f32 [3]",
        "t1 = Uninitialized u32 [3, 4, 2]",
        "rows(12, 256, 256) indexed=argument outputs=t0 scratch=t1",
        "combine_partials(1, 256, 256) indexed=argument outputs=t0 scratch=t1",
        "return results=t0",
    ]);
    let fields = case.map_headers(|&Params { segments, partial_count, .. }| {
        [
            segments.count,
            segments.len,
            segments.split_count.value,
            segments.split_len,
            segments.thread_bits,
            partial_count,
        ]
    });
    assert_eq!(fields, [[3, 40000, 4, 12288, 8, 0], [3, 40000, 1, 4, 1, 4]]);
}

#[test]
fn source_is_copied_unless_a_permitted_dim_order_makes_it_dense() {
    let make_transposed = || make_case(([4, 6], [1, 4], 0), 0, &[6]);
    make_transposed().assert_commands(&[
        "t0 = Uninitialized f32 [6]",
        "rows(1, 256, 256) indexed=argument outputs=t0 scratch=-",
        "return results=t0",
    ]);
    let assert_copy = |case: Case<Params>, expected_copy| {
        let launch = "columns(1, 256, 256) indexed=t0 outputs=t1 scratch=-";
        case.assert_commands(&[expected_copy, "t1 = Uninitialized f32 [6]", launch, "return results=t1"]);
    };
    let with_position = make_transposed().with(|case| case.spec.uses_position = true);
    assert_copy(with_position, "t0 = CopyDense([4, 6]) of argument ([4, 6], [1, 4], 0)");
    assert_copy(make_case(([4, 6], [6, 1], 4), 0, &[6]), "t0 = CopyDense([4, 6]) of argument ([4, 6], [6, 1], 4)");
}

#[test]
fn result_keeps_the_dim_order_and_is_copied_if_the_output_shape_has_no_such_view() {
    let source = ([2, 3, 4], [1, 2, 6], 0);
    make_case(source, 1, &[2, 4]).assert_output_strides(&[1, 2]);
    make_case(source, 1, &[8]).assert_commands(&[
        "t0 = Uninitialized f32 ([2, 1, 4], [1, 2, 2], 0)",
        "columns(1, 256, 256) indexed=argument outputs=t0 scratch=-",
        "t1 = CopyDense([8]) of t0 ([2, 1, 4], [1, 2, 2], 0)",
        "return results=t1",
    ]);
}

#[test]
fn each_output_element_needs_one_segment_even_if_empty() {
    make_rows(3, 0).assert_launches("rows(1, 256, 256)");
    make_rows(0, 3).assert_launches("rows(0, 256, 256)");
    make_case([], 0, &[]).assert_launches("rows(1, 256, 256)");
    make_case([0, 2, 1 << 30, 1 << 30], 1, &[0]).assert_launches("columns(0, 256, 256)");
    make_case([4, 6], 0, &[5]).assert_shape_mismatch("has 6 results, but its output shape [5] has 5 elements");
    make_case([4, 6], 0, &[7]).assert_shape_mismatch("has 6 results");
}
