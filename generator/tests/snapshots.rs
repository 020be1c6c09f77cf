//! The built-in ops' output. `shaders-gen/` is the snapshot of every file, and `where_cond` also has insta snapshots.

use std::sync::LazyLock;

use opsmith_gen::Files;

const SPECS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../specs");

static FILES: LazyLock<Files> = LazyLock::new(|| opsmith_gen::render(SPECS).unwrap_or_else(|error| panic!("{error}")));

fn assert_file_snapshot(path: &str) {
    let name = path.rsplit('/').next().unwrap();
    insta::assert_snapshot!(name, FILES.get(path).unwrap_or_else(|| panic!("{path} was not rendered")));
}

#[test]
fn the_nine_where_cond_shaders() {
    for cond in ["f32", "i32", "u32"] {
        for value in ["f32", "i32", "u32"] {
            assert_file_snapshot(&format!("wgsl/where_cond/where_cond_{cond}_{value}.wgsl"));
        }
    }
}

/// The committed files are rolled, so this is the only record of what the runtime compiles.
#[test]
fn an_unrolled_shader() {
    let shader = FILES.get("wgsl/sum/sum_f32.wgsl").unwrap();
    insta::assert_snapshot!("sum_f32.unrolled.wgsl", opsmith_abi::unroll_loops(shader));
}

#[test]
fn the_committed_output_is_what_the_specs_give() {
    let differences = FILES.compare(concat!(env!("CARGO_MANIFEST_DIR"), "/../shaders-gen")).unwrap();
    assert_eq!(differences, [], "run `cargo run -p opsmith-gen -- generate`");
}

#[test]
fn the_output_stays_within_its_budget() {
    assert!(FILES.iter().map(|(_, text)| text.len()).sum::<usize>() < 20_000_000);
}

#[test]
fn the_manifest_names_the_bindings_that_the_shaders_declare() {
    let manifest =
        serde_json::json!(opsmith_gen::manifest(format!("{}/../specs", env!("CARGO_MANIFEST_DIR"))).unwrap());
    let get_array = |parent: &serde_json::Value, key: &str| parent[key].as_array().unwrap().clone();
    let variants = get_array(&manifest, "ops").into_iter().flat_map(|op| get_array(&op, "variants"));
    let shaders: Vec<_> = variants.flat_map(|variant| get_array(&variant, "shaders")).collect();
    assert_eq!(shaders.len(), FILES.iter().filter(|(path, _)| !path.starts_with("rust/")).count());

    for shader in shaders.iter().filter(|shader| shader["target"] != "cuda") {
        let text = FILES.get(shader["path"].as_str().unwrap()).unwrap();
        for declared in text.lines().filter_map(|line| line.strip_prefix("@group(0) @binding(")).skip(1) {
            let (number, rest) = declared.split_once(") ").unwrap();
            let number: u64 = number.parse().unwrap();
            let buffers = get_array(shader, "buffers");
            let buffer = buffers.iter().rfind(|buffer| buffer["binding"].as_u64().unwrap() <= number).unwrap();
            assert!(number < buffer["binding"].as_u64().unwrap() + buffer["count"].as_u64().unwrap());
            assert!(rest.contains(&format!("> {}", buffer["name"].as_str().unwrap())), "{declared} is not {buffer}");
            assert_eq!(rest.contains("read_write"), buffer["writable"], "{declared} is not {buffer}");
        }
    }
}
