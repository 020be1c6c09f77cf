//! Extracts the function signatures from a spec's WGSL, without a full parse.

use crate::lexer::Lexer;
use crate::source::{Line, SourceSpan};

pub struct Signature {
    pub name: String,
    pub arg_names: Vec<String>,
    /// Empty if the function returns nothing.
    pub return_type: String,
    pub span: SourceSpan,
}

pub fn parse_signatures(lines: &[Line]) -> Vec<Signature> {
    let mut lexer = Lexer::default();
    let mut tokens = Vec::new();
    for (line_index, line) in lines.iter().enumerate() {
        tokens.extend(lexer.tokens(&line.text).map(|token| (token, line_index)));
    }
    let parse_signature = |start: usize| {
        let header = tokens[start..].split(|(token, _)| *token == "{").next()?;
        let words: Vec<_> = header.iter().map(|(token, _)| *token).collect();
        let arrow = words.windows(2).position(|pair| pair == ["-", ">"]);
        let (first, last) = (lines[header.first()?.1].origin.as_ref()?, lines[header.last()?.1].origin.as_ref()?);
        Some(Signature {
            name: (*words.get(1)?).to_owned(),
            arg_names: words.windows(2).filter(|pair| pair[1] == ":").map(|pair| pair[0].to_owned()).collect(),
            return_type: arrow.map(|index| words[index + 2..].concat()).unwrap_or_default(),
            span: first.source.span(first.range.start..last.range.end.max(first.range.end)),
        })
    };
    (0..tokens.len()).filter(|&index| tokens[index].0 == "fn").filter_map(parse_signature).collect()
}
