//! The runs of one case: each of the author's fills twice and each added one once, with every
//! element compared.

pub mod compare;
pub mod cost;
pub mod judge;
mod race;
mod sample;
mod screen;
#[cfg(test)]
mod tests;
mod tiles;
mod timed;

use std::fmt::Display;

use kassay_bundle::output::Commitment;
use kassay_bundle::spec::{Case, CheckedSpec, DEFAULT_FILL, SpecError};
use kassay_bundle::{BackendName, CaseEvidence, CaseSeeds, RunKind};
use kassay_definition as definition;
use kassay_device::backend::{Fault, Schedule};
use kassay_device::inputs::{self, Unmade};
use kassay_device::worker::{Tensors, Worker};

use crate::collect::progress::Progress;
use compare::Answers;
use cost::Evaluation;
use judge::{Arms, Run, commit};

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
    pub checked_spec: &'a CheckedSpec,
    pub case: &'a Case,
    pub case_seeds: CaseSeeds,
    pub backend: BackendName,
    /// The PTX machine is to count each source line's accesses in the first run.
    pub is_counted: bool,
    pub progress: &'a Progress<'a>,
}

impl CaseRun<'_> {
    /// `evidence` grows by each finished run, and so holds them even if a later one crashes.
    pub fn check(&self, worker: &mut Worker, evidence: &mut CaseEvidence) -> Result<(), Stop> {
        let spec = self.checked_spec.spec();
        for &role in spec.arms.keys() {
            let plan = self.checked_spec.plan(self.case, role)?;
            worker
                .prepare(role, plan)
                .map_err(|fault| self.blame(role, fault))?;
        }
        for (fill, kinds) in &spec.runs(self.case) {
            let problem = self.checked_spec.problem(self.case, fill)?;
            let (instance, mut inputs) = (&problem.instance, Tensors::default());
            let evaluation = Evaluation::of(&problem);
            for &kind in *kinds {
                let run = Run {
                    problem: &problem,
                    case_seeds: &self.case_seeds,
                    fill,
                    kind,
                };
                if (0..instance.inputs().len()).all(|input| instance.depends_on_seed(input)) {
                    // Nothing of the last run's inputs will serve, so their memory is free for the
                    // next.
                    inputs = Tensors::default();
                }
                inputs = self.inputs(&run, &inputs)?;
                self.run(worker, &run, &evaluation, &inputs, evidence)?;
                self.progress.end_run();
            }
        }
        // Freeing the buffers tears a library down.
        spec.arms.keys().try_for_each(|&role| {
            worker
                .release(role)
                .map_err(|fault| self.blame(role, fault))
        })
    }

    fn run(
        &self,
        worker: &mut Worker,
        run: &Run,
        evaluation: &Evaluation,
        inputs: &Tensors,
        evidence: &mut CaseEvidence,
    ) -> Result<(), Stop> {
        let is_repeat = run.kind == RunKind::Repeat;
        let (schedule, mut arms) = (
            Schedule {
                reversed: is_repeat,
                poison_shared: is_repeat,
                counts: self.is_counted && evidence.record.runs.is_empty(),
            },
            Arms::new(),
        );
        // The candidate goes first, and the reference comes last: no answer exists yet for it to
        // find.
        for &role in self.checked_spec.spec().arms.keys().rev() {
            self.show(run, &format!("running the {role}"));
            let arm = worker
                .run(role, inputs, schedule)
                .and_then(|(mut seen, activity)| {
                    let counts = seen
                        .inspection
                        .as_mut()
                        .map(|it| std::mem::take(&mut it.counts));
                    evidence.record.counts.extend(
                        counts
                            .filter(|it| !it.is_empty())
                            .map(|counts| (role, counts)),
                    );
                    evidence.record.activity.entry(role).or_insert(activity);
                    commit(run.problem, seen)
                });
            arms.insert(role, arm.map_err(|fault| self.blame(role, fault))?);
        }
        let stored = self.judge(worker, run, evaluation, inputs, &mut arms)?;
        let mut probed = arms.iter_mut().filter(|(_, arm)| {
            self.backend == BackendName::Cpu && arm.summaries.iter().any(|s| s.wrong > 0)
        });
        let probed = probed.try_for_each(|(&role, arm)| {
            let verdict = race::depends_on_order(
                worker,
                role,
                inputs,
                schedule,
                &arm.outputs,
                &run.problem.allowances,
            );
            arm.order_dependent = verdict.map_err(|fault| self.blame(role, fault))?;
            Ok(())
        });
        evidence.add_run(&self.case_seeds, run.fill, run.kind, arms, &stored);
        probed
    }

    fn inputs(&self, run: &Run, earlier: &Tensors) -> Result<Tensors, Stop> {
        self.show(run, "making the inputs");
        let made = inputs::make_all(
            &run.problem.instance,
            self.case_seeds.seed(run.fill, run.kind),
            earlier,
        );
        made.map_err(|cause| match cause {
            Unmade::Definition(error) => self.unevaluable(run.fill, error),
            Unmade::Machine(fault) => self.blame("the inputs", fault),
        })
    }

    /// Compares committed outputs with the right ones, and gives those if they are a reference's.
    fn judge(
        &self,
        worker: &mut Worker,
        run: &Run,
        evaluation: &Evaluation,
        inputs: &Tensors,
        arms: &mut Arms,
    ) -> Result<Vec<Commitment>, Stop> {
        if self.checked_spec.spec().reference.is_none() {
            let answers = Answers::Inputs(inputs.each(), evaluation);
            return self.compare_all(run, arms, answers).map(|()| Vec::new());
        }
        let seen = worker.run_reference(self.checked_spec.plan_of_reference(self.case)?, inputs);
        let stored = seen
            .and_then(|seen| commit(run.problem, seen))
            .map_err(|fault| self.blame("reference", fault))?;
        self.compare_all(run, arms, Answers::Stored(&stored.outputs))
            .map(|()| stored.outputs)
    }

    fn compare_all(&self, run: &Run, arms: &mut Arms, answers: Answers) -> Result<(), Stop> {
        let progress = |share: f64| self.show(run, &format!("comparing, {:.0}%", share * 100.0));
        run.compare_all(arms, answers, &progress)
            .map_err(|error| self.unevaluable(run.fill, error))
    }

    fn show(&self, run: &Run, activity: &str) {
        let fill = if run.fill == DEFAULT_FILL {
            String::new()
        } else {
            format!("fill {}, ", run.fill)
        };
        let which = if run.kind.may_be_sampled() {
            "kept".into()
        } else {
            run.kind.to_string()
        };
        self.progress
            .show(&self.label(), &format!("{fill}{which} run, {activity}"));
    }

    fn label(&self) -> String {
        self.checked_spec.spec().label(self.case)
    }

    fn blame(&self, role: impl Display, fault: Fault) -> Stop {
        Stop::Arm(fault.about(format!("{role} at {}", self.label()).trim_end_matches(" at ")))
    }

    fn unevaluable(&self, fill: &str, error: definition::Error) -> Stop {
        Stop::Spec(self.checked_spec.fault_of(self.case, fill, error))
    }
}
