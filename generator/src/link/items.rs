//! Splits WGSL text into its top-level declarations, without parsing it.

use crate::lexer::Lexer;
use crate::source::{Line, SourceSpan, is_word_char};

/// Starts a line of the C++ body that replaces the next function's body on CUDA. Only built-in code may use it.
const CUDA_LINE_PREFIX: &str = "//cuda:";
const DECLARATION_KEYWORDS: [&str; 6] = ["fn", "struct", "var", "const", "alias", "override"];

/// A declaration, with the comments above it.
#[derive(Clone, Default)]
pub struct Item {
    pub name: String,
    /// Each line with its indentation depth.
    pub lines: Vec<(usize, Line)>,
    /// Its words and punctuation, without comments.
    pub tokens: Vec<String>,
    pub cuda_body: Vec<String>,
}

impl Item {
    pub fn mentions(&self, word: &str) -> bool {
        self.tokens.iter().any(|token| token == word)
    }

    pub fn is_entry_point(&self) -> bool {
        self.tokens.windows(2).any(|pair| pair == ["@", "compute"])
    }

    pub fn is_from_spec(&self) -> bool {
        self.lines[0].1.origin.is_some()
    }

    /// Returns the item with `rewrite` applied to each line. Its second argument is whether the item is a struct.
    pub fn map_text(&self, rewrite: impl Fn(&str, bool) -> String) -> Self {
        let is_struct = self.mentions("struct");
        let lines = self.lines.iter().map(|(_, line)| Line { text: rewrite(&line.text, is_struct), ..line.clone() });
        let cuda_body = self.cuda_body.iter().map(|line| rewrite(line, false)).collect();
        Self { cuda_body, ..split(lines).items.remove(0) }
    }

    /// Whether it is a directive, such as `enable`, which must come before all declarations.
    pub fn is_directive(&self) -> bool {
        self.tokens.first().is_some_and(|first| ["enable", "requires", "diagnostic"].contains(&first.as_str()))
    }

    pub fn span(&self) -> Option<SourceSpan> {
        let mut origins =
            self.lines.iter().filter_map(|(_, line)| line.origin.as_ref().filter(|_| !line.text.starts_with("//")));
        let first = origins.next()?;
        let end = origins.next_back().unwrap_or(first).range.end.max(first.range.end);
        Some(first.source.span(first.range.start..end))
    }

    /// Sets `name` from the tokens.
    fn resolve_name(mut self) -> Self {
        let mut rest =
            self.tokens.iter().skip_while(|token| !DECLARATION_KEYWORDS.contains(&token.as_str())).skip(1).peekable();
        if rest.next_if(|token| *token == "<").is_some() {
            rest.find(|token| *token == ">");
        }
        self.name = rest.next().cloned().unwrap_or_default();
        self
    }
}

pub struct Split {
    pub items: Vec<Item>,
    /// The spec's line at which an unterminated declaration starts.
    pub unclosed: Option<SourceSpan>,
}

pub fn split(lines: impl IntoIterator<Item = Line>) -> Split {
    let mut items = Vec::new();
    let mut item = Item::default();
    let mut lexer = Lexer::default();
    // For each open bracket, the indentation depth of its line.
    let mut open_brackets: Vec<usize> = Vec::new();
    for line in lines {
        if let (None, Some(cuda)) = (&line.origin, line.text.strip_prefix(CUDA_LINE_PREFIX)) {
            item.cuda_body.push(cuda.strip_prefix(' ').unwrap_or(cuda).to_owned());
            continue;
        }
        if line.text.is_empty()
            && item.lines.last().is_none_or(|(_, last)| last.text.is_empty() || last.text.ends_with('{'))
        {
            continue;
        }
        let is_continuation =
            !open_brackets.is_empty() && item.tokens.last().is_some_and(|last| !";{}(,".contains(last.as_str()));
        let depth = match open_brackets.last() {
            Some(&depth) if line.text.starts_with(['}', ')']) => depth,
            Some(&depth) => depth + 1 + usize::from(is_continuation),
            None => 0,
        };
        for token in lexer.tokens(&line.text) {
            match token {
                "{" | "(" => open_brackets.push(depth),
                "}" | ")" => drop(open_brackets.pop()),
                _ => {}
            }
            item.tokens.push(token.to_owned());
        }
        item.lines.push((depth, line));
        if open_brackets.is_empty()
            && !lexer.is_in_comment()
            && item.tokens.last().is_some_and(|last| last == "}" || last == ";")
        {
            items.push(std::mem::take(&mut item).resolve_name());
        }
    }
    let is_unclosed = !item.tokens.is_empty() || lexer.is_in_comment();
    let first_code_line = item.lines.iter().find(|(_, line)| !line.text.starts_with("//"));
    Split { items, unclosed: first_code_line.and_then(|(_, line)| line.origin.clone()).filter(|_| is_unclosed) }
}

/// Returns `text` with each word replaced by the result of `replace`, unless that is `None`. The second argument of
/// `replace` is whether the word names a struct member. `is_struct` is whether `text` is part of a struct declaration.
pub fn map_words(text: &str, is_struct: bool, replace: impl Fn(&str, bool) -> Option<String>) -> String {
    let (mut mapped, mut rest) = (String::new(), text);
    while let Some(start) = rest.find(is_word_char) {
        let (word, after) =
            rest[start..].split_at(rest[start..].find(|c| !is_word_char(c)).unwrap_or(rest.len() - start));
        let is_member = rest[..start].trim_end().ends_with('.') || (is_struct && after.trim_start().starts_with(':'));
        mapped.extend([&rest[..start], replace(word, is_member).as_deref().unwrap_or(word)]);
        rest = after;
    }
    mapped + rest
}
