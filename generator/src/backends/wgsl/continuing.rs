//! Turns a `let` that a loop's `continuing` block uses into a `var`.
//!
//! naga's GLSL, HLSL and MSL writers emit that block before the body, where the `let` is re-evaluated or undefined.

use naga::Statement;

use super::{Changes, FunctionContext, list_statements};
use crate::diagnostic::Diagnostic;

pub fn rewrite(context: &FunctionContext<'_>, changes: &mut Changes) -> Result<(), Diagnostic> {
    let tokens = context.tokens;
    let loops = list_statements(&context.function.body)
        .into_iter()
        .filter(|(statement, _)| matches!(statement, Statement::Loop { .. }));
    for start in loops.map(|(_, span)| tokens.get_span_tokens(span).start).filter(|&index| tokens.get(index) == "loop")
    {
        let body = start + 2..tokens.find_closing_bracket(start + 1);
        let Some(continuing) = tokens.iter_top_level(body.clone()).find(|&index| tokens.get(index) == "continuing")
        else {
            continue;
        };
        for keyword in tokens.iter_top_level(body.start..continuing).filter(|&index| tokens.get(index) == "let") {
            let name = tokens.get(keyword + 1);
            if !(continuing..body.end).any(|index| tokens.get(index) == name && tokens.get_previous(index) != ".") {
                continue;
            }
            let mut named_expressions =
                context.function.named_expressions.iter().filter(|(_, other_name)| *other_name == name);
            let declaration = (keyword..continuing).take_while(|&index| tokens.get(index) != ";");
            if !named_expressions.any(|(&expression, _)| context.get_type(expression).pointer_space().is_some()) {
                changes.replace(tokens.get_range(keyword), "var");
            } else if declaration.into_iter().any(|index| tokens.get(index) == "[") {
                let message = "a `continuing` block cannot use an element pointer that is declared in the loop body";
                let note = "store the index in a `let`, and write `array[index]` in the `continuing` block";
                return Err(context.reject(keyword + 1, message, note));
            }
        }
    }
    Ok(())
}
