use opsmith_abi::iteration::Axis;
use opsmith_abi::skeletons::IndexMapping::{Broadcast, Tuples};

use super::{Entry, Params, plan};
use crate::DType;
use crate::plan::test_support::{Case, IntoLayout};

fn make_gather(shape: &[usize], source: impl IntoLayout, axis: usize, indices: impl IntoLayout) -> Case<Params> {
    let case = Case::new(plan, shape, &[axis]).with_indexed(source).with_indices(Broadcast, indices);
    case.with(|case| case.shared_element_bytes = 16)
}

#[test]
fn row_vectors_requires_one_index_for_a_row_of_at_least_a_vector() {
    make_gather(&[513, 4], [9, 4], 0, [513, 1]).assert_launches("row_vectors(2)");
    make_gather(&[513, 4], [9, 4], 0, [513, 1]).with_input([4]).assert_launches("row_vectors(2)");
    make_gather(&[513, 4], [9, 4], 0, [513, 1]).without_entry(Entry::RowVectors).assert_launches("elements(3)");
    make_gather(&[513, 3], [9, 3], 0, [513, 1]).assert_launches("elements(2)");
    make_gather(&[513, 4], [9, 4], 0, [513, 4]).assert_launches("elements(3)");
    make_gather(&[], [], 0, []).assert_launches("elements(1)");
}

#[test]
fn innermost_axis_requires_whole_vectors_along_the_last_axis() {
    let make_pad = |width, axes: &[usize]| {
        Case::new(plan, &[300, width], axes).with_indexed([300, 10]).with(|case| case.spec.uses_coordinates = true)
    };
    make_pad(12, &[0, 1]).assert_launches("innermost_axis(4)");
    make_pad(12, &[1, 0]).assert_launches("elements(4)");
    make_pad(13, &[1]).assert_launches("elements(4)");
    make_pad(12, &[1]).with_input(([12], [1], 4)).assert_launches("innermost_axis(4)");
    make_pad(12, &[1]).with_input(([12], [1], 2)).assert_launches("elements(4)");
    make_pad(16, &[1]).with_dtype(DType::U8).assert_launches("innermost_axis(2)");
    make_pad(12, &[1]).with_dtype(DType::U8).assert_launches("elements(4)");
    make_pad(14, &[1]).with_dtype(DType::F64).assert_launches("elements(5)");
}

#[test]
fn shared_rows_requires_many_lookups_in_rows_that_fit_shared_memory() {
    let make_case = |shape: [usize; 2], source_width| make_gather(&shape, [shape[0], source_width], 1, shape);
    make_case([1024, 512], 512).assert_launches("shared_rows(1024, 64, 128)");
    make_case([1024, 512], 511).assert_launches("elements(512)");
    make_case([1023, 512], 512).assert_launches("elements(512)");
    make_case([1024, 512], 512).without_entry(Entry::SharedRows).assert_launches("elements(512)");
    make_gather(&[1024, 512], ([1024, 512], [1024, 2], 0), 1, [1024, 512]).assert_launches("elements(512)");
    // There must be a lookup for each 32 bytes.
    make_case([1024, 512], 4096).assert_launches("shared_rows(1024, 256, 1024)");
    make_case([1024, 512], 4097).assert_launches("elements(512)");
    // A row must fit 48 KiB, to which the window of an unaligned row is clamped.
    make_case([256, 2048], 12288).assert_launches("shared_rows(256, 1024, 3072)");
    make_case([256, 2048], 12287).assert_launches("shared_rows(256, 1024, 3072)");
    make_case([256, 2048], 12289).assert_launches("elements(512)");
    // A workgroup takes at most 32,768 positions.
    make_case([16, 32768], 512).assert_launches("shared_rows(16, 64, 128)");
    make_case([16, 32769], 512).assert_launches("shared_rows(32, 64, 128)");

    let unaligned = make_case([1024, 512], 513);
    let get_window = |params: &Params| [params.lookup.positions_per_workgroup, params.window_len, params.source_len];
    assert_eq!(unaligned.map_headers(get_window), [[512, 520, 1024 * 513]]);
    unaligned.assert_launches("shared_rows(1024, 64, 130)");
    unaligned.with_portable_target().assert_launches("shared_rows(1024, 64, 192)");
}

#[test]
fn tiling_follows_transposed_operands_unless_source_rows_exceed_512_kib() {
    let make_case = |source_width| make_gather(&[100, 64], [100, source_width], 1, ([100, 64], [1, 100], 0));
    make_case(131_072).assert_tiling("elements(8)", [2, 64, 100, 3, 3]);
    make_case(131_073).assert_tiling("elements(7)", [0; 5]);
    // The source's stride along an axis counts, although only the coordinate advances.
    let flip = Case::new(plan, &[100, 64], &[1]).with_indexed(([100, 64], [1, 100], 0));
    flip.with(|case| case.spec.uses_coordinates = true).assert_tiling("innermost_axis(8)", [2, 64, 100, 3, 3]);
}

#[test]
fn tuples_index_the_leading_dims_of_the_source() {
    let case = Case::new(plan, &[5, 6], &[]).with_indexed([3, 4, 6]).with_indices(Tuples, ([5, 2], [1, 5], 0));
    let Params { space, lookup, .. } = case.map_headers(|params| *params)[0];
    assert_eq!(lookup.axes[..3], [Axis::new(3, 24), Axis::new(4, 6), Axis::new(0, 0)]);
    assert_eq!((lookup.tuple_len, lookup.tuple_stride), (2, 5));
    assert_eq!(space.dims[0].stride_deltas.operands[..2], [1, 0]);
    assert_eq!(space.dims[1].stride_deltas.operands[..2], [-6_i32 as u32, 1]);
}

#[test]
fn empty_output_still_checks_its_indices() {
    let make_case = || make_gather(&[1025, 0], [3, 0], 0, [1025, 1]);
    make_case().assert_commands(&[
        "t0 = Uninitialized f32 [1025, 0]",
        "t1 = Uninitialized f32 [1025, 1]",
        "elements(2) indexed=argument outputs=t1 unbound=t0",
        "return results=t0",
    ]);
    assert_eq!(make_case().map_headers(|params| params.lookup.axes[0]), [Axis::new(3, 0)]);
    make_case().with(|case| case.spec.reports_errors = false).assert_launches("elements(0)");
    make_case().with(|case| case.spec.uses_position = true).assert_launches("elements(0)");
    make_gather(&[5, 0], [3, 0], 0, [5, 0]).assert_launches("elements(0)");
    make_gather(&[0, 4], [3, 4], 0, [1, 4]).assert_launches("elements(0)");
}

#[test]
fn source_that_does_not_cover_the_shape_is_rejected() {
    make_gather(&[5, 4], [3, 3], 0, [5, 1]).assert_shape_mismatch("`indexed` (shape [3, 3]) must have the same rank");
    make_gather(&[5, 4], [20], 0, [5, 1]).assert_shape_mismatch("`indexed` (shape [20]) must have the same rank");
    make_gather(&[5, 4], [3, 4], 2, [5, 1]).assert_shape_mismatch("dim 2 is out of range");
    let make_case = || Case::new(plan, &[5, 6], &[]).with_indexed([3, 4, 6]);
    make_case().with_indices(Tuples, [5, 1]).assert_shape_mismatch("followed by the trailing dims");
    make_case().with_indices(Tuples, [5, 4]).assert_shape_mismatch("followed by the trailing dims");
    make_case().with_indices(Tuples, []).assert_shape_mismatch("followed by the trailing dims");
    make_case().with_indices(Tuples, [4, 2]).assert_shape_mismatch("but its last, the leading dims");
}
