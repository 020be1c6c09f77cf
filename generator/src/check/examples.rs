//! Checks the `[[example]]` tables, which become tests.

use toml::{Spanned, Value};

use super::Sink;
use super::values::{flatten_value, format_param_error, is_valid_param_value};
use crate::diagnostic::Diagnostic;
use crate::dtype::{self, DType};
use crate::ir::{Arg, DTypeRef, Declarations, Example, ExampleValue, Fixed, Method, Number, ParamType, Role};
use crate::spec::Table;

type ExampleTable = Spanned<Table<Value>>;

pub fn check_examples(
    tables: &[ExampleTable],
    decls: &Declarations,
    args: &[Arg],
    methods: &[Method],
    sink: &mut Sink,
) -> Vec<Example> {
    tables.iter().map(|table| check_example(table, decls, args, methods, sink)).collect()
}

fn check_example(
    table: &ExampleTable,
    decls: &Declarations,
    args: &[Arg],
    methods: &[Method],
    sink: &mut Sink,
) -> Example {
    let method = resolve_method(table, methods, sink);
    let get_fixed = |arg: Arg| methods[method?].get_fixed(arg);
    let output_names = list_output_names(decls);

    let arg_keys = args.iter().filter(|&&arg| has_example_key(arg, decls) && get_fixed(arg).is_none());
    let valid_keys: Vec<_> = (arg_keys.map(|&arg| decls.arg_name(arg)))
        .chain(["method"])
        .chain(output_names.iter().copied())
        .chain(decls.vars.iter().map(|var| var.name.as_str()))
        .collect();
    for key in table.get_ref().keys().filter(|key| !valid_keys.contains(&key.get_ref().as_str())) {
        sink.report(Diagnostic::unknown(&sink.span(key), "key", key.get_ref(), valid_keys.iter().copied()));
    }

    let mut arg_values: Vec<ExampleValue> = Vec::new();
    for &arg in args {
        arg_values.push(match get_fixed(arg) {
            Some(Fixed::Value(value)) => value.clone(),
            Some(Fixed::Receiver) => arg_values[0].clone(),
            None => read_argument(table, arg, decls, sink).unwrap_or_default(),
        });
    }
    let outputs = output_names.iter().map(|name| read_value(table, name, sink).unwrap_or_default()).collect();
    let mut dtypes = Vec::new();
    for (index, var) in decls.vars.iter().enumerate() {
        dtypes.push(match var.derived {
            Some((base, derivation)) => DType::derive(dtypes[base], derivation),
            None => resolve_example_dtype(table, index, decls, sink),
        });
    }
    Example { method, dtypes, args: arg_values, outputs }
}

/// The keys of an example's expected outputs. A `scatter` has no `out` binding, so its output has the key `out`.
fn list_output_names(decls: &Declarations) -> Vec<&str> {
    let names: Vec<_> = decls.with_role(Role::Out).map(|binding| binding.name.as_str()).collect();
    if names.is_empty() { vec!["out"] } else { names }
}

/// Returns the index of the method that the example's key `method` names. The default is the first method.
fn resolve_method(table: &ExampleTable, methods: &[Method], sink: &mut Sink) -> Option<usize> {
    let default = (!methods.is_empty()).then_some(0);
    let Some(value) = table.get_ref().get("method") else { return default };
    let name = value.get_ref().as_str().unwrap_or_default();
    methods.iter().position(|method| method.name == name).or_else(|| {
        let valid_names = methods.iter().map(|method| method.name.as_str());
        sink.report(Diagnostic::unknown(&sink.span(value), "method", name, valid_names));
        default
    })
}

/// Whether an example has a key for `arg`. A `dtype` param is set through its variable, and `counts` is omitted.
fn has_example_key(arg: Arg, decls: &Declarations) -> bool {
    match arg {
        Arg::Tensor(index) => decls.bindings[index].role != Role::Counts,
        Arg::Param(index) => !matches!(decls.params[index].ty, ParamType::DType(_)),
        Arg::Number(_) => false,
    }
}

fn read_argument(table: &ExampleTable, arg: Arg, decls: &Declarations, sink: &mut Sink) -> Option<ExampleValue> {
    if !has_example_key(arg, decls) {
        return None;
    }
    let name = decls.arg_name(arg);
    let value = read_value(table, name, sink)?;
    if let Some(ty) = decls.param_type(arg).filter(|&ty| !is_valid_param_value(&value, ty)) {
        sink.error(&sink.span(&table.get_ref()[name]), format_param_error(name, ty));
    }
    Some(value)
}

fn read_value(table: &ExampleTable, key: &str, sink: &mut Sink) -> Option<ExampleValue> {
    let Some(value) = table.get_ref().get(key) else {
        sink.error(&sink.span(table), format!("the example is missing the key `{key}`"));
        return None;
    };
    let flattened = flatten_value(value.get_ref());
    if flattened.is_none() {
        let message = format!("`{key}` must be a number, a boolean, or an array of them whose rows have equal lengths");
        sink.error(&sink.span(value), message);
    }
    flattened
}

/// Returns the dtype that the example sets for the variable `var_index`, or else infers it from the example's literals.
fn resolve_example_dtype(table: &ExampleTable, var_index: usize, decls: &Declarations, sink: &mut Sink) -> DType {
    let var = &decls.vars[var_index];
    if let Some(value) = table.get_ref().get(var.name.as_str()) {
        let name = value.get_ref().as_str().unwrap_or_default();
        return var.members.iter().copied().find(|dtype| dtype.name == name).unwrap_or_else(|| {
            let unknown =
                Diagnostic::unknown(&sink.span(value), "dtype", name, var.members.iter().map(|dtype| dtype.name));
            let message = format!("{} for the dtype variable `{}`", unknown.message, var.name);
            sink.report(Diagnostic { message, ..unknown });
            dtype::F32
        });
    }
    let tensors = decls.bindings.iter().filter(|binding| binding.dtype == DTypeRef::Var(var_index));
    let values = tensors.filter_map(|binding| flatten_value(table.get_ref().get(binding.name.as_str())?.get_ref()));
    let literals: Vec<_> = values.flat_map(|value| value.numbers).collect();
    let preferred = if literals.iter().any(|literal| matches!(literal, Number::Float(_))) {
        [dtype::F32, dtype::F16, dtype::BF16]
    } else if literals.iter().any(|literal| matches!(literal, Number::Bool(_))) {
        [dtype::BOOL, dtype::U8, dtype::I32]
    } else {
        [dtype::I32, dtype::I64, dtype::F32]
    };
    preferred.into_iter().find(|dtype| var.members.contains(dtype)).unwrap_or(var.members[0])
}
