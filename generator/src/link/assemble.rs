//! Joins the items that a kernel needs into one formatted file, and maps its spans back to the spec's code.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::items::Item;
use crate::diagnostic::Diagnostic;
use crate::source::{SourceSpan, is_word_char, word_matches};

const INDENT: &str = "    ";

pub struct Edit {
    pub range: Range<usize>,
    pub replacement: String,
}

#[derive(Clone)]
pub struct LinkedSource {
    pub text: String,
    /// The C++ bodies of intrinsics, by function name.
    pub cuda_bodies: HashMap<String, Vec<String>>,
    /// The names that are declared more than once.
    pub duplicate_names: HashSet<String>,
    names: HashSet<String>,
    /// For each line of the spec's code, in order: its range in `text`, and its span in the source file.
    origins: Vec<(Range<usize>, SourceSpan)>,
    /// The spans of the spec's declarations, by name.
    spec_declarations: HashMap<String, SourceSpan>,
    /// The span of all the spec's code.
    code_span: SourceSpan,
}

/// The parts of a file, in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Directives,
    /// The aliases of the dtype variables, without which the spec's code cannot be read.
    DTypeAliases,
    SpecCode,
    EntryPoints,
    Declarations,
    Helpers,
}

/// Links `spec_items`, which are the tuning constants and the spec's code, with the `builtins` that they need.
pub fn assemble<'a>(
    spec_items: &'a [Item],
    builtins: impl Iterator<Item = &'a Item>,
    code_span: SourceSpan,
) -> LinkedSource {
    let classify = |item: &Item| match item.tokens[0].as_str() {
        _ if item.is_entry_point() => Section::EntryPoints,
        "alias" if !item.name.contains(char::is_lowercase) => Section::DTypeAliases,
        _ if item.mentions("fn") => Section::Helpers,
        _ => Section::Declarations,
    };
    let spec_items =
        spec_items.iter().map(|item| (if item.is_directive() { Section::Directives } else { Section::SpecCode }, item));
    let (mut sections, items): (Vec<_>, Vec<_>) =
        spec_items.map(|(section, item)| (Some(section), item)).chain(builtins.map(|item| (None, item))).unzip();
    let mut reachable: Vec<_> = (find_reachable(&items).into_iter())
        .map(|index| (sections[index].take().unwrap_or_else(|| classify(items[index])), items[index]))
        .collect();
    reachable.sort_by(|(left, _), (right, _)| left.cmp(right));

    let mut source = LinkedSource {
        text: String::new(),
        cuda_bodies: HashMap::new(),
        duplicate_names: HashSet::new(),
        names: HashSet::new(),
        origins: Vec::new(),
        spec_declarations: HashMap::new(),
        code_span,
    };
    if reachable.iter().any(|(_, item)| item.mentions("f64")) {
        source.text.push_str("enable wgpu_f64;\n\n");
    }
    let mut previous: Option<&Item> = None;
    for (_, item) in reachable {
        // One-line declarations of the same kind form a paragraph.
        let is_similar =
            |other: &Item| other.lines.len() == 1 && item.lines.len() == 1 && other.tokens[0] == item.tokens[0];
        if previous.is_some_and(|previous| !is_similar(previous)) {
            source.text.push('\n');
        }
        source.push(item);
        previous = Some(item);
    }
    source
}

/// The indices of the spec's code, the entry points and the params, and of every item that these refer to.
fn find_reachable(items: &[&Item]) -> Vec<usize> {
    let is_root = |item: &Item| item.is_from_spec() || item.name == "params" || item.is_entry_point();
    let mut unreached: HashMap<&str, Vec<&Item>> = HashMap::new();
    for &item in items.iter().filter(|item| !is_root(item)) {
        unreached.entry(&item.name).or_default().push(item);
    }
    let mut pending: Vec<&Item> = items.iter().copied().filter(|item| is_root(item)).collect();
    // A call of a function that the spec defines must not link the intrinsic of the same name, such as `round_to_odd`.
    let root_names: HashSet<&str> = pending.iter().map(|item| item.name.as_str()).collect();
    while let Some(item) = pending.pop() {
        for pair in item.tokens.windows(2).filter(|pair| pair[0] != ".") {
            if !(item.is_from_spec() && root_names.contains(pair[1].as_str())) {
                pending.extend(unreached.remove(pair[1].as_str()).into_iter().flatten());
            }
        }
    }
    (0..items.len()).filter(|&index| is_root(items[index]) || !unreached.contains_key(&*items[index].name)).collect()
}

