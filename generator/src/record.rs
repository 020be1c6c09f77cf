//! The record of the files that the generator wrote to an output directory. The generator modifies no other files.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Component, Path};

use sha2::{Digest, Sha256};

pub const RECORD_FILE: &str = "generated.lock";
const HEADER: &str = "# The files that opsmith wrote here, with their checksums. Do not edit.";
const SPECS_KEY: &str = "specs = ";

#[derive(Clone, Default)]
pub struct Record {
    /// The specs directory, relative to the output directory.
    pub specs: String,
    /// The checksum of each generated file, keyed by path.
    pub checksums: BTreeMap<String, String>,
}

impl Record {
    /// Returns `None` if `text` lacks the record header. Malformed lines, such as merge conflict markers, are skipped.
    pub fn parse(text: &str) -> Option<Self> {
        let lines = text.strip_prefix(HEADER)?.lines();
        let specs = lines.clone().find_map(|line| line.strip_prefix(SPECS_KEY)).unwrap_or_default().to_owned();
        let is_inside_output =
            |path: &str| Path::new(path).components().all(|component| matches!(component, Component::Normal(_)));
        let files = lines.filter_map(|line| line.split_once("  ")).filter(|(_, path)| is_inside_output(path));
        Some(Self { specs, checksums: files.map(|(checksum, path)| (path.to_owned(), checksum.to_owned())).collect() })
    }

    pub fn insert(&mut self, path: &str, text: &str) {
        self.checksums.insert(path.to_owned(), compute_checksum(text));
    }

    /// Whether the generator wrote exactly `text` to `path`.
    pub fn matches(&self, path: &str, text: &str) -> bool {
        self.checksums.get(path).is_some_and(|checksum| *checksum == compute_checksum(text))
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{HEADER}\n{SPECS_KEY}{}", self.specs)?;
        self.checksums.iter().try_for_each(|(path, checksum)| writeln!(f, "{checksum}  {path}"))
    }
}

fn compute_checksum(text: &str) -> String {
    format!("{:.16x}", Sha256::digest(text))
}
