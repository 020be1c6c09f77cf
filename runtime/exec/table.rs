//! The static table of an op's variants, which the generator writes.

use crate::DType;
use crate::backend::Shader;

/// All variants of one spec.
pub struct Kernel {
    /// One axis for each dtype variable.
    pub matrix: &'static [DTypeAxis],
    /// In the row-major order of the matrix.
    pub variants: &'static [Variant],
}

/// One dtype variable.
pub struct DTypeAxis {
    /// The argument that chooses it, for error messages.
    pub argument: &'static str,
    /// For each index along the axis, the dtypes that share that kernel.
    pub choices: &'static [&'static [DType]],
}

/// The shaders for one choice of dtypes.
pub struct Variant {
    /// The stem of its files.
    pub name: &'static str,
    /// The number of elements in a vector.
    pub vector_width: u32,
    /// `None` if standard WGSL cannot express the kernel.
    pub portable: Option<Shader>,
    /// `None` if it would equal the portable one.
    pub native: Option<Shader>,
    /// `None` without the `cuda` feature.
    pub cuda: Option<Shader>,
}
