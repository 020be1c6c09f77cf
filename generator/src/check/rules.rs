//! Checks the keys `checks` and `shape`, whose values call a built-in rule or a user's Rust function.

use toml::Spanned;

use super::Sink;
use super::args::resolve_arg;
use crate::diagnostic::Diagnostic;
use crate::ir::{Arg, Declarations, DefaultShape, Descriptor, ParamType, Role, Rule};
use crate::spec::{Call, Spec};

/// The name of a function in `opsmith::kernel::rules`, and the kinds of its arguments.
type Signature = (&'static str, &'static [&'static str]);

const BUILTIN_CHECKS: &[Signature] = &[
    ("rank", &["tensor", "number"]),
    ("not_empty", &["tensor", "dim"]),
    ("same_shape", &["tensor", "tensor"]),
    ("comparable", &["tensor", "tensor"]),
    ("fits_within", &["tensor", "tensor"]),
    ("fits_outside", &["tensor", "tensor", "dim"]),
    ("matches_outside", &["tensor", "tensor", "dim"]),
];

const BUILTIN_SHAPE_RULES: &[Signature] = &[
    ("like", &["tensor"]),
    ("given", &["shape"]),
    ("selected", &["tensor", "dim", "tensor"]),
    ("reduced", &["tensor", "dim", "bool"]),
    ("counted", &["scalar", "scalar", "scalar", "dtype"]),
    ("tuples_of", &["tensor", "tensor"]),
];

/// Returns the rules of the key `checks`.
pub fn check_preconditions(spec: &Spec, decls: &Declarations, sink: &mut Sink) -> Vec<Rule> {
    let calls = spec.checks.iter().flat_map(Spanned::get_ref);
    calls.filter_map(|call| parse_rule(call, "check", BUILTIN_CHECKS, decls, sink)).collect()
}

/// Returns the rule of the key `shape`, or the skeleton's default. `None` means the broadcast shape of the inputs.
pub fn check_shape(spec: &Spec, descriptor: &Descriptor, decls: &Declarations, sink: &mut Sink) -> Option<Rule> {
    if descriptor.is_custom() {
        return None;
    }
    let skeleton = descriptor.abi.name;
    if let Some(call) = &spec.shape {
        let rule = parse_rule(call, "shape rule", BUILTIN_SHAPE_RULES, decls, sink)?;
        if let Some((rejected_names, note)) = descriptor.shape.rejected
            && rule.is_builtin
            && rejected_names.contains(&rule.function.as_str())
        {
            let message = format!("a `{skeleton}` spec cannot use the shape rule `{}`", rule.function);
            sink.report(Diagnostic::new(sink.span(call), message).note(note));
        }
        return Some(rule);
    }
    let note = match descriptor.shape.default {
        DefaultShape::LikeSource => {
            return Some(Rule { function: "like".into(), is_builtin: true, args: vec![Arg::Tensor(0)] });
        }
        DefaultShape::BroadcastOfInputs if decls.with_role(Role::In).next().is_some() => return None,
        DefaultShape::BroadcastOfInputs => {
            "the default is the broadcast shape of the inputs, but there are none; try `shape = \"given(..)\"`".into()
        }
        DefaultShape::Required(example) => format!("this skeleton has no default shape; try `shape = \"{example}\"`"),
    };
    let message = format!("this `{skeleton}` spec needs the key `shape`");
    sink.report(Diagnostic::new(sink.span(&spec.skeleton), message).note(note));
    None
}

/// Parses a call and resolves its arguments. `rule_kind` names the kind of rule in messages.
fn parse_rule(
    text: &Spanned<String>,
    rule_kind: &str,
    builtins: &[Signature],
    decls: &Declarations,
    sink: &mut Sink,
) -> Option<Rule> {
    let (span, text) = (sink.span(text), text.get_ref());
    let Some(call) = Call::parse(text) else {
        sink.error(&span, format!("a {rule_kind} must have the form `name(argument, ...)`, got `{text}`"));
        return None;
    };
    // Resolves every name before failing, so that all unknown names are reported.
    let args: Vec<_> = (call.args.iter())
        .map(|name| name.parse().map(Arg::Number).ok().or_else(|| resolve_arg(name, decls, &span, sink)))
        .collect();
    let args: Vec<_> = args.into_iter().collect::<Option<_>>()?;

    let is_builtin = !call.name.contains("::");
    if is_builtin {
        let Some((_, expected_kinds)) = builtins.iter().find(|(name, _)| *name == call.name) else {
            let unknown = Diagnostic::unknown(&span, rule_kind, call.name, builtins.iter().map(|(name, _)| *name));
            sink.report(unknown.note("to call a Rust function, write its path, as in `crate::rules::my_rule(a)`"));
            return None;
        };
        let actual_kinds: Vec<_> = args.iter().map(|&arg| get_arg_kind(arg, decls)).collect();
        if actual_kinds != *expected_kinds {
            let (expected, actual) = (expected_kinds.join(", "), actual_kinds.join(", "));
            sink.error(&span, format!("`{}` takes the arguments ({expected}), got ({actual})", call.name));
        }
    } else if syn::parse_str::<syn::Path>(call.name).is_err() {
        sink.error(&span, format!("`{}` is not a valid Rust path", call.name));
    }
    Some(Rule { function: call.name.to_owned(), is_builtin, args })
}

fn get_arg_kind(arg: Arg, decls: &Declarations) -> &'static str {
    match arg {
        Arg::Tensor(index) if decls.bindings[index].role == Role::Counts => "counts",
        Arg::Tensor(_) => "tensor",
        Arg::Number(_) => "number",
        Arg::Param(index) => match decls.params[index].ty {
            ParamType::Dim => "dim",
            ParamType::Shape => "shape",
            ParamType::Bool => "bool",
            ParamType::U32 => "number",
            ParamType::Scalar(_) => "scalar",
            ParamType::DType(_) => "dtype",
            ParamType::I32 => "i32",
            ParamType::U64 => "u64",
            ParamType::F32 => "f32",
            ParamType::Vec4 => "vec4u",
            ParamType::Array(_) => "array",
        },
    }
}
