//! Interop with the caller's cudarc stream and memory.

use opsmith::cudarc::driver::sys::CUstreamCaptureMode;
use opsmith::cudarc::driver::{CudaContext, result};
use opsmith::{DType, Device, ErrorKind, Order, Result, Tensor};

use crate::{get_error_kind, make_arange, make_vector};

#[test]
#[ignore = "needs a CUDA device"]
fn imported_slice_is_read_and_written_in_place() -> Result<()> {
    let context = CudaContext::new(0).unwrap();
    for stream in [context.default_stream(), context.new_stream().unwrap()] {
        let device = &Device::from_cuda(stream.clone())?;
        for (word_count, offset) in [(7, 0), (7, 2), (1024, 0), (1001, 70)] {
            let mut slice = stream.clone_htod(&(0..word_count).collect::<Vec<i32>>()).unwrap();
            let len = (word_count - offset - 1) as usize;
            // SAFETY: the slice outlives the tensors, and all work is on one stream.
            let import_slice = |start: i32| unsafe {
                Tensor::from_cuda_slice(&slice.slice(start as usize..), &[len], DType::I32, device)
            };
            let (mut a, shifted_view) = (import_slice(offset)?, import_slice(offset + 1)?);
            assert_eq!(device.used_bytes(), 0);

            a.copy_from(&shifted_view)?;
            let shifted: Vec<_> = (0..offset).chain(offset + 1..word_count).chain([word_count - 1]).collect();
            assert_eq!(stream.clone_dtoh(&slice).unwrap(), shifted);
            assert_eq!(get_error_kind(a.clone().copy_from(0)), ErrorKind::InvalidArgument);

            let sorted = a.sort(0, Order::Descending)?;
            stream.memset_zeros(&mut slice).unwrap();
            assert_eq!(a.max_all()?.item::<i32>()?, 0);
            assert_eq!(sorted.to_vec::<i32>()?, (offset + 1..word_count).rev().collect::<Vec<_>>());
        }
    }
    assert_eq!(get_error_kind(Device::from_cuda(context.per_thread_stream())), ErrorKind::InvalidArgument);
    Ok(())
}

#[test]
#[ignore = "needs a CUDA device"]
fn exported_slice_outlives_its_tensor() -> Result<()> {
    let device = &Device::cuda()?;
    let invalid = make_arange(&[3], device)?.index_select(0, &make_vector(&[3], device)?)?;
    // SAFETY: nothing writes to the slices.
    let (export, blocking, deferred, wrong_dtype) = unsafe {
        (
            make_arange(&[10], device)?.narrow(0, 3, 4)?.export_cuda::<i32>()?,
            invalid.export_cuda::<i32>(),
            invalid.export_cuda_deferred::<i32>()?,
            invalid.export_cuda::<f32>(),
        )
    };
    Tensor::full(&[10], 0, DType::I32, device)?;
    assert_eq!(device.as_cuda().unwrap().clone_dtoh(&*export).unwrap(), [3, 4, 5, 6]);
    assert_eq!(
        [get_error_kind(blocking), get_error_kind(deferred.1.wait()), get_error_kind(wrong_dtype)],
        [ErrorKind::IndexOutOfBounds, ErrorKind::IndexOutOfBounds, ErrorKind::DTypeMismatch]
    );
    drop((export, deferred, invalid));
    assert_eq!(device.used_bytes(), 0);
    Ok(())
}

#[test]
fn compile_error_includes_the_compiler_log() {
    let error = opsmith::testing::compile_cuda("broken", "__global__ void f() { nonsense; }", 90).unwrap_err();
    assert!(error.kind() == ErrorKind::Backend && error.to_string().contains("nonsense"), "{error}");
}

#[test]
fn unsupported_architecture_is_rejected_before_compilation() {
    assert!(
        opsmith::testing::compile_cuda("empty", "", 9990).unwrap_err().to_string().contains("does not support sm_9990")
    );
}

/// A replay of the graph would write to pooled memory that has since been reused by other tensors.
#[test]
#[ignore = "needs a CUDA device"]
fn ops_on_a_capturing_stream_are_rejected() -> Result<()> {
    let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
    let device = &Device::from_cuda(stream.clone())?;
    let (a, dropped) = (make_arange(&[4], device)?, make_arange(&[4], device)?);
    a.add(1)?.check()?;

    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).unwrap();
    let error_kinds = [
        get_error_kind(a.add(1)),
        get_error_kind(a.contiguous()),
        get_error_kind(make_arange(&[4], device)),
        get_error_kind(a.to_vec::<i32>()),
    ];
    drop(dropped);
    device.release_pool();
    // SAFETY: the stream is capturing. The graph is empty, and is not used.
    unsafe { result::stream::end_capture(stream.cu_stream()) }.unwrap();

    assert_eq!(error_kinds, [ErrorKind::InvalidArgument; 4]);
    assert_eq!(a.add(1)?.to_vec::<i32>()?, [1, 2, 3, 4]);
    Ok(())
}
