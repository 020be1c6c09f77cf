//! Records dispatches into one pass and their params into one buffer, and submits them together.

use std::collections::VecDeque;

use super::abort_detector::AbortDetector;
use super::errors::{CallError, FatalError};
use super::{capture_errors, create_buffer, to_backend_error, wait_for_submission};
use crate::backend::Launch;
use crate::{Error, Result};

/// The size of the params binding. No kernel's params are larger.
pub const PARAMS_BINDING_BYTES: u64 = opsmith_abi::MAX_PARAMS_BYTES as u64;
/// WebGPU's default `min_uniform_buffer_offset_alignment`. No adapter requires more.
const PARAMS_ALIGNMENT: usize = 256;
const MAX_BATCH_COMMANDS: usize = 128;
/// A batch is submitted once it accesses this many bytes. It then runs much longer than its submission takes.
const MAX_BATCH_BYTES: u64 = 1 << 30;
/// A thread blocks when it is more than this many batches ahead of the GPU, which bounds the backlog of a loop that
/// never reads a result.
const MAX_BATCHES_IN_FLIGHT: usize = 16;
/// Freed buffers and upload staging memory are released only when their batch completes. A thread waits for the device
/// while more than this many bytes are pending release.
const MAX_PENDING_RELEASE_BYTES: u64 = 128 << 20;
const UPLOAD_CHUNK_BYTES: usize = 8 << 20;
/// The factor by which uploaded bytes count towards [`MAX_BATCH_BYTES`], so that each full chunk is submitted
/// immediately.
const UPLOAD_WEIGHT: u64 = MAX_BATCH_BYTES / UPLOAD_CHUNK_BYTES as u64;
/// The staging memory that must remain available: wgpu loses the device if it cannot stage a write, and every batch
/// writes its params. Availability is checked after every `HEADROOM_BYTES / 4` allocated bytes.
const HEADROOM_BYTES: u64 = 16 << 20;
const MAX_WORKGROUPS_PER_DIMENSION: u32 = 65_535;

pub struct Batch {
    device: wgpu::Device,
    queue: wgpu::Queue,
    /// Declared before `encoder` so that it is dropped first: it borrows the encoder through an erased lifetime.
    pass: Option<wgpu::ComputePass<'static>>,
    encoder: Option<wgpu::CommandEncoder>,
    params: Vec<u8>,
    params_buffer: wgpu::Buffer,
    command_count: usize,
    accessed_bytes: u64,
    submitted_count: usize,
    /// Submitted batches that are not known to be complete, each with the number of bytes released when it completes.
    in_flight: VecDeque<(wgpu::SubmissionIndex, u64)>,
    /// The number of bytes released when the batch that is being recorded completes.
    release_bytes: u64,
    bytes_since_headroom_check: u64,
    fatal_error: FatalError,
    pub abort_detector: Option<AbortDetector>,
}

impl Batch {
    pub fn new(device: &wgpu::Device, queue: wgpu::Queue, fatal_error: FatalError) -> Result<Self> {
        let is_metal = device.adapter_info().backend == wgpu::Backend::Metal;
        let usage = wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST;
        Ok(Self {
            params_buffer: create_buffer(device, MAX_BATCH_COMMANDS as u64 * PARAMS_BINDING_BYTES, usage)
                .map_err(to_backend_error)?,
            abort_detector: is_metal
                .then(|| AbortDetector::new(device, &queue))
                .transpose()
                .map_err(to_backend_error)?,
            device: device.clone(),
            queue,
            pass: None,
            encoder: None,
            params: Vec::new(),
            command_count: 0,
            accessed_bytes: 0,
            submitted_count: 0,
            in_flight: VecDeque::new(),
            release_bytes: 0,
            bytes_since_headroom_check: 0,
            fatal_error,
        })
    }

    pub fn params_buffer(&self) -> &wgpu::Buffer {
        &self.params_buffer
    }

    /// The sequence number of the batch that is being recorded. The first batch is 1.
    pub fn number(&self) -> usize {
        self.submitted_count + 1
    }

    /// Records that batch `number` and all earlier batches have completed, so that later commands need not poll them.
    pub fn mark_completed(&mut self, number: usize) {
        self.in_flight.drain(..self.in_flight.len().saturating_sub(self.submitted_count.saturating_sub(number)));
    }

    /// Ends the compute pass and returns the encoder, for a command that is not allowed inside a pass. The caller must
    /// then call [`Batch::count_command`].
    pub fn end_pass_and_get_encoder(&mut self) -> &mut wgpu::CommandEncoder {
        self.pass = None;
        self.encoder.get_or_insert_with(|| self.device.create_command_encoder(&Default::default()))
    }

    /// If abort detection is enabled, records the copies that write its trailer to `staging` at `offset`. The caller
    /// must then call [`Batch::count_command`].
    pub fn copy_abort_trailer(&mut self, staging: &wgpu::Buffer, offset: u64) {
        let number = self.number();
        if let (Some(abort_detector), Some(encoder)) = (&self.abort_detector, &mut self.encoder) {
            abort_detector.copy_trailer(encoder, number, staging, offset);
        }
    }

    pub fn dispatch(
        &mut self,
        pipeline: &wgpu::ComputePipeline,
        bind_group: &wgpu::BindGroup,
        launch: &Launch<'_>,
    ) -> Result<()> {
        let mut pass = self.pass.take().unwrap_or_else(|| {
            self.end_pass_and_get_encoder().begin_compute_pass(&Default::default()).forget_lifetime()
        });
        let offset = self.params.len().next_multiple_of(PARAMS_ALIGNMENT);
        self.params.resize(offset, 0);
        self.params.extend_from_slice(launch.params);

        let row_count = launch.group_count.div_ceil(MAX_WORKGROUPS_PER_DIMENSION);
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, bind_group, &[offset as u32]);
        pass.dispatch_workgroups(launch.group_count.div_ceil(row_count), row_count, 1);
        self.pass = Some(pass);

