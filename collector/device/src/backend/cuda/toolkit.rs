//! Finding NVRTC and the CUDA headers, wherever the user installed them.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, iter};

use super::driver::Version;
use super::nvrtc::Nvrtc;
use crate::backend::Fault;
use crate::backend::gpu::places::{self, variable};

/// NVRTC's file names, newest first.
const LIBRARIES: [&str; 2] = ["libnvrtc.so.13", "libnvrtc.so.12"];

/// Where a toolkit, a conda environment, a Linux distribution and pip's packages keep things, under
/// their prefix.
const LIBRARY_FOLDERS: [&str; 6] = [
    "lib64",
    "lib",
    "lib/x86_64-linux-gnu",
    "lib/aarch64-linux-gnu",
    "cu13/lib",
    "cuda_nvrtc/lib",
];
const HEADER_FOLDERS: [&[&str]; 5] = [
    &["include", "include/cccl"],
    &[
        "targets/x86_64-linux/include",
        "targets/x86_64-linux/include/cccl",
    ],
    &[
        "targets/sbsa-linux/include",
        "targets/sbsa-linux/include/cccl",
    ],
    &["cu13/include", "cu13/include/cccl"],
    &[
        "cuda_runtime/include",
        "cuda_nvcc/include",
        "cuda_cccl/include",
    ],
];

/// An NVRTC, with headers of its own major release.
pub struct Toolkit {
    pub nvrtc: Nvrtc,
    pub headers: Headers,
}

/// Absolute include folders; none if no headers were found.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Headers(pub Vec<PathBuf>);

impl Headers {
    /// pip and conda ship the runtime's headers, the compiler's and CCCL in separate packages.
    pub fn are_complete(&self) -> bool {
        ["crt/mma.h", "cuda/std/cstdint"]
            .iter()
            .all(|file| self.0.iter().any(|folder| folder.join(file).exists()))
    }
}

/// What the NVRTC must be able to do.
#[derive(Debug, Clone, Copy, Default)]
pub struct Needs {
    /// The driver that will load its code, which reads nothing from a later major release.
    pub driver: Option<Version>,
    /// 90 for sm_90.
    pub architecture: Option<i32>,
}

impl Needs {
    fn unmet_by(self, nvrtc: &Nvrtc) -> Option<String> {
        let version = nvrtc.version();
        if let Some(driver) = self.driver.filter(|driver| driver.major < version.major) {
            return Some(format!(
                "NVRTC {version} is too new for the driver, which supports CUDA {driver}"
            ));
        }
        let architecture = self
            .architecture
            .filter(|number| !nvrtc.architectures().contains(number))?;
        Some(format!(
            "NVRTC {version} does not compile for sm_{architecture}"
        ))
    }
}

/// Where a toolkit may be, best first. The later places cost a library load or a Python start, so
/// each is looked up only when it is reached.
pub struct Prefixes([LazyCell<Vec<PathBuf>>; 5]);

impl Prefixes {
    pub fn new() -> Self {
        Self(
            [named_homes, loader_homes, usual_homes, pip_homes, own_homes]
                .map(LazyCell::<_, fn() -> _>::new),
        )
    }

    pub fn iter(&self) -> impl Iterator<Item = &Path> {
        self.0
            .iter()
            .flat_map(|place| place.iter().map(PathBuf::as_path))
    }
}

impl Toolkit {
    pub fn find(needs: Needs) -> Result<Self, Fault> {
        let places = Prefixes::new();
        let prefixes = || places.iter();

        let mut passed_over = Vec::new();
        for (prefix, file) in
            prefixes().flat_map(|prefix| libraries(prefix).map(move |file| (prefix, file)))
        {
            let reason = match load(&file) {
                Err(_) => "a libnvrtc was found that does not load".to_owned(),
                Ok(nvrtc) => match needs.unmet_by(&nvrtc) {
                    Some(reason) => reason,
                    None => {
                        let headers = best_headers(
                            iter::once(prefix).chain(prefixes()),
                            nvrtc.version().major,
                        );
                        return Ok(Self { nvrtc, headers });
                    }
                },
            };
            if !passed_over.contains(&reason) {
                passed_over.push(reason);
            }
        }
        let found = if passed_over.is_empty() {
            "NVRTC was not found".into()
        } else {
            passed_over.join("; ")
        };
        // CUDA 13 dropped the architectures before Turing.
        let needs_12 = needs.driver.is_some_and(|driver| driver.major < 13)
            || needs.architecture.is_some_and(|n| n < 75);
        Err(Fault::Unavailable(format!(
            "{found}. {}",
            how_to_install(if needs_12 { 12 } else { 13 })
        )))
    }
}

pub fn how_to_install(major: i32) -> String {
    let packages = match major {
        12 => {
            "nvidia-cuda-nvrtc-cu12 nvidia-cuda-runtime-cu12 nvidia-cuda-nvcc-cu12 \
             nvidia-cuda-cccl-cu12"
        }
        _ => "nvidia-cuda-nvrtc nvidia-cuda-runtime nvidia-cuda-crt nvidia-cuda-cccl",
    };
    format!("Set CUDA_HOME to a CUDA {major} toolkit, or run `pip install {packages}`.")
}

fn named_homes() -> Vec<PathBuf> {
    ["CUDA_HOME", "CUDA_PATH"]
        .into_iter()
        .filter_map(variable)
        .collect()
}

