//! Generates expressions, and references to variables.

use std::rc::Rc;

use super::operators::{self, COMPARISONS};
use super::program::{
    ARRAY_LEN, Access, BOOL, Evaluator, Generator, NUMERIC_KINDS, RECORD_MEMBERS, ScalarKind, State, Symbol, Type, U32,
    Words,
};
use super::statements::ControlFlow;

#[derive(Clone)]
pub struct Expression {
    pub text: String,
    pub is_constant: bool,
    pub evaluate: Evaluator<Words>,
}

/// A variable or named value, or one of its members, elements or components.
pub struct Reference {
    pub text: String,
    pub ty: Type,
    pub is_constant: bool,
    /// WGSL has no pointer to a component of a vector.
    pub is_component: bool,
    pub get_address: Evaluator<usize>,
}

/// Evaluates `operands` from left to right, and passes their values to `compute`.
fn combine(
    text: String,
    operands: &[Expression],
    compute: impl Fn(&[Words], &mut State) -> Words + 'static,
) -> Expression {
    let (is_constant, operands) = (operands.iter().all(|operand| operand.is_constant), operands.to_vec());
    let evaluate = move |state: &mut State| {
        let values: Vec<_> = operands.iter().map(|operand| (operand.evaluate)(state)).collect();
        compute(&values, state)
    };
    Expression { text, is_constant, evaluate: Rc::new(evaluate) }
}

/// Evaluates `operands`, and applies `compute` componentwise. A scalar operand is broadcast to all components.
fn combine_components(
    text: String,
    operands: &[Expression],
    compute: impl Fn(&[u32], &mut State) -> u32 + 'static,
) -> Expression {
    combine(text, operands, move |values, state| {
        let size = values.iter().map(Vec::len).max().unwrap_or(0);
        let get_components =
            |component: usize| values.iter().map(|value| value[component % value.len()]).collect::<Vec<_>>();
        (0..size).map(|component| compute(&get_components(component), state)).collect()
    })
}

fn format_call(name: &str, operands: &[Expression]) -> String {
    format!("{name}({})", operands.iter().map(|operand| operand.text.as_str()).collect::<Vec<_>>().join(", "))
}

fn make_literal(text: String, words: Words) -> Expression {
    combine(text, &[], move |_, _| words.clone())
}

pub fn make_binary(name: &'static str, kind: ScalarKind, operands: [Expression; 2]) -> Expression {
    let is_call = name.starts_with(char::is_alphabetic);
    let text = if is_call {
        format_call(name, &operands)
    } else {
        format!("({} {name} {})", operands[0].text, operands[1].text)
    };
    combine_components(text, &operands, move |bits, state| {
        operators::apply_binary(name, kind, [bits[0], bits[1]], state)
    })
}

pub fn make_unsigned(value: u32) -> Expression {
    make_literal(format!("{value}u"), vec![value])
}

/// Converts a vector of `size` components, which is multiplied by `scale` first if it is a float.
pub fn make_conversion(value: Expression, [from, to]: [ScalarKind; 2], size: usize, scale: f64) -> Expression {
    let factor = if from == ScalarKind::Float && scale != 1.0 { format!(" * {scale:e}f") } else { String::new() };
    let text = format!("{}({}{factor})", Type::Vector(to, size).to_wgsl(), value.text);
    combine_components(text, &[value], move |bits, state| operators::convert(bits[0], [from, to], scale, state))
}

impl Reference {
    pub fn new(symbol: &Symbol) -> Self {
        let Symbol { ty, access, address, .. } = *symbol;
        let is_pointer = access == Access::Pointer;
        Self {
            text: if is_pointer { format!("(*{})", symbol.text) } else { symbol.text.clone() },
            ty,
            is_constant: access == Access::Constant,
            is_component: false,
            get_address: Rc::new(move |state| if is_pointer { state.memory[address] as usize } else { address }),
        }
    }

    /// A reference to the struct member, array element or vector component at `index`.
    pub fn select_child(&self, index: usize) -> Self {
        let (suffix, ty, offset) = match self.ty {
            Type::Vector(kind, _) => (format!(".{}", &"xyzw"[index..=index]), Type::Vector(kind, 1), index),
            Type::Array(kind) => (format!("[{index}]"), Type::Vector(kind, 1), index),
            Type::Record => {
                let offset = RECORD_MEMBERS[..index].iter().map(|(_, ty)| ty.count_words()).sum();
                (format!(".{}", RECORD_MEMBERS[index].0), RECORD_MEMBERS[index].1, offset)
            }
        };
        let (text, get_address) = (format!("{}{suffix}", self.text), self.get_address.clone());
        let is_component = matches!(self.ty, Type::Vector(..));
        Self {
            text,
            ty,
            is_component,
            is_constant: self.is_constant,
            get_address: Rc::new(move |state| get_address(state) + offset),
        }
    }

