//! Stretches of memory of any length, moved in the largest aligned pieces.

use std::ops::Range;

use super::Executor;
use super::access::{Target, sized};
use crate::memory::{Origin, Undefined};
use crate::order::Stamp;
use crate::registers::Taint;

#[derive(Default)]
pub struct Bytes {
    pub data: Vec<u8>,
    /// Where each undefined byte came from. It ends with the last of them.
    origins: Vec<Option<Origin>>,
}

impl Bytes {
    pub fn zeros(length: usize) -> Self {
        Self {
            data: vec![0; length],
            origins: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        self.data.clear();
        self.origins.clear();
    }

    pub fn is_defined(&self) -> bool {
        self.origins.is_empty()
    }

    pub fn mark(&mut self, offset: usize, Undefined { bytes, origin }: Undefined) {
        for byte in crate::lanes::each(bytes.into()) {
            self.origins
                .resize(self.origins.len().max(offset + byte + 1), None);
            self.origins[offset + byte] = Some(origin);
        }
    }

    /// For up to 16 bytes.
    #[inline]
    pub fn undefined(&self, range: Range<usize>) -> Option<Undefined> {
        let origins = self
            .origins
            .get(range.start..range.end.min(self.origins.len()))?;
        let bytes = origins
            .iter()
            .rev()
            .fold(0, |bytes, it| bytes << 1 | u16::from(it.is_some()));
        Some(Undefined {
            bytes,
            origin: origins.iter().find_map(|it| *it)?,
        })
    }

    /// Up to eight bytes, as a little-endian number.
    #[inline]
    pub fn value(&self, range: Range<usize>) -> u64 {
        self.data[range]
            .iter()
            .rev()
            .fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    pub fn set_value(&mut self, range: Range<usize>, value: u64, taint: Taint) {
        if let Some(undefined) = taint.in_bytes(range.len()) {
            self.mark(range.start, undefined);
        }
        self.data[range.clone()].copy_from_slice(&value.to_le_bytes()[..range.len()]);
    }
}

impl Taint {
    /// Of a value's first `count` bytes.
    pub fn in_bytes(self, count: usize) -> Option<Undefined> {
        let bytes = self.bits.to_le_bytes()[..count]
            .iter()
            .rev()
            .fold(0, |bytes, &it| bytes << 1 | u16::from(it != 0));
        (bytes != 0).then_some(Undefined {
            bytes,
            origin: self.origin,
        })
    }
}

impl Undefined {
    /// Of the value that some of the bytes make.
    pub fn in_bits(self, range: Range<usize>) -> Taint {
        let bits = range.rev().fold(0, |bits, byte| {
            bits << 8 | (u64::from(self.bytes >> byte & 1) * 0xff)
        });
        Taint {
            bits,
            origin: self.origin,
        }
    }
}

/// The offset and the size of each piece.
fn pieces(address: u64, length: usize) -> impl Iterator<Item = (usize, usize)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let bytes = 1
            << (length - offset)
                .checked_ilog2()?
                .min(address.wrapping_add(offset as u64).trailing_zeros())
                .min(4);
        offset += bytes;
        Some((offset - bytes, bytes))
    })
}

impl Executor<'_, '_> {
    /// Adds to the end of `into`.
    pub(super) fn read_bytes(
        &mut self,
        access: Stamp,
        from: Target,
        length: usize,
        into: &mut Bytes,
    ) {
        self.progress.work += length as u64 / 64;
        for (offset, bytes) in pieces(from.address(), length) {
            sized!(
                bytes,
                self.read_piece(access, from.plus(offset as u64), into)
            );
        }
    }

    fn read_piece<const N: usize>(&mut self, access: Stamp, from: Target, into: &mut Bytes) {
        let (bytes, undefined) = self.read::<N>(access, from);
        if let Some(undefined) = undefined {
            into.mark(into.data.len(), undefined);
        }
        into.data.extend(bytes);
    }

    pub(super) fn write_bytes(
        &mut self,
        access: Stamp,
        to: Target,
        from: &Bytes,
        range: Range<usize>,
    ) {
        self.progress.work += range.len() as u64 / 64;
        for (offset, bytes) in pieces(to.address(), range.len()) {
            sized!(
                bytes,
                self.write_piece(access, to.plus(offset as u64), from, range.start + offset)
            );
        }
    }

    fn write_piece<const N: usize>(
        &mut self,
        access: Stamp,
        to: Target,
        from: &Bytes,
        offset: usize,
    ) {
        let bytes = &from.data[offset..][..N];
        self.write::<N>(
            access,
            to,
            std::array::from_fn(|byte| bytes[byte]),
            from.undefined(offset..offset + N),
        );
    }
}
