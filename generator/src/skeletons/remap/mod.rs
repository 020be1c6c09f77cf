//! `remap`: reads each output element from the coordinates that `source` returns.

use opsmith_abi::skeletons::remap::{BATCH_LEN, Entry, SKELETON, VECTORS_PER_THREAD, get_innermost_axis_len};
use opsmith_abi::{Target, VECTOR_BYTES};
use serde::Serialize;

use super::shared::{self, ANY_COUNT};
use crate::ir::HookInput::{At, Inputs, Position, Size, Source};
use crate::ir::{AxisRule, CheckInput, CodeKind, DefaultShape, Descriptor, HookRule, Key, Location, Op, Presence};
use crate::ir::{Role, Selection, ShapeRule, Variant, Violation};

super::templates! {
    ELEMENTS = "elements.wgsl",
    ELEMENTS_FROM_TUPLES = "elements_from_tuples.wgsl",
    GATHER = "gather.wgsl",
    INNERMOST_AXIS = "innermost_axis.wgsl",
    ROW_VECTORS = "row_vectors.wgsl",
    SHARED_ROWS = "shared_rows.wgsl",
}

pub static DESCRIPTOR: Descriptor = Descriptor {
    abi: &SKELETON,
    starter: include_str!("starter_remap.toml"),
    keys: &[Key::Methods, Key::Shape, Key::Fill, Key::Fit],
    roles: &[(Role::Source, 1..=1), (Role::In, ANY_COUNT), (Role::Out, 1..=1)],
    roles_requirement: "an `in` binding and one `out` binding",
    code: CodeKind::Hooks(&[
        HookRule::new("source", Presence::Required, shared::COORDINATE_ARGUMENTS),
        HookRule::new("apply", Presence::Optional, &[Source, Inputs, At, Size, Position]),
    ]),
    axes: AxisRule::RequiredUnlessTuples,
    shape: ShapeRule { default: DefaultShape::Required("like(..)"), rejected: None },
    has_iteration_space: true,
    has_scalar_operands: false,
    second_form: None,
    is_register_bound: false,
    check,
    get_vector_width: shared::get_vector_width,
    templates: TEMPLATES,
    select_fragments,
};

fn check(input: &CheckInput) -> Option<Violation> {
    let changes_dtype = input.decls.find_indexed()?.dtype != input.decls.with_role(Role::Out).next()?.dtype;
    (changes_dtype && input.hook("apply").is_none()).then_some(Violation {
        location: Location::Bindings,
        message: "without the function `apply`, the output must have the dtype of the first input",
    })
}

#[derive(Serialize)]
struct InnermostAxisOptions {
    elements_per_thread: usize,
}

fn select_fragments(op: &Op, variant: &Variant, _: Target) -> Selection {
    let vector_width = op.get_vector_width(variant);
    let (copies_bits, has_tuples) = (op.hook("apply").is_none(), op.decls.tuples().is_some());
    let source_bytes = op.indexed().map(|source| shared::get_element_bytes(op, variant, source));

    let mut selection =
        Selection::with_constants(&[("BATCH_LEN", BATCH_LEN), ("VECTORS_PER_THREAD", VECTORS_PER_THREAD)]);
    selection.add(GATHER);
    selection.add_entry_point(Entry::Elements, if has_tuples && copies_bits { ELEMENTS_FROM_TUPLES } else { ELEMENTS });
    if op.uses_coordinates() {
        let elements_per_thread = get_innermost_axis_len(vector_width as usize);
        selection
            .add_entry_point(Entry::InnermostAxis, INNERMOST_AXIS)
            .set_options(InnermostAxisOptions { elements_per_thread });
    } else if op.axes.len() == 1 {
        selection.add_entry_point(Entry::SharedRows, SHARED_ROWS);
    }
    if copies_bits && source_bytes == Some(VECTOR_BYTES as u32 / vector_width) {
        selection.add_entry_point(Entry::RowVectors, ROW_VECTORS);
    }
    shared::add_lookup(&mut selection, op);
    shared::add_iteration(&mut selection, BATCH_LEN);
    selection
}
