//! Generates small, well-typed WGSL hooks from seeds, and checks a device's results against WGSL's semantics.
//!
//! Each expression and statement is generated with a closure that evaluates it, so no other compiler is trusted.

mod expressions;
mod launch;
mod operators;
mod program;
mod statements;

use anyhow::{Result, ensure};
use opsmith::{Device, Tensor};
use program::Program;
use rayon::prelude::*;

const INPUT_COUNT: usize = 64;
const EDGE_VALUES: [u32; 10] = [0, 1, 2, 7, 31, 32, 33, 0x7fff_ffff, 0x8000_0000, u32::MAX];

/// Runs the hook of each seed on each device, and returns one report per failing hook.
pub fn run(seeds: &[u64], devices: &[Device]) -> Vec<String> {
    let check_seed = |&seed: &u64| {
        let program = Program::generate(seed);
        check_program(&program, seed, devices).err().map(|error| format!("hook {seed}: {error:#}\n{}", program.text))
    };
    seeds.par_iter().filter_map(check_seed).collect()
}

fn check_program(program: &Program, seed: u64, devices: &[Device]) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut generate_input = |_| match rng.u8(..3) {
        0 => EDGE_VALUES[rng.usize(..EDGE_VALUES.len())],
        1 => rng.i32(-9..9) as u32,
        _ => rng.u32(..),
    };
    let [a, b]: [[u32; INPUT_COUNT]; 2] = [(); 2].map(|()| std::array::from_fn(&mut generate_input));
    let hook = match launch::CompiledHook::new(&program.text) {
        // naga constant-folds a `let` of a constant, so `opsmith_gen` rejects one that is an invalid divisor or shift.
        Err(error) if error.to_string().contains("keep it in a `var`") => return Ok(()),
        result => result?,
    };
    for device in devices {
        let upload = |values: &[u32]| Tensor::from_slice(values, &[INPUT_COUNT], device);
        let results = hook.launch(&upload(&a)?, &upload(&b)?)?.to_vec::<u32>()?;
        for ((a, b), actual) in a.into_iter().zip(b).zip(results) {
            let expected = program.evaluate(a, b).unwrap_or(actual);
            ensure!(actual == expected, "apply({a}u, {b}u) is {actual} on {device}, expected {expected}");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::Program;

    /// Results that a device may round differently are not compared, so they must be rare.
    #[test]
    fn most_results_are_exact() {
        let programs = (0..200).map(Program::generate);
        assert!(programs.filter(|program| program.evaluate(0x1234_5678, 7).is_some()).count() > 160);
    }
}
