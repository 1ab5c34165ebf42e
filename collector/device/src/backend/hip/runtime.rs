//! Owned handles over the HIP runtime's calls.
#![allow(unsafe_code)]

use std::convert::Infallible;
use std::ffi::{CStr, CString, c_char, c_uint, c_void};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{mem, ptr};

use kassay_bundle::Device;

use super::api::{self, DeviceProperties, Handle};
use super::error::Error;
use super::{library, without_features};
use crate::backend::gpu::error::Explain;
use crate::backend::gpu::{Driver, Limits, Word, argument_pointers};
use crate::backend::{Fault, Launch, Queue};

/// The Infinity Cache behind the L2, which the runtime does not report: the most MiB that a card of
/// each kind has.
const INFINITY_CACHES: [(&str, u64); 12] = [
    ("gfx942", 256),
    ("gfx950", 256),
    ("gfx1030", 128),
    ("gfx1031", 96),
    ("gfx1032", 32),
    ("gfx1034", 16),
    ("gfx1100", 96),
    ("gfx1101", 64),
    ("gfx1102", 32),
    ("gfx1151", 32),
    ("gfx1200", 32),
    ("gfx1201", 64),
];

/// A device and one stream.
pub struct Runtime {
    device: i32,
    stream: Handle,
    is_borrowed: bool,
    properties: Box<DeviceProperties>,
}

/// Loaded code. It is never unloaded, so its functions last as long as the process.
pub struct Module(Handle);

pub struct Function(Handle);

pub struct Event(Handle);

/// The value of an HSA signal: the one kind of memory that HIP documents a stream as able to wait
/// for. It lies in host memory, at one address for the host and the device.
pub struct Signal(*mut c_void);

// SAFETY: any thread may store to the value, and it is only ever accessed atomically.
unsafe impl Send for Signal {}

impl Runtime {
    pub fn open(queue: Option<Queue>) -> Result<Self, Fault> {
        let device = queue.map_or(0, |queue| queue.device);
        if queue.is_some_and(|queue| queue.is_of_a_framework) {
            library::share()
        } else {
            library::load()
        }?;
        // SAFETY: the properties are numbers and arrays, and each call writes only its one result.
        unsafe {
            let (mut properties, mut stream) = (Box::new(mem::zeroed()), ptr::null_mut());
            api::hipInit(0).or_unavailable("starting the HIP runtime")?;
            api::hipSetDevice(device).or_unavailable("finding a GPU")?;
            api::hipGetDevicePropertiesR0600(&raw mut *properties, device)
                .or_unavailable("opening the GPU")?;
            match queue {
                Some(queue) => stream = ptr::with_exposed_provenance_mut(queue.stream),
                None => api::hipStreamCreateWithFlags(&mut stream, api::STREAM_NON_BLOCKING)
                    .or_unavailable("making a stream")?,
            }
            Ok(Self {
                device,
                stream,
                is_borrowed: queue.is_some(),
                properties,
            })
        }
    }

    /// For a library arm to queue its work on.
    pub fn raw_stream(&self) -> *mut c_void {
        self.stream.cast()
    }

    pub fn describe(&self) -> Result<Device, Error> {
        let mut version = 0;
        // SAFETY: the call writes one int.
        unsafe { api::hipRuntimeGetVersion(&mut version) }?;
        let architecture = without_features(&text(&self.properties.gcn_arch_name)).to_owned();
        Ok(Device {
            name: text(&self.properties.name),
            driver: format!(
                "HIP {}.{}.{}",
                version / 10_000_000,
                version / 100_000 % 100,
                version % 100_000
            ),
            memory_bytes: self.properties.total_global_mem as u64,
            processors: self.properties.multi_processor_count.cast_unsigned(),
            cache_bytes: last_cache_bytes(
                &architecture,
                self.properties.l2_cache_size.cast_unsigned(),
            ),
            architecture,
        })
    }

    /// This tells one machine's cards apart, so it must not reach a bundle.
    pub fn pci_address(&self) -> Result<String, Error> {
        let mut address = [0; 32];
        // SAFETY: the call writes at most that many bytes.
        unsafe {
            api::hipDeviceGetPCIBusId(address.as_mut_ptr(), address.len() as i32, self.device)
        }?;
        Ok(text(&address))
    }

    pub fn load(&self, image: &[u8]) -> Result<Module, Error> {
        // The runtime does not promise to copy the image.
        let (image, mut module) = (image.to_vec().leak(), ptr::null_mut());
        // SAFETY: the image is never freed. The call takes no length, so a damaged one can crash
        // this worker process.
        unsafe { api::hipModuleLoadData(&mut module, image.as_ptr().cast()) }
            .map(|()| Module(module))
    }
}

