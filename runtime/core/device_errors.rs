//! Device errors: errors that a kernel detects, mostly out-of-bounds indices. They propagate to dependent tensors.
//!
//! A launch that checks indices is assigned the next error slot of the device's error buffer. Its outputs get a
//! [`Status`] that depends on that slot and on the statuses of its inputs. Slots are read back in batches, in launch
//! order, when the buffer is full or a status is queried. As a result, launches do not block, and a dependency chain of
//! statuses is freed with its batch.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use opsmith_abi::error_buffer::{BUFFER_BYTES, LOOP_LIMIT_CODE, SLOT_COUNT, Slot as ErrorSlot};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::backend::{Buffer, PendingRead};
use crate::{Device, Error, Result};

/// With more pending batches than this, the oldest is resolved. Its readback has almost always completed by then.
const MAX_PENDING_BATCHES: usize = 8;

/// The device error status of a tensor. Unset until the error slots that it depends on have been read back.
#[derive(Default)]
pub(crate) struct Status(OnceLock<Result<()>>);

impl Status {
    pub fn is_resolved(&self) -> bool {
        self.0.get().is_some()
    }
}

pub(crate) type Statuses = SmallVec<[Arc<Status>; 2]>;

/// Adds `status` to `set`, unless it is already present or has resolved to `Ok`.
pub(crate) fn insert_status(set: &mut Statuses, status: &Option<Arc<Status>>) {
    if let Some(status) = status
        && !matches!(status.0.get(), Some(Ok(())))
        && !set.iter().any(|other| Arc::ptr_eq(other, status))
    {
        set.push(status.clone());
    }
}

/// Converts the error slot of one launch to an [`Error`].
#[derive(Clone, Copy)]
pub(crate) struct ErrorDecoder {
    pub op: &'static str,
    /// The error message for invalid values. `None` if the launch checks indices.
    pub error_message: Option<&'static str>,
    /// Whether the index is an `i32` that needs sign extension, because the kernel left its high word at zero.
    pub needs_sign_extension: bool,
}

struct LaunchRecord {
    decoder: Option<ErrorDecoder>,
    input_statuses: Statuses,
    status: Arc<Status>,
}

/// The launches whose readback has not started.
#[derive(Default)]
struct OpenBatch {
    /// The error slot of `records[0]`.
    first_slot: usize,
    records: Vec<LaunchRecord>,
}

/// The launches of one readback in flight.
struct PendingBatch {
    records: Vec<LaunchRecord>,
    readback: Box<dyn PendingRead>,
}

pub(crate) struct ErrorTracker {
    pub buffer: Buffer,
    open_batch: Mutex<OpenBatch>,
    pending_batches: Mutex<VecDeque<PendingBatch>>,
    /// Held while a batch is resolved, so that input statuses resolve before the statuses that depend on them.
    resolve_lock: Mutex<()>,
}

impl ErrorTracker {
    pub fn new(buffer: Buffer) -> Self {
        Self { buffer, open_batch: Mutex::default(), pending_batches: Mutex::default(), resolve_lock: Mutex::default() }
    }

    /// Calls `launch` with the index of its error slot, and returns the status of its outputs.
    pub fn track_launch(
        &self,
        device: &Device,
        decoder: Option<ErrorDecoder>,
        mut input_statuses: Statuses,
        launch: impl FnOnce(u32) -> Result<()>,
    ) -> Result<Option<Arc<Status>>> {
        if decoder.is_none() && input_statuses.len() <= 1 {
            return launch(0).map(|()| input_statuses.pop());
        }
        // The lock spans the launch, so that no other thread reads the slot before the kernel is queued.
        let mut open_batch = self.open_batch.lock();
        let slot = (open_batch.first_slot + open_batch.records.len()) % SLOT_COUNT;
        if slot == 0 {
            self.start_readback(device, &mut open_batch)?;
            device.backend().zero(self.buffer, BUFFER_BYTES)?;
        }
        let launch_result = launch(slot as u32);
        let status = Arc::new(Status::default());
        open_batch.records.push(LaunchRecord { decoder, input_statuses, status: status.clone() });
        drop(open_batch);

        while slot == 0 && self.pending_batches.lock().len() > MAX_PENDING_BATCHES {
            self.resolve_oldest_batch();
        }
        launch_result.map(|()| Some(status))
    }

