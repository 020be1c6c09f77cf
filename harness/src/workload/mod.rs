//! Benchmark workloads: cases whose tensors are specified by shape and distribution instead of by data.

pub mod random;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use opsmith::{DType, Scalar, bf16, f16};
use rayon::prelude::*;
use serde::Deserialize;

use crate::case::{Args, Case, Input, OneOrMany, TensorMap, View};
use crate::host::HostTensor;

/// One line of a workload file.
#[derive(Deserialize)]
pub struct Workload {
    /// Identifies the workload in the benchmark output.
    pub name: String,
    op: String,
    args: Args,
    inputs: BTreeMap<String, OneOrMany<TensorSpec>>,
}

#[derive(Deserialize)]
struct TensorSpec {
    shape: Vec<usize>,
    dtype: String,
    #[serde(flatten)]
    fill: Fill,
    permute: Option<Vec<usize>>,
    expand: Option<Vec<usize>>,
    copies: Option<usize>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(tag = "fill", rename_all = "lowercase")]
enum Fill {
    Normal,
    Sorted,
    Reversed,
    Bernoulli {
        p: f64,
    },
    Uniform {
        high: usize,
    },
    Distinct {
        high: usize,
    },
    Zipf {
        high: usize,
    },
    /// Integers from 1 to `high`.
    Positive {
        high: usize,
    },
    /// Ascending integers from 0 to `high`, including both bounds.
    Offsets {
        high: usize,
    },
}

impl Workload {
    /// Generates the input tensors from a fixed seed, so that every call returns the same case.
    pub fn generate_case(&self) -> Result<Case> {
        let mut inputs = BTreeMap::new();
        let mut seed_rng = fastrand::Rng::with_seed(1);
        for (name, specs) in &self.inputs {
            let copies = specs.as_slice().iter().flat_map(|spec| std::iter::repeat_n(spec, spec.copies.unwrap_or(1)));
            let list = copies
                .map(|spec| spec.generate_input(seed_rng.u64(..)))
                .collect::<Result<_>>()
                .with_context(|| format!("input `{name}`"))?;
            inputs.insert(name.clone(), list);
        }
        Ok(Case { op: self.op.clone(), args: self.args.clone(), inputs: TensorMap(inputs) })
    }
}

impl TensorSpec {
    fn generate_input(&self, seed: u64) -> Result<Input> {
        let (dtype, shape): (DType, _) = (self.dtype.parse()?, self.shape.as_slice());
        let make_rng = |position: usize| crate::generate::make_element_rng(seed, position);
        let sample_normal = |position: usize| {
            let mut rng = make_rng(position);
            (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
        };
        let to_scalar = |number: usize| Scalar::Int(number as i64);
        let row_len = shape.last().copied().unwrap_or(1).max(1);
        let row_count = shape.iter().product::<usize>() / row_len;

        let mut dim_order = self.permute.iter().flatten();
        ensure!(
            dim_order.all(|&dim| dim < shape.len()),
            "`permute` ({:?}) has a dim that is out of range for shape {shape:?}",
            self.permute.as_deref().unwrap_or_default()
        );

        let stored = match self.fill {
            // `from_f64` is much faster than the rounding in `number::encode`.
            Fill::Normal if dtype == DType::F16 => {
                HostTensor::from_fn(dtype, shape, |position, _| f16::from_f64(sample_normal(position)).to_bits().into())
            }
            Fill::Normal if dtype == DType::BF16 => HostTensor::from_fn(dtype, shape, |position, _| {
                bf16::from_f64(sample_normal(position)).to_bits().into()
            }),
            Fill::Normal => HostTensor::from_values(dtype, shape, |position| sample_normal(position).into()),
            Fill::Bernoulli { p } => {
                HostTensor::from_values(dtype, shape, |position| (make_rng(position).f64() < p).into())
            }
            Fill::Uniform { high } => {
                HostTensor::from_values(dtype, shape, |position| to_scalar(make_rng(position).usize(..high.max(1))))
            }
            Fill::Positive { high } => {
                HostTensor::from_values(dtype, shape, |position| to_scalar(make_rng(position).usize(1..=high.max(1))))
            }
            Fill::Offsets { high } => {
                ensure!(shape.len() == 1, "fill `offsets` requires rank 1, got shape {shape:?}");
                let mut offsets: Vec<_> =
                    (2..row_len).map(|position| make_rng(position).usize(..=high)).chain([0, high]).collect();
                offsets.par_sort_unstable();
                HostTensor::from_values(dtype, shape, |position| to_scalar(offsets[position]))
            }
            Fill::Zipf { high } => HostTensor::from_values(dtype, shape, |position| {
                to_scalar((high.max(1) as f64).powf(make_rng(position).f64()) as usize - 1)
            }),
            Fill::Sorted | Fill::Reversed => {
                let mut values: Vec<f64> = (0..row_count * row_len).into_par_iter().map(sample_normal).collect();
                values.par_chunks_mut(row_len).for_each(|row| row.par_sort_unstable_by(f64::total_cmp));
                let sign = if matches!(self.fill, Fill::Sorted) { 1.0 } else { -1.0 };
                HostTensor::from_values(dtype, shape, |position| (sign * values[position]).into())
            }
            Fill::Distinct { high } => {
                ensure!(row_len <= high, "fill `distinct`: the row length ({row_len}) exceeds `high` ({high})");
                let generate_row = |row: usize| {
                    let mut permutation: Vec<usize> = (0..high).collect();
                    make_rng(row).shuffle(&mut permutation);
                    permutation[..row_len].to_vec()
                };
                let values: Vec<_> = (0..row_count).into_par_iter().map(generate_row).collect();
                HostTensor::from_values(dtype, shape, |position| {
                    to_scalar(values[position / row_len][position % row_len])
                })
            }
        };
        Ok(Input { stored, view: self.build_view() })
    }

    fn build_view(&self) -> Option<View> {
        self.permute.as_ref().or(self.expand.as_ref())?;
        let dim_order = self.permute.clone().unwrap_or_else(|| (0..self.shape.len()).collect());
        let get_stride = |dim: usize| if self.shape[dim] == 1 { 0 } else { self.shape[dim + 1..].iter().product() };
        let shape = self.expand.clone().unwrap_or_else(|| dim_order.iter().map(|&dim| self.shape[dim]).collect());
        let leading_strides = std::iter::repeat_n(0, shape.len().saturating_sub(dim_order.len()));
        Some(View { strides: leading_strides.chain(dim_order.into_iter().map(get_stride)).collect(), shape, offset: 0 })
    }
}
