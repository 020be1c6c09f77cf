//! Tests of the entry points that random op sequences do not cover, because no public op selects them or they need
//! large inputs.

use opsmith_harness::chain::Coverage;

use crate::generated::{candidate_to_row_index, key_range, multinomial, scatter_prod, scatter_sum};
use crate::testing::{assert_close, devices};
use crate::{BackendKind, DType, Device, Result, Tensor};

/// Checks the results of some ops, and returns the `(variant, entry point)` pairs that they are expected to launch.
type EntryCheck = fn(&Device) -> Result<Vec<(String, &'static str)>>;

#[test]
fn rare_entry_points_run_and_give_correct_results() -> Result<()> {
    let coverage = Coverage::record().unwrap();
    let checks: [EntryCheck; _] = [
        check_column_reductions,
        check_candidate_index_mapping,
        check_narrow_float_scatters,
        check_sub_word_rows,
        check_large_inputs,
        check_tiled_concat,
        check_odd_sized_transposes,
        check_streaming_repeats,
        check_topk,
    ];
    for (device, check) in devices().iter().flat_map(|device| checks.map(|check| (device, check))) {
        coverage.clear();
        for (variant, entry) in check(device)? {
            assert!(
                coverage.has_run(&variant, entry, device.kind() == BackendKind::Cuda),
                "`{entry}` of `{variant}` did not run on {device}"
            );
        }
    }
    Ok(())
}

fn check_column_reductions(device: &Device) -> Result<Vec<(String, &'static str)>> {
    let (a, mut expected_entries) = (Tensor::from_slice(&[0, 1, 0, 2, 0, 3], &[2, 3], device)?, Vec::new());
    for dtype in [DType::F16, DType::BF16, DType::F32] {
        assert_eq!(multinomial::launch("test", &a.cast(dtype)?, 0, false, 9)?.to_vec::<i64>()?, [1, 0, 1]);
        expected_entries.push((format!("multinomial_{dtype}"), "columns"));
    }
    for dtype in [DType::U32, DType::I64] {
        let (low, span) = key_range::launch("test", &a.add(5)?.cast(dtype)?, 0, false, [u32::MAX, 0, u32::MAX, 0])?;
        assert_eq!((low.to_vec::<i64>()?, span.to_vec::<u32>()?), (vec![5; 3], vec![2, 1, 3]));
        expected_entries.push((format!("key_range_b{}", 8 * dtype.size()), "columns"));
    }
    Ok(expected_entries)
}

fn check_candidate_index_mapping(device: &Device) -> Result<Vec<(String, &'static str)>> {
    for rows in [3, 512] {
        let positions = Tensor::arange(0, 1024, 1, DType::I64, device)?.expand(&[rows, 1024])?;
        let expected = positions.shr(1)?.mul(6)?.add(positions.bit_and(1)?)?;
        assert_close(
            &candidate_to_row_index::launch("test", &positions.mul(3)?.cast(DType::U32)?, &positions, 1, 1, 1024, 0)?,
            &expected,
        )?;
    }
    Ok(["elements", "shared_rows"].map(|entry| ("candidate_to_row_index".into(), entry)).into())
}

fn check_narrow_float_scatters(device: &Device) -> Result<Vec<(String, &'static str)>> {
    let (destination, mut expected_entries) = (Tensor::full(&[4], 3, DType::F32, device)?, Vec::new());
    for (dtype, index_dtype) in
        [DType::F16, DType::BF16].into_iter().flat_map(|dtype| [(dtype, DType::I32), (dtype, DType::I64)])
    {
        // `shared_window` requires a destination with shared storage, and `shared_cache` requires many updates.
        for (count, entry) in [(3, "shared_window"), (9001, "shared_cache")] {
            let (indices, updates) =
                (Tensor::full(&[count], 1, index_dtype, device)?, Tensor::full(&[count], -1, dtype, device)?);
            let (mut sums, mut products) = (destination.clone(), destination.clone());
            scatter_sum::launch("test", &mut sums, 0, &indices, (&updates).into(), None)?;
            scatter_prod::launch("test", &mut products, 0, &indices, (&updates).into(), None)?;
            assert_eq!(sums.to_vec::<f32>()?, [3.0, 3.0 - count as f32, 3.0, 3.0]);
            assert_eq!(products.to_vec::<f32>()?, [3.0, -3.0, 3.0, 3.0]);
            expected_entries
                .extend(["sum", "prod"].map(|op| (format!("scatter_{op}_{dtype}_b{}", 8 * index_dtype.size()), entry)));
        }
    }
    Ok(expected_entries)
}

fn check_sub_word_rows(device: &Device) -> Result<Vec<(String, &'static str)>> {
    let (order, mut expected_entries) =
        (Tensor::from_slice(&[1_i64, 0], &[2, 1], device)?, vec![("pad_b8".into(), "row_vectors")]);
    for (dtype, width, entry) in [(DType::U8, 101, "unaligned_rows"), (DType::I16, 64, "vectorized")] {
        let rows = Tensor::arange(0, 2 * width as u32, 1, DType::I32, device)?.cast(dtype)?.reshape(&[2, width])?;
        let mut swapped = Tensor::zeros(rows.shape(), dtype, device)?;
        swapped.scatter_mut(0, &order.expand(rows.shape())?, &rows)?;
        assert_close(&swapped, &rows.flip(&[0])?)?;
        let circularly_padded = Tensor::cat(&[&rows, &rows.narrow(0, 0, 1)?], 0)?.reshape(&[1, 1, 3, width])?;
        assert_close(
            &rows.reshape(&[1, 1, 2, width])?.pad(&[0, 0, 0, 1], crate::PadMode::Circular)?,
            &circularly_padded,
        )?;
        expected_entries.push((format!("scatter_b{}_b64", 8 * dtype.size()), entry));
    }
    Ok(expected_entries)
}

fn check_large_inputs(device: &Device) -> Result<Vec<(String, &'static str)>> {
    const LEN: i64 = 600_000;
    let (positions, mut expected_entries) =
        (Tensor::arange(0, LEN, 1, DType::I64, device)?, vec![("radix_pass_b16".into(), "pairs")]);
    let order = positions.rem(30_000)?.cast(DType::I16)?.argsort(0, crate::Order::Ascending)?;
    assert!(order.to_vec::<i64>()?.into_iter().eq((0..LEN).map(|index| index % 20 * 30_000 + index / 20)));
    for dtype in [DType::U32, DType::I64] {
        let (rows, offsets) =
            (positions.cast(dtype)?.reshape(&[2, 300_000])?, Tensor::from_slice(&[0, 2], &[2], device)?);
        assert_close(
            &rows.segment_reduce(&offsets, crate::Reduce::Sum)?,
            &rows.narrow(0, 0, 1)?.mul(2)?.add(LEN / 2)?,
        )?;
        expected_entries.push((format!("segmented_reduce_{dtype}"), "reduce_wide_segments"));
    }
    Ok(expected_entries)
}

fn check_tiled_concat(device: &Device) -> Result<Vec<(String, &'static str)>> {
    for dtype in [DType::I16, DType::I32, DType::I64] {
        let matrix = Tensor::arange(0, 4100 * 9, 1, DType::I32, device)?.cast(dtype)?.reshape(&[4100, 9])?;
        assert_close(&Tensor::cat(&matrix.split(1, 1)?, 1)?, &matrix)?;
    }
    Ok([16, 32, 64].map(|bits| (format!("concat_many_b{bits}"), "tiled")).into())
}

fn check_odd_sized_transposes(device: &Device) -> Result<Vec<(String, &'static str)>> {
    use DType::{BF16, Bool, F8E4M3, F8E5M2, F16, I8, I16, U8};
    type Op = fn(&Tensor, &Tensor) -> Result<Tensor>;
    // In a variant's name, `#` is replaced by the dtype's bit width, and `*` by the dtype's name.
    let ops: [(&str, &[DType], Op); _] = [
        ("contiguous_b#", &[U8, I16], |_, b| b.contiguous()),
        ("add_*", &[U8, F16, BF16], |a, b| a.add(b)),
        ("sub_*", &[U8, F16, BF16], |a, b| a.sub(b)),
        ("mul_*", &[U8, F16, BF16], |a, b| a.mul(b)),
        ("div_*", &[F16, BF16], |a, b| a.div(b)),
        ("minimum_*", &[U8, F16, BF16], |a, b| a.minimum(b)),
        ("maximum_*", &[U8, F16, BF16], |a, b| a.maximum(b)),
        ("clamp_*", &[U8, F16, BF16], |a, b| a.clamp(b, 9)),
        ("divide_integers_*", &[U8, I8, I16], |a, b| b.rem(a)),
        ("shift_*", &[U8, I8, I16], |a, b| a.shl(b)),
        ("bitwise_b#", &[U8, I16], |a, b| a.bit_xor(b)),
        ("compare_*", &[Bool, U8, I8, F8E4M3, F8E5M2], |a, b| a.eq(b)),
        ("logical_and", &[Bool], |a, b| a.logical_and(b)),
        ("logical_or", &[Bool], |a, b| a.logical_not()?.logical_or(b)),
        ("where_cond_bool_b#", &[U8, I16], |a, b| a.lt(5)?.where_cond(a, b)),
        ("where_cond_u8_b#", &[U8, I16], |a, b| a.lt(5)?.cast(U8)?.where_cond(a, b)),
    ];
    let mut expected_entries = Vec::new();
    for (rows, columns) in [(70, 37), (33, 225)] {
        let positions = Tensor::arange(0, (rows * columns) as u32, 1, DType::I32, device)?;
        let a = positions.rem(11)?.add(1)?.reshape(&[rows, columns])?;
        let transposed = positions.rem(13)?.rem(7)?.reshape(&[columns, rows])?.transpose(0, 1)?;
        for (name, dtypes, op) in ops {
            for &dtype in dtypes {
                let (a, dense) = (a.cast(dtype)?, transposed.contiguous()?.cast(dtype)?);
                assert_eq!(
                    op(&a, &transposed.cast(dtype)?)?.to_scalars()?,
                    op(&a, &dense)?.to_scalars()?,
                    "{name} of {dtype}"
                );
                expected_entries.push((
                    name.replace('*', &dtype.to_string()).replace('#', &(8 * dtype.size()).to_string()),
                    "transposed_tiles",
                ));
            }
        }
    }
    Ok(expected_entries)
}

fn check_streaming_repeats(device: &Device) -> Result<Vec<(String, &'static str)>> {
    let mut expected_entries = Vec::new();
    let dtypes = [DType::U8, DType::I16, DType::I32, DType::I64];
    for dtype in dtypes.into_iter().filter(|_| device.kind() == crate::BackendKind::Cuda) {
        let row = Tensor::arange(0, 240, 1, DType::I32, device)?.cast(dtype)?;
        let copies = (1 << 18) / dtype.size();
        assert_eq!(row.repeat(&[copies, 1])?.ne(&row)?.count_nonzero_all()?.item::<i64>()?, 0);
        expected_entries.push((format!("contiguous_b{}", 8 * dtype.size()), "streaming"));
    }
    Ok(expected_entries)
}

fn check_topk(device: &Device) -> Result<Vec<(String, &'static str)>> {
    let mut expected_entries = Vec::new();
    for dtype in [DType::U8, DType::I16, DType::I32, DType::I64] {
        let bits = 8 * dtype.size();
        for (shape, dim, k) in [([1024, 301], 1, 2), ([(12 << 20) / 3 / dtype.size(), 3], 0, 5)] {
            // Along `dim`, the largest key occurs at every 100th index.
            let positions = Tensor::arange(0, shape[dim] as u32, 1, DType::I32, device)?.unsqueeze(1 - dim as isize)?;
            let keys = positions.rem(100)?.cast(dtype)?.expand(&shape)?.contiguous()?;
            let indices = keys.topk(k, dim as isize, crate::Order::Descending)?.1;
            let expected = positions.narrow(dim as isize, 0, k)?.mul(100)?.add(99)?.cast(DType::I64)?;
            assert_close(&indices, &expected.expand(indices.shape())?)?;
        }
        expected_entries.push((format!("chunk_min_b{bits}"), "columns"));
        if crate::generated::warp_sort::Launcher::new("test", device, dtype).is_ok() {
            expected_entries.push((format!("warp_sort_b{bits}"), "topk_rescan"));
        }
    }
    Ok(expected_entries)
}
