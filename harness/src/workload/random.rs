//! Generates random workloads that no kernel was tuned for: arbitrary sizes, odd and prime dims, every element width,
//! views and skewed data.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::generate::OPS;
use crate::reference::with_dim_size;

/// The ops of the main workloads, over which the report computes its means.
pub const CORE_OPS: &str = "where_cond index_select index_put gather scatter slice_assign embedding_lookup \
    scatter_reduce gather_nd bincount cat stack repeat pad roll repeat_interleave contiguous sort argsort \
    sort_with_indices topk unique unique_with_counts nonzero searchsorted cumsum cast";
const VIEW_OPS: [&str; 3] = ["split", "chunk", "unfold"];

const ALL_DTYPES: &[&str] = &["u8", "f16", "bf16", "f32", "i32", "i64", "f64"];
const FLOAT_DTYPES: &[&str] = &["f16", "bf16", "f32", "f64"];
const INTEGER_DTYPES: &[&str] = &["u8", "i32", "i64"];
const INDEX_DTYPES: &[&str] = &["i32", "u32", "i64"];
const MIN_ELEMENTS: usize = 1000;

/// Generates `round_count` workloads for each core op and, if `includes_other_ops`, one for each other op that launches
/// a kernel. The element count of a workload's largest tensor is log-uniform from `MIN_ELEMENTS` to `max_elements`.
pub fn generate_workloads(seed: u64, round_count: usize, includes_other_ops: bool, max_elements: usize) -> Vec<Value> {
    let is_core = |op: &str| CORE_OPS.split_whitespace().any(|core| core == op);
    let core = (0..round_count).flat_map(|_| CORE_OPS.split_whitespace());
    let other_ops = OPS.split_whitespace().filter(|op| includes_other_ops && !is_core(op) && !VIEW_OPS.contains(op));
    let mut rng = Rng::with_seed(seed);
    let generate_workload = |(index, op): (usize, &str)| {
        let mut generator = WorkloadGenerator { rng: rng.fork(), args: Map::new(), inputs: Map::new() };
        let element_count = generator.sample_log_uniform(MIN_ELEMENTS, max_elements.max(MIN_ELEMENTS));
        generator.build_op(op, element_count);
        let size = if element_count < 1 << 20 { "small" } else { "large" };
        json!({ "name": format!("{op}_{index}"), "size": size, "core": is_core(op), "op": op, "args": generator.args, "inputs": generator.inputs })
    };
    core.chain(other_ops).enumerate().map(generate_workload).collect()
}

struct WorkloadGenerator {
    rng: Rng,
    args: Map<String, Value>,
    inputs: Map<String, Value>,
}

impl WorkloadGenerator {
    fn choose<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    /// Samples an integer log-uniformly from `low..=high`.
    fn sample_log_uniform(&mut self, low: usize, high: usize) -> usize {
        (low as f64 * (high as f64 / low as f64).powf(self.rng.f64())).round() as usize
    }

    /// Rounds `size` down to a power of two, a multiple of 8, an odd number or a prime, chosen at random.
    fn round_size_down(&mut self, size: usize) -> usize {
        let is_prime = |number: &usize| (2..=number.isqrt()).all(|divisor| !number.is_multiple_of(divisor));
        match self.rng.u8(..4) {
            _ if size < 8 => size.max(1),
            0 => 1 << size.ilog2(),
            1 => size / 8 * 8,
            2 => (size - 1) | 1,
            _ => (2..=size).rev().find(is_prime).unwrap_or(size),
        }
    }

    fn generate_shape(&mut self, element_count: usize, rank: usize) -> Vec<usize> {
        let (mut shape, mut remaining_elements) = (Vec::new(), element_count.max(1));
        for remaining_dims in (1..=rank).rev() {
            let target_size = if remaining_dims == 1 {
                remaining_elements
            } else {
                self.sample_log_uniform(2, (remaining_elements >> (remaining_dims - 1)).max(2))
            };
            shape.push(self.round_size_down(target_size));
            remaining_elements /= shape[shape.len() - 1];
        }
        self.rng.shuffle(&mut shape);
        shape
    }

    fn set_arg(&mut self, name: &str, value: impl Into<Value>) {
        self.args.insert(name.into(), value.into());
    }

