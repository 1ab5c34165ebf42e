//! The barriers that lie in shared memory, and count both arrivals and bytes.

use super::Executor;
use super::access::Target;
use crate::error::{ErrorKind, Result};
use crate::instruction::{self, Address, MbarrierAction, Operand};
use crate::lanes::{self, Lanes};
use crate::memory::Origin;
use crate::order::{Channel, Clock, Fact, Timeline};

#[derive(Default)]
pub struct Mbarrier {
    /// The arrivals that each phase takes, and those that this one still lacks.
    expected: i64,
    lacking: i64,
    bytes_due: i64,
    phase: u64,
    /// What the arrivals so far have released, and what those of the ended phases did.
    gathered: Clock,
    completed: Clock,
}

impl Mbarrier {
    fn advance(&mut self, arrivals: i64, bytes: i64, released: &Clock, timeline: &mut Timeline) {
        self.gathered.join(released, timeline);
        self.bytes_due += bytes;
        // Arrivals past this phase's count for the next.
        self.lacking -= arrivals;
        if self.lacking <= 0 && self.bytes_due == 0 {
            (self.phase, self.completed) = (self.phase + 1, self.gathered.clone());
            self.lacking += self.expected;
        }
    }
}

impl Executor<'_, '_> {
    pub(super) fn mbarrier(
        &mut self,
        instruction::Mbarrier { address, action }: &instruction::Mbarrier,
        lanes: Lanes,
    ) -> Result<()> {
        let (view, timeline) = (&self.warp.view, &mut self.progress.timeline);
        let released = match action {
            MbarrierAction::Arrive { .. } => view.release(lanes, timeline),
            MbarrierAction::AwaitCopies { .. } => Clock::default().with(
                vec![view.fact(Channel::CopyIn, lanes, timeline.tick())],
                timeline,
            ),
            _ => Clock::default(),
        };
        self.progress.work += 8;
        lanes::each(lanes).try_for_each(|lane| self.act(address, action, lane, &released))
    }

    fn act(
        &mut self,
        address: &Address,
        action: &MbarrierAction,
        lane: usize,
        released: &Clock,
    ) -> Result<()> {
        let at = match action {
            MbarrierAction::Init(_) | MbarrierAction::Invalidate => {
                self.target(address, lane, 8)?
            }
            _ => self.initialised(address, lane)?,
        };
        let registers = &mut self.warp.registers;
        let value = |operand: &Operand| i64::from(registers.row(operand.low)[lane]);
        let (barrier, timeline) = (
            self.block.mbarriers.entry(at.address()).or_default(),
            &mut self.progress.timeline,
        );
        match action {
            MbarrierAction::Init(count) => {
                *barrier = Mbarrier {
                    expected: value(count),
                    lacking: value(count),
                    ..Mbarrier::default()
                };
                self.write(self.stamp(lane), at, [0; 8], None);
            }
            MbarrierAction::Invalidate => _ = self.block.mbarriers.remove(&at.address()),
            MbarrierAction::Arrive {
                to,
                count,
                expected_bytes,
                drops,
            } => {
                let phase = barrier.phase;
                barrier.expected -= if *drops { value(count) } else { 0 };
                barrier.advance(value(count), value(expected_bytes), released, timeline);
                registers.set(*to, lane, phase);
            }
            MbarrierAction::Expect(bytes) => barrier.advance(0, value(bytes), released, timeline),
            MbarrierAction::Complete(bytes) => {
                barrier.advance(0, -value(bytes), released, timeline)
            }
            MbarrierAction::AwaitCopies { arrives } => {
                barrier.advance((*arrives).into(), 0, released, timeline)
            }
            MbarrierAction::Test { to, phase } => {
                let has_ended = (value(phase) as u64 ^ barrier.phase) & 1 == 1;
                registers.set(*to, lane, has_ended.into());
                if has_ended {
                    self.warp
                        .view
                        .knowledge
                        .acquired
                        .join(&barrier.completed, timeline);
                }
                self.warp.is_spinning |= !has_ended;
                return Ok(());
            }
        }
        self.progress.vain_polls = 0;
        Ok(())
    }

    /// A bulk copy has written its bytes.
    pub(super) fn complete_copy(
        &mut self,
        address: &Address,
        lane: usize,
        copy: Fact,
        bytes: i64,
    ) -> Result<()> {
        let (at, timeline) = (
            self.initialised(address, lane)?,
            &mut self.progress.timeline,
        );
        let released = Clock::default().with(vec![copy], timeline);
        self.block
            .mbarriers
            .entry(at.address())
            .or_default()
            .advance(0, -bytes, &released, timeline);
        Ok(())
    }

    /// Each use counts as a read of what `mbarrier.init` wrote, and so must be ordered after it.
    fn initialised(&mut self, address: &Address, lane: usize) -> Result<Target> {
        let at = self.target(address, lane, 8)?;
        self.read::<8>(self.stamp(lane), at);
        if matches!(at, Target::Shared(address) if self.block.mbarriers.contains_key(&address)) {
            return Ok(at);
        }
        self.report_undefined(Origin::Memory(self.pc, self.place(at)), lane, "an mbarrier");
        Err(self.error(
            ErrorKind::Trap,
            lane,
            "uses an mbarrier that has not been initialised",
        ))
    }
}