    pub fn count_children(&self) -> usize {
        match self.ty {
            Type::Vector(_, 1) => 0,
            Type::Record => RECORD_MEMBERS.len(),
            other => other.count_words(),
        }
    }

    pub fn load(self) -> Expression {
        let evaluate = move |state: &mut State| {
            let address = (self.get_address)(state);
            state.memory[address..][..self.ty.count_words()].to_vec()
        };
        Expression { text: self.text, is_constant: self.is_constant, evaluate: Rc::new(evaluate) }
    }
}

impl Generator {
    /// Generates a reference into a symbol whose access is in `allowed`. Returns `None` if none of 12 attempts
    /// satisfies `is_suitable`.
    pub fn generate_reference(
        &mut self,
        allowed: &[Access],
        is_suitable: impl Fn(&Reference) -> bool,
    ) -> Option<Reference> {
        let symbols: Vec<_> = self.symbols.iter().filter(|symbol| allowed.contains(&symbol.access)).cloned().collect();
        (0..12 * usize::from(!symbols.is_empty())).find_map(|_| {
            let mut reference = Reference::new(&self.choose(&symbols));
            while reference.count_children() > 0 && self.rng.u8(..3) > 0 {
                let index = self.generate_runtime_value().filter(|_| reference.ty != Type::Record && self.rng.bool());
                reference = match index {
                    Some(index) => {
                        let index = make_binary(
                            "%",
                            ScalarKind::Unsigned,
                            [index, make_unsigned(reference.count_children() as u32)],
                        );
                        let Reference { get_address, ty, is_component, .. } = reference.select_child(0);
                        let text = format!("{}[{}]", reference.text, index.text);
                        let get_address =
                            Rc::new(move |state: &mut State| get_address(state) + (index.evaluate)(state)[0] as usize);
                        Reference { text, ty, is_component, is_constant: false, get_address }
                    }
                    None => reference.select_child(self.rng.usize(..reference.count_children())),
                };
            }
            is_suitable(&reference).then_some(reference)
        })
    }

    /// Loads a random non-constant `u32` symbol. Always succeeds inside a function.
    pub fn generate_runtime_value(&mut self) -> Option<Expression> {
        let symbols: Vec<_> = self
            .symbols
            .iter()
            .filter(|symbol| symbol.ty == U32 && symbol.access != Access::Constant)
            .cloned()
            .collect();
        (!symbols.is_empty()).then(|| Reference::new(&self.choose(&symbols)).load())
    }

    /// Generates and evaluates an expression. Must be called at module scope, where every symbol is a constant.
    pub fn generate_constant_expression(&mut self, ty: Type) -> (Expression, Words) {
        let value = self.generate_expression(ty, 3);
        let words = (value.evaluate)(&mut State { memory: self.memory.clone(), ..State::default() });
        (value, words)
    }

    pub fn generate_expression(&mut self, ty: Type, depth: usize) -> Expression {
        loop {
            let candidate =
                if depth == 0 { Some(self.generate_leaf(ty)) } else { self.generate_operation(ty, depth - 1) };
            if let Some(expression) = candidate.filter(|expression| self.is_valid(expression)) {
                return expression;
            }
        }
    }

    /// A constant expression is valid only if it neither overflows nor rounds.
    fn is_valid(&self, expression: &Expression) -> bool {
        let mut state = State { memory: self.memory.clone(), ..State::default() };
        if expression.is_constant {
            (expression.evaluate)(&mut state);
        }
        !state.has_overflowed && !state.is_inexact
    }

    fn generate_leaf(&mut self, ty: Type) -> Expression {
        use Access::{Constant, Pointer, Value, Variable};
        let reference = self.generate_reference(&[Constant, Value, Variable, Pointer], |reference| reference.ty == ty);
        if let Some(reference) = reference.filter(|_| self.rng.u8(..4) > 0) {
            return reference.load();
        }
        match (ty, self.generate_runtime_value().filter(|_| self.rng.bool())) {
            _ if self.rng.u8(..6) == 0 => make_literal(format!("{}()", ty.to_wgsl()), vec![0; ty.count_words()]),
            (Type::Vector(ScalarKind::Signed, 1), Some(value)) => {
                make_conversion(value, [ScalarKind::Unsigned, ScalarKind::Signed], 1, 1.0)
            }
            (Type::Vector(ScalarKind::Unsigned, 1), _) => {
                make_unsigned(self.choose(&[0, 1, 2, 5, 32, 0x8000_0001, u32::MAX]))
            }
            (Type::Vector(ScalarKind::Signed, 1), _) => {
                let value = self.choose(&[0, 1, -1, 3, -7, i32::MAX, i32::MIN]);
                make_literal(format!("i32({value})"), vec![value as u32])
            }
            (Type::Vector(ScalarKind::Float, 1), _) => {
                let value = self.rng.i8(-20..20) as f32 / 4.0;
                make_literal(format!("({value:?}f)"), vec![value.to_bits()])
            }
            (BOOL, _) => self.choose(&[false, true].map(|value| make_literal(value.to_string(), vec![value.into()]))),
            _ => self.generate_constructor(ty, 0),
        }
    }

