//! The wgpu back end. Commands are recorded into a batch, which is submitted when it is full or a thread waits for it.

mod abort_detector;
mod adapter;
mod batch;
mod bind_groups;
mod errors;
mod loop_limit;
mod pipelines;
mod read;

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;

pub(crate) use adapter::{get_useful_features, list_adapter_names};
use batch::Batch;
use bind_groups::BindGroupCache;
use errors::{CallError, FatalError, capture_errors, to_backend_error};
use parking_lot::{Mutex, MutexGuard, ReentrantMutexGuard};
use pipelines::PipelineCache;
use rustc_hash::FxHashMap;

use super::{Backend, Binding, Buffer, DeviceInfo, Launch, PendingRead};
use crate::{DeviceOptions, Result};

pub(crate) struct Wgpu {
    info: DeviceInfo,
    shared: SharedHandle,
}

/// A reference-counted handle to [`Shared`]. It is dropped under the OpenGL lock, because dropping the last handle
/// destroys the device.
#[derive(Clone)]
struct SharedHandle(ManuallyDrop<Arc<Shared>>);

impl Deref for SharedHandle {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Drop for SharedHandle {
    fn drop(&mut self) {
        let _gl_lock = self.lock_gl_context();
        // SAFETY: nothing uses the field after this.
        unsafe { ManuallyDrop::drop(&mut self.0) }
    }
}

struct Shared {
    device: wgpu::Device,
    queue: wgpu::Queue,
    backend: wgpu::Backend,
    pipelines: PipelineCache,
    state: Mutex<State>,
    /// Buffers that were freed while `state` was locked, for example by a user callback during a submit. Maps each
    /// handle to the number of bytes that freeing it releases.
    freed_buffers: Mutex<FxHashMap<u64, u64>>,
    fatal_error: FatalError,
}

struct State {
    buffers: FxHashMap<u64, BufferRegion>,
    next_handle: u64,
    batch: Batch,
    bind_groups: BindGroupCache,
    free_staging_buffers: Vec<wgpu::Buffer>,
}

/// The wgpu buffer and start offset of a [`Buffer`]. Only an imported buffer can cover less than its entire wgpu
/// buffer.
#[derive(Clone)]
pub(crate) struct BufferRegion {
    pub buffer: wgpu::Buffer,
    pub start: u64,
}

impl State {
    fn register(&mut self, region: BufferRegion, size: u64) -> Buffer {
        self.next_handle += 1;
        self.buffers.insert(self.next_handle, region);
        Buffer { handle: self.next_handle, size }
    }
}

fn wait_for_submission(submission_index: Option<wgpu::SubmissionIndex>) -> wgpu::PollType {
    wgpu::PollType::Wait { submission_index, timeout: None }
}

fn create_buffer(device: &wgpu::Device, size: u64, usage: wgpu::BufferUsages) -> Result<wgpu::Buffer, CallError> {
    capture_errors(device, || {
        device.create_buffer(&wgpu::BufferDescriptor { label: Some("opsmith"), size, usage, mapped_at_creation: false })
    })
}

impl Wgpu {
    pub fn open(options: DeviceOptions) -> Result<Self> {
        let (device, queue) = adapter::open_device(options)?;
        let backend = Self::from_device(device, queue, options)?;
        let Shared { device, fatal_error, .. } = &*backend.shared;
        let (on_error, on_loss) = (fatal_error.clone(), fatal_error.clone());
        device.on_uncaptured_error(Arc::new(move |error| drop(on_error.record(error))));
        device.set_device_lost_callback(move |_, message| {
            drop(on_loss.record(format!("the device was lost: {message}")))
        });
        Ok(backend)
    }

