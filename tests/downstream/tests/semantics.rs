//! Small WGSL programs with known results. They check that the generated CUDA has the same semantics as on wgpu.

use opsmith::kernel::Target;
use opsmith::testing::{compile_cuda, devices};
use opsmith::{DType, Result, Tensor};
use opsmith_downstream::{SEMANTICS_CUDA_SOURCES, small_workgroup_scan, thread_semantics, workgroup_semantics};

#[test]
fn single_thread_programs_return_expected_values() -> Result<()> {
    use thread_semantics::Entry::*;
    let programs = [
        (CheckIntegers, 15),
        (CheckInvalidDivisors, 5),
        (CheckBitOperations, 14),
        (CheckFloats, 11),
        (CheckAggregates, 8),
        (CheckEvaluationOrder, 6),
        (CheckControlFlow, 5),
    ];
    for device in &devices() {
        for (entry, check_count) in programs {
            let mut out = Tensor::zeros(&[64], DType::U32, device)?;
            thread_semantics::Launcher::new("thread_semantics", device)?.launch(
                entry,
                1,
                thread_semantics::Args { out: &mut out, zero: 0 },
            )?;
            let out = out.to_vec::<u32>()?;
            assert_eq!(out[0], check_count, "{entry:?} on {device}");
            for (check_index, [actual, expected]) in out[1..].as_chunks().0.iter().enumerate() {
                assert_eq!(actual, expected, "check {check_index} of {entry:?} on {device}");
            }
        }
    }
    Ok(())
}

#[test]
fn workgroup_programs_pass_all_checks() -> Result<()> {
    for device in &devices() {
        let kernel = workgroup_semantics::Launcher::new("workgroup_semantics", device)?;
        let subgroups =
            (kernel.target() != Target::Portable).then_some((workgroup_semantics::Entry::CheckSubgroups, 12));
        for (entry, check_count) in [(workgroup_semantics::Entry::CheckWorkgroupMemory, 8)].into_iter().chain(subgroups)
        {
            let mut counts = Tensor::zeros(&[16], DType::U32, device)?;
            kernel.launch(entry, 1, workgroup_semantics::Args { wrong: &mut counts })?;
            let mut expected = [0; 16];
            expected[0] = 64 * check_count;
            assert_eq!(counts.to_vec::<u32>()?, expected, "{entry:?} on {device}");
        }
    }
    Ok(())
}

#[test]
fn workgroup_scan_supports_three_logical_warps() -> Result<()> {
    let compute_prefix_sum = |thread: u32| (0..thread).sum::<u32>();
    let expected: Vec<u32> = (0..96).flat_map(|thread| [compute_prefix_sum(thread), compute_prefix_sum(96)]).collect();
    for device in &devices() {
        let mut out = Tensor::zeros(&[expected.len()], DType::U32, device)?;
        let kernel = small_workgroup_scan::Launcher::new("small_workgroup_scan", device)?;
        kernel.launch(small_workgroup_scan::Entry::Main, 1, small_workgroup_scan::Args { out: &mut out })?;
        assert_eq!(out.to_vec::<u32>()?, expected, "on {device}");
    }
    Ok(())
}

#[test]
fn programs_compile_for_the_oldest_and_a_recent_architecture() {
    for source in SEMANTICS_CUDA_SOURCES {
        for architecture in [75, 90] {
            compile_cuda("thread_semantics", source, architecture).unwrap_or_else(|error| panic!("{error}"));
        }
    }
}
