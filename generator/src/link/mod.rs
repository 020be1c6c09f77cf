//! Links one variant of an op into a WGSL file: the spec's code, the skeleton's fragments and the intrinsics.
//!
//! The templates are rendered in full and split into items, one for each declaration. Only the items that the entry
//! points or the spec's code reach go into the file.

mod assemble;
mod calls;
mod changes;
mod constants;
mod context;
mod custom;
mod dtypes;
mod items;
mod mangle;
mod migration;
mod normalize;
mod params;
mod tokens;

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

pub use assemble::{Edit, LinkedSource};
pub use changes::Changes;
use context::KernelContext;
use indexmap::IndexMap;
pub use items::Item;
use mangle::BuiltinCollisions;
use opsmith_abi::Target;
use opsmith_abi::skeletons::WORKGROUP_SIZE;
use serde::Serialize;
pub use tokens::Tokens;

use crate::diagnostic::Diagnostic;
use crate::ir::{Op, Selection, Variant};
use crate::source::Line;
use crate::templates;

/// The items of one rendered template.
type Items = Arc<[Item]>;

/// The intrinsics that do not depend on a tensor or a dtype.
const GENERAL_INTRINSICS: [&str; 8] =
    ["workgroup", "team", "random", "builtins", "f64_math", "numbers", "wide", "common"];

/// Caches the rendered intrinsics, most of which are the same for all variants of an op.
#[derive(Default)]
pub struct Library {
    rendered: Mutex<HashMap<String, Items>>,
    /// The error of a `custom` template that exceeded a limit, so that the other variants need not wait for it again.
    limit_error: OnceLock<Diagnostic>,
}

impl Library {
    fn render_cached(&self, name: &str, context: &(impl Serialize + Debug)) -> Items {
        let key = format!("{name}{context:?}");
        let lock = || self.rendered.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = lock().get(&key).cloned();
        cached.unwrap_or_else(|| {
            let items = render_intrinsics(name, context);
            lock().insert(key, items.clone());
            items
        })
    }
}

/// Renders `templates/intrinsics/{name}.wgsl`.
pub fn render_intrinsics(name: &str, context: &impl Serialize) -> Items {
    split_builtin(&templates::render(&format!("intrinsics/{name}.wgsl"), context))
}

fn split_builtin(text: &str) -> Items {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    items::split(lines.map(|line| Line { text: line.to_owned(), origin: None })).items.into()
}

fn render_constants<'a>(constants: impl IntoIterator<Item = (&'a str, usize)>) -> Items {
    #[derive(Serialize)]
    struct Context<'a> {
        constants: IndexMap<&'a str, usize>,
    }
    render_intrinsics("constants", &Context { constants: constants.into_iter().collect() })
}

pub fn link(op: &Op, variant: &Variant, target: Target, library: &Library) -> Result<LinkedSource, Diagnostic> {
    let mut context = KernelContext::new(op, variant, target, "");
    let selection = (op.descriptor.select_fragments)(op, variant, target);
    let mut spec_items = split_spec_code(op, &context, library)?;
    let mut builtins = Builtins::render(op, &context, &selection, &spec_items, library);

    // Collisions are rare, so the templates are simply rendered again with the new names.
    let builtin_collisions = BuiltinCollisions::find(op, &spec_items, builtins.accessors(), builtins.helpers());
    if builtin_collisions.is_some() {
        context = KernelContext::new(op, variant, target, mangle::BINDING_MARKER);
    }
    let render_mangled = |context: &KernelContext, spec_items: &[Item]| {
        let builtins = Builtins::render(op, context, &selection, spec_items, library);
        match &builtin_collisions {
            Some(collisions) => builtins.map_text(|text, is_struct| collisions.rename(text, is_struct)),
            None => builtins,
        }
    };
    if builtin_collisions.is_some() {
        builtins = render_mangled(&context, &spec_items);
    }
    let mut source = assemble::assemble(&spec_items, builtins.iter(), op.code.span.clone());

    let spec_collisions = mangle::find_spec_collisions(op, &spec_items, &source.duplicate_names);
    if !spec_collisions.is_empty() {
        let rename = |text: &str, is_struct: bool| mangle::rename_spec_names(text, is_struct, &spec_collisions);
        spec_items = spec_items.iter().map(|item| item.map_text(rename)).collect();
        context.rename_hook_types(|ty| rename(ty, false));
        builtins = render_mangled(&context, &spec_items);
        source = assemble::assemble(&spec_items, builtins.iter(), op.code.span.clone());
    }
    normalize::normalize(
        op,
        &mut source,
        &builtins.accessors.iter().chain(&builtins.intrinsics).cloned().collect::<Vec<_>>(),
    );
    Ok(source)
}

