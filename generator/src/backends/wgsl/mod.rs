//! Rewrites the valid WGSL that naga or a driver would miscompile, so that a spec means the same on every target.
//!
//! Each rule edits the text, so the output keeps the author's names, comments and layout.

mod aliases;
mod continuing;
mod operations;
mod pointers;

use naga::valid::FunctionInfo;
use naga::{Block, Expression, Function, Handle, Module, Span, Statement, TypeInner};

use crate::diagnostic::Diagnostic;
use crate::link::{Changes, LinkedSource, Tokens};
use crate::validate::{Validated, create_validator, list_nested_blocks};

/// One function of a validated shader.
struct FunctionContext<'a> {
    source: &'a LinkedSource,
    tokens: &'a Tokens<'a>,
    module: &'a Module,
    function: &'a Function,
    info: &'a FunctionInfo,
}

impl FunctionContext<'_> {
    fn get_type(&self, expression: Handle<Expression>) -> &TypeInner {
        self.info[expression].ty.inner_with(&self.module.types)
    }

    fn get_span(&self, expression: Handle<Expression>) -> Span {
        self.function.expressions.get_span(expression)
    }

    fn reject(&self, token: usize, message: &str, note: impl Into<String>) -> Diagnostic {
        self.source.diagnostic(&[self.tokens.get_range(token).into()], message).note(note)
    }
}

/// Returns the statements of `block` and of its nested blocks, in post-order.
fn list_statements(block: &Block) -> Vec<(&Statement, Span)> {
    let list_with_nested = |(statement, &span)| {
        list_nested_blocks(statement).into_iter().flat_map(list_statements).chain([(statement, span)])
    };
    block.span_iter().flat_map(list_with_nested).collect()
}

/// Returns the rewritten shader text for wgpu. The CUDA writer needs no workarounds and uses `validated` unchanged.
pub fn rewrite_for_wgpu(source: &LinkedSource, validated: &Validated) -> Result<String, Diagnostic> {
    let Validated { module, info, .. } = validated;
    let (tokens, mut changes) = (Tokens::new(&source.text), Changes::default());
    let entries =
        module.entry_points.iter().enumerate().map(|(index, entry)| (&entry.function, info.get_entry_point(index)));
    for (function, info) in module.functions.iter().map(|(handle, function)| (function, &info[handle])).chain(entries) {
        if function.body.span_iter().any(|(_, &span)| source.is_spec_code(span)) {
            let context = FunctionContext { source, tokens: &tokens, module, function, info };
            operations::rewrite(&context, validated.needs_bounds_checks, &mut changes)?;
            pointers::rewrite(&context, &mut changes)?;
            continuing::rewrite(&context, &mut changes)?;
        }
    }
    let mut rewritten = source.clone();
    changes.apply(&mut rewritten);
    aliases::resolve_ambiguous_aliases(module, &mut rewritten);
    if rewritten.text != source.text {
        check_rewritten(&rewritten)?;
    }
    Ok(rewritten.text)
}

fn check_rewritten(source: &LinkedSource) -> Result<(), Diagnostic> {
    let reject = |spans: Vec<Span>| {
        source
            .diagnostic(&spans, "some drivers miscompile this code, and it cannot be rewritten automatically")
            .note("store each operand in a separate `let`")
    };
    let module = naga::front::wgsl::parse_str(&source.text)
        .map_err(|error| reject(error.labels().map(|(span, _)| span).collect()))?;
    let validated = create_validator().validate(&module);
    validated.map(drop).map_err(|error| reject(error.spans().map(|(span, _)| *span).collect()))
}
