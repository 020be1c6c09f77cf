//! Generates random valid cases: edge-case shapes, views and values, at sizes where an op switches algorithm.

mod cases;
mod counting;
mod ordering;

use std::collections::BTreeMap;

use crate::case::{Args, Case, Input, TensorMap, View};
use crate::host::{self, HostTensor};
use fastrand::Rng;
use opsmith::{DType, Scalar};
use serde_json::Value;

/// The names of all ops for which cases can be generated, separated by spaces.
pub const OPS: &str = "where_cond cast contiguous full masked_fill \
    index_select index_put index_add gather scatter scatter_reduce gather_nd scatter_nd embedding_lookup bincount \
    sort argsort sort_with_indices sort_by_key topk unique unique_with_counts unique_consecutive searchsorted \
    nonzero masked_select cumsum wrapping_cumsum sum min max argmin argmax mean any all count_nonzero softmax \
    add sub mul div minimum maximum neg abs sqrt exp log tanh floor sigmoid isnan clamp \
    eq ne lt le gt ge logical_and logical_or logical_not floor_div rem bit_and bit_or bit_xor shl shr \
    slice_assign copy_from cat stack split chunk unfold repeat repeat_interleave pad roll flip \
    arange rand multinomial segment_reduce repeat_interleave_by nonzero_static bincount_static";

/// Limits on the complexity of a generated case.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// The maximum element count of the base shape, from which the other shapes are derived.
    pub max_elements: usize,
    /// Whether an input may be a view.
    pub allows_views: bool,
}

impl Limits {
    /// No limits.
    pub const NONE: Self = Self { max_elements: usize::MAX, allows_views: true };
}

/// Generates one random case.
pub struct CaseGenerator {
    rng: Rng,
    case: Case,
    limits: Limits,
    /// The dtype and shape that the first tensor should have, if the op accepts them.
    preferred: Option<(DType, Vec<usize>)>,
}

/// Formats the op, arguments and input layouts of `case`, without the tensor data.
pub fn describe_case(case: &Case) -> String {
    let inputs = case.inputs.0.iter().flat_map(|(name, list)| list.iter().take(4).map(move |input| (name, input)));
    let inputs: Vec<_> = inputs
        .map(|(name, Input { stored, view })| format!("{name}: {}{:?} {view:?}", stored.dtype, stored.shape))
        .collect();
    format!("{} {}\n{}", case.op, Value::from(case.args.0.clone()), inputs.join("\n"))
}

impl CaseGenerator {
    /// The same op, seed and limits give the same case.
    pub fn new(op: &str, seed: u64, limits: Limits) -> Self {
        let rng = Rng::with_seed(op.bytes().fold(seed, |seed, byte| seed.wrapping_mul(257) ^ u64::from(byte)));
        Self {
            rng,
            case: Case { op: op.into(), args: Args::default(), inputs: TensorMap(BTreeMap::new()) },
            limits,
            preferred: None,
        }
    }

    /// Prefers the dtype and shape of `tensor` for the first input.
    pub fn with_preferred_input(self, tensor: &HostTensor) -> Self {
        Self { preferred: Some((tensor.dtype, tensor.shape.clone())), ..self }
    }

    fn choose_dtype(&mut self, options: &[DType]) -> DType {
        let random_dtype = self.choose(options);
        self.preferred.as_ref().map(|(dtype, _)| *dtype).filter(|dtype| options.contains(dtype)).unwrap_or(random_dtype)
    }

    /// Returns the preferred shape if it has a valid rank. Otherwise returns `shape`, shrunk to `limits.max_elements`.
    fn constrain_shape(&self, mut shape: Vec<usize>, min_rank: usize) -> Vec<usize> {
        if let Some((_, preferred)) =
            self.preferred.as_ref().filter(|(_, preferred)| (min_rank..8).contains(&preferred.len()))
        {
            return preferred.clone();
        }
        while shape.iter().product::<usize>() > self.limits.max_elements.max(1) {
            shape.iter_mut().max().into_iter().for_each(|largest| *largest /= 2);
        }
        shape
    }

    fn choose<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    fn set_arg(&mut self, name: &str, value: impl Into<Value>) {
        self.case.args.0.insert(name.into(), value.into());
    }

    /// Chooses a dim and sets the argument `dim`, in negative form half of the time. Returns the non-negative dim.
    fn generate_dim(&mut self, rank: usize) -> usize {
        let dim = if self.rng.bool() { rank.max(1) - 1 } else { self.rng.usize(..rank.max(1)) };
        let negative_offset = if self.rng.bool() { rank.max(1) as isize } else { 0 };
        self.set_arg("dim", dim as isize - negative_offset);
        dim
    }

    fn choose_size_near(&mut self, sizes: &[usize]) -> usize {
        self.choose(sizes) + self.choose(&[0, 1, 1, 2]) - 1
    }

    fn generate_shape(&mut self, min_rank: usize) -> Vec<usize> {
        let mut shape = match self.rng.u8(..13) {
            0..=3 => (0..self.rng.usize(..=4)).map(|_| self.choose(&[0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9])).collect(),
            4 => (0..self.rng.usize(5..=7)).map(|_| self.rng.usize(1..=3)).collect(),
            5..=7 => vec![self.rng.usize(1..40), self.choose_size_near(&[16, 32, 64, 96, 128, 256])],
            8 => vec![self.rng.usize(1..5), self.choose_size_near(&[8, 32, 64]), self.choose_size_near(&[4, 48, 160])],
            9 => vec![self.choose_size_near(&[1024, 4096, 8192, 20_000, 70_000])],
            10 => vec![self.choose_size_near(&[600, 3000]), self.rng.usize(1..9)],
            11 => vec![self.choose(&[3, 16, 48]), self.choose(&[16, 64, 512])],
            _ => vec![self.choose_size_near(&[260]), self.choose_size_near(&[2048, 2100])],
        };
        while shape.len() < min_rank {
            shape.push(self.rng.usize(1..6));
        }
        self.constrain_shape(shape, min_rank)
    }

