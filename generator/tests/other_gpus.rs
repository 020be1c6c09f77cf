//! naga translates every entry point of each shader for Metal and for DirectX 12, as wgpu would there.
//!
//! The shaders are those of the starter specs, or with `OPSMITH_EXHAUSTIVE=1` those of all built-in specs. A shader that
//! has passed is recorded in `target/tmp/passed/msl-hlsl`, and skipped until it, naga or this file changes.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use naga::back::{PipelineConstants, hlsl, msl, pipeline_constants};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

/// naga writes its helpers once for each type, and treats an alias as a distinct type.
fn find_repeated_definition(hlsl: &str) -> Option<&str> {
    let is_definition =
        |line: &&str| line.starts_with("typedef ") || (line.ends_with(") {") && line.starts_with(char::is_alphabetic));
    let mut definitions = HashSet::new();
    hlsl.lines().filter(is_definition).find(|line| !definitions.insert(*line))
}

fn translate_shader(source: &str, is_portable: bool) -> Result<(), Box<dyn std::error::Error>> {
    let module = naga::front::wgsl::parse_str(source)?;
    let validate = |capabilities: Capabilities| Validator::new(ValidationFlags::all(), capabilities).validate(&module);
    let info = validate(Capabilities::all())?;
    for entry in &module.entry_points {
        let entry_point = Some((entry.stage, entry.name.as_str()));
        let (module, info) =
            pipeline_constants::process_overrides(&module, &info, entry_point, &PipelineConstants::default())?;
        // An adapter that lacks a feature never gets a native shader that needs it.
        let is_supported = |capabilities: Capabilities| is_portable || validate(capabilities).is_ok();
        if is_supported(msl::supported_capabilities()) {
            let options = msl::Options { lang_version: (3, 1), ..Default::default() };
            let (_, translation) = msl::write_string(&module, &info, &options, &Default::default())?;
            translation.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
        }
        // wgpu supports `f64` only on Vulkan.
        if is_supported(hlsl::supported_capabilities() - Capabilities::FLOAT64) {
            let options = hlsl::Options { shader_model: hlsl::ShaderModel::V6_6, ..Default::default() };
            let mut text = String::new();
            let reflection = hlsl::Writer::new(&mut text, &options, &Default::default()).write(&module, &info, None)?;
            reflection.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
            if let Some(line) = find_repeated_definition(&text) {
                return Err(format!("DXC and FXC reject the second `{line}`").into());
            }
        }
    }
    Ok(())
}

/// The name of the file that records a successful translation. `Cargo.lock` determines naga's version, and this file
/// the options and the checks.
fn compute_cache_key(source: &str, is_portable: bool) -> String {
    static TRANSLATOR_HASH: LazyLock<Sha256> = LazyLock::new(|| {
        Sha256::new().chain_update(include_str!("../../Cargo.lock")).chain_update(include_str!("other_gpus.rs"))
    });
    format!("{:x}", TRANSLATOR_HASH.clone().chain_update([u8::from(is_portable)]).chain_update(source).finalize())
}

#[test]
fn shaders_translate_to_msl_and_hlsl() {
    let is_exhaustive = env::var("OPSMITH_EXHAUSTIVE").is_ok_and(|value| !matches!(value.as_str(), "" | "0"));
    let specs = Path::new(env!("CARGO_MANIFEST_DIR")).join(if is_exhaustive { "../specs" } else { "src/skeletons" });
    let files = opsmith_gen::render(specs).unwrap_or_else(|error| panic!("{error}")).unroll_loops();
    let shaders: Vec<_> = files.iter().filter(|(path, _)| path.ends_with(".wgsl")).collect();
    assert!(!shaders.is_empty());

    let cache_directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("passed/msl-hlsl");
    fs::create_dir_all(&cache_directory).unwrap();
    let find_failure = |&(path, source): &(&str, &str)| {
        let is_portable = !path.ends_with(".native.wgsl");
        let record = cache_directory.join(compute_cache_key(source, is_portable));
        if record.exists() {
            return None;
        }
        let result = translate_shader(source, is_portable).map(|()| fs::write(record, "").unwrap());
        result.err().map(|error| format!("{path}: {error}"))
    };
    let failures: Vec<_> = shaders.par_iter().filter_map(find_failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_repeated_definition_is_found() {
    let source = "alias Key = u32;
        @group(0) @binding(0) var<storage, read_write> out: u32;
        fn make_keys() -> array<Key, 2> { return array<Key, 2>(out, out); }
        @compute @workgroup_size(1) fn main() { out = make_keys()[out] + array<u32, 2>(out, 1u)[out]; }";
    assert!(translate_shader(source, true).unwrap_err().to_string().contains("typedef"));
}

/// FXC rejects `radix_select` without the additions that its spec explains, so naga must not fold them.
#[test]
fn the_workaround_for_fxc_reaches_the_hlsl() -> Result<(), Box<dyn std::error::Error>> {
    let module =
        naga::front::wgsl::parse_str(include_str!("../../shaders-gen/wgsl/radix_select/radix_select_b32.wgsl"))?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module)?;
    let entry = Some((naga::ShaderStage::Compute, "main"));
    let (module, info) = pipeline_constants::process_overrides(&module, &info, entry, &PipelineConstants::default())?;
    let mut text = String::new();
    hlsl::Writer::new(&mut text, &Default::default(), &Default::default()).write(&module, &info, None)?;
    assert_eq!([text.matches(" + 0u)").count(), text.matches("asuint(int(0)))").count()], [2, 1]);
    Ok(())
}
