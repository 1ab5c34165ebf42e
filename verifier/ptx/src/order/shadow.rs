//! The last accesses to each byte of a page, against which the next one is checked.

use std::ops::Range;

use super::{Channel, Stamp, Timeline, View};
use crate::instruction::{Site, Strength};
use crate::lanes::{self, Lanes};
use crate::memory::PAGE;

/// A cell stands for as many bytes as the smallest access to its page so far had.
#[derive(Clone, Default)]
pub struct Shadow {
    cells: Vec<Cell>,
    /// The atomic and volatile writes since each cell's plain one. Most pages have none.
    atomics: Vec<Pair>,
    /// The base-two logarithm of a cell's bytes.
    shift: u32,
}

/// The latest access, and of the others that may still be under way, the one farthest from it. Any
/// write that races with one of many readers races with one of these, if barriers order the rest.
type Pair = [Stamp; 2];

/// How far an access by another lane of the same warp is.
const IN_THE_WARP: u8 = 1;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Cell {
    write: Stamp,
    reads: Pair,
}

/// An earlier access that nothing orders before this one.
#[derive(Debug, Clone, Copy)]
pub struct Conflict {
    pub earlier: Stamp,
    pub is_write: bool,
}

/// Decides what came before one access.
pub struct Judge<'a> {
    pub access: Stamp,
    pub view: &'a mut View,
    pub timeline: &'a Timeline,
    pub sites: &'a [Site],
    /// Every stamp from this one on is the block's own. In shared memory all are.
    pub own_from: Stamp,
}

impl Judge<'_> {
    /// Most accesses are settled by this, with no search.
    #[inline(always)]
    fn is_plainly_before(&self, earlier: Stamp) -> bool {
        let is_own =
            earlier.thread() == self.access.thread() && earlier.channel() == Channel::Direct;
        earlier == Stamp::NONE
            || earlier >= self.own_from && (earlier < Stamp::at(self.view.block_floor) || is_own)
    }

    fn block_of(&self, earlier: Stamp) -> u64 {
        if Stamp::at(earlier.time()) >= self.own_from {
            self.view.block
        } else {
            self.timeline.block_at(earlier.time())
        }
    }

    #[inline(always)]
    fn is_before(&mut self, earlier: Stamp, is_read: bool) -> bool {
        self.is_plainly_before(earlier)
            || self
                .view
                .knows(earlier, self.block_of(earlier), self.access.lane(), is_read)
    }

    fn strength(&self, stamp: Stamp) -> Strength {
        self.sites[stamp.pc() as usize].strength
    }

    /// Two volatile accesses to shared memory are left to race: code that relies on lockstep has them.
    fn may_meet(&self, earlier: Stamp) -> bool {
        match [earlier, self.access].map(|stamp| self.strength(stamp)) {
            [Strength::Plain, _] | [_, Strength::Plain] => false,
            [Strength::Volatile, Strength::Volatile] => self.own_from != Stamp::NONE,
            [Strength::Block, _] | [_, Strength::Block] => {
                self.block_of(earlier) == self.view.block
            }
            _ => true,
        }
    }

    #[inline(always)]
    fn conflict_among(&mut self, pair: Pair, is_write: bool) -> Option<Conflict> {
        if pair.iter().all(|&earlier| self.is_plainly_before(earlier)) {
            return None;
        }
        let mut unordered = pair.into_iter().filter(|&it| it != Stamp::NONE);
        let earlier = unordered.find(|&it| !self.may_meet(it) && !self.is_before(it, !is_write))?;
        Some(Conflict { earlier, is_write })
    }

    #[inline(always)]
    fn distance(&self, earlier: Stamp) -> u8 {
        match earlier.channel() {
            _ if self.is_plainly_before(earlier) => 0,
            Channel::Direct if earlier < self.own_from => 3,
            Channel::Direct => IN_THE_WARP + u8::from(earlier.warp() != self.access.warp()),
            channel
                if channel == self.access.channel() && earlier.thread() == self.access.thread() =>
            {
                0
            }
            _ => 3,
        }
    }

    #[inline(always)]
    fn note(&self, pair: &mut Pair, stamp: Stamp) {
        let distance = self.distance(pair[0]);
        if distance > 0 && distance >= self.distance(pair[1]) {
            pair[1] = pair[0];
        }
        pair[0] = stamp;
    }
}

