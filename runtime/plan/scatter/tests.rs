use opsmith_abi::iteration::Axis;
use opsmith_abi::skeletons::IndexMapping::Broadcast;

use super::{Combine, Entry, Params, plan};
use crate::DType;
use crate::plan::test_support::{Case, IntoLayout};

fn make_case(shape: &[usize], destination: impl IntoLayout, axis: usize, indices: impl IntoLayout) -> Case<Params> {
    Case::new(plan, shape, &[axis]).with_indexed(destination).with_indices(Broadcast, indices)
}

/// Each row of the updates goes to the same row of a destination that has `width` columns.
fn make_rows_case(shape: [usize; 2], width: usize) -> Case<Params> {
    make_case(&shape, [shape[0], width], 1, shape)
}

fn set_add(case: &mut Case<Params>) {
    case.spec.combine = Combine::Add;
}

fn set_counts(case: &mut Case<Params>) {
    (case.spec.combine, case.spec.has_counts, case.has_counts) = (Combine::Add, true, true);
}

fn share_destination(case: &mut Case<Params>) {
    case.is_destination_unique = false;
}

#[test]
fn vectorized_requires_aligned_rows_with_one_index_each() {
    let make_aligned = || make_case(&[257, 4], [9, 4], 0, [257, 1]);
    make_aligned().with_input([257, 4]).assert_launches("vectorized(2)");
    make_aligned().with_input(([4], [1], 1)).assert_launches("elements(2)");
    make_aligned().with(set_counts).assert_launches("elements(2)");
    make_aligned().without_entry(Entry::Vectorized).assert_launches("elements(2)");
    make_case(&[257, 4], [9, 4], 0, [257, 4]).assert_launches("elements(2)");
    make_case(&[257, 6], [9, 8], 0, [257, 1]).assert_launches("elements(2)");
    make_case(&[257, 4], ([9, 4], [4, 1], 1), 0, [257, 1]).assert_launches("elements(2)");
    make_case(&[257, 4], ([9, 4], [5, 1], 0), 0, [257, 1]).assert_launches("elements(2)");
    make_case(&[257, 4], ([1, 4], [5, 1], 0), 0, [257, 1]).assert_launches("vectorized(2)");
}

#[test]
fn unaligned_rows_requires_dense_rows_of_four_vectors() {
    let make_u8 = |width| make_case(&[100, width], ([9, width], [200, 1], 0), 0, [100, 1]).with_dtype(DType::U8);
    make_u8(63).assert_launches("elements(7)");
    make_u8(64).assert_tiling("unaligned_rows(2)", [5, 0, 100, 0, 0]);
    make_u8(65).assert_tiling("unaligned_rows(2)", [5, 0, 100, 0, 0]);
    make_u8(66).assert_tiling("unaligned_rows(3)", [6, 0, 100, 0, 0]);
    make_u8(64).with_input(([64], [2], 0)).assert_launches("elements(7)");
    make_u8(64).without_entry(Entry::UnalignedRows).assert_launches("elements(7)");
    make_case(&[100, 16], ([9, 16], [32, 2], 0), 0, [100, 1]).assert_launches("elements(2)");
}

#[test]
fn portable_shader_stores_8_byte_elements_in_two_launches() {
    let list_words = |case: Case<Params>| case.map_headers(|params| params.writes_high_words);
    let make_i64 = || make_rows_case([2, 3], 5).with_dtype(DType::I64);
    assert_eq!(list_words(make_i64().with_portable_target()), [0, 1]);
    assert_eq!(list_words(make_i64().with_portable_target().with(|case| case.spec.reports_errors = false)), [0]);
    assert_eq!(list_words(make_i64()), [0]);
    assert_eq!(list_words(make_rows_case([2, 3], 5).with_portable_target()), [0]);
}

