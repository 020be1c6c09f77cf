//! Checks the `[params]` and `[tuning]` tables.

use super::Sink;
use super::dtypes::resolve_dtype;
use super::names::check_declared_name;
use crate::diagnostic::Diagnostic;
use crate::ir::{Binding, DTypeVar, Declarations, Descriptor, Param, ParamType, Tuning};
use crate::source::SourceSpan;
use crate::spec::{Call, Table};

const TYPE_NAMES: &[&str] = &["u32", "i32", "u64", "f32", "bool", "vec4u", "array", "scalar", "dim", "shape", "dtype"];
const MAX_ARRAY_LEN: u32 = 120;
const LAUNCHER_METHODS: [&str; 3] = ["launch", "limits", "stage_capacity"];

pub fn check_params(
    table: &Table<String>,
    descriptor: &Descriptor,
    vars: &[DTypeVar],
    bindings: &[Binding],
    sink: &mut Sink,
) -> Vec<Param> {
    let mut params = Vec::new();
    for (key, declared) in table {
        let name = check_declared_name(key, descriptor, bindings, &params, sink);
        let (span, type_text) = (sink.span(declared), declared.get_ref());
        let Some(ty) = parse_param_type(type_text, vars, &span, sink) else { continue };
        if descriptor.is_custom() && matches!(ty, ParamType::Dim | ParamType::Shape) {
            sink.error(&span, format!("the param type `{type_text}` is not allowed in a `custom` spec; use `u32`"));
        }
        params.push(Param { name, ty });
    }
    params
}

fn parse_param_type(text: &str, vars: &[DTypeVar], span: &SourceSpan, sink: &mut Sink) -> Option<ParamType> {
    let call = Call::parse(text).unwrap_or(Call { name: text, args: Vec::new() });
    let ty = match (call.name, call.args.as_slice()) {
        ("u32", []) => Some(ParamType::U32),
        ("i32", []) => Some(ParamType::I32),
        ("u64", []) => Some(ParamType::U64),
        ("f32", []) => Some(ParamType::F32),
        ("bool", []) => Some(ParamType::Bool),
        ("vec4u", []) => Some(ParamType::Vec4),
        ("dim", []) => Some(ParamType::Dim),
        ("shape", []) => Some(ParamType::Shape),
        ("array", ["vec4u", len]) => {
            len.parse().ok().filter(|len| (1..=MAX_ARRAY_LEN).contains(len)).map(ParamType::Array)
        }
        ("scalar", [dtype]) => Some(ParamType::Scalar(resolve_dtype(dtype, vars, span, sink))),
        ("dtype", [name]) => {
            vars.iter().position(|var| var.name == *name && var.derived.is_none()).map(ParamType::DType)
        }
        _ => None,
    };
    if ty.is_none() && TYPE_NAMES.contains(&call.name) {
        let note = match call.name {
            "array" => format!("expected `array(vec4u, N)`, where N is between 1 and {MAX_ARRAY_LEN}"),
            "scalar" => "expected `scalar(T)`, where `T` is a dtype or a dtype variable".into(),
            "dtype" => "expected `dtype(T)`, where `T` is a dtype variable that is not derived from another".into(),
            name => format!("`{name}` takes no arguments"),
        };
        sink.report(Diagnostic::new(span.clone(), format!("invalid arguments in the param type `{text}`")).note(note));
    } else if ty.is_none() {
        sink.report(Diagnostic::unknown(span, "param type", call.name, TYPE_NAMES.iter().copied()));
    }
    ty
}

pub fn check_tuning(
    table: &Table<Tuning>,
    descriptor: &Descriptor,
    decls: &Declarations,
    sink: &mut Sink,
) -> Vec<(String, Tuning)> {
    let mut constants = Vec::new();
    for (key, value) in table {
        let name = check_declared_name(key, descriptor, &decls.bindings, &decls.params, sink);
        // The launcher has a getter for each constant, and a getter `max_NAME` for each list binding.
        let mut lists = decls.bindings.iter().filter(|binding| binding.list.is_some());
        if LAUNCHER_METHODS.contains(&name.as_str()) || lists.any(|list| name.strip_prefix("max_") == Some(&list.name))
        {
            let message = format!("the tuning constant `{name}` conflicts with the launcher's method of the same name");
            sink.error(&sink.span(key), message);
        }
        constants.push((name, *value.get_ref()));
    }
    constants
}
