//! The kernels of a file that has host code too, which only nvcc compiles.

use std::fs;

use kassay_bundle::spec::LibraryForm;
use kassay_ptx::Module;

use super::compile::{Compiled, Target, fullest_target};
use super::tools::Tools;
use crate::backend::library::{Job, Product};
use crate::backend::{Fault, Source};

/// `log` is what NVRTC said of the file.
pub fn has_host_code(source: &Source, log: &str) -> Result<bool, Fault> {
    let text = String::from_utf8_lossy(&source.read_main()?).into_owned();
    // A header of the project's own is missing for nvcc too, and NVRTC has said so.
    let missing = log
        .split_once("cannot open source file \"")
        .and_then(|(_, rest)| rest.split('"').next());
    let lacks_a_header = missing
        .is_some_and(|header| !text.contains(&format!("\"{header}\"")) || header.starts_with("cu"));
    let is_of_the_host = [
        "identifier \"cuda",
        "namespace \"std\" has no member",
        "__host__ function",
        "host functions are not allowed",
        "host variables are not allowed",
    ];
    Ok(lacks_a_header
        || source.has_main_or_launches()?
        || log.contains("<<<")
        || is_of_the_host.iter().any(|words| log.contains(words)))
}

pub fn compile(source: &Source, target: Target) -> Result<Compiled, Fault> {
    let tools = Tools {
        architecture: fullest_target(target.architecture),
        driver: target.driver,
    };
    let job = Job::new(source, LibraryForm::Cuda, Some(&tools))?;
    let (file, compiler) = job
        .compile(
            Product::DeviceCode,
            Some(&source.kernel_pointers()),
            target.has_lines,
        )
        .map_err(|fault| {
            fault.reworded(|log| match log.contains("kassay_kernel_") {
                true => log + "\nEach launch's `kernel` must name one __global__ function.",
                false => log,
            })
        })?;
    let (ptx, main) = (job.ptx()?, &source.main);
    let module = Module::parse(&ptx)
        .map_err(|error| Fault::Unavailable(format!("cannot read the PTX of {main}: {error}")))?;
    let symbols = source.symbols_by(|pointer| module.pointee(pointer).map(String::from))?;
    let cubin = fs::read(file)
        .map_err(|error| Fault::Failed(format!("nvcc made no cubin of {main}: {error}")))?;
    Ok(Compiled {
        cubin,
        ptx,
        compiler,
        symbols,
    })
}
