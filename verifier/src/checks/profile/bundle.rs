//! The contracts on one case of a bundle. Counts come from its launches, and totals from its raw
//! times.

use std::collections::BTreeSet;
use std::iter;

use kassay_base::wording::{count, duration, grouped, list};
use kassay_bundle::spec::{Case, Plan, Role, SyncMode};
use kassay_bundle::{CaseEvidence, Contents, ProfileRecord};
use kassay_report::Assurance::Consistent;
use kassay_report::{Check, CheckId};

use super::gates::Gates;
use super::operations::Operations;
use super::{COUNT_GATES, TIME_GATES, unmade};
use crate::facts::profile;
use crate::policy::ProfileLimits;

/// None unless the spec asks for a profile.
pub fn checks(
    contents: &Contents,
    case: &Case,
    evidence: Option<&CaseEvidence>,
    limits: &ProfileLimits,
) -> Vec<Check> {
    let spec = contents.spec();
    let Some(profiling) = &spec.profile else {
        return Vec::new();
    };
    let plan = contents.plan(case, Role::Candidate);
    let extent = profiling
        .extent(spec, case)
        .expect("every extent was worked out when the spec was read");
    let unmeasured = |why, fix| unmade(&TIME_GATES, Consistent, why, fix);
    let mut checks = match evidence.and_then(|evidence| evidence.profile.as_ref()) {
        _ if !case.timed && spec.cases.iter().any(|case| case.timed) => Vec::new(),
        _ if contents.backend().is_emulated() => unmeasured(
            "An emulated run is never timed, so its operations have no times.",
            "Collect on a GPU.",
        ),
        _ if !case.timed => unmeasured(
            "Only timed cases are profiled.",
            "Give a case `timed = true`.",
        ),
        Some(record) if evidence.is_some_and(|it| it.record.is_clean()) => {
            match evidence.and_then(|it| it.timing.as_ref()) {
                Some(timing) if timing.timer != record.timer => {
                    unusable("The profile's timer is not the timing's.")
                }
                _ => of_times(record, &plan, profiling.sync, limits),
            }
        }
        _ => {
            let checks = unmeasured(
                "The bundle has no profile of a correct run of this case.",
                "",
            );
            checks.into_iter().map(Check::owed).collect()
        }
    };
    let activity = evidence.and_then(|evidence| evidence.record.activity.get(&Role::Candidate));
    if activity.is_some_and(|activity| activity.follows(&plan)) {
        let (operations, _) = sum(&plan, iter::repeat(0.0), limits);
        checks.extend(
            Gates {
                operations: &operations,
                limits,
                assurance: Consistent,
            }
            .counts(extent),
        );
    } else {
        checks.extend(unmade(
            &COUNT_GATES,
            Consistent,
            "The bundle does not record the spec's launches.",
            "",
        ));
    }
    checks
}

fn of_times(
    record: &ProfileRecord,
    plan: &Plan,
    sync: SyncMode,
    limits: &ProfileLimits,
) -> Vec<Check> {
    let (check, wall_ns, launches) = (
        Check::new(CheckId::ProfileRecord, Consistent),
        profile::wall_ns(record),
        plan.launches.len(),
    );
    let repetitions = ProfileRecord::REPETITIONS;
    let Some(times) =
        profile::launch_ns(record, launches).filter(|_| record.sync == sync && wall_ns > 0.0)
    else {
        let message = format!(
            "The profile is not the spec's: that has sync `{}` and {repetitions} repetitions, \
             each with a wall time and {}.",
            sync.name(),
            count(launches, "launch time")
        );
        return unusable(&message);
    };
    let (operations, unlabelled) = sum(plan, times, limits);
    let method = match sync {
        SyncMode::Each => format!(
            "each launch by {}, less {}",
            record.timer.name,
            duration(profile::overhead_ns(record))
        ),
        SyncMode::None => "each launch call by the host's clock".into(),
    };
    let check = check
        .value("sync", sync.name())
        .value("blocker", record.blocker)
        .value("overhead_ns", profile::overhead_ns(record))
        .with(&operations.figures(Some(wall_ns)))
        .pass(format!(
            "Medians of {repetitions} repetitions with sync `{}`: {method}.",
            sync.name()
        ));
    let gates = Gates {
        operations: &operations,
        limits,
        assurance: Consistent,
    };
    let mut coverage = gates.coverage(wall_ns);
    if !unlabelled.is_empty() {
        let (left_out, kernels) = (
            grouped(unlabelled.len() as u64),
            list(BTreeSet::from_iter(unlabelled)),
        );
        coverage.message += &format!(
            " Left out for lack of an `operation`: {left_out} of the launches, of {kernels}."
        );
    }
    vec![check, coverage, gates.sync(Some(sync)), gates.gemm(wall_ns)]
}

fn unusable(message: &str) -> Vec<Check> {
    let failed = Check::new(CheckId::ProfileRecord, Consistent)
        .fail(message, "Collect again with an unmodified collector.");
    [
        vec![failed],
        unmade(
            &TIME_GATES,
            Consistent,
            "The times do not hold together.",
            "",
        ),
    ]
    .concat()
}

/// The launches by operation, and the kernel of each one that has no label and that the policy does
/// not name.
fn sum<'a>(
    plan: &'a Plan,
    times: impl IntoIterator<Item = f64>,
    limits: &'a ProfileLimits,
) -> (Operations<'a>, Vec<&'a str>) {
    let (mut operations, mut unlabelled) = (Operations::new(limits), Vec::new());
    for (launch, ns) in plan.launches.iter().zip(times) {
        match &launch.operation {
            Some(label) => operations.add(label, None, 1, ns),
            None if limits.operations.contains_key(&launch.kernel) => {
                operations.add(&launch.kernel, None, 1, ns)
            }
            None => unlabelled.push(launch.kernel.as_str()),
        }
    }
    (operations, unlabelled)
}
