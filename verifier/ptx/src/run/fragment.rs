//! Which element of a matrix each lane holds.
//!
//! Every fragment is made of tiles of eight rows, which go down the matrix and then across. Four
//! lanes share a row of a tile, and each holds a run of neighbours.

use crate::instruction::{Fragment, Operand};
use crate::lanes::{self, ALL, Row, WARP};
use crate::memory::Origin;
use crate::registers::{Registers, Taint};

/// The same part of one register in every lane.
#[derive(Clone, Copy)]
pub struct Slice {
    pub register: Operand,
    pub shift: u32,
    /// The row and the column that lane 0 has there.
    corner: [usize; 2],
    run: usize,
}

impl Slice {
    #[inline]
    pub fn place(&self, lane: usize) -> [usize; 2] {
        [
            self.corner[0] + lane / 4,
            self.corner[1] + lane % 4 * self.run,
        ]
    }
}

impl Fragment {
    fn in_a_register(&self) -> usize {
        (32 / self.ty.bits as usize).max(1)
    }

    /// Registers that repeat the matrix are left out.
    pub fn slices(&self) -> impl Iterator<Item = Slice> {
        let (count, tiles_down, run) = (self.in_a_register(), self.rows / 8, self.run);
        // Each of these is a power of two, and shifting is much faster than dividing.
        let [count_bits, down_bits, run_bits] = [count, tiles_down, run].map(usize::trailing_zeros);
        (0..self.rows * self.columns / WARP).map(move |index| {
            let tile = index >> run_bits;
            Slice {
                register: self.registers[index >> count_bits],
                shift: (index & (count - 1)) as u32 * self.ty.bits,
                corner: [
                    (tile & (tiles_down - 1)) * 8,
                    (tile >> down_bits) * 4 * run + (index & (run - 1)),
                ],
                run,
            }
        })
    }

    /// Lays the elements out in `matrix`, whose rows and columns are `strides` apart.
    #[inline]
    pub fn gather<T: Copy>(
        &self,
        registers: &Registers,
        matrix: &mut [T],
        strides: [usize; 2],
        decode: impl Fn(u64) -> T,
    ) {
        let step = self.run * strides[1];
        for slice in self.slices() {
            let values: [T; WARP] = match self.ty.bits {
                64 => std::array::from_fn(|lane| decode(registers.get(slice.register, lane))),
                _ => registers
                    .row(slice.register.low)
                    .map(|bits| decode((bits >> slice.shift).into())),
            };
            let start = slice.corner[0] * strides[0] + slice.corner[1] * strides[1];
            for (row, values) in values.as_chunks::<4>().0.iter().enumerate() {
                let line = &mut matrix[start + row * strides[0]..][..=3 * step];
                (line[0], line[step], line[2 * step], line[3 * step]) = (*values).into();
            }
        }
    }

    /// `element` gives the bits at a row and a column.
    #[inline]
    pub fn scatter(&self, registers: &mut Registers, element: impl Fn([usize; 2]) -> u64) {
        let mut low: Row = [0; WARP];
        for slice in self.slices() {
            let values: [u64; WARP] = std::array::from_fn(|lane| {
                (element(slice.place(lane)) & self.ty.mask()) << slice.shift
            });
            low = std::array::from_fn(|lane| {
                values[lane] as u32 | if slice.shift == 0 { 0 } else { low[lane] }
            });
            if slice.shift + self.ty.bits >= 32 {
                registers.write_row(slice.register.low, &low, ALL);
                registers.write_row(
                    slice.register.high,
                    &values.map(|it| (it >> 32) as u32),
                    ALL,
                );
            }
        }
        for (place, register) in self.repeats() {
            let values = *registers.row(self.registers[place].low);
            registers.write(register, &values, ALL);
        }
    }

    /// Each register that repeats an earlier one, with the place of that one.
    fn repeats(&self) -> impl Iterator<Item = (usize, Operand)> {
        let needed = self.rows * self.columns / WARP / self.in_a_register();
        self.registers
            .iter()
            .enumerate()
            .skip(needed)
            .map(move |(place, &register)| (place % needed, register))
    }

    /// The row, the column and the origin of each undefined element.
    pub fn undefined(&self, registers: &Registers) -> Vec<([usize; 2], Origin)> {
        let mut found = Vec::new();
        if self
            .registers
            .iter()
            .any(|&it| registers.undefined(it) != 0)
        {
            for slice in self.slices() {
                let taints = lanes::each(registers.undefined(slice.register))
                    .map(|lane| (lane, registers.taint(slice.register, lane)));
                found.extend(
                    taints
                        .filter(|it| it.1.bits >> slice.shift & self.ty.mask() != 0)
                        .map(|(lane, it)| (slice.place(lane), it.origin)),
                );
            }
        }
        found
    }

    /// For registers that have just been written.
    pub fn set_undefined(
        &self,
        registers: &mut Registers,
        origin: impl Fn([usize; 2]) -> Option<Origin>,
    ) {
        for (slice, lane) in self
            .slices()
            .flat_map(|slice| (0..WARP).map(move |lane| (slice, lane)))
        {
            if let Some(origin) = origin(slice.place(lane)) {
                let bits = registers.taint(slice.register.readable(), lane).bits
                    | self.ty.mask() << slice.shift;
                registers.set_taint(slice.register, lane, Taint { bits, origin });
            }
        }
    }
}
