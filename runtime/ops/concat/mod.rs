//! `cat` and `stack`.

mod launch;

use std::borrow::Borrow;
use std::cmp::Reverse;

use launch::launch_concat;
use smallvec::SmallVec;

use crate::core::layout::DimOrder;
use crate::core::shape::resolve_dim;
use crate::error::ensure;
use crate::kernel::Call;
use crate::{Error, Result, Tensor};

impl Tensor {
    /// Concatenates tensors, or references to them, along `dim`. Their sizes must match in every other dim. Does not
    /// wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2], &[2], &device)?;
    /// let b = Tensor::from_slice(&[3], &[1], &device)?;
    /// assert_eq!(Tensor::cat(&[a, b], 0)?.to_vec::<i32>()?, [1, 2, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn cat(tensors: &[impl Borrow<Self>], dim: isize) -> Result<Self> {
        const OP: &str = "cat";
        let inputs: SmallVec<[&Self; 8]> = tensors.iter().map(Borrow::borrow).collect();
        concatenate(OP, &inputs, resolve_dim(OP, dim, get_first(OP, &inputs)?.rank())?)
    }

    /// Stacks tensors of the same shape, or references to them, along a new dim, which is `dim` of the result. Does not
    /// wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[1, 2], &[2], &device)?;
    /// let b = Tensor::from_slice(&[3, 4], &[2], &device)?;
    /// assert_eq!(Tensor::stack(&[a, b], 1)?.to_vec::<i32>()?, [1, 3, 2, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn stack(tensors: &[impl Borrow<Self>], dim: isize) -> Result<Self> {
        const OP: &str = "stack";
        let first = get_first(OP, tensors)?.borrow();
        let dim = resolve_dim(OP, dim, first.rank() + 1)?;
        let mut views = Vec::with_capacity(tensors.len());
        for (index, tensor) in tensors.iter().map(Borrow::borrow).enumerate() {
            let (shape, expected) = (tensor.shape(), first.shape());
            ensure!(
                shape == expected,
                ShapeMismatch,
                OP,
                "tensors[{index}] has shape {shape:?}, which must match tensors[0] {expected:?}"
            );
            views.push(tensor.unsqueeze_view(OP, dim)?);
        }
        concatenate(OP, &views.iter().collect::<Vec<_>>(), dim)
    }
}

fn get_first<'a, T>(op: &'static str, tensors: &'a [T]) -> Result<&'a T> {
    tensors.first().ok_or_else(|| Error::InvalidArgument { op, message: "`tensors` must not be empty".into() })
}

/// Validates `inputs` and concatenates them along `dim`. The result has the dim order in memory of the largest input.
///
/// `inputs` must not be empty, and `dim` must be less than the rank of `inputs[0]`.
pub(super) fn concatenate(op: &'static str, inputs: &[&Tensor], dim: usize) -> Result<Tensor> {
    let (first, expected) = (inputs[0], inputs[0].shape());
    let call = Call::new(op, first.device());
    let mut dim_size = 0_usize;
    for (index, &input) in inputs.iter().enumerate() {
        call.expect_dtype(call.input("tensors", input)?, first.dtype())?;
        let shape = input.shape();
        ensure!(
            shape.len() == expected.len(),
            ShapeMismatch,
            op,
            "tensors[{index}] has shape {shape:?}, which must have the same rank as tensors[0] {expected:?}"
        );
        ensure!(
            (0..shape.len()).all(|axis| axis == dim || shape[axis] == expected[axis]),
            ShapeMismatch,
            op,
            "tensors[{index}] has shape {shape:?}, which must match tensors[0] {expected:?} except in dim {dim}"
        );
        dim_size = dim_size.saturating_add(shape[dim]);
    }
    let largest = inputs.iter().min_by_key(|input| Reverse(input.shape()[dim])).unwrap_or(&first);
    let order = DimOrder::from_strides(largest.layout());
    if order.is_identity() {
        return launch_concat(op, inputs, dim, dim_size);
    }
    let inputs: Vec<_> = inputs.iter().map(|input| input.permute_by(&order)).collect();
    Ok(launch_concat(op, &inputs.iter().collect::<Vec<_>>(), order.position_of(dim), dim_size)?.inverse_permute(&order))
}
