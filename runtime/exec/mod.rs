//! Runs plans and `custom` launches on a device: it allocates, binds buffers, tracks device errors and launches.

mod bindings;
mod executor;
mod program;
mod table;

pub(crate) use bindings::{Bindings, InputCopies};
pub(crate) use executor::{Executor, Indexed};
pub(crate) use program::MISSING_FEATURE_MARKER;
pub use program::Program;
pub use table::{DTypeAxis, Kernel, Variant};
