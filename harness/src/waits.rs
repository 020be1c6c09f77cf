//! Times the latencies that the workloads do not cover: the first op of a process, uploads and readbacks.

use std::time::{Duration, Instant};

use opsmith::{Device, Result, Tensor};
use serde_json::json;

use crate::bench::{BATCH_DURATION, measure_microseconds};

const WARM_UP: Duration = Duration::from_millis(200);

/// Prints one JSON line for each measurement. `device` must not have run anything yet.
pub fn run(device: &Device) -> Result<()> {
    let print_time = |name: &str, us: f64| {
        println!(
            "{}",
            json!({ "system": crate::get_system_name(device), "name": name, "us": (us * 10.0).round() / 10.0 })
        )
    };
    let start_time = Instant::now();
    let (a, indices) =
        (Tensor::from_slice(&[5.0_f32, 7.0], &[2], device)?, Tensor::from_slice(&[1_i64, 0], &[2], device)?);
    assert_eq!(a.gather(0, &indices)?.to_vec::<f32>()?, [7.0, 5.0]);
    print_time("first_op", start_time.elapsed().as_secs_f64() * 1e6);

    for log2_bytes in [12, 20, 26] {
        let values = vec![1.0_f32; (1 << log2_bytes) / 4];
        let upload = || Tensor::from_slice(&values, &[values.len()], device);
        print_time(
            &format!("upload_2^{log2_bytes}"),
            measure_microseconds(|| upload().map(drop), WARM_UP, BATCH_DURATION, device)?,
        );
        let tensor = upload()?;
        assert_eq!(tensor.to_vec::<f32>()?, values);
        print_time(
            &format!("read_2^{log2_bytes}"),
            measure_microseconds(|| tensor.to_vec::<f32>().map(drop), WARM_UP, BATCH_DURATION, device)?,
        );
    }
    Ok(())
}
