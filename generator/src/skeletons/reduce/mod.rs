//! `reduce`: combines each segment of the input into one element of each output.

use opsmith_abi::Target;
use opsmith_abi::skeletons::reduce::{Entry, ROWS_PER_ITERATION, SKELETON};
use opsmith_abi::skeletons::reduce::{get_columns_per_thread, get_vectors_per_iteration};
use serde::Serialize;

use super::shared::{self, AT_LEAST_ONE};
use crate::ir::HookInput::{At, Position, Size, Source};
use crate::ir::{AxisRule, CodeKind, DefaultShape, Descriptor, HookRule, Key, MethodForm, Op, Presence, Role};
use crate::ir::{Selection, ShapeRule, Variant};

super::templates! {
    ACCUMULATE = "accumulate.wgsl",
    COLUMNS = "columns.wgsl",
    COMBINE_PARTIALS = "combine_partials.wgsl",
    ROWS = "rows.wgsl",
}

pub static DESCRIPTOR: Descriptor = Descriptor {
    abi: &SKELETON,
    starter: include_str!("starter_reduce.toml"),
    keys: &[Key::Methods, Key::Shape, Key::Invalid],
    roles: &[(Role::Source, 1..=1), (Role::In, 0..=0), (Role::Out, AT_LEAST_ONE)],
    roles_requirement: "one `in` binding, and an `out` binding",
    code: CodeKind::Hooks(&[
        HookRule::new("lift", Presence::Required, &[Source, At, Size, Position]),
        shared::COMBINE_HOOK,
        shared::IDENTITY_HOOK,
        shared::FINISH_HOOK,
    ]),
    axes: AxisRule::ExactlyOne,
    shape: ShapeRule {
        default: DefaultShape::Required("reduced(a, dim, keepdim)"),
        rejected: Some((
            &["like", "selected", "tuples_of"],
            "a `reduce` has one result per row; use `reduced(a, dim, keepdim)`, or the `row` skeleton to keep the shape",
        )),
    },
    has_iteration_space: false,
    has_scalar_operands: false,
    second_form: Some(MethodForm::AllDims),
    is_register_bound: true,
    check: |_| None,
    get_vector_width: shared::get_vector_width,
    templates: TEMPLATES,
    select_fragments,
};

#[derive(Serialize)]
struct RowsOptions {
    /// Whether full vectors skip the test of each element's mask bit, which matters when a vector has many elements.
    has_unmasked_path: bool,
}

#[derive(Serialize)]
struct ColumnsOptions {
    columns_per_thread: usize,
    /// Whether unaligned sub-word elements are shifted out of whole words. That also yields elements of other columns.
    shifts_words: bool,
}

fn select_fragments(op: &Op, variant: &Variant, target: Target) -> Selection {
    let vector_width = op.get_vector_width(variant) as usize;
    let is_sub_word = op.indexed().is_some_and(|source| shared::get_element_bytes(op, variant, source) < 4);

    let mut selection = Selection::with_constants(&[
        ("VECTORS_PER_ITERATION", get_vectors_per_iteration(vector_width)),
        ("ROWS_PER_ITERATION", ROWS_PER_ITERATION),
    ]);
    selection.add_entry_point(Entry::Rows, ROWS).set_options(RowsOptions { has_unmasked_path: vector_width > 4 });
    selection.add_entry_point(Entry::Columns, COLUMNS).set_options(ColumnsOptions {
        columns_per_thread: get_columns_per_thread(vector_width),
        // CUDA loads single bytes, and `ensure` must not see the other columns.
        shifts_words: is_sub_word && target != Target::Cuda && op.error_message.is_none(),
    });
    selection.add_entry_point(Entry::CombinePartials, COMBINE_PARTIALS);
    selection.add(ACCUMULATE);
    shared::add_reduction(&mut selection);
    selection
}
