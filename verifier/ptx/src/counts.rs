//! What a profiler would count of each source line. None of it is a time.

use crate::lanes::{self, Lanes, WARP};

const SECTOR_BYTES: u64 = 32;
const BANKS: u64 = 32;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LineCounts {
    /// As `file:line`.
    pub line: String,
    /// The 32-byte sectors of global memory that were moved, and the fewest that could have served.
    pub sectors: [u64; 2],
    /// The passes over shared memory's banks, and as many as there would be with no conflict.
    pub wavefronts: [u64; 2],
    /// The threads that took a forward branch at which their warp split, and those that did not.
    pub branches: [u64; 2],
}

fn add(sum: &mut [u64; 2], more: [u64; 2]) {
    *sum = [sum[0] + more[0], sum[1] + more[1]];
}

impl LineCounts {
    pub fn add(&mut self, other: &Self) {
        add(&mut self.sectors, other.sectors);
        add(&mut self.wavefronts, other.wavefronts);
        add(&mut self.branches, other.branches);
    }

    pub(crate) fn is_empty(&self) -> bool {
        [self.sectors, self.wavefronts, self.branches] == [[0; 2]; 3]
    }

    pub(crate) fn count_branch(&mut self, taken: Lanes, lanes: Lanes) {
        let ways = [taken, lanes & !taken].map(|it| it.count_ones().into());
        if !ways.contains(&0) {
            add(&mut self.branches, ways);
        }
    }

    pub(crate) fn count_global(&mut self, addresses: &[u64; WARP], lanes: Lanes, bytes: u64) {
        let mut places = distinct(addresses, lanes);
        let least = (places.len() as u64 * bytes).div_ceil(SECTOR_BYTES);
        places.dedup_by_key(|address| *address / SECTOR_BYTES);
        add(&mut self.sectors, [places.len() as u64, least]);
    }

    /// Wide accesses are served half or a quarter of the warp at a time. Lanes share a word freely.
    pub(crate) fn count_shared(&mut self, addresses: &[u64; WARP], lanes: Lanes, bytes: u64) {
        let words = bytes.div_ceil(4);
        let (together, units) = (
            WARP / words as usize,
            addresses.map(|address| address / (4 * words)),
        );
        for first in (0..WARP).step_by(together) {
            let mut banks = [0; BANKS as usize];
            let served = distinct(&units, lanes & Lanes::MAX >> (WARP - together) << first);
            served
                .iter()
                .for_each(|unit| banks[(unit * words % BANKS) as usize] += 1);
            add(
                &mut self.wavefronts,
                [
                    banks.into_iter().max().unwrap_or(0),
                    u64::from(!served.is_empty()),
                ],
            );
        }
    }
}

fn distinct(values: &[u64; WARP], lanes: Lanes) -> Vec<u64> {
    let mut values: Vec<u64> = lanes::each(lanes).map(|lane| values[lane]).collect();
    values.sort_unstable();
    values.dedup();
    values
}
