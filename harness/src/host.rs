//! Dense tensors in host memory.

use opsmith::{DType, Device, Scalar, Tensor};
use rayon::prelude::*;

use crate::number;

/// The number of elements that one parallel task fills.
const CHUNK_LEN: usize = 1 << 14;

/// A dense, row-major tensor.
#[derive(Clone, Debug, PartialEq)]
pub struct HostTensor {
    /// The type of the elements.
    pub dtype: DType,
    /// The size of each dim.
    pub shape: Vec<usize>,
    /// The elements, little-endian.
    pub bytes: Vec<u8>,
}

impl HostTensor {
    /// Builds a tensor from `get_bits(position, coords)`, which returns the bits of each element.
    pub fn from_fn(dtype: DType, shape: &[usize], get_bits: impl Fn(usize, &[usize]) -> u64 + Sync) -> Self {
        let element_bytes = dtype.size();
        let mut bytes = vec![0; shape.iter().product::<usize>() * element_bytes];
        bytes.par_chunks_mut(CHUNK_LEN * element_bytes).enumerate().for_each(|(chunk_index, chunk)| {
            let mut coords = unravel_position(chunk_index * CHUNK_LEN, shape);
            for (position, element) in (chunk_index * CHUNK_LEN..).zip(chunk.chunks_mut(element_bytes)) {
                element.copy_from_slice(&get_bits(position, &coords).to_le_bytes()[..element_bytes]);
                increment_coords(&mut coords, shape);
            }
        });
        Self { dtype, shape: shape.to_vec(), bytes }
    }

    /// Builds a tensor from `get_value(position)`, converting each value to `dtype` as `cast` does.
    pub fn from_values(dtype: DType, shape: &[usize], get_value: impl Fn(usize) -> Scalar + Sync) -> Self {
        Self::from_fn(dtype, shape, |position, _| number::encode(get_value(position), dtype))
    }

    /// Copies `tensor` from the device to the host.
    pub fn read(tensor: &Tensor) -> opsmith::Result<Self> {
        Ok(Self { dtype: tensor.dtype(), shape: tensor.shape().to_vec(), bytes: tensor.to_bytes()? })
    }

    /// Uploads the tensor.
    pub fn upload(&self, device: &Device) -> opsmith::Result<Tensor> {
        Tensor::from_bytes(&self.bytes, &self.shape, self.dtype, device)
    }

    /// The number of elements.
    pub fn count(&self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    /// The bits at a row-major position.
    pub fn bits(&self, position: usize) -> u64 {
        let element_bytes = self.dtype.size();
        self.bytes[position * element_bytes..][..element_bytes]
            .iter()
            .rev()
            .fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    /// Overwrites the element at a row-major position.
    pub fn set_bits(&mut self, position: usize, bits: u64) {
        let element_bytes = self.dtype.size();
        self.bytes[position * element_bytes..][..element_bytes].copy_from_slice(&bits.to_le_bytes()[..element_bytes]);
    }

    /// The value at a row-major position.
    pub fn value(&self, position: usize) -> Scalar {
        number::decode(self.bits(position), self.dtype)
    }

    /// The value at a row-major position, converted to `usize`. For index tensors.
    pub fn value_as_index(&self, position: usize) -> usize {
        self.value(position).to_f64() as usize
    }

    /// The row-major position of the element whose coordinate in each dim is `get_coordinate(dim)`.
    pub fn compute_position(&self, get_coordinate: impl Fn(usize) -> usize) -> usize {
        self.shape.iter().enumerate().fold(0, |position, (dim, size)| position * size + get_coordinate(dim))
    }

    /// Maps `coords`, in a shape that this tensor broadcasts to, to a row-major position in this tensor.
    pub fn broadcast_position(&self, coords: &[usize]) -> usize {
        self.compute_position(|dim| coords[coords.len() - self.shape.len() + dim] % self.shape[dim])
    }

    /// Builds a tensor of `shape` from the elements of `self`. For the output element at `coords`,
    /// `get_source_coordinate(coords, dim)` is the coordinate in `dim` of the element to copy.
    pub fn remap(&self, shape: &[usize], get_source_coordinate: impl Fn(&[usize], usize) -> usize + Sync) -> Self {
        Self::from_fn(self.dtype, shape, |_, coords| {
            self.bits(self.compute_position(|dim| get_source_coordinate(coords, dim)))
        })
    }

    /// Reshapes the tensor without moving its elements.
    pub fn with_shape(self, shape: &[usize]) -> Self {
        Self { shape: shape.to_vec(), ..self }
    }
}

/// Converts a row-major position in `shape` to coordinates.
pub fn unravel_position(mut position: usize, shape: &[usize]) -> Vec<usize> {
    let mut coords = vec![0; shape.len()];
    for (coordinate, &size) in coords.iter_mut().zip(shape).rev() {
        (*coordinate, position) = (position % size, position / size);
    }
    coords
}

/// Calls `visit` with each position of `shape` and its coordinates, in row-major order.
pub fn for_each_position(shape: &[usize], mut visit: impl FnMut(usize, &[usize])) {
    let mut coords = vec![0; shape.len()];
    for position in 0..shape.iter().product() {
        visit(position, &coords);
        increment_coords(&mut coords, shape);
    }
}

fn increment_coords(coords: &mut [usize], shape: &[usize]) {
    for (coordinate, &size) in coords.iter_mut().zip(shape).rev() {
        *coordinate += 1;
        if *coordinate < size {
            return;
        }
        *coordinate = 0;
    }
}
