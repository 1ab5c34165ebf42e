//! A stretch of memory, with what has been done to each byte of it.

use super::{Origin, Undefined};
use crate::order::Shadow;

pub const PAGE: usize = 256;
const PIECES: usize = PAGE / 16;

/// An access is aligned to its size and has at most 16 bytes, so it lies in one piece of one page.
#[derive(Clone)]
pub struct Page {
    pub bytes: [u8; PAGE],
    pub undefined: [u16; PIECES],
    /// Where the undefined bytes that were stored in each piece came from.
    origins: Option<Box<[Option<Origin>; PIECES]>>,
    pub shadow: Shadow,
}

/// The bits of `bytes` bytes at an address, among those of its piece.
#[inline]
pub fn piece_mask(address: u64, bytes: usize) -> u16 {
    (((1_u32 << bytes) - 1) << (address % 16)) as u16
}

impl Default for Page {
    /// Every real type reads these bytes as NaN.
    fn default() -> Self {
        Self {
            bytes: [0xff; PAGE],
            undefined: [u16::MAX; PIECES],
            origins: None,
            shadow: Shadow::default(),
        }
    }
}

impl Page {
    /// As a new page, but it keeps the memory of its shadow.
    pub fn clear(&mut self) {
        (self.bytes, self.undefined, self.origins) = ([0xff; PAGE], [u16::MAX; PIECES], None);
        self.shadow.clear();
    }

    #[inline]
    pub fn get<const N: usize>(&self, offset: usize) -> [u8; N] {
        std::array::from_fn(|byte| self.bytes[(offset & (PAGE - N)) + byte])
    }

    /// Counted from the first of the bytes.
    #[inline]
    pub fn undefined_among(&self, offset: usize, bytes: usize) -> u16 {
        (self.undefined[offset / 16 % PIECES] & piece_mask(offset as u64, bytes)) >> (offset % 16)
    }

    /// Absent where nothing was stored at all.
    pub fn origin(&self, offset: usize) -> Option<Origin> {
        self.origins.as_ref()?[offset / 16]
    }

    #[inline]
    pub fn put<const N: usize>(
        &mut self,
        offset: usize,
        bytes: [u8; N],
        undefined: Option<Undefined>,
    ) {
        self.bytes[offset & (PAGE - N)..][..N].copy_from_slice(&bytes);
        self.undefined[offset / 16 % PIECES] &= !piece_mask(offset as u64, N);
        if let Some(Undefined { bytes, origin }) = undefined {
            let is_the_first = self.undefined[offset / 16].trailing_zeros() as usize > offset % 16;
            self.undefined[offset / 16] |= bytes << (offset % 16);
            let kept = &mut self.origins.get_or_insert_default()[offset / 16];
            if is_the_first || kept.is_none() {
                *kept = Some(origin);
            }
        }
    }
}
