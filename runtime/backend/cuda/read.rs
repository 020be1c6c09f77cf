//! Device-to-host reads through pinned host memory, which neither blocks the calling thread nor needs a staging copy in
//! the driver.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use cudarc::driver::{CudaEvent, CudaStream, DriverError, result, sys};
use parking_lot::Mutex;

use super::to_backend_error;
use crate::backend::{Buffer, PendingRead, read_in_chunks};
use crate::{Error, Result};

/// Pinned buffers of these two sizes are kept for reuse: one for short reads, and one for the chunks of a long blocking
/// read.
const SMALL_BUFFER_BYTES: usize = 16 << 10;
const CHUNK_BUFFER_BYTES: usize = 512 << 10;
const MAX_FREE_SMALL_BUFFERS: usize = 128;
const MAX_FREE_CHUNK_BUFFERS: usize = 32;

pub fn is_pinned(bytes: &[u8]) -> bool {
    let mut memory_type = 0_u32;
    let mut attribute = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    let mut data = (&raw mut memory_type).cast();
    // SAFETY: this attribute is one `unsigned int`, which stays 0 for memory that is not registered with CUDA.
    unsafe { sys::cuPointerGetAttributes(1, &raw mut attribute, &raw mut data, bytes.as_ptr() as u64) };
    memory_type != 0
}

struct PinnedBuffer {
    memory: *mut u8,
    capacity: usize,
    copy_event: CudaEvent,
}

// SAFETY: the buffer owns its memory, and pinned memory may be used from any thread.
unsafe impl Send for PinnedBuffer {}

impl PinnedBuffer {
    /// Returns whether the last copy into this buffer has completed or failed.
    fn is_copy_complete(&self) -> bool {
        self.copy_event.context().bind_to_thread().is_err() || self.copy_event.try_is_complete().unwrap_or(true)
    }
}

impl Drop for PinnedBuffer {
    fn drop(&mut self) {
        // Leaks the memory if a copy may still write to it.
        if self.copy_event.synchronize().is_ok() {
            // SAFETY: `memory` came from `malloc_host`, and the last copy into it has completed.
            let _ = unsafe { result::free_host(self.memory.cast()) };
        }
    }
}

fn get_max_free_count(capacity: usize) -> usize {
    match capacity {
        SMALL_BUFFER_BYTES => MAX_FREE_SMALL_BUFFERS,
        CHUNK_BUFFER_BYTES => MAX_FREE_CHUNK_BUFFERS,
        _ => 0,
    }
}

/// Freeing a pinned buffer can wait for the device, so none is freed while these lists are locked.
#[derive(Default)]
struct FreeLists {
    reusable: Vec<PinnedBuffer>,
    /// The buffers of cancelled reads, each kept until its copy completes.
    cancelled: VecDeque<PinnedBuffer>,
}

pub struct StagingPool {
    stream: Arc<CudaStream>,
    free_lists: Mutex<FreeLists>,
}

pub struct StagedRead {
    pool: Arc<StagingPool>,
    /// Taken only when the read is dropped.
    pinned: ManuallyDrop<PinnedBuffer>,
    len: usize,
}

impl StagingPool {
    pub fn new(stream: Arc<CudaStream>) -> Arc<Self> {
        Arc::new(Self { stream, free_lists: Mutex::default() })
    }

    pub fn start_read(self: &Arc<Self>, buffer: Buffer, offset: usize, len: usize) -> Result<StagedRead> {
        self.start_read_with_capacity(len.max(SMALL_BUFFER_BYTES), buffer, offset, len)
    }

    pub fn read_blocking(self: &Arc<Self>, buffer: Buffer, offset: usize, out: &mut [u8]) -> Result<()> {
        let capacity = if out.len() <= SMALL_BUFFER_BYTES { SMALL_BUFFER_BYTES } else { CHUNK_BUFFER_BYTES };
        read_in_chunks(out, capacity, |chunk_offset, len| {
            self.start_read_with_capacity(capacity, buffer, offset + chunk_offset, len)
        })
    }

    fn start_read_with_capacity(
        self: &Arc<Self>,
        capacity: usize,
        buffer: Buffer,
        offset: usize,
        len: usize,
    ) -> Result<StagedRead> {
        assert!(len <= capacity && (offset + len) as u64 <= buffer.size);
        let mut free_lists = self.free_lists.lock();
        let completed: Vec<_> =
            std::iter::from_fn(|| free_lists.cancelled.pop_front_if(|pinned| pinned.is_copy_complete())).collect();
        // A reusable buffer may still be the destination of a copy. Stream order makes its reuse safe.
        let index = free_lists.reusable.iter().position(|pinned| pinned.capacity == capacity);
        let reused = index.map(|index| free_lists.reusable.swap_remove(index));
        drop(free_lists);
        drop(completed);
        let pinned = match reused {
            Some(pinned) => pinned,
            None => {
                let to_allocation_error = |error: DriverError| match error.0 {
                    sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
                        Error::OutOfMemory { op: "read", bytes: capacity as u64 }
                    }
                    _ => to_backend_error(error),
                };
                let copy_event = self.stream.context().new_event(None).map_err(to_allocation_error)?;
                // SAFETY: the memory is only read after a copy has filled it.
                let memory = unsafe { result::malloc_host(capacity, 0) }.map_err(to_allocation_error)?.cast();
                PinnedBuffer { memory, capacity, copy_event }
            }
        };
        // SAFETY: both ranges were checked above, and `pinned` is read or freed only after `copy_event` completes.
        unsafe {
            sys::cuMemcpyDtoHAsync_v2(pinned.memory.cast(), buffer.handle + offset as u64, len, self.stream.cu_stream())
        }
        .result()
        .and_then(|()| pinned.copy_event.record(&self.stream))
        .map_err(to_backend_error)?;
        Ok(StagedRead { pool: self.clone(), pinned: ManuallyDrop::new(pinned), len })
    }
}

impl PendingRead for StagedRead {
    fn is_complete(&self) -> bool {
        self.pinned.is_copy_complete()
    }

    fn finish(self: Box<Self>, out: &mut [u8]) -> Result<()> {
        self.pinned.copy_event.synchronize().map_err(to_backend_error)?;
        // SAFETY: the copy of `len` bytes has completed, and nothing else writes to the buffer.
        out.copy_from_slice(unsafe { std::slice::from_raw_parts(self.pinned.memory, self.len) });

        Ok(())
    }
}

/// Does not wait for the copy, so that a future can be cancelled.
impl Drop for StagedRead {
    fn drop(&mut self) {
        // SAFETY: nothing uses the field after this.
        let pinned = unsafe { ManuallyDrop::take(&mut self.pinned) };
        let mut free_lists = self.pool.free_lists.lock();
        if free_lists.reusable.iter().filter(|other| other.capacity == pinned.capacity).count()
            < get_max_free_count(pinned.capacity)
        {
            free_lists.reusable.push(pinned);
        } else if !pinned.is_copy_complete() {
            free_lists.cancelled.push_back(pinned);
        } else {
            drop(free_lists);
            drop(pinned);
        }
    }
}