    /// Generates a tensor spec, which is a transposed view one time in five. `fill` specifies the distribution.
    fn generate_tensor_spec(&mut self, shape: &[usize], dtype: &str, mut fill: Value) -> Value {
        let (mut stored_shape, mut dim_order) = (shape.to_vec(), Vec::from_iter(0..shape.len()));
        let is_ordered = matches!(fill["fill"].as_str(), Some("sorted" | "distinct" | "offsets"));
        if let (rank @ 2.., false, 0) = (shape.len(), is_ordered, self.rng.u8(..5)) {
            stored_shape.swap(rank - 2, rank - 1);
            dim_order.swap(rank - 2, rank - 1);
            fill["permute"] = dim_order.into();
        }
        (fill["shape"], fill["dtype"]) = (stored_shape.into(), dtype.into());
        fill
    }

    fn add_input(&mut self, name: &str, shape: &[usize], dtype: &str, fill: Value) {
        let tensor = self.generate_tensor_spec(shape, dtype, fill);
        self.inputs.insert(name.into(), tensor);
    }

    fn choose_fill(&mut self, dtype: &str) -> Value {
        match dtype {
            "bool" => json!({ "fill": "bernoulli", "p": self.choose(&[0.01, 0.3, 0.9]) }),
            _ if FLOAT_DTYPES.contains(&dtype) => json!({ "fill": "normal" }),
            _ => {
                json!({ "fill": self.choose(&["uniform", "uniform", "zipf"]), "high": if dtype == "u8" { 256 } else { self.sample_log_uniform(100, 1 << 30) } })
            }
        }
    }

    fn add_random_input(&mut self, name: &str, shape: &[usize], dtype: &str) {
        let fill = self.choose_fill(dtype);
        self.add_input(name, shape, dtype, fill);
    }

    fn add_indices(&mut self, shape: &[usize], high: usize, are_distinct: bool) {
        let (dtype, fill) = (
            self.choose(INDEX_DTYPES),
            if are_distinct { "distinct" } else { self.choose(&["uniform", "uniform", "zipf"]) },
        );
        self.add_input("indices", shape, dtype, json!({ "fill": fill, "high": high }));
    }

    fn build_op(&mut self, op: &str, element_count: usize) {
        let dtype = self.choose(match op {
            "div" | "sqrt" | "exp" | "log" | "tanh" | "floor" | "sigmoid" | "isnan" | "mean" | "softmax" => {
                FLOAT_DTYPES
            }
            "scatter_reduce" | "index_add" | "segment_reduce" => FLOAT_DTYPES,
            "multinomial" => &FLOAT_DTYPES[..3],
            "floor_div" | "rem" | "bit_and" | "bit_or" | "bit_xor" | "shl" | "shr" | "bincount" | "bincount_static"
            | "wrapping_cumsum" => INTEGER_DTYPES,
            "logical_and" | "logical_or" | "logical_not" | "any" | "all" | "nonzero" | "nonzero_static" => &["bool"],
            _ => ALL_DTYPES,
        });
        // The ratio of output size to input size. The input shrinks by this factor to keep the output within the limit.
        let expansion_factor = match op {
            "cat" => self.sample_log_uniform(2, 64),
            "stack" | "repeat" | "repeat_interleave" | "repeat_interleave_by" => self.sample_log_uniform(2, 8),
            _ => 1,
        };
        let rank = match op {
            "bincount" | "bincount_static" | "searchsorted" => 1,
            "embedding_lookup" => 2,
            _ => self.choose(&[1, 2, 2, 2, 3]),
        };
        let shape = self.generate_shape(element_count / expansion_factor, rank);
        let dim = if self.rng.bool() { rank - 1 } else { self.rng.usize(..rank) };
        if !self.try_build_indexing_op(op, dtype, &shape, dim)
            && !self.try_build_shape_op(op, dtype, &shape, dim, expansion_factor)
        {
            self.build_compute_op(op, dtype, &shape, dim);
        }
    }

