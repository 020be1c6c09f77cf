//! Generates statements. Every loop counts its iterations in a variable that nothing else assigns to.

use std::rc::Rc;

use super::expressions::{Expression, Reference, make_binary, make_conversion, make_unsigned};
use super::operators;
use super::program::{Access, BOOL, Evaluator, Generator, ScalarKind, State, Type, U32, Words};

const EXPRESSION_DEPTH: usize = 2;
const MAX_NESTING: usize = 3;

/// How a statement ends.
pub enum ControlFlow {
    Next,
    Break,
    Continue,
    Return(Words),
}

#[derive(Clone)]
pub struct Block {
    pub text: String,
    pub run: Evaluator<ControlFlow>,
}

/// Which statements are allowed in a block.
#[derive(Clone, Copy)]
struct Context {
    /// `None` in a `continuing` block, which cannot return.
    return_type: Option<Type>,
    can_break: bool,
    can_continue: bool,
    nesting: usize,
}

fn make_statement(text: String, run: impl Fn(&mut State) -> ControlFlow + 'static) -> Block {
    Block { text: text + "\n", run: Rc::new(run) }
}

fn make_sequence(statements: Vec<Block>) -> Block {
    let text = statements.iter().map(|statement| statement.text.as_str()).collect();
    let run = move |state: &mut State| {
        let mut flows = statements.iter().map(|statement| (statement.run)(state));
        flows.find(|flow| !matches!(flow, ControlFlow::Next)).unwrap_or(ControlFlow::Next)
    };
    Block { text, run: Rc::new(run) }
}

fn make_store(text: String, get_address: Evaluator<usize>, value: Evaluator<Words>) -> Block {
    make_statement(text, move |state| {
        let (address, words) = (get_address(state), value(state));
        state.memory[address..][..words.len()].copy_from_slice(&words);
        ControlFlow::Next
    })
}

fn make_return(value: Expression) -> Block {
    make_statement(format!("return {};", value.text), move |state| ControlFlow::Return((value.evaluate)(state)))
}

/// A `u32` that depends on every scalar of `reference`.
fn make_hash(reference: Reference) -> Expression {
    match reference.ty {
        Type::Vector(ScalarKind::Float, 1) => {
            let scaled = make_conversion(reference.load(), [ScalarKind::Float, ScalarKind::Signed], 1, 256.0);
            make_conversion(scaled, [ScalarKind::Signed, ScalarKind::Unsigned], 1, 1.0)
        }
        Type::Vector(kind, 1) => make_conversion(reference.load(), [kind, ScalarKind::Unsigned], 1, 1.0),
        _ => mix_hashes((0..reference.count_children()).map(|index| make_hash(reference.select_child(index)))),
    }
}

fn mix_hashes(hashes: impl Iterator<Item = Expression>) -> Expression {
    let mix = |total, next| {
        make_binary(
            "+",
            ScalarKind::Unsigned,
            [make_binary("*", ScalarKind::Unsigned, [total, make_unsigned(31)]), next],
        )
    };
    hashes.reduce(mix).unwrap_or_else(|| make_unsigned(0))
}

impl Generator {
    /// Generates a function body: a few variable declarations, `statement_count` statements and a `return`. A `u32`
    /// result is a hash of every non-constant symbol in scope.
    pub fn generate_body(&mut self, return_type: Type, statement_count: usize) -> Block {
        let context = Context { return_type: Some(return_type), can_break: false, can_continue: false, nesting: 0 };
        let mut statements: Vec<_> =
            (0..statement_count / 2).map(|_| self.generate_declaration(Access::Variable)).collect();
        statements.extend((0..statement_count).map(|_| self.generate_statement(context)));
        let symbols = self.symbols.iter().filter(|symbol| symbol.access != Access::Constant);
        let hash = (return_type == U32).then(|| mix_hashes(symbols.map(|symbol| make_hash(Reference::new(symbol)))));
        let return_statement =
            make_return(hash.unwrap_or_else(|| self.generate_expression(return_type, EXPRESSION_DEPTH)));
        statements.push(if self.rng.u8(..6) == 0 {
            Block { text: format!("loop {{\n{}}}\n", return_statement.text), ..return_statement }
        } else {
            return_statement
        });
        make_sequence(statements)
    }