fn text(characters: &[c_char]) -> String {
    let bytes: Vec<u8> = characters
        .iter()
        .map(|character| character.to_ne_bytes()[0])
        .collect();
    CStr::from_bytes_until_nul(&bytes)
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn last_cache_bytes(architecture: &str, l2_bytes: u32) -> u64 {
    INFINITY_CACHES
        .iter()
        .find(|(name, _)| *name == architecture)
        .map_or(l2_bytes.into(), |(_, mib)| mib << 20)
}

fn pointer(address: u64) -> *mut c_void {
    ptr::with_exposed_provenance_mut(address as usize)
}

impl Driver for Runtime {
    type Error = Error;
    type Function = Function;
    type Event = Event;
    type Word = Signal;
    type Window = Infallible;

    const TIMER: &str = "HIP events";
    /// hip_runtime_api.h says "approximately 1 us".
    const DOCUMENTED_TICK_NS: u64 = 1000;
    const PROCESSORS: &str = "compute units";

    fn free_memory(&self) -> Result<u64, Error> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the call writes two sizes.
        unsafe { api::hipMemGetInfo(&mut free, &mut total) }.map(|()| free as u64)
    }

    fn allocate(&self, bytes: u64) -> Result<u64, Error> {
        let mut memory = ptr::null_mut();
        // SAFETY: the call writes one address.
        unsafe { api::hipMalloc(&mut memory, bytes as usize) }
            .map(|()| memory.expose_provenance() as u64)
    }

    fn free(&self, address: u64) -> Result<(), Error> {
        // SAFETY: the runtime refuses an address that it did not give out.
        unsafe { api::hipFree(pointer(address)) }
    }

    fn upload(&self, to: u64, bytes: &[u8]) -> Result<(), Error> {
        // SAFETY: `to` is device memory, and `bytes` stays borrowed until the stream is idle.
        unsafe {
            api::hipMemcpyHtoDAsync(pointer(to), bytes.as_ptr().cast(), bytes.len(), self.stream)?;
            api::hipStreamSynchronize(self.stream)
        }
    }

    fn download(&self, from: u64, into: &mut [u8]) -> Result<(), Error> {
        // SAFETY: `from` is device memory, and `into` stays borrowed until the stream is idle.
        unsafe {
            api::hipMemcpyDtoHAsync(
                into.as_mut_ptr().cast(),
                pointer(from),
                into.len(),
                self.stream,
            )?;
            api::hipStreamSynchronize(self.stream)
        }
    }

    fn zero(&self, at: u64, bytes: u64) -> Result<(), Error> {
        // SAFETY: the runtime checks the device range.
        unsafe { api::hipMemsetD8Async(pointer(at), 0, bytes as usize, self.stream) }
    }

    unsafe fn launch(
        &self,
        &mut Function(function): &mut Function,
        launch: &Launch,
    ) -> Result<(), Error> {
        let &Launch {
            grid: [gx, gy, gz],
            block: [bx, by, bz],
            shared_bytes: shared,
            ..
        } = launch;
        let mut arguments = argument_pointers(launch);
        let (stream, arguments, no_extra) = (self.stream, arguments.as_mut_ptr(), ptr::null_mut());
        // SAFETY: the runtime copies the arguments before it returns, and the caller vouches for
        // their sizes.
        unsafe {
            if launch.cooperative {
                api::hipModuleLaunchCooperativeKernel(
                    function, gx, gy, gz, bx, by, bz, shared, stream, arguments,
                )
            } else {
                api::hipModuleLaunchKernel(
                    function, gx, gy, gz, bx, by, bz, shared, stream, arguments, no_extra,
                )
            }
        }
    }

    fn limits(&self, function: &Function, block: [u32; 3]) -> Result<Limits, Error> {
        Ok(Limits {
            // A grid has fewer than 2^32 threads along each side.
            grid: block.map(|side| u32::MAX / side.max(1)),
            block: self.properties.max_threads_dim.map(i32::cast_unsigned),
            threads: function.attribute(api::FUNCTION_MAX_THREADS_PER_BLOCK)?,
            shared_bytes: self.properties.shared_mem_per_block as u32,
            static_shared_bytes: function.attribute(api::FUNCTION_SHARED_SIZE_BYTES)?,
            processors: self.properties.multi_processor_count.cast_unsigned(),
        })
    }

    fn resident_blocks(
        &self,
        function: &Function,
        threads: u32,
        shared_bytes: u32,
    ) -> Result<u32, Error> {
        let (mut blocks, threads, shared) = (0, threads.cast_signed(), shared_bytes as usize);
        // SAFETY: the function is loaded, and the call writes one int.
        unsafe {
            api::hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                function.0,
                threads,
                shared,
            )
        }?;
        Ok(blocks.cast_unsigned())
    }

    fn synchronize(&self) -> Result<(), Error> {
        // SAFETY: the call takes no arguments.
        unsafe { api::hipDeviceSynchronize() }
    }

    /// By default, recording an event writes back and invalidates the caches, which the timed
    /// interval would include.
    fn new_event(&self) -> Result<Event, Error> {
        let mut event = ptr::null_mut();
        // SAFETY: the call writes one handle.
        unsafe { api::hipEventCreateWithFlags(&mut event, api::EVENT_DISABLE_SYSTEM_FENCE) }
            .map(|()| Event(event))
    }

    fn record(&self, event: &Event) -> Result<(), Error> {
        // SAFETY: both handles are live.
        unsafe { api::hipEventRecord(event.0, self.stream) }
    }

    fn milliseconds_between(&self, start: &Event, stop: &Event) -> Result<f32, Error> {
        let mut milliseconds = 0.0;
        // SAFETY: both events are live, and the call writes one float.
        unsafe { api::hipEventElapsedTime(&mut milliseconds, start.0, stop.0) }
            .map(|()| milliseconds)
    }

    fn new_word(&self) -> Result<Signal, Error> {
        let (mut can_wait, mut value) = (0, ptr::null_mut());
        let attribute = api::DEVICE_CAN_USE_STREAM_WAIT_VALUE;
        // SAFETY: each call writes its one result. A signal always has 8 bytes.
        unsafe {
            api::hipDeviceGetAttribute(&mut can_wait, attribute, self.device)?;
            if can_wait == 0 {
                return Err(Error::NOT_SUPPORTED);
            }
            api::hipExtMallocWithFlags(&mut value, size_of::<u64>(), api::MALLOC_SIGNAL_MEMORY)?;
        }
        let signal = Signal(value);
        signal.store(0);
        Ok(signal)
    }

    fn wait_for_word(&self, address: u64, value: u32) -> Result<(), Error> {
        let (at_least, every_bit) = (api::STREAM_WAIT_VALUE_GTE, u32::MAX);
        // SAFETY: the runtime checks the address.
        unsafe {
            api::hipStreamWaitValue32(self.stream, pointer(address), value, at_least, every_bit)
        }
    }

    fn reset_persisting_lines(&self) -> Result<(), Error> {
        Err(Error::NOT_SUPPORTED)
    }

    fn persisting_limit(&self) -> Result<u64, Error> {
        Err(Error::NOT_SUPPORTED)
    }

    fn set_persisting_limit(&self, _bytes: u64) -> Result<(), Error> {
        Err(Error::NOT_SUPPORTED)
    }

    fn take_window(&self) -> Result<Option<Infallible>, Error> {
        Ok(None)
    }

    fn set_window(&self, window: Infallible) -> Result<(), Error> {
        match window {}
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if !self.is_borrowed {
            // SAFETY: the stream was made once, in `open`.
            let _ = unsafe { api::hipStreamDestroy(self.stream) };
        }
    }
}

