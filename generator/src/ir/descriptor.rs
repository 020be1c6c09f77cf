//! The description of a skeleton. Every stage reads it, so no stage needs to know which skeleton an op has.

use std::ops::RangeInclusive;

use opsmith_abi::Target;
use opsmith_abi::skeletons::{EntryPointInfo, SkeletonInfo};
use serde::Serialize;

use super::{Code, Combine, Declarations, Hook, Op, Role, Variant, find_hook};

pub struct Descriptor {
    pub abi: &'static SkeletonInfo,
    /// The spec that `opsmith new` writes.
    pub starter: &'static str,
    /// The keys that its specs may have, besides those that every spec may have.
    pub keys: &'static [Key],
    /// The roles that its bindings may have, and how many of each. With [`Role::Source`], that is the first `in`.
    pub roles: &'static [(Role, RangeInclusive<usize>)],
    /// `roles` in words, to complete "a spec needs".
    pub roles_requirement: &'static str,
    pub code: CodeKind,
    pub axes: AxisRule,
    pub shape: ShapeRule,
    /// Whether its kernel follows strides through an `IterationSpace`. Otherwise it reads dense tensors.
    pub has_iteration_space: bool,
    /// Whether a scalar is an operand like a tensor: it may be `self`, and is not rounded to a narrow float.
    pub has_scalar_operands: bool,
    pub second_form: Option<MethodForm>,
    /// Whether its entry points with dynamic shared memory need so many registers that CUDA must not limit them.
    pub is_register_bound: bool,
    /// Checks the rules that only this skeleton has, after the hooks are resolved.
    pub check: fn(&CheckInput) -> Option<Violation>,
    /// The number of elements in a vector.
    pub get_vector_width: fn(&Op, &Variant) -> u32,
    /// Every template that `select_fragments` may name, apart from the shared ones.
    pub templates: &'static [Template],
    /// Chooses the entry points of one shader, and the templates that they are made of.
    pub select_fragments: fn(&Op, &Variant, Target) -> Selection,
}

impl Descriptor {
    pub fn is_custom(&self) -> bool {
        matches!(self.code, CodeKind::WholeKernel)
    }

    pub fn allows_role(&self, role: Role) -> bool {
        self.roles.iter().any(|(allowed, _)| *allowed == role)
    }

    pub fn find_entry_point(&self, name: &str) -> Option<&'static EntryPointInfo> {
        self.abi.entry_points.iter().find(|entry_point| entry_point.name == name)
    }

    pub fn hooks(&self) -> &'static [HookRule] {
        if let CodeKind::Hooks(hooks) = self.code { hooks } else { &[] }
    }

    /// The index in `hooks` of the hook that returns coordinates in the indexed tensor.
    pub fn find_index_hook(&self, hooks: &[Hook]) -> Option<usize> {
        let mut rules = self.hooks().iter().filter(|rule| rule.gives_coordinates());
        rules.find_map(|rule| hooks.iter().position(|hook| hook.name == rule.name))
    }
}

/// A key that only some skeletons take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Key {
    /// `args`, `checks`, `axes`, `method`, `methods`, `fixed` and `example`.
    Methods,
    Shape,
    Invalid,
    RowMajor,
    Fill,
    Combine,
    BoundsChecks,
    Portable,
    /// `fit`, on an input.
    Fit,
}

/// What a spec's WGSL holds.
#[derive(Clone, Copy)]
pub enum CodeKind {
    /// Functions that the skeleton calls.
    Hooks(&'static [HookRule]),
    /// A tera template with its own entry points.
    WholeKernel,
}

/// A function that a skeleton calls. Every hook may also take the spec's params.
pub struct HookRule {
    pub name: &'static str,
    pub presence: Presence,
    pub arguments: &'static [HookInput],
}

impl HookRule {
    pub const fn new(name: &'static str, presence: Presence, arguments: &'static [HookInput]) -> Self {
        Self { name, presence, arguments }
    }

