//! One planner for each skeleton: a pure function from layouts and device limits to commands.
//!
//! Skeleton kernels run without bounds checks. They are safe because a planner verifies the extent of every operand,
//! whatever the spec's own checks say, and establishes the precondition of each entry point that it launches.

mod command;
pub mod compact;
pub mod map;
mod operands;
mod partition;
pub mod reduce;
pub mod remap;
mod request;
pub mod row;
pub mod scan;
pub mod scatter;
mod space;
#[cfg(test)]
mod test_support;

pub(crate) use command::{Builtin, Command, Launch, Memory, Slot};
pub use command::{Grid, Plan};
pub use request::Request;
pub(crate) use request::{LookbackConfig, ShaderContext, TensorInfo};

/// The number of elements for each of about `group_count` workgroups. It is a multiple of `thread_count * batch_len`, and
/// at most `thread_count * max_per_thread`.
pub(crate) fn compute_chunk_len(
    len: usize,
    group_count: usize,
    thread_count: usize,
    batch_len: usize,
    max_per_thread: usize,
) -> usize {
    len.div_ceil(group_count).max(1).next_multiple_of(batch_len * thread_count).min(max_per_thread * thread_count)
}
