//! Holds what a replay left in the outputs to the definition.

use std::collections::BTreeMap;
use std::ops::Range;

use kassay_bundle::Steps;
use kassay_bundle::output::{Leaves, Rule, poison};
use kassay_bundle::spec::Problem;
use kassay_definition::{Error, Evaluator, Seed, Tensor};
use kassay_ptx::SparseMemory;

use super::Halt;
use super::arm::Script;
use super::run::FRESH;
use crate::facts::mismatch::{element_name, mismatch};

/// Leaves are taken in passes that each have about this many, evenly spread. Wherever the work runs
/// out, the whole output has been sampled.
const IN_A_PASS: u64 = 64;
/// Fetching one element and judging it, in the nanoseconds of a budget.
const ELEMENT: f64 = 60.0;
/// The least share of an output that a grid must store, going by its sample. Blocks at an edge store less.
const LEAST_STORED: f64 = 0.75;

#[derive(Default)]
pub struct Compared {
    /// Those that were held to the definition, and all that were due to be.
    pub elements: [u64; 2],
    /// As a multiple of the allowed error.
    pub worst: f64,
    /// The first element that was found wrong, in a sentence.
    pub wrong: Option<String>,
    /// The outputs that no replayed kernel gives.
    pub unseen: Vec<String>,
    /// Those of which the sampled blocks store so little that their grid cannot give the whole.
    pub thin: Vec<String>,
    pub spent: f64,
}

/// An output as it lies in the machine's memory.
struct Placed {
    number: usize,
    tensor: Tensor,
    leaves: Leaves,
    buffer: usize,
    offset: u64,
    /// Of a sample of blocks: for each leaf that they stored to, the elements from the first stored
    /// to the last.
    stored: Option<Vec<Range<u64>>>,
}

pub struct Comparison<'a, 'm> {
    pub problem: &'a Problem,
    pub seed: Seed,
    pub memory: &'a mut SparseMemory<'m>,
    /// How many blocks ran. With none named, all did, so every element must be right, whether it was
    /// stored or not.
    pub sampled: u64,
    /// Picks where the passes start.
    pub draw: u64,
    /// In the nanoseconds of a budget.
    pub allowed: f64,
}

impl Comparison<'_, '_> {
    pub fn of(mut self, script: &Script) -> Result<Compared, Halt> {
        let (mut compared, mut outputs) = (Compared::default(), Vec::new());
        for (number, tensor) in self.problem.instance.outputs().iter().enumerate() {
            match self.place(script, number, &mut compared)? {
                Some(placed) => outputs.push(placed),
                None => compared.unseen.push(tensor.name.clone()),
            }
        }
        let mut evaluator = Evaluator::new(&self.problem.instance, self.seed).allowed(self.allowed);
        let passes = outputs
            .iter()
            .map(|it| it.count().div_ceil(IN_A_PASS))
            .max();
        let pieces =
            (0..passes.unwrap_or(0)).flat_map(|pass| outputs.iter().map(move |it| (pass, it)));
        let draw = self.draw;
        let pieces =
            pieces.flat_map(|(pass, output)| output.pass(pass, draw).map(move |it| (output, it)));
        for (output, elements) in pieces {
            // A failure to evaluate is the end of the allowance, as the collector met no other.
            let is_done = self
                .compare(&mut evaluator, output, elements, &mut compared)
                .is_err();
            if is_done
                || compared.wrong.is_some()
                || compared.spent + evaluator.spent() > self.allowed
            {
                break;
            }
        }
        compared.spent = (compared.spent + evaluator.spent()).min(self.allowed);
        Ok(compared)
    }

    fn place(
        &self,
        script: &Script,
        number: usize,
        compared: &mut Compared,
    ) -> Result<Option<Placed>, Halt> {
        let mut tensor = self.problem.instance.outputs()[number].clone();
        let (plan, mut address) = (&script.plan, Steps::address(script.plan.outputs[number]));
        tensor.strides = plan.tensors[plan.inputs + number].strides.clone();
        match script.steps.outputs.get(number) {
            Some(None) => return Ok(None),
            // A framework has no type for half a byte, and so gives a packed output as bytes.
            Some(Some(placement)) if tensor.dtype.is_packed() => address = placement.address,
            Some(Some(placement)) => {
                (address, tensor.strides) = (placement.address, placement.strides.clone())
            }
            None => {}
        }
        let located = self.memory.locate(address, tensor.buffer_bytes());
        let Some((buffer, offset)) = located.filter(|_| tensor.strides.len() == tensor.shape.len())
        else {
            return Err(Halt::Fault(format!(
                "its output {} lies outside its buffers",
                tensor.name
            )));
        };
        let mut placed = Placed {
            number,
            leaves: Leaves::of(&tensor),
            tensor,
            buffer,
            offset,
            stored: None,
        };
        let all = placed.tensor.elements();
        if self.sampled == 0 {
            compared.elements[1] += all;
            return Ok(Some(placed));
        }
        let stored = placed.find_stored(self.memory);
        compared.elements[1] += stored;
        // The last block is in every sample, and may have next to nothing left to do.
        let of_a_block = stored as f64 / (self.sampled - 1).max(1) as f64;
        if of_a_block * (script.blocks() as f64) < LEAST_STORED * all as f64 {
            compared.thin.push(placed.tensor.name.clone());
        }
        Ok(Some(placed))
    }

