//! `replay.values`: the candidate's PTX, run here, computes the definition.

use kassay_base::wording::{count, grouped, list, percent};
use kassay_bundle::{BackendName, Contents};
use kassay_report::figures::{ReplayedCase, Replays};
use kassay_report::{Assurance, Check, CheckId};

use crate::facts::CaseFacts;
use crate::facts::replay::{CaseReplay, Compared, Halt, Replay};

const MORE_TIME: &str =
    "Add a small case, or give the replay longer with `seconds` in the policy's `[replay]`.";

/// Until the machine has been compared with a GPU, it cannot overrule one.
pub fn is_in_doubt(contents: &Contents, replay: &Replay, facts: &[CaseFacts]) -> bool {
    contents.backend() != BackendName::Ptx && disagreement(replay, facts).is_some()
}

/// The first case whose own outputs are right, and whose replay is not.
fn disagreement<'a>(replay: &'a Replay, facts: &[CaseFacts]) -> Option<(&'a CaseReplay, String)> {
    let mut right = replay.cases.iter().filter(|it| facts[it.case].is_right);
    right.find_map(|it| Some((it, it.fault()?)))
}

/// Of what was run, for the checks that come from it.
pub fn assurance(contents: &Contents, replay: &Replay) -> Assurance {
    let whole = replay.cases.iter().filter(|it| it.is_whole());
    match whole.count() == contents.spec().cases.len() {
        true => Assurance::Recomputed,
        false => Assurance::SpotChecked,
    }
}

pub fn values(contents: &Contents, replay: &Replay, facts: &[CaseFacts]) -> Check {
    let label = |it: &CaseReplay| contents.spec().label(&contents.spec().cases[it.case]);
    let outline = |it: &CaseReplay| ReplayedCase {
        case: label(it),
        launches: it.launches,
        blocks: it.blocks,
        elements: it.compared.as_ref().map_or([0; 2], |it| it.elements),
        left_out: left_out(contents, it),
    };
    let cases = Vec::from_iter(replay.cases.iter().map(outline));
    let mut compared = replay.cases.iter().map(|it| it.compared.as_ref());
    let is_in_full = |it: &Compared| it.elements[0] == it.elements[1] && it.unseen.is_empty();
    let assurance = match compared.all(|it| it.is_some_and(is_in_full)) {
        true => assurance(contents, replay),
        false => Assurance::SpotChecked,
    };
    let figures = Replays {
        replay_seed: replay.seed.clone(),
        cases,
    };
    let check = Check::new(CheckId::ReplayValues, assurance).with(&figures);
    let inputs = if replay.seed.is_some() {
        "new inputs"
    } else {
        "the collector's inputs"
    };
    if let Some((case, fault)) = disagreement(replay, facts) {
        let check = Check {
            assurance: Assurance::Recomputed,
            ..check
        }
        .subject(label(case));
        let message = format!(
            "The bundle's outputs are right, but its PTX, run here on {inputs}, is not: {fault}"
        );
        return match contents.backend() {
            BackendName::Ptx => check.fail(message, match replay.seed {
                Some(_) => "The kernel is wrong for some inputs, or these outputs are not its own.",
                None => "The kernel relies on what its memory held before, or these outputs are not its own.",
            }),
            _ => check.owed().not_checked(
                message + " Either the kernel or the PTX machine is at fault, as the machine has not been compared with a GPU.",
                "Run `kassay reproduce` on a GPU.",
            ),
        };
    }
    let (shown, omitted): (Vec<_>, Vec<_>) =
        figures.cases.iter().partition(|it| it.left_out.is_none());
    let omission = omitted
        .last()
        .and_then(|it| Some((at(it), it.left_out.as_ref()?)));
    if shown.is_empty() {
        let (place, cause) = omission.map_or((String::new(), ""), |(place, cause)| (place, cause));
        let is_for_time = replay
            .cases
            .iter()
            .any(|it| matches!(it.halt, Some(Halt::TooLarge | Halt::NotAlone)));
        let place = if is_for_time { place } else { String::new() };
        return check.not_checked(
            format!("Nothing here ties the candidate's code to its outputs{place}: {cause}."),
            if is_for_time { MORE_TIME } else { "" },
        );
    }
    if let Some((case, gap, fix)) = gap(replay) {
        let place = at(&outline(case));
        return check.not_checked(
            format!(
                "The candidate's PTX, run here on {inputs}, gives no wrong value in {}, but{place} {gap}.",
                extent(&shown)
            ),
            fix,
        );
    }
    let mut message = format!(
        "The candidate's PTX, run here on {inputs}, computes the definition in {}.",
        extent(&shown)
    );
    message += &coverage(replay);
    let others = contents.spec().cases.len() - shown.len();
    message.extend((others > 0).then(|| match omission {
        Some((place, cause)) => format!(" That leaves {};{place} {cause}.", count(others, "case")),
        None => format!(" That leaves {}.", count(others, "case")),
    }));
    check.pass(message + " It shows nothing about time, or that a GPU ran.")
}

