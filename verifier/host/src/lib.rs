//! Runs `verifier.wasm` under wasmtime, with no imports and a cap on its memory.

mod cache;
mod instance;

use std::collections::BTreeMap;

use wasmtime::{Config, Engine, Module};

use crate::cache::Cache;
pub use crate::cache::CacheKey;
use crate::instance::{ABI_VERSION, Instance};

const MIB: usize = 1 << 20;

/// Above what the verifier's own limits let its inputs ask for together, so that only a fault in
/// them reaches it. Two bundles of a comparison take up to 1.6 GiB, and the expected values of one
/// case 1.5 GiB with their records.
const MEMORY_CAP: usize = 4000 * MIB;

/// Why a run gave no JSON.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The verifier cannot read the inputs; the text gives the cause and the fix.
    #[error("{0}")]
    Refused(String),
    #[error(
        "The verifier needs more than its {} MiB of memory for this input. \
         If you trust the file, use `--engine native`, which has no cap.",
        cap / MIB
    )]
    OutOfMemory { cap: usize },
    #[error(
        "The verifier stopped with no result ({0}). This is a fault in kassay: please report \
         it with the input."
    )]
    Trap(String),
    #[error(
        "The module has interface version {0}, and this host drives version {ABI_VERSION}. Use \
         a matching kassay."
    )]
    Version(u32),
    #[error(
        "wasmtime cannot load the verifier ({0}). `--engine native` runs the same checks \
         without it."
    )]
    Load(String),
}

impl Error {
    fn load(cause: wasmtime::Error) -> Self {
        Self::Load(format!("{cause:#}"))
    }
}

/// A compiled verifier. Each run gets a fresh instance, so one value can serve many threads.
pub struct Verifier {
    module: Module,
    memory_cap: usize,
}

impl Verifier {
    /// Compiles `wasm`, or takes the compiled copy that an earlier call left in the cache.
    /// `before_compiling` is told whether the result will be kept.
    ///
    /// A cache that is damaged, unwritable or open to other users only costs the time to compile.
    pub fn load(
        wasm: &[u8],
        key: Option<CacheKey>,
        before_compiling: impl FnOnce(bool),
    ) -> Result<Self, Error> {
        let mut config = Config::new();
        // Relaxed SIMD gives different bits on different processors.
        config.wasm_relaxed_simd(false);
        // No backtrace is shown, and the tables for one are a sixth of what each run would load.
        config.generate_address_map(false).native_unwind_info(false);
        let engine = Engine::new(&config).map_err(Error::load)?;
        let cache = key.and_then(|key| Cache::open(key, &engine));
        let module = match cache.as_ref().and_then(Cache::read) {
            Some(module) => module,
            None => {
                before_compiling(cache.is_some());
                let module = Module::from_binary(&engine, wasm).map_err(Error::load)?;
                if let Some(cache) = cache {
                    cache.write(&module).ok();
                }
                module
            }
        };
        Ok(Self {
            module,
            memory_cap: MEMORY_CAP,
        })
    }

    /// Replaces the cap of 4,000 MiB on the module's memory.
    pub fn with_memory_cap(self, bytes: usize) -> Self {
        Self {
            memory_cap: bytes,
            ..self
        }
    }

    /// Runs one job to its end and returns its JSON. `progress` gets the work done and the total
    /// after each step.
    pub fn run(
        &self,
        inputs: &BTreeMap<String, Vec<u8>>,
        progress: &mut dyn FnMut(u32, u32),
    ) -> Result<String, Error> {
        Instance::new(&self.module, self.memory_cap)?.run(inputs, progress)
    }
}
