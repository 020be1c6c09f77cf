//! The methods through which an op's launcher is called.

use heck::ToUpperCamelCase;
use serde::Serialize;

use super::{disable_doctests, doctest, examples, format_doc_attributes, format_param_type};
use crate::ir::{self, Arg, Binding, Fixed, HookArg, MethodForm, Op, ParamType, Role};
use crate::spec::{self, Config};

#[derive(Serialize)]
pub struct Methods {
    /// The name of the trait that declares the methods, or `None` if they are inherent.
    extension: Option<String>,
    owners: Vec<Owner>,
}

/// A type that gets methods.
#[derive(Serialize)]
struct Owner {
    ty: &'static str,
    methods: Vec<Method>,
}

#[derive(Clone, Serialize)]
struct Method {
    name: String,
    doc: String,
    parameters: Vec<String>,
    returns: String,
    launcher: &'static str,
    arguments: Vec<String>,
    /// Whether the method passes a clone of `self` as the launcher's destination, and returns the clone.
    writes_to_clone: bool,
}

impl Methods {
    pub fn new(op: &Op, config: &Config) -> Self {
        let is_inherent = config.methods == spec::Methods::Inherent;
        let (mut tensor_methods, mut scalar_methods) = (Vec::new(), Vec::new());
        for (index, declared) in op.methods.iter().enumerate() {
            let wait_phrase =
                if op.descriptor.second_form == Some(MethodForm::FixedCapacity) { "Waits" } else { "Does not wait" };
            let example = doctest::format_method_example(op, index).filter(|_| is_inherent).unwrap_or_default();
            let doc = format_doc_attributes(
                format!("{}\n\n{wait_phrase} for the device.\n\n{example}", disable_doctests(&declared.doc)).trim_end(),
            );
            let method = Method { doc, ..Method::from_declared(op, declared) };
            scalar_methods.extend(takes_scalar_first(op).then(|| method.to_scalar_method()));
            tensor_methods.extend([Some(method.clone()), method.to_second_form(op, declared)].into_iter().flatten());
        }
        let owners = [
            Owner { ty: "opsmith::Tensor", methods: tensor_methods },
            Owner { ty: "opsmith::Scalar", methods: scalar_methods },
        ];
        Self {
            extension: (!is_inherent).then(|| format!("{}Op", op.name.to_upper_camel_case())),
            owners: owners.into_iter().filter(|owner| !owner.methods.is_empty()).collect(),
        }
    }
}

impl Method {
    fn from_declared(op: &Op, declared: &ir::Method) -> Self {
        Self::new(op, declared.name.clone(), |arg| match declared.get_fixed(arg)? {
            Fixed::Receiver => Some("self".into()),
            Fixed::Value(value) => op.decls.param_type(arg).map(|ty| examples::format_param(value, ty)),
        })
    }

    /// `format_fixed` returns the expression for each argument that the caller does not pass.
    fn new(op: &Op, name: String, format_fixed: impl Fn(Arg) -> Option<String>) -> Self {
        let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
        for (index, &arg) in op.args.iter().enumerate() {
            let (name, ty) = (op.decls.arg_name(arg), format_launcher_type(op, arg));
            let (parameter, argument) = match (format_fixed(arg), op.decls.binding(arg), op.decls.param_type(arg)) {
                (Some(value), ..) => (None, value),
                (_, Some(Binding { role: Role::Counts, .. }), _) => (None, "None".into()),
                (_, Some(Binding { role: Role::InOut, .. }), _) => (Some("&self".into()), "&mut destination".into()),
                (_, Some(first), _) if index == 0 => (
                    Some("&self".into()),
                    if first.accepts_scalar { "opsmith::AsOperand::as_operand(self)" } else { "self" }.into(),
                ),
                (_, Some(Binding { accepts_scalar: true, .. }), _) => {
                    (Some(format!("{name}: impl opsmith::AsOperand")), format!("{name}.as_operand()"))
                }
                (.., Some(ParamType::Scalar(_))) => {
                    (Some(format!("{name}: impl Into<{ty}>")), format!("{name}.into()"))
                }
                _ => (Some(format!("{name}: {ty}")), name.to_owned()),
            };
            parameters.extend(parameter);
            arguments.push(argument);
        }
        if !op.args.iter().any(|arg| matches!(arg, Arg::Tensor(_))) {
            parameters.push("device: &opsmith::Device".into());
            arguments.push("device".into());
        }
        let writes_to_clone = op.writes_in_place();
        Self {
            name,
            doc: String::new(),
            parameters,
            returns: format_return_type(op),
            launcher: "launch",
            arguments,
            writes_to_clone,
        }
    }

