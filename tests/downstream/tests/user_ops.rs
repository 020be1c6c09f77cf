//! An op from another crate has the same API and the same checks as a built-in op.

use opsmith::kernel::Grid;
use opsmith::testing::devices;
use opsmith::{DType, Device, DeviceOptions, Error, ErrorKind, Operand, Result, Tensor};
use opsmith_downstream::{
    AddAtOp, AxpySplitOp, FillForwardOp, ShearOp, TakeFromOp, TileDimOp, copy_prefix, copy_prefix_unchecked,
    out_of_bounds, pair_equal, scatter_max, shared_memory_sum, starter_custom,
};

#[test]
fn op_method_returns_multiple_outputs() -> Result<()> {
    for device in &devices() {
        let x = Tensor::from_slice(&[1.0_f32, -2.0, 3.0, 0.0], &[2, 2], device)?.transpose(0, 1)?;
        let (sum, positive) = x.axpy_split(-1.0, 2.0)?;
        assert_eq!(sum.to_vec::<f32>()?, [1.0, 5.0, -5.0, -1.0]);
        assert_eq!(positive.to_vec::<bool>()?, [true, true, false, false]);
        assert_eq!(x.cast(DType::I32)?.axpy_split(1, 2.0).unwrap_err().kind(), ErrorKind::UnsupportedDType);
    }
    Ok(())
}

#[test]
fn coordinates_from_a_hook_are_checked() -> Result<()> {
    for device in &devices() {
        let a = Tensor::full(&[2, 300], 1, DType::I32, device)?;
        assert_eq!(a.shear(0, 1, true)?.to_vec::<i32>()?, [1; 600]);
        assert_eq!(
            a.shear(0, 1, false)?.check(),
            Err(Error::IndexOutOfBounds { op: "shear", index: u32::MAX.into(), size: 300 })
        );
        let out_of_range = Tensor::from_slice(&[-1], &[1], device)?.take_from(&a.cast(DType::F32)?, 0)?;
        assert_eq!(out_of_range.check(), Err(Error::IndexOutOfBounds { op: "take_from", index: -1, size: 2 }));
        assert_eq!(a.shear(1, -1, true).unwrap_err().kind(), ErrorKind::InvalidArgument);
    }
    Ok(())
}

#[test]
fn scatter_rounds_a_sum_of_narrow_floats_once() -> Result<()> {
    for device in &devices() {
        for dtype in [DType::F16, DType::BF16, DType::F32, DType::F8E5M2] {
            for count in [4096, 49_152] {
                let (a, indices) =
                    (Tensor::zeros(&[3], dtype, device)?, Tensor::full(&[count], 1, DType::U32, device)?);
                let mut strided = Tensor::full(&[6], 0.5, dtype, device)?.slice(0, .., 2)?;
                strided.add_at_mut(&indices, Tensor::full(&[count], -1, dtype, device)?, 0)?;
                let sums = [a.add_at(&indices, 1, 0)?, a, strided].map(|sums| sums.cast(DType::F32)?.to_vec::<f32>());
                let retained_fraction = if dtype == DType::F32 { 0.5 } else { 0.0 };
                let expected = [[0.0, count as f32, 0.0], [0.0; 3], [0.5, retained_fraction - count as f32, 0.5]];
                assert_eq!(sums, expected.map(|sums| Ok(sums.to_vec())), "{count} of {dtype} on {device}");
            }
        }
    }
    Ok(())
}

#[test]
fn scalar_selects_a_supported_dtype_and_rounded_identity_is_detected() -> Result<()> {
    for device in &devices() {
        let (mut a, mut flags) =
            (Tensor::full(&[3], -60_001, DType::F16, device)?, Tensor::zeros(&[3], DType::U32, device)?);
        let values = Tensor::from_slice(&[2.0_f32, 5.0], &[2], device)?;
        scatter_max::launch("scatter_max", &mut a, Operand::Scalar(1.into()), &values, Some(&mut flags), 0)?;
        assert_eq!(a.cast(DType::F32)?.to_vec::<f32>()?, [-60_000.0, 5.0, -60_000.0]);
        assert_eq!(flags.to_vec::<u32>()?, [0, 1, 0]);
    }
    Ok(())
}

#[test]
fn scan_supports_a_non_commutative_operator() -> Result<()> {
    const LEN: i64 = 300_000;
    let open_with_fallback =
        |device: &Device| Device::open(DeviceOptions { stalls: true, ..device.options() }).unwrap();
    for device in devices().iter().flat_map(|device| [device.clone(), open_with_fallback(device)]) {
        for (dtype, column_count, period) in
            [(DType::I32, 1, 1001), (DType::I64, 1, 9001), (DType::I32, 3, 1001), (DType::I64, 40, 7)]
        {
            let indices =
                Tensor::arange(0, LEN, 1, dtype, &device)?.reshape(&[LEN as usize / column_count, column_count])?;
            let sparse = indices.rem(period)?.eq(0)?.where_cond(&indices, 0)?;
            let mut expected = sparse.cast(DType::I64)?.to_vec::<i64>()?;
            for index in column_count..expected.len() {
                expected[index] = expected[index].max(expected[index - column_count]);
            }
            let actual = sparse.fill_forward(0)?.cast(DType::I64)?.to_vec::<i64>()?;
            assert!(actual == expected, "{column_count} columns of {dtype} on {device}");
        }
    }
    Ok(())
}

