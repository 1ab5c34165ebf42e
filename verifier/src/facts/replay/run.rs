//! Takes one case of an arm through its steps, on the PTX machine.

use kassay_base::limits::REPLAY_MEMORY_BYTES;
use kassay_bundle::output::poison;
use kassay_bundle::{LoggedLaunch, Step, Steps};
use kassay_definition::{Instance, Seed};
use kassay_ptx::{
    Finding, Initial, Launch, LineCounts, NotAlone, Settings, SparseBuffer, SparseMemory, Variable,
    demangled,
};

use super::Halt;
use super::arm::{ReplayedArm, Script};
use super::inputs::Inputs;

/// One unit of the machine's work, in the nanoseconds of a budget.
pub const UNIT: f64 = 150.0;
/// What fills the memory that an arm allocates for itself.
pub const FRESH: u8 = 0xff;
/// More than any allowance, and little enough to add up many times.
const ENDLESS: u64 = 1 << 40;
/// The host's copies go in pieces of this size, so that the limits are checked in between.
const PIECE: u64 = 16 << 10;

pub struct Run<'a> {
    script: &'a Script<'a>,
    pub memory: SparseMemory<'a>,
    /// Each with the kernel that it is in.
    pub findings: Vec<(String, Finding)>,
    pub counts: Vec<LineCounts>,
    /// How many blocks of each launch to count the accesses of.
    pub counted_blocks: u64,
    /// The module whose variables the memory has.
    module: Option<String>,
    block_work: u64,
    input_work: u64,
    /// These two are in the nanoseconds of a budget. The memory counts its own.
    spent: f64,
    allowed: f64,
}

fn buffers(script: &Script) -> Vec<SparseBuffer> {
    let (plan, steps) = (&script.plan, &script.steps);
    let planned = plan.buffers.iter().enumerate().map(|(position, it)| {
        let initial = match position < plan.inputs {
            true => Initial::Filled(position),
            false if it.zeroed => Initial::Repeated(vec![0]),
            false => Initial::Unwritten(poison(it.dtype)),
        };
        (&it.name, it.bytes, it.dtype.size() as u32, initial)
    });
    let own = steps.allocations.iter().map(|it| {
        (
            &it.name,
            it.bytes,
            it.element_bytes,
            Initial::Unwritten(vec![FRESH]),
        )
    });
    let buffer =
        |(position, (name, bytes, element_bytes, initial)): (usize, (&String, _, _, _))| {
            let address = Steps::address(position);
            let mut placed = steps.outputs.iter().flatten();
            SparseBuffer {
                name: format!("{name:.100}"),
                address,
                bytes,
                element_bytes,
                is_output: plan.outputs.contains(&position)
                    || placed.any(|it| it.address.wrapping_sub(address) < bytes),
                initial,
            }
        };
    planned.chain(own).enumerate().map(buffer).collect()
}

impl<'a> Run<'a> {
    pub fn new(script: &'a Script, instance: &'a Instance, seed: Seed, allowed: f64) -> Self {
        let (mut inputs, mut told) = (Inputs::new(instance, seed, allowed), 0);
        let fill = move |input, offset, bytes: &mut [u8]| match inputs.fill(input, offset, bytes) {
            Ok(()) => {
                let so_far = (inputs.spent() / UNIT) as u64;
                so_far - std::mem::replace(&mut told, so_far)
            }
            Err(_) => ENDLESS,
        };
        Self {
            script,
            memory: SparseMemory::new(buffers(script), Box::new(fill)),
            findings: Vec::new(),
            counts: Vec::new(),
            counted_blocks: 0,
            module: None,
            block_work: 0,
            input_work: 0,
            spent: 0.0,
            allowed,
        }
    }

    /// It stops a little past what it was allowed, and counts as no more than that.
    pub fn spent(&self) -> f64 {
        self.used().min(self.allowed)
    }

    /// What its blocks took, with making their inputs.
    pub fn spent_on_blocks(&self) -> f64 {
        (self.block_work + self.input_work) as f64 * UNIT
    }

    /// The same without the inputs, which the blocks of a grid tend to share.
    pub fn spent_on_instructions(&self) -> f64 {
        self.block_work as f64 * UNIT
    }

    fn used(&self) -> f64 {
        self.spent + self.memory.work() as f64 * UNIT
    }

    /// Whether an input could not be made, so that what the memory gave is void.
    pub fn lacks_inputs(&self) -> bool {
        self.memory.work() >= ENDLESS
    }

    fn check_limits(&self) -> Result<(), Halt> {
        if self.used() > self.allowed || self.memory.held_bytes() > REPLAY_MEMORY_BYTES {
            return Err(Halt::TooLarge);
        }
        Ok(())
    }

