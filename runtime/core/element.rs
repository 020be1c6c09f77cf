//! The Rust types that tensors are uploaded from and read into.

use bytemuck::{NoUninit, Pod, Zeroable};
use half::{bf16, f16};

use super::minifloat;
use crate::DType;

mod sealed {
    pub trait Sealed {
        /// A type of the same size for which every bit pattern is valid.
        type Raw: bytemuck::Pod;

        fn from_raw(raw: Self::Raw) -> Self;
    }
}

/// A Rust type that corresponds to one [`DType`].
pub trait Element: NoUninit + sealed::Sealed {
    /// The corresponding dtype.
    const DTYPE: DType;
}

impl sealed::Sealed for bool {
    type Raw = u8;

    fn from_raw(raw: u8) -> Self {
        raw != 0
    }
}

impl Element for bool {
    const DTYPE: DType = DType::Bool;
}

macro_rules! impl_pod_elements {
    ($($ty:ty => $dtype:ident),*) => {$(
        impl sealed::Sealed for $ty {
            type Raw = Self;

            fn from_raw(raw: Self) -> Self {
                raw
            }
        }

        impl Element for $ty {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

impl_pod_elements!(u8 => U8, i8 => I8, i16 => I16, i32 => I32, u32 => U32, i64 => I64);
impl_pod_elements!(f16 => F16, bf16 => BF16, f32 => F32, f64 => F64, F8E4M3 => F8E4M3, F8E5M2 => F8E5M2);

macro_rules! define_float8 {
    ($name:ident, $format:expr) => {
        #[doc = concat!("The bit pattern of one [`DType::", stringify!($name), "`] value.")]
        #[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name(pub u8);

        impl $name {
            /// Converts `value`, rounding to nearest even. Finite values outside the representable range saturate.
            pub fn from_f32(value: f32) -> Self {
                Self($format.encode(value.into()) as u8)
            }

            /// Converts to `f32` exactly.
            pub fn to_f32(self) -> f32 {
                $format.decode(self.0.into()) as f32
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }
    };
}

define_float8!(F8E4M3, minifloat::E4M3);
define_float8!(F8E5M2, minifloat::E5M2);
