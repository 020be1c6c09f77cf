//! Sorts, selections and scans, on inputs that other libraries have handled incorrectly.

use opsmith::Order::{Ascending, Descending};
use opsmith::{DType, Device, ErrorKind, Result, Side, Tensor};

use crate::{for_each_device, get_error_kind, make_arange, make_vector, open_isolated_device};

fn make_index_range(len: i64) -> Vec<i64> {
    (0..len).collect()
}

#[test]
fn sort_order_is_total_and_stable() {
    for_each_device(|device| {
        assert_eq!(
            make_vector(&[3.0, f32::NAN, 1.0, 0.0, -0.0], device)?.argsort(0, Ascending)?.to_vec::<i64>()?,
            [3, 4, 2, 0, 1]
        );
        assert_eq!(
            Tensor::zeros(&[32_000], DType::F32, device)?.argsort(0, Descending)?.to_vec::<i64>()?,
            make_index_range(32_000)
        );

        let values: Vec<f32> = (0..129).map(|index| if index % 25 == 0 { -f32::NAN } else { -index as f32 }).collect();
        let sorted = make_vector(&values, device)?.sort(0, Ascending)?.to_vec::<f32>()?;
        assert!(
            sorted[..123].is_sorted() && sorted[123..].iter().all(|value| value.to_bits() == (-f32::NAN).to_bits())
        );

        let pairs = make_vector(&[1, 0], device)?.expand(&[65_536, 2])?;
        assert_eq!(pairs.argsort(1, Ascending)?.to_vec::<i64>()?, [1, 0].repeat(65_536));
        Ok(())
    });
}

#[test]
fn topk_prefers_real_values_to_padding_and_low_indices_to_high() {
    for_each_device(|device| {
        for len in [3, 200, 5000] {
            let keys = Tensor::full(&[len], f32::NEG_INFINITY, DType::F32, device)?.scatter(
                0,
                &make_vector(&[0], device)?,
                0,
            )?;
            assert_eq!(keys.topk(3, 0, Descending)?.1.to_vec::<i64>()?, [0, 1, 2]);
            // In ascending order, `u32::MAX` has the same sort key as the padding.
            assert_eq!(
                Tensor::full(&[len], u32::MAX, DType::U32, device)?.topk(3, 0, Ascending)?.1.to_vec::<i64>()?,
                [0, 1, 2]
            );
        }
        Ok(())
    });
}

#[test]
fn compaction_preserves_order_and_an_empty_result_is_usable() {
    for_each_device(|device| {
        let large = make_arange(&[1_000_001], device)?;
        assert_eq!(large.nonzero()?.to_vec::<i64>()?, make_index_range(1_000_001)[1..]);
        assert_eq!(large.flip(&[0])?.unique()?.to_vec::<i32>()?, large.to_vec::<i32>()?);

        let empty = make_vector(&[false; 3], device)?.nonzero()?;
        assert_eq!(empty.shape(), [0, 1]);
        assert_eq!(large.index_select(0, &empty.flatten()?)?.sort(0, Ascending)?.cumsum(0)?.unique()?.shape(), [0]);
        Ok(())
    });
}

#[test]
fn unique_consecutive_finds_runs_and_sort_by_key_permutes_values() {
    for_each_device(|device| {
        let keys = make_vector(&[2, 2, 1, 2], device)?;
        let runs = keys.unique_consecutive()?;
        assert_eq!(runs.values.to_vec::<i32>()?, [2, 1, 2]);
        assert_eq!((runs.inverse.to_vec::<i64>()?, runs.counts.to_vec::<i64>()?), (vec![0, 0, 1, 2], vec![2, 1, 1]));

        let (sorted, permuted) = keys.sort_by_key(&make_vector(b"abcd", device)?, 0, Ascending)?;
        assert_eq!((sorted.to_vec::<i32>()?, permuted.to_vec::<u8>()?), (vec![1, 2, 2, 2], b"cabd".to_vec()));
        assert_eq!(
            get_error_kind(keys.sort_by_key(&make_vector(b"abc", device)?, 0, Ascending)),
            ErrorKind::ShapeMismatch
        );
        Ok(())
    });
}

