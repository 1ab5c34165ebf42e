//! Real arithmetic. An approximate instruction gives the rounded exact result, which a GPU's need
//! not equal.

use super::functions::{narrow, scalar};
use super::{Decoded, Decoder, lack, require};
use crate::float::{Exact, Format, Rounding, f32_bits};
use crate::instruction::{Flow, Function};
use crate::lanes::Row;
use crate::types::Type;

/// What is done to a real result on its way to the register.
#[derive(Clone, Copy)]
pub struct Finish {
    pub format: Format,
    pub rounding: Rounding,
    pub flushes: bool,
    pub saturates: bool,
    pub rectifies: bool,
}

impl Finish {
    #[inline]
    pub fn apply(self, exact: Exact) -> u64 {
        let format = self.format;
        let bits = format.encode(exact, self.rounding);
        let (is_nan, is_negative) = (bits == format.nan(), bits & format.sign() != 0);
        if (self.saturates || self.rectifies) && is_negative || self.saturates && is_nan {
            return 0;
        }
        let bits = if self.saturates {
            bits.min(format.encode(1.0, self.rounding))
        } else {
            bits
        };
        if self.flushes {
            format.flush(bits)
        } else {
            bits
        }
    }
}

impl Decoder<'_> {
    pub(super) fn finish_in(&mut self, format: Format) -> Finish {
        Finish {
            format,
            rounding: self.rounding().unwrap_or(Rounding::NearestEven),
            flushes: self.take("ftz"),
            saturates: self.take("sat"),
            rectifies: self.take("relu"),
        }
    }

    pub(super) fn real(&mut self) -> Decoded {
        let (mut opcode, ty) = (self.statement.opcode, self.ty()?);
        let format = ty
            .format()
            .filter(|&format| ty.bits >= 16 && format != Format::TF32)
            .map_or_else(lack, Ok)?;
        let count = match opcode {
            "fma" | "mad" => 3,
            "add" | "sub" | "mul" | "div" | "min" | "max" | "copysign" => 2,
            _ => 1,
        };
        let (to, from) = (self.destination()?, self.sources(ty, count)?);
        if self.one_of(&["approx", "full"]) == Some("approx") && opcode == "div" {
            opcode = "div.approx";
        }
        let finish = self.finish_in(format);
        let is_plain =
            finish.rounding == Rounding::NearestEven && !finish.saturates && !finish.rectifies;
        let function = match opcode {
            "abs" | "neg" | "copysign" | "testp" => self.of_signs(ty, finish)?,
            "min" | "max" => self.extreme(ty, finish)?,
            _ if format == Format::F32
                && is_plain
                && let Some(function) = by_rows(opcode, finish.flushes) =>
            {
                function
            }
            _ => {
                let exact = exact(opcode, format)?;
                let element = move |operands: [u64; 4]| {
                    let [a, b, c, _] = operands.map(|it| {
                        format.decode(if finish.flushes { format.flush(it) } else { it })
                    });
                    finish.apply(exact([a, b, c], finish.rounding))
                };
                scalar(move |operands| ty.by_element(operands, element))
            }
        };
        self.compute(to, &from, (function, Flow::of(ty)));
        Ok(())
    }

    fn of_signs(
        &mut self,
        ty: Type,
        Finish {
            format, flushes, ..
        }: Finish,
    ) -> Decoded<Function> {
        let signs = ty.by_element([0; 4], |_| format.sign());
        let flush = move |a| {
            if flushes {
                ty.by_element([a; 4], |[a, ..]| format.flush(a))
            } else {
                a
            }
        };
        Ok(match self.statement.opcode {
            "abs" => scalar(move |[a, ..]| flush(a) & !signs),
            "neg" => scalar(move |[a, ..]| flush(a) ^ signs),
            "copysign" => scalar(move |[a, b, ..]| a & signs | b & !signs),
            _ => {
                type Test = fn(f64, bool) -> bool;
                let tests: [(&str, Test); 6] = [
                    ("finite", |value, _| value.is_finite()),
                    ("infinite", |value, _| value.is_infinite()),
                    ("number", |value, _| !value.is_nan()),
                    ("notanumber", |value, _| value.is_nan()),
                    ("normal", |value, is_subnormal| {
                        value.is_finite() && !is_subnormal
                    }),
                    ("subnormal", |_, is_subnormal| is_subnormal),
                ];
                let test = self.choice(&tests).map_or_else(lack, Ok)?;
                scalar(move |[a, ..]| test(format.decode(a), format.is_subnormal(a)).into())
            }
        })
    }

    fn extreme(&mut self, ty: Type, finish: Finish) -> Decoded<Function> {
        let (format, is_max, keeps_nan) = (
            finish.format,
            self.statement.opcode == "max",
            self.take("NaN"),
        );
        let of_magnitudes = self.take("xorsign");
        require(of_magnitudes == self.take("abs"))?;
        if format == Format::F32 && !keeps_nan && !of_magnitudes {
            // Of two zeros, the negative one is the lesser.
            return Ok(match is_max {
                true => single(finish.flushes, |a, b| {
                    if a == b {
                        f32::from_bits(a.to_bits() & b.to_bits())
                    } else if a > b || b.is_nan() {
                        a
                    } else {
                        b
                    }
                }),
                false => single(finish.flushes, |a, b| {
                    if a == b {
                        f32::from_bits(a.to_bits() | b.to_bits())
                    } else if a < b || b.is_nan() {
                        a
                    } else {
                        b
                    }
                }),
            });
        }
        let element = move |[x, y, ..]: [u64; 4]| {
            let [a, b] =
                [x, y].map(|it| format.decode(if of_magnitudes { it & format.nan() } else { it }));
            let value = match (a.is_nan(), b.is_nan()) {
                (false, false) if a.total_cmp(&b).is_gt() == is_max => a,
                (false, true) if !keeps_nan => a,
                (false, false) | (true, false) if !(keeps_nan && a.is_nan()) => b,
                _ => return format.nan(),
            };
            finish.apply(value.into())
                | if of_magnitudes {
                    (x ^ y) & format.sign()
                } else {
                    0
                }
        };
        Ok(scalar(move |operands| ty.by_element(operands, element)))
    }
}

