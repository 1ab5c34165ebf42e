//! Asynchronous copies, and the tensor maps that direct them.

use super::functions::narrow;
use super::memory::UPDATES;
use super::{Decoded, Decoder, lack, require};
use crate::instruction::{
    Address, Bulk, Copy, Extent, Flow, Mbarrier, MbarrierAction, Op, Operand, Space, Strength,
};
use crate::syntax::Term;
use crate::tensor_map::TensorMap;
use crate::types::Type;

impl Decoder<'_> {
    pub(super) fn copy(&mut self) -> Decoded {
        if self.statement.opcode == "tensormap" {
            return self
                .tensor_map()
                .map(|copy| self.emit(Op::Copy(Box::new(copy))));
        }
        require(self.take("async"))?;
        self.skip_cache_hints();
        let (is_bulk, step) = (
            self.take("bulk"),
            self.one_of(&[
                "commit_group",
                "wait_group",
                "wait_all",
                "mbarrier",
                "prefetch",
            ]),
        );
        let copy = match (is_bulk, step) {
            (false, None) => self.start_copy()?,
            (false, Some("commit_group")) => Copy::Commit,
            (false, Some("wait_group")) => Copy::Wait(self.immediate()?),
            (false, Some("wait_all")) => {
                self.emit(Op::Copy(Box::new(Copy::Commit)));
                Copy::Wait(0)
            }
            (false, Some("mbarrier")) => {
                self.skip(&["arrive", "b64"]);
                let (action, space) = (
                    MbarrierAction::AwaitCopies {
                        arrives: self.take("noinc"),
                    },
                    self.space(),
                );
                return self.address(space).map(|address| {
                    self.emit(Op::Mbarrier(Box::new(Mbarrier { address, action })))
                });
            }
            (true, None) => Copy::Bulk(self.bulk()?),
            (true, Some("commit_group")) => Copy::CommitBulk,
            (true, Some("wait_group")) => {
                self.skip(&["read"]);
                Copy::WaitBulk(self.immediate()?)
            }
            (true, Some("prefetch")) => return self.ignore(),
            _ => return lack(),
        };
        self.emit(Op::Copy(Box::new(copy)));
        Ok(())
    }

    fn start_copy(&mut self) -> Decoded<Copy> {
        require([self.space(), self.space()] == [Space::Shared, Space::Global])?;
        let (to, from, bytes) = (
            self.address(Space::Shared)?,
            self.address(Space::Global)?,
            self.immediate()?,
        );
        require([4, 8, 16].contains(&bytes))?;
        let is_predicate = match self.statement.operands.front() {
            Some(Term::Not(_)) => true,
            Some(&Term::Name(name, _)) => self
                .register(name)
                .is_some_and(|it| self.predicates.contains(&it.low)),
            _ => false,
        };
        let mut read = self.source_or(bytes)?;
        if is_predicate {
            read = self.temporary(
                &[read],
                (
                    narrow(move |ignores, _, _| if ignores != 0 { 0 } else { bytes as u32 }),
                    Flow::Any(1),
                ),
            );
        }
        Ok(Copy::Start {
            to,
            from,
            bytes: bytes as u32,
            read,
        })
    }

    fn bulk(&mut self) -> Decoded<Bulk> {
        let rank = self
            .take("tensor")
            .then(|| self.choice(&[("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)]));
        self.skip(&[
            "tile",
            "noftz",
            "mbarrier::complete_tx::bytes",
            "bulk_group",
        ]);
        let reduction = self.take("reduce").then(|| {
            (
                self.one_of(&UPDATES).unwrap_or_default().into(),
                self.ty().ok(),
            )
        });
        let (shared, (global, coordinates)) = match [self.space(), self.space()] {
            [Space::Shared, Space::Global] if reduction.is_none() => {
                (self.address(Space::Shared)?, self.tile()?)
            }
            [Space::Global, Space::Shared] => {
                let tile = self.tile()?;
                (self.address(Space::Shared)?, tile)
            }
            _ => return lack(),
        };
        require(rank.unwrap_or(Some(0)) == Some(coordinates.len()))?;
        let extent = if rank.is_some() {
            Extent::Tile(coordinates)
        } else {
            Extent::Bytes(self.source(Type::B32)?)
        };
        let mbarrier = if self.has_operand() {
            Some(self.address(Space::Shared)?)
        } else {
            None
        };
        if reduction.is_some() {
            self.site.strength = Strength::Device;
        }
        Ok(Bulk {
            shared,
            global,
            extent,
            mbarrier,
            reduction,
        })
    }

    /// An address, with any coordinates that follow it.
    fn tile(&mut self) -> Decoded<(Address, Vec<Operand>)> {
        let Term::Address(terms) = self.term()? else {
            return lack();
        };
        let (map, coordinates) = match &terms[..] {
            [address] => (address, &[][..]),
            [map, Term::List(coordinates)] => (map, &coordinates[..]),
            _ => return lack(),
        };
        let coordinates = coordinates
            .iter()
            .map(|it| self.source_of(it, Type::B32))
            .collect::<Decoded<_>>()?;
        Ok((self.address_of(map, Space::Generic)?, coordinates))
    }

    fn tensor_map(&mut self) -> Decoded<Copy> {
        if self.take("cp_fenceproxy") {
            self.statement.modifiers.clear();
            let (to, from) = (self.address(Space::Global)?, self.address(Space::Shared)?);
            return require(self.immediate()? == TensorMap::BYTES as u64)
                .map(|()| Copy::PublishMap { to, from });
        }
        require(self.take("replace"))?;
        self.skip(&["tile", "b1024", "b32", "b64"]);
        let space = self.space();
        let map = self.address(space)?;
        let axis = if self.statement.operands.len() > 1 {
            self.immediate()?
        } else {
            0
        };
        let (offset, bytes) = self
            .take_with(|field| TensorMap::field(field, axis))
            .map_or_else(lack, Ok)?;
        Ok(Copy::SetField {
            map,
            offset,
            bytes,
            value: self.source(Type::B64)?,
        })
    }
}
