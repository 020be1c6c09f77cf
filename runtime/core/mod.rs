//! Tensors, layouts, devices, memory and error tracking. Nothing here imports generated code, plans or ops.

pub mod device;
pub mod device_errors;
pub mod element;
pub mod layout;
mod minifloat;
pub mod pool;
pub mod scalar;
pub mod shape;
pub mod storage;
pub mod tensor;
