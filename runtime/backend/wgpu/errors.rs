//! Converts wgpu's errors and panics to [`Error`].

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use crate::{Error, Result};

/// The first error that caused a device to lose a batch. It is permanent, because no later read can be trusted.
#[derive(Clone, Default)]
pub struct FatalError(Arc<OnceLock<Error>>);

impl FatalError {
    /// Stores `cause` unless an earlier error is stored, and returns the stored error.
    pub fn record(&self, cause: impl Display) -> Error {
        super::adapter::invalidate_adapter_list();
        self.0.get_or_init(|| to_backend_error(cause)).clone()
    }

    pub fn check(&self) -> Result<()> {
        self.0.get().cloned().map_or(Ok(()), Err)
    }

    /// Polls `device` and records any failure. wgpu panics if it detects a lost device while polling.
    pub fn poll(&self, device: &wgpu::Device, poll_type: wgpu::PollType) -> Result<()> {
        match catch_panic(|| device.poll(poll_type)) {
            Ok(result) => result.map(drop).map_err(|error| self.record(error)),
            Err(panic) => Err(self.record(format!("the device was lost: {panic}"))),
        }
    }
}

/// An error that wgpu reported for one call, or an internal error such as a panic.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error(transparent)]
    Reported(#[from] wgpu::Error),
    #[error("internal error: {0}")]
    Internal(String),
}

impl CallError {
    pub fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::Reported(wgpu::Error::OutOfMemory { .. }))
    }
}

pub fn to_backend_error(error: impl Display) -> Error {
    Error::backend(format!("wgpu: {error}"))
}

fn catch_panic<T>(call: impl FnOnce() -> T) -> Result<T, CallError> {
    catch_unwind(AssertUnwindSafe(call)).map_err(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        CallError::Internal(message.unwrap_or("panic with a non-string payload").to_owned())
    })
}

/// Runs `call`, and returns its panic or wgpu error instead of passing that to the device's error handler.
pub fn capture_errors<T>(device: &wgpu::Device, call: impl FnOnce() -> T) -> Result<T, CallError> {
    use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
    let scopes = [Validation, Internal, OutOfMemory].map(|filter| device.push_error_scope(filter));
    let result = catch_panic(call);
    let errors: Vec<_> = scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
    errors.into_iter().next().map_or(result, |error| Err(error.into()))
}
