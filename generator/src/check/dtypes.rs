//! Checks the `[dtypes]` table.

use super::Sink;
use super::names::check_dtype_var_name;
use crate::diagnostic::Diagnostic;
use crate::dtype::{self, DType, Derivation};
use crate::expand;
use crate::ir::{Combine, DTypeRef, DTypeVar, Declarations, Descriptor, ParamType, Representation, Role};
use crate::source::SourceSpan;
use crate::spec::{DTypes, Table};

const MAX_VARIANTS: usize = 256;

/// The values of the key `as`.
const REPRESENTATIONS: [(&str, Representation); 3] =
    [("value", Representation::Value), ("bits", Representation::Bits), ("width", Representation::Width)];

pub fn check_dtypes(table: &Table<DTypes>, sink: &mut Sink) -> Vec<DTypeVar> {
    let mut vars = Vec::new();
    let mut variant_count = 1_usize;
    for (key, declared) in table {
        let span = sink.span(declared);
        let name = check_dtype_var_name(key, sink);
        let var = match declared.get_ref() {
            DTypes::Plain(set) => check_set_var(name, set.as_slice(), None, &[], &span, sink),
            DTypes::Detailed { set, representation, named } => {
                check_set_var(name, set.as_slice(), representation.as_deref(), named, &span, sink)
            }
            DTypes::Accumulator { accumulator, representation } => {
                let var = check_derived_var(name, accumulator, Derivation::Accumulator, &vars, &span, sink);
                let representation = representation.as_deref().map(|name| resolve_representation(name, &span, sink));
                DTypeVar { representation: representation.unwrap_or(var.representation), ..var }
            }
            DTypes::Sum { sum } => check_derived_var(name, sum, Derivation::Sum, &vars, &span, sink),
            DTypes::Widest { widest } => check_derived_var(name, widest, Derivation::Widest, &vars, &span, sink),
        };
        let was_within_limit = variant_count <= MAX_VARIANTS;
        variant_count = variant_count.saturating_mul(expand::list_choices(&var).len().max(1));
        if was_within_limit && variant_count > MAX_VARIANTS {
            let message = format!(
                "`{}` brings the dtype matrix to {variant_count} variants, which exceeds the limit of {MAX_VARIANTS}",
                var.name
            );
            let note = "if the kernel only copies the elements, set `as = \"width\"` to get one variant per width";
            sink.report(Diagnostic::new(span, message).note(note));
        }
        vars.push(var);
    }
    vars
}

/// Checks a variable that lists its dtypes. `representation` is the value of the key `as`.
fn check_set_var(
    name: String,
    set: &[String],
    representation: Option<&str>,
    named: &[String],
    span: &SourceSpan,
    sink: &mut Sink,
) -> DTypeVar {
    if set.is_empty() {
        sink.error(span, format!("the dtype variable `{name}` must have at least one dtype"));
    }
    let members = resolve_dtype_sets(set, span, sink);
    let representation = representation.map_or(Representation::Value, |name| resolve_representation(name, span, sink));
    let named_members = resolve_dtype_sets(named, span, sink);
    if !named.is_empty() && representation != Representation::Width {
        sink.error(&span.find("named"), format!("`named` requires `as = \"width\"` on the dtype variable `{name}`"));
    } else if let Some(dtype) = named_members.iter().find(|dtype| !members.contains(dtype)) {
        let message = format!("`named` lists `{}`, which is not in the `set` of `{name}`", dtype.name);
        sink.error(&span.find("named"), message);
    }
    DTypeVar { name, members, representation, named: named_members, derived: None }
}

/// Checks a variable whose dtype is derived from the variable `base_name`.
fn check_derived_var(
    name: String,
    base_name: &str,
    derivation: Derivation,
    earlier_vars: &[DTypeVar],
    span: &SourceSpan,
    sink: &mut Sink,
) -> DTypeVar {
    let base = earlier_vars.iter().position(|var| var.name == base_name && var.representation != Representation::Width);
    if base.is_none() {
        let reason = match earlier_vars.iter().any(|var| var.name == base_name) {
            true => "has `as = \"width\"`",
            false => "is not an earlier dtype variable",
        };
        sink.error(&span.find(base_name), format!("cannot derive `{name}` from `{base_name}`, which {reason}"));
    }
    DTypeVar {
        name,
        members: Vec::new(),
        representation: base.map_or(Representation::Value, |base| earlier_vars[base].representation),
        named: Vec::new(),
        derived: base.map(|base| (base, derivation)),
    }
}

