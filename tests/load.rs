//! Long runs, in which results must stay correct and memory use stable. `OPSMITH_LOAD` sets their number of ops.
//!
//! They share one test, since they measure the whole process.
#![cfg(target_os = "linux")]

use std::alloc::System;
use std::{env, fs};

use opsmith::{DType, Device, Error, Order, Reduce, Result, Tensor};

const THREAD_COUNT: usize = 8;
const OPS_PER_ITERATION: usize = 8;
/// Allocators and drivers reach a steady state slowly, so the resident set shows only large leaks.
const TOLERANCE_BYTES: u64 = 24 << 20;
/// Live heap bytes are exact. They vary only with the caches and the work in flight.
const HEAP_TOLERANCE_BYTES: u64 = 2 << 20;

#[global_allocator]
static ALLOCATOR: cap::Cap<System> = cap::Cap::new(System, usize::MAX);

fn read_resident_bytes() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    1024 * kilobytes.trim().trim_end_matches(" kB").parse::<u64>().unwrap()
}

/// Calls `work` with `count / 4` as a warm-up, then with `count`, and measures memory without synchronizing `device`.
/// A final call with `count / 4` must not grow the heap.
fn assert_memory_stable(
    name: &str,
    device: &Device,
    count: usize,
    mut work: impl FnMut(usize) -> Result<()>,
) -> Result<()> {
    let measure_memory = || [read_resident_bytes(), device.used_bytes() + device.pooled_bytes()];
    work(count / 4)?;
    let before = measure_memory();
    work(count)?;
    let after = measure_memory();
    println!("{name} on {device}: host and device bytes went from {before:?} to {after:?}");
    assert!(
        after[0] < before[0] + TOLERANCE_BYTES && after[1] < before[1] + TOLERANCE_BYTES,
        "{name} on {device} grew"
    );

    // By now the caches are full.
    let measure_heap = || {
        device.release_pool();
        device.synchronize().map(|()| ALLOCATOR.allocated() as u64)
    };
    let heap_before = measure_heap()?;
    work(count / 4)?;
    let heap_after = measure_heap()?;
    println!("live heap bytes went from {heap_before} to {heap_after}");
    assert!(heap_after < heap_before + HEAP_TOLERANCE_BYTES, "{name} on {device} leaked");
    Ok(())
}

/// The first iterations halve the length each time, so that all kernels are compiled during the warm-up.
fn choose_len(tensor: &Tensor, iteration: usize, rng: &mut fastrand::Rng) -> usize {
    if iteration <= tensor.len().ilog2() as usize { tensor.len() >> iteration } else { rng.usize(1..=tensor.len()) }
}

/// Eight ops on a tensor that all threads share. One iteration in seven has an out-of-bounds index.
fn run_mixed_ops(shared: &Tensor, iteration: usize, rng: &mut fastrand::Rng) -> Result<()> {
    let len = choose_len(shared, iteration, rng);
    let index = if rng.u8(..7) == 0 { len + rng.usize(..9) } else { rng.usize(..len) };
    let (prefix, indices) = (shared.narrow(0, 0, len)?, Tensor::full(&[1], index as i64, DType::I64, shared.device())?);
    let sorted = prefix.sort(0, Order::Descending)?;
    let selected = sorted.index_select(0, &indices)?;
    let sums = Tensor::cat(&[&selected, &prefix.flip(&[0])?], 0)?.wrapping_cumsum(0)?;
    let total = sums.narrow(0, len, 1)?.scatter_reduce(
        0,
        &Tensor::zeros(&[1], DType::I32, shared.device())?,
        &selected,
        Reduce::Sum,
    )?;

    let expected = match len.checked_sub(index + 1) {
        Some(value) => Ok((2 * value + len * (len - 1) / 2) as i32),
        None => Err(Error::IndexOutOfBounds { op: "index_select", index: index as i64, size: len }),
    };
    assert_eq!(total.item::<i32>(), expected);
    sorted.check()
}

#[test]
fn long_runs_are_correct_and_memory_is_stable() -> Result<()> {
    let op_count = env::var("OPSMITH_LOAD").map_or(4000, |count| count.parse().unwrap());
    // The same threads throughout, since the allocator gives each new thread a new arena.
    let threads = rayon::ThreadPoolBuilder::new().num_threads(THREAD_COUNT).build().unwrap();
    for device in &opsmith::testing::devices() {
        let shared = &Tensor::arange(0, 3000, 1, DType::I32, device)?;
        assert_memory_stable("eight threads", device, op_count, |op_count| {
            let work = move |seed: u64| {
                let mut rng = fastrand::Rng::with_seed(seed);
                (0..op_count / THREAD_COUNT / OPS_PER_ITERATION)
                    .try_for_each(|iteration| run_mixed_ops(shared, iteration, &mut rng))
            };
            threads.broadcast(|thread| work(thread.index() as u64)).into_iter().collect()
        })?;

        let (mut rng, keys) = (fastrand::Rng::with_seed(0), Tensor::rand(&[20_000], 0, device)?);
        assert_memory_stable("sorts of varied sizes", device, op_count / 100, |sort_count| {
            let len = |iteration: usize| choose_len(&keys, iteration, &mut rng);
            (0..sort_count)
                .map(len)
                .try_for_each(|len| keys.narrow(0, 0, len)?.sort_with_indices(0, Order::Ascending).map(drop))
        })?;

        let (table, mut indices) = (shared.narrow(0, 0, 64)?, shared.narrow(0, 0, 64)?);
        assert_memory_stable("a loop that never reads", device, op_count, |op_count| {
            (0..op_count).try_for_each(|_| table.gather(0, &indices).map(|next| indices = next))
        })?;
        assert_eq!(indices.to_vec::<i32>()?, table.to_vec::<i32>()?);

        assert_memory_stable("a burst of reads", device, 4000, |read_count| {
            let pending_reads: Vec<_> = (0..read_count).map(|_| shared.to_vec_async::<i32>()).collect();
            pending_reads
                .into_iter()
                .try_for_each(|read| pollster::block_on(read).map(|values| assert_eq!(values[9], 9)))
        })?;

        let (mut counts, one) = (Tensor::zeros(&[64], DType::I32, device)?, shared.narrow(0, 1, 1)?);
        assert_memory_stable("updates in place", device, op_count, |op_count| {
            (0..op_count).try_for_each(|_| counts.index_add_mut(0, &one, &one))
        })?;
        assert_eq!(counts.select(0, 1)?.item::<i32>()?, (op_count + op_count / 4 * 2) as i32);
    }
    Ok(())
}
