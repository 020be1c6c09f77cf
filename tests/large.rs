//! Tests on tensors that are too large or too slow for a software adapter.

use opsmith::testing::devices;
use opsmith::{BackendKind, DType, Device, ErrorKind, Order, Reduce, Result, Tensor};

#[test]
#[ignore = "needs a GPU with 32 GB"]
fn offsets_above_32_bits_work_on_cuda_and_are_rejected_on_wgpu() -> Result<()> {
    const LEN: usize = 3 << 29;
    for device in &devices() {
        let arange_result = Tensor::arange(0, LEN as i64, 1, DType::I32, device);
        if device.kind() == BackendKind::Wgpu {
            assert_eq!(arange_result.unwrap_err().kind(), ErrorKind::LimitExceeded);
            continue;
        }
        let (a, last) = (arange_result?, LEN as i32 - 1);
        let indices = Tensor::from_slice(&[0, 1 << 30, last], &[3], device)?;
        let read_samples = |result: Tensor| result.flatten()?.index_select(0, &indices)?.to_vec::<i32>();
        assert_eq!(read_samples(a.bitcast(DType::F32)?.flip(&[0])?.bitcast(DType::I32)?)?, [last, last - (1 << 30), 0]);
        assert_eq!(read_samples(a.gather(0, &a)?)?, [0, 1 << 30, last]);
        assert_eq!(read_samples(a.scatter(0, &indices, -1)?)?, [-1; 3]);
        assert_eq!(read_samples(a.roll(1, 0)?)?, [last, (1 << 30) - 1, last - 1]);
        assert_eq!(read_samples(Tensor::cat(&a.chunk(3, 0)?, 0)?)?, [0, 1 << 30, last]);
        assert_eq!(read_samples(a.ge(0)?.cast(DType::I32)?.wrapping_cumsum(0)?)?, [1, (1 << 30) + 1, last + 1]);
        assert_eq!(read_samples(a.sort(0, Order::Descending)?)?, [last, last - (1 << 30), 0]);
        assert_eq!(a.argmax_all()?.item::<i64>()?, i64::from(last));
        assert_eq!(a.ge(last)?.nonzero()?.item::<i64>()?, i64::from(last));
        assert_eq!(a.topk(1, 0, Order::Descending)?.1.item::<i64>()?, i64::from(last));
        assert_eq!(a.narrow(0, LEN - 2, 2)?.to_vec::<i32>()?, [last - 1, last]);
        device.release_pool();
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn tensor_can_have_the_maximum_wgpu_binding_size() -> Result<()> {
    for device in devices().iter().filter(|device| device.kind() == BackendKind::Wgpu) {
        let len = (device.max_tensor_bytes() as usize / 4).min(1 << 30);
        let flipped = Tensor::arange(0, len as i64, 1, DType::I32, device)?.flip(&[0])?;
        assert_eq!(flipped.argmin_all()?.item::<i64>()?, len as i64 - 1);
        assert_eq!(flipped.sort(0, Order::Ascending)?.select(0, len - 2)?.item::<i32>()?, len as i32 - 2);
        device.release_pool();
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn scatter_mean_count_can_exceed_f32_precision() -> Result<()> {
    for device in &devices() {
        let (ones, zeros) =
            (Tensor::full(&[1 << 25], 1, DType::F32, device)?, Tensor::zeros(&[1 << 25], DType::I32, device)?);
        let destination = Tensor::zeros(&[1], DType::F32, device)?;
        assert_eq!(destination.scatter_reduce(0, &zeros, &ones, Reduce::Mean.excluding_self())?.item::<f32>()?, 1.0);
        device.release_pool();
    }
    Ok(())
}

#[test]
#[ignore = "fills a GPU's memory, so run it alone"]
fn out_of_memory_is_an_error_and_the_device_stays_usable() -> Result<()> {
    for options in devices().iter().map(Device::options) {
        let (device, mut allocations) = (&Device::open(options)?, Vec::new());
        let error = std::iter::repeat_with(|| Tensor::zeros(&[1 << 30], DType::U8, device))
            .find_map(|result| result.map(|tensor| allocations.push(tensor)).err());
        assert_eq!(error.unwrap().kind(), ErrorKind::OutOfMemory);
        allocations.clear();
        assert_eq!(Tensor::full(&[1 << 29], 1, DType::U8, device)?.count_nonzero_all()?.item::<i64>()?, 1 << 29);
    }
    Ok(())
}
