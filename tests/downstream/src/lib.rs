//! Ops generated from specs outside the `opsmith` crate.

use opsmith::kernel::{Input, Shape};
use opsmith::{Error, Result};

opsmith::include_ops!();
include!(concat!(env!("OUT_DIR"), "/starters/rust/mod.rs"));

/// The CUDA sources of the WGSL semantics tests, so that they are compiled even on machines that cannot run them.
pub const SEMANTICS_CUDA_SOURCES: [&str; 3] = [
    include_str!(concat!(env!("OUT_DIR"), "/cuda/rewritten/rewritten.cu")),
    include_str!(concat!(env!("OUT_DIR"), "/cuda/thread_semantics/thread_semantics.cu")),
    include_str!(concat!(env!("OUT_DIR"), "/cuda/workgroup_semantics/workgroup_semantics.cu")),
];

/// The shape rule of `pixel_shuffle`.
fn compute_shuffled_shape(op: &'static str, a: Input<'_>, factor: u32) -> Result<Shape> {
    match (a.shape(), factor as usize) {
        ([batch @ .., c, h, w], r @ 1..) if c % (r * r) == 0 => {
            Shape::new(op, &[batch, &[c / r / r, h * r, w * r]].concat())
        }
        (shape, _) => Err(Error::ShapeMismatch { op, message: format!("{shape:?} cannot be shuffled by {factor}") }),
    }
}