    fn generate_constructor(&mut self, ty: Type, depth: usize) -> Expression {
        let argument_types = match ty {
            Type::Record => RECORD_MEMBERS.map(|(_, ty)| ty).to_vec(),
            Type::Array(kind) => vec![Type::Vector(kind, 1); ARRAY_LEN],
            Type::Vector(kind, size) if size == 1 || self.rng.u8(..4) == 0 => vec![Type::Vector(kind, 1)],
            Type::Vector(kind, size) => {
                let first = self.rng.usize(1..size);
                vec![Type::Vector(kind, first), Type::Vector(kind, size - first)]
            }
        };
        let arguments: Vec<_> = argument_types.into_iter().map(|ty| self.generate_expression(ty, depth)).collect();
        combine(format_call(&ty.to_wgsl(), &arguments), &arguments, move |values, _| {
            values.concat().into_iter().cycle().take(ty.count_words()).collect()
        })
    }

    /// Generates the right operand of the operator `name`. A constant divisor or shift count must be in range.
    pub fn generate_right_operand(&mut self, name: &str, ty: Type, depth: usize) -> Expression {
        let Type::Vector(kind, size) = ty else { unreachable!("operators take scalars and vectors") };
        let is_shift = matches!(name, "<<" | ">>");
        let (kind, is_restricted) =
            if is_shift { (ScalarKind::Unsigned, true) } else { (kind, matches!(name, "/" | "%")) };
        let size = if matches!(name, "+" | "-" | "*" | "/" | "%") && self.rng.u8(..4) == 0 { 1 } else { size };
        let operand = self.generate_expression(Type::Vector(kind, size), depth);
        if !is_restricted {
            return operand;
        }
        if !operand.is_constant {
            // naga also rejects an out-of-range constant component of a constructor. An XOR with zero hides it.
            let zero = make_literal(format!("{}()", Type::Vector(kind, size).to_wgsl()), vec![0]);
            return if size == 1 { operand } else { make_binary("^", kind, [operand, zero]) };
        }
        let value = self.rng.u32(1..32);
        make_literal(format!("{}({value})", Type::Vector(kind, size).to_wgsl()), vec![value; size])
    }

    pub fn generate_call(&mut self, return_type: Option<Type>, depth: usize) -> Option<Expression> {
        let functions: Vec<_> = self
            .functions
            .iter()
            .filter(|function| return_type.is_none_or(|ty| ty == function.return_type))
            .cloned()
            .collect();
        let function = (!functions.is_empty()).then(|| self.choose(&functions))?;
        let mut arguments = Vec::new();
        for parameter in &function.parameters {
            arguments.push(if parameter.access == Access::Pointer {
                let is_suitable = |reference: &Reference| reference.ty == parameter.ty && !reference.is_component;
                let Reference { text, get_address, .. } =
                    self.generate_reference(&[Access::Variable, Access::Pointer], is_suitable)?;
                Expression {
                    text: format!("&{text}"),
                    is_constant: false,
                    evaluate: Rc::new(move |state| vec![get_address(state) as u32]),
                }
            } else {
                self.generate_expression(parameter.ty, depth)
            });
        }
        let call = combine(format_call(&function.name, &arguments), &arguments, move |values, state| {
            for (parameter, value) in function.parameters.iter().zip(values) {
                state.memory[parameter.address..][..value.len()].copy_from_slice(value);
            }
            let ControlFlow::Return(words) = (function.body)(state) else {
                unreachable!("every body ends in a `return`")
            };
            words
        });
        Some(Expression { is_constant: false, ..call })
    }