impl Shadow {
    pub fn clear(&mut self) {
        self.cells.clear();
        self.atomics.clear();
    }

    #[inline(always)]
    fn cells_of(&mut self, offset: usize, bytes: usize) -> Range<usize> {
        if self.cells.is_empty() || bytes >> self.shift == 0 {
            self.divide(bytes.ilog2());
        }
        offset >> self.shift..(offset + bytes) >> self.shift
    }

    #[inline(never)]
    fn divide(&mut self, shift: u32) {
        fn repeated<T: Copy>(items: &[T], times: usize) -> Vec<T> {
            items
                .iter()
                .flat_map(|&item| std::iter::repeat_n(item, times))
                .collect()
        }
        if self.cells.is_empty() {
            self.cells.resize(PAGE >> shift, Cell::default());
        } else {
            let times = 1 << (self.shift - shift);
            (self.cells, self.atomics) =
                (repeated(&self.cells, times), repeated(&self.atomics, times));
        }
        self.shift = shift;
    }

    #[inline(always)]
    pub fn read(&mut self, offset: usize, bytes: usize, judge: &mut Judge) -> Option<Conflict> {
        let mut conflict = None;
        for index in self.cells_of(offset, bytes) {
            let cell = &mut self.cells[index];
            let mut access = judge.access;
            if !judge.is_before(cell.write, false) {
                // Whoever has stored the same value again, or read it since, vouches for it too.
                match cell
                    .reads
                    .into_iter()
                    .find(|&it| it != Stamp::NONE && judge.is_before(it, false))
                {
                    Some(_) => access = access.by_the_warp(),
                    None => {
                        conflict = Some(Conflict {
                            earlier: cell.write,
                            is_write: true,
                        })
                    }
                }
            }
            judge.note(&mut cell.reads, access);
            if let Some(&atomics) = self.atomics.get(index) {
                conflict = conflict.or(judge.conflict_among(atomics, true));
            }
        }
        conflict
    }

    /// Does what [`Self::read`] would for each of several lanes in turn, in shared memory. The judge's
    /// access is the last lane's. Gives false, and notes nothing, unless plainly none has a conflict.
    #[inline(always)]
    pub fn read_together(
        &mut self,
        offset: usize,
        bytes: usize,
        readers: Lanes,
        judge: &Judge,
    ) -> bool {
        let cells = self.cells_of(offset, bytes);
        let (cells, last) = (&mut self.cells[cells], judge.access);
        if !self.atomics.is_empty()
            || !cells
                .iter()
                .all(|it| judge.view.is_past_a_barrier(it.write))
        {
            return false;
        }
        let other = last.in_lane(lanes::last(readers & !(1 << last.lane())));
        for Cell { reads, .. } in cells {
            let farthest = match reads.map(|it| judge.distance(it)) {
                [..=IN_THE_WARP, ..=IN_THE_WARP] => other,
                [latest, older] if latest >= older => reads[0],
                _ => reads[1],
            };
            *reads = [last, farthest];
        }
        true
    }

    /// `is_unchanged` says that the bytes hold what is stored already.
    #[inline(always)]
    pub fn write(
        &mut self,
        offset: usize,
        bytes: usize,
        is_unchanged: bool,
        judge: &mut Judge,
    ) -> Option<Conflict> {
        let mut conflict = None;
        for index in self.cells_of(offset, bytes) {
            let cell = &mut self.cells[index];
            if !judge.is_before(cell.write, false) {
                // Threads may all store one value, as compilers have them do, and any order gives that value.
                if is_unchanged {
                    judge.note(&mut cell.reads, judge.access.by_the_warp());
                    continue;
                }
                conflict = Some(Conflict {
                    earlier: cell.write,
                    is_write: true,
                });
            }
            conflict = conflict.or(judge.conflict_among(cell.reads, false));
            *cell = Cell {
                write: judge.access,
                reads: Pair::default(),
            };
            if let Some(atomics) = self.atomics.get_mut(index) {
                conflict = conflict.or(judge.conflict_among(std::mem::take(atomics), true));
            }
        }
        conflict
    }

