//! Rejects barriers and subgroup operations in divergent control flow. naga accepts them, and CUDA would hang.
//!
//! Like WGSL's uniformity analysis, this analysis is conservative. A variable has one divergence for its entire
//! lifetime: the maximum over all values stored in it.

use std::collections::HashMap;

use naga::{AddressSpace, Barrier, Binding, Block, BuiltIn, CollectiveOperation, Expression, Function, GatherMode};
use naga::{GlobalVariable, Handle, LocalVariable, Module, Span, Statement, StorageAccess, TypeInner};

use super::{get_expression_operands, get_statement_operands, visit_statements};

/// The granularity at which a value or the control flow may vary. `Workgroups` means uniform within a workgroup.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Divergence {
    #[default]
    Workgroups,
    Subgroups,
    Invocations,
}

/// The divergence of the conditions under which a block exits early, for each kind of exit.
#[derive(Clone, Copy, Default)]
struct Exits {
    returns: Divergence,
    breaks: Divergence,
    continues: Divergence,
}

impl Exits {
    fn merge(self, other: Self) -> Self {
        Self {
            returns: self.returns.max(other.returns),
            breaks: self.breaks.max(other.breaks),
            continues: self.continues.max(other.continues),
        }
    }

    fn get_max(self) -> Divergence {
        self.returns.max(self.breaks).max(self.continues)
    }
}

pub struct UniformityError {
    /// The span of the rejected statement, followed by the span of each call that leads to it.
    pub spans: Vec<Span>,
    pub message: &'static str,
    /// Whether some invocations may have returned before the statement.
    pub follows_return: bool,
}

/// The divergence of a function's result, keyed by the divergence of its arguments and of the caller's control flow.
type ResultCache = HashMap<(Handle<Function>, Vec<Divergence>, Divergence), Divergence>;

/// The state shared by all functions that one entry point calls.
#[derive(Default)]
struct EntryPointState {
    results: ResultCache,
    private_variables: HashMap<Handle<GlobalVariable>, Divergence>,
}

pub fn check(module: &Module) -> Result<(), UniformityError> {
    let mut has_cooperative_statement = false;
    let entries = module.entry_points.iter().map(|entry| &entry.function);
    for function in entries.clone().chain(module.functions.iter().map(|(_, function)| function)) {
        visit_statements(&function.body, &mut |statement| has_cooperative_statement |= is_cooperative(statement));
    }
    for function in entries.filter(|_| has_cooperative_statement) {
        let arguments: Vec<_> =
            function.arguments.iter().map(|argument| get_builtin_divergence(argument.binding.as_ref())).collect();
        let mut state = EntryPointState::default();
        loop {
            let assumed = state.private_variables.clone();
            state.results.clear();
            analyze_function(module, function, &arguments, Divergence::Workgroups, &mut state)?;
            if state.private_variables == assumed {
                break;
            }
        }
    }
    Ok(())
}

fn get_builtin_divergence(binding: Option<&Binding>) -> Divergence {
    use BuiltIn::{NumSubgroups, NumWorkGroups, SubgroupId, SubgroupSize, WorkGroupId};
    match binding {
        Some(Binding::BuiltIn(WorkGroupId | NumWorkGroups | SubgroupSize | NumSubgroups)) => Divergence::Workgroups,
        Some(Binding::BuiltIn(SubgroupId)) => Divergence::Subgroups,
        _ => Divergence::Invocations,
    }
}

/// Whether a statement is a barrier or a subgroup operation.
pub fn is_cooperative(statement: &Statement) -> bool {
    get_allowed_divergence(statement) < Divergence::Invocations
}

/// Returns the maximum control flow divergence under which `statement` is valid.
fn get_allowed_divergence(statement: &Statement) -> Divergence {
    match statement {
        Statement::ControlBarrier(barrier) if barrier.contains(Barrier::SUB_GROUP) => Divergence::Subgroups,
        Statement::ControlBarrier(_) | Statement::WorkGroupUniformLoad { .. } => Divergence::Workgroups,
        Statement::SubgroupBallot { .. }
        | Statement::SubgroupGather { .. }
        | Statement::SubgroupCollectiveOperation { .. } => Divergence::Subgroups,
        _ => Divergence::Invocations,
    }
}

