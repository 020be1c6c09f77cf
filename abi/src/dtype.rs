//! The thirteen dtypes.

/// The category of a dtype.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "lowercase"))]
#[allow(missing_docs, reason = "the variants are what their names say")]
pub enum Kind {
    Bool,
    Unsigned,
    Signed,
    Float,
}

/// The properties of one dtype.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct DType {
    /// Its index in [`ALL`].
    pub index: usize,
    /// Its name in specs and messages.
    pub name: &'static str,
    /// Its category.
    pub kind: Kind,
    /// The size of an element, in bytes.
    pub width: u32,
    /// The stored mantissa bits of a float.
    pub mantissa: u32,
}

/// How one dtype is derived from another.
#[derive(Clone, Copy, Debug)]
pub enum Derivation {
    /// The dtype of a running sum: `f32` for a narrower float, so that it rounds only once, and otherwise the same.
    Accumulator,
    /// `f64` for a float, and otherwise `i64`.
    Widest,
    /// The dtype of a finished sum: the same for a float, and otherwise `i64`.
    Sum,
}

macro_rules! dtypes {
    ($($constant:ident = ($index:literal, $name:literal, $kind:ident, $width:literal, $mantissa:literal);)*) => {
        $(
            #[doc = concat!("`", $name, "`.")]
            pub const $constant: DType =
                DType { index: $index, name: $name, kind: Kind::$kind, width: $width, mantissa: $mantissa };
        )*
        /// Every dtype.
        pub const ALL: &[DType] = &[$($constant),*];
    };
}

dtypes! {
    BOOL = (0, "bool", Bool, 1, 0);
    U8 = (1, "u8", Unsigned, 1, 0);
    I8 = (2, "i8", Signed, 1, 0);
    I16 = (3, "i16", Signed, 2, 0);
    I32 = (4, "i32", Signed, 4, 0);
    U32 = (5, "u32", Unsigned, 4, 0);
    I64 = (6, "i64", Signed, 8, 0);
    F16 = (7, "f16", Float, 2, 10);
    BF16 = (8, "bf16", Float, 2, 7);
    F32 = (9, "f32", Float, 4, 23);
    F64 = (10, "f64", Float, 8, 52);
    F8E4M3 = (11, "f8e4m3", Float, 1, 3);
    F8E5M2 = (12, "f8e5m2", Float, 1, 2);
}

impl DType {
    /// Returns the dtype with this name.
    pub fn from_name(name: &str) -> Option<Self> {
        ALL.iter().copied().find(|dtype| dtype.name == name)
    }

    /// The dtype that a kernel computes in: for a dtype of fewer than 32 bits, the 32-bit one of the same kind.
    pub const fn to_compute_dtype(self) -> Self {
        match (self.kind, self.width) {
            (Kind::Bool, _) | (_, 4..) => self,
            (Kind::Unsigned, _) => U32,
            (Kind::Signed, _) => I32,
            (Kind::Float, _) => F32,
        }
    }

    /// Applies `derivation` to this dtype.
    pub const fn derive(self, derivation: Derivation) -> Self {
        match (derivation, self.kind) {
            (Derivation::Accumulator, Kind::Float) => self.to_compute_dtype(),
            (Derivation::Accumulator, _) | (Derivation::Sum, Kind::Float) => self,
            (Derivation::Widest, Kind::Float) => F64,
            (Derivation::Widest | Derivation::Sum, _) => I64,
        }
    }
}
