//! Runs files of cases with expected results.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use opsmith::{DType, Device, testing};
use serde::Deserialize;

use crate::case::{Args, Case, Input, OneOrMany, TensorMap, View};
use crate::compare::{self, Tolerance};
use crate::host::HostTensor;
use crate::{ops, reference};

/// One line of a case file.
#[derive(Deserialize)]
struct CaseRecord {
    name: String,
    op: String,
    args: Args,
    inputs: BTreeMap<String, OneOrMany<EncodedTensor>>,
    #[serde(default)]
    outputs: Vec<EncodedTensor>,
    tolerance: Option<Tolerance>,
    /// The accepted error kinds, for a case that expects an error instead of outputs.
    #[serde(default)]
    error: Vec<String>,
}

#[derive(Deserialize)]
struct EncodedTensor {
    dtype: String,
    shape: Vec<usize>,
    data: String,
    view: Option<View>,
}

impl EncodedTensor {
    fn decode(&self) -> Result<Input> {
        let stored = HostTensor {
            dtype: self.dtype.parse()?,
            shape: self.shape.clone(),
            bytes: BASE64_STANDARD.decode(&self.data)?,
        };
        let expected_bytes = stored.shape.iter().product::<usize>() * stored.dtype.size();
        ensure!(
            stored.bytes.len() == expected_bytes,
            "`data` has {} bytes, but dtype {} and shape {:?} require {expected_bytes}",
            stored.bytes.len(),
            stored.dtype,
            stored.shape
        );
        Ok(Input { stored, view: self.view.clone() })
    }
}

enum TestResult {
    Passed,
    Skipped,
}

/// Prints each failure and then the totals, and returns whether no case failed. If `device` is `None`, checks the CPU
/// reference instead.
pub fn run(paths: &[PathBuf], device: Option<&Device>) -> Result<bool> {
    let (mut passed, mut failed, mut skipped) = (0, 0, 0);
    for file in list_case_files(paths)? {
        for record in crate::read_json_lines::<CaseRecord>(&file)? {
            match run_case(&record, device) {
                Ok(TestResult::Passed) => passed += 1,
                Ok(TestResult::Skipped) => skipped += 1,
                Err(error) => {
                    failed += 1;
                    println!("FAILED {}: {error:#}", record.name);
                }
            }
        }
    }
    ensure!(passed + failed + skipped > 0, "no cases were found in {paths:?}");
    println!("{passed} passed, {failed} failed, {skipped} skipped");
    Ok(failed == 0)
}

fn list_case_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            let mut entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
            entries.retain(|file| file.extension().is_some_and(|extension| extension == "jsonl"));
            entries.sort();
            files.extend(entries);
        } else {
            files.push(path.clone());
        }
    }
    Ok(files)
}

fn run_case(record: &CaseRecord, device: Option<&Device>) -> Result<TestResult> {
    let inputs = TensorMap(
        record.inputs.iter().map(|(name, tensors)| (name.clone(), tensors.as_slice().iter().collect())).collect(),
    );
    let case = Case {
        op: record.op.clone(),
        args: record.args.clone(),
        inputs: inputs.try_map(|tensor: &&EncodedTensor| tensor.decode())?,
    };
    let result = match device {
        Some(device) => ops::run(&case, device)?,
        None if record.error.is_empty() => Ok(reference::evaluate(&case)?.outputs),
        None => return Ok(TestResult::Skipped),
    };
    match result {
        Err(error) if record.error.contains(&format!("{:?}", error.kind())) => {}
        Err(error) if is_unsupported(&case, &error) => return Ok(TestResult::Skipped),
        Err(error) => bail!("{:?}: {error}", error.kind()),
        Ok(_) if !record.error.is_empty() => {
            bail!("the op succeeded, but error kind {} was expected", record.error.join(" or "))
        }
        Ok(actual) => {
            let expected =
                record.outputs.iter().map(|output| Ok(output.decode()?.stored)).collect::<Result<Vec<_>>>()?;
            // `topk` with `sorted = false` may return its results in any order, so both sides are sorted by index.
            let is_unordered = case.args.get::<Option<bool>>("sorted")? == Some(false);
            let normalize_order = |outputs: Vec<HostTensor>| {
                if is_unordered { reference::sort_topk_by_index(&outputs, &case.args) } else { Ok(outputs) }
            };
            compare::check_outputs(&normalize_order(actual)?, &normalize_order(expected)?, record.tolerance)?;
        }
    }
    Ok(TestResult::Passed)
}

/// Whether `error` reports a missing 64-bit feature, and the op's contract allows such an adapter to reject `case`.
pub fn is_unsupported(case: &Case, error: &opsmith::Error) -> bool {
    let values = match case.op.as_str() {
        "cumsum" | "sum" | "add" | "sub" | "mul" | "div" | "neg" | "abs" | "sqrt" | "exp" | "log" | "tanh"
        | "floor" | "sigmoid" | "mean" | "softmax" | "segment_reduce" => {
            case.inputs.get_optional("a").filter(|a| a.stored.dtype == DType::F64)
        }
        "scatter_reduce" | "index_add" => case.inputs.get_optional("a"),
        "bincount" | "bincount_static" => case.inputs.get_optional("weights"),
        _ => None,
    };
    let is_64_bit = values.is_some_and(|values| matches!(values.stored.dtype, DType::I64 | DType::F64));
    is_64_bit && testing::if_supported::<()>(Err(error.clone())).is_ok()
}
