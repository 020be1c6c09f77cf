//! Dispatches on the op name, and generates the arguments of the elementwise, indexing and shape ops.

use crate::case::Case;
use crate::host::HostTensor;
use crate::reference::with_dim_size;
use opsmith::DType::{self, BF16, Bool, F16, F32, F64, I8, I16, I32, I64, U8, U32};
use opsmith::Scalar;

use super::{CaseGenerator, make_element_rng};

pub const NUMERIC_DTYPES: [DType; 8] = [U8, I32, U32, I64, F16, BF16, F32, F64];

impl CaseGenerator {
    /// Generates the case.
    ///
    /// # Panics
    ///
    /// If the op is not in [`OPS`](super::OPS).
    pub fn generate(mut self) -> Case {
        let op = self.case.op.clone();
        let dtype = self.choose_dtype(&DType::ALL);
        match op.as_str() {
            "where_cond" | "masked_fill" | "cast" | "contiguous" | "full" | "copy_from" => {
                self.build_elementwise(&op, dtype)
            }
            "index_select" | "gather" | "embedding_lookup" => self.build_gather(&op, dtype),
            "scatter" | "index_put" => self.build_scatter(&op, dtype),
            "gather_nd" | "scatter_nd" => self.build_nd_indexing(&op, dtype),
            "scatter_reduce" | "index_add" => self.build_scatter_reduce(&op),
            "bincount" | "bincount_static" => self.build_bincount(),
            "sort" | "argsort" | "sort_with_indices" | "sort_by_key" | "topk" => self.build_sort(dtype),
            "unique" | "unique_with_counts" | "unique_consecutive" | "nonzero" => self.build_unique_or_nonzero(dtype),
            "nonzero_static" => {
                self.build_unique_or_nonzero(dtype);
                let capacity = self.choose_size_near(&[1, 100, 9000]);
                self.set_arg("capacity", capacity);
            }
            "searchsorted" => self.build_searchsorted(dtype),
            "masked_select" => self.build_masked_select(dtype),
            "cumsum" | "sum" | "min" | "max" | "argmin" | "argmax" | "mean" | "any" | "all" | "count_nonzero"
            | "softmax" | "wrapping_cumsum" => self.build_reduction_or_scan(&op),
            "floor_div" | "rem" | "bit_and" | "bit_or" | "bit_xor" | "shl" | "shr" => self.build_integer_op(&op),
            "clamp" => self.build_arithmetic(&NUMERIC_DTYPES, "max"),
            "isnan" => self.build_arithmetic(&DType::ALL, "max"),
            "arange" => self.build_arange(),
            "rand" | "multinomial" => self.build_random_op(&op),
            "segment_reduce" | "repeat_interleave_by" => self.build_segment_op(&op, dtype),
            "add" | "sub" | "neg" | "abs" => self.build_arithmetic(&NUMERIC_DTYPES, "sum"),
            "mul" => self.build_arithmetic(&NUMERIC_DTYPES, "prod"),
            "div" | "sqrt" => self.build_arithmetic(&NUMERIC_DTYPES[4..], "prod"),
            "exp" | "log" | "tanh" | "floor" | "sigmoid" => self.build_arithmetic(&NUMERIC_DTYPES[4..], "sum"),
            "minimum" | "maximum" => self.build_arithmetic(&NUMERIC_DTYPES, "max"),
            "eq" | "ne" | "lt" | "le" | "gt" | "ge" => self.build_arithmetic(&DType::ALL, "max"),
            "logical_and" | "logical_or" | "logical_not" => self.build_arithmetic(&[Bool], "max"),
            "cat" | "stack" => self.build_concat(&op, dtype),
            _ => self.build_shape_op(&op, dtype),
        }
        self.case
    }

    fn generate_scalar_arg(&mut self, dtype: DType) {
        match self.generate_bits(dtype, &[]).value(0) {
            Scalar::Bool(flag) => self.set_arg("value", flag),
            Scalar::Int(int) => self.set_arg("value", int),
            Scalar::Float(float) => self.set_arg("value", if float.is_finite() { float } else { -0.0 }),
        }
    }

