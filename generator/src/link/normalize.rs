//! The source rewrites that need no type information. They run for every target, before naga parses the text.

use std::ops::Range;
use std::sync::Arc;

use super::tokens::Tokens;
use super::{Changes, Item, LinkedSource, constants};
use crate::ir::{Op, Role};

pub fn normalize(op: &Op, source: &mut LinkedSource, libraries: &[Arc<[Item]>]) {
    let (tokens, mut changes) = (Tokens::new(&source.text), Changes::default());
    let is_spec_code = |index: &usize| source.is_spec_code_offset(tokens.get_range(*index).start);
    let mut check_names = Vec::new();
    for (body, return_type) in find_functions(&tokens) {
        for index in body.clone() {
            initialize_variable(&tokens, index, &mut changes);
        }
        for index in body.filter(is_spec_code) {
            terminate_endless_loop(&tokens, index, return_type.clone(), &mut changes);
            check_names.extend(insert_atomic_index_check(op, &tokens, index, &mut changes));
        }
    }
    constants::rewrite(&tokens, (0..tokens.len()).filter(is_spec_code), &mut changes);
    changes.apply(source);
    source.append_items(libraries, check_names.iter().map(String::as_str));
}

/// The token ranges of each function's body and return type.
fn find_functions(tokens: &Tokens<'_>) -> Vec<(Range<usize>, Range<usize>)> {
    let find_ranges = |start: usize| {
        let open = tokens.iter_top_level(start..tokens.len()).find(|&index| tokens.get(index) == "{")?;
        let return_type = tokens.find_operators(start..open, "->").next().map_or(open, |arrow| arrow + 2);
        Some((open..tokens.find_closing_bracket(open), return_type..open))
    };
    tokens.iter_top_level(0..tokens.len()).filter(|&index| tokens.get(index) == "fn").filter_map(find_ranges).collect()
}

/// `var x: T;` becomes `var x = T();`. In Chromium the former keeps its value from one iteration of a loop to the next.
fn initialize_variable(tokens: &Tokens<'_>, index: usize, changes: &mut Changes) {
    let colon = if tokens.get(index + 1) == "<" { index + 5 } else { index + 2 };
    if tokens.get(index) != "var" || tokens.get(colon) != ":" {
        return;
    }
    let end = (colon..tokens.len()).find(|&index| matches!(tokens.get(index), ";" | "="));
    if let Some(end) = end.filter(|&end| tokens.get(end) == ";") {
        let offset = tokens.get_range(end).start;
        changes.replace(tokens.get_range(colon), " =");
        changes.replace(offset..offset, "()");
    }
}

/// Adds an unreachable `return` after a function's final loop if it has no condition or `break`. naga requires
/// this `return`, though WGSL does not.
fn terminate_endless_loop(tokens: &Tokens<'_>, index: usize, return_type: Range<usize>, changes: &mut Changes) {
    let has_no_condition = || {
        let header = index + 2..tokens.find_closing_bracket(index + 1);
        tokens.iter_top_level(header).any(|other| tokens.get(other) == ";" && tokens.get(other + 1) == ";")
    };
    let open = match tokens.get(index) {
        "loop" => index + 1,
        "for" if has_no_condition() => tokens.find_closing_bracket(index + 1) + 1,
        _ => return,
    };
    let close = tokens.find_closing_bracket(open);
    if !return_type.is_empty() && tokens.get(close + 1) == "}" && !has_direct_break(tokens, open..close) {
        let end = tokens.get_range(close).end;
        changes.replace(end..end, format!(" return {}();", tokens.get_text(return_type)));
    }
}

/// Whether `body` has a `break` outside any nested loop or `switch`.
fn has_direct_break(tokens: &Tokens<'_>, body: Range<usize>) -> bool {
    let mut index = body.start;
    while index < body.end && tokens.get(index) != "break" {
        if matches!(tokens.get(index), "loop" | "for" | "while" | "switch") {
            let open = tokens.iter_top_level(index..body.end).find(|&other| tokens.get(other) == "{");
            index = tokens.find_closing_bracket(open.unwrap_or(index));
        }
        index += 1;
    }
    index < body.end
}

/// Passes the index of `NAME_cells[..]` through the binding's bounds check, and returns that function's name.
fn insert_atomic_index_check(op: &Op, tokens: &Tokens<'_>, index: usize, changes: &mut Changes) -> Option<String> {
    let name = tokens.get(index).strip_suffix("_cells").filter(|_| tokens.get(index + 1) == "[")?;
    op.count_length_vectors().and(op.decls.with_role(Role::Atomic).find(|binding| binding.name == name))?;
    let check_name = format!("opsmith_check_{name}_index");
    let index_expression = tokens.get_extent(index + 2..tokens.find_closing_bracket(index + 1));
    changes.wrap(index_expression, format!("{check_name}(u32("), "))");
    Some(check_name)
}
