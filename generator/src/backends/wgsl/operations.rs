//! Replaces the operators and built-in functions whose results depend on the driver with helpers of `builtins.wgsl`.

use std::ops::Range;

use naga::{ArraySize, BinaryOperator, Expression, Handle, Literal, MathFunction, Scalar, ScalarKind, TypeInner};

use super::{Changes, FunctionContext};
use crate::diagnostic::Diagnostic;
use crate::validate::get_expression_operands;

type Expr = Handle<Expression>;

/// If `is_checked` is set, also clamps indices, which naga does not do on OpenGL.
pub fn rewrite(context: &FunctionContext<'_>, is_checked: bool, changes: &mut Changes) -> Result<(), Diagnostic> {
    for (handle, expression) in context.function.expressions.iter() {
        let span = context.tokens.get_span_tokens(context.get_span(handle));
        match *expression {
            Expression::Binary { op, left, right } => rewrite_binary(context, span, op, [left, right], changes)?,
            Expression::Math { fun, arg, .. } => {
                if let Some(scalar) = context.get_type(arg).scalar().filter(|&scalar| is_driver_dependent(fun, scalar))
                {
                    let dimensions = [get_component_count(context, arg), get_expression_operands(expression).len()];
                    let helper = request_helper(context.tokens.get(span.start), scalar, dimensions, changes);
                    changes.replace(context.tokens.get_range(span.start), helper);
                }
            }
            Expression::As { expr, target } if context.get_type(expr).scalar() == Some(Scalar::F32) => {
                let open = context.tokens.iter_top_level(span.clone()).last().unwrap_or(span.end);
                if matches!(target, Scalar::I32 | Scalar::U32) && context.tokens.get(open) == "(" {
                    let helper = request_helper(
                        &format!("clamp_to_{}", get_scalar_name(target)),
                        Scalar::F32,
                        [get_component_count(context, expr), 1],
                        changes,
                    );
                    changes.wrap(context.tokens.get_extent(open + 1..span.end - 1), format!("{helper}("), ")");
                }
            }
            Expression::Access { base, index } if is_checked && get_literal(context, index).is_none() => {
                let open = context.tokens.iter_top_level(span.clone()).last().unwrap_or(span.end);
                if let (Some(len), "[") = (get_fixed_len(context, base), context.tokens.get(open)) {
                    changes.wrap(
                        context.tokens.get_extent(open + 1..span.end - 1),
                        "min(u32(",
                        format!("), {}u)", len - 1),
                    );
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn is_driver_dependent(function: MathFunction, scalar: Scalar) -> bool {
    use MathFunction as F;
    match function {
        F::Abs => scalar == Scalar::U32,
        F::Exp | F::Exp2 | F::Log | F::Log2 | F::Pow | F::Sin | F::Tan | F::Sinh | F::Tanh => scalar == Scalar::F32,
        F::Asin | F::Acos | F::Atan | F::Atan2 | F::Asinh | F::Acosh | F::Atanh => scalar == Scalar::F32,
        _ => false,
    }
}

fn rewrite_binary(
    context: &FunctionContext<'_>,
    span: Range<usize>,
    op: BinaryOperator,
    operands @ [left, right]: [Expr; 2],
    changes: &mut Changes,
) -> Result<(), Diagnostic> {
    use BinaryOperator as Op;
    let tokens = context.tokens;
    let Some(scalar) = context.get_type(left).scalar() else { return Ok(()) };
    let is_int32 = matches!(scalar, Scalar::I32 | Scalar::U32);
    let may_be_invalid_divisor =
        is_int32 && !matches!(get_literal(context, right), Some(Literal::U32(1..) | Literal::I32(1..)));
    let (symbol, name) = match op {
        Op::Divide if may_be_invalid_divisor => ("/", "divide"),
        Op::Modulo if may_be_invalid_divisor => ("%", "remainder"),
        Op::Equal if scalar == Scalar::F32 => ("==", "equal"),
        Op::NotEqual if scalar == Scalar::F32 => ("!=", "not_equal"),
        Op::ShiftLeft if get_literal(context, right).is_none() => ("<<", ""),
        Op::ShiftRight if get_literal(context, right).is_none() => (">>", ""),
        _ => return Ok(()),
    };
    let end = if tokens.get(span.end.wrapping_sub(1)) == ";" { span.end - 1 } else { span.end };
    let assignment = tokens.find_operators(span.clone(), &format!("{symbol}=")).next();
    let Some(operator) = assignment.or_else(|| tokens.find_operators(span.clone(), symbol).last()) else {
        return Ok(());
    };
    let (lhs, rhs) = (span.start..operator, operator + symbol.len() + usize::from(assignment.is_some())..end);
    if name.is_empty() {
        // SPIR-V and GLSL leave the result undefined if the shift count is at least the bit width.
        changes.wrap(tokens.get_extent(rhs), "((", format!(") % {}u)", 8 * scalar.width));
        return Ok(());
    }
    // A driver may constant-fold `x == x`. Other `==` comparisons are already false for NaN.
    if op == Op::Equal && tokens.get_text(lhs.clone()) != tokens.get_text(rhs.clone()) {
        return Ok(());
    }
    // The helpers take operands of one type, so a scalar operand of a vector operation is splatted.
    let size = operands.map(|operand| get_component_count(context, operand)).into_iter().max().unwrap_or(1);
    let (open, close) =
        if size == 1 { (String::new(), "") } else { (format!("vec{size}<{}>(", get_scalar_name(scalar)), ")") };
    if assignment.is_none() {
        let helper = request_helper(name, scalar, [size, 2], changes);
        changes
            .replace(tokens.get_range(operator - 1).end..tokens.get_range(rhs.start).start, format!("{close}, {open}"));
        changes.wrap(tokens.get_extent(span), format!("{helper}({open}"), format!("{close})"));
    } else if lhs.clone().any(|index| is_user_call(context, index)) {
        let note = "store the call's result in a `let`, and use that as the index";
        return Err(context.reject(operator, "the target of an integer `/=` or `%=` cannot contain a call", note));
    } else {
        let helper = request_helper("divisor", scalar, [size, 2], changes);
        changes.wrap(tokens.get_extent(rhs), format!("{helper}({}, {open}", tokens.get_text(lhs)), format!("{close})"));
    }
    Ok(())
}

fn is_user_call(context: &FunctionContext<'_>, token: usize) -> bool {
    let mut functions = context.module.functions.iter();
    context.tokens.get(token + 1) == "("
        && functions.any(|(_, function)| function.name.as_deref() == Some(context.tokens.get(token)))
}

/// Returns the value of a constant scalar, or of a constant splat vector.
fn get_literal(context: &FunctionContext<'_>, handle: Expr) -> Option<Literal> {
    let (module, mut arena) = (context.module, &context.function.expressions);
    let mut expression = &arena[handle];
    loop {
        expression = match *expression {
            Expression::Literal(value) => return Some(value),
            Expression::Splat { value, .. } => &arena[value],
            Expression::Constant(constant) => {
                arena = &module.global_expressions;
                &arena[module.constants[constant].init]
            }
            _ => return None,
        };
    }
}

fn get_fixed_len(context: &FunctionContext<'_>, base: Expr) -> Option<u32> {
    let pointee = context.get_type(base).pointer_base_type();
    match *pointee.as_ref().map_or(context.get_type(base), |ty| ty.inner_with(&context.module.types)) {
        TypeInner::Array { size: ArraySize::Constant(len), .. } => Some(len.get()),
        TypeInner::Vector { size, .. } => Some(size as u32),
        _ => None,
    }
}

fn get_scalar_name(scalar: Scalar) -> &'static str {
    match scalar.kind {
        ScalarKind::Float => "f32",
        ScalarKind::Sint => "i32",
        _ => "u32",
    }
}

/// Returns the number of components of a vector, or 1 for any other type.
fn get_component_count(context: &FunctionContext<'_>, expression: Expr) -> usize {
    if let TypeInner::Vector { size, .. } = *context.get_type(expression) { size as usize } else { 1 }
}

/// Adds the helper `name` to `changes` and returns its WGSL name. For vectors, adds a per-component wrapper too.
fn request_helper(name: &str, scalar: Scalar, [size, operand_count]: [usize; 2], changes: &mut Changes) -> String {
    let scalar = get_scalar_name(scalar);
    let helper = format!("opsmith_{name}_{scalar}");
    changes.helpers.push(helper.clone());
    if size == 1 {
        return helper;
    }
    let wrapper = format!("{helper}x{size}");
    let format_operands = |suffix: String| {
        ["a", "b"][..operand_count].iter().map(|name| format!("{name}{suffix}")).collect::<Vec<_>>().join(", ")
    };
    let parameters = format_operands(format!(": vec{size}<{scalar}>"));
    let calls: Vec<_> =
        (0..size).map(|component| format!("{helper}({})", format_operands(format!("[{component}]")))).collect();
    let result = if name.ends_with("equal") { "bool" } else { scalar };
    let body = format!("return vec{size}({});", calls.join(", "));
    changes
        .declarations
        .insert(wrapper.clone(), format!("fn {wrapper}({parameters}) -> vec{size}<{result}> {{\n    {body}\n}}\n"));
    wrapper
}
