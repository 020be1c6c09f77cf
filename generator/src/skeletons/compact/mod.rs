//! `compact`: writes the elements that `keep` selects, or their coordinates.

use opsmith_abi::skeletons::compact::{Entry, SKELETON};
use opsmith_abi::{Target, VECTOR_BYTES};

use super::shared::{self, AT_LEAST_ONE};
use crate::dtype;
use crate::ir::HookInput::{At, Inputs, Position};
use crate::ir::{Arg, AxisRule, CheckInput, CodeKind, DTypeRef, Descriptor, HookArg, HookRule, Key, Location};
use crate::ir::{MethodForm, Op, Presence, Role, Selection, Variant, Violation};

super::templates! {
    FLAG_TILES = "flag_tiles.wgsl",
    FLAGS = "flags.wgsl",
    SINGLE_WORKGROUP = "single_workgroup.wgsl",
    WRITE_COORDINATES = "write_coordinates.wgsl",
    WRITE_SELECTED = "write_selected.wgsl",
    WRITE_VALUES = "write_values.wgsl",
}

pub static DESCRIPTOR: Descriptor = Descriptor {
    abi: &SKELETON,
    starter: include_str!("starter_compact.toml"),
    keys: &[Key::Methods, Key::Shape],
    roles: &[(Role::In, AT_LEAST_ONE), (Role::Out, 1..=1)],
    roles_requirement: "an `in` binding and one `out` binding",
    code: CodeKind::Hooks(&[
        HookRule::new("keep", Presence::Required, &[Inputs, At, Position]),
        HookRule::new("apply", Presence::Optional, &[Inputs, At, Position]),
    ]),
    axes: AxisRule::Optional,
    shape: shared::BROADCAST_SHAPE,
    has_iteration_space: true,
    has_scalar_operands: false,
    second_form: Some(MethodForm::FixedCapacity),
    is_register_bound: false,
    check,
    get_vector_width,
    templates: TEMPLATES,
    select_fragments,
};

fn check(input: &CheckInput) -> Option<Violation> {
    let is_i64 = input.decls.with_role(Role::Out).all(|output| output.dtype == DTypeRef::Fixed(dtype::I64));
    (input.hook("apply").is_none() && !is_i64).then_some(Violation {
        location: Location::Bindings,
        message: "without the function `apply`, the output holds coordinates and must be `i64`",
    })
}

/// Returns the elements per vector, at least four. Only the inputs of `keep` are loaded as vectors, so the result
/// depends on their largest element size.
fn get_vector_width(op: &Op, variant: &Variant) -> u32 {
    let tested_bytes = op.hook("keep").into_iter().flat_map(|keep| &keep.args).filter_map(|arg| match *arg {
        HookArg::Named(Arg::Tensor(index)) => Some(shared::get_element_bytes(op, variant, &op.decls.bindings[index])),
        _ => None,
    });
    (VECTOR_BYTES as u32 / tested_bytes.max().unwrap_or(4)).max(4)
}

fn select_fragments(op: &Op, variant: &Variant, _: Target) -> Selection {
    let mut selection = Selection::default();
    selection.add_entry_point(Entry::FlagTiles, FLAG_TILES);
    selection.add_entry_point(Entry::WriteSelected, WRITE_SELECTED);
    selection.add_entry_point(Entry::SingleWorkgroup, SINGLE_WORKGROUP);
    selection.add(FLAGS);
    selection.add(if op.hook("apply").is_some() { WRITE_VALUES } else { WRITE_COORDINATES });
    shared::add_iteration(&mut selection, op.get_vector_width(variant) as usize);
    selection
}
