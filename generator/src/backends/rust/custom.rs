//! The context of the launcher template for a `custom` kernel.

use heck::ToUpperCamelCase;
use indexmap::IndexSet;
use serde::Serialize;

use super::table::{LauncherScope, Table};
use super::{disable_doctests, format_doc_attributes, format_dtype_expression, format_param_type};
use crate::compile::Kernel;
use crate::ir::{self, Op, Target, Tuning};

const SCOPE: LauncherScope = LauncherScope { argument_prefix: "args.", call: "self.call", dtypes: "self.dtypes" };

#[derive(Serialize)]
pub struct Context {
    #[serde(flatten)]
    table: Table,
    doc: String,
    has_bounds_checks: bool,
    lengths_field: Option<&'static str>,
    entries: Vec<Entry>,
    args: Vec<Argument>,
    /// The names of the arguments that select the dtypes.
    dtype_parameters: Vec<String>,
    constants: Vec<Constant>,
    bindings: Vec<Binding>,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    /// The name of its variant in the enum `Entry`.
    variant: String,
}

#[derive(Serialize)]
struct Argument {
    name: String,
    ty: String,
}

#[derive(Serialize)]
struct Constant {
    name: String,
    getter: String,
    values: [u32; 3],
}

#[derive(Serialize)]
struct Binding {
    name: String,
    dtype: String,
    /// The expression of type `kernel::Argument`.
    argument: String,
}

impl Context {
    pub fn new(op: &Op, kernels: &[Kernel]) -> Self {
        let shaders = kernels.iter().flat_map(|kernel| &kernel.shaders);
        let entry_names = shaders.flat_map(|shader| &shader.info.entry_points).map(|entry| entry.name.as_str());
        let entry_names = Vec::from_iter(entry_names.collect::<IndexSet<_>>());
        let entries =
            entry_names.iter().map(|&name| Entry { name: name.to_owned(), variant: name.to_upper_camel_case() });
        let tensors = op
            .decls
            .bindings
            .iter()
            .map(|binding| Argument { name: binding.name.clone(), ty: get_tensor_type(binding).into() });
        let params = op.decls.params.iter().filter(|param| param.ty.wgsl_type().is_some());
        let params = params.map(|param| Argument { name: param.name.clone(), ty: format_param_type(param.ty) });
        let tuning = op.tuning.iter().map(|(name, tuning)| describe_constant(name, name.clone(), *tuning));
        let lists = op.decls.bindings.iter().filter_map(|binding| {
            Some(describe_constant(&binding.name, format!("max_{}", binding.name), binding.list?))
        });
        Self {
            table: Table::new(op, kernels, &entry_names, &SCOPE),
            doc: format_doc_attributes(&disable_doctests(&op.doc)),
            has_bounds_checks: op.bounds_checks,
            lengths_field: op.count_length_vectors().map(|_| opsmith_abi::skeletons::custom::LENGTHS_FIELD),
            entries: entries.collect(),
            args: tensors.chain(params).collect(),
            dtype_parameters: op
                .decls
                .vars
                .iter()
                .filter(|var| var.derived.is_none())
                .map(|var| format!("dtype_{}", var.name.to_lowercase()))
                .collect(),
            constants: tuning.chain(lists).collect(),
            bindings: op.decls.bindings.iter().map(|binding| describe_binding(op, binding)).collect(),
        }
    }
}

fn describe_constant(name: &str, getter: String, tuning: Tuning) -> Constant {
    Constant { name: name.to_owned(), getter, values: Target::ALL.map(|target| tuning.for_target(target)) }
}

fn get_tensor_type(binding: &ir::Binding) -> &'static str {
    match binding {
        ir::Binding { list: Some(_), .. } => "&'a [&'a opsmith::Tensor]",
        _ if binding.role.is_read_only() => "&'a opsmith::Tensor",
        _ => "&'a mut opsmith::Tensor",
    }
}

fn describe_binding(op: &Op, binding: &ir::Binding) -> Binding {
    let name = &binding.name;
    let argument = match binding {
        ir::Binding { list: Some(_), strided, .. } => {
            format!("List {{ tensors: args.{name}, max_len: self.max_{name}(), is_strided: {strided} }}")
        }
        ir::Binding { strided: true, .. } => format!("Strided(args.{name})"),
        _ if binding.role.is_read_only() => format!("Dense(args.{name})"),
        _ => format!("Written(args.{name})"),
    };
    Binding {
        name: name.clone(),
        dtype: format_dtype_expression(op, binding.dtype, "self.dtypes"),
        argument: format!("kernel::Argument::{argument}"),
    }
}
