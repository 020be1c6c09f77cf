//! Loads the spec's WGSL, and records the source span of each line.

use std::path::Path;

use super::Sink;
use crate::diagnostic::Diagnostic;
use crate::ir::Code;
use crate::source::{Line, Source, SourceSpan};
use crate::spec::Spec;

/// Returns `None` after reporting an error.
pub fn load_code(spec: &Spec, spec_path: &Path, sink: &mut Sink) -> Option<Code> {
    let (path, span) = match (&spec.wgsl, &spec.wgsl_file) {
        (Some(_), Some(file_name)) => {
            sink.error(&sink.span(file_name), "a spec cannot have both `wgsl` and `wgsl_file`");
            return None;
        }
        (Some(text), None) => return Some(locate_lines(text.get_ref(), sink.span(text))),
        (None, Some(file_name)) => (spec_path.with_file_name(file_name.get_ref()), sink.span(file_name)),
        (None, None) => (spec_path.with_extension("wgsl"), sink.span(&spec.skeleton)),
    };
    match Source::read(&path) {
        Ok(source) => Some(locate_lines(&source.text, source.span(0..source.text.len()))),
        Err(error) => {
            let note = "put the WGSL in the key `wgsl`, in the file that `wgsl_file` names, or in a `.wgsl` file with \
                        the spec's name";
            sink.report(Diagnostic::new(span, format!("cannot read {}: {error}", path.display())).note(note));
            None
        }
    }
}

/// Finds each line of `text` in `span`. A line that contains TOML escapes cannot be found, and gets the entire `span`.
fn locate_lines(text: &str, span: SourceSpan) -> Code {
    let mut search_start = 0;
    let lines = text
        .lines()
        .map(|line| {
            let line = line.trim();
            let line_span = span.text()[search_start..].find(line).map(|offset| {
                let start = span.range.start + search_start + offset;
                search_start += offset + line.len();
                span.source.span(start..start + line.len())
            });
            Line { text: line.to_owned(), origin: Some(line_span.unwrap_or_else(|| span.clone())) }
        })
        .collect();
    Code { lines, span }
}
