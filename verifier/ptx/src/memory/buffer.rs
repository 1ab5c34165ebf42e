//! The global memory that a launch is given.

use std::ops::Range;

pub struct Buffer<'a> {
    pub name: &'a str,
    /// What the kernel's pointers hold. No two buffers may overlap.
    pub address: u64,
    pub bytes: &'a mut [u8],
    /// A finding gives its index in these. With 0, it takes the size of the access.
    pub element_bytes: u32,
    /// Absent if every byte counts as written.
    pub unwritten: Option<&'a mut Unwritten>,
    /// An undefined value that is left here is a finding.
    pub is_output: bool,
}

/// Which bytes of a buffer nothing has written.
#[derive(Debug, Clone)]
pub struct Unwritten {
    /// The number of the first piece, where pieces are 16 bytes of the address space.
    first: u64,
    pieces: Vec<u16>,
}

impl Unwritten {
    pub fn all(addresses: Range<u64>) -> Self {
        let first = addresses.start / 16;
        Self {
            first,
            pieces: vec![u16::MAX; (addresses.end.div_ceil(16) - first) as usize],
        }
    }

    /// For what the host writes. Addresses outside the buffer are passed over.
    pub fn set(&mut self, addresses: Range<u64>, is_unwritten: bool) {
        for piece in addresses.start / 16..addresses.end.div_ceil(16) {
            let [start, end] =
                [addresses.start, addresses.end].map(|it| it.saturating_sub(piece * 16).min(16));
            let bytes = ((1_u32 << end) - (1 << start.min(end))) as u16;
            self.update(piece * 16, bytes, if is_unwritten { bytes } else { 0 });
        }
    }

    pub fn has(&self, address: u64) -> bool {
        self.piece(address) >> (address % 16) & 1 == 1
    }

    /// A bit for each byte of the piece that holds `address`.
    #[inline]
    pub(crate) fn piece(&self, address: u64) -> u16 {
        let index = usize::try_from((address / 16).wrapping_sub(self.first)).ok();
        index
            .and_then(|index| self.pieces.get(index))
            .copied()
            .unwrap_or(0)
    }

    pub(crate) fn update(&mut self, address: u64, written: u16, undefined: u16) {
        let index = usize::try_from((address / 16).wrapping_sub(self.first)).ok();
        if let Some(piece) = index.and_then(|index| self.pieces.get_mut(index)) {
            *piece = *piece & !written | undefined & written;
        }
    }
}
