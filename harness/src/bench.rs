//! Times workloads as a user would see them: the public call, with its allocation and any wait for the device.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use opsmith::Device;
use serde_json::json;

use crate::host::HostTensor;
use crate::ops;
use crate::workload::Workload;
use crate::{compare, reference};

/// The maximum duration of a warm-up, which otherwise lasts as long as the GPU was idle. After seconds of idling under
/// Vulkan, an H100 runs at a third of its speed for about 350 ms.
pub const MAX_WARM_UP: Duration = Duration::from_millis(700);
/// The default duration of a batch of calls.
pub const BATCH_DURATION: Duration = Duration::from_millis(20);
const MAX_CALLS_PER_BATCH: u32 = 2000;
const BATCH_COUNT: usize = 5;

/// Prints one JSON line for each workload, or only for those in `names`. Returns whether all of them succeeded.
pub fn run(
    path: &Path,
    names: &[String],
    should_check: bool,
    batch_duration: Duration,
    device: &Device,
) -> Result<bool> {
    let workloads: Vec<Workload> = crate::read_json_lines(path)?;
    for name in names {
        ensure!(workloads.iter().any(|workload| workload.name == *name), "no workload is named `{name}`");
    }
    let system = crate::get_system_name(device);
    let mut all_succeeded = true;
    for workload in workloads.iter().filter(|workload| names.is_empty() || names.contains(&workload.name)) {
        let result = check_and_time(workload, should_check, batch_duration, device);
        all_succeeded &= result.is_ok();
        match result {
            Ok((us, peak_bytes)) => {
                println!(
                    "{}",
                    json!({ "system": system, "name": workload.name, "us": (us * 100.0).round() / 100.0, "peak_bytes": peak_bytes })
                )
            }
            Err(error) => {
                println!("{}", json!({ "system": system, "name": workload.name, "error": format!("{error:#}") }))
            }
        }
        device.release_pool();
        device.reset_peak();
    }
    Ok(all_succeeded)
}

/// Returns the median time per call in microseconds, and the peak device memory in bytes, excluding the inputs.
fn check_and_time(
    workload: &Workload,
    should_check: bool,
    batch_duration: Duration,
    device: &Device,
) -> Result<(f64, u64)> {
    let idle_since = Instant::now();
    let case = workload.generate_case()?;
    let inputs = case.inputs.try_map(|input| input.upload(device))?;
    let call = ops::prepare(&case.op, &inputs, &case.args, device)?;

    // The GPU is idle while the first call compiles its shaders.
    let input_bytes = device.used_bytes();
    let first_outputs = call()?;
    let peak_bytes = device.peak_bytes() - input_bytes;
    if should_check {
        let actual = first_outputs.iter().map(HostTensor::read).collect::<opsmith::Result<Vec<_>>>()?;
        let expected = reference::evaluate(&case)?;
        compare::check_outputs(&actual, &expected.outputs, expected.tolerance)?;
    }

    drop(first_outputs);
    let warm_up = idle_since.elapsed().max(batch_duration * BATCH_COUNT as u32).min(MAX_WARM_UP);
    Ok((measure_microseconds(|| call().map(drop), warm_up, batch_duration, device)?, peak_bytes))
}

/// Returns the median time of `call` in microseconds. Each sample is a batch of back-to-back calls followed by one
/// device synchronization.
pub fn measure_microseconds(
    mut call: impl FnMut() -> opsmith::Result<()>,
    warm_up: Duration,
    batch_duration: Duration,
    device: &Device,
) -> opsmith::Result<f64> {
    let mut time_batch = |call_count: u32| {
        let start_time = Instant::now();
        (0..call_count).try_for_each(|_| call())?;
        device.synchronize().map(|()| start_time.elapsed() / call_count)
    };
    let (start_time, mut call_count) = (Instant::now(), 1);
    loop {
        call_count = (batch_duration.div_duration_f64(time_batch(call_count)?) as u32).clamp(1, MAX_CALLS_PER_BATCH);
        if start_time.elapsed() >= warm_up {
            break;
        }
    }
    let mut times = (0..BATCH_COUNT).map(|_| time_batch(call_count)).collect::<opsmith::Result<Vec<_>>>()?;
    times.sort_unstable();
    Ok(times[BATCH_COUNT / 2].as_secs_f64() * 1e6)
}
