//! Real formats and their rounding, in integer arithmetic, so that every host gives the same bits.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    Zero,
    Down,
    Up,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Format {
    exponent: u32,
    fraction: u32,
}

/// A result as the nearest `f64`, and the sign of what that leaves out.
#[derive(Debug, Clone, Copy)]
pub struct Exact {
    value: f64,
    excess: f64,
}

impl From<f64> for Exact {
    fn from(value: f64) -> Self {
        Self { value, excess: 0.0 }
    }
}

impl Exact {
    /// `are_finite` tells an overflow, which may round back to the largest number, from an infinity.
    fn new(value: f64, excess: f64, are_finite: bool) -> Self {
        let excess = match value.is_finite() {
            true if excess.is_finite() => excess,
            false if are_finite && value.is_infinite() => -value,
            _ => 0.0,
        };
        Self { value, excess }
    }

    pub fn integer(integer: i128) -> Self {
        let value = integer as f64;
        Self {
            value,
            excess: (integer - value as i128) as f64,
        }
    }

    pub fn sum(a: f64, b: f64, rounding: Rounding) -> Self {
        let (value, excess) = two_sum(a, b);
        let value = if rounding == Rounding::Down {
            -(-a - b)
        } else {
            value
        };
        Self::new(value, excess, a.is_finite() && b.is_finite())
    }

    pub fn product(a: f64, b: f64) -> Self {
        Self::new(
            a * b,
            libm::fma(a, b, -(a * b)),
            a.is_finite() && b.is_finite(),
        )
    }

    /// The error of a fused product is Boldo and Muller's.
    pub fn fused(a: f64, b: f64, c: f64) -> Self {
        let (value, product) = (libm::fma(a, b, c), Self::product(a, b));
        let (middle, low) = two_sum(c, product.excess);
        let (high, rest) = two_sum(product.value, middle);
        Self::new(
            value,
            ((high - value) + rest) + low,
            [a, b, c].iter().all(|it| it.is_finite()),
        )
    }

    pub fn quotient(a: f64, b: f64) -> Self {
        Self::new(
            a / b,
            libm::fma(-(a / b), b, a) * b.signum(),
            a.is_finite() && b != 0.0,
        )
    }

    pub fn root(a: f64) -> Self {
        let value = a.sqrt();
        Self::new(value, libm::fma(-value, value, a), false)
    }

    /// The neighbour of `value` on the side where the exact result lies.
    fn neighbour(self) -> f64 {
        if self.excess > 0.0 {
            self.value.next_up()
        } else {
            self.value.next_down()
        }
    }
}

fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

impl Format {
    pub const E4M3: Self = Self {
        exponent: 4,
        fraction: 3,
    };
    pub const E5M2: Self = Self {
        exponent: 5,
        fraction: 2,
    };
    pub const F16: Self = Self {
        exponent: 5,
        fraction: 10,
    };
    pub const BF16: Self = Self {
        exponent: 8,
        fraction: 7,
    };
    /// A register holds it as the `f32` of the same value.
    pub const TF32: Self = Self {
        exponent: 8,
        fraction: 10,
    };
    pub const F32: Self = Self {
        exponent: 8,
        fraction: 23,
    };
    pub const F64: Self = Self {
        exponent: 11,
        fraction: 52,
    };

    pub fn sign(self) -> u64 {
        1 << (self.exponent + self.fraction)
    }

    /// Every NaN that the machine computes has these bits.
    pub fn nan(self) -> u64 {
        self.sign() - 1
    }

    fn infinity(self) -> u64 {
        self.nan() >> self.fraction << self.fraction
    }

    fn largest(self) -> u64 {
        if self == Self::E4M3 {
            self.nan() - 1
        } else {
            self.infinity() - 1
        }
    }

    pub fn is_subnormal(self, bits: u64) -> bool {
        bits & self.infinity() == 0 && bits & self.nan() != 0
    }

