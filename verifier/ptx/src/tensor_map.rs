//! Tensor maps. A GPU's are opaque, so these have a layout of the machine's own.

use crate::types::Type;

/// What `cuTensorMapEncodeTiled` takes. Axes go from the innermost.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TensorMap {
    pub address: u64,
    /// As `tensormap.replace` numbers the types.
    pub element_type: u8,
    pub sides: Vec<u32>,
    /// In bytes, for each axis but the first.
    pub strides: Vec<u64>,
    pub box_sides: Vec<u32>,
    pub element_strides: Vec<u32>,
    /// As the driver numbers the modes.
    pub interleave: u8,
    pub swizzle: u8,
    pub fills_with_nan: bool,
}

/// Each field of `tensormap.replace`, with its offset, its size and how many of it there are.
const FIELDS: [(&str, u64, usize, u64); 11] = [
    ("global_address", 0, 8, 1),
    ("global_stride", 8, 8, 5),
    ("global_dim", 48, 4, 5),
    ("box_dim", 68, 4, 5),
    ("element_stride", 88, 4, 5),
    ("rank", 108, 1, 1),
    ("elemtype", 109, 1, 1),
    ("interleave_layout", 110, 1, 1),
    ("swizzle_mode", 111, 1, 1),
    ("fill_mode", 112, 1, 1),
    ("swizzle_atomicity", 113, 1, 1),
];

const TYPES: [&str; 13] = [
    "u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f32", "f64", "bf16", "tf32", "tf32",
];

impl TensorMap {
    pub const BYTES: usize = 128;

    /// The offset and the size of a field.
    pub(crate) fn field(name: &str, axis: u64) -> Option<(u64, usize)> {
        let &(_, offset, bytes, _) = FIELDS
            .iter()
            .find(|field| field.0 == name && axis < field.3)?;
        Some((offset + axis * bytes as u64, bytes))
    }

    pub fn to_bytes(&self) -> [u8; Self::BYTES] {
        let widened = |values: &[u32]| values.iter().map(|&it| it.into()).collect();
        let values: [Vec<u64>; 10] = [
            vec![self.address],
            self.strides.clone(),
            widened(&self.sides),
            widened(&self.box_sides),
            widened(&self.element_strides),
            vec![self.sides.len().saturating_sub(1) as u64],
            vec![self.element_type.into()],
            vec![self.interleave.into()],
            vec![self.swizzle.into()],
            vec![self.fills_with_nan.into()],
        ];
        let mut map = [0; Self::BYTES];
        for ((_, offset, size, count), values) in FIELDS.into_iter().zip(values) {
            for (place, value) in map[offset as usize..]
                .chunks_exact_mut(size)
                .zip(values)
                .take(count as usize)
            {
                place.copy_from_slice(&value.to_le_bytes()[..size]);
            }
        }
        map
    }

    pub(crate) fn from_bytes(map: &[u8; Self::BYTES]) -> Self {
        let [
            address,
            strides,
            sides,
            box_sides,
            element_strides,
            rank,
            ty,
            interleave,
            swizzle,
            fill,
            _,
        ] = FIELDS.map(|(_, offset, size, count)| {
            let value = |bytes: &[u8]| {
                bytes
                    .iter()
                    .rev()
                    .fold(0, |value, &byte| value << 8 | u64::from(byte))
            };
            Vec::from_iter(
                map[offset as usize..]
                    .chunks_exact(size)
                    .take(count as usize)
                    .map(value),
            )
        });
        let rank = rank[0] as usize + 1;
        let narrowed =
            |values: Vec<u64>| values.into_iter().take(rank).map(|it| it as u32).collect();
        Self {
            address: address[0],
            element_type: ty[0] as u8,
            sides: narrowed(sides),
            strides: strides.into_iter().take(rank - 1).collect(),
            box_sides: narrowed(box_sides),
            element_strides: narrowed(element_strides),
            interleave: interleave[0] as u8,
            swizzle: swizzle[0] as u8,
            fills_with_nan: fill[0] != 0,
        }
    }

    pub(crate) fn ty(&self) -> Option<Type> {
        Type::named(TYPES.get(usize::from(self.element_type))?)
    }

    /// Says which of the driver's rules the map breaks, if any.
    pub fn fault(&self) -> Option<&'static str> {
        let Some(ty) = self.ty().filter(|_| (1..=5).contains(&self.sides.len())) else {
            return Some("its type or its rank is not one that a map can have");
        };
        let row_bytes =
            u64::from(self.box_sides.first().copied().unwrap_or(0)) * u64::from(ty.bytes());
        let rules = [
            (
                self.address.is_multiple_of(16),
                "its address is not a multiple of 16",
            ),
            (
                self.strides
                    .iter()
                    .all(|it| it.is_multiple_of(16) && *it < 1 << 40),
                "a stride is not a multiple of 16 bytes",
            ),
            (
                self.sides.iter().all(|&it| it > 0),
                "a side of its tensor is 0",
            ),
            (
                self.box_sides.iter().all(|it| (1..=256).contains(it)),
                "a side of its box is not from 1 to 256",
            ),
            (
                row_bytes.is_multiple_of(16),
                "a row of its box is not a multiple of 16 bytes",
            ),
            (
                self.swizzle == 0 || self.swizzle <= 3 && row_bytes <= 16 << self.swizzle,
                "a row of its box is longer than its swizzle",
            ),
        ];
        rules
            .into_iter()
            .find(|(holds, _)| !holds)
            .map(|(_, fault)| fault)
    }
}

/// Where a 16-byte piece lies in shared memory, in a pattern whose rows have `span` bytes.
pub(crate) fn swizzled(address: u64, span: u64) -> u64 {
    address ^ (address >> 7 & (span / 16 - 1)) << 4
}
