//! Tracks the tensors that a view was derived from, so that a write which would not update them can be rejected.

use std::sync::{Arc, Weak};

use smallvec::SmallVec;

/// Bounds the cost of a long chain of live views. The oldest ancestors and the parent are kept.
const MAX_ANCESTORS: usize = 16;

/// The identity of a tensor and of the tensors that it is a view of. Clones of a tensor share it.
#[derive(Clone, Default)]
pub(super) struct Lineage(Arc<Node>);

#[derive(Default)]
struct Node {
    ancestors: SmallVec<[Weak<Node>; 2]>,
}

impl Lineage {
    /// Returns the lineage of a new view of this tensor.
    pub fn derive_view(&self) -> Self {
        let inherited_ancestors = self.live_ancestors().take(MAX_ANCESTORS - 1).cloned();
        Self(Arc::new(Node { ancestors: inherited_ancestors.chain([Arc::downgrade(&self.0)]).collect() }))
    }

    pub fn has_live_ancestor(&self) -> bool {
        self.live_ancestors().next().is_some()
    }

    fn live_ancestors(&self) -> impl Iterator<Item = &Weak<Node>> {
        self.0.ancestors.iter().filter(|ancestor| ancestor.strong_count() > 0)
    }
}
