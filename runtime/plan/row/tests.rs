use super::{Entry, Params, plan};
use crate::DType;
use crate::plan::test_support::{Case, IntoLayout};

fn make_case(input: impl IntoLayout, axis: usize) -> Case<Params> {
    Case::new(plan, &input.into_layout().shape, &[axis]).with_input(input).without_entry(Entry::RowBoundaries)
}

fn make_portable(shape: [usize; 2]) -> Case<Params> {
    Case::new(plan, &shape, &[1]).with_input(shape).with_portable_target()
}

/// `[phase, iteration_count, split_len, workgroup_count]` of each launch.
fn list_passes(case: &Case<Params>) -> Vec<[u32; 4]> {
    case.map_headers(|params| [params.phase, params.iteration_count, params.segments.split_len, params.workgroup_count])
}

#[test]
fn entry_point_depends_on_segment_length_alignment_and_axis() {
    make_case([257, 3], 1).assert_launches("short_rows(2)");
    make_case([257, 4], 1).assert_launches("vectorized(3, 128, 128)");
    make_case([257, 4], 1).with_dtype(DType::F16).assert_launches("short_rows(2)");
    make_case([257, 5], 1).assert_launches("unaligned_rows(3, 128, 128)");
    make_case([257, 5], 1).with_input([5]).assert_launches("strided_rows(3, 128, 128)");
    make_case(([257, 8], [8, 1], 1), 1).assert_launches("strided_rows(3, 128, 128)");
    make_case([3, 1025], 0).assert_launches("columns(2, 256, 256)");
    make_case([], 0).assert_launches("short_rows(1)");
    make_case([3, 0], 1).assert_launches("vectorized(0)");
    make_case([3, 5], 1).with_input([4]).assert_shape_mismatch("must broadcast to");
    make_case([3, 5], 2).assert_shape_mismatch("dim 2 is out of range");
}

#[test]
fn transposed_input_is_processed_in_memory_order() {
    make_case(([8, 300], [1, 8], 0), 0).assert_commands(&[
        "t0 = Uninitialized f32 ([8, 300], [1, 8], 0)",
        "vectorized(3, 128, 128) outputs=t0 scratch=-",
        "return results=t0",
    ]);
}

#[test]
fn workgroup_size_grows_with_the_segment_up_to_the_limits() {
    make_case([300, 2048], 1).assert_launches("vectorized(300, 128, 128)");
    make_case([300, 2052], 1).assert_launches("vectorized(300, 256, 256)");
    make_case([300, 16384], 1).assert_launches("vectorized(300, 512, 512)");
    make_portable([300, 16384]).assert_launches("vectorized(300, 256, 256)");
    let large_accumulator = make_case([300, 16384], 1).with(|case| case.shared_element_bytes = 128);
    large_accumulator.assert_launches("vectorized(300, 256, 256)");
}

#[test]
fn split_segments_take_a_launch_for_each_pass() {
    assert_eq!(list_passes(&make_case([1, 32764], 1)), [[0, 4, 32764, 1]]);
    assert_eq!(list_passes(&make_case([1, 32768], 1)), [[1, 2, 16384, 2], [2, 2, 16384, 2]]);
    // A thread runs at most 32 iterations.
    assert_eq!(list_passes(&make_case([264, 262_144], 1)), [[0, 32, 262_144, 264]]);
    assert_eq!(list_passes(&make_case([264, 262_148], 1)), [[1, 32, 262_144, 528], [2, 32, 262_144, 528]]);
    // From 4,224 column groups on, 32 threads go across the columns, and not 8.
    make_case([128, 4 * 4223], 0).assert_launches("columns(528, 256, 256)");
    make_case([128, 4 * 4224], 0).assert_launches("columns(264, 256, 256), columns(264, 256, 256)");
    // An unaligned split takes one more iteration, and WGSL must not store whole vectors in its apply pass.
    assert_eq!(list_passes(&make_case([1, 32769], 1)), [[1, 4, 24576, 2], [2, 4, 24576, 2]]);
    make_case([1, 32769], 1).assert_launches("unaligned_rows(2, 512, 512), unaligned_rows(2, 512, 512)");
    make_portable([1, 32769]).assert_commands(&[
        "t0 = Uninitialized f32 [1, 32769]",
        "t1 = Uninitialized u32 [1, 3, 1]",
        "unaligned_rows(3, 256, 256) outputs=t0 scratch=t1",
        "strided_rows(3, 256, 256) outputs=t0 scratch=t1",
        "return results=t0",
    ]);
}

#[test]
fn row_boundaries_follows_unless_a_workgroup_has_both_totals_of_each_vector() {
    make_portable([300, 13]).assert_commands(&[
        "t0 = Uninitialized f32 [300, 13]",
        "t1 = Uninitialized u32 [300, 1, 1]",
        "unaligned_rows(3, 128, 128) outputs=t0 scratch=t1",
        "row_boundaries(2) outputs=t0 scratch=t1",
        "return results=t0",
    ]);
    assert_eq!(list_passes(&make_portable([300, 13]))[0], [3, 1, 13, 3]);
    make_portable([300, 14]).assert_launches("unaligned_rows(5, 128, 128)");
    make_portable([300, 510]).assert_launches("unaligned_rows(150, 128, 128)");
    make_portable([300, 511]).assert_launches("unaligned_rows(150, 128, 128), row_boundaries(2)");
}
