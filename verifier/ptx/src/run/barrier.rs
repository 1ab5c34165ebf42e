//! The barriers of a block, at which whole warps meet.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::Executor;
use super::warp::Party;
use crate::error::{ErrorKind, Result};
use crate::instruction::{self, Collective, Op, Operand, Reduction};
use crate::lanes::{self, ALL, Lanes, WARP};
use crate::order::{Channel, Fact, Knowledge};

/// A block has 16 barriers that a kernel can name. The cluster's comes next, and then one for each warpgroup.
pub const CLUSTER_BARRIER: usize = 16;

pub type Barriers = BTreeMap<usize, Gathering>;

#[derive(Default)]
pub struct Gathering {
    /// `None` stands for every warp that has not ended.
    expected: Option<usize>,
    /// What each warp had done when it came.
    arrivals: Vec<Fact>,
    /// One of them went on without waiting.
    is_passed_through: bool,
    so_far: Opening,
    opening: Rc<OnceCell<Opening>>,
}

#[derive(Clone, Default)]
struct Opening {
    time: u32,
    is_of_the_whole_block: bool,
    knowledge: Knowledge,
    /// The threads whose predicate was true, and all that gave one.
    votes: [u32; 2],
}

pub struct Waiting {
    opening: Rc<OnceCell<Opening>>,
    /// The warps of a group keep in step for wgmma, which orders none of their accesses.
    is_for_products: bool,
    results: Vec<(Reduction, Operand, Lanes)>,
}

impl Executor<'_, '_> {
    pub(super) fn enter_barrier(
        &mut self,
        barrier: &instruction::Barrier,
        parties: &[Party],
        lanes: Lanes,
    ) -> Result<()> {
        let lane = lanes::first(parties[0].1);
        let [id, threads] = [barrier.id, barrier.threads]
            .map(|it| self.warp.registers.get(it, lane) as u32 as usize);
        if id > CLUSTER_BARRIER || !threads.is_multiple_of(WARP) {
            return Err(self.error(
                ErrorKind::Trap,
                lanes::first(lanes),
                &format!("names barrier {id} with {threads} threads"),
            ));
        }
        let (mut results, mut votes) = (Vec::new(), [0; 2]);
        for &(pc, lanes) in parties {
            if let Op::Collective(_, collective) = &self.grid.kernel.instructions[pc as usize].op
                && let Collective::Barrier(instruction::Barrier {
                    reduction: Some((reduction, to, predicate)),
                    ..
                }) = **collective
            {
                self.require_defined(predicate, lanes, "a barrier");
                votes[0] +=
                    (lanes::nonzero(self.warp.registers.row(predicate.low)) & lanes).count_ones();
                votes[1] += lanes.count_ones();
                results.push((reduction, to, lanes));
            }
        }
        let (view, timeline) = (&mut self.warp.view, &mut self.progress.timeline);
        view.synchronise_warp(timeline);
        let gathering = self.block.barriers.entry(id).or_default();
        gathering
            .arrivals
            .push(view.fact(Channel::Direct, ALL, timeline.now));
        gathering.so_far.knowledge.join(&view.knowledge, timeline);
        gathering.so_far.votes = [0, 1].map(|it| gathering.so_far.votes[it] + votes[it]);
        gathering.is_passed_through |= !barrier.waits;
        gathering.expected = (threads > 0).then_some(threads / WARP);
        self.warp.waiting = barrier.waits.then(|| Waiting {
            opening: gathering.opening.clone(),
            is_for_products: false,
            results,
        });
        self.open_if_full(id);
        Ok(())
    }

    /// Waits for the other three warps of its group.
    pub(super) fn enter_group_barrier(&mut self) {
        let id = CLUSTER_BARRIER + 1 + self.warp.view.warp / 4;
        let gathering = self.block.barriers.entry(id).or_default();
        gathering
            .arrivals
            .push(self.warp.view.fact(Channel::Product, ALL, 0));
        gathering.expected = Some(4);
        self.warp.waiting = Some(Waiting {
            opening: gathering.opening.clone(),
            is_for_products: true,
            results: Vec::new(),
        });
        self.open_if_full(id);
    }

    /// A warp that has ended holds up no barrier of the whole block.
    pub(super) fn end_warp(&mut self) {
        self.block.live_warps -= 1;
        Vec::from_iter(self.block.barriers.keys().copied())
            .into_iter()
            .for_each(|id| self.open_if_full(id));
    }

    fn open_if_full(&mut self, id: usize) {
        let (live, gathering) = (self.block.live_warps, &self.block.barriers[&id]);
        if gathering.arrivals.len() >= gathering.expected.unwrap_or(live)
            && let Some(Gathering {
                arrivals,
                is_passed_through,
                mut so_far,
                opening,
                ..
            }) = self.block.barriers.remove(&id)
        {
            let timeline = &mut self.progress.timeline;
            (so_far.time, so_far.is_of_the_whole_block) = (
                timeline.tick(),
                arrivals.len() == live && !is_passed_through,
            );
            if !so_far.is_of_the_whole_block && id <= CLUSTER_BARRIER {
                so_far.knowledge.acquired = so_far.knowledge.acquired.with(arrivals, timeline);
            }
            opening.get_or_init(|| so_far);
        }
    }

    /// Says whether the warp is free to run.
    pub(super) fn leave_barrier(&mut self) -> bool {
        let Some(waiting) = self.warp.waiting.take_if(|it| it.opening.get().is_some()) else {
            return self.warp.waiting.is_none();
        };
        let Some(opening) = waiting.opening.get() else {
            return false;
        };
        if waiting.is_for_products {
            self.warp.products.commit(opening.time);
            return true;
        }
        self.warp.view.knowledge = opening.knowledge.clone();
        if opening.is_of_the_whole_block {
            self.warp.view.block_floor = opening.time;
        }
        let [ayes, voters] = opening.votes;
        for &(reduction, to, lanes) in &waiting.results {
            let result = match reduction {
                Reduction::And => (ayes == voters).into(),
                Reduction::Or => (ayes > 0).into(),
                _ => ayes,
            };
            self.warp.registers.write(to, &[result; WARP], lanes);
        }
        true
    }
}