/// Returns the union of the dtypes and dtype sets in `names`, in the order of [`dtype::ALL`].
fn resolve_dtype_sets(names: &[String], span: &SourceSpan, sink: &mut Sink) -> Vec<DType> {
    let mut members = Vec::new();
    for name in names {
        match dtype::resolve_set(name) {
            Some(dtypes) => members.extend(dtypes),
            None => {
                // Recognizes the spellings of NumPy and PyTorch, such as `float32`.
                let short_name = name.replace("float", "f").replace("uint", "u").replace("int", "i");
                let unknown = Diagnostic::unknown(span, "dtype", name, dtype::list_known_names());
                sink.report(match DType::from_name(&short_name) {
                    Some(dtype) => Diagnostic { notes: vec![format!("did you mean `{}`?", dtype.name)], ..unknown },
                    None => unknown,
                });
            }
        }
    }
    dtype::ALL.iter().copied().filter(|dtype| members.contains(dtype)).collect()
}

fn resolve_representation(name: &str, span: &SourceSpan, sink: &mut Sink) -> Representation {
    let entry = REPRESENTATIONS.iter().find(|(valid_name, _)| *valid_name == name);
    if entry.is_none() {
        sink.report(Diagnostic::unknown(span, "`as` value", name, REPRESENTATIONS.map(|(valid_name, _)| valid_name)));
    }
    entry.map_or(Representation::Value, |(_, representation)| *representation)
}

/// Resolves the name of a dtype variable or a dtype. An unknown name is reported, and resolves to `u32`.
pub fn resolve_dtype(name: &str, vars: &[DTypeVar], span: &SourceSpan, sink: &mut Sink) -> DTypeRef {
    let var = vars.iter().position(|var| var.name == name).map(DTypeRef::Var);
    var.or_else(|| DType::from_name(name).map(DTypeRef::Fixed)).unwrap_or_else(|| {
        let valid_names = vars.iter().map(|var| var.name.as_str()).chain(dtype::ALL.iter().map(|dtype| dtype.name));
        sink.report(Diagnostic::unknown(span, "dtype", name, valid_names));
        DTypeRef::Fixed(dtype::U32)
    })
}

/// Checks that a launcher can infer the dtype of each variable, from either its tensors or a `dtype` param.
pub fn check_dtype_selection(table: &Table<DTypes>, descriptor: &Descriptor, decls: &Declarations, sink: &mut Sink) {
    let is_passed = |role: Role| role != Role::Out || descriptor.is_custom();
    for (index, key) in table.keys().enumerate() {
        let tensor =
            decls.bindings.iter().find(|binding| binding.dtype == DTypeRef::Var(index) && is_passed(binding.role));
        let param = decls.params.iter().find(|param| param.ty == ParamType::DType(index));
        let (name, span) = (key.get_ref(), sink.span(key));
        match (tensor, param) {
            (Some(tensor), Some(param)) => {
                let message = format!(
                    "the dtype variable `{name}` is determined by both the tensor `{}` and the param `{}`",
                    tensor.name, param.name
                );
                sink.error(&span, message);
            }
            (None, None) if decls.vars[index].derived.is_none() => {
                let message = format!("no argument determines the dtype variable `{name}`");
                let note =
                    format!("use `{name}` as the dtype of an input, or add the param `dtype = \"dtype({name})\"`");
                sink.report(Diagnostic::new(span, message).note(note));
            }
            _ => {}
        }
    }
}

/// Returns the dtype in which a `scatter` combines its updates, if the destination can be a narrow float. Combining in
/// `f32` rounds each destination element only once. The returned declarations include the variable for that dtype.
pub fn widen_destination(mut decls: Declarations, combine: Combine) -> (Declarations, Option<DTypeRef>) {
    let Some(dtype) = decls.find_indexed().map(|binding| binding.dtype) else { return (decls, None) };
    let members = decls.members(dtype);
    let widened: Vec<_> = members.iter().map(|dtype| dtype.derive(Derivation::Accumulator)).collect();
    if combine == Combine::Replace || decls.representation(dtype) != Representation::Value || widened == members {
        return (decls, None);
    }
    let wide_dtype = match dtype {
        DTypeRef::Fixed(_) => DTypeRef::Fixed(widened[0]),
        DTypeRef::Var(base) => {
            decls.vars.push(DTypeVar {
                name: "CELL".into(),
                members: Vec::new(),
                representation: Representation::Value,
                named: Vec::new(),
                derived: Some((base, Derivation::Accumulator)),
            });
            DTypeRef::Var(decls.vars.len() - 1)
        }
    };
    (decls, Some(wide_dtype))
}
