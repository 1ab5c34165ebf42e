//! Comparisons and selections.

use std::cmp::Ordering;

use super::functions::{narrow, scalar, wide};
use super::{Decoded, Decoder, lack};
use crate::float::{Format, Rounding};
use crate::instruction::{Flow, Function, Operand};
use crate::types::Type;

/// The outcomes under which a comparison holds: less, equal, greater and unordered.
#[derive(Clone, Copy)]
pub struct Comparison([bool; 4]);

impl Comparison {
    fn named(name: &str) -> Option<Self> {
        let outcomes = |name| match name {
            "eq" => Some([false, true, false]),
            "ne" => Some([true, false, true]),
            "lt" | "lo" => Some([true, false, false]),
            "le" | "ls" => Some([true, true, false]),
            "gt" | "hi" => Some([false, false, true]),
            "ge" | "hs" => Some([false, true, true]),
            "num" => Some([true; 3]),
            "nan" => Some([false; 3]),
            _ => None,
        };
        let [less, equal, greater] = outcomes(name.strip_suffix('u').unwrap_or(name))?;
        Some(Self([
            less,
            equal,
            greater,
            name.ends_with('u') || name == "nan",
        ]))
    }

    pub fn holds(self, order: Option<Ordering>) -> bool {
        self.0[order.map_or(3, |order| (order as i8 + 1) as usize)]
    }

    /// As [`Self::holds`], with no branch.
    #[inline]
    fn of<T: PartialOrd>(self, a: T, b: T) -> u32 {
        let ([less, equal, greater, unordered], (lt, eq, gt)) = (self.0, (a < b, a == b, a > b));
        (lt & less | eq & equal | gt & greater | !(lt | eq | gt) & unordered).into()
    }
}

impl Decoder<'_> {
    pub(super) fn comparison(&mut self) -> Decoded<Comparison> {
        self.take_with(Comparison::named).map_or_else(lack, Ok)
    }

    pub(super) fn compare(&mut self) -> Decoded {
        let (opcode, first, flushes) = (self.statement.opcode, self.ty()?, self.take("ftz"));
        if opcode == "selp" || opcode == "slct" {
            let (to, mut from) = (self.destination()?, self.sources(first, 2)?);
            let choice = if opcode == "selp" {
                self.source(Type::PREDICATE)?
            } else {
                let ty = self.ty()?;
                let value = self.source(ty)?;
                self.temporary(
                    &[value],
                    test(Comparison([false, true, true, false]), ty, flushes, 0),
                )
            };
            from.push(choice);
            let function = match first.width() {
                64 => wide(|a, b, choice| if choice as u32 != 0 { a } else { b }),
                _ => narrow(|a, b, choice| if choice != 0 { a } else { b }),
            };
            self.compute(to, &from, (function, Flow::Routed(2)));
            return Ok(());
        }
        let (comparison, ty) = (
            self.comparison()?,
            if opcode == "set" { self.ty()? } else { first },
        );
        let (to, from) = (self.both_destinations()?, self.sources(ty, 2)?);
        let link = self.one_of(&["and", "or", "xor"]);
        if opcode == "setp" && link.is_none() && to[1] == Operand::SINK {
            self.compute(to[0], &from, test(comparison, ty, flushes, 0));
            return Ok(());
        }
        let other = if link.is_some() {
            self.source(Type::PREDICATE)?
        } else {
            Operand::ZERO
        };
        // The second result is the upper half's for a pair, and otherwise the opposite of the first.
        let second = if ty.is_pair {
            (comparison, 16)
        } else {
            (Comparison(comparison.0.map(|it| !it)), 0)
        };
        let results = [(comparison, 0), second].map(|(comparison, shift)| {
            let result = self.temporary(&from, test(comparison, ty, flushes, shift));
            let linked = match link {
                Some("and") => (narrow(|a, b, _| a & b), Flow::And),
                Some("or") => (narrow(|a, b, _| a | b), Flow::Or(1)),
                _ => (narrow(|a, b, _| a ^ b), Flow::Bitwise),
            };
            self.temporary(&[result, other], linked)
        });
        if opcode == "set" {
            let one = first
                .format()
                .map(|format| format.encode(1.0, Rounding::NearestEven));
            let truth = one.unwrap_or(if ty.is_pair { 0xffff } else { u64::MAX });
            let upper = if ty.is_pair { truth << 16 } else { 0 };
            self.compute(
                to[0],
                &results,
                (
                    scalar(move |[a, b, ..]| ((a & 1) * truth) | ((b & 1) * upper)),
                    Flow::Any(1),
                ),
            );
        } else {
            // One of them may be the guard, which must hold until both are written.
            let order = if self.guard.is_some_and(|(row, _)| row == to[0].low) {
                [1, 0]
            } else {
                [0, 1]
            };
            order
                .into_iter()
                .for_each(|place| self.assign(to[place], results[place]));
        }
        Ok(())
    }
}

/// Compares the elements that lie `shift` bits up.
fn test(comparison: Comparison, ty: Type, flushes: bool, shift: u32) -> (Function, Flow) {
    let function = match (ty.format(), ty.width()) {
        (Some(Format::F32), _) if !flushes => {
            narrow(move |a, b, _| comparison.of(f32::from_bits(a), f32::from_bits(b)))
        }
        (Some(format), _) => scalar(move |[a, b, ..]| {
            let [a, b] = [a, b].map(|it| {
                format.decode(if flushes {
                    format.flush(it >> shift)
                } else {
                    it >> shift
                })
            });
            comparison.of(a, b).into()
        }),
        (None, 32) if ty.is_signed() => {
            narrow(move |a, b, _| comparison.of(a.cast_signed(), b.cast_signed()))
        }
        (None, 32) => narrow(move |a, b, _| comparison.of(a, b)),
        (None, _) => wide(move |a, b, _| comparison.of(ty.integer(a), ty.integer(b)).into()),
    };
    (function, Flow::Any(ty.mask() << shift))
}
