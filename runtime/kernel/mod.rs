//! The API for launching a `custom` kernel, and for writing a check or a shape rule in Rust.
//!
//! A launch uses [`Grid`], [`Target`], [`DeviceLimits`] and [`divisor`]. A rule uses [`Input`], [`Shape`] and [`rules`].
//! The hidden items are for generated code, which is the same for built-in ops and for yours, and may change in any release.

mod call;
mod custom;
pub mod rules;
mod skeleton;

pub use call::Input;
pub use opsmith_abi::{DeviceLimits, Features, Target};
#[doc(hidden)]
pub use {
    crate::backend::Shader,
    crate::exec::{DTypeAxis, Kernel, Program, Variant},
    bytemuck,
    call::{Call, find_device},
    custom::Argument,
    opsmith_abi as abi,
    opsmith_abi::skeletons::scatter::Combine,
    opsmith_abi::skeletons::{IndexMapping, InputInfo, SpecInfo},
    opsmith_abi::{EntryPoint, Requirements, ShaderInfo},
    skeleton::{SkeletonLaunch, clone_for_write, flatten_for_reduction},
};

pub use crate::core::shape::Shape;
pub use crate::plan::Grid;

#[doc(hidden)]
pub mod plan {
    pub use crate::plan::*;
}

/// Returns the `vec4u` param with which a `custom` kernel divides quickly by `value`, as in
/// `divide(n, divisor(params.by))`. `None` unless `value` is from 1 to 2^31.
///
/// ```
/// # use opsmith::kernel::divisor;
/// assert!(divisor(7).is_some() && divisor(0).is_none());
/// ```
pub fn divisor(value: u32) -> Option<[u32; 4]> {
    (1..=1 << 31).contains(&value).then(|| opsmith_abi::params::Divisor::words(value as usize))
}
