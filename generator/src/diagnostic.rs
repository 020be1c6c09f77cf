//! Error messages about a spec, each with its location in the spec's source.

use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::source::SourceSpan;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub message: String,
    pub span: SourceSpan,
    pub notes: Vec<String>,
}

impl Diagnostic {
    pub fn new(span: SourceSpan, message: impl Into<String>) -> Self {
        Self { message: message.into(), span, notes: Vec::new() }
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Reports that `name` is not in `valid_names`, with a note from [`format_suggestion`].
    pub fn unknown<'a>(
        span: &SourceSpan,
        kind: &str,
        name: &str,
        valid_names: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let diagnostic = Self::new(span.find(name), format!("unknown {kind} `{name}`"));
        Self { notes: format_suggestion(name, valid_names).into_iter().collect(), ..diagnostic }
    }

    fn render(&self, renderer: &Renderer) -> String {
        let source = &self.span.source;
        let range =
            source.text.floor_char_boundary(self.span.range.start)..source.text.ceil_char_boundary(self.span.range.end);
        let snippet = Snippet::source(&source.text).path(&source.path).annotation(AnnotationKind::Primary.span(range));
        let notes = self.notes.iter().map(|note| Level::NOTE.message(note));
        renderer.render(&[Level::ERROR.primary_title(&self.message).element(snippet).elements(notes)])
    }
}

/// Returns the entry of `valid_names` nearest to `name` by edit distance, if `name` is plausibly a misspelling of it.
pub fn find_nearest<'a>(name: &str, valid_names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let distances = valid_names.into_iter().map(|candidate| (strsim::damerau_levenshtein(name, candidate), candidate));
    let (distance, candidate) = distances.min_by_key(|(distance, _)| *distance)?;
    (distance <= name.len().div_ceil(3) && distance < name.len()).then_some(candidate)
}

/// Suggests the entry of `valid_names` nearest to `name`, or lists all entries if none is close.
pub fn format_suggestion<'a>(name: &str, valid_names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let valid_names: Vec<_> = valid_names.into_iter().collect();
    match find_nearest(name, valid_names.iter().copied()) {
        Some(candidate) => Some(format!("did you mean `{candidate}`?")),
        None => (!valid_names.is_empty()).then(|| format!("expected one of `{}`", valid_names.join("`, `"))),
    }
}

impl From<Diagnostic> for Vec<Diagnostic> {
    fn from(diagnostic: Diagnostic) -> Self {
        vec![diagnostic]
    }
}

/// The errors found in a run, sorted by file and line. `Display` formats them in the style of rustc.
#[derive(Debug)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    /// Returns the `Display` text with terminal colours.
    pub fn colored(&self) -> String {
        self.render(&Renderer::styled())
    }

    fn render(&self, renderer: &Renderer) -> String {
        self.0.iter().map(|diagnostic| diagnostic.render(renderer)).collect::<Vec<_>>().join("\n\n")
    }
}

impl From<Vec<Diagnostic>> for Diagnostics {
    fn from(mut diagnostics: Vec<Diagnostic>) -> Self {
        diagnostics.sort_by_key(|diagnostic| (diagnostic.span.source.path.clone(), diagnostic.span.range.start));
        diagnostics.dedup();
        Self(diagnostics)
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(&Renderer::plain()))
    }
}

impl std::error::Error for Diagnostics {}
