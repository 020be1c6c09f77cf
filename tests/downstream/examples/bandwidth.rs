//! Prints the bandwidth of this crate's ops relative to a plain copy, on the device that `Device::auto` opens.

use std::time::Duration;

use opsmith::{DType, Device, Result, Tensor};
use opsmith_downstream::{PixelShuffleOp, RmsNormOp, RopeOp, SwigluOp};
use opsmith_harness::bench::{BATCH_DURATION, measure_microseconds};

fn main() -> Result<()> {
    let device = &Device::auto()?;
    // Each full-size tensor that is read or written counts once.
    let measure_bytes_per_us = |tensor_count: usize, call: &dyn Fn() -> Result<Tensor>| {
        let bytes = call().map(|out| tensor_count * out.len() * out.dtype().size())?;
        measure_microseconds(|| call().map(drop), Duration::from_millis(500), BATCH_DURATION, device)
            .map(|us| bytes as f64 / us)
    };
    let source = Tensor::rand(&[1 << 28], 0, device)?;
    let copy_rate = measure_bytes_per_us(2, &|| source.contiguous())?;
    println!("{device}: a copy moves {:.2} TB/s", copy_rate / 1e6);

    for dtype in [DType::F32, DType::BF16] {
        let make_random = |shape: &[usize]| Tensor::rand(shape, 1, device)?.cast(dtype);
        let (x, up, weight) = (make_random(&[16_384, 4096])?, make_random(&[16_384, 4096])?, make_random(&[4096])?);
        let (image, heads, angles) =
            (x.reshape(&[16, 64, 256, 256])?, x.reshape(&[128, 4096, 128])?, make_random(&[4096, 128])?);
        let rates = [
            ("swiglu", measure_bytes_per_us(3, &|| x.swiglu(&up))?),
            ("pixel_shuffle", measure_bytes_per_us(2, &|| image.pixel_shuffle(2))?),
            ("rms_norm", measure_bytes_per_us(2, &|| x.rms_norm(&weight, 1e-5))?),
            ("rope", measure_bytes_per_us(2, &|| heads.rope(&angles, &angles))?),
        ];
        rates.iter().for_each(|(name, rate)| println!("{name} {dtype}: {:.0}%", 100.0 * rate / copy_rate));
    }
    Ok(())
}