    /// Generates the inputs and arguments of a gather or scatter op. Returns `false` for any other op.
    fn try_build_indexing_op(&mut self, op: &str, dtype: &str, shape: &[usize], dim: usize) -> bool {
        let (last_dim, size_divisor) = (shape.len() - 1, self.sample_log_uniform(1, 8));
        let dim = match op {
            "scatter" => last_dim,
            "embedding_lookup" | "gather_nd" | "scatter_nd" => 0,
            _ => dim,
        };
        let (size, subset_shape) = (shape[dim], with_dim_size(shape, dim, (shape[dim] / size_divisor).max(1)));
        let mut a_shape = shape.to_vec();
        match op {
            "index_select" | "embedding_lookup" => self.add_indices(&[subset_shape[dim]], size, false),
            "gather" => self.add_indices(&subset_shape, size, false),
            "gather_nd" => {
                let tuple_len = shape.len().min(2);
                let tuple_count = (shape[..tuple_len].iter().product::<usize>() / size_divisor / tuple_len).max(1);
                self.add_indices(
                    &[tuple_count, tuple_len],
                    shape[..tuple_len].iter().copied().min().unwrap_or(1),
                    false,
                );
            }
            "scatter" => self.add_indices(&subset_shape, size, true),
            "index_put" => self.add_indices(&[subset_shape[dim]], size, true),
            "scatter_nd" => {
                self.add_indices(&[1, subset_shape[0]], size, true);
                self.inputs["indices"]["permute"] = json!([1, 0]);
            }
            "scatter_reduce" | "index_add" => {
                a_shape[dim] = self.sample_log_uniform(1, size);
                self.add_indices(if op == "index_add" { &shape[dim..=dim] } else { shape }, a_shape[dim], false);
                self.add_random_input("src", shape, dtype);
            }
            _ => return false,
        }
        if matches!(op, "scatter" | "index_put" | "scatter_nd") {
            self.add_random_input("src", &subset_shape, dtype);
        }
        if op == "scatter_reduce" {
            let (reduce, include_self) = (self.choose(&["sum", "mean", "min", "max"]), self.rng.bool());
            self.args.extend([("reduce".into(), reduce.into()), ("include_self".into(), include_self.into())]);
        }
        if !matches!(op, "embedding_lookup" | "gather_nd" | "scatter_nd") {
            self.set_arg("dim", dim);
        }
        self.add_random_input(if op == "embedding_lookup" { "table" } else { "a" }, &a_shape, dtype);
        true
    }

    /// Generates the inputs and arguments of a copy or shape op. Returns `false` for any other op.
    fn try_build_shape_op(
        &mut self,
        op: &str,
        dtype: &str,
        shape: &[usize],
        dim: usize,
        expansion_factor: usize,
    ) -> bool {
        let (size, mut rng) = (shape[dim], self.rng.fork());
        let args = match op {
            "cat" | "stack" => {
                let fill = self.choose_fill(dtype);
                let mut tensor = self.generate_tensor_spec(shape, dtype, fill);
                tensor["copies"] = expansion_factor.into();
                self.inputs.insert("tensors".into(), json!([tensor]));
                self.set_arg("dim", if op == "stack" { rng.usize(..=shape.len()) } else { dim });
                return true;
            }
            // The input is always transposed, because the peer libraries do not copy a contiguous tensor.
            "contiguous" => {
                let (shape, mut fill) = (self.generate_shape(shape.iter().product(), 2), self.choose_fill(dtype));
                (fill["shape"], fill["dtype"], fill["permute"]) = (shape.into(), dtype.into(), json!([1, 0]));
                self.inputs.insert("a".into(), fill);
                return true;
            }
            "slice_assign" => {
                let src_shape = with_dim_size(shape, dim, (size / self.sample_log_uniform(1, 32)).max(1));
                self.add_random_input("src", &src_shape, dtype);
                json!({ "dim": dim, "start": rng.usize(..=size - src_shape[dim]) })
            }
            "copy_from" => {
                self.add_random_input("src", shape, dtype);
                json!({})
            }
            "repeat_interleave_by" => {
                self.add_input("counts", &[size], "i64", json!({ "fill": "positive", "high": expansion_factor }));
                json!({ "dim": dim })
            }
            "repeat" => json!({ "repeats": with_dim_size(&vec![1; shape.len()], dim, expansion_factor) }),
            "repeat_interleave" => json!({ "repeats": expansion_factor, "dim": dim }),
            "pad" => {
                let padding = shape
                    .iter()
                    .rev()
                    .take(2)
                    .flat_map(|&size| [size; 2])
                    .map(|size| rng.usize(..=(size / 8).clamp(1, 4)));
                json!({ "padding": padding.collect::<Vec<_>>(), "value": 0 })
            }
            "roll" => json!({ "shift": rng.usize(1..=size), "dim": dim }),
            "flip" => json!({ "dims": [dim] }),
            _ => return false,
        };
        self.args.extend(args.as_object().cloned().unwrap_or_default());
        self.add_random_input("a", shape, dtype);
        true
    }

