//! Seeded random cases of every op, on every device, against the CPU reference.
//!
//! By default each test runs a sample of its cases. `OPSMITH_EXHAUSTIVE=1` runs all of them. So does `OPSMITH_CASES`,
//! which also sets the number of seeds.

use std::env;

use opsmith::{Device, DeviceOptions, Tensor};
use opsmith_harness::case::Case;
use opsmith_harness::chain::{self, ChainConfig};
use opsmith_harness::generate::{self, CaseGenerator, Limits};
use opsmith_harness::workload::Workload;
use opsmith_harness::{compare, conformance, ops, reference};
use serde_json::{Value, json};

fn assert_matches_reference(case: &Case, devices: &[Device], label: &str) {
    let expected = reference::evaluate(case).unwrap();
    for device in devices {
        let result = match ops::run(case, device).unwrap() {
            Ok(actual) => compare::check_outputs(&actual, &expected.outputs, expected.tolerance),
            Err(error) if conformance::is_unsupported(case, &error) => Ok(()),
            Err(error) => Err(error.into()),
        };
        result.unwrap_or_else(|error| panic!("{label} on {device}: {error}\n{}", generate::describe_case(case)));
    }
}

fn generate_case(op: &str, args: Value, inputs: Value) -> Case {
    let workload = json!({ "name": op, "op": op, "args": args, "inputs": inputs });
    serde_json::from_value::<Workload>(workload).unwrap().generate_case().unwrap()
}

fn is_exhaustive() -> bool {
    env::var_os("OPSMITH_CASES").is_some()
        || env::var("OPSMITH_EXHAUSTIVE").is_ok_and(|value| !matches!(value.as_str(), "" | "0"))
}

fn get_seed_count(sample_count: u64, exhaustive_count: u64) -> u64 {
    let default_count = if is_exhaustive() { exhaustive_count } else { sample_count };
    env::var("OPSMITH_CASES").map_or(default_count, |count| count.parse().unwrap())
}

/// Returns all `items` in an exhaustive run, and otherwise one in every `stride`, starting with the first.
fn select_sample<T>(items: impl IntoIterator<Item = T>, stride: usize) -> Vec<T> {
    items.into_iter().step_by(if is_exhaustive() { 1 } else { stride }).collect()
}

fn select_ops() -> Vec<&'static str> {
    select_sample(generate::OPS.split_whitespace(), 8)
}

/// Each case has its own seed, which the failure message includes.
#[test]
fn ops_match_the_reference() {
    let (ops, seed_count) = (select_ops(), get_seed_count(1, 24));
    std::thread::scope(|scope| {
        for thread_index in 0..2 {
            let ops = ops.iter().skip(thread_index).step_by(2);
            scope.spawn(|| {
                for (op, seed) in ops.flat_map(|op| (0..seed_count).map(move |seed| (op, seed))) {
                    assert_matches_reference(
                        &CaseGenerator::new(op, seed, Limits::NONE).generate(),
                        &opsmith::testing::devices(),
                        &format!("seed {seed}"),
                    );
                }
            });
        }
    });
}

