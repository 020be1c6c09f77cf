//! Function signatures, and the kernel prologue that initializes an entry point's globals.

use std::collections::{HashMap, HashSet};

use naga::valid::FunctionInfo;
use naga::{
    AddressSpace, Binding, BuiltIn, Expression, Function, GlobalVariable, Handle, LocalVariable, StorageAccess,
    TypeInner,
};

use super::names::Scope;
use super::{Result, Writer, inlining, unsupported, with_span};
use crate::ir::Target;
use crate::source::word_matches;
use crate::validate::{EntryPoint, ShaderInfo};

const WARP_SIZE: u32 = 32;
const MAX_THREADS: u32 = 1024;

/// Writes the body of one function.
pub struct BodyWriter<'a> {
    pub writer: &'a Writer<'a>,
    pub function: &'a Function,
    pub info: &'a FunctionInfo,
    pub scope: Scope,
    pub arguments: Vec<String>,
    pub locals: HashMap<Handle<LocalVariable>, String>,
    pub inlining: inlining::InliningPlan,
    pub redundant_returns: HashSet<*const naga::Statement>,
    /// The name of the variable that holds each expression already evaluated.
    pub variables: HashMap<Handle<Expression>, String>,
    pub text: String,
    pub indent_level: usize,
}

impl<'a> BodyWriter<'a> {
    fn new(writer: &'a Writer<'a>, function: &'a Function, info: &'a FunctionInfo) -> Self {
        let mut scope = writer.names.file_scope.clone();
        let mut declare = |name: &Option<String>| scope.declare(name.as_deref().unwrap_or("local"));
        let arguments = function.arguments.iter().map(|argument| declare(&argument.name)).collect();
        let locals = function.local_variables.iter().map(|(handle, local)| (handle, declare(&local.name))).collect();
        let inlining = inlining::plan_inlining(writer, function, info);
        let mut redundant_returns = HashSet::new();
        inlining::collect_redundant_returns(&function.body, &mut redundant_returns);
        Self {
            writer,
            function,
            info,
            scope,
            arguments,
            locals,
            inlining,
            redundant_returns,
            variables: HashMap::new(),
            text: String::new(),
            indent_level: 1,
        }
    }

    pub fn write_line(&mut self, line: impl AsRef<str>) {
        self.text.extend(std::iter::repeat_n("    ", self.indent_level).chain([line.as_ref(), "\n"]));
    }

    fn finish(mut self) -> Result<String> {
        let mut declarations = Vec::new();
        for (handle, local) in self.function.local_variables.iter() {
            let ty = with_span(self.function.local_variables.get_span(handle), self.writer.format_type(local.ty))?;
            let initializer = local.init.map(|init| self.format_expression(init)).transpose()?;
            declarations.push((ty, self.locals[&handle].clone(), initializer));
        }
        let mut prologue = std::mem::take(&mut self.text);
        self.write_block(&self.function.body, None)?;
        for (ty, name, initializer) in declarations {
            match find_first_assignment(&self.text, &name).filter(|_| initializer.is_none()) {
                Some(offset) => self.text.insert_str(offset, &format!("{ty} ")),
                None => prologue += &format!("    {ty} {name} = {};\n", initializer.as_deref().unwrap_or("{}")),
            }
        }
        Ok(prologue + &self.text)
    }
}

/// Returns the offset of the first use of `name` in `body`, if that is a top-level assignment that does not read it.
fn find_first_assignment(body: &str, name: &str) -> Option<usize> {
    let offset = word_matches(body, name).next()?;
    let start = body[..offset].rfind('\n').map_or(0, |end| end + 1);
    let value = body[start..].lines().next()?.strip_prefix(&format!("    {name} = "))?;
    word_matches(value, name).next().is_none().then_some(offset)
}

