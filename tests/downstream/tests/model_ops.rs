//! Compares neural network ops with equivalent compositions of built-in ops.

use opsmith::testing::{assert_close, devices};
use opsmith::{DType, Device, ErrorKind, PadMode, Result, Tensor};
use opsmith_downstream::{MomentsOp, PixelShuffleOp, RmsNormOp, RopeOp, SwigluOp, box_blur};

fn make_random(shape: &[usize], seed: u64, device: &Device) -> Result<Tensor> {
    Tensor::rand(shape, seed, device)?.mul(4.0)?.sub(2.0)
}

#[test]
fn swiglu_matches_reference() -> Result<()> {
    for device in &devices() {
        let halves = make_random(&[37, 2 * 101], 1, device)?.chunk(2, -1)?;
        assert_close(&halves[0].swiglu(&halves[1])?, &halves[0].sigmoid()?.mul(&halves[0])?.mul(&halves[1])?)?;
    }
    Ok(())
}

#[test]
fn pixel_shuffle_matches_reference() -> Result<()> {
    for device in &devices() {
        for (factor, dtype, width) in
            [(2, DType::F32, 32), (3, DType::F16, 7), (2, DType::F8E4M3, 9), (4, DType::F64, 5)]
        {
            let a = make_random(&[2, 3 * factor * factor, 5, width], 2, device)?.cast(dtype)?;
            let expected = a.reshape(&[2, 3, factor, factor, 5, width])?.permute(&[0, 1, 4, 2, 5, 3])?;
            assert_close(&a.pixel_shuffle(factor as u32)?, &expected.reshape(&[2, 3, 5 * factor, width * factor])?)?;
            assert_eq!(a.pixel_shuffle(5).unwrap_err().kind(), ErrorKind::ShapeMismatch);
        }
    }
    Ok(())
}

#[test]
fn rms_norm_matches_reference() -> Result<()> {
    for device in &devices() {
        for (shape, is_transposed) in [([5, 4096], false), ([300, 77], false), ([2, 100_003], false), ([130, 90], true)]
        {
            let x = make_random(&shape, 3, device)?.transpose(0, is_transposed.into())?;
            let weight = make_random(&x.shape()[1..], 4, device)?;
            let rms = x.mul(&x)?.mean(-1, true)?.add(1e-5)?.sqrt()?;
            assert_close(&x.rms_norm(&weight, 1e-5)?, &x.div(&rms)?.mul(&weight)?)?;
        }
    }
    Ok(())
}

#[test]
fn rope_matches_reference() -> Result<()> {
    for device in &devices() {
        let (x, cosine, sine) = (
            make_random(&[3, 50, 64], 5, device)?,
            make_random(&[50, 64], 6, device)?,
            make_random(&[50, 64], 7, device)?,
        );
        let halves = x.chunk(2, -1)?;
        let rotated = Tensor::cat(&[&halves[1].neg()?, &halves[0]], -1)?;
        assert_close(&x.rope(&cosine, &sine)?, &x.mul(&cosine)?.add(rotated.mul(&sine)?)?)?;
    }
    Ok(())
}

#[test]
fn moments_matches_reference() -> Result<()> {
    for device in &devices() {
        let a = make_random(&[70, 3001], 8, device)?.add(5.0)?;
        for dim in [0, 1] {
            let ((mean, variance), centred) = (a.moments(dim, true)?, a.sub(a.mean(dim, true)?)?);
            assert_close(&mean, &a.mean(dim, true)?)?;
            assert_close(&variance, &centred.mul(&centred)?.mean(dim, true)?)?;
        }
        assert_close(&a.moments_all()?.0, &a.mean_all()?)?;
    }
    Ok(())
}

#[test]
fn box_blur_matches_reference() -> Result<()> {
    for device in &devices() {
        let image = make_random(&[31, 45], 9, device)?;
        let mut out = Tensor::zeros(image.shape(), image.dtype(), device)?;
        let kernel = box_blur::Launcher::new("box_blur", device, image.dtype())?;
        let args = box_blur::Args { image: &image, out: &mut out, width: 45, height: 31, radius: 1, gain: 0.5 };
        kernel.launch(box_blur::Entry::Main, image.len().div_ceil(kernel.threads()), args)?;

        let sum_windows = |a: &Tensor| {
            a.pad(&[1; 4], PadMode::from(0.0))?.unfold(0, 3, 1)?.unfold(1, 3, 1)?.sum(-1, false)?.sum(-1, false)
        };
        let twos = Tensor::full(image.shape(), 2.0, image.dtype(), device)?;
        assert_close(&out, &sum_windows(&image)?.div(sum_windows(&twos)?)?)?;
    }
    Ok(())
}