fn loader_homes() -> Vec<PathBuf> {
    LIBRARIES
        .into_iter()
        .flat_map(|name| places::loader_homes(name, "nvrtcVersion"))
        .collect()
}

fn usual_homes() -> Vec<PathBuf> {
    places::usual_homes("nvcc", &["/usr/local/cuda", "/opt/cuda"])
}

/// The `nvidia` folder in each place that the active Python imports from.
fn pip_homes() -> Vec<PathBuf> {
    // Under the Python package, that is the one whose extras were installed.
    let own = crate::own_command::parts()
        .ok()
        .and_then(|(program, script)| script.map(|_| program));
    let python = own
        .or(variable("VIRTUAL_ENV").map(|venv| venv.join("bin/python")))
        .unwrap_or("python3".into());
    let Ok(output) = Command::new(python)
        .args(["-c", "import sys; print(*sys.path, sep='\\n')"])
        .output()
    else {
        return Vec::new();
    };
    let folders = String::from_utf8_lossy(&output.stdout);
    folders
        .lines()
        .map(|folder| Path::new(folder).join("nvidia"))
        .filter(|folder| folder.is_absolute())
        .collect()
}

/// Where `./x` installs a toolkit, by conda or by pip.
fn own_homes() -> Vec<PathBuf> {
    let Some(cache) = dirs::cache_dir().map(|cache| cache.join("kassay")) else {
        return Vec::new();
    };
    let wheels = places::entries(&cache.join("cuda-wheels/lib"))
        .into_iter()
        .map(|python| python.join("site-packages/nvidia"));
    iter::once(cache.join("cuda")).chain(wheels).collect()
}

fn libraries(prefix: &Path) -> impl Iterator<Item = PathBuf> {
    let folders = iter::once("")
        .chain(LIBRARY_FOLDERS)
        .map(|folder| prefix.join(folder));
    folders
        .flat_map(|folder| LIBRARIES.map(|name| folder.join(name)))
        .filter(|file| file.exists())
}

fn load(file: &Path) -> Result<Nvrtc, libloading::Error> {
    let nvrtc = Nvrtc::load(file)?;
    // NVRTC asks the loader for this by name when it compiles, and not every build of it looks in
    // its own folder.
    let builtins = file.with_file_name(format!("libnvrtc-builtins.so.{}", nvrtc.version()));
    if builtins.exists() {
        places::load_for_good(&builtins)?;
    }
    Ok(nvrtc)
}

/// The first complete set of this major release, or else the first set of it.
pub fn best_headers<'a>(prefixes: impl Iterator<Item = &'a Path>, major: i32) -> Headers {
    let mut partial = None;
    for (prefix, layout) in
        prefixes.flat_map(|prefix| HEADER_FOLDERS.map(|layout| (prefix, layout)))
    {
        if release_of(&prefix.join(layout[0])).is_some_and(|release| release.major == major) {
            let headers = Headers(
                layout
                    .iter()
                    .map(|folder| prefix.join(folder))
                    .filter(|f| f.exists())
                    .collect(),
            );
            if headers.are_complete() {
                return headers;
            }
            partial.get_or_insert(headers);
        }
    }
    partial.unwrap_or_default()
}

fn release_of(folder: &Path) -> Option<Version> {
    let header = fs::read_to_string(folder.join("cuda_runtime_api.h")).ok()?;
    let number = header
        .lines()
        .find_map(|line| line.strip_prefix("#define CUDART_VERSION"))?;
    number.trim().parse().ok().map(Version::from_number)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(root: &Path, files: &[(&str, &str)]) {
        for (name, text) in files {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), text).unwrap();
        }
    }

    #[test]
    fn headers_are_of_the_compilers_release_and_complete_if_any_are() {
        let root = tempfile::tempdir().unwrap();
        let (twelve, thirteen) = (
            "#define CUDART_VERSION  12040\n",
            "#define CUDART_VERSION  13000\n",
        );
        write(
            root.path(),
            &[
                ("nvidia/cu13/include/cuda_runtime_api.h", thirteen),
                ("nvidia/cuda_runtime/include/cuda_runtime_api.h", twelve),
                ("nvidia/cuda_nvcc/include/crt/mma.h", ""),
                ("cuda/include/cuda_runtime_api.h", thirteen),
                ("cuda/include/crt/mma.h", ""),
                ("cuda/include/cccl/cuda/std/cstdint", ""),
            ],
        );
        let prefixes = ["nvidia", "cuda"].map(|prefix| root.path().join(prefix));
        let best = |major| best_headers(prefixes.iter().map(PathBuf::as_path), major);
        let folders =
            |names: &[&str]| Headers(names.iter().map(|name| root.path().join(name)).collect());

        assert_eq!(best(13), folders(&["cuda/include", "cuda/include/cccl"]));
        assert_eq!(
            best(12),
            folders(&["nvidia/cuda_runtime/include", "nvidia/cuda_nvcc/include"])
        );
        assert!(!best(12).are_complete());
        assert_eq!(best(11), Headers::default());
    }

    #[test]
    fn libraries_are_found_in_a_toolkit_and_in_both_pip_layouts() {
        let root = tempfile::tempdir().unwrap();
        let files = [
            "lib64/libnvrtc.so.12",
            "cu13/lib/libnvrtc.so.13",
            "cuda_nvrtc/lib/libnvrtc.so.12",
        ];
        write(root.path(), &files.map(|file| (file, "")));
        assert_eq!(
            libraries(root.path()).collect::<Vec<_>>(),
            files.map(|file| root.path().join(file))
        );
    }
}
