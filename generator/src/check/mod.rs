//! Checks a parsed spec, resolves its names and builds its [`Op`].
//!
//! Each `check_*` function takes the parts that it depends on and returns its own part. It reports errors to a [`Sink`]
//! and continues, so that one run shows many errors. After an error, the part that it returns may be incomplete.

mod args;
mod bindings;
mod code;
mod dtypes;
mod examples;
mod hooks;
mod methods;
mod names;
mod params;
mod rules;
mod signatures;
mod sink;
mod values;

pub use names::check_unique_names;
use sink::Sink;
use toml::Spanned;

use crate::diagnostic::Diagnostic;
use crate::ir::{Declarations, Descriptor, Key, Op};
use crate::spec::{self, Parsed, Spec, SpecFile};

pub fn check(file: &SpecFile) -> Result<Op, Vec<Diagnostic>> {
    let Parsed::<Spec> { value, diagnostics: parse_errors, corrected_keys } = spec::parse(&file.source);
    let Some(spec) = value else { return Err(parse_errors) };
    let mut sink = Sink::new(&file.source);
    let op = check_spec(file, &spec, &mut sink);

    let mut diagnostics = sink.into_diagnostics();
    diagnostics.retain(|diagnostic| !corrected_keys.may_have_caused(diagnostic));
    diagnostics.extend(parse_errors);
    op.filter(|_| diagnostics.is_empty()).ok_or(diagnostics)
}

/// Runs the checks in three phases. Returns `None` after the first phase that reports an error, because the next phase
/// would only report follow-on errors.
fn check_spec(file: &SpecFile, spec: &Spec, sink: &mut Sink) -> Option<Op> {
    let skeleton = *spec.skeleton.get_ref();
    let descriptor = skeleton.descriptor();

    names::check_op_name(&file.name, sink);
    check_keys(spec, descriptor, sink);
    let vars = dtypes::check_dtypes(&spec.dtypes, sink);
    let bindings = bindings::check_bindings(&spec.bindings, descriptor, &vars, sink);
    let params = params::check_params(&spec.params, descriptor, &vars, &bindings, sink);
    let decls = Declarations { vars, bindings, params };
    let tuning = params::check_tuning(&spec.tuning, descriptor, &decls, sink);
    let code = code::load_code(spec, &file.path, sink)?;
    if sink.has_errors() {
        return None;
    }

    dtypes::check_dtype_selection(&spec.dtypes, descriptor, &decls, sink);
    let args = args::check_args(spec, descriptor, &decls, sink);
    let axes = args::check_axes(spec, descriptor, &decls, sink);
    let fill = args::check_fill(spec, &decls, sink);
    let checks = rules::check_preconditions(spec, &decls, sink);
    let shape = rules::check_shape(spec, descriptor, &decls, sink);
    let (hooks, combine) = hooks::check_hooks(spec, descriptor, &decls, axes.len(), &code, sink);
    let methods = match descriptor.keys.contains(&Key::Methods) && get_flag(&spec.method, true) {
        true => methods::check_methods(spec, &file.name, descriptor, &decls, &args, sink),
        false => Vec::new(),
    };
    if sink.has_errors() {
        return None;
    }

    let examples = examples::check_examples(&spec.example, &decls, &args, &methods, sink);
    if sink.has_errors() {
        return None;
    }

    let (decls, wide_destination) = dtypes::widen_destination(decls, combine);
    Some(Op {
        name: file.name.clone(),
        spec_path: file.relative_path.clone(),
        span: sink.span(&spec.skeleton),
        doc: spec.doc.trim().to_owned(),
        skeleton,
        descriptor,
        decls,
        args,
        checks,
        shape,
        axes,
        fill,
        combine,
        wide_destination,
        tuning,
        code,
        hooks,
        methods,
        error_message: spec.invalid.as_ref().map(|message| message.get_ref().clone()),
        is_row_major: get_flag(&spec.row_major, false),
        has_portable: get_flag(&spec.portable, true),
        bounds_checks: get_flag(&spec.bounds_checks, true),
        examples,
    })
}

fn get_flag(flag: &Option<Spanned<bool>>, default: bool) -> bool {
    flag.as_ref().map_or(default, |flag| *flag.get_ref())
}

/// Rejects the top-level keys that the spec's skeleton does not support.
fn check_keys(spec: &Spec, descriptor: &Descriptor, sink: &mut Sink) {
    let keys = [
        ("args", spec.args.as_ref().map(Spanned::span), Key::Methods),
        ("checks", spec.checks.as_ref().map(Spanned::span), Key::Methods),
        ("shape", spec.shape.as_ref().map(Spanned::span), Key::Shape),
        ("axes", spec.axes.as_ref().map(Spanned::span), Key::Methods),
        ("method", spec.method.as_ref().map(Spanned::span), Key::Methods),
        ("example", spec.example.first().map(Spanned::span), Key::Methods),
        ("methods", spec.methods.keys().next().map(Spanned::span), Key::Methods),
        ("fixed", spec.fixed.keys().next().map(Spanned::span), Key::Methods),
        ("invalid", spec.invalid.as_ref().map(Spanned::span), Key::Invalid),
        ("row_major", spec.row_major.as_ref().map(Spanned::span), Key::RowMajor),
        ("fill", spec.fill.as_ref().map(Spanned::span), Key::Fill),
        ("combine", spec.combine.as_ref().map(Spanned::span), Key::Combine),
        ("bounds_checks", spec.bounds_checks.as_ref().map(Spanned::span), Key::BoundsChecks),
        ("portable", spec.portable.as_ref().map(Spanned::span), Key::Portable),
    ];
    for (name, range, key) in keys {
        if let Some(range) = range.filter(|_| !descriptor.keys.contains(&key)) {
            let message = format!("the key `{name}` is not allowed in a `{}` spec", descriptor.abi.name);
            sink.error(&sink.range_span(range), message);
        }
    }
}
