//! Uploads, reads, scalars and printing.

use opsmith::{DType, ErrorKind, F8E4M3, F8E5M2, Scalar, Tensor, bf16, f16};
use opsmith_harness::host::HostTensor;

use crate::{for_each_device, get_error_kind, make_arange, make_vector};

#[test]
fn every_dtype_round_trips_at_any_length_and_offset() {
    for_each_device(|device| {
        for dtype in DType::ALL {
            for len in [0, 1, 25, 70_001] {
                let bytes: Vec<u8> = (0..len * dtype.size()).map(|index| (index * 37 % 251) as u8).collect();
                let tensor = Tensor::from_bytes(&bytes, &[len], dtype, device)?;
                assert_eq!(tensor.to_bytes()?, bytes);
                assert_eq!(tensor.slice(0, len / 7.., 1)?.to_bytes()?, bytes[len / 7 * dtype.size()..]);
            }
        }
        Ok(())
    });
}

#[test]
fn reads_check_the_dtype_and_uploads_check_the_length() {
    for_each_device(|device| {
        assert_eq!(make_vector(&[f16::ONE], device)?.to_vec::<f16>()?, [f16::ONE]);
        assert_eq!(make_vector(&[F8E4M3::from_f32(1000.0)], device)?.to_vec::<F8E4M3>()?[0].to_f32(), 448.0);
        assert_eq!(make_vector(&[F8E5M2::from_f32(0.3)], device)?.to_vec::<F8E5M2>()?[0].to_f32(), 0.3125);
        assert_eq!(make_vector(&[0_u8, 2], device)?.bitcast(DType::Bool)?.to_vec::<bool>()?, [false, true]);
        assert_eq!(get_error_kind(make_vector(&[bf16::ONE], device)?.to_vec::<f16>()), ErrorKind::DTypeMismatch);
        assert_eq!(get_error_kind(Tensor::from_slice(&[1, 2, 3], &[2, 2], device)), ErrorKind::ShapeMismatch);
        assert_eq!(get_error_kind(Tensor::from_bytes(&[0; 5], &[1], DType::F32, device)), ErrorKind::ShapeMismatch);
        Ok(())
    });
}

#[test]
fn upload_is_ordered_after_queued_work() {
    for_each_device(|device| {
        let copy = make_vector(&[1, 2, 3], device)?.contiguous()?;
        let second = make_vector(&[7, 8, 9], device)?;
        assert_eq!(copy.to_vec::<i32>()?, [1, 2, 3]);
        assert_eq!(second.to_vec::<i32>()?, [7, 8, 9]);
        Ok(())
    });
}

#[test]
fn scalars_are_exact_or_rejected() {
    for_each_device(|device| {
        let large = (1_i64 << 53) + 1;
        assert_eq!(make_vector(&[0_i64], device)?.pad(&[1, 0], large)?.to_vec::<i64>()?, [large, 0]);
        for (value, dtype) in [
            (256.into(), DType::U8),
            ((-1).into(), DType::U32),
            (1.5.into(), DType::I32),
            (Scalar::Float(2e19), DType::I64),
        ] {
            assert_eq!(get_error_kind(Tensor::full(&[1], value, dtype, device)), ErrorKind::InvalidArgument);
        }
        let mask = make_vector(&[true, false], device)?;
        assert_eq!(mask.where_cond(1.5, 0)?.to_vec::<f32>()?, [1.5, 0.0]);
        assert_eq!(mask.where_cond(make_vector(&[4_u8, 5], device)?, 9)?.to_vec::<u8>()?, [4, 9]);
        assert_eq!(
            make_arange(&[3], device)?.scatter(0, &make_vector(&[2, 0], device)?, -1)?.to_vec::<i32>()?,
            [-1, 1, -1]
        );
        Ok(())
    });
}

