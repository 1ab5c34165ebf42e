//! Loads from shared memory in which several lanes have one address, as in most tiled products. Such
//! lanes are served together, with the result that serving them in turn would have.

use super::Executor;
use super::access::Target;
use super::transfer::{Words, put_bytes};
use crate::instruction::Space;
use crate::lanes::{self, Lanes, WARP};
use crate::memory::PAGE;

impl Executor<'_, '_> {
    /// Gives the lanes that are left, which include all that have something to report.
    #[inline]
    pub(super) fn broadcast<const N: usize>(
        &mut self,
        space: Space,
        addresses: &[u64; WARP],
        lanes: Lanes,
        words: &mut Words,
    ) -> Lanes {
        if space != Space::Shared {
            return lanes;
        }
        let (addresses, stamp) = (addresses.map(|it| it as u32), self.stamp(0));
        let mut left = lanes;
        while left != 0 {
            let address = addresses[lanes::first(left)];
            let readers = left & !lanes::nonzero(&addresses.map(|it| it ^ address));
            if readers.is_power_of_two() {
                break;
            }
            let (access, offset) = (stamp.in_lane(lanes::last(readers)), address as usize % PAGE);
            let Some((page, Some(judge))) =
                self.page(access, Target::Shared(address.into()), N, false)
            else {
                break;
            };
            if page.undefined_among(offset, N) != 0
                || !page.shadow.read_together(offset, N, readers, &judge)
            {
                break;
            }
            put_bytes::<N>(words, readers, page.get(offset));
            left &= !readers;
        }
        left
    }
}
