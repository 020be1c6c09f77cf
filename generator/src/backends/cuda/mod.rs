//! Translates naga's IR of a kernel to CUDA C++ with the same meaning, and rejects what it cannot translate.
//!
//! Buffers, uniforms and private variables are passed to each function as arguments. A kernel's parameters are the
//! `Params` struct, then a pointer and a size for each buffer, in binding order.

mod expressions;
mod functions;
mod inlining;
mod math;
mod names;
mod prelude;
mod statements;
mod types;

use std::collections::HashSet;

use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{AddressSpace, ArraySize, Function, GlobalVariable, Handle, Module, Span, Statement, TypeInner};
use names::Names;
use serde::Serialize;

use crate::diagnostic::Diagnostic;
use crate::ir::Op;
use crate::link::LinkedSource;
use crate::templates;
use crate::validate::{ShaderInfo, Validated, visit_statements};

/// A WGSL construct that cannot be translated to CUDA.
struct Unsupported {
    construct: String,
    span: Span,
}

type Result<T, E = Unsupported> = std::result::Result<T, E>;

fn unsupported<T>(construct: impl Into<String>) -> Result<T> {
    Err(Unsupported { construct: construct.into(), span: Span::UNDEFINED })
}

/// Attaches `span` to an error that has no span yet, so that the innermost span is reported.
fn with_span<T>(span: Span, result: Result<T>) -> Result<T> {
    result.map_err(|error| if error.span.is_defined() { error } else { Unsupported { span, ..error } })
}

struct Writer<'a> {
    op: &'a Op,
    source: &'a LinkedSource,
    module: &'a Module,
    info: &'a ModuleInfo,
    names: Names,
    pure_functions: HashSet<Handle<Function>>,
}

#[derive(Serialize)]
struct FileContext {
    checked: bool,
    helpers: Vec<&'static str>,
    declarations: Vec<String>,
    entries: Vec<String>,
}

pub fn write(
    op: &Op,
    source: &LinkedSource,
    validated: &Validated,
    shader_info: &ShaderInfo,
) -> Result<String, Diagnostic> {
    let module = &validated.module;
    let names = Names::new(module, &shader_info.entry_points);
    let pure_functions = inlining::find_pure_functions(module, &validated.info);
    let writer = Writer { op, source, module, info: &validated.info, names, pure_functions };
    let context = writer.build_file_context(shader_info).map_err(|Unsupported { construct, span }| {
        source
            .diagnostic(&[span], format!("{construct} cannot be translated to CUDA"))
            .note("`docs/wgsl.md` lists the subset of WGSL")
    })?;
    Ok(templates::render("cuda/file.cu", &context))
}

impl Writer<'_> {
    fn build_file_context(&self, shader_info: &ShaderInfo) -> Result<FileContext> {
        self.check_full_warps(shader_info)?;
        let mut functions = Vec::new();
        let called = self.find_called_functions();
        for (handle, _) in self.module.functions.iter().filter(|(handle, _)| called.contains(handle)) {
            functions.push(with_span(self.module.functions.get_span(handle), self.format_function(handle))?);
        }
        let entries =
            shader_info.entry_points.iter().enumerate().map(|(index, entry)| self.format_entry_point(index, entry));
        let entries = entries.collect::<Result<Vec<_>>>()?;

        let mut declarations = self.format_structs()?;
        for group in [self.format_constants()?, self.format_workgroup_variables()?] {
            declarations.extend((!group.is_empty()).then(|| group.join("\n")));
        }
        declarations.extend(functions);
        let helpers = prelude::find_used_helpers(declarations.iter().chain(&entries));
        Ok(FileContext { checked: shader_info.needs_bounds_checks, helpers, declarations, entries })
    }

    /// Returns the functions reachable from an entry point. The WGSL body of an intrinsic with a CUDA body is skipped.
    fn find_called_functions(&self) -> HashSet<Handle<Function>> {
        let mut called = HashSet::new();
        let mut pending: Vec<_> = self.module.entry_points.iter().map(|entry| &entry.function).collect();
        while let Some(caller) = pending.pop() {
            visit_statements(&caller.body, &mut |statement| {
                if let Statement::Call { function, .. } = *statement
                    && called.insert(function)
                    && self.get_cuda_body(function).is_none()
                {
                    pending.push(&self.module.functions[function]);
                }
            });
        }
        called
    }

    /// Returns the `//cuda:` lines that replace the body of `function`, if it has any.
    fn get_cuda_body(&self, function: Handle<Function>) -> Option<&Vec<String>> {
        self.source.cuda_bodies.get(self.module.functions[function].name.as_ref()?)
    }

    fn format_constants(&self) -> Result<Vec<String>> {
        let scalars = self.module.constants.iter().filter(|(handle, _)| self.names.get_constant(*handle).is_some());
        scalars
            .map(|(handle, constant)| {
                let name = self.names.get_constant(handle).unwrap_or_default();
                Ok(format!(
                    "constexpr {} {name} = {};",
                    self.format_type(constant.ty)?,
                    self.format_constant(constant.init)?
                ))
            })
            .collect()
    }

    fn format_workgroup_variables(&self) -> Result<Vec<String>> {
        let static_globals = self.module.global_variables.iter().filter(|(_, global)| self.is_static_shared(global));
        static_globals
            .map(|(handle, global)| {
                let ty = with_span(self.module.global_variables.get_span(handle), self.format_type(global.ty))?;
                Ok(format!("__shared__ {ty} {};", self.names.get_global(handle)))
            })
            .collect()
    }

    /// Whether `global` is static shared memory, which is declared at file scope instead of passed as an argument.
    fn is_static_shared(&self, global: &GlobalVariable) -> bool {
        let is_dynamic =
            matches!(self.module.types[global.ty].inner, TypeInner::Array { size: ArraySize::Pending(_), .. });
        global.space == AddressSpace::WorkGroup && !is_dynamic
    }

    fn list_used_globals(
        &self,
        info: &FunctionInfo,
    ) -> impl Iterator<Item = (Handle<GlobalVariable>, &GlobalVariable)> {
        self.module.global_variables.iter().filter(move |(handle, _)| !info[*handle].is_empty())
    }

    fn list_passed_globals(
        &self,
        info: &FunctionInfo,
    ) -> impl Iterator<Item = (Handle<GlobalVariable>, &GlobalVariable)> {
        self.list_used_globals(info).filter(|(_, global)| !self.is_static_shared(global))
    }
}
