//! A spec's examples as Rust expressions.

use serde::Serialize;

use super::format_dtype;
use crate::dtype::DType;
use crate::ir::{self, Arg, ExampleValue, Number, Op, ParamType, Role};

#[derive(Serialize)]
pub struct Example {
    args: Vec<String>,
    outputs: Vec<String>,
}

pub fn format_example(op: &Op, example: &ir::Example) -> Example {
    let format_argument = |(&arg, value): (&Arg, &ExampleValue)| match arg {
        Arg::Tensor(index) => match &op.decls.bindings[index] {
            binding if binding.role == Role::Counts => "None".into(),
            binding if binding.role == Role::InOut => format_tensor(value, example.dtype(binding.dtype)),
            binding if binding.accepts_scalar => {
                format!("opsmith::Operand::Tensor(&{})", format_tensor(value, example.dtype(binding.dtype)))
            }
            binding => format!("&{}", format_tensor(value, example.dtype(binding.dtype))),
        },
        Arg::Param(index) => match op.decls.params[index].ty {
            ParamType::DType(var) => format_dtype(example.dtypes[var]),
            ty => format_param(value, ty),
        },
        Arg::Number(number) => number.to_string(),
    };
    let results = op.decls.with_role(Role::Out).chain(op.decls.with_role(Role::InOut));
    Example {
        args: op.args.iter().zip(&example.args).map(format_argument).collect(),
        outputs: results
            .zip(&example.outputs)
            .map(|(binding, value)| format_tensor(value, example.dtype(binding.dtype)))
            .collect(),
    }
}

fn format_tensor(value: &ExampleValue, dtype: DType) -> String {
    let scalars: Vec<_> = value.numbers.iter().map(|&number| format_scalar(number)).collect();
    format!(
        "opsmith::Tensor::from_scalars(&[{}], &{:?}, {}, device)?",
        scalars.join(", "),
        value.shape,
        format_dtype(dtype)
    )
}

pub fn format_param(value: &ExampleValue, ty: ParamType) -> String {
    let literals: Vec<_> = value.numbers.iter().map(|&number| format_literal(number)).collect();
    match ty {
        ParamType::Scalar(_) => format_scalar(value.numbers[0]),
        ParamType::F32 => match value.numbers[0] {
            Number::Int(int) => format!("{int}.0"),
            _ => literals[0].replace("f64", "f32"),
        },
        ParamType::Shape => format!("&[{}]", literals.join(", ")),
        ParamType::Vec4 => format!("[{}]", literals.join(", ")),
        ParamType::Array(_) => {
            format!("[{}]", literals.chunks(4).map(|row| format!("[{}],", row.join(", "))).collect::<String>())
        }
        _ => literals[0].clone(),
    }
}

fn format_scalar(number: Number) -> String {
    let kind = match number {
        Number::Bool(_) => "Bool",
        Number::Int(_) => "Int",
        Number::Float(_) => "Float",
    };
    format!("opsmith::Scalar::{kind}({})", format_literal(number))
}

pub fn format_literal(number: Number) -> String {
    match number {
        Number::Bool(flag) => flag.to_string(),
        Number::Int(int) => int.to_string(),
        Number::Float(float) if float.is_nan() => "f64::NAN".into(),
        Number::Float(f64::INFINITY) => "f64::INFINITY".into(),
        Number::Float(f64::NEG_INFINITY) => "f64::NEG_INFINITY".into(),
        Number::Float(float) => format!("{float:?}"),
    }
}
