//! Spec code that behaves the same on every target only because of workarounds in the generator or the runtime.

use opsmith::testing::devices;
use opsmith::{DType, ErrorKind, Result, Tensor};
use opsmith_downstream::{ElementaryOp, LongMapOp, LongReduceOp, RewrittenOp, long_custom};

#[test]
fn rewritten_constructs_preserve_semantics() -> Result<()> {
    let (large, nan) = (1e20_f32.to_bits(), f32::NAN.to_bits());
    let cases = [
        ("pointers to members and elements", 0, 5, 6115),
        ("a let in continuing", 1, 1, 2919),
        ("a loop in continuing", 2, 3, 12),
        ("a variable in a loop", 3, 4, 20),
        ("zero vectors", 4, 7, 28),
        ("a zero divisor", 5, 0, 9),
        ("a division that overflows", 6, 1 << 31, 1 << 31),
        ("unsigned abs", 7, u32::MAX, u32::MAX),
        ("a shift by more than the bit width", 8, 33, 2),
        ("a large float as i32", 9, large, 0x7fff_ff80),
        ("a NaN as i32", 9, nan, 0),
        ("a large float as u32", 10, large, 0xffff_ff00),
        ("a negative float as u32", 10, (-3.0_f32).to_bits(), 0),
        ("a NaN compared with itself", 11, nan, 1),
        ("a function that ends in a loop", 12, 3, 12),
        ("a function name that the skeleton also uses", 13, 2, 6),
    ];
    for device in &devices() {
        for (name, construct, input, expected) in cases {
            let actual = Tensor::from_slice(&[input], &[1], device)?.rewritten(construct)?.item::<u32>()?;
            assert_eq!(actual, expected, "{name} on {device}");
        }
    }
    Ok(())
}

#[test]
fn elementary_functions_are_accurate_and_keep_special_values() -> Result<()> {
    let functions: [fn(f64, f64) -> f64; 14] = [
        |x, _| x.exp(),
        |x, _| x.exp2(),
        |x, _| x.ln(),
        |x, _| x.log2(),
        |x, _| x.tanh(),
        |x, _| x.sinh(),
        |x, _| x.asinh(),
        |x, _| x.acosh(),
        |x, _| x.atanh(),
        |x, _| x.asin(),
        |x, _| x.acos(),
        |x, _| x.atan(),
        f64::atan2,
        f64::powf,
    ];
    let magnitudes =
        [0.0, 1e-10, 1e-3, 0.12, 0.13, 0.5, 1.0 - f32::EPSILON / 2.0, 1.0, 1.0 + f32::EPSILON, 2.0, 3.0, 30.0];
    let values: Vec<_> = magnitudes.into_iter().chain([f32::INFINITY, f32::NAN]).flat_map(|x| [x, -x]).collect();
    let (xs, ys): (Vec<_>, Vec<_>) = values.iter().flat_map(|&x| values.iter().map(move |&y| (x, y))).unzip();
    for device in &devices() {
        let (x, y) = (Tensor::from_slice(&xs, &[xs.len()], device)?, Tensor::from_slice(&ys, &[ys.len()], device)?);
        for (index, function) in functions.iter().enumerate() {
            for ((&x, &y), actual) in xs.iter().zip(&ys).zip(x.elementary(&y, index as u32)?.to_vec::<f32>()?) {
                let expected = function(x.into(), y.into()) as f32;
                // A device may flush a subnormal result to zero.
                let is_close = (actual - expected).abs() < 1e-5 * expected.abs() + f32::MIN_POSITIVE;
                assert!(
                    is_close || actual == expected || (actual.is_nan() && expected.is_nan()),
                    "function {index} of ({x:e}, {y:e}) is {actual:e} on {device}, expected {expected:e}"
                );
            }
        }
    }
    Ok(())
}

/// Mesa's software driver terminates a thread's loops after a total of 65,535 iterations.
#[test]
fn long_loop_completes_or_returns_an_error() -> Result<()> {
    const LEN: usize = 1 << 18;
    let run_lcg =
        |steps| (0..steps).fold(0_u32, |state, _| state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223)) >> 24;
    for device in &devices() {
        let zeros = Tensor::zeros(&[LEN], DType::U8, device)?;
        for steps in [10, 1100, 4100, 70_000] {
            let mut stored = Tensor::zeros(&[1], DType::U32, device)?;
            let args = long_custom::Args { out: &mut stored, steps };
            long_custom::Launcher::new("long_custom", device)?.launch(long_custom::Entry::Main, 1, args)?;
            let mapped = zeros.narrow(0, 0, 64)?.long_map(steps)?.cast(DType::U32)?.select(0, 63)?;
            let mut results = vec![(stored, run_lcg(steps)), (mapped, run_lcg(steps))];
            if steps < 4000 {
                results.push((zeros.long_reduce(0, steps)?, LEN as u32 * run_lcg(steps)));
            }
            for (result, expected) in results {
                match result.item::<u32>() {
                    Err(error) if steps > 10 => assert_eq!(error.kind(), ErrorKind::LimitExceeded),
                    actual => assert_eq!(actual?, expected, "{steps} steps on {device}"),
                }
            }
        }
    }
    Ok(())
}