#[test]
fn custom_kernel_cannot_write_out_of_bounds_or_modify_a_shared_tensor() -> Result<()> {
    for device in &devices() {
        let a = Tensor::full(&[128], 7, DType::U32, device)?;
        let mut out = Tensor::zeros(&[128], DType::U32, device)?;
        let (shared, neighbour) = (out.clone(), Tensor::zeros(&[4096], DType::U32, device)?);
        out_of_bounds::Launcher::new("out_of_bounds", device)?.launch(
            out_of_bounds::Entry::Main,
            1,
            out_of_bounds::Args { a: &a, out: &mut out },
        )?;
        assert_eq!(out.check().unwrap_err().kind(), ErrorKind::IndexOutOfBounds);
        assert_eq!(shared.to_vec::<u32>()?, [0; 128]);
        assert_eq!(neighbour.to_vec::<u32>()?, [0; 4096]);
    }
    Ok(())
}

#[test]
fn checked_device_reports_every_out_of_bounds_access() -> Result<()> {
    for device in &devices() {
        let device = &Device::open(DeviceOptions { checked: true, ..device.options() })?;
        for (a_len, out_len, is_in_range) in [(6, 6, true), (6, 2, false), (2, 6, false)] {
            let a = &Tensor::full(&[a_len], 7, DType::U32, device)?;
            let [mut checked_out, mut unchecked_out] =
                [(); 2].map(|()| Tensor::zeros(&[out_len], DType::U32, device).unwrap());
            let args = copy_prefix::Args { a, out: &mut checked_out, len: 6 };
            copy_prefix::Launcher::new("copy", device)?.launch(copy_prefix::Entry::Main, 1, args)?;
            let args = copy_prefix_unchecked::Args { a, out: &mut unchecked_out, len: 6 };
            let kernel = copy_prefix_unchecked::Launcher::new("copy", device)?;
            // SAFETY: a checked device bounds-checks every access.
            unsafe { kernel.launch(copy_prefix_unchecked::Entry::Main, 1, args) }?;
            for out in [checked_out, unchecked_out] {
                match out.to_vec::<u32>() {
                    Err(Error::IndexOutOfBounds { op: "copy", index: 2..6, size: 2 }) if !is_in_range => {}
                    actual => assert!(is_in_range && actual == Ok(vec![7; 6]), "{actual:?} on {device}"),
                }
            }
        }
    }
    Ok(())
}

#[test]
fn given_shape_cannot_crop_a_non_axis_dim() -> Result<()> {
    for device in &devices() {
        let a = Tensor::from_slice(&[1, 2, 3, 4], &[2, 2], device)?;
        assert_eq!(a.tile_dim(&[2, 3], 1)?.to_vec::<i32>()?, [1, 2, 1, 3, 4, 3]);
        assert_eq!(a.tile_dim(&[1, 3], 1).unwrap_err().kind(), ErrorKind::ShapeMismatch);
    }
    Ok(())
}

#[test]
fn stage_capacity_excludes_static_workgroup_memory() -> Result<()> {
    use shared_memory_sum::{Args, Entry, Launcher};
    for device in &devices() {
        let (kernel, mut out) =
            (Launcher::new("shared_memory_sum", device)?, Tensor::zeros(&[64], DType::U32, device)?);
        let mut launch = |len: usize| {
            let grid = Grid { groups: 1, threads: 64, stage_len: len };
            kernel.launch(Entry::Main, grid, Args { out: &mut out, len: len as u32 })
        };
        let capacity = kernel.stage_capacity(Entry::Main);
        assert_eq!(4 * capacity + 272, kernel.limits().workgroup_bytes as usize);
        assert_eq!(launch(capacity + 1).unwrap_err().kind(), ErrorKind::LimitExceeded);
        launch(capacity)?;
        assert_eq!(out.to_vec::<u32>()?.iter().sum::<u32>() as usize, capacity * (capacity - 1) / 2, "on {device}");
    }
    Ok(())
}

#[test]
fn custom_starter_sums_pairs() -> Result<()> {
    for device in &devices() {
        let a = Tensor::from_slice(&[1, 2, 30, 40], &[4], device)?;
        let mut out = Tensor::zeros(&[2], a.dtype(), device)?;
        let kernel = starter_custom::Launcher::new("pair_sums", device, a.dtype())?;
        kernel.launch(starter_custom::Entry::Main, 1, starter_custom::Args { a: &a, out: &mut out, pairs: 2 })?;
        assert_eq!(out.to_vec::<i32>()?, [3, 70]);
    }
    Ok(())
}

#[test]
fn list_binding_is_read_per_tensor_and_equality_follows_ieee_754() -> Result<()> {
    for device in &devices() {
        for (dtype, expected) in [(DType::F16, [1, 0, 1, 0]), (DType::F32, [1, 0, 1, 0]), (DType::I64, [1, 0, 1, 1])] {
            let make_tensor = |values: [f32; 4]| Tensor::from_slice(&values, &[4], device)?.cast(dtype);
            let (a, b) = (make_tensor([3.0, 1.0, 0.0, f32::NAN])?, make_tensor([3.0, 2.0, -0.0, f32::NAN])?);
            let b = Tensor::stack(&[&a, &b], 1)?.select(1, 1)?;
            let mut out = Tensor::zeros(&[4], DType::U32, device)?;
            let args = pair_equal::Args { pair: &[&a, &b], out: &mut out, len: 4 };
            pair_equal::Launcher::new("pair_equal", device, dtype)?.launch(pair_equal::Entry::Main, 1, args)?;
            assert_eq!(out.to_vec::<u32>()?, expected);
        }
    }
    Ok(())
}