        // Estimates the bytes accessed at no more than 1 MiB per workgroup, since a small grid cannot cover large
        // buffers.
        let bound_bytes = launch.bindings.iter().map(|binding| binding.buffer.size).sum::<u64>();
        self.count_command(bound_bytes.min(u64::from(launch.group_count) << 20))
    }

    pub fn upload(&mut self, buffer: &wgpu::Buffer, bytes: &[u8]) -> Result<()> {
        // `write_buffer` executes before the recorded commands, which may still use the buffer's previous contents.
        if self.encoder.is_some() {
            self.submit()?;
        }
        let (words, tail) = bytes.as_chunks::<4>();
        let mut padded_tail = [0; 4];
        padded_tail[..tail.len()].copy_from_slice(tail);
        let mut offset = 0;
        for chunk in
            words.as_flattened().chunks(UPLOAD_CHUNK_BYTES).chain((!tail.is_empty()).then_some(&padded_tail[..]))
        {
            let chunk_bytes = chunk.len() as u64;
            self.check_headroom(chunk_bytes, chunk_bytes).map_err(|error| match error.is_out_of_memory() {
                true => Error::OutOfMemory { op: "upload", bytes: chunk_bytes },
                false => to_backend_error(error),
            })?;
            capture_errors(&self.device, || self.queue.write_buffer(buffer, offset, chunk))
                .map_err(|error| self.fatal_error.record(error))?;
            offset += chunk_bytes;
            self.release_bytes += chunk_bytes;
            self.count_command(chunk_bytes * UPLOAD_WEIGHT)?;
        }
        Ok(())
    }

    /// Records an allocation of `allocated_bytes`, and periodically checks that [`HEADROOM_BYTES`] plus `staging_bytes`
    /// can still be allocated. The check creates a staging buffer, because that, unlike a staged write, can fail
    /// without losing the device.
    pub fn check_headroom(&mut self, allocated_bytes: u64, staging_bytes: u64) -> Result<(), CallError> {
        self.bytes_since_headroom_check += allocated_bytes;
        if self.bytes_since_headroom_check >= HEADROOM_BYTES / 4 {
            let usage = wgpu::BufferUsages::MAP_WRITE | wgpu::BufferUsages::COPY_SRC;
            create_buffer(&self.device, HEADROOM_BYTES + staging_bytes, usage)?;
            self.bytes_since_headroom_check = 0;
        }
        Ok(())
    }

    /// Records `bytes` of dropped buffers, which wgpu keeps alive while queued work may use them.
    pub fn defer_release(&mut self, bytes: u64) {
        match self.in_flight.back_mut() {
            _ if self.command_count > 0 => self.release_bytes += bytes,
            Some((_, release_bytes)) => *release_bytes += bytes,
            None => {}
        }
    }

    /// Counts a recorded command that accesses `bytes` bytes, and submits the batch if it is full.
    pub fn count_command(&mut self, bytes: u64) -> Result<()> {
        self.command_count += 1;
        self.accessed_bytes += bytes;
        if self.command_count >= MAX_BATCH_COMMANDS || self.accessed_bytes >= MAX_BATCH_BYTES {
            self.submit()?;
        }
        self.limit_backlog()
    }

    /// Waits for the oldest batches until [`MAX_BATCHES_IN_FLIGHT`] and [`MAX_PENDING_RELEASE_BYTES`] are respected.
    pub fn limit_backlog(&mut self) -> Result<()> {
        if self.release_bytes > MAX_PENDING_RELEASE_BYTES / 4 {
            self.submit()?;
        }
        while self.in_flight.len() > MAX_BATCHES_IN_FLIGHT
            || self.in_flight.iter().map(|(_, bytes)| bytes).sum::<u64>() > MAX_PENDING_RELEASE_BYTES
        {
            self.fatal_error
                .poll(&self.device, wait_for_submission(self.in_flight.pop_front().map(|(index, _)| index)))?;
        }
        Ok(())
    }

    /// Submits the recorded commands, if any. Returns the index of the latest submission that is still in flight.
    pub fn submit(&mut self) -> Result<Option<wgpu::SubmissionIndex>> {
        if self.command_count > 0 {
            let number = self.number();
            let submission = capture_errors(&self.device, || {
                self.pass = None;
                if let Some(abort_detector) = &self.abort_detector {
                    let create_encoder = || self.device.create_command_encoder(&Default::default());
                    abort_detector.finish_batch(&self.queue, self.encoder.get_or_insert_with(create_encoder), number);
                }
                // This write executes after earlier batches and before this one, so all batches can share the params
                // buffer.
                self.queue.write_buffer(&self.params_buffer, 0, &self.params);
                self.queue.submit(self.encoder.take().map(wgpu::CommandEncoder::finish))
            });
            self.params.clear();
            (self.command_count, self.accessed_bytes, self.submitted_count) = (0, 0, number);
            let submission = submission.map_err(|error| self.fatal_error.record(error))?;
            let submission =
                submission.ok_or_else(|| self.fatal_error.record("the queue rejected a batch of commands"))?;
            self.in_flight.push_back((submission, std::mem::take(&mut self.release_bytes)));
        }
        Ok(self.in_flight.back().map(|(index, _)| index.clone()))
    }

    /// Discards the recorded commands, but counts their batch as submitted.
    #[cfg(test)]
    pub fn simulate_abort(&mut self) {
        let _gl_lock = super::adapter::lock_gl_context(self.device.adapter_info().backend);
        (self.pass, self.encoder, self.command_count, self.submitted_count) = (None, None, 0, self.number());
    }
}