    fn format_doc_link(&self) -> String {
        format!("[`{0}`](opsmith::Tensor::{0})", self.name)
    }

    fn to_scalar_method(&self) -> Self {
        Self {
            doc: format_doc_attributes(&format!("{}, with this scalar as the first operand.", self.format_doc_link())),
            ..self.clone()
        }
    }

    /// The skeleton's additional form of this method: in place, over all dims, or with an output of fixed capacity.
    fn to_second_form(&self, op: &Op, declared: &ir::Method) -> Option<Self> {
        let mut form = self.clone();
        let kind = op.descriptor.second_form?;
        let description = match kind {
            MethodForm::InPlace => {
                (form.parameters[0], form.arguments[0]) = ("&mut self".into(), "self".into());
                (form.returns, form.writes_to_clone) = ("()".into(), false);
                "in place. It copies the tensor first, unless the tensor [is unique](opsmith::Tensor::is_unique)."
            }
            MethodForm::FixedCapacity => {
                form.parameters.push("capacity: usize".into());
                form.arguments.push("capacity".into());
                (form.returns, form.launcher) = ("(opsmith::Tensor, opsmith::Tensor)".into(), "launch_static");
                "with a fixed output size. Returns the first `capacity` results, padded with zeros, and the total \
                 result count as an `i64` tensor."
            }
            MethodForm::AllDims => {
                let rule = op.shape.as_ref().filter(|rule| rule.is_builtin && rule.function == "reduced")?;
                let &[_, dim, keepdim] = rule.args.as_slice() else { return None };
                let needs_dims = op.checks.iter().any(|check| check.is_builtin && check.function == "rank")
                    || op.decls.params.iter().filter(|param| param.ty == ParamType::Dim).count() > 1;
                if needs_dims || declared.get_fixed(dim).is_some() {
                    return None;
                }
                let depends_on_order = op.hooks_take(HookArg::At) || op.hooks_take(HookArg::Position);
                let flattened = format!(
                    "&opsmith::kernel::flatten_for_reduction(\"{}_all\", self, {depends_on_order})?",
                    self.name
                );
                let get_argument = |arg: Arg| {
                    op.args.iter().position(|&other| other == arg).map(|index| self.arguments[index].clone())
                };
                form = Self::new(op, String::new(), |arg| match arg {
                    Arg::Tensor(_) => Some(flattened.clone()),
                    _ if arg == dim => Some("0".into()),
                    _ if arg == keepdim => Some("false".into()),
                    _ => declared.get_fixed(arg).and_then(|_| get_argument(arg)),
                });
                form.parameters.insert(0, "&self".into());
                "over all elements in row-major order, as a tensor of rank 0."
            }
        };
        let doc = format_doc_attributes(&format!(
            "[`{0}`](Self::{0}) {description} Does not wait for the device.",
            self.name
        ));
        Some(Self { name: format!("{}_{}", self.name, kind.suffix()), doc, ..form })
    }
}

pub fn takes_scalar_first(op: &Op) -> bool {
    op.args.first().and_then(|&first| op.decls.binding(first)).is_some_and(|first| first.accepts_scalar)
}

/// The Rust type of the launcher's parameter for `arg`.
pub fn format_launcher_type(op: &Op, arg: Arg) -> String {
    match op.decls.binding(arg) {
        Some(Binding { role: Role::InOut, .. }) => "&mut opsmith::Tensor".into(),
        Some(Binding { role: Role::Counts, .. }) => "Option<&mut opsmith::Tensor>".into(),
        Some(Binding { accepts_scalar: true, .. }) => "opsmith::Operand<'_>".into(),
        _ => op.decls.param_type(arg).map_or("&opsmith::Tensor".into(), format_param_type),
    }
}

pub fn format_return_type(op: &Op) -> String {
    match op.decls.with_role(Role::Out).count() {
        0 | 1 => "opsmith::Tensor".into(),
        count => format!("({})", "opsmith::Tensor,".repeat(count)),
    }
}
