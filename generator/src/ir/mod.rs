//! An op after checking. This module imports no later stage.
//!
//! Later stages rely on these invariants, which `check` establishes:
//! - Every index into `vars`, `bindings`, `params` or `methods` is valid, and a derived variable follows its base.
//! - Every name is an unreserved identifier in both WGSL and Rust.
//! - The bindings satisfy the descriptor's `roles`. Except in a `custom` kernel, they are in the order of their
//!   [`BindingKind`](opsmith_abi::skeletons::BindingKind).
//! - Every required hook exists, and takes only arguments that its rule allows.
//! - The cursor has at most [`MAX_OPERANDS`](opsmith_abi::iteration::MAX_OPERANDS) operands.

mod declarations;
mod descriptor;
mod interface;
mod variant;

pub use declarations::Declarations;
pub use descriptor::*;
pub use interface::{Buffer, BufferOwner, FieldSource, ParamsField, compute_operand_set};
pub use opsmith_abi::Target;
pub use opsmith_abi::skeletons::IndexMapping;
pub use opsmith_abi::skeletons::scatter::Combine;
use serde::Serialize;
pub use variant::{Choice, Variant};

use crate::dtype::{self, DType, Derivation};
use crate::source::{Line, SourceSpan};
pub use crate::spec::{Skeleton, Tuning};

pub struct Op {
    pub name: String,
    /// The spec's path relative to the specs directory.
    pub spec_path: String,
    /// The span for errors that have no more precise location.
    pub span: SourceSpan,
    pub doc: String,
    pub skeleton: Skeleton,
    pub descriptor: &'static Descriptor,
    pub decls: Declarations,
    /// The launcher's arguments, in order.
    pub args: Vec<Arg>,
    pub checks: Vec<Rule>,
    /// The rule for the iteration shape. `None` means the broadcast shape of the inputs.
    pub shape: Option<Rule>,
    /// The indices of the `dim` params that the key `axes` lists.
    pub axes: Vec<usize>,
    /// The index of the scalar param that replaces a source element whose coordinates are out of bounds.
    pub fill: Option<usize>,
    pub combine: Combine,
    /// The dtype in which a `scatter` combines, if its destination can be a narrow float, which rounds per update.
    pub wide_destination: Option<DTypeRef>,
    pub tuning: Vec<(String, Tuning)>,
    pub code: Code,
    pub hooks: Vec<Hook>,
    pub methods: Vec<Method>,
    /// The message of the device error that a failed `ensure` reports.
    pub error_message: Option<String>,
    pub is_row_major: bool,
    pub has_portable: bool,
    pub bounds_checks: bool,
    pub examples: Vec<Example>,
}

impl Op {
    pub fn hook(&self, name: &str) -> Option<&Hook> {
        find_hook(&self.hooks, name)
    }

    /// The hook that returns coordinates in the indexed tensor.
    pub fn index_hook(&self) -> Option<&Hook> {
        self.descriptor.find_index_hook(&self.hooks).map(|index| &self.hooks[index])
    }

    /// Whether any hook has the argument `arg`.
    pub fn hooks_take(&self, arg: HookArg) -> bool {
        self.hooks.iter().any(|hook| hook.args.contains(&arg))
    }

    /// The tensor that a `remap`, `reduce` or `scan` reads from, or a `scatter` writes into.
    pub fn indexed(&self) -> Option<&Binding> {
        self.decls.find_indexed().filter(|_| !self.descriptor.is_custom())
    }

    /// The dtype of the buffer that the kernel gets for `binding`.
    pub fn bound_dtype(&self, binding: &Binding) -> DTypeRef {
        self.wide_destination.filter(|_| binding.role == Role::InOut).unwrap_or(binding.dtype)
    }

    pub fn get_vector_width(&self, variant: &Variant) -> u32 {
        (self.descriptor.get_vector_width)(self, variant)
    }

    /// Every dtype that the shader may need helpers for, possibly repeated.
    pub fn list_used_dtypes(&self) -> impl Iterator<Item = DTypeRef> {
        self.decls.list_dtypes().chain(self.wide_destination)
    }

    /// Whether `variant` has a portable shader. Standard WGSL has no `f64` and no 64-bit atomics.
    pub fn is_portable(&self, variant: &Variant) -> bool {
        let computes_f64 = |dtype: DTypeRef| {
            self.decls.representation(dtype) == Representation::Value && variant.dtype(dtype) == dtype::F64
        };
        let needs_wide_atomics = self.combine != Combine::Replace
            && self.indexed().is_some_and(|destination| variant.dtype(destination.dtype).width == 8);
        self.has_portable && !needs_wide_atomics && !self.list_used_dtypes().any(computes_f64)
    }

    /// Whether the op's method writes to a tensor that the caller passes.
    pub fn writes_in_place(&self) -> bool {
        self.indexed().is_some_and(|binding| binding.role == Role::InOut)
    }
}

/// The name prefix of a guard hook: `reads_NAME` returns whether an output element needs the input `NAME`.
pub const GUARD_PREFIX: &str = "reads_";

