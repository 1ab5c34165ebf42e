//! Library arms: shared libraries with the C interface of `kassay.h`.

mod abi;
mod compile;
mod launcher;

use std::ffi::c_void;
use std::fs;
use std::path::PathBuf;

use kassay_bundle::spec::LibraryForm;
use kassay_bundle::{BackendName, Build};

use super::{Fault, Source};
pub use abi::{Guard, Library, State};
pub use compile::{Job, Product};
pub use launcher::Launcher;

pub const HEADER: &str = include_str!("../../../include/kassay.h");

/// What a backend gives to the libraries that run on it.
pub struct Platform {
    pub backend: BackendName,
    pub stream: *mut c_void,
    /// Absent on the host.
    pub gpu: Option<Box<dyn GpuTools>>,
}

/// A GPU maker's toolkit. It is looked for only when a library must be compiled.
pub trait GpuTools {
    /// What to compile for, such as `sm_90a`.
    fn architecture(&self) -> &str;

    /// With a compiler, if the source is in the GPU's own language.
    fn find(&self, form: LibraryForm) -> Result<Toolkit, Fault>;
}

/// Absolute paths, which must show in no option, message or code object.
#[derive(Default)]
pub struct Toolkit {
    pub compiler: Option<PathBuf>,
    pub headers: Vec<PathBuf>,
    /// Files, the preferred one of each name first.
    pub libraries: Vec<PathBuf>,
    /// What the headers need from a plain C or C++ compiler.
    pub host_options: &'static [&'static str],
}

/// Loads an arm, after compiling it unless it came ready. Also gives the file that was loaded.
pub fn build(source: &Source, platform: &Platform) -> Result<(Library, Build, Vec<u8>), Fault> {
    let mut form = LibraryForm::of(&source.main).map_err(Fault::Failed)?;
    // hipcc takes CUDA's extension too, as ported programs keep it.
    if source.call.is_some() && platform.backend == BackendName::Hip {
        form = LibraryForm::Hip;
    }
    if let Some((backend, _)) =
        compile::gpu_compiler(form).filter(|(backend, _)| *backend != platform.backend)
    {
        let language = backend.to_string().to_uppercase();
        return Err(Fault::Unavailable(format!(
            "{} is {language} source: use `--backend {backend}`.",
            source.main
        )));
    }
    let (file, compiler) = if form == LibraryForm::Ready {
        (source.root.join(&source.main), None)
    } else {
        let addition = source.call.as_ref().map(|launcher| launcher.library(form));
        let (file, compiler) = Job::new(source, form, platform.gpu.as_deref())?.compile(
            Product::Library,
            addition.as_deref(),
            false,
        )?;
        (file, Some(compiler))
    };
    let code = fs::read(&file)
        .map_err(|error| Fault::Failed(format!("cannot read {}: {error}", source.main)))?;
    let library = Library::load(&file, source, platform)?;
    Ok((
        library,
        Build {
            compiler,
            kernels: Default::default(),
        },
        code,
    ))
}
