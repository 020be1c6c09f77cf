use super::{Params, plan};
use crate::plan::test_support::Case;
use crate::{DType, Error};

fn make_case<const N: usize>(shape: [usize; N], capacity: Option<usize>) -> Case<Params> {
    Case::new(plan, &shape, &[]).with_input(shape).with(|case| case.capacity = capacity)
}

fn make_coordinates_case<const N: usize>(shape: [usize; N], capacity: Option<usize>) -> Case<Params> {
    make_case(shape, capacity).with_dtype(DType::I64).with(|case| case.spec.outputs_coordinates = true)
}

#[test]
fn output_without_a_capacity_is_resized_to_the_count() {
    make_case([8192], None).assert_commands(&[
        "t0 = Uninitialized f32 [8192]",
        "t1 = MappedHost u32 [2]",
        "single_workgroup(1) outputs=t0 scratch=-,t1",
        "resize t0 to t1[0]",
        "return results=t0",
    ]);
    make_coordinates_case([3, 2731], None).assert_commands(&[
        "t0 = Uninitialized i64 [0, 2]",
        "t1 = Uninitialized u32 [512]",
        "t2 = Uninitialized u32 [2]",
        "flag_tiles(2) outputs=t0 scratch=t1,t2",
        "t3 = PrefixSum of t2 [2]",
        "resize t0 to t3[1]",
        "write_selected(2) outputs=t0 scratch=t1,t3",
        "return results=t0",
    ]);
    // No kernel runs, so the count is uninitialized and must not be read.
    make_case([0], None).assert_commands(&[
        "t0 = Uninitialized f32 [0]",
        "t1 = MappedHost u32 [2]",
        "single_workgroup(0) outputs=t0 scratch=-,t1",
        "return results=t0",
    ]);
}

#[test]
fn output_with_a_capacity_is_zeroed_and_returned_with_the_count() {
    make_coordinates_case([2, 4096], Some(5)).assert_commands(&[
        "t0 = Zeroed i64 [5, 2]",
        "t1 = Zeroed i64 []",
        "single_workgroup(1) outputs=t0 scratch=-,t1",
        "return results=t0,t1",
    ]);
    make_case([8193], Some(5)).assert_commands(&[
        "t0 = Zeroed f32 [5]",
        "t1 = Uninitialized u32 [512]",
        "t2 = Uninitialized u32 [2]",
        "flag_tiles(2) outputs=t0 scratch=t1,t2",
        "t3 = PrefixSum of t2 [2]",
        "write_selected(2) outputs=t0 scratch=t1,t3",
        "t4 = Cast(I64) of t3 ([], [], 1)",
        "return results=t0,t4",
    ]);
}

#[test]
fn params_hold_the_unmerged_sizes_and_the_capacity() {
    let get_fields = |params: &Params| {
        (params.sizes.map(|size| size.value), params.rank, params.rank_divisor.value, params.capacity)
    };
    assert_eq!(make_case([2, 1, 3], None).map_headers(get_fields), [([2, 1, 3, 0, 0, 0, 0, 0], 3, 3, 6)]);
    assert_eq!(make_case([], Some(4)).map_headers(get_fields), [([0; 8], 0, 1, 4)]);
}

#[test]
fn mismatched_input_and_oversized_capacity_are_rejected() {
    make_case([4, 8], None).with_input([7]).assert_shape_mismatch("must broadcast to");
    assert!(matches!(make_case([4], Some(1 << 31)).get_error(), Error::LimitExceeded { .. }));
    assert!(matches!(make_coordinates_case([2, 2], Some(1 << 30)).get_error(), Error::LimitExceeded { .. }));
}
