//! The ops that rearrange elements.

use opsmith::PadMode;

use super::with_dim_size;
use crate::host::HostTensor;
use crate::number;

/// Along `dim`, element `i` of the result is element `get_source_index(i)` of `a`.
fn remap_along_dim(
    a: &HostTensor,
    dim: usize,
    size: usize,
    get_source_index: impl Fn(usize) -> usize + Sync,
) -> HostTensor {
    a.remap(
        &with_dim_size(&a.shape, dim, size),
        |coords, axis| if axis == dim { get_source_index(coords[dim]) } else { coords[axis] },
    )
}

pub fn cat(inputs: &[&HostTensor], dim: usize) -> HostTensor {
    let source_slices: Vec<_> =
        inputs.iter().flat_map(|&input| (0..input.shape[dim]).map(move |slice| (input, slice))).collect();
    HostTensor::from_fn(inputs[0].dtype, &with_dim_size(&inputs[0].shape, dim, source_slices.len()), |_, coords| {
        let (input, slice) = source_slices[coords[dim]];
        input.bits(input.compute_position(|axis| if axis == dim { slice } else { coords[axis] }))
    })
}

pub fn stack(inputs: &[&HostTensor], dim: usize) -> HostTensor {
    let mut shape = inputs[0].shape.clone();
    shape.insert(dim, inputs.len());
    HostTensor::from_fn(inputs[0].dtype, &shape, |_, coords| {
        let input = inputs[coords[dim]];
        input.bits(input.compute_position(|axis| coords[axis + usize::from(axis >= dim)]))
    })
}

pub fn slice_assign(a: &HostTensor, dim: usize, start: usize, src: &HostTensor) -> HostTensor {
    let end = start + src.shape[dim];
    cat(&[&remap_along_dim(a, dim, start, |i| i), src, &remap_along_dim(a, dim, a.shape[dim] - end, |i| end + i)], dim)
}

/// If `dim` has size 0, returns `output_count_if_empty` empty tensors.
pub fn split(a: &HostTensor, dim: usize, size: usize, output_count_if_empty: usize) -> Vec<HostTensor> {
    match a.shape[dim] {
        0 => vec![a.clone(); output_count_if_empty],
        dim_size => (0..dim_size)
            .step_by(size)
            .map(|start| remap_along_dim(a, dim, size.min(dim_size - start), |i| start + i))
            .collect(),
    }
}

pub fn unfold(a: &HostTensor, dim: usize, size: usize, step: usize) -> HostTensor {
    let window_count = a.shape.get(dim).map_or(1, |dim_size| (dim_size - size) / step + 1);
    let shape = [with_dim_size(&a.shape, dim, window_count), vec![size]].concat();
    a.remap(&shape, |coords, axis| if axis == dim { coords[dim] * step + coords[a.shape.len()] } else { coords[axis] })
}

pub fn repeat(a: &HostTensor, repeats: &[usize]) -> HostTensor {
    let sizes = std::iter::repeat_n(&1, repeats.len() - a.shape.len()).chain(&a.shape);
    let shape: Vec<_> = sizes.zip(repeats).map(|(size, count)| size * count).collect();
    HostTensor::from_fn(a.dtype, &shape, |_, coords| a.bits(a.broadcast_position(coords)))
}

pub fn repeat_interleave(a: &HostTensor, dim: usize, repeats: usize) -> HostTensor {
    remap_along_dim(a, dim, a.shape[dim] * repeats, |i| i / repeats)
}

pub fn roll(a: &HostTensor, dim: usize, shift: isize) -> HostTensor {
    remap_along_dim(a, dim, a.shape[dim], |i| (i as i128 - shift as i128).rem_euclid(a.shape[dim] as i128) as usize)
}

pub fn flip(a: &HostTensor, dims: &[usize]) -> HostTensor {
    a.remap(&a.shape, |coords, dim| if dims.contains(&dim) { a.shape[dim] - 1 - coords[dim] } else { coords[dim] })
}

pub fn pad(a: &HostTensor, padding: &[usize], mode: PadMode) -> HostTensor {
    let get_padding = |dim: usize, side: usize| padding.get(2 * (a.shape.len() - 1 - dim) + side).copied().unwrap_or(0);
    let shape: Vec<_> =
        (0..a.shape.len()).map(|dim| get_padding(dim, 0) + a.shape[dim] + get_padding(dim, 1)).collect();
    let get_source_coordinate = |coords: &[usize], dim: usize| {
        let (i, last_index) = (coords[dim] as isize - get_padding(dim, 0) as isize, a.shape[dim] as isize - 1);
        match mode {
            PadMode::Constant(_) => i as usize,
            PadMode::Reflect => (last_index - (last_index - i.abs()).abs()) as usize,
            PadMode::Replicate => i.clamp(0, last_index) as usize,
            PadMode::Circular => i.rem_euclid(last_index + 1) as usize,
        }
    };
    HostTensor::from_fn(a.dtype, &shape, |_, coords| match mode {
        PadMode::Constant(value) if (0..coords.len()).any(|dim| get_source_coordinate(coords, dim) >= a.shape[dim]) => {
            number::encode(value, a.dtype)
        }
        _ => a.bits(a.compute_position(|dim| get_source_coordinate(coords, dim))),
    })
}
