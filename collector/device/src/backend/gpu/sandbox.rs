//! A folder from which the arm's files and every header have relative paths.
//!
//! NVRTC has no prefix map, and copies paths as it was given them into messages and, through
//! `__FILE__`, into code. Its in-memory headers are no way round that: they match only the literal
//! text of an `#include`.
#![allow(unsafe_code)]

use std::os::unix::fs::symlink;
use std::path::{self, Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{env, fs, io, panic, thread};

use tempfile::TempDir;

use super::headers::{self, Header};
use crate::backend::Fault;

/// The compiler recurses on templates, so it gets more than a main thread's stack.
const STACK_BYTES: usize = 64 << 20;

pub struct Sandbox {
    folder: TempDir,
    /// Our standard headers, then the toolkit's.
    pub system_includes: Vec<String>,
}

impl Sandbox {
    /// The folder `system` in it holds the headers that are not the arm's.
    pub fn new(
        root: &Path,
        system: &str,
        own: &[Header],
        toolkit: &[PathBuf],
    ) -> Result<Self, Fault> {
        Self::lay_out(root, system, own, toolkit).map_err(no_folder)
    }

    fn lay_out(root: &Path, system: &str, own: &[Header], toolkit: &[PathBuf]) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("kassay-rtc-").tempdir()?;
        for entry in fs::read_dir(path::absolute(root)?)? {
            let entry = entry?;
            symlink(entry.path(), folder.path().join(entry.file_name()))?;
        }
        let standard = format!("{system}/std");
        // Refused if the arm has a folder of this name, which we would otherwise write into.
        fs::create_dir(folder.path().join(system))?;
        headers::write(&folder.path().join(&standard), own)?;
        let mut system_includes = vec![standard];
        for (index, target) in toolkit.iter().enumerate() {
            let link = format!("{system}/include{index}");
            symlink(target, folder.path().join(&link))?;
            system_includes.push(link);
        }
        Ok(Self {
            folder,
            system_includes,
        })
    }

    /// Runs `work` with this as the working directory.
    pub fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Result<T, Fault> {
        static MOVING: Mutex<()> = Mutex::new(());
        let inside = || {
            // SAFETY: this only gives the new thread a working directory of its own.
            if unsafe { libc::unshare(libc::CLONE_FS) } == 0 {
                env::set_current_dir(self.folder.path())?;
                return Ok(work());
            }
            // Containers often forbid that. Then the whole process moves, for one compilation at a
            // time.
            let _alone = MOVING.lock().unwrap_or_else(PoisonError::into_inner);
            let before = env::current_dir()?;
            env::set_current_dir(self.folder.path())?;
            let result = work();
            env::set_current_dir(before).map(|()| result)
        };
        thread::scope(|scope| {
            let worker = thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, inside)?;
            worker
                .join()
                .unwrap_or_else(|payload| panic::resume_unwind(payload))
        })
        .map_err(no_folder)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Whether `bytes` name this folder, as debug information does.
    pub fn shows_in(&self, bytes: &[u8]) -> bool {
        let name = self
            .folder
            .path()
            .file_name()
            .unwrap_or_default()
            .as_encoded_bytes();
        bytes.windows(name.len()).any(|window| window == name)
    }
}

fn no_folder(error: io::Error) -> Fault {
    Fault::Unavailable(format!(
        "cannot make a folder to compile in: {}. Check TMPDIR.",
        error.kind()
    ))
}
