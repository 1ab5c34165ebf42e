//! Finding ROCm's parts, wherever the user installed them.

use std::iter;
use std::path::{Path, PathBuf};

use kassay_bundle::spec::LibraryForm;

use crate::backend::Fault;
use crate::backend::gpu::places::{self, entries, is_named, variable};
use crate::backend::library::{GpuTools, Toolkit};

pub const HOW_TO_INSTALL: &str = "Install ROCm 6 or 7 (or conda-forge's hip-runtime-amd), and set ROCM_PATH if it is not in \
     /opt/rocm.";

/// The major releases whose calls are those made here, newest first.
const RELEASES: [u32; 2] = [7, 6];

/// Where ROCm, a conda environment and a Linux distribution keep libraries, under their prefix.
const LIBRARY_FOLDERS: [&str; 4] = ["", "lib", "lib64", "lib/x86_64-linux-gnu"];

/// What a library arm may link to. The same folder may hold a C++ runtime, which must not replace
/// the system's.
const LIBRARY_NAMES: [&str; 6] = [
    "libamd",
    "libhip",
    "libhsa",
    "libroc",
    "librccl",
    "libMIOpen",
];

/// One of ROCm's shared libraries.
#[derive(Debug, PartialEq, Eq)]
pub struct Installed {
    pub prefix: PathBuf,
    pub file: PathBuf,
    /// From the file's name, such as `6.3.60303`.
    pub version: String,
}

/// Best first. The loader's place costs a library load, so it is looked up only when it is reached.
fn prefixes() -> impl Iterator<Item = PathBuf> {
    let named = ["ROCM_PATH", "HIP_PATH"].into_iter().filter_map(variable);
    let loaded = RELEASES
        .into_iter()
        .map(|major| format!("libamdhip64.so.{major}"));
    let usual = iter::once_with(|| places::usual_homes("hipcc", &["/opt/rocm"]));
    named
        .chain(loaded.flat_map(|name| places::loader_homes(&name, "hipInit")))
        .chain(usual.flatten())
}

/// `name` is such as `libhiprtc`.
pub fn find(name: &str) -> Option<Installed> {
    prefixes().find_map(|prefix| find_under(&prefix, name))
}

fn libraries(prefix: &Path) -> impl Iterator<Item = PathBuf> {
    LIBRARY_FOLDERS
        .into_iter()
        .flat_map(|folder| entries(&prefix.join(folder)))
}

/// The newest release, under the fullest of its names.
fn find_under(prefix: &Path, name: &str) -> Option<Installed> {
    let start = format!("{name}.so.");
    let versions = libraries(prefix).filter_map(|file| {
        let version = file.file_name()?.to_str()?.strip_prefix(&start)?.to_owned();
        let major = version
            .split('.')
            .next()?
            .parse()
            .ok()
            .filter(|major| RELEASES.contains(major))?;
        Some((
            (major, version.len()),
            Installed {
                prefix: prefix.into(),
                file,
                version,
            },
        ))
    });
    versions
        .max_by_key(|(rank, _)| *rank)
        .map(|(_, installed)| installed)
}

/// The include folder, if it has HIP's headers.
pub fn headers(prefix: &Path) -> Option<PathBuf> {
    Some(prefix.join("include")).filter(|folder| folder.join("hip/hip_runtime_api.h").exists())
}

/// The program, as `doctor` and a build would find it.
pub fn hipcc() -> Result<PathBuf, Fault> {
    prefixes()
        .map(|prefix| prefix.join("bin/hipcc"))
        .find(|file| file.is_file())
        .ok_or_else(|| {
            let fix = "Install AMD's hip-dev package, and set ROCM_PATH if it is not in /opt/rocm.";
            Fault::Unavailable(format!(
                "hipcc was not found, and HIP source with host code needs it. {fix}"
            ))
        })
}

/// The parts that a library arm is compiled with.
pub struct Tools {
    pub architecture: String,
}

impl GpuTools for Tools {
    fn architecture(&self) -> &str {
        &self.architecture
    }

    fn find(&self, form: LibraryForm) -> Result<Toolkit, Fault> {
        // Those beside the runtime that is loaded: with a second runtime, the arm would not know
        // our stream.
        let prefix = find("libamdhip64").map(|runtime| runtime.prefix);
        let files = prefix.iter().flat_map(|prefix| libraries(prefix));
        Ok(Toolkit {
            compiler: (form == LibraryForm::Hip).then(hipcc).transpose()?,
            headers: prefixes()
                .find_map(|prefix| headers(&prefix))
                .into_iter()
                .collect(),
            libraries: files
                .filter(|file| is_named(file, &LIBRARY_NAMES) && file.is_file())
                .collect(),
            host_options: &["-D__HIP_PLATFORM_AMD__"],
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_library_is_found_without_its_plain_name_and_only_in_a_known_release() {
        let prefix = tempfile::tempdir().unwrap();
        fs::create_dir(prefix.path().join("lib64")).unwrap();
        for name in [
            "libhiprtc.so.6",
            "libhiprtc.so.6.3.60303",
            "libhiprtc-builtins.so.7",
            "libamdhip64.so.5",
        ] {
            fs::write(prefix.path().join("lib64").join(name), "").unwrap();
        }
        assert_eq!(
            find_under(prefix.path(), "libhiprtc").unwrap().version,
            "6.3.60303"
        );
        assert_eq!(find_under(prefix.path(), "libamdhip64"), None);
    }
}
