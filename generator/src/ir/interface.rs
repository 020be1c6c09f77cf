//! An op's side of the contract with the runtime: its buffers, its params fields and the operands of its cursor.

use opsmith_abi::iteration::{Operand, OperandSet};
use opsmith_abi::skeletons::{BindingKind, ScratchBuffer, custom};
use opsmith_abi::{BUFFER_ARGUMENT_BYTES, MAX_PARAMS_BYTES, Target};

use super::{AxisRule, Binding, Declarations, Descriptor, Hook, HookArg, Op, ParamType, Role};

pub const ERROR_BUFFER_NAME: &str = "errors";

/// One storage buffer of a launch, or a `list` of them.
pub struct Buffer<'a> {
    pub name: &'a str,
    /// The number of its first binding.
    pub binding: u32,
    pub list: Option<u32>,
    pub is_read_only: bool,
    pub owner: BufferOwner<'a>,
}

pub enum BufferOwner<'a> {
    Spec(&'a Binding),
    Skeleton(&'static ScratchBuffer),
    ErrorBuffer,
}

/// A field of the params struct, after the skeleton's header.
pub struct ParamsField<'a> {
    pub name: String,
    pub ty: ParamType,
    pub source: FieldSource<'a>,
}

/// Where a launcher gets the value of a [`ParamsField`].
pub enum FieldSource<'a> {
    /// The scalar that a caller passed for this input.
    Scalar(&'a Binding),
    /// The param with this name.
    Param(&'a str),
    /// The runtime writes the length of each buffer.
    Lengths,
}

impl Role {
    pub fn binding_kind(self) -> BindingKind {
        match self {
            Self::Source | Self::InOut => BindingKind::Indexed,
            Self::In => BindingKind::Input,
            Self::Out | Self::Atomic | Self::Counts => BindingKind::Output,
        }
    }
}

impl Op {
    /// The storage buffers, in the order of their bindings.
    pub fn buffers(&self, target: Target) -> Vec<Buffer<'_>> {
        let declared = self.decls.bindings.iter().map(|binding| {
            let list = binding.list.map(|list| list.for_target(target));
            (binding.name.as_str(), list, binding.role.is_read_only(), BufferOwner::Spec(binding))
        });
        let scratch = self.descriptor.abi.scratch_buffers.iter();
        let scratch = scratch.map(|buffer| (buffer.name, None, !buffer.is_writable, BufferOwner::Skeleton(buffer)));
        let errors =
            self.has_error_buffer(target).then_some((ERROR_BUFFER_NAME, None, false, BufferOwner::ErrorBuffer));

        let mut next_binding = 1;
        let buffers = declared.chain(scratch).chain(errors).map(|(name, list, is_read_only, owner)| {
            let binding = next_binding;
            // On CUDA a list is one table of pointers.
            next_binding += list.filter(|_| target != Target::Cuda).unwrap_or(1);
            Buffer { name, binding, list, is_read_only, owner }
        });
        buffers.collect()
    }

    /// The number of buffers that the spec declares, with each list at its full length.
    fn count_declared_buffers(&self, target: Target) -> u32 {
        self.decls.bindings.iter().map(|binding| binding.list.map_or(1, |list| list.for_target(target))).sum()
    }

    /// The number of `vec4u` in which a `custom` kernel gets the lengths of its buffers, for its bounds checks. `None` if
    /// they would not fit the params.
    pub fn count_length_vectors(&self) -> Option<u32> {
        let buffer_count = Target::ALL.map(|target| self.count_declared_buffers(target)).into_iter().max()?;
        let param_vectors =
            self.decls.params.iter().map(|param| if let ParamType::Array(len) = param.ty { len } else { 1 });
        // The header takes one vector, and the error buffer is one more buffer.
        let params_bytes = 16 * (1 + param_vectors.sum::<u32>() + buffer_count.div_ceil(4)) as usize;
        let fits = params_bytes + BUFFER_ARGUMENT_BYTES * (buffer_count as usize + 1) <= MAX_PARAMS_BYTES;
        (self.descriptor.is_custom() && fits).then_some(buffer_count.div_ceil(4))
    }

    /// Whether the skeleton can report an index that is out of bounds, or a failed `ensure`.
    pub fn reports_errors(&self) -> bool {
        self.error_message.is_some() || (self.index_hook().is_some() && self.fill.is_none())
    }

    pub fn has_error_buffer(&self, target: Target) -> bool {
        let can_bind = self.count_declared_buffers(target) < target.limits().buffers;
        self.reports_errors() || (self.count_length_vectors().is_some() && can_bind)
    }

    pub fn list_params_fields(&self) -> Vec<ParamsField<'_>> {
        let scalars = self.decls.bindings.iter().filter(|binding| binding.accepts_scalar).map(|binding| ParamsField {
            name: self.get_scalar_field_name(binding),
            ty: ParamType::Scalar(binding.dtype),
            source: FieldSource::Scalar(binding),
        });
        let params = self.decls.params.iter().filter(|param| param.ty.wgsl_type().is_some()).map(|param| ParamsField {
            name: self.get_field_name(&param.name),
            ty: param.ty,
            source: FieldSource::Param(&param.name),
        });
        let lengths = self.count_length_vectors().map(|len| ParamsField {
            name: custom::LENGTHS_FIELD.into(),
            ty: ParamType::Array(len),
            source: FieldSource::Lengths,
        });
        scalars.chain(params).chain(lengths).collect()
    }

    /// The params field for `name`. If the header has that name, it gets an underscore, in which no spec's name ends.
    pub fn get_field_name(&self, name: &str) -> String {
        let is_taken = self.descriptor.abi.header.fields.iter().any(|field| field.name == name);
        if is_taken { format!("{name}_") } else { name.to_owned() }
    }

    pub fn get_scalar_field_name(&self, binding: &Binding) -> String {
        self.get_field_name(&format!("{}_scalar", binding.name))
    }

    /// The operands of the cursor, if the skeleton has an iteration space.
    pub fn operand_set(&self) -> Option<OperandSet> {
        compute_operand_set(self.descriptor, &self.decls, self.axes.len(), &self.hooks)
    }

    /// Each operand of the cursor, with the name of its field.
    pub fn list_operands(&self) -> Vec<(Operand, String)> {
        let get_name = |operand: Operand| match operand {
            Operand::Indexed => Some(self.indexed()?.name.clone()),
            Operand::Input(index) => Some(self.decls.with_role(Role::In).nth(index)?.name.clone()),
            Operand::Coordinate(axis) => Some(format!("at{axis}")),
            Operand::Position => Some("position".into()),
        };
        let operands = self.operand_set().into_iter().flat_map(OperandSet::iter);
        operands.filter_map(|operand| Some((operand, get_name(operand)?))).collect()
    }

    pub fn uses_coordinates(&self) -> bool {
        self.operand_set().is_some_and(|operands| operands.coordinate_count > 0)
    }
}

/// Computes [`Op::operand_set`] from the parts of an op, so that `check` can limit the operand count.
pub fn compute_operand_set(
    descriptor: &Descriptor,
    decls: &Declarations,
    axis_count: usize,
    hooks: &[Hook],
) -> Option<OperandSet> {
    let is_used = |arg: HookArg| hooks.iter().any(|hook| hook.args.contains(&arg));
    let uses_coordinates = is_used(HookArg::At) && descriptor.axes != AxisRule::ExactlyOne;
    let mut operands = OperandSet {
        has_indexed: decls.find_indexed().is_some(),
        input_count: decls.with_role(Role::In).count(),
        coordinate_count: if uses_coordinates { axis_count } else { 0 },
        has_position: is_used(HookArg::Position),
    };
    // A WGSL struct cannot be empty.
    operands.has_position |= operands.iter().next().is_none();
    descriptor.has_iteration_space.then_some(operands)
}
