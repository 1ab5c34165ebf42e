//! Loaded code. NVIDIA's runs on the PTX machine, and AMD's as a twin that was built for the emulator.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use kassay_emulator::{Error, Program, Schedule};
use kassay_ptx::{Buffer, FindingKind, Module, Settings, Variable};
use object::{Object, ObjectSection};

use crate::device::{LIMITS, Shape};
use crate::memory::Heap;
use crate::status::{Result, Status};

/// What a run-time compiler made in this process: each image, and whether it is for the device's architecture.
static COMPILED: Mutex<Vec<(Vec<u8>, bool, Twin)>> = Mutex::new(Vec::new());

/// What runs in the place of machine code.
#[derive(Clone)]
pub enum Twin {
    Ptx(String),
    /// With the C++ name and the static shared memory of each symbol.
    Emulated(
        Arc<std::result::Result<Program, Error>>,
        BTreeMap<String, (String, u32)>,
    ),
}

pub enum Code {
    Ptx(Module, Mutex<Vec<Variable>>),
    Emulated(
        Arc<std::result::Result<Program, Error>>,
        BTreeMap<String, (String, u32)>,
    ),
}

pub struct Kernel {
    code: Arc<Code>,
    /// Absent on the emulator, which knows it by its name.
    decoded: Option<kassay_ptx::Kernel>,
    pub name: String,
    pub static_shared: u32,
    pub most_threads: u32,
    pub parameter_sizes: Vec<u32>,
}

pub fn remember(image: Vec<u8>, fits_device: bool, twin: Twin) {
    COMPILED.lock().unwrap().push((image, fits_device, twin));
}

impl Code {
    /// The latest code whose image `matches`.
    pub fn recall(matches: impl Fn(&[u8]) -> bool) -> Option<Result<Self>> {
        let (_, fits_device, twin) = COMPILED
            .lock()
            .unwrap()
            .iter()
            .rfind(|it| matches(&it.0))?
            .clone();
        Some(match twin {
            _ if !fits_device => Err(Status::NO_BINARY_FOR_GPU),
            Twin::Ptx(text) => Self::of_ptx(&text).map_err(Status::from),
            Twin::Emulated(program, kernels) => emulated(&program)
                .map(drop)
                .map(|()| Self::Emulated(program, kernels)),
        })
    }

    pub fn of_ptx(text: &str) -> std::result::Result<Self, kassay_ptx::Error> {
        Module::parse(text).map(|module| {
            let variables = module.variables().into();
            Self::Ptx(module, variables)
        })
    }

    /// A cubin with line tables holds its PTX, with a NUL after each line.
    pub fn of_cubin(image: &[u8]) -> Result<Self> {
        let text = || {
            Some(
                String::from_utf8_lossy(
                    object::File::parse(image)
                        .ok()?
                        .section_by_name(".nv_debug_ptx_txt")?
                        .data()
                        .ok()?,
                )
                .replace('\0', "\n"),
            )
        };
        Ok(Self::of_ptx(&text().ok_or(Status::INVALID_IMAGE)?)?)
    }

    pub fn kernel(self: &Arc<Self>, symbol: &str) -> Result<Kernel> {
        let code = self.clone();
        match &**self {
            Self::Ptx(module, _) => {
                let kernel = module.kernel(symbol).map_err(|_| Status::NOT_FOUND)?;
                let (static_shared, most_threads, parameter_sizes) = (
                    kernel.static_shared_bytes(),
                    kernel.most_threads(),
                    kernel.parameter_sizes(),
                );
                Ok(Kernel {
                    code,
                    decoded: Some(kernel),
                    name: symbol.into(),
                    static_shared,
                    most_threads,
                    parameter_sizes,
                })
            }
            Self::Emulated(program, kernels) => {
                let (name, static_shared) = kernels.get(symbol).ok_or(Status::NOT_FOUND)?.clone();
                let parameter_sizes = emulated(program)?.parameter_sizes(&name)?.to_vec();
                Ok(Kernel {
                    code,
                    decoded: None,
                    name,
                    static_shared,
                    most_threads: kassay_ptx::Device::BLOCK_THREADS,
                    parameter_sizes,
                })
            }
        }
    }
}

/// The real compiler took the source, so whatever the emulator has against it is the stand-in's own limit.
fn emulated(program: &std::result::Result<Program, Error>) -> Result<&Program> {
    program
        .as_ref()
        .map_err(|error| Error::Unavailable(error.to_string()).into())
}

impl Kernel {
    pub fn run(
        &self,
        Shape {
            grid,
            block,
            shared_bytes,
            cooperative,
        }: Shape,
        arguments: &[Vec<u8>],
        heap: &mut Heap,
    ) -> Result {
        match (&*self.code, &self.decoded) {
            (Code::Ptx(_, variables), Some(kernel)) => {
                let mut variables = variables.lock().unwrap();
                let memory = heap.allocations().chain(
                    variables
                        .iter_mut()
                        .map(|it| (it.address, &mut it.bytes[..])),
                );
                let buffer = |(address, bytes)| Buffer {
                    name: "device memory",
                    address,
                    bytes,
                    element_bytes: 1,
                    unwritten: None,
                    is_output: false,
                };
                let launch = kassay_ptx::Launch {
                    grid,
                    block,
                    shared_bytes,
                    cooperative,
                    arguments,
                };
                let outcome = kernel.launch(
                    &launch,
                    &mut Vec::from_iter(memory.map(buffer)),
                    &Settings::new(LIMITS),
                );
                eprint!("{}", outcome.printed);
                // Of all that the machine finds, a GPU stops only for an address that is not mapped.
                match outcome
                    .findings
                    .iter()
                    .any(|it| it.kind == FindingKind::Bounds)
                {
                    true => Err(Status::ILLEGAL_ADDRESS),
                    false => outcome.error.map_or(Ok(()), |error| Err(error.into())),
                }
            }
            (Code::Emulated(program, _), _) => {
                let launch = kassay_emulator::Launch {
                    kernel: &self.name,
                    grid,
                    block,
                    shared_bytes,
                    cooperative,
                    arguments,
                };
                // A GPU does not clear shared memory either.
                Ok(emulated(program)?.launch(
                    &launch,
                    Schedule {
                        reversed: false,
                        poison_shared: true,
                    },
                )?)
            }
            (Code::Ptx(..), None) => Err(Status::INVALID_HANDLE),
        }
    }
}