/// Metal has one limit for the storage buffers and the uniforms of a kernel.
#[test]
#[cfg(feature = "wgpu")]
fn ops_work_under_the_limits_of_metal() {
    use opsmith::wgpu;
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    if adapter.get_info().backend == wgpu::Backend::Gl {
        // OpenGL has lower limits, and its one context belongs to the other tests.
        return;
    }
    let metal = wgpu::Limits {
        max_storage_buffers_per_shader_stage: 29,
        max_buffers_and_acceleration_structures_per_shader_stage: 29,
        max_compute_workgroup_storage_size: 32 << 10,
        ..adapter.limits()
    };
    let descriptor = wgpu::DeviceDescriptor {
        required_features: Device::useful_features(&adapter) - wgpu::Features::SHADER_F64,
        required_limits: metal.or_worse_values_from(&adapter.limits()),
        ..Default::default()
    };
    let (gpu, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
    let devices = [Device::from_wgpu(gpu, queue).unwrap()];
    let seed_count = get_seed_count(1, 24).div_ceil(24);
    for (op, seed) in select_ops().into_iter().flat_map(|op| (0..seed_count).map(move |seed| (op, seed))) {
        assert_matches_reference(
            &CaseGenerator::new(op, seed, Limits::NONE).generate(),
            &devices,
            &format!("seed {seed}"),
        );
    }
    for count in [8, 28, 29, 70] {
        let inputs: Vec<_> = (0..count).map(|value| Tensor::from_slice(&[value], &[1], &devices[0]).unwrap()).collect();
        let concatenated =
            Tensor::cat(&inputs.iter().collect::<Vec<_>>(), 0).and_then(|concatenated| concatenated.to_vec::<i32>());
        assert_eq!(concatenated, Ok((0..count).collect()));
    }
}

#[test]
fn op_sequences_match_the_reference() {
    let seed_count = get_seed_count(3, 200);
    for device in &opsmith::testing::devices() {
        let (step_count, failure_count) = chain::run(&Vec::from_iter(0..seed_count), device).unwrap();
        assert_eq!(failure_count, 0);
        assert!(step_count as u64 > 2 * seed_count, "{seed_count} sequences have only {step_count} steps");
    }
}

#[test]
fn a_failing_op_sequence_shrinks_to_one_small_step() {
    let is_failing_case =
        |case: &Case| case.op == "flip" && case.inputs.get_required("a").unwrap().to_dense().count() > 5;
    let has_failing_case = |chain: &chain::Chain| chain.cases().any(is_failing_case);
    let is_large_failure = |chain: chain::Chain| {
        chain.cases().count() > 2
            && chain
                .cases()
                .any(|case| is_failing_case(case) && case.inputs.get_required("a").unwrap().stored.count() > 1000)
    };
    let config = (0..).map(ChainConfig::new).find(|config| is_large_failure(config.generate_chain().unwrap())).unwrap();

    let shrunk = config.shrink(has_failing_case).generate_chain().unwrap();
    let [case] = shrunk.cases().collect::<Vec<_>>()[..] else { panic!("{shrunk}") };
    assert!(is_failing_case(case) && case.inputs.get_required("a").unwrap().to_dense().count() < 64, "{shrunk}");
}

#[test]
fn generated_workloads_match_the_reference() {
    for workload in select_sample(opsmith_harness::workload::random::generate_workloads(1, 1, true, 20_000), 24) {
        let case = serde_json::from_value::<Workload>(workload.clone()).unwrap().generate_case().unwrap();
        assert_matches_reference(&case, &opsmith::testing::devices()[..1], &workload.to_string());
    }
}

/// The sizes at which 32-bit arithmetic and the limits of a grid start to matter.
#[test]
#[ignore = "needs a GPU with 16 GB, and 32 GB on the host"]
fn a_hundred_million_elements_match_the_reference() {
    let make_uniform_input =
        |dtype: &str, high: u64| json!({ "shape": [100_000_000], "dtype": dtype, "fill": "uniform", "high": high });
    let table = json!({ "shape": [1_000_003], "dtype": "f32", "fill": "sorted" });
    let normal = json!({ "shape": [100_000_000], "dtype": "f32", "fill": "normal" });
    let workloads = [
        ("sort_with_indices", json!({ "a": normal })),
        ("topk", json!({ "a": normal })),
        ("unique", json!({ "a": make_uniform_input("i32", 30_000_000) })),
        ("unique_with_counts", json!({ "a": make_uniform_input("i64", 1 << 40) })),
        ("nonzero", json!({ "a": make_uniform_input("u8", 2) })),
        ("masked_select", json!({ "a": normal, "mask": make_uniform_input("bool", 2) })),
        ("searchsorted", json!({ "sorted": table, "values": normal })),
        ("cumsum", json!({ "a": make_uniform_input("i64", 1 << 40) })),
    ];
    for (op, inputs) in workloads {
        let args = json!({ "dim": 0, "descending": false, "k": 1000, "largest": true, "right": false });
        assert_matches_reference(&generate_case(op, args, inputs), &opsmith::testing::devices(), op);
    }
}

/// No wgpu kernel may wait without bound on another workgroup, so decoupled look-back must fall back when no predecessor publishes.
#[test]
fn scans_and_sorts_terminate_and_are_correct_when_tiles_stall() {
    let open_with_stalls = |device: &Device| Device::open(DeviceOptions { stalls: true, ..device.options() }).unwrap();
    let devices: Vec<_> = opsmith::testing::devices().iter().map(open_with_stalls).collect();
    let workloads = [
        ("cumsum", "i64", [1, 200_001]),
        ("cumsum", "f32", [3, 70_001]),
        ("sort", "f32", [1, 90_001]),
        ("sort_with_indices", "i16", [3, 40_001]),
    ];
    for (op, dtype, shape) in select_sample(workloads, 4) {
        let a = json!({ "shape": shape, "dtype": dtype, "fill": "uniform", "high": 30_000 });
        assert_matches_reference(
            &generate_case(op, json!({ "dim": 1, "descending": true }), json!({ "a": a })),
            &devices,
            op,
        );
    }
}

/// Workloads whose methods need more elements than a random case has.
#[test]
fn methods_for_large_inputs_match_the_reference() {
    for line in select_sample(include_str!("methods.jsonl").lines(), 21) {
        let workload: Workload = serde_json::from_str(line).unwrap();
        assert_matches_reference(&workload.generate_case().unwrap(), &opsmith::testing::devices(), &workload.name);
    }
}

#[test]
fn hooks_follow_wgsl_semantics() {
    let failures = opsmith_harness::hooks::run(&Vec::from_iter(0..get_seed_count(2, 12)), &opsmith::testing::devices());
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
