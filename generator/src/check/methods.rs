//! Checks the keys `methods` and `fixed`, which define the methods that call the kernel.

use toml::Value;

use super::Sink;
use super::args::resolve_arg;
use super::names::check_method_name;
use super::values::{flatten_value, format_param_error, is_valid_param_value};
use crate::ir::{Arg, Declarations, Descriptor, Fixed, Method, ParamType};
use crate::source::SourceSpan;
use crate::spec::{Spec, Table};

/// The methods that a tensor has through the traits in Rust's prelude.
const PRELUDE_METHODS: [&str; 9] =
    ["clone", "clone_from", "clone_into", "from", "into", "to_owned", "to_string", "try_from", "try_into"];

/// Returns the methods of the `[methods]` table, or one method named `op_name` if the spec has no such table.
pub fn check_methods(
    spec: &Spec,
    op_name: &str,
    descriptor: &Descriptor,
    decls: &Declarations,
    args: &[Arg],
    sink: &mut Sink,
) -> Vec<Method> {
    let op_doc = spec.doc.trim();
    let shared_fixed = check_fixed_args(&spec.fixed, decls, args, sink);
    if spec.methods.is_empty() {
        check_name_conflicts(op_name, spec, descriptor, &sink.range_span(0..0), sink);
        return vec![Method { name: op_name.to_owned(), doc: op_doc.to_owned(), fixed: shared_fixed }];
    }
    let mut methods = Vec::new();
    for (key, declared) in &spec.methods {
        let mut fixed = check_fixed_args(&declared.get_ref().fixed, decls, args, sink);
        fixed.extend(shared_fixed.iter().cloned());
        let name = check_method_name(key, sink);
        check_name_conflicts(&name, spec, descriptor, &sink.span(key), sink);
        methods.push(Method { name, doc: format!("{}\n\n{op_doc}", declared.get_ref().doc.trim()), fixed });
    }
    methods
}

fn check_name_conflicts(name: &str, spec: &Spec, descriptor: &Descriptor, span: &SourceSpan, sink: &mut Sink) {
    let base_name = descriptor.second_form.and_then(|form| name.strip_suffix(form.suffix())?.strip_suffix('_'));
    if let Some(base_name) = base_name.filter(|&base_name| spec.methods.keys().any(|key| key.get_ref() == base_name)) {
        sink.error(span, format!("the method name `{name}` conflicts with a method generated for `{base_name}`"));
    } else if PRELUDE_METHODS.contains(&name) {
        sink.error(span, format!("the method name `{name}` conflicts with a trait method in Rust's prelude"));
    }
}

/// Checks one `fixed` table.
fn check_fixed_args(table: &Table<Value>, decls: &Declarations, args: &[Arg], sink: &mut Sink) -> Vec<(Arg, Fixed)> {
    let mut fixed_args = Vec::new();
    for (key, value) in table {
        let Some(arg) = resolve_arg(key.get_ref(), decls, &sink.span(key), sink) else { continue };
        match parse_fixed_value(arg, value.get_ref(), decls, args) {
            Ok(fixed) => fixed_args.push((arg, fixed)),
            Err(message) => sink.error(&sink.span(value), message),
        }
    }
    fixed_args
}

fn parse_fixed_value(arg: Arg, value: &Value, decls: &Declarations, args: &[Arg]) -> Result<Fixed, String> {
    let name = decls.arg_name(arg);
    match decls.param_type(arg) {
        Some(ParamType::DType(_)) => {
            Err(format!("the `dtype` param `{name}` cannot be fixed; set the dtype on the binding instead"))
        }
        Some(ty) => {
            let value = flatten_value(value).filter(|value| is_valid_param_value(value, ty));
            value.map(Fixed::Value).ok_or_else(|| format_param_error(name, ty))
        }
        None => {
            let is_tensor_input = |arg: Arg| {
                decls.binding(arg).is_some_and(|binding| binding.role.is_read_only() && !binding.accepts_scalar)
            };
            match args.first().filter(|&&first| first != arg && value.as_str() == Some(decls.arg_name(first))) {
                Some(&first) if is_tensor_input(first) && is_tensor_input(arg) => Ok(Fixed::Receiver),
                Some(&first) => Err(format!(
                    "to fix `{name}` to `{}`, both must be `in` bindings without `scalar`",
                    decls.arg_name(first)
                )),
                None => Err(format!(
                    "the fixed value of the tensor `{name}` must be the name of the first argument, a different tensor"
                )),
            }
        }
    }
}
