//! Turns a faulty access into a finding.

use super::Executor;
use super::access::Target;
use super::grid::Grid;
use super::part::Progress;
use crate::finding::{Access, Finding, FindingKind};
use crate::instruction::Operand;
use crate::lanes::{self, Lanes};
use crate::memory::{Origin, Place, Region};
use crate::order::{Channel, Conflict, Stamp};

impl Executor<'_, '_> {
    pub(super) fn place(&self, target: Target) -> Place {
        match target {
            Target::Global(address) => self.progress.global.place(address),
            Target::Shared(address) => self.grid.shared.place(address),
            Target::Local(offset) => Place {
                region: Region::Local,
                offset: offset.cast_signed(),
            },
        }
    }

    #[cold]
    pub(super) fn report_bounds(
        &mut self,
        access: Stamp,
        target: Target,
        bytes: usize,
        verb: &str,
    ) {
        if self
            .progress
            .reported
            .insert((FindingKind::Bounds, self.pc, 0))
        {
            let (first, access) = (
                self.place(target),
                self.grid.access(access, self.block.index),
            );
            let (element, count) = self.grid.element(first, self.pc);
            let length = count
                .map(|count| format!(", and there are only {count}"))
                .unwrap_or_default();
            let extent = if count.is_some() && bytes as u32 > self.site().element_bytes {
                format!(" {bytes} bytes at")
            } else {
                String::new()
            };
            let message = format!(
                "{}: {access} {verb}{extent} {element}{length}.",
                access.line
            );
            Finding {
                kind: FindingKind::Bounds,
                element,
                accesses: vec![access],
                message,
            }
            .add_to(&mut self.progress.findings);
        }
    }

    #[cold]
    pub(super) fn report_race(
        &mut self,
        access: Stamp,
        target: Target,
        verb: &str,
        conflict: Conflict,
    ) {
        if self
            .progress
            .reported
            .insert((FindingKind::Race, self.pc, conflict.earlier.pc()))
        {
            let (element, _) = self.grid.element(self.place(target), self.pc);
            self.report_conflict(access, element, verb, conflict);
        }
    }

    pub(super) fn report_conflict(
        &mut self,
        access: Stamp,
        element: String,
        verb: &str,
        Conflict { earlier, is_write }: Conflict,
    ) {
        let later = self.grid.access(access, self.block.index);
        let first = self
            .grid
            .access(earlier, self.progress.timeline.block_at(earlier.time()));
        let (line, other) = (&later.line, &first.line);
        let message = match (earlier.channel(), is_write) {
            (Channel::Direct, _) => {
                let did = if is_write { "wrote" } else { "read" };
                format!(
                    "{line}: {later} {verb} {element}, which {first} {did} at {other}, with nothing to order the two."
                )
            }
            (channel, _) => {
                let (what, doing) = (
                    if channel == Channel::Product {
                        "wgmma"
                    } else {
                        "copy"
                    },
                    if is_write { "writing" } else { "reading" },
                );
                format!(
                    "{line}: {later} {verb} {element}, which the {what} that {first} started at {other} may still be {doing}."
                )
            }
        };
        Finding {
            kind: FindingKind::Race,
            element,
            accesses: vec![later, first],
            message,
        }
        .add_to(&mut self.progress.findings);
    }

    /// `what` is where an undefined value in `operand` would get to.
    #[inline]
    pub(super) fn require_defined(&mut self, operand: Operand, lanes: Lanes, what: &str) {
        let undefined = self.warp.registers.undefined(operand) & lanes;
        if undefined != 0 {
            let lane = lanes::first(undefined);
            self.report_undefined(self.warp.registers.taint(operand, lane).origin, lane, what);
        }
    }

    #[cold]
    pub(super) fn report_undefined(&mut self, origin: Origin, lane: usize, what: &str) {
        if self
            .progress
            .reported
            .insert((FindingKind::Uninitialized, self.pc, 0))
        {
            undefined(
                self.grid,
                origin,
                self.grid.access(self.stamp(lane), self.block.index),
                what,
            )
            .add_to(&mut self.progress.findings);
        }
    }
}

impl Progress<'_> {
    /// An undefined value is at fault only if it is still there when the launch ends.
    pub(super) fn report_undefined_outputs(&mut self, grid: &Grid) {
        for change in self
            .global
            .changes
            .iter()
            .filter(|it| grid.buffers[it.buffer].is_output)
        {
            for (piece, (written, left)) in change
                .reach
                .written
                .iter()
                .zip(change.page.undefined)
                .enumerate()
            {
                if written & left == 0 {
                    continue;
                }
                let offset = 16 * piece + (written & left).trailing_zeros() as usize;
                let store = change.page.shadow.last_write(offset);
                if self
                    .reported
                    .insert((FindingKind::Uninitialized, store.pc(), 0))
                {
                    let (output, _) = grid.element(
                        self.global.place(change.address + offset as u64),
                        store.pc(),
                    );
                    let access = grid.access(store, self.timeline.block_at(store.time()));
                    undefined(
                        grid,
                        change.page.origin(offset).unwrap_or_default(),
                        access,
                        &output,
                    )
                    .add_to(&mut self.findings);
                }
            }
        }
    }
}

fn undefined(grid: &Grid, origin: Origin, access: Access, what: &str) -> Finding {
    let (element, source) = match origin {
        Origin::Register => (
            String::new(),
            format!("{}: a variable is used before anything set it", access.line),
        ),
        Origin::AbsentLane(pc) => (
            String::new(),
            format!(
                "{}: a warp-wide operation involves a lane that is idle or outside its mask, which CUDA leaves undefined",
                grid.kernel.line(pc)
            ),
        ),
        Origin::Memory(pc, place) => {
            let (element, _) = grid.element(place, pc);
            let source = format!(
                "{}: {element} is read before anything wrote it",
                grid.kernel.line(pc)
            );
            (element, source)
        }
    };
    let message = format!(
        "{source}, and the value reaches {what} at {}, in {access}.",
        access.line
    );
    Finding {
        kind: FindingKind::Uninitialized,
        element,
        accesses: vec![access],
        message,
    }
}
