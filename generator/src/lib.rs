//! Turns TOML specs of GPU ops into WGSL, CUDA C++ and typed Rust launchers for the `opsmith` runtime.
//!
//! ```no_run
//! let files = opsmith_gen::render("specs")?;
//! files.write("shaders-gen")?;
//! # Ok::<(), opsmith_gen::Error>(())
//! ```
//!
//! Each stage takes and returns plain data, and only [`Files`] accesses the output directory:
//!
//! ```text
//! spec → check → expand → link → validate ─┬→ backends::wgsl ─┬→ backends::rust
//!                                          └→ backends::cuda ─┘
//! ```

mod backends;
mod check;
mod compile;
mod diagnostic;
mod dtype;
mod error;
mod expand;
mod ir;
mod lexer;
mod link;
mod manifest;
mod output;
mod record;
mod show;
mod skeletons;
mod source;
mod spec;
mod starter;
mod templates;
mod validate;

use std::path::Path;

use rayon::prelude::*;

use backends::rust;
use compile::Kernel;
use diagnostic::Diagnostic;
pub use diagnostic::Diagnostics;
pub use error::Error;
use ir::Op;
pub use ir::Target;
pub use manifest::{Manifest, OpEntry, ShaderEntry, VariantEntry};
pub use output::{FileDiff, Files};
pub use show::show;
pub use spec::{Skeleton, schema};
pub use starter::start_spec;

/// Renders every spec in the directory `specs` and its subdirectories, in memory.
///
/// # Errors
///
/// [`Error::Spec`] with the errors of all specs, or [`Error::Io`] if a spec cannot be read.
pub fn render(specs: impl AsRef<Path>) -> Result<Files, Error> {
    render_with_callback(specs.as_ref(), |_| {})
}

/// Like [`render`], and calls `on_wgsl_path` with the path of the file that contains each op's WGSL.
fn render_with_callback(specs: &Path, on_wgsl_path: impl Fn(&str) + Sync) -> Result<Files, Error> {
    let project = spec::load(specs)?;
    let mut files = Files::new(specs);
    let rendered = for_each_op(&project, |op, kernels| {
        on_wgsl_path(&op.code.span.source.path);
        let launcher = (format!("rust/{}.rs", op.name), rust::render_launcher(op, &kernels, &project.config)?);
        let shaders = kernels.into_iter().flat_map(|kernel| kernel.shaders).map(|shader| (shader.path, shader.text));
        Ok(shaders.chain([launcher]).collect::<Vec<_>>())
    })?;
    rendered.into_iter().flatten().for_each(|(path, text)| files.insert(path, text));
    files.insert(output::INDEX_PATH.into(), rust::render_index(&project.specs));
    Ok(files)
}

/// For a `build.rs`: renders the directory `specs` into `OUT_DIR`, where `opsmith::include_ops!()` finds it.
///
/// On an error, prints it and exits the process.
pub fn build(specs: impl AsRef<Path>) {
    // A `wgsl_file` may be outside the directory `specs`.
    let watch_path = |path: &str| println!("cargo::rerun-if-changed={path}");
    watch_path(&specs.as_ref().display().to_string());
    let output_directory = std::env::var_os("OUT_DIR")
        .ok_or_else(|| Error::Unknown("`OUT_DIR` is not set; call this from a `build.rs`".into()));
    if let Err(error) = output_directory
        .and_then(|directory| render_with_callback(specs.as_ref(), watch_path)?.replace_output(directory.as_ref()))
    {
        eprintln!("{error}");
        std::process::exit(1);
    }
}

/// Describes the shaders that [`render`] generates.
///
/// # Errors
///
/// As [`render`].
pub fn manifest(specs: impl AsRef<Path>) -> Result<Manifest, Error> {
    for_each_op(&spec::load(specs.as_ref())?, |op, kernels| Ok(OpEntry::new(op, &kernels))).map(Manifest::new)
}

/// Compiles each op and passes it to `emit`. Returns the results, or the errors of all ops.
fn for_each_op<T: Send>(
    project: &spec::Project,
    emit: impl Fn(&Op, Vec<Kernel<'_>>) -> Result<T, Vec<Diagnostic>> + Sync,
) -> Result<Vec<T>, Error> {
    let compile_op = |file: &spec::SpecFile| {
        let op = check::check(file)?;
        let variants = expand::list_variants(&op);
        emit(&op, compile::compile_all(&op, &variants)?)
    };
    let results: Vec<_> = compile::run_with_large_stacks(|| project.specs.par_iter().map(compile_op).collect())?;

    let (mut emitted, mut diagnostics) = (Vec::new(), check::check_unique_names(&project.specs));
    for result in results {
        match result {
            Ok(value) => emitted.push(value),
            Err(errors) => diagnostics.extend(errors),
        }
    }
    if diagnostics.is_empty() { Ok(emitted) } else { Err(Diagnostics::from(diagnostics).into()) }
}