#[test]
fn searchsorted_of_unsorted_keys_stays_in_range() {
    for_each_device(|device| {
        let keys = make_arange(&[100_000], device)?.cast(DType::U8)?;
        let indices = keys.searchsorted(&keys.repeat(&[3])?, Side::Right)?.to_vec::<i64>()?;
        assert!(indices.iter().all(|index| (0..=100_000).contains(index)));
        Ok(())
    });
}

#[test]
fn index_errors_propagate_to_every_result() {
    for_each_device(|device| {
        for len in [0, 5, 20_000] {
            let invalid = make_arange(&[1], device)?.gather(0, &make_vector(&[1], device)?)?.expand(&[len])?;
            let results = [
                invalid.sort(0, Ascending),
                invalid.argsort(0, Ascending),
                invalid.topk(len.min(2), 0, Ascending).map(|(_, indices)| indices),
                invalid.unique(),
                invalid.unique_with_counts().map(|distinct| distinct.counts),
                invalid.nonzero(),
                invalid.cumsum(0),
                invalid.searchsorted(&make_arange(&[1], device)?, Side::Left),
            ];
            for (index, result) in results.into_iter().enumerate() {
                assert_eq!(
                    get_error_kind(result.and_then(|tensor| tensor.check())),
                    ErrorKind::IndexOutOfBounds,
                    "case {index}, len {len}"
                );
            }
        }
        Ok(())
    });
}

/// Asserts `predicate(scratch_bytes, output_bytes)` for sorts of four segments of `len` elements, along either dim and
/// with or without indices.
fn check_sort_scratch(len: usize, predicate: fn(u64, u64) -> bool) {
    for_each_device(|device| {
        for (dim, with_indices) in [(1, false), (1, true), (0, false), (0, true)] {
            let device = &open_isolated_device(device)?;
            let keys = make_arange(&[[len, 4], [4, len]][dim], device)?;
            let initial_bytes = device.used_bytes();
            let results = match with_indices {
                true => {
                    keys.sort_with_indices(dim as isize, Ascending).map(|(values, indices)| vec![values, indices])?
                }
                false => vec![keys.sort(dim as isize, Ascending)?],
            };
            let output_bytes = results.iter().map(|result| (result.len() * result.dtype().size()) as u64).sum::<u64>();
            let scratch_bytes = device.peak_bytes() - initial_bytes - output_bytes;
            assert!(
                predicate(scratch_bytes, output_bytes),
                "dim {dim}, indices {with_indices}: {scratch_bytes} scratch bytes for {output_bytes} output bytes"
            );
        }
        Ok(())
    });
}

#[test]
fn sort_scratch_is_less_than_twice_the_output() {
    check_sort_scratch(1 << 16, |scratch_bytes, output_bytes| scratch_bytes < 2 * output_bytes);
}

#[test]
#[ignore = "needs a GPU: only a large sort exceeds the fixed allowance of 16 MiB"]
fn large_sort_scratch_is_within_its_limit() {
    check_sort_scratch(1 << 23, |scratch_bytes, output_bytes| {
        scratch_bytes <= output_bytes + output_bytes / 4 + (16 << 20)
    });
}

#[test]
#[ignore = "needs a CUDA device with 16 GB"]
fn sort_scan_and_compaction_handle_more_than_one_gib() -> Result<()> {
    const LEN: usize = (1 << 30) + 1;
    let device = &Device::cuda()?;
    // Only every 16th byte is nonzero, so that the result of `nonzero` is quick to read back.
    let bytes: Vec<u8> = (0..LEN as u32)
        .map(|index| if index % 16 == 0 { (index.wrapping_mul(2_654_435_761) >> 24) as u8 | 1 } else { 0 })
        .collect();
    let a = make_vector(&bytes, device)?;

    let mut counts = [0; 256];
    bytes.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
    let sorted = (0..=255).map(|byte: u8| vec![byte; counts[usize::from(byte)]]).collect::<Vec<_>>().concat();
    assert!(a.sort(0, Ascending)?.to_vec::<u8>()? == sorted);

    let sums = a.wrapping_cumsum(0)?.to_vec::<u8>()?;
    assert!(sums[0] == bytes[0] && (1..LEN).all(|index| sums[index] == sums[index - 1].wrapping_add(bytes[index])));
    assert!(a.nonzero()?.to_vec::<i64>()?.into_iter().eq((0..LEN as i64).step_by(16)));
    Ok(())
}
