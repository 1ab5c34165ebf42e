//! Shuffles, votes and the like, between the lanes of one warp.

use std::array;

use super::Executor;
use super::warp::Party;
use crate::error::Result;
use crate::instruction::{Collective, Exchange, ExchangeKind, Op, Operand, Reduction, Shuffle};
use crate::lanes::{self, Lanes, Row, WARP};
use crate::memory::Origin;
use crate::registers::Taint;

/// Each lane's operands, from whichever instruction it stands at.
struct Gathered {
    value: [Row; 2],
    selector: Row,
    bounds: Row,
    members: Row,
    taints: Vec<(usize, Taint)>,
}

impl Executor<'_, '_> {
    pub(super) fn exchange(
        &mut self,
        kind: ExchangeKind,
        parties: &[Party],
        lanes: Lanes,
    ) -> Result<()> {
        let instructions = &self.grid.kernel.instructions;
        let each_party = || {
            parties
                .iter()
                .filter_map(|&(pc, lanes)| match &instructions[pc as usize].op {
                    Op::Collective(masks, collective)
                        if let Collective::Exchange(exchange) = &**collective =>
                    {
                        Some((*masks, exchange, lanes))
                    }
                    _ => None,
                })
        };
        let mut all = Gathered {
            value: [[0; WARP]; 2],
            selector: [0; WARP],
            bounds: [0; WARP],
            members: [0; WARP],
            taints: Vec::new(),
        };
        each_party()
            .for_each(|(masks, exchange, lanes)| self.gather(masks, exchange, lanes, &mut all));
        let outsiders =
            lanes & lanes::nonzero(&array::from_fn(|lane| !all.members[lane] >> lane & 1));
        all.members = all.members.map(|members| members & lanes);
        self.progress.work += 2;
        let (values, predicates, sources) = match kind {
            ExchangeKind::Sync => {
                self.synchronise(&all.members, lanes);
                return Ok(());
            }
            ExchangeKind::Shuffle(shuffle) => {
                let (sources, are_valid) = all.sources(shuffle);
                (
                    sources.map(|source| all.value[0][source as usize % WARP]),
                    are_valid,
                    Some(sources),
                )
            }
            _ => {
                let results: [_; WARP] = array::from_fn(|lane| {
                    if lanes::has(lanes, lane) {
                        all.combine(kind, lane)
                    } else {
                        (0, false)
                    }
                });
                (results.map(|it| it.0), results.map(|it| it.1.into()), None)
            }
        };
        // PTX does not say what a lane from outside the mask gets, or whether a reduction takes it in.
        let spoiled = if outsiders != 0 && matches!(kind, ExchangeKind::Reduce(..)) {
            lanes
        } else {
            outsiders
        };
        let absent = spoiled
            | sources.map_or(0, |sources| {
                lanes::nonzero(&array::from_fn(|lane| {
                    (sources[lane] != lane as u32 && !lanes::has(lanes, sources[lane] as usize))
                        .into()
                }))
            });
        for (_, exchange, lanes) in each_party() {
            let registers = &mut self.warp.registers;
            registers.write(exchange.to[0], &values, lanes);
            registers.write(exchange.to[1], &predicates, lanes);
            for lane in lanes::each(if all.taints.is_empty() {
                lanes & absent
            } else {
                lanes
            }) {
                let taint = match sources {
                    _ if lanes::has(absent, lane) => Some(Taint::all(Origin::AbsentLane(self.pc))),
                    Some(sources) => all
                        .taints
                        .iter()
                        .find(|it| it.0 == sources[lane] as usize)
                        .map(|it| it.1),
                    None => all.taint_of_all(kind, lane),
                };
                registers.set_taint(exchange.to[0], lane, taint.unwrap_or_default());
            }
        }
        Ok(())
    }

