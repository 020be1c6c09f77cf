//! `custom`: the spec has the whole kernel.

use opsmith_abi::skeletons::custom::SKELETON;

use super::shared::{self, ANY_COUNT};
use crate::ir::{AxisRule, CodeKind, Descriptor, Key, Role, Selection};

pub static DESCRIPTOR: Descriptor = Descriptor {
    abi: &SKELETON,
    starter: include_str!("starter_custom.toml"),
    keys: &[Key::BoundsChecks, Key::Portable],
    roles: &[(Role::In, ANY_COUNT), (Role::Out, ANY_COUNT), (Role::InOut, ANY_COUNT), (Role::Atomic, ANY_COUNT)],
    roles_requirement: "at least one `out`, `inout` or `atomic` binding",
    code: CodeKind::WholeKernel,
    axes: AxisRule::Optional,
    shape: shared::BROADCAST_SHAPE,
    has_iteration_space: false,
    has_scalar_operands: false,
    second_form: None,
    is_register_bound: false,
    check: |_| None,
    get_vector_width: shared::get_vector_width,
    templates: &[],
    select_fragments: |_, _, _| Selection::default(),
};
