//! Loads, stores, atomics, and what converts addresses.

use super::body::Name;
use super::functions::{scalar, wide};
use super::{Decoded, Decoder, lack, require};
use crate::float::{Exact, Format, Rounding};
use crate::instruction::{
    Address, Atomic, Flow, Op, Operand, Space, Strength, Transfer, Update, ZERO,
};
use crate::kernel::RowKind;
use crate::memory::window;
use crate::syntax::Term;
use crate::types::Type;

pub const UPDATES: [&str; 10] = [
    "add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas",
];

impl Decoder<'_> {
    pub(super) fn memory(&mut self) -> Decoded {
        match self.statement.opcode {
            "ld" | "ldu" | "st" => self.transfer(),
            "atom" | "red" => self.atomic(),
            "cvta" | "isspacep" | "mapa" => self.address_conversion(),
            "createpolicy" => {
                let policy = self.destination()?;
                self.assign(policy, Operand::ZERO);
                self.ignore()
            }
            _ => self.ignore(),
        }
    }

    /// The type, and how many elements of it one lane moves.
    fn elements(&mut self) -> Decoded<(Type, usize)> {
        self.skip_cache_hints();
        let (ty, count) = (
            self.ty()?,
            self.choice(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1),
        );
        self.site.element_bytes = ty.bytes();
        require(ty.bits >= 8 && ty.bytes() as usize * count <= 16).map(|()| (ty, count))
    }

    fn transfer(&mut self) -> Decoded {
        let ((ty, count), space) = (self.elements()?, self.space());
        let semantics = self.one_of(&["volatile", "relaxed", "acquire", "release"]);
        self.site.strength = match semantics {
            Some("volatile") => Strength::Volatile,
            Some(_) => self.scope().map_or_else(lack, Ok)?,
            None => Strength::Plain,
        };
        if self.statement.opcode == "st" {
            let (address, values) = (self.address(space)?, self.vector(ty)?);
            require(values.len() == count)?;
            self.emit(Op::Store(Transfer {
                late_reads: Vec::new(),
                address,
                ty,
                values,
                releases: semantics == Some("release"),
            }));
            return Ok(());
        }
        let values = self.destinations()?;
        require(values.len() == count)?;
        if self.read_parameter(ty, &values) {
            return Ok(());
        }
        let (address, bytes) = (self.address(space)?, u64::from(ty.bytes()));
        let Some(used) = self.used_bytes.filter(|_| count > 1) else {
            self.emit(Op::Load(Transfer {
                late_reads: Vec::new(),
                address,
                ty,
                values,
                releases: false,
            }));
            return Ok(());
        };
        // The compiler widened the load, so the other elements may lie out of bounds or be written meanwhile.
        for (offset, value) in (0..).step_by(bytes as usize).zip(values) {
            if used >> offset & ((1 << bytes) - 1) != 0 {
                let address = Address {
                    offset: address.offset.wrapping_add(offset),
                    ..address
                };
                self.emit(Op::Load(Transfer {
                    late_reads: Vec::new(),
                    address,
                    ty,
                    values: vec![value],
                    releases: false,
                }));
            }
        }
        Ok(())
    }

    /// A load from a fixed place among the kernel's parameters is a move from a row that the launch sets.
    fn read_parameter(&mut self, ty: Type, values: &[Operand]) -> bool {
        let Some(Term::Address(terms)) = self.statement.operands.front() else {
            return false;
        };
        let &[Term::Name(name, offset)] = &terms[..] else {
            return false;
        };
        let Some(Name::Parameter(parameter)) = self.lookup(name) else {
            return false;
        };
        let bytes = ty.bytes();
        if offset.saturating_add(u64::from(bytes) * values.len() as u64)
            > parameter.end - parameter.start
        {
            return false;
        }
        self.statement.operands.pop_front();
        for (offset, &value) in ((parameter.start + offset) as u32..)
            .step_by(bytes as usize)
            .zip(values)
        {
            let low = self.fixed_row(RowKind::Parameter {
                offset,
                bytes: bytes.min(4),
            });
            let high = if bytes == 8 {
                self.fixed_row(RowKind::Parameter {
                    offset: offset + 4,
                    bytes: 4,
                })
            } else {
                ZERO
            };
            if ty.is_signed() {
                self.compute(
                    value,
                    &[Operand { low, high }],
                    (wide(move |a, _, _| ty.integer(a) as u64), Flow::ALL),
                );
            } else {
                self.assign(value, Operand { low, high });
            }
        }
        true
    }

    fn atomic(&mut self) -> Decoded {
        let ((ty, count), space) = (self.elements()?, self.space());
        let releases = matches!(
            self.one_of(&["relaxed", "acquire", "release", "acq_rel"]),
            Some("release" | "acq_rel")
        );
        self.site.strength = self.scope().unwrap_or(Strength::Device);
        self.skip(&["noftz"]);
        let name = self.one_of(&UPDATES).map_or_else(lack, Ok)?;
        let olds = if self.statement.opcode == "atom" {
            self.destinations()?
        } else {
            vec![Operand::SINK; count]
        };
        let (address, values) = (self.address(space)?, self.vector(ty)?);
        let replacement = if name == "cas" {
            self.source(ty)?
        } else {
            Operand::ZERO
        };
        require(olds.len() == count && values.len() == count)?;
        let elements = olds
            .into_iter()
            .zip(values)
            .map(|(old, value)| [old, value, replacement])
            .collect();
        let update = update(name, ty).map_or_else(lack, Ok)?;
        self.emit(Op::Atomic(Box::new(Atomic {
            address,
            ty,
            elements,
            update,
            releases,
            observes: true,
        })));
        Ok(())
    }

    /// An address within a window may lack the top of its generic one.
    fn address_conversion(&mut self) -> Decoded {
        let (is_inward, space) = (self.take("to"), self.space());
        let (own, to) = (self.window, self.destination()?);
        let from = self.source(Type::B64)?;
        if self.statement.opcode == "isspacep" {
            let is_in = move |address: u64| match window::of(address) {
                window @ (window::SHARED
                | window::LOCAL
                | window::PARAMETERS
                | window::CONSTANTS) => own == Some(window),
                _ => own.is_none(),
            };
            self.compute(
                to,
                &[from],
                (scalar(move |[a, ..]| is_in(a).into()), Flow::ALL),
            );
            return Ok(());
        }
        self.ty()?;
        match (self.statement.opcode, own, is_inward) {
            ("mapa", ..) => self.source(Type::B32).map(|_| self.assign(to, from))?,
            _ if is_inward && space == Space::Shared => {
                self.assign(to, Operand { high: ZERO, ..from })
            }

            (_, Some(window), false) => {
                let high = self.constant(window).high;
                self.assign(to, Operand { high, ..from });
            }
            _ => self.assign(to, from),
        }
        Ok(())
    }
}

