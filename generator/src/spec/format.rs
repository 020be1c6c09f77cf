//! The spec format, as written in TOML. Its doc comments become the JSON Schema's descriptions and the CLI help.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Spanned;

pub type Table<T> = IndexMap<Spanned<String>, Spanned<T>>;
pub type List = Spanned<Vec<Spanned<String>>>;

/// `opsmith.toml`, at the root of a specs directory.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    pub methods: Methods,
}

/// How ops become methods of `Tensor`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Methods {
    #[default]
    Trait,
    /// Inherent methods, which only the crate that defines `Tensor` can declare.
    Inherent,
}

/// The spec of one op.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    /// The method's documentation.
    pub doc: String,
    /// The kernel structure that calls the op's WGSL functions.
    #[schemars(with = "Skeleton")]
    pub skeleton: Spanned<Skeleton>,
    /// The op's WGSL. Without this key or `wgsl_file`, it is read from the `.wgsl` file with the spec's name.
    #[schemars(with = "Option<String>")]
    pub wgsl: Option<Spanned<String>>,
    /// The path of the op's WGSL file, relative to the spec's directory.
    #[schemars(with = "Option<String>")]
    pub wgsl_file: Option<Spanned<String>>,
    /// The order of the method's arguments. The first becomes `self`.
    #[schemars(with = "Option<Vec<String>>")]
    pub args: Option<List>,
    /// Preconditions on the arguments, such as `same_shape(a, b)`.
    #[schemars(with = "Option<Vec<String>>")]
    pub checks: Option<List>,
    /// The rule for the iteration shape, such as `like(a)`.
    #[schemars(with = "Option<String>")]
    pub shape: Option<Spanned<String>>,
    /// The `dim` params along which the op indexes.
    #[schemars(with = "Option<Vec<String>>")]
    pub axes: Option<List>,
    /// In a `remap`, the `scalar` param that replaces a source element whose coordinates are out of bounds.
    #[schemars(with = "Option<String>")]
    pub fill: Option<Spanned<String>>,
    /// How a `scatter` combines an update with its destination element.
    #[schemars(with = "Option<BuiltinCombine>")]
    pub combine: Option<Spanned<BuiltinCombine>>,
    /// Whether the op is a method of `Tensor`.
    #[schemars(with = "Option<bool>")]
    pub method: Option<Spanned<bool>>,
    /// Arguments that callers do not pass: a param is set to a value, and an input to the name of the first argument.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, serde_json::Value>", skip_serializing)]
    pub fixed: Table<toml::Value>,
    /// Several methods that share the kernel, instead of one method with the spec's name.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Method>", skip_serializing)]
    pub methods: Table<Method>,
    /// In a `map` or `reduce`, the error message for a failed call of `ensure`.
    #[schemars(with = "Option<String>")]
    pub invalid: Option<Spanned<String>>,
    /// Whether a `map` always returns row-major outputs, regardless of the memory layout of its inputs.
    #[schemars(with = "Option<bool>")]
    pub row_major: Option<Spanned<bool>>,
    /// Whether a `custom` kernel's memory accesses are bounds-checked. If not, launching it is `unsafe`.
    #[schemars(with = "Option<bool>")]
    pub bounds_checks: Option<Spanned<bool>>,
    /// Whether a `custom` kernel has a portable shader.
    #[schemars(with = "Option<bool>")]
    pub portable: Option<Spanned<bool>>,
    /// Dtype variables. Each combination of their dtypes is a variant.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, DTypes>", skip_serializing)]
    pub dtypes: Table<DTypes>,
    /// The tensors that the kernel reads and writes.
    #[schemars(with = "BTreeMap<String, Binding>")]
    pub bindings: Spanned<Table<Binding>>,
    /// The arguments that are not tensors, each with its type.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>", skip_serializing)]
    pub params: Table<String>,
    /// Compile-time constants, which may differ by target.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Tuning>", skip_serializing)]
    pub tuning: Table<Tuning>,
    /// Example arguments and expected outputs, which become tests.
    #[serde(default)]
    #[schemars(with = "Vec<BTreeMap<String, serde_json::Value>>", skip_serializing)]
    pub example: Vec<Spanned<Table<toml::Value>>>,
}

/// One of the methods that share a kernel.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Method {
    /// The method's documentation. The spec's `doc` is appended to it.
    pub doc: String,
    /// The arguments that this method fixes, in addition to the spec's `fixed`.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, serde_json::Value>", skip_serializing)]
    pub fixed: Table<toml::Value>,
}

/// The structure of an op's kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Skeleton {
    /// Computes each output element from the broadcast inputs.
    Map,
    /// Reads each output element from computed coordinates of the source (gather).
    Remap,
    /// Writes each update to computed coordinates of the destination.
    Scatter,
    /// Reduces along one dim.
    Reduce,
    /// Reduces along one dim, then computes each output element from the result.
    Row,
    /// Computes an inclusive prefix scan along one dim.
    Scan,
    /// Selects the elements that satisfy a predicate (stream compaction).
    Compact,
    /// The spec defines the entire kernel, including its entry points.
    Custom,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BuiltinCombine {
    Add,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[serde(
    expecting = "expected a dtype, a dtype set, an array of them, `{ set = .., as = .., named = .. }`, `{ accumulator = .. }`, `{ sum = .. }` or `{ widest = .. }`"
)]
pub enum DTypes {
    Plain(Names),
    Detailed {
        set: Names,
        #[serde(default, rename = "as")]
        representation: Option<String>,
        #[serde(default)]
        named: Vec<String>,
    },
    Accumulator {
        accumulator: String,
        #[serde(default, rename = "as")]
        representation: Option<String>,
    },
    Sum {
        sum: String,
    },
    Widest {
        widest: String,
    },
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Names {
    One(String),
    Many(Vec<String>),
}

impl Names {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Many(names) => names,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    #[serde(rename = "in")]
    pub input: Option<String>,
    pub out: Option<String>,
    pub inout: Option<String>,
    pub atomic: Option<String>,
    pub counts: Option<String>,
    pub fit: Option<Fit>,
    pub scalar: Option<bool>,
    pub strided: Option<bool>,
    pub list: Option<Tuning>,
}

/// How an input maps onto the iteration shape.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Fit {
    #[default]
    Broadcast,
    Along,
    Crop,
    Tuples,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "expected a non-negative integer, or `{ portable = .., native = .., cuda = .. }`")]
pub enum Tuning {
    AllTargets(u32),
    PerTarget { portable: u32, native: Option<u32>, cuda: Option<u32> },
}
