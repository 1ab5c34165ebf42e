//! An arm's device memory for one case: poisoned before a run, and fenced by guard bands.

use kassay_bundle::Damage;
use kassay_bundle::output::{guard, poison};
use kassay_bundle::spec::{Buffer, Plan};

use super::callable::Call;
use super::kernels::Kernels;
use super::program::Program;
use super::{Observation, TensorsWriter, layout, transfer};
use crate::backend::library::State;
use crate::backend::{Address, Backend, Fault};

/// On each side. It takes a stray row of 16,384 floats, and keeps the buffer as aligned as its
/// allocation.
const GUARD_BYTES: u64 = 64 << 10;

/// A program that has been given its buffers.
enum Work {
    Kernels(Kernels),
    Library(State),
    Callable(Call),
}

pub struct Buffers {
    plan: Plan,
    /// Where each of the plan's buffers starts, after its first guard band.
    starts: Vec<Address>,
    work: Work,
}

impl Buffers {
    /// Allocates, lays the guard bands and runs a library's setup.
    pub fn allocate(
        backend: &mut dyn Backend,
        program: &Program,
        plan: Plan,
    ) -> Result<Self, Fault> {
        let mut starts = Vec::new();
        for buffer in &plan.buffers {
            starts.push(Address(
                backend
                    .allocate(buffer.bytes.saturating_add(2 * GUARD_BYTES))?
                    .0
                    + GUARD_BYTES,
            ));
        }
        lay_guards(backend, &plan, &starts)?;
        backend.watch(&plan, &starts);
        let library = match program {
            Program::Kernels(id) => {
                return Ok(Self {
                    work: Work::Kernels(Kernels::new(*id, &plan, &starts)),
                    plan,
                    starts,
                });
            }
            Program::Callable(callable, loans) => {
                let call = Call::new(
                    &**callable,
                    loans,
                    &plan,
                    &starts,
                    allocations(&starts).collect(),
                )?;
                return Ok(Self {
                    work: Work::Callable(call),
                    plan,
                    starts,
                });
            }
            Program::Library(library) => library,
        };
        let buffers = Self {
            work: Work::Library(library.set_up(&plan, &starts)?),
            plan,
            starts,
        };
        backend.synchronize()?;
        match buffers.stray_writes(backend)?.first() {
            Some(damage) => Err(Fault::Failed(format!(
                "kassay_setup wrote out of bounds of {}.",
                damage.buffer
            ))),
            None => Ok(buffers),
        }
    }

    pub fn free(self, backend: &mut dyn Backend) -> Result<(), Fault> {
        match self.work {
            Work::Kernels(kernels) => kernels.free(backend)?,
            Work::Library(state) => backend.synchronize().map(|()| state.tear_down())?,
            Work::Callable(call) => return call.free(backend),
        }
        allocations(&self.starts).try_for_each(|allocation| backend.free(allocation))
    }

    /// Whether a callable has views of them.
    pub fn is_lent(&self) -> bool {
        matches!(self.work, Work::Callable(_))
    }

    /// Queues copying what the last launch returned, if anything, into the output buffers.
    pub fn take_returned(&self, backend: &mut dyn Backend) -> Result<(), Fault> {
        if let Work::Callable(call) = &self.work {
            call.take(backend, &self.plan, &self.starts)
        } else {
            Ok(())
        }
    }