    /// Generates a block whose declarations stay in scope. If `may_jump`, it may end in a jump statement.
    fn generate_unscoped_block(&mut self, context: Context, may_jump: bool) -> Block {
        let context = Context { nesting: context.nesting + 1, ..context };
        let mut statements: Vec<_> = (0..self.rng.usize(1..=3)).map(|_| self.generate_statement(context)).collect();
        statements.extend(match (self.rng.u8(..8), context.return_type) {
            _ if !may_jump => None,
            (0 | 1, _) if context.can_break => Some(make_statement("break;".into(), |_| ControlFlow::Break)),
            (2..=4, _) if context.can_continue => Some(make_statement("continue;".into(), |_| ControlFlow::Continue)),
            (5, Some(ty)) if context.nesting > 1 => Some(make_return(self.generate_expression(ty, 1))),
            _ => None,
        });
        make_sequence(statements)
    }

    fn generate_block(&mut self, context: Context) -> Block {
        let outer_symbol_count = self.symbols.len();
        let block = self.generate_unscoped_block(context, true);
        self.symbols.truncate(outer_symbol_count);
        block
    }

    fn generate_statement(&mut self, context: Context) -> Block {
        let can_nest = context.nesting < MAX_NESTING;
        loop {
            let statement = match self.rng.u8(..14) {
                0 => Some(self.generate_declaration(Access::Variable)),
                1 | 2 => Some(self.generate_declaration(Access::Value)),
                3 | 4 => self.generate_call(None, 1).map(|call| {
                    make_statement(format!("{};", call.text), move |state| {
                        (call.evaluate)(state);
                        ControlFlow::Next
                    })
                }),
                5 | 6 if can_nest => Some(self.generate_if(context)),
                7 if can_nest => Some(self.generate_switch(context)),
                8 | 9 if can_nest => Some(self.generate_loop(context)),
                _ => self.generate_assignment(),
            };
            if let Some(statement) = statement {
                return statement;
            }
        }
    }

    fn generate_declaration(&mut self, access: Access) -> Block {
        let ty = self.choose_type();
        let value = self.generate_expression(ty, EXPRESSION_DEPTH);
        let symbol = self.declare(ty, access);
        let get_address = Reference::new(&symbol).get_address;
        match access {
            Access::Variable if self.rng.u8(..4) == 0 => make_store(
                format!("var {}: {};", symbol.text, ty.to_wgsl()),
                get_address,
                Rc::new(move |_| vec![0; ty.count_words()]),
            ),
            Access::Variable => {
                make_store(format!("var {} = {};", symbol.text, value.text), get_address, value.evaluate)
            }
            _ => make_store(format!("let {} = {};", symbol.text, value.text), get_address, value.evaluate),
        }
    }

    fn generate_assignment(&mut self) -> Option<Block> {
        let Reference { text, ty, get_address, .. } =
            self.generate_reference(&[Access::Variable, Access::Pointer], |_| true)?;
        let (Type::Vector(kind, size), true) = (ty, self.rng.bool()) else {
            let value = self.generate_expression(ty, EXPRESSION_DEPTH);
            return Some(make_store(format!("{text} = {};", value.text), get_address, value.evaluate));
        };
        let mut operator_names: Vec<_> =
            operators::list_binary_ops(kind).iter().copied().filter(|operator| operator.len() == 1).collect();
        operator_names
            .extend(["<<", ">>"].into_iter().filter(|_| matches!(kind, ScalarKind::Signed | ScalarKind::Unsigned)));
        let operator = self.choose(&operator_names);
        let value = self.generate_right_operand(operator, ty, EXPRESSION_DEPTH);
        Some(make_statement(format!("{text} {operator}= {};", value.text), move |state| {
            let address = get_address(state);
            let (old, operand) = (state.memory[address..][..size].to_vec(), (value.evaluate)(state));
            for (component, old) in old.into_iter().enumerate() {
                state.memory[address + component] =
                    operators::apply_binary(operator, kind, [old, operand[component % operand.len()]], state);
            }
            ControlFlow::Next
        }))
    }

