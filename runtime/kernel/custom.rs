//! Launches a `custom` kernel.

use std::slice;

use smallvec::SmallVec;

use super::{Call, Grid};
use crate::core::device_errors::ErrorDecoder;
use crate::error::ensure;
use crate::exec::{Bindings, InputCopies, Program};
use crate::{DType, Result, Tensor};

/// A tensor argument of a `custom` kernel.
pub enum Argument<'a> {
    /// An input that is copied first unless it is row-major from offset 0.
    Dense(&'a Tensor),
    /// An input whose whole storage is bound, with no copy.
    Strided(&'a Tensor),
    /// Several inputs.
    List {
        /// At most `max_len` tensors.
        tensors: &'a [&'a Tensor],
        /// The length of the list in the shader.
        max_len: usize,
        /// Whether each is read as [`Strided`](Self::Strided), and not as [`Dense`](Self::Dense).
        is_strided: bool,
    },
    /// An output that is copied first unless it is unique and row-major from offset 0.
    Written(&'a mut Tensor),
}

impl Argument<'_> {
    fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        let (one, many) = match self {
            Self::Dense(tensor) | Self::Strided(tensor) => (Some(*tensor), &[][..]),
            Self::Written(tensor) => (Some(&**tensor), &[][..]),
            Self::List { tensors, .. } => (None, *tensors),
        };
        one.into_iter().chain(many.iter().copied())
    }
}

impl Program<'_> {
    /// Queues one entry point. Each tensor comes with its name and the dtype that the variant is for.
    /// `lengths_offset` is where the params have the length of each buffer, if the kernel checks its accesses.
    ///
    /// # Safety
    ///
    /// The program, params and tensors must be those that the generator wrote for one `custom` spec. If that turns
    /// bounds checks off, the kernel must stay within every tensor and array.
    pub unsafe fn launch_custom(
        &self,
        entry_id: u32,
        grid: Grid,
        params: &mut [u8],
        lengths_offset: Option<usize>,
        tensors: &mut [(&'static str, DType, Argument<'_>)],
    ) -> Result<()> {
        let (call, device) = (Call::new(self.op, self.device), self.device);
        for (name, dtype, argument) in &*tensors {
            argument.tensors().try_for_each(|tensor| call.expect_dtype(call.input(name, tensor)?, *dtype))?;
        }
        let mut bindings = Bindings::default();
        let mut lengths = SmallVec::<[u32; 8]>::new();
        let mut copies = Vec::new();
        // Each output, with the copy that the kernel writes to instead if it has one.
        let mut written = SmallVec::<[(&mut Tensor, Option<Tensor>); 4]>::new();
        for (name, _, argument) in tensors {
            let (inputs, max_len, is_strided) = match argument {
                Argument::Dense(tensor) => (slice::from_ref(tensor), 1, false),
                Argument::Strided(tensor) => (slice::from_ref(tensor), 1, true),
                &mut Argument::List { tensors, max_len, is_strided } => (tensors, max_len, is_strided),
                Argument::Written(tensor) => {
                    let copy = prepare_output(call.op, name, tensor)?;
                    bindings.push(device, copy.as_ref().or(Some(tensor)), true);
                    lengths.push(tensor.len() as u32);
                    written.push((tensor, copy));
                    continue;
                }
            };
            let count = inputs.len();
            ensure!(
                count <= max_len,
                LimitExceeded,
                call.op,
                "`{name}` has {count} tensors, which exceeds the limit of {max_len}"
            );
            for &tensor in inputs {
                let copy =
                    (!is_strided && !tensor.is_dense_from_start()).then(|| tensor.copy_dense(call.op)).transpose()?;
                bindings.push(device, copy.as_ref().or(Some(tensor)), false);
                lengths.push(if is_strided { tensor.storage().bytes / tensor.dtype().size() } else { tensor.len() } as u32);
                copies.extend(copy);
            }
            for _ in count..max_len {
                bindings.push(device, None, false);
                lengths.push(0);
            }
        }
        if let Some(offset) = lengths_offset {
            let bytes: &[u8] = bytemuck::cast_slice(&lengths);
            params[offset..][..bytes.len()].copy_from_slice(bytes);
        }
        let mut input_copies = InputCopies::default();
        bindings.replace_unreadable(call.op, device, &mut input_copies)?;
        let decoder = self.reports_accesses().then(|| ErrorDecoder::for_indices(call.op));
        // SAFETY: the shader has bounds checks, or the caller guarantees that it needs none.
        let status = unsafe { self.launch(entry_id, grid, params, bindings, decoder) }?;
        for (tensor, copy) in &mut written {
            copy.as_mut().unwrap_or(tensor).set_status(status.clone());
        }
        written
            .into_iter()
            .try_for_each(|(tensor, copy)| copy.map_or(Ok(()), |copy| tensor.replace_with(call.op, copy)))
    }
}

/// A kernel may write anywhere in the buffer, which must then hold nothing but the tensor. Returns the copy to write
/// to instead, if `tensor` is a borrowed view.
fn prepare_output(op: &'static str, name: &str, tensor: &mut Tensor) -> Result<Option<Tensor>> {
    tensor.begin_write(op)?;
    if tensor.is_strided_borrow() {
        return tensor.copy_dense(op).map(Some);
    }
    let storage = tensor.storage();
    let fills_buffer = storage.is_padded() && (tensor.len() * tensor.dtype().size()) as u64 == storage.buffer.size;
    ensure!(
        !tensor.is_wrapped() || fills_buffer,
        InvalidArgument,
        op,
        "the output `{name}` wraps external memory, so its size must be a multiple of 32 bytes and its byte offset a \
         multiple of 256"
    );
    tensor.make_writable(op, true).map(|()| None)
}