impl Writer<'_> {
    pub(super) fn format_function(&self, handle: Handle<Function>) -> Result<String> {
        let (function, info) = (&self.module.functions[handle], &self.info[handle]);
        let body = BodyWriter::new(self, function, info);
        let cuda_body = self.get_cuda_body(handle);

        let mut parameters = Vec::new();
        for (global, variable) in self.list_passed_globals(info) {
            parameters.push(format!("{} {}", self.format_global_type(variable)?, self.names.get_global(global)));
        }
        for (argument, renamed) in function.arguments.iter().zip(&body.arguments) {
            let name = argument.name.as_ref().filter(|_| cuda_body.is_some()).unwrap_or(renamed);
            parameters.push(format!("{} {name}", self.format_type(argument.ty)?));
        }
        let result = function.result.as_ref().map_or(Ok("void".into()), |result| self.format_type(result.ty))?;
        let text = match cuda_body {
            Some(lines) => lines
                .iter()
                .map(|line| format!("{}{line}\n", if line.starts_with('#') { "" } else { "    " }))
                .collect(),
            None => body.finish()?,
        };
        Ok(format!(
            "{} {{\n{text}}}",
            format_signature(&format!("INLINE {result} {}", self.names.get_function(handle)), &parameters)
        ))
    }

    fn format_global_type(&self, global: &GlobalVariable) -> Result<String> {
        let ty = self.format_type(global.ty)?;
        Ok(match global.space {
            AddressSpace::Uniform => format!("const {ty}&"),
            AddressSpace::Private => format!("{ty}&"),
            AddressSpace::Storage { access: StorageAccess::LOAD } => ty.replacen("slice<", "slice<const ", 1),
            AddressSpace::Storage { .. } | AddressSpace::WorkGroup => ty,
            _ => return unsupported("this address space"),
        })
    }

    pub(super) fn format_entry_point(&self, index: usize, entry: &EntryPoint) -> Result<String> {
        let (function, info) = (&self.module.entry_points[index].function, self.info.get_entry_point(index));
        let mut body = BodyWriter::new(self, function, info);
        let parameters = self.build_kernel_parameters(&mut body.scope);
        body.write_line("wait_for_prior_grid();");

        for (handle, global) in self.list_passed_globals(info) {
            let name = self.names.get_global(handle);
            let value = match (global.space, &global.binding) {
                (AddressSpace::Uniform, _) => continue,
                (AddressSpace::Private, _) => {
                    let initializer = global.init.map_or(Ok("{}".into()), |init| self.format_constant(init))?;
                    body.write_line(format!("{} {name} = {initializer};", self.format_type(global.ty)?));
                    continue;
                }
                (_, Some(binding)) => format!("{0}, {0}_size", parameters[binding.binding as usize].name),
                (_, None) => "get_dynamic_shared(), get_dynamic_shared_size()".into(),
            };
            body.write_line(format!("const {} {name}({value});", self.format_global_type(global)?));
        }
        let workgroup_globals =
            self.list_used_globals(info).filter(|(_, global)| global.space == AddressSpace::WorkGroup);
        for (handle, global) in workgroup_globals {
            let name = self.names.get_global(handle);
            body.write_line(match self.is_static_shared(global) {
                true => format!("zero_if_checked(&{name}, sizeof({name}));"),
                false => format!("zero_if_checked({name}.data, {name}.size);"),
            });
        }
        for (index, argument) in function.arguments.iter().enumerate() {
            let value = format_builtin(argument.binding.as_ref())?;
            body.write_line(format!("const {} {} = {value};", self.format_type(argument.ty)?, body.arguments[index]));
        }

        let text = body.finish()?;
        let resident = self
            .op
            .tuning
            .iter()
            .find(|(name, _)| name == "resident")
            .map(|(_, tuning)| tuning.for_target(Target::Cuda));
        let launch_bounds = match (entry.workgroup_size, resident) {
            // A kernel that works along one axis keeps many elements in registers, so its occupancy is not forced.
            (0, None) if self.op.descriptor.is_register_bound => MAX_THREADS.to_string(),
            (0, None) => format!("{MAX_THREADS}, MIN_BLOCKS_PER_SM"),
            (0, Some(resident)) => format!("{MAX_THREADS}, {resident}"),
            (threads, None) => threads.to_string(),
            (threads, Some(resident)) => format!("{threads}, {resident}"),
        };
        let prefix = format!("extern \"C\" __global__ void __launch_bounds__({launch_bounds}) {}", entry.symbol);
        let declarations: Vec<_> = parameters.into_iter().map(|parameter| parameter.declaration).collect();
        Ok(format!("{} {{\n{text}}}", format_signature(&prefix, &declarations)))
    }

    /// Returns one parameter per binding number, whether or not the entry point uses the binding.
    fn build_kernel_parameters(&self, scope: &mut Scope) -> Vec<KernelParameter> {
        let pass_by_value = |ty: &str, name: &str| KernelParameter {
            name: name.to_owned(),
            declaration: format!("const __grid_constant__ {ty} {name}"),
        };
        let mut pass_buffer = |name: &str, is_read_only: bool| {
            let name = scope.declare(&format!("{name}_buffer"));
            scope.declare(&format!("{name}_size"));
            // `__restrict__` would let the compiler move loads above `wait_for_prior_grid`.
            let pointer = if is_read_only { "const void*" } else { "void*" };
            KernelParameter { declaration: format!("{pointer} {name}, u64 {name}_size"), name }
        };
        let buffers = self.op.buffers(Target::Cuda).into_iter().map(|buffer| match buffer.list {
            Some(len) => pass_by_value(&format!("array<vec4u, {len}>"), &format!("{}_table", buffer.name)),
            None => pass_buffer(buffer.name, buffer.is_read_only),
        });
        std::iter::once(pass_by_value("Params", "params")).chain(buffers).collect()
    }

    /// The `_sync` intrinsics are called with a mask of all 32 lanes, so partial warps are not supported.
    pub(super) fn check_full_warps(&self, shader_info: &ShaderInfo) -> Result<()> {
        let is_collective = |expression: &Expression| {
            matches!(expression, Expression::SubgroupBallotResult | Expression::SubgroupOperationResult { .. })
        };
        let entries = self.module.entry_points.iter().map(|entry| &entry.function);
        let functions = entries.chain(self.module.functions.iter().map(|(_, function)| function));
        let mut expressions =
            functions.flat_map(|function| function.expressions.iter().map(move |expression| (function, expression)));
        match expressions.find(|(_, (_, expression))| is_collective(expression)) {
            Some((function, (handle, _)))
                if shader_info.entry_points.iter().any(|entry| entry.workgroup_size % WARP_SIZE != 0) =>
            {
                with_span(
                    function.expressions.get_span(handle),
                    unsupported(format!(
                        "a subgroup operation in a workgroup whose size is not a multiple of {WARP_SIZE}"
                    )),
                )
            }
            _ => Ok(()),
        }
    }
}

