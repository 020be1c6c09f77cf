//! Writes an op's Rust: its params struct, variant table, launcher, method and example tests.

mod custom;
mod doctest;
mod examples;
mod methods;
mod skeleton;
mod table;

use crate::compile::Kernel;
use crate::diagnostic::Diagnostic;
use crate::dtype::{DType, Derivation, Kind};
use crate::ir::{DTypeRef, Op, ParamType};
use crate::spec::{Config, SpecFile};
use crate::{output, templates};

/// The safety comment of a launcher's `unsafe` block. The formatter drops comments, so it is inserted afterwards.
const SAFETY_COMMENT: &str =
    "// SAFETY: the shaders, their table, the params and the arguments all come from one checked spec.";

pub fn render_launcher(op: &Op, kernels: &[Kernel], config: &Config) -> Result<String, Diagnostic> {
    let code = match op.descriptor.is_custom() {
        true => templates::render("rust/custom.rs", &custom::Context::new(op, kernels)),
        false => templates::render("rust/skeleton.rs", &skeleton::Context::new(op, kernels, config)),
    };
    let parsed = syn::parse_file(&code).map_err(|error| {
        Diagnostic::new(op.span.clone(), format!("a name in this spec makes the generated Rust invalid: {error}"))
    })?;
    Ok(format!("{}\n{}", output::format_header(&op.spec_path), insert_blank_lines(&prettyplease::unparse(&parsed))))
}

/// Puts a blank line after each item, and the safety comment before the `unsafe` block.
fn insert_blank_lines(code: &str) -> String {
    let mut result = String::new();
    let mut item_ended = false;
    for line in code.lines() {
        let text = line.trim_start();
        let indent = &line[..line.len() - text.len()];
        if item_ended && !text.starts_with('}') {
            result.push('\n');
        }
        if text.contains("unsafe {") && !text.starts_with("///") {
            result += &format!("{indent}{SAFETY_COMMENT}\n");
        }
        result += line;
        result.push('\n');
        item_ended = (indent.len() <= 4 && matches!(text, "}" | "};")) || text == "use opsmith::kernel;";
    }
    result
}

/// Renders `rust/mod.rs`, which includes the launcher of every spec.
pub fn render_index(specs: &[SpecFile]) -> String {
    let includes: String = specs.iter().map(|spec| format!("include!(\"{}.rs\");\n", spec.name)).collect();
    format!("{}\n{includes}", output::format_header("a directory of specs"))
}

/// Marks the code blocks in the Markdown `doc` as plain text, so that rustdoc does not run them. A block that is marked
/// `rust` remains a doctest.
fn disable_doctests(doc: &str) -> String {
    let mut in_fence = false;
    let convert_line = |line: &str| {
        let text = line.trim_start();
        let is_fence = text.starts_with("```") || text.starts_with("~~~");
        in_fence ^= is_fence;
        match (is_fence, in_fence) {
            (true, true) if text.trim_matches(['`', '~', ' ']).is_empty() => format!("{}text", text.trim_end()),
            (true, _) => text.to_owned(),
            (false, true) => line.to_owned(),
            (false, false) => " ".repeat((line.len() - text.len()).min(3)) + text,
        }
    };
    doc.split(['\n', '\r']).map(convert_line).collect::<Vec<_>>().join("\n")
}

/// Formats `doc` as `#[doc]` attributes, escaped so that no character can end the string literal.
fn format_doc_attributes(doc: &str) -> String {
    doc.split(['\n', '\r']).map(|line| format!("#[doc = {:?}]\n", format!(" {line}").trim_end())).collect()
}

/// The path of `dtype` in generated Rust.
fn format_dtype(dtype: DType) -> String {
    format!("opsmith::DType::{}", if dtype.kind == Kind::Bool { "Bool".into() } else { dtype.name.to_uppercase() })
}

/// The Rust expression for a dtype, given the array `dtypes` of the matrix's axes.
fn format_dtype_expression(op: &Op, dtype: DTypeRef, dtypes: &str) -> String {
    match dtype {
        DTypeRef::Fixed(dtype) => format_dtype(dtype),
        DTypeRef::Var(var) => match op.decls.vars[var].derived {
            Some((base, derivation)) => {
                let method = match derivation {
                    Derivation::Accumulator => "accumulator",
                    Derivation::Widest => "widest",
                    Derivation::Sum => "sum_dtype",
                };
                format!("{}.{method}()", format_dtype_expression(op, DTypeRef::Var(base), dtypes))
            }
            None => {
                format!("{dtypes}[{}]", op.decls.vars[..var].iter().filter(|earlier| earlier.derived.is_none()).count())
            }
        },
    }
}

/// The Rust type of a launcher's parameter for a param of type `ty`.
fn format_param_type(ty: ParamType) -> String {
    match ty {
        ParamType::U32 => "u32".into(),
        ParamType::I32 => "i32".into(),
        ParamType::U64 => "u64".into(),
        ParamType::F32 => "f32".into(),
        ParamType::Bool => "bool".into(),
        ParamType::Vec4 => "[u32; 4]".into(),
        ParamType::Array(len) => format!("[[u32; 4]; {len}]"),
        ParamType::Scalar(_) => "opsmith::Scalar".into(),
        ParamType::Dim => "isize".into(),
        ParamType::Shape => "&[usize]".into(),
        ParamType::DType(_) => "opsmith::DType".into(),
    }
}
