//! Every check of one case of a bundle.

use kassay_bundle::Contents;
use kassay_report::details::CaseOutputs;
use kassay_report::{Assurance, Check, CheckId};

use super::output;
use super::timing::interleaved::TimedCase;
use crate::details::case_outputs;
use crate::facts::CaseFacts;
use crate::facts::near_misses::NearMisses;
use crate::facts::outputs::Recomputed;
use crate::policy::Policy;

/// `index` is the case's position in the spec.
pub fn checks(
    contents: &Contents,
    index: usize,
    policy: &Policy,
    near_misses: &mut NearMisses,
) -> (Vec<Check>, CaseFacts, CaseOutputs) {
    let case = &contents.spec().cases[index];
    let evidence = contents.cases.get(&index);
    let assurance = if contents.spec().reference.is_some() {
        Assurance::Consistent
    } else {
        Assurance::Recomputed
    };
    let unopened = Check::new(CheckId::OutputValues, assurance);
    let label = contents.spec().label(case);
    let recomputed = evidence.map(|evidence| Recomputed::new(contents, case, evidence));
    let mut checks = match &recomputed {
        None => vec![unopened.not_checked("The bundle has no outputs for this case.", "")],
        Some(Err(fault)) => {
            let message = format!("The records of this case do not hold together: {fault}.");
            vec![unopened.fail(message, "Collect again with an unmodified collector.")]
        }
        Some(Ok(outputs)) => {
            near_misses.try_on(outputs);
            let tolerance = super::policy::tolerance(outputs, &policy.require);
            output::checks(outputs, &policy.output)
                .into_iter()
                .chain(tolerance)
                .collect()
        }
    };
    let opened = recomputed
        .as_ref()
        .and_then(|recomputed| recomputed.as_ref().ok());
    let right = opened.filter(|outputs| !outputs.is_wrong());
    let mut facts = CaseFacts {
        is_right: right.is_some_and(|outputs| outputs.missing.is_empty()),
        is_recomputed_in_full: opened.is_some_and(|outputs| {
            outputs.assurance(output::is_of_values) == Assurance::Recomputed
        }),
        times: None,
    };
    let timed = TimedCase {
        contents,
        case,
        device: contents.device_of(index),
        limits: &policy.timing,
    };
    let mut judged = None;
    checks.extend(
        match (
            right,
            evidence.and_then(|evidence| evidence.timing.as_ref()),
        ) {
            _ if !case.timed => Vec::new(),
            (_, None) if contents.backend().is_emulated() => {
                timed.not_timed("An emulated run is never timed.", "Collect on a GPU.")
            }
            (None, _) if evidence.is_some() => {
                let strays = opened.into_iter().flat_map(output::wrong_streams);
                strays
                    .chain(timed.not_timed("The time of a wrong output means nothing.", ""))
                    .collect()
            }
            (Some(outputs), Some(record)) => match timed.read(record) {
                Ok(run) => {
                    let checks;
                    (checks, facts.times) = timed.checks(&run, outputs);
                    judged = Some(run);
                    checks
                }
                Err(fault) => timed.off_protocol(&fault),
            },
            _ => timed.not_timed("The bundle has no timings for this case.", ""),
        },
    );
    checks.extend(super::profile::bundle::checks(
        contents,
        case,
        evidence,
        &policy.profile,
    ));
    checks.extend(super::reproduction::of_case(
        contents,
        index,
        judged.as_ref(),
        &policy.timing,
    ));
    let counters = evidence.and_then(|evidence| evidence.counters.as_ref());
    checks.extend(counters.map(|record| super::advice::counters(contents, index, record, &facts)));
    (
        checks
            .into_iter()
            .map(|check| check.subject(&label))
            .collect(),
        facts,
        case_outputs(label, opened),
    )
}
