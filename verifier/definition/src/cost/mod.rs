//! An estimate of the time that evaluating takes, found without evaluating anything.
//!
//! Demand flows from the outputs back to the inputs, along the paths that the evaluator would take.
//! An element is counted once in a piece if all that the piece wants from its tensor fits that
//! tensor's share of the cache, and once for every read if it may not. A tensor that fits whole is
//! counted once for all pieces.

mod footprint;

use super::evaluate::{
    PAGE, PAGES_IN_USE, STORED_GROUP, has_plain_terms, keeps_lane, vector_and_matrix,
};
use super::instance::{Instance, Stage};
use super::matmul::{Matmul, Side};
use super::random::Sampler;
use super::reorder::Reordered;
use super::tree::{Binary, Expr, Kind, Op, Slots, each_slot};
use super::weights;
use footprint::{
    Spread, combinations, in_order, is_index_arithmetic, is_plain, pages, repeats_in_order,
    with_index,
};

/// Stretches of one output that are each asked for in one call, anywhere in it.
#[derive(Clone, Copy, Debug)]
pub struct Pieces {
    pub output: usize,
    /// In each.
    pub elements: u64,
    pub count: u64,
    /// Whether their spreads are wanted too.
    pub with_spreads: bool,
}

impl Instance {
    /// The nanoseconds that one evaluator takes for these pieces under wasmtime, making inputs as
    /// it needs them.
    pub fn cost(&self, pieces: &[Pieces]) -> f64 {
        Estimate::of(self, pieces, false) + self.cost_of_tables()
    }

    /// As [`Self::cost`], where the inputs are given.
    pub fn cost_with_inputs(&self, pieces: &[Pieces]) -> f64 {
        Estimate::of(self, pieces, true)
    }

    pub(super) fn cost_of_tables(&self) -> f64 {
        let samplers = self.stages.iter().filter_map(Stage::sampler);
        Sampler::tables(samplers) as f64 * weights::TABLE
    }

    /// The nanoseconds that making a whole input takes.
    pub fn cost_of_input(&self, input: usize) -> f64 {
        let (mut estimate, stage) = (Estimate::new(self, false), self.input_stages[input]);
        let elements = self.stages[stage].elements;
        estimate.ask_for(
            stage,
            elements.min(PAGE as u64),
            elements.div_ceil(PAGE as u64),
        );
        estimate.finish()
    }
}

impl Reordered {
    /// See [`Instance::cost_with_inputs`].
    pub fn cost(&self, pieces: &[Pieces]) -> f64 {
        let floors = pieces.iter().filter_map(|it| {
            Some(Pieces {
                output: self.floor(it.output)?,
                ..*it
            })
        });
        self.instance
            .cost_with_inputs(&pieces.iter().copied().chain(floors).collect::<Vec<_>>())
    }
}

/// How an expression is evaluated.
#[derive(Clone, Copy)]
struct Runs {
    lane: usize,
    /// Elements in a run.
    width: f64,
    /// Elements in a piece.
    times: f64,
    pieces: f64,
}

/// What is wanted from one tensor, by each expression that reads it.
#[derive(Clone, Default)]
struct Demand {
    /// The pages that one piece touches.
    pages: f64,
    /// The widest of the readers' spreads, by axis.
    axes: Vec<Spread>,
    /// The most different elements that one reader wants in a piece.
    in_a_piece: f64,
    /// Over all pieces: where the cache keeps what a piece has read, and where it does not.
    cached: Tally,
    uncached: Tally,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    elements: f64,
    stretches: f64,
    pages: f64,
}

impl Tally {
    fn add(&mut self, elements: f64, stretch: f64, pages: f64) {
        self.elements += elements;
        self.stretches += elements / stretch;
        self.pages += pages;
    }
}

struct Estimate<'a> {
    stages: &'a [Stage],
    has_inputs: bool,
    /// Inexact values carry their error.
    is_scaled: bool,
    demands: Vec<Demand>,
    nanoseconds: f64,
}

impl<'a> Estimate<'a> {
    fn new(instance: &'a Instance, has_inputs: bool) -> Self {
        let demands = vec![Demand::default(); instance.stages.len()];
        Self {
            stages: &instance.stages,
            has_inputs,
            is_scaled: false,
            demands,
            nanoseconds: 0.0,
        }
    }

