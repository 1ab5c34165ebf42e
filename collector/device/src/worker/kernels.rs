//! A source arm's launches, and the host's calls between them, bound to one set of buffers.

use std::cell::RefCell;
use std::collections::BTreeMap;

use kassay_bundle::spec::{Argument, HostCall, Plan};

use crate::backend::{Address, Backend, Fault, Launch, ProgramId};

/// All that can be made ready is, since whatever a launch does here is inside the timed region.
pub struct Kernels {
    program: ProgramId,
    launches: Vec<(Launch, Vec<HostCall>)>,
    /// The address and the host's copy of each buffer that the arm downloads or uploads.
    copies: RefCell<BTreeMap<usize, (Address, Vec<u8>)>>,
    allocations: RefCell<Vec<Address>>,
}

impl Kernels {
    pub fn new(program: ProgramId, plan: &Plan, starts: &[Address]) -> Self {
        let bytes_of = |argument: &Argument| argument.bytes(|buffer| starts[buffer].0);
        let launches = plan.launches.iter().map(|planned| {
            let launch = Launch {
                kernel: planned.kernel.clone(),
                grid: planned.grid,
                block: planned.block,
                shared_bytes: planned.shared_bytes,
                cooperative: planned.cooperative,
                arguments: planned.arguments.iter().map(bytes_of).collect(),
            };
            (launch, planned.then.clone())
        });
        let mut copies = BTreeMap::new();
        for call in plan.launches.iter().flat_map(|launch| &launch.then) {
            if let HostCall::Download(buffer) | HostCall::Upload(buffer) = *call {
                copies.entry(buffer).or_insert_with(|| {
                    (starts[buffer], vec![0; plan.buffers[buffer].bytes as usize])
                });
            }
        }
        Self {
            program,
            launches: launches.collect(),
            copies: copies.into(),
            allocations: RefCell::default(),
        }
    }

    /// Queues one of the plan's launches, and makes the calls that follow it.
    pub fn launch(&self, backend: &mut dyn Backend, index: usize) -> Result<(), Fault> {
        let (launch, calls) = &self.launches[index];
        backend.launch(self.program, launch)?;
        let mut copies = self.copies.borrow_mut();
        calls.iter().try_for_each(|call| match *call {
            HostCall::Sync => backend.synchronize(),
            HostCall::Download(buffer) => copies
                .get_mut(&buffer)
                .map_or(Ok(()), |(at, copy)| backend.download(*at, copy)),
            HostCall::Upload(buffer) => copies
                .get(&buffer)
                .map_or(Ok(()), |(at, copy)| backend.upload(*at, copy)),
            HostCall::Allocate(bytes) => backend
                .allocate(bytes)
                .map(|at| self.allocations.borrow_mut().push(at)),
        })
    }

    pub fn free(self, backend: &mut dyn Backend) -> Result<(), Fault> {
        self.allocations
            .into_inner()
            .into_iter()
            .try_for_each(|allocation| backend.free(allocation))
    }
}