#[test]
fn shared_cache_combines_over_8192_updates() {
    let make_large = || make_rows_case([1, 8193], 100);
    make_rows_case([1, 8192], 100).with(set_add).assert_launches("elements(8)");
    make_large().assert_launches("elements(9)");
    make_large().with(set_add).assert_launches("shared_cache(3, 1024, 4096)");
    make_large().with(set_counts).assert_launches("shared_cache(3, 1024, 6144)");
    make_large().with(set_add).with_portable_target().assert_launches("shared_cache(9, 256, 1024)");
    make_large().with(|case| case.spec.combine = Combine::Hook).assert_launches("shared_cache(5, 512, 512)");
    let get_cache =
        |params: &Params| [params.lookup.positions_per_workgroup, params.cache_capacity, params.cache_slot_count];
    assert_eq!(make_large().with(set_add).map_headers(get_cache), [[4096, 128, 2048]]);
}

#[test]
fn shared_cache_is_skipped_where_updates_rarely_collide() {
    // Whole rows, unless the destination has at most 4,096 elements.
    make_case(&[2049, 4], [1024, 4], 0, [2049, 1]).with(set_add).assert_launches("shared_cache(3, 1024, 8192)");
    make_case(&[2049, 4], [1025, 4], 0, [2049, 1]).with(set_add).assert_launches("vectorized(9)");
    // Short segments, if the target has an atomic add.
    make_rows_case([200, 64], 64).with(set_add).assert_launches("elements(13)");
    make_rows_case([200, 65], 64).with(set_add).assert_launches("shared_cache(4, 1024, 8192)");
    make_rows_case([200, 64], 64).with(set_add).with_portable_target().assert_launches("shared_cache(13, 256, 4096)");
    // At least 32 segments that are side by side.
    let make_transposed = |count| make_case(&[count, 300], [count, 300], 1, ([count, 300], [1, count], 0));
    make_transposed(31).with(set_add).assert_launches("shared_cache(3, 1024, 8192)");
    make_transposed(32).with(set_add).assert_tiling("elements(10)", [10, 300, 32, 2, 5]);
}

#[test]
fn shared_window_requires_dense_updates_of_slices_that_fit_shared_memory() {
    let make_shared = |shape, width| make_rows_case(shape, width).with(share_destination);
    make_shared([1000, 4], 64).assert_launches("shared_window(32, 256, 2048)");
    make_shared([1000, 3], 64).assert_launches("elements(3)");
    make_shared([1000, 4], 64).without_entry(Entry::SharedWindow).assert_launches("elements(4)");
    // A window of over 8,192 elements needs a workgroup for each multiprocessor.
    make_shared([1, 8], 8192).assert_launches("shared_window(1, 1024, 8192)");
    make_shared([1, 8], 8193).assert_launches("elements(1)");
    make_shared([132, 1024], 12288).assert_launches("shared_window(132, 1024, 12288)");
    make_shared([131, 1024], 12288).assert_launches("elements(131)");
    make_shared([132, 1024], 12292).assert_launches("elements(132)");
    // A thread applies at most 256 updates.
    make_shared([132, 262_144], 64).assert_launches("shared_window(132, 1024, 64)");
    make_shared([132, 262_145], 64).assert_launches("elements(33793)");
    // A window has 228 slices of `f32`, which is a multiple of four elements, and 227 slices of `u8`.
    make_shared([1000, 4], 9).assert_launches("shared_window(5, 256, 2052)");
    make_shared([1000, 4], 9).with_dtype(DType::U8).assert_launches("shared_window(5, 256, 2048)");
    // Over 8,192 float additions, with four for each element of slices that are shorter than a warp, would contend.
    make_shared([100, 124], 31).with(set_add).assert_launches("shared_cache(4, 1024, 4096)");
    make_shared([100, 123], 31).with(set_add).assert_launches("shared_window(7, 256, 496)");
    make_shared([100, 128], 32).with(set_add).assert_launches("shared_window(7, 256, 512)");
    make_shared([64, 128], 31).with(set_add).assert_launches("shared_window(4, 256, 496)");
    make_shared([100, 124], 31).with(set_add).with_dtype(DType::I32).assert_launches("shared_window(7, 256, 496)");
}

