use super::{Params, plan};
use crate::plan::LookbackConfig;
use crate::plan::test_support::{Case, IntoLayout};
use crate::{BackendKind, DType};

fn make_case(source: impl IntoLayout, axis: usize) -> Case<Params> {
    Case::new(plan, &source.into_layout().shape, &[axis]).with_indexed(source)
}

#[test]
fn rows_need_zeroed_states_for_several_tiles() {
    let (output, results) = ("t0 = Uninitialized f32 [3, 2731]", "return results=t0");
    let launch = "rows(2) indexed=argument outputs=t0 scratch=t1";
    make_case([3, 2731], 1).assert_commands(&[output, "t1 = Zeroed u32 [2, 32]", launch, results]);
    let portable = make_case([3, 2731], 1).with_portable_target();
    portable.assert_commands(&[output, "t1 = ZeroedByKernel u32 [2, 32]", launch, results]);
    assert_eq!(portable.map_headers(|params| (params.len, params.segment_len.value)), [(8193, 2731)]);

    let launch = "rows(1) indexed=argument outputs=t0 scratch=-";
    make_case([8192], 0).assert_commands(&["t0 = Uninitialized f32 [8192]", launch, results]);
    make_case([4096], 0).with_dtype(DType::I64).assert_launches("rows(1)");
    make_case([4097], 0).with_dtype(DType::I64).assert_launches("rows(2)");
    make_case([], 0).assert_launches("rows(1)");
    make_case([0, 3], 0).assert_launches("rows(0)");
}

#[test]
fn wgpu_bounds_the_tiles_of_a_launch() {
    make_case([8193 * 8192], 0).assert_launches("rows(8193)");
    make_case([8192 * 8192], 0).with_portable_target().assert_launches("rows(8192)");
    make_case([8193 * 8192], 0).with_portable_target().assert_launches("rows(8192), rows(1)");

    let get_lookback = |params: &Params| [params.first_tile, params.max_spin_count, params.forces_fallback];
    assert_eq!(make_case([8193], 0).map_headers(get_lookback), [[0, 1000, 0]]);
    let limited = make_case([4097 * 8192], 0).with_portable_target();
    let limited = limited.with(|case| case.lookback = LookbackConfig::new(BackendKind::Wgpu, true, true));
    limited.assert_launches("rows(2048), rows(2048), rows(1)");
    assert_eq!(limited.map_headers(get_lookback), [[0, 2, 1], [2048, 2, 1], [4096, 2, 1]]);
}

#[test]
fn split_columns_store_their_totals_first() {
    let get_pass =
        |params: &Params| [params.writes_output, params.segments.split_count.value, params.segments.split_len];
    assert_eq!(make_case([511, 32], 0).map_headers(get_pass), [[1, 1, 512]]);
    assert_eq!(make_case([512, 32], 0).map_headers(get_pass), [[0, 2, 256], [1, 2, 256]]);
    // A thread takes at most 4,096 elements.
    make_case([32768, 16896], 0).assert_launches("columns(528, 256, 256)");
    make_case([32769, 16896], 0).assert_launches("columns(1056, 256, 256), columns(1056, 256, 256)");
    // A thread takes the columns of one word.
    make_case([4, 1024], 0).assert_launches("columns(4, 256, 256)");
    make_case([4, 1024], 0).with_dtype(DType::U8).assert_launches("columns(1, 256, 256)");
    make_case([256, 32], 0).with_dtype(DType::I64).assert_commands(&[
        "t0 = Uninitialized i64 [256, 32]",
        "t1 = Uninitialized u32 [128]",
        "columns(2, 256, 256) indexed=argument outputs=t0 scratch=t1",
        "columns(2, 256, 256) indexed=argument outputs=t0 scratch=t1",
        "return results=t0",
    ]);
}

#[test]
fn source_is_scanned_in_memory_order_and_copied_unless_dense() {
    make_case(([4, 6], [1, 4], 0), 0).assert_commands(&[
        "t0 = Uninitialized f32 ([4, 6], [1, 4], 0)",
        "rows(1) indexed=argument outputs=t0 scratch=-",
        "return results=t0",
    ]);
    make_case(([4, 6], [1, 5], 0), 0).assert_commands(&[
        "t0 = CopyDense([6, 4]) of argument ([6, 4], [5, 1], 0)",
        "t1 = Uninitialized f32 ([4, 6], [1, 4], 0)",
        "rows(1) indexed=t0 outputs=t1 scratch=-",
        "return results=t1",
    ]);
}
