//! Checks the `[bindings]` table.

use opsmith_abi::MAX_BINDINGS;
use toml::Spanned;

use super::Sink;
use super::dtypes::resolve_dtype;
use super::names::check_declared_name;
use crate::dtype;
use crate::ir::{Binding, DTypeRef, DTypeVar, Descriptor, IndexMapping, Key, Role, Target};
use crate::source::SourceSpan;
use crate::spec::{self, Fit, Table};

/// A CUDA kernel takes 4 KiB of arguments, and each tensor of a list needs 16 bytes of them.
const MAX_LIST_LEN: u32 = 128;

pub fn check_bindings(
    table: &Spanned<Table<spec::Binding>>,
    descriptor: &Descriptor,
    vars: &[DTypeVar],
    sink: &mut Sink,
) -> Vec<Binding> {
    let (table_span, binding_count) = (sink.span(table), table.get_ref().len());
    if binding_count > MAX_BINDINGS {
        let message = format!("`[bindings]` has {binding_count} entries, which exceeds the limit of {MAX_BINDINGS}");
        sink.error(&table_span, message);
        return Vec::new();
    }
    let error_count = sink.error_count();
    let mut bindings = Vec::new();
    for (key, declared) in table.get_ref() {
        let name = check_declared_name(key, descriptor, &bindings, &[], sink);
        bindings.extend(check_binding(name, declared, descriptor, vars, &bindings, sink));
    }
    if sink.error_count() == error_count {
        check_role_counts(&bindings, descriptor, &table_span, sink);
    }
    if !descriptor.is_custom() {
        bindings.sort_by_key(|binding| binding.role.binding_kind());
    }
    bindings
}

fn check_binding(
    name: String,
    declared: &Spanned<spec::Binding>,
    descriptor: &Descriptor,
    vars: &[DTypeVar],
    earlier_bindings: &[Binding],
    sink: &mut Sink,
) -> Option<Binding> {
    let (span, declared) = (sink.span(declared), declared.get_ref());
    let role_keys = [
        ("in", Role::In, &declared.input),
        ("out", Role::Out, &declared.out),
        ("inout", Role::InOut, &declared.inout),
        ("atomic", Role::Atomic, &declared.atomic),
        ("counts", Role::Counts, &declared.counts),
    ];
    let mut roles = role_keys.iter().filter_map(|(key, role, dtype)| Some((key, *role, dtype.as_ref()?)));
    let (Some((key, role, dtype_name)), None) = (roles.next(), roles.next()) else {
        let keys = "`in`, `out`, `inout`, `atomic` and `counts`";
        sink.error(&span, format!("the binding `{name}` must have exactly one of the keys {keys}"));
        return None;
    };
    if !descriptor.allows_role(role) {
        sink.error(&span.find(key), format!("`{key}` bindings are not allowed in a `{}` spec", descriptor.abi.name));
    }
    let is_source = role == Role::In
        && descriptor.allows_role(Role::Source)
        && !earlier_bindings.iter().any(|binding| binding.role.is_indexed());
    let role = if is_source { Role::Source } else { role };

    let dtype = resolve_dtype(dtype_name, vars, &span, sink);
    if matches!(role, Role::Atomic | Role::Counts) && dtype != DTypeRef::Fixed(dtype::U32) {
        sink.error(&span, format!("the `{key}` binding `{name}` must have the dtype `u32`, got `{dtype_name}`"));
    }
    check_options(declared, role, descriptor, &span, sink);
    Some(Binding {
        name,
        role,
        dtype,
        mapping: match declared.fit.unwrap_or_default() {
            Fit::Broadcast => IndexMapping::Broadcast,
            Fit::Along => IndexMapping::Along,
            Fit::Crop => IndexMapping::Crop,
            Fit::Tuples => IndexMapping::Tuples,
        },
        accepts_scalar: declared.scalar.unwrap_or(false),
        strided: declared.strided.unwrap_or(false),
        list: declared.list,
    })
}

/// Checks a binding's keys `fit`, `scalar`, `strided` and `list`.
fn check_options(declared: &spec::Binding, role: Role, descriptor: &Descriptor, span: &SourceSpan, sink: &mut Sink) {
    let is_skeleton_input = role == Role::In && !descriptor.is_custom();
    let is_custom_input = role == Role::In && descriptor.is_custom();
    let options = [
        (
            "fit",
            declared.fit.is_some(),
            is_skeleton_input && descriptor.keys.contains(&Key::Fit),
            "an `in` binding of a `scatter` spec, or an `in` binding other than the first of a `remap` spec",
        ),
        (
            "scalar",
            declared.scalar.is_some(),
            is_skeleton_input && declared.fit != Some(Fit::Tuples),
            "an `in` binding that is not the indexed tensor, has no `fit = \"tuples\"` and is not in a `custom` spec",
        ),
        ("strided", declared.strided.is_some(), is_custom_input, "an `in` binding of a `custom` spec"),
        ("list", declared.list.is_some(), is_custom_input, "an `in` binding of a `custom` spec"),
    ];
    for (key, is_present, is_allowed, allowed_bindings) in options {
        if is_present && !is_allowed {
            sink.error(&span.find(key), format!("`{key}` is only allowed on {allowed_bindings}"));
        }
    }
    let mut list_lengths = declared.list.iter().flat_map(|list| Target::ALL.map(|target| list.for_target(target)));
    if let Some(len) = list_lengths.find(|len| !(1..=MAX_LIST_LEN).contains(len)) {
        sink.error(&span.find("list"), format!("`list` must be between 1 and {MAX_LIST_LEN}, got {len}"));
    }
}

fn check_role_counts(bindings: &[Binding], descriptor: &Descriptor, table_span: &SourceSpan, sink: &mut Sink) {
    let count_role = |role: Role| bindings.iter().filter(|binding| binding.role == role).count();
    let has_valid_counts = descriptor.roles.iter().all(|(role, allowed)| allowed.contains(&count_role(*role)))
        && bindings.iter().any(|binding| !binding.role.is_read_only());
    let tuples_count = bindings.iter().filter(|binding| binding.mapping == IndexMapping::Tuples).count();
    if !has_valid_counts {
        sink.error(table_span, format!("a `{}` spec needs {}", descriptor.abi.name, descriptor.roles_requirement));
    } else if tuples_count > 1 {
        sink.error(table_span, format!("at most one binding can have `fit = \"tuples\"`, got {tuples_count}"));
    }
}
