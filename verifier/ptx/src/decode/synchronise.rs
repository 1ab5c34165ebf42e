//! Barriers, fences, and the exchanges within a warp.

use super::{Decoded, Decoder, lack, require};
use crate::instruction::{
    Barrier, Collective, Exchange, ExchangeKind, Mbarrier, MbarrierAction, Op, Operand, Reduction,
    Shuffle,
};
use crate::lanes::ALL;
use crate::run::CLUSTER_BARRIER;
use crate::types::Type;

const REDUCTIONS: [(&str, Reduction); 7] = [
    ("add", Reduction::Add),
    ("popc", Reduction::Add),
    ("min", Reduction::Min),
    ("max", Reduction::Max),
    ("and", Reduction::And),
    ("or", Reduction::Or),
    ("xor", Reduction::Xor),
];

impl Decoder<'_> {
    pub(super) fn synchronise(&mut self) -> Decoded {
        let opcode = self.statement.opcode;
        let op = match opcode {
            "bar" | "barrier" if !self.take("warp") => return self.barrier(),
            "membar" | "fence" if self.one_of(&["proxy", "mbarrier_init"]).is_some() => {
                return self.ignore();
            }
            "membar" | "fence" => {
                self.skip(&["sc", "acq_rel", "acquire", "release"]);
                Op::Fence(self.scope().map_or_else(lack, Ok)?)
            }
            "activemask" => self.ty().and(self.destination()).map(Op::ActiveMask)?,
            "mbarrier" => Op::Mbarrier(Box::new(self.mbarrier()?)),
            _ => {
                let exchange = Collective::Exchange(self.exchange()?);
                Op::Collective(self.source(Type::B32)?, Box::new(exchange))
            }
        };
        self.emit(op);
        Ok(())
    }

    /// For what every lane of the warp must reach.
    pub(super) fn emit_for_the_warp(&mut self, collective: Collective) {
        let members = self.constant(ALL.into());
        self.emit(Op::Collective(members, Box::new(collective)));
    }

    fn barrier(&mut self) -> Decoded {
        self.skip(&["cta", "aligned"]);
        let mut barrier = Barrier {
            id: Operand::ZERO,
            threads: Operand::ZERO,
            waits: true,
            reduction: None,
        };
        // A cluster is one block, so its barrier is that block's.
        if self.take("cluster") {
            if !self.take("wait") {
                return self.ignore();
            }
            self.skip(&["acquire"]);
            barrier.id = self.constant(CLUSTER_BARRIER as u64);
        } else {
            let kind = self
                .one_of(&["sync", "arrive", "red"])
                .map_or_else(lack, Ok)?;
            if kind == "red" {
                let (reduction, to) = (
                    self.choice(&REDUCTIONS).map_or_else(lack, Ok)?,
                    self.ty().and(self.destination())?,
                );
                let predicate = self.statement.operands.pop_back().map_or_else(lack, Ok)?;
                barrier.reduction =
                    Some((reduction, to, self.source_of(&predicate, Type::PREDICATE)?));
            }
            (barrier.id, barrier.threads, barrier.waits) = (
                self.source(Type::B32)?,
                self.source_or(0)?,
                kind != "arrive",
            );
        }
        self.emit_for_the_warp(Collective::Barrier(barrier));
        Ok(())
    }

    fn exchange(&mut self) -> Decoded<Exchange> {
        use ExchangeKind::*;
        require(self.take("sync"))?;
        let (opcode, ty) = (self.statement.opcode, self.ty().unwrap_or(Type::B32));
        require(ty.format().is_none())?;
        let shuffles = [
            ("up", self::Shuffle::Up),
            ("down", self::Shuffle::Down),
            ("bfly", self::Shuffle::Butterfly),
            ("idx", self::Shuffle::Index),
        ];
        let (kind, count) = match opcode {
            "shfl" => (self.choice(&shuffles).map(Shuffle), 3),
            "vote" => (
                self.choice(&[
                    ("ballot", Ballot),
                    ("all", All),
                    ("any", Any),
                    ("uni", Uniform),
                ]),
                1,
            ),
            "match" => (self.choice(&[("any", MatchAny), ("all", MatchAll)]), 1),
            "redux" => (
                self.choice(&REDUCTIONS)
                    .map(|reduction| Reduce(reduction, ty.is_signed())),
                1,
            ),
            "elect" => (Some(Elect), 0),
            _ => (Some(Sync), 0),
        };
        let kind = kind.map_or_else(lack, Ok)?;
        let to = if kind == Sync {
            [Operand::SINK; 2]
        } else {
            self.both_destinations()?
        };
        let from = self.sources(ty, count)?;
        Ok(Exchange {
            kind,
            to,
            from: [0, 1, 2].map(|place| from.get(place).copied().unwrap_or_default()),
        })
    }

    fn mbarrier(&mut self) -> Decoded<Mbarrier> {
        use MbarrierAction::*;
        self.skip(&[
            "b64",
            "release",
            "acquire",
            "relaxed",
            "cta",
            "cluster",
            "noComplete",
            "parity",
        ]);
        let space = self.space();
        let kind = self.one_of(&[
            "init",
            "inval",
            "arrive",
            "arrive_drop",
            "expect_tx",
            "complete_tx",
            "test_wait",
            "try_wait",
        ]);
        let gives = matches!(
            kind,
            Some("arrive" | "arrive_drop" | "test_wait" | "try_wait")
        );
        let to = if gives {
            self.destination()?
        } else {
            Operand::SINK
        };
        let address = self.address(space)?;
        let action = match kind.map_or_else(lack, Ok)? {
            "init" => Init(self.source(Type::B32)?),
            "inval" => Invalidate,
            "expect_tx" => Expect(self.source(Type::B32)?),
            "complete_tx" => Complete(self.source(Type::B32)?),
            "test_wait" | "try_wait" => {
                let phase = self.source(Type::B32)?;
                // What may follow is how long to wait.
                self.source_or(0).map(|_| Test { to, phase })?
            }
            arrival => {
                let expected_bytes = if self.take("expect_tx") {
                    self.source(Type::B32)?
                } else {
                    Operand::ZERO
                };
                Arrive {
                    to,
                    count: self.source_or(1)?,
                    expected_bytes,
                    drops: arrival == "arrive_drop",
                }
            }
        };
        self.site.element_bytes = 8;
        Ok(Mbarrier { address, action })
    }
}
