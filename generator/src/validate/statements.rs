//! Traverses the statements of naga's IR.

use naga::{Block, Statement};

pub fn list_nested_blocks(statement: &Statement) -> Vec<&Block> {
    match statement {
        Statement::Block(inner) => vec![inner],
        Statement::If { accept: first, reject: second, .. }
        | Statement::Loop { body: first, continuing: second, .. } => {
            vec![first, second]
        }
        Statement::Switch { cases, .. } => cases.iter().map(|case| &case.body).collect(),
        _ => Vec::new(),
    }
}

/// Calls `visit` on every statement of `block`, nested ones too.
pub fn visit_statements<'a>(block: &'a Block, visit: &mut impl FnMut(&'a Statement)) {
    for statement in block {
        visit(statement);
        list_nested_blocks(statement).into_iter().for_each(|inner| visit_statements(inner, visit));
    }
}