#[inline]
fn flush(bits: u32) -> u32 {
    if bits & 0x7f80_0000 == 0 {
        bits & 0x8000_0000
    } else {
        bits
    }
}

fn single(flushes: bool, function: impl Fn(f32, f32) -> f32 + Send + Sync + 'static) -> Function {
    let of_bits = move |a, b| f32_bits(function(f32::from_bits(a), f32::from_bits(b)));
    if flushes {
        narrow(move |a, b, _| flush(of_bits(flush(a), flush(b))))
    } else {
        narrow(move |a, b, _| of_bits(a, b))
    }
}

/// The `f32` forms that round to nearest.
fn by_rows(opcode: &str, flushes: bool) -> Option<Function> {
    Some(match opcode {
        "add" => single(flushes, |a, b| a + b),
        "sub" => single(flushes, |a, b| a - b),
        "mul" => single(flushes, |a, b| a * b),
        "div" => single(flushes, |a, b| a / b),
        // It gives zero for a divisor past 2^126, as a GPU does.
        "div.approx" => single(flushes, |a, b| {
            if b.abs() > f32::MAX / 4.0 {
                a * 0f32.copysign(b)
            } else {
                a / b
            }
        }),
        "rcp" => single(flushes, |a, _| 1.0 / a),
        "sqrt" => single(flushes, |a, _| a.sqrt()),
        "ex2" => single(flushes, |a, _| libm::exp2f(a)),
        "fma" | "mad" if flushes => Function::Narrow(Box::new(|a, b, c| {
            fused(&a.map(flush), &b.map(flush), &c.map(flush)).map(flush)
        })),
        "fma" | "mad" => Function::Narrow(Box::new(fused)),
        _ => return None,
    })
}

#[inline]
fn real(bits: u32) -> f64 {
    f32::from_bits(bits).into()
}

