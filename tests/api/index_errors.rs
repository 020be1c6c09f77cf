//! An out-of-bounds index invalidates the op's result and the tensors computed from it, and no others.

use std::thread;

use opsmith::{DType, Error, ErrorKind, Reduce, Tensor};

use crate::{for_each_device, get_error_kind, make_arange, make_vector};

#[test]
fn error_names_the_op_index_and_size() {
    for_each_device(|device| {
        let a = make_arange(&[3], device)?;
        let cases = [
            (make_vector(&[0, -2], device)?, -2),
            (make_vector(&[u32::MAX], device)?, u32::MAX.into()),
            (make_vector(&[1_i64 << 32], device)?, 1 << 32),
        ];
        for (indices, index) in cases {
            assert_eq!(
                a.gather(0, &indices)?.to_vec::<i32>(),
                Err(Error::IndexOutOfBounds { op: "gather", index, size: 3 })
            );
            assert_eq!(
                a.scatter(0, &indices, 1)?.check(),
                Err(Error::IndexOutOfBounds { op: "scatter", index, size: 3 })
            );
        }
        assert_eq!(a.gather(0, &make_vector(&[2], device)?)?.to_vec::<i32>()?, [2]);
        Ok(())
    });
}

#[test]
fn error_propagates_through_every_kind_of_op() {
    for_each_device(|device| {
        let (valid, indices) = (make_arange(&[2], device)?, make_vector(&[0, 1], device)?);
        let invalid = valid.index_select(0, &make_vector(&[0, 7], device)?)?;
        let (mut written, empty) = (valid.contiguous()?, invalid.narrow(0, 0, 0)?);
        written.slice_assign_mut(0, 0, &invalid.narrow(0, 0, 1)?)?;
        let results = [
            invalid.cast(DType::U8)?,
            valid.where_cond(valid.gather(0, &indices)?, &invalid)?,
            valid.gather(0, &invalid)?,
            invalid.scatter(0, &indices, &valid)?,
            valid.scatter_reduce(0, &indices, &invalid, Reduce::Prod.excluding_self())?,
            Tensor::cat(&[&valid, &empty], 0)?,
            Tensor::stack(&[&empty, &empty], 0)?,
            empty.repeat(&[3])?,
            written,
        ];
        for result in results {
            assert_eq!(result.to_bytes(), Err(Error::IndexOutOfBounds { op: "index_select", index: 7, size: 2 }));
        }
        assert_eq!(get_error_kind(invalid.bincount(None, 0)), ErrorKind::IndexOutOfBounds);
        assert_eq!(valid.to_vec::<i32>()?, [0, 1]);
        device.synchronize()
    });
}

#[test]
fn indices_are_checked_for_empty_tensors() {
    for_each_device(|device| {
        let (a, src, indices) =
            (make_arange(&[2, 0], device)?, make_arange(&[1, 0], device)?, make_vector(&[2], device)?);
        let tuples = indices.unsqueeze(0)?;
        for result in [
            a.index_select(0, &indices),
            a.index_put(0, &indices, &src),
            a.index_add(0, &indices, &src),
            a.gather_nd(&tuples),
            a.scatter_nd(&tuples, &src),
        ] {
            assert_eq!(get_error_kind(result?.check()), ErrorKind::IndexOutOfBounds);
        }
        a.index_put(0, &make_vector(&[1], device)?, &src)?.check()
    });
}

/// Launches several times as many kernels as the error buffer has slots.
#[test]
fn error_is_retained_and_its_slot_is_cleared_before_reuse() {
    for_each_device(|device| {
        let (a, valid, invalid) = (make_arange(&[2], device)?, make_vector(&[1], device)?, make_vector(&[2], device)?);
        let results: Vec<_> = (0..10_000)
            .map(|launch_index| a.gather(0, if launch_index % 1000 == 3 { &invalid } else { &valid }))
            .collect();
        for (launch_index, result) in results.into_iter().enumerate().rev() {
            assert_eq!(result?.check().is_err(), launch_index % 1000 == 3, "launch {launch_index}");
        }
        Ok(())
    });
}

#[test]
fn only_the_thread_with_invalid_indices_gets_errors() {
    for_each_device(|device| {
        let shared = &make_arange(&[9], device)?;
        thread::scope(|scope| {
            for index in 1..=9 {
                scope.spawn(move || {
                    for _ in 0..40 {
                        let gathered =
                            shared.gather(0, &make_vector(&[index], device).unwrap()).unwrap().to_vec::<i32>();
                        assert_eq!(
                            gathered.map_err(|error| error.kind()),
                            if index < 9 { Ok(vec![index]) } else { Err(ErrorKind::IndexOutOfBounds) }
                        );
                    }
                });
            }
        });
        Ok(())
    });
}

#[test]
fn overwriting_a_tensor_clears_its_error_but_not_in_clones() {
    for_each_device(|device| {
        let mut invalid = make_arange(&[2], device)?.gather(0, &make_vector(&[7], device)?)?;
        let clone = invalid.clone();
        invalid.copy_from(3)?;
        assert_eq!(invalid.to_vec::<i32>()?, [3]);
        assert_eq!(get_error_kind(clone.check()), ErrorKind::IndexOutOfBounds);
        Ok(())
    });
}

#[test]
fn take_error_recovers_a_table_with_its_valid_updates() {
    for_each_device(|device| {
        for dtype in [DType::F32, DType::F16, DType::U8] {
            let mut table = Tensor::zeros(&[1000, 2], dtype, device)?;
            table.index_add_mut(
                0,
                &make_vector(&[3, 1000, 999], device)?,
                &Tensor::full(&[3, 2], 5, dtype, device)?,
            )?;
            let (clone, error) =
                (table.clone(), Error::IndexOutOfBounds { op: "index_add_mut", index: 1000, size: 1000 });
            assert_eq!([table.take_error(), table.take_error()], [Some(error.clone()), None]);
            let mut expected = vec![0; 2000];
            [6, 7, 1998, 1999].into_iter().for_each(|index| expected[index] = 5);
            assert_eq!(table.cast(DType::I32)?.to_vec::<i32>()?, expected, "{dtype}");
            assert_eq!(clone.check(), Err(error));
        }
        Ok(())
    });
}

#[test]
fn error_is_cleared_only_when_every_element_is_overwritten() {
    for_each_device(|device| {
        let (valid, indices) = (make_arange(&[4], device)?, make_vector(&[0, 1, 2, 7], device)?);
        let mut view = valid.gather(0, &indices)?.narrow(0, 1, 2)?;
        view.copy_from(3)?;
        assert_eq!(view.to_vec::<i32>()?, [3, 3]);

        let mut tensor = valid.gather(0, &indices)?;
        tensor.slice_assign_mut(0, 0, &view)?;
        tensor.view_mut().narrow(0, 0, 2)?.copy_from(1)?;
        assert_eq!(get_error_kind(tensor.check()), ErrorKind::IndexOutOfBounds);
        tensor.slice_assign_mut(0, 0, &valid)?;
        assert_eq!(tensor.to_vec::<i32>()?, [0, 1, 2, 3]);

        tensor.view_mut().narrow(0, 0, 2)?.scatter_mut(0, &indices, 1)?;
        assert_eq!(get_error_kind(tensor.check()), ErrorKind::IndexOutOfBounds);
        Ok(())
    });
}
