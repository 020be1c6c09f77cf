//! Caches freed buffers for reuse. A device runs its work in order, so a buffer can be reused as soon as it is freed.

use std::collections::{BTreeMap, VecDeque};

use crate::backend::{Buffer, MIN_ALLOCATION_BYTES};

/// Buffer sizes are padded to a multiple of this many bytes, because a kernel may load or store its last vector in
/// full.
pub(crate) const PADDING_BYTES: u64 = opsmith_abi::BUFFER_PADDING_BYTES as u64;
const MAX_SIZE_CLASS_STEP: u64 = 2 << 20;
/// The pool's capacity is twice the peak usage, and at least this many bytes. It exceeds the peak because a multi-pass
/// op allocates more buffers in total than it holds at one time.
const MIN_CAPACITY_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub(crate) struct Pool {
    /// Free buffers by size, each with the value of `release_count` when it was released, for LRU eviction.
    free_lists: BTreeMap<u64, VecDeque<(u64, Buffer)>>,
    free_bytes: u64,
    used_bytes: u64,
    peak_bytes: u64,
    release_count: u64,
}

/// Rounds `bytes` up to a size class, by at most 1/8, so that allocations of similar sizes can reuse the same buffers.
pub(crate) fn round_to_size_class(bytes: u64) -> u64 {
    bytes.max(1).next_multiple_of((bytes.next_power_of_two() / 16).clamp(MIN_ALLOCATION_BYTES, MAX_SIZE_CLASS_STEP))
}

impl Pool {
    pub fn acquire_buffer(&mut self, size: u64) -> Option<Buffer> {
        let (_, buffer) =
            self.free_lists.range_mut(size..=size + size / 16).find_map(|(_, buffers)| buffers.pop_back())?;
        self.free_bytes -= buffer.size;
        self.record_allocation(buffer);
        Some(buffer)
    }

    pub fn record_allocation(&mut self, buffer: Buffer) {
        self.used_bytes += buffer.size;
        self.peak_bytes = self.peak_bytes.max(self.used_bytes);
    }

    pub fn record_release(&mut self, buffer: Buffer) {
        self.used_bytes -= buffer.size;
    }

    /// Adds `buffer` to the free lists. Returns the buffers evicted to stay within capacity, which the caller must
    /// free.
    pub fn release_buffer(&mut self, buffer: Buffer) -> Vec<Buffer> {
        self.record_release(buffer);
        self.free_bytes += buffer.size;
        self.release_count += 1;
        self.free_lists.entry(buffer.size).or_default().push_back((self.release_count, buffer));
        self.shrink_to((2 * self.peak_bytes).max(MIN_CAPACITY_BYTES))
    }

    /// Evicts the least recently released buffers until at most `max_bytes` remain, and returns them.
    pub fn shrink_to(&mut self, max_bytes: u64) -> Vec<Buffer> {
        let mut evicted = Vec::new();
        while self.free_bytes > max_bytes {
            self.free_lists.retain(|_, buffers| !buffers.is_empty());
            let oldest = self.free_lists.values_mut().min_by_key(|buffers| buffers[0].0).and_then(VecDeque::pop_front);
            let Some((_, buffer)) = oldest else { break };
            self.free_bytes -= buffer.size;
            evicted.push(buffer);
        }
        evicted
    }

    pub fn used_bytes(&self) -> u64 {
        self.used_bytes
    }

    pub fn peak_bytes(&self) -> u64 {
        self.peak_bytes
    }

    pub fn reset_peak(&mut self) {
        self.peak_bytes = self.used_bytes;
    }

    pub fn free_bytes(&self) -> u64 {
        self.free_bytes
    }
}
