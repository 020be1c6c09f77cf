//! Shader reflection: reads from a validated module its entry points, and what it requires of a device.

use heck::ToUpperCamelCase;
use naga::valid::FunctionInfo;
use naga::{AddressSpace, ArraySize, Barrier, Binding, BuiltIn, Expression, Function, Handle, Module};
use naga::{Override, Scalar, ScalarKind, Statement, TypeInner};
use opsmith_abi::overrides::{SHARED_LEN, WORKGROUP_SIZE};
use opsmith_abi::{BUFFER_ARGUMENT_BYTES, Features, MAX_PARAMS_BYTES, Requirements};
use serde::Serialize;

use super::{Validated, visit_statements};
use crate::diagnostic::Diagnostic;
use crate::ir::{Op, Target};
use crate::link::LinkedSource;

/// At this size, one element for each of 256 threads still fits the portable target.
const MAX_SHARED_ELEMENT_BYTES: u32 = 64;

/// The owned form of [`opsmith_abi::ShaderInfo`].
#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct ShaderInfo {
    pub entry_points: Vec<EntryPoint>,
    pub requirements: Requirements,
    pub needs_bounds_checks: bool,
    pub has_loops: bool,
    pub has_error_buffer: bool,
}

/// The owned form of [`opsmith_abi::EntryPoint`].
#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct EntryPoint {
    pub name: String,
    pub symbol: String,
    pub workgroup_size: u32,
    pub shared_element_bytes: u32,
    pub static_shared_bytes: u32,
}

pub fn reflect(
    op: &Op,
    source: &LinkedSource,
    validated: &Validated,
    target: Target,
) -> Result<ShaderInfo, Diagnostic> {
    let Validated { module, info, .. } = validated;
    check_declarations(source, module)?;

    let mut entry_points: Vec<EntryPoint> = Vec::new();
    for index in 0..module.entry_points.len() {
        let entry_point = reflect_entry_point(op, validated, index)?;
        let (name, variant_name) = (&entry_point.name, entry_point.name.to_upper_camel_case());
        if let Some(other) = entry_points.iter().find(|other| other.name.to_upper_camel_case() == variant_name) {
            let message =
                format!("the entry point names `{}` and `{name}` differ only in case or underscores", other.name);
            return Err(Diagnostic::new(op.code.span.find(name), message));
        }
        entry_points.push(entry_point);
    }
    if entry_points.is_empty() {
        return Err(Diagnostic::new(op.code.span.clone(), "a `custom` kernel needs a `@compute` entry point"));
    }

    let entry_functions =
        module.entry_points.iter().enumerate().map(|(index, entry)| (&entry.function, info.get_entry_point(index)));
    let functions = module.functions.iter().map(|(handle, function)| (function, &info[handle])).chain(entry_functions);
    let features = functions.flat_map(|(function, info)| list_features(module, function, info));
    let requirements = Requirements {
        features: features.fold(Features::NONE, Features::with),
        threads: entry_points.iter().map(|entry| entry.workgroup_size).max().unwrap_or(0),
        workgroup_bytes: entry_points.iter().map(|entry| entry.static_shared_bytes).max().unwrap_or(0),
        buffers: op.buffers(target).iter().map(|buffer| buffer.list.unwrap_or(1)).sum(),
    };
    check_limits(op, &requirements, validated.params.size, target)?;
    Ok(ShaderInfo {
        entry_points,
        // Every supported CUDA device provides all that a kernel within the limits can require.
        requirements: if target == Target::Cuda { Requirements::default() } else { requirements },
        needs_bounds_checks: validated.needs_bounds_checks,
        has_loops: has_loops(source, module),
        has_error_buffer: op.has_error_buffer(target),
    })
}

fn reflect_entry_point(
    op: &Op,
    Validated { module, info, .. }: &Validated,
    index: usize,
) -> Result<EntryPoint, Diagnostic> {
    let entry = &module.entry_points[index];
    let reject = |message: &str| Diagnostic::new(op.code.span.find(&entry.name), message);
    let (name, size) = (&entry.name, entry.workgroup_size);
    if entry.stage != naga::ShaderStage::Compute {
        return Err(reject(&format!("the entry point `{name}` must be `@compute`")));
    }
    if size[1..] != [1, 1] {
        return Err(reject(&format!("the workgroup size of `{name}` must be one-dimensional, got {size:?}")));
    }
    if !entry.name.is_ascii() {
        return Err(reject(&format!("the entry point name `{name}` must be ASCII, as CUDA requires")));
    }

    let used_globals =
        module.global_variables.iter().filter(|(handle, _)| !info.get_entry_point(index)[*handle].is_empty());
    let (mut static_shared_bytes, mut dynamic_arrays) = (0, Vec::new());
    for (_, global) in used_globals.filter(|(_, global)| global.space == AddressSpace::WorkGroup) {
        match &module.types[global.ty].inner {
            TypeInner::Array { size: ArraySize::Pending(len), stride, .. } => dynamic_arrays.push((*len, *stride)),
            fixed => static_shared_bytes += fixed.size(module.to_ctx()).next_multiple_of(16),
        }
    }
    let is_named = |handle: Handle<Override>, name: &str| module.overrides[handle].name.as_deref() == Some(name);
    let sizes = entry.workgroup_size_overrides.map(|sizes| sizes.map(|size| Some(&module.global_expressions[size?])));
    let (workgroup_size, shared_element_bytes) = match (sizes, dynamic_arrays.as_slice()) {
        (None, []) => (entry.workgroup_size[0], 0),
        (Some([Some(&Expression::Override(size)), None, None]), &[(len, stride)])
            if is_named(size, WORKGROUP_SIZE) && is_named(len, SHARED_LEN) =>
        {
            (0, stride)
        }
        _ => {
            let message = format!(
                "an entry point with the workgroup size `{WORKGROUP_SIZE}` must use exactly one workgroup array of \
                 `{SHARED_LEN}` elements"
            );
            return Err(reject(&message).note("use both overrides or neither, and compute no other size from them"));
        }
    };
    if shared_element_bytes > MAX_SHARED_ELEMENT_BYTES {
        let message = format!(
            "the accumulator type, or the element type of the workgroup array of length `{SHARED_LEN}`, has \
             {shared_element_bytes} bytes, which exceeds the limit of {MAX_SHARED_ELEMENT_BYTES}"
        );
        return Err(Diagnostic::new(op.code.span.clone(), message));
    }
    let (name, symbol) = (entry.name.clone(), format!("{}_{}", op.name, entry.name));
    Ok(EntryPoint { name, symbol, workgroup_size, shared_element_bytes, static_shared_bytes })
}

