//! Loads and stores of matrices. The warp makes each as one, so its lanes meet first.

use std::array;

use super::Executor;
use super::access::Target;
use super::bytes::Bytes;
use crate::error::Result;
use crate::instruction::{Address, Fragment, Matrix, Operand, Space};
use crate::lanes::{self, ALL, Row, WARP};
use crate::registers::Taint;

impl Executor<'_, '_> {
    pub(super) fn matrix(&mut self, matrix: &Matrix) -> Result<()> {
        if matches!(matrix, Matrix::Tiles { .. } | Matrix::Whole { .. }) {
            self.warp.view.synchronise_warp(&mut self.progress.timeline);
            self.progress.work += 12;
        }
        match matrix {
            Matrix::Tiles {
                address,
                registers,
                transposes,
                stores,
            } => {
                let lanes = ALL >> (WARP - 8 * registers.len());
                let addresses = self.addresses(address, lanes, 16)?;
                self.count_access(address.space, &addresses, lanes, 16);
                for (tile, &register) in registers.iter().enumerate() {
                    let rows =
                        array::from_fn(|row| Target::new(address.space, addresses[8 * tile + row]));
                    if *stores {
                        self.store_tile(register, rows, 8 * tile, *transposes)
                    } else {
                        self.load_tile(register, rows, 8 * tile, *transposes)
                    }
                }
            }
            &Matrix::Transpose { to, from } => {
                let (values, taints) = self.tile_in(from, true);
                self.set_tile(to, &values, taints.as_deref(), false);
            }
            Matrix::Whole {
                address,
                stride,
                fragment,
                is_by_rows,
                stores,
            } => self.whole(address, *stride, fragment, *is_by_rows, *stores)?,
            Matrix::Product(product) => self.product(product)?,
            Matrix::Commit => self.enter_group_barrier(),
            Matrix::Wait(left) => self.wait_for_products(*left),
        }
        Ok(())
    }

    /// An 8 x 8 tile of 16-bit elements has a word in each lane, by rows. Lanes from `first` on named the rows.
    fn load_tile(&mut self, to: Operand, rows: [Target; 8], first: usize, transposes: bool) {
        let (mut words, mut taints, stamp) =
            ([0; WARP], None::<Vec<Taint>>, self.stamp(0).by_the_warp());
        for (row, target) in rows.into_iter().enumerate() {
            let (bytes, undefined) = self.read::<16>(stamp.in_lane(first + row), target);
            words[4 * row..][..4]
                .iter_mut()
                .zip(bytes.as_chunks().0)
                .for_each(|(word, bytes)| *word = u32::from_le_bytes(*bytes));
            if let Some(undefined) = undefined {
                let taints = taints.get_or_insert_with(|| vec![Taint::default(); WARP]);
                (0..4).for_each(|word| {
                    taints[4 * row + word] = undefined.in_bits(4 * word..4 * word + 4)
                });
            }
        }
        self.set_tile(to, &words, taints.as_deref(), transposes);
    }

    fn store_tile(&mut self, from: Operand, rows: [Target; 8], first: usize, transposes: bool) {
        let ((words, taints), mut bytes) = (self.tile_in(from, transposes), Bytes::zeros(4 * WARP));
        for (lane, word) in words.into_iter().enumerate() {
            bytes.set_value(
                4 * lane..4 * lane + 4,
                word.into(),
                taints.as_ref().map(|it| it[lane]).unwrap_or_default(),
            );
        }
        for (row, target) in rows.into_iter().enumerate() {
            self.write_bytes(
                self.stamp(first + row).by_the_warp(),
                target,
                &bytes,
                16 * row..16 * row + 16,
            );
        }
    }

    fn tile_in(&self, from: Operand, transposes: bool) -> (Row, Option<Vec<Taint>>) {
        let registers = &self.warp.registers;
        let taints = (registers.undefined(from) != 0)
            .then(|| Vec::from_iter((0..WARP).map(|lane| registers.taint(from, lane))));
        match transposes {
            true => (
                transposed(registers.row(from.low)),
                taints.map(|it| transposed_taints(&it)),
            ),
            false => (*registers.row(from.low), taints),
        }
    }

    fn set_tile(&mut self, to: Operand, words: &Row, taints: Option<&[Taint]>, transposes: bool) {
        self.warp.registers.write(
            to,
            &if transposes {
                transposed(words)
            } else {
                *words
            },
            ALL,
        );
        let taints = taints.map(|it| {
            if transposes {
                transposed_taints(it)
            } else {
                it.to_vec()
            }
        });
        taints
            .into_iter()
            .flatten()
            .enumerate()
            .for_each(|(lane, taint)| self.warp.registers.set_taint(to, lane, taint));
    }

