//! `map`: computes each output element from the broadcast inputs.

use opsmith_abi::skeletons::map::{Entry, SKELETON, TILE_ROWS, TILE_VECTORS};
use opsmith_abi::{Target, VECTOR_BYTES};

use super::shared::{self, ANY_COUNT, AT_LEAST_ONE};
use crate::ir::HookInput::{At, Inputs, Position};
use crate::ir::{AxisRule, CodeKind, Descriptor, GUARD_PREFIX, HookRule, Key, Op, Presence, Role, Selection, Variant};

super::templates! {
    COMPUTE = "compute.wgsl",
    COMPUTE_VECTOR = "compute_vector.wgsl",
    STREAMING = "streaming.wgsl",
    STRIDED = "strided.wgsl",
    TRANSPOSED_TILES = "transposed_tiles.wgsl",
    VECTORIZED = "vectorized.wgsl",
}

pub static DESCRIPTOR: Descriptor = Descriptor {
    abi: &SKELETON,
    starter: include_str!("starter_map.toml"),
    keys: &[Key::Methods, Key::Shape, Key::Invalid, Key::RowMajor],
    roles: &[(Role::In, ANY_COUNT), (Role::Out, AT_LEAST_ONE)],
    roles_requirement: "at least one `out` binding",
    code: CodeKind::Hooks(&[
        HookRule::new("apply", Presence::Required, &[Inputs, At, Position]),
        HookRule::new(GUARD_PREFIX, Presence::PerInput, &[Inputs, At, Position]),
    ]),
    axes: AxisRule::Optional,
    shape: shared::BROADCAST_SHAPE,
    has_iteration_space: true,
    has_scalar_operands: true,
    second_form: None,
    is_register_bound: false,
    check: |_| None,
    get_vector_width: shared::get_vector_width,
    templates: TEMPLATES,
    select_fragments,
};

fn select_fragments(op: &Op, variant: &Variant, target: Target) -> Selection {
    let vector_width = op.get_vector_width(variant);
    let input_count = op.decls.with_role(Role::In).count();
    let output_bytes: Vec<_> =
        op.decls.with_role(Role::Out).map(|out| shared::get_element_bytes(op, variant, out)).collect();
    let has_one_vector = output_bytes == [VECTOR_BYTES as u32 / vector_width];
    // With one input, the output of a transposed tensor is transposed too, unless the spec asks for row-major order.
    let has_tiles = has_one_vector && vector_width >= 8 && (input_count > 1 || op.is_row_major);
    let has_streaming = has_one_vector && op.is_row_major && target == Target::Cuda;

    let mut selection = Selection::with_constants(&[("TILE_ROWS", TILE_ROWS), ("TILE_VECTORS", TILE_VECTORS)]);
    selection.add(if has_tiles || has_streaming { COMPUTE_VECTOR } else { COMPUTE });
    selection.add_entry_point(Entry::Vectorized, VECTORIZED);
    if has_streaming {
        selection.add_entry_point(Entry::Streaming, STREAMING);
    }
    if input_count > 0 || op.uses_coordinates() {
        selection.add_entry_point(Entry::Strided, STRIDED);
    }
    if has_tiles {
        selection.add_entry_point(Entry::TransposedTiles, TRANSPOSED_TILES);
    }
    shared::add_iteration(&mut selection, vector_width as usize);
    selection
}
