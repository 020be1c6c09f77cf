//! Statements: control flow, atomics, barriers and subgroup operations.

use naga::{
    AtomicFunction, Barrier, BinaryOperator, Block, CollectiveOperation, Expression, GatherMode, Handle, Literal,
};
use naga::{ScalarKind, Statement, SubgroupOperation, SwitchCase, SwitchValue};

use super::functions::BodyWriter;
use super::{Result, unsupported, with_span};

type Expr = Handle<Expression>;

/// The largest constant bound for which a loop is unrolled, so that the arrays it indexes stay in registers.
const MAX_UNROLLED_BOUND: u32 = 64;

/// The code to emit before each `continue` of a loop that is not translated to a `for`.
#[derive(Clone, Copy)]
pub struct Continuing<'a> {
    block: &'a Block,
    /// The condition of `break if`, and the label after the loop.
    exit: Option<(Expr, &'a str)>,
}

impl BodyWriter<'_> {
    pub fn write_block(&mut self, block: &Block, continuing: Option<Continuing<'_>>) -> Result<()> {
        self.write_statements(block, 0, continuing)
    }

    fn write_statements(&mut self, block: &Block, skip_count: usize, continuing: Option<Continuing<'_>>) -> Result<()> {
        block
            .span_iter()
            .skip(skip_count)
            .try_for_each(|(statement, &span)| with_span(span, self.write_statement(statement, continuing)))
    }

    fn write_braced(&mut self, header: &str, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.write_line(format!("{header} {{").trim_start());
        self.indent_level += 1;
        body(self)?;
        self.indent_level -= 1;
        self.write_line("}");
        Ok(())
    }

    /// Declares a constant for `handle`, named `default_name` if the expression has no name in WGSL.
    fn write_constant(&mut self, handle: Expr, value: &str, default_name: &str) -> Result<()> {
        let name =
            self.scope.declare(self.function.named_expressions.get(&handle).map_or(default_name, String::as_str));
        self.write_line(format!(
            "const {} {name} = {value};",
            with_span(self.function.expressions.get_span(handle), self.format_type_of(handle))?
        ));
        self.variables.insert(handle, name);
        Ok(())
    }

    /// Emits `call`, and stores its result in a constant if the result is used.
    fn write_call(&mut self, call: &str, result: Option<Expr>) -> Result<()> {
        match result.filter(|&result| self.info[result].ref_count > 0) {
            Some(result) => self.write_constant(result, call, "result")?,
            None => self.write_line(format!("{call};")),
        }
        Ok(())
    }

    fn write_statement(&mut self, statement: &Statement, continuing: Option<Continuing<'_>>) -> Result<()> {
        match *statement {
            _ if self.emits_no_code(statement) => {}
            Statement::Emit(ref range) => {
                for handle in
                    range.clone().filter(|handle| self.inlining.temporaries.contains(handle)).collect::<Vec<_>>()
                {
                    self.write_constant(handle, &self.format_expression(handle)?, "tmp")?;
                }
            }
            // Every name in a function is unique, so a block needs no braces.
            Statement::Block(ref inner) => self.write_block(inner, continuing)?,
            Statement::If { condition, ref accept, ref reject } => {
                self.write_braced(&format!("if ({})", self.format_expression(condition)?), |body| {
                    body.write_block(accept, continuing)
                })?;
                if !reject.iter().all(|statement| self.emits_no_code(statement)) {
                    self.text.truncate(self.text.len() - "    ".len() * self.indent_level - "}\n".len());
                    self.write_braced("} else", |body| body.write_block(reject, continuing))?;
                }
            }
            Statement::Switch { selector, ref cases } => self.write_switch(selector, cases, continuing)?,
            Statement::Loop { ref body, ref continuing, break_if } => self.write_loop(body, continuing, break_if)?,
            Statement::Break => self.write_line("break;"),
            Statement::Continue => {
                self.write_continuing(continuing)?;
                self.write_line("continue;");
            }
            Statement::Return { value: None } => self.write_line("return;"),
            Statement::Return { value: Some(value) } => {
                self.write_line(format!("return {};", self.format_expression(value)?))
            }
            Statement::Store { pointer, value } => self.write_line(format!("{};", self.format_store(pointer, value)?)),
            Statement::Call { function, ref arguments, result } => {
                self.write_call(&self.format_call(function, arguments)?, result)?
            }
            Statement::Atomic { pointer, fun, value, result } => {
                self.write_call(&self.format_atomic(pointer, fun, value, result)?, result)?
            }
            Statement::ControlBarrier(Barrier::SUB_GROUP) => self.write_line("__syncwarp();"),
            Statement::ControlBarrier(_) => self.write_line("__syncthreads();"),
            Statement::WorkGroupUniformLoad { pointer, result } => {
                self.write_line("__syncthreads();");
                self.write_constant(result, &self.format_expression(pointer)?, "uniform_value")?;
                self.write_line("__syncthreads();");
            }
            Statement::SubgroupBallot { result, predicate } => {
                let predicate = predicate.map_or(Ok("true".into()), |predicate| self.format_expression(predicate))?;
                self.write_constant(result, &format!("{{__ballot_sync(~0u, {predicate}), 0u, 0u, 0u}}"), "ballot")?;
            }
            Statement::SubgroupGather { mode, argument, result } => {
                self.write_call(
                    &self.map_components(result, |index| {
                        self.format_shuffle(mode, &self.format_argument(argument, index)?)
                    })?,
                    Some(result),
                )?;
            }
            Statement::SubgroupCollectiveOperation { op, collective_op, argument, result } => {
                let is_int32 = matches!(
                    self.get_scalar(argument)?,
                    naga::Scalar { kind: ScalarKind::Uint | ScalarKind::Sint, width: 4 }
                );
                let format_call =
                    |index| Ok(format_collective(op, collective_op, is_int32, &self.format_argument(argument, index)?));
                self.write_call(&self.map_components(result, format_call)?, Some(result))?;
            }
            _ => return unsupported("this statement"),
        }
        Ok(())
    }

    fn format_store(&self, pointer: Expr, value: Expr) -> Result<String> {
        let (target, text) = (self.format_expression(pointer)?, self.format_expression(value)?);
        if self.points_to_atomic(pointer) {
            return Ok(format!("relaxed_store({target}, {text})"));
        }
        let is_binary = matches!(self.function.expressions[value], Expression::Binary { .. });
        let update = text.strip_prefix(&format!("{target} ")).and_then(|rest| rest.split_once(' '));
        Ok(match update {
            Some((operator @ ("+" | "-" | "|" | "&" | "^"), right)) if is_binary => {
                format!("{target} {operator}= {right}")
            }
            _ => format!("{target} = {text}"),
        })
    }

    fn write_switch(&mut self, selector: Expr, cases: &[SwitchCase], continuing: Option<Continuing<'_>>) -> Result<()> {
        self.write_braced(&format!("switch ({})", self.format_expression(selector)?), |body| {
            cases.iter().try_for_each(|case| {
                let label = match case.value {
                    SwitchValue::I32(value) => format!("case {value}:"),
                    SwitchValue::U32(value) => format!("case {value}u:"),
                    SwitchValue::Default => "default:".into(),
                };
                body.write_braced(&label, |body| {
                    body.write_block(&case.body, continuing)?;
                    if !case.fall_through && !case.body.last().is_some_and(Statement::is_terminator) {
                        body.write_line("break;");
                    }
                    Ok(())
                })
            })
        })
    }

    fn write_loop(&mut self, body: &Block, continuing: &Block, break_if: Option<Expr>) -> Result<()> {
        let (test, skip_count) = self.find_loop_condition(body).map_or((None, 0), |(test, count)| (Some(test), count));
        let condition = test.map(|test| self.format_expression(test)).transpose()?;
        self.write_line(if test.is_some_and(|test| self.has_unrollable_bound(test)) {
            "#pragma unroll"
        } else {
            "#pragma unroll 1"
        });

        if let (None, Some(step)) = (break_if, self.format_for_update(continuing)?) {
            let header = format!("for (; {}; {step})", condition.unwrap_or_default());
            return self.write_braced(&header, |writer| writer.write_statements(body, skip_count, None));
        }
        let label = break_if.map(|_| self.scope.declare("done"));
        let continuing = Some(Continuing { block: continuing, exit: break_if.zip(label.as_deref()) });
        self.write_braced(&format!("while ({})", condition.as_deref().unwrap_or("true")), |writer| {
            writer.write_statements(body, skip_count, continuing)?;
            if body.last().is_some_and(Statement::is_terminator) { Ok(()) } else { writer.write_continuing(continuing) }
        })?;
        if let Some(label) = label {
            self.write_line(format!("{label}:;"));
        }
        Ok(())
    }

    fn write_continuing(&mut self, continuing: Option<Continuing<'_>>) -> Result<()> {
        let Some(Continuing { block, exit }) = continuing else { return Ok(()) };
        // The block is emitted once per `continue`, so each copy must declare its variables again.
        let outer_variables = self.variables.clone();
        self.write_block(block, None)?;
        if let Some((condition, label)) = exit {
            self.write_line(format!("if ({}) goto {label};", self.format_expression(condition)?));
        }
        self.variables = outer_variables;
        Ok(())
    }

    fn emits_no_code(&self, statement: &Statement) -> bool {
        match statement {
            Statement::Emit(range) => !range.clone().any(|handle| self.inlining.temporaries.contains(&handle)),
            Statement::Call { result: Some(result), .. } => self.inlining.calls.contains_key(result),
            _ => self.redundant_returns.contains(&std::ptr::from_ref(statement)),
        }
    }

    /// Returns the condition of a `for` or `while` loop, and the number of statements that naga lowered it to.
    fn find_loop_condition(&self, body: &Block) -> Option<(Expr, usize)> {
        let skip_count = body.iter().take_while(|statement| self.emits_no_code(statement)).count();
        match body.get(skip_count)? {
            Statement::If { condition, accept, reject }
                if accept.is_empty() && matches!(reject[..], [Statement::Break]) =>
            {
                Some((*condition, skip_count + 1))
            }
            _ => None,
        }
    }

    /// Formats `continuing` as the update clause of a `for`, if it is at most one store that uses no value of the body.
    fn format_for_update(&self, continuing: &Block) -> Result<Option<String>> {
        let mut effects = continuing.iter().filter(|statement| !self.emits_no_code(statement));
        match (effects.next(), effects.next()) {
            (None, _) => Ok(Some(String::new())),
            (Some(&Statement::Store { pointer, value }), None)
                if self.are_dependencies_defined(pointer) && self.are_dependencies_defined(value) =>
            {
                self.format_store(pointer, value).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Whether every variable that `handle` depends on is already defined.
    fn are_dependencies_defined(&self, handle: Expr) -> bool {
        use Expression::{
            AtomicResult, CallResult, SubgroupBallotResult, SubgroupOperationResult, WorkGroupUniformLoadResult,
        };
        if let Some(arguments) = self.inlining.calls.get(&handle) {
            return arguments.iter().all(|&argument| self.are_dependencies_defined(argument));
        }
        let expression = &self.function.expressions[handle];
        let is_result = matches!(
            expression,
            CallResult(_)
                | AtomicResult { .. }
                | SubgroupBallotResult
                | SubgroupOperationResult { .. }
                | WorkGroupUniformLoadResult { .. }
        );
        self.variables.contains_key(&handle)
            || !(is_result || self.inlining.temporaries.contains(&handle))
                && crate::validate::get_expression_operands(expression)
                    .into_iter()
                    .all(|operand| self.are_dependencies_defined(operand))
    }

    /// Whether `test` is `<` or `<=` with a constant bound of at most `MAX_UNROLLED_BOUND`.
    fn has_unrollable_bound(&self, test: Expr) -> bool {
        let Expression::Binary { op: BinaryOperator::Less | BinaryOperator::LessEqual, right, .. } =
            self.function.expressions[test]
        else {
            return false;
        };
        match self.get_literal(right) {
            Some(Literal::U32(bound)) => bound <= MAX_UNROLLED_BOUND,
            Some(Literal::I32(bound)) => bound.unsigned_abs() <= MAX_UNROLLED_BOUND,
            _ => false,
        }
    }

    fn format_atomic(
        &self,
        pointer: Expr,
        function: AtomicFunction,
        value: Expr,
        result: Option<Expr>,
    ) -> Result<String> {
        let target = self.format_expression(pointer)?;
        let name = match (function, result) {
            (AtomicFunction::Exchange { compare: Some(compare) }, Some(result)) => {
                let (result_type, compare, value) =
                    (self.format_type_of(result)?, self.format_expression(compare)?, self.format_expression(value)?);
                return Ok(format!("compare_exchange<{result_type}>({target}, {compare}, {value})"));
            }
            (AtomicFunction::Subtract, _) => {
                return Ok(format!("atomic_subtract({target}, {})", self.format_expression(value)?));
            }
            (AtomicFunction::Add, _) => "atomicAdd",
            (AtomicFunction::And, _) => "atomicAnd",
            (AtomicFunction::InclusiveOr, _) => "atomicOr",
            (AtomicFunction::ExclusiveOr, _) => "atomicXor",
            (AtomicFunction::Min, _) => "atomicMin",
            (AtomicFunction::Max, _) => "atomicMax",
            (AtomicFunction::Exchange { .. }, _) => "atomicExch",
        };
        Ok(format!("{name}(&{target}, {})", self.format_expression(value)?))
    }

    fn format_shuffle(&self, mode: GatherMode, value: &str) -> Result<String> {
        let (intrinsic, lane) = match mode {
            GatherMode::BroadcastFirst => return Ok(format!("__shfl_sync(~0u, {value}, 0)")),
            GatherMode::Broadcast(lane) | GatherMode::Shuffle(lane) => ("__shfl_sync", lane),
            GatherMode::ShuffleDown(lane) => ("__shfl_down_sync", lane),
            GatherMode::ShuffleUp(lane) => ("__shfl_up_sync", lane),
            GatherMode::ShuffleXor(lane) => ("__shfl_xor_sync", lane),
            GatherMode::QuadBroadcast(_) | GatherMode::QuadSwap(_) => return unsupported("a quad operation"),
        };
        Ok(format!("{intrinsic}(~0u, {value}, {})", self.format_expression(lane)?))
    }
}

fn format_collective(op: SubgroupOperation, kind: CollectiveOperation, is_int32: bool, value: &str) -> String {
    let (operator, identity) = match op {
        SubgroupOperation::All => return format!("bool(__all_sync(~0u, {value}))"),
        SubgroupOperation::Any => return format!("bool(__any_sync(~0u, {value}))"),
        SubgroupOperation::Add => ("Sum", 0),
        SubgroupOperation::Mul => ("Product", 1),
        SubgroupOperation::Min => ("Min", 0),
        SubgroupOperation::Max => ("Max", 0),
        SubgroupOperation::And => ("BitAnd", 0),
        SubgroupOperation::Or => ("BitOr", 0),
        SubgroupOperation::Xor => ("BitXor", 0),
    };
    match kind {
        CollectiveOperation::Reduce if is_int32 && op != SubgroupOperation::Mul => {
            format!("warp_reduce_int32<{operator}>({value})")
        }
        CollectiveOperation::Reduce => format!("warp_reduce<{operator}>({value})"),
        CollectiveOperation::InclusiveScan => format!("warp_inclusive_scan<{operator}>({value})"),
        // WGSL has scans only for sums and products, so the other operators' `identity` is unused.
        CollectiveOperation::ExclusiveScan => format!("warp_exclusive_scan<{operator}>({value}, {identity})"),
    }
}
