//! Reads the code of specs in format 1 that calls a built-in helper by the name which it had then.

use std::collections::HashSet;

use super::items::{Item, map_words};
use super::mangle::rename_spec_names;
use crate::ir::Op;

/// Each helper's name in format 1, and its present name.
const HELPERS: &[(&str, &str)] = &[
    ("MARKED_TILE", "FLAG_TILE_LEN"),
    ("add_marks", "add_flags"),
    ("count_marks", "count_flags"),
    ("funnel", "funnel_shift"),
    ("is_marked", "is_flagged"),
    ("mark_ranks", "flag_ranks"),
    ("mark_words", "flag_words"),
    ("marks_up_to", "count_flags_through"),
    ("nth_mark", "find_nth_flag"),
    ("place_bytes", "rank_bytes"),
    ("rank_space", "rank_scratch"),
    ("set_marks", "set_flags"),
    ("straddle", "funnel_shift_128"),
    ("team_board", "shuffle_scratch"),
    ("team_post", "store_to_scratch"),
    ("tile_place", "get_tile_index"),
    ("wide_whole", "wide_to_u64"),
    ("wide_words", "wide_from_u64"),
];

/// The same for what follows a binding's name in its accessors, apart from a vector width at the end.
const ACCESSORS: &[(&str, &str)] = &[
    ("_aligned", "_load_aligned"),
    ("_packet", "_load"),
    ("_packets", "_vectors"),
    ("_run", "_load_strided"),
    ("_store_alone", "_store_exclusive"),
    ("_store_part", "_store_partial"),
    ("_store_run", "_store_unaligned"),
];

/// The same for the tera components and their arguments.
const COMPONENTS: &[(&str, &str)] = &[
    ("<lane tensor=", "<get_element tensor="),
    ("<set_lane tensor=", "<set_element tensor="),
    ("} packet=", "} vector="),
];

/// Migrates one line of the tera template of a `custom` kernel.
pub fn migrate_template_line<'a>(line: &str, dtype_aliases: impl Iterator<Item = &'a String>) -> String {
    let line = COMPONENTS.iter().fold(line.to_owned(), |line, (old, new)| line.replace(old, new));
    dtype_aliases.fold(line, |line, alias| {
        line.replace(&format!("dtypes.{alias}.seen_as"), &format!("dtypes.{alias}.representation"))
            .replace(&format!("dtypes.{alias}.seen"), &format!("dtypes.{alias}.compute"))
    })
}

/// Returns the present name of the built-in helper that format 1 called `name`.
fn find_present_name(op: &Op, name: &str) -> Option<String> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    // Only a `custom` kernel can call accessors, and all of them but one end in a vector width.
    let is_accessor = op.descriptor.is_custom() && (stem != name || name.ends_with("_alone"));
    let accessor = op.decls.bindings.iter().filter(|_| is_accessor).find_map(|binding| {
        let (_, new) = ACCESSORS.iter().find(|(old, _)| stem.strip_prefix(&binding.name) == Some(old))?;
        Some(format!("{}{new}{}", binding.name, &name[stem.len()..]))
    });
    accessor.or_else(|| HELPERS.iter().find(|(old, _)| *old == name).map(|(_, new)| (*new).to_owned()))
}

/// Gives the built-in helpers that `items` use their present names. A name that the spec declares is the spec's own.
pub fn migrate_items(op: &Op, items: Vec<Item>) -> Vec<Item> {
    let declared: HashSet<&str> = items.iter().map(|item| item.name.as_str()).collect();
    let migrate = |name: &str| find_present_name(op, name).filter(|_| !declared.contains(name));
    let present_names: HashSet<_> =
        items.iter().flat_map(|item| &item.tokens).filter_map(|name| migrate(name)).collect();
    if present_names.is_empty() {
        return items;
    }
    let hidden: HashSet<_> = present_names.into_iter().filter(|name| declared.contains(name.as_str())).collect();
    let rewrite = |text: &str, is_struct: bool| {
        let text = rename_spec_names(text, is_struct, &hidden);
        map_words(&text, is_struct, |word, is_member| migrate(word).filter(|_| !is_member))
    };
    items.iter().map(|item| item.map_text(rewrite)).collect()
}
