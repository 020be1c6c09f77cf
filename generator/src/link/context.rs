//! What the WGSL templates see of a variant. A `custom` kernel's template sees it too, so its keys are part of the format.

use indexmap::IndexMap;
use opsmith_abi::iteration::Operand;
use opsmith_abi::skeletons::{IndexMapping, compact};
use opsmith_abi::{Target, error_buffer, overrides};
use serde::Serialize;

use super::calls::{format_call, format_scalar_bits};
use super::dtypes::{Conversion, DTypeContext, get_raw_type};
use super::params::ParamsContext;
use crate::dtype::Kind;
use crate::ir::{Binding, Buffer, BufferOwner, GUARD_PREFIX, Op, Representation, Role, Variant};

#[derive(Serialize)]
pub struct KernelContext {
    target: Target,
    pub vector_width: u32,
    /// By their aliases in WGSL.
    pub dtypes: IndexMap<String, DTypeContext>,
    pub tuning: IndexMap<String, u32>,
    params: ParamsContext,
    overrides: OverrideNames,
    /// Every buffer that has accessors: the spec's bindings, and a read-only scratch buffer.
    pub tensors: Vec<TensorContext>,
    /// The tensor that a `remap`, `reduce` or `scan` reads, or a `scatter` writes.
    indexed: Option<TensorContext>,
    outputs: Vec<TensorContext>,
    counts: Option<String>,
    /// The binding number of each of the skeleton's scratch buffers.
    scratch_bindings: IndexMap<&'static str, u32>,
    operands: Vec<OperandContext>,
    /// The names of the operands that are coordinates.
    coordinates: Vec<String>,
    /// The call of each hook that the spec has.
    calls: IndexMap<String, String>,
    /// The return type of each such hook.
    hook_types: IndexMap<String, String>,
    lookup: Option<LookupContext>,
    /// The alias of the destination's dtype, if the kernel may update a wider copy.
    narrow_destination: Option<String>,
    /// The raw bits that replace a source element which is out of bounds.
    fill: Option<String>,
    pub error_binding: Option<u32>,
    error_code: u32,
    error_slot_words: usize,
    /// The statement that reports a thread's error, or nothing if the kernel has no error buffer.
    report_call: &'static str,
    uses_ensure: bool,
    bounds_checks: bool,
    #[serde(skip)]
    random_stream: [u32; 2],
}

#[derive(Serialize)]
struct OverrideNames {
    workgroup_size: &'static str,
    shared_len: &'static str,
}

#[derive(Serialize)]
struct OperandContext {
    name: String,
    /// The tensor to load from at the operand's offset. Without one, hooks get the offset itself.
    tensor: Option<TensorContext>,
    /// The call of the hook that says whether an element needs this input.
    guard: Option<String>,
}

/// The hook that gives coordinates in the indexed tensor.
#[derive(Serialize)]
struct LookupContext {
    call: String,
    axis_count: usize,
    /// The alias of the dtype that it returns, unless it returns plain `u32`s.
    index_dtype: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct TensorContext {
    name: String,
    binding: u32,
    role: Role,
    /// The alias of its dtype.
    dtype: String,
    /// The size of an element, in bytes.
    width: u32,
    /// The WGSL type of an element's raw bits.
    raw: &'static str,
    /// Whether the dtype's alias is its raw bits, so that nothing needs decoding.
    is_raw: bool,
    /// The vector widths to make accessors for.
    vector_widths: Vec<u32>,
    /// If a scalar may replace it: its bit in `scalar_mask`, and the params field of that scalar.
    scalar_bit: Option<u32>,
    scalar_field: Option<String>,
    /// Whether hooks get such a scalar as `f32`, although the dtype is narrower.
    keeps_scalar_wide: bool,
    /// The index of its length in the params, or of its first tensor's for a list, if its accessors check bounds.
    length_index: Option<u32>,
    pub list: Option<u32>,
    /// Whether a list is one table of pointers, and not consecutive bindings.
    is_table: bool,
}

/// What the intrinsics see that depend on no tensor or dtype.
#[derive(Debug, Serialize)]
pub struct GeneralContext {
    target: Target,
    /// The maximum workgroup size of the kernel.
    threads: u32,
    flag_tile_len: usize,
    /// The two words that make the op's random numbers independent of those of other ops.
    random_stream: [u32; 2],
}

impl KernelContext {
    /// `binding_marker` is put before the name of each binding.
    pub fn new(op: &Op, variant: &Variant, target: Target, binding_marker: &str) -> Self {
        let buffers = op.buffers(target);
        let tensors = describe_tensors(op, variant, target, &buffers, binding_marker);
        let find_tensor = |binding: &Binding| {
            tensors.iter().find(|tensor| tensor.name.strip_prefix(binding_marker) == Some(&binding.name)).cloned()
        };
        let describe_operand = |(operand, name): (Operand, String)| {
            let Operand::Input(index) = operand else { return OperandContext { name, tensor: None, guard: None } };
            // A hook gets the indices of a tuple one at a time, so the element holds only their offset.
            let input = op.decls.with_role(Role::In).nth(index).filter(|input| input.mapping != IndexMapping::Tuples);
            OperandContext {
                guard: op.hook(&format!("{GUARD_PREFIX}{name}")).map(|hook| format_call(op, variant, hook)),
                name: format!("{binding_marker}{name}"),
                tensor: input.and_then(find_tensor),
            }
        };
        let operands = op.list_operands();
        let coordinates = operands.iter().filter(|(operand, _)| matches!(operand, Operand::Coordinate(_)));
        let error_buffer = buffers.iter().find(|buffer| matches!(buffer.owner, BufferOwner::ErrorBuffer));
        let scratch_bindings = buffers.iter().filter_map(|buffer| match buffer.owner {
            BufferOwner::Skeleton(scratch) => Some((scratch.name, buffer.binding)),
            _ => None,
        });

        Self {
            target,
            vector_width: op.get_vector_width(variant),
            dtypes: (op.list_used_dtypes())
                .map(|dtype| (op.decls.dtype_alias(dtype), DTypeContext::new(op, variant, dtype, target)))
                .collect(),
            tuning: op.tuning.iter().map(|(name, tuning)| (name.clone(), tuning.for_target(target))).collect(),
            params: ParamsContext::new(op),
            overrides: OverrideNames { workgroup_size: overrides::WORKGROUP_SIZE, shared_len: overrides::SHARED_LEN },
            indexed: op.indexed().and_then(find_tensor),
            outputs: op.decls.with_role(Role::Out).filter_map(find_tensor).collect(),
            counts: op.decls.with_role(Role::Counts).find_map(find_tensor).map(|tensor| tensor.name),
            scratch_bindings: scratch_bindings.collect(),
            coordinates: coordinates.map(|(_, name)| name.clone()).collect(),
            operands: operands.iter().cloned().map(describe_operand).collect(),
            calls: op.hooks.iter().map(|hook| (hook.name.clone(), format_call(op, variant, hook))).collect(),
            hook_types: op.hooks.iter().map(|hook| (hook.name.clone(), hook.returns.clone())).collect(),
            lookup: op.index_hook().map(|hook| LookupContext {
                call: format_call(op, variant, hook),
                axis_count: op.axes.len(),
                index_dtype: op
                    .list_used_dtypes()
                    .map(|dtype| op.decls.dtype_alias(dtype))
                    .find(|name| *name == hook.returns),
            }),
            narrow_destination: op
                .wide_destination
                .and(op.indexed())
                .map(|binding| op.decls.dtype_alias(binding.dtype)),
            fill: op.fill.zip(op.indexed()).map(|(param, source)| format_scalar_bits(op, variant, param, source.dtype)),
            error_binding: error_buffer.map(|buffer| buffer.binding),
            error_code: error_buffer::KERNEL_ERROR_CODE,
            error_slot_words: error_buffer::SLOT_WORDS,
            report_call: if error_buffer.is_some() { "report_thread_error();" } else { "" },
            uses_ensure: op.error_message.is_some(),
            bounds_checks: op.bounds_checks,
            random_stream: hash_name(&op.name),
            tensors,
        }
    }

