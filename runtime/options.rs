//! Adapter descriptions, and the options for opening a device.

use std::{env, fmt};

use crate::Result;
use crate::error::ensure;

/// The library that drives a [`Device`](crate::Device).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackendKind {
    /// NVIDIA's driver, with kernels compiled by NVRTC.
    Cuda,
    /// wgpu, on Vulkan, Metal, DirectX 12 or OpenGL.
    Wgpu,
}

impl fmt::Display for BackendKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Cuda { "cuda" } else { "wgpu" })
    }
}

/// How to open a [`Device`](crate::Device). Only [`DeviceOptions::from_env`] reads environment variables.
#[derive(Clone, Copy, Debug, Default)]
pub struct DeviceOptions {
    /// The back end to use. `None` tries CUDA, then a wgpu GPU, then a software adapter.
    pub backend: Option<BackendKind>,
    /// The index among the back end's [adapters](crate::Device::adapters). The best adapter is 0.
    pub ordinal: usize,
    /// Use wgpu with only standard WGSL and WebGPU's default limits, except for buffer sizes.
    pub portable: bool,
    /// Bounds-check every kernel, and fill newly allocated memory with a poison value.
    pub checked: bool,
    /// Give each tensor a new buffer of its own size, so that a memory checker detects every out-of-bounds access.
    pub unpooled: bool,
    /// For tests: force the fallback path of decoupled look-back. In scans and sorts, every third tile never publishes
    /// its result, as if it had not been scheduled.
    pub stalls: bool,
}

impl DeviceOptions {
    /// Reads `OPSMITH_BACKEND`, `OPSMITH_PORTABLE`, `OPSMITH_CHECKED` and `OPSMITH_UNPOOLED`.
    pub fn from_env() -> Result<Self> {
        let boolean_choices = [("0", false), ("1", true)];
        Ok(Self {
            backend: parse_env_choice("OPSMITH_BACKEND", [("cuda", BackendKind::Cuda), ("wgpu", BackendKind::Wgpu)])?,
            portable: parse_env_choice("OPSMITH_PORTABLE", boolean_choices)?.unwrap_or(false),
            checked: parse_env_choice("OPSMITH_CHECKED", boolean_choices)?.unwrap_or(false),
            unpooled: parse_env_choice("OPSMITH_UNPOOLED", boolean_choices)?.unwrap_or(false),
            ..Self::default()
        })
    }
}

/// Parses the environment variable `name` as one of two `(text, value)` choices.
/// Returns `None` if it is unset or empty.
fn parse_env_choice<T>(
    name: &str,
    [(first_text, first_value), (second_text, second_value)]: [(&str, T); 2],
) -> Result<Option<T>> {
    let text = env::var_os(name).unwrap_or_default();
    let is_valid = text.is_empty() || text == first_text || text == second_text;
    ensure!(is_valid, InvalidArgument, "open", "{name} must be `{first_text}` or `{second_text}`, got {text:?}");
    Ok((!text.is_empty()).then(|| if text == first_text { first_value } else { second_value }))
}

/// An adapter that [`Device::at`](crate::Device::at) can open.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AdapterInfo {
    /// The back end that drives this adapter.
    pub backend: BackendKind,
    /// The adapter's index among those of `backend`.
    pub ordinal: usize,
    /// The name that the driver reports. For wgpu, the graphics API is appended.
    pub name: String,
}
