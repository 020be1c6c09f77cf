//! `scatter_reduce` and `index_add`.

use super::reduction::{Reduce, Reduction, expect_number};
use crate::core::layout::Layout;
use crate::core::shape::at_least_1d;
use crate::error::ensure;
use crate::generated::{full, mean_of_sums, narrow_accumulator, where_cond, widen_accumulator};
use crate::generated::{scatter, scatter_extreme, scatter_prod, scatter_sum};
use crate::kernel::{Call, clone_for_write, rules};
use crate::{DType, Operand, Result, Tensor};

/// Maximum length of a temporary accumulator tensor that is used only for speed. This bounds the scratch memory.
const MAX_OPTIONAL_ACCUMULATOR_LEN: usize = 1 << 20;

impl Tensor {
    /// Reduces `src` into the elements that [`scatter`](Self::scatter) would write it to.
    ///
    /// Floats are combined in no fixed order, so the last bits of a sum or product can differ between runs. Does not
    /// wait for the device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[9, 7], &[2], &device)?;
    /// let indices = Tensor::from_slice(&[0, 0], &[2], &device)?;
    /// let src = Tensor::from_slice(&[2, 5], &[2], &device)?;
    /// assert_eq!(a.scatter_reduce(0, &indices, &src, Reduce::Sum)?.to_vec::<i32>()?, [16, 7]);
    /// assert_eq!(a.scatter_reduce(0, &indices, &src, Reduce::Max.excluding_self())?.to_vec::<i32>()?, [5, 7]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn scatter_reduce(&self, dim: isize, indices: &Self, src: &Self, how: impl Into<Reduction>) -> Result<Self> {
        let mut out = clone_for_write("scatter_reduce", self)?;
        ScatterUpdates { op: "scatter_reduce", dim, indices, src }.reduce_into(&mut out, how.into())?;
        Ok(out)
    }

    /// [`scatter_reduce`](Self::scatter_reduce) in place. If the tensor [is unique](Self::is_unique), the cost is
    /// proportional to the size of `src`, except for means, and for sums and products of narrow floats. Does not wait
    /// for the device.
    pub fn scatter_reduce_mut(
        &mut self,
        dim: isize,
        indices: &Self,
        src: &Self,
        how: impl Into<Reduction>,
    ) -> Result<()> {
        ScatterUpdates { op: "scatter_reduce_mut", dim, indices, src }.reduce_into(self, how.into())
    }

    /// Adds slices along `dim`: slice `i` of `src` is added to slice `indices[i]`.
    ///
    /// Floats are added in no fixed order, so the last bits of a sum can differ between runs. Does not wait for the
    /// device.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let a = Tensor::from_slice(&[9, 7], &[2], &device)?;
    /// let indices = Tensor::from_slice(&[1, 1], &[2], &device)?;
    /// let src = Tensor::from_slice(&[2, 5], &[2], &device)?;
    /// assert_eq!(a.index_add(0, &indices, &src)?.to_vec::<i32>()?, [9, 14]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn index_add(&self, dim: isize, indices: &Self, src: &Self) -> Result<Self> {
        let mut out = clone_for_write("index_add", self)?;
        out.add_slices("index_add", dim, indices, src)?;
        Ok(out)
    }

    /// [`index_add`](Self::index_add) in place. If the tensor [is unique](Self::is_unique), the cost is proportional
    /// to the size of `src`, except for narrow floats. Does not wait for the device.
    pub fn index_add_mut(&mut self, dim: isize, indices: &Self, src: &Self) -> Result<()> {
        self.add_slices("index_add_mut", dim, indices, src)
    }

    fn add_slices(&mut self, op: &'static str, dim: isize, indices: &Self, src: &Self) -> Result<()> {
        let call = Call::new(op, self.device());
        let axis = call.resolve_dim(dim, self.shape())?;
        rules::matches_outside(op, call.input("src", src)?, call.input("a", &*self)?, axis)?;
        let (indices_shape, slice_count) = (indices.shape(), at_least_1d(src.shape())[axis]);
        ensure!(
            at_least_1d(indices_shape) == [slice_count],
            ShapeMismatch,
            op,
            "`indices` must have shape [{slice_count}], the size of `src` in dim {axis}, got {indices_shape:?}"
        );

        if src.is_empty() {
            // There is nothing to add, but the indices must still be bounds-checked.
            expect_number(op, "a", self.dtype())?;
            return crate::generated::index_put::launch(op, self, dim, indices, src);
        }
        let stride = indices.layout().strides[0];
        let dims = src.shape().iter().enumerate().map(|(dim, &size)| (size, if dim == axis { stride } else { 0 }));
        let indices = &indices.view(Layout::new(op, dims, indices.offset())?);
        ScatterUpdates { op, dim, indices, src }.reduce_into(self, Reduce::Sum.into())
    }
}

