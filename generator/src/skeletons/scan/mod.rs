//! `scan`: the inclusive prefix combination along each segment of the input.

use opsmith_abi::Target;
use opsmith_abi::skeletons::scan::{self as abi, Entry, SKELETON};
use serde::Serialize;

use super::shared;
use crate::ir::{AxisRule, CodeKind, DefaultShape, Descriptor, HookInput, HookRule, Key, Op, Presence, Role};
use crate::ir::{Selection, ShapeRule, Variant};

super::templates! {
    COLUMNS = "columns.wgsl",
    HOOKS = "hooks.wgsl",
    LOOKBACK = "lookback.wgsl",
    ROWS = "rows.wgsl",
    TILE = "tile.wgsl",
}

pub static DESCRIPTOR: Descriptor = Descriptor {
    abi: &SKELETON,
    starter: include_str!("starter_scan.toml"),
    keys: &[Key::Methods],
    roles: &[(Role::Source, 1..=1), (Role::In, 0..=0), (Role::Out, 1..=1)],
    roles_requirement: "one `in` and one `out` binding",
    code: CodeKind::Hooks(&[
        shared::COMBINE_HOOK,
        shared::IDENTITY_HOOK,
        HookRule::new("lift", Presence::Optional, &[HookInput::Source]),
    ]),
    axes: AxisRule::ExactlyOne,
    shape: ShapeRule { default: DefaultShape::LikeSource, rejected: None },
    has_iteration_space: false,
    has_scalar_operands: false,
    second_form: None,
    is_register_bound: true,
    check: shared::check_combine_returns_element,
    get_vector_width: shared::get_vector_width,
    templates: TEMPLATES,
    select_fragments,
};

#[derive(Clone, Copy, Serialize)]
struct Options {
    columns_per_thread: usize,
    total_words: usize,
}

fn select_fragments(op: &Op, variant: &Variant, _: Target) -> Selection {
    let output = op.decls.with_role(Role::Out).next();
    let element_bytes = output.map_or(4, |output| shared::get_element_bytes(op, variant, output) as usize);
    let columns_per_thread = abi::get_columns_per_thread(element_bytes);
    let options = Options { columns_per_thread, total_words: abi::get_total_words(element_bytes) };

    let mut selection = Selection::with_constants(&[
        ("VECTORS_PER_THREAD", abi::get_vectors_per_thread(element_bytes)),
        ("TILE_LEN", abi::get_tile_len(element_bytes)),
        ("STATE_WORDS", abi::STATE_WORDS),
        ("COLUMNS_PER_THREAD", columns_per_thread),
        ("ROWS_PER_THREAD", abi::get_rows_per_thread(element_bytes)),
    ]);
    selection.add_entry_point(Entry::Rows, ROWS);
    selection.add(TILE);
    selection.add(LOOKBACK).set_options(options);
    selection.add_entry_point(Entry::Columns, COLUMNS).set_options(options);
    selection.add(HOOKS);
    shared::add_partition(&mut selection, "WORKGROUP_SIZE");
    selection
}
