//! Renders the tera template of a `custom` kernel, and maps each output line to its template line.

use std::sync::OnceLock;

use tera::ErrorKind;

use super::context::KernelContext;
use super::migration::migrate_template_line;
use crate::diagnostic::Diagnostic;
use crate::ir::Code;
use crate::source::Line;
use crate::templates;

/// Delimits the line index that is inserted at the start of each template line. This character is not valid in WGSL.
const LINE_MARKER: char = '\u{1}';

pub fn render(
    code: &Code,
    context: &KernelContext,
    limit_error: &OnceLock<Diagnostic>,
) -> Result<Vec<Line>, Diagnostic> {
    limit_error.get().cloned().map_or(Ok(()), Err)?;
    let get_span =
        |index: usize| code.lines.get(index).and_then(|line| line.origin.clone()).unwrap_or(code.span.clone());
    let rendered =
        templates::render_untrusted(insert_line_markers(code, context), context).map_err(|error| {
            match error.kind() {
                ErrorKind::SyntaxError(report) | ErrorKind::RenderingError(report) => {
                    Diagnostic::new(get_span(report.span().start_line.saturating_sub(1)), report.message())
                }
                _ => match parse_report(&error.to_string()) {
                    Some((line, message)) => Diagnostic::new(get_span(line.saturating_sub(1)), message),
                    None => limit_error.get_or_init(|| Diagnostic::new(code.span.clone(), error.to_string())).clone(),
                },
            }
        })?;

    let mut lines = Vec::new();
    let mut index = 0;
    for line in rendered.lines() {
        let markers = line.split(LINE_MARKER).skip(1).step_by(2);
        index = markers.filter_map(|number| number.parse().ok()).last().unwrap_or(index);
        let text: String = line.split(LINE_MARKER).step_by(2).collect();
        // Drops a line that contained only tera tags, but keeps the template's blank lines.
        if !text.trim().is_empty() || code.lines.get(index).is_some_and(|line| line.text.is_empty()) {
            lines.push(Line { text: text.trim().to_owned(), origin: Some(get_span(index)) });
        }
    }
    Ok(lines)
}

/// Extracts the line number and message from tera's error for an unknown template, filter or component, which is only
/// available as formatted text.
fn parse_report(report: &str) -> Option<(usize, String)> {
    let (message, rest) = report.strip_prefix("error: ")?.split_once('\n')?;
    Some((rest.split(':').nth(1)?.parse().ok()?, message.to_owned()))
}

/// Prefixes each line with its index, unless the line starts inside a tera tag.
fn insert_line_markers(code: &Code, context: &KernelContext) -> String {
    let mut template = String::new();
    let mut closing_delimiter = None;
    for (index, line) in code.lines.iter().enumerate() {
        if closing_delimiter.is_none() {
            template.push_str(&format!("{LINE_MARKER}{index}{LINE_MARKER}"));
        }
        for pair in line.text.as_bytes().windows(2) {
            closing_delimiter = match (closing_delimiter, pair) {
                (None, b"{{") => Some(b"}}"),
                (None, b"{%") => Some(b"%}"),
                (None, b"{#") => Some(b"#}"),
                (Some(end), _) if pair == end => None,
                _ => closing_delimiter,
            };
        }
        template.push_str(&migrate_template_line(&line.text, context.dtypes.keys()));
        template.push('\n');
    }
    template
}
