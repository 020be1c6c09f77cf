//! The error type of the crate.

use crate::DType;

/// The result of a call into opsmith.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error, with the name of the op and the offending values. The device remains usable after every error except some
/// [`Error::Backend`] errors.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the field names are self-explanatory")]
pub enum Error {
    /// An index is outside `0..size`.
    #[error("{op}: index {index} is out of bounds for size {size}")]
    IndexOutOfBounds { op: &'static str, index: i64, size: usize },
    /// A `dim` argument is out of range for the rank of the tensor.
    #[error("{op}: dim {dim} is out of range for a tensor of rank {rank}")]
    InvalidDimension { op: &'static str, dim: isize, rank: usize },
    /// A shape is invalid for the op, or incompatible with the shape of another operand.
    #[error("{op}: {message}")]
    ShapeMismatch { op: &'static str, message: String },
    /// An operand does not have the expected dtype. There is no implicit type promotion.
    #[error("{op}: `{argument}` must have dtype {expected}, got {found}")]
    DTypeMismatch { op: &'static str, argument: &'static str, expected: DType, found: DType },
    /// The op does not support this dtype, or the adapter lacks a feature that the op requires for this dtype.
    #[error("{op}: {message}")]
    UnsupportedDType { op: &'static str, message: String },
    /// An argument is invalid for a reason that no other variant covers.
    #[error("{op}: {message}")]
    InvalidArgument { op: &'static str, message: String },
    /// Operands are on different devices.
    #[error("{op}: `{argument}` must be on the same device as the other operands")]
    DeviceMismatch { op: &'static str, argument: &'static str },
    /// A size exceeds a limit of opsmith or of the adapter.
    #[error("{op}: {message}")]
    LimitExceeded { op: &'static str, message: String },
    /// A device memory allocation failed.
    #[error("{op}: out of device memory: failed to allocate {bytes} bytes")]
    OutOfMemory { op: &'static str, bytes: u64 },
    /// wgpu or CUDA is unavailable, or reported a failure.
    #[error("{message}")]
    Backend { message: String },
}

/// The variants of [`Error`], without their fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants are documented on `Error`")]
pub enum ErrorKind {
    IndexOutOfBounds,
    InvalidDimension,
    ShapeMismatch,
    DTypeMismatch,
    UnsupportedDType,
    InvalidArgument,
    DeviceMismatch,
    LimitExceeded,
    OutOfMemory,
    Backend,
}

impl Error {
    /// Returns the kind of this error.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::IndexOutOfBounds { .. } => ErrorKind::IndexOutOfBounds,
            Self::InvalidDimension { .. } => ErrorKind::InvalidDimension,
            Self::ShapeMismatch { .. } => ErrorKind::ShapeMismatch,
            Self::DTypeMismatch { .. } => ErrorKind::DTypeMismatch,
            Self::UnsupportedDType { .. } => ErrorKind::UnsupportedDType,
            Self::InvalidArgument { .. } => ErrorKind::InvalidArgument,
            Self::DeviceMismatch { .. } => ErrorKind::DeviceMismatch,
            Self::LimitExceeded { .. } => ErrorKind::LimitExceeded,
            Self::OutOfMemory { .. } => ErrorKind::OutOfMemory,
            Self::Backend { .. } => ErrorKind::Backend,
        }
    }

    pub(crate) fn backend(message: impl ToString) -> Self {
        Self::Backend { message: message.to_string() }
    }
}

/// Returns early with `Error::$variant { op, message }` if `$condition` is false.
macro_rules! ensure {
    ($condition:expr, $variant:ident, $op:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::$variant { op: $op, message: format!($($message)+) });
        }
    };
}

pub(crate) use ensure;
