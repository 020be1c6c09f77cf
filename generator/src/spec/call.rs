//! The `name(argument, ...)` notation of checks, shape rules and param types.

use crate::source::is_word_char;

pub struct Call<'a> {
    pub name: &'a str,
    pub args: Vec<&'a str>,
}

impl<'a> Call<'a> {
    /// A bare name is a call with no arguments.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (name, args) = match text.split_once('(') {
            Some((name, rest)) => (name.trim(), rest.trim_end().strip_suffix(')')?.trim()),
            None => (text.trim(), ""),
        };
        let args: Vec<_> = args.split_terminator(',').map(str::trim).collect();
        let is_name = |word: &str| !word.is_empty() && word.chars().all(is_word_char);
        (name.split("::").all(is_name) && args.iter().all(|arg| is_name(arg))).then_some(Self { name, args })
    }
}
