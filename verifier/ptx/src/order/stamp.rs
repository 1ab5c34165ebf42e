//! Who made an access, when, and with which instruction.

use crate::lanes::WARP;

/// How an access is made. The asynchronous ones stay in flight until they are waited for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Channel {
    Direct,
    /// `cp.async`, or a bulk copy into shared memory.
    CopyIn,
    /// A bulk copy out of shared memory.
    CopyOut,
    /// wgmma reading shared memory.
    Product,
}

/// From the top bit down: the channel, the time, whether the whole warp made it, the instruction
/// and the thread. So one comparison finds a direct access that came before some time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp(u64);

const WHOLE_WARP: u64 = 1 << 30;

impl Stamp {
    pub const NONE: Self = Self(0);
    pub const LAST_TIME: u32 = (1 << 31) - 1;

    /// No direct access at `time` has a lower stamp.
    #[inline]
    pub fn at(time: u32) -> Self {
        Self(u64::from(time & Self::LAST_TIME) << 31)
    }

    #[inline]
    pub fn new(time: u32, pc: u32, thread: usize) -> Self {
        Self(Self::at(time).0 | u64::from(pc) << 10 | thread as u64)
    }

    #[inline]
    pub fn in_lane(self, lane: usize) -> Self {
        Self(self.0 & !(WARP as u64 - 1) | lane as u64)
    }

    pub fn through(self, channel: Channel) -> Self {
        Self(self.0 | (channel as u64) << 62)
    }

    pub fn by_the_warp(self) -> Self {
        Self(self.0 | WHOLE_WARP)
    }

    #[inline]
    pub fn channel(self) -> Channel {
        [
            Channel::Direct,
            Channel::CopyIn,
            Channel::CopyOut,
            Channel::Product,
        ][(self.0 >> 62) as usize]
    }

    #[inline]
    pub fn time(self) -> u32 {
        (self.0 >> 31) as u32 & Self::LAST_TIME
    }

    pub fn is_by_the_warp(self) -> bool {
        self.0 & WHOLE_WARP != 0
    }

    #[inline]
    pub fn pc(self) -> u32 {
        (self.0 >> 10) as u32 & 0xf_ffff
    }

    #[inline]
    pub fn thread(self) -> usize {
        self.0 as usize & 1023
    }

    #[inline]
    pub fn warp(self) -> usize {
        self.thread() / WARP
    }

    #[inline]
    pub fn lane(self) -> usize {
        self.thread() % WARP
    }
}
