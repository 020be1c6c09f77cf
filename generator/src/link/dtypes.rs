//! What the intrinsics of a dtype see of it.

use opsmith_abi::Target;
use serde::Serialize;

use crate::dtype::{self, DType, Kind};
use crate::ir::{DTypeRef, Op, Representation, Variant};

#[derive(Clone, Debug, Serialize)]
pub struct DTypeContext {
    /// The alias in WGSL, and the prefix of its helpers.
    name: String,
    target: Target,
    representation: Representation,
    /// The format in memory.
    stored: Format,
    /// The format that hooks see: the compute dtype's for a value, and otherwise the stored one.
    compute: Format,
}

impl DTypeContext {
    pub fn new(op: &Op, variant: &Variant, dtype: DTypeRef, target: Target) -> Self {
        let (stored, representation) = (variant.dtype(dtype), op.decls.representation(dtype));
        let compute = if representation == Representation::Value { stored.to_compute_dtype() } else { stored };
        Self {
            name: op.decls.dtype_alias(dtype),
            target,
            representation,
            stored: stored.into(),
            compute: compute.into(),
        }
    }
}

/// The helper `{to}_from_{from}`.
#[derive(Debug, Serialize)]
pub struct Conversion {
    pub name: String,
    from: DTypeContext,
    to: DTypeContext,
}

impl Conversion {
    /// `None` if the kernel knows only the width of one of the dtypes.
    pub fn new(from: &DTypeContext, to: &DTypeContext) -> Option<Self> {
        let name = format!("{}_from_{}", to.name, from.name);
        [from, to].iter().all(|dtype| dtype.representation != Representation::Width).then(|| Self {
            name,
            from: from.clone(),
            to: to.clone(),
        })
    }
}

/// The bit patterns of a dtype, as WGSL literals. For an 8-byte dtype they describe the high word.
#[derive(Clone, Debug, Serialize)]
struct Format {
    #[serde(flatten)]
    dtype: DType,
    /// The WGSL type of its raw bits.
    raw: &'static str,
    sign: String,
    mask: String,
    /// The largest magnitude that is not a NaN.
    infinity: String,
    lowest: String,
    highest: String,
}

pub fn get_raw_type(dtype: DType) -> &'static str {
    if dtype.width == 8 { "vec2u" } else { "u32" }
}

impl From<DType> for Format {
    fn from(dtype: DType) -> Self {
        let format_hex = |bits: u32| format!("{bits:#x}u");
        let sign = 1_u32 << (dtype.width.min(4) * 8 - 1);
        let magnitude = sign - 1;
        let infinity = match dtype {
            dtype::F8E4M3 => magnitude - 1,
            _ => magnitude >> (dtype.mantissa % 32) << (dtype.mantissa % 32),
        };
        let (lowest, highest) = match dtype.kind {
            Kind::Bool => (0, 1),
            Kind::Unsigned => (0, sign | magnitude),
            Kind::Signed => (sign, magnitude),
            Kind::Float => (sign | infinity, infinity),
        };
        let [sign, mask, infinity, lowest, highest] =
            [sign, sign | magnitude, infinity, lowest, highest].map(format_hex);
        Self { dtype, raw: get_raw_type(dtype), sign, mask, infinity, lowest, highest }
    }
}
