//! Moves, logic, shifts and bit fields.

use super::functions::{narrow, scalar, wide};
use super::{Decoded, Decoder, lack, require};
use crate::instruction::{Flow, Function};
use crate::syntax::Term;
use crate::types::{Class, Type};

/// For each named mode of `prmt`, the selector that each value of the third operand stands for.
const PERMUTATIONS: [(&str, [u32; 4]); 6] = [
    ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
    ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
    ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
    ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
    ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
    ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
];

impl Decoder<'_> {
    pub(super) fn mov(&mut self) -> Decoded {
        let ty = self.ty()?;
        let is_vector =
            |term: Option<&Term>| matches!(term, Some(Term::List(terms)) if terms.len() > 1);
        let part = |count: usize| {
            require(matches!(count, 2 | 4) && ty.width() >= 16)
                .map(|()| Type::new(Class::Bits, ty.width() / count as u32))
        };
        if is_vector(self.statement.operands.front()) {
            let (parts, whole) = (self.destinations()?, self.source(ty)?);
            let part = part(parts.len())?;
            for (shift, to) in (0..).step_by(part.bits as usize).zip(parts) {
                let function = match ty.width() {
                    64 => wide(move |a, _, _| a >> shift & part.mask()),
                    _ => narrow(move |a, _, _| a >> shift & part.mask() as u32),
                };
                self.compute(to, &[whole], (function, Flow::Routed(1)));
            }
        } else if is_vector(self.statement.operands.get(1)) {
            let (to, terms) = (self.destination()?, self.terms()?);
            let part = part(terms.len())?;
            let parts = terms
                .iter()
                .map(|term| self.source_of(term, part))
                .collect::<Decoded<Vec<_>>>()?;
            let function = match (part.bits, parts.len()) {
                (16, 2) => narrow(|a, b, _| a & 0xffff | b << 16),
                (32, 2) => wide(|a, b, _| a & 0xffff_ffff | b << 32),
                _ => scalar(move |parts| {
                    parts
                        .iter()
                        .rev()
                        .fold(0, |whole, it| whole << part.bits | it & part.mask())
                }),
            };
            self.compute(to, &parts, (function, Flow::Routed(4)));
        } else {
            let (to, from) = (self.destination()?, self.source(ty)?);
            self.assign(to, from);
        }
        Ok(())
    }

    pub(super) fn bits(&mut self) -> Decoded {
        let (opcode, ty, to) = (self.statement.opcode, self.ty()?, self.destination()?);
        require(ty.format().is_none() && !ty.is_pair)?;
        let (typed, words) = match opcode {
            "not" | "cnot" | "popc" | "clz" | "bfind" | "brev" => (1, 0),
            "shl" | "shr" => (1, 1),
            "bfe" => (1, 2),
            "bfi" => (2, 2),
            "lop3" | "shf" | "prmt" | "fns" => (3, 0),
            _ => (2, 0),
        };
        let from = [self.sources(ty, typed)?, self.sources(Type::B32, words)?].concat();
        let function = match opcode {
            "and" | "or" | "xor" | "not" | "lop3" => self.logic(ty)?,
            "shl" | "shr" | "shf" | "prmt" | "brev" | "bfe" | "bfi" | "szext" => (
                self.rearrangement(ty)?,
                Flow::Routed(if matches!(opcode, "shf" | "prmt" | "bfi") {
                    2
                } else {
                    1
                }),
            ),
            _ => (self.count(ty), Flow::of(ty)),
        };
        self.compute(to, &from, function);
        Ok(())
    }

    fn logic(&mut self, ty: Type) -> Decoded<(Function, Flow)> {
        let ones = ty.mask();
        Ok(match (self.statement.opcode, ty.bits) {
            ("and", 64) => (wide(|a, b, _| a & b), Flow::And),
            ("and", _) => (narrow(|a, b, _| a & b), Flow::And),
            ("or", 64) => (wide(|a, b, _| a | b), Flow::Or(ones)),
            ("or", _) => (narrow(|a, b, _| a | b), Flow::Or(ones)),
            ("xor", 64) => (wide(|a, b, _| a ^ b), Flow::Bitwise),
            ("xor", _) => (narrow(|a, b, _| a ^ b), Flow::Bitwise),
            ("not", _) => (wide(move |a, _, _| a ^ ones), Flow::Bitwise),
            _ => {
                let table = self.immediate()?;
                let function = narrow(move |a, b, c| {
                    let pick = |value: u32, is_set| if is_set { value } else { !value };
                    let term =
                        |n: u32| pick(a, n & 4 != 0) & pick(b, n & 2 != 0) & pick(c, n & 1 != 0);
                    (0..8).fold(0, |result, n| {
                        result | term(n) & ((table >> n) as u32 & 1).wrapping_neg()
                    })
                });
                (function, Flow::Bitwise)
            }
        })
    }

    fn rearrangement(&mut self, ty: Type) -> Decoded<Function> {
        let (bits, is_signed) = (ty.bits, ty.is_signed());
        let field = move |place: u64, length: u64| {
            let (place, length) = (place as u32 & 0xff, length as u32 & 0xff);
            (
                place,
                length,
                !u64::MAX.unbounded_shl(length.min(bits.saturating_sub(place))),
            )
        };
        Ok(match (self.statement.opcode, bits, is_signed) {
            ("shl", 64, _) => wide(|a, b, _| a.unbounded_shl(b as u32)),
            ("shl", ..) => narrow(|a, b, _| a.unbounded_shl(b)),
            ("shr", 32, false) => narrow(|a, b, _| a.unbounded_shr(b)),
            ("shr", 32, true) => narrow(|a, b, _| (a.cast_signed() >> b.min(31)).cast_unsigned()),
            ("shr", ..) => wide(move |a, b, _| (ty.integer(a) >> (b as u32).min(64)) as u64),
            ("shf", ..) => {
                let (is_left, clamps) = (
                    self.one_of(&["l", "r"]) == Some("l"),
                    self.one_of(&["clamp", "wrap"]) == Some("clamp"),
                );
                narrow(move |a, b, c| {
                    let (both, shift) = (
                        u64::from(b) << 32 | u64::from(a),
                        if clamps { c.min(32) } else { c & 31 },
                    );
                    (if is_left {
                        both << shift >> 32
                    } else {
                        both >> shift
                    }) as u32
                })
            }
            ("prmt", ..) => match self.choice(&PERMUTATIONS) {
                Some(selectors) => narrow(move |a, b, c| permute(a, b, selectors[c as usize & 3])),
                None => narrow(permute),
            },
            ("brev", ..) => wide(move |a, _, _| a.reverse_bits() >> (64 - bits)),
            ("bfe", ..) => wide(move |a, place, length| {
                let (place, length, mask) = field(place, length);
                let is_negative =
                    is_signed && length > 0 && a >> (place + length - 1).min(bits - 1) & 1 == 1;
                a.unbounded_shr(place) & mask | if is_negative { !mask } else { 0 }
            }),
            ("bfi", ..) => scalar(move |[a, b, place, length]| {
                let (place, _, mask) = field(place, length);
                b & !mask.unbounded_shl(place) | (a & mask).unbounded_shl(place)
            }),
            ("szext", ..) => {
                let clamps = self.one_of(&["clamp", "wrap"]) == Some("clamp");
                narrow(
                    move |a, b, _| match if clamps { b.min(32) } else { b & 31 } {
                        0 => 0,
                        kept => Type::new(ty.class, kept).integer(a.into()) as u32,
                    },
                )
            }
            _ => return lack(),
        })
    }

    fn count(&mut self, ty: Type) -> Function {
        match self.statement.opcode {
            "cnot" => scalar(move |[a, ..]| (a & ty.mask() == 0).into()),
            "popc" => scalar(move |[a, ..]| (a & ty.mask()).count_ones().into()),
            "clz" => {
                scalar(move |[a, ..]| ((a & ty.mask()).leading_zeros() - (64 - ty.bits)).into())
            }
            "bfind" => {
                let is_shift = self.take("shiftamt");
                scalar(move |[a, ..]| {
                    let top = (ty.integer(a).max(!ty.integer(a)) as u64).checked_ilog2();
                    top.map_or(
                        u32::MAX,
                        |top| if is_shift { ty.bits - 1 - top } else { top },
                    )
                    .into()
                })
            }
            "bmsk" => {
                let clamps = self.one_of(&["clamp", "wrap"]) == Some("clamp");
                narrow(move |a, b, _| {
                    let [place, length] = [a, b].map(|it| if clamps { it } else { it & 31 });
                    (!u32::MAX.unbounded_shl(length)).unbounded_shl(place)
                })
            }
            _ => scalar(|[mask, base, nth, _]| {
                let (base, nth) = (base as u32 & 31, (nth as u32).cast_signed());
                let (is_set, skipped) = (
                    |bit: &u32| mask >> bit & 1 == 1,
                    nth.unsigned_abs().saturating_sub(1) as usize,
                );
                let found = match nth {
                    0 => Some(base).filter(is_set),
                    1.. => (base..32).filter(is_set).nth(skipped),
                    _ => (0..=base).rev().filter(is_set).nth(skipped),
                };
                found.unwrap_or(u32::MAX).into()
            }),
        }
    }
}

fn permute(a: u32, b: u32, selector: u32) -> u32 {
    let bytes = (u64::from(b) << 32 | u64::from(a)).to_le_bytes();
    u32::from_le_bytes([0, 4, 8, 12].map(|shift| {
        let byte = bytes[(selector >> shift & 7) as usize];
        if selector >> shift & 8 == 0 {
            byte
        } else {
            (byte.cast_signed() >> 7).cast_unsigned()
        }
    }))
}
