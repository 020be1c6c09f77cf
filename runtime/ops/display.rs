//! `Debug` and `Display` formatting of tensors.

use std::fmt::{self, Write};

use crate::{DType, Result, Scalar, Tensor};

/// A tensor with more elements than this is summarized: each long dim prints only `EDGE_ITEMS` entries at each end.
const SUMMARY_THRESHOLD: usize = 1000;
const EDGE_ITEMS: usize = 3;

/// Prints the dtype, the shape and the back end. Does not wait for the device.
impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({}{:?} on {})", self.dtype(), self.shape(), self.device().kind())
    }
}

/// Prints the elements as nested lists, followed by the dtype and the shape. A precision such as `{:.2}` sets the
/// number of decimals. Waits for the device, and prints the error instead of the elements if they cannot be read.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.read_printed_elements() {
            Ok((_, values)) if values.is_empty() => f.write_str("[]")?,
            Ok((printed_shape, values)) => {
                let formatted_values: Vec<_> =
                    values.into_iter().map(|value| format_value(value, self.dtype(), f.precision())).collect();
                let column_width = formatted_values.iter().map(String::len).max().unwrap_or(0);
                let writer = NestedListWriter { printed_shape: &printed_shape, full_shape: self.shape(), column_width };
                writer.write_dim(f, 0, &formatted_values)?;
            }
            Err(error) => write!(f, "<{error}>")?,
        }
        write!(f, " {}{:?}", self.dtype(), self.shape())
    }
}

impl Tensor {
    /// Returns the shape and values of the elements to print. Long dims are truncated on the device, so that printing a
    /// large tensor transfers little data.
    fn read_printed_elements(&self) -> Result<(Vec<usize>, Vec<Scalar>)> {
        const OP: &str = "display";
        let mut summary = self.clone();
        for dim in (0..self.rank()).filter(|&dim| self.len() > SUMMARY_THRESHOLD && self.shape()[dim] > 2 * EDGE_ITEMS)
        {
            let size = self.shape()[dim];
            let edge_indices: Vec<_> =
                (0..EDGE_ITEMS).chain(size - EDGE_ITEMS..size).map(|index| index as u32).collect();
            let edge_indices = Self::from_slice(&edge_indices, &[2 * EDGE_ITEMS], self.device())?;
            summary = crate::generated::index_select::launch(OP, &summary, dim as isize, &edge_indices)?;
        }
        Ok((summary.shape().to_vec(), summary.to_scalars()?))
    }
}

fn format_value(value: Scalar, dtype: DType, precision: Option<usize>) -> String {
    match (value, precision) {
        (Scalar::Float(float), Some(decimals)) => format!("{float:.decimals$}"),
        (Scalar::Float(float), None) if dtype != DType::F64 => format!("{:?}", float as f32),
        _ => value.to_string(),
    }
}

struct NestedListWriter<'a> {
    printed_shape: &'a [usize],
    full_shape: &'a [usize],
    column_width: usize,
}

impl NestedListWriter<'_> {
    fn write_dim(&self, f: &mut fmt::Formatter<'_>, dim: usize, formatted_values: &[String]) -> fmt::Result {
        let Some(&size) = self.printed_shape.get(dim) else {
            return write!(f, "{:>1$}", formatted_values[0], self.column_width);
        };
        let separator = match self.printed_shape.len() - dim - 1 {
            0 => ", ".to_owned(),
            inner_rank => format!(",{}{}", "\n".repeat(inner_rank.min(2)), " ".repeat(dim + 1)),
        };
        f.write_char('[')?;
        for (index, slice_values) in formatted_values.chunks(formatted_values.len() / size).enumerate() {
            if index > 0 {
                f.write_str(&separator)?;
            }
            if index == EDGE_ITEMS && size < self.full_shape[dim] {
                write!(f, "...{separator}")?;
            }
            self.write_dim(f, dim + 1, slice_values)?;
        }
        f.write_char(']')
    }
}
