//! Describes the generated shaders, for tools and for runtimes other than opsmith's.

use indexmap::IndexMap;
use opsmith_abi::Requirements;
use opsmith_abi::skeletons::{BindingKind, GridRule, IndexMapping};
use serde::Serialize;
use serde_json::{Value, json};

use crate::compile::{Kernel, Shader};
use crate::dtype::{self, DType};
use crate::ir::{Arg, Buffer, BufferOwner, DTypeRef, Fixed, Method, Number, Op, ParamType, Skeleton, Target};
use crate::skeletons;
use crate::validate::{EntryPoint, Field};

const VERSION: u32 = 2;

/// Every op of a specs directory. It serializes to what `opsmith manifest` prints.
#[derive(Serialize)]
#[non_exhaustive]
pub struct Manifest {
    /// Increases when a field changes its meaning or is removed.
    pub version: u32,
    /// The size of every buffer must be a multiple of this.
    buffer_padding_bytes: usize,
    /// For each skeleton, its entry points by name.
    skeletons: IndexMap<&'static str, IndexMap<&'static str, EntryPointContract>>,
    /// In the order of their names.
    pub ops: Vec<OpEntry>,
}

#[derive(Serialize)]
struct EntryPointContract {
    doc: &'static str,
    precondition: &'static str,
}

/// One op.
#[derive(Serialize)]
#[non_exhaustive]
pub struct OpEntry {
    /// The stem of its spec's file.
    pub name: String,
    /// Its skeleton.
    pub skeleton: Skeleton,
    /// The methods that launch it.
    pub methods: Vec<String>,
    /// For each dtype variable or fixed dtype: the arguments that have it, and the dtypes that it can be.
    #[serde(skip)]
    dtype_groups: Vec<(Vec<String>, Vec<DType>)>,
    /// The members of each dtype variable that a caller chooses.
    pub dtypes: IndexMap<String, Vec<&'static str>>,
    /// The `dim` params along which it indexes.
    axes: Vec<String>,
    /// The type of each of the spec's params that has a field, as the spec writes it, by the name of that field.
    param_types: IndexMap<String, String>,
    /// For each method that has any, the params that its callers do not pass.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    fixed: IndexMap<String, IndexMap<String, Value>>,
    /// What a failed `ensure` means.
    #[serde(skip_serializing_if = "Option::is_none")]
    error_message: Option<String>,
    params_bytes: u32,
    params: Vec<Field>,
    /// Its kernels.
    pub variants: Vec<VariantEntry>,
}

/// The kernel for one cell of the dtype matrix.
#[derive(Serialize)]
#[non_exhaustive]
pub struct VariantEntry {
    /// The stem of its files.
    pub name: String,
    /// The dtypes that it serves, for each variable.
    pub dtypes: IndexMap<String, Vec<&'static str>>,
    vector_width: u32,
    /// Its shaders. If there is no native one, the portable one serves that target too.
    pub shaders: Vec<ShaderEntry>,
}

/// One generated file.
#[derive(Serialize)]
#[non_exhaustive]
pub struct ShaderEntry {
    /// What it runs on.
    pub target: Target,
    /// Its path in the output directory.
    pub path: String,
    buffers: Vec<BufferEntry>,
    entry_points: Vec<EntryPointEntry>,
    requirements: Requirements,
    needs_bounds_checks: bool,
    has_loops: bool,
}

