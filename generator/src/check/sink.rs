//! Collects the diagnostics of one spec.

use std::ops::Range;
use std::sync::Arc;

use toml::Spanned;

use crate::diagnostic::Diagnostic;
use crate::source::{Source, SourceSpan};

pub struct Sink {
    source: Arc<Source>,
    diagnostics: Vec<Diagnostic>,
}

impl Sink {
    pub fn new(source: &Arc<Source>) -> Self {
        Self { source: source.clone(), diagnostics: Vec::new() }
    }

    /// The span of a TOML key or value in the spec.
    pub fn span<T>(&self, value: &Spanned<T>) -> SourceSpan {
        self.range_span(value.span())
    }

    /// The span of a byte range in the spec.
    pub fn range_span(&self, range: Range<usize>) -> SourceSpan {
        self.source.span(range)
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }

    /// Reports a diagnostic that has no notes.
    pub fn error(&mut self, span: &SourceSpan, message: impl Into<String>) {
        self.report(Diagnostic::new(span.clone(), message));
    }

    pub fn error_count(&self) -> usize {
        self.diagnostics.len()
    }

    pub fn has_errors(&self) -> bool {
        !self.diagnostics.is_empty()
    }

    pub fn into_diagnostics(self) -> Vec<Diagnostic> {
        self.diagnostics
    }
}