    fn build_elementwise(&mut self, op: &str, dtype: DType) {
        let shape = self.generate_shape(0);
        let mut add_operand = |name: &str, dtypes: &[DType]| {
            let (dtype, operand_shape) = (
                self.choose_dtype(dtypes),
                if name == "a" { shape.clone() } else { self.generate_broadcastable_shape(&shape) },
            );
            self.add_random_input(name, dtype, &operand_shape);
        };
        match op {
            "where_cond" => [("cond", &[Bool, U8, I32, U32, I64, F32][..]), ("x", &[dtype]), ("y", &[dtype])]
                .into_iter()
                .for_each(|(name, dtypes)| add_operand(name, dtypes)),
            "masked_fill" => {
                [("a", dtype), ("mask", Bool)].into_iter().for_each(|(name, dtype)| add_operand(name, &[dtype]))
            }
            "copy_from" if dtype == U32 && shape.len() % 2 == 1 => {
                add_operand("a", &[U32]);
                let indices = self.generate_values(I64, &shape, |rng| rng.u32(..).into());
                self.add_input("src", indices);
            }
            "copy_from" => ["a", "src"].into_iter().for_each(|name| add_operand(name, &[dtype])),
            "cast" => add_operand("a", &DType::ALL),
            _ => add_operand("a", &[dtype]),
        }
        let dtype = if op == "cast" { self.choose(&DType::ALL) } else { dtype };
        self.generate_scalar_arg(dtype);
        self.set_arg("dtype", dtype.name());
        self.set_arg("shape", shape);
    }

    /// Adds `a` and any other operands of the op, with values that do not overflow a float under `reduce`.
    fn build_arithmetic(&mut self, dtypes: &[DType], reduce: &str) {
        let (dtype, shape) = (self.choose_dtype(dtypes), self.generate_shape(0));
        let names: &[&str] = match self.case.op.as_str() {
            "neg" | "abs" | "sqrt" | "exp" | "log" | "tanh" | "floor" | "sigmoid" | "isnan" | "logical_not" => &["a"],
            "clamp" => &["a", "low", "high"],
            _ => &["a", "b"],
        };
        for name in names {
            let operand_shape = self.generate_broadcastable_shape(&shape);
            let values = self.generate_operands(dtype, &operand_shape, reduce);
            self.add_input(name, values);
        }
    }

    /// Returns a shape, a dim, and the number of indices along that dim. The number is 0 if the dim is empty.
    fn generate_indexing_params(&mut self) -> (Vec<usize>, usize, usize) {
        let shape = self.generate_shape(1);
        let dim = self.generate_dim(shape.len());
        let size = shape[dim];
        let index_count = self.choose(&[size, size, size / 2, size + size / 2, 1]);
        (shape, dim, if size == 0 { 0 } else { index_count })
    }

    /// Generates the shape of elementwise indices: `count` along `dim`, and sometimes smaller than `shape` elsewhere.
    fn generate_index_shape(&mut self, shape: &[usize], dim: usize, count: usize) -> Vec<usize> {
        let is_cropped = self.rng.u8(..3) == 0;
        with_dim_size(
            &shape.iter().map(|&size| if is_cropped { size - size / 4 } else { size }).collect::<Vec<_>>(),
            dim,
            count,
        )
    }

    fn build_gather(&mut self, op: &str, dtype: DType) {
        let (shape, dim, index_count) = self.generate_indexing_params();
        let (name, shape, dim, index_shape) = match op {
            "gather" => ("a", shape.clone(), dim, self.generate_index_shape(&shape, dim, index_count)),
            "index_select" => ("a", shape, dim, vec![index_count]),
            _ => (
                "table",
                vec![self.rng.usize(1..50), shape[dim].min(300)],
                0,
                shape.iter().map(|size| size % 7).take(3).collect(),
            ),
        };
        self.add_random_input(name, dtype, &shape);
        let indices = self.generate_indices(&index_shape, shape[dim]);
        self.add_input("indices", indices);
        self.maybe_broadcast_input("indices");
    }