    /// An atomic or volatile write.
    pub fn update(
        &mut self,
        offset: usize,
        bytes: usize,
        is_unchanged: bool,
        judge: &mut Judge,
    ) -> Option<Conflict> {
        let (cells, mut conflict) = (self.cells_of(offset, bytes), None);
        self.atomics.resize(self.cells.len(), Pair::default());
        for index in cells {
            let Cell { write, reads } = self.cells[index];
            conflict = conflict
                .or(judge.conflict_among([write, Stamp::NONE], true))
                .or(judge.conflict_among(reads, false));
            if !is_unchanged || judge.strength(judge.access) != Strength::Volatile {
                conflict = conflict.or(judge.conflict_among(self.atomics[index], true));
            }
            judge.note(&mut self.atomics[index], judge.access);
        }
        conflict
    }

    /// A thread that has seen the result of the atomics here comes after them, as the last of many
    /// blocks does when it resets their counter.
    pub fn observe(&mut self, offset: usize, bytes: usize, judge: &Judge) {
        for index in self.cells_of(offset, bytes) {
            let seen = self.atomics.get_mut(index).into_iter().flatten();
            seen.filter(|it| **it != judge.access && **it != Stamp::NONE && judge.may_meet(**it))
                .for_each(|it| *it = Stamp::NONE);
        }
    }

    /// A copy that was in flight has ended, and counts from now as the write `ended`.
    pub fn land(&mut self, offset: usize, bytes: usize, copy: Stamp, ended: Stamp) {
        let cells = self.cells_of(offset, bytes);
        for cell in &mut self.cells[cells] {
            // A copy of what was there already is among the reads.
            let stamps = std::iter::once(&mut cell.write).chain(&mut cell.reads);
            stamps
                .filter(|it| it.by_the_warp() == copy.by_the_warp())
                .for_each(|it| *it = ended);
        }
    }

    pub fn last_write(&self, offset: usize) -> Stamp {
        let index = offset >> self.shift;
        let atomic = self
            .atomics
            .get(index)
            .map(|pair| pair[0])
            .filter(|&it| it != Stamp::NONE);
        atomic
            .or(self.cells.get(index).map(|cell| cell.write))
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanes_that_read_together_leave_what_they_would_in_turn() {
        let (mut timeline, sites) = (Timeline::default(), [Site::default()]);
        let mut view = View::new(0, 1);
        view.block_floor = timeline.tick();
        view.synchronise_warp(&mut timeline);
        // Before each barrier and after both: by a reader, by another lane, and by another warp.
        let direct = (1..=3).flat_map(|time| [33, 36, 41, 5].map(|it| Stamp::new(time, 0, it)));
        let copies = direct.clone().map(|it| it.through(Channel::CopyOut));
        let stamps = Vec::from_iter(direct.chain(copies).chain([Stamp::NONE]));
        let pairs = stamps
            .iter()
            .flat_map(|&a| stamps.iter().map(move |&b| [a, b]));
        let cells = pairs.flat_map(|reads| stamps.iter().map(move |&write| Cell { write, reads }));
        let mut judge = Judge {
            access: Stamp::new(timeline.now, 0, 32),
            view: &mut view,
            timeline: &timeline,
            sites: &sites,
            own_from: Stamp::NONE,
        };
        let mut served = 0;
        for (cell, readers) in cells.flat_map(|cell| [0b1_0010, 0b1_0111].map(|it| (cell, it))) {
            let mut in_turn = Shadow {
                cells: vec![cell; 4],
                atomics: Vec::new(),
                shift: 2,
            };
            let (mut together, mut conflict) = (in_turn.clone(), None);
            for lane in lanes::each(readers) {
                judge.access = judge.access.in_lane(lane);
                conflict = conflict.or(in_turn.read(0, 8, &mut judge));
            }
            if together.read_together(0, 8, readers, &judge) {
                assert!(conflict.is_none(), "{cell:?}");
                assert_eq!(together.cells, in_turn.cells, "{cell:?}");
                served += 1;
            } else {
                assert_eq!(together.cells, [cell; 4]);
            }
        }
        // No write, four before the block's barrier, and three of this warp before its own.
        assert_eq!(served, 8 * 2 * stamps.len().pow(2));
    }
}