fn has_loops(source: &LinkedSource, module: &Module) -> bool {
    let mut has_loops = false;
    let entries = module.entry_points.iter().map(|entry| &entry.function);
    for function in entries.chain(module.functions.iter().map(|(_, function)| function)) {
        if function.body.span_iter().any(|(_, &span)| source.is_spec_code(span)) {
            visit_statements(&function.body, &mut |statement| has_loops |= matches!(statement, Statement::Loop { .. }));
        }
    }
    has_loops
}

fn check_declarations(source: &LinkedSource, module: &Module) -> Result<(), Diagnostic> {
    let bound = module.global_variables.iter().filter(|(_, global)| global.binding.is_some());
    if let Some(origin) = bound.filter_map(|(handle, _)| source.origin(module.global_variables.get_span(handle))).next()
    {
        return Err(Diagnostic::new(origin, "bindings must be declared in the spec's `[bindings]`, not in WGSL"));
    }
    match module.overrides.iter().find(|(handle, _)| source.is_spec_code(module.overrides.get_span(*handle))) {
        Some((handle, _)) => {
            let message = format!(
                "the only overrides are `{WORKGROUP_SIZE}` and `{SHARED_LEN}`; use a param or a tuning constant"
            );
            Err(source.diagnostic(&[module.overrides.get_span(handle)], message))
        }
        None => Ok(()),
    }
}

fn check_limits(op: &Op, required: &Requirements, params_bytes: u32, target: Target) -> Result<(), Diagnostic> {
    let (name, limits) = (target.name(), target.limits());
    let argument_bytes = params_bytes + BUFFER_ARGUMENT_BYTES as u32 * required.buffers;
    let quantities = [
        ("threads in a workgroup", required.threads, limits.threads),
        ("bytes of workgroup memory", required.workgroup_bytes, limits.workgroup_bytes),
        ("storage buffers", required.buffers, limits.buffers),
        ("bytes of kernel arguments (params plus 16 per buffer)", argument_bytes, MAX_PARAMS_BYTES as u32),
    ];
    if let Some((quantity, actual, limit)) = quantities.into_iter().find(|(_, actual, limit)| actual > limit) {
        let message = format!("the {name} target allows {limit} {quantity}, and this kernel needs {actual}");
        return Err(Diagnostic::new(op.span.clone(), message));
    }
    let missing = required.features.without(limits.features);
    if missing != Features::NONE {
        let message = format!("this kernel needs {missing}, which the {name} target does not have");
        let note = "in a `custom` kernel, guard it with `{% if target != \"portable\" %}`, or set `portable = false`";
        return Err(Diagnostic::new(op.span.clone(), message).note(note));
    }
    Ok(())
}

/// The features that `function` uses, possibly repeated.
fn list_features(module: &Module, function: &Function, info: &FunctionInfo) -> Vec<Features> {
    let mut features = Vec::new();
    for (handle, expression) in function.expressions.iter() {
        let ty = info[handle].ty.inner_with(&module.types);
        let pointee = ty.pointer_base_type();
        features.extend(match (pointee.as_ref().map(|base| base.inner_with(&module.types)), ty.scalar()) {
            (Some(TypeInner::Atomic(Scalar { width: 8, .. })), _) => Some(Features::INT64_ATOMICS),
            (Some(TypeInner::Atomic(Scalar { kind: ScalarKind::Float, .. })), _) => Some(Features::FLOAT_ATOMICS),
            (_, Some(Scalar::F64)) => Some(Features::F64),
            (_, Some(Scalar::U64 | Scalar::I64)) => Some(Features::INT64),
            _ => None,
        });
        if matches!(expression, Expression::SubgroupBallotResult | Expression::SubgroupOperationResult { .. }) {
            features.push(Features::SUBGROUPS);
        }
    }
    for argument in &function.arguments {
        use BuiltIn::{NumSubgroups, SubgroupId, SubgroupInvocationId, SubgroupSize};
        if let Some(Binding::BuiltIn(NumSubgroups | SubgroupId | SubgroupInvocationId | SubgroupSize)) =
            argument.binding
        {
            features.push(Features::SUBGROUPS);
        }
    }
    visit_statements(&function.body, &mut |statement| {
        if matches!(statement, Statement::ControlBarrier(barrier) if barrier.contains(Barrier::SUB_GROUP)) {
            features.extend([Features::SUBGROUPS, Features::SUBGROUP_BARRIERS]);
        }
    });
    features
}
