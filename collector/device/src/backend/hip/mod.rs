//! The `hip` backend: hiprtc compiles an arm and the HIP runtime runs it. Both are loaded at run
//! time.

mod api;
mod compile;
mod error;
mod hiprtc;
mod library;
mod rocm;
mod runtime;
mod sysfs;
mod whole_program;

use kassay_bundle::{BackendName, Device, Kernel, Telemetry};
use kassay_verifier::code_object::{CodeKind, CodeObject};

pub use self::compile::{Compiled, compile, compiler};
pub use self::rocm::hipcc;
use self::runtime::Runtime;
use self::sysfs::Card;
use super::gpu::error::Explain;
use super::gpu::{Gpu, Loaded, LoadedKernel, Vendor};
use super::library::Platform;
use super::{Fault, Queue, Source};

pub type Hip = Gpu<Amd>;

/// The extensions of code that is loaded as it is.
pub(super) const READY: [&str; 2] = ["hsaco", "co"];

pub struct Amd {
    runtime: Runtime,
    card: Option<Card>,
}

impl Vendor for Amd {
    type Driver = Runtime;

    fn open(queue: Option<Queue>) -> Result<(Self, Device), Fault> {
        let runtime = Runtime::open(queue)?;
        let mut device = runtime
            .describe()
            .or_unavailable("reading the GPU's properties")?;
        let card = runtime.pci_address().ok().map(|address| Card::at(&address));
        if let Some(release) = card.as_ref().and_then(Card::driver_release) {
            device.driver = format!("amdgpu {release} ({})", device.driver);
        }
        Ok((Self { runtime, card }, device))
    }

    fn driver(&self) -> &Runtime {
        &self.runtime
    }

    fn load(&self, source: &Source, architecture: &str) -> Result<Loaded<Runtime>, Fault> {
        let main = &source.main;
        let (image, compiler, symbols) = if source.is_one_of(&READY) {
            (source.read_main()?, None, source.kernels_as_symbols())
        } else {
            let Compiled {
                code,
                compiler,
                symbols,
            } = compile(source, architecture)?;
            (code, Some(compiler), symbols)
        };
        // The runtime has no call that gives a kernel's parameters.
        let object = read_object(&image).map_err(|cause| {
            Fault::Failed(format!(
                "{main} cannot be loaded: {cause}. `hipcc --genco` makes a code object."
            ))
        })?;
        let module = self
            .runtime
            .load(&image)
            .or_fault(format_args!("loading {main} on {architecture}"))?;
        let find = |(name, symbol): (String, String)| {
            let Some(facts) = object.kernels.get(&symbol) else {
                let fix = "In a code object, declare the kernel `extern \"C\"` or give its mangled \
                     name.";
                return Err(Fault::Failed(format!(
                    "{main} has no kernel `{symbol}`. {fix}"
                )));
            };
            let function = module
                .function(&symbol)
                .or_fault(format_args!("finding kernel `{symbol}`"))?;
            let record = Kernel {
                symbol,
                parameter_sizes: facts.parameter_sizes.clone(),
            };
            Ok((name, LoadedKernel { function, record }))
        };
        Ok(Loaded {
            image,
            compiler,
            kernels: symbols
                .into_iter()
                .map(find)
                .collect::<Result<_, Fault>>()?,
        })
    }

    fn platform(&self, architecture: &str) -> Platform {
        let tools = rocm::Tools {
            architecture: architecture.into(),
        };
        Platform {
            backend: BackendName::Hip,
            stream: self.runtime.raw_stream(),
            gpu: Some(Box::new(tools)),
        }
    }

    fn telemetry(&self) -> Option<Telemetry> {
        self.card.as_ref()?.read()
    }
}

fn read_object(image: &[u8]) -> Result<CodeObject, String> {
    let object = CodeObject::read(image)?;
    if object.kind == CodeKind::AmdGpu {
        Ok(object)
    } else {
        Err(format!("it is for {}", object.architecture))
    }
}

/// `gfx942` from `gfx942:sramecc+:xnack-`. Code that is compiled for it runs whatever those
/// features are set to.
fn without_features(target: &str) -> &str {
    target
        .split_once(':')
        .map_or(target, |(architecture, _)| architecture)
}
