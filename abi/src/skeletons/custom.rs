//! A `custom` kernel, whose spec declares the entry points.

use super::SkeletonInfo;
use crate::params::{ReflectStruct, params_struct};

/// The last params field: an array of `vec4u` with the number of elements of each buffer, for the bounds checks.
pub const LENGTHS_FIELD: &str = "opsmith_lengths";

params_struct! {
    /// The header of the params.
    Params {
        /// The index of the launch's slot in the error buffer.
        pub opsmith_error_slot: u32,
    }
}

/// The contract of a `custom` kernel.
pub static SKELETON: SkeletonInfo =
    SkeletonInfo { name: "custom", header: Params::INFO, entry_points: &[], scratch_buffers: &[] };
