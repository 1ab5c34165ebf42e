//! One run of one arm, in a process that a profiler starts. The profiler stands between the collector and that
//! process, so the request travels in a file.

use std::ffi::OsString;
use std::path::Path;
use std::{fs, io};

use anyhow::Context;
use kassay_verifier::bundle::{BackendName, Draws, RunKind};
use kassay_verifier::spec::{Case, DEFAULT_FILL, Problems, Role, Spec};
use serde::{Deserialize, Serialize};

use super::SUBCOMMAND;
use super::buffers::Buffers;
use super::program::Program;
use super::rig::Rig;
use crate::backend::{self, Source, cuda};

#[derive(Serialize, Deserialize)]
pub struct ProfiledRun {
    pub spec: Spec,
    pub case: Case,
    pub role: Role,
    pub source: Source,
    pub draws: Draws,
}

impl ProfiledRun {
    /// Leaves the request in `folder`, and gives the program and the arguments that carry it out.
    pub fn command_line(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        let request = folder.join("request");
        fs::write(&request, rmp_serde::to_vec_named(self).map_err(io::Error::other)?)?;
        let (program, script) = crate::own_command::parts()?;
        Ok([program].into_iter().chain(script).chain([SUBCOMMAND.into(), request]).map(OsString::from).collect())
    }

    /// The profiler is on for one launch of the arm, and for none of the kernels that fill its buffers.
    pub fn carry_out(request: &Path) -> anyhow::Result<()> {
        let Self { spec, case, role, source, draws } = rmp_serde::from_slice(&fs::read(request)?)?;
        let (kind, cache) = (spec.arms.get(&role).context("the spec has no such arm")?.kind, spec.timing.cache);
        let problems = Problems::new(Spec { cases: vec![case.clone()], ..spec })?;
        let instance = problems.problem(&case, DEFAULT_FILL)?.instance;
        let mut backend = backend::open(BackendName::Cuda)?;
        let (program, _) = Program::build(&mut *backend, kind, &source)?;
        let mut rig = Rig::new(backend.timed()?.context("the backend cannot fill buffers")?, &instance, [].into())?;
        let buffers = Buffers::allocate(rig.device, &program, problems.plan(&case, role)?)?;
        // A first launch may load code, or try several kernels to choose one.
        for (sample, is_profiled) in [(0, false), (1, true)] {
            rig.prepare_sample(&buffers, draws.timing_seed(RunKind::Timed(sample)), cache)?;
            if is_profiled {
                cuda::set_profiling(true)?;
            }
            buffers.launch(rig.device)?;
            rig.device.synchronize()?;
        }
        cuda::set_profiling(false)?;
        Ok(buffers.free(rig.device)?)
    }
}
