//! A warp's registers, and which of their bits nothing has written.

use std::array;

use crate::instruction::{Compute, Flow, Function, Operand, SINK};
use crate::lanes::{self, Lanes, Row, WARP};
use crate::memory::Origin;

pub struct Registers {
    pub rows: Vec<Row>,
    /// For each row, the lanes that have any undefined bit.
    undefined: Vec<Lanes>,
    /// A row with none is undefined in every bit of those lanes, since it was never written.
    details: Vec<Option<Box<[Taint<u32>; WARP]>>>,
    has_details: bool,
}

/// The undefined bits of a value.
#[derive(Debug, Clone, Copy, Default)]
pub struct Taint<Bits = u64> {
    pub bits: Bits,
    pub origin: Origin,
}

impl Taint {
    pub fn all(origin: Origin) -> Self {
        Self {
            bits: u64::MAX,
            origin,
        }
    }
}

impl Registers {
    pub const ROW_BYTES: u64 = 160;

    pub fn new(rows: Vec<Row>) -> Self {
        let (undefined, details) = (vec![0; rows.len()], vec![None; rows.len()]);
        Self {
            rows,
            undefined,
            details,
            has_details: false,
        }
    }

    /// `unwritten` has every lane for each row that an instruction must write first.
    pub fn forget(&mut self, unwritten: &[Lanes]) {
        self.undefined.copy_from_slice(unwritten);
        if std::mem::take(&mut self.has_details) {
            self.details.fill(None);
        }
    }

    #[inline]
    pub fn row(&self, row: u32) -> &Row {
        &self.rows[row as usize]
    }

    #[inline]
    pub fn get(&self, operand: Operand, lane: usize) -> u64 {
        u64::from(self.row(operand.low)[lane]) | u64::from(self.row(operand.high)[lane]) << 32
    }

    #[inline]
    pub fn write_row(&mut self, row: u32, values: &Row, lanes: Lanes) {
        if row != SINK {
            lanes::blend(&mut self.rows[row as usize], values, lanes);
            self.undefined[row as usize] &= !lanes;
        }
    }

    #[inline]
    pub fn write(&mut self, to: Operand, low: &Row, lanes: Lanes) {
        self.write_row(to.low, low, lanes);
        self.write_row(to.high, &[0; WARP], lanes);
    }

    pub fn set(&mut self, to: Operand, lane: usize, value: u64) {
        for (row, half) in [(to.low, value as u32), (to.high, (value >> 32) as u32)] {
            self.rows[row as usize][lane] = half;
            self.undefined[row as usize] &= !(1 << lane);
        }
    }

    #[inline]
    pub fn undefined(&self, operand: Operand) -> Lanes {
        self.undefined[operand.low as usize] | self.undefined[operand.high as usize]
    }

    pub fn taint(&self, operand: Operand, lane: usize) -> Taint {
        let [low, high] =
            [operand.low, operand.high].map(|row| match &self.details[row as usize] {
                _ if !lanes::has(self.undefined[row as usize], lane) => Taint::default(),
                Some(details) => details[lane],
                None => Taint {
                    bits: u32::MAX,
                    origin: Origin::Register,
                },
            });
        let origin = if low.bits != 0 {
            low.origin
        } else {
            high.origin
        };
        Taint {
            bits: u64::from(low.bits) | u64::from(high.bits) << 32,
            origin,
        }
    }

    /// For a lane that has just been written.
    pub fn set_taint(&mut self, to: Operand, lane: usize, Taint { bits, origin }: Taint) {
        for (row, bits) in [(to.low, bits as u32), (to.high, (bits >> 32) as u32)] {
            if bits != 0 && row != SINK {
                let unwritten = || {
                    Box::new(
                        [Taint {
                            bits: u32::MAX,
                            origin: Origin::Register,
                        }; WARP],
                    )
                };
                self.details[row as usize].get_or_insert_with(unwritten)[lane] =
                    Taint { bits, origin };
                self.undefined[row as usize] |= 1 << lane;
                self.has_details = true;
            }
        }
    }

    /// A row with its undefined lanes, to be put back by [`Self::restore`].
    pub fn save(&self, row: u32) -> (Row, Lanes) {
        (*self.row(row), self.undefined[row as usize])
    }