    /// Updates to the same destination element have the same value, so the result does not depend on their order.
    fn build_scatter(&mut self, op: &str, dtype: DType) {
        let (shape, dim, index_count) = self.generate_indexing_params();
        let update_shape = if op == "scatter" {
            self.generate_index_shape(&shape, dim, index_count)
        } else {
            with_dim_size(&shape, dim, index_count)
        };
        let indices = self.generate_indices(
            if op == "scatter" { &update_shape } else { std::slice::from_ref(&index_count) },
            shape[dim],
        );
        // One index per row enables vectorized loads and stores.
        let is_by_row = op == "scatter" && self.rng.u8(..3) == 0;
        let indices = if is_by_row {
            indices.remap(&update_shape, |coords, axis| if axis + 1 == coords.len() { 0 } else { coords[axis] })
        } else {
            indices
        };
        let dst_values = self.generate_bits(dtype, &shape);
        let get_index = |coords: &[usize]| {
            indices.value_as_index(if op == "scatter" {
                indices.compute_position(|axis| coords[axis])
            } else {
                coords[dim]
            })
        };
        let src =
            dst_values.remap(&update_shape, |coords, axis| if axis == dim { get_index(coords) } else { coords[axis] });
        self.add_random_input("a", dtype, &shape);
        self.add_input("indices", indices);
        if is_by_row {
            self.broadcast_input_along("indices", shape.len() - 1);
        }
        self.add_input("src", src);
    }

    fn build_nd_indexing(&mut self, op: &str, dtype: DType) {
        let shape: Vec<_> = self.generate_shape(1).into_iter().map(|size| size.max(1)).collect();
        let tuple_len = self.rng.usize(1..=shape.len());
        let slice_len: usize = shape[tuple_len..].iter().product();
        let batch_shape = self.choose(&[
            vec![],
            vec![0],
            vec![3, 2],
            vec![(self.limits.max_elements.min(20_000) / slice_len).max(1)],
        ]);
        let (seed, index_dtype) = (self.rng.u64(..), self.choose(&[I32, U32, I64]));
        let indices = HostTensor::from_fn(index_dtype, &[&batch_shape[..], &[tuple_len]].concat(), |position, _| {
            make_element_rng(seed, position).usize(..shape[position % tuple_len]) as u64
        });
        if op == "scatter_nd" {
            let dst_values = self.generate_bits(dtype, &shape);
            let get_slice_start = |tuple: usize| {
                dst_values.compute_position(|dim| {
                    if dim < tuple_len { indices.value_as_index(tuple * tuple_len + dim) } else { 0 }
                })
            };
            let src = HostTensor::from_fn(dtype, &[&batch_shape, &shape[tuple_len..]].concat(), |position, _| {
                dst_values.bits(get_slice_start(position / slice_len) + position % slice_len)
            });
            self.add_input("src", src);
        }
        self.add_random_input("a", dtype, &shape);
        self.add_input("indices", indices);
    }

    /// Generates operands for `reduce`. Float sums and products of them stay finite in any order.
    pub(super) fn generate_operands(&mut self, dtype: DType, shape: &[usize], reduce: &str) -> HostTensor {
        match reduce {
            "prod" if dtype.is_float() => self.generate_values(dtype, shape, |rng| {
                ((1.0 + (rng.f64() - 0.5) / 16.0) * [1.0, -1.0][rng.usize(..2)]).into()
            }),
            "sum" | "mean" if dtype.is_float() => {
                self.generate_values(dtype, shape, |rng| (rng.f64() * 4.0 - 2.0).into())
            }
            _ => self.generate_bits(dtype, shape),
        }
    }

    fn build_scatter_reduce(&mut self, op: &str) {
        let (mut shape, dim, index_count) = self.generate_indexing_params();
        shape[dim] = shape[dim].min(self.choose(&[3, 1000, usize::MAX]));
        let reduce = if op == "index_add" { "sum" } else { self.choose(&["sum", "prod", "mean", "min", "max"]) };
        let dtype = self.choose_dtype(if reduce == "mean" { &NUMERIC_DTYPES[4..] } else { &NUMERIC_DTYPES });
        let update_shape = if op == "index_add" {
            with_dim_size(&shape, dim, index_count)
        } else {
            self.generate_index_shape(&shape, dim, index_count)
        };
        let indices = self.generate_indices(
            if op == "index_add" { std::slice::from_ref(&index_count) } else { &update_shape },
            shape[dim],
        );
        let (a, src, include_self) = (
            self.generate_operands(dtype, &shape, reduce),
            self.generate_operands(dtype, &update_shape, reduce),
            self.rng.bool(),
        );
        self.add_input("a", a);
        self.add_input("src", src);
        self.add_input("indices", indices);
        self.maybe_broadcast_input("indices");
        self.set_arg("reduce", reduce);
        self.set_arg("include_self", include_self);
    }

