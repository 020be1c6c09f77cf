//! Differential testing: runs chains on a device and on the CPU reference. A chain is a random op sequence in which
//! each op takes the previous op's output.

mod coverage;
mod run;

use std::fmt;

use anyhow::Result;
pub use coverage::Coverage;
use fastrand::Rng;
use opsmith::{DType, Device};

use crate::case::{Case, Input};
use crate::generate::{self, CaseGenerator, Limits};
use crate::host::HostTensor;
use crate::reference::{self, Expected};

const MAX_STEPS: usize = 4;
/// An output with more elements than this ends its chain.
const MAX_INTERMEDIATE_ELEMENTS: usize = 600_000;
/// Ops with many variants and algorithms. Each occurrence here increases the probability of choosing the op.
const FREQUENT_OPS: &str = "cast cast cast cast where_cond where_cond scatter scatter_reduce scatter_reduce \
    scatter_reduce scatter_reduce scatter_reduce scatter_reduce index_add index_add gather gather index_select \
    index_select scatter index_put topk";

/// The parameters that fully determine a chain.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChainConfig {
    /// The random seed, which also identifies the chain in reports.
    pub seed: u64,
    /// The number of leading steps to omit. The first remaining step gets its input from the CPU reference.
    pub skipped_steps: usize,
    /// The maximum number of steps, including the skipped steps.
    pub max_steps: usize,
    /// The limits for the case of each step.
    pub limits: Limits,
}

/// The view of the previous step's output that a step takes as its input `a`.
#[derive(Clone, Copy, Debug)]
enum InputView {
    Identity,
    Transposed,
    /// Every second slice along dim 0.
    Strided,
}

struct Step {
    case: Case,
    input_view: Option<InputView>,
    expected: Expected,
}

/// An op sequence, with the expected outputs of each step.
pub struct Chain {
    steps: Vec<Step>,
    /// Whether the inputs are imported from caller-owned buffers, if the device supports that.
    imports_inputs: bool,
}

impl ChainConfig {
    /// Derives the step count and limits from `seed`. Most chains are small, so that many can run.
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(!seed);
        let max_elements = [30, 300, 5000, usize::MAX, usize::MAX][rng.usize(..5)];
        Self {
            seed,
            skipped_steps: 0,
            max_steps: rng.usize(2..=MAX_STEPS),
            limits: Limits { max_elements, allows_views: true },
        }
    }

    /// Generates the chain, and computes its expected outputs with the CPU reference.
    pub fn generate_chain(self) -> Result<Chain> {
        let ops: Vec<_> = generate::OPS.split_whitespace().chain(FREQUENT_OPS.split_whitespace()).collect();
        let mut chain_rng = Rng::with_seed(self.seed);
        let (imports_inputs, mut steps) = (chain_rng.u8(..8) == 0, Vec::<Step>::new());
        // After a step that a device may round differently, data-dependent output shapes may differ too.
        let mut is_exact = true;
        while steps.len() < self.max_steps {
            let mut rng = chain_rng.fork();
            let mut make_generator = || CaseGenerator::new(ops[rng.usize(..ops.len())], rng.u64(..), self.limits);
            let (case, input_view) = match steps.last().and_then(|step| step.expected.outputs.first()) {
                None => (make_generator().generate(), None),
                Some(previous) if previous.count() > MAX_INTERMEDIATE_ELEMENTS => break,
                Some(previous) => {
                    let view_count = if self.limits.allows_views && !previous.shape.is_empty() { 4 } else { 1 };
                    let input_view =
                        [InputView::Identity, InputView::Identity, InputView::Transposed, InputView::Strided]
                            [chain_rng.u8(..) as usize % view_count];
                    let input = input_view.apply_to_host(previous);
                    let Some(case) = (0..8).find_map(|_| {
                        substitute_input(make_generator().with_preferred_input(&input).generate(), &input)
                    }) else {
                        break;
                    };
                    (case, Some(input_view))
                }
            };
            let expected = reference::evaluate(&case)?;
            let is_last_step = !is_exact && (case.op.starts_with("unique") || case.op.starts_with("nonzero"));
            is_exact &= expected.tolerance.is_none_or(|tolerance| tolerance.rtol == 0.0);
            steps.push(Step { case, input_view, expected });
            if is_last_step {
                break;
            }
        }
        steps.drain(..self.skipped_steps.min(steps.len()));
        steps.iter_mut().take(1).for_each(|first| first.input_view = None);
        Ok(Chain { steps, imports_inputs })
    }

    /// Greedily reduces the step count and the limits for as long as `fails` holds for the resulting chain.
    pub fn shrink(mut self, fails: impl Fn(&Chain) -> bool) -> Self {
        loop {
            let Self { skipped_steps, max_steps, limits, .. } = self;
            let smaller_sizes =
                (0..21).map(|log2_size| 1 << log2_size).filter(|&max_elements| max_elements < limits.max_elements);
            let mut simpler =
                [Self { max_steps: max_steps - 1, ..self }, Self { skipped_steps: skipped_steps + 1, ..self }]
                    .into_iter()
                    .chain(smaller_sizes.map(|max_elements| Self { limits: Limits { max_elements, ..limits }, ..self }))
                    .chain([Self { limits: Limits { allows_views: false, ..limits }, ..self }]);
            match simpler.find(|candidate| {
                *candidate != self
                    && candidate.skipped_steps < candidate.max_steps
                    && candidate.generate_chain().is_ok_and(|chain| fails(&chain))
            }) {
                Some(simpler) => self = simpler,
                None => return self,
            }
        }
    }
}

