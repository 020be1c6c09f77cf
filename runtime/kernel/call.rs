//! The argument checks that every launcher starts with.

use crate::core::shape::resolve_dim_or_scalar;
use crate::exec::{DTypeAxis, Kernel, Program};
use crate::{DType, Device, Error, Operand, Result, Scalar, Tensor};

/// The context of one op call: the op's name, for error messages, and its device.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub(super) op: &'static str,
    device: &'a Device,
}

/// A tensor or scalar argument that has been checked to be on the call's device.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    name: &'static str,
    operand: Operand<'a>,
}

impl<'a> Input<'a> {
    /// Returns the name of the argument in the spec.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Returns the shape of the argument. A scalar has rank 0.
    pub fn shape(&self) -> &'a [usize] {
        self.tensor().map_or(&[], Tensor::shape)
    }

    /// Returns the value if the argument is a scalar.
    pub fn scalar(&self) -> Option<Scalar> {
        match self.operand {
            Operand::Scalar(value) => Some(value),
            Operand::Tensor(_) => None,
        }
    }

    /// Returns the tensor if the argument is a tensor.
    pub fn tensor(&self) -> Option<&'a Tensor> {
        match self.operand {
            Operand::Tensor(tensor) => Some(tensor),
            Operand::Scalar(_) => None,
        }
    }
}

