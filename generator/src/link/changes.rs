//! A batch of text edits to a linked shader.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;

use super::{Edit, Item, LinkedSource, render_intrinsics};

static HELPERS: LazyLock<[Arc<[Item]>; 1]> = LazyLock::new(|| [render_intrinsics("builtins", &serde_json::json!({}))]);

/// The edits that rewrite rules collect, to be applied together.
#[derive(Default)]
pub struct Changes {
    /// Insertions before an expression, inner expressions first.
    prefixes: Vec<Edit>,
    /// Replacements, and insertions after an expression, inner expressions first.
    edits: Vec<Edit>,
    /// The names of the helpers of `builtins.wgsl` that the edits call.
    pub helpers: Vec<String>,
    /// Generated declarations, by name.
    pub declarations: IndexMap<String, String>,
}

impl Changes {
    pub fn replace(&mut self, range: Range<usize>, replacement: impl Into<String>) {
        self.edits.push(Edit { range, replacement: replacement.into() });
    }

    pub fn wrap(&mut self, range: Range<usize>, prefix: impl Into<String>, suffix: impl Into<String>) {
        self.prefixes.push(Edit { range: range.start..range.start, replacement: prefix.into() });
        self.replace(range.end..range.end, suffix);
    }

    pub fn apply(self, source: &mut LinkedSource) {
        source.apply_edits(self.prefixes.into_iter().rev().chain(self.edits).collect());
        self.declarations.values().for_each(|declaration| source.text.extend(["\n", declaration]));
        source.append_items(&*HELPERS, self.helpers.iter().map(String::as_str));
    }
}