    fn gather(
        &mut self,
        masks: Operand,
        Exchange { from, .. }: &Exchange,
        lanes: Lanes,
        all: &mut Gathered,
    ) {
        [masks, from[1]]
            .into_iter()
            .for_each(|operand| self.require_defined(operand, lanes, "the choice of a lane"));
        let (registers, [low, high]) = (&self.warp.registers, &mut all.value);
        let rows = [
            (low, from[0].low),
            (high, from[0].high),
            (&mut all.selector, from[1].low),
            (&mut all.bounds, from[2].low),
            (&mut all.members, masks.low),
        ];
        rows.into_iter()
            .for_each(|(into, row)| lanes::blend(into, registers.row(row), lanes));
        all.taints.extend(
            lanes::each(registers.undefined(from[0]) & lanes)
                .map(|lane| (lane, registers.taint(from[0], lane))),
        );
    }

    /// Each lane meets those in its own mask, so one instruction may hold several barriers.
    fn synchronise(&mut self, members: &Row, mut lanes: Lanes) {
        let (view, timeline) = (&mut self.warp.view, &mut self.progress.timeline);
        while lanes != 0 {
            let together = members[lanes::first(lanes)] | 1 << lanes::first(lanes);
            if together == self.warp.alive {
                view.synchronise_warp(timeline)
            } else {
                view.synchronise_lanes(together, timeline)
            }
            lanes &= !together;
        }
    }
}

impl Gathered {
    /// The lane that each one reads, and whether that was within its bounds.
    fn sources(&self, shuffle: Shuffle) -> (Row, Row) {
        let (mut sources, mut are_valid) = ([0; WARP], [0; WARP]);
        for lane in 0..WARP {
            let [own, selector, bounds] =
                [lane as u32, self.selector[lane] & 31, self.bounds[lane]].map(u32::cast_signed);
            let segment = bounds >> 8 & 31;
            let bound = own & segment | bounds & 31 & !segment;
            let source = match shuffle {
                Shuffle::Up => own - selector,
                Shuffle::Down => own + selector,
                Shuffle::Butterfly => own ^ selector,
                Shuffle::Index => own & segment | selector & !segment,
            };
            let is_valid = if shuffle == Shuffle::Up {
                source >= bound
            } else {
                source <= bound
            };
            (sources[lane], are_valid[lane]) =
                (if is_valid { source } else { own } as u32, is_valid.into());
        }
        (sources, are_valid)
    }

    fn combine(&self, kind: ExchangeKind, lane: usize) -> (u32, bool) {
        let (members, [low, high]) = (self.members[lane], &self.value);
        let ballot = || lanes::nonzero(low) & members;
        let equal = || {
            members
                & lanes::nonzero(&array::from_fn(|other| {
                    (low[other] == low[lane] && high[other] == high[lane]).into()
                }))
        };
        match kind {
            ExchangeKind::All => ((ballot() == members).into(), false),
            ExchangeKind::Any => ((ballot() != 0).into(), false),
            ExchangeKind::Uniform => ([0, members].contains(&ballot()).into(), false),
            ExchangeKind::MatchAny => (equal(), false),
            ExchangeKind::MatchAll => {
                if equal() == members {
                    (members, true)
                } else {
                    (0, false)
                }
            }
            ExchangeKind::Elect => (lanes::first(members) as u32, lanes::first(members) == lane),
            ExchangeKind::Reduce(reduction, is_signed) => {
                let sign = u32::from(is_signed) << 31;
                let combine = |a: u32, b: u32| match reduction {
                    Reduction::Add => a.wrapping_add(b),
                    Reduction::Min => (a ^ sign).min(b ^ sign) ^ sign,
                    Reduction::Max => (a ^ sign).max(b ^ sign) ^ sign,
                    Reduction::And => a & b,
                    Reduction::Or => a | b,
                    Reduction::Xor => a ^ b,
                };
                (
                    lanes::each(members)
                        .map(|other| low[other])
                        .reduce(combine)
                        .unwrap_or(0),
                    false,
                )
            }
            _ => (ballot(), false),
        }
    }

    /// A ballot is undefined only in the bits of the lanes that are.
    fn taint_of_all(&self, kind: ExchangeKind, lane: usize) -> Option<Taint> {
        let tainted = || {
            self.taints
                .iter()
                .filter(|it| lanes::has(self.members[lane], it.0))
        };
        let bits = if kind == ExchangeKind::Ballot {
            tainted().fold(0, |bits, it| bits | 1 << it.0)
        } else {
            u64::MAX
        };
        tainted().next().map(|it| Taint { bits, ..it.1 })
    }
}
