//! Detects batches that the driver aborted. On Metal, wgpu reports them as completed.
//!
//! Each batch ends by moving a token to the next slot of a ring buffer, so the token is lost permanently if a batch
//! does not run. Each read appends a trailer with the token and its batch's serial number, which stale staging memory
//! does not contain.

use wgpu::{BufferUsages, CommandEncoder};

use super::create_buffer;
use super::errors::CallError;

const TOKEN: u32 = 0x6f70_736d;
/// wgpu cannot copy within one buffer, so the ring alternates between two buffers of this many words.
const RING_WORDS: u64 = 1024;
/// The size of a read's trailer: the token and the serial number.
pub const TRAILER_BYTES: u64 = 8;

pub struct AbortDetector {
    ring: [wgpu::Buffer; 2],
    serial_number: wgpu::Buffer,
}

impl AbortDetector {
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Self, CallError> {
        let create_word_buffer =
            |word_count: u64| create_buffer(device, 4 * word_count, BufferUsages::COPY_SRC | BufferUsages::COPY_DST);
        let abort_detector = Self {
            ring: [create_word_buffer(RING_WORDS)?, create_word_buffer(RING_WORDS)?],
            serial_number: create_word_buffer(1)?,
        };
        let (buffer, offset) = abort_detector.locate_token(0);
        queue.write_buffer(buffer, offset, &TOKEN.to_le_bytes());
        Ok(abort_detector)
    }

    /// Returns the buffer and byte offset of the token after batch `batch_number` completes. The first batch is 1.
    fn locate_token(&self, batch_number: usize) -> (&wgpu::Buffer, u64) {
        (&self.ring[batch_number % 2], 4 * (batch_number as u64 / 2 % RING_WORDS))
    }

    pub fn finish_batch(&self, queue: &wgpu::Queue, encoder: &mut CommandEncoder, batch_number: usize) {
        let ((source, source_offset), (destination, destination_offset)) =
            (self.locate_token(batch_number - 1), self.locate_token(batch_number));
        encoder.copy_buffer_to_buffer(source, source_offset, destination, destination_offset, 4);
        encoder.clear_buffer(source, source_offset, Some(4));
        queue.write_buffer(&self.serial_number, 0, &(batch_number as u32).to_le_bytes());
    }

    pub fn copy_trailer(&self, encoder: &mut CommandEncoder, batch_number: usize, staging: &wgpu::Buffer, offset: u64) {
        let (token, token_offset) = self.locate_token(batch_number - 1);
        encoder.copy_buffer_to_buffer(token, token_offset, staging, offset, 4);
        encoder.copy_buffer_to_buffer(&self.serial_number, 0, staging, offset + 4, 4);
    }
}

/// Returns whether `trailer`, from a read in batch `batch_number`, shows that this batch and all earlier batches ran.
pub fn is_trailer_valid(trailer: &[u8], batch_number: usize) -> bool {
    trailer == [TOKEN, batch_number as u32].map(u32::to_le_bytes).as_flattened()
}

#[cfg(test)]
mod tests {
    use super::AbortDetector;
    use crate::backend::wgpu::Wgpu;
    use crate::backend::{Backend, Buffer, PendingRead};
    use crate::{DeviceOptions, Result};

    fn open_with_abort_detector() -> Result<(Wgpu, Buffer)> {
        let backend = Wgpu::open(DeviceOptions::default())?;
        let abort_detector = {
            let _gl_lock = backend.shared.lock_gl_context();
            AbortDetector::new(&backend.shared.device, &backend.shared.queue).unwrap()
        };
        backend.shared.lock().batch.abort_detector = Some(abort_detector);
        let buffer = backend.allocate(512)?.unwrap();
        for value in 1..=3 {
            let mut actual = [0; 5];
            backend.upload(buffer, &[value; 8])?;
            backend.read(buffer, 1, &mut actual)?;
            assert_eq!(actual, [value; 5]);
        }
        Ok((backend, buffer))
    }

    #[test]
    fn read_after_aborted_batch_fails() -> Result<()> {
        let (backend, buffer) = open_with_abort_detector()?;
        backend.zero(buffer, 512)?;
        backend.shared.lock().batch.simulate_abort();
        let error = backend.read(buffer, 0, &mut [0; 4]).unwrap_err();
        assert!(error.to_string().contains("aborted"), "{error}");
        Ok(())
    }

    #[test]
    fn aborted_read_does_not_return_stale_staging_data() -> Result<()> {
        let (backend, buffer) = open_with_abort_detector()?;
        let read = crate::backend::wgpu::read::start_read(&backend.shared, buffer, 1, 5)?;
        backend.shared.lock().batch.simulate_abort();
        read.map_without_copy();
        let error = Box::new(read).finish(&mut [0; 5]).unwrap_err();
        assert!(error.to_string().contains("aborted"), "{error}");
        Ok(())
    }
}
