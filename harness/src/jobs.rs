//! Checks and times the end-to-end jobs of `examples/`.

use opsmith::{Device, Result};
use serde_json::json;

use crate::bench::{BATCH_DURATION, MAX_WARM_UP, measure_microseconds};

#[allow(dead_code, reason = "the example's `main` is unused here")]
#[path = "../../examples/depth_sort.rs"]
mod depth_sort;
#[allow(dead_code, reason = "the example's `main` is unused here")]
#[path = "../../examples/experts.rs"]
mod experts;
#[allow(dead_code, reason = "the example's `main` is unused here")]
#[path = "../../examples/graph.rs"]
mod graph;
#[allow(dead_code, reason = "the example's `main` is unused here")]
#[path = "../../examples/group_by.rs"]
mod group_by;
#[allow(dead_code, reason = "the example's `main` is unused here")]
#[path = "../../examples/sampling.rs"]
mod sampling;
#[allow(dead_code, reason = "the example's `main` is unused here")]
#[path = "../../examples/voxels.rs"]
mod voxels;

/// Prints one JSON line for each job.
pub fn run(device: &Device) -> Result<()> {
    let system = crate::get_system_name(device);
    macro_rules! time_jobs {
        ($($name:ident)*) => {$({
            let mut job = $name::Job::new(device)?;
            job.run().and_then(|output| job.check(&output))?;
            let us = measure_microseconds(|| job.run().map(drop), MAX_WARM_UP, BATCH_DURATION, device)?;
            println!("{}", json!({ "system": system, "name": stringify!($name), "us": us.round() }));
        })*};
    }
    time_jobs!(sampling experts graph voxels group_by depth_sort);
    Ok(())
}
