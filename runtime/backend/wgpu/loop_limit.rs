//! Detects that Mesa's software driver has ended loops early.
//!
//! The driver allows each thread 65,535 loop iterations in total. After that it runs every loop only once, without an
//! error. To detect this, each entry point is followed by a probe loop of two iterations, which writes to the launch's
//! error slot if it ran only one.

use wgpu::naga::{Expression, Function, Module, Span, Statement, TypeInner, front};

use super::errors::CallError;
use opsmith_abi::error_buffer::{BUFFER_BYTES, LOOP_LIMIT_CODE, SLOT_WORDS};

const PROBE_FUNCTION_NAME: &str = "opsmith_probe_loop_limit";

/// Parses `source` and appends a call to the probe to every entry point. The error buffer is at `binding`, which
/// `source` may also declare.
pub fn add_probe(source: &str, binding: u32) -> Result<Module, CallError> {
    // The bound comes from the buffer's length, so that no compiler can unroll the loop.
    let probe = format!(
        "@group(0) @binding({binding}) var<storage, read_write> opsmith_errors: array<atomic<u32>>;
        fn {PROBE_FUNCTION_NAME}(slot: u32) {{
            var iterations = 0u;
            loop {{
                iterations++;
                continuing {{ break if iterations >= arrayLength(&opsmith_errors) / {}u; }}
            }}
            if iterations < 2u {{ atomicMax(&opsmith_errors[{SLOT_WORDS}u * slot], {LOOP_LIMIT_CODE}u); }}
        }}",
        BUFFER_BYTES / 8
    );
    let mut module = front::wgsl::parse_str(&format!("{source}\n{probe}"))
        .map_err(|error| CallError::Internal(error.message().to_owned()))?;
    let find_global = |binding_index: u32| {
        let mut globals = module.global_variables.iter();
        globals
            .find(|(_, global)| global.binding.is_some_and(|resource| resource.binding == binding_index))
            .map(|(handle, _)| handle)
    };
    let probe = module.functions.fetch_if(|function| function.name.as_deref() == Some(PROBE_FUNCTION_NAME));
    let (Some(params), Some(errors), Some(probe)) = (find_global(0), find_global(binding), probe) else {
        return Err(CallError::Internal("the shader declares no params at binding 0".into()));
    };
    // An entry point may use only one variable per binding, so the probe uses the shader's declaration if there is one.
    for (_, expression) in module.functions[probe].expressions.iter_mut() {
        if let Expression::GlobalVariable(global) = expression {
            *global = errors;
        }
    }

    for entry in &mut module.entry_points {
        let (name, arguments) = (entry.function.name.clone(), entry.function.arguments.clone());
        let mut body = std::mem::replace(&mut entry.function, Function { name, arguments, ..Function::default() });
        body.arguments.iter_mut().for_each(|argument| argument.binding = None);
        let body = module.functions.append(body, Span::UNDEFINED);

        let wrapper = &mut entry.function;
        let mut append_expression = |expression| wrapper.expressions.append(expression, Span::UNDEFINED);
        let arguments =
            (0..wrapper.arguments.len() as u32).map(|index| append_expression(Expression::FunctionArgument(index)));
        let arguments = arguments.collect();
        // The error slot index is the first scalar of the params.
        let (mut pointer, mut ty) =
            (append_expression(Expression::GlobalVariable(params)), module.global_variables[params].ty);
        let first_emitted = pointer.index() + 1;
        while let TypeInner::Struct { members, .. } = &module.types[ty].inner {
            (pointer, ty) = (append_expression(Expression::AccessIndex { base: pointer, index: 0 }), members[0].ty);
        }
        let slot = append_expression(Expression::Load { pointer });
        wrapper.body.extend_block(
            vec![
                Statement::Call { function: body, arguments, result: None },
                Statement::Emit(wrapper.expressions.range_from(first_emitted)),
                Statement::Call { function: probe, arguments: vec![slot], result: None },
            ]
            .into(),
        );
    }
    Ok(module)
}
