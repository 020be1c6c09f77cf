//! The `_mut` methods and the value semantics of tensors.

use opsmith::{DType, Reduce, Result, Tensor};

use crate::{for_each_device, make_arange, make_vector, open_isolated_device};

type Mutation<'a> = &'a dyn Fn(&mut Tensor) -> Result<()>;

#[test]
fn mutation_is_in_place_if_unique_and_never_affects_other_tensors() {
    for_each_device(|device| {
        let device = &open_isolated_device(device)?;
        let (indices, index_tuple) = (&make_vector(&[1], device)?, &Tensor::from_slice(&[1], &[1, 1], device)?);
        let (nine, mask) = (&make_vector(&[9], device)?, &make_vector(&[false, true, false], device)?);
        let mutations: [(Mutation, [i32; 3]); 9] = [
            (&|a| a.slice_assign_mut(0, 1, nine), [0, 9, 2]),
            (&|a| a.index_put_mut(0, indices, nine), [0, 9, 2]),
            (&|a| a.scatter_mut(0, indices, 9), [0, 9, 2]),
            (&|a| a.scatter_nd_mut(index_tuple, nine), [0, 9, 2]),
            (&|a| a.index_add_mut(0, indices, nine), [0, 10, 2]),
            (&|a| a.scatter_reduce_mut(0, indices, nine, Reduce::Max), [0, 9, 2]),
            (&|a| a.scatter_reduce_mut(0, indices, nine, Reduce::Min.excluding_self()), [0, 9, 2]),
            (&|a| a.copy_from(nine), [9, 9, 9]),
            (&|a| a.masked_fill_mut(mask, 9), [0, 9, 2]),
        ];
        for (index, (mutate, expected)) in mutations.into_iter().enumerate() {
            let mut a = make_arange(&[3], device)?;
            let shared = a.clone();
            assert!(!a.is_unique());
            mutate(&mut a)?;
            assert_eq!(
                (a.to_vec::<i32>()?, shared.to_vec::<i32>()?),
                (expected.to_vec(), vec![0, 1, 2]),
                "case {index}"
            );

            let mut view = make_arange(&[100_000], device)?.slice(0, ..3, 1)?;
            let (queued, used_bytes) = (view.contiguous()?, device.used_bytes());
            assert!(view.is_unique(), "queued work must not count as an owner");
            mutate(&mut view)?;
            assert_eq!(
                (view.to_vec::<i32>()?, queued.to_vec::<i32>()?),
                (expected.to_vec(), vec![0, 1, 2]),
                "case {index}"
            );
            assert_eq!(device.used_bytes() == used_bytes, index < 8, "only masked_fill_mut allocates, case {index}");
        }
        Ok(())
    });
}

#[test]
fn self_overlapping_tensor_is_copied_before_a_write() {
    for_each_device(|device| {
        let mut a = make_arange(&[1], device)?.expand(&[3])?;
        assert!(!a.is_unique());
        a.scatter_mut(0, &make_vector(&[1], device)?, 5)?;
        assert_eq!(a.to_vec::<i32>()?, [0, 5, 0]);
        Ok(())
    });
}

#[test]
fn arguments_can_alias_one_buffer() {
    for_each_device(|device| {
        let mut x = make_arange(&[4], device)?;
        assert_eq!(Tensor::cat(&[&x, &x], 0)?.to_vec::<i32>()?, [0, 1, 2, 3, 0, 1, 2, 3]);
        assert_eq!(x.where_cond(&x, &x)?.to_vec::<i32>()?, [0, 1, 2, 3]);
        assert_eq!(x.scatter(0, &x, &x)?.to_vec::<i32>()?, [0, 1, 2, 3]);
        x.slice_assign_mut(0, 1, &x.narrow(0, 0, 3)?)?;
        assert_eq!(x.to_vec::<i32>()?, [0, 0, 1, 2]);
        Ok(())
    });
}

#[test]
fn write_through_a_view_preserves_adjacent_bytes() {
    for_each_device(|device| {
        let mut flags = Tensor::zeros(&[8], DType::Bool, device)?.narrow(0, 1, 4)?;
        flags.scatter_mut(0, &make_vector(&[0, 2], device)?, true)?;
        assert_eq!(
            flags.as_strided(&[8], &[1], 0)?.to_vec::<bool>()?,
            [false, true, false, true, false, false, false, false]
        );

        for dtype in [DType::U8, DType::I16, DType::I64] {
            for (start, len) in [(0, 64), (1, 100), (15, 81), (16, 96), (3, 5)] {
                let mut a = Tensor::full(&[3, 131], 1, dtype, device)?;
                a.slice_assign_mut(1, start, &make_arange(&[len], device)?.cast(dtype)?.expand(&[3, len])?)?;
                let row = (0..131).map(|column: usize| {
                    column.checked_sub(start).filter(|&offset| offset < len).map_or(1, |offset| offset as i32)
                });
                assert_eq!(
                    a.cast(DType::I32)?.to_vec::<i32>()?,
                    row.collect::<Vec<_>>().repeat(3),
                    "{dtype} {start} {len}"
                );
            }
        }
        Ok(())
    });
}

#[test]
fn concurrent_64_bit_writes_do_not_tear() {
    for_each_device(|device| {
        let values: Vec<i64> = (1..=50_000).map(|n| n << 32 | n).collect();
        let indices = Tensor::zeros(&[values.len()], DType::U32, device)?;
        let stored =
            make_vector(&[0_i64], device)?.scatter(0, &indices, make_vector(&values, device)?)?.to_vec::<i64>()?[0];
        assert!(values.contains(&stored), "{stored:#x}");
        Ok(())
    });
}

#[test]
fn every_update_to_one_element_is_applied() {
    for_each_device(|device| {
        let (zero, indices) = (make_vector(&[0.0_f32], device)?, Tensor::zeros(&[80_000], DType::I32, device)?);
        let ones = Tensor::full(&[80_000], 1, DType::F32, device)?;
        assert_eq!(zero.index_add(0, &indices, &ones)?.to_vec::<f32>()?, [80_000.0]);
        assert_eq!(zero.scatter_reduce(0, &indices, &ones, Reduce::Mean.excluding_self())?.to_vec::<f32>()?, [1.0]);
        let with_nan = ones.scatter(0, &make_vector(&[77], device)?, f32::NAN)?;
        assert!(zero.scatter_reduce(0, &indices, &with_nan, Reduce::Max)?.to_vec::<f32>()?[0].is_nan());
        let negative_infinities = Tensor::full(&[80_000], f32::NEG_INFINITY, DType::F32, device)?;
        let maxima = make_vector(&[9.0_f32, 7.0], device)?.scatter_reduce(
            0,
            &indices,
            &negative_infinities,
            Reduce::Max.excluding_self(),
        )?;
        assert_eq!(maxima.to_vec::<f32>()?, [f32::NEG_INFINITY, 7.0]);
        Ok(())
    });
}
