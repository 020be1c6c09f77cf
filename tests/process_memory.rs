//! Process memory usage on a software adapter, whose buffers are host memory.
//!
//! The checks share one test, since no other test may run concurrently in the process.
#![cfg(all(target_os = "linux", feature = "wgpu"))]

use std::fs;

use opsmith::{DType, Device, ErrorKind, Result, Tensor};

const MIB: usize = 1 << 20;

fn read_status_bytes(key: &str) -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let kilobytes = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    1024 * kilobytes.trim().trim_end_matches(" kB").parse::<usize>().unwrap()
}

fn limit_address_space(bytes: libc::rlim_t) {
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is to a live `rlimit`.
    let status = unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) };
    assert_eq!(status, 0);
}

fn check_queued_buffers_are_released(device: &Device) -> Result<()> {
    for index in 0..400 {
        Tensor::zeros(&[(1 + index % 32) * MIB], DType::U8, device)?;
    }
    device.synchronize()?;
    let peak_mib = read_status_bytes("VmHWM:") / MIB;
    assert!(peak_mib < 400, "the process peaked at {peak_mib} MiB");
    Ok(())
}

fn check_upload_oom_is_recoverable(device: &Device) -> Result<()> {
    let (existing, data) = (Tensor::full(&[4], 7, DType::I32, device)?, vec![3_u8; 120 * MIB]);
    let pooled: Vec<_> = (0..12).map(|_| Tensor::zeros(&[70 * MIB], DType::U8, device)).collect::<Result<_>>()?;
    device.synchronize()?;
    drop(pooled);
    assert!(device.pooled_bytes() >= 840 << 20);

    // The limit fits the tensor, but not a staging buffer in addition.
    limit_address_space((read_status_bytes("VmSize:") + 136 * MIB) as libc::rlim_t);
    let mut uploads = Vec::new();
    let error = loop {
        match Tensor::from_slice(&data, &[data.len()], device) {
            Ok(upload) => uploads.push(upload),
            Err(error) => break error,
        }
    };
    limit_address_space(libc::RLIM_INFINITY);
    assert_eq!((error.kind(), device.pooled_bytes() < 256 << 20), (ErrorKind::OutOfMemory, true), "{error}");
    assert!(uploads.len() >= 4, "only {} uploads fit in the memory of the pool", uploads.len());
    assert_eq!(existing.to_vec::<i32>()?, [7; 4]);
    for upload in uploads {
        assert_eq!(upload.select(0, data.len() - 1)?.item::<u8>()?, 3);
    }
    Ok(())
}

#[test]
fn memory_is_bounded_and_out_of_memory_loses_no_data() -> Result<()> {
    let adapters = Device::adapters();
    let index = adapters.iter().position(|adapter| adapter.name.contains("llvmpipe"));
    let device = Device::at(index.expect("this test needs Mesa's software driver: apt install mesa-vulkan-drivers"))?;
    check_queued_buffers_are_released(&device)?;
    check_upload_oom_is_recoverable(&device)
}