#[derive(Serialize)]
struct BufferEntry {
    name: String,
    /// In group 0, where binding 0 is the params.
    binding: u32,
    /// The number of tensors of a list, and otherwise 1.
    count: u32,
    writable: bool,
    #[serde(flatten)]
    kind: BufferKind,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum BufferKind {
    Indexed { dtype: String },
    Input { dtype: String, fit: IndexMapping },
    Output { dtype: String },
    Scratch { doc: &'static str },
    Errors,
}

#[derive(Serialize)]
struct EntryPointEntry {
    #[serde(flatten)]
    reflection: EntryPoint,
    /// `None` for a `custom` kernel.
    grid: Option<Grid>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Grid {
    PositionsPerWorkgroup(usize),
    Formula(&'static str),
}

impl Manifest {
    pub(crate) fn new(ops: Vec<OpEntry>) -> Self {
        let skeletons = skeletons::list_descriptors().map(|descriptor| {
            let entry_points = descriptor.abi.entry_points.iter();
            let contracts = entry_points
                .map(|entry| (entry.name, EntryPointContract { doc: entry.doc, precondition: entry.precondition }));
            (descriptor.abi.name, contracts.collect())
        });
        Self {
            version: VERSION,
            buffer_padding_bytes: opsmith_abi::BUFFER_PADDING_BYTES,
            skeletons: skeletons.collect(),
            ops,
        }
    }

    /// A Markdown table of the dtypes that each method takes for each of its arguments.
    pub fn dtype_table(&self) -> String {
        let format_row = |cells: Vec<&str>| format!("| {} |\n", cells.join(" | "));
        let quote = |names: &[String]| format!("`{}`", names.join("`, `"));
        let headings = ["Op", "Arguments"].into_iter().chain(dtype::ALL.iter().map(|dtype| dtype.name));
        let mut table = format_row(headings.collect());
        table += &format_row(["---"; 2].into_iter().chain(dtype::ALL.iter().map(|_| ":-:")).collect());
        for op in self.ops.iter().filter(|op| !op.methods.is_empty()) {
            for (names, members) in &op.dtype_groups {
                let cells = dtype::ALL.iter().map(|dtype| if members.contains(dtype) { "✓" } else { "" });
                let (methods, arguments) = (quote(&op.methods), quote(names));
                table += &format_row([methods.as_str(), arguments.as_str()].into_iter().chain(cells).collect());
            }
        }
        table
    }
}

impl OpEntry {
    pub(crate) fn new(op: &Op, kernels: &[Kernel<'_>]) -> Self {
        let chosen_vars = op.decls.vars.iter().filter(|var| var.derived.is_none());
        Self {
            name: op.name.clone(),
            skeleton: op.skeleton,
            methods: op.methods.iter().map(|method| method.name.clone()).collect(),
            dtype_groups: group_arguments_by_dtype(op),
            dtypes: chosen_vars.map(|var| (var.name.clone(), list_names(&var.members))).collect(),
            axes: op.axes.iter().map(|&param| op.decls.params[param].name.clone()).collect(),
            param_types: (op.decls.params.iter())
                .filter_map(|param| Some((op.get_field_name(&param.name), format_param_type(op, param.ty)?)))
                .collect(),
            fixed: (op.methods.iter().map(|method| (method.name.clone(), list_fixed_params(op, method))))
                .filter(|(_, params)| !params.is_empty())
                .collect(),
            error_message: op.error_message.clone(),
            params_bytes: kernels[0].params.size,
            params: kernels[0].params.fields.clone(),
            variants: kernels.iter().map(|kernel| describe_variant(op, kernel)).collect(),
        }
    }
}

/// `None` for a param that has no field in the params struct.
fn format_param_type(op: &Op, ty: ParamType) -> Option<String> {
    match ty {
        ParamType::Bool => Some("bool".into()),
        ParamType::U64 => Some("u64".into()),
        ParamType::Array(len) => Some(format!("array(vec4u, {len})")),
        ParamType::Scalar(dtype) => Some(format!("scalar({})", op.decls.dtype_name(dtype))),
        _ => ty.wgsl_type(),
    }
}

/// An array is flattened. An input that is fixed to the first one has that input's name as its value.
fn list_fixed_params(op: &Op, method: &Method) -> IndexMap<String, Value> {
    let to_json = |number: &Number| match *number {
        Number::Bool(flag) => json!(flag),
        Number::Int(integer) => json!(integer),
        Number::Float(float) => json!(float),
    };
    let describe = |(arg, fixed): &(Arg, Fixed)| {
        let value = match fixed {
            Fixed::Value(value) if value.shape.is_empty() => to_json(&value.numbers[0]),
            Fixed::Value(value) => value.numbers.iter().map(to_json).collect(),
            Fixed::Receiver => json!(op.decls.arg_name(op.args[0])),
        };
        (op.decls.arg_name(*arg).to_owned(), value)
    };
    method.fixed.iter().map(describe).collect()
}

fn list_names(dtypes: &[DType]) -> Vec<&'static str> {
    dtypes.iter().map(|dtype| dtype.name).collect()
}

fn group_arguments_by_dtype(op: &Op) -> Vec<(Vec<String>, Vec<DType>)> {
    let mut groups: Vec<(DTypeRef, Vec<String>)> = Vec::new();
    for &arg in &op.args {
        let dtype = match arg {
            Arg::Tensor(index) => op.decls.bindings[index].dtype,
            Arg::Param(index) if let ParamType::DType(var) = op.decls.params[index].ty => DTypeRef::Var(var),
            _ => continue,
        };
        match groups.iter_mut().find(|(known, _)| *known == dtype) {
            Some((_, names)) => names.push(op.decls.arg_name(arg).to_owned()),
            None => groups.push((dtype, vec![op.decls.arg_name(arg).to_owned()])),
        }
    }
    groups.into_iter().map(|(dtype, names)| (names, op.decls.members(dtype))).collect()
}

fn describe_variant(op: &Op, kernel: &Kernel<'_>) -> VariantEntry {
    let members = kernel.variant.choices.iter().map(|choice| list_names(&choice.members));
    let vector_width = op.get_vector_width(kernel.variant);
    VariantEntry {
        name: kernel.variant.name.clone(),
        dtypes: op.decls.vars.iter().map(|var| var.name.clone()).zip(members).collect(),
        vector_width,
        shaders: kernel.shaders.iter().map(|shader| describe_shader(op, shader, vector_width)).collect(),
    }
}

fn describe_shader(op: &Op, Shader { target, path, info, .. }: &Shader, vector_width: u32) -> ShaderEntry {
    let describe_entry_point = |entry_point: &EntryPoint| EntryPointEntry {
        reflection: entry_point.clone(),
        grid: op.descriptor.find_entry_point(&entry_point.name).map(|contract| match contract.grid {
            GridRule::Positions(count_positions) => Grid::PositionsPerWorkgroup(count_positions(vector_width as usize)),
            GridRule::Formula(formula) => Grid::Formula(formula),
        }),
    };
    ShaderEntry {
        target: *target,
        path: path.clone(),
        buffers: op.buffers(*target).iter().map(|buffer| describe_buffer(op, buffer)).collect(),
        entry_points: info.entry_points.iter().map(describe_entry_point).collect(),
        requirements: info.requirements,
        needs_bounds_checks: info.needs_bounds_checks,
        has_loops: info.has_loops,
    }
}

fn describe_buffer(op: &Op, buffer: &Buffer<'_>) -> BufferEntry {
    let kind = match buffer.owner {
        BufferOwner::Spec(binding) => {
            let dtype = op.decls.dtype_name(op.bound_dtype(binding)).to_owned();
            match binding.role.binding_kind() {
                BindingKind::Indexed if op.indexed().is_some() => BufferKind::Indexed { dtype },
                BindingKind::Input => BufferKind::Input { dtype, fit: binding.mapping },
                _ => BufferKind::Output { dtype },
            }
        }
        BufferOwner::Skeleton(scratch) => BufferKind::Scratch { doc: scratch.doc },
        BufferOwner::ErrorBuffer => BufferKind::Errors,
    };
    let Buffer { name, binding, list, is_read_only, .. } = *buffer;
    BufferEntry { name: name.to_owned(), binding, count: list.unwrap_or(1), writable: !is_read_only, kind }
}
