//! Integer arithmetic.

use super::functions::{narrow, scalar, wide};
use super::{Decoded, Decoder, lack, require};
use crate::instruction::{Flow, Function};
use crate::types::{Class, Type};

#[derive(Clone, Copy, PartialEq)]
enum Half {
    Low,
    High,
    Wide,
}

type Exact = fn(Type, i128, i128, i128) -> i128;

impl Decoder<'_> {
    pub(super) fn integer(&mut self) -> Decoded {
        let (opcode, ty) = (self.statement.opcode, self.ty()?);
        require(ty.format().is_none() && ty.bits >= 16)?;
        if opcode.starts_with("dp") {
            return self.dot_product(ty);
        }
        let half = self.choice(&[("lo", Half::Low), ("hi", Half::High), ("wide", Half::Wide)]);
        require(half.is_some() == opcode.starts_with("mul") | opcode.starts_with("mad"))?;
        let half = half.unwrap_or(Half::Low);
        let to = self.destination()?;
        let mut from = self.sources(
            ty,
            if matches!(opcode, "abs" | "neg") {
                1
            } else {
                2
            },
        )?;
        if opcode.starts_with("mad") || opcode == "sad" {
            from.push(self.source(if half == Half::Wide { Type::B64 } else { ty })?);
        }
        let sets_carry = self.take("cc");
        if sets_carry || matches!(opcode, "addc" | "subc" | "madc") {
            let carry = self.carry.unwrap_or_else(|| self.new_register(64));
            from.resize(3, Default::default());
            from.extend(opcode.ends_with('c').then_some(carry));
            let sum = with_carry(opcode, ty, half)?;
            let overflow = sets_carry.then(|| {
                self.temporary(
                    &from,
                    (
                        scalar(move |it| (sum(it) >> ty.bits != 0).into()),
                        Flow::ALL,
                    ),
                )
            });
            self.compute(to, &from, (scalar(move |it| sum(it) as u64), Flow::ALL));
            overflow
                .into_iter()
                .for_each(|overflow| self.assign(carry, overflow));
            self.carry = Some(carry);
            return Ok(());
        }
        let (saturates, rectifies) = (self.take("sat"), self.take("relu"));
        let function =
            match by_rows(opcode, ty, half).filter(|_| !saturates && !rectifies && !ty.is_pair) {
                Some(function) => function,
                None => {
                    let exact = exact(opcode, half)?;
                    let element = move |operands: [u64; 4]| {
                        let [a, b, c, _] = operands.map(|it| ty.integer(it));
                        match exact(
                            ty,
                            a,
                            b,
                            if half == Half::Wide {
                                operands[2].into()
                            } else {
                                c
                            },
                        ) {
                            value if saturates => ty.saturate(value),
                            value if rectifies => value.max(0) as u64,
                            value => value as u64,
                        }
                    };
                    scalar(move |operands| ty.by_element(operands, element))
                }
            };
        self.compute(to, &from, (function, Flow::of(ty)));
        Ok(())
    }

    fn dot_product(&mut self, first: Type) -> Decoded {
        let (second, is_four) = (self.ty()?, self.statement.opcode == "dp4a");
        let skipped = if is_four {
            0
        } else {
            self.choice(&[("lo", 0), ("hi", 16)])
                .map_or_else(lack, Ok)?
        };
        let (a, b) = (
            Type::new(first.class, if is_four { 8 } else { 16 }),
            Type::new(second.class, 8),
        );
        let (to, from) = (self.destination()?, self.sources(Type::B32, 3)?);
        let function = scalar(move |[x, y, sum, _]| {
            let products = (0..32 / a.bits)
                .map(|n| a.integer(x >> (n * a.bits)) * b.integer(y >> (skipped + 8 * n)));
            sum.wrapping_add(products.sum::<i128>() as u64)
        });
        self.compute(to, &from, (function, Flow::ALL));
        Ok(())
    }

    /// The instructions that work on two or four parts of a word, with no selectors.
    pub(super) fn video(&mut self) -> Decoded {
        let (name, parts) = self
            .statement
            .opcode
            .split_at(self.statement.opcode.len() - 1);
        let bits = if parts == "2" { 16 } else { 8 };
        let mut part = || self.ty().map(|ty| Type::new(ty.class, bits));
        let result = if name == "vset" {
            Type::new(Class::Unsigned, bits)
        } else {
            part()?
        };
        let (a, b) = (part()?, part()?);
        let test = if name == "vset" {
            Some(self.comparison()?)
        } else {
            None
        };
        let (saturates, adds, name) = (self.take("sat"), self.take("add"), name.to_owned());
        let (to, from) = (self.destination()?, self.sources(Type::B32, 3)?);
        let function = scalar(move |[x, y, sum, _]| {
            (0..32)
                .step_by(bits as usize)
                .fold(if adds { sum } else { 0 }, |word, shift| {
                    let (x, y) = (a.integer(x >> shift), b.integer(y >> shift));
                    let value = match (name.as_str(), test) {
                        (_, Some(test)) => test.holds(Some(x.cmp(&y))).into(),
                        ("vadd", _) => x + y,
                        ("vsub", _) => x - y,
                        ("vavrg", _) => (x + y + i128::from(x + y >= 0)) >> 1,
                        ("vabsdiff", _) => (x - y).abs(),
                        ("vmin", _) => x.min(y),
                        _ => x.max(y),
                    };
                    let value = if saturates {
                        result.saturate(value)
                    } else {
                        value as u64
                    };
                    if adds {
                        word.wrapping_add(value)
                    } else {
                        word | (value & result.mask()) << shift
                    }
                })
        });
        self.compute(to, &from, (function, Flow::ALL));
        Ok(())
    }
}

