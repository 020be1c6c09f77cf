//! Scalar values on the host, and their encoding in each dtype.

use std::fmt;

use half::{bf16, f16};

use crate::core::minifloat::{self, Minifloat};
use crate::{DType, Error, Result, Tensor};

/// A host value that can represent an element of any dtype exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the variant names are self-explanatory")]
pub enum Scalar {
    Bool(bool),
    Int(i64),
    Float(f64),
}

/// An operand of an op: a tensor, or a scalar that is treated as a tensor of rank 0.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the variant names are self-explanatory")]
pub enum Operand<'a> {
    Tensor(&'a Tensor),
    Scalar(Scalar),
}

/// An argument that can be either a tensor or a scalar.
pub trait AsOperand {
    /// Returns this value as an [`Operand`].
    fn as_operand(&self) -> Operand<'_>;
}

impl AsOperand for Tensor {
    fn as_operand(&self) -> Operand<'_> {
        Operand::Tensor(self)
    }
}

impl AsOperand for Operand<'_> {
    fn as_operand(&self) -> Operand<'_> {
        *self
    }
}

impl AsOperand for Scalar {
    fn as_operand(&self) -> Operand<'_> {
        Operand::Scalar(*self)
    }
}

impl<T: AsOperand> AsOperand for &T {
    fn as_operand(&self) -> Operand<'_> {
        T::as_operand(self)
    }
}

impl<'a> From<&'a Tensor> for Operand<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

macro_rules! impl_scalar_conversions {
    ($($variant:ident: $($ty:ty),*;)*) => {$($(
        impl From<$ty> for Scalar {
            fn from(value: $ty) -> Self {
                Self::$variant(value.into())
            }
        }

        impl AsOperand for $ty {
            fn as_operand(&self) -> Operand<'_> {
                Operand::Scalar((*self).into())
            }
        }
    )*)*};
}

impl_scalar_conversions! {
    Bool: bool;
    Int: u8, i8, u16, i16, u32, i32, i64;
    Float: f16, bf16, f32, f64;
}

fn get_minifloat_format(dtype: DType) -> Option<Minifloat> {
    match dtype {
        DType::F16 => Some(minifloat::F16),
        DType::BF16 => Some(minifloat::BF16),
        DType::F8E4M3 => Some(minifloat::E4M3),
        DType::F8E5M2 => Some(minifloat::E5M2),
        _ => None,
    }
}

impl Scalar {
    /// Converts to the nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Bool(flag) => f64::from(u8::from(flag)),
            Self::Int(int) => int as f64,
            Self::Float(float) => float,
        }
    }

    /// Returns the default dtype of this value, which is used when all operands are scalars.
    pub(crate) fn default_dtype(self) -> DType {
        match self {
            Self::Bool(_) => DType::Bool,
            Self::Int(_) => DType::I64,
            Self::Float(_) => DType::F32,
        }
    }

    /// Returns the bits of this value in `dtype`. Floats are rounded once. Fails if `dtype` is an integer dtype that
    /// cannot represent the value exactly.
    pub(crate) fn encode(self, op: &'static str, argument: &str, dtype: DType) -> Result<u64> {
        let bits = match (dtype, get_minifloat_format(dtype)) {
            (DType::Bool, _) => Some(u64::from(self.to_f64() != 0.0)),
            (DType::F64, _) => Some(self.to_f64().to_bits()),
            (DType::F32, _) => Some((self.to_f64_round_to_odd() as f32).to_bits().into()),
            (_, Some(format)) => Some(format.encode(self.to_f64_round_to_odd()).into()),
            _ => self.to_exact_i64().and_then(|int| {
                let bits = int as u64 & (u64::MAX >> (64 - 8 * dtype.size()));
                (Self::decode(bits, dtype) == Self::Int(int)).then_some(bits)
            }),
        };
        bits.ok_or_else(|| Error::InvalidArgument {
            op,
            message: format!("`{argument}` ({self}) is not representable as {dtype}"),
        })
    }

    /// Decodes the `bits` of a `dtype` value. `bits` must be zero above the width of `dtype`.
    pub(crate) fn decode(bits: u64, dtype: DType) -> Self {
        let unused_bits = 64 - 8 * dtype.size();
        match (dtype, get_minifloat_format(dtype)) {
            (DType::Bool, _) => Self::Bool(bits != 0),
            (DType::F64, _) => Self::Float(f64::from_bits(bits)),
            (DType::F32, _) => Self::Float(f32::from_bits(bits as u32).into()),
            (_, Some(format)) => Self::Float(format.decode(bits as u16)),
            _ if dtype.is_signed_integer() => Self::Int((bits as i64) << unused_bits >> unused_bits),
            _ => Self::Int(bits as i64),
        }
    }

    pub(crate) fn saturates_in(self, dtype: DType) -> bool {
        get_minifloat_format(dtype).is_some_and(|format| format.saturates_at(self.to_f64()))
    }

    fn to_exact_i64(self) -> Option<i64> {
        match self {
            Self::Bool(flag) => Some(flag.into()),
            Self::Int(int) => Some(int),
            Self::Float(float) => i64::try_from(float as i128).ok().filter(|&int| int as f64 == float),
        }
    }

    /// Converts to `f64`, with round-to-odd for integers wider than 53 bits. This avoids a double rounding error when
    /// the result is rounded to a narrower float.
    fn to_f64_round_to_odd(self) -> f64 {
        match self {
            Self::Int(int) if int.unsigned_abs() >> 53 != 0 => {
                (int >> 11 | i64::from(int & 0x7ff != 0)) as f64 * 2048.0
            }
            _ => self.to_f64(),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(flag) => fmt::Display::fmt(flag, f),
            Self::Int(int) => fmt::Display::fmt(int, f),
            Self::Float(float) => fmt::Debug::fmt(float, f),
        }
    }
}
