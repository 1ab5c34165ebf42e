//! One argument of a launch: a number, an address, or a struct of them.

use serde::{Deserialize, Serialize};

use super::SpecError;

/// No struct that is passed by value lies deeper.
const DEEPEST_STRUCT: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Argument {
    /// Little-endian. An address holds only its offset from the start of its buffer.
    bytes: Vec<u8>,
    /// Where in the bytes each address lies, and its place among the plan's buffers.
    addresses: Vec<(usize, usize)>,
    alignment: usize,
}

impl Argument {
    pub(super) fn number(bytes: Vec<u8>) -> Self {
        Self {
            alignment: bytes.len().max(1),
            bytes,
            addresses: Vec::new(),
        }
    }

    pub(super) fn address(buffer: usize, offset: u64) -> Self {
        Self {
            addresses: vec![(0, buffer)],
            ..Self::number(offset.to_le_bytes().into())
        }
    }

    /// Reads a struct such as `{x, i32(N), {f32(1), true}}`, laid out as C does, or else one `member`.
    pub(super) fn read(
        text: &str,
        depth: usize,
        member: &impl Fn(&str) -> Result<Self, SpecError>,
    ) -> Result<Self, SpecError> {
        let Some(inside) = text.strip_prefix('{') else {
            return member(text);
        };
        let inside = inside.strip_suffix('}').filter(|_| depth < DEEPEST_STRUCT);
        let inside = inside.ok_or_else(|| {
            SpecError::new("write a struct as its members in braces: `{x, i32(N)}`")
        })?;
        let (mut whole, mut open) = (Self::number(Vec::new()), 0_i64);
        let is_between = |c: char| {
            open += i64::from("({".contains(c)) - i64::from(")}".contains(c));
            c == ',' && open == 0
        };
        for text in inside
            .split(is_between)
            .map(str::trim)
            .filter(|text| !text.is_empty())
        {
            let Self {
                bytes,
                addresses,
                alignment,
            } = Self::read(text, depth + 1, member)?;
            let start = whole.bytes.len().next_multiple_of(alignment);
            whole.bytes.resize(start, 0);
            whole.bytes.extend(bytes);
            whole.addresses.extend(
                addresses
                    .into_iter()
                    .map(|(place, buffer)| (start + place, buffer)),
            );
            whole.alignment = whole.alignment.max(alignment);
        }
        whole.bytes.resize(
            whole.bytes.len().next_multiple_of(whole.alignment).max(1),
            0,
        );
        Ok(whole)
    }

    pub fn size(&self) -> u32 {
        self.bytes.len() as u32
    }

    /// What the kernel is passed, given the address of each of the plan's buffers.
    pub fn bytes(&self, start: impl Fn(usize) -> u64) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        for &(place, buffer) in &self.addresses {
            if let Some(address) = bytes[place..].first_chunk_mut() {
                *address = (start(buffer) + u64::from_le_bytes(*address)).to_le_bytes();
            }
        }
        bytes
    }
}
