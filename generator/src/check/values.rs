//! Converts the TOML values of examples and fixed arguments, and checks them against param types.

use toml::Value;

use crate::ir::{ExampleValue, Number, ParamType};

/// Flattens a number, a boolean or nested arrays of them. Returns `None` for other values and for ragged arrays.
pub fn flatten_value(value: &Value) -> Option<ExampleValue> {
    let number = match value {
        Value::Boolean(flag) => Number::Bool(*flag),
        Value::Integer(int) => Number::Int(*int),
        Value::Float(float) => Number::Float(*float),
        Value::Array(items) => {
            let rows: Vec<_> = items.iter().map(flatten_value).collect::<Option<_>>()?;
            let row_shape = rows.first().map(|row| row.shape.clone()).unwrap_or_default();
            return rows.iter().all(|row| row.shape == row_shape).then(|| ExampleValue {
                shape: [rows.len()].into_iter().chain(row_shape.iter().copied()).collect(),
                numbers: rows.iter().flat_map(|row| row.numbers.iter().copied()).collect(),
            });
        }
        _ => return None,
    };
    Some(ExampleValue { shape: Vec::new(), numbers: vec![number] })
}

pub fn is_valid_param_value(value: &ExampleValue, ty: ParamType) -> bool {
    let are_integers_in = |min: i64, max: i64| {
        value.numbers.iter().all(|number| matches!(number, Number::Int(int) if (min..=max).contains(int)))
    };
    let are_u32 = are_integers_in(0, u32::MAX.into());
    match (ty, value.shape.as_slice()) {
        (ParamType::U32, []) | (ParamType::Vec4, [4]) | (ParamType::Shape, [_]) => are_u32,
        (ParamType::Array(len), &[row_count, 4]) => row_count == len as usize && are_u32,
        (ParamType::I32 | ParamType::Dim, []) => are_integers_in(i32::MIN.into(), i32::MAX.into()),
        (ParamType::U64, []) => are_integers_in(0, i64::MAX),
        (ParamType::Bool, []) => matches!(value.numbers[0], Number::Bool(_)),
        (ParamType::F32, []) => match value.numbers[0] {
            Number::Float(float) => float.is_finite() == (float as f32).is_finite(),
            Number::Int(_) => true,
            Number::Bool(_) => false,
        },
        (ParamType::Scalar(_), []) => true,
        _ => false,
    }
}

/// The error message for a value that [`is_valid_param_value`] rejects.
pub fn format_param_error(name: &str, ty: ParamType) -> String {
    let expected = match ty {
        ParamType::U32 => "an integer in the range of `u32`",
        ParamType::I32 | ParamType::Dim => "an integer in the range of `i32`",
        ParamType::U64 => "a non-negative integer",
        ParamType::F32 => "a number in the range of `f32`",
        ParamType::Bool => "`true` or `false`",
        ParamType::Vec4 => "an array of 4 `u32` values",
        ParamType::Array(len) => &format!("an array of {len} arrays of 4 `u32` values"),
        ParamType::Scalar(_) => "a number or a boolean",
        ParamType::Shape => "an array of `u32` values",
        ParamType::DType(_) => "a dtype",
    };
    format!("invalid value for the param `{name}`: expected {expected}")
}
