//! Checks the keys that refer to the op's arguments: `args`, `axes` and `fill`.

use toml::Spanned;

use super::Sink;
use crate::diagnostic::Diagnostic;
use crate::ir::{Arg, AxisRule, Declarations, Descriptor, IndexMapping, ParamType, Role};
use crate::source::SourceSpan;
use crate::spec::Spec;

const MAX_AXES: usize = 4;

/// Every tensor and param that a caller passes, in the default order.
pub fn list_caller_args(decls: &Declarations) -> Vec<Arg> {
    let tensors = (0..decls.bindings.len()).filter(|&index| decls.bindings[index].role != Role::Out).map(Arg::Tensor);
    tensors.chain((0..decls.params.len()).map(Arg::Param)).collect()
}

pub fn resolve_arg(name: &str, decls: &Declarations, span: &SourceSpan, sink: &mut Sink) -> Option<Arg> {
    let args = list_caller_args(decls);
    let arg = args.iter().copied().find(|&arg| decls.arg_name(arg) == name);
    if arg.is_none() {
        sink.report(Diagnostic::unknown(span, "input or param", name, args.iter().map(|&arg| decls.arg_name(arg))));
    }
    arg
}

/// Returns the launcher's arguments in order, or no arguments if the key `args` is invalid.
pub fn check_args(spec: &Spec, descriptor: &Descriptor, decls: &Declarations, sink: &mut Sink) -> Vec<Arg> {
    let caller_args = list_caller_args(decls);
    let Some(names) = &spec.args else {
        check_receiver(&caller_args, descriptor, decls, &sink.span(&spec.skeleton), sink);
        return caller_args;
    };
    // Resolves every name before failing, so that all unknown names are reported.
    let args: Vec<_> =
        names.get_ref().iter().map(|name| resolve_arg(name.get_ref(), decls, &sink.span(name), sink)).collect();
    let Some(args) = args.into_iter().collect::<Option<Vec<_>>>() else { return Vec::new() };
    if args.len() != caller_args.len() || caller_args.iter().any(|arg| !args.contains(arg)) {
        let expected: Vec<_> = caller_args.iter().map(|&arg| decls.arg_name(arg)).collect();
        sink.error(&sink.span(names), format!("`args` must list each of `{}` exactly once", expected.join("`, `")));
        return Vec::new();
    }
    check_receiver(&args, descriptor, decls, &sink.span(names), sink);
    args
}

/// Checks that the first argument can be `self`. An op that takes no tensor has no `self`.
fn check_receiver(args: &[Arg], descriptor: &Descriptor, decls: &Declarations, span: &SourceSpan, sink: &mut Sink) {
    let Some(&first) = args.first().filter(|_| !descriptor.is_custom()) else { return };
    let (name, binding, skeleton) = (decls.arg_name(first), decls.binding(first), descriptor.abi.name);
    let message = if descriptor.allows_role(Role::InOut) && binding.is_none_or(|binding| binding.role != Role::InOut) {
        format!("the first argument of a `{skeleton}` spec must be its `inout` binding, got `{name}`")
    } else if binding.is_none() && args.iter().any(|arg| matches!(arg, Arg::Tensor(_))) {
        format!("the first argument becomes `self`, so it must be a tensor, but `{name}` is a param")
    } else if !descriptor.has_scalar_operands && binding.is_some_and(|binding| binding.accepts_scalar) {
        format!("the first argument of a `{skeleton}` spec, `{name}`, cannot have `scalar = true`")
    } else {
        return;
    };
    sink.error(span, message);
}

/// Returns the indices of the `dim` params that the key `axes` lists.
pub fn check_axes(spec: &Spec, descriptor: &Descriptor, decls: &Declarations, sink: &mut Sink) -> Vec<usize> {
    let names = spec.axes.as_ref().map_or(&[][..], |names| names.get_ref());
    let axes = names.iter().filter_map(|name| resolve_param(name, ParamType::Dim, "dim", decls, sink)).collect();
    let (axis_count, skeleton) = (names.len(), descriptor.abi.name);
    if let Some(span) = spec.axes.as_ref().map(|names| sink.span(names)) {
        if axis_count > MAX_AXES {
            sink.error(&span, format!("`axes` has {axis_count} entries, which exceeds the limit of {MAX_AXES}"));
        } else if descriptor.axes == AxisRule::ExactlyOne && axis_count > 1 {
            sink.error(&span, format!("`axes` must have exactly one entry in a `{skeleton}` spec, got {axis_count}"));
        } else if let Some(tuples) = decls.tuples() {
            let message = format!("`axes` is not allowed, because `{}` has `fit = \"tuples\"`", tuples.name);
            sink.report(Diagnostic::new(span, message).note("index tuples always index the leading dims"));
        }
    }
    let needs_axes = decls.bindings.iter().any(|binding| binding.mapping == IndexMapping::Along)
        || descriptor.axes == AxisRule::ExactlyOne
        || (descriptor.axes == AxisRule::RequiredUnlessTuples && decls.tuples().is_none());
    if needs_axes && axis_count == 0 {
        let message = format!("this `{skeleton}` spec needs the key `axes`");
        let note = "list the `dim` params along which the op indexes, as in `axes = [\"dim\"]`";
        sink.report(Diagnostic::new(sink.span(&spec.skeleton), message).note(note));
    }
    axes
}

/// Returns the index of the param that the key `fill` names.
pub fn check_fill(spec: &Spec, decls: &Declarations, sink: &mut Sink) -> Option<usize> {
    let (name, dtype) = (spec.fill.as_ref()?, decls.find_indexed()?.dtype);
    resolve_param(name, ParamType::Scalar(dtype), &format!("scalar({})", decls.dtype_name(dtype)), decls, sink)
}

/// Returns the index of the param `name`, which must have `expected_type`. `type_name` is that type in spec syntax.
fn resolve_param(
    name: &Spanned<String>,
    expected_type: ParamType,
    type_name: &str,
    decls: &Declarations,
    sink: &mut Sink,
) -> Option<usize> {
    let (span, name) = (sink.span(name), name.get_ref());
    match resolve_arg(name, decls, &span, sink)? {
        Arg::Param(index) if decls.params[index].ty == expected_type => Some(index),
        _ => {
            sink.error(&span, format!("`{name}` must be a param of type `{type_name}`"));
            None
        }
    }
}