/// Tests values at and next to the midpoints between adjacent floats, where double rounding changes the result.
#[test]
fn floats_round_once_on_the_host_and_on_the_device() {
    let narrow_dtypes = [DType::F16, DType::BF16, DType::F8E4M3, DType::F8E5M2];
    let mut floats = Vec::new();
    for dtype in narrow_dtypes {
        let all_values = HostTensor::from_fn(dtype, &[1 << (8 * dtype.size())], |position, _| position as u64);
        for position in (1..all_values.count()).step_by(if dtype.size() == 2 { 7 } else { 1 }) {
            let midpoint = (all_values.value(position - 1).to_f64() + all_values.value(position).to_f64()) / 2.0;
            floats.extend([midpoint.next_down(), midpoint, midpoint.next_up()].map(Scalar::Float));
        }
    }
    let ints = (20..63).flat_map(|power| [8, 11, 24].map(|precision| (1_i64 << power) + (1_i64 << power >> precision)));
    let ints: Vec<_> =
        ints.flat_map(|midpoint| [midpoint - 1, midpoint, midpoint + 1, -midpoint - 1].map(Scalar::Int)).collect();

    for_each_device(|device| {
        for (values, wide_dtype) in [(&floats, DType::F64), (&ints, DType::I64)] {
            for dtype in narrow_dtypes.into_iter().chain([DType::F32]) {
                let expected = [HostTensor::from_values(dtype, &[values.len()], |position| values[position])];
                let on_host = Tensor::from_scalars(values, &[values.len()], dtype, device)?;
                let on_device = Tensor::from_scalars(values, &[values.len()], wide_dtype, device)?.cast(dtype)?;
                for actual in [on_host, on_device] {
                    opsmith_harness::compare::check_outputs(
                        &[HostTensor::read(&actual)?],
                        &expected,
                        Some(Default::default()),
                    )
                    .unwrap();
                }
            }
        }
        Ok(())
    });
}

#[test]
fn tensors_print_as_nested_lists() {
    for_each_device(|device| {
        assert_eq!(
            make_arange(&[3, 4], device)?.to_string(),
            "[[ 0,  1,  2,  3],\n [ 4,  5,  6,  7],\n [ 8,  9, 10, 11]] i32[3, 4]"
        );
        assert_eq!(make_arange(&[2000], device)?.to_string(), "[   0,    1,    2, ..., 1997, 1998, 1999] i32[2000]");
        assert_eq!(format!("{:.2}", make_vector(&[0.125_f32, f32::NAN], device)?), "[0.12,  NaN] f32[2]");
        assert_eq!(Tensor::full(&[], 0.1, DType::F32, device)?.to_string(), "0.1 f32[]");
        assert_eq!(make_arange(&[2, 0], device)?.to_string(), "[] i32[2, 0]");
        let invalid = make_arange(&[2], device)?.gather(0, &make_vector(&[5], device)?)?;
        assert_eq!(invalid.to_string(), "<gather: index 5 is out of bounds for size 2> i32[1]");
        Ok(())
    });
}

#[test]
fn to_device_preserves_bits_between_all_devices() -> opsmith::Result<()> {
    let devices = opsmith::testing::devices();
    let mut a =
        Tensor::from_bytes(&[1, 0x7c, 0, 0x80, 3, 4, 5, 6], &[2, 2], DType::F16, &devices[0])?.transpose(0, 1)?;
    for device in devices.iter().rev().chain(&devices) {
        a = a.to_device(device)?;
        assert_eq!((a.device(), a.to_bytes()?), (device, vec![1, 0x7c, 3, 4, 0, 0x80, 5, 6]));
    }
    Ok(())
}

#[cfg(feature = "safetensors")]
#[test]
fn safetensors_round_trips_every_dtype_and_rejects_invalid_input() {
    for_each_device(|device| {
        let tensors = DType::ALL.map(|dtype| {
            (dtype.name(), make_arange(&[2, 3], device).and_then(|a| a.cast(dtype)?.transpose(0, 1)).unwrap())
        });
        let file = Tensor::save_safetensors(tensors.clone())?;
        let loaded = Tensor::load_safetensors(&file, device)?;
        for (name, tensor) in &tensors {
            assert_eq!(
                (loaded[*name].dtype(), loaded[*name].shape(), loaded[*name].to_bytes()?),
                (tensor.dtype(), tensor.shape(), tensor.to_bytes()?)
            );
        }
        let oversized = Tensor::zeros(&[1 << 30, 1 << 30, 1 << 30, 0], DType::F32, device)?;
        assert_eq!(get_error_kind(Tensor::save_safetensors([("oversized", oversized)])), ErrorKind::LimitExceeded);
        assert_eq!(
            get_error_kind(Tensor::load_safetensors(&file[..file.len() - 1], device)),
            ErrorKind::InvalidArgument
        );
        assert_eq!(
            get_error_kind(Tensor::save_safetensors([tensors[0].clone(), tensors[0].clone()])),
            ErrorKind::InvalidArgument
        );
        Ok(())
    });
}

#[test]
fn large_transfer_from_an_odd_offset_preserves_every_byte() {
    for_each_device(|device| {
        let bytes: Vec<u8> = (0..(33 << 20) + 3_u32).map(|index| (index % 251) as u8).collect();
        assert!(make_vector(&bytes, device)?.narrow(0, 3, bytes.len() - 3)?.to_bytes()? == bytes[3..]);
        Ok(())
    });
}