    fn of(instance: &'a Instance, pieces: &[Pieces], has_inputs: bool) -> f64 {
        let mut estimate = Self::new(instance, has_inputs);
        estimate.is_scaled = pieces.iter().any(|it| it.with_spreads);
        pieces.iter().for_each(|it| {
            estimate.ask_for(instance.output_stages[it.output], it.elements, it.count)
        });
        estimate.finish()
    }

    /// Counts `count` calls for `elements` consecutive elements.
    fn ask_for(&mut self, stage: usize, elements: u64, count: u64) {
        let (stage, mut left) = (&self.stages[stage], elements.max(1));
        let mut scope: Vec<Spread> = Vec::new();
        for &extent in stage.shape.iter().rev() {
            scope.insert(0, Spread::first(left.min(extent), extent));
            left = left.div_ceil(extent);
        }
        self.make(stage, scope, elements as f64, elements as f64, count as f64);
    }

    /// Counts working out `times` elements of `stage` in each piece, in stretches of this length.
    fn make(&mut self, stage: &Stage, scope: Vec<Spread>, stretch: f64, times: f64, pieces: f64) {
        let Some(formula) = stage.formula() else {
            return self.nanoseconds += times * pieces * stage.input_weight();
        };
        let lane = stage
            .shape
            .iter()
            .rposition(|&extent| extent > 1)
            .unwrap_or(0);
        let width = stretch.min(
            stage
                .shape
                .get(lane)
                .map_or(1, |&extent| extent.min(PAGE as u64)) as f64,
        );
        self.add(
            formula,
            &scope,
            Runs {
                lane,
                width: width.max(1.0),
                times,
                pieces,
            },
        );
    }

    fn finish(mut self) -> f64 {
        while let Some(demand) = self.demands.pop() {
            if demand.in_a_piece > 0.0 {
                self.supply(&self.stages[self.demands.len()], demand);
            }
        }
        // A count past the range of reals can turn into a NaN.
        if self.nanoseconds.is_nan() {
            f64::INFINITY
        } else {
            self.nanoseconds
        }
    }

    fn supply(&mut self, stage: &Stage, demand: Demand) {
        let quota = if self.is_scaled && stage.is_inexact {
            stage.scaled_quota
        } else {
            stage.quota
        };
        let (room, elements) = (
            quota.saturating_sub(PAGES_IN_USE) as f64,
            stage.elements as f64,
        );
        let pages = (elements / PAGE as f64).ceil();
        let tally = if demand.pages.min(pages) <= room {
            demand.cached
        } else {
            demand.uncached
        };
        let share = if pages <= room {
            (elements / tally.elements).min(1.0)
        } else {
            1.0
        };
        let new_pages = if pages <= room {
            tally.pages.min(pages)
        } else {
            tally.pages
        };
        self.nanoseconds += share * tally.stretches * weights::GAP + new_pages * weights::NEW_PAGE;
        let Some(rounds) = stage.rounds else {
            let (stretch, times) = (tally.elements / tally.stretches, demand.in_a_piece);
            return self.make(
                stage,
                demand.axes,
                stretch,
                times,
                share * tally.elements / times,
            );
        };
        // A recurrence is worked out once and whole, and each round reads the one before into new
        // pages.
        let scope = stage
            .shape
            .iter()
            .chain([&rounds])
            .map(|&bound| Spread::first(bound, bound))
            .collect();
        self.make(stage, scope, elements, rounds as f64 * elements, 1.0);
        self.nanoseconds += rounds as f64 * pages * (weights::GAP + weights::NEW_PAGE);
    }

