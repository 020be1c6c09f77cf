//! Adds help notes and missing spans to naga's errors.

use naga::Span;

use crate::diagnostic::Diagnostic;
use crate::ir::{Binding, Op};
use crate::link::LinkedSource;

/// Adds a note on how to fix the error, if naga's message `cause` is a known one.
pub fn add_help_note(op: &Op, diagnostic: Diagnostic, cause: &str) -> Diagnostic {
    let (name, is_unknown) = (diagnostic.span.text(), cause.starts_with("no definition in scope"));
    let is_argument = op.args.iter().any(|&arg| op.decls.arg_name(arg) == name);
    let redefined = cause.strip_prefix("redefinition of `").unwrap_or_default();
    let is_accessor_of = |name: &str| redefined.strip_prefix(name).is_some_and(|rest| rest.starts_with('_'));
    if let Some(Binding { name, .. }) = op.decls.bindings.iter().find(|binding| is_accessor_of(&binding.name)) {
        return diagnostic.note(format!("the binding `{name}` has an accessor with the same name; rename one of them"));
    }
    let lacks_lift = op.hook("lift").is_none();
    let note = match () {
        () if cause.starts_with("Type flags") && op.hook("identity").is_some() => {
            return Diagnostic::new(diagnostic.span, "an accumulator cannot contain a `bool`; use a `u32`");
        }
        () if lacks_lift && diagnostic.notes.iter().any(|note| note.contains("fn lift_value(")) => {
            "define the function `lift` to convert the input to the accumulator's type"
        }
        () if is_unknown && name == "ensure" => {
            "`ensure` is only available in a `map` or `reduce` spec that has the key `invalid`"
        }
        () if is_unknown && is_argument && !op.descriptor.is_custom() => {
            "to use an input or a param in a hook, add it to the hook's arguments"
        }
        () if cause.starts_with("redefinition") => {
            "if the spec declares this name only once, it conflicts with a built-in declaration; choose another name"
        }
        () if cause.contains("Struct") || cause.contains("Int64") => {
            "an `i64` is a struct in WGSL: use functions such as `T_add`, `T_max` and `T_from_u32`"
        }
        () if cause.starts_with("wrong type passed") && cause.contains("f64") => {
            "this WGSL function does not support `f64`; `T_exp`, `T_log` and `T_tanh` support every float dtype"
        }
        () if cause.contains("Division by zero") || cause.contains("Shift amount exceeds") => {
            "WGSL rejects this right operand if it is a constant, or a `let` bound to one; store it in a `var` instead"
        }
        () => return diagnostic,
    };
    diagnostic.note(note)
}

/// Finds the `*` whose operand types are invalid, for which naga reports no span. It is the first `*` in the spec's
/// code that still causes the error `message` when every later `*` is replaced with `+`.
pub fn find_invalid_multiplication(source: &LinkedSource, message: &str) -> Option<Span> {
    let get_span = |offset: usize| Span::new(offset as u32, offset as u32 + 1);
    let star_offsets: Vec<_> = source
        .text
        .match_indices('*')
        .map(|(offset, _)| offset)
        .filter(|&offset| source.origin(get_span(offset)).is_some())
        .collect();
    let still_fails = |kept_count: usize| {
        let mut text = source.text.clone();
        star_offsets[kept_count..].iter().for_each(|&offset| text.replace_range(offset..=offset, "+"));
        naga::front::wgsl::parse_str(&text).is_err_and(|error| error.message() == message)
    };
    let kept_counts: Vec<_> = (0..=star_offsets.len()).collect();
    let invalid_index = kept_counts.partition_point(|&kept_count| !still_fails(kept_count)).checked_sub(1)?;
    star_offsets.get(invalid_index).map(|&offset| get_span(offset))
}
