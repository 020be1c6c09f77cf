//! Tests of the public API, on every device.

mod arguments;
mod async_reads;
#[cfg(feature = "cuda")]
mod cuda;
mod device_selection;
mod errors;
mod in_place;
mod index_errors;
mod memory;
mod numerics;
mod ordering;
mod pitfalls;
mod size_limits;
mod transfer;
mod view_mut;
mod views;
#[cfg(feature = "wgpu")]
mod wgpu;

use opsmith::{Device, Element, ErrorKind, Result, Tensor};

fn for_each_device(test: impl Fn(&Device) -> Result<()>) {
    for device in &opsmith::testing::devices() {
        println!("on {device}");
        test(device).unwrap_or_else(|error| panic!("{error}"));
    }
}

/// Opens a new device with the options of `device`. No other test uses its memory pool.
fn open_isolated_device(device: &Device) -> Result<Device> {
    Device::open(device.options())
}

fn make_vector<T: Element>(values: &[T], device: &Device) -> Result<Tensor> {
    Tensor::from_slice(values, &[values.len()], device)
}

/// Returns an `i32` tensor of `shape` with the values `0, 1, 2, ...`.
fn make_arange(shape: &[usize], device: &Device) -> Result<Tensor> {
    Tensor::from_slice(&(0..shape.iter().product::<usize>() as i32).collect::<Vec<_>>(), shape, device)
}

#[track_caller]
fn get_error_kind<T: std::fmt::Debug>(result: Result<T>) -> ErrorKind {
    result.expect_err("the call must fail").kind()
}
