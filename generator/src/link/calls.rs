//! Writes the call of a hook. Each argument is the expression under which the skeleton's templates hold its value.

use opsmith_abi::skeletons::IndexMapping;

use crate::ir::{Arg, AxisRule, Binding, DTypeRef, Hook, HookArg, Op, ParamType, Role, Variant};

/// The raw bits of the `scalar` param with index `param`.
pub fn format_scalar_bits(op: &Op, variant: &Variant, param: usize, dtype: DTypeRef) -> String {
    let field = op.get_field_name(&op.decls.params[param].name);
    format!("params.{field}{}", if variant.dtype(dtype).width == 8 { "" } else { ".x" })
}

pub fn format_call(op: &Op, variant: &Variant, hook: &Hook) -> String {
    let arguments: Vec<_> = hook.args.iter().map(|&arg| format_argument(op, variant, arg)).collect();
    format!("{}({})", hook.name, arguments.join(", "))
}

fn format_argument(op: &Op, variant: &Variant, arg: HookArg) -> String {
    let format_per_axis = |format_component: fn(usize) -> String| match op.axes.len() {
        1 => format_component(0),
        count => format!("vec{count}u({})", (0..count).map(format_component).collect::<Vec<_>>().join(", ")),
    };
    let has_segments = op.descriptor.axes == AxisRule::ExactlyOne;
    match arg {
        HookArg::Named(Arg::Tensor(index)) => match &op.decls.bindings[index] {
            Binding { role: Role::Source, .. } => "source_value".into(),
            Binding { name, mapping: IndexMapping::Tuples, .. } => {
                format!("{name}_load(element.{name} + axis * params.lookup.tuple_stride)")
            }
            Binding { name, .. } => format!("element.{name}"),
        },
        HookArg::Named(Arg::Param(index)) => match op.decls.params[index].ty {
            ParamType::Scalar(dtype) => {
                format!("{}_decode({})", op.decls.dtype_alias(dtype), format_scalar_bits(op, variant, index, dtype))
            }
            ParamType::Bool => format!("params.{} != 0u", op.get_field_name(&op.decls.params[index].name)),
            _ => format!("params.{}", op.get_field_name(&op.decls.params[index].name)),
        },
        HookArg::Named(Arg::Number(number)) => format!("{number}u"),
        HookArg::At if has_segments => "at".into(),
        HookArg::At => format_per_axis(|axis| format!("element.at{axis}")),
        HookArg::Size if has_segments => "params.segments.len".into(),
        HookArg::Size => format_per_axis(|axis| format!("params.lookup.axes[{axis}].size")),
        HookArg::Position if op.descriptor.has_iteration_space => "element.position".into(),
        HookArg::Position => "position".into(),
        HookArg::Total => "total".into(),
        HookArg::Current => "current".into(),
        HookArg::Update => "update".into(),
    }
}
