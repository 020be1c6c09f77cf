use opsmith_abi::skeletons::IndexMapping::{Along, Crop};

use super::{Entry, Params, plan};
use crate::plan::test_support::{Case, IntoLayout};
use crate::{DType, Error};

fn make_case(shape: &[usize], input: impl IntoLayout) -> Case<Params> {
    Case::new(plan, shape, &[]).with_input(input)
}

/// A row-major output from a column-major input, whose elements are `stride` apart in each column.
fn make_transpose(row_count: usize, width: usize, stride: usize) -> Case<Params> {
    let shape = [row_count, width];
    make_case(&shape, (shape, [stride, stride * row_count], 0)).with(|case| case.spec.is_row_major = true)
}

#[test]
fn vectorized_requires_aligned_or_broadcast_rows() {
    make_case(&[1024], ([1024], [1], 4)).assert_launches("vectorized(1)");
    make_case(&[1025], [1025]).assert_launches("vectorized(2)");
    make_case(&[1025], ([1025], [1], 2)).assert_launches("strided(2)");
    make_case(&[1024], ([1024], [2], 0)).assert_launches("strided(1)");
    make_case(&[4, 8], ([4, 8], [12, 1], 0)).assert_launches("vectorized(1)");
    make_case(&[4, 8], ([4, 8], [10, 1], 0)).assert_launches("strided(1)");
    make_case(&[4, 6], ([4, 6], [8, 1], 0)).assert_launches("strided(1)");
    make_case(&[4, 8], ([4, 1], [3, 1], 1)).assert_launches("vectorized(1)");
    make_case(&[], ([], [], 3)).assert_launches("vectorized(1)");
    make_case(&[0, 3], [3]).assert_launches("vectorized(0)");
}

#[test]
fn streaming_requires_rereads_and_over_48_mib_of_output() {
    make_case(&[12288, 1024], [1024]).assert_launches("vectorized(12288)");
    make_case(&[12289, 1024], [1024]).assert_launches("streaming(12289)");
    make_case(&[12289, 1024], [12289, 1]).assert_launches("vectorized(12289)");
    make_case(&[12289, 1024], [1024]).without_entry(Entry::Streaming).assert_launches("vectorized(12289)");
}

#[test]
fn dims_merge_where_every_operand_is_contiguous() {
    let get_sizes = |case: Case<Params>| -> Vec<u32> {
        let space = case.map_headers(|params| params.space)[0];
        space.dims[..=space.outer_dim_count as usize].iter().map(|dim| dim.size.value).collect()
    };
    let make_dense = || Case::new(plan, &[2, 1, 3, 4], &[2]).with_input([2, 1, 3, 4]);
    assert_eq!(get_sizes(make_dense()), [24]);
    assert_eq!(get_sizes(make_dense().with_input([4])), [4, 6]);
    assert_eq!(get_sizes(make_dense().with_input(([2, 1, 3, 4], [16, 7, 4, 1], 0))), [12, 2]);
    assert_eq!(get_sizes(make_dense().with(|case| case.spec.uses_position = true)), [24]);
    assert_eq!(get_sizes(make_dense().with(|case| case.spec.uses_coordinates = true)), [4, 3, 2]);
}

#[test]
fn params_hold_offsets_stride_deltas_and_scalar_mask() {
    let case = Case::new(plan, &[3, 4], &[0]).with_input(([3, 4], [11, 2], 5)).with_scalar_input();
    let case = case.with_mapped_input(Along, ([3], [7], 1)).with_mapped_input(Crop, [5, 6]);
    let space = case.map_headers(|params| params.space)[0];
    let (inner, outer) = (space.dims[0].stride_deltas, space.dims[1].stride_deltas);
    assert_eq!((space.len, space.scalar_mask, space.start.operands), (12, 0b10, [5, 0, 1, 0, 0, 0, 0]));
    assert_eq!((inner.column, inner.operands), (1, [2, 0, 0, 1, 0, 0, 0]));
    assert_eq!((outer.column as i32, outer.operands), (-4, [3, 0, 7, 2, 0, 0, 0]));
}

