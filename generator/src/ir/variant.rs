//! One combination of dtypes in an op's dtype matrix.

use super::DTypeRef;
use crate::dtype::DType;

pub struct Variant {
    pub name: String,
    /// One for each dtype variable.
    pub choices: Vec<Choice>,
}

/// The dtypes that one variable has in a variant.
#[derive(Clone)]
pub struct Choice {
    /// Its part of the file name: a dtype, or `b8` to `b64` for dtypes that share a kernel.
    pub label: String,
    /// Never empty, and all of one width.
    pub members: Vec<DType>,
}

impl Variant {
    pub fn dtype(&self, dtype: DTypeRef) -> DType {
        match dtype {
            DTypeRef::Var(var) => self.choices[var].members[0],
            DTypeRef::Fixed(dtype) => dtype,
        }
    }
}