/// Returns the device of the first tensor in `operands`. Fails if all operands are scalars.
pub fn find_device<'a>(op: &'static str, operands: &[Operand<'a>]) -> Result<&'a Device> {
    let tensor = operands.iter().find_map(|&operand| Input { name: "", operand }.tensor());
    tensor
        .map(Tensor::device)
        .ok_or_else(|| Error::InvalidArgument { op, message: "at least one operand must be a tensor".into() })
}

impl<'a> Call<'a> {
    /// Creates a call on `device`. `op` is the op name that its errors report.
    pub fn new(op: &'static str, device: &'a Device) -> Self {
        Self { op, device }
    }

    /// Checks that `operand` is a scalar or is on the call's device, and returns it as an [`Input`] called `name`.
    pub fn input<'t>(&self, name: &'static str, operand: impl Into<Operand<'t>>) -> Result<Input<'t>> {
        let input = Input { name, operand: operand.into() };
        match input.tensor() {
            Some(tensor) if tensor.device() != self.device => {
                Err(Error::DeviceMismatch { op: self.op, argument: name })
            }
            _ => Ok(input),
        }
    }

    /// Returns the common dtype of the tensors in `inputs`, and fails if they differ. If all inputs are scalars,
    /// returns `f32` if any is a float, otherwise `i64` if any is an integer, otherwise `bool`.
    pub fn same_dtype(&self, inputs: &[Input<'_>]) -> Result<DType> {
        let Some(dtype) = inputs.iter().find_map(Input::tensor).map(Tensor::dtype) else {
            let is_default_of_any_input = |dtype: &DType| {
                inputs
                    .iter()
                    .any(|input| matches!(input.operand, Operand::Scalar(value) if value.default_dtype() == *dtype))
            };
            return Ok([DType::F32, DType::I64].into_iter().find(is_default_of_any_input).unwrap_or(DType::Bool));
        };
        inputs.iter().try_for_each(|&input| self.expect_dtype(input, dtype))?;
        Ok(dtype)
    }

    /// Returns the common dtype of the tensors in `inputs`. If all inputs are scalars, returns the first dtype
    /// supported by `axis` that can represent every value, or their default dtype (see
    /// [`same_dtype`](Self::same_dtype)) if none can.
    pub fn same_dtype_among(&self, inputs: &[Input<'_>], axis: &DTypeAxis) -> Result<DType> {
        use DType::{BF16, F8E4M3, F8E5M2, F16, F32, F64, I8, I16, I32, I64, U8, U32};
        let default_dtype = self.same_dtype(inputs)?;
        if inputs.iter().any(|input| input.tensor().is_some()) {
            return Ok(default_dtype);
        }
        let is_suitable = |dtype: &DType| {
            axis.choices.iter().any(|choice_dtypes| choice_dtypes.contains(dtype))
                && (dtype.is_float() || !default_dtype.is_float())
                && inputs.iter().all(|&input| self.encode_input(input, *dtype).is_ok())
        };
        let candidates = [default_dtype, I64, I32, U32, I16, I8, U8, F32, F64, F16, BF16, F8E4M3, F8E5M2];
        Ok(candidates.into_iter().find(is_suitable).unwrap_or(default_dtype))
    }

    /// Returns the common dtype of the tensors in `inputs`. If all inputs are scalars, returns the dtype of `other`.
    pub fn same_dtype_or(&self, inputs: &[Input<'_>], other: Input<'_>) -> Result<DType> {
        if inputs.iter().any(|input| input.tensor().is_some()) {
            self.same_dtype(inputs)
        } else {
            self.same_dtype(&[other])
        }
    }

    /// Checks that `input` has the `expected` dtype if it is a tensor. A scalar always passes, since it is converted.
    pub fn expect_dtype(&self, input: Input<'_>, expected: DType) -> Result<()> {
        match input.tensor().map(Tensor::dtype) {
            Some(actual) if actual != expected => {
                Err(Error::DTypeMismatch { op: self.op, argument: input.name, expected, found: actual })
            }
            _ => Ok(()),
        }
    }

    /// Selects the variant of `kernel` for `dtypes`, and that variant's shader for this device.
    pub fn select(&self, kernel: &'static Kernel, dtypes: &[DType]) -> Result<Program<'a>> {
        let mut variant_index = 0;
        for (axis, dtype) in kernel.matrix.iter().zip(dtypes) {
            let Some(choice_index) = axis.choices.iter().position(|choice_dtypes| choice_dtypes.contains(dtype)) else {
                let supported_dtypes = DType::ALL
                    .into_iter()
                    .filter(|dtype| axis.choices.iter().any(|choice_dtypes| choice_dtypes.contains(dtype)));
                let supported_names: Vec<_> = supported_dtypes.map(DType::name).collect();
                let message = format!(
                    "`{}` has unsupported dtype {dtype}, expected one of {}",
                    axis.argument,
                    supported_names.join(", ")
                );
                return Err(Error::UnsupportedDType { op: self.op, message });
            };
            variant_index = variant_index * axis.choices.len() + choice_index;
        }
        Program::select(self.op, self.device, &kernel.variants[variant_index])
    }

    /// Converts a `dim` argument to an index into `shape`. A negative `dim` counts from the end.
    pub fn resolve_dim(&self, dim: isize, shape: &[usize]) -> Result<usize> {
        resolve_dim_or_scalar(self.op, dim, shape.len())
    }

    /// Encodes the scalar param `value` as `dtype`, and returns the low and high 32-bit words.
    pub fn encode_scalar(&self, name: &str, value: Scalar, dtype: DType) -> Result<[u32; 2]> {
        value.encode(self.op, name, dtype).map(|bits| [bits as u32, (bits >> 32) as u32])
    }

    /// Encodes a scalar `input` as `dtype`, like [`scalar`](Self::scalar), or returns zeros if `input` is a tensor. If
    /// `dtype` is a float narrower than 32 bits, the second word holds the value as an `f32`.
    pub fn encode_input(&self, input: Input<'_>, dtype: DType) -> Result<[u32; 2]> {
        let Some(value) = input.scalar() else { return Ok([0; 2]) };
        let [low, high] = self.encode_scalar(input.name, value, dtype)?;
        let is_narrow_float = dtype.is_float() && dtype.size() < 4;
        Ok([low, if is_narrow_float { self.encode_scalar(input.name, value, DType::F32)?[0] } else { high }])
    }
}
