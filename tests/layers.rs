//! The layers of the runtime and the stages of the generator import only those that come before them.

use std::fs;
use std::path::{Path, PathBuf};

/// The Rust files of the module `name` under `root`, apart from its unit tests.
fn list_files(root: &Path, name: &str) -> Vec<PathBuf> {
    let mut pending = vec![root.join(name), root.join(name).with_extension("rs")];
    let mut files = Vec::new();
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.is_file() && path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

/// Whether `code` has a path that starts at the top-level module `name`, as in `crate::name` or `crate::{name, ..}`.
fn imports_module(code: &str, name: &str) -> bool {
    code.split("crate::").skip(1).any(|rest| {
        let names =
            rest.strip_prefix('{').map_or_else(|| rest.split([';', ' ', ',']).next(), |group| group.split('}').next());
        names.unwrap_or_default().split(',').any(|path| path.trim().split("::").next() == Some(name))
    })
}

fn find_violations(root: &str, layers: &[&str]) -> Vec<String> {
    let mut violations = Vec::new();
    for (index, layer) in layers.iter().enumerate() {
        let files = list_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join(root), layer);
        assert!(!files.is_empty(), "{root} has no module `{layer}`");
        for file in files {
            let text = fs::read_to_string(&file).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let later_layers = layers[index + 1..].iter().filter(|later| imports_module(code, later));
            violations.extend(later_layers.map(|later| format!("{} imports `{later}`", file.display())));
        }
    }
    violations
}

#[test]
fn runtime_layers_import_only_lower_ones() {
    assert_eq!(find_violations("runtime", &["backend", "core", "plan", "exec", "kernel", "ops", "interop"]), [""; 0]);
}

#[test]
fn only_the_executor_and_the_layers_above_import_generated_code() {
    for layer in ["backend", "core", "plan"] {
        for file in list_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("runtime"), layer) {
            assert!(!imports_module(&fs::read_to_string(&file).unwrap(), "generated"), "{}", file.display());
        }
    }
}

#[test]
fn generator_stages_import_only_earlier_ones() {
    let stages =
        ["source", "diagnostic", "spec", "ir", "skeletons", "templates", "expand", "check", "link", "validate"];
    assert_eq!(find_violations("generator/src", &[&stages[..], &["backends", "manifest"]].concat()), [""; 0]);
}

#[test]
fn a_reversed_order_is_reported() {
    assert!(
        find_violations("runtime", &["exec", "plan"]).iter().any(|violation| violation.ends_with("imports `plan`"))
    );
}