/// An `f64` holds the product exactly. Rounding its sum again to `f32` errs only if the first
/// rounding moved it onto a tie, and every tie ends in 28 zeros.
fn fused(a: &Row, b: &Row, c: &Row) -> Row {
    let (mut result, mut may_err) = ([0; 32], false);
    for (lane, result) in result.iter_mut().enumerate() {
        let (product, addend) = (real(a[lane]) * real(b[lane]), real(c[lane]));
        let sum = product + addend;
        // Taking the larger part from the sum is exact.
        let has_moved = (sum - product != addend) | (sum - addend != product);
        may_err |= has_moved & (sum.to_bits() & 0xfff_ffff == 0);
        *result = f32_bits(sum as f32);
    }
    if may_err {
        fused_through_odd(a, b, c)
    } else {
        result
    }
}

/// The sum is rounded to odd, so that rounding it again gives what one rounding would.
#[inline(never)]
fn fused_through_odd(a: &Row, b: &Row, c: &Row) -> Row {
    let mut result = [0; 32];
    for (lane, result) in result.iter_mut().enumerate() {
        let (product, addend) = (real(a[lane]) * real(b[lane]), real(c[lane]));
        let sum = product + addend;
        let of_addend = sum - product;
        let error = (product - (sum - of_addend)) + (addend - of_addend);
        // The error of an infinite sum is NaN, which is neither.
        let is_inexact = u64::from(error.abs() > 0.0);
        let is_too_large = (error.to_bits() ^ sum.to_bits()) >> 63 & is_inexact;
        let odd = f64::from_bits((sum.to_bits() - is_too_large) | is_inexact);
        *result = f32_bits(odd as f32);
    }
    result
}

fn exact(opcode: &str, format: Format) -> Decoded<fn([f64; 3], Rounding) -> Exact> {
    Ok(match (opcode, format == Format::F64) {
        ("add", _) => |[a, b, _], rounding| Exact::sum(a, b, rounding),
        ("sub", _) => |[a, b, _], rounding| Exact::sum(a, -b, rounding),
        ("mul", true) => |[a, b, _], _| Exact::product(a, b),
        ("mul", false) => |[a, b, _], _| (a * b).into(),
        ("fma" | "mad", true) => |[a, b, c], _| Exact::fused(a, b, c),
        ("fma" | "mad", false) => |[a, b, c], rounding| Exact::sum(a * b, c, rounding),
        ("div", _) => |[a, b, _], _| Exact::quotient(a, b),
        ("rcp", _) => |[a, ..], _| Exact::quotient(1.0, a),
        ("sqrt", _) => |[a, ..], _| Exact::root(a),
        ("rsqrt", _) => |[a, ..], _| (1.0 / a.sqrt()).into(),
        ("sin", _) => |[a, ..], _| libm::sin(a).into(),
        ("cos", _) => |[a, ..], _| libm::cos(a).into(),
        ("lg2", _) => |[a, ..], _| libm::log2(a).into(),
        ("ex2", _) => |[a, ..], _| libm::exp2(a).into(),
        ("tanh", _) => |[a, ..], _| libm::tanh(a).into(),
        _ => return lack(),
    })
}

#[cfg(test)]
mod tests {
    use std::array;

    use super::*;

    #[test]
    fn a_fused_product_is_rounded_once() {
        // The product of the last two is 2^24 + 1, a tie that the smallest addend decides.
        let sizes = [
            0.0,
            1e-45,
            1e-38,
            1e-23,
            1e-10,
            0.1,
            1.0,
            1f32.next_up(),
            3.0,
            2e19,
        ];
        let sizes = sizes
            .into_iter()
            .chain([f32::MAX, f32::INFINITY, f32::NAN, 0.5]);
        let sizes = Vec::from_iter(sizes.chain([97.0, 172_961.0]));
        let values: Row = array::from_fn(|at| sizes[at / 2].to_bits() | (at as u32 % 2) << 31);
        for (a, b) in values.iter().flat_map(|&a| values.map(|b| (a, b))) {
            let real = f32::from_bits;
            let once = values.map(|c| f32_bits(libm::fmaf(real(a), real(b), real(c))));
            assert_eq!(fused(&[a; 32], &[b; 32], &values), once, "{a:x} {b:x}");
            // One doubtful lane sends its whole row the slower way, so each is tried alone too.
            let alone = values.map(|c| fused(&[a; 32], &[b; 32], &[c; 32])[0]);
            assert_eq!(alone, once, "{a:x} {b:x}");
        }
    }
}
