//! Searches the values of a candidate's defines, then measures the winner afresh.

mod search;
mod trial;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use kassay_advice::Advice;
use kassay_base::wording::printable;
use kassay_bundle::{BackendName, Trial, Tuning, paths, to_json};
use kassay_device::worker::Worker;
use kassay_verifier::policy::Policy;

use crate::bundle_file::verify_natively;
use crate::collect::{Options, collect};
use crate::engine::{self, Engine};
use crate::files;
use crate::spec::{LoadedSpec, Space};
use search::Search;

pub struct Tuner<'a> {
    spec: &'a LoadedSpec,
    space: &'a Space,
    progress: &'a ProgressBar,
}

impl<'a> Tuner<'a> {
    pub fn new(spec: &'a LoadedSpec, progress: &'a ProgressBar) -> Result<Self> {
        let space = spec.tune.as_ref().context(
            "the spec has no [tune] table: add one, with lines such as `tile_m = { define = \
             \"TILE\", values = [32, 64] }`",
        )?;
        let is_timed = spec.checked_spec.spec().cases.iter().any(|case| case.timed);
        ensure!(
            is_timed,
            "no case is timed, so there is nothing to tune for: give one `timed = true`"
        );
        Ok(Self {
            spec,
            space,
            progress,
        })
    }

    /// Gives the bundle of the fresh run, which follows `options`. A starting point that does not
    /// pass is not tuned, and its own bundle says why.
    pub fn tune(
        &self,
        options: Options,
        counters: Option<Vec<u8>>,
        budget: Duration,
    ) -> Result<Vec<u8>> {
        let deadline = Instant::now() + budget;
        let given = counters
            .map(|counters| self.advise(counters).context("cannot read the counters"))
            .transpose()?;
        let temporary = files::temporary_folder()?;
        let backend = match options.backend {
            Some(backend) if backend.is_emulated() => {
                bail!("the `{backend}` backend takes no times: tune on `cuda`, `hip` or `host`")
            }
            Some(backend) => backend,
            None => [BackendName::Cuda, BackendName::Hip]
                .into_iter()
                .find(|&gpu| Worker::start(gpu, temporary.path(), options.time_limit).is_ok())
                .context(
                    "there is no usable GPU to time on: see `kassay doctor`, or give a library \
                     arm `--backend host`",
                )?,
        };
        let fresh = Options {
            backend: Some(backend),
            ..options
        };
        let trials = Options {
            seed: fresh.seed ^ 1,
            profile: None,
            ..fresh.clone()
        };

        let wants_counters = given.is_none() && backend == BackendName::Cuda;
        let first = Options {
            profile: wants_counters.then(|| temporary.path().join("start")),
            ..trials.clone()
        };
        let start = collect(
            &trial::pairing(self.spec, &BTreeMap::new())?,
            &first,
            self.progress,
        )?;
        if !trial::faults(&verify_natively(start.clone())?).is_empty() {
            self.say("The starting point does not pass, so nothing was tuned.");
            return Ok(start);
        }
        let tuning = self.search(given.or_else(|| self.advise(start).ok()), &trials, deadline)?;

        let changes = tuning
            .winner
            .map(|place| tuning.trials[place].changes.clone())
            .unwrap_or_default();
        let mut pair = trial::pairing(self.spec, &changes)?;
        pair.carried
            .insert(paths::TUNING.into(), to_json(&tuning).into_bytes());
        self.progress.reset();
        collect(&pair, &fresh, self.progress)
    }

    /// `evidence` is a profiler's file, or a bundle with counters. The problem is the largest timed
    /// one.
    fn advise(&self, evidence: Vec<u8>) -> Result<Advice> {
        let timed = self
            .spec
            .checked_spec
            .spec()
            .cases
            .iter()
            .filter(|case| case.timed);
        let checked_spec =
            timed.filter_map(|case| Some(self.space.problem?.map(|size| case.values[size])));
        let largest =
            checked_spec.max_by_key(|sides| sides.iter().copied().fold(1, u64::saturating_mul));
        let mut inputs = engine::own_bundle(evidence);
        inputs.insert("command".into(), "advise".into());
        inputs.extend(largest.map(|[m, n, k]| ("problem".into(), format!("{m},{n},{k}").into())));
        Ok(serde_json::from_str(&engine::run(
            Some(Engine::Native),
            inputs,
            &mut |_, _| {},
        )?)?)
    }

    fn search(
        &self,
        advice: Option<Advice>,
        options: &Options,
        deadline: Instant,
    ) -> Result<Tuning> {
        let (log, advised) = advice.as_ref().map(Advice::to_try).unzip();
        match &log {
            Some(log) => log
                .iter()
                .for_each(|line| self.say(&format!("advice: {line}"))),
            None => self.say(
                "note: there are no counters to advise from, so the search starts from the \
                     spec's values.",
            ),
        }
        let knobs = &self.space.knobs;
        let mut search = Search::new(knobs, &advised.unwrap_or_default());
        let mut trials: Vec<Trial> = Vec::new();
        while let Some((variant, advised)) = search.propose() {
            if !trials.is_empty() && Instant::now() >= deadline {
                self.say("note: the time is spent, and --budget gives more.");
                break;
            }
            self.progress.reset();
            let changes = search.changes(&variant);
            let (result, cause) = trial::run(self.spec, &changes, options, self.progress)?;
            let trial = Trial {
                changes,
                advised,
                result,
            };
            self.say(&format!(
                "{:3}  {}: {}",
                trials.len() + 1,
                trial.label(),
                trial.result
            ));
            cause
                .iter()
                .flat_map(|cause| cause.lines().take(3))
                .for_each(|line| self.say(&format!("       {line}")));
            search.record(variant, advised, trial.score());
            trials.push(trial);
        }
        let worth_a_run = 1.0 + *Policy::default().timing.max_slowdown;
        let scores = trials
            .iter()
            .enumerate()
            .filter_map(|(place, trial)| Some((place, trial.score()?)));
        let best = scores
            .filter(|&(_, score)| score >= worth_a_run)
            .max_by(|a, b| a.1.total_cmp(&b.1));
        Ok(Tuning {
            seed: options.seed,
            allowed: knobs
                .iter()
                .map(|knob| (knob.define.clone(), knob.values.clone()))
                .collect(),
            start: knobs
                .iter()
                .map(|knob| (knob.define.clone(), knob.values[knob.start].clone()))
                .collect(),
            advice: log,
            winner: best.map(|(place, _)| place),
            trials,
        })
    }

    fn say(&self, line: &str) {
        self.progress.suspend(|| eprintln!("{}", printable(line)));
    }
}