#[test]
fn shared_window_fuses_the_copy_of_an_aligned_contiguous_destination() {
    let make_shared = |destination| make_case(&[2, 3], destination, 1, [2, 3]).with(share_destination);
    let fused = make_shared(([2, 8], [8, 1], 4));
    fused.assert_commands(&[
        "t0 = Uninitialized f32 [2, 8]",
        "shared_window(1, 64, 16) indexed=t0 scratch=argument",
        "return results=t0",
    ]);
    let params = fused.map_headers(|params| *params)[0];
    assert_eq!((params.lookup.positions_per_workgroup, params.window_len), (6, 16));
    assert_eq!((params.initial_offset, params.destination_len, params.space.start[0]), (4, 16, 0));
    for destination in [([2, 8], [8, 1], 2), ([2, 8], [9, 1], 0), ([3, 8], [8, 1], 0)] {
        let expected = ["copy destination", "elements(1) indexed=argument scratch=-", "return"];
        make_shared(destination).assert_commands(&expected);
    }
}

#[test]
fn destination_is_copied_if_shared_or_if_counts_need_dense_offsets() {
    let make_strided = || make_case(&[3], ([8], [2], 5), 0, [3]);
    let get_addressing = |params: &Params| (params.space.start[0], params.lookup.axes[0].stride, params.counts_updates);
    assert_eq!(make_strided().map_headers(get_addressing), [(5, 2, 0)]);
    assert_eq!(make_strided().with(share_destination).map_headers(get_addressing), [(0, 1, 0)]);
    assert_eq!(make_strided().with(set_counts).map_headers(get_addressing), [(0, 1, 1)]);

    let launch = "elements(1) indexed=argument outputs=counts scratch=-";
    let make_dense = || make_rows_case([2, 3], 8).with(set_counts);
    make_strided().with(set_counts).assert_commands(&["copy destination", launch, "return"]);
    make_dense().with(share_destination).assert_commands(&["copy destination", launch, "return"]);
    make_dense().assert_commands(&[launch, "return"]);
    let without_counts = make_strided().with(set_counts).with(|case| case.has_counts = false);
    without_counts.assert_commands(&["elements(1) indexed=argument outputs=- scratch=-", "return"]);
}

#[test]
fn empty_updates_still_check_their_indices() {
    let case = make_case(&[1025, 0], ([3, 4], [4, 1], 8), 0, [1025, 1]).with_input(([1025, 1], [2, 1], 7));
    let Params { space, lookup, .. } = case.map_headers(|params| *params)[0];
    assert_eq!(lookup.axes[0], Axis::new(3, 0));
    assert_eq!((space.start.operands, space.dims[0].stride_deltas.operands), ([0; 7], [0, 1, 0, 0, 0, 0, 0]));
    make_case(&[1025, 0], [3, 0], 0, [1025, 1]).with(set_counts).assert_commands(&[
        "t0 = Uninitialized f32 []",
        "elements(2) indexed=t0 outputs=- scratch=- unbound=argument,counts",
        "return",
    ]);
    make_case(&[0, 4], [3, 4], 0, [0, 1]).with(share_destination).assert_launches("elements(0)");
}

#[test]
fn destination_that_does_not_cover_the_updates_is_rejected() {
    make_case(&[5, 4], [3, 3], 0, [5, 1]).assert_shape_mismatch("except in dims [0], at least the same");
    make_case(&[5, 4], [3], 1, [5, 4]).with(share_destination).assert_shape_mismatch("must have the same rank");
    make_case(&[5, 4], [3, 4], 0, [4, 1]).assert_shape_mismatch("must broadcast to");
}
