//! Which elements an expression's indices reach, and in what order.

use crate::evaluate::PAGE;
use crate::tree::{Binary, Expr, Op, Slots, each_slot};

/// The values that an index takes in one piece: at most `count` of its `extent`, no more than
/// `span` apart.
#[derive(Clone, Copy)]
pub struct Spread {
    pub count: f64,
    pub span: f64,
    pub extent: f64,
}

impl Spread {
    pub fn first(count: u64, extent: u64) -> Self {
        Self {
            count: count as f64,
            span: count as f64 - 1.0,
            extent: extent as f64,
        }
    }

    /// Of `index`, on an axis of this extent.
    pub fn of(index: &Expr, scope: &[Self], extent: f64) -> Self {
        let span = match index.as_quotient() {
            Some((affine, divisor)) => {
                let span: f64 = affine
                    .terms
                    .iter()
                    .map(|&(slot, by)| scope[slot].span * by.abs() as f64)
                    .sum();
                (span / divisor as f64).ceil().min(extent - 1.0)
            }
            None => extent - 1.0,
        };
        let count = combinations(index.uses, scope).min(span + 1.0);
        Self {
            count,
            span: if count > 1.0 { span } else { 0.0 },
            extent,
        }
    }
}

/// The most different values that these indices have together in one piece.
pub fn combinations(slots: Slots, scope: &[Spread]) -> f64 {
    each_slot(slots).map(|slot| scope[slot].count).product()
}

/// The most pages that a box of a tensor lies in. Each choice of the outer indices touches one
/// stretch of memory, which the inner ones span.
pub fn pages(axes: &[Spread]) -> f64 {
    let (mut fewest, mut span, mut stride) = (f64::INFINITY, 0.0, 1.0);
    for (position, axis) in axes.iter().enumerate().rev() {
        span += axis.span * stride;
        stride *= axis.extent;
        let stretches: f64 = axes[..position].iter().map(|outer| outer.count).product();
        fewest = fewest.min(stretches * (span / PAGE as f64 + 1.0));
    }
    fewest
}

pub fn with_index(scope: &[Spread], slot: usize, bound: u64) -> Vec<Spread> {
    [&scope[..slot], &[Spread::first(bound, bound)]].concat()
}

pub fn is_plain(index: &Expr) -> bool {
    matches!(index.op, Op::Affine(_) | Op::Int(_))
}

pub fn in_order(read: &Expr, slot: usize) -> bool {
    read.depends_on(slot) && read.scatters >> slot & 1 == 0
}

/// Whether only the last index moves with `slot`, and by a fraction, so that the elements read lie
/// side by side.
pub fn repeats_in_order(read: &Expr, slot: usize) -> bool {
    let Some((last, outer)) = read.args.split_last() else {
        return false;
    };
    let is_slow = last
        .as_quotient()
        .is_some_and(|(affine, divisor)| divisor > 1 && affine.slope(slot) == 1);
    is_slow && !outer.iter().any(|index| index.depends_on(slot))
}

/// Whether the evaluator can tell where the condition holds without evaluating it.
pub fn is_index_arithmetic(condition: &Expr) -> bool {
    let is_divided = |side: &Expr| {
        matches!(side.op, Op::Binary(Binary::FloorDivide | Binary::Modulo))
            && side.args.iter().all(is_plain)
    };
    let is_plain_test = |test: &&Expr| {
        matches!(test.op, Op::Compare(_))
            && test
                .args
                .iter()
                .all(|side| is_plain(side) || is_divided(side))
    };
    condition.conjuncts().iter().all(is_plain_test)
}
