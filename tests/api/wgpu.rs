//! Interop with the caller's wgpu device and buffers.

use opsmith::wgpu::util::{BufferInitDescriptor, DeviceExt};
use opsmith::wgpu::{self, BufferUsages};
use opsmith::{DType, Device, Error, ErrorKind, Order, Reduce, Result, Tensor};

use crate::{for_each_device, get_error_kind, make_arange, make_vector, open_isolated_device};

/// An application's wgpu device and queue, and the opsmith `Device` created from them.
struct App {
    gpu: wgpu::Device,
    queue: wgpu::Queue,
    device: Device,
}

fn for_each_app(test: impl Fn(&App) -> Result<()>) {
    // OpenGL is skipped: these tests call wgpu directly, and an OpenGL context allows only one thread at a time.
    for_each_device(|device| {
        let owner = open_isolated_device(device)?;
        let Some((gpu, queue)) = owner.as_wgpu().filter(|(gpu, _)| gpu.adapter_info().backend != wgpu::Backend::Gl)
        else {
            return Ok(());
        };
        test(&App { gpu: gpu.clone(), queue: queue.clone(), device: Device::from_wgpu(gpu.clone(), queue.clone())? })
    });
}

impl App {
    fn create_buffer(&self, words: &[i32]) -> wgpu::Buffer {
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        self.gpu.create_buffer_init(&BufferInitDescriptor { label: None, contents: bytemuck::cast_slice(words), usage })
    }

    fn import_buffer(&self, buffer: &wgpu::Buffer, offset: u64, shape: &[usize], dtype: DType) -> Result<Tensor> {
        // SAFETY: these tests write to a buffer only after a flush.
        unsafe { Tensor::from_wgpu_buffer(buffer, offset, shape, dtype, &self.device) }
    }

    /// Reads `buffer` through wgpu directly, without opsmith.
    fn read_buffer(&self, buffer: &wgpu::Buffer) -> Vec<i32> {
        let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        let staging = self.gpu.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: buffer.size(),
            usage,
            mapped_at_creation: false,
        });
        let mut encoder = self.gpu.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, 0, &staging, 0, buffer.size());
        self.queue.submit([encoder.finish()]);
        staging.map_async(wgpu::MapMode::Read, .., |result| result.unwrap());
        self.gpu.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        bytemuck::pod_collect_to_vec(&staging.get_mapped_range(..).unwrap())
    }
}

#[test]
fn imported_buffer_is_read_in_place_at_any_offset_and_size() {
    for_each_app(|app| {
        for (word_count, first) in [(7, 0), (7, 2), (1024, 0), (1001, 70)] {
            let buffer = app.create_buffer(&(0..word_count).collect::<Vec<_>>());
            let a = app.import_buffer(&buffer, 4 * first as u64, &[(word_count - first) as usize], DType::I32)?;
            assert_eq!(app.device.used_bytes(), 0);
            let before = a.add(1)?;
            app.device.flush()?;
            app.queue.write_buffer(&buffer, 4 * (word_count as u64 - 1), &(-5_i32).to_le_bytes());
            assert_eq!(a.min_all()?.item::<i32>()?, -5);
            assert_eq!(before.to_vec::<i32>()?, (first + 1..=word_count).collect::<Vec<_>>());
        }
        Ok(())
    });
}

