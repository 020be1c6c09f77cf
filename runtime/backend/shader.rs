//! A generated shader, as it is embedded in a program.

use opsmith_abi::ShaderInfo;

/// One generated file.
pub struct Shader {
    #[cfg_attr(not(any(feature = "wgpu", feature = "cuda")), allow(dead_code))]
    pub(crate) source: &'static str,
    pub(crate) info: &'static ShaderInfo,
}

impl Shader {
    /// `None` without the `wgpu` feature, so that the linker drops the text.
    pub const fn wgsl(source: &'static str, info: &'static ShaderInfo) -> Option<Self> {
        if cfg!(feature = "wgpu") { Some(Self { source, info }) } else { None }
    }

    /// `None` without the `cuda` feature, so that the linker drops the text.
    pub const fn cuda(source: &'static str, info: &'static ShaderInfo) -> Option<Self> {
        if cfg!(feature = "cuda") { Some(Self { source, info }) } else { None }
    }
}
