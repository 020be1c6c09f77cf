//! The named sets of dtypes that a spec may use.

pub use opsmith_abi::dtype::*;

pub const INDEX: &[DType] = &[I32, U32, I64];

pub const SETS: &[(&str, &[DType])] = &[
    ("any", ALL),
    ("number", &[U8, I32, U32, I64, F16, BF16, F32, F64]),
    ("float", &[F16, BF16, F32, F64]),
    ("integer", &[U8, I8, I16, I32, U32, I64]),
    ("index", INDEX),
];

/// The dtypes that `name` denotes, as the name of a set or of a single dtype.
pub fn resolve_set(name: &str) -> Option<Vec<DType>> {
    let set = SETS.iter().find(|(set, _)| *set == name).map(|(_, members)| members.to_vec());
    set.or_else(|| DType::from_name(name).map(|dtype| vec![dtype]))
}

pub fn list_known_names() -> impl Iterator<Item = &'static str> {
    ALL.iter().map(|dtype| dtype.name).chain(SETS.iter().map(|(name, _)| *name))
}
