//! A write through a view either modifies the base tensor or returns an error.

use opsmith::{ErrorKind, Reduce, Result, Tensor};

use crate::{for_each_device, get_error_kind, make_arange, make_vector};

#[test]
fn writes_modify_a_borrowed_tensor_and_are_rejected_on_a_plain_view() {
    for_each_device(|device| {
        let (index, index_tuple) = (&make_vector(&[1], device)?, &Tensor::from_slice(&[1], &[1, 1], device)?);
        let (nine, mask) = (&make_vector(&[9], device)?, &make_vector(&[false, true], device)?);
        type Write<'a> = &'a dyn Fn(&mut Tensor) -> Result<()>;
        let writes: [(Write, [i32; 2]); 9] = [
            (&|a| a.slice_assign_mut(0, 1, nine), [1, 9]),
            (&|a| a.index_put_mut(0, index, nine), [1, 9]),
            (&|a| a.scatter_mut(0, index, 9), [1, 9]),
            (&|a| a.scatter_nd_mut(index_tuple, nine), [1, 9]),
            (&|a| a.index_add_mut(0, index, nine), [1, 13]),
            (&|a| a.scatter_reduce_mut(0, index, nine, Reduce::Prod), [1, 36]),
            (&|a| a.scatter_reduce_mut(0, index, nine, Reduce::Sum.excluding_self()), [1, 9]),
            (&|a| a.masked_fill_mut(mask, 9), [1, 9]),
            (&|a| a.copy_from(9), [9, 9]),
        ];
        for (case, (write, [top, bottom])) in writes.into_iter().enumerate() {
            let mut table = make_arange(&[2, 3], device)?;
            let error = write(&mut table.select(1, 1)?).unwrap_err();
            assert!(error.kind() == ErrorKind::InvalidArgument && error.to_string().contains("view_mut"), "{error}");

            let clone = table.clone();
            write(&mut *table.view_mut().select(1, 1)?)?;
            assert_eq!(
                (table.shape(), table.to_vec::<i32>()?),
                (&[2, 3][..], vec![0, top, 2, 3, bottom, 5]),
                "case {case}"
            );
            assert_eq!(clone.to_vec::<i32>()?, [0, 1, 2, 3, 4, 5], "case {case}");
        }
        Ok(())
    });
}

#[test]
fn nested_view_is_writable_after_its_ancestors_are_dropped() {
    for_each_device(|device| {
        let table = make_arange(&[2, 3], device)?;
        let mut row = table.transpose(0, 1)?.select(0, 2)?;
        assert_eq!(get_error_kind(row.copy_from(7)), ErrorKind::InvalidArgument);
        assert_eq!(get_error_kind(row.view_mut().copy_from(7)), ErrorKind::InvalidArgument);
        row.contiguous()?.copy_from(7)?;
        assert_eq!(table.to_vec::<i32>()?, [0, 1, 2, 3, 4, 5]);
        drop(table);
        row.copy_from(7)?;
        assert_eq!(row.to_vec::<i32>()?, [7, 7]);
        Ok(())
    });
}

/// Some of these results share their input's memory, which must not be observable.
#[test]
fn op_result_is_writable_while_its_input_is_alive() {
    for_each_device(|device| {
        let a = make_arange(&[4], device)?;
        let results = [
            a.contiguous()?,
            a.cast(a.dtype())?,
            a.repeat(&[1])?,
            a.roll(0, 0)?,
            a.flip(&[])?,
            a.pad(&[0, 0], 0)?,
            a.repeat_interleave(1, 0)?,
            a.to_device(device)?,
            Tensor::cat(&[&a], 0)?,
            a.slice_assign(0, 0, &a.narrow(0, 0, 0)?)?,
        ];
        for (case, mut result) in results.into_iter().enumerate() {
            assert_eq!(result.copy_from(7), Ok(()), "case {case}");
            assert_eq!((result.to_vec::<i32>()?, a.to_vec::<i32>()?), (vec![7; 4], vec![0, 1, 2, 3]), "case {case}");
        }
        Ok(())
    });
}

#[test]
fn view_mut_can_read_its_base_and_rejects_ops_that_need_a_copy() {
    for_each_device(|device| {
        let mut table = make_arange(&[2, 3], device)?;
        let first_row = table.select(0, 0)?;
        table.view_mut().select(0, 1)?.copy_from(&first_row)?;
        assert_eq!(get_error_kind(table.view_mut().transpose(0, 1)?.flatten()), ErrorKind::InvalidArgument);
        assert_eq!(
            get_error_kind(table.view_mut().narrow(0, 0, 1)?.expand(&[4, 3])?.copy_from(1)),
            ErrorKind::InvalidArgument
        );
        assert_eq!((table.shape(), table.to_vec::<i32>()?), (&[2, 3][..], vec![0, 1, 2, 0, 1, 2]));
        Ok(())
    });
}