    /// Uses an existing device, without replacing its error handlers.
    pub fn from_device(device: wgpu::Device, queue: wgpu::Queue, options: DeviceOptions) -> Result<Self> {
        let (info, backend, fatal_error) = (
            adapter::query_device_info(&device, options.portable)?,
            device.adapter_info().backend,
            FatalError::default(),
        );
        let _gl_lock = adapter::lock_gl_context(backend);
        let state = State {
            buffers: FxHashMap::default(),
            next_handle: 0,
            batch: Batch::new(&device, queue.clone(), fatal_error.clone())?,
            bind_groups: BindGroupCache::default(),
            free_staging_buffers: Vec::new(),
        };
        let pipelines = PipelineCache::new(&device, options.checked);
        let shared = Arc::new(Shared {
            device,
            queue,
            backend,
            pipelines,
            state: Mutex::new(state),
            freed_buffers: Mutex::default(),
            fatal_error,
        });
        Ok(Self { info, shared: SharedHandle(ManuallyDrop::new(shared)) })
    }

    pub fn device_and_queue(&self) -> (&wgpu::Device, &wgpu::Queue) {
        (&self.shared.device, &self.shared.queue)
    }

    /// Registers `size` bytes of the caller's buffer. Fails if `region` cannot be bound, for example because its buffer
    /// belongs to another device or has been destroyed.
    pub fn import_buffer(&self, region: BufferRegion, size: u64) -> Result<Buffer> {
        let _gl_lock = self.shared.lock_gl_context();
        let state = &mut *self.shared.lock();
        let buffer = state.register(region, size);
        let result = state
            .bind_groups
            .get_or_create(
                &[Binding { buffer, writable: true }],
                state.batch.params_buffer(),
                &state.buffers,
                &self.shared.pipelines,
            )
            .map(drop);
        result.map(|()| buffer).inspect_err(|_| drop(state.buffers.remove(&buffer.handle)))
    }

    pub fn get_region(&self, buffer: Buffer) -> BufferRegion {
        self.shared.lock().buffers[&buffer.handle].clone()
    }
}

/// Submits pending work, so that writes to an imported buffer are not lost when the last tensor is dropped.
impl Drop for Wgpu {
    fn drop(&mut self) {
        let _ = self.flush();
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        self.release_freed_buffers(&mut state);
        state
    }

    fn release_freed_buffers(&self, state: &mut State) {
        let freed_buffers = std::mem::take(&mut *self.freed_buffers.lock());
        if !freed_buffers.is_empty() {
            state.bind_groups.evict_freed(|handle| freed_buffers.contains_key(&handle));
            state.batch.defer_release(freed_buffers.values().sum());
            freed_buffers.keys().for_each(|handle| drop(state.buffers.remove(handle)));
        }
    }

    /// Frees `buffers`, given as pairs of a handle and the number of bytes that freeing it releases. If `state` is
    /// locked, they are released when it is next locked.
    fn release(&self, buffers: impl IntoIterator<Item = (u64, u64)>) {
        let _gl_lock = self.lock_gl_context();
        self.freed_buffers.lock().extend(buffers);
        self.state.try_lock().into_iter().for_each(|mut state| self.release_freed_buffers(&mut state));
    }

    fn check_fatal_error(&self) -> Result<()> {
        self.fatal_error.check()
    }

    fn lock_gl_context(&self) -> Option<ReentrantMutexGuard<'static, ()>> {
        adapter::lock_gl_context(self.backend)
    }
}

