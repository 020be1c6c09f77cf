//! Finds the hooks, which are the spec's functions that its skeleton calls, and resolves their arguments by name.

use opsmith_abi::iteration::MAX_OPERANDS;

use super::Sink;
use super::args::list_caller_args;
use super::signatures::{Signature, parse_signatures};
use crate::diagnostic::{Diagnostic, find_nearest, format_suggestion};
use crate::dtype;
use crate::ir::{Arg, CheckInput, Code, Combine, DTypeRef, Declarations, Descriptor, Hook, HookArg, HookInput};
use crate::ir::{HookRule, IndexMapping, Location, Presence, Role, compute_operand_set, find_hook};
use crate::source::word_matches;
use crate::spec::Spec;

/// Returns the hooks, and how the op combines an update with its destination element.
pub fn check_hooks(
    spec: &Spec,
    descriptor: &Descriptor,
    decls: &Declarations,
    axis_count: usize,
    code: &Code,
    sink: &mut Sink,
) -> (Vec<Hook>, Combine) {
    if descriptor.is_custom() {
        return (Vec::new(), Combine::Replace);
    }
    let rules = list_hook_rules(descriptor, decls, axis_count);
    let signatures = parse_signatures(&code.lines);
    let error_count = sink.error_count();
    let mut hooks = Vec::new();
    for (name, rule) in &rules {
        match signatures.iter().find(|signature| signature.name == *name) {
            Some(signature) => {
                let available_args = list_available_args(rule, decls, axis_count, &signatures);
                hooks.push(check_hook(signature, &available_args, sink));
            }
            None if matches!(rule.presence, Presence::Required | Presence::WithAxes) => {
                sink.error(&code.span, format!("a `{}` spec needs the WGSL function `{name}`", descriptor.abi.name));
            }
            None => {}
        }
    }
    let combine = resolve_combine(spec, decls, &hooks);
    if sink.error_count() > error_count {
        return (hooks, combine);
    }

    let hook_names: Vec<_> = rules.iter().map(|(name, _)| name.as_str()).collect();
    check_unused_code(spec, code, &signatures, &hook_names, sink);
    match find_combine_error(&hooks, combine) {
        Some(diagnostic) => sink.report(diagnostic),
        None => {
            let input = CheckInput { decls, code, hooks: &hooks, combine };
            check_skeleton_rules(spec, descriptor, &input, axis_count, sink);
        }
    }
    if let Some(index) = descriptor.find_index_hook(&hooks) {
        hooks[index].returns = check_coordinate_type(&hooks[index], decls, axis_count, sink);
    }
    (hooks, combine)
}

/// The name and rule of every hook that the spec may define.
fn list_hook_rules(
    descriptor: &Descriptor,
    decls: &Declarations,
    axis_count: usize,
) -> Vec<(String, &'static HookRule)> {
    let mut rules = Vec::new();
    for rule in descriptor.hooks() {
        match rule.presence {
            Presence::PerInput => {
                rules.extend(decls.with_role(Role::In).map(|input| (format!("{}{}", rule.name, input.name), rule)));
            }
            Presence::WithAxes if axis_count == 0 && decls.tuples().is_none() => {}
            _ => rules.push((rule.name.to_owned(), rule)),
        }
    }
    rules
}

/// The name and meaning of every argument that a hook with `rule` may take.
fn list_available_args(
    rule: &HookRule,
    decls: &Declarations,
    axis_count: usize,
    signatures: &[Signature],
) -> Vec<(String, HookArg)> {
    let allows = |input: HookInput| rule.arguments.contains(&input);
    let is_visible = |arg: &Arg| match *arg {
        Arg::Param(index) => decls.params[index].ty.wgsl_type().is_some(),
        Arg::Tensor(index) => match (decls.bindings[index].role, decls.bindings[index].mapping) {
            (_, IndexMapping::Tuples) => allows(HookInput::TupleIndex),
            (Role::In, _) => allows(HookInput::Inputs),
            (Role::Source, _) => allows(HookInput::Source),
            _ => false,
        },
        Arg::Number(_) => false,
    };
    let declared_args = list_caller_args(decls).into_iter().filter(is_visible);
    let declared_args = declared_args.map(|arg| (decls.arg_name(arg), HookArg::Named(arg)));
    let builtin_args = [
        ("at", HookArg::At, allows(HookInput::At) && axis_count > 0),
        ("size", HookArg::Size, allows(HookInput::Size) && axis_count > 0),
        ("total", HookArg::Total, allows(HookInput::Total)),
        ("position", HookArg::Position, allows(HookInput::Position)),
        ("current", HookArg::Current, allows(HookInput::Operands)),
        ("update", HookArg::Update, allows(HookInput::Operands)),
    ];
    let builtin_args = builtin_args.into_iter().filter_map(|(name, arg, is_allowed)| is_allowed.then_some((name, arg)));

    // A guarded input is not always loaded, so no guard can depend on it.
    let is_guarded = |name: &str| {
        rule.presence == Presence::PerInput
            && signatures.iter().any(|signature| signature.name.strip_prefix(rule.name) == Some(name))
    };
    let args = declared_args.chain(builtin_args).filter(|(name, _)| !is_guarded(name));
    args.map(|(name, arg)| (name.to_owned(), arg)).collect()
}

