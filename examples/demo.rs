//! Runs a few ops and prints their results.

use opsmith::{DType, Device, Reduce, Result, Tensor};

fn main() -> Result<()> {
    let device = &Device::auto()?;
    println!("device: {device}\n");

    let a = Tensor::from_slice(&[1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0], &[2, 3], device)?;
    let mask = Tensor::from_slice(&[true, false, true], &[3], device)?;
    let indices = Tensor::from_slice(&[2_i64, 0, 1, 1], &[2, 2], device)?;

    let results = [
        ("a", a.clone()),
        ("indices", indices.clone()),
        ("mask.where_cond(&a, -1.0)", mask.where_cond(&a, -1.0)?),
        ("a.gather(1, &indices)", a.gather(1, &indices)?),
        ("a.scatter_reduce(1, &indices, &a, Reduce::Sum)", a.scatter_reduce(1, &indices, &a, Reduce::Sum)?),
        ("a.transpose(0, 1)?.cast(DType::U8)?.pad(&[1, 0], 9)", a.transpose(0, 1)?.cast(DType::U8)?.pad(&[1, 0], 9)?),
    ];
    for (expression, tensor) in results {
        println!("{expression}\n{tensor}\n");
    }

    let out_of_bounds = a.index_select(0, &Tensor::from_slice(&[7], &[1], device)?)?;
    if let Err(error) = out_of_bounds.check() {
        println!("An out-of-bounds index invalidates only the result of its op:\n{error}");
    }
    Ok(())
}
