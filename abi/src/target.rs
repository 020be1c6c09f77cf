//! The three kinds of shader.

use crate::{DeviceLimits, Features};

/// What a shader runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "lowercase"))]
pub enum Target {
    /// Standard WGSL within WebGPU's default limits.
    Portable,
    /// WGSL with wgpu's native features.
    Native,
    /// CUDA C++.
    Cuda,
}

impl Target {
    /// Every target, in the order of the discriminants.
    pub const ALL: [Self; 3] = [Self::Portable, Self::Native, Self::Cuda];

    /// The name in specs, templates and the manifest.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            Self::Native => "native",
            Self::Cuda => "cuda",
        }
    }

    /// The most that the generator lets a shader of this target require.
    pub const fn limits(self) -> DeviceLimits {
        let (features, threads, workgroup_bytes, buffers) = match self {
            Self::Portable => (Features::NONE, 256, 16 << 10, 8),
            Self::Native => (Features::ALL, 1024, 48 << 10, 64),
            Self::Cuda => (Features::ALL, 1024, 48 << 10, 136),
        };
        DeviceLimits { features, threads, workgroup_bytes, buffers }
    }
}
