//! NVRTC compiles the generated CUDA sources, for the oldest architecture and for the tuned one. That needs the library,
//! but no GPU.
//!
//! By default a sample of the sources is compiled, and with `OPSMITH_EXHAUSTIVE=1` all of them. A source that has passed
//! is recorded in `target/tmp/passed/nvrtc`, and skipped until it, NVRTC or the compiler options change.
#![cfg(feature = "cuda")]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use opsmith::Result;
use opsmith::testing::compile_cuda;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

const ARCHITECTURES: [u32; 2] = [75, 90];
const SAMPLE_COUNT: usize = 8;

/// NVRTC for one architecture, with a cache of the sources that it has accepted. Failures are never cached.
struct CachedCompiler {
    architecture: u32,
    /// The hash state after every input of the compilation except the source.
    compiler_hash: Sha256,
    cache_directory: PathBuf,
}

impl CachedCompiler {
    /// Compiles a probe, whose cubin contains NVRTC's full version. So a missing NVRTC fails even with a full cache.
    fn new(architecture: u32, cache_directory: &Path) -> Result<Self> {
        const PROBE: &str = "__device__ long long version[] = \
            { __CUDACC_VER_MAJOR__, __CUDACC_VER_MINOR__, __CUDACC_VER_BUILD__, __CUDA_ARCH__, __cplusplus };";
        let compiler_hash = Sha256::new()
            .chain_update(compile_cuda("probe", PROBE, architecture)?)
            // These two files set the compiler options.
            .chain_update(include_str!("../runtime/backend/cuda/compile.rs"))
            .chain_update(include_str!("../runtime/testing.rs"));
        fs::create_dir_all(cache_directory).unwrap();
        Ok(Self { architecture, compiler_hash, cache_directory: cache_directory.to_owned() })
    }

    fn check_source(&self, name: &str, source: &str) -> Result<()> {
        let record =
            self.cache_directory.join(format!("{:x}", self.compiler_hash.clone().chain_update(source).finalize()));
        if !record.exists() {
            compile_cuda(name, source, self.architecture)?;
            fs::write(record, "").unwrap();
        }
        Ok(())
    }
}

fn list_directory(directory: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path())
}

#[test]
fn cuda_sources_compile() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("shaders-gen/cuda");
    let mut paths: Vec<_> = list_directory(root).flat_map(list_directory).collect();
    assert!(!paths.is_empty());
    paths.sort();
    let is_exhaustive = env::var("OPSMITH_EXHAUSTIVE").is_ok_and(|value| !matches!(value.as_str(), "" | "0"));
    let stride = if is_exhaustive { 1 } else { paths.len().div_ceil(SAMPLE_COUNT) };

    let cache_directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("passed/nvrtc");
    let mut failures = Vec::new();
    for architecture in ARCHITECTURES {
        let compiler = CachedCompiler::new(architecture, &cache_directory)?;
        failures.par_extend(paths.par_iter().step_by(stride).filter_map(|path| {
            let result = compiler.check_source(&path.display().to_string(), &fs::read_to_string(path).unwrap());
            result.err().map(|error| format!("sm_{architecture}: {error}"))
        }));
    }
    assert!(failures.is_empty(), "{} compilations failed, the first for {}", failures.len(), failures[0]);
    Ok(())
}

#[test]
fn the_cache_never_hides_a_failure() -> Result<()> {
    const SOURCE: &str = "static_assert(__CUDA_ARCH__ == 900, \"needs sm_90\");";
    let cache_directory = tempfile::tempdir().unwrap();
    for _ in 0..2 {
        let compiler = CachedCompiler::new(90, cache_directory.path())?;
        compiler.check_source("source", SOURCE)?;
        assert!(compiler.check_source("source", "invalid").is_err());
        assert!(CachedCompiler::new(75, cache_directory.path())?.check_source("source", SOURCE).is_err());
    }
    // One record shows that the key is deterministic.
    assert_eq!(list_directory(cache_directory.path().to_owned()).count(), 1);
    Ok(())
}

/// cudarc panics if the library is missing. The test needs a child process without `LD_LIBRARY_PATH`.
#[test]
fn a_missing_library_is_an_error_that_says_what_to_install() {
    const CHILD: &str = "OPSMITH_TEST_WITHOUT_NVRTC";
    if env::var_os(CHILD).is_some() {
        // If NVRTC is installed system-wide, it is still found and the compilation succeeds.
        if let Err(error) = compile_cuda("empty", "", 90) {
            assert!(error.to_string().contains("pip install nvidia-cuda-nvrtc"), "{error}");
        }
        return;
    }
    let mut child = Command::new(env::current_exe().unwrap());
    let output = child.arg("a_missing_library").env(CHILD, "1").env_remove("LD_LIBRARY_PATH").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
}
