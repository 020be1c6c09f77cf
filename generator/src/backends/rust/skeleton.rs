//! What the launcher template sees of an op that has a skeleton.

use serde::Serialize;

use super::examples::{self, Example};
use super::format_dtype_expression;
use super::methods::{self, Methods, format_launcher_type};
use super::table::{LauncherScope, Table};
use crate::compile::Kernel;
use crate::ir::{Arg, Binding, DTypeRef, HookArg, MethodForm, Op, ParamType, Role, Rule};
use crate::spec::Config;

/// The launcher's variable for the iteration shape. No name in a spec ends in an underscore.
const SHAPE: &str = "iteration_shape_";
const SCOPE: LauncherScope = LauncherScope { argument_prefix: "", call: "call", dtypes: "dtypes" };

#[derive(Serialize)]
pub struct Context {
    #[serde(flatten)]
    table: Table,
    #[serde(flatten)]
    methods: Methods,
    args: Vec<Argument>,
    /// The argument that is `self`.
    receiver: Option<String>,
    /// The statements that bind `device` and `call`, check the arguments, and bind `dtypes`, `program` and the shape.
    prologue: Vec<String>,
    shape: &'static str,
    axes: Vec<String>,
    /// The expression of type `Option<Input>` for the tensor that the skeleton reads by index.
    source: String,
    inputs: Vec<Input>,
    spec: SpecInfo,
    launchers: Vec<Launcher>,
    /// Whether the launcher writes to its first argument, and returns nothing.
    is_in_place: bool,
    examples: Vec<Example>,
}

#[derive(Serialize)]
struct Argument {
    name: String,
    ty: String,
}

#[derive(Serialize)]
struct Input {
    name: String,
    mapping: String,
    is_index_input: bool,
}

/// The fields of `opsmith_abi::skeletons::SpecInfo`, as Rust expressions.
#[derive(Serialize)]
struct SpecInfo {
    index_dtype_input: String,
    uses_coordinates: bool,
    uses_position: bool,
    reports_errors: bool,
    error_message: String,
    is_row_major: bool,
    outputs_coordinates: bool,
    combine: String,
    has_counts: bool,
    widens_destination: bool,
}

/// One function that launches the kernel.
#[derive(Serialize)]
struct Launcher {
    name: &'static str,
    doc: &'static str,
    /// What it takes after the spec's arguments.
    extra_parameters: &'static str,
    returns: String,
    /// The statements that run the launch `call`.
    epilogue: String,
}

impl Context {
    pub fn new(op: &Op, kernels: &[Kernel], config: &Config) -> Self {
        let entry_names: Vec<_> = op.descriptor.abi.entry_points.iter().map(|entry| entry.name).collect();
        let receiver = op.args.first().filter(|arg| matches!(arg, Arg::Tensor(_))).map(|&arg| op.decls.arg_name(arg));
        let describe_argument =
            |&arg: &Arg| Argument { name: op.decls.arg_name(arg).to_owned(), ty: format_launcher_type(op, arg) };
        Self {
            table: Table::new(op, kernels, &entry_names, &SCOPE),
            methods: Methods::new(op, config),
            args: op.args.iter().map(describe_argument).collect(),
            prologue: [emit_input_checks(op, receiver), emit_dtype_checks(op), emit_shape_checks(op)].concat(),
            receiver: receiver.map(str::to_owned),
            shape: SHAPE,
            axes: op.axes.iter().map(|&param| op.decls.params[param].name.clone()).collect(),
            source: op
                .decls
                .with_role(Role::Source)
                .next()
                .map_or("None".into(), |source| format!("Some({})", source.name)),
            inputs: list_input_indices(op).map(|index| describe_input(op, index)).collect(),
            spec: describe_spec(op),
            launchers: list_launchers(op),
            is_in_place: op.writes_in_place(),
            examples: op.examples.iter().map(|example| examples::format_example(op, example)).collect(),
        }
    }
}