    fn generate_if(&mut self, context: Context) -> Block {
        let condition = self.generate_expression(BOOL, EXPRESSION_DEPTH);
        let then_block = self.generate_block(context);
        let else_block = if self.rng.bool() { self.generate_block(context) } else { make_sequence(Vec::new()) };
        let text = format!("if {} {{\n{}}} else {{\n{}}}", condition.text, then_block.text, else_block.text);
        make_statement(text, move |state| {
            if (condition.evaluate)(state)[0] == 1 { (then_block.run)(state) } else { (else_block.run)(state) }
        })
    }

    fn generate_switch(&mut self, context: Context) -> Block {
        let selector = make_binary("%", ScalarKind::Unsigned, [self.generate_expression(U32, 1), make_unsigned(5)]);
        // For each clause, the selector values that it matches.
        let layouts: [&[(&str, &[u32])]; 3] = [
            &[("case 0u", &[0]), ("case 1u, 3u", &[1, 3]), ("default", &[2, 4])],
            &[("case 2u, default", &[0, 2, 3]), ("case 1u, 4u", &[1, 4])],
            &[("default", &[0, 1, 2, 3, 4])],
        ];
        let layout = self.choose(&layouts);
        let blocks: Vec<_> =
            layout.iter().map(|_| self.generate_block(Context { can_break: true, ..context })).collect();
        let clauses: String =
            layout.iter().zip(&blocks).map(|((label, _), block)| format!("{label} {{\n{}}}\n", block.text)).collect();
        make_statement(format!("switch {} {{\n{clauses}}}", selector.text), move |state| {
            let value = (selector.evaluate)(state)[0];
            let clause = layout.iter().position(|(_, values)| values.contains(&value)).unwrap_or_default();
            match (blocks[clause].run)(state) {
                ControlFlow::Break => ControlFlow::Next,
                other => other,
            }
        })
    }

    fn generate_loop(&mut self, context: Context) -> Block {
        let (outer_symbol_count, iteration_count, loop_form) =
            (self.symbols.len(), self.rng.u32(1..=4), self.rng.u8(..4));
        let counter = self.declare(U32, Access::Value);
        let (name, address) = (&counter.text, counter.address);
        let body_context = Context { can_break: true, can_continue: true, ..context };
        // A `continuing` block may use only the symbols that the loop body declares before its first `continue`.
        let declarations = make_sequence((0..2).map(|_| self.generate_declaration(Access::Value)).collect());
        let visible_symbol_count = self.symbols.len();
        let body = make_sequence(vec![declarations, self.generate_unscoped_block(body_context, false)]);
        self.symbols.truncate(visible_symbol_count);
        let continuing = match loop_form {
            0 | 1 => self.generate_unscoped_block(
                Context { return_type: None, can_break: false, can_continue: false, ..context },
                false,
            ),
            _ => make_sequence(Vec::new()),
        };
        self.symbols.truncate(outer_symbol_count);

        let (body_text, continuing_text) = (&body.text, &continuing.text);
        let text = match loop_form {
            0 => format!(
                "var {name} = 0u;\nloop {{\n{body_text}continuing {{\n{continuing_text}{name}++;\nbreak if {name} >= {iteration_count}u;\n}}\n}}"
            ),
            1 => format!(
                "var {name} = 0u;\nloop {{\nif {name} == {iteration_count}u {{ break; }}\n{body_text}continuing {{\n{continuing_text}{name}++;\n}}\n}}"
            ),
            2 => format!("for (var {name} = 0u; {name} < {iteration_count}u; {name}++) {{\n{body_text}}}"),
            _ => format!("for (var {name} = 0u; {iteration_count}u > {name}; {name} += 1u) {{\n{body_text}}}"),
        };
        make_statement(text, move |state| {
            for iteration in 0..iteration_count {
                state.memory[address] = iteration;
                match (body.run)(state) {
                    ControlFlow::Break => break,
                    returned @ ControlFlow::Return(_) => return returned,
                    ControlFlow::Next | ControlFlow::Continue => drop((continuing.run)(state)),
                }
            }
            ControlFlow::Next
        })
    }
}
