//! Renders one shader of one op, for `opsmith show`.

use std::path::Path;

use crate::diagnostic::Diagnostics;
use crate::error::Error;
use crate::ir::{Op, Target, Variant};
use crate::{check, compile, expand, spec};

/// Returns the shader of the op `name` for `target`. `dtypes` selects the variant: it has one dtype for each of the
/// op's leading dtype variables, and the remaining variables get their first dtype.
///
/// # Errors
///
/// [`Error::Unknown`] if there is no such op, variant or shader, and otherwise as [`render`](crate::render).
pub fn show(specs: impl AsRef<Path>, name: &str, dtypes: &[String], target: Target) -> Result<String, Error> {
    let files = spec::load(specs.as_ref())?.specs;
    let Some(file) = files.iter().find(|file| file.name == name) else {
        return Err(Error::unknown("op", name, files.iter().map(|file| file.name.as_str())));
    };
    let op = check::check(file).map_err(Diagnostics::from)?;
    let variants = [select_variant(&op, dtypes)?];
    let kernels =
        compile::run_with_large_stacks(|| compile::compile_all(&op, &variants))?.map_err(Diagnostics::from)?;

    let shaders: Vec<_> = kernels.iter().flat_map(|kernel| &kernel.shaders).collect();
    let find_shader = |target: Target| shaders.iter().find(|shader| shader.target == target);
    // A native shader that equals the portable one is not stored.
    let shader = find_shader(target).or_else(|| find_shader(Target::Portable).filter(|_| target == Target::Native));
    shader.map(|shader| shader.text.clone()).ok_or_else(|| {
        let message = format!("the variant `{}` has no shader for the target `{}`", variants[0].name, target.name());
        Error::with_suggestion(&message, target.name(), shaders.iter().map(|shader| shader.target.name()))
    })
}

fn select_variant(op: &Op, dtypes: &[String]) -> Result<Variant, Error> {
    let mut variants = expand::list_variants(op);
    let matrix_vars: Vec<_> = op.decls.vars.iter().enumerate().filter(|(_, var)| var.derived.is_none()).collect();
    for (&(index, var), dtype) in matrix_vars.iter().zip(dtypes) {
        variants.retain(|variant| variant.choices[index].members.iter().any(|member| member.name == dtype));
        if variants.is_empty() {
            let message = format!("unknown dtype `{dtype}` for the dtype variable `{}`", var.name);
            return Err(Error::with_suggestion(&message, dtype, var.members.iter().map(|member| member.name)));
        }
    }
    if dtypes.len() > matrix_vars.len() {
        let (expected, actual) = (matrix_vars.len(), dtypes.len());
        return Err(Error::Unknown(format!("too many dtypes: `{}` takes at most {expected}, got {actual}", op.name)));
    }
    Ok(variants.swap_remove(0))
}