impl Backend for Wgpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, size: u64) -> Result<Option<Buffer>> {
        let _gl_lock = self.shared.lock_gl_context();
        let mut state = self.shared.lock();
        // These usages let render passes draw from an exported buffer.
        let draw_usage = wgpu::BufferUsages::VERTEX | wgpu::BufferUsages::INDEX;
        let usage =
            wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST | draw_usage;
        state.batch.limit_backlog()?;
        // Dropping a buffer scans all buffers of the `wgpu::Device` handle that created it, so each buffer is created
        // from a new handle.
        let device = self.shared.device.as_core().map_or_else(|| self.shared.device.clone(), wgpu::Device::from_core);
        let result = create_buffer(&device, size, usage);
        match result.and_then(|buffer| state.batch.check_headroom(size, 0).map(|()| buffer)) {
            Ok(buffer) => Ok(Some(state.register(BufferRegion { buffer, start: 0 }, size))),
            Err(error) if error.is_out_of_memory() => Ok(None),
            Err(error) => Err(to_backend_error(error)),
        }
    }

    fn free(&self, buffers: &[Buffer]) {
        self.shared.release(buffers.iter().map(|buffer| (buffer.handle, buffer.size)));
    }

    fn release_imported(&self, buffer: Buffer) {
        self.shared.release([(buffer.handle, 0)]);
    }

    /// wgpu tracks usage per buffer, so disjoint regions of one buffer also conflict.
    fn buffers_overlap(&self, first: Buffer, second: Buffer) -> bool {
        let state = self.shared.lock();
        state.buffers[&first.handle].buffer == state.buffers[&second.handle].buffer
    }

    fn copy(&self, source: Buffer, destination: Buffer) -> Result<()> {
        let _gl_lock = self.shared.lock_gl_context();
        let state = &mut *self.shared.lock();
        let (source_region, destination_region) = (&state.buffers[&source.handle], &state.buffers[&destination.handle]);
        state.batch.end_pass_and_get_encoder().copy_buffer_to_buffer(
            &source_region.buffer,
            source_region.start,
            &destination_region.buffer,
            destination_region.start,
            source.size,
        );
        state.batch.count_command(source.size)
    }

    fn upload(&self, buffer: Buffer, bytes: &[u8]) -> Result<()> {
        self.shared.check_fatal_error()?;
        let _gl_lock = self.shared.lock_gl_context();
        let state = &mut *self.shared.lock();
        state.batch.upload(&state.buffers[&buffer.handle].buffer, bytes)
    }

    fn zero(&self, buffer: Buffer, byte_count: u64) -> Result<()> {
        let _gl_lock = self.shared.lock_gl_context();
        let state = &mut *self.shared.lock();
        let byte_count = byte_count.next_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT).min(buffer.size);
        state.batch.end_pass_and_get_encoder().clear_buffer(&state.buffers[&buffer.handle].buffer, 0, Some(byte_count));
        state.batch.count_command(byte_count)
    }

    fn start_read(&self, buffer: Buffer, offset: usize, len: usize) -> Result<Box<dyn PendingRead>> {
        Ok(Box::new(read::start_read(&self.shared, buffer, offset, len)?))
    }

    fn read(&self, buffer: Buffer, offset: usize, out: &mut [u8]) -> Result<()> {
        read::read_blocking(&self.shared, buffer, offset, out)
    }

    fn compile(&self, launch: &Launch<'_>) -> Result<()> {
        let _gl_lock = self.shared.lock_gl_context();
        self.shared.pipelines.get_or_compile(launch).map(drop)
    }

    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        self.shared.check_fatal_error()?;
        let _gl_lock = self.shared.lock_gl_context();
        let pipeline = self.shared.pipelines.get_or_compile(launch)?;
        let state = &mut *self.shared.lock();
        let bind_group = state.bind_groups.get_or_create(
            launch.bindings,
            state.batch.params_buffer(),
            &state.buffers,
            &self.shared.pipelines,
        )?;
        state.batch.dispatch(&pipeline, bind_group, launch)
    }

    fn flush(&self) -> Result<()> {
        let _gl_lock = self.shared.lock_gl_context();
        self.shared.lock().batch.submit()?;
        self.shared.check_fatal_error()
    }

    fn synchronize(&self) -> Result<()> {
        let _gl_lock = self.shared.lock_gl_context();
        let (submission_index, batch_number) = {
            let batch = &mut self.shared.lock().batch;
            (batch.submit()?, batch.number() - 1)
        };
        self.shared.fatal_error.poll(&self.shared.device, wait_for_submission(submission_index))?;
        self.shared.lock().batch.mark_completed(batch_number);
        self.shared.check_fatal_error()
    }
}
