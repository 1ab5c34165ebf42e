//! Philox in WebAssembly's vectors, with eight blocks in registers. The portable loop goes through
//! memory each round.

use std::arch::wasm32::*;
use std::array::from_fn;
use std::hint::black_box;

use super::{KEY_STEPS, MULTIPLIERS, ROUNDS};

/// Writes as many of the leading blocks as it can, and says how many.
pub fn leading_blocks(key: [u32; 2], stream: [u32; 2], first: u64, out: &mut [[u8; 16]]) -> usize {
    let before_a_carry = out.len().min((u32::MAX - first as u32) as usize);
    let groups = out[..before_a_carry]
        .as_chunks_mut::<4>()
        .0
        .as_chunks_mut::<2>()
        .0;
    let round = |round: usize| {
        let key = from_fn(|n| key[n].wrapping_add(KEY_STEPS[n].wrapping_mul(round as u32)));
        [key, MULTIPLIERS.map(|it| it as u32)].map(|pair| pair.map(|it| u32x4_splat(it)))
    };
    // In sight of the optimiser the rounds are unrolled, and wasmtime then runs out of registers. Each
    // round has its own copy of the multipliers: one copy would be widened ahead of the loop, and a
    // product of wide numbers takes eight instructions in place of three.
    let rounds: [[[v128; 2]; 2]; ROUNDS] = black_box(from_fn(round));
    for (number, group) in groups.iter_mut().enumerate() {
        let mut states: [[v128; 4]; 2] = from_fn(|half| {
            let low = u32x4_add(
                u32x4_splat(first as u32 + (8 * number + 4 * half) as u32),
                u32x4(0, 1, 2, 3),
            );
            [
                low,
                u32x4_splat((first >> 32) as u32),
                u32x4_splat(stream[0]),
                u32x4_splat(stream[1]),
            ]
        });
        for [key, multipliers] in &rounds {
            for state in &mut states {
                let [a, b, c, d] = *state;
                let ((p_high, p_low), (q_high, q_low)) =
                    (product(a, multipliers[0]), product(c, multipliers[1]));
                *state = [
                    v128_xor(q_high, v128_xor(b, key[0])),
                    q_low,
                    v128_xor(p_high, v128_xor(d, key[1])),
                    p_low,
                ];
            }
        }
        group
            .iter_mut()
            .zip(states)
            .for_each(|(blocks, state)| store(state, blocks));
    }
    8 * groups.len()
}

/// The high and the low words.
fn product(a: v128, b: v128) -> (v128, v128) {
    (
        u32x4_shuffle::<1, 3, 5, 7>(u64x2_extmul_low_u32x4(a, b), u64x2_extmul_high_u32x4(a, b)),
        u32x4_mul(a, b),
    )
}

/// From a vector for each word to a block for each lane.
fn store([a, b, c, d]: [v128; 4], blocks: &mut [[u8; 16]; 4]) {
    let first = [
        u32x4_shuffle::<0, 4, 1, 5>(a, b),
        u32x4_shuffle::<0, 4, 1, 5>(c, d),
    ];
    let last = [
        u32x4_shuffle::<2, 6, 3, 7>(a, b),
        u32x4_shuffle::<2, 6, 3, 7>(c, d),
    ];
    for (pair, [ab, cd]) in blocks.as_chunks_mut::<2>().0.iter_mut().zip([first, last]) {
        for (block, words) in pair
            .iter_mut()
            .zip([u64x2_shuffle::<0, 2>(ab, cd), u64x2_shuffle::<1, 3>(ab, cd)])
        {
            block[..8].copy_from_slice(&u64x2_extract_lane::<0>(words).to_le_bytes());
            block[8..].copy_from_slice(&u64x2_extract_lane::<1>(words).to_le_bytes());
        }
    }
}
