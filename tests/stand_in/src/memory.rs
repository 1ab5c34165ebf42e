//! Device memory. Its addresses are host addresses, since the emulator's kernels use them as
//! pointers.

use std::collections::BTreeMap;

use kassay_emulator::Memory;

use crate::Behaviour;
use crate::status::{Result, Status};

pub const CAPACITY: usize = 4 << 30;
const LEFT_BY_A_CROWD: usize = 16 << 20;

/// A driver does not clear new memory, so nothing may count on zeros.
const LEFTOVER: u8 = 0xa5;

#[derive(Default)]
pub struct Heap(BTreeMap<u64, Memory>);

impl Heap {
    /// What the driver says is free.
    pub fn free_bytes(&self) -> usize {
        self.room(Behaviour::Crowded.is_selected())
    }

    fn room(&self, is_crowded: bool) -> usize {
        let ours: usize = self.0.values().map(|memory| memory.len()).sum();
        (if is_crowded {
            LEFT_BY_A_CROWD
        } else {
            CAPACITY
        }) - ours
    }

    pub fn allocate(&mut self, bytes: usize) -> Result<u64> {
        if bytes == 0 {
            return Err(Status::INVALID_VALUE);
        }
        if bytes
            > self.room(Behaviour::Crowded.is_selected() || Behaviour::CrowdedLater.is_selected())
        {
            return Err(Status::OUT_OF_MEMORY);
        }
        let mut memory = Memory::new(bytes).map_err(|_| Status::OUT_OF_MEMORY)?;
        memory.fill(LEFTOVER);
        let address = memory.address();
        self.0.insert(address, memory);
        Ok(address)
    }

    pub fn free(&mut self, address: u64) -> Result {
        self.0
            .remove(&address)
            .map(drop)
            .ok_or(Status::INVALID_VALUE)
    }

    pub fn allocations(&mut self) -> impl Iterator<Item = (u64, &mut [u8])> {
        self.0
            .iter_mut()
            .map(|(&address, memory)| (address, &mut memory[..]))
    }

    /// A range that lies within one live allocation.
    pub fn range(&mut self, address: u64, bytes: usize) -> Result<&mut [u8]> {
        let (start, memory) = self
            .0
            .range_mut(..=address)
            .next_back()
            .ok_or(Status::INVALID_VALUE)?;
        let rest = memory.get_mut((address - start) as usize..);
        rest.and_then(|rest| rest.get_mut(..bytes))
            .ok_or(Status::INVALID_VALUE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ranges_of_live_allocations_are_given() {
        let mut heap = Heap::default();
        let address = heap.allocate(8).unwrap();
        assert_eq!(heap.range(address + 6, 2).unwrap(), [LEFTOVER; 2]);
        assert!(heap.range(address + 6, 3).is_err() && heap.range(address - 1, 1).is_err());
        assert!(heap.free(address + 1).is_err());
        heap.free(address).unwrap();
        assert!(heap.range(address, 1).is_err() && heap.free(address).is_err());
    }
}
