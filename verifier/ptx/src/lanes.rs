//! The 32 lanes of a warp, as a set and as a row of values.

use std::array;

pub const WARP: usize = 32;

/// Bit `n` is lane `n`.
pub type Lanes = u32;
pub const ALL: Lanes = Lanes::MAX;

/// One 32-bit value for each lane.
pub type Row = [u32; WARP];

/// Looking a lane's bit up compiles to vector code, and shifting by its number does not.
const BITS: Row = {
    let (mut bits, mut lane) = ([0; WARP], 0);
    while lane < WARP {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

#[inline]
pub fn each(mut lanes: Lanes) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| first(lanes))?;
        lanes &= lanes - 1;
        Some(lane)
    })
}

#[inline]
pub fn first(lanes: Lanes) -> usize {
    lanes.trailing_zeros() as usize % WARP
}

#[inline]
pub fn last(lanes: Lanes) -> usize {
    WARP - 1 - lanes.leading_zeros() as usize % WARP
}

#[inline]
pub fn has(lanes: Lanes, lane: usize) -> bool {
    lanes >> lane & 1 == 1
}

#[inline]
pub fn nonzero(row: &Row) -> Lanes {
    row.iter().zip(BITS).fold(0, |set, (&value, bit)| {
        set | if value != 0 { bit } else { 0 }
    })
}

#[inline]
pub fn blend(into: &mut Row, from: &Row, lanes: Lanes) {
    *into = if lanes == ALL {
        *from
    } else {
        array::from_fn(|lane| {
            if lanes & BITS[lane] != 0 {
                from[lane]
            } else {
                into[lane]
            }
        })
    };
}
