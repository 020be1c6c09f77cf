//! Runs a `map` spec that was written at run time, with no Rust compiler for its launcher.

use std::fs;

use anyhow::{Context, Result};
use opsmith::kernel::abi::skeletons::map;
use opsmith::kernel::{Call, EntryPoint, IndexMapping, InputInfo, Kernel, Requirements, Shader, ShaderInfo, Shape};
use opsmith::kernel::{SkeletonLaunch, SpecInfo, Variant, plan};
use opsmith::{DType, Tensor};
use serde_json::Value;

const OP: &str = "hook";

static SPEC: SpecInfo =
    SpecInfo { inputs: &[InputInfo { mapping: IndexMapping::Broadcast, is_index_input: false }; 2], ..SpecInfo::PLAIN };

/// The kernel of `fn apply(a: u32, b: u32) -> u32`. It is leaked, since devices know a shader by its address.
pub struct CompiledHook(&'static Kernel);

impl CompiledHook {
    pub fn new(wgsl: &str) -> Result<Self> {
        let directory = tempfile::tempdir()?;
        let bindings = r#"{ a = { in = "u32" }, b = { in = "u32" }, out = { out = "u32" } }"#;
        fs::write(
            directory.path().join("hook.toml"),
            format!("doc = \"\"\nskeleton = \"map\"\nbindings = {bindings}"),
        )?;
        fs::write(directory.path().join("hook.wgsl"), wgsl)?;
        let files = opsmith_gen::render(directory.path())?;
        let manifest = serde_json::json!(opsmith_gen::manifest(directory.path())?);
        let shaders = manifest["ops"][0]["variants"][0]["shaders"].as_array().context("the manifest has no shaders")?;
        let load = |target: &str| {
            let shader = shaders.iter().find(|shader| shader["target"] == target)?;
            Some((&*files.get(shader["path"].as_str()?)?.to_owned().leak(), leak_shader_info(shader)?))
        };
        let variant = Variant {
            name: OP,
            vector_width: 4,
            portable: load("portable").and_then(|(source, info)| Shader::wgsl(source, info)),
            native: None,
            cuda: load("cuda").and_then(|(source, info)| Shader::cuda(source, info)),
        };
        Ok(Self(Box::leak(Box::new(Kernel { matrix: &[], variants: vec![variant].leak() }))))
    }

    /// The tensors must be `u32`, and have one shape.
    pub fn launch(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        let call = Call::new(OP, a.device());
        let inputs = &[call.input("a", a)?, call.input("b", b)?];
        inputs.iter().try_for_each(|&input| call.expect_dtype(input, DType::U32))?;
        let mut params = map::Params::default();
        let (program, shape) = (call.select(self.0, &[])?, Shape::new(OP, a.shape())?);
        let params = bytemuck::bytes_of_mut(&mut params);
        let launch = SkeletonLaunch { program, spec: &SPEC, shape, axes: &[], source: None, inputs, params };
        // SAFETY: the fields, planner and dtypes are those that the generator writes for this spec.
        let [output] = unsafe { launch.run(plan::map::plan, [DType::U32], None) }?;
        Ok(output)
    }
}

/// Builds the reflection data of a `map` shader from its entry in the manifest.
fn leak_shader_info(shader: &Value) -> Option<&'static ShaderInfo> {
    let parse_entry_point = |entry_point: &Value| {
        let contract = map::SKELETON.entry_points.iter().find(|contract| entry_point["name"] == contract.name)?;
        Some(EntryPoint {
            id: contract.id,
            name: contract.name,
            symbol: entry_point["symbol"].as_str()?.to_owned().leak(),
            workgroup_size: entry_point["workgroup_size"].as_u64()? as u32,
            shared_element_bytes: 0,
            static_shared_bytes: 0,
        })
    };
    let entry_points = shader["entry_points"].as_array()?.iter().map(parse_entry_point);
    Some(Box::leak(Box::new(ShaderInfo {
        entry_points: entry_points.collect::<Option<Vec<_>>>()?.leak(),
        requirements: Requirements { buffers: 3, ..Requirements::default() },
        needs_bounds_checks: shader["needs_bounds_checks"].as_bool()?,
        has_loops: shader["has_loops"].as_bool()?,
        has_error_buffer: false,
    })))
}
