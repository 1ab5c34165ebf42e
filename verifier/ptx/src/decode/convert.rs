//! `cvt`.

use super::functions::{narrow, scalar, wide};
use super::real::Finish;
use super::{Decoded, Decoder, require};
use crate::float::{Exact, Format, Rounding, decode_f16, f32_bits};
use crate::instruction::{Flow, Function};
use crate::types::Type;

type ToWhole = fn(f64) -> f64;

const TO_WHOLE: [(&str, ToWhole); 4] = [
    ("rni", libm::roundeven),
    ("rzi", libm::trunc),
    ("rmi", libm::floor),
    ("rpi", libm::ceil),
];

#[derive(Clone, Copy)]
struct Conversion {
    to: Type,
    from: Type,
    finish: Finish,
    to_whole: Option<ToWhole>,
    stays_finite: bool,
}

impl Decoder<'_> {
    pub(super) fn convert(&mut self) -> Decoded {
        if self.take("pack") {
            return self.pack();
        }
        let (to, from) = (self.ty()?, self.ty()?);
        let finish = self.finish_in(to.format().unwrap_or(Format::F64));
        let conversion = Conversion {
            to,
            from,
            finish,
            to_whole: self.choice(&TO_WHOLE),
            stays_finite: self.take("satfinite"),
        };
        require(to.is_pair || !from.is_pair)?;
        let (destination, first) = (self.destination()?, self.source(from)?);
        if !to.is_pair {
            self.compute(destination, &[first], conversion.function(0));
            return Ok(());
        }
        // Each half is converted alone, so that an undefined one does not spoil the other.
        let halves = if from.is_pair {
            [(first, 0), (first, from.bits)]
        } else {
            [(self.source(from)?, 0), (first, 0)]
        };
        let halves =
            halves.map(|(source, shift)| self.temporary(&[source], conversion.function(shift)));
        self.compute(
            destination,
            &halves,
            (
                narrow(move |a, b, _| a & to.mask() as u32 | b << to.bits),
                Flow::Routed(2),
            ),
        );
        Ok(())
    }

    fn pack(&mut self) -> Decoded {
        let (part, from) = (self.ty()?, self.ty()?);
        require(self.take("sat") && part.bits <= 16)?;
        let count = if self.take("b32") { 3 } else { 2 };
        let (to, operands) = (self.destination()?, self.sources(Type::B32, count)?);
        let function = scalar(move |[a, b, rest, _]| {
            [a, b].iter().fold(rest, |word, &it| {
                word << part.bits | part.saturate(from.integer(it)) & part.mask()
            })
        });
        self.compute(to, &operands, (function, Flow::ALL));
        Ok(())
    }
}

impl Conversion {
    /// Converts the element that lies `shift` bits up.
    fn function(self, shift: u32) -> (Function, Flow) {
        let Self {
            to, from, finish, ..
        } = self;
        let is_plain = shift == 0
            && !(finish.saturates || finish.rectifies || self.stays_finite)
            && self.to_whole.is_none();
        let function = match (to.format(), from.format()) {
            (None, None) if is_plain => {
                let extend = |ty: Type| {
                    let (mask, sign) = (ty.mask(), u64::from(ty.is_signed()) << (ty.bits - 1));
                    move |bits: u64| (bits & mask ^ sign).wrapping_sub(sign)
                };
                let (widen, narrow) = (extend(from), extend(to));
                return (wide(move |a, _, _| narrow(widen(a))), Flow::Routed(1));
            }
            (Some(Format::F32), Some(Format::F16)) if is_plain => {
                narrow(|a, _, _| f32_bits(decode_f16(a)))
            }
            (Some(Format::F16), Some(Format::F32))
                if is_plain && finish.rounding == Rounding::NearestEven =>
            {
                narrow(|a, _, _| {
                    Format::F16.encode(f64::from(f32::from_bits(a)), Rounding::NearestEven) as u32
                })
            }
            _ => scalar(move |[a, ..]| self.apply(a >> shift)),
        };
        (function, Flow::Any(from.mask() << shift))
    }

    fn apply(self, bits: u64) -> u64 {
        let Self {
            to, from, finish, ..
        } = self;
        let Some(source) = from.format() else {
            return match to.format() {
                Some(_) => finish.apply(Exact::integer(from.integer(bits))),
                None => to.saturate(from.integer(bits)),
            };
        };
        // `.ftz` is for `f32` alone, on either side.
        let value = source.decode(if finish.flushes && source == Format::F32 {
            source.flush(bits)
        } else {
            bits
        });
        let value = self.to_whole.map_or(value, |round| round(value));
        let Some(format) = to.format() else {
            // A GPU gives 0 for a NaN, unless either type has 64 bits.
            return match value.is_nan() && (source == Format::F64 || to.bits == 64) {
                true => to.integer(1 << (to.bits - 1)) as u64,
                false => to.saturate(value as i128),
            };
        };
        let bits = Finish {
            flushes: finish.flushes && format == Format::F32,
            ..finish
        }
        .apply(value.into());
        let bits = if self.stays_finite {
            format.keep_finite(bits, value.is_nan())
        } else {
            bits
        };
        if format == Format::TF32 {
            bits << 13
        } else {
            bits
        }
    }
}