/// What an atomic or a bulk reduction makes of the old value.
pub fn update(name: &str, ty: Type) -> Option<Update> {
    if let Some(format) = ty.format() {
        let combine: fn(f64, f64) -> Exact = match name {
            "add" => |a, b| Exact::sum(a, b, Rounding::NearestEven),
            "min" => |a, b| if a < b || b.is_nan() { a } else { b }.into(),
            "max" => |a, b| if a > b || b.is_nan() { a } else { b }.into(),
            _ => return None,
        };
        let flush = move |bits| {
            if format == Format::F32 {
                format.flush(bits)
            } else {
                bits
            }
        };
        let element = move |[a, b, ..]: [u64; 4]| {
            flush(format.encode(
                combine(format.decode(flush(a)), format.decode(flush(b))),
                Rounding::NearestEven,
            ))
        };
        return Some(Box::new(move |old, value, _| {
            ty.by_element([old, value, 0, 0], element)
        }));
    }
    let combine: fn(i128, i128, i128) -> i128 = match name {
        "add" => |old, value, _| old + value,
        "min" => |old, value, _| old.min(value),
        "max" => |old, value, _| old.max(value),
        "and" => |old, value, _| old & value,
        "or" => |old, value, _| old | value,
        "xor" => |old, value, _| old ^ value,
        "inc" => |old, most, _| if old >= most { 0 } else { old + 1 },
        "dec" => |old, most, _| {
            if old == 0 || old > most {
                most
            } else {
                old - 1
            }
        },
        "exch" => |_, value, _| value,
        "cas" => |old, expected, new| if old == expected { new } else { old },
        _ => return None,
    };
    Some(Box::new(move |old, a, b| {
        combine(ty.integer(old), ty.integer(a), ty.integer(b)) as u64
    }))
}