fn analyze_function(
    module: &Module,
    function: &Function,
    arguments: &[Divergence],
    control_flow: Divergence,
    state: &mut EntryPointState,
) -> Result<Divergence, UniformityError> {
    let mut analysis = Analysis {
        module,
        function,
        arguments,
        state,
        values: vec![Divergence::default(); function.expressions.len()],
        local_state: HashMap::new(),
        result: Divergence::default(),
        changed: true,
    };
    while std::mem::take(&mut analysis.changed) {
        analysis.analyze_block(&function.body, control_flow)?;
    }
    Ok(analysis.result)
}

/// A variable or loop whose divergence a later statement can increase, which requires another iteration.
#[derive(PartialEq, Eq, Hash)]
enum StateKey {
    Variable(Handle<LocalVariable>),
    Loop(*const Block),
}

struct Analysis<'a> {
    module: &'a Module,
    function: &'a Function,
    arguments: &'a [Divergence],
    state: &'a mut EntryPointState,
    values: Vec<Divergence>,
    local_state: HashMap<StateKey, Divergence>,
    result: Divergence,
    changed: bool,
}

impl Analysis<'_> {
    fn analyze_block(&mut self, block: &Block, control_flow: Divergence) -> Result<Exits, UniformityError> {
        let mut exits = Exits::default();
        for (statement, &span) in block.span_iter() {
            let control_flow = control_flow.max(exits.get_max());
            let allowed = get_allowed_divergence(statement);
            let message = match allowed {
                Divergence::Workgroups => {
                    "barrier in non-uniform control flow: some invocations of the workgroup may not reach it"
                }
                _ => {
                    "subgroup operation in non-uniform control flow: some invocations of the subgroup may not reach it"
                }
            };
            let result = match control_flow > allowed {
                true => Err(UniformityError { spans: Vec::new(), message, follows_return: false }),
                false => self.analyze_statement(statement, control_flow),
            };
            exits = exits.merge(result.map_err(|mut error| {
                error.spans.push(span);
                error.follows_return |= exits.returns > Divergence::Workgroups;
                error
            })?);
        }
        Ok(exits)
    }

    fn analyze_statement(&mut self, statement: &Statement, control_flow: Divergence) -> Result<Exits, UniformityError> {
        let operands = self.get_max_divergence(get_statement_operands(statement));
        let mut exits = Exits::default();
        match *statement {
            Statement::Emit(ref range) => {
                range.clone().for_each(|handle| self.values[handle.index()] = self.analyze_expression(handle))
            }
            Statement::Block(ref inner) => exits = self.analyze_block(inner, control_flow)?,
            Statement::If { ref accept, ref reject, .. } => {
                exits = self
                    .analyze_block(accept, control_flow.max(operands))?
                    .merge(self.analyze_block(reject, control_flow.max(operands))?);
            }
            Statement::Switch { ref cases, .. } => {
                for case in cases {
                    exits = exits.merge(Exits {
                        breaks: Divergence::default(),
                        ..self.analyze_block(&case.body, control_flow.max(operands))?
                    });
                }
            }
            Statement::Loop { ref body, ref continuing, break_if } => {
                let control_flow = control_flow.max(self.get_state(&StateKey::Loop(body)));
                let inner =
                    self.analyze_block(body, control_flow)?.merge(self.analyze_block(continuing, control_flow)?);
                self.widen_state(StateKey::Loop(body), inner.get_max().max(self.get_max_divergence(break_if)));
                exits.returns = inner.returns;
            }
            Statement::Break => exits.breaks = control_flow,
            Statement::Continue => exits.continues = control_flow,
            Statement::Return { .. } => {
                exits.returns = control_flow;
                self.result = self.result.max(control_flow).max(operands);
            }
            Statement::Store { pointer, .. } => self.record_store(pointer, control_flow.max(operands)),
            Statement::Call { function, ref arguments, result } => {
                let returned = self.analyze_call(function, arguments, control_flow)?;
                self.set_result(result, returned);
            }
            Statement::Atomic { result, .. } => self.set_result(result, Divergence::Invocations),
            Statement::SubgroupBallot { result, .. }
            | Statement::SubgroupGather {
                mode: GatherMode::BroadcastFirst | GatherMode::Broadcast(_), result, ..
            }
            | Statement::SubgroupCollectiveOperation { collective_op: CollectiveOperation::Reduce, result, .. } => {
                self.set_result(Some(result), Divergence::Subgroups);
            }
            Statement::SubgroupGather { result, .. } | Statement::SubgroupCollectiveOperation { result, .. } => {
                self.set_result(Some(result), Divergence::Invocations);
            }
            Statement::WorkGroupUniformLoad { result, .. } => self.set_result(Some(result), operands),
            _ => {}
        }
        Ok(exits)
    }

    fn analyze_call(
        &mut self,
        callee: Handle<Function>,
        arguments: &[Handle<Expression>],
        control_flow: Divergence,
    ) -> Result<Divergence, UniformityError> {
        let function = &self.module.functions[callee];
        for (&argument, declared) in arguments.iter().zip(&function.arguments) {
            if matches!(self.module.types[declared.ty].inner, TypeInner::Pointer { .. }) {
                self.record_store(argument, Divergence::Invocations);
            }
        }
        let key =
            (callee, arguments.iter().map(|&argument| self.get_divergence(argument)).collect::<Vec<_>>(), control_flow);
        if let Some(&cached) = self.state.results.get(&key) {
            return Ok(cached);
        }
        let returned = analyze_function(self.module, function, &key.1, control_flow, self.state)?;
        self.state.results.insert(key, returned);
        Ok(returned)
    }

    fn analyze_expression(&self, handle: Handle<Expression>) -> Divergence {
        let expression = &self.function.expressions[handle];
        let operands = self.get_max_divergence(get_expression_operands(expression));
        let Expression::Load { pointer } = *expression else { return operands };
        operands.max(match *self.find_root(pointer) {
            Expression::LocalVariable(variable) => self.get_state(&StateKey::Variable(variable)),
            Expression::GlobalVariable(global) => match self.module.global_variables[global].space {
                AddressSpace::Uniform | AddressSpace::Storage { access: StorageAccess::LOAD } => Divergence::Workgroups,
                AddressSpace::Private => self.state.private_variables.get(&global).copied().unwrap_or_default(),
                _ => Divergence::Invocations,
            },
            _ => Divergence::Invocations,
        })
    }

    fn find_root(&self, mut pointer: Handle<Expression>) -> &Expression {
        while let Expression::Access { base, .. } | Expression::AccessIndex { base, .. } =
            self.function.expressions[pointer]
        {
            pointer = base;
        }
        &self.function.expressions[pointer]
    }

    fn get_divergence(&self, handle: Handle<Expression>) -> Divergence {
        match self.function.expressions[handle] {
            Expression::FunctionArgument(index) => self.arguments[index as usize],
            _ => self.values[handle.index()],
        }
    }

    fn get_max_divergence(&self, handles: impl IntoIterator<Item = Handle<Expression>>) -> Divergence {
        handles.into_iter().map(|handle| self.get_divergence(handle)).max().unwrap_or_default()
    }

    fn set_result(&mut self, result: Option<Handle<Expression>>, divergence: Divergence) {
        if let Some(result) = result {
            self.values[result.index()] = divergence;
        }
    }

    fn record_store(&mut self, pointer: Handle<Expression>, divergence: Divergence) {
        match *self.find_root(pointer) {
            Expression::LocalVariable(variable) => self.widen_state(StateKey::Variable(variable), divergence),
            Expression::GlobalVariable(global)
                if self.module.global_variables[global].space == AddressSpace::Private =>
            {
                let current = self.state.private_variables.entry(global).or_default();
                *current = divergence.max(*current);
            }
            _ => {}
        }
    }

    fn get_state(&self, key: &StateKey) -> Divergence {
        self.local_state.get(key).copied().unwrap_or_default()
    }

    fn widen_state(&mut self, key: StateKey, divergence: Divergence) {
        if divergence > self.get_state(&key) {
            self.local_state.insert(key, divergence);
            self.changed = true;
        }
    }
}
