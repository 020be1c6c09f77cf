//! Source files, and spans in them.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

const MAX_FILE_BYTES: u64 = 256 * 1024;

/// A spec or kernel file, with no byte-order mark and with `\n` line endings.
#[derive(Debug, PartialEq, Eq)]
pub struct Source {
    /// The path as the user would type it.
    pub path: String,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> io::Result<Arc<Self>> {
        let file = File::open(path)?;
        if file.metadata()?.len() > MAX_FILE_BYTES {
            return Err(io::Error::other(format!("the file size exceeds the limit of {} KiB", MAX_FILE_BYTES / 1024)));
        }
        let text = io::read_to_string(file.take(MAX_FILE_BYTES))?;
        Ok(Arc::new(Self {
            path: path.display().to_string(),
            text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
        }))
    }

    pub fn span(self: &Arc<Self>, range: Range<usize>) -> SourceSpan {
        SourceSpan { source: self.clone(), range }
    }
}

/// One line of WGSL, without its indentation.
#[derive(Clone)]
pub struct Line {
    pub text: String,
    /// The line's span in the spec's code. `None` for built-in code.
    pub origin: Option<SourceSpan>,
}

/// A range of bytes in a [`Source`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceSpan {
    pub source: Arc<Source>,
    pub range: Range<usize>,
}

impl SourceSpan {
    pub fn text(&self) -> &str {
        self.source.text.get(self.range.clone()).unwrap_or_default()
    }

    /// Returns the span of the first whole-word match of `needle` in this span, or this span if there is none.
    pub fn find(&self, needle: &str) -> Self {
        self.find_nth(needle, 0)
    }

    /// Like [`find`](Self::find), for the match with the zero-based index `n`.
    pub fn find_nth(&self, needle: &str, n: usize) -> Self {
        match word_matches(self.text(), needle).nth(n) {
            Some(offset) => self.source.span(self.range.start + offset..self.range.start + offset + needle.len()),
            None => self.clone(),
        }
    }
}

/// The byte offsets at which `needle` occurs in `text`, except as part of a longer word.
pub fn word_matches<'a>(text: &'a str, needle: &'a str) -> impl Iterator<Item = usize> + 'a {
    text.match_indices(needle).map(|(offset, _)| offset).filter(move |&offset| {
        let extends_left = needle.starts_with(is_word_char) && text[..offset].ends_with(is_word_char);
        let extends_right = needle.ends_with(is_word_char) && text[offset + needle.len()..].starts_with(is_word_char);
        !(needle.is_empty() || extends_left || extends_right)
    })
}

pub fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
