//! The types that instructions and declarations name.

use crate::float::Format;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Real(Format),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    /// Of one element.
    pub bits: u32,
    /// Two elements share a register, as in `f16x2`.
    pub is_pair: bool,
}

impl Type {
    pub const B32: Self = Self::new(Class::Bits, 32);
    pub const B64: Self = Self::new(Class::Bits, 64);
    pub const F16: Self = Self::new(Class::Real(Format::F16), 16);

    pub const PREDICATE: Self = Self::new(Class::Predicate, 1);

    pub const fn new(class: Class, bits: u32) -> Self {
        Self {
            class,
            bits,
            is_pair: false,
        }
    }

    /// `name` has no leading dot.
    pub fn named(name: &str) -> Option<Self> {
        let single = name.strip_suffix("x2");
        let real = |format, bits| Some((Class::Real(format), bits));
        let (class, bits) = match single.unwrap_or(name) {
            "pred" => Some((Class::Predicate, 1)),
            "f16" => real(Format::F16, 16),
            "bf16" => real(Format::BF16, 16),
            "f32" => real(Format::F32, 32),
            "tf32" => real(Format::TF32, 32),
            "f64" => real(Format::F64, 64),
            "e4m3" => real(Format::E4M3, 8),
            "e5m2" => real(Format::E5M2, 8),
            other => {
                let (letter, digits) = other.split_at_checked(1)?;
                let class = match letter {
                    "b" => Class::Bits,
                    "u" => Class::Unsigned,
                    "s" => Class::Signed,
                    _ => return None,
                };
                let bits = digits
                    .parse()
                    .ok()
                    .filter(|bits: &u32| bits.is_power_of_two() && *bits <= 64);
                bits.map(|bits| (class, bits))
            }
        }?;
        (single.is_none() || bits <= 16).then_some(Self {
            class,
            bits,
            is_pair: single.is_some(),
        })
    }

    /// With both halves of a pair.
    pub fn width(self) -> u32 {
        self.bits << u32::from(self.is_pair)
    }

    pub fn bytes(self) -> u32 {
        self.width().div_ceil(8)
    }

    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    pub fn format(self) -> Option<Format> {
        if let Class::Real(format) = self.class {
            Some(format)
        } else {
            None
        }
    }

    /// The bits of one element.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// The integer that the low bits of a register hold.
    #[inline]
    pub fn integer(self, bits: u64) -> i128 {
        let spare = 64 - self.bits;
        if self.is_signed() {
            ((bits << spare).cast_signed() >> spare).into()
        } else {
            (bits & self.mask()).into()
        }
    }

    pub fn saturate(self, value: i128) -> u64 {
        let most = i128::from(self.mask() >> u32::from(self.is_signed()));
        value.clamp(if self.is_signed() { -most - 1 } else { 0 }, most) as u64
    }

    /// Applies `function` to the one element of each operand, or to each half of a pair.
    #[inline]
    pub fn by_element(self, operands: [u64; 4], function: impl Fn([u64; 4]) -> u64) -> u64 {
        let low = function(operands);
        if !self.is_pair {
            return low;
        }
        low & self.mask()
            | (function(operands.map(|it| it >> self.bits)) & self.mask()) << self.bits
    }
}
