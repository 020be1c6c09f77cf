//! Launches an op of any skeleton: describes the arguments to its planner, and has the executor run the plan.

use arrayvec::ArrayVec;
use opsmith_abi::MAX_BINDINGS;
use opsmith_abi::skeletons::{Header, SpecInfo};

use super::{Call, Input, Shape};
use crate::core::device_errors::ErrorDecoder;
use crate::core::layout::DimOrder;
use crate::error::ensure;
use crate::exec::{Executor, Indexed, Program};
use crate::generated::{narrow_accumulator, widen_accumulator};
use crate::plan::{Plan, Request, TensorInfo};
use crate::{DType, Result, Tensor};

/// The checked arguments of one call of an op that has a skeleton.
pub struct SkeletonLaunch<'a> {
    /// The shader.
    pub program: Program<'a>,
    /// What the planner must know of the spec.
    pub spec: &'static SpecInfo,
    /// The iteration shape: that of the outputs, or of a `scatter`'s updates.
    pub shape: Shape,
    /// The dims that hooks see.
    pub axes: &'a [usize],
    /// The tensor that the skeleton reads by index, if it has one.
    pub source: Option<Input<'a>>,
    /// The other inputs.
    pub inputs: &'a [Input<'a>],
    /// The op's params struct, whose header the executor fills in.
    pub params: &'a mut [u8],
}

impl<'a> SkeletonLaunch<'a> {
    /// Queues the op, and returns one result for each of `dtypes`. `capacity` fixes the size of a result that would
    /// otherwise depend on the data.
    ///
    /// # Safety
    ///
    /// The fields, `planner` and `dtypes` must be those that the generator wrote for one spec.
    pub unsafe fn run<H: Header, const N: usize>(
        self,
        planner: fn(&Request<'_>) -> Result<Plan<H>>,
        dtypes: [DType; N],
        capacity: Option<usize>,
    ) -> Result<[Tensor; N]> {
        let inputs = self.describe_inputs();
        let indexed = self.source.as_ref().and_then(describe_input);
        let plan = planner(&Request { indexed, output_dtypes: &dtypes, capacity, ..self.make_request(&inputs) })?;

        let indexed = self.source.and_then(|source| source.tensor()).map_or(Indexed::None, Indexed::Source);
        let mut results = ArrayVec::<Tensor, N>::new();
        // SAFETY: the plan is for these arguments, and the caller guarantees that it is for this program.
        unsafe { self.into_executor(indexed, None).run(&plan, |result| results.push(result)) }?;
        Ok(results.into_inner().expect("a plan has one result for each dtype"))
    }

    /// Queues an op that writes to `destination`, which is copied first unless it is unique.
    ///
    /// # Safety
    ///
    /// The fields, `planner` and the dtype of `destination` must be those that the generator wrote for one spec.
    pub unsafe fn run_in_place<H: Header>(
        self,
        planner: fn(&Request<'_>) -> Result<Plan<H>>,
        destination_name: &'static str,
        destination: &mut Tensor,
        mut counts: Option<&mut Tensor>,
    ) -> Result<()> {
        let (Program { op, device, .. }, dtype) = (self.program, destination.dtype());
        destination.begin_write(op)?;
        if let Some(counts) = counts.as_deref() {
            check_counts(Call::new(op, device), counts, destination)?;
        }
        // A narrow float is updated in an `f32` copy, so that each element is rounded once.
        let must_widen = self.spec.widens_destination && dtype.accumulator() != dtype;
        let mut widened = must_widen.then(|| widen_accumulator::launch(op, destination)).transpose()?;
        let target = widened.as_mut().unwrap_or(destination);

        let inputs = self.describe_inputs();
        let plan = planner(&Request {
            indexed: Some(describe_tensor(destination_name, target)),
            is_destination_unique: target.is_unique(),
            has_counts: counts.is_some(),
            ..self.make_request(&inputs)
        })?;
        if let Some(counts) = &mut counts {
            counts.make_writable(op, true)?;
        }
        let mut replacement = None;
        let executor = self.into_executor(Indexed::Destination(target), counts);
        // SAFETY: the plan is for these arguments, and the kernel of a spec that widens is written for the accumulator.
        unsafe { executor.run(&plan, |result| replacement = Some(result)) }?;
        if let Some(replacement) = replacement {
            *target = replacement;
        }
        widened.map_or(Ok(()), |widened| destination.replace_with(op, narrow_accumulator::launch(op, &widened, dtype)?))
    }

    fn describe_inputs(&self) -> ArrayVec<Option<TensorInfo<'a>>, MAX_BINDINGS> {
        self.inputs.iter().map(describe_input).collect()
    }

    fn make_request<'r>(&'r self, inputs: &'r [Option<TensorInfo<'r>>]) -> Request<'r> {
        Request {
            op: self.program.op,
            spec: self.spec,
            shader: self.program.shader_context(),
            shape: self.shape,
            axes: self.axes,
            indexed: None,
            inputs,
            output_dtypes: &[],
            is_destination_unique: false,
            has_counts: false,
            capacity: None,
        }
    }

    fn into_executor<'e>(self, indexed: Indexed<'e>, counts: Option<&'e mut Tensor>) -> Executor<'e>
    where
        'a: 'e,
    {
        let decoder = self.spec.reports_errors.then(|| {
            let indices = self.spec.index_dtype_input.and_then(|input| self.inputs[input].tensor());
            ErrorDecoder {
                op: self.program.op,
                error_message: self.spec.error_message,
                needs_sign_extension: indices
                    .is_some_and(|indices| indices.dtype().is_signed_integer() && indices.dtype() != DType::I64),
            }
        });
        let inputs = self.inputs.iter().map(Input::tensor).collect();
        Executor { program: self.program, indexed, inputs, counts, params: self.params, decoder }
    }
}

fn describe_input<'t>(input: &Input<'t>) -> Option<TensorInfo<'t>> {
    input.tensor().map(|tensor| describe_tensor(input.name(), tensor))
}

fn describe_tensor<'t>(name: &'static str, tensor: &'t Tensor) -> TensorInfo<'t> {
    TensorInfo { name, layout: tensor.layout(), dtype: tensor.dtype(), storage_bytes: tensor.storage().bytes }
}

fn check_counts(call: Call<'_>, counts: &Tensor, destination: &Tensor) -> Result<()> {
    call.expect_dtype(call.input("counts", counts)?, DType::U32)?;
    let (actual, expected) = (counts.shape(), destination.shape());
    ensure!(
        actual == expected,
        ShapeMismatch,
        call.op,
        "`counts` (shape {actual:?}) must have the shape of the destination, {expected:?}"
    );
    Ok(())
}

/// Returns a tensor with the values of `tensor`, which a `_mut` method can change without affecting `tensor`.
pub fn clone_for_write(op: &'static str, tensor: &Tensor) -> Result<Tensor> {
    if tensor.is_wrapped() { tensor.copy_dense(op) } else { Ok(tensor.clone_as_root()) }
}

/// Returns all elements in one dim: in row-major order if `order_matters`, and otherwise in memory order.
pub fn flatten_for_reduction(op: &'static str, tensor: &Tensor, order_matters: bool) -> Result<Tensor> {
    let layout = tensor.layout();
    let layout = if order_matters { *layout } else { DimOrder::from_strides(layout).apply(layout) };
    tensor.view(layout).reshape_to(op, Shape::new(op, &[tensor.len()])?)
}
