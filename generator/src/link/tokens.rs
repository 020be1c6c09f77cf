//! The tokens of a shader, with their offsets. A token is a word or one character of punctuation.

use std::collections::HashMap;
use std::iter;
use std::ops::Range;

use crate::lexer::Lexer;
use crate::source::is_word_char;

pub struct Tokens<'a> {
    text: &'a str,
    tokens: Vec<&'a str>,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let (mut lexer, mut tokens) = (Lexer::default(), Vec::new());
        text.lines().for_each(|line| tokens.extend(lexer.tokens(line)));
        Self { text, tokens }
    }

    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// Returns the token at `index`, or an empty string if `index` is out of bounds.
    pub fn get(&self, index: usize) -> &'a str {
        self.tokens.get(index).copied().unwrap_or_default()
    }

    pub fn get_previous(&self, index: usize) -> &'a str {
        self.get(index.wrapping_sub(1))
    }

    pub fn is_word_char(&self, index: usize) -> bool {
        self.get(index).starts_with(is_word_char)
    }

    /// Returns the byte range of the token at `index`.
    pub fn get_range(&self, index: usize) -> Range<usize> {
        let token = self.tokens.get(index).copied().unwrap_or(&self.text[self.text.len()..]);
        let start = token.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + token.len()
    }

    /// Returns the byte range that covers the token range `tokens`.
    pub fn get_extent(&self, tokens: Range<usize>) -> Range<usize> {
        self.get_range(tokens.start).start..self.get_range(tokens.end.max(tokens.start + 1) - 1).end
    }

    /// Returns the text of `tokens` on one line, without comments.
    pub fn get_text(&self, tokens: Range<usize>) -> String {
        let follows_space =
            |index: usize| index > tokens.start && self.get_range(index - 1).end < self.get_range(index).start;
        tokens.clone().flat_map(|index| [if follows_space(index) { " " } else { "" }, self.get(index)]).collect()
    }

    /// Returns the range of the tokens that start within `span`.
    pub fn get_span_tokens(&self, span: naga::Span) -> Range<usize> {
        let span = span.to_range().unwrap_or_default();
        let find_token = |offset: usize| {
            self.tokens.partition_point(|token| token.as_ptr().addr() - self.text.as_ptr().addr() < offset)
        };
        find_token(span.start)..find_token(span.end)
    }

    /// Returns the index of the bracket that matches `open`, or `open` if that token is not `(`, `[` or `{`.
    pub fn find_closing_bracket(&self, open: usize) -> usize {
        let mut depth = 0;
        let is_closing = |&index: &usize| {
            depth += i32::from(matches!(self.get(index), "(" | "[" | "{"));
            depth -= i32::from(matches!(self.get(index), ")" | "]" | "}"));
            depth <= 0
        };
        (open..self.len()).find(is_closing).unwrap_or(self.len())
    }

    /// Iterates over the indices in `tokens` that are outside all brackets. A bracket pair yields its opening bracket.
    pub fn iter_top_level(&self, tokens: Range<usize>) -> impl Iterator<Item = usize> {
        iter::successors(Some(tokens.start), |&index| Some(self.find_closing_bracket(index) + 1))
            .take_while(move |&index| index < tokens.end)
    }

    /// Maps the name of each alias to the token range of its type.
    pub fn collect_aliases(&self) -> HashMap<&'a str, Range<usize>> {
        let parse_alias = |start: usize| {
            let end = (start + 3..self.len()).find(|&index| self.get(index) == ";")?;
            Some((self.get(start + 1), start + 3..end))
        };
        self.iter_top_level(0..self.len()).filter(|&index| self.get(index) == "alias").filter_map(parse_alias).collect()
    }

    /// Returns the index after the last token of the type that starts at `start`.
    pub fn skip_type(&self, start: usize) -> usize {
        let mut depth = 0;
        let is_last = |&index: &usize| {
            depth += i32::from(self.get(index) == "<") - i32::from(self.get(index) == ">");
            (depth == 0 && self.get(index + 1) != "<") || matches!(self.get(index), ";" | "{")
        };
        (start..self.len()).find(is_last).map_or(self.len(), |last| last + 1)
    }

    /// Iterates over the top-level indices in `tokens` at which `operator` starts.
    pub fn find_operators(&self, tokens: Range<usize>, operator: &str) -> impl Iterator<Item = usize> {
        self.iter_top_level(tokens).filter(move |&index| self.text[self.get_range(index).start..].starts_with(operator))
    }
}
