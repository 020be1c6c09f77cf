//! GPU tensor ops for wgpu and CUDA, generated from TOML specs.
//!
//! ```
//! use opsmith::{Device, Tensor};
//!
//! let device = Device::auto()?;
//! let a = Tensor::from_slice(&[1.0_f32, 2.0, 3.0, 4.0], &[2, 2], &device)?;
//! let indices = Tensor::from_slice(&[1_i64, 0], &[2, 1], &device)?;
//! assert_eq!(a.gather(1, &indices)?.to_vec::<f32>()?, [2.0, 3.0]);
//! # Ok::<(), opsmith::Error>(())
//! ```
//!
//! Ops are methods of [`Tensor`]. They queue their work and return at once, unless their docs say that they wait.
//! An index out of range is found on the device, and shows when its result, or anything computed from it, is read.

// Generated code names this crate as a user's crate would.
extern crate self as opsmith;

mod backend;
mod core;
mod dtype;
mod error;
mod exec;
mod interop;
pub mod kernel;
mod ops;
mod options;
mod plan;
pub mod testing;

mod generated {
    include!("../shaders-gen/rust/mod.rs");
}

pub use crate::core::device::Device;
pub use crate::core::element::{Element, F8E4M3, F8E5M2};
pub use crate::core::scalar::{AsOperand, Operand, Scalar};
pub use crate::core::shape::{MAX_ELEMENTS, MAX_RANK};
pub use crate::core::tensor::{Tensor, Verdict, ViewMut};
pub use dtype::DType;
pub use error::{Error, ErrorKind, Result};
pub use half::{bf16, f16};
#[cfg(feature = "ndarray")]
pub use ndarray;
pub use ops::{Distinct, Order, PadMode, Reduce, Reduction, Side};
pub use options::{AdapterInfo, BackendKind, DeviceOptions};
#[cfg(feature = "safetensors")]
pub use safetensors;
#[cfg(feature = "cuda")]
pub use {cudarc, interop::CudaExport};
#[cfg(feature = "wgpu")]
pub use {interop::WgpuExport, wgpu};

/// Includes the ops that `opsmith_gen::build` generated in this crate's `build.rs`.
#[macro_export]
macro_rules! include_ops {
    () => {
        include!(concat!(env!("OUT_DIR"), "/rust/mod.rs"));
    };
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
