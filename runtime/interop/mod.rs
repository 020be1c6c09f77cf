//! Import and export of device memory, and conversions between tensors and the types of other crates.

#[cfg(feature = "cuda")]
mod cuda;
#[cfg(any(feature = "wgpu", feature = "cuda"))]
mod memory;
#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(feature = "safetensors")]
mod safetensors;
#[cfg(feature = "wgpu")]
mod wgpu;

#[cfg(feature = "cuda")]
pub use self::cuda::CudaExport;
#[cfg(feature = "wgpu")]
pub use self::wgpu::WgpuExport;
