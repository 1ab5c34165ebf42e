//! The runs of one case, and what is done with each output: commit, compare every element, open.

mod race;
pub mod reference;

use std::collections::BTreeMap;
use std::fmt::Display;

use kassay_verifier::bundle::{ArmRun, CaseEvidence, Draws, RunKind};
use kassay_verifier::definition;
use kassay_verifier::output::{Commitment, Leaves, Summary};
use kassay_verifier::spec::{Case, DEFAULT_FILL, Problem, Problems, Role, SpecError};

use crate::backend::{Fault, Schedule};
use crate::worker::{Observation, Worker};

/// Why a collection ended early.
pub enum Stop {
    /// This goes into the bundle.
    Arm(Fault),
    /// The spec itself is at fault, so there is nothing to write.
    Spec(SpecError),
    /// A finished case could not be kept, so the bundle could not be written either.
    Disk(anyhow::Error),
}

impl From<SpecError> for Stop {
    fn from(error: SpecError) -> Self {
        Self::Spec(error)
    }
}

pub struct CaseRun<'a> {
    pub worker: &'a mut Worker,
    pub problems: &'a Problems,
    pub case: &'a Case,
    pub draws: Draws,
    /// Whether the backend follows a [`Schedule`].
    pub emulated: bool,
    /// Grows by each finished run, and so holds them even if a later one crashes.
    pub evidence: &'a mut CaseEvidence,
}

