//! Splits lines of WGSL into words and punctuation, and skips comments.

use std::iter;

use crate::source::is_word_char;

#[derive(Default)]
pub struct Lexer {
    /// The number of open block comments, which nest in WGSL.
    comment_depth: usize,
}

impl Lexer {
    pub fn is_in_comment(&self) -> bool {
        self.comment_depth > 0
    }

    /// Tokenizes the line `rest`. An open block comment continues in the next call.
    pub fn tokens<'a>(&mut self, mut rest: &'a str) -> impl Iterator<Item = &'a str> {
        iter::from_fn(move || {
            loop {
                rest = rest.trim_start();
                let first_char = rest.chars().next()?;
                let in_comment = self.is_in_comment();
                let (len, is_token) = if rest.starts_with("/*") {
                    self.comment_depth += 1;
                    (2, false)
                } else if in_comment && rest.starts_with("*/") {
                    self.comment_depth -= 1;
                    (2, false)
                } else if !in_comment && rest.starts_with("//") {
                    return None;
                } else if is_word_char(first_char) {
                    (rest.find(|c| !is_word_char(c)).unwrap_or(rest.len()), !in_comment)
                } else {
                    (first_char.len_utf8(), !in_comment)
                };
                let token;
                (token, rest) = rest.split_at(len);
                if is_token {
                    return Some(token);
                }
            }
        })
    }
}
