//! Takes operands from the statement in hand, and gives each its rows.

use super::body::Name;
use super::functions::{narrow, wide};
use super::{Decoded, Decoder, Lack, lack};
use crate::instruction::{Address, Flow, Op, Operand, Space, ZERO};
use crate::kernel::{RowKind, SharedVariable, Special};
use crate::memory::window;
use crate::module::Symbol;
use crate::syntax::Term;
use crate::types::Type;

impl<'m> Decoder<'m> {
    pub(super) fn new_register(&mut self, bits: u32) -> Operand {
        let mut row = || {
            self.frame.rows.push(self.kernel.rows.len() as u32);
            self.kernel.rows.push(RowKind::Register);
            self.kernel.rows.len() as u32 - 1
        };
        let register = Operand {
            low: row(),
            high: if bits > 32 { row() } else { ZERO },
        };
        self.predicates.extend((bits == 1).then_some(register.low));
        register
    }

    pub(super) fn fixed_row(&mut self, kind: RowKind) -> u32 {
        let rows = &mut self.kernel.rows;
        *self.fixed_rows.entry(kind).or_insert_with(|| {
            rows.push(kind);
            rows.len() as u32 - 1
        })
    }

    pub(super) fn constant(&mut self, bits: u64) -> Operand {
        let [low, high] =
            [bits as u32, (bits >> 32) as u32].map(|half| self.fixed_row(RowKind::Constant(half)));
        Operand { low, high }
    }

    pub(super) fn register(&mut self, name: &str) -> Option<Operand> {
        if let Name::Register(register) = self.lookup(name)? {
            Some(register)
        } else {
            None
        }
    }

