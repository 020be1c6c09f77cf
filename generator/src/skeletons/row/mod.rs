//! `row`: reduces each segment of the broadcast inputs, then computes each element with its segment's total.

use opsmith_abi::Target;
use opsmith_abi::skeletons::row::{Entry, MAX_SHORT_ROW_LEN, Phase, SKELETON, VECTORS_PER_ITERATION};
use serde::Serialize;

use super::shared::{self, AT_LEAST_ONE};
use crate::ir::HookInput::{At, Inputs, Position, Size, Total};
use crate::ir::{AxisRule, CodeKind, Descriptor, HookRule, Key, Op, Presence, Role, Selection, Variant};

super::templates! {
    HOOKS = "hooks.wgsl",
    ROW_BOUNDARIES = "row_boundaries.wgsl",
    SHORT_ROWS = "short_rows.wgsl",
    TWO_PASS = "two_pass.wgsl",
}

pub static DESCRIPTOR: Descriptor = Descriptor {
    abi: &SKELETON,
    starter: include_str!("starter_row.toml"),
    keys: &[Key::Methods, Key::Shape],
    roles: &[(Role::In, AT_LEAST_ONE), (Role::Out, AT_LEAST_ONE)],
    roles_requirement: "an `in` binding and an `out` binding",
    code: CodeKind::Hooks(&[
        HookRule::new("lift", Presence::Required, &[Inputs, At, Size, Position]),
        shared::COMBINE_HOOK,
        shared::IDENTITY_HOOK,
        HookRule::new("apply", Presence::Required, &[Inputs, At, Size, Total, Position]),
        shared::FINISH_HOOK,
    ]),
    axes: AxisRule::ExactlyOne,
    shape: shared::BROADCAST_SHAPE,
    has_iteration_space: true,
    has_scalar_operands: false,
    second_form: None,
    is_register_bound: true,
    check: |_| None,
    get_vector_width: shared::get_vector_width,
    templates: TEMPLATES,
    select_fragments,
};

#[derive(Clone, Copy, Serialize)]
struct TwoPassOptions {
    /// Whether a vector holds one element of each of several segments, and not consecutive elements of one.
    is_columns: bool,
    segments_per_thread: u32,
    loads_aligned: bool,
    /// Whether every vector is entirely within one segment.
    has_full_vectors: bool,
    /// Whether a vector is stored in full by the segment in which it starts.
    spills_into_next_row: bool,
}

fn select_fragments(op: &Op, variant: &Variant, target: Target) -> Selection {
    let vector_width = op.get_vector_width(variant);
    // Only CUDA can store both whole vectors and single elements of a buffer in one entry point.
    let spills_into_next_row = target != Target::Cuda;
    let strided = TwoPassOptions {
        is_columns: false,
        segments_per_thread: 1,
        loads_aligned: false,
        has_full_vectors: false,
        spills_into_next_row: false,
    };

    let mut selection = Selection::with_constants(&[
        ("VECTORS_PER_ITERATION", VECTORS_PER_ITERATION),
        ("MAX_SHORT_ROW_LEN", MAX_SHORT_ROW_LEN),
        ("REDUCE_ONLY", Phase::ReduceOnly as usize),
        ("APPLY_ONLY", Phase::ApplyOnly as usize),
    ]);
    for (entry, options) in [
        (Entry::Vectorized, TwoPassOptions { loads_aligned: true, has_full_vectors: true, ..strided }),
        (Entry::UnalignedRows, TwoPassOptions { loads_aligned: true, spills_into_next_row, ..strided }),
        (Entry::StridedRows, strided),
        (Entry::Columns, TwoPassOptions { is_columns: true, segments_per_thread: vector_width, ..strided }),
    ] {
        selection.add_entry_point(entry, TWO_PASS).set_options(options);
    }
    selection.add_entry_point(Entry::ShortRows, SHORT_ROWS);
    if spills_into_next_row {
        selection.add_entry_point(Entry::RowBoundaries, ROW_BOUNDARIES);
    }
    selection.add(HOOKS);
    shared::add_reduction(&mut selection);
    shared::add_iteration(&mut selection, vector_width as usize);
    selection
}
