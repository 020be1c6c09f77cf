//! The reduction operators of `scatter_reduce` and `segment_reduce`.

use crate::error::ensure;
use crate::{DType, Result, Scalar};

/// A reduction operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduce {
    /// The sum. Integers wrap. Narrow floats accumulate in `f32` and round once.
    Sum,
    /// The product. Integers wrap. Narrow floats accumulate in `f32` and round once.
    Prod,
    /// The arithmetic mean. Requires a float dtype.
    Mean,
    /// The minimum. NaN propagates.
    Min,
    /// The maximum. NaN propagates.
    Max,
}

/// The options of [`Tensor::scatter_reduce`](crate::Tensor::scatter_reduce). A plain [`Reduce`] converts into this,
/// with `include_self` set to `true`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reduction {
    /// The reduction operator.
    pub reduce: Reduce,
    /// Whether the reduction includes the destination element's original value. An element that receives no update
    /// keeps its value either way.
    pub include_self: bool,
}

impl Reduce {
    /// Returns a [`Reduction`] of the updates only, without the destination element's original value.
    pub fn excluding_self(self) -> Reduction {
        Reduction { reduce: self, include_self: false }
    }

    pub(super) fn identity(self, dtype: DType) -> Scalar {
        let (lowest, highest) = match dtype {
            DType::U8 => (0.into(), u8::MAX.into()),
            DType::U32 => (0.into(), u32::MAX.into()),
            DType::I32 => (i32::MIN.into(), i32::MAX.into()),
            DType::I64 => (i64::MIN.into(), i64::MAX.into()),
            _ => (f64::NEG_INFINITY.into(), f64::INFINITY.into()),
        };
        match self {
            Self::Sum | Self::Mean => 0.into(),
            Self::Prod => 1.into(),
            Self::Min => highest,
            Self::Max => lowest,
        }
    }
}

impl From<Reduce> for Reduction {
    fn from(reduce: Reduce) -> Self {
        Self { reduce, include_self: true }
    }
}

/// Returns `UnsupportedDType`, naming `argument`, unless `dtype` supports arithmetic.
pub(super) fn expect_number(op: &'static str, argument: &str, dtype: DType) -> Result<()> {
    use DType::{BF16, F16, F32, F64, I32, I64, U8, U32};
    let is_number = matches!(dtype, U8 | I32 | U32 | I64 | F16 | BF16 | F32 | F64);
    ensure!(
        is_number,
        UnsupportedDType,
        op,
        "`{argument}` has unsupported dtype {dtype}, expected one of u8, i32, u32, i64, f16, bf16, f32, f64"
    );
    Ok(())
}
