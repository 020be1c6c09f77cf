//! Copy-on-write rules: when a write copies the tensor first, and when it is rejected.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::lineage::Lineage;
use crate::core::layout::Layout;
use crate::error::ensure;
use crate::{Result, Tensor};

impl Tensor {
    /// Whether a write must not replace the tensor with a copy, because its elements are external memory or borrowed.
    pub(crate) fn must_write_in_place(&self) -> bool {
        self.is_wrapped() || self.saved_view.is_some()
    }

    /// Validates and prepares a write. Every write calls this first. On success, a tensor that [must be written in
    /// place](Self::must_write_in_place) is unique.
    pub(crate) fn begin_write(&mut self, op: &'static str) -> Result<()> {
        ensure!(
            !self.lineage.has_live_ancestor(),
            InvalidArgument,
            op,
            "the destination is a view of a tensor that is still alive, and the write would not update that tensor; \
             create the view from `view_mut()` to write through it, or call `contiguous()` for an independent copy"
        );
        if !self.must_write_in_place() || self.is_unique() {
            return Ok(());
        }
        ensure!(
            !self.layout.may_overlap(),
            InvalidArgument,
            op,
            "cannot write in place to a tensor with overlapping elements (shape {:?}, strides {:?})",
            self.shape(),
            self.strides()
        );
        ensure!(
            !self.is_wrapped(),
            InvalidArgument,
            op,
            "cannot write in place to a wrapped (external) buffer while a clone or view of the tensor is alive"
        );
        // A byte-for-byte copy keeps the layouts of both the view and the borrowed tensor valid.
        (self.storage, self.lineage) = (Arc::new(self.storage.duplicate(op)?), Lineage::default());
        Ok(())
    }

    /// Whether this tensor's buffer has been exported to the caller.
    pub(crate) fn is_exported(&self) -> bool {
        self.storage.is_exported.load(Ordering::Relaxed)
    }

    /// Sets the layout to `layout`, and returns the previous layout.
    pub(crate) fn replace_layout(&mut self, layout: Layout) -> Layout {
        std::mem::replace(&mut self.layout, layout)
    }

    /// Whether this tensor's memory may alias that of `other` through a wrapped (external) buffer.
    pub(crate) fn aliases(&self, other: &Self) -> bool {
        (self.is_wrapped() || other.is_wrapped())
            && self.device().backend().buffers_overlap(self.storage.buffer, other.storage.buffer)
    }

    /// Whether this is a mutable view that covers only part of the borrowed tensor, or is not row-major at offset 0.
    pub(crate) fn is_strided_borrow(&self) -> bool {
        self.saved_view.is_some() && (self.is_partial_borrow() || !self.is_dense_from_start())
    }

    /// Returns a clone with no ancestors, so that a write to it copies the elements instead of being rejected.
    pub(crate) fn clone_as_root(&self) -> Self {
        Self { lineage: Lineage::default(), ..self.clone() }
    }
}
