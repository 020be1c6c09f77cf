//! Links and validates each variant of an op, and writes its shaders for the three targets.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use indexmap::IndexMap;
use rayon::prelude::*;

use crate::backends::{cuda, wgsl};
use crate::diagnostic::Diagnostic;
use crate::dtype::DType;
use crate::error::Error;
use crate::ir::{DTypeRef, DTypeVar, Op, Target, Variant};
use crate::link::{self, Library};
use crate::validate::{self, ParamsLayout, ShaderInfo, Validated};
use crate::{output, templates};

pub struct Kernel<'a> {
    pub variant: &'a Variant,
    pub params: ParamsLayout,
    pub shaders: Vec<Shader>,
}

pub struct Shader {
    pub target: Target,
    /// Relative to the output directory.
    pub path: String,
    pub text: String,
    pub info: ShaderInfo,
}

/// Runs `task` in a thread pool whose stacks are large enough for [`compile_all`].
pub fn run_with_large_stacks<T: Send>(task: impl FnOnce() -> T + Send) -> Result<T, Error> {
    let pool = rayon::ThreadPoolBuilder::new().stack_size(templates::STACK_BYTES).build();
    Ok(pool.map_err(|error| Error::at_path(Path::new("threads"))(io::Error::other(error)))?.install(task))
}

/// Compiles `variants` in parallel. An error that several variants share is reported once, with their dtypes.
pub fn compile_all<'a>(op: &Op, variants: &'a [Variant]) -> Result<Vec<Kernel<'a>>, Vec<Diagnostic>> {
    let library = Library::default();
    let compile_or_report = |variant| {
        catch_unwind(AssertUnwindSafe(|| compile_variant(op, variant, &library))).unwrap_or_else(|_| {
            let note = "see the panic message above, and try to simplify the code that it refers to";
            Err(Diagnostic::new(op.code.span.clone(), "the WGSL compiler panicked on this code").note(note))
        })
    };
    let results: Vec<_> = variants.par_iter().map(compile_or_report).collect();

    let mut kernels = Vec::new();
    let mut failures: IndexMap<_, (Diagnostic, Vec<&Variant>)> = IndexMap::new();
    for (result, variant) in results.into_iter().zip(variants) {
        match result {
            Ok(kernel) => kernels.push(kernel),
            Err(diagnostic) => {
                let key = (diagnostic.span.source.path.clone(), diagnostic.span.range.clone());
                failures.entry(key).or_insert((diagnostic, Vec::new())).1.push(variant);
            }
        }
    }
    if failures.is_empty() {
        return Ok(kernels);
    }
    let add_dtype_note = |(diagnostic, failed_variants): (Diagnostic, Vec<&Variant>)| {
        if failed_variants.len() == variants.len() {
            diagnostic
        } else {
            diagnostic.note(describe_failed_dtypes(op, &failed_variants))
        }
    };
    Err(failures.into_values().map(add_dtype_note).collect())
}

fn describe_failed_dtypes(op: &Op, failed_variants: &[&Variant]) -> String {
    let describe_var = |(index, var): (usize, &DTypeVar)| {
        let has_failed =
            |dtype: &&DType| failed_variants.iter().any(|variant| variant.choices[index].members.contains(dtype));
        let names: Vec<_> = var.members.iter().filter(has_failed).map(|dtype| dtype.name).collect();
        (names.len() < var.members.len()).then(|| format!("`{}` is `{}`", var.name, names.join("` or `")))
    };
    let conditions: Vec<_> = op.decls.vars.iter().enumerate().filter_map(describe_var).collect();
    if conditions.is_empty() {
        format!("this error occurs only in some variants, such as `{}`", failed_variants[0].name)
    } else {
        format!("this error occurs only when {}", conditions.join(" and "))
    }
}

fn compile_variant<'a>(op: &Op, variant: &'a Variant, library: &Library) -> Result<Kernel<'a>, Diagnostic> {
    let header = format!("{}// {}\n", output::format_header(&op.spec_path), describe_dtypes(op, variant));
    let mut shaders: Vec<Shader> = Vec::new();
    let mut previous: Option<Validated> = None;

    for target in Target::ALL {
        if target == Target::Portable && !op.is_portable(variant) {
            continue;
        }
        let source = link::link(op, variant, target, library)?;
        let identical = previous.take().filter(|previous| previous.text == source.text);
        let is_distinct = identical.is_none();
        let validated = identical.map_or_else(|| validate::validate(op, &source), Ok)?;
        let info = validate::reflect(op, &source, &validated, target)?;

        let write_wgsl = || wgsl::rewrite_for_wgpu(&source, &validated);
        let (directory, extension, body) = match target {
            Target::Portable => ("wgsl", "wgsl", Some(write_wgsl()?)),
            Target::Native => ("wgsl", "native.wgsl", is_distinct.then(write_wgsl).transpose()?),
            Target::Cuda => ("cuda", "cu", Some(cuda::write(op, &source, &validated, &info)?)),
        };
        if let Some(body) = body {
            let path = format!("{directory}/{}/{}.{extension}", op.name, variant.name);
            shaders.push(Shader { target, path, text: format!("{header}\n{body}"), info });
        }
        previous = Some(validated);
    }
    Ok(Kernel { variant, params: previous.map(|validated| validated.params).unwrap_or_default(), shaders })
}

/// Lists the dtypes of each binding, as in `cond: C = bool; x, y, out: T = f16 | bf16`.
fn describe_dtypes(op: &Op, variant: &Variant) -> String {
    let mut groups: IndexMap<String, Vec<&str>> = IndexMap::new();
    for binding in &op.decls.bindings {
        let dtype = match binding.dtype {
            DTypeRef::Fixed(dtype) => dtype.name.to_owned(),
            DTypeRef::Var(var) => {
                let members: Vec<_> = variant.choices[var].members.iter().map(|dtype| dtype.name).collect();
                format!("{} = {}", op.decls.vars[var].name, members.join(" | "))
            }
        };
        groups.entry(dtype).or_default().push(&binding.name);
    }
    groups.iter().map(|(dtype, names)| format!("{}: {dtype}", names.join(", "))).collect::<Vec<_>>().join("; ")
}