    pub fn rename_hook_types(&mut self, rename: impl Fn(&str) -> String) {
        self.hook_types.values_mut().for_each(|ty| *ty = rename(ty));
    }

    pub fn list_conversions(&self) -> impl Iterator<Item = Conversion> {
        self.dtypes.values().flat_map(|to| self.dtypes.values().filter_map(|from| Conversion::new(from, to)))
    }

    pub fn general_context(&self) -> GeneralContext {
        GeneralContext {
            target: self.target,
            threads: self.tuning.get("threads").copied().unwrap_or(256),
            flag_tile_len: compact::TILE_LEN,
            random_stream: self.random_stream,
        }
    }
}

/// The low and high word of the 64-bit FNV-1a hash. Random results depend on it, so it must never change.
fn hash_name(name: &str) -> [u32; 2] {
    let hash = name
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    [hash as u32, (hash >> 32) as u32]
}

fn describe_tensors(
    op: &Op,
    variant: &Variant,
    target: Target,
    buffers: &[Buffer<'_>],
    binding_marker: &str,
) -> Vec<TensorContext> {
    let vector_width = op.get_vector_width(variant);
    let mut tensors: Vec<TensorContext> = Vec::new();
    for buffer in buffers {
        let (binding, role) = match (&buffer.owner, op.indexed()) {
            (&BufferOwner::Spec(binding), _) => (binding, binding.role),
            // A read-only scratch buffer holds elements of the indexed tensor.
            (BufferOwner::Skeleton(_), Some(indexed)) if buffer.is_read_only => (indexed, Role::In),
            _ => continue,
        };
        let bound = op.bound_dtype(binding);
        let (dtype, is_value) = (variant.dtype(bound), op.decls.representation(bound) == Representation::Value);
        let input_index = tensors.iter().filter(|tensor| tensor.role == Role::In).count();
        let is_narrow_float = is_value && dtype.kind == Kind::Float && dtype.width < 4;
        tensors.push(TensorContext {
            name: format!("{binding_marker}{}", buffer.name),
            binding: buffer.binding,
            role,
            dtype: op.decls.dtype_alias(bound),
            width: dtype.width,
            raw: get_raw_type(dtype),
            is_raw: !is_value,
            vector_widths: if vector_width == 4 { vec![4] } else { vec![vector_width, 4] },
            scalar_bit: binding.accepts_scalar.then_some(1 << input_index),
            scalar_field: binding.accepts_scalar.then(|| op.get_scalar_field_name(binding)),
            keeps_scalar_wide: binding.accepts_scalar && op.descriptor.has_scalar_operands && is_narrow_float,
            length_index: (op.count_length_vectors())
                .map(|_| tensors.iter().map(|tensor| tensor.list.unwrap_or(1)).sum()),
            list: buffer.list,
            is_table: buffer.list.is_some() && target == Target::Cuda,
        });
    }
    tensors
}
