//! The `u32` buffer in which kernels report device errors.
//!
//! The first word of every params struct is the index of the launch's slot. The slot must be zero before the launch.

/// One launch's slot: a code, then the low and high word of the bad index, then the size that the index had to be below.
pub type Slot = [u32; SLOT_WORDS];

/// The length of a [`Slot`].
pub const SLOT_WORDS: usize = 4;
/// The number of slots in opsmith's own buffer.
pub const SLOT_COUNT: usize = 1024;
/// The size of opsmith's own buffer.
pub const BUFFER_BYTES: u64 = (SLOT_COUNT * size_of::<Slot>()) as u64;

/// The code of an index that is out of bounds, or of a failed `ensure`.
pub const KERNEL_ERROR_CODE: u32 = 1;
/// The code of a launch in which the driver ended a loop early.
pub const LOOP_LIMIT_CODE: u32 = 2;
