//! The accesses that one warp knows to have ended.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::clock::Node;
use super::{Channel, Clock, Fact, Knowledge, Stamp, Timeline};
use crate::lanes::{self, ALL, Lanes, Row, WARP};

/// Stands for every warp of a block, among the facts that a search has found.
const EVERY_WARP: usize = WARP;

#[derive(Default)]
pub struct View {
    pub block: u64,
    pub warp: usize,
    /// The time of the last barrier of the whole block.
    pub block_floor: u32,
    /// The same for the whole warp.
    warp_floor: u32,
    /// When its lanes last met. That orders no write, but what they read before has been read.
    pub read_floor: u32,
    /// What each lane knows of each other one, from barriers of part of the warp.
    lane_floors: Option<Box<[Row; WARP]>>,
    pub knowledge: Knowledge,
    search: Search,
}

/// How far back the acquired clock has been read. What a warp knows only grows, so no node is read twice.
#[derive(Default)]
struct Search {
    frontier: BTreeMap<u32, Rc<Node>>,
    seen: BTreeSet<u32>,
    /// For each lane of a warp, the time before which its accesses have ended.
    floors: BTreeMap<(Channel, u64, usize), Row>,
    copies: BTreeSet<u32>,
    /// The pieces of one tile have one stamp, so the last answer often serves again.
    last_known: Stamp,
    steps: u64,
}

impl View {
    /// About what it has kept of its searches.
    pub fn bytes(&self) -> usize {
        let search = &self.search;
        24 * (search.frontier.len() + search.seen.len() + search.copies.len())
            + 256 * search.floors.len()
    }

    pub fn new(block: u64, warp: usize) -> Self {
        Self {
            block,
            warp,
            ..Self::default()
        }
    }

    /// The work that searching has taken since this was last called.
    pub fn take_steps(&mut self) -> u64 {
        std::mem::take(&mut self.search.steps)
    }

    pub fn synchronise_warp(&mut self, timeline: &mut Timeline) {
        (self.warp_floor, self.lane_floors) = (timeline.tick(), None);
    }

    pub fn synchronise_lanes(&mut self, lanes: Lanes, timeline: &mut Timeline) {
        let mut known = self.known_to(lanes);
        lanes::blend(&mut known, &[timeline.tick(); WARP], lanes);
        let floors = self
            .lane_floors
            .get_or_insert_with(|| Box::new([[0; WARP]; WARP]));
        lanes::each(lanes).for_each(|lane| floors[lane] = known);
    }

    fn known_to(&self, lanes: Lanes) -> Row {
        let rows = self
            .lane_floors
            .iter()
            .flat_map(|floors| lanes::each(lanes).map(|lane| &floors[lane]));
        rows.fold([0; WARP], |known, row| {
            std::array::from_fn(|lane| known[lane].max(row[lane]))
        })
    }

    /// That these lanes' accesses through a channel have ended, as far as a time.
    pub fn fact(&self, channel: Channel, lanes: Lanes, before: u32) -> Fact {
        Fact::Lanes {
            channel,
            block: self.block,
            warp: self.warp,
            lanes,
            before,
        }
    }

    pub fn learn(&mut self, fact: Fact, timeline: &mut Timeline) {
        self.knowledge.acquired = self.knowledge.acquired.with(vec![fact], timeline);
    }

    /// All that these lanes have done, and know to be done.
    pub fn release(&self, lanes: Lanes, timeline: &mut Timeline) -> Clock {
        let mut facts = vec![
            Fact::Block {
                block: self.block,
                before: self.block_floor,
            },
            self.fact(Channel::Direct, ALL, self.warp_floor),
            self.fact(Channel::Direct, lanes, timeline.tick()),
        ];
        let known = self.known_to(lanes);
        facts.extend(
            lanes::each(lanes::nonzero(&known))
                .map(|lane| self.fact(Channel::Direct, 1 << lane, known[lane])),
        );
        self.knowledge.acquired.with(facts, timeline)
    }

    /// Whether a barrier has put an access by this block before whatever any lane does now.
    #[inline(always)]
    pub fn is_past_a_barrier(&self, earlier: Stamp) -> bool {
        earlier < Stamp::at(self.block_floor)
            || earlier < Stamp::at(self.warp_floor) && earlier.warp() == self.warp
    }

    /// Whether an access that `block` made ended before what `lane` does now.
    pub fn knows(&mut self, earlier: Stamp, block: u64, lane: usize, is_read: bool) -> bool {
        let time = earlier.time();
        if block == self.block && earlier.channel() == Channel::Direct {
            let lane_floor = self
                .lane_floors
                .as_ref()
                .map_or(0, |floors| floors[lane][earlier.lane()]);
            let floor =
                self.warp_floor
                    .max(lane_floor)
                    .max(if is_read { self.read_floor } else { 0 });
            let is_known_in_the_warp =
                earlier.lane() == lane || earlier.is_by_the_warp() || time < floor;
            if time < self.block_floor || earlier.warp() == self.warp && is_known_in_the_warp {
                return true;
            }
        }
        self.search.finds(&self.knowledge.acquired, earlier, block)
    }
}

impl Search {
    fn finds(&mut self, Clock(root): &Clock, earlier: Stamp, block: u64) -> bool {
        let Some(root) = root else { return false };
        if earlier == self.last_known {
            return true;
        }
        while !self.has(earlier, block) {
            self.add(root);
            // A node can tell only of what came before it.
            let Some(entry) = self
                .frontier
                .last_entry()
                .filter(|entry| *entry.key() > earlier.time())
            else {
                return false;
            };
            let node = entry.remove();
            node.parents.iter().for_each(|parent| self.add(parent));
            node.facts.iter().for_each(|&fact| self.note(fact));
            self.steps += 4;
        }
        self.last_known = earlier;
        true
    }

    fn add(&mut self, node: &Rc<Node>) {
        if self.seen.insert(node.time) {
            self.frontier.insert(node.time, node.clone());
        }
    }

    fn note(&mut self, fact: Fact) {
        let (key, lanes, before) = match fact {
            Fact::Block { block, before } => ((Channel::Direct, block, EVERY_WARP), ALL, before),
            Fact::Lanes {
                channel,
                block,
                warp,
                lanes,
                before,
            } => ((channel, block, warp), lanes, before),
            Fact::Copy(time) => {
                self.copies.insert(time);
                return;
            }
        };
        let floors = self.floors.entry(key).or_default();
        lanes::blend(floors, &floors.map(|floor| floor.max(before)), lanes);
    }

    fn has(&self, earlier: Stamp, block: u64) -> bool {
        let (channel, time) = (earlier.channel(), earlier.time());
        let covers = |floors: &Row| {
            if earlier.is_by_the_warp() {
                // LLVM cannot make wasm of the vector code that `any` gives here.
                time < floors.iter().copied().fold(0, u32::max)
            } else {
                time < floors[earlier.lane()]
            }
        };
        [earlier.warp(), EVERY_WARP]
            .iter()
            .any(|&warp| self.floors.get(&(channel, block, warp)).is_some_and(covers))
            || channel == Channel::CopyIn && self.copies.contains(&time)
    }
}