    /// Whether the hook returns coordinates in the indexed tensor.
    pub fn gives_coordinates(&self) -> bool {
        self.arguments.contains(&HookInput::TupleIndex)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Required,
    Optional,
    /// Required if the spec has axes or index tuples, and otherwise not a hook.
    WithAxes,
    /// Optional, and one for each input, whose name follows the rule's.
    PerInput,
}

/// A kind of argument that a hook may take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HookInput {
    /// The element of each input, other than the source and the index tuples.
    Inputs,
    /// One index of the input that has `fit = "tuples"`.
    TupleIndex,
    /// The element of the source.
    Source,
    /// `at`, if the spec has axes.
    At,
    /// `size`, if the spec has axes.
    Size,
    Total,
    Position,
    /// `current` and `update`.
    Operands,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AxisRule {
    Optional,
    RequiredUnlessTuples,
    /// The skeleton works on the segments along one axis, and counts the coordinate itself.
    ExactlyOne,
}

/// Where the iteration shape comes from.
pub struct ShapeRule {
    pub default: DefaultShape,
    /// The built-in shape rules with which every ordinary launch would fail, and the help note for that error.
    pub rejected: Option<(&'static [&'static str], &'static str)>,
}

#[derive(Clone, Copy)]
pub enum DefaultShape {
    BroadcastOfInputs,
    LikeSource,
    /// The spec must have a `shape`, such as this one.
    Required(&'static str),
}

/// A second method that each method of a spec gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MethodForm {
    /// Writes to `self`.
    InPlace,
    /// Reduces over all dims.
    AllDims,
    /// Takes the capacity of the result. The first form must wait for the device to learn the result's size.
    FixedCapacity,
}

impl MethodForm {
    pub fn suffix(self) -> &'static str {
        match self {
            Self::InPlace => "mut",
            Self::AllDims => "all",
            Self::FixedCapacity => "static",
        }
    }
}

/// The parts of an op that [`Descriptor::check`] examines. It runs before the [`Op`] is built.
pub struct CheckInput<'a> {
    pub decls: &'a Declarations,
    pub code: &'a Code,
    pub hooks: &'a [Hook],
    pub combine: Combine,
}

impl CheckInput<'_> {
    pub fn hook(&self, name: &str) -> Option<&Hook> {
        find_hook(self.hooks, name)
    }
}

/// A rule of one skeleton that a spec breaks.
pub struct Violation {
    pub location: Location,
    pub message: &'static str,
}

/// Where in the spec to report a [`Violation`].
pub enum Location {
    Hook(&'static str),
    Bindings,
    CombineKey,
}

#[derive(Clone, Copy)]
pub struct Template {
    pub name: &'static str,
    pub text: &'static str,
}

/// The skeleton's part of one shader.
#[derive(Default)]
pub struct Selection {
    /// Each becomes a WGSL `const`.
    pub constants: Vec<(&'static str, usize)>,
    pub fragments: Vec<Fragment>,
}

/// One rendering of a template.
pub struct Fragment {
    pub template: Template,
    /// The entry point that it defines, which the template sees as `entry`.
    pub entry_point: Option<&'static EntryPointInfo>,
    /// What the template sees as `options`.
    pub options: serde_json::Value,
}

impl Selection {
    pub fn with_constants(constants: &[(&'static str, usize)]) -> Self {
        Self { constants: constants.to_vec(), fragments: Vec::new() }
    }

    /// Adds a template of helpers. The linker drops those that nothing calls.
    pub fn add(&mut self, template: Template) -> &mut Fragment {
        self.fragments.push_mut(Fragment { template, entry_point: None, options: serde_json::Value::Null })
    }

    pub fn add_entry_point(&mut self, entry: impl Into<&'static EntryPointInfo>, template: Template) -> &mut Fragment {
        let fragment = self.add(template);
        fragment.entry_point = Some(entry.into());
        fragment
    }
}

impl Fragment {
    pub fn set_options(&mut self, options: impl Serialize) {
        self.options = serde_json::json!(options);
    }
}
