//! `ld` and `st`.

use std::array;

use super::Executor;
use super::access::{Target, sized};
use crate::error::Result;
use crate::instruction::{Op, SINK, Strength, Transfer};
use crate::lanes::{self, Lanes, Row, WARP};
use crate::memory::Undefined;

/// A warp's access takes about as long as this many ordinary instructions.
const WORK: u64 = 8;

/// The 16 bytes that each lane can move, a word to a row.
pub type Words = [Row; 4];

#[inline(always)]
pub fn put_bytes<const N: usize>(words: &mut Words, lanes: Lanes, bytes: [u8; N]) {
    let mut padded = [[0; 4]; 4];
    padded.as_flattened_mut()[..N].copy_from_slice(&bytes);
    for lane in lanes::each(lanes) {
        for (row, word) in words.iter_mut().zip(padded).take(N.div_ceil(4)) {
            row[lane] = u32::from_le_bytes(word);
        }
    }
}

impl Transfer {
    fn bytes(&self) -> usize {
        self.ty.bytes() as usize * self.values.len()
    }
}

impl Executor<'_, '_> {
    pub(super) fn load(&mut self, load: &Transfer, lanes: Lanes) -> Result<()> {
        let (bytes, size) = (load.bytes(), load.ty.bytes() as usize);
        let addresses = self.addresses(&load.address, lanes, bytes as u64)?;
        self.count_access(load.address.space, &addresses, lanes, bytes as u64);
        self.progress.work += WORK;
        let (mut words, mut undefined) = ([[0; WARP]; 4], Vec::new());
        sized!(
            bytes,
            self.read_words(load, &addresses, lanes, &mut words, &mut undefined)
        );
        if self.site().strength != Strength::Plain {
            let target = |lane: usize| Target::new(load.address.space, addresses[lane]);
            lanes::each(lanes).for_each(|lane| self.observe(lane, target(lane), bytes));
            let lane = lanes::first(lanes);
            self.poll(target(lane), words[0][lane].into());
        }
        let registers = &mut self.warp.registers;
        for (offset, &to) in (0..).step_by(size).zip(&load.values) {
            let (word, shift) = (&words[offset / 4], offset % 4 * 8);
            match size {
                8 => [(to.low, word), (to.high, &words[offset / 4 + 1])]
                    .into_iter()
                    .for_each(|it| registers.write_row(it.0, it.1, lanes)),
                4 if to.high == SINK => registers.write_row(to.low, word, lanes),
                _ => {
                    let (mask, sign) = (
                        u32::MAX >> (32 - 8 * size),
                        u32::from(load.ty.is_signed()) << (8 * size - 1),
                    );
                    let low = word.map(|it| (it >> shift & mask ^ sign).wrapping_sub(sign));
                    registers.write_row(to.low, &low, lanes);
                    registers.write_row(
                        to.high,
                        &low.map(|it| if it & sign == 0 { 0 } else { u32::MAX }),
                        lanes,
                    );
                }
            }
            for &(lane, undefined) in &undefined {
                registers.set_taint(to, lane, undefined.in_bits(offset..offset + size));
            }
        }
        Ok(())
    }

    fn read_words<const N: usize>(
        &mut self,
        load: &Transfer,
        addresses: &[u64; WARP],
        lanes: Lanes,
        words: &mut Words,
        undefined: &mut Vec<(usize, Undefined)>,
    ) {
        let stamp = self.stamp(0);
        let left = self.broadcast::<N>(load.address.space, addresses, lanes, words);
        for lane in lanes::each(left) {
            let (bytes, unwritten) = self.read::<N>(
                stamp.in_lane(lane),
                Target::new(load.address.space, addresses[lane]),
            );
            put_bytes(words, 1 << lane, bytes);
            if let Some(unwritten) = unwritten {
                undefined.push((lane, unwritten));
            }
        }
    }

    fn judge_late_read(&mut self, pc: u32, lanes: Lanes) -> Result<()> {
        let instruction = &self.grid.kernel.instructions[pc as usize];
        let Op::Load(load) = &instruction.op else {
            return Ok(());
        };
        let store = std::mem::replace(&mut self.pc, pc);
        let lanes = instruction
            .guard
            .map_or(lanes, |guard| self.passing(guard, lanes));
        let (addresses, stamp) = (self.addresses(&load.address, lanes, 1)?, self.stamp(0));
        lanes::each(lanes)
            .for_each(|lane| self.judge_read(stamp.in_lane(lane), addresses[lane], load.bytes()));
        (self.pc, self.progress.work) = (store, self.progress.work + 1);
        Ok(())
    }

    pub(super) fn store(&mut self, store: &Transfer, lanes: Lanes) -> Result<()> {
        store
            .late_reads
            .iter()
            .try_for_each(|&pc| self.judge_late_read(pc, lanes))?;
        let (bytes, size) = (store.bytes(), store.ty.bytes() as usize);
        let addresses = self.addresses(&store.address, lanes, bytes as u64)?;
        self.count_access(store.address.space, &addresses, lanes, bytes as u64);
        self.progress.work += WORK;
        let (mut words, registers): (Words, _) = ([[0; WARP]; 4], &self.warp.registers);
        for (offset, &from) in (0..).step_by(size).zip(&store.values) {
            let (mask, shift) = (u32::MAX >> (32 - 8 * size.min(4)), offset % 4 * 8);
            words[offset / 4]
                .iter_mut()
                .zip(registers.row(from.low))
                .for_each(|(word, value)| *word |= (value & mask) << shift);
            if size == 8 {
                words[offset / 4 + 1] = *registers.row(from.high);
            }
        }
        let released = (self.site().strength != Strength::Plain)
            .then(|| self.prepare_release(store.releases, lanes));
        sized!(bytes, self.write_words(store, &addresses, lanes, &words));
        if let Some(released) = released {
            lanes::each(lanes).for_each(|lane| {
                self.release(
                    Target::new(store.address.space, addresses[lane]),
                    &released,
                    false,
                )
            });
        }
        Ok(())
    }

    fn write_words<const N: usize>(
        &mut self,
        store: &Transfer,
        addresses: &[u64; WARP],
        lanes: Lanes,
        words: &Words,
    ) {
        let (stamp, is_reduced) = (self.stamp(0), self.site().stores_a_reduction);
        let tainted = store
            .values
            .iter()
            .fold(0, |all, &value| all | self.warp.registers.undefined(value));
        for lane in lanes::each(lanes) {
            let undefined = if lanes::has(tainted, lane) {
                self.undefined_bytes(store, lane)
            } else {
                None
            };
            let is_alike = |other: &usize| addresses[*other] == addresses[lane];
            let from = if is_reduced {
                lanes::each(lanes).find(is_alike).unwrap_or(lane)
            } else {
                lane
            };
            let bytes = array::from_fn(|byte| words[byte / 4][from].to_le_bytes()[byte % 4]);
            self.write::<N>(
                stamp.in_lane(lane),
                Target::new(store.address.space, addresses[lane]),
                bytes,
                undefined,
            );
        }
    }

    #[cold]
    fn undefined_bytes(&self, store: &Transfer, lane: usize) -> Option<Undefined> {
        let size = store.ty.bytes() as usize;
        let parts = store
            .values
            .iter()
            .enumerate()
            .filter_map(|(place, &value)| {
                let part = self.warp.registers.taint(value, lane).in_bytes(size)?;
                Some(Undefined {
                    bytes: part.bytes << (place * size),
                    ..part
                })
            });
        parts.reduce(|first, other| Undefined {
            bytes: first.bytes | other.bytes,
            ..first
        })
    }
}