    fn build_compute_op(&mut self, op: &str, dtype: &str, shape: &[usize], dim: usize) {
        let (element_count, flag) = (shape.iter().product::<usize>(), self.rng.bool());
        let other_shape = if self.rng.u8(..3) == 0 { with_dim_size(shape, dim, 1) } else { shape.to_vec() };
        let (positive_fill, bin_count) = (
            json!({ "fill": "positive", "high": 7 }),
            self.sample_log_uniform(2, if dtype == "u8" { 256 } else { element_count.max(2) }),
        );
        match op {
            "where_cond" => [("cond", &other_shape[..], "bool"), ("x", shape, dtype), ("y", shape, dtype)]
                .into_iter()
                .for_each(|(name, shape, dtype)| self.add_random_input(name, shape, dtype)),
            "searchsorted" => {
                let (dtype, key_count) =
                    (self.choose(FLOAT_DTYPES), self.sample_log_uniform(16, element_count.max(16)));
                self.add_input("sorted", &[key_count], dtype, json!({ "fill": "sorted" }));
                self.add_random_input("values", shape, dtype);
            }
            "bincount" | "bincount_static" => {
                let fill = json!({ "fill": self.choose(&["uniform", "zipf"]), "high": bin_count });
                self.add_input("a", shape, dtype, fill);
            }
            "multinomial" => self.add_input(
                "a",
                &[element_count / shape[dim], shape[dim].min(1 << 24)],
                dtype,
                positive_fill.clone(),
            ),
            "log" | "sqrt" => self.add_input("a", shape, dtype, positive_fill.clone()),
            "full" | "arange" | "rand" => {}
            _ => self.add_random_input("a", shape, dtype),
        }
        match op {
            "add" | "sub" | "mul" | "minimum" | "maximum" | "eq" | "ne" | "lt" | "le" | "gt" | "ge" | "logical_and"
            | "logical_or" | "bit_and" | "bit_or" | "bit_xor" => self.add_random_input("b", &other_shape, dtype),
            "div" | "floor_div" | "rem" | "shl" | "shr" => self.add_input("b", &other_shape, dtype, positive_fill),
            "clamp" => ["low", "high"].into_iter().for_each(|name| self.add_random_input(name, &[], dtype)),
            "masked_fill" | "masked_select" => self.add_random_input("mask", &other_shape, "bool"),
            "sort_by_key" => self.add_random_input("values", shape, "i32"),
            "bincount" | "bincount_static" if flag => self.add_random_input("weights", shape, "f32"),
            "segment_reduce" => {
                let offset_count = self.sample_log_uniform(2, shape[0].max(2));
                self.add_input("offsets", &[offset_count], "i64", json!({ "fill": "offsets", "high": shape[0] }));
            }
            _ => {}
        }
        let args = match op {
            "sort" | "argsort" | "sort_with_indices" | "sort_by_key" => json!({ "dim": dim, "descending": flag }),
            "topk" => {
                json!({ "k": self.sample_log_uniform(1, shape[dim].min(4096)), "dim": dim, "largest": true, "sorted": true })
            }
            "sum" | "mean" | "min" | "max" | "argmin" | "argmax" | "any" | "all" | "count_nonzero" => {
                json!({ "dim": dim, "keepdim": false })
            }
            "cumsum" | "wrapping_cumsum" | "softmax" => json!({ "dim": dim }),
            "cast" => {
                json!({ "dtype": self.choose(&FLOAT_DTYPES.iter().copied().filter(|candidate| *candidate != dtype).collect::<Vec<_>>()) })
            }
            "searchsorted" => json!({ "right": flag }),
            "bincount" => json!({ "minlength": 0 }),
            "bincount_static" => json!({ "length": bin_count }),
            "nonzero_static" => json!({ "capacity": element_count / 8 }),
            "segment_reduce" => json!({ "reduce": self.choose(&["sum", "mean", "max"]) }),
            "masked_fill" => json!({ "value": 1 }),
            "multinomial" => json!({ "seed": 1 }),
            "rand" => json!({ "shape": shape, "seed": 1 }),
            "full" => json!({ "shape": shape, "value": 1, "dtype": dtype }),
            "arange" => {
                json!({ "start": 0, "end": element_count, "step": 1, "dtype": self.choose(&["i32", "i64", "f32"]) })
            }
            _ => json!({}),
        };
        self.args.extend(args.as_object().cloned().unwrap_or_default());
    }
}