    /// Generates a random operation. Returns `None` if the chosen operation does not apply to `ty`.
    fn generate_operation(&mut self, ty: Type, depth: usize) -> Option<Expression> {
        let choice = self.rng.u8(..16);
        let (kind, size) = match (choice, ty) {
            (0, _) => return Some(self.generate_leaf(ty)),
            (1, _) => return Some(self.generate_constructor(ty, depth)),
            (2 | 3, _) => return self.generate_call(Some(ty), depth),
            (_, Type::Vector(kind, size)) => (kind, size),
            _ => return None,
        };
        let is_integer = matches!(kind, ScalarKind::Signed | ScalarKind::Unsigned);
        Some(match choice {
            4 | 5 => {
                let (name, operand) =
                    (self.choose(operators::list_unary_ops(kind)), [self.generate_expression(ty, depth)]);
                let text = format!("({})", format_call(name, &operand));
                combine_components(text, &operand, move |bits, state| {
                    operators::apply_unary(name, kind, bits[0], state)
                })
            }
            6 if is_integer => {
                let name = self.choose(&["<<", ">>"]);
                make_binary(
                    name,
                    kind,
                    [self.generate_expression(ty, depth), self.generate_right_operand(name, ty, depth)],
                )
            }
            6 | 7 if kind == ScalarKind::Bool => {
                let operand_kind = self.choose(&NUMERIC_KINDS);
                let operands = [(); 2].map(|()| self.generate_expression(Type::Vector(operand_kind, size), depth));
                make_binary(self.choose(&COMPARISONS), operand_kind, operands)
            }
            8 => {
                let from =
                    self.choose(&[ScalarKind::Unsigned, ScalarKind::Signed, ScalarKind::Float, ScalarKind::Bool]);
                let mut value = self.generate_expression(Type::Vector(from, size), depth);
                if kind == ScalarKind::Float && matches!(from, ScalarKind::Unsigned | ScalarKind::Signed) {
                    let modulus = make_literal(format!("{}(13)", Type::Vector(from, 1).to_wgsl()), vec![13]);
                    value = make_binary("%", from, [value, modulus]);
                }
                make_conversion(
                    value,
                    [from, kind],
                    size,
                    if is_integer { self.choose(&[1.0, 1.0, 1e14]) } else { 1.0 },
                )
            }
            9 => {
                let condition = Type::Vector(ScalarKind::Bool, self.choose(&[1, size]));
                let operands = [ty, ty, condition].map(|ty| self.generate_expression(ty, depth));
                combine_components(format_call("select", &operands), &operands, |bits, _| bits[bits[2] as usize])
            }
            10 => {
                let source_size = self.rng.usize(2..=4);
                let source = [self.generate_expression(Type::Vector(kind, source_size), depth)];
                let components: Vec<_> = (0..size).map(|_| self.rng.usize(..source_size)).collect();
                let text = format!(
                    "{}.{}",
                    source[0].text,
                    components.iter().map(|&component| &"xyzw"[component..=component]).collect::<String>()
                );
                combine(text, &source, move |values, _| {
                    components.iter().map(|&component| values[0][component]).collect()
                })
            }
            11 if ty == BOOL => {
                let ([left, right], is_or) = ([(); 2].map(|()| self.generate_expression(BOOL, depth)), self.rng.bool());
                let text = format!("({} {} {})", left.text, if is_or { "||" } else { "&&" }, right.text);
                // naga folds a constant left operand that decides the result.
                let is_constant = left.is_constant && right.is_constant;
                (is_constant || !left.is_constant).then_some(())?;
                let evaluate = move |state: &mut State| match (left.evaluate)(state) {
                    left_value if left_value[0] == u32::from(is_or) => left_value,
                    _ => (right.evaluate)(state),
                };
                Expression { text, is_constant, evaluate: Rc::new(evaluate) }
            }
            11 if is_integer => {
                let operands = [
                    self.generate_expression(ty, depth),
                    self.generate_runtime_value()?,
                    self.generate_runtime_value()?,
                ];
                combine_components(format_call("extractBits", &operands), &operands, move |bits, _| {
                    operators::extract_bits(bits[0], kind, bits[1], bits[2])
                })
            }
            12 if size == 1 => {
                let source = Type::Vector(kind, self.rng.usize(2..=4));
                let (name, reduce_op, count) = if kind == ScalarKind::Bool {
                    self.choose(&[("all", "&", 1), ("any", "|", 1)])
                } else {
                    ("dot", "+", 2)
                };
                let operands: Vec<_> = (0..count).map(|_| self.generate_expression(source, depth)).collect();
                combine(format_call(name, &operands), &operands, move |values, state| {
                    let mut terms = values[0].clone();
                    for (term, &factor) in terms.iter_mut().zip(values.get(1).into_iter().flatten()) {
                        *term = operators::apply_binary("*", kind, [*term, factor], state);
                    }
                    terms
                        .into_iter()
                        .reduce(|a, b| operators::apply_binary(reduce_op, kind, [a, b], state))
                        .into_iter()
                        .collect()
                })
            }
            _ => {
                let name = self.choose(operators::list_binary_ops(kind));
                make_binary(
                    name,
                    kind,
                    [self.generate_expression(ty, depth), self.generate_right_operand(name, ty, depth)],
                )
            }
        })
    }
}
