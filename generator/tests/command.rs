//! Tests of the `opsmith` command, each in a temporary directory.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

const DOUBLE_SPEC: &str = r#"doc = "Doubles."
skeleton = "map"
wgsl = """
fn apply(a: T) -> T {
    return a + a;
}
"""
dtypes = { T = ["f16", "f32"] }
bindings = { a = { in = "T" }, out = { out = "T" } }
"#;

const SHADER_PATH: &str = "shaders-gen/wgsl/double/double_f32.wgsl";

struct Project(TempDir);

impl Project {
    fn from_spec(spec: &str) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        project.write_file("specs/double.toml", spec);
        project.assert_succeeds("generate");
        project
    }

    fn resolve_path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn write_file(&self, path: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.resolve_path(path).parent().unwrap()).unwrap();
        fs::write(self.resolve_path(path), text).unwrap();
    }

    fn run_command(&self, args: &str) -> Output {
        Command::new(env!("CARGO_BIN_EXE_opsmith")).args(args.split(' ')).current_dir(&self.0).output().unwrap()
    }

    fn get_stdout(&self, args: &str) -> String {
        let output = self.run_command(args);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn get_status_and_stderr(&self, args: &str) -> (Option<i32>, String) {
        let output = self.run_command(args);
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    }

    fn assert_succeeds(&self, args: &str) {
        let (exit_code, message) = self.get_status_and_stderr(args);
        assert_eq!(exit_code, Some(0), "{message}");
    }

    fn assert_fails(&self, args: &str, expected_message: &str) {
        let (exit_code, message) = self.get_status_and_stderr(args);
        assert_eq!(exit_code, Some(1), "{message}");
        assert!(message.contains(expected_message), "{message}");
    }

    fn read_generated_files(&self) -> BTreeMap<PathBuf, String> {
        let entries = walkdir::WalkDir::new(self.resolve_path("shaders-gen")).into_iter().map(Result::unwrap);
        let read_file =
            |path: &Path| (path.strip_prefix(&self.0).unwrap().to_owned(), fs::read_to_string(path).unwrap());
        entries.filter(|entry| entry.file_type().is_file()).map(|entry| read_file(entry.path())).collect()
    }
}

#[test]
fn output_is_deterministic() {
    let first = Project::from_spec(DOUBLE_SPEC).read_generated_files();
    assert_eq!(first.len(), 2 * 2 + 3);
    assert_eq!(Project::from_spec(DOUBLE_SPEC).read_generated_files(), first);
}

#[test]
fn byte_order_mark_and_crlf_do_not_affect_the_output() {
    let from_windows = format!("\u{feff}{}", DOUBLE_SPEC.replace('\n', "\r\n"));
    assert_eq!(
        Project::from_spec(&from_windows).read_generated_files(),
        Project::from_spec(DOUBLE_SPEC).read_generated_files()
    );
}

#[test]
fn check_finds_stale_missing_and_orphaned_files_and_generate_fixes_them() {
    let project = Project::from_spec(DOUBLE_SPEC);
    let original = project.read_generated_files();
    project.assert_succeeds("check");

    let text = fs::read_to_string(project.resolve_path(SHADER_PATH)).unwrap();
    project.write_file(SHADER_PATH, text.replace("a + a", "a"));
    project.assert_fails("check", "stale: wgsl/double/double_f32.wgsl");
    project.assert_fails("check", "-    return a;\n+    return a + a;\n");
    fs::remove_file(project.resolve_path(SHADER_PATH)).unwrap();
    project.assert_fails("check", "missing: wgsl/double/double_f32.wgsl");
    project.write_file("specs/gone.toml", DOUBLE_SPEC);
    project.assert_succeeds("generate");
    fs::remove_file(project.resolve_path("specs/gone.toml")).unwrap();
    project.assert_fails("check", "orphaned: wgsl/gone/gone_f32.wgsl");

    project.assert_succeeds("generate");
    assert_eq!(project.read_generated_files(), original);
    assert!(!project.resolve_path("shaders-gen/wgsl/gone").exists());
}

#[test]
fn invalid_spec_is_reported_at_its_line_and_leaves_the_output_unchanged() {
    let project = Project::from_spec(DOUBLE_SPEC);
    let original = project.read_generated_files();
    project.write_file("specs/double.toml", DOUBLE_SPEC.replace("a + a", "a * 2"));
    project.write_file("specs/more/triple.toml", DOUBLE_SPEC.replace("a + a", "a + b"));
    project.assert_fails("generate", "specs/more/triple.toml:5:16");
    assert_eq!(project.read_generated_files(), original);
}