fn list_launchers(op: &Op) -> Vec<Launcher> {
    let plan = format!("kernel::plan::{}::plan", op.descriptor.abi.name);
    let dtypes: String =
        op.decls.with_role(Role::Out).map(|output| format_dtype_expression(op, output.dtype, "dtypes") + ",").collect();
    let format_run = |dtypes: &str, capacity: &str| format!("unsafe {{ call.run({plan}, [{dtypes}], {capacity}) }}");
    let (returns, epilogue) = if op.writes_in_place() {
        let counts = op.decls.with_role(Role::Counts).next().map_or("None", |counts| &counts.name);
        let name = op.decls.arg_name(op.args[0]);
        ("()".into(), format!("unsafe {{ call.run_in_place({plan}, \"{name}\", destination, {counts}) }}"))
    } else {
        let convert = if op.decls.with_role(Role::Out).count() == 1 { "|[output]| output" } else { "Into::into" };
        (
            methods::format_return_type(op),
            format!("let outputs = {}; outputs.map({convert})", format_run(&dtypes, "None")),
        )
    };
    let mut launchers = vec![Launcher {
        name: "launch",
        doc: "Checks the arguments and queues the kernel. Errors name `op`.",
        extra_parameters: "",
        returns,
        epilogue,
    }];
    if op.descriptor.second_form == Some(MethodForm::FixedCapacity) {
        let run = format_run(&format!("{dtypes} opsmith::DType::I64"), "Some(capacity)");
        launchers.push(Launcher {
            name: "launch_static",
            doc: "Like [`launch`], but returns `capacity` results and the total count, without waiting for the device.",
            extra_parameters: "capacity: usize,",
            returns: format!("({}, opsmith::Tensor)", methods::format_return_type(op)),
            epilogue: format!("let outputs = {run}; outputs.map(Into::into)"),
        });
    }
    launchers
}

/// The bindings that a caller passes as tensors or scalars.
fn list_checked_inputs(op: &Op) -> impl Iterator<Item = &Binding> {
    op.decls.bindings.iter().filter(|binding| matches!(binding.role, Role::In | Role::Source | Role::InOut))
}

/// Finds the device, and checks that every tensor is on it.
fn emit_input_checks(op: &Op, receiver: Option<&str>) -> Vec<String> {
    let format_operand =
        |input: &Binding| format!("{}{}", input.name, if input.accepts_scalar { "" } else { ".into()" });
    let mut statements = Vec::from_iter(receiver.map(|receiver| {
        if op.writes_in_place() {
            format!("let destination = {receiver}; let device = &destination.device().clone();")
        } else if methods::takes_scalar_first(op) {
            let operands: Vec<_> = list_checked_inputs(op).map(format_operand).collect();
            format!("let device = kernel::find_device(op, &[{}])?;", operands.join(", "))
        } else {
            format!("let device = {receiver}.device();")
        }
    }));
    statements.push("let call = kernel::Call::new(op, device);".into());
    statements.extend(list_checked_inputs(op).map(|Binding { name, role, .. }| {
        format!("let {name} = call.input(\"{name}\", {})?;", if *role == Role::InOut { "&*destination" } else { name })
    }));
    statements
}

/// Selects the variant, and checks the dtypes of the tensors that do not choose it.
fn emit_dtype_checks(op: &Op) -> Vec<String> {
    let is_chosen = |dtype: DTypeRef| matches!(dtype, DTypeRef::Var(var) if op.decls.vars[var].derived.is_none());
    let chosen_vars = (0..op.decls.vars.len()).filter(|&var| is_chosen(DTypeRef::Var(var)));
    let dtypes: Vec<_> = chosen_vars.enumerate().map(|(axis, var)| format_chosen_dtype(op, var, axis)).collect();
    let mut statements = vec![
        format!("let dtypes: [opsmith::DType; {}] = [{}];", dtypes.len(), dtypes.join(", ")),
        "let program = call.select(&KERNEL, &dtypes)?;".into(),
    ];
    statements.extend(list_checked_inputs(op).filter(|input| !is_chosen(input.dtype)).map(|input| {
        format!("call.expect_dtype({}, {})?;", input.name, format_dtype_expression(op, input.dtype, "dtypes"))
    }));
    statements
}

/// The expression for the dtype of the variable `var`, which is axis number `axis` of the dtype matrix.
fn format_chosen_dtype(op: &Op, var: usize, axis: usize) -> String {
    if let Some(param) = op.decls.params.iter().find(|param| param.ty == ParamType::DType(var)) {
        return param.name.clone();
    }
    let inputs: Vec<_> = list_checked_inputs(op).filter(|input| input.dtype == DTypeRef::Var(var)).collect();
    let names = inputs.iter().map(|input| input.name.as_str()).collect::<Vec<_>>().join(", ");
    let is_derived_from_var = |input: &&Binding| match input.dtype {
        DTypeRef::Var(other) => op.decls.vars[other].derived.is_some_and(|(base, _)| base == var),
        DTypeRef::Fixed(_) => false,
    };
    match list_checked_inputs(op).find(is_derived_from_var) {
        Some(fallback) => format!("call.same_dtype_or(&[{names}], {})?", fallback.name),
        None if inputs.iter().all(|input| input.accepts_scalar) => {
            format!("call.same_dtype_among(&[{names}], &KERNEL.matrix[{axis}])?")
        }
        None => format!("call.same_dtype(&[{names}])?"),
    }
}

