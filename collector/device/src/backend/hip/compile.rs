//! From an arm's source to an AMD code object. No GPU is needed.

use std::collections::BTreeMap;

use kassay_bundle::Compiler;
use kassay_emulator::without_absolute_paths;

use super::hiprtc::Hiprtc;
use super::{whole_program, without_features};
use crate::backend::gpu::headers::{Header, PRELUDE};
use crate::backend::gpu::rtc::Output;
use crate::backend::gpu::sandbox::Sandbox;
use crate::backend::{Fault, Source};

/// The name of the few lines that hiprtc is given, which include the arm.
const WRAPPER: &str = "kassay_arm.hip";

const ARCHITECTURE: &str = "--offload-arch=";

const HEADERS: [Header; 3] = [
    (&[PRELUDE], include_str!("prelude.h")),
    // hiprtc has the contents of these built in, but does not know their names.
    (
        &[
            "hip/hip_runtime.h",
            "hip/hip_fp16.h",
            "hip/hip_bfloat16.h",
            "hip/hip_cooperative_groups.h",
        ],
        "",
    ),
    (&["type_traits"], include_str!("type_traits.h")),
];

/// The same files, options and hiprtc give the same bytes, wherever they lie.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Compiled {
    pub code: Vec<u8>,
    pub compiler: Compiler,
    /// The symbol of each of [`Source::kernels`].
    pub symbols: BTreeMap<String, String>,
}

/// One line on the hiprtc that this machine has.
pub fn compiler() -> Result<String, Fault> {
    Ok(format!("hiprtc {}", Hiprtc::find()?.version))
}

/// Compiles for an architecture such as `gfx942`, unless the arm's options name their own.
pub fn compile(source: &Source, architecture: &str) -> Result<Compiled, Fault> {
    match with_hiprtc(source, architecture) {
        Err(Fault::Failed(_)) if source.has_main_or_launches()? => {
            whole_program::compile(source, architecture)
        }
        outcome => outcome,
    }
}

fn with_hiprtc(source: &Source, architecture: &str) -> Result<Compiled, Fault> {
    let main = &source.main;
    let mut options = arm_options(source, architecture)?;
    let hiprtc = Hiprtc::find()?;
    let mut targets = options
        .iter()
        .filter_map(|option| option.strip_prefix(ARCHITECTURE))
        .map(without_features);
    if let Some(target) = targets.find(|target| hiprtc.lacks(target)) {
        let fix = "Set ROCM_PATH to a ROCm that supports it.";
        return Err(Fault::Unavailable(format!(
            "hiprtc {} does not compile for {target}. {fix}",
            hiprtc.version
        )));
    }

    let sandbox = Sandbox::new(&source.root, ".hip", &HEADERS, hiprtc.headers.as_slice())?;
    options.extend(
        sandbox
            .system_includes
            .iter()
            .map(|folder| format!("-I{folder}")),
    );
    let defines: Vec<_> = source
        .preprocessor_options()
        .filter(|option| option.starts_with("-D"))
        .collect();
    let given: Vec<_> = options
        .iter()
        .filter(|option| !defines.contains(option))
        .cloned()
        .collect();
    let outcome = sandbox.enter(|| {
        hiprtc
            .rtc
            .compile(WRAPPER, wrapper(source).as_bytes(), &given, &source.kernels)
    })?;
    let Output { code, symbols, .. } = outcome.map_err(|refusal| explain(&refusal.log, main))?;

    if code.is_empty() {
        return Err(Fault::Failed(format!(
            "the options of {main} make no code object. Leave out `-fgpu-rdc`."
        )));
    }
    if sandbox.shows_in(&code) {
        let fix = "Leave out `-g` and the like.";
        return Err(Fault::Failed(format!(
            "the options of {main} put this machine's paths into the code. {fix}"
        )));
    }
    Ok(Compiled {
        code,
        compiler: Compiler {
            name: "hiprtc".into(),
            version: hiprtc.version,
            options,
        },
        symbols,
    })
}

/// hiprtc copies what it is given into a folder with a random name, which `__FILE__` would show and
/// where the arm's own headers are not. And as an option, a define such as `T` would reach its
/// built-in header and break it.
fn wrapper(source: &Source) -> String {
    let defines: String = source
        .defines
        .iter()
        .map(|(name, value)| format!("#define {name} {value}\n"))
        .collect();
    format!(
        "#include <{PRELUDE}>\n{defines}#include \"{}\"\n",
        source.main
    )
}

/// Our defaults, where the user's options leave them open, then the arm's own.
fn arm_options(source: &Source, architecture: &str) -> Result<Vec<String>, Fault> {
    source.refuse_absolute_paths()?;
    let defaults = [
        (ARCHITECTURE, architecture),
        ("-std=", "c++17"),
        ("-O", "3"),
    ];
    let defaults = defaults
        .into_iter()
        .filter(|(name, _)| !source.has_option(&[name]));
    // Without these, the code would depend on that random name and on the host's standard library.
    let always = ["-fuse-cuid=none", "-nostdinc", "-iquote."].map(String::from);
    Ok(defaults
        .map(|(name, value)| format!("{name}{value}"))
        .chain(always)
        .chain(source.preprocessor_options())
        .chain(source.options.iter().cloned())
        .collect())
}

fn explain(log: &str, main: &str) -> Fault {
    if log.contains("cannot find ROCm device library") {
        let fix =
            "Compile for the GPU's own architecture, or give a code object from `hipcc --genco`.";
        return Fault::Unavailable(format!(
            "this hiprtc has no device library for the target of {main}. {fix}"
        ));
    }
    let missing = log
        .split_once("' file not found")
        .and_then(|(before, _)| before.rsplit('\'').next());
    let advice = match missing {
        Some(file) if file.starts_with("hip/") => {
            let fix = "Install AMD's hip-dev package, and set ROCM_PATH to where it is.";
            return Fault::Unavailable(format!(
                "{main} needs the HIP header {file}, which was not found. {fix}"
            ));
        }
        Some(file) if file.starts_with("cuda") => {
            "\nThis is CUDA source: port it to HIP, or use `--backend cuda`."
        }
        Some(_) => "\nList its folder under `include`. Headers for host code are not available.",
        None if log.contains("__amdgcn_name_expr") => {
            "\nEach launch's `kernel` must name one __global__ function."
        }
        None if log.contains("_sync'") || log.contains("mask must be a 64-bit integer") => {
            "\nA wave may have 64 lanes, so CUDA's 32-bit masks do not carry over. Use \
             `__shfl_xor` and the like."
        }
        None => "",
    };
    let lines = log
        .lines()
        .filter(|line| !(line.starts_with("In file included from") && line.contains(WRAPPER)));
    let log = lines
        .map(without_absolute_paths)
        .collect::<Vec<_>>()
        .join("\n");
    Fault::Failed(format!("{main} does not compile:\n{log}{advice}"))
}
