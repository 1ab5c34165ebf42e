//! What the `cuda` and `hip` backends have in common: all but the calls into a maker's libraries.

mod blocker;
mod driver;
pub(super) mod error;
pub(super) mod headers;
mod kernel;
mod persistence;
pub(super) mod places;
pub(super) mod rtc;
pub(super) mod sandbox;
mod timing;
mod whole_program;

use std::collections::BTreeMap;

use kassay_bundle::{Build, Compiler, Device, Kernel, Lane, Telemetry};

pub(super) use self::driver::{Driver, Limits, Word, argument_pointers};
use self::error::Explain;
pub(super) use self::kernel::LoadedKernel;
use self::persistence::Persistence;
use self::timing::Timing;
use super::library::Platform;
use super::{Address, Backend, Built, Fault, Launch, ProgramId, Queue, Source, TimedBackend};

/// One maker's driver, compiler and sensors.
pub trait Vendor: Sized {
    type Driver: Driver;

    /// Every fault is [`Fault::Unavailable`] and names the fix.
    fn open(queue: Option<Queue>) -> Result<(Self, Device), Fault>;

    fn driver(&self) -> &Self::Driver;

    /// Compiles an arm, unless it came ready, and loads it.
    fn load(&self, source: &Source, architecture: &str) -> Result<Loaded<Self::Driver>, Fault>;

    fn platform(&self, architecture: &str) -> Platform;

    fn telemetry(&self) -> Option<Telemetry>;
}

/// A code object on the device.
pub struct Loaded<D: Driver> {
    pub image: Vec<u8>,
    pub compiler: Option<Compiler>,
    /// One for each of [`Source::kernels`].
    pub kernels: BTreeMap<String, LoadedKernel<D>>,
}

/// The first visible device, with one stream of our own, or else a borrowed [`Queue`]. It stays on
/// the thread that opened it.
pub struct Gpu<V: Vendor> {
    /// Before `vendor`, so that it is dropped while the driver is open.
    timing: Option<Timing<V::Driver>>,
    persistence: Option<Persistence<V::Driver>>,
    vendor: V,
    device: Device,
    programs: Vec<BTreeMap<String, LoadedKernel<V::Driver>>>,
}

impl<V: Vendor> Gpu<V> {
    /// Every fault is [`Fault::Unavailable`] and names the fix.
    pub fn open() -> Result<Self, Fault> {
        Self::open_on(None)
    }

    pub fn open_on(queue: Option<Queue>) -> Result<Self, Fault> {
        let (vendor, device) = V::open(queue)?;
        let persistence = Persistence::probe(vendor.driver());
        Ok(Self {
            timing: None,
            persistence,
            vendor,
            device,
            programs: Vec::new(),
        })
    }

    fn driver(&self) -> &V::Driver {
        self.vendor.driver()
    }
}

impl<V: Vendor> Backend for Gpu<V> {
    fn device(&self) -> Device {
        self.device.clone()
    }

    fn build(&mut self, source: &Source) -> Result<Built, Fault> {
        let Loaded {
            image,
            compiler,
            kernels,
        } = self.vendor.load(source, &self.device.architecture)?;
        let records: BTreeMap<String, Kernel> = kernels
            .iter()
            .map(|(name, kernel)| (name.clone(), kernel.record.clone()))
            .collect();
        self.programs.push(kernels);
        let program = ProgramId(self.programs.len() - 1);
        Ok(Built {
            program,
            record: Build {
                compiler,
                kernels: records,
            },
            code: Some(image),
        })
    }

    fn platform(&self) -> Result<Platform, Fault> {
        Ok(self.vendor.platform(&self.device.architecture))
    }

    fn free_memory(&self) -> Result<u64, Fault> {
        self.driver()
            .free_memory()
            .or_unavailable("reading the GPU's free memory")
    }

    fn switch_to(&mut self, lane: Lane) -> Result<(), Fault> {
        let Some(persistence) = &mut self.persistence else {
            return Ok(());
        };
        persistence
            .switch_to(self.vendor.driver(), lane)
            .or_fault("changing to an arm's L2 settings")
    }

    fn allocate(&mut self, bytes: u64) -> Result<Address, Fault> {
        // The driver refuses an empty allocation.
        self.driver()
            .allocate(bytes.max(1))
            .map(Address)
            .or_fault(format_args!("allocating {bytes} bytes"))
    }

    fn free(&mut self, allocation: Address) -> Result<(), Fault> {
        self.synchronize()?;
        self.driver()
            .free(allocation.0)
            .or_fault("freeing device memory")
    }

    fn upload(&mut self, to: Address, bytes: &[u8]) -> Result<(), Fault> {
        self.driver()
            .upload(to.0, bytes)
            .or_fault("copying to the GPU")
    }

    fn download(&mut self, from: Address, into: &mut [u8]) -> Result<(), Fault> {
        self.driver()
            .download(from.0, into)
            .or_fault("copying from the GPU")
    }

    fn zero(&mut self, at: Address, bytes: u64) -> Result<(), Fault> {
        self.release_on_failure(
            self.driver()
                .zero(at.0, bytes)
                .or_fault("clearing device memory"),
        )
    }

    fn launch(&mut self, program: ProgramId, launch: &Launch) -> Result<(), Fault> {
        let kernel = self
            .programs
            .get_mut(program.0)
            .and_then(|kernels| kernels.get_mut(&launch.kernel));
        let kernel = kernel
            .ok_or_else(|| Fault::Failed(format!("kernel `{}` was not built", launch.kernel)));
        let queued = kernel.and_then(|kernel| kernel.launch(self.vendor.driver(), launch));
        self.release_on_failure(queued)
    }

    fn synchronize(&mut self) -> Result<(), Fault> {
        self.driver().synchronize().or_fault("running the kernels")
    }

    fn timed(&mut self) -> Result<Option<&mut dyn TimedBackend>, Fault> {
        if self.timing.is_none() {
            // No arm has a part in the set-up, so none is to blame.
            self.set_up_timing()
                .map_err(|fault| Fault::Unavailable(format!("getting ready to time: {fault}")))?;
        }
        Ok(Some(self))
    }
}
