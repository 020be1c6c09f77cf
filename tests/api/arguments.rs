//! Scalar operands and invalid arguments of the arithmetic, sampling and segment ops, which the property tests omit.

use opsmith::ErrorKind::{IndexOutOfBounds, InvalidArgument, LimitExceeded, ShapeMismatch, UnsupportedDType};
use opsmith::{DType, Error, Reduce, Scalar, Tensor};

use crate::{for_each_device, get_error_kind, make_arange, make_vector};

#[test]
fn either_operand_can_be_a_scalar() {
    for_each_device(|device| {
        let (a, large) = (make_vector(&[1_i64, -3, 8], device)?, (1_i64 << 53) + 1);
        assert_eq!(Scalar::from(large).sub(&a)?.to_vec::<i64>()?, [large - 1, large + 3, large - 8]);
        assert_eq!(Scalar::from(7).floor_div(&a)?.to_vec::<i64>()?, [7, -3, 0]);
        assert_eq!(Scalar::from(1).lt(&a)?.to_vec::<bool>()?, [false, false, true]);
        assert_eq!(a.lt(1)?.to_vec::<bool>()?, [false, true, false]);
        let mask = a.lt(1)?;
        assert_eq!([mask.gt(0.5), mask.gt(-1), mask.eq(2)].map(get_error_kind), [InvalidArgument; 3]);
        assert_eq!(mask.gt(0)?.eq(true)?.to_vec::<bool>()?, [false, true, false]);
        assert_eq!(
            [Scalar::from(1).add(2), a.add(0.5), Scalar::from(256).add(a.cast(DType::U8)?)].map(get_error_kind),
            [InvalidArgument; 3]
        );
        Ok(())
    });
}

#[test]
fn scalar_operand_is_not_rounded_to_a_narrow_float() {
    for_each_device(|device| {
        let read_as_f32 = |tensor: Tensor| tensor.cast(DType::F32)?.to_vec::<f32>();
        let halves = make_vector(&[0.0_f32, 9.0, 2_f32.powi(-10), 9.0], device)?.cast(DType::F16)?;
        for (a, len) in [(halves.slice(0, .., 2)?, 2), (halves.narrow(0, 0, 1)?, 1)] {
            assert_eq!(read_as_f32(a.mul(1 << 20)?)?, [0.0, 1024.0][..len]);
            assert_eq!(read_as_f32(Scalar::from(1 << 17).div(a.add(4)?)?)?, [32768.0, 32768.0][..len]);
        }
        let a = make_vector(&[3.0_f32, -256.0, 0.1], device)?.cast(DType::BF16)?;
        assert_eq!(read_as_f32(a.mul(257)?)?[0], 772.0);
        assert_eq!(read_as_f32(a.add(257)?)?[1], 1.0);
        assert_eq!(a.eq(0.1)?.to_vec::<bool>()?, [false, false, true]);

        let a = Tensor::full(&[1], 448, DType::F8E4M3, device)?;
        assert_eq!(
            [a.lt(1000), a.eq(f32::INFINITY), Scalar::from(-449).lt(&a)].map(get_error_kind),
            [InvalidArgument; 3]
        );
        assert!(a.eq(448)?.item::<bool>()? && a.cast(DType::F8E5M2)?.lt(f32::INFINITY)?.item::<bool>()?);
        Ok(())
    });
}

#[test]
fn zero_divisor_is_rejected_only_inside_the_view() {
    for_each_device(|device| {
        for dtype in [DType::U8, DType::I32, DType::I64] {
            // The zeros after the view are in the same 16-byte vector as its last elements.
            let divisors = make_vector(&[1, 2, 3, 0, 0], device)?.cast(dtype)?;
            let nonzero_divisors = divisors.narrow(0, 0, 3)?;
            assert_eq!(nonzero_divisors.floor_div(&nonzero_divisors)?.cast(DType::I32)?.to_vec::<i32>()?, [1; 3]);
            let error = Error::InvalidArgument { op: "rem", message: "a divisor is zero".into() };
            assert_eq!(divisors.rem(&divisors)?.add(1)?.check(), Err(error.clone()));
            assert_eq!(nonzero_divisors.rem(0)?.check(), Err(error));
        }
        Ok(())
    });
}

