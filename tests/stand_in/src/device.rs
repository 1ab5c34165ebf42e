//! The device: its streams and events, loaded kernels and their limits.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::code::{Code, Kernel};
use crate::memory::Heap;
use crate::status::{Result, Status};
use crate::streams::{Stamp, Step, Streams, Work};

/// An H100's limits for each SM, on few enough SMs that a full cooperative grid is quick to
/// emulate.
pub const PROCESSORS: u32 = 4;
pub const LIMITS: kassay_ptx::Device = kassay_ptx::Device {
    processors: PROCESSORS,
    ..kassay_ptx::Device::SM_90
};
pub const BLOCK_THREADS: u32 = 1024;
pub const BLOCK_SHARED: u32 = 227 << 10;
const BLOCK_SHARED_UNASKED: u32 = 48 << 10;
const PROCESSOR_THREADS: u32 = 2048;
const PROCESSOR_BLOCKS: u32 = 32;

/// Streams, events, modules and functions are numbers that are never used twice. Stream 0 is the
/// default stream.
pub type Handle = usize;

pub struct Device {
    pub heap: Heap,
    streams: Streams,
    /// Each with its latest recording.
    events: BTreeMap<Handle, Option<Stamp>>,
    modules: BTreeMap<Handle, Arc<Code>>,
    functions: BTreeMap<Handle, Function>,
    last_handle: Handle,
    fault: Option<Status>,
}

pub struct Function {
    pub kernel: Arc<Kernel>,
    pub dynamic_shared: u32,
}

/// The shape of a launch.
#[derive(Clone, Copy)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub cooperative: bool,
}

impl Device {
    pub fn new() -> Self {
        let mut streams = Streams::default();
        streams.create(0);
        Self {
            heap: Heap::default(),
            streams,
            events: BTreeMap::new(),
            modules: BTreeMap::new(),
            functions: BTreeMap::new(),
            last_handle: 0,
            fault: None,
        }
    }

    /// After a kernel has faulted, every call gives that fault.
    pub fn health(&self) -> Result {
        self.fault.map_or(Ok(()), Err)
    }

    fn new_handle(&mut self) -> Handle {
        self.last_handle += 1;
        self.last_handle
    }

    pub fn create_stream(&mut self) -> Handle {
        let handle = self.new_handle();
        self.streams.create(handle);
        handle
    }

    pub fn destroy_stream(&mut self, stream: Handle) -> Result {
        self.streams.destroy(stream)
    }

    /// For calls that may run queued work, whose fault stays.
    fn run(&mut self, call: impl FnOnce(&mut Streams, &mut Heap) -> Result) -> Result {
        self.fault = call(&mut self.streams, &mut self.heap).err();
        self.health()
    }

    pub fn queue(&mut self, stream: Handle, step: Step) -> Result {
        self.streams.check(stream)?;
        self.run(|streams, heap| streams.queue(stream, step, heap))
    }

    /// Queues `work` on a range of memory, which must be live now as well as then.
    pub fn queue_on_range(
        &mut self,
        stream: Handle,
        address: u64,
        bytes: usize,
        work: impl FnOnce(&mut [u8]) + Send + 'static,
    ) -> Result {
        self.heap.range(address, bytes)?;
        self.queue(
            stream,
            Step::Run(Box::new(move |heap| heap.range(address, bytes).map(work))),
        )
    }

    pub fn queue_copy(&mut self, stream: Handle, from: u64, to: u64, bytes: usize) -> Result {
        self.heap.range(from, bytes)?;
        self.heap.range(to, bytes)?;
        let copy = move |heap: &mut Heap| {
            let staged = heap.range(from, bytes)?.to_vec();
            heap.range(to, bytes)
                .map(|range| range.copy_from_slice(&staged))
        };
        self.queue(stream, Step::Run(Box::new(copy)))
    }

    pub fn finish(&mut self, stream: Handle) -> Result {
        self.streams.check(stream)?;
        self.run(|streams, heap| streams.finish(stream, heap))
    }

    pub fn finish_all(&mut self) -> Result {
        self.run(Streams::finish_all)
    }

    pub fn create_event(&mut self) -> Handle {
        let handle = self.new_handle();
        self.events.insert(handle, None);
        handle
    }

    pub fn destroy_event(&mut self, event: Handle) -> Result {
        self.events
            .remove(&event)
            .map(drop)
            .ok_or(Status::INVALID_HANDLE)
    }

