//! Times a case, and checks the launches that the timing keeps.

use std::time::Instant;

use kassay_base::wording::roughly;
use kassay_bundle::spec::{DEFAULT_FILL, Problem, Timing};
use kassay_bundle::{CaseEvidence, Lane, RunKind};
use kassay_device::backend::Fault;
use kassay_device::worker::{BLOCK_WARM_UP, Event, KeptOutputs, Tensors, Worker};

use super::compare::Answers;
use super::cost::Evaluation;
use super::judge::{Arms, Run, commit};
use super::{CaseRun, Stop};
use crate::collect::progress::LONG;

/// The first round of launches may load code, so the pace is taken from the next.
const ROUNDS_BEFORE_AN_ESTIMATE: u64 = 2;

impl CaseRun<'_> {
    /// Does nothing if the arms were wrong.
    pub fn time(&self, worker: &mut Worker, evidence: &mut CaseEvidence) -> Result<(), Stop> {
        if self.backend.is_emulated() || !self.case.timed || !evidence.record.is_clean() {
            return Ok(());
        }
        let (spec, problem) = (
            self.checked_spec.spec(),
            self.checked_spec.problem(self.case, DEFAULT_FILL)?,
        );
        let evaluation = Evaluation::of(&problem);
        // These join the evidence only with the timings that they belong to.
        let mut checked = CaseEvidence::default();
        let (mut pace, mut outcome) = (Pace::new(self), Ok(()));
        let (mut waiting, mut gathering) = (Vec::new(), Arms::new());
        let measurement = worker.time(
            spec,
            self.case,
            &self.case_seeds,
            &mut |event| match event {
                Event::Launch => pace.launch(),
                Event::KeptOutputs(_) if outcome.is_err() => {}
                Event::KeptOutputs(KeptOutputs { run, role, seen }) => {
                    outcome = commit(&problem, seen)
                        .map_err(|fault| self.blame_timing(fault))
                        .and_then(|arm| {
                            gathering.insert(role, arm);
                            if run == RunKind::Streams && gathering.len() < spec.arms.len() {
                                return Ok(());
                            }
                            let arms = std::mem::take(&mut gathering);
                            // A reference needs the worker, which is busy.
                            if spec.reference.is_some() {
                                waiting.push((run, arms));
                                return Ok(());
                            }
                            self.check_kept(&problem, &evaluation, run, arms, &mut checked)
                        });
                }
            },
        );
        let measurement = measurement.map_err(|fault| self.blame_timing(fault))?;
        outcome?;
        for (kind, mut arms) in waiting {
            let run = Run {
                problem: &problem,
                case_seeds: &self.case_seeds,
                fill: DEFAULT_FILL,
                kind,
            };
            let stored = self.judge(
                worker,
                &run,
                &evaluation,
                &self.inputs(&run, &Tensors::default())?,
                &mut arms,
            )?;
            checked.add_run(&self.case_seeds, DEFAULT_FILL, kind, arms, &stored);
        }
        evidence.record.runs.extend(checked.record.runs);
        evidence.openings.extend(checked.openings);
        (evidence.timing, evidence.profile) = (Some(measurement.record), measurement.profile);
        Ok(())
    }

    /// The arms have been right in every element, so a launch that skips its work is what is looked
    /// for here.
    fn check_kept(
        &self,
        problem: &Problem,
        evaluation: &Evaluation,
        kind: RunKind,
        mut arms: Arms,
        evidence: &mut CaseEvidence,
    ) -> Result<(), Stop> {
        let run = Run {
            problem,
            case_seeds: &self.case_seeds,
            fill: DEFAULT_FILL,
            kind,
        };
        self.progress.show(&self.label(), "checking a timed launch");
        let sampled = evaluation
            .sample_size(problem)
            .map_or(Ok(false), |size| run.compare_sample(&mut arms, size));
        if !sampled.map_err(|error| self.unevaluable(DEFAULT_FILL, error))? {
            let inputs = self.inputs(&run, &Tensors::default())?;
            self.compare_all(&run, &mut arms, Answers::Inputs(inputs.each(), evaluation))?;
        }
        evidence.add_run(&self.case_seeds, DEFAULT_FILL, kind, arms, &[]);
        Ok(())
    }

    fn blame_timing(&self, fault: Fault) -> Stop {
        Stop::Arm(fault.about(format!("timing {}", self.label()).trim_end()))
    }
}

/// Counts a timing's launches, and says early on how long they will take.
struct Pace<'a> {
    case: &'a CaseRun<'a>,
    label: String,
    lanes: u64,
    /// The least there will be, since a quick arm warms up for longer.
    planned: u64,
    launches: u64,
    round_start: Instant,
}

impl<'a> Pace<'a> {
    fn new(case: &'a CaseRun<'a>) -> Self {
        let spec = case.checked_spec.spec();
        let lanes = Lane::ALL
            .iter()
            .filter(|lane| spec.arms.contains_key(&lane.role()))
            .count() as u64;
        let rounds = Timing::WARM_UP_LAUNCHES
            + u64::from(spec.timing.rounds() + spec.timing.blocks * BLOCK_WARM_UP);
        Self {
            case,
            label: case.label(),
            lanes,
            planned: lanes * rounds,
            launches: 0,
            round_start: Instant::now(),
        }
    }

    fn launch(&mut self) {
        self.launches += 1;
        let (launches, planned) = (self.launches, self.planned.max(self.launches));
        self.case.progress.show(
            &self.label,
            &format!("timing, launch {launches} of {planned}"),
        );
        if launches % self.lanes == 0 {
            let round = std::mem::replace(&mut self.round_start, Instant::now()).elapsed();
            let whole = round.mul_f64((self.planned / self.lanes) as f64);
            if launches == ROUNDS_BEFORE_AN_ESTIMATE * self.lanes && whole > LONG {
                let subject = format!("timing {}", self.label);
                let time = roughly(whole.as_nanos() as f64);
                self.case
                    .progress
                    .note(&format!("{} should take about {time}.", subject.trim_end()));
            }
        }
    }
}
