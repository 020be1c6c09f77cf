//! `scatter`: writes what `apply` returns at the coordinates that `destination` returns.

use opsmith_abi::Target;
use opsmith_abi::skeletons::scatter::{Combine, Entry, ITEMS_PER_THREAD, SKELETON};
use opsmith_abi::skeletons::scatter::{has_atomic_add, stores_words_separately};
use serde::Serialize;

use super::shared::{self, ANY_COUNT};
use crate::dtype::{self, DType, Kind};
use crate::ir::HookInput::{At, Inputs, Position, Size};
use crate::ir::{AxisRule, CheckInput, CodeKind, DefaultShape, Descriptor, HookRule, Key, Location, MethodForm, Op};
use crate::ir::{Presence, Representation, Role, Selection, ShapeRule, Template, Variant, Violation};

super::templates! {
    ADD_F32 = "add_f32.wgsl",
    ADD_INTEGER = "add_integer.wgsl",
    COMBINE_ADD = "combine_add.wgsl",
    COMBINE_HOOK = "combine_hook.wgsl",
    COMBINE = "combine.wgsl",
    COMPARE_EXCHANGE = "compare_exchange.wgsl",
    ELEMENTS = "elements.wgsl",
    REPLACE = "replace.wgsl",
    REPLACE_U64 = "replace_u64.wgsl",
    REPLACE_WORDS = "replace_words.wgsl",
    SHARED_ADD = "shared_add.wgsl",
    SHARED_CACHE = "shared_cache.wgsl",
    SHARED_EXCHANGE = "shared_exchange.wgsl",
    SHARED_WINDOW = "shared_window.wgsl",
    UNALIGNED_ROWS = "unaligned_rows.wgsl",
    UPDATES = "updates.wgsl",
    VECTORIZED = "vectorized.wgsl",
    VECTORIZED_ADD = "vectorized_add.wgsl",
}

pub static DESCRIPTOR: Descriptor = Descriptor {
    abi: &SKELETON,
    starter: include_str!("starter_scatter.toml"),
    keys: &[Key::Methods, Key::Shape, Key::Combine, Key::Fit],
    roles: &[(Role::InOut, 1..=1), (Role::In, ANY_COUNT), (Role::Counts, 0..=1)],
    roles_requirement: "one `inout` binding, and at most one `counts`",
    code: CodeKind::Hooks(&[
        HookRule::new("destination", Presence::WithAxes, shared::COORDINATE_ARGUMENTS),
        HookRule::new("apply", Presence::Required, &[Inputs, At, Size, Position]),
        HookRule::new("combine", Presence::Optional, shared::COMBINE_ARGUMENTS),
        HookRule::new("identity", Presence::Optional, &[]),
    ]),
    axes: AxisRule::Optional,
    shape: ShapeRule { default: DefaultShape::Required("like(..)"), rejected: None },
    has_iteration_space: true,
    has_scalar_operands: false,
    second_form: Some(MethodForm::InPlace),
    is_register_bound: false,
    check,
    get_vector_width: shared::get_vector_width,
    templates: TEMPLATES,
    select_fragments,
};

fn check(input: &CheckInput) -> Option<Violation> {
    let dtype = input.decls.find_indexed()?.dtype;
    let can_add = input.decls.representation(dtype) == Representation::Value
        && !input.decls.members(dtype).contains(&dtype::BOOL);
    let (location, message) = match input.combine {
        Combine::Add if !can_add => {
            (Location::CombineKey, "`add` needs an `inout` dtype that has `as = \"value\"` and is not `bool`")
        }
        Combine::Replace if input.decls.with_role(Role::Counts).next().is_some() => {
            (Location::Bindings, "a `counts` binding requires `combine = \"add\"` or the function `combine`")
        }
        _ => return shared::check_combine_returns_element(input),
    };
    Some(Violation { location, message })
}

/// Every template of this skeleton sees these.
#[derive(Serialize)]
struct Options {
    /// Whether updates are combined with their destination elements, and do not just replace them.
    is_atomic: bool,
    /// Whether `counts` gets the number of updates of each element. Only a sum needs that.
    counts_exactly: bool,
    /// Whether `counts` is set to 1 where an update finds the identity, which is much rarer than an update.
    flags_first_update: bool,
    /// Whether most updates change nothing, as with a minimum or maximum, so that a plain load should test that first.
    skips_unchanged: bool,
    /// Whether CUDA replaces the compare-and-swap loop with its own `atomicAdd`.
    adds_f64_on_cuda: bool,
}

fn select_fragments(op: &Op, variant: &Variant, target: Target) -> Selection {
    let mut selection = Selection::with_constants(&[("ITEMS_PER_THREAD", ITEMS_PER_THREAD)]);
    let Some(dtype) = op.indexed().map(|destination| variant.dtype(op.bound_dtype(destination))) else {
        return selection;
    };
    selection.add_entry_point(Entry::Elements, ELEMENTS);
    if op.combine == Combine::Replace {
        add_replacing_fragments(&mut selection, op, dtype, target);
    } else {
        add_combining_fragments(&mut selection, op, variant, dtype, target);
    }
    if op.axes.len() == 1 && dtype.width < 8 {
        selection.add_entry_point(Entry::SharedWindow, SHARED_WINDOW);
    }
    selection.add(UPDATES);

    let has_counts = op.decls.with_role(Role::Counts).next().is_some();
    let options = Options {
        is_atomic: op.combine != Combine::Replace,
        counts_exactly: has_counts && op.combine == Combine::Add,
        flags_first_update: has_counts && op.combine == Combine::Hook,
        skips_unchanged: op.combine == Combine::Hook,
        adds_f64_on_cuda: op.combine == Combine::Add && dtype == dtype::F64,
    };
    selection.fragments.iter_mut().for_each(|fragment| fragment.set_options(&options));
    shared::add_lookup(&mut selection, op);
    shared::add_iteration(&mut selection, op.get_vector_width(variant) as usize);
    selection
}

fn add_replacing_fragments(selection: &mut Selection, op: &Op, dtype: DType, target: Target) {
    // Indices can repeat only if a hook gives them.
    let may_tear = dtype.width == 8 && op.index_hook().is_some() && target != Target::Cuda;
    if may_tear && stores_words_separately(target, dtype) {
        selection.add(REPLACE_WORDS);
        return;
    }
    selection.add(if may_tear { REPLACE_U64 } else { REPLACE });
    selection.add_entry_point(Entry::Vectorized, VECTORIZED);
    if dtype.width < 4 {
        selection.add_entry_point(Entry::UnalignedRows, UNALIGNED_ROWS);
    }
}

fn add_combining_fragments(selection: &mut Selection, op: &Op, variant: &Variant, dtype: DType, target: Target) {
    let (is_sum, is_float) = (op.combine == Combine::Add, dtype.kind == Kind::Float);
    let has_atomic = is_sum && has_atomic_add(target, dtype);
    let device_write: Template = match dtype {
        dtype::F32 if has_atomic => ADD_F32,
        _ if has_atomic && !is_float => ADD_INTEGER,
        _ => COMPARE_EXCHANGE,
    };
    selection.add(COMBINE);
    selection.add(if is_sum { COMBINE_ADD } else { COMBINE_HOOK });
    selection.add(device_write);
    selection.add(if is_sum && !is_float { SHARED_ADD } else { SHARED_EXCHANGE });
    selection.add_entry_point(Entry::SharedCache, SHARED_CACHE);
    if is_sum && dtype == dtype::F32 && target == Target::Cuda && op.get_vector_width(variant) == 4 {
        selection.add_entry_point(Entry::Vectorized, VECTORIZED_ADD);
    }
}
