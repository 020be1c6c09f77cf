//! Sizes that exceed a back end's limits.

use opsmith::{DType, ErrorKind, PadMode, Tensor};

use crate::{for_each_device, get_error_kind, make_arange, make_vector};

#[test]
fn workgroup_count_can_exceed_one_grid_dimension() {
    for_each_device(|device| {
        // `len` slightly exceeds 65,535 workgroups of 256 threads with four elements per thread.
        let len = 65_536 * 1024 + 7;
        let gathered =
            make_vector(&[0_u8, 1], device)?.gather(0, &make_vector(&[1], device)?.expand(&[len])?.reshape(&[len])?)?;
        let rolled = gathered.scatter(0, &make_vector(&[0], device)?, 2)?.roll(-1, 0)?.to_vec::<u8>()?;
        assert!(rolled[..len - 1].iter().all(|&value| value == 1));
        assert_eq!(rolled[len - 1], 2);
        Ok(())
    });
}

#[test]
fn tensor_too_large_to_bind_is_rejected() {
    for_each_device(|device| {
        let len = device.max_tensor_bytes() as usize / 8 + 1;
        assert_eq!(get_error_kind(Tensor::full(&[len], 1, DType::I64, device)), ErrorKind::LimitExceeded);
        assert_eq!(Tensor::full(&[2], 1, DType::I64, device)?.to_vec::<i64>()?, [1, 1]);
        Ok(())
    });
}

#[test]
fn cat_accepts_more_tensors_than_a_kernel_can_bind() {
    for_each_device(|device| {
        for input_count in [32, 5000] {
            let inputs =
                (0..input_count).map(|value| make_vector(&[value as i16], device)).collect::<Result<Vec<_>, _>>()?;
            assert_eq!(Tensor::cat(&inputs, 0)?.to_vec::<i16>()?, (0..input_count as i16).collect::<Vec<_>>());
        }
        Ok(())
    });
}

#[test]
fn repeat_and_pad_accept_more_dims_than_one_launch_supports() {
    for_each_device(|device| {
        let a = make_arange(&[2; 8], device)?;
        let get_digit = |number: usize, base: usize, dim: u32| number / base.pow(dim) % base;
        let compute_expected = |base: usize, map_coordinate: fn(usize) -> usize| -> Vec<i32> {
            (0..base.pow(8))
                .map(|index| (0..8).map(|dim| map_coordinate(get_digit(index, base, dim)) << dim).sum::<usize>() as i32)
                .collect()
        };
        assert_eq!(a.repeat(&[2; 8])?.to_vec::<i32>()?, compute_expected(4, |index| index % 2));
        assert_eq!(
            a.pad(&[1, 0].repeat(8), PadMode::Reflect)?.to_vec::<i32>()?,
            compute_expected(3, |index| (index + 1) % 2)
        );
        assert_eq!(a.repeat_interleave(2, -1)?.to_vec::<i32>()?, (0..512).map(|index| index / 2).collect::<Vec<_>>());
        Ok(())
    });
}
