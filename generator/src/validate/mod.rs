//! Parses and validates a shader with naga, and adds the checks that naga lacks.

mod help;
mod hooks;
mod layout;
mod operands;
mod reflect;
mod statements;
mod uniformity;

use std::error::Error;
use std::iter;

use naga::valid::{Capabilities, ModuleInfo, SubgroupOperationSet, ValidationFlags, Validator};
use naga::{Module, Span};

use help::{add_help_note, find_invalid_multiplication};
use hooks::check_hooks;
pub use layout::{Field, ParamsLayout};
pub use operands::{get_expression_operands, get_statement_operands};
pub use reflect::{EntryPoint, ShaderInfo, reflect};
pub use statements::{list_nested_blocks, visit_statements};
pub use uniformity::is_cooperative;

use crate::diagnostic::Diagnostic;
use crate::ir::Op;
use crate::link::LinkedSource;
use crate::source::word_matches;

const CAPABILITIES: Capabilities = Capabilities::FLOAT64
    .union(Capabilities::SHADER_INT64)
    .union(Capabilities::SHADER_INT64_ATOMIC_ALL_OPS)
    .union(Capabilities::SHADER_FLOAT32_ATOMIC)
    .union(Capabilities::SUBGROUP)
    .union(Capabilities::SUBGROUP_BARRIER);

/// The maximum length of a chain of operators or of `else` branches.
const MAX_CHAIN_LEN: usize = 1024;

pub struct Validated {
    pub text: String,
    pub module: Module,
    pub info: ModuleInfo,
    pub params: ParamsLayout,
    /// Whether the back ends must bound every index and loop, because the spec's code is not known to be safe.
    pub needs_bounds_checks: bool,
}

pub fn validate(op: &Op, source: &LinkedSource) -> Result<Validated, Diagnostic> {
    check_chain_lengths(source)?;
    let module = naga::front::wgsl::parse_str(&source.text).map_err(|error| {
        let spans: Vec<_> = error.labels().map(|(span, _)| span).collect();
        if let Some(span) = spans.is_empty().then(|| find_invalid_multiplication(source, error.message())).flatten() {
            return add_help_note(op, source.diagnostic(&[span], "invalid operand types for `*`"), error.message());
        }
        // naga lists every type that a built-in function accepts, including `i64`, which would be misleading.
        let notes = error.notes().filter(|note| !note.starts_with("allowed type") && !note.ends_with(':'));
        let cause =
            iter::once(error.message()).chain(error.labels().map(|(_, label)| label)).collect::<Vec<_>>().join(" ");
        add_help_note(op, notes.fold(source.diagnostic(&spans, error.message()), Diagnostic::note), &cause)
    })?;
    let info = create_validator().validate(&module).map_err(|error| {
        // The last span and the last cause are the most precise.
        let mut spans: Vec<_> = error.spans().map(|(span, _)| *span).collect();
        spans.reverse();
        let causes = iter::successors(Some(error.as_inner() as &dyn Error), |&cause| cause.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        // These messages of naga contain dumps of its internal data structures.
        let message = match &cause {
            _ if cause.starts_with("Operation ") => "invalid operand types for this operator",
            _ if cause.starts_with("The `return` expression None") => "this function must return a value on every path",
            cause => cause,
        };
        add_help_note(op, source.diagnostic(&spans, message), &cause)
    })?;

    let needs_bounds_checks = match op.descriptor.is_custom() {
        true => op.bounds_checks,
        false => check_hooks(op, source, &module, &info)?,
    };
    uniformity::check(&module).map_err(|error| {
        let mut diagnostic = source.diagnostic(&error.spans, error.message);
        if source.origin(error.spans[0]).is_none() {
            let note = "this built-in function contains that operation, so all workgroup invocations must call it";
            diagnostic = diagnostic.note(note);
        }
        if error.follows_return {
            let note = "some invocations may exit at an earlier `return`; put the code that they skip in an `if`";
            diagnostic = diagnostic.note(note);
        }
        diagnostic
    })?;
    Ok(Validated {
        text: source.text.clone(),
        params: layout::reflect_params(op, &module),
        module,
        info,
        needs_bounds_checks,
    })
}

pub fn create_validator() -> Validator {
    let mut validator = Validator::new(ValidationFlags::all(), CAPABILITIES);
    validator.subgroup_stages(naga::valid::ShaderStages::COMPUTE).subgroup_operations(SubgroupOperationSet::all());
    validator
}

/// Prevents a stack overflow. naga limits the nesting of brackets, but not its recursion along a chain of operators or
/// of `else` branches.
fn check_chain_lengths(source: &LinkedSource) -> Result<(), Diagnostic> {
    let text = source.text.as_bytes();
    let mut operator_count = 0;
    let long_chain_offset = text.windows(2).position(|pair| {
        match pair {
            [b';' | b'{' | b'}', _] => operator_count = 0,
            [b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^' | b'!' | b'~' | b'[', _] => operator_count += 1,
            [b'.', next] if !next.is_ascii_digit() => operator_count += 1,
            _ => {}
        }
        operator_count > MAX_CHAIN_LEN
    });
    let (offset, message) = match (long_chain_offset, word_matches(&source.text, "else").nth(MAX_CHAIN_LEN)) {
        (Some(offset), _) => (offset, format!("this statement exceeds the limit of {MAX_CHAIN_LEN} operators")),
        (None, Some(offset)) => (offset, format!("the kernel exceeds the limit of {MAX_CHAIN_LEN} `else` branches")),
        (None, None) => return Ok(()),
    };
    Err(source.diagnostic(&[Span::from(offset..offset + 1)], message))
}
