//! The device memory that backs one or more tensors.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::backend::Buffer;
use crate::core::pool::PADDING_BYTES;
use crate::{Device, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(any(feature = "wgpu", feature = "cuda")), allow(dead_code))]
pub(crate) enum Origin {
    Pool,
    MappedHost,
    /// External memory that the caller owns. The elements begin at byte offset `start` of the buffer.
    Wrapped {
        start: usize,
    },
}

pub(crate) struct Storage {
    pub device: Device,
    pub buffer: Buffer,
    /// The byte offset in `buffer` of the end of the elements.
    pub bytes: usize,
    pub origin: Origin,
    pub is_exported: AtomicBool,
}

impl Storage {
    pub fn new(device: &Device, buffer: Buffer, bytes: usize, origin: Origin) -> Self {
        Self { device: device.clone(), buffer, bytes, origin, is_exported: false.into() }
    }

    /// Allocates `bytes` bytes of uninitialized memory from the pool.
    pub fn allocate(op: &'static str, device: &Device, bytes: usize) -> Result<Self> {
        Ok(Self::new(device, device.allocate(op, bytes as u64)?, bytes, Origin::Pool))
    }

    /// Allocates mapped host memory for a few words that one kernel writes and the host reads immediately. Falls back
    /// to the pool if the back end has none.
    pub fn allocate_mapped(op: &'static str, device: &Device, bytes: usize) -> Result<Self> {
        match device.backend().allocate_mapped() {
            Some(buffer) => Ok(Self::new(device, buffer, bytes, Origin::MappedHost)),
            None => Self::allocate(op, device, bytes),
        }
    }

    /// Returns a byte-for-byte copy in pooled memory.
    pub fn duplicate(&self, op: &'static str) -> Result<Self> {
        let mut copy = Self::allocate(op, &self.device, self.buffer.size as usize)?;
        copy.bytes = self.bytes;
        self.device.backend().copy(self.buffer, copy.buffer).map(|()| copy)
    }

    /// Returns the byte offset in `buffer` of the start of the elements.
    pub fn start_byte_offset(&self) -> usize {
        if let Origin::Wrapped { start } = self.origin { start } else { 0 }
    }

    /// Whether a kernel can load the last vector in full. Only external memory can lack this padding.
    pub fn is_padded(&self) -> bool {
        (self.bytes as u64).next_multiple_of(PADDING_BYTES) <= self.buffer.size
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        match self.origin {
            Origin::Pool if self.is_exported.load(Ordering::Relaxed) => self.device.free_buffer(self.buffer),
            Origin::Pool => self.device.recycle(self.buffer),
            Origin::MappedHost => self.device.backend().free(&[self.buffer]),
            Origin::Wrapped { .. } => self.device.backend().release_imported(self.buffer),
        }
    }
}
