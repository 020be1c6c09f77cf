//! One call of an op, as data.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use opsmith::{DType, Device, Scalar, Tensor};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::host::HostTensor;

/// An op, its arguments and its tensors.
#[derive(Clone, Debug)]
pub struct Case {
    /// The op's name.
    pub op: String,
    /// All arguments that are not tensors.
    pub args: Args,
    /// The tensor arguments.
    pub inputs: TensorMap<Input>,
}

/// Tensors by argument name. Only a list argument has more than one tensor.
#[derive(Clone, Debug)]
pub struct TensorMap<T>(pub BTreeMap<String, Vec<T>>);

/// A tensor to upload, and the view of it that is passed to the op.
#[derive(Clone, Debug)]
pub struct Input {
    /// The data to upload.
    pub stored: HostTensor,
    /// If `None`, `stored` is passed to the op directly.
    pub view: Option<View>,
}

/// A strided view. `strides` and `offset` are in elements.
#[derive(Clone, Debug, Deserialize)]
#[allow(missing_docs, reason = "as in `Tensor::as_strided`")]
pub struct View {
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
    pub offset: usize,
}

/// One tensor, or a list of them, in JSON.
#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum OneOrMany<T> {
    Many(Vec<T>),
    One(T),
}

impl<T> OneOrMany<T> {
    pub fn as_slice(&self) -> &[T] {
        match self {
            Self::One(item) => std::slice::from_ref(item),
            Self::Many(items) => items,
        }
    }
}

impl Input {
    /// Uploads `stored` and applies `view`.
    pub fn upload(&self, device: &Device) -> opsmith::Result<Tensor> {
        self.apply_view(self.stored.upload(device)?)
    }

    /// Applies `view` to `stored`, a device copy of `self.stored`.
    pub fn apply_view(&self, stored: Tensor) -> opsmith::Result<Tensor> {
        match &self.view {
            Some(view) => stored.as_strided(&view.shape, &view.strides, view.offset),
            None => Ok(stored),
        }
    }

    /// The elements of the view, as a contiguous tensor.
    pub fn to_dense(&self) -> Cow<'_, HostTensor> {
        let Some(View { shape, strides, offset }) = &self.view else { return Cow::Borrowed(&self.stored) };
        let get_position = |coords: &[usize]| {
            offset + coords.iter().zip(strides).map(|(coordinate, stride)| coordinate * stride).sum::<usize>()
        };
        Cow::Owned(HostTensor::from_fn(self.stored.dtype, shape, |_, coords| self.stored.bits(get_position(coords))))
    }
}

impl<T> TensorMap<T> {
    /// The tensor argument `name`, or an error if it is missing.
    pub fn get_required(&self, name: &str) -> Result<&T> {
        self.get_optional(name).with_context(|| format!("missing input `{name}`"))
    }

    /// The tensor argument `name`, if it is present.
    pub fn get_optional(&self, name: &str) -> Option<&T> {
        self.get_list(name).first()
    }

    /// The tensors of the list argument `name`, or an empty slice if it is missing.
    pub fn get_list(&self, name: &str) -> &[T] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// Converts each tensor.
    pub fn try_map<'a, U, E>(&'a self, convert: impl Fn(&'a T) -> Result<U, E>) -> Result<TensorMap<U>, E> {
        let converted =
            self.0.iter().map(|(name, list)| Ok((name.clone(), list.iter().map(&convert).collect::<Result<_, E>>()?)));
        converted.collect::<Result<_, E>>().map(TensorMap)
    }
}

/// The arguments that are not tensors.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Args(pub Map<String, Value>);

impl Args {
    /// Deserializes the argument `name`. It may be missing if `T` is an `Option`.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        T::deserialize(self.0.get(name).unwrap_or(&Value::Null)).with_context(|| format!("argument `{name}`"))
    }

    /// Parses the argument `dtype`.
    pub fn get_dtype(&self) -> Result<DType> {
        Ok(self.get::<String>("dtype")?.parse()?)
    }

    /// Parses the argument `name`: a number, a boolean, `"nan"`, `"inf"` or `"-inf"`.
    pub fn get_scalar(&self, name: &str) -> Result<Scalar> {
        Ok(match self.get(name)? {
            Value::Bool(flag) => flag.into(),
            Value::Number(number) => {
                number.as_i64().map_or_else(|| number.as_f64().unwrap_or(f64::NAN).into(), Scalar::Int)
            }
            Value::String(text) => text.parse::<f64>()?.into(),
            other => bail!("argument `{name}` must be a scalar, got {other}"),
        })
    }
}