fn check_hook(signature: &Signature, available_args: &[(String, HookArg)], sink: &mut Sink) -> Hook {
    let Signature { name, arg_names, return_type, span } = signature;
    let mut args = Vec::new();
    for arg_name in arg_names {
        match available_args.iter().find(|(valid_name, _)| valid_name == arg_name) {
            Some((_, arg)) => args.push(*arg),
            None => {
                let valid_names = available_args.iter().map(|(valid_name, _)| valid_name.as_str());
                let unknown = Diagnostic::unknown(span, "hook argument", arg_name, valid_names);
                sink.report(unknown.note(format!("the arguments of `{name}` are passed by name")));
            }
        }
    }
    if return_type.is_empty() {
        sink.error(&span.find(name), format!("the hook `{name}` must return a value"));
    }
    Hook { name: name.clone(), args, returns: return_type.clone(), span: span.clone() }
}

fn resolve_combine(spec: &Spec, decls: &Declarations, hooks: &[Hook]) -> Combine {
    if spec.combine.is_some() {
        Combine::Add
    } else if decls.with_role(Role::InOut).next().is_some() && find_hook(hooks, "combine").is_some() {
        Combine::Hook
    } else {
        Combine::Replace
    }
}

/// Rejects unused functions, since a misspelled optional hook would otherwise be ignored, and an unused key `invalid`.
fn check_unused_code(spec: &Spec, code: &Code, signatures: &[Signature], hook_names: &[&str], sink: &mut Sink) {
    let count_mentions = |name: &str| code.lines.iter().flat_map(|line| word_matches(&line.text, name)).count();
    for Signature { name, span, .. } in signatures {
        let is_unused = !hook_names.contains(&name.as_str()) && count_mentions(name) == 1;
        // A shared `wgsl_file` may contain helpers for other specs, so there only a name close to a hook's is an error.
        if is_unused && (spec.wgsl_file.is_none() || find_nearest(name, hook_names.iter().copied()).is_some()) {
            let message = format!("the function `{name}` is not a hook and is never called");
            let notes = format_suggestion(name, hook_names.iter().copied()).into_iter().collect();
            sink.report(Diagnostic { notes, ..Diagnostic::new(span.find(name), message) });
        }
    }
    if let Some(invalid) = spec.invalid.as_ref().filter(|_| count_mentions("ensure") == 0) {
        sink.error(&sink.span(invalid), "the key `invalid` is set, but the WGSL never calls `ensure(condition)`");
    }
}

/// Returns the first inconsistency between the key `combine` and the hooks `combine` and `identity`.
fn find_combine_error(hooks: &[Hook], combine: Combine) -> Option<Diagnostic> {
    let (hook, message) = match (find_hook(hooks, "combine"), find_hook(hooks, "identity")) {
        (Some(hook), _) if combine == Combine::Add => {
            (hook, "a spec cannot have both the key `combine` and the function `combine`")
        }
        (Some(hook), _) if ![HookArg::Current, HookArg::Update].iter().all(|arg| hook.args.contains(arg)) => {
            (hook, "the function `combine` must take both `current` and `update`")
        }
        (Some(hook), None) => {
            (hook, "the function `combine` needs the function `identity`, which returns its identity element")
        }
        (None, Some(hook)) => (hook, "the function `identity` is unused without the function `combine`"),
        _ => return None,
    };
    Some(Diagnostic::new(hook.span.find(&hook.name), message))
}

/// Runs the skeleton's own check, and checks the operand count of its cursor.
fn check_skeleton_rules(spec: &Spec, descriptor: &Descriptor, input: &CheckInput, axis_count: usize, sink: &mut Sink) {
    let bindings_span = sink.span(&spec.bindings);
    if let Some(violation) = (descriptor.check)(input) {
        let span = match violation.location {
            Location::Hook(name) => input.hook(name).map(|hook| hook.span.find(name)),
            Location::CombineKey => spec.combine.as_ref().map(|key| sink.span(key)),
            Location::Bindings => None,
        };
        return sink.error(&span.unwrap_or(bindings_span), violation.message);
    }
    let operands = compute_operand_set(descriptor, input.decls, axis_count, input.hooks);
    let operand_count = operands.map_or(0, |operands| operands.iter().count());
    if operand_count > MAX_OPERANDS {
        let message = format!("the op has {operand_count} operands, which exceeds the limit of {MAX_OPERANDS}");
        let note =
            "each input tensor is an operand, as are `position` and each coordinate of `at` if a hook takes them";
        sink.report(Diagnostic::new(bindings_span, message).note(note));
    }
}

/// Checks the return type of the index hook. Returns that type, as its dtype alias if it is one of the spec's dtypes.
fn check_coordinate_type(hook: &Hook, decls: &Declarations, axis_count: usize, sink: &mut Sink) -> String {
    let alias = match hook.returns.as_str() {
        "i32" => "I32",
        "Int64" => "I64",
        other => other,
    };
    let dtype = decls.list_dtypes().find(|&dtype| decls.dtype_alias(dtype) == alias);
    // Any other type, such as `u32` or `vec2u`, is left to the WGSL type checker.
    let is_plain_wgsl_type = dtype.is_none() && alias == hook.returns;
    let is_index_dtype = |dtype: DTypeRef| decls.members(dtype).iter().all(|member| dtype::INDEX.contains(member));
    if !(is_plain_wgsl_type || (dtype.is_some_and(is_index_dtype) && axis_count <= 1)) {
        let expected = match axis_count {
            0 | 1 => "`u32`, or a dtype of the spec that is always `i32`, `u32` or `i64`".into(),
            _ => format!("`vec{axis_count}u`, with one coordinate per axis"),
        };
        let message = format!("the hook `{}` returns `{}`, but must return {expected}", hook.name, hook.returns);
        sink.error(&hook.span.find(&hook.name), message);
    }
    alias.to_owned()
}
