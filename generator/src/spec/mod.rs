//! Finds spec files and parses them. Semantic checks are in `check`.

mod call;
mod format;
mod parse;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use call::Call;
pub use format::*;
pub use parse::{Parsed, parse};
use walkdir::WalkDir;

use crate::diagnostic::Diagnostics;
use crate::error::Error;
use crate::source::Source;

const CONFIG_FILE: &str = "opsmith.toml";

pub struct Project {
    pub config: Config,
    /// Sorted by name.
    pub specs: Vec<SpecFile>,
}

pub struct SpecFile {
    /// The file's stem, which names the op.
    pub name: String,
    /// The path relative to the specs directory, with `/` as the separator on every platform.
    pub relative_path: String,
    pub path: PathBuf,
    pub source: Arc<Source>,
}

/// Returns the paths of the TOML files in `specs_directory` and its subdirectories.
pub fn find_spec_paths(specs_directory: &Path) -> Result<Vec<PathBuf>, Error> {
    // Editors leave lock files and backups under hidden names.
    let is_visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
    let mut paths = Vec::new();
    for entry in
        WalkDir::new(specs_directory).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible)
    {
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_toml(entry.path()) => paths.push(entry.into_path()),
            Ok(_) => {}
            Err(error) if error.depth() > 0 && error.path().is_some_and(is_ignorable_symlink) => {}
            Err(error) => {
                return Err(Error::at_path(error.path().unwrap_or(specs_directory).to_owned().as_path())(error.into()));
            }
        }
    }
    Ok(paths)
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

/// Whether `path` is a dangling symbolic link that is hidden or has no `.toml` extension.
fn is_ignorable_symlink(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    path.is_symlink() && !path.exists() && (is_hidden || !is_toml(path))
}

pub fn load(specs_directory: &Path) -> Result<Project, Error> {
    let mut project = Project { config: Config::default(), specs: Vec::new() };
    for path in &find_spec_paths(specs_directory)? {
        let source = Source::read(path).map_err(Error::at_path(path))?;
        let relative = path.strip_prefix(specs_directory).unwrap_or(path).to_string_lossy().replace('\\', "/");
        if relative.eq_ignore_ascii_case(CONFIG_FILE) {
            project.config = match parse(&source) {
                Parsed { value: Some(config), diagnostics, .. } if diagnostics.is_empty() => config,
                Parsed { diagnostics, .. } => return Err(Diagnostics::from(diagnostics).into()),
            };
        } else {
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            project.specs.push(SpecFile { name, relative_path: relative, path: path.to_owned(), source });
        }
    }
    if project.specs.is_empty() {
        return Err(Error::NoSpecs(specs_directory.to_owned()));
    }
    project.specs.sort_by(|left, right| left.name.cmp(&right.name));
    Ok(project)
}

/// The JSON Schema of a spec.
pub fn schema() -> String {
    let settings = schemars::generate::SchemaSettings::draft07();
    format!("{:#}\n", settings.into_generator().into_root_schema_for::<Spec>().as_value())
}
