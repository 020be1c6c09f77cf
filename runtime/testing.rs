//! Helpers for testing ops. The tests that are generated from a spec's examples use them.

use std::sync::LazyLock;

use crate::{BackendKind, DType, Device, DeviceOptions, Error, Result, Tensor};

/// Returns the devices that a test should pass on: wgpu with its native features, wgpu restricted to the portable
/// target, and CUDA if a CUDA GPU is present. `OPSMITH_BACKEND` and `OPSMITH_PORTABLE` narrow the list, and
/// `OPSMITH_CHECKED` applies to every device.
///
/// # Panics
///
/// If an expected device cannot be opened, including a CUDA GPU that is present, so that a test cannot pass without
/// running on any device. The message says what to install.
pub fn devices() -> Vec<Device> {
    static DEVICES: LazyLock<Result<Vec<Device>>> = LazyLock::new(|| {
        let options = DeviceOptions::from_env()?;
        let mut devices = Vec::new();
        for (kind, portable) in [(BackendKind::Wgpu, false), (BackendKind::Wgpu, true), (BackendKind::Cuda, false)] {
            let is_feature_enabled = match kind {
                BackendKind::Wgpu => cfg!(feature = "wgpu"),
                BackendKind::Cuda => cfg!(feature = "cuda"),
            };
            if options.backend.map_or(is_feature_enabled, |backend| backend == kind) && (portable || !options.portable)
            {
                let has_gpu = || Device::adapters().iter().any(|adapter| adapter.backend == kind);
                if kind == BackendKind::Wgpu || devices.is_empty() || has_gpu() {
                    devices.push(Device::open(DeviceOptions { backend: Some(kind), portable, ..options })?);
                }
            }
        }
        if devices.is_empty() { Ok(vec![Device::auto()?]) } else { Ok(devices) }
    });
    DEVICES.clone().unwrap_or_else(|error| panic!("{error}"))
}

/// Returns `None` if the op failed only because the adapter lacks a hardware feature, such as `f64`.
pub fn if_supported<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::UnsupportedDType { message, .. }) if message.contains(crate::exec::MISSING_FEATURE_MARKER) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// Asserts that `actual` and `expected` have the same dtype and shape, and approximately equal values. NaN equals NaN.
///
/// The relative tolerance is 1e-12 for `f64`, 1e-5 for `f32`, two ULPs for 16-bit floats, and 0 otherwise. To allow for
/// cancellation, it is multiplied by `|expected value| + min(max_magnitude, 1) / 10`, where `max_magnitude` is the
/// largest finite magnitude in `expected`.
///
/// # Panics
///
/// If the tensors differ. The message shows both.
#[track_caller]
pub fn assert_close(actual: &Tensor, expected: &Tensor) -> Result<()> {
    let tolerance = match expected.dtype() {
        DType::F64 => 1e-12,
        DType::F32 => 1e-5,
        DType::F16 => 2e-3,
        DType::BF16 => 1.6e-2,
        _ => 0.0,
    };
    let (actual_values, expected_values) = (actual.to_scalars()?, expected.to_scalars()?);
    let max_magnitude =
        expected_values.iter().map(|value| value.to_f64().abs()).filter(|value| value.is_finite()).fold(0.0, f64::max);
    let is_close = actual_values.into_iter().zip(expected_values).all(|(actual_value, expected_value)| {
        let (actual_f64, expected_f64) = (actual_value.to_f64(), expected_value.to_f64());
        let is_within_tolerance = expected_f64.is_finite()
            && (actual_f64 - expected_f64).abs() < tolerance * (expected_f64.abs() + max_magnitude.min(1.0) / 10.0);
        actual_value == expected_value || (actual_f64.is_nan() && expected_f64.is_nan()) || is_within_tolerance
    });
    let has_same_dtype_and_shape = actual.dtype() == expected.dtype() && actual.shape() == expected.shape();
    assert!(
        has_same_dtype_and_shape && is_close,
        "on {}, with a relative tolerance of {tolerance:e}\nactual:\n{actual}\nexpected:\n{expected}",
        actual.device()
    );
    Ok(())
}

/// Compiles a generated CUDA source, with all its entry points, for `sm_<architecture>`. It needs NVRTC but no GPU.
#[cfg(feature = "cuda")]
pub fn compile_cuda(name: &str, source: &str, architecture: u32) -> Result<Vec<u8>> {
    crate::backend::cuda::compile::Compiler::new(architecture)?.compile(name, source, &[])
}