#[test]
fn user_files_are_neither_deleted_nor_overwritten() {
    let project = Project::from_spec(DOUBLE_SPEC);
    project.write_file("shaders-gen/wgsl/double/mine.wgsl", "// mine");
    project.assert_succeeds("generate");
    project.assert_succeeds("check");
    project.write_file(SHADER_PATH, "// mine too");
    let before = project.read_generated_files();
    project.assert_fails("generate", "opsmith did not write this file");
    assert_eq!(project.read_generated_files(), before);
    assert!(project.resolve_path("shaders-gen/wgsl/double/mine.wgsl").exists());
}

#[test]
fn copies_of_generated_files_and_edited_orphans_are_kept() {
    let project = Project::from_spec(DOUBLE_SPEC);
    let text = fs::read_to_string(project.resolve_path(SHADER_PATH)).unwrap();
    let kept_paths = [format!("{SHADER_PATH}.bak"), SHADER_PATH.replace("_f32", "_tuned"), SHADER_PATH.to_owned()];
    let texts = [text.clone(), text.replace("a + a", "2.0 * a"), text.replace("a + a", "2.0 * a")];
    kept_paths.iter().zip(&texts).for_each(|(path, text)| project.write_file(path, text));
    project.write_file("specs/double.toml", DOUBLE_SPEC.replace(r#", "f32""#, ""));
    project.assert_succeeds("generate");
    project.assert_succeeds("check");
    assert_eq!(kept_paths.map(|path| fs::read_to_string(project.resolve_path(&path)).unwrap()), texts);
}

#[test]
fn user_module_that_contains_the_header_is_not_overwritten() {
    let project = Project::from_spec(DOUBLE_SPEC);
    let index = fs::read_to_string(project.resolve_path("shaders-gen/rust/mod.rs")).unwrap();
    for text in [format!("pub mod mine;\n{index}"), format!("{index}pub mod mine;\n")] {
        project.write_file("src/rust/mod.rs", &text);
        project.assert_fails("generate --out src", "opsmith did not write this file");
        assert_eq!(fs::read_to_string(project.resolve_path("src/rust/mod.rs")).unwrap(), text);
    }
}

#[test]
fn output_of_other_specs_is_kept() {
    let project = Project::from_spec(DOUBLE_SPEC);
    let before = project.read_generated_files();
    project.write_file("more/triple.toml", DOUBLE_SPEC);
    project.assert_fails("generate --specs more", "--out");
    assert_eq!(project.read_generated_files(), before);
}

#[test]
fn output_without_a_lock_file_is_updated() {
    let project = Project::from_spec(DOUBLE_SPEC);
    fs::remove_file(project.resolve_path("shaders-gen/generated.lock")).unwrap();
    let spec = DOUBLE_SPEC.replace("a + a", "2.0 * a");
    project.write_file("specs/double.toml", &spec);
    project.assert_succeeds("generate");
    assert_eq!(project.read_generated_files(), Project::from_spec(&spec).read_generated_files());
}

#[test]
#[cfg(unix)]
fn dangling_symlink_is_an_error_only_as_a_spec_or_an_output_file() {
    use std::os::unix::fs::symlink;
    let project = Project::from_spec(DOUBLE_SPEC);
    symlink(project.resolve_path("missing"), project.resolve_path("specs/notes.txt")).unwrap();
    project.assert_succeeds("generate");

    fs::remove_file(project.resolve_path(SHADER_PATH)).unwrap();
    symlink(project.resolve_path("missing"), project.resolve_path(SHADER_PATH)).unwrap();
    project.assert_fails("generate", "double_f32.wgsl");
    assert!(!project.resolve_path("missing").exists());

    symlink(project.resolve_path("missing"), project.resolve_path("specs/broken.toml")).unwrap();
    project.assert_fails("list", "broken.toml");
}

#[test]
fn spec_extension_can_be_uppercase() {
    let project = Project::from_spec(DOUBLE_SPEC);
    project.write_file("specs/other.TOML", DOUBLE_SPEC);
    assert!(project.get_stdout("list").contains("other"));
}

#[test]
fn invalid_spec_directories_and_files_are_reported() {
    let project = Project::from_spec(DOUBLE_SPEC);
    project.assert_fails("generate --specs nowhere", "nowhere");
    project.assert_fails("generate --specs shaders-gen", "no `.toml` spec");
    project.write_file("twins/a/double.toml", DOUBLE_SPEC);
    project.write_file("twins/b/double.toml", DOUBLE_SPEC);
    project.assert_fails("generate --specs twins", "two specs are named `double`");
    project.write_file("alike/log2.toml", DOUBLE_SPEC);
    project.write_file("alike/log_2.toml", DOUBLE_SPEC);
    project.assert_fails("generate --specs alike", "`log2` and `log_2` differ only in underscores");
    project.write_file("latin1/double.toml", b"doc = \"caf\xe9\"");
    project.assert_fails("generate --specs latin1", "UTF-8");
    project.write_file("huge/double.toml", "#".repeat(300_000));
    project.assert_fails("generate --specs huge", "256 KiB");
}

#[test]
fn doc_text_cannot_inject_code() {
    let doc = r#"doc = "*/ {{ x }} \"] fn injected() {} \\\nsecond line""#;
    let output = Project::from_spec(&DOUBLE_SPEC.replace(r#"doc = "Doubles.""#, doc)).read_generated_files();
    let rust = syn::parse_file(&output[Path::new("shaders-gen/rust/double.rs")]).unwrap();
    assert_eq!(rust.items.len(), 3, "a module, a trait and its impl");
    let lines: Vec<_> =
        output.values().flat_map(|text| text.lines()).filter(|line| line.contains("injected")).collect();
    assert_eq!(lines, [r#"    /// */ {{ x }} "] fn injected() {} \"#]);
}

#[test]
fn new_writes_a_spec_of_each_skeleton_that_generates() {
    let project = Project(tempfile::tempdir().unwrap());
    for skeleton in ["map", "remap", "scatter", "reduce", "scan", "compact", "custom"] {
        project.assert_succeeds(&format!("new my_{skeleton} --skeleton {skeleton}"));
    }
    project.assert_succeeds("generate");
    insta::assert_snapshot!(project.get_stdout("list"));
}

#[test]
fn new_rejects_existing_and_invalid_names() {
    let project = Project::from_spec(DOUBLE_SPEC);
    project.write_file("specs/deeper/triple.toml", DOUBLE_SPEC);
    project.assert_fails("new double", "double.toml: a spec with this name already exists");
    project.assert_fails("new triple", "triple.toml: a spec with this name already exists");
    for name in ["../outside", "fn", "My-Op", "opsmith"] {
        project.assert_fails(&format!("new {name}"), name);
    }
    assert_eq!(fs::read_to_string(project.resolve_path("specs/double.toml")).unwrap(), DOUBLE_SPEC);
    assert_eq!(fs::read_dir(project.resolve_path("specs")).unwrap().count(), 2);
    assert!(!project.resolve_path("outside.toml").exists());
}

#[test]
fn show_prints_the_generated_file() {
    let project = Project::from_spec(DOUBLE_SPEC);
    let files = project.read_generated_files();
    assert_eq!(project.get_stdout("show double f32"), files[Path::new(SHADER_PATH)]);
    assert_eq!(project.get_stdout("show double f32 --target native"), files[Path::new(SHADER_PATH)]);
    assert_eq!(
        project.get_stdout("show double --target cuda"),
        files[Path::new("shaders-gen/cuda/double/double_f16.cu")]
    );
    project.assert_fails("show duble", "unknown op `duble`; did you mean `double`?");
    project.assert_fails(
        "show double bool",
        "unknown dtype `bool` for the dtype variable `T`; expected one of `f16`, `f32`",
    );
    project.assert_fails("show double f32 f32", "too many dtypes: `double` takes at most 1, got 2");
}

#[test]
fn the_manifest_and_the_schema_are_json() {
    let project = Project(tempfile::tempdir().unwrap());
    project.assert_succeeds("new pairs --skeleton custom");
    insta::assert_snapshot!(project.get_stdout("manifest"));

    let schema: serde_json::Value = serde_json::from_str(&project.get_stdout("schema")).unwrap();
    assert_eq!(schema["required"], serde_json::json!(["doc", "skeleton", "bindings"]));
    assert_eq!(schema["additionalProperties"], false);
    assert!(schema["definitions"]["Binding"]["properties"]["in"].is_object());
}
