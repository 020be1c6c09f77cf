//! Ops that need more than one generated launcher, or arguments that a spec cannot express.

mod assign;
mod bincount;
mod concat;
mod copy;
mod display;
mod lookup;
mod nonzero;
mod pad;
#[cfg(test)]
mod rare_entries;
mod rearrange;
mod reduction;
mod scatter_reduce;
mod segments;
mod sort;

pub use pad::PadMode;
pub use reduction::{Reduce, Reduction};
pub use sort::{Distinct, Order, Side};
