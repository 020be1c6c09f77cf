//! Writes the output files from a validated shader. The three back ends do not import each other.

pub mod cuda;
pub mod rust;
pub mod wgsl;
