//! The options that every command which runs arms shares.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueEnum};
use kassay_base::wording::printable;
use kassay_bundle::{self as bundle, BackendName, paths};
use kassay_device::backend::ptx::Architecture;

use super::progress;
use crate::bundle_file;
use crate::collect::{Options, collect};
use crate::output::Output;
use crate::spec::{self, LoadedSpec};

#[derive(Clone, Args)]
pub struct RunArgs {
    #[command(flatten)]
    backend_args: BackendArgs,
    /// What the inputs are drawn from [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// A reviewer's challenge, mixed into every seed
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true
    )]
    pub nonce: String,
    /// Leave the sources and code objects out of the bundle
    #[arg(long)]
    pub withhold_source: bool,
    /// Also run each arm under Nsight Compute, and record its counters and the advice that follows
    #[arg(long)]
    pub profile: bool,
}

/// Where arms run, and for how long.
#[derive(Clone, Args)]
pub struct BackendArgs {
    /// Where the kernels run
    #[arg(long, value_enum, default_value = "auto")]
    backend: BackendChoice,
    /// The GPU that the ptx backend stands for: sm_80 or sm_90 [default: the spec's `arch`, or else sm_80]
    #[arg(long, value_name = "sm_NN")]
    arch: Option<Architecture>,
    /// How long one run of an arm may take before it counts as hung
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = clap::value_parser!(u32).range(1..))]
    time_limit: u32,
}

#[derive(Clone, Copy, ValueEnum)]
enum BackendChoice {
    /// The spec's `backend`, or else a GPU if there is one, and otherwise ptx or cpu
    Auto,
    /// An NVIDIA GPU
    Cuda,
    /// An AMD GPU
    Hip,
    /// CUDA as NVIDIA's compiler makes it, emulated: correctness, and every memory access
    Ptx,
    /// CUDA or HIP through the C++ compiler, emulated: correctness only
    Cpu,
    /// Library arms on this processor, with real timings
    Host,
}

impl RunArgs {
    /// With the choice of backend left to the spec.
    pub fn on_auto(&self) -> Self {
        Self {
            backend_args: BackendArgs {
                backend: BackendChoice::Auto,
                ..self.backend_args
            },
            ..self.clone()
        }
    }

    /// With this seed, unless the user named one.
    pub fn or_seed(&self, seed: Option<u64>) -> Self {
        Self {
            seed: self.seed.or(seed),
            ..self.clone()
        }
    }

    pub fn collect(&self, spec: &Path, output: &Path) -> Result<()> {
        let spec = spec::load(spec)?;
        let options = self.options(&spec, output)?;
        let output = Output::claim(output)?;
        let bundle = collect(&spec, &options, &progress::bar("collecting"))?;
        output.deliver(&self.shown(bundle)?)
    }

    pub fn options(&self, spec: &LoadedSpec, output: &Path) -> Result<Options> {
        // 53 bits, which every JSON reader keeps exactly.
        let seed = self
            .seed
            .map_or_else(|| getrandom::u64().map(|bits| bits >> 11), Ok)?;
        let profile = self.profile.then(|| output.with_extension(""));
        Ok(Options {
            profile,
            ..self.backend_args.options(spec, seed, self.nonce.clone())
        })
    }

    pub fn shown(&self, whole: Vec<u8>) -> Result<Vec<u8>> {
        if self.withhold_source {
            without_source(&whole)
        } else {
            Ok(whole)
        }
    }
}

/// The report cannot give a withheld message, so the author is told here.
fn without_source(whole: &[u8]) -> Result<Vec<u8>> {
    let mut files = bundle::unpack(whole)?.files;
    for (_, messages) in bundle_file::withhold(&mut files)
        .iter()
        .filter(|(path, _)| paths::is_of_a_part(path) && path.ends_with(paths::MESSAGES))
    {
        eprintln!("{}", printable(&String::from_utf8_lossy(messages)));
    }
    Ok(bundle::pack(&files)?)
}

impl BackendArgs {
    pub fn options(&self, spec: &LoadedSpec, seed: u64, nonce: String) -> Options {
        Options {
            backend: match self.backend {
                BackendChoice::Auto => spec.backend,
                BackendChoice::Cuda => Some(BackendName::Cuda),
                BackendChoice::Hip => Some(BackendName::Hip),
                BackendChoice::Ptx => Some(BackendName::Ptx),
                BackendChoice::Cpu => Some(BackendName::Cpu),
                BackendChoice::Host => Some(BackendName::Host),
            },
            architecture: self.arch.or(spec.architecture).unwrap_or_default(),
            seed,
            nonce,
            time_limit: Duration::from_secs(self.time_limit.into()),
            profile: None,
        }
    }
}