    fn compare(
        &mut self,
        evaluator: &mut Evaluator,
        output: &Placed,
        mut elements: Range<u64>,
        compared: &mut Compared,
    ) -> Result<(), Error> {
        let (problem, number, dtype) = (self.problem, output.number, output.tensor.dtype);
        // The older rules take an element's limit from its whole leaf.
        if problem.allowances[number].rule != Rule::Derived {
            elements = output
                .leaves
                .elements(output.leaves.holding(elements.start));
        }
        let (values, spreads) = problem.evaluate(evaluator, number, elements.clone())?;
        let expected = problem.expected(number, values, &spreads);
        let mut bytes = Vec::new();
        let stored = Vec::from_iter(
            elements
                .clone()
                .map(|it| output.fetch(self.memory, it, &mut bytes)),
        );
        let own = problem.with_ties(evaluator, number, elements.start, &expected, &bytes)?;
        let expected = own.as_ref().unwrap_or(&expected);
        compared.spent += stored.len() as f64 * ELEMENT;
        for (at, error) in expected
            .errors(&dtype.decode(&bytes))
            .into_iter()
            .enumerate()
        {
            if self.sampled > 0 && !stored[at] {
                continue;
            }
            (compared.elements[0], compared.worst) =
                (compared.elements[0] + 1, compared.worst.max(error));
            if error > 1.0 && compared.wrong.is_none() {
                let name = element_name(
                    &output.tensor.name,
                    &output.leaves,
                    elements.start + at as u64,
                );
                let element = &mut bytes[at * dtype.size()..][..dtype.size()];
                if !stored[at] && element.iter().all(|&byte| byte == FRESH) {
                    element.copy_from_slice(&poison(dtype));
                }
                compared.wrong = Some(mismatch(&name, expected, &bytes, at));
            }
        }
        Ok(())
    }
}

impl Placed {
    fn count(&self) -> u64 {
        self.stored
            .as_ref()
            .map_or(self.leaves.count(), |it| it.len() as u64)
    }

    /// The pieces of one pass. Each pass takes the neighbours of the last, which share their inputs.
    fn pass(&self, pass: u64, draw: u64) -> impl Iterator<Item = Range<u64>> {
        let (count, step) = (self.count(), self.count().div_ceil(IN_A_PASS));
        let first = (pass < step).then(|| (pass + draw % step) % step);
        let places = first
            .into_iter()
            .flat_map(move |first| (0..IN_A_PASS).map(move |it| first + it * step));
        places
            .take_while(move |&it| it < count)
            .map(|it| match &self.stored {
                Some(stored) => stored[it as usize].clone(),
                None => self.leaves.elements(it),
            })
    }

    /// Gives how many elements were stored.
    fn find_stored(&mut self, memory: &SparseMemory) -> u64 {
        let (element_at, bits) = (
            self.tensor.elements_by_place(),
            u64::from(self.tensor.dtype.width()),
        );
        let (mut by_leaf, mut count) = (BTreeMap::<u64, Range<u64>>::new(), 0);
        for bytes in memory.stored(self.buffer) {
            // An element counts as stored by its first byte.
            let [start, end] = [bytes.start, bytes.end]
                .map(|it| (it.saturating_sub(self.offset) * 8).div_ceil(bits));
            for element in (start..end).filter_map(&element_at) {
                let span = by_leaf
                    .entry(self.leaves.holding(element))
                    .or_insert(element..element);
                (*span, count) = (
                    span.start.min(element)..span.end.max(element + 1),
                    count + 1,
                );
            }
        }
        self.stored = Some(by_leaf.into_values().collect());
        count
    }

    /// Adds an element's bytes to `bytes`, and says whether a kernel stored it.
    fn fetch(&self, memory: &mut SparseMemory, element: u64, bytes: &mut Vec<u8>) -> bool {
        let (place, size) = (
            self.tensor.place_of(element),
            self.tensor.dtype.size() as u64,
        );
        if self.tensor.dtype.is_packed() {
            let (byte, is_stored) = memory.byte(self.buffer, self.offset + place / 2);
            bytes.push(byte >> (4 * (place % 2)) & 0xf);
            return is_stored;
        }
        let start = self.offset + place * size;
        bytes.extend((start..start + size).map(|it| memory.byte(self.buffer, it).0));
        memory.byte(self.buffer, start).1
    }
}
