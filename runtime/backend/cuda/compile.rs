//! Compiles CUDA C++ to a cubin with NVRTC. This needs no GPU, and the driver need not support the compiler's PTX
//! version.

use std::ffi::CString;

use cudarc::nvrtc::result::{self, NvrtcError};
use cudarc::nvrtc::sys;

#[allow(unused_imports, reason = "which one is used depends on the features of cudarc")]
use super::is_culib_present;
use crate::{Error, Result};

pub struct Compiler {
    version: (i32, i32),
    architecture: u32,
}

fn to_backend_error(error: NvrtcError) -> Error {
    Error::backend(format!("cuda: NVRTC failed with {:?}", error.0))
}

impl Compiler {
    pub fn new(architecture: u32) -> Result<Self> {
        const INSTALL_HELP: &str = "install NVRTC 13 (NVRTC 12 also works on Linux) from the CUDA toolkit or with \
            `pip install nvidia-cuda-nvrtc`, and add its directory to the library path";
        #[allow(unused_imports, reason = "cudarc's function shadows ours where it exists")]
        use sys::*;
        // SAFETY: this only tries to load the NVRTC library, which is safe to load. Other cudarc calls panic if it is
        // missing.
        if !unsafe { is_culib_present() } {
            return Err(Error::backend(format!("cuda: libnvrtc was not found; {INSTALL_HELP}")));
        }
        let (mut major, mut minor) = (0, 0);
        // SAFETY: both pointers are valid.
        unsafe { sys::nvrtcVersion(&raw mut major, &raw mut minor) }.result().map_err(to_backend_error)?;
        if major < 12 {
            return Err(Error::backend(format!("cuda: NVRTC {major}.{minor} is too old; {INSTALL_HELP}")));
        }
        if !query_supported_architectures().map_err(to_backend_error)?.contains(&(architecture as i32)) {
            return Err(Error::backend(format!(
                "cuda: NVRTC {major}.{minor} does not support sm_{architecture}; install a later version"
            )));
        }
        Ok(Self { version: (major, minor), architecture })
    }

    /// Fails if NVRTC's major version is greater than `driver_major`, because the driver cannot load such a compiler's
    /// output.
    pub fn check_driver_version(self, driver_major: i32) -> Result<Self> {
        if self.version.0 > driver_major {
            let help = "update the driver, or use `pip install nvidia-cuda-nvrtc-cu12`";
            return Err(Error::backend(format!(
                "cuda: NVRTC {} is newer than the driver's CUDA version ({driver_major}); {help}",
                self.version.0
            )));
        }
        Ok(self)
    }

    /// Returns a string that differs between any two compilers whose output may differ.
    pub fn build_cache_key(&self) -> String {
        format!("{:?} {:?}", self.version, self.build_options())
    }

    fn build_options(&self) -> Vec<String> {
        vec![format!("--gpu-architecture=sm_{}", self.architecture), "--std=c++17".into()]
    }

    pub fn compile(&self, name: &str, source: &str, defines: &[String]) -> Result<Vec<u8>> {
        let [source, file_name] = [source, name].map(|text| CString::new(text).map_err(Error::backend));
        let (source, file_name) = (source?, file_name?);
        let program = Program(result::create_program(&source, Some(&file_name)).map_err(to_backend_error)?);
        let mut options = self.build_options();
        options.extend(defines.iter().map(|define| format!("-D{define}")));

        // SAFETY: the program is live until `program` drops, and the cubin's buffer has the size that NVRTC reports.
        unsafe {
            if result::compile_program(program.0, &options).is_err() {
                let log = result::get_program_log(program.0).map_err(to_backend_error)?;
                let log = String::from_utf8_lossy(bytemuck::cast_slice(&log));
                return Err(Error::backend(format!(
                    "cuda: NVRTC could not compile {name}:\n{}",
                    log.trim_end_matches('\0')
                )));
            }
            let mut size = 0;
            sys::nvrtcGetCUBINSize(program.0, &raw mut size).result().map_err(to_backend_error)?;
            let mut cubin = vec![0_u8; size];
            sys::nvrtcGetCUBIN(program.0, cubin.as_mut_ptr().cast()).result().map_err(to_backend_error)?;
            Ok(cubin)
        }
    }
}

fn query_supported_architectures() -> Result<Vec<i32>, NvrtcError> {
    let mut count = 0;
    // SAFETY: the pointer is valid.
    unsafe { sys::nvrtcGetNumSupportedArchs(&raw mut count) }.result()?;
    let mut architectures = vec![0; count as usize];
    // SAFETY: `architectures` has the `count` elements that NVRTC writes.
    unsafe { sys::nvrtcGetSupportedArchs(architectures.as_mut_ptr()) }.result().map(|()| architectures)
}

struct Program(sys::nvrtcProgram);

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program came from `create_program`, and is destroyed once.
        let _ = unsafe { result::destroy_program(self.0) };
    }
}

#[cfg(test)]
mod tests {
    use super::Compiler;

    #[test]
    fn compiler_newer_than_driver_is_rejected() {
        let create_compiler = || Compiler { version: (13, 0), architecture: 90 };
        assert!(
            create_compiler().check_driver_version(13).is_ok() && create_compiler().check_driver_version(14).is_ok()
        );
        let message = create_compiler().check_driver_version(12).err().unwrap().to_string();
        assert!(message.contains("NVRTC 13 is newer than the driver's CUDA version (12)"), "{message}");
    }
}
