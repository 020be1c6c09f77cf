//! The element types of tensors.

use std::fmt;
use std::str::FromStr;

use opsmith_abi::dtype::{self, Derivation, Kind};

use crate::Error;

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "most are Rust's types of the same name")]
pub enum DType {
    /// One byte, where anything but zero is true.
    Bool,
    U8,
    I8,
    I16,
    I32,
    U32,
    I64,
    F16,
    BF16,
    F32,
    F64,
    /// `float8_e4m3fn`, which has no infinities.
    F8E4M3,
    F8E5M2,
}

impl DType {
    /// Every dtype.
    pub const ALL: [Self; 13] = {
        use DType::*;
        [Bool, U8, I8, I16, I32, U32, I64, F16, BF16, F32, F64, F8E4M3, F8E5M2]
    };

    /// The name in specs and messages, such as `f32`.
    pub const fn name(self) -> &'static str {
        self.info().name
    }

    /// The size of one element, in bytes.
    pub const fn size(self) -> usize {
        self.info().width as usize
    }

    /// Whether this is a floating-point dtype.
    pub const fn is_float(self) -> bool {
        matches!(self.info().kind, Kind::Float)
    }

    /// Whether this is a signed integer dtype.
    pub const fn is_signed_integer(self) -> bool {
        matches!(self.info().kind, Kind::Signed)
    }

    /// The dtype in which sums of this one are accumulated: `f32` for a narrower float, and otherwise the same.
    pub const fn accumulator(self) -> Self {
        self.derive(Derivation::Accumulator)
    }

    /// The dtype that `sum` and `cumsum` return: the same for a float, and otherwise `i64`.
    pub const fn sum_dtype(self) -> Self {
        self.derive(Derivation::Sum)
    }

    /// `f64` for a float, and otherwise `i64`.
    pub const fn widest(self) -> Self {
        self.derive(Derivation::Widest)
    }

    /// The variants are in the order of `opsmith_abi`'s table.
    pub(crate) const fn info(self) -> dtype::DType {
        dtype::ALL[self as usize]
    }

    const fn derive(self, derivation: Derivation) -> Self {
        Self::ALL[self.info().derive(derivation).index]
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let dtype = Self::ALL.into_iter().find(|dtype| dtype.name() == name);
        dtype.ok_or_else(|| Error::InvalidArgument { op: "parse", message: format!("unknown dtype {name:?}") })
    }
}

#[cfg(test)]
mod tests {
    use super::DType;

    #[test]
    fn variants_are_in_the_order_of_the_abi_table() {
        assert_eq!(DType::ALL.len(), opsmith_abi::dtype::ALL.len());
        for dtype in DType::ALL {
            assert_eq!(dtype.name(), format!("{dtype:?}").to_lowercase());
        }
    }
}