    pub(super) fn term(&mut self) -> Decoded<Term<'m>> {
        self.statement.operands.pop_front().map_or_else(lack, Ok)
    }

    pub(super) fn has_operand(&self) -> bool {
        !self.statement.operands.is_empty()
    }

    pub(super) fn immediate(&mut self) -> Decoded<u64> {
        if let Term::Integer(value) = self.term()? {
            Ok(value)
        } else {
            lack()
        }
    }

    pub(super) fn destination(&mut self) -> Decoded<Operand> {
        let term = self.term()?;
        self.destination_of(&term)
    }

    pub(super) fn destination_of(&mut self, term: &Term) -> Decoded<Operand> {
        match *term {
            Term::Name("_", 0) => Ok(Operand::SINK),
            Term::Name(name, 0) => self
                .register(name)
                .map(Operand::writable)
                .ok_or_else(|| unknown(name)),
            Term::List(ref terms) if terms.len() == 1 => self.destination_of(&terms[0]),
            _ => lack(),
        }
    }

    /// A value and the predicate that may follow it, as in `d|p`.
    pub(super) fn both_destinations(&mut self) -> Decoded<[Operand; 2]> {
        match self.term()? {
            Term::Both(a, b) => Ok([
                self.destination_of(&Term::Name(a, 0))?,
                self.destination_of(&Term::Name(b, 0))?,
            ]),
            term => Ok([self.destination_of(&term)?, Operand::SINK]),
        }
    }

    /// The terms in braces, or the one that stands alone.
    pub(super) fn terms(&mut self) -> Decoded<Vec<Term<'m>>> {
        Ok(match self.term()? {
            Term::List(terms) => terms,
            term => vec![term],
        })
    }

    pub(super) fn destinations(&mut self) -> Decoded<Vec<Operand>> {
        self.terms()?
            .iter()
            .map(|term| self.destination_of(term))
            .collect()
    }

    pub(super) fn vector(&mut self, ty: Type) -> Decoded<Vec<Operand>> {
        self.terms()?
            .iter()
            .map(|term| self.source_of(term, ty))
            .collect()
    }

    pub(super) fn source(&mut self, ty: Type) -> Decoded<Operand> {
        let term = self.term()?;
        self.source_of(&term, ty)
    }

    /// The next `count` operands, all of one type.
    pub(super) fn sources(&mut self, ty: Type, count: usize) -> Decoded<Vec<Operand>> {
        (0..count).map(|_| self.source(ty)).collect()
    }

    pub(super) fn source_or(&mut self, otherwise: u64) -> Decoded<Operand> {
        if self.has_operand() {
            self.source(Type::B32)
        } else {
            Ok(self.constant(otherwise))
        }
    }

    pub(super) fn source_of(&mut self, term: &Term, ty: Type) -> Decoded<Operand> {
        let operand = match *term {
            Term::Name(name, offset) => {
                let (base, offset) = self.symbol(name, offset)?;
                self.plus(base, offset)
            }
            Term::Component(name, axis) => {
                self.special(name, ["x", "y", "z"].iter().position(|it| *it == axis))?
            }
            Term::Not(name) => {
                let predicate = self.register(name).ok_or_else(|| unknown(name))?;
                self.temporary(
                    &[predicate],
                    (narrow(|a, _, _| (a == 0).into()), Flow::Any(1)),
                )
            }
            Term::List(ref terms) if terms.len() == 1 => self.source_of(&terms[0], ty)?,
            _ => {
                let bits = term.literal(ty).map_or_else(lack, Ok)?;
                self.constant(if ty.width() > 32 {
                    bits
                } else {
                    bits & u64::from(u32::MAX)
                })
            }
        };
        self.site.reads.extend([operand.low, operand.high]);
        Ok(operand)
    }

    pub(super) fn plus(&mut self, base: Operand, offset: u64) -> Operand {
        if offset == 0 {
            return base;
        }
        let offset = self.constant(offset);
        self.temporary(
            &[base, offset],
            (wide(|a, b, _| a.wrapping_add(b)), Flow::ALL),
        )
    }

    /// The value of a register or the address of a symbol, as an operand and what to add to it.
    fn symbol(&mut self, name: &str, offset: u64) -> Decoded<(Operand, u64)> {
        let shared = match (self.lookup(name), self.module.symbols.get(name)) {
            (Some(Name::Register(register)), _) => return Ok((register, offset)),
            (Some(Name::Local(bytes)), _) => {
                return Ok((self.frame.pointer, offset.wrapping_add(bytes.start)));
            }
            (Some(Name::Parameter(bytes)), _) => {
                return Ok((self.constant(window::PARAMETERS + bytes.start), offset));
            }
            (Some(Name::Shared(variable)), _) => variable,
            (None, Some(&Symbol::Variable(index)))
                if self.module.declarations[index].space == "shared" =>
            {
                match self.shared.get(&index) {
                    Some(&variable) => variable,
                    None => {
                        let variable = self.add_shared(&self.module.declarations[index]);
                        *self.shared.entry(index).or_insert(variable)
                    }
                }
            }
            (None, Some(symbol)) => return Ok((self.constant(symbol.address()), offset)),
            _ => return Ok((self.special(name, None)?, offset)),
        };
        Ok((
            Operand {
                low: self.fixed_row(RowKind::SharedAddress(shared)),
                high: ZERO,
            },
            offset,
        ))
    }

    /// Each block is a cluster of its own.
    fn special(&mut self, name: &str, axis: Option<usize>) -> Decoded<Operand> {
        let special = match (name, axis) {
            ("%tid", Some(axis)) => Special::Thread(axis),
            ("%ntid", Some(axis)) => Special::BlockSize(axis),
            ("%ctaid" | "%clusterid", Some(axis)) => Special::Block(axis),
            ("%nctaid" | "%nclusterid", Some(axis)) => Special::GridSize(axis),
            ("%laneid", None) => Special::Lane,
            ("%warpid", None) => Special::Warp,
            ("%lanemask_lt", None) => Special::LaneMask([true, false, false]),
            ("%lanemask_le", None) => Special::LaneMask([true, true, false]),
            ("%lanemask_eq", None) => Special::LaneMask([false, true, false]),
            ("%lanemask_ge", None) => Special::LaneMask([false, true, true]),
            ("%lanemask_gt", None) => Special::LaneMask([false, false, true]),
            ("%smid", None) => Special::Processor,
            ("%nsmid", None) => Special::Processors,
            ("%dynamic_smem_size", None) => Special::DynamicShared,
            ("%total_smem_size", None) => Special::TotalShared,
            ("%envreg1", None) => Special::Workspace,
            ("%envreg2" | "%cluster_ctarank" | "%is_explicit_cluster", None)
            | ("%cluster_ctaid", Some(_)) => return Ok(Operand::ZERO),
            ("%cluster_nctarank", None) | ("%cluster_nctaid", Some(_)) => {
                return Ok(self.constant(1));
            }
            ("%reserved_smem_offset_1", None) => {
                let (shared, name) = (&mut self.kernel.shared, SharedVariable::RESERVED);
                let place = shared
                    .iter()
                    .position(SharedVariable::is_reserved)
                    .unwrap_or_else(|| {
                        shared.push(SharedVariable {
                            name: name.into(),
                            bytes: Some(1024),
                        });
                        shared.len() - 1
                    });
                return Ok(Operand {
                    low: self.fixed_row(RowKind::SharedAddress(place)),
                    high: ZERO,
                });
            }
            ("WARP_SZ", None) => return Ok(self.constant(32)),
            ("%nwarpid", None) => return Ok(self.constant(64)),
            ("%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo", None) => {
                let time = self.new_register(64);
                self.emit(Op::Clock(time));
                return Ok(time);
            }
            _ => return Err(unknown(name)),
        };
        Ok(Operand {
            low: self.fixed_row(RowKind::Special(special)),
            high: ZERO,
        })
    }

    pub(super) fn address(&mut self, space: Space) -> Decoded<Address> {
        match self.term()? {
            Term::Address(terms) if terms.len() == 1 => self.address_of(&terms[0], space),
            _ => lack(),
        }
    }

    pub(super) fn address_of(&mut self, term: &Term, mut space: Space) -> Decoded<Address> {
        let (mut base, offset) = match *term {
            Term::Name(name, offset) => self.symbol(name, offset)?,
            Term::Integer(address) => (Operand::ZERO, address),
            _ => return lack(),
        };
        // A shared variable's own name needs no conversion to stand in a generic access.
        if matches!(
            self.kernel.rows[base.low as usize],
            RowKind::SharedAddress(_)
        ) {
            space = Space::Shared;
        }
        if space != Space::Shared && base.high == ZERO && base.low != ZERO {
            let window = self
                .window
                .ok_or_else(|| Lack("a 32-bit address of global memory".into()))?;
            base.high = self.constant(window).high;
        }
        self.site.reads.extend([base.low, base.high]);
        Ok(Address {
            space,
            base,
            offset,
        })
    }
}

fn unknown(name: &str) -> Lack {
    Lack(format!("`{name}`"))
}
