//! Checks names. They are emitted unchanged in WGSL and Rust, so each must be an unreserved identifier in both.

use std::collections::HashMap;

use heck::ToUpperCamelCase;
use toml::Spanned;

use super::Sink;
use crate::diagnostic::Diagnostic;
use crate::ir::{Binding, Descriptor, MethodForm, Param};
use crate::spec::SpecFile;

/// The names that hooks, cursors, examples and generated launchers use. Adding one would break existing specs.
const RESERVED_NAMES: &[&str] = &[
    "at",
    "size",
    "position",
    "current",
    "update",
    "column",
    "at0",
    "at1",
    "at2",
    "at3",
    "params",
    "initial",
    "op",
    "call",
    "device",
    "program",
    "dtypes",
    "destination",
    "total",
    "method",
];

const MAX_NAME_LEN: usize = 64;

/// Returns why `name` is not a valid Rust name, as the predicate of a sentence.
fn find_identifier_error(name: &str) -> Option<&'static str> {
    let is_snake_case = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
        && !name.contains("__")
        && !name.ends_with('_');
    if !is_snake_case || name.len() > MAX_NAME_LEN {
        Some("must be in snake_case, with at most 64 ASCII letters, digits and single underscores")
    } else if name == "gen" || syn::parse_str::<syn::Ident>(name).is_err() {
        Some("is a keyword in Rust")
    } else {
        None
    }
}

/// Rejects ops whose names are equal or differ only in underscores, because their traits would have the same name.
pub fn check_unique_names(specs: &[SpecFile]) -> Vec<Diagnostic> {
    let mut specs_by_trait = HashMap::new();
    let mut diagnostics = Vec::new();
    for spec in specs {
        let Some(other) = specs_by_trait.insert(spec.name.to_upper_camel_case(), spec) else { continue };
        let message = match other.name == spec.name {
            true => format!("two specs are named `{}`", spec.name),
            false => format!("the op names `{}` and `{}` differ only in underscores", other.name, spec.name),
        };
        let note = format!("the other spec is {}", other.source.path);
        diagnostics.push(Diagnostic::new(spec.source.span(0..0), message).note(note));
    }
    diagnostics
}

pub fn check_op_name(name: &str, sink: &mut Sink) {
    let reason = find_identifier_error(name)
        .or((name == "opsmith").then_some("is reserved for the configuration file `opsmith.toml`"));
    if let Some(reason) = reason {
        let diagnostic = Diagnostic::new(sink.range_span(0..0), format!("the op name `{name}` {reason}"));
        sink.report(diagnostic.note("the op name is the spec's file name without `.toml`"));
    }
}

pub fn check_method_name(key: &Spanned<String>, sink: &mut Sink) -> String {
    let name = key.get_ref();
    if let Some(reason) = find_identifier_error(name) {
        sink.error(&sink.span(key), format!("the method name `{name}` {reason}"));
    }
    name.clone()
}

/// Checks the name of a binding, param or tuning constant. `bindings` and `params` are the earlier declarations.
pub fn check_declared_name(
    key: &Spanned<String>,
    descriptor: &Descriptor,
    bindings: &[Binding],
    params: &[Param],
    sink: &mut Sink,
) -> String {
    let name = key.get_ref();
    let is_reserved = RESERVED_NAMES.contains(&name.as_str())
        || name.starts_with("unused")
        || name.ends_with("_scalar")
        || (name == "capacity" && descriptor.second_form == Some(MethodForm::FixedCapacity));
    let reason = find_identifier_error(name)
        .or(naga::keywords::wgsl::RESERVED.contains(&name.as_str()).then_some("is a keyword in WGSL"))
        .or(is_reserved.then_some("is reserved by opsmith"))
        .or(bindings.iter().any(|binding| binding.name == *name).then_some("is already declared in `[bindings]`"))
        .or(params.iter().any(|param| param.name == *name).then_some("is already declared in `[params]`"));
    if let Some(reason) = reason {
        sink.error(&sink.span(key), format!("the name `{name}` {reason}"));
    }
    name.clone()
}

pub fn check_dtype_var_name(key: &Spanned<String>, sink: &mut Sink) -> String {
    let name = key.get_ref();
    if name.len() != 1 || !name.starts_with(|c: char| c.is_ascii_uppercase()) {
        let message = format!("the name of the dtype variable `{name}` must be one capital letter, such as `T`");
        sink.error(&sink.span(key), message);
    }
    name.clone()
}
