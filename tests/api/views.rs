//! The view constructors.

use opsmith::{DType, ErrorKind, Tensor};

use crate::{for_each_device, get_error_kind, make_arange, open_isolated_device};

#[test]
fn views_select_the_expected_elements_without_allocating() {
    for_each_device(|device| {
        let device = &open_isolated_device(device)?;
        let a = make_arange(&[2, 3, 2], device)?;
        let used_bytes = device.used_bytes();
        let views: [(Tensor, &[usize], &[i32]); 12] = [
            (a.narrow(1, 1, 2)?.select(0, 1)?, &[2, 2], &[8, 9, 10, 11]),
            (a.slice(1, .., 2)?.select(-1, 0)?, &[2, 2], &[0, 4, 6, 10]),
            (a.slice(-2, 1..=1, 5)?.squeeze(1)?, &[2, 2], &[2, 3, 8, 9]),
            (a.permute(&[2, 0, -2])?.select(0, 1)?, &[2, 3], &[1, 3, 5, 7, 9, 11]),
            (a.select(0, 0)?.transpose(0, 1)?, &[2, 3], &[0, 2, 4, 1, 3, 5]),
            (a.select(0, 0)?.select(0, 1)?.unsqueeze(-1)?.expand(&[1, 2, 2])?, &[1, 2, 2], &[2, 2, 3, 3]),
            (a.narrow(0, 1, 1)?.as_strided(&[2, 2], &[5, 1], 5)?, &[2, 2], &[5, 6, 10, 11]),
            (a.narrow(2, 1, 1)?.reshape(&[3, 2])?, &[3, 2], &[1, 3, 5, 7, 9, 11]),
            (a.flatten()?.unfold(0, 2, 9)?, &[2, 2], &[0, 1, 9, 10]),
            (a.split(2, 1)?.remove(1), &[2, 1, 2], &[4, 5, 10, 11]),
            (a.chunk(5, 0)?.remove(1).flatten()?, &[6], &[6, 7, 8, 9, 10, 11]),
            (a.narrow(1, 3, 0)?.bitcast(DType::F32)?.bitcast(DType::I32)?, &[2, 0, 2], &[]),
        ];
        assert_eq!(device.used_bytes(), used_bytes);
        for (view, shape, values) in views {
            assert_eq!((view.shape(), &view.to_vec::<i32>()?[..]), (shape, values));
        }
        Ok(())
    });
}

#[test]
fn reshape_preserves_the_element_order_of_any_view() {
    for_each_device(|device| {
        let mut rng = fastrand::Rng::with_seed(1);
        // Returns a random shape of 24 elements, and random strides.
        let mut generate_layout = || {
            let mut shape = vec![1; rng.usize(1..5)];
            [2, 2, 2, 3].into_iter().for_each(|factor| *rng.choice(&mut shape).unwrap() *= factor);
            let strides: Vec<_> = (0..shape.len())
                .map(|dim| shape[dim + 1..].iter().product::<usize>() * [1, 1, 2, 0][rng.usize(..4)])
                .collect();
            (shape, strides)
        };
        let storage = make_arange(&[60], device)?;
        for _ in 0..200 {
            let ((shape, strides), (new_shape, _)) = (generate_layout(), generate_layout());
            let view = storage.as_strided(&shape, &strides, 3)?;
            assert_eq!(
                view.reshape(&new_shape)?.to_vec::<i32>()?,
                view.to_vec::<i32>()?,
                "{shape:?} {strides:?} as {new_shape:?}"
            );
        }
        Ok(())
    });
}