    /// Generates arbitrary bit patterns, including the boundary values of the signed and unsigned ranges.
    fn generate_bits(&mut self, dtype: DType, shape: &[usize]) -> HostTensor {
        let (seed, sign_bit) = (self.rng.u64(..), 1 << (8 * dtype.size() - 1));
        HostTensor::from_fn(dtype, shape, |position, _| {
            let mut rng = make_element_rng(seed, position);
            match rng.u8(..8) {
                _ if dtype == DType::Bool => rng.u64(..2),
                0 | 1 => [0, 1, sign_bit, sign_bit - 1, sign_bit + 1, u64::MAX][rng.usize(..6)],
                2 => rng.u64(..) >> rng.u8(..64),
                _ => rng.u64(..),
            }
        })
    }

    fn generate_values(
        &mut self,
        dtype: DType,
        shape: &[usize],
        generate_value: impl Fn(&mut Rng) -> Scalar + Sync,
    ) -> HostTensor {
        let seed = self.rng.u64(..);
        HostTensor::from_values(dtype, shape, |position| generate_value(&mut make_element_rng(seed, position)))
    }

    /// Generates indices in `0..high`, often skewed towards a few small values.
    fn generate_indices(&mut self, shape: &[usize], high: usize) -> HostTensor {
        let (dtype, power) = (self.choose(&[DType::I32, DType::U32, DType::I64]), self.choose(&[1, 1, 8]));
        self.generate_values(dtype, shape, |rng| Scalar::Int((rng.f64().powi(power) * high as f64) as i64))
    }

    /// Adds `dense` as the input `name`: either directly, or as a strided view with random bits between its elements.
    fn add_input(&mut self, name: &str, dense: HostTensor) {
        // Forks the RNG, so that disabling views does not change the rest of the case.
        let remaining_rng = self.rng.fork();
        let input = if self.rng.u8(..5) < 2 || !self.limits.allows_views {
            Input { stored: dense, view: None }
        } else {
            self.generate_strided_input(&dense)
        };
        self.rng = remaining_rng;
        self.case.inputs.0.entry(name.into()).or_default().push(input);
    }

    fn generate_strided_input(&mut self, dense: &HostTensor) -> Input {
        let mut order: Vec<_> = (0..dense.shape.len()).rev().collect();
        if self.rng.bool() {
            self.rng.shuffle(&mut order);
        }
        let (mut strides, mut next_stride) = (vec![0; order.len()], self.choose(&[1, 1, 1, 2]));
        for dim in order {
            strides[dim] = next_stride;
            next_stride *= dense.shape[dim].max(1) + self.choose(&[0, 0, 0, 1]);
        }
        let offset = self.choose(&[0, 0, 1, 3, 16]);
        let mut stored = self.generate_bits(dense.dtype, &[offset + next_stride]);
        host::for_each_position(&dense.shape, |position, coords| {
            stored.set_bits(
                offset + coords.iter().zip(&strides).map(|(coordinate, stride)| coordinate * stride).sum::<usize>(),
                dense.bits(position),
            );
        });
        Input { stored, view: Some(View { shape: dense.shape.clone(), strides, offset }) }
    }

    /// Adds an input of arbitrary bits, sometimes with a broadcast (stride 0) dim.
    fn add_random_input(&mut self, name: &str, dtype: DType, shape: &[usize]) {
        let dense = self.generate_bits(dtype, shape);
        self.add_input(name, dense);
        self.maybe_broadcast_input(name);
    }

    fn maybe_broadcast_input(&mut self, name: &str) {
        let view = self.case.inputs.0.get_mut(name).and_then(|list| list.last_mut()?.view.as_mut());
        if let Some(view) = view.filter(|view| !view.shape.is_empty() && self.rng.u8(..4) == 0) {
            view.strides[self.rng.usize(..view.shape.len())] = 0;
        }
    }

    /// Sets the stride of `dim` to 0, if the input `name` is a view.
    fn broadcast_input_along(&mut self, name: &str, dim: usize) {
        let view = self.case.inputs.0.get_mut(name).and_then(|list| list.last_mut()?.view.as_mut());
        view.into_iter().for_each(|view| view.strides[dim] = 0);
    }

    /// Generates a shape that broadcasts to `shape`.
    fn generate_broadcastable_shape(&mut self, shape: &[usize]) -> Vec<usize> {
        let trailing_sizes = &shape[if self.rng.u8(..4) == 0 { self.rng.usize(..=shape.len()) } else { 0 }..];
        trailing_sizes.iter().map(|&size| if self.rng.u8(..5) == 0 { 1 } else { size }).collect()
    }
}

/// Creates a separate RNG for the element at `position`, so that elements can be generated in any order.
pub(crate) fn make_element_rng(seed: u64, position: usize) -> Rng {
    Rng::with_seed(Rng::with_seed(seed ^ position as u64).u64(..))
}
