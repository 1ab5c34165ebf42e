//! One variant against the starting point, under every check that a bundle gets.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use indicatif::ProgressBar;
use kassay_bundle::spec::{CheckedSpec, Role, Spec, SpecError};
use kassay_bundle::{Files, TrialResult};
use kassay_report::figures::Change;
use kassay_report::{Check, CheckId, Outcome, Report};

use crate::bundle_file::verify_natively;
use crate::collect::{Options, collect};
use crate::spec::LoadedSpec;

/// The spec's candidate as the baseline, against itself with `changes`. With none, it runs alone.
///
/// The spec's claim and megakernel gate are about its own baseline, and go with it.
pub fn pairing(
    loaded: &LoadedSpec,
    changes: &BTreeMap<String, String>,
) -> Result<LoadedSpec, SpecError> {
    let spec = loaded.checked_spec.spec();
    let start = &spec.arms[&Role::Candidate];
    let mut variant = start.clone();
    variant.defines.extend(changes.clone());
    let mut arms = BTreeMap::from([(Role::Candidate, variant)]);
    arms.extend((!changes.is_empty()).then(|| (Role::Baseline, start.clone())));
    Ok(LoadedSpec {
        architecture: loaded.architecture,
        callables: None,
        sources: arms
            .keys()
            .map(|&role| (role, loaded.sources[&Role::Candidate].clone()))
            .collect(),
        checked_spec: CheckedSpec::new(Spec {
            arms,
            claim: None,
            megakernel: None,
            ..spec.clone()
        })?,
        backend: loaded.backend,
        file: None,
        carried: Files::new(),
        tune: None,
    })
}

/// With the cause, if the variant is dropped. That may quote the source, so it stays out of the
/// bundle.
pub fn run(
    loaded: &LoadedSpec,
    changes: &BTreeMap<String, String>,
    options: &Options,
    progress: &ProgressBar,
) -> Result<(TrialResult, Option<String>)> {
    let pair = match pairing(loaded, changes) {
        Ok(pair) => pair,
        Err(misfit) => return Ok((TrialResult::NotRun, Some(misfit.message))),
    };
    let report = verify_natively(collect(&pair, options, progress)?)?;
    let faults = faults(&report);
    let cause = faults.first().map(|check| check.message.clone());
    let failed = faults
        .iter()
        .filter(|check| check.outcome == Outcome::Fail && check.id != CheckId::RunStatus);
    let failed: BTreeSet<String> = failed.map(|check| check.id.to_string()).collect();
    let timed = || report.with_id(CheckId::TimingRegression);
    let speedups: Option<Vec<f64>> = timed()
        .map(|check| Some(check.figures::<Change>()?.quoted()))
        .collect();
    let result = match speedups {
        _ if !failed.is_empty() => TrialResult::Failed(failed.into_iter().collect()),
        Some(speedups) if faults.is_empty() => TrialResult::Measured {
            speedup: (speedups.iter().map(|speedup| speedup.ln()).sum::<f64>()
                / speedups.len() as f64)
                .exp(),
            regresses: timed()
                .any(|check| check.outcome == Outcome::Fail || check.leaves_incomplete()),
        },
        _ => TrialResult::NotRun,
    };
    Ok((result, cause))
}

/// What rules an arm out. Being slow does not.
pub fn faults(report: &Report) -> Vec<&Check> {
    let is_fault = |check: &&Check| match check.outcome {
        Outcome::Fail => true,
        Outcome::NotChecked => check.required,
        Outcome::Pass | Outcome::Warn => false,
    };
    report
        .checks
        .iter()
        .filter(|check| check.id != CheckId::TimingRegression)
        .filter(is_fault)
        .collect()
}