impl CaseRun<'_> {
    /// Runs each fill twice, and calls `progress` after each run.
    pub fn check(&mut self, progress: &dyn Fn()) -> Result<(), Stop> {
        let spec = self.problems.spec();
        for &role in spec.arms.keys() {
            let plan = self.problems.plan(self.case, role)?;
            self.worker.prepare(role, plan).map_err(|fault| self.blame(role, fault))?;
        }
        for fill in spec.fill_names() {
            let problem = self.problems.problem(self.case, fill)?;
            for run in [RunKind::First, RunKind::Repeat] {
                self.run(&problem, fill, run)?;
                progress();
            }
        }
        Ok(())
    }

    /// Frees the case's buffers, which tears a library down.
    pub fn release(&mut self) -> Result<(), Stop> {
        let mut roles = self.problems.spec().arms.keys();
        roles.try_for_each(|&role| self.worker.release(role).map_err(|fault| self.blame(role, fault)))
    }

    /// Times the arms, unless they were wrong, and checks the outputs that the timed run kept.
    pub fn time(&mut self, progress: &dyn Fn()) -> Result<(), Stop> {
        if self.emulated || !self.case.timed || !self.evidence.record.is_clean() {
            return Ok(());
        }
        let (spec, case) = (self.problems.spec(), self.case);
        let blame = |fault: Fault| Stop::Arm(fault.about(format!("timing {}", spec.label(case)).trim_end()));
        let measurement = self.worker.time(spec, self.case, &self.draws, progress).map_err(blame)?;
        let problem = self.problems.problem(self.case, DEFAULT_FILL)?;
        for kept in measurement.kept {
            let arms = kept.arms.into_iter().map(|(role, seen)| Ok((role, commit(&problem, seen)?)));
            let mut arms = arms.collect::<Result<_, _>>().map_err(blame)?;
            let inputs = reference::inputs(&problem.instance, self.draws.timing_seed(kept.run));
            let inputs = inputs.map_err(|error| self.unevaluable(DEFAULT_FILL, error))?;
            let stored = self.judge(&problem, DEFAULT_FILL, &inputs, &mut arms)?;
            self.evidence.add_run(&self.draws, DEFAULT_FILL, kept.run, arms, &stored);
        }
        self.evidence.timing = Some(measurement.record);
        self.evidence.profile = measurement.profile;
        Ok(())
    }

    fn run(&mut self, problem: &Problem, fill: &str, run: RunKind) -> Result<(), Stop> {
        let inputs = reference::inputs(&problem.instance, self.draws.seed(fill, run));
        let inputs = inputs.map_err(|error| self.unevaluable(fill, error))?;
        let schedule = Schedule { reversed: run == RunKind::Repeat, poison_shared: run == RunKind::Repeat };
        let mut arms = BTreeMap::new();
        // The candidate goes first, and the reference comes last: no answer exists yet for it to find.
        for &role in self.problems.spec().arms.keys().rev() {
            let arm = self.worker.run(role, &inputs, schedule).and_then(|(seen, activity)| {
                self.evidence.record.activity.entry(role).or_insert(activity);
                commit(problem, seen)
            });
            arms.insert(role, arm.map_err(|fault| self.blame(role, fault))?);
        }
        let stored = self.judge(problem, fill, &inputs, &mut arms)?;
        let probed = arms.iter_mut().filter(|(_, arm)| self.emulated && arm.summaries.iter().any(|s| s.wrong > 0));
        let probed = probed.collect::<Vec<_>>().into_iter().try_for_each(|(&role, arm)| {
            let verdict =
                race::depends_on_order(self.worker, role, &inputs, schedule, &arm.outputs, &problem.tolerances);
            arm.order_dependent = verdict.map_err(|fault| self.blame(role, fault))?;
            Ok(())
        });
        self.evidence.add_run(&self.draws, fill, run, arms, &stored);
        probed
    }

    /// Compares committed outputs with the right ones, and gives those if they are a reference's.
    fn judge(
        &mut self,
        problem: &Problem,
        fill: &str,
        inputs: &[Vec<u8>],
        arms: &mut BTreeMap<Role, ArmRun>,
    ) -> Result<Vec<Commitment>, Stop> {
        let mut stored = Vec::new();
        if self.problems.spec().reference.is_some() {
            let seen = self.worker.run_reference(self.problems.plan(self.case, Role::Candidate)?, inputs);
            stored =
                seen.and_then(|seen| commit(problem, seen)).map_err(|fault| self.blame("reference", fault))?.outputs;
        }
        compare(problem, inputs, &stored, arms).map_err(|error| self.unevaluable(fill, error))?;
        Ok(stored)
    }

    fn blame(&self, role: impl Display, fault: Fault) -> Stop {
        let label = self.problems.spec().label(self.case);
        Stop::Arm(fault.about(format!("{role} at {label}").trim_end_matches(" at ")))
    }

    fn unevaluable(&self, fill: &str, error: definition::Error) -> Stop {
        Stop::Spec(self.problems.fault_of(self.case, fill, error))
    }
}

fn commit(problem: &Problem, seen: Observation) -> Result<ArmRun, Fault> {
    let tensors = problem.instance.outputs().iter().zip(seen.outputs);
    let outputs = tensors.map(|(tensor, bytes)| Commitment::new(Leaves::of(tensor), bytes.into_vec()));
    let outputs =
        outputs.collect::<Option<_>>().ok_or_else(|| Fault::Failed("An output has the wrong size.".into()))?;
    let (stray_writes, changed_inputs) = (seen.stray_writes, seen.changed_inputs);
    Ok(ArmRun { outputs, summaries: Vec::new(), stray_writes, changed_inputs, order_dependent: false })
}

fn compare(
    problem: &Problem,
    inputs: &[Vec<u8>],
    stored: &[Commitment],
    arms: &mut BTreeMap<Role, ArmRun>,
) -> Result<(), definition::Error> {
    for output in 0..problem.instance.outputs().len() {
        let versions: Vec<&Commitment> = arms.values().map(|arm| &arm.outputs[output]).collect();
        let summaries: Vec<Summary> = reference::compare(problem, inputs, output, stored.get(output), &versions)?;
        arms.values_mut().zip(summaries).for_each(|(arm, summary)| arm.summaries.push(summary));
    }
    Ok(())
}