/// The arguments of a scatter reduction, apart from its destination.
struct ScatterUpdates<'a> {
    op: &'static str,
    dim: isize,
    indices: &'a Tensor,
    src: &'a Tensor,
}

impl ScatterUpdates<'_> {
    fn reduce_into(&self, a: &mut Tensor, reduction: Reduction) -> Result<()> {
        let Reduction { reduce, include_self } = reduction;
        self.check_args(a, reduce)?;
        a.begin_write(self.op)?;
        let dtype = a.dtype();
        let accumulator_dtype = if matches!(reduce, Reduce::Min | Reduce::Max) { dtype } else { dtype.accumulator() };
        // Without `include_self`, the destination elements are first reset to the identity, which reads every index a
        // second time. Temporary accumulators cost extra passes over `a` instead.
        let is_temporary_cheaper = a.len() < self.indices.len().min(MAX_OPTIONAL_ACCUMULATOR_LEN);
        // The reset would also overwrite an input that aliases `a`.
        let should_avoid_reset =
            || is_temporary_cheaper || [self.indices, self.src].iter().any(|input| input.aliases(a));
        if accumulator_dtype != dtype || reduce == Reduce::Mean || (!include_self && should_avoid_reset()) {
            return a.replace_with(self.op, self.reduce_via_temporary(a, accumulator_dtype, reduction)?);
        }
        if !include_self {
            if dtype.size() == 8 {
                // An empty launch makes an adapter without 64-bit atomics return its error before `a` is modified.
                let make_empty = |like: &Tensor| Tensor::allocate_uninit_1d(self.op, 0, like.dtype(), like.device());
                let (indices, src) = (&make_empty(self.indices)?, &make_empty(a)?);
                ScatterUpdates { dim: 0, indices, src, ..*self }.launch_scatter(&mut make_empty(a)?, reduce, None)?;
            }
            scatter::launch(self.op, a, self.dim, self.indices, Operand::Scalar(reduce.identity(dtype)))?;
        }
        self.launch_scatter(a, reduce, None)
    }

    fn check_args(&self, a: &Tensor, reduce: Reduce) -> Result<()> {
        let (op, dtype) = (self.op, a.dtype());
        let call = Call::new(op, a.device());
        let (indices, src) = (call.input("indices", self.indices)?, call.input("src", self.src)?);
        call.expect_dtype(src, dtype)?;
        expect_number(op, "a", dtype)?;
        ensure!(
            reduce != Reduce::Mean || dtype.is_float(),
            UnsupportedDType,
            op,
            "`Reduce::Mean` requires a float dtype, got {dtype}"
        );
        rules::fits_within(op, indices, src)
    }

    /// Reduces into a temporary tensor of `accumulator_dtype`, and then merges it with `a`.
    fn reduce_via_temporary(
        &self,
        a: &Tensor,
        accumulator_dtype: DType,
        Reduction { reduce, include_self }: Reduction,
    ) -> Result<Tensor> {
        let op = self.op;
        let mut accumulators = match include_self {
            // Vectorized updates require row-major accumulators.
            true if accumulator_dtype != a.dtype() => widen_accumulator::launch(op, a)?.into_dense(op)?,
            true => a.copy_dense(op)?,
            false => full::launch(op, a.shape(), reduce.identity(accumulator_dtype), accumulator_dtype, a.device())?,
        };
        let needs_counts = reduce == Reduce::Mean || !include_self;
        let mut counts =
            needs_counts.then(|| Tensor::allocate_zeroed(op, a.layout().shape, DType::U32, a.device())).transpose()?;
        self.launch_scatter(&mut accumulators, reduce, counts.as_mut())?;

        if let (Reduce::Mean, Some(counts)) = (reduce, &counts) {
            return mean_of_sums::launch(op, a, &accumulators, counts, include_self.into());
        }
        if accumulator_dtype != a.dtype() {
            accumulators = narrow_accumulator::launch(op, &accumulators, a.dtype())?;
        }
        match counts {
            Some(counts) => where_cond::launch(op, &counts, (&accumulators).into(), a.into()),
            None => Ok(accumulators),
        }
    }

    fn launch_scatter(&self, destination: &mut Tensor, reduce: Reduce, counts: Option<&mut Tensor>) -> Result<()> {
        let Self { op, dim, indices, src } = *self;
        match reduce {
            Reduce::Sum | Reduce::Mean => scatter_sum::launch(op, destination, dim, indices, src.into(), counts),
            Reduce::Prod => scatter_prod::launch(op, destination, dim, indices, src.into(), counts),
            Reduce::Min | Reduce::Max => {
                scatter_extreme::launch(op, destination, dim, indices, src.into(), counts, reduce == Reduce::Max)
            }
        }
    }
}
