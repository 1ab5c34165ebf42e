//! A backend that counts each call that passes through it, so that a bundle tells what was done,
//! not what was planned.

use kassay_bundle::spec::Plan;
use kassay_bundle::{Calls, Device, Lane};

use super::{Address, Backend, Built, Fault, Launch, ProgramId, Source, TimedBackend};

#[derive(Debug, Clone)]
pub enum Call {
    Upload(Address, u64),
    Download(Address, u64),
    Launch(Launch),
}

pub struct Recording<'a> {
    backend: &'a mut dyn Backend,
    pub counts: Calls,
    pub log: Option<Vec<Call>>,
}

impl<'a> Recording<'a> {
    /// Cheap enough for the timed region.
    pub fn counting(backend: &'a mut dyn Backend) -> Self {
        Self {
            backend,
            counts: Calls::default(),
            log: None,
        }
    }

    pub fn logging(backend: &'a mut dyn Backend) -> Self {
        Self {
            log: Some(Vec::new()),
            ..Self::counting(backend)
        }
    }

    fn note(&mut self, call: impl FnOnce() -> Call) {
        if let Some(log) = &mut self.log {
            log.push(call());
        }
    }
}

impl Backend for Recording<'_> {
    fn device(&self) -> Device {
        self.backend.device()
    }

    fn build(&mut self, source: &Source) -> Result<Built, Fault> {
        self.backend.build(source)
    }

    fn platform(&self) -> Result<super::library::Platform, Fault> {
        self.backend.platform()
    }

    fn free_memory(&self) -> Result<u64, Fault> {
        self.backend.free_memory()
    }

    fn switch_to(&mut self, lane: Lane) -> Result<(), Fault> {
        self.backend.switch_to(lane)
    }

    fn allocate(&mut self, bytes: u64) -> Result<Address, Fault> {
        self.counts.allocations += 1;
        self.backend.allocate(bytes)
    }

    fn free(&mut self, allocation: Address) -> Result<(), Fault> {
        self.backend.free(allocation)
    }

    fn upload(&mut self, to: Address, bytes: &[u8]) -> Result<(), Fault> {
        self.counts.uploads += 1;
        self.note(|| Call::Upload(to, bytes.len() as u64));
        self.backend.upload(to, bytes)
    }

    fn download(&mut self, from: Address, into: &mut [u8]) -> Result<(), Fault> {
        self.counts.syncs += 1;
        self.note(|| Call::Download(from, into.len() as u64));
        self.backend.download(from, into)
    }

    fn zero(&mut self, at: Address, bytes: u64) -> Result<(), Fault> {
        self.backend.zero(at, bytes)
    }

    fn launch(&mut self, program: ProgramId, launch: &Launch) -> Result<(), Fault> {
        self.counts.launches += 1;
        self.note(|| Call::Launch(launch.clone()));
        self.backend.launch(program, launch)
    }

    fn synchronize(&mut self) -> Result<(), Fault> {
        self.counts.syncs += 1;
        self.backend.synchronize()
    }

    fn watch(&mut self, plan: &Plan, starts: &[Address]) {
        self.backend.watch(plan, starts);
    }

    fn timed(&mut self) -> Result<Option<&mut dyn TimedBackend>, Fault> {
        self.backend.timed()
    }
}
