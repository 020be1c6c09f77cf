//! Generates the arguments of the sort, search, selection, reduction and scan ops.

use crate::case::{Case, Input};
use crate::host::HostTensor;
use crate::reference;
use opsmith::{DType, Scalar};

use super::cases::NUMERIC_DTYPES;
use super::{CaseGenerator, make_element_rng};

impl CaseGenerator {
    /// Generates a shape whose last dim is usually near a length at which a sort or scan switches algorithm.
    pub(super) fn generate_row_shape(&mut self) -> Vec<usize> {
        let len =
            self.choose_size_near(&[2, 8, 33, 64, 128, 256, 256, 700, 2048, 3072, 4096, 6144, 8192, 20_000, 70_000]);
        let shape = match self.rng.u8(..40) {
            0..8 => self.generate_shape(0),
            8..16 => vec![len],
            16 if len > 4096 => vec![600_000 / len + 1, len],
            _ => vec![self.rng.usize(1..=(150_000 / len).clamp(2, 3000)), len],
        };
        self.constrain_shape(shape, 0)
    }

    /// Generates sort keys: arbitrary bits, a few distinct values, a narrow range, or an already sorted sequence.
    fn generate_keys(&mut self, dtype: DType, shape: &[usize]) -> HostTensor {
        let (seed, distinct_count) = (self.rng.u64(..), self.choose(&[1, 2, 7, 300]));
        let pool = self.generate_bits(dtype, &[distinct_count]);
        let (base, span) =
            (self.choose(&[0, -70_000, 1 << 40, i64::MAX - 600_000]), self.choose(&[50, 40_000, 500_000]));
        match self.rng.u8(..6) {
            0 => HostTensor::from_fn(dtype, shape, |position, _| {
                pool.bits(make_element_rng(seed, position).usize(..distinct_count))
            }),
            1 => HostTensor::from_fn(dtype, shape, |position, _| {
                pool.bits(position / (span as usize / 7) % distinct_count)
            }),
            2 => self.generate_values(dtype, shape, |rng| Scalar::Int(base + rng.i64(0..span))),
            3 => HostTensor::from_values(dtype, shape, |position| {
                Scalar::Int(position as i64 * if seed % 2 == 0 { 1 } else { -1 })
            }),
            _ => self.generate_bits(dtype, shape),
        }
    }

    pub(super) fn build_sort(&mut self, dtype: DType) {
        let shape = self.generate_row_shape();
        let len = shape.get(self.generate_dim(shape.len())).copied();
        let (keys, payload_dtype, is_descending) =
            (self.generate_keys(dtype, &shape), self.choose(&DType::ALL), self.rng.bool());
        self.add_input("a", keys);
        self.add_random_input("values", payload_dtype, &shape);
        let k = len.map_or(1, |len| self.choose(&[0, 1, 3, 12, 50, 64, len / 70, len / 9, len / 2, len]).min(len));
        self.set_arg("k", k);
        self.set_arg("descending", is_descending);
        self.set_arg("largest", is_descending);
    }

    pub(super) fn build_unique_or_nonzero(&mut self, dtype: DType) {
        let shape = self.generate_row_shape();
        let keys = self.generate_keys(dtype, &shape);
        self.add_input("a", keys);
    }

    pub(super) fn build_searchsorted(&mut self, dtype: DType) {
        let mut sorted_shape = self.generate_row_shape();
        let mut values_shape = sorted_shape.clone();
        match values_shape.last_mut() {
            Some(last) if sorted_shape.len() > 1 && self.rng.bool() => *last = self.rng.usize(..20),
            _ => {
                (sorted_shape, values_shape) = (
                    vec![sorted_shape.last().copied().unwrap_or(0)],
                    self.choose(&[vec![], vec![9, 5], vec![self.limits.max_elements.min(270_000)]]),
                )
            }
        }
        let keys = self.generate_keys(dtype, &sorted_shape);
        let (random_values, seed, right) =
            (self.generate_bits(dtype, &values_shape), self.rng.u64(..), self.rng.bool());
        let values = HostTensor::from_fn(dtype, &values_shape, |position, _| {
            match make_element_rng(seed, position).usize(..2 * keys.count() + 1) {
                key_index if key_index < keys.count() => keys.bits(key_index),
                _ => random_values.bits(position),
            }
        });
        let mut sort_case = Case { op: "sort".into(), ..self.case.clone() };
        sort_case.args.0.extend([("dim".into(), (-1).into()), ("descending".into(), false.into())]);
        sort_case.inputs.0.insert("a".into(), vec![Input { stored: keys, view: None }]);
        self.add_input("sorted", reference::evaluate(&sort_case).unwrap().outputs.remove(0));
        self.add_input("values", values);
        self.set_arg("right", right);
    }

    pub(super) fn build_masked_select(&mut self, dtype: DType) {
        let (shape, density) = (self.generate_row_shape(), self.choose(&[0.0, 0.001, 0.5, 1.0]));
        let (a_shape, mask_shape) =
            (self.generate_broadcastable_shape(&shape), self.generate_broadcastable_shape(&shape));
        let mask = self.generate_values(DType::Bool, &mask_shape, |rng| (rng.f64() < density).into());
        self.add_random_input("a", dtype, &a_shape);
        self.add_input("mask", mask);
    }

    pub(super) fn build_reduction_or_scan(&mut self, op: &str) {
        let dtypes: &[DType] = match op {
            "mean" | "softmax" => &NUMERIC_DTYPES[4..],
            "any" | "all" => &[DType::Bool],
            "count_nonzero" => &DType::ALL,
            // All but the 8-bit floats.
            "sum" | "cumsum" => &DType::ALL[..11],
            "wrapping_cumsum" => &DType::ALL[1..7],
            _ => &NUMERIC_DTYPES,
        };
        let requires_nonempty = op.ends_with("min") || matches!(op, "max" | "argmax");
        let (shape, dtype, keepdim) = (self.generate_row_shape(), self.choose_dtype(dtypes), self.rng.bool());
        let shape: Vec<_> = shape.into_iter().map(|size| size.max(usize::from(requires_nonempty))).collect();
        let inverse_probability = self.choose(&[2, 50, 5000]);
        let values = match op {
            "cumsum" | "wrapping_cumsum" | "sum" | "mean" => self.generate_operands(dtype, &shape, "sum"),
            "any" | "all" => self
                .generate_values(dtype, &shape, |rng| ((rng.u32(..inverse_probability) == 0) == (op == "any")).into()),
            "softmax" => self.generate_values(dtype, &shape, |rng| match rng.u32(..inverse_probability * 100) {
                0 => [f64::NAN, f64::INFINITY][rng.usize(..2)].into(),
                1..50 => f64::NEG_INFINITY.into(),
                _ => (rng.f64() * 20.0 + 90.0).into(),
            }),
            _ => self.generate_keys(dtype, &shape),
        };
        self.add_input("a", values);
        if matches!(op, "cumsum" | "wrapping_cumsum" | "softmax") || self.rng.u8(..6) > 0 {
            self.generate_dim(shape.len());
        }
        self.set_arg("keepdim", keepdim);
    }
}