    /// Both sides of a `select` count.
    fn add(&mut self, expr: &Expr, scope: &[Spread], mut runs: Runs) {
        if !expr.depends_on(runs.lane) {
            runs = Runs {
                width: 1.0,
                times: runs.times / runs.width,
                ..runs
            };
        }
        self.count(runs, expr.weight + weights::CALL / runs.width);
        if self.carries_error(expr) {
            self.count(runs, weights::scaling(expr) + weights::CALL / runs.width);
        }
        match &expr.op {
            Op::Rank(rank) => {
                let (bound, term) = expr.reduction();
                let sorts = runs.times
                    / if term.depends_on(runs.lane) {
                        1.0
                    } else {
                        runs.width
                    };
                let terms = Runs {
                    lane: rank.slot,
                    width: bound.min(PAGE as u64) as f64,
                    times: sorts * bound as f64,
                    ..runs
                };
                self.count(terms, weights::sorting(bound));
                self.add(term, &with_index(scope, rank.slot, bound), terms);
            }
            Op::Read(stage) => self.read(*stage, expr, scope, runs),
            &Op::Reduce(fold, slot) => self.reduce((fold, slot), expr, scope, runs),
            Op::Scan(scan) => {
                self.count(runs, weights::SCAN_LOOKUP / runs.width);
                let (term, bound) = (&expr.args[1], scan.bound as f64);
                let mut runs = once_for_each(term.uses & expr.uses, scope, runs);
                if !term.depends_on(runs.lane) {
                    (runs.lane, runs.width) = (scan.slot, bound.min(PAGE as f64));
                }
                self.terms((scan.fold, scan.slot, scan.bound), expr, scope, runs);
            }
            Op::Invariant(_) => {
                self.add(&expr.args[0], scope, once_for_each(expr.uses, scope, runs))
            }
            Op::Matmul(matmul) => self.matmul(matmul, expr, scope),
            Op::Select => {
                self.count(
                    runs,
                    expr.args[0].nodes as f64 * weights::GUARD / runs.width,
                );
                let is_told = is_index_arithmetic(&expr.args[0]);
                expr.args[usize::from(is_told)..]
                    .iter()
                    .for_each(|arg| self.add(arg, scope, runs));
            }
            _ => expr.args.iter().for_each(|arg| self.add(arg, scope, runs)),
        }
    }

    fn carries_error(&self, expr: &Expr) -> bool {
        self.is_scaled && expr.rounding.is_inexact
    }

    fn count(&mut self, runs: Runs, each: f64) {
        self.nanoseconds += runs.times * runs.pieces * each;
    }

    fn reduce(&mut self, (fold, slot): (Binary, usize), expr: &Expr, scope: &[Spread], runs: Runs) {
        let (bound, term) = expr.reduction();
        let along = Runs {
            lane: slot,
            width: bound.min(PAGE as u64) as f64,
            ..runs
        };
        if let Some((factor, read, stage)) = vector_and_matrix(term, runs.lane)
            && (fold, expr.kind) == (Binary::Add, Kind::Real)
            && runs.width > 1.0
            && !self.carries_error(expr)
            && read
                .args
                .iter()
                .all(|index| is_plain(index) || index.uses & (1 << slot | 1 << runs.lane) == 0)
            && let Some(rows) = [runs, along].into_iter().find(|it| in_order(read, it.lane))
        {
            let scope = with_index(scope, slot, bound);
            let terms = Runs {
                times: runs.times * bound as f64,
                ..rows
            };
            self.count(terms, weights::MULTIPLY_ADD + weights::LOOKUP / rows.width);
            self.want(stage, read, &scope, terms);
            return self.add(
                factor,
                &scope,
                Runs {
                    times: terms.times / runs.width,
                    ..along
                },
            );
        }
        let is_abreast = keeps_lane(term, (runs.lane, runs.width as u64), (slot, bound));
        self.terms(
            (fold, slot, bound),
            expr,
            scope,
            if is_abreast { runs } else { along },
        );
    }

    /// Counts every term of `runs.times` reductions or scans.
    fn terms(
        &mut self,
        (fold, slot, bound): (Binary, usize, u64),
        expr: &Expr,
        scope: &[Spread],
        runs: Runs,
    ) {
        let runs = Runs {
            times: runs.times * bound as f64,
            ..runs
        };
        self.count(runs, weights::fold(fold, expr.kind));
        let was_scaled = self.is_scaled;
        if self.carries_error(expr) {
            self.is_scaled = !has_plain_terms(expr) && expr.args[1].rounding.is_inexact;
            self.count(
                runs,
                if self.is_scaled {
                    weights::SCALED_TERM
                } else {
                    weights::PLAIN_TERM
                },
            );
        }
        self.add(&expr.args[1], &with_index(scope, slot, bound), runs);
        self.is_scaled = was_scaled;
    }