    /// Poisons what the last launch returned, if anything, and lets it go.
    pub fn spoil_returned(&self, backend: &mut dyn Backend) -> Result<(), Fault> {
        if let Work::Callable(call) = &self.work {
            call.spoil(backend)
        } else {
            Ok(())
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The address of one of the plan's buffers.
    pub fn start(&self, buffer: usize) -> Address {
        self.starts[buffer]
    }

    /// Uploads the inputs, and lays poison over everything else. New guard bands keep each run's
    /// damage its own.
    pub fn load(&self, backend: &mut dyn Backend, inputs: &[&[u8]]) -> Result<(), Fault> {
        for (index, buffer) in self.plan().buffers.iter().enumerate() {
            match inputs.get(index) {
                Some(input) => backend.upload(
                    self.start(index),
                    &layout::arrange(buffer.layout.as_ref(), input),
                )?,
                None => transfer::upload_repeated(
                    backend,
                    self.start(index),
                    buffer.bytes,
                    &poison(buffer.dtype),
                )?,
            }
        }
        backend.watch(&self.plan, &self.starts);
        lay_guards(backend, &self.plan, &self.starts)
    }

    /// Queues the whole arm: clearing what it accumulates into is part of its work.
    pub fn launch(&self, backend: &mut dyn Backend) -> Result<(), Fault> {
        self.clear(backend)?;
        match &self.work {
            Work::Kernels(_) => {
                (0..self.plan.launches.len()).try_for_each(|index| self.launch_one(backend, index))
            }
            Work::Library(state) => state.launch(),
            Work::Callable(call) => call.launch(),
        }
    }

    pub fn clear(&self, backend: &mut dyn Backend) -> Result<(), Fault> {
        let mut zeroed = self
            .plan
            .buffers
            .iter()
            .zip(&self.starts)
            .filter(|(buffer, _)| buffer.zeroed);
        zeroed.try_for_each(|(buffer, &start)| backend.zero(start, buffer.bytes))
    }

    /// Queues one of the plan's launches, and makes the host's calls that follow it.
    pub fn launch_one(&self, backend: &mut dyn Backend, index: usize) -> Result<(), Fault> {
        match &self.work {
            Work::Kernels(kernels) => kernels.launch(backend, index),
            _ => Err(Fault::Failed(
                "Only a source arm's launches can be made one by one.".into(),
            )),
        }
    }

    /// Whether all of the arm's calls go through the backend.
    pub fn calls_are_seen(&self) -> bool {
        matches!(self.work, Work::Kernels(_))
    }

    /// Reads the outputs, and what became of the guard bands and of `inputs`.
    pub fn observe(
        &self,
        backend: &mut dyn Backend,
        inputs: &[&[u8]],
    ) -> Result<Observation, Fault> {
        let places: Vec<Address> = self
            .plan
            .outputs
            .iter()
            .map(|&buffer| self.start(buffer))
            .collect();
        let mut seen = self.read_outputs(backend, &places)?;
        for (index, (input, buffer)) in inputs.iter().zip(&self.plan.buffers).enumerate() {
            if !buffer.is_overwritable && !self.plan.outputs.contains(&index) {
                seen.changed_inputs.extend(self.changes(
                    backend,
                    index,
                    0,
                    &layout::arrange(buffer.layout.as_ref(), input),
                )?);
            }
        }
        Ok(seen)
    }

    /// Reads the outputs from `places`, which hold their buffers or copies of those, with the state
    /// of the guard bands.
    pub fn read_outputs(
        &self,
        backend: &mut dyn Backend,
        places: &[Address],
    ) -> Result<Observation, Fault> {
        let mut stray_writes = self.stray_writes(backend)?;
        let buffers = || {
            self.plan
                .outputs
                .iter()
                .map(|&buffer| &self.plan.buffers[buffer])
        };
        let writer = TensorsWriter::new(
            buffers()
                .map(|it| it.layout.as_ref().map_or(it.bytes, |tensor| tensor.bytes()))
                .collect(),
        )?;
        for (output, (buffer, &from)) in buffers().zip(places).enumerate() {
            let Some(tensor) = &buffer.layout else {
                transfer::download(backend, (from, buffer.bytes), |offset, chunk| {
                    writer.write(output, offset, chunk)
                })?;
                continue;
            };
            let mut bytes = vec![0; buffer.bytes as usize];
            backend.download(from, &mut bytes)?;
            let (elements, damage) = layout::gather(buffer, tensor, bytes);
            writer.write(output, 0, &elements)?;
            stray_writes.extend(damage);
        }
        Ok(Observation {
            outputs: writer.finish()?,
            stray_writes,
            changed_inputs: Vec::new(),
            inspection: None,
        })
    }

    /// What has been written to the guard bands since they were laid.
    pub fn stray_writes(&self, backend: &mut dyn Backend) -> Result<Vec<Damage>, Fault> {
        let mut found = Vec::new();
        for (index, buffer) in self.plan.buffers.iter().enumerate() {
            let band = band(buffer, index);
            for offset in band_offsets(buffer) {
                found.extend(self.changes(backend, index, offset, &band)?);
            }
        }
        Ok(found)
    }

    /// How the memory that lies `offset` bytes from a buffer's start differs from what it was
    /// `before`.
    fn changes(
        &self,
        backend: &mut dyn Backend,
        buffer: usize,
        offset: i64,
        before: &[u8],
    ) -> Result<Option<Damage>, Fault> {
        let (from, mut found) = (
            Address(self.start(buffer).0.wrapping_add_signed(offset)),
            None::<Damage>,
        );
        transfer::download(backend, (from, before.len() as u64), |at, after| {
            let before = &before[at as usize..][..after.len()];
            match (
                &mut found,
                damage(
                    &self.plan.buffers[buffer],
                    offset + at as i64,
                    before,
                    after,
                ),
            ) {
                (Some(earlier), Some(more)) => earlier.elements += more.elements,
                (None, first) => found = first,
                (_, None) => {}
            }
            Ok(())
        })?;
        Ok(found)
    }
}

fn allocations(starts: &[Address]) -> impl Iterator<Item = Address> {
    starts.iter().map(|start| Address(start.0 - GUARD_BYTES))
}

fn lay_guards(backend: &mut dyn Backend, plan: &Plan, starts: &[Address]) -> Result<(), Fault> {
    for (index, (buffer, start)) in plan.buffers.iter().zip(starts).enumerate() {
        let band = band(buffer, index);
        for offset in band_offsets(buffer) {
            backend.upload(Address(start.0.wrapping_add_signed(offset)), &band)?;
        }
    }
    Ok(())
}

fn band(buffer: &Buffer, index: usize) -> Vec<u8> {
    guard(buffer.dtype, index).repeat(GUARD_BYTES as usize / buffer.dtype.size())
}

/// From the buffer's start: the band after it, then the band before.
fn band_offsets(buffer: &Buffer) -> [i64; 2] {
    [buffer.bytes as i64, -(GUARD_BYTES as i64)]
}

/// The elements that differ in memory which lies `offset` bytes from the buffer's start.
fn damage(buffer: &Buffer, offset: i64, before: &[u8], after: &[u8]) -> Option<Damage> {
    if before == after {
        return None;
    }
    let size = buffer.dtype.size();
    let mut changed = before
        .chunks(size)
        .zip(after.chunks(size))
        .enumerate()
        .filter(|(_, (was, is))| was != is);
    let first = offset / size as i64 + changed.next()?.0 as i64;
    Some(Damage {
        buffer: buffer.name.clone(),
        first,
        elements: 1 + changed.count() as u64,
        is_in_gaps: false,
    })
}
