//! The operands of naga's expressions and statements, for the kinds that compute kernels use.

use naga::{AtomicFunction, Expression, GatherMode, Handle, Statement};

pub fn get_expression_operands(expression: &Expression) -> Vec<Handle<Expression>> {
    match *expression {
        Expression::Compose { ref components, .. } => components.clone(),
        Expression::Access { base: first, index: second } | Expression::Binary { left: first, right: second, .. } => {
            vec![first, second]
        }
        Expression::AccessIndex { base: operand, .. }
        | Expression::Splat { value: operand, .. }
        | Expression::Swizzle { vector: operand, .. }
        | Expression::Load { pointer: operand }
        | Expression::Unary { expr: operand, .. }
        | Expression::Relational { argument: operand, .. }
        | Expression::As { expr: operand, .. }
        | Expression::Bitcast { expr: operand, .. }
        | Expression::ArrayLength(operand) => vec![operand],
        Expression::Select { condition, accept, reject } => vec![condition, accept, reject],
        Expression::Math { arg, arg1, arg2, arg3, .. } => [Some(arg), arg1, arg2, arg3].into_iter().flatten().collect(),
        _ => Vec::new(),
    }
}

/// Returns the expressions that `statement` evaluates before any of its nested blocks runs.
pub fn get_statement_operands(statement: &Statement) -> Vec<Handle<Expression>> {
    match *statement {
        Statement::If { condition: operand, .. }
        | Statement::Switch { selector: operand, .. }
        | Statement::Return { value: Some(operand) }
        | Statement::WorkGroupUniformLoad { pointer: operand, .. }
        | Statement::SubgroupBallot { predicate: Some(operand), .. }
        | Statement::SubgroupGather { mode: GatherMode::BroadcastFirst, argument: operand, .. }
        | Statement::SubgroupCollectiveOperation { argument: operand, .. } => vec![operand],
        Statement::Atomic { pointer, fun: AtomicFunction::Exchange { compare: Some(compare) }, value, .. } => {
            vec![pointer, compare, value]
        }
        Statement::Store { pointer, value } | Statement::Atomic { pointer, value, .. } => vec![pointer, value],
        Statement::Call { ref arguments, .. } => arguments.clone(),
        Statement::SubgroupGather {
            mode:
                GatherMode::Broadcast(lane)
                | GatherMode::Shuffle(lane)
                | GatherMode::ShuffleDown(lane)
                | GatherMode::ShuffleUp(lane)
                | GatherMode::ShuffleXor(lane),
            argument,
            ..
        } => vec![argument, lane],
        _ => Vec::new(),
    }
}
