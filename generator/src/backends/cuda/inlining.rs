//! Decides which expressions are stored in a temporary variable, and which are inlined at their only use.
//!
//! WGSL evaluates an expression at its `Emit`. It may be inlined only into the next statement, because after that
//! statement a load could return a different value. A call to a pure function is treated as a load.

use std::collections::{HashMap, HashSet};

use naga::valid::{FunctionInfo, GlobalUse, ModuleInfo};
use naga::{Block, Expression, Function, Handle, Module, Statement, TypeInner};

use super::Writer;
use crate::validate::{get_expression_operands, get_statement_operands, visit_statements};

/// Returns the functions that write only their local variables and do not synchronize with other threads.
pub fn find_pure_functions(module: &Module, info: &ModuleInfo) -> HashSet<Handle<Function>> {
    let mut pure = HashSet::new();
    // naga lists every function after its callees.
    for (handle, function) in module.functions.iter() {
        let writes_global = module
            .global_variables
            .iter()
            .any(|(global, _)| info[handle][global].intersects(GlobalUse::WRITE | GlobalUse::ATOMIC));
        let takes_pointer =
            function.arguments.iter().any(|argument| module.types[argument.ty].inner.pointer_space().is_some());
        let mut is_pure = !writes_global && !takes_pointer;
        visit_statements(&function.body, &mut |statement| {
            is_pure &= match statement {
                Statement::Call { function, .. } => pure.contains(function),
                other => !crate::validate::is_cooperative(other),
            };
        });
        pure.extend(is_pure.then_some(handle));
    }
    pure
}

/// Adds to `returns` the `return` statements of `block` that have no value and are in tail position.
pub fn collect_redundant_returns(block: &Block, returns: &mut HashSet<*const Statement>) {
    match block.last() {
        Some(last @ Statement::Return { value: None }) => drop(returns.insert(last)),
        Some(Statement::Block(nested)) => collect_redundant_returns(nested, returns),
        Some(Statement::If { accept, reject, .. }) => {
            [accept, reject].into_iter().for_each(|nested| collect_redundant_returns(nested, returns))
        }
        _ => {}
    }
}

#[derive(Default)]
pub struct InliningPlan {
    /// The expressions that are stored in a variable.
    pub temporaries: HashSet<Handle<Expression>>,
    /// The arguments of each inlined call, keyed by the call's result expression.
    pub calls: HashMap<Handle<Expression>, Vec<Handle<Expression>>>,
}

pub fn plan_inlining(writer: &Writer, function: &Function, info: &FunctionInfo) -> InliningPlan {
    let mut planner = Planner { writer, function, info, plan: InliningPlan::default() };
    planner.visit_block(&function.body, None);
    planner.plan
}

struct Planner<'a> {
    writer: &'a Writer<'a>,
    function: &'a Function,
    info: &'a FunctionInfo,
    plan: InliningPlan,
}

impl Planner<'_> {
    /// Visits `block` in reverse. `inlinable` holds the expressions that are emitted once before the next side effect.
    fn visit_block(&mut self, block: &Block, used_at_end: Option<Handle<Expression>>) {
        let mut inlinable: HashSet<_> = used_at_end.into_iter().collect();
        for statement in block.iter().rev() {
            if let Statement::Emit(range) = statement {
                range
                    .clone()
                    .collect::<Vec<_>>()
                    .into_iter()
                    .rev()
                    .for_each(|handle| self.visit_expression(handle, &mut inlinable));
                continue;
            }
            if let Statement::Call { function, ref arguments, result: Some(result) } = *statement
                && self.writer.pure_functions.contains(&function)
            {
                if self.can_inline(result, &inlinable) {
                    self.plan.calls.insert(result, arguments.clone());
                }
                inlinable.extend(arguments);
                continue;
            }
            // A subgroup operation on a vector emits its operands once per component.
            let repeats_operands =
                matches!(statement, Statement::SubgroupGather { .. } | Statement::SubgroupCollectiveOperation { .. });
            let operands = get_statement_operands(statement);
            inlinable = if repeats_operands && operands.iter().any(|&operand| self.is_vector(operand)) {
                HashSet::new()
            } else {
                operands.into_iter().collect()
            };
            match statement {
                Statement::Block(nested) => self.visit_block(nested, None),
                Statement::If { accept, reject, .. } => {
                    [accept, reject].into_iter().for_each(|nested| self.visit_block(nested, None))
                }
                Statement::Switch { cases, .. } => cases.iter().for_each(|case| self.visit_block(&case.body, None)),
                Statement::Loop { body, continuing, break_if } => {
                    self.visit_block(body, None);
                    self.visit_block(continuing, *break_if);
                }
                _ => {}
            }
        }
    }

    fn visit_expression(&mut self, handle: Handle<Expression>, inlinable: &mut HashSet<Handle<Expression>>) {
        let expression = &self.function.expressions[handle];
        let is_named = self.function.named_expressions.contains_key(&handle);
        let is_inlined = self.can_inline(handle, inlinable);
        // A pointer is emitted inline at every use, so its indices need the temporaries instead.
        let is_pointer = self.get_type(handle).pointer_space().is_some();
        if !is_inlined && !is_pointer && (is_named || self.info[handle].ref_count > 0) {
            self.plan.temporaries.insert(handle);
        }
        if is_pointer && !is_inlined {
            return;
        }
        let operands = get_expression_operands(expression);
        match expression {
            Expression::Access { .. } | Expression::AccessIndex { .. } | Expression::Load { .. } => {
                inlinable.extend(operands)
            }
            Expression::Compose { .. } => {
                inlinable.extend(
                    operands.into_iter().filter(|&component| !(self.is_vector(handle) && self.is_vector(component))),
                );
            }
            // Other vector operations are emitted per component, which would evaluate an inlined operand repeatedly.
            _ if self.is_vector(handle) || operands.iter().any(|&operand| self.is_vector(operand)) => {}
            _ => inlinable.extend(operands),
        }
    }

    fn can_inline(&self, handle: Handle<Expression>, inlinable: &HashSet<Handle<Expression>>) -> bool {
        inlinable.contains(&handle)
            && self.info[handle].ref_count == 1
            && !self.function.named_expressions.contains_key(&handle)
    }

    fn get_type(&self, handle: Handle<Expression>) -> &TypeInner {
        self.info[handle].ty.inner_with(&self.writer.module.types)
    }

    fn is_vector(&self, handle: Handle<Expression>) -> bool {
        matches!(self.get_type(handle), TypeInner::Vector { .. })
    }
}