/// Resolves the `dim` params, runs the spec's checks, and computes the iteration shape.
fn emit_shape_checks(op: &Op) -> Vec<String> {
    // A `dim` param is resolved against the shape of the indexed tensor. If there is none, a param in `axes` is
    // resolved against the iteration shape, and a param that is passed to a rule against a tensor's shape.
    let dims = (0..op.decls.params.len()).filter(|&param| op.decls.params[param].ty == ParamType::Dim);
    let emit_resolve =
        |param: usize, shape: &str| format!("let {0} = call.resolve_dim({0}, {shape})?;", op.decls.params[param].name);
    let mut statements = Vec::new();
    if let Some(indexed) = op.indexed() {
        statements.extend(dims.clone().map(|param| emit_resolve(param, &format!("{}.shape()", indexed.name))));
    }
    statements.extend(op.checks.iter().map(|check| format!("{}?;", format_rule_call(op, check))));

    let inputs: Vec<_> = op.decls.with_role(Role::In).map(|input| input.name.as_str()).collect();
    let broadcast = format!("kernel::rules::broadcast(op, &[{}])", inputs.join(", "));
    let shape = op.shape.as_ref().map_or(broadcast, |rule| format_rule_call(op, rule));
    statements.push(format!("let {SHAPE} = {shape}?;"));

    let is_given = op.shape.as_ref().is_some_and(|rule| rule.is_builtin && rule.function == "given");
    let indexes_by_axes = op.descriptor.has_iteration_space && op.decls.tuples().is_none();
    if let Some(source) = op.decls.with_role(Role::Source).next().filter(|_| is_given && indexes_by_axes) {
        let axes: Vec<_> = op.axes.iter().map(|&param| op.decls.params[param].name.as_str()).collect();
        let (source, axes) = (&source.name, axes.join(", "));
        statements.push(format!("kernel::rules::matches_outside_axes(op, {source}, &{SHAPE}, &[{axes}])?;"));
    }
    if op.indexed().is_none() {
        let is_in_rule =
            |param: usize| op.checks.iter().chain(&op.shape).any(|rule| rule.args.contains(&Arg::Param(param)));
        let iteration_dims = dims.filter(|&param| op.axes.contains(&param) || !is_in_rule(param));
        statements.extend(iteration_dims.map(|param| emit_resolve(param, &format!("&{SHAPE}"))));
    }
    statements
}

fn format_rule_call(op: &Op, rule: &Rule) -> String {
    let first_tensor = rule.args.iter().chain(&op.args).find(|arg| matches!(arg, Arg::Tensor(_)));
    let dim_owner = first_tensor.filter(|_| op.indexed().is_none());
    let format_argument = |&arg: &Arg| match (arg, dim_owner) {
        (Arg::Number(number), _) => number.to_string(),
        (_, Some(&tensor)) if op.decls.param_type(arg) == Some(ParamType::Dim) => {
            format!("call.resolve_dim({}, {}.shape())?", op.decls.arg_name(arg), op.decls.arg_name(tensor))
        }
        _ => op.decls.arg_name(arg).to_owned(),
    };
    let arguments: Vec<_> = rule.args.iter().map(format_argument).collect();
    format!("{}{}(op, {})", if rule.is_builtin { "kernel::rules::" } else { "" }, rule.function, arguments.join(", "))
}

fn is_index_input(op: &Op, binding: usize) -> bool {
    op.index_hook().is_some_and(|hook| hook.args.contains(&HookArg::Named(Arg::Tensor(binding))))
}

fn list_input_indices(op: &Op) -> impl Iterator<Item = usize> {
    (0..op.decls.bindings.len()).filter(|&index| op.decls.bindings[index].role == Role::In)
}

fn describe_input(op: &Op, index: usize) -> Input {
    let Binding { name, mapping, .. } = &op.decls.bindings[index];
    Input { name: name.clone(), mapping: format!("{mapping:?}"), is_index_input: is_index_input(op, index) }
}

fn describe_spec(op: &Op) -> SpecInfo {
    let coordinate_type = op.index_hook().map(|hook| hook.returns.clone());
    let has_index_dtype = |index: usize| {
        is_index_input(op, index) && coordinate_type == Some(op.decls.dtype_alias(op.decls.bindings[index].dtype))
    };
    SpecInfo {
        index_dtype_input: format!("{:?}", list_input_indices(op).position(has_index_dtype)),
        uses_coordinates: op.uses_coordinates(),
        uses_position: op.operand_set().map_or(op.hooks_take(HookArg::Position), |operands| operands.has_position),
        reports_errors: op.reports_errors(),
        error_message: format!("{:?}", op.error_message),
        is_row_major: op.is_row_major,
        // Without a source or an `apply`, there is no value to output.
        outputs_coordinates: op.indexed().is_none() && op.hook("apply").is_none(),
        combine: format!("{:?}", op.combine),
        has_counts: op.decls.with_role(Role::Counts).next().is_some(),
        widens_destination: op.wide_destination.is_some(),
    }
}
