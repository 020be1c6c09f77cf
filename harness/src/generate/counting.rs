//! Generates the arguments of the integer ops, `arange`, the random ops and the segment ops.

use crate::host::HostTensor;
use opsmith::DType::{self, BF16, F16, F32, I8, I16, I32, I64, U8, U32};

use super::CaseGenerator;
use super::cases::NUMERIC_DTYPES;

impl CaseGenerator {
    pub(super) fn build_integer_op(&mut self, op: &str) {
        let (dtype, shape) = (self.choose_dtype(&[U8, I8, I16, I32, U32, I64]), self.generate_shape(0));
        let (a_shape, b_shape) = (self.generate_broadcastable_shape(&shape), self.generate_broadcastable_shape(&shape));
        self.add_random_input("a", dtype, &a_shape);
        let (arbitrary_values, small_values) =
            (self.generate_bits(dtype, &b_shape), self.generate_values(dtype, &b_shape, |rng| rng.i32(-3..70).into()));
        let is_division = matches!(op, "floor_div" | "rem");
        let b = HostTensor::from_fn(dtype, &b_shape, |position, _| {
            if position % 3 == 0 { arbitrary_values.bits(position) } else { small_values.bits(position) }
                .max(is_division.into())
        });
        self.add_input("b", b);
    }

    pub(super) fn build_arange(&mut self) {
        let (dtype, count) = (self.choose(&NUMERIC_DTYPES), self.choose_size_near(&[1, 16, 5000]));
        self.set_arg("dtype", dtype.name());
        if dtype.is_float() {
            let mut generate_float = || (self.rng.f64() - 0.5) * 10_f64.powi(self.rng.i32(-4..4));
            let (start, step) = (generate_float(), generate_float());
            [("start", start), ("end", start + step * count as f64), ("step", step)]
                .into_iter()
                .for_each(|(name, value)| self.set_arg(name, value));
        } else {
            let [start, end] = [(); 2].map(|()| self.generate_bits(dtype, &[]).value(0).to_f64() as i64);
            let step = (start.abs_diff(end) / (count as u64 + 2)).max(1) as i64;
            [("start", start), ("end", end), ("step", if end < start { -step } else { step })]
                .into_iter()
                .for_each(|(name, value)| self.set_arg(name, value));
        }
    }

    pub(super) fn build_random_op(&mut self, op: &str) {
        let (shape, dtype, seed) = (self.generate_row_shape(), self.choose(&[F16, BF16, F32]), self.rng.u64(..));
        self.set_arg("seed", seed);
        if op == "rand" {
            return self.set_arg("shape", shape);
        }
        let shape: Vec<_> = shape.into_iter().map(|size| size.max(1)).collect();
        let (weights, row_len) = (
            self.generate_values(dtype, &shape, |rng| (rng.f64() - 0.5).max(0.0).into()),
            shape.last().copied().unwrap_or(1),
        );
        self.add_input(
            "a",
            HostTensor::from_values(dtype, &shape, |position| {
                if position % row_len == position / row_len % row_len { 0.25.into() } else { weights.value(position) }
            }),
        );
    }

    pub(super) fn build_segment_op(&mut self, op: &str, dtype: DType) {
        let shape =
            if self.rng.u8(..12) == 0 { self.constrain_shape(vec![2, 262_147], 1) } else { self.generate_shape(1) };
        if op == "repeat_interleave_by" {
            let dim = self.generate_dim(shape.len());
            let counts = self.generate_indices(&[shape[dim]], 4);
            self.add_random_input("a", dtype, &shape);
            return self.add_input("counts", counts);
        }
        let (reduce, offset_count) =
            (self.choose(&["sum", "prod", "mean", "min", "max"]), self.choose(&[1, 2, 5, 300]));
        // The result must stay small enough for a software adapter.
        let offset_count =
            if shape[1..].iter().product::<usize>() > 50_000 { offset_count.min(5) } else { offset_count };
        let dtype = self.choose_dtype(if reduce == "mean" { &NUMERIC_DTYPES[4..] } else { &NUMERIC_DTYPES });
        let (values, unsorted_offsets) =
            (self.generate_operands(dtype, &shape, reduce), self.generate_indices(&[offset_count], shape[0] + 1));
        let mut offsets: Vec<_> = (0..offset_count).map(|position| unsorted_offsets.bits(position)).collect();
        offsets.sort_unstable();
        self.add_input("a", values);
        self.add_input(
            "offsets",
            HostTensor::from_fn(unsorted_offsets.dtype, &[offset_count], |position, _| offsets[position]),
        );
        self.set_arg("reduce", reduce);
    }
}
