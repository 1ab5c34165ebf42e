//! Atomics and fences, and the order that they make between threads.
//!
//! A write passes on what its thread had done by its last fence, or by now if it is a release. Any
//! atomic or volatile read of it takes that up, with no fence of its own, as NVIDIA's own examples do.

use super::Executor;
use super::access::{Target, sized};
use super::part::Retry;
use crate::error::Result;
use crate::instruction::{Atomic, Operand, Strength, Update};
use crate::lanes::{self, Lanes};
use crate::memory::{Origin, PAGE, Undefined};
use crate::order::{Clock, Stamp};
use crate::registers::Taint;

/// What a read of one address learns.
#[derive(Clone, Default)]
pub struct Released {
    for_the_device: Clock,
    /// Only `block` learns this.
    for_the_block: Clock,
    block: u64,
}

impl Executor<'_, '_> {
    pub(super) fn fence(&mut self, scope: Strength, lanes: Lanes) {
        let timeline = &mut self.progress.timeline;
        let done = self.warp.view.release(lanes, timeline);
        let knowledge = &mut self.warp.view.knowledge;
        match scope {
            Strength::Block => knowledge.fenced_for_the_block.join(&done, timeline),
            _ => knowledge.fenced_for_the_device.join(&done, timeline),
        }
    }

    /// What an atomic or volatile write by these lanes passes on.
    pub(super) fn prepare_release(&mut self, releases: bool, lanes: Lanes) -> Released {
        let (knowledge, block) = (self.warp.view.knowledge.clone(), self.block.index);
        let mut released = Released {
            for_the_device: knowledge.fenced_for_the_device,
            for_the_block: knowledge.fenced_for_the_block,
            block,
        };
        if releases {
            let done = self.warp.view.release(lanes, &mut self.progress.timeline);
            let is_narrow = self.site().strength == Strength::Block;
            let clock = if is_narrow {
                &mut released.for_the_block
            } else {
                &mut released.for_the_device
            };
            clock.join(&done, &mut self.progress.timeline);
        }
        released
    }

    /// An atomic `adds` to what earlier ones released, and a store replaces it.
    pub(super) fn release(&mut self, target: Target, own: &Released, adds: bool) {
        if matches!(target, Target::Global(_)) {
            self.progress.ask_to_retry(Retry::Together);
        }
        let timeline = &mut self.progress.timeline;
        let all = match target {
            Target::Global(_) => &mut self.progress.released,
            Target::Shared(_) => &mut self.block.released,
            Target::Local(_) => return,
        };
        if !adds {
            all.remove(&target.address());
        }
        if !own.for_the_device.is_empty() || !own.for_the_block.is_empty() {
            let released = all.entry(target.address()).or_default();
            if released.block != own.block {
                (released.for_the_block, released.block) = (Clock::default(), own.block);
            }
            released.for_the_device.join(&own.for_the_device, timeline);
            released.for_the_block.join(&own.for_the_block, timeline);
        }
    }

    /// A lane has read the bytes at `target` atomically, and uses what it read.
    pub(super) fn observe(&mut self, lane: usize, target: Target, bytes: usize) {
        let all = if matches!(target, Target::Global(_)) {
            &self.progress.released
        } else {
            &self.block.released
        };
        if let Some(released) = all.get(&target.address()) {
            let (acquired, timeline) = (
                &mut self.warp.view.knowledge.acquired,
                &mut self.progress.timeline,
            );
            acquired.join(&released.for_the_device, timeline);
            if released.block == self.block.index {
                acquired.join(&released.for_the_block, timeline);
            }
        }
        let global = &mut self.progress.global;
        let is_untracked = matches!(target, Target::Global(at) if global.find(at, bytes).is_none_or(|it| !global.usage[it].is_tracked));
        if !is_untracked
            && let Some((page, Some(judge))) = self.page(self.stamp(lane), target, bytes, false)
        {
            page.shadow
                .observe(target.address() as usize % PAGE, bytes, &judge);
        }
    }

    pub(super) fn poll(&mut self, target: Target, value: u64) {
        self.warp.has_polled_the_grid |= matches!(target, Target::Global(_));
        self.warp.poll(self.pc, [target.address(), value]);
    }

    pub(super) fn atomic(&mut self, atomic: &Atomic, lanes: Lanes) -> Result<()> {
        let size = atomic.ty.bytes() as usize;
        let addresses = self.addresses(
            &atomic.address,
            lanes,
            (size * atomic.elements.len()) as u64,
        )?;
        self.count_access(atomic.address.space, &addresses, lanes, size as u64);
        let (released, mut is_vain) = (
            self.prepare_release(atomic.releases, lanes),
            atomic.observes,
        );
        let mut last = (Target::Local(0), 0);
        for lane in lanes::each(lanes) {
            for (offset, &[old, value, other]) in (0..).step_by(size).zip(&atomic.elements) {
                let (target, registers) = (
                    Target::new(atomic.address.space, addresses[lane]).plus(offset),
                    &self.warp.registers,
                );
                let tainted = [value, other]
                    .iter()
                    .find_map(|&it| registers.taint(it, lane).in_bytes(size));
                let operands = [value, other].map(|it: Operand| registers.get(it, lane));
                let (before, taint, is_changed) = sized!(
                    size,
                    self.modify(
                        self.stamp(lane),
                        target,
                        &atomic.update,
                        operands,
                        tainted.map(|it| it.origin)
                    )
                );
                self.warp.registers.set(old, lane, before);
                self.warp.registers.set_taint(old, lane, taint);
                if atomic.observes {
                    self.observe(lane, target, size);
                }
                self.release(target, &released, true);
                (is_vain, last) = (is_vain && !is_changed, (target, before));
                self.progress.work += 2;
            }
        }
        if is_vain {
            self.poll(last.0, last.1);
        }
        Ok(())
    }

    /// Gives the old value with its undefined bits, and whether it changed.
    pub(super) fn modify<const N: usize>(
        &mut self,
        access: Stamp,
        target: Target,
        update: &Update,
        [a, b]: [u64; 2],
        tainted: Option<Origin>,
    ) -> (u64, Taint, bool) {
        let offset = target.address() as usize % PAGE;
        let Some((page, _)) = self.page(access, target, N, true) else {
            self.report_bounds(access, target, N, "updates");
            return Default::default();
        };
        let (before, is_undefined, stored) = (
            page.get::<N>(offset),
            page.undefined_among(offset, N) != 0,
            page.origin(offset),
        );
        let old = before
            .iter()
            .rev()
            .fold(0, |old, &byte| old << 8 | u64::from(byte));
        let (new, origin) = (
            update(old, a, b),
            is_undefined
                .then(|| stored.unwrap_or_else(|| Origin::Memory(self.pc, self.place(target)))),
        );
        // An exchange does not depend on what was there.
        let depends = || {
            [!old, 0, 1, u64::MAX]
                .iter()
                .any(|&other| update(other, a, b) != new)
        };
        let undefined = tainted
            .or(origin.filter(|_| depends()))
            .map(|origin| Undefined {
                bytes: ((1_u32 << N) - 1) as u16,
                origin,
            });
        let after = std::array::from_fn(|byte| new.unbounded_shr(8 * byte as u32) as u8);
        self.write::<N>(access, target, after, undefined);
        (
            old,
            origin.map(Taint::all).unwrap_or_default(),
            after != before,
        )
    }
}
