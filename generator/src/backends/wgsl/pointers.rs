//! Passes a pointer to an element or member as a pointer to a copy, which is then written back.
//!
//! SPIR-V accepts only a pointer to an entire variable as an argument, and naga panics on any other pointer. WGSL
//! forbids aliased arguments if one is written, so the copy cannot be observed.

use naga::common::wgsl::TypeContext;
use naga::{AddressSpace, Expression, Function, Handle, Span, Statement, TypeInner};

use super::{Changes, FunctionContext, list_statements};
use crate::diagnostic::Diagnostic;

type Expr = Handle<Expression>;

pub fn rewrite(context: &FunctionContext<'_>, changes: &mut Changes) -> Result<(), Diagnostic> {
    for (statement, span) in list_statements(&context.function.body) {
        if let Statement::Call { function, arguments, .. } = statement
            && arguments.iter().any(|&argument| is_interior_pointer(context, argument))
        {
            rewrite_call(context, span, &context.module.functions[*function], arguments, changes)?;
        }
    }
    Ok(())
}

fn get_base(context: &FunctionContext<'_>, pointer: Expr) -> Option<Expr> {
    match context.function.expressions[pointer] {
        Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => Some(base),
        _ => None,
    }
}

fn is_interior_pointer(context: &FunctionContext<'_>, argument: Expr) -> bool {
    context.get_type(argument).pointer_space().is_some() && get_base(context, argument).is_some()
}

/// Returns the name of the variable or argument `root`, and the type of a pointer to it.
fn describe_root(context: &FunctionContext<'_>, root: Expr) -> Option<(String, String)> {
    let name = match context.function.expressions[root] {
        Expression::LocalVariable(local) => &context.function.local_variables[local].name,
        Expression::GlobalVariable(global) => &context.module.global_variables[global].name,
        Expression::FunctionArgument(index) => &context.function.arguments[index as usize].name,
        _ => return None,
    };
    Some((name.clone()?, format_type(context, context.get_type(root))))
}

fn format_type(context: &FunctionContext<'_>, ty: &TypeInner) -> String {
    let types = context.module.to_ctx();
    match *ty {
        TypeInner::Pointer { base, space } => {
            let space = if space == AddressSpace::Private { "private" } else { "function" };
            format!("ptr<{space}, {}>", types.type_to_string(base))
        }
        ref other => types.type_resolution_to_string(&naga::proc::TypeResolution::Value(other.clone())),
    }
}

/// Redirects a call to a generated wrapper, which takes the root variable and the indices instead of each interior
/// pointer.
fn rewrite_call(
    context: &FunctionContext<'_>,
    span: Span,
    callee: &Function,
    arguments: &[Expr],
    changes: &mut Changes,
) -> Result<(), Diagnostic> {
    let (tokens, types) = (context.tokens, context.module.to_ctx());
    let call = tokens.get_span_tokens(span);
    let callee_name = callee.name.as_deref().unwrap_or_default();
    let wrapper = format!("opsmith_call_{}_{callee_name}", changes.declarations.len());
    let (mut parameters, mut call_arguments, mut copy_in, mut copy_out) =
        (Vec::new(), Vec::new(), String::new(), String::new());
    let (mut globals, mut roots) = (String::new(), Vec::new());

    for (position, (&argument, parameter)) in arguments.iter().zip(&callee.arguments).enumerate() {
        let name = format!("opsmith_argument{position}");
        if !is_interior_pointer(context, argument) {
            let ty = &context.module.types[parameter.ty].inner;
            let ty = if ty.pointer_space().is_some() {
                format_type(context, ty)
            } else {
                types.type_to_string(parameter.ty)
            };
            parameters.push(format!("{name}: {ty}"));
            call_arguments.push(name);
            continue;
        }
        let access_chain: Vec<_> =
            std::iter::successors(Some(argument), |&pointer| get_base(context, pointer)).collect();
        let mut argument_tokens = tokens.get_span_tokens(context.get_span(argument));
        while tokens.get_previous(argument_tokens.start) == "("
            && tokens.get(argument_tokens.end) == ")"
            && argument_tokens.start > call.start + 2
        {
            argument_tokens = argument_tokens.start - 1..argument_tokens.end + 1;
        }
        let root_token = argument_tokens.clone().find(|&index| tokens.is_word_char(index));
        let is_direct = |(root, _): &(String, String)| {
            call.contains(&argument_tokens.start)
                && tokens.get_previous(argument_tokens.start) == "&"
                && root_token.map(|index| tokens.get(index)) == Some(root)
        };
        let root = access_chain[access_chain.len() - 1];
        let Some((root_name, root_type)) = describe_root(context, root).filter(is_direct) else {
            let message = "a pointer to an element or member cannot be passed through a `let`";
            return Err(context.reject(
                call.start,
                message,
                format!("take the address in the call, as in `{callee_name}(&array[index])`"),
            ));
        };

        // A root is passed once, since GLSL copies each pointer argument in and out.
        let earlier_parameter =
            roots.iter().find(|(other, _)| *other == root_name).map(|(_, name): &(_, String)| name.clone());
        let is_pointer = matches!(context.function.expressions[root], Expression::FunctionArgument(_));
        let mut replacement = match &earlier_parameter {
            Some(_) => "0u".to_owned(),
            None => format!("{}{root_name}", if is_pointer { "" } else { "&" }),
        };
        parameters.push(format!("{name}: {}", if earlier_parameter.is_some() { "u32" } else { &root_type }));
        let mut target = format!("(*{})", earlier_parameter.as_ref().unwrap_or(&name));
        roots.push((root_name, name.clone()));

        let mut start = tokens.get_range(argument_tokens.start - 1).start;
        let mut next = root_token.unwrap_or(argument_tokens.end) + 1;
        while next < argument_tokens.end {
            match tokens.get(next) {
                "." => target += &format!(".{}", tokens.get(next + 1)),
                "[" => {
                    let index = format!("{name}_index{}", parameters.len());
                    target += &format!("[{index}]");
                    parameters.push(format!("{index}: u32"));
                    changes.replace(start..tokens.get_range(next).end, replacement + ", u32(");
                    next = tokens.find_closing_bracket(next);
                    (start, replacement) = (tokens.get_range(next).start, ")".into());
                }
                _ => {}
            }
            next += 1;
        }
        changes.replace(start..tokens.get_extent(argument_tokens).end, replacement);

        let copy = format!("{wrapper}_copy{position}");
        match context.module.types[parameter.ty].inner {
            TypeInner::Pointer { base, space: AddressSpace::Private } => {
                globals += &format!("var<private> {copy}: {};\n\n", types.type_to_string(base));
                copy_in += &format!("    {copy} = {target};\n");
            }
            _ => copy_in += &format!("    var {copy} = {target};\n"),
        }
        copy_out += &format!("    {target} = {copy};\n");
        call_arguments.push(format!("&{copy}"));
    }

    let invocation = format!("{callee_name}({})", call_arguments.join(", "));
    let (return_clause, body) = match &callee.result {
        Some(result) => (
            format!(" -> {}", types.type_to_string(result.ty)),
            format!("{copy_in}    let opsmith_result = {invocation};\n{copy_out}    return opsmith_result;\n"),
        ),
        None => (String::new(), format!("{copy_in}    {invocation};\n{copy_out}")),
    };
    let declaration = format!("{globals}fn {wrapper}({}){return_clause} {{\n{body}}}\n", parameters.join(", "));
    changes.replace(tokens.get_range(call.start), wrapper.clone());
    changes.declarations.insert(wrapper, declaration);
    Ok(())
}
