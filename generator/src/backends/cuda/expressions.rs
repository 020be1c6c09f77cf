//! Expressions. An operation on vectors is emitted once per component.

use naga::{
    BinaryOperator, Expression, Handle, Literal, RelationalFunction, Scalar, ScalarKind, TypeInner, UnaryOperator,
};

use super::functions::BodyWriter;
use super::types::{format_literal, get_scalar_name};
use super::{Result, math, unsupported, with_span};
use crate::validate::get_expression_operands;
use opsmith_abi::overrides;

type Expr = Handle<Expression>;

impl BodyWriter<'_> {
    /// Formats an expression without enclosing parentheses. A pointer is formatted as the lvalue that it points to.
    pub fn format_expression(&self, handle: Expr) -> Result<String> {
        match self.variables.get(&handle) {
            Some(name) => Ok(name.clone()),
            None => with_span(self.function.expressions.get_span(handle), self.format_inline(handle)),
        }
    }

    /// Formats an expression as the operand of any operator, in parentheses if needed.
    pub fn format_operand(&self, handle: Expr) -> Result<String> {
        let text = self.format_expression(handle)?;
        let is_compound = matches!(
            self.function.expressions[handle],
            Expression::Binary { .. }
                | Expression::Select { .. }
                | Expression::Unary { .. }
                | Expression::Relational { .. }
        );
        let is_primary =
            self.variables.contains_key(&handle) || matches!(self.get_type(handle), TypeInner::Vector { .. });
        Ok(if is_compound && !is_primary { format!("({text})") } else { text })
    }

    /// Formats one component of a vector as an operand. A scalar is used for every component.
    pub fn format_component(&self, handle: Expr, component: usize) -> Result<String> {
        let text = self.format_operand(handle)?;
        Ok(if matches!(self.get_type(handle), TypeInner::Vector { .. }) {
            format!("{text}[{component}]")
        } else {
            text
        })
    }

    /// Formats a value with the type of `result` by calling `format_component` with each component index.
    pub fn map_components(&self, result: Expr, format_component: impl Fn(usize) -> Result<String>) -> Result<String> {
        match *self.get_type(result) {
            TypeInner::Vector { size, scalar } => self.writer.format_vector(scalar, size, format_component),
            TypeInner::Matrix { .. } => unsupported("a matrix"),
            _ => format_component(0),
        }
    }

    pub fn get_scalar(&self, handle: Expr) -> Result<Scalar> {
        match *self.get_type(handle) {
            TypeInner::Scalar(scalar) | TypeInner::Vector { scalar, .. } => Ok(scalar),
            _ => unsupported("a matrix"),
        }
    }

    pub fn points_to_atomic(&self, pointer: Expr) -> bool {
        self.get_type(pointer).is_atomic_pointer(&self.writer.module.types)
    }

    pub fn get_literal(&self, handle: Expr) -> Option<Literal> {
        let module = self.writer.module;
        let mut expression = &self.function.expressions[handle];
        while let Expression::Constant(constant) = *expression {
            expression = &module.global_expressions[module.constants[constant].init];
        }
        if let Expression::Literal(value) = *expression { Some(value) } else { None }
    }

    fn format_components(&self, handle: Expr) -> Result<Vec<String>> {
        match *self.get_type(handle) {
            TypeInner::Vector { size, .. } => {
                (0..size as usize).map(|component| self.format_component(handle, component)).collect()
            }
            _ => Ok(vec![self.format_expression(handle)?]),
        }
    }

    /// Formats the computation of `handle`, even if a variable already holds its value.
    fn format_inline(&self, handle: Expr) -> Result<String> {
        let writer = self.writer;
        Ok(match self.function.expressions[handle] {
            Expression::Literal(value) => format_literal(value)?,
            Expression::Constant(constant) => match writer.names.get_constant(constant) {
                Some(name) => name.to_owned(),
                None => writer.format_constant(writer.module.constants[constant].init)?,
            },
            Expression::Override(id)
                if writer.module.overrides[id].name.as_deref() == Some(overrides::WORKGROUP_SIZE) =>
            {
                "blockDim.x".into()
            }
            Expression::ZeroValue(ty) => format!("{}{{}}", writer.format_type(ty)?),
            Expression::Compose { ty, ref components } => {
                let elements = match writer.module.types[ty].inner {
                    TypeInner::Vector { .. } => components
                        .iter()
                        .map(|&element| self.format_components(element))
                        .collect::<Result<Vec<_>>>()?
                        .concat(),
                    _ => components.iter().map(|&element| self.format_expression(element)).collect::<Result<_>>()?,
                };
                writer.format_constructor(ty, elements)?
            }
            Expression::FunctionArgument(index) => self.arguments[index as usize].clone(),
            Expression::GlobalVariable(global) => writer.names.get_global(global).to_owned(),
            Expression::LocalVariable(local) => self.locals[&local].clone(),
            Expression::Load { pointer } if self.points_to_atomic(pointer) => {
                format!("relaxed_load({})", self.format_expression(pointer)?)
            }
            Expression::Load { pointer } => self.format_expression(pointer)?,
            Expression::Access { base, index } => {
                format!("{}[{}]", self.format_operand(base)?, self.format_expression(index)?)
            }
            Expression::AccessIndex { base, index } => {
                let pointee = self.get_type(base).pointer_base_type();
                let container = pointee.as_ref().unwrap_or(&self.info[base].ty).handle();
                match container.filter(|&ty| matches!(writer.module.types[ty].inner, TypeInner::Struct { .. })) {
                    Some(ty) => {
                        format!("{}.{}", self.format_operand(base)?, writer.names.get_member(ty, index as usize))
                    }
                    None => format!("{}[{index}]", self.format_operand(base)?),
                }
            }
            Expression::CallResult(function) => self.format_call(function, &self.inlining.calls[&handle])?,
            Expression::ArrayLength(array) => format!("{}.len()", self.format_expression(array)?),
            Expression::Splat { value, .. } => self.map_components(handle, |_| self.format_expression(value))?,
            Expression::Swizzle { vector, pattern, .. } => {
                self.map_components(handle, |component| self.format_component(vector, pattern[component] as usize))?
            }
            Expression::Unary { op, expr } => self.map_components(handle, |component| {
                format_unary(op, self.get_scalar(expr)?, &self.format_component(expr, component)?)
            })?,
            Expression::Binary { op, left, right } => {
                self.map_components(handle, |component| self.format_binary(op, left, right, component))?
            }
            Expression::Select { condition, accept, reject } => self.map_components(handle, |component| {
                Ok(format!(
                    "{} ? {} : {}",
                    self.format_component(condition, component)?,
                    self.format_component(accept, component)?,
                    self.format_component(reject, component)?
                ))
            })?,
            Expression::Relational { fun: RelationalFunction::All, argument } => {
                self.format_components(argument)?.join(" && ")
            }
            Expression::Relational { fun: RelationalFunction::Any, argument } => {
                self.format_components(argument)?.join(" || ")
            }
            Expression::Math { fun: naga::MathFunction::Dot, arg, arg1: Some(other), .. } => {
                math::format_dot(self.get_scalar(arg)?, &self.format_components(arg)?, &self.format_components(other)?)?
            }
            ref expression @ Expression::Math { fun, arg, .. } => self.map_components(handle, |component| {
                let arguments = get_expression_operands(expression)
                    .into_iter()
                    .map(|argument| self.format_argument(argument, component));
                math::format_call(fun, self.get_scalar(arg)?, &arguments.collect::<Result<Vec<_>>>()?)
            })?,
            Expression::As { expr, target } => self.map_components(handle, |component| {
                math::format_conversion(self.get_scalar(expr)?, target, &self.format_argument(expr, component)?)
            })?,
            Expression::Bitcast { expr, .. } if self.get_scalar(expr)?.width == self.get_scalar(handle)?.width => {
                let target = get_scalar_name(self.get_scalar(handle)?)?;
                self.map_components(handle, |component| {
                    Ok(format!("bitcast<{target}>({})", self.format_argument(expr, component)?))
                })?
            }
            Expression::Override(_) => return unsupported("reading this override"),
            _ => return unsupported("this expression"),
        })
    }

    pub fn format_call(&self, function: Handle<naga::Function>, arguments: &[Expr]) -> Result<String> {
        let writer = self.writer;
        let globals = writer
            .list_passed_globals(&writer.info[function])
            .map(|(global, _)| Ok(writer.names.get_global(global).to_owned()));
        let arguments = globals
            .chain(arguments.iter().map(|&argument| self.format_expression(argument)))
            .collect::<Result<Vec<_>>>()?;
        Ok(format!("{}({})", writer.names.get_function(function), arguments.join(", ")))
    }

    /// Formats one component as a call argument, which needs no parentheses.
    pub fn format_argument(&self, handle: Expr, component: usize) -> Result<String> {
        if matches!(self.get_type(handle), TypeInner::Vector { .. }) {
            self.format_component(handle, component)
        } else {
            self.format_expression(handle)
        }
    }

    fn format_binary(&self, op: BinaryOperator, left: Expr, right: Expr, component: usize) -> Result<String> {
        use BinaryOperator as Op;
        let scalar = self.get_scalar(left)?;
        let (a, mut b) = (self.format_component(left, component)?, self.format_component(right, component)?);
        let right_literal = self.get_literal(right);
        let is_safe_divisor = matches!(
            right_literal,
            Some(Literal::U32(1..) | Literal::I32(1..) | Literal::U64(1..) | Literal::I64(1..))
        );
        if matches!(op, Op::ShiftLeft | Op::ShiftRight) && right_literal.is_none() {
            b = format!("({b} & {}u)", scalar.width * 8 - 1);
        }
        let symbol = match (op, scalar.kind) {
            (Op::Modulo, ScalarKind::Float) => return Ok(format!("::fmod({a}, {b})")),
            (Op::Divide, ScalarKind::Sint | ScalarKind::Uint) if !is_safe_divisor => {
                return Ok(format!("safe_divide({a}, {b})"));
            }
            (Op::Modulo, _) if !is_safe_divisor => return Ok(format!("safe_modulo({a}, {b})")),
            (Op::And, ScalarKind::Bool) | (Op::LogicalAnd, _) => "&&",
            (Op::InclusiveOr, ScalarKind::Bool) | (Op::LogicalOr, _) => "||",
            (Op::Add, _) => "+",
            (Op::Subtract, _) => "-",
            (Op::Multiply, _) => "*",
            (Op::Divide, _) => "/",
            (Op::Modulo, _) => "%",
            (Op::Equal, _) => "==",
            (Op::NotEqual, _) => "!=",
            (Op::Less, _) => "<",
            (Op::LessEqual, _) => "<=",
            (Op::Greater, _) => ">",
            (Op::GreaterEqual, _) => ">=",
            (Op::And, _) => "&",
            (Op::InclusiveOr, _) => "|",
            (Op::ExclusiveOr, _) => "^",
            (Op::ShiftLeft, _) => "<<",
            (Op::ShiftRight, _) => ">>",
        };
        // Signed overflow wraps in WGSL and is undefined in C++.
        if scalar.kind == ScalarKind::Sint && matches!(op, Op::Add | Op::Subtract | Op::Multiply | Op::ShiftLeft) {
            let bit_count = scalar.width * 8;
            return Ok(format!("i{bit_count}(u{bit_count}({a}) {symbol} u{bit_count}({b}))"));
        }
        Ok(format!("{a} {symbol} {b}"))
    }
}

fn format_unary(op: UnaryOperator, scalar: Scalar, operand: &str) -> Result<String> {
    let bit_count = scalar.width * 8;
    Ok(match op {
        UnaryOperator::Negate if scalar.kind == ScalarKind::Sint => format!("i{bit_count}(-u{bit_count}({operand}))"),
        UnaryOperator::Negate => format!("-{operand}"),
        UnaryOperator::LogicalNot => format!("!{operand}"),
        UnaryOperator::BitwiseNot => format!("~{operand}"),
    })
}
