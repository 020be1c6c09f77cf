//! The skeletons. Each directory has one skeleton's descriptor, its WGSL templates and its starter spec.

mod compact;
mod custom;
mod map;
mod reduce;
mod remap;
mod row;
mod scan;
mod scatter;
mod shared;

use clap::ValueEnum;

use crate::ir::{Descriptor, Template};
use crate::spec::Skeleton;

impl Skeleton {
    pub(crate) fn descriptor(self) -> &'static Descriptor {
        match self {
            Self::Map => &map::DESCRIPTOR,
            Self::Remap => &remap::DESCRIPTOR,
            Self::Scatter => &scatter::DESCRIPTOR,
            Self::Reduce => &reduce::DESCRIPTOR,
            Self::Row => &row::DESCRIPTOR,
            Self::Scan => &scan::DESCRIPTOR,
            Self::Compact => &compact::DESCRIPTOR,
            Self::Custom => &custom::DESCRIPTOR,
        }
    }

    /// Its name in a spec.
    pub fn name(self) -> &'static str {
        self.descriptor().abi.name
    }
}

pub fn list_descriptors() -> impl Iterator<Item = &'static Descriptor> {
    Skeleton::value_variants().iter().map(|skeleton| skeleton.descriptor())
}

pub fn list_templates() -> impl Iterator<Item = Template> {
    list_descriptors().flat_map(|descriptor| descriptor.templates).chain(shared::TEMPLATES).copied()
}

/// Defines a constant for each template file in the calling module's directory, and `TEMPLATES`, which lists them.
macro_rules! templates {
    ($($constant:ident = $file:literal),* $(,)?) => {
        $(pub(super) const $constant: $crate::ir::Template =
            $crate::ir::Template { name: concat!(module_path!(), "/", $file), text: include_str!($file) };)*
        pub(super) const TEMPLATES: &[$crate::ir::Template] = &[$($constant),*];
    };
}

use templates;