    /// Starts the readback that [`Self::wait_for_status`] needs, so that one wait can cover it and another read.
    pub fn request_readback(&self, device: &Device, status: &Status) -> Result<()> {
        if status.0.get().is_none() { self.start_readback(device, &mut self.open_batch.lock()) } else { Ok(()) }
    }

    pub fn wait_for_status(&self, device: &Device, status: &Status) -> Result<()> {
        self.request_readback(device, status)?;
        loop {
            match status.0.get() {
                Some(result) => return result.clone(),
                None => self.resolve_oldest_batch(),
            }
        }
    }

    /// Non-blocking version of [`Self::wait_for_status`]. Returns `None` if `status` cannot be resolved yet.
    pub fn poll_status(&self, device: &Device, status: &Status) -> Option<Result<()>> {
        if status.0.get().is_none()
            && let Err(error) = self.start_readback(device, &mut *self.open_batch.try_lock()?)
        {
            return Some(Err(error));
        }
        while status.0.get().is_none() {
            let _resolve_guard = self.resolve_lock.try_lock()?;
            let oldest = self.pending_batches.lock().pop_front_if(|batch| batch.readback.is_complete());
            oldest.map(PendingBatch::resolve_statuses).or(status.0.get().map(drop))?;
        }
        status.0.get().cloned()
    }

    /// Starts reading back the error slots of `open_batch`. On failure its records remain, so the call can be retried.
    fn start_readback(&self, device: &Device, open_batch: &mut OpenBatch) -> Result<()> {
        if open_batch.records.is_empty() {
            return Ok(());
        }
        let [offset, len] =
            [open_batch.first_slot, open_batch.records.len()].map(|slot_count| slot_count * size_of::<ErrorSlot>());
        let readback = device.retry_after_oom(|| device.backend().start_read(self.buffer, offset, len))?;
        let records = std::mem::take(&mut open_batch.records);
        open_batch.first_slot = (open_batch.first_slot + records.len()) % SLOT_COUNT;
        self.pending_batches.lock().push_back(PendingBatch { records, readback });
        Ok(())
    }

    fn resolve_oldest_batch(&self) {
        let _resolve_guard = self.resolve_lock.lock();
        let oldest = self.pending_batches.lock().pop_front();
        oldest.into_iter().for_each(PendingBatch::resolve_statuses);
    }

    /// Drops all pending readbacks, which must not outlive the back end's memory.
    pub fn cancel_readbacks(&mut self) {
        self.pending_batches.get_mut().clear();
    }
}

impl PendingBatch {
    fn resolve_statuses(self) {
        let mut slots = vec![ErrorSlot::default(); self.records.len()];
        let readback_result = self.readback.finish(bytemuck::cast_slice_mut(&mut slots));
        for (record, slot) in self.records.into_iter().zip(slots) {
            let input_result =
                record.input_statuses.iter().filter_map(|input| input.0.get()).try_for_each(Clone::clone);
            let slot_result = record.decoder.map_or(Ok(()), |decoder| decoder.decode_slot(slot));
            record.status.0.get_or_init(|| input_result.and(readback_result.clone()).and(slot_result));
        }
    }
}

impl ErrorDecoder {
    /// For a launch that reports unsigned indices.
    pub fn for_indices(op: &'static str) -> Self {
        Self { op, error_message: None, needs_sign_extension: false }
    }

    fn decode_slot(self, [code, low, high, size]: ErrorSlot) -> Result<()> {
        let index =
            if self.needs_sign_extension { i64::from(low as i32) } else { i64::from(high) << 32 | i64::from(low) };
        match self.error_message {
            _ if code == 0 => Ok(()),
            _ if code == LOOP_LIMIT_CODE => Err(Error::LimitExceeded {
                op: self.op,
                message: "a thread exceeded the 65,535 loop iterations that Mesa's software driver allows".into(),
            }),
            Some(message) => Err(Error::InvalidArgument { op: self.op, message: message.into() }),
            None => Err(Error::IndexOutOfBounds { op: self.op, index, size: size as usize }),
        }
    }
}