    fn build_bincount(&mut self) {
        let shape = [self.choose_size_near(&[1, 100, 8192, 50_000]).min(self.limits.max_elements)];
        let (dtype, max_value) =
            self.choose(&[(U8, 255), (I8, 127), (I16, 32_767), (I32, 99_999), (U32, 99_999), (I64, 99_999)]);
        let (high, minlength) =
            (self.choose_size_near(&[2, 100, 4094, 60_000]).min(max_value + 1), self.choose(&[0, 0, 64, 4094, 5000]));
        let indices = self.generate_indices(&shape, high);
        self.add_input("a", HostTensor::from_values(dtype, &shape, |position| indices.value(position)));
        if self.rng.bool() {
            let dtype = self.choose(&NUMERIC_DTYPES);
            let weights = self.generate_operands(dtype, &shape, "sum");
            self.add_input("weights", weights);
        }
        self.set_arg("minlength", minlength);
        self.set_arg("length", high.max(1));
    }

    fn build_concat(&mut self, op: &str, dtype: DType) {
        let shape = self.generate_shape(usize::from(op == "cat"));
        let dim = self.generate_dim(shape.len() + usize::from(op == "stack"));
        let max_input_count =
            (self.limits.max_elements.saturating_mul(100).min(300_000) / shape.iter().product::<usize>().max(1)).max(2);
        for _ in 0..self.choose(&[1, 2, 3, 7, 8, 29, 125]).min(max_input_count) {
            let size = shape.get(dim).map_or(0, |&size| self.choose(&[size, size, size / 3, 1, 0]));
            self.add_random_input(
                "tensors",
                dtype,
                &if op == "cat" { with_dim_size(&shape, dim, size) } else { shape.clone() },
            );
        }
    }

    fn build_shape_op(&mut self, op: &str, dtype: DType) {
        let shape = self.generate_shape(usize::from(!matches!(op, "repeat" | "pad" | "flip")));
        let (rank, dim) = (shape.len(), self.generate_dim(shape.len()));
        let (size, element_count) = (shape.get(dim).copied().unwrap_or(1), shape.iter().product::<usize>());
        self.add_random_input("a", dtype, &shape);
        let mut rng = self.rng.fork();
        match op {
            "slice_assign" => {
                let start = rng.usize(..=size);
                self.add_random_input("src", dtype, &with_dim_size(&shape, dim, rng.usize(..=size - start)));
                self.set_arg("start", start);
            }
            "split" => self.set_arg("size", rng.usize(size / 9 + 1..size + 3)),
            "chunk" => self.set_arg("chunks", rng.usize(1..9)),
            "unfold" => {
                self.set_arg("size", rng.usize(..=size.min(5)));
                self.set_arg("step", rng.usize(1..5));
            }
            "repeat" => {
                let max_repeats = if element_count > 5000 { 1 } else { 2 + usize::from(rank < 5) };
                let counts = (0..rank + rng.usize(..2))
                    .map(|_| if rng.u8(..30) == 0 { 0 } else { rng.usize(max_repeats.min(2)..=max_repeats) });
                self.set_arg("repeats", counts.collect::<Vec<_>>());
            }
            "repeat_interleave" => {
                self.set_arg("repeats", rng.usize(..4));
                if rng.u8(..4) == 0 {
                    self.case.args.0.remove("dim");
                }
            }
            "roll" => self.set_arg("shift", rng.isize(-3 * size as isize..=3 * size as isize)),
            "flip" => self.set_arg("dims", (0..rank).filter(|_| rng.bool()).collect::<Vec<_>>()),
            "pad" => {
                let mode = if element_count == 0 {
                    "constant"
                } else {
                    self.choose(&["constant", "reflect", "replicate", "circular"])
                };
                let get_max_padding = |size: usize| match mode {
                    "reflect" => size - 1,
                    "circular" => size,
                    _ => 9,
                };
                let sizes =
                    shape.iter().rev().take(rng.usize(..=rank).max(rng.usize(..=rank))).flat_map(|&size| [size; 2]);
                self.set_arg(
                    "padding",
                    sizes
                        .map(|size| rng.usize(..=get_max_padding(size).min(if rank > 4 { 1 } else { 9 })))
                        .collect::<Vec<_>>(),
                );
                self.set_arg("mode", mode);
                self.generate_scalar_arg(dtype);
            }
            _ => panic!("no case generator for op `{op}`"),
        }
    }
}