impl Module {
    pub fn function(&self, symbol: &str) -> Result<Function, Error> {
        let symbol = CString::new(symbol).map_err(|_| Error::Status(api::NOT_FOUND))?;
        let mut function = ptr::null_mut();
        // SAFETY: the module is never unloaded, and the call writes one handle.
        unsafe { api::hipModuleGetFunction(&mut function, self.0, symbol.as_ptr()) }
            .map(|()| Function(function))
    }
}

impl Function {
    fn attribute(&self, attribute: c_uint) -> Result<u32, Error> {
        let mut value = 0;
        // SAFETY: the function is loaded, and the call writes one int.
        unsafe { api::hipFuncGetAttribute(&mut value, attribute, self.0) }
            .map(|()| value.cast_unsigned())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: it was made once, and the runtime keeps an event that is still queued.
        let _ = unsafe { api::hipEventDestroy(self.0) };
    }
}

impl Word for Signal {
    fn device_address(&self) -> u64 {
        self.0.expose_provenance() as u64
    }

    fn store(&self, value: u32) {
        // SAFETY: a signal's value is an aligned 64-bit word, and this one lives as long as `self`.
        unsafe { AtomicU64::from_ptr(self.0.cast()) }.store(value.into(), Ordering::SeqCst);
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        // SAFETY: it was allocated once, and `hipFree` first waits for any stream that has yet to
        // read it.
        let _ = unsafe { api::hipFree(self.0) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_to_flush_is_the_infinity_cache_where_there_is_one() {
        assert_eq!(last_cache_bytes("gfx942", 4 << 20), 256 << 20);
        assert_eq!(last_cache_bytes("gfx1151", 2 << 20), 32 << 20);
        assert_eq!(last_cache_bytes("gfx90a", 8 << 20), 8 << 20);
    }
}
