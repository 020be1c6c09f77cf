//! The generator's error type.

use std::io;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Diagnostics, format_suggestion};

/// An error that stops the generator.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// One or more specs are invalid.
    #[error(transparent)]
    Spec(#[from] Diagnostics),
    /// A file or directory could not be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file or directory.
        path: PathBuf,
        /// The underlying I/O error.
        source: io::Error,
    },
    /// The specs directory contains no spec. Continuing would delete all earlier output.
    #[error("{}: no `.toml` spec in this directory", .0.display())]
    NoSpecs(PathBuf),
    /// An output path is occupied by a file that the generator did not write.
    #[error("{}: opsmith did not write this file and will not overwrite it; move or delete it", .0.display())]
    Foreign(PathBuf),
    /// The output directory belongs to another specs directory, whose output a write would delete.
    #[error("{}: contains the output of {}; choose another `--out`, or delete this directory", out.display(), specs.display())]
    OtherSpecs {
        /// The output directory.
        out: PathBuf,
        /// The specs directory that it was generated from.
        specs: PathBuf,
    },
    /// The name requested for a new spec is already used by the spec at this path.
    #[error("{}: a spec with this name already exists", .0.display())]
    Taken(PathBuf),
    /// The requested op, dtype or target does not exist in the specs.
    #[error("{0}")]
    Unknown(String),
}

impl Error {
    pub(crate) fn unknown<'a>(kind: &str, name: &str, valid_names: impl IntoIterator<Item = &'a str>) -> Self {
        Self::with_suggestion(&format!("unknown {kind} `{name}`"), name, valid_names)
    }

    /// Returns [`Error::Unknown`] with `message`, followed by a suggestion for `name` from `valid_names`.
    pub(crate) fn with_suggestion<'a>(
        message: &str,
        name: &str,
        valid_names: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let suggestion =
            format_suggestion(name, valid_names).map(|suggestion| format!("; {suggestion}")).unwrap_or_default();
        Self::Unknown(format!("{message}{suggestion}"))
    }

    /// Returns a function that converts an I/O error on `path` to [`Error::Io`].
    pub(crate) fn at_path(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }
}
