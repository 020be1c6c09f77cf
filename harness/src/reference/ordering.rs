//! The sort, search, selection and scan ops.

use std::cmp::Ordering;

use opsmith::{DType, Reduce, Scalar};
use rayon::prelude::*;

use super::indexing::Accumulator;
use super::{Expected, broadcast_shapes, with_dim_size};
use crate::host::{self, HostTensor};
use crate::number;

/// The size of `dim`, and its stride in elements.
pub fn get_len_and_stride(a: &HostTensor, dim: usize) -> (usize, usize) {
    (a.shape.get(dim).copied().unwrap_or(1), a.shape.iter().skip(dim + 1).product())
}

/// Returns the indices `0..len`, stably sorted by `get_value(index)`.
fn sort_indices(len: usize, is_descending: bool, get_value: impl Fn(usize) -> Scalar + Sync) -> Vec<u32> {
    let mut pairs: Vec<_> = (0..len as u32).into_par_iter().map(|index| (get_value(index as usize), index)).collect();
    pairs.par_sort_by(|a, b| {
        if is_descending { number::compare_for_sort(b.0, a.0) } else { number::compare_for_sort(a.0, b.0) }
    });
    pairs.into_par_iter().map(|(_, index)| index).collect()
}

/// Returns the indices that sort each segment (1-D slice along `dim`), truncated to the first `k`.
pub fn argsort(a: &HostTensor, dim: usize, is_descending: bool, k: usize) -> HostTensor {
    let (len, stride) = get_len_and_stride(a, dim);
    let sort_segment = |segment: usize| {
        sort_indices(len, is_descending, |index| a.value((segment / stride * len + index) * stride + segment % stride))
    };
    let (segments, k): (Vec<_>, _) =
        ((0..a.count() / len.max(1)).into_par_iter().map(sort_segment).collect(), k.min(len));
    HostTensor::from_fn(DType::I64, &with_dim_size(&a.shape, dim, k), |position, _| {
        segments[position / stride / k * stride + position % stride][position / stride % k].into()
    })
}

/// Returns the values, inverse indices and counts of the runs of equal elements. If `should_sort`, sorts `a` first.
pub fn unique(a: &HostTensor, should_sort: bool) -> Vec<HostTensor> {
    let indices = if should_sort {
        sort_indices(a.count(), false, |position| a.value(position))
    } else {
        (0..a.count() as u32).collect()
    };
    let runs: Vec<_> = indices
        .par_chunk_by(|&x, &y| number::compare_for_sort(a.value(x as usize), a.value(y as usize)).is_eq())
        .collect();
    let mut inverse = vec![0_u32; a.count()];
    (0..).zip(&runs).for_each(|(run_index, run)| run.iter().for_each(|&index| inverse[index as usize] = run_index));
    vec![
        HostTensor::from_fn(a.dtype, &[runs.len()], |run, _| a.bits(runs[run][0] as usize)),
        HostTensor::from_fn(DType::I64, &a.shape, |position, _| inverse[position].into()),
        HostTensor::from_fn(DType::I64, &[runs.len()], |run, _| runs[run].len() as u64),
    ]
}

pub fn searchsorted(sorted: &HostTensor, values: &HostTensor, right: bool) -> HostTensor {
    let keys: Vec<_> = (0..sorted.count()).map(|position| sorted.value(position)).collect();
    let len = sorted.shape[sorted.shape.len() - 1];
    HostTensor::from_fn(DType::I64, &values.shape, |position, _| {
        let row = if sorted.shape.len() == 1 { 0 } else { position / values.shape[values.shape.len() - 1] };
        let max_ordering = if right { Ordering::Equal } else { Ordering::Less };
        keys[row * len..][..len]
            .partition_point(|&key| number::compare_for_sort(key, values.value(position)) <= max_ordering)
            as u64
    })
}

pub fn nonzero(a: &HostTensor) -> HostTensor {
    let selected: Vec<_> =
        (0..a.count()).into_par_iter().filter(|&position| a.value(position).to_f64() != 0.0).collect();
    HostTensor::from_fn(DType::I64, &[selected.len(), a.shape.len()], |_, coords| {
        host::unravel_position(selected[coords[0]], &a.shape)[coords[1]] as u64
    })
}

pub fn masked_select(a: &HostTensor, mask: &HostTensor) -> HostTensor {
    let mut selected = Vec::new();
    host::for_each_position(&broadcast_shapes(&[a, mask]), |_, coords| {
        if mask.bits(mask.broadcast_position(coords)) != 0 {
            selected.push(a.bits(a.broadcast_position(coords)));
        }
    });
    HostTensor::from_fn(a.dtype, &[selected.len()], |position, _| selected[position])
}

pub fn cumsum(a: &HostTensor, dim: usize, dtype: DType) -> Expected {
    let (len, stride) = get_len_and_stride(a, dim);
    let mut sums: Vec<Scalar> = Vec::with_capacity(a.count());
    let mut accumulators: Vec<Accumulator> = Vec::new();
    for position in 0..a.count() {
        let segment = position / stride / len * stride + position % stride;
        match accumulators.get_mut(segment) {
            Some(accumulator) => *accumulator = accumulator.accumulate(a.value(position), Reduce::Sum),
            None => accumulators.push(Accumulator::new(a.value(position))),
        }
        sums.push(accumulators[segment].value);
    }
    let outputs = vec![HostTensor::from_values(dtype, &a.shape, |position| sums[position])];
    Expected { outputs, tolerance: Accumulator::compute_tolerance(accumulators.into_iter(), Reduce::Sum, a.dtype) }
}
