//! Small inputs on which GPU tensor libraries have known bugs.

use opsmith::{DType, ErrorKind, Reduce, Tensor};

use crate::{for_each_device, get_error_kind, make_arange, make_vector};

#[test]
fn shader_fast_math_does_not_affect_results() {
    for_each_device(|device| {
        let nan = make_vector(&[f32::NAN], device)?;
        assert!(nan.ne(&nan)?.item::<bool>()?);
        assert_eq!(make_vector(&[1000.0_f32, -1000.0], device)?.tanh()?.to_vec::<f32>()?, [1.0, -1.0]);
        assert_eq!(make_arange(&[3], device)?.roll(1, 0)?.to_vec::<i32>()?, [2, 0, 1]);
        Ok(())
    });
}

#[test]
fn strides_and_offsets_are_applied_once() {
    for_each_device(|device| {
        let a = Tensor::from_slice(&[1, 2, 3, 4], &[2, 2], device)?;
        assert_eq!(
            a.transpose(0, 1)?.gather(1, &make_vector(&[1, 0], device)?.unsqueeze(1)?)?.to_vec::<i32>()?,
            [3, 2]
        );
        assert_eq!(a.gather_nd(&make_vector(&[1], device)?.unsqueeze(0)?)?.to_vec::<i32>()?, [3, 4]);
        Ok(())
    });
}

#[test]
fn scatter_max_propagates_nan_and_preserves_other_elements() {
    for_each_device(|device| {
        let (destination, indices) = (make_vector(&[9.0_f32, 7.0], device)?, make_vector(&[0, 0], device)?);
        let scatter_max = |values: [f32; 2]| {
            destination
                .scatter_reduce(0, &indices, &make_vector(&values, device)?, Reduce::Max.excluding_self())?
                .to_vec::<f32>()
        };
        assert_eq!(scatter_max([5.0, 5.0])?, [5.0, 7.0]);
        assert!(scatter_max([f32::NAN, 1.0])?[0].is_nan());
        Ok(())
    });
}

#[test]
fn integers_are_not_truncated_to_32_bits_or_converted_to_float() {
    for_each_device(|device| {
        let (a, large) = (make_vector(&[1_i64, 2], device)?, (1_i64 << 53) + 1);
        assert_eq!(
            get_error_kind(a.gather(0, &make_vector(&[1_i64 << 32], device)?)?.check()),
            ErrorKind::IndexOutOfBounds
        );
        assert_eq!(a.pad(&[1, 0], large)?.to_vec::<i64>()?, [large, 1, 2]);
        assert_eq!(get_error_kind(Tensor::full(&[(1 << 32) + 1], 1, DType::U8, device)), ErrorKind::LimitExceeded);
        Ok(())
    });
}

#[test]
fn bincount_checks_the_minimum_and_the_maximum() {
    for_each_device(|device| {
        assert_eq!(get_error_kind(make_vector(&[-1, 2], device)?.bincount(None, 0)), ErrorKind::InvalidArgument);
        assert_eq!(get_error_kind(make_vector(&[1_i64 << 40], device)?.bincount(None, 0)), ErrorKind::LimitExceeded);
        assert_eq!(make_vector::<i32>(&[], device)?.bincount(None, 2)?.to_vec::<i64>()?, [0, 0]);
        Ok(())
    });
}

#[test]
fn multinomial_never_samples_a_zero_weight_from_a_long_row() {
    for_each_device(|device| {
        let weights = Tensor::rand(&[16, 131_072], 1, device)?.sub(0.5)?.maximum(0.0)?;
        for seed in 0..4 {
            assert!(weights.gather(1, &weights.multinomial(seed)?.unsqueeze(1)?)?.gt(0.0)?.all_all()?.item::<bool>()?);
        }
        Ok(())
    });
}

#[test]
fn where_cond_writes_all_of_sixteen_million_elements() {
    for_each_device(|device| {
        let ones = Tensor::full(&[16_776_961], 1.0, DType::F32, device)?;
        assert_eq!(ones.where_cond(&ones, 0.0)?.count_nonzero_all()?.item::<i64>()?, 16_776_961);
        Ok(())
    });
}