#[test]
fn invalid_and_out_of_bounds_views_are_rejected() {
    use ErrorKind::*;
    for_each_device(|device| {
        let a = make_arange(&[2, 3], device)?;
        let cases = [
            (a.narrow(1, 2, 2), InvalidArgument),
            (a.narrow(1, usize::MAX, 2), InvalidArgument),
            (a.narrow(2, 0, 1), InvalidDimension),
            (a.slice(1, ..4, 1), InvalidArgument),
            (a.slice(1, ..=usize::MAX, 1), InvalidArgument),
            (a.slice(1, .., 0), InvalidArgument),
            (a.select(0, 2), IndexOutOfBounds),
            (a.permute(&[0, 0]), InvalidArgument),
            (a.transpose(0, isize::MIN), InvalidDimension),
            (a.expand(&[4, 3]), ShapeMismatch),
            (a.expand(&[1; 9]), LimitExceeded),
            (a.squeeze(0), ShapeMismatch),
            (a.unsqueeze(3), InvalidDimension),
            (a.as_strided(&[2, 3], &[3, 1], 1), InvalidArgument),
            (a.as_strided(&[3], &[usize::MAX / 2 + 1], 0), InvalidArgument),
            (a.as_strided(&[3], &[], 0), InvalidArgument),
            (a.gt(100)?.nonzero()?.as_strided(&[1], &[1], 0), InvalidArgument),
            (a.mul(0)?.cast(DType::F32)?.unique()?.as_strided(&[2], &[1], 0), InvalidArgument),
            (a.reshape(&[5]), ShapeMismatch),
            (a.bitcast(DType::I64), UnsupportedDType),
        ];
        for (index, (result, expected)) in cases.into_iter().enumerate() {
            assert_eq!(get_error_kind(result), expected, "case {index}");
        }
        Ok(())
    });
}

/// The stride of a dim of size 1, and all strides of an empty tensor, may have any value.
#[test]
fn unused_strides_are_ignored() {
    for_each_device(|device| {
        let single_row = make_arange(&[4], device)?.as_strided(&[1, 3], &[usize::MAX, 1], 1)?;
        let empty = single_row.as_strided(&[0, 3], &[usize::MAX, usize::MAX], usize::MAX)?;
        assert_eq!(Tensor::cat(&[&single_row, &empty, &single_row], 0)?.to_vec::<i32>()?, [1, 2, 3, 1, 2, 3]);
        assert_eq!(single_row.flip(&[0, 1])?.to_vec::<i32>()?, [3, 2, 1]);
        assert_eq!(single_row.roll(1, 0)?.pad(&[0, 0, 1, 0], 9)?.to_vec::<i32>()?, [9, 9, 9, 1, 2, 3]);
        assert_eq!(
            single_row.index_select(0, &Tensor::zeros(&[2], DType::I64, device)?)?.to_vec::<i32>()?,
            [1, 2, 3, 1, 2, 3]
        );
        assert_eq!(single_row.transpose(0, 1)?.argsort(0, opsmith::Order::Descending)?.to_vec::<i64>()?, [2, 1, 0]);
        assert_eq!(empty.repeat(&[2, 2])?.shape(), [0, 6]);
        assert_eq!(empty.pad(&[0, 0, 1, 0], 9)?.to_vec::<i32>()?, [9, 9, 9]);
        assert_eq!(empty.slice_assign(1, 0, &empty)?.shape(), [0, 3]);
        Ok(())
    });
}

#[test]
fn elementwise_and_cat_results_preserve_the_input_memory_order() {
    for_each_device(|device| {
        let column_major = make_arange(&[2, 3], device)?.transpose(0, 1)?;
        let doubled = column_major.add(&column_major)?;
        assert_eq!((doubled.strides(), doubled.to_vec::<i32>()?), (&[1, 3][..], vec![0, 6, 2, 8, 4, 10]));
        let concatenated = Tensor::cat(&[&column_major, &doubled], 0)?;
        assert_eq!(
            (concatenated.strides(), concatenated.to_vec::<i32>()?),
            (&[1, 6][..], vec![0, 3, 1, 4, 2, 5, 0, 6, 2, 8, 4, 10])
        );
        let mut row_major = column_major.contiguous()?;
        assert_eq!(row_major.strides(), [2, 1]);
        row_major.masked_fill_mut(&column_major.gt(2)?, 9)?;
        assert_eq!((row_major.strides(), row_major.to_vec::<i32>()?), (&[2, 1][..], vec![0, 9, 1, 9, 2, 9]));
        Ok(())
    });
}