/// The forms that address arithmetic is made of.
fn by_rows(opcode: &str, ty: Type, half: Half) -> Option<Function> {
    let signed = |bits: u32| i64::from(bits.cast_signed());
    Some(match (opcode, half, ty.bits, ty.is_signed()) {
        ("add", _, 64, _) => wide(|a, b, _| a.wrapping_add(b)),
        ("add", ..) => narrow(|a, b, _| a.wrapping_add(b)),
        ("sub", _, 64, _) => wide(|a, b, _| a.wrapping_sub(b)),
        ("sub", ..) => narrow(|a, b, _| a.wrapping_sub(b)),
        ("neg", _, 32, _) => narrow(|a, _, _| a.wrapping_neg()),
        ("mul" | "mad", Half::Low, 64, _) => wide(|a, b, c| a.wrapping_mul(b).wrapping_add(c)),
        ("mul" | "mad", Half::Low, ..) => narrow(|a, b, c| a.wrapping_mul(b).wrapping_add(c)),
        ("mul" | "mad", Half::Wide, 32, false) => {
            wide(|a, b, c| (u64::from(a as u32) * u64::from(b as u32)).wrapping_add(c))
        }
        ("mul" | "mad", Half::Wide, 32, true) => {
            wide(move |a, b, c| c.wrapping_add_signed(signed(a as u32) * signed(b as u32)))
        }
        ("mul", Half::High, 32, false) => {
            narrow(|a, b, _| ((u64::from(a) * u64::from(b)) >> 32) as u32)
        }
        ("mul", Half::High, 32, true) => {
            narrow(move |a, b, _| ((signed(a) * signed(b)) >> 32) as u32)
        }
        ("min", _, 32, true) => {
            narrow(|a, b, _| a.cast_signed().min(b.cast_signed()).cast_unsigned())
        }
        ("max", _, 32, true) => {
            narrow(|a, b, _| a.cast_signed().max(b.cast_signed()).cast_unsigned())
        }
        ("div", _, 32, false) => narrow(|a, b, _| a.checked_div(b).unwrap_or(u32::MAX)),
        ("rem", _, 32, false) => narrow(|a, b, _| a.checked_rem(b).unwrap_or(u32::MAX)),
        ("div", _, 32, true) => {
            narrow(move |a, b, _| signed(a).checked_div(signed(b)).unwrap_or(-1) as u32)
        }
        ("rem", _, 32, true) => {
            narrow(move |a, b, _| signed(a).checked_rem(signed(b)).unwrap_or(-1) as u32)
        }
        _ => return None,
    })
}

/// A GPU gives all ones for a division by zero, and does not stop.
fn exact(opcode: &str, half: Half) -> Decoded<Exact> {
    fn product_of_24_bits(ty: Type, a: i128, b: i128) -> i128 {
        let short = Type::new(ty.class, 24);
        short.integer(a as u64) * short.integer(b as u64)
    }
    Ok(match (opcode, half) {
        ("add", _) => |_, a, b, _| a + b,
        ("sub", _) => |_, a, b, _| a - b,
        ("mul" | "mad", Half::High) => |ty, a, b, c| (a.wrapping_mul(b) >> ty.bits) + c,
        ("mul" | "mad", _) => |_, a, b, c| a.wrapping_mul(b).wrapping_add(c),
        ("mul24" | "mad24", Half::High) => |ty, a, b, c| (product_of_24_bits(ty, a, b) >> 16) + c,
        ("mul24" | "mad24", _) => |ty, a, b, c| product_of_24_bits(ty, a, b) + c,
        ("sad", _) => |_, a, b, c| (a - b).abs() + c,
        ("div", _) => |_, a, b, _| a.checked_div(b).unwrap_or(-1),
        ("rem", _) => |_, a, b, _| a.checked_rem(b).unwrap_or(-1),
        ("abs", _) => |_, a, _, _| a.abs(),
        ("neg", _) => |_, a, _, _| -a,
        ("min", _) => |_, a, b, _| a.min(b),
        ("max", _) => |_, a, b, _| a.max(b),
        _ => return lack(),
    })
}

/// The sum of unsigned words, whose bit past the type's is the carry. A GPU subtracts by adding the
/// complement, which shows when one chain mixes the two.
fn with_carry(
    opcode: &str,
    ty: Type,
    half: Half,
) -> Decoded<impl Fn([u64; 4]) -> i128 + Copy + use<>> {
    let (is_product, flip, one) = match opcode {
        "add" | "addc" => (false, 0, 0),
        "sub" => (false, u64::MAX, 1),
        "subc" => (false, u64::MAX, 0),
        "mad" | "madc" if half != Half::Wide => (true, 0, 0),
        _ => return lack(),
    };
    Ok(move |[a, b, c, carry]: [u64; 4]| {
        let product = ty.integer(a).wrapping_mul(ty.integer(b))
            >> if half == Half::High { ty.bits } else { 0 };
        let [a, b] = if is_product {
            [product as u64, c]
        } else {
            [a, b ^ flip]
        }
        .map(|it| i128::from(it & ty.mask()));
        a + b + i128::from(carry & 1) + one
    })
}