    /// `wmma.load` and `wmma.store`, a line of the matrix at a time.
    fn whole(
        &mut self,
        address: &Address,
        stride: Operand,
        fragment: &Fragment,
        is_by_rows: bool,
        stores: bool,
    ) -> Result<()> {
        self.require_defined(stride, ALL, "an address");
        let bits = fragment.ty.bits as usize;
        let [lines, length] = if is_by_rows {
            [fragment.rows, fragment.columns]
        } else {
            [fragment.columns, fragment.rows]
        };
        let (start, line_bytes) = (
            self.target(address, 0, bits.max(32) as u64 / 8)?,
            length * bits / 8,
        );
        let step =
            i64::from(self.warp.registers.row(stride.low)[0].cast_signed()) * bits as i64 / 8;
        let line_at = |line: usize| start.plus((line as i64 * step).cast_unsigned());
        let bit_of = |[row, column]: [usize; 2]| {
            bits * if is_by_rows {
                row * length + column
            } else {
                column * length + row
            }
        };
        let bytes_of = |place| bit_of(place) / 8..(bit_of(place) + bits).div_ceil(8);
        let stamp = self.stamp(0).by_the_warp();
        if self.block.is_counted && line_bytes >= 16 {
            // Lanes take 16 bytes each, down the lines first, as ldmatrix has them do.
            for first in (0..lines * line_bytes / 16).step_by(WARP) {
                let addresses = array::from_fn(|lane| {
                    line_at((first + lane) % lines)
                        .address()
                        .wrapping_add(((first + lane) / lines * 16) as u64)
                });
                let lanes = ALL >> WARP.saturating_sub(lines * line_bytes / 16 - first);
                self.count_access(
                    if matches!(start, Target::Shared(_)) {
                        Space::Shared
                    } else {
                        address.space
                    },
                    &addresses,
                    lanes,
                    16,
                );
            }
        }
        if stores {
            let (mut bytes, registers) = (Bytes::zeros(lines * line_bytes), &self.warp.registers);
            for (slice, lane) in fragment
                .slices()
                .flat_map(|slice| lanes::each(ALL).map(move |lane| (slice, lane)))
            {
                let (value, taint) = (
                    registers.get(slice.register, lane),
                    registers.taint(slice.register, lane),
                );
                bytes.set_value(
                    bytes_of(slice.place(lane)),
                    value >> slice.shift,
                    Taint {
                        bits: taint.bits >> slice.shift,
                        ..taint
                    },
                );
            }
            (0..lines).for_each(|line| {
                self.write_bytes(
                    stamp,
                    line_at(line),
                    &bytes,
                    line * line_bytes..(line + 1) * line_bytes,
                )
            });
            return Ok(());
        }
        let mut bytes = Bytes::default();
        (0..lines).for_each(|line| self.read_bytes(stamp, line_at(line), line_bytes, &mut bytes));
        let registers = &mut self.warp.registers;
        match bits {
            16 => fragment.scatter(registers, |place| {
                u16::from_le_bytes(bytes.data.as_chunks().0[bit_of(place) / 16]).into()
            }),
            _ => fragment.scatter(registers, |place| {
                bytes.value(bytes_of(place)) >> (bit_of(place) % 8)
            }),
        }
        if !bytes.is_defined() {
            fragment.set_undefined(registers, |place| {
                Some(bytes.undefined(bytes_of(place))?.origin)
            });
        }
        Ok(())
    }
}

/// The two lanes whose words hold a lane's elements of the transpose, and which half of each.
fn transposed_sources(lane: usize) -> ([usize; 2], usize) {
    (
        [0, 4].map(|step| lane % 4 * 8 + step + lane / 8),
        lane / 4 % 2 * 16,
    )
}

fn transposed(words: &Row) -> Row {
    array::from_fn(|lane| {
        let ([low, high], shift) = transposed_sources(lane);
        words[low] >> shift & 0xffff | words[high] >> shift << 16
    })
}

fn transposed_taints(taints: &[Taint]) -> Vec<Taint> {
    let bits = transposed(&array::from_fn(|lane| taints[lane].bits as u32));
    let origin = taints
        .iter()
        .find(|it| it.bits != 0)
        .map(|it| it.origin)
        .unwrap_or_default();
    bits.map(|bits| Taint {
        bits: bits.into(),
        origin,
    })
    .into()
}
