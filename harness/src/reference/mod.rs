//! The CPU reference: the simplest implementation of each op. It may panic on invalid arguments.

mod arithmetic;
mod indexing;
mod ordering;
mod random;
mod shape;

use std::convert::Infallible;

use anyhow::{Context, Result, bail};

use crate::case::{Args, Case};
use crate::compare::Tolerance;
use crate::host::HostTensor;
use crate::{number, ops};

/// The expected result of a case.
pub struct Expected {
    /// The outputs, in the order that the op returns them.
    pub outputs: Vec<HostTensor>,
    /// The allowed float error, or `None` if the op's contract requires bitwise equality.
    pub tolerance: Option<Tolerance>,
}

impl From<HostTensor> for Expected {
    fn from(output: HostTensor) -> Self {
        vec![output].into()
    }
}

impl From<Vec<HostTensor>> for Expected {
    fn from(outputs: Vec<HostTensor>) -> Self {
        Self { outputs, tolerance: None }
    }
}

impl Expected {
    /// Requires equal values instead of equal bits: NaN payloads and the sign of zero are ignored.
    fn compare_by_value(self) -> Self {
        Self { tolerance: Some(Tolerance::default()), ..self }
    }
}

/// Computes the expected outputs of `case`. For duplicate indices in a non-reducing scatter, the last update wins.
pub fn evaluate(case: &Case) -> Result<Expected> {
    let Ok(inputs) = case.inputs.try_map(|input| Ok::<_, Infallible>(input.to_dense()));
    let args = &case.args;
    let get_input = |name: &str| inputs.get_required(name).map(|tensor| &**tensor);
    let (a, indices, src) = (|| get_input("a"), || get_input("indices"), || get_input("src"));
    let dim = || Ok::<_, anyhow::Error>(normalize_dim(args.get("dim")?, a()?.shape.len()));
    let get_tensors = || inputs.get_list("tensors").iter().map(|tensor| &**tensor).collect::<Vec<_>>();

    Ok(match case.op.as_str() {
        "where_cond" => where_cond(get_input("cond")?, get_input("x")?, get_input("y")?).into(),
        "cast" => Expected::from(HostTensor::from_values(args.get_dtype()?, &a()?.shape, {
            let a = a()?;
            |position| a.value(position)
        }))
        .compare_by_value(),
        "copy_from" => {
            let src = src()?;
            HostTensor::from_fn(a()?.dtype, &a()?.shape, |_, coords| src.bits(src.broadcast_position(coords))).into()
        }
        "contiguous" => a()?.clone().into(),
        "full" => {
            let (dtype, value) = (args.get_dtype()?, args.get_scalar("value")?);
            Expected::from(HostTensor::from_values(dtype, &args.get::<Vec<usize>>("shape")?, |_| value))
                .compare_by_value()
        }
        "masked_fill" => {
            let value = args.get_scalar("value")?;
            where_cond(get_input("mask")?, &HostTensor::from_values(a()?.dtype, &[], |_| value), a()?).into()
        }

        "index_select" => indexing::index_select(a()?, dim()?, indices()?).into(),
        "gather" => indexing::gather(a()?, dim()?, indices()?).into(),
        "gather_nd" => indexing::gather_nd(a()?, indices()?).into(),
        "embedding_lookup" => {
            let tuples = indices()?.clone().with_shape(&[&indices()?.shape[..], &[1]].concat());
            indexing::gather_nd(get_input("table")?, &tuples).into()
        }
        "scatter" => indexing::scatter(a()?, dim()?, indices()?, src()?).into(),
        "index_put" => {
            indexing::scatter(a()?, dim()?, &indexing::expand_indices(indices()?, dim()?, src()?), src()?).into()
        }
        "scatter_nd" => indexing::scatter_nd(a()?, indices()?, src()?).into(),
        "scatter_reduce" => indexing::scatter_reduce(a()?, dim()?, indices()?, src()?, ops::parse_reduction(args)?),
        "index_add" => {
            let indices = indexing::expand_indices(indices()?, dim()?, src()?);
            indexing::scatter_reduce(a()?, dim()?, &indices, src()?, opsmith::Reduce::Sum.into())
        }
        "bincount" => indexing::bincount(a()?, get_input("weights").ok(), args.get("minlength")?),

        "slice_assign" | "slice_assign_mut" => shape::slice_assign(a()?, dim()?, args.get("start")?, src()?).into(),
        "cat" => shape::cat(&get_tensors(), normalize_dim(args.get("dim")?, get_tensors()[0].shape.len())).into(),
        "stack" => {
            shape::stack(&get_tensors(), normalize_dim(args.get("dim")?, get_tensors()[0].shape.len() + 1)).into()
        }
        "split" => shape::split(a()?, dim()?, args.get("size")?, 1).into(),
        "chunk" => {
            let chunks: usize = args.get("chunks")?;
            shape::split(a()?, dim()?, a()?.shape[dim()?].div_ceil(chunks), chunks).into()
        }
        "unfold" => shape::unfold(a()?, dim()?, args.get("size")?, args.get("step")?).into(),
        "repeat" => shape::repeat(a()?, &args.get::<Vec<usize>>("repeats")?).into(),
        "repeat_interleave" => match args.get::<Option<isize>>("dim")? {
            Some(_) => shape::repeat_interleave(a()?, dim()?, args.get("repeats")?).into(),
            None => shape::repeat_interleave(&a()?.clone().with_shape(&[a()?.count()]), 0, args.get("repeats")?).into(),
        },
        "pad" => shape::pad(a()?, &args.get::<Vec<usize>>("padding")?, ops::parse_pad_mode(args)?).into(),
        "roll" => shape::roll(a()?, dim()?, args.get("shift")?).into(),
        "flip" => {
            let rank = a()?.shape.len();
            shape::flip(
                a()?,
                &args.get::<Vec<isize>>("dims")?.into_iter().map(|dim| normalize_dim(dim, rank)).collect::<Vec<_>>(),
            )
            .into()
        }

        "sort" | "argsort" | "sort_with_indices" | "sort_by_key" => {
            let indices = ordering::argsort(a()?, dim()?, args.get("descending")?, usize::MAX);
            let permute = |tensor: &HostTensor| indexing::gather(tensor, dim().unwrap_or(0), &indices);
            match case.op.as_str() {
                "sort" => permute(a()?).into(),
                "argsort" => indices.into(),
                "sort_by_key" => vec![permute(a()?), permute(get_input("values")?)].into(),
                _ => vec![permute(a()?), indices].into(),
            }
        }
        "topk" => {
            let indices = ordering::argsort(a()?, dim()?, args.get("largest")?, args.get("k")?);
            vec![indexing::gather(a()?, dim()?, &indices), indices].into()
        }
        op @ ("sum" | "min" | "max" | "argmin" | "argmax" | "mean" | "any" | "all" | "count_nonzero") => {
            match args.get::<Option<isize>>("dim")? {
                Some(_) => arithmetic::reduce(op, a()?, dim()?, args.get("keepdim")?),
                None => arithmetic::reduce(op, &a()?.clone().with_shape(&[a()?.count()]), 0, false),
            }
        }
        "softmax" => arithmetic::softmax(a()?, dim()?),
        "clamp" => {
            let apply_op = |op: &str, a: &HostTensor, b: &HostTensor| {
                arithmetic::elementwise(op, a, b).with_context(|| format!("no reference for `{op}`"))
            };
            apply_op("minimum", &apply_op("maximum", a()?, get_input("low")?)?.outputs[0], get_input("high")?)?
        }
        "arange" => arithmetic::arange(
            args.get_scalar("start")?,
            args.get_scalar("end")?,
            args.get_scalar("step")?,
            args.get_dtype()?,
        ),
        "rand" => random::rand(&args.get::<Vec<usize>>("shape")?, args.get("seed")?).into(),
        "multinomial" => random::multinomial(a()?, args.get("seed")?).into(),
        "segment_reduce" => indexing::segment_reduce(a()?, get_input("offsets")?, ops::parse_reduce(args)?),
        "repeat_interleave_by" => match args.get::<Option<isize>>("dim")? {
            Some(_) => indexing::repeat_interleave_by(a()?, dim()?, get_input("counts")?).into(),
            None => indexing::repeat_interleave_by(&a()?.clone().with_shape(&[a()?.count()]), 0, get_input("counts")?)
                .into(),
        },
        "nonzero_static" => {
            let rows = ordering::nonzero(a()?);
            let get_bits = |position: usize, _: &[usize]| if position < rows.count() { rows.bits(position) } else { 0 };
            let padded_rows = HostTensor::from_fn(rows.dtype, &[args.get("capacity")?, rows.shape[1]], get_bits);
            vec![padded_rows, HostTensor::from_fn(rows.dtype, &[], |_, _| rows.shape[0] as u64)].into()
        }
        "bincount_static" => indexing::bincount(a()?, get_input("weights").ok(), args.get("length")?),
        "unique" => Expected::from(ordering::unique(a()?, true).swap_remove(0)).compare_by_value(),
        "unique_with_counts" => Expected::from(ordering::unique(a()?, true)).compare_by_value(),
        "unique_consecutive" => Expected::from(ordering::unique(a()?, false)).compare_by_value(),
        "searchsorted" => ordering::searchsorted(get_input("sorted")?, get_input("values")?, args.get("right")?).into(),
        "nonzero" => ordering::nonzero(a()?).into(),
        "masked_select" => ordering::masked_select(a()?, get_input("mask")?).into(),
        "cumsum" => ordering::cumsum(a()?, dim()?, a()?.dtype.sum_dtype()),
        "wrapping_cumsum" => ordering::cumsum(a()?, dim()?, a()?.dtype),
        op => arithmetic::elementwise(op, a()?, get_input("b").or(a())?)
            .with_context(|| format!("no reference for `{op}`"))?,
    })
}