    /// Runs the blocks with these flat indices, or with none all of them.
    pub fn go(&mut self, arm: &mut ReplayedArm, chosen: &[u64]) -> Result<(), Halt> {
        for step in &self.script.steps.steps {
            match *step {
                Step::Launch(ref launch) => self.launch(arm, launch, chosen)?,
                Step::Set { to, bytes, value } => self.set(arm, to, bytes, value)?,
                Step::Copy { to, from, bytes } => {
                    let (buffer, start) = self.locate(arm, from, bytes)?;
                    self.write(arm, to, bytes, |memory, at, count| {
                        memory.read(buffer, start + at..start + at + count)
                    })?;
                }
                Step::Write { to, ref data } => {
                    self.write(arm, to, data.0.len() as u64, |_, at, count| {
                        let part = &data.0[at as usize..][..count as usize];
                        part.iter().map(|&byte| (byte, false)).collect()
                    })?
                }
            }
            self.spent += self.memory.buffers().len() as f64 * 4.0 + UNIT;
            self.check_limits()?;
        }
        Ok(())
    }

    /// The host may reach a module's variables before its first launch.
    fn locate(
        &mut self,
        arm: &mut ReplayedArm,
        address: u64,
        bytes: u64,
    ) -> Result<(usize, u64), Halt> {
        if let (None, Some(launch)) = (&self.module, self.script.launches().next()) {
            self.enter(arm, launch)?;
        }
        self.memory.locate(address, bytes).ok_or_else(|| {
            Halt::Fault("its host code copies or sets bytes outside its buffers".into())
        })
    }

    fn set(&mut self, arm: &mut ReplayedArm, to: u64, bytes: u64, value: u8) -> Result<(), Halt> {
        let (buffer, _) = self.locate(arm, to, bytes)?;
        if bytes == self.memory.buffers()[buffer].bytes {
            self.memory.set_whole(buffer, vec![value]);
            return Ok(());
        }
        self.write(arm, to, bytes, |_, _, count| {
            vec![(value, false); count as usize]
        })
    }

    /// `piece` gives so many bytes from an offset.
    fn write(
        &mut self,
        arm: &mut ReplayedArm,
        to: u64,
        bytes: u64,
        piece: impl Fn(&mut SparseMemory, u64, u64) -> Vec<(u8, bool)>,
    ) -> Result<(), Halt> {
        let (buffer, start) = self.locate(arm, to, bytes)?;
        (0..bytes.div_ceil(PIECE))
            .map(|it| it * PIECE)
            .try_for_each(|at| {
                let piece = piece(&mut self.memory, at, PIECE.min(bytes - at));
                self.memory.write(buffer, start + at, &piece);
                self.check_limits()
            })
    }

    /// Gives the memory the variables of the launch's module. Only Triton has several modules, and
    /// it keeps nothing in theirs.
    fn enter(&mut self, arm: &mut ReplayedArm, launch: &LoggedLaunch) -> Result<(), Halt> {
        let loaded = arm.load(self.script.part, launch, &mut self.spent)?;
        if self.module.as_ref() != Some(&loaded.path) {
            let buffer = |Variable {
                              symbol,
                              address,
                              bytes,
                          }| SparseBuffer {
                name: demangled(&symbol),
                address,
                bytes: bytes.len() as u64,
                element_bytes: 0,
                is_output: false,
                initial: Initial::Bytes(bytes),
            };
            let variables = Vec::from_iter(loaded.module.variables().into_iter().map(buffer));
            self.spent += loaded.module.variable_bytes() as f64 + variables.len() as f64 * UNIT;
            let first = self.script.plan.buffers.len() + self.script.steps.allocations.len();
            self.memory.replace(first, variables);
            self.module = Some(loaded.path.clone());
        }
        self.check_limits()
    }

    fn launch(
        &mut self,
        arm: &mut ReplayedArm,
        logged: &LoggedLaunch,
        chosen: &[u64],
    ) -> Result<(), Halt> {
        self.enter(arm, logged)?;
        let loaded = arm.load(self.script.part, logged, &mut self.spent)?;
        let launch = Launch {
            grid: logged.grid,
            block: logged.block,
            shared_bytes: logged.shared_bytes,
            cooperative: logged.cooperative,
            arguments: &Vec::from_iter(logged.arguments.iter().map(|it| it.0.clone())),
        };
        let settings = Settings {
            work: ((self.allowed - self.used()) / UNIT) as u64,
            gives_up_early: chosen.is_empty(),
            // Shadows can take five times what they count for, so a large kernel leaves room for fewer.
            memory: REPLAY_MEMORY_BYTES - 12 * loaded.decoded_bytes as u64,
            counted_blocks: self.counted_blocks,
            ..Settings::new(self.script.device)
        };
        let before = self.memory.work();
        let launched =
            loaded
                .kernel(logged)
                .launch_sparse(&launch, chosen, &mut self.memory, &settings);
        let (Ok(kassay_ptx::Outcome { work, .. }) | Err(NotAlone { work })) = launched;
        self.spent += work as f64 * UNIT;
        self.block_work += work;
        self.input_work += self.memory.work() - before;
        let outcome = launched.map_err(|_| Halt::NotAlone)?;
        if self.lacks_inputs() {
            return Err(Halt::TooLarge);
        }
        let name = demangled(&logged.symbol);
        let mut known = Vec::from_iter(self.findings.iter().map(|it| it.1.clone()));
        outcome
            .findings
            .into_iter()
            .for_each(|it| it.add_to(&mut known));
        let new = known.into_iter().skip(self.findings.len());
        self.findings.extend(new.map(|it| (name.clone(), it)));
        self.counts.extend(outcome.counts);
        outcome.error.map_or(Ok(()), |error| Err(error.into()))
    }
}