    pub fn restore(&mut self, row: u32, (values, undefined): &(Row, Lanes), lanes: Lanes) {
        self.write_row(row, values, lanes);
        self.undefined[row as usize] |= undefined & lanes;
    }

    #[inline]
    pub fn compute(&mut self, compute: &Compute, lanes: Lanes) {
        let Compute {
            to, from, function, ..
        } = compute;
        let undefined = from
            .iter()
            .fold(0, |all, &operand| all | self.undefined(operand))
            & lanes;
        match function {
            Function::Narrow(function) if undefined == 0 => {
                let result = function(
                    self.row(from[0].low),
                    self.row(from[1].low),
                    self.row(from[2].low),
                );
                self.write(*to, &result, lanes);
            }
            _ => {
                let taints = (undefined != 0).then(|| self.taints(compute, undefined));
                let [low, high] = apply(
                    function,
                    from.map(|it| [self.row(it.low), self.row(it.high)]),
                    lanes,
                );
                self.write_row(to.low, &low, lanes);
                self.write_row(to.high, &high, lanes);
                for (lane, taint) in taints.into_iter().flatten() {
                    self.set_taint(*to, lane, taint);
                }
            }
        }
    }

    #[cold]
    fn taints(
        &self,
        Compute {
            from,
            function,
            flow,
            ..
        }: &Compute,
        lanes: Lanes,
    ) -> Vec<(usize, Taint)> {
        let routed = if let Flow::Routed(data) = *flow {
            let halves = |place: usize, shift: u32| -> Row {
                let bits = |lane| {
                    if place < data {
                        self.taint(from[place], lane).bits
                    } else {
                        self.get(from[place], lane)
                    }
                };
                array::from_fn(|lane| {
                    if lanes::has(lanes, lane) {
                        (bits(lane) >> shift) as u32
                    } else {
                        0
                    }
                })
            };
            let rows = [0, 1, 2, 3].map(|place| [halves(place, 0), halves(place, 32)]);
            apply(function, rows.each_ref().map(|rows| rows.each_ref()), lanes)
        } else {
            [[0; WARP]; 2]
        };
        let of_lane = |lane: usize| {
            let taints = from.map(|operand| self.taint(operand, lane));
            let ([a, b, c, d], [x, y]) = (
                taints.map(|it| it.bits),
                [from[0], from[1]].map(|it| self.get(it, lane)),
            );
            let all_if = |mask: u64, result: u64| {
                if (a | b | c | d) & mask != 0 {
                    result
                } else {
                    0
                }
            };
            let bits = match *flow {
                Flow::Any(mask) => all_if(mask, u64::MAX),
                Flow::Halves => all_if(0xffff, 0xffff) | all_if(0xffff_0000, 0xffff_0000),
                Flow::Routed(data) if taints[data..].iter().any(|it| it.bits != 0) => u64::MAX,
                Flow::Routed(_) => u64::from(routed[0][lane]) | u64::from(routed[1][lane]) << 32,
                Flow::Bitwise => a | b | c,
                Flow::And => a & b | a & y | b & x,
                Flow::Or(mask) => (a & b | a & !y | b & !x) & mask,
            };
            // A read of memory says more than a register that was never written.
            let origins = taints.iter().filter(|it| it.bits != 0).map(|it| it.origin);
            (
                lane,
                Taint {
                    bits,
                    origin: origins
                        .min_by_key(|it| *it == Origin::Register)
                        .unwrap_or_default(),
                },
            )
        };
        lanes::each(lanes).map(of_lane).collect()
    }
}

#[inline]
fn apply(function: &Function, rows: [[&Row; 2]; 4], lanes: Lanes) -> [Row; 2] {
    let [a, b, c, _] = rows;
    match function {
        Function::Move => [*a[0], *a[1]],
        Function::Narrow(function) => [function(a[0], b[0], c[0]), [0; WARP]],
        Function::Wide(function) => function([a[0], a[1], b[0], b[1], c[0], c[1]]),
        Function::Scalar(function) => {
            let mut result = [[0; WARP]; 2];
            for lane in lanes::each(lanes) {
                let value = function(
                    rows.map(|[low, high]| u64::from(low[lane]) | u64::from(high[lane]) << 32),
                );
                (result[0][lane], result[1][lane]) = (value as u32, (value >> 32) as u32);
            }
            result
        }
    }
}
