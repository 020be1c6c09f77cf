//! Writes a skeleton's starter spec, for `opsmith new`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::check;
use crate::diagnostic::Diagnostics;
use crate::error::Error;
use crate::source::Source;
use crate::spec::{self, Skeleton, SpecFile};

/// Writes a working spec for the op `name` into the directory `specs`, and returns its path.
///
/// # Errors
///
/// [`Error::Spec`] if `name` is not a valid op name, [`Error::Taken`] if a spec has that name, or [`Error::Io`].
pub fn start_spec(specs: impl AsRef<Path>, name: &str, skeleton: Skeleton) -> Result<PathBuf, Error> {
    let (specs, relative_path) = (specs.as_ref(), format!("{name}.toml"));
    let path = specs.join(&relative_path);
    let source = Arc::new(Source { path: path.display().to_string(), text: skeleton.descriptor().starter.to_owned() });
    let file = SpecFile { name: name.to_owned(), relative_path, path, source };
    check::check(&file).map_err(Diagnostics::from)?;

    fs::create_dir_all(specs).map_err(Error::at_path(specs))?;
    if let Some(existing_path) =
        spec::find_spec_paths(specs)?.into_iter().find(|path| path.file_stem().is_some_and(|stem| stem == name))
    {
        return Err(Error::Taken(existing_path));
    }
    File::create_new(&file.path)
        .and_then(|mut new_file| new_file.write_all(file.source.text.as_bytes()))
        .map_err(Error::at_path(&file.path))?;
    Ok(file.path)
}
