//! What is done with the outputs of one run: commit, compare, open.

use std::collections::BTreeMap;

use kassay_bundle::output::{Commitment, Leaves, Selection, Summary};
use kassay_bundle::spec::{Problem, Role};
use kassay_bundle::{ArmRun, CaseSeeds, RunKind};
use kassay_definition::Error;
use kassay_device::backend::Fault;
use kassay_device::worker::Observation;
use rayon::prelude::*;

use super::compare::{Answers, Output, compare};
use super::sample;

pub type Arms = BTreeMap<Role, ArmRun>;

pub fn commit(problem: &Problem, seen: Observation) -> Result<ArmRun, Fault> {
    let tensors = problem.instance.outputs().iter().zip(seen.outputs.each());
    let outputs = tensors.map(|(tensor, bytes)| {
        Commitment::hashed_by(Leaves::of(tensor), bytes.clone(), &|count, hash| {
            (0..count)
                .into_par_iter()
                .with_min_len(16)
                .map(hash)
                .collect()
        })
    });
    let outputs = outputs
        .collect::<Option<Vec<_>>>()
        .filter(|all| all.len() == problem.instance.outputs().len());
    let outputs = outputs.ok_or_else(|| Fault::Failed("An output has the wrong size.".into()))?;
    let (stray_writes, changed_inputs) = (seen.stray_writes, seen.changed_inputs);
    Ok(ArmRun {
        outputs,
        summaries: Vec::new(),
        stray_writes,
        changed_inputs,
        order_dependent: false,
        memory: seen.inspection.map(|it| it.findings),
    })
}

/// One run of one case.
pub struct Run<'a> {
    pub problem: &'a Problem,
    pub case_seeds: &'a CaseSeeds,
    pub fill: &'a str,
    pub kind: RunKind,
}

impl Run<'_> {
    /// Compares every element, and gives each arm its summaries.
    pub fn compare_all(
        &self,
        arms: &mut Arms,
        answers: Answers,
        progress: &(dyn Fn(f64) + Sync),
    ) -> Result<(), Error> {
        let summaries = compare(self.problem, answers, &self.outputs(arms, None), progress)?;
        record(arms, summaries);
        Ok(())
    }

    /// As [`Self::compare_all`] for about `size` leaves of each output. Does nothing, and says so,
    /// if too many leaves look unwritten for a sample to save work.
    pub fn compare_sample(&self, arms: &mut Arms, size: u64) -> Result<bool, Error> {
        let outputs = self.outputs(arms, Some(size));
        if outputs.iter().any(|output| output.sample.is_none()) {
            return Ok(false);
        }
        let summaries = compare(
            self.problem,
            Answers::Seed(self.case_seeds.seed(self.fill, self.kind)),
            &outputs,
            &|_| (),
        )?;
        record(arms, summaries);
        Ok(true)
    }

    fn outputs<'b>(&self, arms: &'b Arms, sample_size: Option<u64>) -> Vec<Output<'b>> {
        let roots = arms
            .values()
            .flat_map(|arm| &arm.outputs)
            .map(Commitment::root);
        let challenge = self.case_seeds.challenge(self.fill, self.kind, roots);
        let of_output = |number: usize| {
            let versions: Vec<&Commitment> =
                arms.values().map(|arm| &arm.outputs[number]).collect();
            let drawn =
                Selection::new(challenge, self.kind, number, versions[0].leaves(), []).leaves;
            let sample =
                sample_size.and_then(|size| sample::leaves(challenge, number, &versions, size));
            Output {
                sample: sample.map(|sample| &sample | &drawn),
                versions,
                drawn,
            }
        };
        (0..self.problem.instance.outputs().len())
            .map(of_output)
            .collect()
    }
}

fn record(arms: &mut Arms, by_output: Vec<Vec<Summary>>) {
    for summaries in by_output {
        arms.values_mut()
            .zip(summaries)
            .for_each(|(arm, summary)| arm.summaries.push(summary));
    }
}
