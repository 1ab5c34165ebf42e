//! Recognises the few idioms in which unordered accesses are right, from the instructions round them.

use std::collections::BTreeMap;

use crate::instruction::{Address, Compute, Function, Op, Strength};
use crate::kernel::Kernel;

/// How many instructions may lie between a load and the atomic or the branch that it feeds.
const REACH: usize = 48;

pub fn mark(kernel: &mut Kernel) {
    let mut is_read = vec![false; kernel.rows.len()];
    let guards = kernel
        .instructions
        .iter()
        .filter_map(|it| Some(it.guard?.0));
    for row in kernel
        .sites
        .iter()
        .flat_map(|site| &site.reads)
        .copied()
        .chain(guards)
    {
        is_read[row as usize] = true;
    }
    // `cvta` is a move, so the load and the atomic may name one address by two registers.
    let mut copies = BTreeMap::new();
    for instruction in &mut kernel.instructions {
        match &mut instruction.op {
            Op::Atomic(atomic) => {
                atomic.observes = atomic
                    .elements
                    .iter()
                    .any(|[old, ..]| is_read[old.low as usize])
            }
            Op::Compute(Compute {
                to,
                from,
                function: Function::Move,
                ..
            }) => {
                copies.insert(
                    to.low,
                    copies.get(&from[0].low).copied().unwrap_or(from[0].low),
                );
            }
            _ => {}
        }
    }
    let place = |address: &Address| {
        (
            copies
                .get(&address.base.low)
                .copied()
                .unwrap_or(address.base.low),
            address.offset,
        )
    };
    for (pc, instruction) in kernel.instructions.iter().enumerate() {
        let Op::Load(load) = &instruction.op else {
            continue;
        };
        let later = || {
            kernel.instructions[pc..]
                .iter()
                .take(REACH)
                .map(|it| &it.op)
        };
        let is_before_a_barrier =
            |op: &&Op| !matches!(op, Op::Collective(..) | Op::Store(_) | Op::Return);
        let is_a_guess = |op: &Op| matches!(op, Op::Atomic(atomic) if place(&atomic.address) == place(&load.address));
        let loops_back = |op: &Op| matches!(*op, Op::Branch(target) if (pc.saturating_sub(REACH)..=pc).contains(&(target as usize)));
        let strength = &mut kernel.sites[pc].strength;
        // A first guess for a compare-and-swap may be stale, and a flag is polled until it is not.
        let is_polled = *strength == Strength::Volatile
            && later().take_while(is_before_a_barrier).any(loops_back);
        if is_polled || later().take_while(is_before_a_barrier).any(is_a_guess) {
            *strength = Strength::Device;
        }
    }
}
