//! Checks the example specs and the dtype table in the documentation.

use std::fs;

#[test]
fn every_spec_in_the_docs_generates() {
    let spec_directory = tempfile::tempdir().unwrap();
    let pages =
        [include_str!("../../README.md"), include_str!("../../docs/specs.md"), include_str!("../../docs/wgsl.md")];
    let blocks = pages.iter().flat_map(|page| page.split("```toml\n").skip(1));
    let specs: Vec<_> = blocks.map(|block| block.split("```").next().unwrap()).collect();
    let names = ["leaky", "reverse", "mean", "centre", "extreme", "pair_sums"];
    assert_eq!(specs.len(), names.len());
    for (name, spec) in names.iter().zip(specs) {
        fs::write(spec_directory.path().join(format!("{name}.toml")), spec).unwrap();
    }
    let files = opsmith_gen::render(spec_directory.path()).unwrap_or_else(|error| panic!("{error}"));
    assert!(files.get("wgsl/leaky/leaky_f32.wgsl").is_some());
    assert!(files.get("rust/leaky.rs").unwrap().contains("pub trait LeakyOp"));
}

#[test]
fn dtype_table_matches_the_specs() {
    let table = opsmith_gen::manifest(concat!(env!("CARGO_MANIFEST_DIR"), "/../specs")).unwrap().dtype_table();
    assert!(
        include_str!("../../docs/dtypes.md").ends_with(&table),
        "docs/dtypes.md is stale: replace its table with the output of `opsmith table`"
    );
}
