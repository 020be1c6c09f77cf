//! Mapped pinned host memory for small kernel results, such as a count or a range. Reading it needs a synchronization
//! but no copy.

use std::ptr;
use std::sync::Arc;

use cudarc::driver::{CudaContext, DriverError, result, sys};
use parking_lot::Mutex;

use crate::backend::{Buffer, MIN_ALLOCATION_BYTES};

const BUFFER_COUNT: u64 = 64;

/// A pool of `BUFFER_COUNT` mapped buffers. With unified addressing, which every supported device has, kernels access
/// pinned memory by its host address.
pub struct MappedHostBuffers {
    context: Arc<CudaContext>,
    base_address: u64,
    free_list: Mutex<Vec<u64>>,
}

impl MappedHostBuffers {
    pub fn new(context: Arc<CudaContext>) -> Result<Self, DriverError> {
        // SAFETY: the memory is only read after a kernel has written it.
        let memory = unsafe {
            result::malloc_host((BUFFER_COUNT * MIN_ALLOCATION_BYTES) as usize, sys::CU_MEMHOSTALLOC_DEVICEMAP)
        }?;
        let base_address = memory.expose_provenance() as u64;
        Ok(Self {
            context,
            base_address,
            free_list: Mutex::new((0..BUFFER_COUNT).map(|index| base_address + index * MIN_ALLOCATION_BYTES).collect()),
        })
    }

    pub fn allocate(&self) -> Option<Buffer> {
        self.free_list.lock().pop().map(|handle| Buffer { handle, size: MIN_ALLOCATION_BYTES })
    }

    pub fn free(&self, buffer: Buffer) {
        self.free_list.lock().push(buffer.handle);
    }

    pub fn contains(&self, buffer: Buffer) -> bool {
        (self.base_address..self.base_address + BUFFER_COUNT * MIN_ALLOCATION_BYTES).contains(&buffer.handle)
    }

    /// # Safety
    ///
    /// No kernel may be writing to `buffer`.
    pub unsafe fn read(&self, buffer: Buffer, offset: usize, out: &mut [u8]) {
        assert!(self.contains(buffer) && (offset + out.len()) as u64 <= MIN_ALLOCATION_BYTES);
        // SAFETY: the range is within this allocation.
        unsafe {
            ptr::with_exposed_provenance::<u8>(buffer.handle as usize + offset).copy_to(out.as_mut_ptr(), out.len())
        };
    }
}

impl Drop for MappedHostBuffers {
    fn drop(&mut self) {
        if self.context.bind_to_thread().is_ok() {
            // SAFETY: the memory came from `malloc_host`, and the back end has synchronized its stream.
            let _ = unsafe { result::free_host(ptr::with_exposed_provenance_mut(self.base_address as usize)) };
        }
    }
}
