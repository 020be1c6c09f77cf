//! Values that a naive implementation gets wrong: sums, scans, random samples and floating-point edge cases.

use opsmith::{DType, Device, DeviceOptions, Reduce, Tensor};

use crate::{for_each_device, make_vector};

#[test]
fn multinomial_is_independent_of_rand_with_the_same_seed() {
    for_each_device(|device| {
        let weights = Tensor::rand(&[20_000, 8], 42, device)?;
        let (values, samples) = (weights.to_vec::<f32>()?, weights.multinomial(42)?.to_vec::<i64>()?);
        let (mut expected, mut actual) = ([0.0_f32; 8], [0.0_f32; 8]);
        for (row, sample) in values.chunks(8).zip(samples) {
            let get_rank = |weight: f32| row.iter().filter(|&&other| other < weight).count();
            row.iter().for_each(|&weight| expected[get_rank(weight)] += weight / row.iter().sum::<f32>());
            actual[get_rank(row[sample as usize])] += 1.0;
        }
        let is_plausible =
            actual.iter().zip(expected).all(|(actual, expected)| (actual - expected).abs() < 4.0 * expected.sqrt());
        assert!(is_plausible, "sample counts by rank are {actual:?}, expected about {expected:?}");
        Ok(())
    });
}

#[test]
fn integer_sums_are_i64_unless_wrapping() {
    for_each_device(|device| {
        let (bytes, words) = (make_vector(&[210_u8; 5], device)?, make_vector(&[i32::MIN; 3], device)?);
        assert_eq!(bytes.sum_all()?.item::<i64>()?, 1050);
        assert_eq!(words.sum_all()?.item::<i64>()?, -3 << 31);
        assert_eq!(bytes.cumsum(0)?.to_vec::<i64>()?, [210, 420, 630, 840, 1050]);
        assert_eq!(make_vector(&[u32::MAX; 2], device)?.cumsum(0)?.to_vec::<i64>()?, [(1 << 32) - 1, (1 << 33) - 2]);
        assert_eq!(words.wrapping_cumsum(0)?.to_vec::<i32>()?, [i32::MIN, 0, i32::MIN]);
        Ok(())
    });
}

/// `stalls` forces the look-back fallback between tiles, which must not change the order of the additions.
#[test]
fn float_cumsum_is_monotonic_and_deterministic() {
    for_each_device(|device| {
        let fallback_device = Device::open(DeviceOptions { stalls: true, ..device.options() })?;
        for (row_count, column_count) in [(50_257, 1), (1_100_000, 1), (900, 1), (40_000, 3), (3000, 70)] {
            let compute_sums = |device: &Device| {
                Tensor::rand(&[row_count, column_count], 7, device)?.mul(30)?.softmax(0)?.cumsum(0)?.to_vec::<f32>()
            };
            let sums = compute_sums(device)?;
            let decrease_count =
                sums.iter().zip(&sums[column_count..]).filter(|(earlier, later)| later < earlier).count();
            assert_eq!(decrease_count, 0, "[{row_count}, {column_count}]");
            assert!((sums[sums.len() - 1] - 1.0).abs() < 1e-4, "[{row_count}, {column_count}]");
            assert!(
                sums == compute_sums(device)? && sums == compute_sums(&fallback_device)?,
                "[{row_count}, {column_count}]"
            );
        }
        Ok(())
    });
}

#[test]
fn functions_are_accurate_near_their_zeros() {
    for_each_device(|device| {
        let small = [1e-10_f32, -1e-5, 1e-3, 0.1];
        let near_one = [1.0 - f32::EPSILON / 2.0, 1.0 + f32::EPSILON, 0.999, 1e-44];
        let actual =
            [make_vector(&small, device)?.tanh()?.to_vec::<f32>()?, make_vector(&near_one, device)?.log()?.to_vec()?];
        let expected = [small.map(f32::tanh), near_one.map(f32::ln)];
        for (actual, expected) in actual.concat().into_iter().zip(expected.concat()) {
            let is_flushed = expected < -100.0 && actual == f32::NEG_INFINITY;
            assert!(is_flushed || (actual / expected - 1.0).abs() < 1e-5, "got {actual:e}, expected {expected:e}");
        }
        Ok(())
    });
}

#[test]
fn functions_of_every_16_bit_float_are_within_one_ulp() {
    for_each_device(|device| {
        let bits: Vec<u16> = (0..=u16::MAX).collect();
        for (dtype, relative_tolerance, absolute_tolerance) in
            [(DType::F16, 1e-3, 6e-8), (DType::BF16, 8e-3, f32::MIN_POSITIVE)]
        {
            let a = Tensor::from_bytes(bytemuck::cast_slice(&bits), &[bits.len()], dtype, device)?;
            let read_as_f32 = |tensor: &Tensor| tensor.cast(DType::F32)?.to_vec::<f32>();
            for (result, function) in [(a.tanh()?, f32::tanh as fn(f32) -> f32), (a.log()?, f32::ln)] {
                // A device may flush a subnormal `f32`.
                for (x, actual) in
                    read_as_f32(&a)?.into_iter().zip(read_as_f32(&result)?).filter(|(x, _)| !x.is_subnormal())
                {
                    let expected = function(x);
                    let is_close =
                        (actual - expected).abs() <= relative_tolerance * expected.abs().min(1e3) + absolute_tolerance;
                    let is_same = actual == expected || (actual.is_nan() && expected.is_nan());
                    assert!(is_close || is_same, "got {actual:e}, expected {expected:e} for {x:e} as {dtype}");
                }
            }
        }
        Ok(())
    });
}

#[test]
fn scatter_preserves_the_bits_of_unindexed_elements() {
    for_each_device(|device| {
        for (dtype, nan) in [(DType::F16, 0x7e55_u16), (DType::BF16, 0xffa5)] {
            let table = Tensor::from_bytes(bytemuck::cast_slice(&[nan, 0, 0x8000, 1]), &[4], dtype, device)?;
            let (indices, ones) = (make_vector(&[1; 9], device)?, Tensor::full(&[9], 1, dtype, device)?);
            let reductions = [Reduce::Sum, Reduce::Prod, Reduce::Mean, Reduce::Max];
            let reduced = reductions.map(|reduce| table.scatter_reduce(0, &indices, &ones, reduce));
            for result in reduced.into_iter().chain([table.index_add(0, &indices, &ones)]) {
                let bits: Vec<u16> = bytemuck::pod_collect_to_vec(&result?.to_bytes()?);
                assert_eq!([bits[0], bits[2], bits[3]], [nan, 0x8000, 1], "{dtype}");
            }
        }
        Ok(())
    });
}

#[test]
fn arange_counts_elements_without_overflow_or_underflow() {
    for_each_device(|device| {
        for ((start, end, step), expected) in
            [((-1e308, 1e308, 1e308), &[-1e308, 0.0][..]), ((0.0, 1e-200, 1e200), &[0.0])]
        {
            assert_eq!(Tensor::arange(start, end, step, DType::F32, device)?.len(), expected.len());
            if let Some(range) = opsmith::testing::if_supported(Tensor::arange(start, end, step, DType::F64, device))? {
                assert_eq!(range.to_vec::<f64>()?, expected);
            }
        }
        Ok(())
    });
}
