//! One run of one arm, in a process that a profiler starts. The profiler stands between the
//! collector and that process, so the request travels in a file.

use std::ffi::OsString;
use std::path::Path;
use std::{fs, io};

use anyhow::Context;
use kassay_bundle::spec::{Case, CheckedSpec, DEFAULT_FILL, Role, Spec};
use kassay_bundle::{BackendName, CaseSeeds, RunKind};
use serde::{Deserialize, Serialize};

use super::SUBCOMMAND;
use super::buffers::Buffers;
use super::program::Program;
use super::timing_buffers::TimingBuffers;
use crate::backend::{self, Opening, Source, cuda};

#[derive(Serialize, Deserialize)]
pub struct ProfiledRun {
    pub spec: Spec,
    pub case: Case,
    pub role: Role,
    pub source: Source,
    pub case_seeds: CaseSeeds,
}

impl ProfiledRun {
    /// Leaves the request in `folder`, and gives the program and the arguments that carry it out.
    pub fn command_line(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        let request = folder.join("request");
        fs::write(
            &request,
            rmp_serde::to_vec_named(self).map_err(io::Error::other)?,
        )?;
        let (program, script) = crate::own_command::parts()?;
        Ok([program]
            .into_iter()
            .chain(script)
            .chain([SUBCOMMAND.into(), request])
            .map(OsString::from)
            .collect())
    }

    /// The profiler is on for one launch of the arm, and for none of the kernels that fill its
    /// buffers.
    pub fn carry_out(request: &Path) -> anyhow::Result<()> {
        let Self {
            spec,
            case,
            role,
            source,
            case_seeds,
        } = rmp_serde::from_slice(&fs::read(request)?)?;
        let (kind, cache) = (
            spec.arms
                .get(&role)
                .context("the spec has no such arm")?
                .kind,
            spec.timing.cache,
        );
        let checked_spec = CheckedSpec::new(Spec {
            cases: vec![case.clone()],
            ..spec
        })?;
        let instance = checked_spec.problem(&case, DEFAULT_FILL)?.instance;
        let mut backend = backend::open(Opening::for_spec(BackendName::Cuda, checked_spec.spec()))?;
        let (program, _) = Program::build(&mut *backend, kind, &source)?;
        let mut timing_buffers = TimingBuffers::new(
            backend
                .timed()?
                .context("the backend cannot fill buffers")?,
            &instance,
            [].into(),
        )?;
        let buffers = Buffers::allocate(
            timing_buffers.device,
            &program,
            checked_spec.plan(&case, role)?,
        )?;
        // A first launch may load code, or try several kernels to choose one.
        for (sample, is_profiled) in [(0, false), (1, true)] {
            timing_buffers.prepare_sample(
                &buffers,
                case_seeds.timing_seed(RunKind::Timed(sample)),
                cache,
            )?;
            if is_profiled {
                cuda::set_profiling(true)?;
            }
            buffers.launch(timing_buffers.device)?;
            timing_buffers.device.synchronize()?;
        }
        cuda::set_profiling(false)?;
        Ok(buffers.free(timing_buffers.device)?)
    }
}
