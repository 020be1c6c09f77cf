//! The buffers of a launch.

use smallvec::SmallVec;

use crate::backend::{Binding, Buffer};
use crate::core::device_errors::{self, Statuses};
use crate::core::storage::Storage;
use crate::{Device, Result, Tensor};

/// The buffers in the order of their bindings, and the statuses that the outputs inherit.
#[derive(Default)]
pub(crate) struct Bindings {
    pub(super) buffers: SmallVec<[Binding; 8]>,
    pub(super) statuses: Statuses,
    has_imported: bool,
    /// The indices of imported buffers that end inside their last vector.
    unpadded: Vec<usize>,
}

/// The copies of inputs that kernels cannot read where they are. The launches of one op share them, because the first
/// may overwrite the original.
#[derive(Default)]
pub(crate) struct InputCopies(Vec<(Buffer, Storage)>);

impl Bindings {
    /// Without a tensor, this binds a placeholder that the kernel must not access.
    pub fn push(&mut self, device: &Device, tensor: Option<&Tensor>, writable: bool) {
        if let Some(tensor) = tensor {
            self.inherit_status(tensor);
            self.has_imported |= tensor.is_wrapped();
            self.unpadded.extend((!tensor.storage().is_padded()).then_some(self.buffers.len()));
        }
        let buffer = tensor.map_or(device.placeholder_buffer(writable), |tensor| tensor.storage().buffer);
        self.buffers.push(Binding { buffer, writable });
    }

    pub fn inherit_status(&mut self, tensor: &Tensor) {
        device_errors::insert_status(&mut self.statuses, tensor.status());
    }

    /// Replaces each input that is not padded, or that overlaps a written buffer, with a copy from `copies`.
    pub fn replace_unreadable(&mut self, op: &'static str, device: &Device, copies: &mut InputCopies) -> Result<()> {
        if !self.has_imported {
            return Ok(());
        }
        for index in 0..self.buffers.len() {
            let Binding { buffer, writable } = self.buffers[index];
            let overlaps = |other: &Binding| other.writable && device.backend().buffers_overlap(buffer, other.buffer);
            if !writable && (self.unpadded.contains(&index) || self.buffers.iter().any(overlaps)) {
                self.buffers[index].buffer = copies.get_or_copy(op, device, buffer)?;
            }
        }
        Ok(())
    }
}

impl InputCopies {
    fn get_or_copy(&mut self, op: &'static str, device: &Device, original: Buffer) -> Result<Buffer> {
        if let Some((_, copy)) = self.0.iter().find(|(copied, _)| *copied == original) {
            return Ok(copy.buffer);
        }
        let copy = Storage::allocate(op, device, original.size as usize)?;
        device.backend().copy(original, copy.buffer)?;
        Ok(self.0.push_mut((original, copy)).1.buffer)
    }
}
