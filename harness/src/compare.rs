//! Compares actual outputs with expected outputs.

use anyhow::{Result, bail, ensure};
use opsmith::Scalar;
use rayon::prelude::*;
use serde::Deserialize;

use crate::host::{HostTensor, unravel_position};

/// A finite float passes if `|actual - expected| <= atol + rtol * |expected|`. NaN equals NaN, and -0 equals +0.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[allow(missing_docs, reason = "the struct's doc defines both fields")]
pub struct Tolerance {
    pub rtol: f64,
    pub atol: f64,
}

/// Checks that `actual` matches `expected`. Dtypes and shapes must be equal. Elements must be bitwise equal, except for
/// floats when `tolerance` is given.
pub fn check_outputs(actual: &[HostTensor], expected: &[HostTensor], tolerance: Option<Tolerance>) -> Result<()> {
    ensure!(actual.len() == expected.len(), "got {} outputs, expected {}", actual.len(), expected.len());
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        let (actual_type, expected_type) = ((actual.dtype, &actual.shape), (expected.dtype, &expected.shape));
        ensure!(
            actual_type == expected_type,
            "output {index} has dtype and shape {actual_type:?}, expected {expected_type:?}"
        );
        if actual.bytes == expected.bytes {
            continue;
        }
        let is_mismatch = |&position: &usize| match (tolerance, actual.value(position), expected.value(position)) {
            (Some(Tolerance { rtol, atol }), Scalar::Float(a), Scalar::Float(b)) => {
                !(a == b || (a.is_nan() && b.is_nan()) || (b.is_finite() && (a - b).abs() <= atol + rtol * b.abs()))
            }
            _ => actual.bits(position) != expected.bits(position),
        };
        if let Some(position) = (0..actual.count()).into_par_iter().find_first(is_mismatch) {
            let format_element =
                |tensor: &HostTensor| format!("{} ({:#x})", tensor.value(position), tensor.bits(position));
            bail!(
                "output {index} at {:?} is {}, expected {}",
                unravel_position(position, &actual.shape),
                format_element(actual),
                format_element(expected)
            );
        }
    }
    Ok(())
}
