//! Selects the helpers of `prelude.cuh` that a file uses.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::source::is_word_char;

/// Each helper's name and text. A helper may depend only on earlier helpers.
static HELPERS: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    let blocks = include_str!("../../../templates/cuda/prelude.cuh").split("//: ").skip(1);
    blocks.filter_map(|block| block.split_once('\n')).map(|(name, text)| (name.trim(), text.trim())).collect()
});

pub fn list_helper_names() -> impl Iterator<Item = &'static str> {
    HELPERS.iter().map(|(name, _)| *name)
}

/// Returns the text of each helper that `code` uses, directly or indirectly, in declaration order.
pub fn find_used_helpers<'a>(code: impl Iterator<Item = &'a String>) -> Vec<&'static str> {
    let split_words = |text: &'a str| text.split(|c| !is_word_char(c)).filter(|word| !word.is_empty());
    let mut used: HashSet<&str> = code.flat_map(|text| split_words(text)).collect();
    let mut helpers = Vec::new();
    for (name, text) in HELPERS.iter().rev() {
        if used.contains(name) {
            used.extend(split_words(text));
            helpers.push(*text);
        }
    }
    helpers.reverse();
    helpers
}