impl LinkedSource {
    fn push(&mut self, item: &Item) {
        for (depth, line) in &item.lines {
            if !line.text.is_empty() {
                self.text.push_str(&INDENT.repeat(*depth));
            }
            let start = self.text.len();
            self.text.push_str(&line.text);
            self.origins.extend(line.origin.clone().map(|origin| (start..self.text.len(), origin)));
            self.text.push('\n');
        }
        if !item.cuda_body.is_empty() {
            self.cuda_bodies.insert(item.name.clone(), item.cuda_body.clone());
        }
        self.spec_declarations.extend(item.span().map(|origin| (item.name.clone(), origin)));
        if !item.name.is_empty() && !self.names.insert(item.name.clone()) {
            self.duplicate_names.insert(item.name.clone());
        }
    }

    /// Replaces ranges of the text, which must not overlap. Of insertions at one offset, the earlier comes first.
    pub fn apply_edits(&mut self, mut edits: Vec<Edit>) {
        edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
        let (mut text, mut copied_end) = (String::new(), 0);
        // The end offset of each edit, in the old and in the new text.
        let mut edit_ends = vec![(0, 0)];
        for Edit { range, replacement } in edits {
            text.extend([&self.text[copied_end..range.start], &replacement]);
            copied_end = range.end;
            edit_ends.push((copied_end, text.len()));
        }
        let map_offset = |offset: usize, includes_insertions: bool| {
            let edit_count =
                edit_ends.partition_point(|&(end, _)| end < offset || (end == offset && includes_insertions));
            let (old_end, new_end) = edit_ends[edit_count.max(1) - 1];
            offset - old_end + new_end
        };
        self.origins.iter_mut().for_each(|(line, _)| *line = map_offset(line.start, false)..map_offset(line.end, true));
        self.text = text + &self.text[copied_end..];
    }

    /// Appends the items of `libraries` that have one of `names`, and their dependencies, unless the file has them.
    pub fn append_items<'a>(&mut self, libraries: &'a [Arc<[Item]>], names: impl IntoIterator<Item = &'a str>) {
        let mut pending: Vec<_> = names.into_iter().collect();
        while let Some(name) = pending.pop() {
            let mut items = libraries.iter().flat_map(|library| library.iter());
            if let Some(item) = items.find(|item| item.name == name).filter(|_| !self.names.contains(name)) {
                self.text.push('\n');
                self.push(item);
                pending.extend(item.tokens.iter().map(String::as_str).filter(|token| token.starts_with(is_word_char)));
            }
        }
    }

    /// Whether `span` starts in the spec's code.
    pub fn is_spec_code(&self, span: naga::Span) -> bool {
        span.to_range().is_some_and(|range| self.is_spec_code_offset(range.start))
    }

    pub fn is_spec_code_offset(&self, offset: usize) -> bool {
        let index = self.origins.partition_point(|(line, _)| line.end <= offset);
        self.origins.get(index).is_some_and(|(line, _)| line.contains(&offset))
    }

    /// Maps `span` to the spec's source file. Returns `None` for built-in code.
    pub fn origin(&self, span: naga::Span) -> Option<SourceSpan> {
        let span = span.to_range()?;
        let (line, origin) = self.origins.iter().find(|(line, _)| line.contains(&span.start))?;
        let text = self.text.get(span.start..span.end.min(line.end))?;
        let earlier_matches =
            word_matches(&self.text[line.clone()], text).take_while(|offset| line.start + offset < span.start);
        Some(origin.find_nth(text, earlier_matches.count()))
    }

    /// Creates a diagnostic at the first of `spans` that is in the spec's code. An error in built-in code is caused by
    /// a hook with the wrong signature, so it is reported at the first spec declaration that the failing line mentions.
    pub fn diagnostic(&self, spans: &[naga::Span], message: impl Into<String>) -> Diagnostic {
        if let Some(origin) = spans.iter().find_map(|&span| self.origin(span)) {
            return Diagnostic::new(origin, message);
        }
        let Some(offset) =
            spans.iter().find_map(|span| span.to_range()).map(|span| self.text.floor_char_boundary(span.start))
        else {
            return Diagnostic::new(self.code_span.clone(), message);
        };
        let start = self.text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
        let line = self.text[start..].lines().next().unwrap_or_default().trim();
        let mentions = self
            .spec_declarations
            .iter()
            .filter_map(|(name, origin)| Some((word_matches(line, name).next()?, origin.find(name))));
        let origin = mentions.min_by_key(|(column, _)| *column).map_or(self.code_span.clone(), |(_, origin)| origin);
        Diagnostic::new(origin, message).note(format!("in the generated line `{line}`"))
    }
}