impl InputView {
    fn apply_to_host(self, tensor: &HostTensor) -> HostTensor {
        let (last_dim, mut shape) = (tensor.shape.len().saturating_sub(1), tensor.shape.clone());
        match self {
            Self::Identity => tensor.clone(),
            Self::Transposed => {
                shape.swap(0, last_dim);
                tensor.remap(
                    &shape,
                    |coords, dim| if dim == 0 || dim == last_dim { coords[last_dim - dim] } else { coords[dim] },
                )
            }
            Self::Strided => {
                shape[0] = shape[0].div_ceil(2);
                tensor.remap(&shape, |coords, dim| if dim == 0 { 2 * coords[0] } else { coords[dim] })
            }
        }
    }
}

/// Replaces the input `a` of `case` with `input`. Returns `None` if their dtypes or shapes differ, or if the op's
/// contract does not define the result for the values of `input`.
fn substitute_input(mut case: Case, input: &HostTensor) -> Option<Case> {
    const ROUNDING_OPS: &str = "add sub mul div neg abs sqrt exp log tanh floor sigmoid sum mean cumsum softmax \
        scatter_reduce index_add segment_reduce";
    let a = case.inputs.0.get_mut("a")?.first_mut()?;
    let is_compatible =
        a.stored.dtype == input.dtype && *a.view.as_ref().map_or(&a.stored.shape, |view| &view.shape) == input.shape;
    let get_magnitudes = || (0..input.count()).map(|position| input.value(position).to_f64().abs());
    let is_well_conditioned = || {
        get_magnitudes().all(|magnitude| magnitude == 0.0 || (1e-3..8.0).contains(&magnitude))
            && (input.dtype != DType::F16 || get_magnitudes().sum::<f64>() < 6e4)
    };
    let is_result_defined = match case.op.as_str() {
        "bincount" | "bincount_static" | "multinomial" => false,
        op => !input.dtype.is_float() || !ROUNDING_OPS.split(' ').any(|name| name == op) || is_well_conditioned(),
    };
    (is_compatible && is_result_defined).then(|| *a = Input { stored: input.clone(), view: None }).map(|()| case)
}

impl Chain {
    /// The cases in order. Each case after the first takes the previous output as its input `a`.
    pub fn cases(&self) -> impl Iterator<Item = &Case> {
        self.steps.iter().map(|step| &step.case)
    }
}

impl fmt::Display for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.steps.iter().try_for_each(|step| {
            writeln!(f, "input view {:?}: {}", step.input_view, generate::describe_case(&step.case))
        })
    }
}

/// Runs the chains of `seeds` on all cores. Shrinks and prints each failure. Returns the step count and the failure
/// count.
pub fn run(seeds: &[u64], device: &Device) -> Result<(usize, usize)> {
    let check_chain = |config: ChainConfig| {
        coverage::CURRENT_SEED.set(config.seed);
        if config.seed % 10_000 == 9999 {
            eprintln!("at seed {}", config.seed);
        }
        let chain = config.generate_chain()?;
        let Err(first_error) = chain.check(device) else { return Ok((chain.steps.len(), 0)) };
        let minimal_config = config.shrink(|chain| chain.check(device).is_err());
        let minimal_chain = minimal_config.generate_chain()?;
        let cause = minimal_chain
            .check(device)
            .map_or_else(|error| format!("{error:#}"), |()| format!("intermittent failure: {first_error:#}"));
        println!("FAILED {minimal_config:?} on {device}: {cause}\n{minimal_chain}");
        Ok((chain.steps.len(), 1))
    };
    // Uses dedicated threads, not rayon's pool: a thread that waits for a device must not steal another chain.
    let (seed_queue, thread_count) = (std::sync::Mutex::new(seeds.iter().copied()), rayon::current_num_threads());
    let take_seed = || seed_queue.lock().ok()?.next();
    let run_worker =
        || std::iter::from_fn(take_seed).map(ChainConfig::new).map(check_chain).collect::<Result<Vec<_>>>();
    let results = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..thread_count).map(|_| scope.spawn(run_worker)).collect();
        workers
            .into_iter()
            .map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect::<Result<Vec<_>>>()
    })?;
    Ok(results
        .into_iter()
        .flatten()
        .fold((0, 0), |(step_count, failure_count), counts| (step_count + counts.0, failure_count + counts.1)))
}
