//! Checks that the code of a skeleton's spec accesses no global state.

use naga::valid::ModuleInfo;
use naga::{AddressSpace, Expression, Function, GlobalVariable, Module, Span, Statement};

use super::visit_statements;
use crate::diagnostic::Diagnostic;
use crate::ir::Op;
use crate::link::LinkedSource;

/// Rejects spec code that declares or accesses globals. Returns whether the code has a dynamic index or a loop, and
/// therefore needs bounds checks.
pub fn check_hooks(op: &Op, source: &LinkedSource, module: &Module, info: &ModuleInfo) -> Result<bool, Diagnostic> {
    let global_spans = module.global_variables.iter().map(|(handle, _)| module.global_variables.get_span(handle));
    let entry_point_spans =
        module.entry_points.iter().flat_map(|entry| entry.function.body.span_iter().map(|(_, span)| *span));
    if let Some(origin) = global_spans.chain(entry_point_spans).find_map(|span| source.origin(span)) {
        return Err(Diagnostic::new(origin, "only a `custom` spec can declare global variables and entry points"));
    }
    // `ensure` stores its result in the only private variable.
    let is_forbidden = |global: &GlobalVariable| op.error_message.is_none() || global.space != AddressSpace::Private;
    let mut needs_bounds_checks = false;
    for (handle, function) in module.functions.iter() {
        let span = module.functions.get_span(handle);
        if source.origin(span).is_none() {
            continue;
        }
        if module
            .global_variables
            .iter()
            .any(|(global, declared)| is_forbidden(declared) && !info[handle][global].is_empty())
        {
            let spans = [find_global_access(module, info, function), span];
            let note = "add the input or param to the hook's arguments, under its name in the spec";
            return Err(source
                .diagnostic(&spans, "a hook cannot access bindings or `params`, directly or through an accessor")
                .note(note));
        }
        needs_bounds_checks |=
            function.expressions.iter().any(|(_, expression)| matches!(expression, Expression::Access { .. }));
        visit_statements(&function.body, &mut |statement| {
            needs_bounds_checks |= matches!(statement, Statement::Loop { .. })
        });
    }
    Ok(needs_bounds_checks)
}

fn find_global_access(module: &Module, info: &ModuleInfo, function: &Function) -> Span {
    let accesses_global = |expression: &Expression| match *expression {
        Expression::GlobalVariable(_) => true,
        Expression::CallResult(callee) => {
            module.global_variables.iter().any(|(global, _)| !info[callee][global].is_empty())
        }
        _ => false,
    };
    let access = function.expressions.iter().find(|(_, expression)| accesses_global(expression));
    access.map_or(Span::UNDEFINED, |(handle, _)| function.expressions.get_span(handle))
}