#[test]
fn arange_rejects_non_finite_and_unrepresentable_ranges() {
    for_each_device(|device| {
        let results = [
            Tensor::arange(0, 257, 1, DType::U8, device),
            Tensor::arange(-1, 3, 1, DType::U32, device),
            Tensor::arange(0.5, 3, 1, DType::I32, device),
            Tensor::arange(0, f64::INFINITY, 1, DType::F32, device),
            Tensor::arange(0, 1, f64::NAN, DType::F32, device),
        ];
        assert_eq!(results.map(get_error_kind), [InvalidArgument; 5]);
        assert_eq!(get_error_kind(Tensor::arange(i64::MIN, i64::MAX, 1, DType::I64, device)), LimitExceeded);
        assert_eq!(
            Tensor::arange(0.0, 1.0, 0.1, DType::F32, device)?.to_vec::<f32>()?,
            (0..10).map(|i| (f64::from(i) * 0.1) as f32).collect::<Vec<_>>()
        );
        Ok(())
    });
}

#[test]
fn multinomial_samples_proportionally_and_rejects_invalid_rows() {
    for_each_device(|device| {
        for scale in [1.0_f32, 1e-39, 1e37] {
            let weights =
                make_vector(&[1.0, 0.0, 3.0, 6.0].map(|weight| weight * scale), device)?.expand(&[40_000, 4])?;
            let counts = weights.multinomial(7)?.bincount_static(None, 4)?.to_vec::<i64>()?;
            // The tolerance of 400 is four standard deviations.
            assert!(
                counts[1] == 0
                    && counts
                        .iter()
                        .zip([4000, 0, 12_000, 24_000])
                        .all(|(actual, expected)| (actual - expected).abs() < 400),
                "{counts:?}"
            );
        }
        for row in [[0.0, -0.0], [1.0, -1.0], [1.0, f32::NAN], [1.0, f32::INFINITY]] {
            assert_eq!(get_error_kind(make_vector(&row, device)?.multinomial(0)?.check()), InvalidArgument);
        }
        Ok(())
    });
}

#[test]
fn invalid_offsets_counts_and_bins_are_rejected() {
    for_each_device(|device| {
        let a = make_arange(&[4], device)?;
        for offsets in [[0_i64, 3, 2], [-1, 0, 4], [0, 2, 5], [0, 1, 1 << 32]] {
            assert_eq!(
                get_error_kind(a.segment_reduce(&make_vector(&offsets, device)?, Reduce::Sum)?.check()),
                InvalidArgument
            );
        }
        assert_eq!(
            get_error_kind(a.segment_reduce(&make_vector(&[5], device)?, Reduce::Sum)?.check()),
            InvalidArgument
        );
        assert_eq!(a.segment_reduce(&make_vector(&[4], device)?, Reduce::Sum)?.to_vec::<i32>()?, [0; 0]);
        let empty = Tensor::zeros(&[1, 0], DType::I32, device)?;
        assert_eq!(get_error_kind(empty.repeat_interleave_by(&make_vector(&[-1], device)?, 1)), InvalidArgument);
        assert_eq!(empty.repeat_interleave_by(&make_vector(&[i32::MAX], device)?, 0)?.shape(), [i32::MAX as usize, 0]);
        assert_eq!(get_error_kind(a.narrow(0, 0, 1)?.bincount(Some(&a.select(0, 0)?), 0)), ShapeMismatch);
        assert_eq!(get_error_kind(a.segment_reduce(&a, Reduce::Mean)), UnsupportedDType);
        assert_eq!(get_error_kind(a.segment_reduce(&a.narrow(0, 0, 0)?, Reduce::Sum)), ShapeMismatch);
        assert_eq!(get_error_kind(a.repeat_interleave_by(&make_vector(&[1, -1, 1, 1], device)?, 0)), InvalidArgument);
        assert_eq!(get_error_kind(a.repeat_interleave_by(&make_vector(&[1, 1], device)?, 0)), ShapeMismatch);
        assert_eq!(
            get_error_kind(a.repeat_interleave_by(&make_vector(&[i32::MAX, i32::MAX, 2, 5], device)?, 0)),
            LimitExceeded
        );
        for dtype in [DType::I8, DType::I64] {
            assert_eq!(
                a.sub(1)?.cast(dtype)?.bincount_static(None, 4)?.check(),
                Err(Error::IndexOutOfBounds { op: "bincount_static", index: -1, size: 4 })
            );
        }
        assert_eq!(get_error_kind(a.bincount_static(None, 3)?.check()), IndexOutOfBounds);
        Ok(())
    });
}

#[test]
fn static_compaction_is_truncated_to_its_capacity() {
    for_each_device(|device| {
        for len in [10, 30_000] {
            let a = make_arange(&[len], device)?;
            let (selected, count) = a.masked_select_static(&a.rem(3)?.eq(1)?, 2)?;
            assert_eq!((selected.to_vec::<i32>()?, count.item::<i64>()?), (vec![1, 4], len as i64 / 3));
        }
        Ok(())
    });
}