#[test]
fn outputs_take_the_dim_order_of_the_first_full_input() {
    make_case(&[2, 3, 4], ([2, 3, 4], [1, 8, 2], 0)).with(|case| case.output_count = 2).assert_commands(&[
        "t0 = Uninitialized f32 ([2, 3, 4], [1, 8, 2], 0)",
        "t1 = Uninitialized f32 ([2, 3, 4], [1, 8, 2], 0)",
        "vectorized(1) outputs=t0,t1",
        "return results=t0,t1",
    ]);
    make_case(&[16, 8], [8]).with_input(([16, 8], [1, 16], 0)).assert_output_strides(&[1, 16]);
    make_case(&[16, 7], ([16, 7], [1, 16], 0)).with_input([16, 7]).assert_output_strides(&[1, 16]);
    make_case(&[16, 8], ([16, 8], [1, 16], 0)).with_input([16, 8]).assert_output_strides(&[8, 1]);
    make_transpose(16, 8, 1).assert_output_strides(&[8, 1]);
}

#[test]
fn strided_is_tiled_for_a_wide_transposed_input() {
    make_transpose(100, 28, 1).assert_tiling("strided(3)", [0; 5]);
    make_transpose(100, 32, 1).assert_tiling("strided(4)", [1, 32, 100, 3, 3]);
    make_transpose(4, 516, 1).assert_tiling("strided(3)", [3, 516, 4, 2, 6]);
    // The elements of a column must be less than 32 bytes apart.
    make_transpose(100, 64, 7).assert_tiling("strided(8)", [2, 64, 100, 3, 3]);
    make_transpose(100, 64, 8).assert_tiling("strided(7)", [0; 5]);
    make_transpose(100, 56, 1).with_dtype(DType::F16).assert_tiling("strided(3)", [0; 5]);
    make_transpose(100, 64, 1).with_dtype(DType::F16).assert_tiling("strided(4)", [1, 64, 100, 4, 3]);
}

#[test]
fn transposed_tiles_requires_16_unaligned_rows_of_32_elements() {
    let make_f16 = |row_count, width| make_transpose(row_count, width, 1).with_dtype(DType::F16);
    make_f16(16, 57).assert_tiling("transposed_tiles(2)", [2, 57, 16, 0, 0]);
    make_f16(33, 55).assert_tiling("transposed_tiles(2)", [1, 55, 33, 0, 0]);
    make_f16(16, 33).assert_launches("transposed_tiles(1)");
    make_f16(16, 31).assert_launches("strided(1)");
    make_f16(15, 33).assert_launches("strided(1)");
    make_f16(16, 40).assert_launches("strided(1)");
    make_f16(16, 33).without_entry(Entry::TransposedTiles).assert_launches("strided(1)");
}

#[test]
fn inputs_that_do_not_cover_the_shape_and_invalid_axes_are_rejected() {
    let make_axes_case = |axes: &[usize]| Case::new(plan, &[4, 8], axes);
    make_case(&[4, 8], [4, 7]).assert_shape_mismatch("`input` (shape [4, 7]) must broadcast to the shape [4, 8]");
    make_case(&[4, 8], [1, 4, 8]).assert_shape_mismatch("must broadcast to");
    make_case(&[4, 8], [0, 8]).assert_shape_mismatch("must broadcast to");
    make_axes_case(&[]).with_mapped_input(Crop, [4, 7]).assert_shape_mismatch("at least the same dim sizes");
    make_axes_case(&[]).with_mapped_input(Crop, [32]).assert_shape_mismatch("must have the same rank");
    make_axes_case(&[1]).with_mapped_input(Along, [4]).assert_shape_mismatch("the size of the indexed dim");
    make_axes_case(&[2]).assert_shape_mismatch("dim 2 is out of range");
    assert!(matches!(make_axes_case(&[1, 1]).get_error(), Error::InvalidArgument { .. }));
}
