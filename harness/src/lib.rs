//! Runs opsmith's ops by name: on conformance cases, on benchmark workloads, and against a CPU reference.

pub mod bench;
pub mod case;
pub mod chain;
pub mod compare;
pub mod conformance;
pub mod generate;
pub mod hooks;
pub mod host;
pub mod jobs;
mod number;
pub mod ops;
pub mod reference;
pub mod waits;
pub mod workload;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

/// Parses a file with one JSON value on each line.
pub fn read_json_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let text = fs::read_to_string(path).with_context(|| path.display().to_string())?;
    serde_json::Deserializer::from_str(&text)
        .into_iter()
        .collect::<Result<_, _>>()
        .with_context(|| path.display().to_string())
}

/// The `system` value that identifies `device` in the benchmark output.
fn get_system_name(device: &opsmith::Device) -> String {
    let is_portable = device.kind() == opsmith::BackendKind::Wgpu && device.options().portable;
    format!("opsmith-{}{}", device.kind(), if is_portable { "-portable" } else { "" })
}