    /// A subnormal becomes a zero of its sign.
    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 {
            bits & self.sign()
        } else {
            bits
        }
    }

    /// An infinity becomes the largest number of its sign.
    pub fn keep_finite(self, bits: u64, is_nan: bool) -> u64 {
        if is_nan {
            bits
        } else {
            bits & self.sign() | (bits & self.nan()).min(self.largest())
        }
    }

    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        if self == Self::F64 {
            f64::from_bits(bits)
        } else {
            self.decode_narrow(bits as u32).into()
        }
    }

    /// For any format but `F64`.
    #[inline]
    pub fn decode_narrow(self, bits: u32) -> f32 {
        match self {
            Self::F32 => f32::from_bits(bits),
            Self::TF32 => f32::from_bits(bits & !0x1fff),
            Self::BF16 => f32::from_bits(bits << 16),
            Self::F16 => decode_f16(bits),
            Self::E5M2 => decode_f16(bits << 8),
            _ if bits & 0x7f == 0x7f => f32::NAN,
            _ => decode_f16((bits & 0x80) << 8 | (bits & 0x7f) << 7) * 256.0,
        }
    }

    #[inline]
    pub fn encode(self, exact: impl Into<Exact>, rounding: Rounding) -> u64 {
        let exact: Exact = exact.into();
        if exact.value.is_nan() {
            return self.nan();
        }
        let is_negative = exact.value.is_sign_negative();
        if self == Self::F64 {
            let moves = match rounding {
                Rounding::Up => exact.excess > 0.0,
                Rounding::Down => exact.excess < 0.0,
                Rounding::Zero => exact.excess != 0.0 && (exact.excess > 0.0) == is_negative,
                _ => false,
            };
            return if moves {
                exact.neighbour()
            } else {
                exact.value
            }
            .to_bits();
        }
        // Rounding to odd first keeps the second rounding from seeing a tie that is not there.
        let is_odd = exact.excess == 0.0 || exact.value.to_bits() & 1 == 1;
        let value = if is_odd {
            exact.value
        } else {
            exact.neighbour()
        };
        let sign = if is_negative { self.sign() } else { 0 };
        let is_outward = matches!(
            (rounding, is_negative),
            (Rounding::Up, false) | (Rounding::Down, true)
        );
        let is_nearest = matches!(rounding, Rounding::NearestEven | Rounding::NearestAway);

        let bits = value.abs().to_bits();
        let field = (bits >> 52) as i32 - 1023 + (1 << (self.exponent - 1)) - 1;
        let significand = bits & ((1 << 52) - 1) | u64::from(bits >> 52 != 0) << 52;
        let dropped = (52 - self.fraction + (1 - field).max(0) as u32).min(63);
        let (kept, rest, half) = (
            significand >> dropped,
            significand & ((1 << dropped) - 1),
            1 << (dropped - 1),
        );
        let rounds_up = match rounding {
            Rounding::NearestEven => rest + (kept & 1) > half,
            Rounding::NearestAway => rest >= half,
            _ => is_outward && rest != 0,
        };
        // The leading one of a normal number, and any carry, add to the exponent field.
        let magnitude =
            (((field.max(1) - 1) as u64) << self.fraction) + kept + u64::from(rounds_up);
        let overflows = is_nearest || is_outward || value.is_infinite();
        sign | magnitude.min(self.largest() + u64::from(overflows))
    }
}

/// It has no branch and no subnormal `f32`, so a row of them compiles to fast vector code.
#[inline]
pub fn decode_f16(bits: u32) -> f32 {
    let magnitude = (bits & 0x7fff) << 13;
    let normal = magnitude
        + if magnitude >= 0x1f << 23 {
            224 << 23
        } else {
            112 << 23
        };
    let subnormal = (f32::from_bits(magnitude + (113 << 23)) - f32::from_bits(113 << 23)).to_bits();
    f32::from_bits(
        (bits & 0x8000) << 16
            | if magnitude < 1 << 23 {
                subnormal
            } else {
                normal
            },
    )
}

/// Hosts differ in the NaN that an operation gives.
#[inline]
pub fn f32_bits(value: f32) -> u32 {
    if value.is_nan() {
        0x7fff_ffff
    } else {
        value.to_bits()
    }
}

#[cfg(test)]
mod tests {
    use super::Rounding::*;
    use super::*;

    #[test]
    fn every_narrow_number_comes_back_and_each_midpoint_goes_the_right_way() {
        for format in [Format::E4M3, Format::E5M2, Format::F16, Format::BF16] {
            for bits in 0..format.largest() {
                let (low, high) = (format.decode(bits), format.decode(bits + 1));
                assert_eq!(format.encode(-low, Up), bits | format.sign());
                let ways = [NearestEven, NearestAway, Zero, Down, Up];
                let rounded = ways.map(|way| format.encode((low + high) / 2.0, way) - bits);
                assert_eq!(rounded, [bits & 1, 1, 0, 0, 1], "{format:?} {bits:#x}");
            }
        }
        assert_eq!(
            [0x7e, 0x01].map(|bits| Format::E4M3.decode(bits)),
            [448.0, 1.0 / 512.0]
        );
        assert_eq!(
            [NearestEven, Zero].map(|way| Format::F16.encode(1e6, way)),
            [0x7c00, 0x7bff]
        );
    }

    #[test]
    fn what_an_f64_drops_still_decides_the_rounding() {
        let single = |exact: Exact, way| Format::F32.decode(Format::F32.encode(exact, way));
        let double = |exact: Exact, way| f64::from_bits(Format::F64.encode(exact, way));
        let just_over_a_tie = Exact::sum(1.0 + f64::from(f32::EPSILON) / 2.0, 1e-30, NearestEven);
        assert_eq!(single(just_over_a_tie, NearestEven), 1f32.next_up().into());
        assert_eq!(
            double(Exact::sum(1.0, -1e-30, Zero), Zero),
            1f64.next_down()
        );
        assert_eq!(double(Exact::fused(1e-30, 3.0, 1.0), Up), 1f64.next_up());
        assert_eq!(double(Exact::product(1e300, 1e300), Down), f64::MAX);
        for exact in [
            Exact::quotient(1.0, -3.0),
            Exact::root(2.0),
            Exact::integer(u64::MAX.into()),
        ] {
            assert_eq!(double(exact, Down).next_up(), double(exact, Up));
        }
    }
}
