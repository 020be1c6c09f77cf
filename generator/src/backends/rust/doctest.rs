//! Formats a spec's example as a doctest for a method's documentation.

use super::examples;
use super::format_dtype;
use crate::dtype::{self, DType, Kind};
use crate::ir::{ExampleValue, Number, Op, ParamType, Role};

/// Formats the first example of `op.methods[method_index]` as a Rust code block.
pub fn format_method_example(op: &Op, method_index: usize) -> Option<String> {
    let example = op.examples.iter().find(|example| example.method == Some(method_index))?;
    let method = &op.methods[method_index];

    let (mut lines, mut arguments, mut receiver) = (Vec::new(), Vec::new(), None);
    for (&arg, value) in op.args.iter().zip(&example.args).filter(|(arg, _)| method.get_fixed(**arg).is_none()) {
        match (op.decls.binding(arg), op.decls.param_type(arg)) {
            (Some(binding), _) if binding.role == Role::Counts => {}
            (Some(binding), _) if binding.accepts_scalar && value.shape.is_empty() && receiver.is_some() => {
                arguments.push(format_scalar(value.numbers[0]));
            }
            (Some(binding), _) => {
                lines.push(format!("let {} = {};", binding.name, format_tensor(value, example.dtype(binding.dtype))));
                arguments.extend(receiver.is_some().then(|| format!("&{}", binding.name)));
                receiver.get_or_insert(&binding.name);
            }
            (_, Some(ParamType::DType(var))) => arguments.push(format_dtype(example.dtypes[var])),
            (_, Some(ParamType::Scalar(_))) => arguments.push(format_scalar(value.numbers[0])),
            (_, ty) => arguments.extend(ty.map(|ty| examples::format_param(value, ty))),
        }
    }
    arguments.extend(receiver.is_none().then(|| "&device".into()));

    let results: Vec<_> = op.decls.with_role(Role::Out).chain(op.decls.with_role(Role::InOut)).collect();
    let names: Vec<_> =
        results.iter().map(|binding| if binding.role == Role::Out { binding.name.as_str() } else { "out" }).collect();
    let pattern = if names.len() == 1 { names.concat() } else { format!("({})", names.join(", ")) };
    let call_prefix = receiver.map_or("Tensor::".into(), |name| format!("{name}."));
    lines.push(format!("let {pattern} = {call_prefix}{}({})?;", method.name, arguments.join(", ")));
    for ((name, binding), value) in names.iter().zip(results).zip(&example.outputs) {
        lines.push(match example.dtype(binding.dtype) {
            float if float.kind == Kind::Float => {
                format!("testing::assert_close(&{name}, &{})?;", format_tensor(value, float))
            }
            exact => format!("assert_eq!({name}.to_vec::<{}>()?, [{}]);", exact.name, format_elements(value, exact)),
        });
    }
    Some(format!(
        "```\n# use opsmith::*;\n# let device = Device::auto()?;\n{}\n# Ok::<(), Error>(())\n```",
        lines.join("\n")
    ))
}

fn format_scalar(number: Number) -> String {
    let needs_suffix = matches!(number, Number::Int(int) if i32::try_from(int).is_err());
    examples::format_literal(number) + if needs_suffix { "_i64" } else { "" }
}

/// Rust has no literals for floats narrower than `f32`, so such a tensor is created with a cast.
fn format_tensor(value: &ExampleValue, dtype: DType) -> String {
    let literal_dtype = if dtype.kind == Kind::Float { dtype.to_compute_dtype() } else { dtype };
    let cast = if literal_dtype == dtype { String::new() } else { format!(".cast({})?", format_dtype(dtype)) };
    format!(
        "Tensor::from_slice::<{}>(&[{}], &{:?}, &device)?{cast}",
        literal_dtype.name,
        format_elements(value, literal_dtype),
        value.shape
    )
}

fn format_elements(value: &ExampleValue, dtype: DType) -> String {
    let format_element = |&number: &Number| match (number, dtype.kind) {
        (Number::Int(int), Kind::Float) => format!("{int}.0"),
        (Number::Int(int), Kind::Bool) => (int != 0).to_string(),
        _ if dtype == dtype::F32 => examples::format_literal(number).replace("f64", "f32"),
        _ => examples::format_literal(number),
    };
    value.numbers.iter().map(format_element).collect::<Vec<_>>().join(", ")
}
