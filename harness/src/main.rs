//! The `opsmith-harness` command.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, Parser};
use opsmith::Device;
use opsmith_harness::workload::random;
use opsmith_harness::{bench, chain, conformance, hooks, jobs, waits};

/// Checks and times opsmith on the device that the OPSMITH_* environment variables select.
#[derive(Parser)]
enum Command {
    /// Run case files, or directories of case files
    Conformance {
        #[arg(required = true, value_name = "FILE_OR_DIR")]
        paths: Vec<PathBuf>,
        /// Check the CPU reference instead of a device, on the cases that expect no error
        #[arg(long)]
        reference: bool,
    },
    /// Compare random op sequences (chains) with the CPU reference
    Chains(ChainsArgs),
    /// Compare the results of random WGSL hooks with those that the WGSL specification defines
    Hooks {
        #[arg(long, default_value_t = 1000)]
        count: u64,
        /// The seed of the first hook
        #[arg(long, default_value_t = 0)]
        first: u64,
    },
    /// Check and time the jobs of `examples/`
    Jobs,
    /// Time the first op, uploads and readbacks
    Waits,
    /// Generate random workloads from a seed, and print one JSON line for each
    Draw {
        seed: u64,
        /// The number of workloads for each core op
        #[arg(long, default_value_t = 2)]
        rounds: usize,
        /// Add one workload for each non-core op
        #[arg(long)]
        others: bool,
        /// The maximum element count of a workload's largest tensor
        #[arg(long, default_value_t = 100_000_000)]
        most: usize,
    },
    /// Time workloads, and print one JSON line for each
    Bench {
        workloads: PathBuf,
        /// Run only the workloads with these names
        names: Vec<String>,
        /// Skip the comparison with the CPU reference, which takes most of the time
        #[arg(long)]
        unchecked: bool,
        /// The duration of each batch of calls, in milliseconds
        #[arg(long, default_value_t = bench::BATCH_DURATION.as_millis() as u64)]
        batch_ms: u64,
    },
}

#[derive(Args)]
struct ChainsArgs {
    /// Run only the chains with these seeds
    seeds: Vec<u64>,
    #[arg(long, default_value_t = 1000, conflicts_with = "seeds")]
    count: u64,
    /// The seed of the first chain
    #[arg(long, default_value_t = 0, conflicts_with = "seeds")]
    first: u64,
    /// The output of `opsmith manifest`. Lists its entry points that no chain launched
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// Write the seeds of a few small chains that together cover every launched entry point
    #[arg(long, value_name = "FILE")]
    witnesses: Option<PathBuf>,
}

fn run_chains(ChainsArgs { seeds, count, first, manifest, witnesses }: ChainsArgs, device: &Device) -> Result<bool> {
    let seeds = if seeds.is_empty() { (first..first.saturating_add(count)).collect() } else { seeds };
    let manifest =
        manifest.map(|path| Ok::<_, anyhow::Error>(serde_json::from_slice(&fs::read(path)?)?)).transpose()?;
    let coverage = chain::Coverage::record()?;
    let (step_count, failure_count) = chain::run(&seeds, device)?;
    if let Some(path) = witnesses {
        fs::write(path, coverage.get_covering_seeds().iter().map(|seed| format!("{seed}\n")).collect::<String>())?;
    }
    if let Some(manifest) = manifest {
        let (entry_count, uncovered) = coverage.find_uncovered(&manifest, device);
        uncovered.iter().for_each(|entry| println!("not run: {entry}"));
        println!("{} of {entry_count} entry points ran", entry_count - uncovered.len());
    }
    println!("{} chains of {step_count} steps, {failure_count} failed", seeds.len());
    Ok(failure_count == 0)
}

fn main() -> Result<ExitCode> {
    let open_device = || Device::auto().inspect(|device| eprintln!("{device}"));
    let succeeded = match Command::parse() {
        Command::Conformance { paths, reference } => {
            conformance::run(&paths, (!reference).then(open_device).transpose()?.as_ref())?
        }
        Command::Chains(options) => run_chains(options, &open_device()?)?,
        Command::Hooks { count, first } => {
            let failures = hooks::run(&(first..first.saturating_add(count)).collect::<Vec<_>>(), &[open_device()?]);
            failures.iter().for_each(|failure| println!("{failure}"));
            println!("{count} hooks, {} failed", failures.len());
            failures.is_empty()
        }
        Command::Jobs => jobs::run(&open_device()?).map(|()| true)?,
        Command::Waits => waits::run(&open_device()?).map(|()| true)?,
        Command::Draw { seed, rounds, others, most } => {
            random::generate_workloads(seed, rounds, others, most).iter().for_each(|workload| println!("{workload}"));
            true
        }
        Command::Bench { workloads, names, unchecked, batch_ms } => {
            bench::run(&workloads, &names, !unchecked, Duration::from_millis(batch_ms), &open_device()?)?
        }
    };
    Ok(if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
