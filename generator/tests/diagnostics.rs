//! Each spec in `fail/` must be rejected, and its full error message is compared with a snapshot.

use std::fs;

#[test]
fn bad_specs() {
    insta::glob!("fail/*.toml", |path| {
        let spec_directory = tempfile::tempdir().unwrap();
        fs::copy(path, spec_directory.path().join(path.file_name().unwrap())).unwrap();
        let message = opsmith_gen::render(spec_directory.path()).expect_err("the spec must be rejected").to_string();
        insta::assert_snapshot!(message.replace(&spec_directory.path().display().to_string(), "specs"));
    });
}