struct KernelParameter {
    name: String,
    declaration: String,
}

fn format_signature(prefix: &str, parameters: &[String]) -> String {
    let one_line = format!("{prefix}({})", parameters.join(", "));
    if one_line.len() <= 118 { one_line } else { format!("{prefix}(\n    {}\n)", parameters.join(",\n    ")) }
}

fn format_builtin(binding: Option<&Binding>) -> Result<&'static str> {
    let Some(Binding::BuiltIn(builtin)) = binding else { return unsupported("a struct of built-in values") };
    Ok(match builtin {
        BuiltIn::LocalInvocationIndex => "threadIdx.x",
        BuiltIn::LocalInvocationId => "{threadIdx.x, 0u, 0u}",
        BuiltIn::GlobalInvocationId => "{blockIdx.x * blockDim.x + threadIdx.x, 0u, 0u}",
        BuiltIn::WorkGroupId => "{blockIdx.x, 0u, 0u}",
        BuiltIn::NumWorkGroups => "{gridDim.x, 1u, 1u}",
        BuiltIn::SubgroupSize => "32u",
        BuiltIn::SubgroupInvocationId => "threadIdx.x % 32u",
        BuiltIn::SubgroupId => "threadIdx.x / 32u",
        BuiltIn::NumSubgroups => "(blockDim.x + 31u) / 32u",
        _ => return unsupported("this built-in value"),
    })
}

impl BodyWriter<'_> {
    pub fn get_type(&self, handle: Handle<Expression>) -> &TypeInner {
        self.info[handle].ty.inner_with(&self.writer.module.types)
    }

    pub fn format_type_of(&self, handle: Handle<Expression>) -> Result<String> {
        match self.info[handle].ty.handle() {
            Some(ty) => self.writer.format_type(ty),
            None => self.writer.format_type_inner(self.get_type(handle)),
        }
    }
}