/// The spec's tuning constants and its code.
fn split_spec_code(op: &Op, context: &KernelContext, library: &Library) -> Result<Vec<Item>, Diagnostic> {
    let split = match op.descriptor.is_custom() {
        true => items::split(custom::render(&op.code, context, &library.limit_error)?),
        false => items::split(op.code.lines.iter().cloned()),
    };
    if let Some(span) = split.unclosed {
        let note = "look for a missing `}`, `)`, `;` or `*/`";
        return Err(Diagnostic::new(span, "unterminated declaration").note(note));
    }
    split.items.iter().try_for_each(check_spec_item)?;
    let tuning = render_constants(context.tuning.iter().map(|(name, &value)| (name.as_str(), value as usize)));
    Ok(tuning.iter().cloned().chain(migration::migrate_items(op, split.items)).collect())
}

fn check_spec_item(item: &Item) -> Result<(), Diagnostic> {
    let Some(span) = item.span() else { return Ok(()) };
    // Such a declaration would also replace WGSL's own in the skeleton's code.
    if naga::keywords::wgsl::BUILTIN_IDENTIFIERS.contains(&item.name.as_str()) && !item.is_entry_point() {
        let message = format!("`{}` is built into WGSL; choose another name", item.name);
        return Err(Diagnostic::new(span.find(&item.name), message));
    }
    if item.tokens[0] == "enable" && !span.text().contains("wgpu_f64") {
        let note = "the generator enables what a variant needs, and a hook sees the dtypes `f16` and `bf16` as `f32`";
        return Err(Diagnostic::new(span, "remove this `enable` directive").note(note));
    }
    Ok(())
}

/// Every built-in item that a shader may need.
struct Builtins {
    /// The params, the skeleton's constants and its fragments.
    skeleton: Vec<Items>,
    /// The declarations and accessors of the bindings.
    accessors: Vec<Items>,
    intrinsics: Vec<Items>,
}

impl Builtins {
    fn render(op: &Op, context: &KernelContext, selection: &Selection, spec_items: &[Item], library: &Library) -> Self {
        let vector_width = context.vector_width as usize;
        let constants = [("WORKGROUP_SIZE", WORKGROUP_SIZE), ("VECTOR_WIDTH", vector_width)];
        let constants = constants.into_iter().chain(selection.constants.iter().copied());
        let mut skeleton = vec![render_intrinsics("params", context)];
        if !op.descriptor.is_custom() {
            skeleton.push(render_constants(constants));
            skeleton
                .extend(templates::render_fragments(&selection.fragments, context).map(|text| split_builtin(&text)));
        }

        let accessors = context
            .tensors
            .iter()
            .map(|tensor| library.render_cached(if tensor.list.is_some() { "list" } else { "tensor" }, tensor));

        let mut intrinsics = Vec::new();
        intrinsics.extend(context.error_binding.map(|_| render_intrinsics("errors", context)));
        intrinsics.extend(op.count_length_vectors().map(|_| render_intrinsics("access_checks", context)));
        for dtype in context.dtypes.values() {
            intrinsics.extend(["dtype", "arithmetic"].map(|name| library.render_cached(name, dtype)));
        }
        let conversions = context.list_conversions();
        let conversions =
            conversions.filter(|conversion| spec_items.iter().any(|item| item.mentions(&conversion.name)));
        intrinsics.extend(conversions.map(|conversion| library.render_cached("convert", &conversion)));
        intrinsics.extend(GENERAL_INTRINSICS.map(|name| library.render_cached(name, &context.general_context())));
        Self { skeleton, accessors: accessors.collect(), intrinsics }
    }

    fn iter(&self) -> impl Iterator<Item = &Item> {
        [&self.skeleton, &self.accessors, &self.intrinsics].into_iter().flatten().flat_map(|items| items.iter())
    }

    fn accessors(&self) -> impl Iterator<Item = &Item> {
        self.accessors.iter().flat_map(|items| items.iter())
    }

    fn helpers(&self) -> impl Iterator<Item = &Item> {
        self.skeleton.iter().chain(&self.intrinsics).flat_map(|items| items.iter())
    }

    fn map_text(self, rewrite: impl Fn(&str, bool) -> String + Copy) -> Self {
        let [skeleton, accessors, intrinsics] = [self.skeleton, self.accessors, self.intrinsics].map(|section| {
            section.iter().map(|items| items.iter().map(|item| item.map_text(rewrite)).collect()).collect()
        });
        Self { skeleton, accessors, intrinsics }
    }
}