/// What the bundle keeps from the replay, as a clause, with its remedy. An author could hide a wrong
/// kernel there.
fn gap(replay: &Replay) -> Option<(&CaseReplay, String, &'static str)> {
    replay.cases.iter().rev().find_map(|case| {
        let (gap, fix) = match (&case.halt, &case.compared) {
            (Some(Halt::Unseen(cause)), _) => (cause.clone(), ""),
            (_, Some(it)) if !it.unseen.is_empty() => {
                (format!("no recorded kernel gives {}", list(&it.unseen)), "")
            }
            (_, Some(it)) if !it.thin.is_empty() => {
                let thin = list(&it.thin);
                let gap = format!("the sampled blocks store too little for their grid to fill {thin}");
                (gap, "Give the replay time for the whole grid, with `seconds` in the policy's `[replay]`.")
            }
            _ => return None,
        };
        Some((case, gap, fix))
    })
}

fn at(case: &ReplayedCase) -> String {
    if case.case.is_empty() {
        String::new()
    } else {
        format!(" at {}", case.case)
    }
}

/// `2 whole cases and 8 of 1,024 blocks at N=4096`.
fn extent(cases: &[&ReplayedCase]) -> String {
    let (whole, sampled): (Vec<&ReplayedCase>, Vec<_>) =
        cases.iter().partition(|it| it.blocks[0] == it.blocks[1]);
    let whole = (!whole.is_empty()).then(|| count(whole.len(), "whole case"));
    let smaller = (sampled.len() > 1).then(|| {
        format!(
            "some blocks of {}",
            count(sampled.len() - 1, "smaller case")
        )
    });
    let largest = sampled.last().map(|it| {
        format!(
            "{} of {} blocks{}",
            it.blocks[0],
            grouped(it.blocks[1]),
            at(it)
        )
    });
    list(whole.into_iter().chain(smaller).chain(largest))
}

fn coverage(replay: &Replay) -> String {
    let all = || replay.cases.iter().filter_map(|it| it.compared.as_ref());
    let [compared, due] =
        [0, 1].map(|at| all().map(|it| it.elements[at]).fold(0, u64::saturating_add));
    let share = match compared == due {
        true => count(compared, "element"),
        false => format!("{} of their {}", grouped(compared), count(due, "element")),
    };
    let worst = percent(all().map(|it| it.worst).fold(0.0, f64::max));
    format!(" Compared: {share}, the worst using {worst} of its tolerance.")
}

/// Why a case shows nothing, as a clause.
fn left_out(contents: &Contents, case: &CaseReplay) -> Option<String> {
    Some(match (&case.halt, &case.compared) {
        (Some(Halt::Unseen(cause) | Halt::Fault(cause)), _) => return Some(cause.clone()),
        (Some(Halt::NotAlone), _) => "its blocks use atomics or read what others write, so none can be run alone, and the whole grid takes more time or memory than the replay has",
        (Some(Halt::TooLarge), _) if case.launches > 1 => "it has several launches, which can only be run whole, and that takes too much time or memory",
        (Some(Halt::TooLarge), _) => "a block takes more time or memory than the replay has for that case",
        (None, None) if contents.spec().reference.is_some() => "the spec has a reference, and no definition to hold it to",
        (None, None) => "the bundle's own outputs are not right",
        (None, Some(it)) if it.elements[0] > 0 => return None,
        (None, Some(it)) if it.elements[1] > 0 => "working out an element takes more time than the replay has",
        (None, Some(it)) if it.unseen.is_empty() => "the blocks that were run store nothing in an output",
        (None, Some(_)) => "PyTorch, and no recorded kernel, gives its outputs",
    }.into())
}
