//! The part of a launcher that is data: the params struct, at naga's offsets, and the table of variants.

use serde::Serialize;

use super::{format_dtype, format_dtype_expression, format_param_type};
use crate::compile::Kernel;
use crate::expand;
use crate::ir::{Choice, DTypeRef, FieldSource, Op, ParamType, ParamsField, Role, Target};
use crate::validate::{EntryPoint, ParamsLayout, ShaderInfo};

const ZEROED: &str = "kernel::bytemuck::Zeroable::zeroed()";

#[derive(Serialize)]
pub struct Table {
    name: String,
    abi_version: u32,
    fields: Vec<Field>,
    params_size: u32,
    /// Without duplicates.
    shader_infos: Vec<ShaderInfoContext>,
    matrix: Vec<Axis>,
    variants: Vec<Variant>,
}

#[derive(Serialize)]
struct Field {
    name: String,
    ty: String,
    offset: u32,
    /// The expression with which the launcher fills it.
    value: String,
}

#[derive(Serialize)]
struct ShaderInfoContext {
    /// Each with the discriminant of its variant in the `Entry` enum.
    entry_points: Vec<(usize, EntryPoint)>,
    feature_constants: Vec<&'static str>,
    info: ShaderInfo,
}

#[derive(Serialize)]
struct Axis {
    /// The argument that a caller must change to get another dtype.
    argument: String,
    choices: Vec<String>,
}

#[derive(Serialize)]
struct Variant {
    name: String,
    vector_width: u32,
    shaders: [Shader; 3],
}

#[derive(Serialize)]
struct Shader {
    target: Target,
    path: Option<String>,
    info_index: Option<usize>,
}

/// The expressions under which a launcher has what its params are made from.
pub struct LauncherScope {
    /// Precedes the name of a param.
    pub argument_prefix: &'static str,
    pub call: &'static str,
    pub dtypes: &'static str,
}

impl Table {
    /// `entry_names` has the name of each variant of the `Entry` enum.
    pub fn new(op: &Op, kernels: &[Kernel], entry_names: &[&str], scope: &LauncherScope) -> Self {
        let mut infos: Vec<&ShaderInfo> = Vec::new();
        for shader in kernels.iter().flat_map(|kernel| &kernel.shaders) {
            if !infos.contains(&&shader.info) {
                infos.push(&shader.info);
            }
        }
        let describe_variant = |kernel: &Kernel| Variant {
            name: kernel.variant.name.clone(),
            vector_width: op.get_vector_width(kernel.variant),
            shaders: Target::ALL.map(|target| {
                let shader = kernel.shaders.iter().find(|shader| shader.target == target);
                let info_index = shader.and_then(|shader| infos.iter().position(|info| **info == shader.info));
                Shader { target, path: shader.map(|shader| shader.path.clone()), info_index }
            }),
        };
        let identify = |entry_point: &EntryPoint| {
            let id = entry_names.iter().position(|name| *name == entry_point.name);
            (id.expect("every entry point is in the enum"), entry_point.clone())
        };
        let describe_info = |info: &&ShaderInfo| ShaderInfoContext {
            entry_points: info.entry_points.iter().map(identify).collect(),
            feature_constants: info.requirements.features.constant_names().collect(),
            info: (*info).clone(),
        };
        let chosen_vars = (0..op.decls.vars.len()).filter(|&var| op.decls.vars[var].derived.is_none());
        Self {
            name: op.name.clone(),
            abi_version: opsmith_abi::VERSION,
            fields: list_fields(op, &kernels[0].params, scope),
            params_size: kernels[0].params.size,
            shader_infos: infos.iter().map(describe_info).collect(),
            matrix: chosen_vars.map(|var| describe_axis(op, var)).collect(),
            variants: kernels.iter().map(describe_variant).collect(),
        }
    }
}

fn describe_axis(op: &Op, var: usize) -> Axis {
    let tensors =
        op.decls.bindings.iter().filter(|binding| binding.dtype == DTypeRef::Var(var) && binding.role != Role::Out);
    let params = op.decls.params.iter().filter(|param| param.ty == ParamType::DType(var)).map(|param| &param.name);
    let format_members = |choice: Choice| choice.members.iter().map(|&dtype| format_dtype(dtype) + ",").collect();
    Axis {
        argument: tensors.map(|binding| &binding.name).chain(params).next().unwrap_or(&op.decls.vars[var].name).clone(),
        choices: expand::list_choices(&op.decls.vars[var]).into_iter().map(format_members).collect(),
    }
}

/// The header and the spec's fields. `Pod` allows no gaps, so each gap becomes a field too.
fn list_fields(op: &Op, layout: &ParamsLayout, scope: &LauncherScope) -> Vec<Field> {
    let abi = op.descriptor.abi;
    let header_type = format!("kernel::abi::skeletons::{}::{}", abi.name, abi.header.name);
    let mut fields = vec![Field { name: "_header".into(), ty: header_type, offset: 0, value: ZEROED.into() }];
    let make_padding = |start: u32, end: u32| {
        let ty = format!("[u32; {}]", (end - start) / 4);
        (start < end).then(|| Field { name: format!("_padding{start}"), ty, offset: start, value: ZEROED.into() })
    };
    let mut end = abi.header.size as u32;
    for (field, reflected) in op.list_params_fields().iter().zip(&layout.fields[abi.header.fields.len()..]) {
        let (ty, value) = format_type_and_value(op, field, scope);
        fields.extend(make_padding(end, reflected.offset));
        fields.push(Field { name: field.name.clone(), ty, offset: reflected.offset, value });
        end = reflected.offset + reflected.size;
    }
    fields.extend(make_padding(end, layout.size));
    fields
}

fn format_type_and_value(op: &Op, field: &ParamsField<'_>, scope: &LauncherScope) -> (String, String) {
    const TWO_WORDS: &str = "[u32; 2]";
    let LauncherScope { argument_prefix, call, dtypes } = scope;
    let name = match field.source {
        FieldSource::Param(name) => name,
        FieldSource::Lengths => return (format_param_type(field.ty), ZEROED.into()),
        FieldSource::Scalar(input) => {
            let dtype = format_dtype_expression(op, input.dtype, dtypes);
            return (TWO_WORDS.into(), format!("{call}.encode_input({}, {dtype})?", input.name));
        }
    };
    let argument = format!("{argument_prefix}{name}");
    match field.ty {
        ParamType::Bool => ("u32".into(), format!("u32::from({argument})")),
        ParamType::U64 => (TWO_WORDS.into(), format!("[{argument} as u32, ({argument} >> 32) as u32]")),
        ParamType::Scalar(dtype) => {
            let dtype = format_dtype_expression(op, dtype, dtypes);
            (TWO_WORDS.into(), format!("{call}.encode_scalar(\"{name}\", {argument}, {dtype})?"))
        }
        ty => (format_param_type(ty), argument),
    }
}
