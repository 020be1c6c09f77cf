//! No spec makes the generator panic or hang.
//!
//! `OPSMITH_EXHAUSTIVE=1` runs 1,000 mutated specs instead of 100, and `OPSMITH_CASES` sets any other count.

use std::{env, fs};

use fastrand::Rng;

fn render_spec(spec: &str) -> Result<(), String> {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("op.toml"), spec).unwrap();
    opsmith_gen::render(directory.path()).map(drop).map_err(|error| error.to_string())
}

/// Splits `text` into words and single non-word characters.
fn split_tokens(text: &str) -> Vec<String> {
    let is_word = |c: &char| c.is_alphanumeric() || *c == '_';
    let chars: Vec<char> = text.chars().collect();
    chars.chunk_by(|a, b| is_word(a) && is_word(b)).map(|token| token.iter().collect()).collect()
}

fn mutate_spec(corpus: &[String], rng: &mut Rng) -> String {
    let mut spec = rng.choice(corpus).unwrap().clone();
    for _ in 0..rng.usize(1..3) {
        let donor = rng.choice(corpus).unwrap();
        let by_lines = rng.bool();
        let split = |text: &str| {
            if by_lines { text.split_inclusive('\n').map(str::to_owned).collect() } else { split_tokens(text) }
        };
        let (mut fragments, mut donor_fragments): (Vec<String>, _) = (split(&spec), split(donor));
        if !by_lines {
            donor_fragments.retain(|token| token.len() > 1);
            donor_fragments.extend(["0", "4294967295", "é", "params", "out"].map(str::to_owned));
        }
        let is_mutable = |index: &usize| by_lines || fragments[*index].starts_with(char::is_alphanumeric);
        let index = rng.choice((0..fragments.len()).filter(is_mutable).collect::<Vec<_>>()).unwrap();
        match rng.u8(..4) {
            0 => drop(fragments.remove(index)),
            1 => fragments.insert(index, rng.choice(donor_fragments).unwrap()),
            _ => fragments[index] = rng.choice(donor_fragments).unwrap(),
        }
        spec = fragments.concat();
    }
    spec
}

#[test]
fn a_mutated_spec_generates_or_is_rejected() {
    let starters = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src/skeletons")).min_depth(1);
    let corpus: Vec<_> = starters
        .sort_by_file_name()
        .into_iter()
        .map(|file| file.unwrap().into_path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "toml"))
        .map(|path| fs::read_to_string(path).unwrap())
        .collect();
    let is_exhaustive = env::var("OPSMITH_EXHAUSTIVE").is_ok_and(|value| !matches!(value.as_str(), "" | "0"));
    let default_count = if is_exhaustive { 1000 } else { 100 };
    let case_count = env::var("OPSMITH_CASES").map_or(default_count, |count| count.parse().unwrap());
    let mut accepted_count = 0;
    for seed in 0..case_count {
        let spec = mutate_spec(&corpus, &mut Rng::with_seed(seed));
        let result = std::panic::catch_unwind(|| render_spec(&spec)).unwrap_or_else(|_| panic!("seed {seed}:\n{spec}"));
        accepted_count += u64::from(result.is_ok());
    }
    assert!(accepted_count > 0 && accepted_count < case_count, "{accepted_count} of {case_count} specs were accepted");
}

#[test]
fn deep_nesting_works_up_to_the_limit_and_is_rejected_past_it() {
    let render_map = |body: String| {
        let bindings = r#"{ a = { in = "f32" }, out = { out = "f32" } }"#;
        render_spec(&format!(
            "doc = ''\nskeleton = 'map'\nbindings = {bindings}\nwgsl = 'fn apply(a: f32) -> f32 {{ {body} }}'"
        ))
    };
    let body_generators: [fn(usize) -> String; 3] = [
        |depth| format!("return a{};", " + a".repeat(depth)),
        |depth| format!("return {}a;", "- ".repeat(depth)),
        |depth| format!("if a > 0.0 {{}}{} return a;", " else if a > 1.0 {}".repeat(depth)),
    ];
    for generate_body in body_generators {
        assert_eq!(render_map(generate_body(1000)), Ok(()));
        assert!(render_map(generate_body(10_000)).unwrap_err().contains("exceeds the limit of 1024"));
    }
}
