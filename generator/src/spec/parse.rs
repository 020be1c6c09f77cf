//! Deserializes TOML into the spec's types.
//!
//! serde stops at the first error, so the invalid entry is corrected or removed and deserialization is retried.

use std::ops::Range;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use crate::diagnostic::{Diagnostic, find_nearest};
use crate::source::Source;

const MAX_DIAGNOSTICS: usize = 32;

pub struct Parsed<T> {
    /// `None` if error recovery failed or removed an entry, because later checks would only report follow-on errors.
    pub value: Option<T>,
    pub diagnostics: Vec<Diagnostic>,
    /// The entries whose misspelled key was replaced by the suggested key.
    pub corrected_keys: CorrectedKeys,
}

#[derive(Default)]
pub struct CorrectedKeys(Vec<Range<usize>>);

impl CorrectedKeys {
    /// Whether an incorrect key correction may have caused `diagnostic`. An unknown name is an error under any key.
    pub fn may_have_caused(&self, diagnostic: &Diagnostic) -> bool {
        !diagnostic.message.starts_with("unknown ")
            && self.0.iter().any(|entry| entry.contains(&diagnostic.span.range.start))
    }
}

pub fn parse<T: DeserializeOwned>(source: &Arc<Source>) -> Parsed<T> {
    let get_span = |error: &toml::de::Error| source.span(error.span().unwrap_or_default());
    let (mut table, mut syntax_errors) = DeTable::parse_recoverable(&source.text);
    if !syntax_errors.is_empty() {
        let get_line_index = |error: &toml::de::Error| {
            source.text.bytes().take(get_span(error).range.start).filter(|&byte| byte == b'\n').count()
        };
        syntax_errors.truncate(MAX_DIAGNOSTICS);
        syntax_errors.sort_by_key(get_line_index);
        syntax_errors.dedup_by_key(|error| get_line_index(error));
        let diagnostics = syntax_errors.iter().map(|error| Diagnostic::new(get_span(error), error.message())).collect();
        return Parsed { value: None, diagnostics, corrected_keys: CorrectedKeys::default() };
    }

    let (mut diagnostics, mut removed_keys, mut corrected_keys) = (Vec::new(), Vec::new(), CorrectedKeys::default());
    for _ in 0..MAX_DIAGNOSTICS {
        let error = match T::deserialize(Deserializer::from(table.clone())) {
            Ok(value) => {
                return Parsed { value: removed_keys.is_empty().then_some(value), diagnostics, corrected_keys };
            }
            Err(error) => error,
        };
        let (span, message) = (get_span(&error), error.message());
        // serde's message quotes the unknown name, followed by every valid name.
        let mut quoted_names = message.split('`').skip(1).step_by(2);
        let mut suggestion = None;
        match (message.split(" `").next(), quoted_names.next()) {
            (Some(cause @ ("unknown field" | "unknown variant")), Some(name)) => {
                suggestion = find_nearest(name, quoted_names.clone());
                diagnostics.push(Diagnostic::unknown(
                    &span,
                    if cause == "unknown field" { "key" } else { "value" },
                    name,
                    quoted_names,
                ));
            }
            (Some("missing field"), Some(name)) if removed_keys.iter().any(|key| key == name) => {}
            _ => diagnostics.extend(
                Some(Diagnostic::new(span.clone(), message))
                    .filter(|diagnostic| !corrected_keys.may_have_caused(diagnostic)),
            ),
        }
        if !repair_entry(table.get_mut(), &span.range, suggestion, &mut removed_keys, &mut corrected_keys) {
            break;
        }
    }
    Parsed { value: None, diagnostics, corrected_keys }
}

/// Replaces the key or value of the innermost entry at `span` with `suggestion`, or else removes the entry. Returns
/// whether there is an entry at `span`.
fn repair_entry(
    table: &mut DeTable<'_>,
    span: &Range<usize>,
    suggestion: Option<&str>,
    removed_keys: &mut Vec<String>,
    corrected_keys: &mut CorrectedKeys,
) -> bool {
    let mut subtables = table.iter_mut().filter_map(|(_, value)| match value.get_mut() {
        DeValue::Table(subtable) => Some(subtable),
        _ => None,
    });
    if subtables.any(|subtable| repair_entry(subtable, span, suggestion, removed_keys, corrected_keys)) {
        return true;
    }
    let matching_entry = table.iter().find(|(key, value)| key.span() == *span || value.span().contains(&span.start));
    let Some((key, value)) =
        matching_entry.filter(|_| !span.is_empty()).map(|(key, value)| (key.clone(), value.clone()))
    else {
        return false;
    };
    let corrected_entry = match suggestion {
        Some(suggestion) if key.span() != *span => {
            Some((key.clone(), Spanned::new(value.span(), DeValue::String(suggestion.to_owned().into()))))
        }
        Some(suggestion) if !table.contains_key(suggestion) => {
            corrected_keys.0.extend([key.span(), value.span()]);
            Some((Spanned::new(key.span(), suggestion.to_owned().into()), value))
        }
        _ => None,
    };
    removed_keys.extend(corrected_entry.is_none().then(|| key.get_ref().to_string()));
    let entries = std::mem::take(table).into_iter();
    *table = entries.filter_map(|entry| if entry.0 == key { corrected_entry.clone() } else { Some(entry) }).collect();
    true
}
