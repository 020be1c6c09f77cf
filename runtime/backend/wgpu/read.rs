//! Device-to-host reads through a mapped staging buffer.

use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::abort_detector::{TRAILER_BYTES, is_trailer_valid};
use super::{SharedHandle, create_buffer, to_backend_error, wait_for_submission};
use crate::backend::{Buffer, PendingRead, read_in_chunks};
use crate::{Error, Result};

/// Staging buffers of these two sizes are kept for reuse.
const SMALL_BUFFER_BYTES: u64 = 64 * 1024;
const CHUNK_BUFFER_BYTES: u64 = 4 << 20;
const MAX_FREE_SMALL_BUFFERS: usize = 128;
const MAX_FREE_CHUNK_BUFFERS: usize = 2;
/// How long to poll before blocking. Polling detects completion tens of microseconds sooner than blocking does.
const POLL_DURATION: Duration = Duration::from_micros(500);

pub struct StagedRead {
    shared: SharedHandle,
    batch_number: usize,
    staging: wgpu::Buffer,
    /// The requested bytes within `staging`. Copies are aligned to 4-byte words, so `staging` may hold a few more.
    requested_range: Range<usize>,
    /// The size of the data plus the abort detector's trailer, if there is one.
    mapped_bytes: u64,
    map_result: Arc<OnceLock<Result<(), wgpu::BufferAsyncError>>>,
}

pub fn start_read(shared: &SharedHandle, buffer: Buffer, offset: usize, len: usize) -> Result<StagedRead> {
    shared.check_fatal_error()?;
    let requested_range = offset % 4..offset % 4 + len;
    let copy_bytes = requested_range.end.next_multiple_of(4) as u64;
    let _gl_lock = shared.lock_gl_context();
    let state = &mut *shared.lock();
    let mapped_bytes = copy_bytes + if state.batch.abort_detector.is_some() { TRAILER_BYTES } else { 0 };
    let size =
        [SMALL_BUFFER_BYTES, CHUNK_BUFFER_BYTES].into_iter().find(|&size| mapped_bytes <= size).unwrap_or(mapped_bytes);
    let staging = match state.free_staging_buffers.iter().rposition(|candidate| candidate.size() == size) {
        Some(index) => state.free_staging_buffers.swap_remove(index),
        None => {
            let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
            create_buffer(&shared.device, size, usage).map_err(|error| match error.is_out_of_memory() {
                true => Error::OutOfMemory { op: "read", bytes: copy_bytes },
                false => to_backend_error(error),
            })?
        }
    };
    let map_result = Arc::new(OnceLock::new());
    let callback_result = map_result.clone();
    let (source, encoder) = (&state.buffers[&buffer.handle], state.batch.end_pass_and_get_encoder());
    encoder.copy_buffer_to_buffer(
        &source.buffer,
        source.start + (offset - requested_range.start) as u64,
        &staging,
        0,
        copy_bytes,
    );
    encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, ..mapped_bytes, move |result| {
        drop(callback_result.set(result))
    });
    state.batch.copy_abort_trailer(&staging, copy_bytes);
    let batch_number = state.batch.number();
    state.batch.count_command(copy_bytes)?;
    Ok(StagedRead { shared: shared.clone(), batch_number, staging, requested_range, mapped_bytes, map_result })
}

pub fn read_blocking(shared: &SharedHandle, buffer: Buffer, offset: usize, out: &mut [u8]) -> Result<()> {
    // Reserves 4 bytes, because a chunk that starts inside a word is copied from the start of that word.
    read_in_chunks(out, (CHUNK_BUFFER_BYTES - TRAILER_BYTES) as usize - 4, |chunk_offset, len| {
        start_read(shared, buffer, offset + chunk_offset, len)
    })
}

impl StagedRead {
    fn wait_until_mapped(&self, submission_index: Option<wgpu::SubmissionIndex>) -> Result<()> {
        let start_time = Instant::now();
        loop {
            self.shared.check_fatal_error()?;
            if let Some(result) = self.map_result.get() {
                return result.clone().map_err(to_backend_error);
            }
            // Loops even after a blocking wait, because another thread's poll may be running the map callback.
            let poll_type = if start_time.elapsed() < POLL_DURATION {
                wgpu::PollType::Poll
            } else {
                wait_for_submission(submission_index.clone())
            };
            self.shared.fatal_error.poll(&self.shared.device, poll_type)?;
        }
    }

    /// Submits the current batch only if it contains this read, so that later work stays batched.
    fn submit_if_pending(&self) -> Result<()> {
        let batch = &mut self.shared.lock().batch;
        if batch.number() == self.batch_number { batch.submit().map(drop) } else { Ok(()) }
    }

    /// Maps the staging buffer as wgpu does after a batch that was aborted.
    #[cfg(test)]
    pub fn map_without_copy(&self) {
        let (_gl_lock, callback_result) = (self.shared.lock_gl_context(), self.map_result.clone());
        self.staging
            .map_async(wgpu::MapMode::Read, ..self.mapped_bytes, move |result| drop(callback_result.set(result)));
    }
}

impl PendingRead for StagedRead {
    fn is_complete(&self) -> bool {
        let _gl_lock = self.shared.lock_gl_context();
        let is_complete = || self.map_result.get().is_some() || self.shared.check_fatal_error().is_err();
        is_complete()
            || self.submit_if_pending().is_err()
            || self.shared.fatal_error.poll(&self.shared.device, wgpu::PollType::Poll).is_err()
            || is_complete()
    }

    fn finish(self: Box<Self>, out: &mut [u8]) -> Result<()> {
        let _gl_lock = self.shared.lock_gl_context();
        let submission_index =
            if self.map_result.get().is_some() { None } else { self.shared.lock().batch.submit()? };
        self.wait_until_mapped(submission_index)?;

        let view = self.staging.get_mapped_range(..self.mapped_bytes).map_err(to_backend_error)?;
        let trailer = &view[self.requested_range.end.next_multiple_of(4)..];
        if !trailer.is_empty() && !is_trailer_valid(trailer, self.batch_number) {
            return Err(self.shared.fatal_error.record("the driver aborted a batch of commands"));
        }
        out.copy_from_slice(&view[self.requested_range.clone()]);
        drop(view);
        let Self { shared, batch_number, staging, .. } = *self;
        let mut state = shared.lock();
        state.batch.mark_completed(batch_number);
        super::capture_errors(&shared.device, || staging.unmap()).map_err(to_backend_error)?;
        let max_free_count = match staging.size() {
            SMALL_BUFFER_BYTES => MAX_FREE_SMALL_BUFFERS,
            CHUNK_BUFFER_BYTES => MAX_FREE_CHUNK_BUFFERS,
            _ => 0,
        };
        if state.free_staging_buffers.iter().filter(|candidate| candidate.size() == staging.size()).count()
            < max_free_count
        {
            state.free_staging_buffers.push(staging);
        }
        Ok(())
    }
}