#[test]
fn writes_modify_only_the_imported_range() {
    for_each_app(|app| {
        let (device, buffer) = (&app.device, app.create_buffer(&[9, 1, 2, 3, 9]));
        let mut a = app.import_buffer(&buffer, 4, &[3], DType::I32)?;
        let (first, seven) = (&make_vector(&[0], device)?, &make_vector(&[7], device)?);
        type Write<'a> = &'a dyn Fn(&mut Tensor) -> Result<()>;
        let writes: [(Write, _); 7] = [
            (&|a| a.scatter(0, first, 5).and_then(|_| a.index_add(0, first, seven)).map(drop), [1, 2, 3]),
            (&|a| a.slice_assign_mut(0, 2, seven), [1, 2, 7]),
            (&|a| a.index_add_mut(0, first, seven), [8, 2, 7]),
            (&|a| a.masked_fill_mut(&a.lt(3)?, 4), [8, 4, 7]),
            (
                &|a| a.scatter_reduce_mut(0, &first.expand(&[9])?, &seven.expand(&[9])?, Reduce::Sum.excluding_self()),
                [63, 4, 7],
            ),
            (&|a| a.copy_from(a.sort(0, Order::Ascending)?), [4, 7, 63]),
            (&|a| a.copy_from(0), [0, 0, 0]),
        ];
        for (write, [x, y, z]) in writes {
            write(&mut a)?;
            device.flush()?;
            assert_eq!(app.read_buffer(&buffer), [9, x, y, z, 9]);
        }
        app.import_buffer(&buffer, 5, &[2], DType::U8)?.copy_from(1)?;
        device.flush()?;
        assert_eq!(app.read_buffer(&buffer), [9, 0x10100, 0, 0, 9]);
        Ok(())
    });
}

#[test]
fn write_to_an_imported_buffer_fails_if_it_needs_a_copy() {
    for_each_app(|app| {
        let buffer = app.create_buffer(&[1, 2, 3, 4]);
        let mut a = app.import_buffer(&buffer, 0, &[4], DType::I32)?;
        let (mut view, first) = (a.narrow(0, 1, 2)?, make_vector(&[0], &app.device)?);
        let results = [
            view.copy_from(0),
            a.scatter_mut(0, &first, 0),
            a.slice_assign_mut(0, 0, &first),
            a.masked_fill_mut(&a.gt(0)?, 0),
        ];
        assert_eq!(results.map(get_error_kind), [ErrorKind::InvalidArgument; 4]);
        drop(a);
        view.copy_from(0)?;
        app.device.flush()?;
        assert_eq!(app.read_buffer(&buffer), [1, 0, 0, 4]);
        Ok(())
    });
}

