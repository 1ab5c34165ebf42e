//! Finds the loads whose values go only into guarded stores close by. Such a load races only in the threads that store.
//!
//! When a tensor is smaller than its block, Triton has several threads load each element and one of them store it.

use std::collections::{BTreeMap, BTreeSet};

use crate::instruction::{Instruction, Op, Operand, SINK, Space, Strength};
use crate::kernel::Kernel;

/// How many instructions may lie between a load and its last store.
const REACH: usize = 512;
/// Bounds the time to decode a kernel of nothing but loads.
const MOST_LOADS: usize = 2048;

pub fn mark(kernel: &mut Kernel) {
    let (mut reads, mut is_target) = (
        vec![0; kernel.rows.len()],
        vec![false; kernel.instructions.len() + 1],
    );
    let mut loads = Vec::new();
    for (pc, (instruction, site)) in kernel.instructions.iter().zip(&kernel.sites).enumerate() {
        site.reads
            .iter()
            .copied()
            .chain(guard_of(instruction))
            .for_each(|row| reads[row as usize] += 1);
        match &instruction.op {
            Op::Branch(target) => is_target[*target as usize] = true,
            Op::Jump(_, targets) => targets.iter().for_each(|&it| is_target[it as usize] = true),
            Op::Load(load)
                if load.address.space == Space::Global && site.strength == Strength::Plain =>
            {
                loads.push(pc)
            }
            _ => {}
        }
    }
    for pc in loads.into_iter().take(MOST_LOADS) {
        let stores = stores_of(kernel, pc, &reads, &is_target).unwrap_or_default();
        if stores
            .iter()
            .any(|&it| kernel.instructions[it].guard != kernel.instructions[pc].guard)
        {
            kernel.sites[pc].is_judged_late = true;
            for store in stores {
                if let Op::Store(store) = &mut kernel.instructions[store].op {
                    store.late_reads.push(pc as u32);
                }
            }
        }
    }
}

fn guard_of(instruction: &Instruction) -> Option<u32> {
    instruction.guard.map(|it| it.0)
}

fn rows(operands: &[Operand]) -> Vec<u32> {
    operands
        .iter()
        .flat_map(|it| [it.low, it.high])
        .filter(|&row| row != SINK)
        .collect()
}

/// `None` if the value may go anywhere else. Nothing in between may order threads, or change the load's address.
fn stores_of(kernel: &Kernel, pc: usize, reads: &[u32], is_target: &[bool]) -> Option<Vec<usize>> {
    let Op::Load(load) = &kernel.instructions[pc].op else {
        return None;
    };
    let needed = BTreeSet::from_iter(
        rows(&[load.address.base])
            .into_iter()
            .chain(guard_of(&kernel.instructions[pc])),
    );
    // Each row that holds the value or something made from it, with how many of its reads are still to be seen.
    let (mut carriers, mut unseen, mut stores) = (BTreeMap::new(), 0, Vec::new());
    for at in (pc..kernel.instructions.len()).take(REACH) {
        let (instruction, site) = (&kernel.instructions[at], &kernel.sites[at]);
        let is_carrier = |row: u32| carriers.contains_key(&row);
        let is_fed = site.reads.iter().copied().any(is_carrier);
        if at > pc && is_target[at]
            || guard_of(instruction).is_some_and(is_carrier)
            || site.strength != Strength::Plain
        {
            return None;
        }
        let written = match &instruction.op {
            Op::Compute(compute) => rows(&[compute.to]),
            Op::Load(other) if !is_fed => rows(&other.values),
            Op::Store(_) if !is_fed => Vec::new(),
            Op::Store(store)
                if instruction.guard.is_some() && !is_carrier(store.address.base.low) =>
            {
                stores.push(at);
                Vec::new()
            }
            _ => return None,
        };
        for row in &site.reads {
            if let Some(left @ 1..) = carriers.get_mut(row) {
                (*left, unseen) = (*left - 1, unseen - 1);
            }
        }
        for row in written {
            if needed.contains(&row) {
                return None;
            }
            if (is_fed || at == pc) && !carriers.contains_key(&row) {
                carriers.insert(row, reads[row as usize]);
                unseen += reads[row as usize];
            }
        }
        if unseen == 0 {
            return Some(stores);
        }
    }
    None
}
