//! Device selection. Tests of unavailable devices run in a child process, since they set environment variables.

use std::env;
use std::process::Command;

use opsmith::Device;

const CHILD_VARIABLE: &str = "OPSMITH_TEST_CHILD";

/// Reruns `test_name` in a child process with the environment `variables`, and returns the child's stdout, which
/// contains the result of `Device::auto`.
fn open_in_child_process(test_name: &str, variables: &[(&str, &str)]) -> String {
    if env::var_os(CHILD_VARIABLE).is_some() {
        println!("{:?}", Device::auto());
        std::process::exit(0);
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .args(["--exact", &format!("device_selection::{test_name}"), "--nocapture"])
        .env(CHILD_VARIABLE, "1")
        .env("CUDA_VISIBLE_DEVICES", "");
    let output = command
        .env_remove("OPSMITH_BACKEND")
        .env_remove("OPSMITH_PORTABLE")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn missing_cuda_is_an_error_if_requested_and_auto_falls_back_to_wgpu() {
    const TEST_NAME: &str = "missing_cuda_is_an_error_if_requested_and_auto_falls_back_to_wgpu";
    let cuda_output = open_in_child_process(TEST_NAME, &[("OPSMITH_BACKEND", "cuda")]);
    assert!(
        cuda_output.contains("install NVIDIA's driver") || cuda_output.contains("CUDA_ERROR_NO_DEVICE"),
        "{cuda_output}"
    );
    let auto_output = open_in_child_process(TEST_NAME, &[]);
    assert!(auto_output.contains("Ok(Device(") && auto_output.contains("(wgpu, "), "{auto_output}");
}

#[test]
fn missing_adapter_error_names_the_package_to_install() {
    let output =
        open_in_child_process("missing_adapter_error_names_the_package_to_install", &[("WGPU_BACKEND", "noop")]);
    assert!(output.contains("Err(Backend") && output.contains("apt install mesa-vulkan-drivers"), "{output}");
}

/// Mesa's version overrides emulate NVIDIA's driver, which gives wgpu such an OpenGL 3.3 context.
#[test]
fn opengl_with_compute_shaders_only_as_an_extension_is_skipped() {
    let variables =
        [("WGPU_BACKEND", "gl"), ("MESA_GL_VERSION_OVERRIDE", "3.3"), ("MESA_GLSL_VERSION_OVERRIDE", "330")];
    let output = open_in_child_process("opengl_with_compute_shaders_only_as_an_extension_is_skipped", &variables);
    assert!(output.contains("no adapter with compute shaders was found"), "{output}");
}

#[test]
fn unknown_backend_name_is_rejected() {
    let output = open_in_child_process("unknown_backend_name_is_rejected", &[("OPSMITH_BACKEND", "cdua")]);
    assert!(output.contains("InvalidArgument") && output.contains("must be `cuda` or `wgpu`"), "{output}");
}

#[test]
fn each_listed_adapter_opens_by_its_index() {
    let adapters = Device::adapters();
    for (index, adapter) in adapters.iter().enumerate() {
        let device = Device::at(index).unwrap();
        assert!(
            device.kind() == adapter.backend && adapter.name.starts_with(device.name()),
            "{device} does not match {adapter:?}"
        );
        assert_eq!(crate::make_arange(&[2], &device).and_then(|a| a.add(1)?.to_vec::<i32>()), Ok(vec![1, 2]));
    }
    assert!(!adapters.is_empty());
    assert_eq!(crate::get_error_kind(Device::at(adapters.len())), opsmith::ErrorKind::InvalidArgument);
}
