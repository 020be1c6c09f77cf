//! Structs that have one layout in Rust, WGSL and CUDA, with the reflection data from which their WGSL is emitted.
//!
//! Padding is explicit, in fields named `unused`, because wgpu's OpenGL back end ignores `@size`.

/// The description of a params struct.
#[derive(Debug)]
pub struct StructInfo {
    /// Its name in Rust and WGSL.
    pub name: &'static str,
    /// Its size in bytes.
    pub size: usize,
    /// In the order of their offsets.
    pub fields: &'static [FieldInfo],
}

/// One field of a params struct.
#[derive(Debug)]
pub struct FieldInfo {
    /// Its name in Rust and WGSL.
    pub name: &'static str,
    /// Its rustdoc.
    pub doc: &'static str,
    /// In bytes, from the start of the struct.
    pub offset: usize,
    /// Its type.
    pub ty: TypeInfo,
}

/// The type of a field.
#[derive(Clone, Copy, Debug)]
pub enum TypeInfo {
    /// A type that WGSL or the generator defines, by its name.
    Named(&'static str),
    /// Another params struct.
    Struct(&'static StructInfo),
    /// An array of that many params structs.
    Array(&'static StructInfo, usize),
}

/// A type that a params struct can hold.
pub trait Reflect: bytemuck::Pod {
    /// Its description.
    const TYPE: TypeInfo;
}

/// A params struct.
pub trait ReflectStruct: bytemuck::Pod {
    /// Its description.
    const INFO: &'static StructInfo;
}

impl Reflect for u32 {
    const TYPE: TypeInfo = TypeInfo::Named("u32");
}

impl Reflect for [u32; 2] {
    const TYPE: TypeInfo = TypeInfo::Named("vec2u");
}

impl<T: ReflectStruct, const N: usize> Reflect for [T; N] {
    const TYPE: TypeInfo = TypeInfo::Array(T::INFO, N);
}

/// Defines a `repr(C)` struct whose default is all zeros, and its [`StructInfo`].
macro_rules! params_struct {
    ($(#[$meta:meta])* $name:ident { $($(#[doc = $doc:literal])* $visibility:vis $field:ident: $ty:ty,)* }) => {
        $(#[$meta])*
        #[repr(C)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
        pub struct $name {
            $($(#[doc = $doc])* $visibility $field: $ty,)*
        }

        impl $crate::params::ReflectStruct for $name {
            const INFO: &'static $crate::params::StructInfo = &$crate::params::StructInfo {
                name: stringify!($name),
                size: size_of::<$name>(),
                fields: &[$($crate::params::FieldInfo {
                    name: stringify!($field),
                    doc: concat!($($doc),*).trim_ascii(),
                    offset: std::mem::offset_of!($name, $field),
                    ty: <$ty as $crate::params::Reflect>::TYPE,
                }),*],
            };
        }

        impl $crate::params::Reflect for $name {
            const TYPE: $crate::params::TypeInfo =
                $crate::params::TypeInfo::Struct(<$name as $crate::params::ReflectStruct>::INFO);
        }
    };
}

pub(crate) use params_struct;

params_struct! {
    /// A divisor by which a kernel divides with one multiplication: `n / value == (mulhi(n, magic) + n) >> shift`.
    Divisor {
        /// The divisor, from 1 to 2^31.
        pub value: u32,
        /// `((2^shift - value) * 2^32) / value + 1`, rounded down.
        magic: u32,
        /// `log2(value)`, rounded up.
        shift: u32,
        unused: u32,
    }
}

impl Divisor {
    /// Granlund and Montgomery's round-up method. `value` must be from 1 to 2^31, and dividends must be below 2^31.
    #[inline]
    pub fn new(value: usize) -> Self {
        let (value, shift) = (value as u64, (value as u64).next_power_of_two().ilog2());
        let magic = (((1 << shift) - value) << 32) / value + 1;
        Self { value: value as u32, magic: magic as u32, shift, unused: 0 }
    }

    /// Returns the divisor `value` as a `vec4u` param of a `custom` kernel.
    #[inline]
    pub fn words(value: usize) -> [u32; 4] {
        bytemuck::cast(Self::new(value))
    }
}

#[cfg(test)]
mod tests {
    use super::Divisor;

    #[test]
    fn divisor_gives_exact_quotients_below_2_to_the_31() {
        for value in [1_u32, 2, 3, 7, 641, 65_535, 65_537, (1 << 31) - 1, 1 << 31] {
            let Divisor { magic, shift, .. } = Divisor::new(value as usize);
            for dividend in [0, 1, value - 1, value.min(i32::MAX as u32), 1 << 30, i32::MAX as u32] {
                let high_word = ((u64::from(dividend) * u64::from(magic)) >> 32) as u32;
                assert_eq!((high_word + dividend) >> shift, dividend / value, "{dividend} / {value}");
            }
        }
    }
}
