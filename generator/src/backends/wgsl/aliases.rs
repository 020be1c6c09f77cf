//! Expands the type aliases that make naga treat one array type as two distinct types.
//!
//! naga distinguishes `array<K, 4>` from `array<u32, 4>`, and its HLSL output then defines the same helpers twice.

use std::collections::{HashMap, HashSet};

use naga::{ArraySize, Expression, Handle, Module, Type, TypeInner};

use crate::link::Edit;
use crate::link::LinkedSource;
use crate::link::Tokens;

pub fn resolve_ambiguous_aliases(module: &Module, source: &mut LinkedSource) {
    let mut pending = find_ambiguous_aliases(module);
    // An alias may be defined in terms of another alias.
    while !pending.is_empty() {
        let tokens = Tokens::new(&source.text);
        let aliases = tokens.collect_aliases();
        let is_use = |&index: &usize| {
            pending.contains(tokens.get(index))
                && !matches!(tokens.get_previous(index), "." | "alias")
                && tokens.get(index + 1) != ":"
        };
        let expand_alias = |index: usize| {
            let replacement = tokens.get_text(aliases.get(tokens.get(index))?.clone());
            Some(Edit { range: tokens.get_range(index), replacement })
        };
        let edits = (0..tokens.len()).filter(is_use).filter_map(expand_alias).collect();
        let definitions = pending.iter().filter_map(|name| aliases.get(name.as_str())).cloned().flatten();
        pending = definitions
            .map(|index| tokens.get(index))
            .filter(|name| aliases.contains_key(name))
            .map(Into::into)
            .collect();
        source.apply_edits(edits);
    }
}

/// Returns the aliases used in array types that are constructed under more than one name.
fn find_ambiguous_aliases(module: &Module) -> HashSet<String> {
    let entries = module.entry_points.iter().map(|entry| &entry.function);
    let functions = entries.chain(module.functions.iter().map(|(_, function)| function));
    let expressions =
        functions.flat_map(|function| function.expressions.iter()).chain(module.global_expressions.iter());
    let mut equivalent_types: HashMap<_, HashSet<Handle<Type>>> = HashMap::new();
    for (_, expression) in expressions {
        if let Expression::Compose { ty, .. } | Expression::ZeroValue(ty) = *expression {
            let shape: Vec<_> = list_nested_types(module, ty).map(|ty| describe_level(&module.types[ty])).collect();
            let is_zero = matches!(expression, Expression::ZeroValue(_));
            if is_zero || shape.len() > 1 {
                equivalent_types.entry((is_zero, shape)).or_default().insert(ty);
            }
        }
    }
    let ambiguous = equivalent_types.into_values().filter(|types| types.len() > 1).flatten();
    let levels = ambiguous.flat_map(|ty| list_nested_types(module, ty)).map(|ty| &module.types[ty]);
    levels.filter(|ty| !matches!(ty.inner, TypeInner::Struct { .. })).filter_map(|ty| ty.name.clone()).collect()
}

/// Returns `ty` and, if it is an array, its element type at each nesting level.
fn list_nested_types(module: &Module, ty: Handle<Type>) -> impl Iterator<Item = Handle<Type>> {
    std::iter::successors(Some(ty), |&ty| match module.types[ty].inner {
        TypeInner::Array { base, .. } => Some(base),
        _ => None,
    })
}

/// The identity of one nesting level of a type, ignoring aliases.
#[derive(PartialEq, Eq, Hash)]
enum TypeLevel<'a> {
    Array(ArraySize),
    Struct(&'a Option<String>),
    Other(&'a TypeInner),
}

fn describe_level(ty: &Type) -> TypeLevel<'_> {
    match &ty.inner {
        TypeInner::Array { size, .. } => TypeLevel::Array(*size),
        TypeInner::Struct { .. } => TypeLevel::Struct(&ty.name),
        other => TypeLevel::Other(other),
    }
}