    /// Every tile is counted, since any element of one costs all of it.
    fn matmul(&mut self, matmul: &Matmul, expr: &Expr, scope: &[Spread]) {
        let mut scope = scope.to_vec();
        matmul
            .free
            .iter()
            .for_each(|it| scope[it.slot] = Spread::first(it.step, it.extent));
        matmul
            .inner
            .iter()
            .for_each(|it| scope = with_index(&scope, it.slot, it.extent));
        let (depth, pieces) = (
            matmul
                .inner
                .iter()
                .map(|it| it.extent as f64)
                .product::<f64>(),
            matmul.tiles() as f64,
        );
        let sides = [Side::Rows, Side::Columns].map(|side| matmul.side(side));
        self.nanoseconds += sides[0] * sides[1] * depth * pieces * weights::BLOCKED_MULTIPLY_ADD;
        for ((operand, side), lane) in expr.args[1..].iter().zip(sides).zip(matmul.lanes) {
            let width = matmul
                .free
                .iter()
                .chain(&matmul.inner)
                .find(|it| it.slot == lane)
                .map_or(1, |it| it.step);
            let runs = Runs {
                lane,
                width: width as f64,
                times: side * depth,
                pieces,
            };
            self.count(runs, weights::STORED);
            self.add(operand, &scope, runs);
        }
    }

    fn read(&mut self, stage: usize, read: &Expr, scope: &[Spread], runs: Runs) {
        let is_gather = read
            .args
            .iter()
            .any(|index| !is_plain(index) && index.depends_on(runs.lane));
        read.args
            .iter()
            .filter(|index| is_gather || !is_plain(index))
            .for_each(|index| self.add(index, scope, runs));
        let stretch = if in_order(read, runs.lane) || repeats_in_order(read, runs.lane) {
            runs.width
        } else {
            1.0
        };
        self.count(runs, read.args.len() as f64 * weights::INDEX / runs.width);
        if self.has_inputs && self.stages[stage].input.is_some() {
            return self.count(
                runs,
                if stretch > 1.0 {
                    0.0
                } else {
                    2.0 * weights::STORED
                },
            );
        }
        // A round gathers straight from the round before it.
        let is_state = is_gather
            && self
                .stages
                .get(stage + 1)
                .is_some_and(|next| next.rounds.is_some());
        self.count(
            runs,
            if is_state {
                weights::STORED
            } else {
                weights::LOOKUP / stretch
            },
        );
        self.want(
            stage,
            read,
            scope,
            Runs {
                width: stretch,
                ..runs
            },
        );
    }

    /// Notes that `read` takes stretches of `runs.width` elements from the cache.
    fn want(&mut self, number: usize, read: &Expr, scope: &[Spread], runs: Runs) {
        let stage = &self.stages[number];
        if self.has_inputs && stage.input.is_some() {
            return self.count(runs, weights::STORED);
        }
        let axes = read
            .args
            .iter()
            .zip(&stage.shape)
            .map(|(index, &extent)| Spread::of(index, scope, extent as f64));
        let axes: Vec<Spread> = axes.collect();
        let in_the_box: f64 = axes.iter().map(|axis| axis.count).product();
        let distinct = runs
            .times
            .min(combinations(read.uses, scope))
            .min(in_the_box);
        let pages = pages(&axes).min(distinct);

        // A stored input is made a group at a time, of which a sparse reader uses little.
        let stretch = if stage.formula().is_none() {
            runs.width.max(STORED_GROUP as f64)
        } else {
            runs.width
        };
        let is_dense = axes
            .last()
            .is_none_or(|last| last.count > last.span && last.count >= stretch);
        let (waste, demand) = (stretch / runs.width, &mut self.demands[number]);
        demand.cached.add(
            distinct * runs.pieces * if is_dense { 1.0 } else { waste },
            stretch,
            pages * runs.pieces,
        );
        let reads = runs.times * runs.pieces;
        let are_pages_revisited =
            runs.width > 1.0 || pages > stage.quota as f64 && pages * stretch >= distinct;
        demand.uncached.add(
            reads * waste,
            stretch,
            reads
                / if are_pages_revisited {
                    runs.width
                } else {
                    stretch
                },
        );
        demand.pages += pages;
        if distinct > demand.in_a_piece {
            (demand.in_a_piece, demand.axes) = (distinct, axes);
        }
    }
}

/// For work that is kept, and so done once for each value of the indices in `slots`.
fn once_for_each(slots: Slots, scope: &[Spread], runs: Runs) -> Runs {
    let times = runs.times.min(combinations(slots, scope));
    let in_all: f64 = each_slot(slots).map(|slot| scope[slot].extent).product();
    Runs {
        times,
        pieces: runs.pieces.min(in_all / times),
        ..runs
    }
}
