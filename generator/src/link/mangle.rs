//! Renames declarations whose names collide, so that no built-in name, present or future, can break a spec.
//!
//! A name that something outside the shader refers to must stay: an entry point, a hook, `params`, an override, and in a
//! `custom` kernel an accessor. The other declaration is renamed. If both could be, the spec's is.

use std::collections::HashSet;

use opsmith_abi::overrides;

use super::items::{Item, map_words};
use crate::ir::Op;

const SPEC_SUFFIX: &str = "_of_spec";
const BUILTIN_PREFIX: &str = "opsmith_";
/// Precedes each binding's name while the templates are rendered, which tells its accessors from other built-in names.
pub const BINDING_MARKER: &str = "opsmith0binding0";

/// Appends a suffix to every use of one of `names` in the spec's `text`.
pub fn rename_spec_names(text: &str, is_struct: bool, names: &HashSet<String>) -> String {
    map_words(text, is_struct, |word, is_member| {
        (!is_member && names.contains(word)).then(|| format!("{word}{SPEC_SUFFIX}"))
    })
}

/// Of the names that a linked shader declares twice, those for which the spec's declaration can be renamed.
pub fn find_spec_collisions(op: &Op, spec_items: &[Item], duplicates: &HashSet<String>) -> HashSet<String> {
    let can_rename = |name: &&String| {
        let mut declarations = spec_items.iter().filter(|item| item.name == **name);
        // A name that the spec itself declares twice is an error.
        op.hook(name).is_none()
            && declarations.next().is_some_and(|item| !item.is_entry_point())
            && declarations.next().is_none()
    };
    duplicates.iter().filter(can_rename).cloned().collect()
}

/// The built-in declarations that must be renamed.
pub struct BuiltinCollisions {
    accessors: HashSet<String>,
    helpers: HashSet<String>,
}

impl BuiltinCollisions {
    /// `accessors` are the items that are named after the bindings, and `helpers` are the other built-in items.
    pub fn find<'a>(
        op: &Op,
        spec_items: &[Item],
        accessors: impl Iterator<Item = &'a Item>,
        helpers: impl Iterator<Item = &'a Item>,
    ) -> Option<Self> {
        let is_fixed = |item: &&Item| item.is_entry_point() || op.hook(&item.name).is_some();
        let fixed_names: HashSet<_> = spec_items.iter().filter(is_fixed).map(|item| item.name.as_str()).collect();
        let accessor_names: HashSet<_> = accessors.map(|item| item.name.as_str()).collect();

        let mut collisions = Self {
            accessors: accessor_names.intersection(&fixed_names).map(|&name| name.to_owned()).collect(),
            helpers: HashSet::new(),
        };
        let is_external = |name: &str| ["params", overrides::WORKGROUP_SIZE, overrides::SHARED_LEN].contains(&name);
        for helper in helpers.filter(|helper| !is_external(&helper.name)) {
            let is_accessor = accessor_names.contains(helper.name.as_str());
            if fixed_names.contains(helper.name.as_str()) || (is_accessor && op.descriptor.is_custom()) {
                collisions.helpers.insert(helper.name.clone());
            } else if is_accessor {
                collisions.accessors.insert(helper.name.clone());
            }
        }
        (!collisions.accessors.is_empty() || !collisions.helpers.is_empty()).then_some(collisions)
    }

    /// Renames the colliding names in built-in `text`, which was rendered with [`BINDING_MARKER`], and removes that marker.
    pub fn rename(&self, text: &str, is_struct: bool) -> String {
        map_words(text, is_struct, |word, is_member| {
            let name = word.replace(BINDING_MARKER, "");
            let colliding = if name == word { &self.helpers } else { &self.accessors };
            Some(if !is_member && colliding.contains(&name) { format!("{BUILTIN_PREFIX}{name}") } else { name })
        })
    }
}