impl Tuning {
    pub fn for_target(self, target: Target) -> u32 {
        match (self, target) {
            (Self::AllTargets(value), _) | (Self::PerTarget { portable: value, .. }, Target::Portable) => value,
            (Self::PerTarget { portable, native, .. }, Target::Native) => native.unwrap_or(portable),
            (Self::PerTarget { portable, native, cuda }, Target::Cuda) => cuda.or(native).unwrap_or(portable),
        }
    }
}

/// One axis of the dtype matrix.
pub struct DTypeVar {
    pub name: String,
    pub members: Vec<DType>,
    pub representation: Representation,
    /// With [`Representation::Width`], the members that get a separate variant. The others share one per width.
    pub named: Vec<DType>,
    /// The index of the base variable and the derivation from it. A derived variable adds no axis to the matrix.
    pub derived: Option<(usize, Derivation)>,
}

/// How an element is represented in WGSL: the value of the key `as`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Representation {
    Value,
    Bits,
    Width,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DTypeRef {
    Var(usize),
    Fixed(DType),
}

pub struct Binding {
    pub name: String,
    pub role: Role,
    pub dtype: DTypeRef,
    pub mapping: IndexMapping,
    pub accepts_scalar: bool,
    pub strided: bool,
    /// For a list binding, the maximum number of tensors in one launch.
    pub list: Option<Tuning>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    In,
    /// The first input of a `remap`, `reduce` or `scan`.
    Source,
    Out,
    InOut,
    Atomic,
    Counts,
}

impl Role {
    pub fn is_read_only(self) -> bool {
        matches!(self, Self::In | Self::Source)
    }

    /// Whether a skeleton accesses a binding with this role by coordinates.
    pub fn is_indexed(self) -> bool {
        matches!(self, Self::Source | Self::InOut)
    }
}

pub struct Param {
    pub name: String,
    pub ty: ParamType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParamType {
    U32,
    I32,
    U64,
    F32,
    Bool,
    Vec4,
    /// An array of `vec4u`.
    Array(u32),
    Scalar(DTypeRef),
    Dim,
    Shape,
    DType(usize),
}

impl ParamType {
    /// The type of the param's field in the params struct, or `None` if only the launcher uses the param.
    pub fn wgsl_type(self) -> Option<String> {
        Some(match self {
            Self::U32 | Self::Bool => "u32".into(),
            Self::I32 => "i32".into(),
            Self::F32 => "f32".into(),
            Self::Vec4 => "vec4u".into(),
            Self::Array(len) => format!("array<vec4u, {len}>"),
            Self::U64 | Self::Scalar(_) => "vec2u".into(),
            Self::Dim | Self::Shape | Self::DType(_) => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arg {
    Tensor(usize),
    Param(usize),
    /// A literal in a rule.
    Number(u32),
}

/// A check or a shape rule.
pub struct Rule {
    /// A name in `opsmith::kernel::rules`, or the path of a user's function.
    pub function: String,
    pub is_builtin: bool,
    pub args: Vec<Arg>,
}

/// The spec's WGSL. Hooks are plain text; a custom kernel is a tera template.
pub struct Code {
    pub lines: Vec<Line>,
    pub span: SourceSpan,
}

pub struct Hook {
    pub name: String,
    pub args: Vec<HookArg>,
    pub returns: String,
    pub span: SourceSpan,
}

pub fn find_hook<'a>(hooks: &'a [Hook], name: &str) -> Option<&'a Hook> {
    hooks.iter().find(|hook| hook.name == name)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookArg {
    Named(Arg),
    /// The coordinates along the op's axes.
    At,
    /// The indexed tensor's sizes along those axes.
    Size,
    /// The row-major position in the iteration shape.
    Position,
    Current,
    Update,
    Total,
}

/// A generated method that calls the kernel.
pub struct Method {
    pub name: String,
    pub doc: String,
    /// The arguments that its caller does not pass.
    pub fixed: Vec<(Arg, Fixed)>,
}

impl Method {
    pub fn get_fixed(&self, arg: Arg) -> Option<&Fixed> {
        self.fixed.iter().find(|(fixed, _)| *fixed == arg).map(|(_, value)| value)
    }
}

#[derive(Clone)]
pub enum Fixed {
    Value(ExampleValue),
    /// The same tensor as the first argument.
    Receiver,
}

pub struct Example {
    /// The index of the method whose fixed arguments the example uses.
    pub method: Option<usize>,
    /// One for each dtype variable.
    pub dtypes: Vec<DType>,
    /// One for each launcher argument.
    pub args: Vec<ExampleValue>,
    pub outputs: Vec<ExampleValue>,
}

impl Example {
    pub fn dtype(&self, dtype: DTypeRef) -> DType {
        match dtype {
            DTypeRef::Var(var) => self.dtypes[var],
            DTypeRef::Fixed(dtype) => dtype,
        }
    }
}

#[derive(Clone, Default)]
pub struct ExampleValue {
    pub shape: Vec<usize>,
    pub numbers: Vec<Number>,
}

#[derive(Clone, Copy)]
pub enum Number {
    Bool(bool),
    Int(i64),
    Float(f64),
}
