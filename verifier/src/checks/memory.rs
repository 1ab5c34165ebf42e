//! `memory.*`: what the PTX machine found wrong with the arms' accesses.

use std::collections::BTreeSet;

use kassay_base::wording::list;
use kassay_bundle::spec::{ArmKind, Role};
use kassay_bundle::{ArmRecord, BackendName, Contents, MemoryFault, MemoryFinding};
use kassay_report::{Assurance, Check, CheckId};

/// The rest are often the same fault at other lines.
const MOST_SHOWN: usize = 4;

/// Each with what a pass means, and what to do about a failure.
const CHECKS: [(CheckId, MemoryFault, &str, &str); 3] = [
    (
        CheckId::MemoryBounds,
        MemoryFault::Bounds,
        "Every access lay within its buffer or shared variable.",
        "Guard the access with the size, even where the value is not used.",
    ),
    (
        CheckId::MemoryUninitialized,
        MemoryFault::Uninitialized,
        "No value that nothing wrote reached an output, an address or a branch.",
        "Write it before it is read. An output or scratch buffer that the host clears goes under `zeroed`.",
    ),
    (
        CheckId::MemoryRaces,
        MemoryFault::Race,
        "Barriers, fences or atomics ordered every two accesses that conflict.",
        "Order the two with a barrier, a wait, or a fence and an atomic, or make both atomic.",
    ),
];

/// One arm's run, with the position of its case.
type Run<'a> = (usize, Role, &'a ArmRecord);

pub fn checks(contents: &Contents) -> Vec<Check> {
    let runs = contents.cases.iter().flat_map(|(&case, evidence)| {
        evidence
            .record
            .runs
            .iter()
            .flat_map(move |run| run.arms.iter().map(move |(&role, arm)| (case, role, arm)))
    });
    let runs: Vec<Run> = runs.collect();
    if runs.is_empty() {
        return Vec::new();
    }
    let of_fault = |(id, fault, all_clear, fix)| {
        let check = Check::new(id, Assurance::Reported);
        if contents.backend() != BackendName::Ptx {
            return vec![elsewhere(check, contents, &runs)];
        }
        let failures = failures(contents, &runs, fault).map(|(label, role, finding)| {
            let message = format!(
                "{role}, in {:.200}: {:.2000}",
                finding.kernel, finding.message
            );
            let lines = Vec::from_iter(finding.accesses.iter().take(2).map(|it| it.line.as_str()));
            let check = check
                .clone()
                .subject(label)
                .value("arm", role.name())
                .value("element", finding.element.as_str());
            let is_of_memory = !finding.element.is_empty() || fault != MemoryFault::Uninitialized;
            check.value("lines", lines).fail(
                message,
                if is_of_memory {
                    fix
                } else {
                    "Set the variable first, or keep to the lanes that are in the mask."
                },
            )
        });
        let failures: Vec<Check> = failures.collect();
        if failures.is_empty() {
            vec![with_no_finding(check, contents, &runs, all_clear)]
        } else {
            failures
        }
    };
    CHECKS.into_iter().flat_map(of_fault).collect()
}

/// Each fault once, with the first case that shows it.
fn failures<'a>(
    contents: &'a Contents,
    runs: &'a [Run],
    fault: MemoryFault,
) -> impl Iterator<Item = (String, Role, &'a MemoryFinding)> {
    let mut seen = BTreeSet::new();
    let findings = runs
        .iter()
        .flat_map(|&(case, role, arm)| arm.memory.iter().flatten().map(move |it| (case, role, it)));
    findings
        .filter(move |(_, role, it)| {
            it.fault == fault
                && seen.insert((
                    *role,
                    BTreeSet::from_iter(it.accesses.iter().map(|it| &it.line)),
                ))
        })
        .take(MOST_SHOWN)
        .map(|(case, role, finding)| {
            (
                contents.spec().label(&contents.spec().cases[case]),
                role,
                finding,
            )
        })
}

fn with_no_finding(check: Check, contents: &Contents, runs: &[Run], all_clear: &str) -> Check {
    let arms = &contents.spec().arms;
    let was_run = |role: Role| {
        runs.iter()
            .any(|run| run.1 == role && run.2.memory.is_some())
    };
    let lacks_a_record = |run: &Run| {
        run.2.memory.is_none()
            && arms
                .get(&run.1)
                .is_some_and(|arm| arm.kind == ArmKind::Source)
    };
    if runs.iter().any(lacks_a_record) {
        return check.owed().not_checked(
            "The bundle lacks what the machine found in some runs.",
            "Collect again.",
        );
    }
    if !was_run(Role::Candidate) {
        return check.owed().not_checked(
            "The candidate launched no kernel on the PTX machine.",
            "Use the `host` backend for code that has no GPU kernel.",
        );
    }
    match list(arms.keys().filter(|&&role| !was_run(role))) {
        idle if idle.is_empty() => check.pass(all_clear),
        idle => check.pass(format!("{all_clear} The {idle} launched no kernel.")),
    }
}

fn elsewhere(check: Check, contents: &Contents, runs: &[Run]) -> Check {
    let backend = contents.backend();
    if runs.iter().any(|run| run.2.memory.is_some())
        || contents
            .cases
            .values()
            .any(|case| !case.record.counts.is_empty())
    {
        let message = format!("The bundle has records of the PTX machine, and ran on `{backend}`.");
        return check.fail(message, "Collect again with an unmodified collector.");
    }
    let fix = if matches!(backend, BackendName::Cuda | BackendName::Cpu) {
        "For CUDA, `--backend ptx` does."
    } else {
        ""
    };
    check.not_checked(
        format!("The `{backend}` backend does not watch each access."),
        fix,
    )
}
