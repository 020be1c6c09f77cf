//! Loading and saving in the safetensors format, using the `safetensors` crate.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};

use crate::error::ensure;
use crate::{DType, Device, Error, Result, Tensor};

fn to_safetensors_dtype(dtype: DType) -> Dtype {
    match dtype {
        DType::Bool => Dtype::BOOL,
        DType::U8 => Dtype::U8,
        DType::I8 => Dtype::I8,
        DType::I16 => Dtype::I16,
        DType::I32 => Dtype::I32,
        DType::U32 => Dtype::U32,
        DType::I64 => Dtype::I64,
        DType::F16 => Dtype::F16,
        DType::BF16 => Dtype::BF16,
        DType::F32 => Dtype::F32,
        DType::F64 => Dtype::F64,
        DType::F8E4M3 => Dtype::F8_E4M3,
        DType::F8E5M2 => Dtype::F8_E5M2,
    }
}

fn to_invalid_argument(op: &'static str) -> impl Fn(SafeTensorError) -> Error {
    move |error| Error::InvalidArgument { op, message: error.to_string() }
}

impl Tensor {
    /// Uploads one tensor of a safetensors file.
    pub fn from_safetensor(view: &TensorView<'_>, device: &Device) -> Result<Self> {
        let create_error = || Error::UnsupportedDType {
            op: "from_safetensor",
            message: format!("the safetensors dtype {} is not supported", view.dtype()),
        };
        let dtype = DType::ALL
            .into_iter()
            .find(|&dtype| to_safetensors_dtype(dtype) == view.dtype())
            .ok_or_else(create_error)?;
        Self::from_bytes(view.data(), view.shape(), dtype, device)
    }

    /// Uploads every tensor of a safetensors file, given its bytes.
    ///
    /// ```
    /// # use opsmith::*;
    /// # let device = Device::auto()?;
    /// let weight = Tensor::from_slice(&[1.5_f32, 2.5], &[2], &device)?;
    /// let file = Tensor::save_safetensors([("weight", &weight)])?;
    /// let loaded = Tensor::load_safetensors(&file, &device)?;
    /// assert_eq!(loaded["weight"].to_vec::<f32>()?, [1.5, 2.5]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn load_safetensors(file: &[u8], device: &Device) -> Result<BTreeMap<String, Self>> {
        let tensors = SafeTensors::deserialize(file).map_err(to_invalid_argument("load_safetensors"))?;
        tensors.iter().map(|(name, view)| Ok((name.to_owned(), Self::from_safetensor(&view, device)?))).collect()
    }

    /// Returns the bytes of a safetensors file that holds `tensors` under their names. Waits for their devices.
    pub fn save_safetensors(
        tensors: impl IntoIterator<Item = (impl AsRef<str>, impl Borrow<Self>)>,
    ) -> Result<Vec<u8>> {
        const OP: &str = "save_safetensors";
        let mut host_tensors = BTreeMap::new();
        for (name, tensor) in tensors {
            let (name, tensor) = (name.as_ref(), tensor.borrow());
            // safetensors multiplies the dims in order, which can overflow before it reaches a dim of size 0.
            let element_count =
                tensor.shape().iter().try_fold(1_usize, |element_count, &size| element_count.checked_mul(size));
            ensure!(
                element_count.is_some(),
                LimitExceeded,
                OP,
                "the product of the dims {:?} of `{name}` overflows `usize`",
                tensor.shape()
            );
            let previous = host_tensors.insert(
                name.to_owned(),
                (to_safetensors_dtype(tensor.dtype()), tensor.shape().to_vec(), tensor.to_bytes()?),
            );
            ensure!(previous.is_none(), InvalidArgument, OP, "duplicate tensor name `{name}`");
            ensure!(name != "__metadata__", InvalidArgument, OP, "the tensor name `{name}` is reserved by the format");
        }
        let views = host_tensors
            .iter()
            .map(|(name, (dtype, shape, bytes))| Ok((name, TensorView::new(*dtype, shape.clone(), bytes)?)));
        views
            .collect::<Result<Vec<_>, _>>()
            .and_then(|views| safetensors::serialize(views, None))
            .map_err(to_invalid_argument(OP))
    }
}