    pub fn record(&mut self, event: Handle, stream: Handle) -> Result {
        let stamp = self
            .events
            .get_mut(&event)
            .ok_or(Status::INVALID_HANDLE)?
            .insert(Stamp::default())
            .clone();
        self.queue(stream, Step::Record(stamp))
    }

    /// `None` for an event that was never recorded.
    pub fn stamp(&self, event: Handle) -> Result<Option<Stamp>> {
        self.events
            .get(&event)
            .cloned()
            .ok_or(Status::INVALID_HANDLE)
    }

    pub fn reach(&mut self, stamp: &Stamp) -> Result {
        self.run(|streams, heap| streams.reach(stamp, heap))
    }

    pub fn load(&mut self, code: Code) -> Handle {
        let handle = self.new_handle();
        self.modules.insert(handle, code.into());
        handle
    }

    pub fn find_function(&mut self, module: Handle, symbol: &str) -> Result<Handle> {
        let code = self
            .modules
            .get(&module)
            .ok_or(Status::INVALID_HANDLE)?
            .clone();
        let kernel = Arc::new(code.kernel(symbol)?);
        let dynamic_shared = BLOCK_SHARED_UNASKED.saturating_sub(kernel.static_shared);
        let handle = self.new_handle();
        self.functions.insert(
            handle,
            Function {
                kernel,
                dynamic_shared,
            },
        );
        Ok(handle)
    }

    pub fn function(&mut self, function: Handle) -> Result<&mut Function> {
        self.functions
            .get_mut(&function)
            .ok_or(Status::INVALID_HANDLE)
    }
}

impl Function {
    pub fn allow_dynamic_shared(&mut self, bytes: u32) -> Result {
        if bytes > BLOCK_SHARED - self.kernel.static_shared {
            return Err(Status::INVALID_VALUE);
        }
        self.dynamic_shared = bytes;
        Ok(())
    }

    /// How many such blocks one SM holds at once.
    pub fn resident_blocks(&self, threads: u32, shared_bytes: u32) -> u32 {
        if !(1..=self.kernel.most_threads).contains(&threads) || shared_bytes > self.dynamic_shared
        {
            return 0;
        }
        let by_shared = BLOCK_SHARED / (self.kernel.static_shared + shared_bytes).max(1);
        PROCESSOR_BLOCKS
            .min(PROCESSOR_THREADS / threads)
            .min(by_shared)
    }

    /// Refuses at once what a driver would, and leaves the running for later.
    pub fn launch(&self, shape: Shape, arguments: Vec<Vec<u8>>) -> Result<Work> {
        let Shape {
            grid,
            block,
            shared_bytes,
            cooperative,
        } = shape;
        let [blocks, threads] =
            [grid, block].map(|sides| sides.into_iter().fold(1, u32::saturating_mul));
        let resident = self.resident_blocks(threads, shared_bytes);
        if resident == 0
            || blocks == 0
            || grid[0] > i32::MAX as u32
            || grid[1].max(grid[2]) > 65_535
            || block[2] > 64
        {
            return Err(Status::INVALID_VALUE);
        }
        if cooperative && blocks > resident * PROCESSORS {
            return Err(Status::COOPERATIVE_LAUNCH_TOO_LARGE);
        }
        let kernel = self.kernel.clone();
        Ok(Box::new(move |heap| kernel.run(shape, &arguments, heap)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_waits_for_its_own_stream() {
        let mut device = Device::new();
        let (stream, address) = (device.create_stream(), device.heap.allocate(1).unwrap());
        device
            .queue_on_range(stream, address, 1, |bytes| bytes.fill(7))
            .unwrap();
        device.finish(0).unwrap();
        assert_ne!(device.heap.range(address, 1).unwrap(), [7]);
        device.finish(stream).unwrap();
        assert_eq!(device.heap.range(address, 1).unwrap(), [7]);
    }

    #[test]
    fn shared_memory_past_48_kb_must_be_asked_for() {
        let code = Arc::new(Code::of_ptx(".version 8.0 .entry k() { ret; }").unwrap());
        let mut function = Function {
            kernel: code.kernel("k").unwrap().into(),
            dynamic_shared: BLOCK_SHARED_UNASKED,
        };
        let shape = Shape {
            grid: [1; 3],
            block: [1; 3],
            shared_bytes: BLOCK_SHARED_UNASKED + 1,
            cooperative: false,
        };
        assert_eq!(
            function.launch(shape, Vec::new()).err(),
            Some(Status::INVALID_VALUE)
        );
        function.allow_dynamic_shared(shape.shared_bytes).unwrap();
        assert!(function.launch(shape, Vec::new()).is_ok());
    }
}
