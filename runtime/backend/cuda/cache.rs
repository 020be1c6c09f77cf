//! The disk cache of compiled kernels. It is only an optimization: after any I/O error or corruption, the kernel is
//! recompiled.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::Result;

const MAX_CACHE_BYTES: u64 = 256 << 20;
const EXTENSION: &str = "opsmith-cubin";

pub struct DiskCache {
    directory: PathBuf,
    max_bytes: u64,
}

impl DiskCache {
    pub fn in_user_cache_directory() -> Option<Self> {
        let configured = env::var_os("OPSMITH_CACHE_DIR").filter(|directory| !directory.is_empty()).map(PathBuf::from);
        Some(Self {
            directory: configured.or_else(|| Some(dirs::cache_dir()?.join("opsmith")))?,
            max_bytes: MAX_CACHE_BYTES,
        })
    }

    /// Returns the cubin cached under `key`, or calls `compile` and stores the result. `key` must include every input
    /// that affects the cubin.
    pub fn get_or_insert(&self, key: &[&str], compile: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        let name = format!("{:x}", Sha256::digest(key.join("\0")));
        let path = self.directory.join(&name).with_extension(EXTENSION);
        // The checksum covers the file name, so a file is valid only under its original name.
        let compute_checksum = |cubin: &[u8]| Sha256::new_with_prefix(&name).chain_update(cubin).finalize();

        let stored = fs::read(&path).unwrap_or_default();
        if let Some((checksum, cubin)) = stored.split_first_chunk::<32>()
            && compute_checksum(cubin)[..] == checksum[..]
        {
            return Ok(cubin.to_vec());
        }
        let cubin = compile()?;
        let _ = self.store(&path, &[&compute_checksum(&cubin)[..], &cubin].concat());
        Ok(cubin)
    }

    /// Writes a temporary file and renames it to `path`, so that a concurrent process never sees a partial file.
    fn store(&self, path: &Path, contents: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.directory)?;
        let mut file = NamedTempFile::new_in(&self.directory)?;
        file.write_all(contents)?;
        file.persist(path)?;
        self.evict_oldest()
    }

    fn evict_oldest(&self) -> io::Result<()> {
        let entries = fs::read_dir(&self.directory)?
            .flatten()
            .filter(|entry| entry.path().extension().is_some_and(|extension| extension == EXTENSION));
        let file_records = entries.filter_map(|entry| {
            entry.metadata().ok().map(|metadata| (metadata.modified().ok(), metadata.len(), entry.path()))
        });
        let mut files: Vec<_> = file_records.collect();
        files.sort_unstable();
        let mut total_bytes = 0;
        for (_, len, path) in files.into_iter().rev() {
            total_bytes += len;
            if total_bytes > self.max_bytes {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_or_store(cache: &DiskCache, key: &str, cubin: &[u8]) -> Vec<u8> {
        cache.get_or_insert(&[key], || Ok(cubin.to_vec())).unwrap()
    }

    fn list_files(cache: &DiskCache) -> Vec<PathBuf> {
        fs::read_dir(&cache.directory).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    #[test]
    fn corrupt_or_renamed_entry_is_recompiled() {
        let directory = tempfile::tempdir().unwrap();
        let cache = DiskCache { directory: directory.path().into(), max_bytes: MAX_CACHE_BYTES };
        assert_eq!(get_or_store(&cache, "a", b"first"), b"first");
        assert_eq!(get_or_store(&cache, "a", b"second"), b"first");

        let path = list_files(&cache).remove(0);
        let intact = fs::read(&path).unwrap();
        for corrupt in [&intact[..intact.len() - 1], &intact[..5], &[intact.as_slice(), b"!"].concat()] {
            fs::write(&path, corrupt).unwrap();
            assert_eq!(get_or_store(&cache, "a", b"fresh"), b"fresh");
        }

        assert_eq!(get_or_store(&cache, "b", b"other"), b"other");
        let other = list_files(&cache).into_iter().find(|candidate| *candidate != path).unwrap();
        fs::rename(other, &path).unwrap();
        assert_eq!(get_or_store(&cache, "a", b"again"), b"again");
    }

    #[test]
    fn concurrent_writes_and_evictions_never_return_wrong_kernel() {
        let directory = tempfile::tempdir().unwrap();
        let run_writer = || {
            let cache = DiskCache { directory: directory.path().into(), max_bytes: 100_000 };
            for key in (0..200).map(|iteration| iteration % 7) {
                assert_eq!(get_or_store(&cache, &key.to_string(), &[key; 30_000]), [key; 30_000]);
            }
        };
        std::thread::scope(|scope| (0..6).for_each(|_| drop(scope.spawn(run_writer))));
    }

    #[test]
    fn unwritable_directory_falls_back_to_compiling() {
        let file = NamedTempFile::new().unwrap();
        let cache = DiskCache { directory: file.path().join("below-a-file"), max_bytes: MAX_CACHE_BYTES };
        assert_eq!(get_or_store(&cache, "a", b"first"), b"first");
        assert_eq!(get_or_store(&cache, "a", b"second"), b"second");
    }

    #[test]
    fn eviction_enforces_size_limit_and_keeps_unrelated_files() {
        let directory = tempfile::tempdir().unwrap();
        let cache = DiskCache { directory: directory.path().into(), max_bytes: 300 };
        fs::write(directory.path().join("notes.txt"), [0; 1000]).unwrap();
        (0..10).for_each(|key| drop(get_or_store(&cache, &key.to_string(), &[0; 68])));
        assert_eq!(list_files(&cache).len(), 3 + 1);
        assert!(directory.path().join("notes.txt").exists());
    }
}