/// Reorders the values and indices that `topk` returned, so that the indices ascend.
pub fn sort_topk_by_index(outputs: &[HostTensor], args: &Args) -> Result<Vec<HostTensor>> {
    let [_, indices] = outputs else { bail!("`topk` must have 2 outputs, got {}", outputs.len()) };
    let dim = normalize_dim(args.get("dim")?, indices.shape.len());
    let order = ordering::argsort(indices, dim, false, usize::MAX);
    Ok(outputs.iter().map(|output| indexing::gather(output, dim, &order)).collect())
}

fn normalize_dim(dim: isize, rank: usize) -> usize {
    dim.rem_euclid(rank.max(1) as isize) as usize
}

/// Returns `shape` with the size of `dim` replaced by `size`, or unchanged if `dim` is out of range.
pub(crate) fn with_dim_size(shape: &[usize], dim: usize, size: usize) -> Vec<usize> {
    shape.iter().enumerate().map(|(axis, &old_size)| if axis == dim { size } else { old_size }).collect()
}

fn broadcast_shapes(tensors: &[&HostTensor]) -> Vec<usize> {
    let rank = tensors.iter().map(|tensor| tensor.shape.len()).max().unwrap_or(0);
    let get_size = |dim_from_end: usize| {
        tensors.iter().filter_map(|tensor| tensor.shape.iter().rev().nth(dim_from_end)).find(|&&size| size != 1)
    };
    (0..rank).rev().map(|dim_from_end| get_size(dim_from_end).copied().unwrap_or(1)).collect()
}

fn where_cond(cond: &HostTensor, x: &HostTensor, y: &HostTensor) -> HostTensor {
    HostTensor::from_fn(x.dtype, &broadcast_shapes(&[cond, x, y]), |_, coords| {
        let chosen =
            if number::encode(cond.value(cond.broadcast_position(coords)), opsmith::DType::Bool) == 1 { x } else { y };
        chosen.bits(chosen.broadcast_position(coords))
    })
}
