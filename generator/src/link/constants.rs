//! Rewrites constants into forms that naga evaluates correctly.
//!
//! naga treats a zero value such as `vec3f()` as a single component, and often does the same with a vector nested in a
//! vector constructor. This causes wrong values, invalid SPIR-V and panics.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::Changes;
use crate::link::Tokens;

/// A zero value whose expanded text would reach this length is not expanded.
const MAX_EXPANDED_BYTES: usize = 4096;
/// Limits the recursion on cyclic aliases or structs, which naga reports later.
const MAX_TYPE_DEPTH: usize = 8;

struct Types<'a> {
    tokens: &'a Tokens<'a>,
    aliases: HashMap<&'a str, Range<usize>>,
    /// The token index of each struct's opening brace.
    structs: HashMap<&'a str, usize>,
}

/// Rewrites the constant constructors that start at the token indices `candidates`.
pub fn rewrite(tokens: &Tokens<'_>, candidates: impl Iterator<Item = usize>, changes: &mut Changes) {
    let structs = tokens.iter_top_level(0..tokens.len()).filter(|&index| tokens.get(index) == "struct");
    let structs = structs.map(|index| (tokens.get(index + 1), index + 2)).collect();
    let types = Types { tokens, aliases: tokens.collect_aliases(), structs };
    let (mut runtime_names, mut is_in_const) = (HashSet::from(["params"]), false);
    for index in candidates {
        match (tokens.get_previous(index), tokens.get(index)) {
            (_, "fn") => runtime_names = HashSet::from(["params"]),
            (_, "const") => is_in_const = true,
            (_, ";") => is_in_const = false,
            ("let" | "var", name) => drop(runtime_names.insert(name)),
            ("(" | ",", name) if tokens.get(index + 1) == ":" => drop(runtime_names.insert(name)),
            _ => {}
        }
        let name = tokens.get(types.resolve_alias(index));
        let open = if name == "array" || get_vector_size(name).is_some() { tokens.skip_type(index) } else { index + 1 };
        if tokens.get(open) != "(" || tokens.get_previous(index) == "fn" {
            continue;
        }
        let close = tokens.find_closing_bracket(open);
        let is_entire_expression =
            !is_in_const && matches!(tokens.get_previous(index), "=" | "return") && tokens.get(close + 1) == ";";
        if is_entire_expression
            || (open..close).any(|token| runtime_names.contains(tokens.get(token)) && tokens.get_previous(token) != ".")
        {
            continue;
        }
        let comma_count = tokens.iter_top_level(open + 1..close - 1).filter(|&token| tokens.get(token) == ",").count();
        let (start, end) = (tokens.get_range(close).start, tokens.get_range(close).end);
        match get_vector_size(name) {
            _ if close == open + 1 => {
                changes.replace(start..start, types.format_zero_arguments(index, MAX_TYPE_DEPTH).unwrap_or_default())
            }
            // A swizzle makes naga flatten the components.
            Some(size) if (1..size - 1).contains(&comma_count) => changes.replace(end..end, &".xyzw"[..=size]),
            _ => {}
        }
    }
}

fn get_vector_size(name: &str) -> Option<usize> {
    name.strip_prefix("vec")?.trim_end_matches(['f', 'i', 'u']).parse().ok().filter(|size| (2..=4).contains(size))
}

impl Types<'_> {
    /// Follows the aliases from the type at `start`, and returns the first token of the underlying type.
    fn resolve_alias(&self, start: usize) -> usize {
        (0..MAX_TYPE_DEPTH)
            .fold(start, |start, _| self.aliases.get(self.tokens.get(start)).map_or(start, |ty| ty.start))
    }

    fn format_zero_value(&self, start: usize, depth: usize) -> Option<String> {
        let arguments = self.format_zero_arguments(start, depth.checked_sub(1)?)?;
        Some(format!("{}({arguments})", self.tokens.get_text(start..self.tokens.skip_type(start))))
    }

    /// Returns `None` if no type starts at `start`, or if its zero value cannot be expanded.
    fn format_zero_arguments(&self, start: usize, depth: usize) -> Option<String> {
        let (tokens, start) = (self.tokens, self.resolve_alias(start));
        let arguments = match tokens.get(start) {
            "bool" => vec!["false".into()],
            "u32" | "i32" | "f32" | "u64" | "i64" | "f64" => vec!["0".into()],
            "array" => {
                let len = tokens.get(tokens.skip_type(start + 2) + 1).trim_end_matches(['u', 'i']).parse().ok();
                let is_literal = tokens.get(tokens.skip_type(start + 2) + 2) == ">";
                vec![
                    self.format_zero_value(start + 2, depth)?;
                    len.filter(|&len| is_literal && len < MAX_EXPANDED_BYTES)?
                ]
            }
            name if get_vector_size(name).is_some() => {
                vec![if tokens.get(start + 1) == "<" {
                    self.format_zero_arguments(start + 2, depth.checked_sub(1)?)?
                } else {
                    "0".into()
                }]
            }
            name => {
                let open = *self.structs.get(name)?;
                let colons = (open..tokens.find_closing_bracket(open)).filter(|&index| tokens.get(index) == ":");
                colons.map(|colon| self.format_zero_value(colon + 1, depth)).collect::<Option<_>>()?
            }
        };
        Some(arguments.join(", ")).filter(|text| text.len() < MAX_EXPANDED_BYTES)
    }
}
