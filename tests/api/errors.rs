//! Invalid arguments return a typed error that names the op and the values.

use opsmith::{DType, ErrorKind, PadMode, Reduce, Tensor};

use crate::{for_each_device, get_error_kind, make_arange, make_vector, open_isolated_device};

#[test]
fn error_messages_name_the_op_and_the_values() {
    for_each_device(|device| {
        let (a, wide, floats) =
            (make_arange(&[4, 8], device)?, make_arange(&[4, 9], device)?, make_vector(&[1.0_f32], device)?);
        let on_other_device = make_arange(&[4, 8], &open_isolated_device(device)?)?;
        let messages = [
            (
                a.gather(0, &wide),
                "gather: `indices` (shape [4, 9]) must be at most the size of `a` (shape [4, 8]) in every dim except dim 0",
            ),
            (a.gather(-3, &a), "gather: dim -3 is out of range for a tensor of rank 2"),
            (a.gather(0, &floats), "gather: `indices` has unsupported dtype f32, expected one of i32, u32, i64"),
            (a.gather(0, &on_other_device), "gather: `indices` must be on the same device as the other operands"),
            (a.where_cond(&a, &floats), "where_cond: `y` must have dtype i32, got f32"),
            (
                a.where_cond(&wide, 0),
                "where_cond: cannot broadcast `cond` (shape [4, 8]), `x` (shape [4, 9]), `y` (shape []) to a common shape",
            ),
            (
                a.embedding_lookup(&floats),
                "embedding_lookup: `indices` has unsupported dtype f32, expected one of i32, u32, i64",
            ),
            (
                a.scatter_reduce(0, &a, &a, Reduce::Mean),
                "scatter_reduce: `Reduce::Mean` requires a float dtype, got i32",
            ),
            (a.slice_assign(1, 1, &a), "slice_assign: start (1) + length (8) exceeds the size (8) of dim 1"),
            (
                Tensor::cat(&[&a, &wide], 0),
                "cat: tensors[1] has shape [4, 9], which must match tensors[0] [4, 8] except in dim 0",
            ),
            (
                a.pad(&[8, 0], PadMode::Reflect),
                "pad: padding (8) is too large for the size (8) of dim 1 in mode Reflect",
            ),
            (
                a.masked_fill(&make_vector(&[true], device)?, 0.5),
                "masked_fill: `value` (0.5) is not representable as i32",
            ),
            (
                make_vector(&[-1, 2], device)?.bincount(None, 0),
                "bincount: values must be non-negative, got a value <= -1",
            ),
        ];
        for (result, message) in messages {
            assert_eq!(result.unwrap_err().to_string(), message);
        }
        Ok(())
    });
}

#[test]
fn overflowing_sizes_are_rejected_and_the_device_stays_usable() {
    for_each_device(|device| {
        let a = make_arange(&[2, 2], device)?;
        let half_of_limit = a.narrow(0, 0, 1)?.expand(&[1 << 29, 2])?;
        let results = [
            Tensor::full(&[(1 << 32) + 1], 1, DType::U8, device),
            Tensor::zeros(&[1 << 32, 1 << 32], DType::U8, device),
            Tensor::zeros(&[1; 9], DType::U8, device),
            a.repeat(&[usize::MAX / 2 + 1, 1]),
            a.repeat_interleave(usize::MAX, None),
            a.pad(&[usize::MAX, 1], 0),
            Tensor::cat(&[&half_of_limit, &half_of_limit], 0),
            Tensor::stack(&[&half_of_limit, &half_of_limit], 0),
            half_of_limit.where_cond(a.reshape(&[4, 1, 1])?, 0),
            make_vector(&[1_i64 << 40], device)?.bincount(None, 0),
            make_vector(&[1], device)?.bincount(None, usize::MAX),
        ];
        for (index, result) in results.into_iter().enumerate() {
            assert_eq!(get_error_kind(result), ErrorKind::LimitExceeded, "case {index}");
        }
        assert_eq!(a.flip(&[0])?.to_vec::<i32>()?, [2, 3, 0, 1]);
        Ok(())
    });
}

#[test]
fn rejected_in_place_op_leaves_the_tensor_unchanged() {
    for_each_device(|device| {
        let (mut a, indices) = (make_vector(&[5_i64, 6], device)?, make_vector(&[0], device)?);
        assert!(a.scatter_mut(0, &indices, 0.5).is_err());
        assert!(a.slice_assign_mut(0, 2, &make_vector(&[1_i64], device)?).is_err());
        assert!(
            a.scatter_reduce_mut(1, &indices, &make_vector(&[1_i64], device)?, Reduce::Sum.excluding_self()).is_err()
        );
        // The portable target has no 64-bit atomics.
        let result = a.scatter_reduce_mut(0, &indices, &make_vector(&[1_i64], device)?, Reduce::Sum.excluding_self());
        let expected = if opsmith::testing::if_supported(result)?.is_some() { [1, 6] } else { [5, 6] };
        assert_eq!(a.to_vec::<i64>()?, expected);
        Ok(())
    });
}
