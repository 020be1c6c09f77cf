//! The contract between opsmith's generated shaders and the runtime that launches them.
//!
//! The generator and the runtime both read these definitions, so that no fact about a launch is written twice. The
//! generator also emits the WGSL params structs from the Rust ones, and rejects a shader in which their layouts differ.

pub mod dtype;
pub mod error_buffer;
pub mod iteration;
pub mod params;
pub mod segments;
mod shader;
pub mod skeletons;
mod target;
mod unroll;

pub use shader::{DeviceLimits, EntryPoint, Features, Requirements, ShaderInfo, overrides};
pub use target::Target;
pub use unroll::unroll_loops;

/// Increases whenever generated code and the runtime stop being compatible. Generated code asserts it at compile time.
pub const VERSION: u32 = 5;

/// The maximum number of dims of a tensor.
pub const MAX_RANK: usize = 8;

/// The size of the widest load or store.
pub const VECTOR_BYTES: usize = 16;

/// Every buffer's size is a multiple of this, so that a kernel may access its last vector in full.
pub const BUFFER_PADDING_BYTES: usize = 32;

/// The limit on a kernel's params plus [`BUFFER_ARGUMENT_BYTES`] for each buffer. Every CUDA driver accepts this much.
pub const MAX_PARAMS_BYTES: usize = 4096;

/// What a buffer adds to the arguments of a CUDA kernel: a pointer and a 64-bit size.
pub const BUFFER_ARGUMENT_BYTES: usize = 16;

/// The maximum number of bindings that a spec declares, which is WebGPU's default limit on storage buffers.
pub const MAX_BINDINGS: usize = 8;
