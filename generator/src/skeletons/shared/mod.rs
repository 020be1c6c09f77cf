//! The templates and rules that several skeletons use.

use std::ops::RangeInclusive;

use opsmith_abi::VECTOR_BYTES;
use serde::Serialize;

use crate::ir::{Binding, CheckInput, DefaultShape, HookInput, HookRule, Location, Op, Presence, Selection, ShapeRule};
use crate::ir::{Variant, Violation};
use crate::source::word_matches;

super::templates! {
    ITERATION = "iteration.wgsl",
    LOOKUP = "lookup.wgsl",
    LOOKUP_EACH = "lookup_each.wgsl",
    LOOKUP_IDENTITY = "lookup_identity.wgsl",
    LOOKUP_SCALAR = "lookup_scalar.wgsl",
    LOOKUP_TUPLES = "lookup_tuples.wgsl",
    LOOKUP_VECTOR = "lookup_vector.wgsl",
    PARTITION = "partition.wgsl",
    REDUCTION = "reduction.wgsl",
}

pub const ANY_COUNT: RangeInclusive<usize> = 0..=usize::MAX;
pub const AT_LEAST_ONE: RangeInclusive<usize> = 1..=usize::MAX;

pub const COMBINE_ARGUMENTS: &[HookInput] = &[HookInput::Operands];
pub const COORDINATE_ARGUMENTS: &[HookInput] =
    &[HookInput::Inputs, HookInput::TupleIndex, HookInput::At, HookInput::Size, HookInput::Position];

pub const COMBINE_HOOK: HookRule = HookRule::new("combine", Presence::Required, COMBINE_ARGUMENTS);
pub const IDENTITY_HOOK: HookRule = HookRule::new("identity", Presence::Required, &[]);
pub const FINISH_HOOK: HookRule = HookRule::new("finish", Presence::Optional, &[HookInput::Size, HookInput::Total]);

pub const BROADCAST_SHAPE: ShapeRule = ShapeRule {
    default: DefaultShape::BroadcastOfInputs,
    rejected: Some((
        &["reduced"],
        "every input must broadcast to the shape; remove `shape`, or use the `reduce` skeleton for one result per row",
    )),
};

/// The size of an element of the buffer that the kernel gets for `binding`.
pub fn get_element_bytes(op: &Op, variant: &Variant, binding: &Binding) -> u32 {
    variant.dtype(op.bound_dtype(binding)).width
}

/// Enough elements for 16 bytes of the indexed tensor, or else of the widest one, and for a whole word of every tensor.
pub fn get_vector_width(op: &Op, variant: &Variant) -> u32 {
    let get_bytes = |binding: &Binding| get_element_bytes(op, variant, binding);
    let sizes = op.decls.bindings.iter().map(get_bytes);
    let widest = op.indexed().map(get_bytes).or(sizes.clone().max()).unwrap_or(4);
    (VECTOR_BYTES as u32 / widest).max(4 / sizes.min().unwrap_or(4))
}

/// Adds `locate` and the loads of single elements and of batches of `batch_len` consecutive ones.
pub fn add_iteration(selection: &mut Selection, batch_len: usize) {
    #[derive(Serialize)]
    struct Options {
        batch_len: usize,
    }
    selection.add(ITERATION).set_options(Options { batch_len });
}

/// Adds `find_offset` and `find_offsets`, in the form that suits what the spec's index hook returns.
pub fn add_lookup(selection: &mut Selection, op: &Op) {
    let templates: &[_] = match op.index_hook() {
        None => &[LOOKUP_IDENTITY, LOOKUP_EACH],
        Some(_) if op.decls.tuples().is_some() => &[LOOKUP_TUPLES],
        Some(_) if op.axes.len() > 1 => &[LOOKUP_VECTOR, LOOKUP_EACH],
        Some(_) => &[LOOKUP_SCALAR, LOOKUP_EACH],
    };
    selection.add(LOOKUP);
    for &template in templates {
        selection.add(template);
    }
}

/// Adds `get_partition`. `workgroup_size` is a WGSL expression.
pub fn add_partition(selection: &mut Selection, workgroup_size: &'static str) {
    #[derive(Serialize)]
    struct Options {
        workgroup_size: &'static str,
    }
    selection.add(PARTITION).set_options(Options { workgroup_size });
}

/// Adds the reduction of the spec's accumulator across threads and workgroups.
pub fn add_reduction(selection: &mut Selection) {
    add_partition(selection, opsmith_abi::overrides::WORKGROUP_SIZE);
    selection.add(REDUCTION);
}

/// For a skeleton that stores what `combine` returns, which therefore cannot be a struct.
pub fn check_combine_returns_element(input: &CheckInput) -> Option<Violation> {
    let declaration = format!("struct {}", input.hook("combine")?.returns);
    input.code.lines.iter().any(|line| word_matches(&line.text, &declaration).next().is_some()).then_some(Violation {
        location: Location::Hook("combine"),
        message: "`combine` must return the output's dtype; only a `reduce` or `row` can accumulate a struct",
    })
}