#[test]
fn one_buffer_can_hold_both_the_source_and_the_destination() {
    for_each_app(|app| {
        let buffer = app.create_buffer(&(0..256).collect::<Vec<_>>());
        let (source, mut destination) =
            (app.import_buffer(&buffer, 0, &[200], DType::I32)?, app.import_buffer(&buffer, 224, &[200], DType::I32)?);
        destination.copy_from(&source)?;
        app.device.flush()?;
        assert_eq!(app.read_buffer(&buffer), (0..56).chain(0..200).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn two_pass_op_reads_the_original_values_of_an_aliased_input() {
    for_each_app(|app| {
        let (buffer, reversed) = (app.create_buffer(&[1, 2, 3, 4]), make_vector(&[3, 2, 1, 0], &app.device)?);
        let (mut a, src) =
            (app.import_buffer(&buffer, 0, &[4], DType::I32)?, app.import_buffer(&buffer, 0, &[4], DType::I32)?);
        a.scatter_reduce_mut(0, &reversed, &src, Reduce::Sum.excluding_self())?;
        assert_eq!(a.to_vec::<i32>()?, [4, 3, 2, 1]);

        // Portable shaders write the two halves of a 64-bit value in separate passes.
        let buffer = app.create_buffer(&[1, 0, 2, 0, 3, 0, 0, 0]);
        let (mut a, indices) =
            (app.import_buffer(&buffer, 0, &[4], DType::I64)?, app.import_buffer(&buffer, 0, &[4], DType::I64)?);
        let values = [3_i64, 2, 1, 0].map(|low| (7 + low) << 32 | low);
        a.scatter_mut(0, &indices, &make_vector(&values, &app.device)?)?;
        assert_eq!(a.to_vec::<i64>()?, [values[3], values[0], values[1], values[2]]);
        Ok(())
    });
}

#[test]
fn copy_to_u32_checks_the_range_and_dropping_the_device_flushes() {
    for_each_app(|app| {
        let (buffer, device) = (app.create_buffer(&[0; 3]), Device::from_wgpu(app.gpu.clone(), app.queue.clone())?);
        // SAFETY: nothing else writes to the buffer.
        let mut order = unsafe { Tensor::from_wgpu_buffer(&buffer, 0, &[3], DType::U32, &device) }?;
        order.copy_from(make_vector(&[0, -1, 1_i64 << 32], &device)?)?;
        assert_eq!(get_error_kind(order.check()), ErrorKind::InvalidArgument);
        order.copy_from(make_vector(&[5, 9, 7], &device)?.argsort(0, Order::Descending)?)?;
        order.check()?;
        order.slice_assign_mut(0, 0, &make_vector(&[8_u32], &device)?)?;
        drop((order, device));
        assert_eq!(app.read_buffer(&buffer), [8, 2, 0]);
        Ok(())
    });
}

#[test]
fn exported_buffer_is_not_reused_by_the_pool() {
    for_each_app(|app| {
        let tensor = make_arange(&[10], &app.device)?.add(100)?.narrow(0, 3, 4)?;
        // SAFETY: nothing writes to the buffer.
        let export = unsafe { tensor.export_wgpu() }?;
        assert_eq!((export.offset, export.size), (12, 16));
        drop(tensor);
        let others: Vec<_> = (0..4).map(|_| Tensor::full(&[10], 0, DType::I32, &app.device)).collect();
        app.device.synchronize()?;
        assert_eq!(app.read_buffer(&export.buffer)[3..7], [103, 104, 105, 106]);
        drop(others);
        assert_eq!(app.device.used_bytes(), 0);
        Ok(())
    });
}

#[test]
fn write_to_a_unique_tensor_modifies_its_exported_buffer() {
    for_each_app(|app| {
        let mut tensor = make_arange(&[4], &app.device)?;
        // SAFETY: only opsmith writes to the buffer.
        let export = unsafe { tensor.export_wgpu() }?;
        tensor.masked_fill_mut(&tensor.lt(2)?, 9)?;
        app.device.flush()?;
        assert_eq!(app.read_buffer(&export.buffer)[..4], [9, 9, 2, 3]);
        Ok(())
    });
}

#[test]
fn blocking_and_deferred_exports_report_index_errors() {
    for_each_app(|app| {
        let invalid = make_arange(&[3], &app.device)?.index_select(0, &make_vector(&[3], &app.device)?)?;
        // SAFETY: nothing writes to the buffers.
        let (deferred, blocking, transposed) = unsafe {
            (
                invalid.export_wgpu_deferred(),
                invalid.export_wgpu(),
                make_arange(&[2, 2], &app.device)?.transpose(0, 1)?.export_wgpu(),
            )
        };
        assert_eq!(deferred?.1.wait(), Err(Error::IndexOutOfBounds { op: "index_select", index: 3, size: 3 }));
        assert_eq!(
            [blocking, transposed].map(get_error_kind),
            [ErrorKind::IndexOutOfBounds, ErrorKind::InvalidArgument]
        );
        Ok(())
    });
}

#[test]
fn invalid_buffer_is_rejected_and_the_device_stays_usable() {
    for_each_app(|app| {
        let (buffer, destroyed) = (app.create_buffer(&[0; 4]), app.create_buffer(&[0; 4]));
        destroyed.destroy();
        let vertices = app.gpu.create_buffer_init(&BufferInitDescriptor {
            label: None,
            contents: &[0; 16],
            usage: BufferUsages::VERTEX,
        });
        let other = Device::wgpu()?;
        // SAFETY: nothing writes to the buffer.
        let foreign = unsafe { make_arange(&[4], &other)?.export_wgpu() }?.buffer;
        let cases = [
            (&buffer, 0, 5, ErrorKind::ShapeMismatch),
            (&buffer, u64::MAX - 3, 1, ErrorKind::ShapeMismatch),
            (&buffer, 2, 1, ErrorKind::InvalidArgument),
            (&vertices, 0, 1, ErrorKind::InvalidArgument),
            (&destroyed, 0, 1, ErrorKind::Backend),
            (&foreign, 0, 1, ErrorKind::Backend),
        ];
        for (buffer, offset, len, expected) in cases {
            assert_eq!(get_error_kind(app.import_buffer(buffer, offset, &[len], DType::I32)), expected);
        }
        assert_eq!(
            get_error_kind(app.import_buffer(&buffer, 8, &[2], DType::I32)?.as_strided(&[1], &[1], 0)),
            ErrorKind::InvalidArgument
        );
        assert_eq!(make_arange(&[2], &app.device)?.add(1)?.to_vec::<i32>()?, [1, 2]);
        Ok(())
    });
}

#[test]
fn small_range_of_a_buffer_too_large_to_bind_can_be_imported() {
    for_each_app(|app| {
        let size = app.device.max_tensor_bytes() + (1 << 20);
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let buffer = app.gpu.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: size.min(app.gpu.limits().max_buffer_size),
            usage,
            mapped_at_creation: false,
        });
        app.queue.write_buffer(&buffer, buffer.size() - 8, bytemuck::bytes_of(&[4, 5]));
        assert_eq!(app.import_buffer(&buffer, buffer.size() - 8, &[2], DType::I32)?.neg()?.to_vec::<i32>()?, [-4, -5]);
        Ok(())
    });
}

#[test]
fn validation_error_and_device_loss_return_backend_errors() {
    for_each_app(|app| {
        let buffer = app.create_buffer(&[0; 8]);
        let sum = app.import_buffer(&buffer, 0, &[8], DType::I32)?.add(1)?;
        buffer.destroy();
        assert_eq!(get_error_kind(sum.to_vec::<i32>()), ErrorKind::Backend);

        let device = Device::from_wgpu(app.gpu.clone(), app.queue.clone())?;
        let selected = make_arange(&[4], &device)?.index_select(0, &make_vector(&[1], &device)?)?;
        let pending_read = selected.to_vec_async::<i32>();
        app.gpu.destroy();
        assert_eq!(get_error_kind(pollster::block_on(pending_read)), ErrorKind::Backend);
        assert_eq!(
            [selected.check(), selected.neg().and_then(|a| a.to_bytes()).map(drop), device.synchronize()]
                .map(get_error_kind),
            [ErrorKind::Backend; 3]
        );
        Ok(())
    });
}

#[test]
fn user_callback_can_drop_a_tensor() {
    for_each_app(|app| {
        let tensor = app.import_buffer(&app.create_buffer(&[1; 8]), 0, &[8], DType::I32)?;
        let sum = tensor.sum_all()?;
        app.device.flush()?;
        app.queue.on_submitted_work_done(move || drop(tensor));
        for _ in 0..300 {
            sum.neg()?;
        }
        assert_eq!(sum.item::<i64>()?, 8);
        Ok(())
    });
}

/// wgpu scans its list of mappable buffers on every buffer drop, which would make `release_pool` quadratic.
#[test]
fn tensor_buffers_are_not_in_the_list_of_mappable_buffers() {
    for_each_app(|app| {
        let count_mappable_buffers = || format!("{:?}", app.gpu).matches("WeakMapContext").count();
        let (before, _mappable) = (count_mappable_buffers(), app.create_buffer(&[0]));
        let _tensors = (0..100).map(|_| Tensor::zeros(&[8], DType::F32, &app.device)).collect::<Result<Vec<_>>>()?;
        assert_eq!(count_mappable_buffers(), before + 1);
        Ok(())
    });
}
