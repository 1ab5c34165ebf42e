//! `policy.*`: the evidence is about what the reviewer asked for.

mod problem;
mod run;
mod tolerance;

use std::collections::BTreeSet;

use crate::bundle::Contents;
use crate::policy::Requirements;
use crate::{Assurance, Check};
pub use tolerance::tolerance;

/// Those of a bundle as a whole. A requirement that the policy leaves out has no check.
pub fn of_bundle(contents: &Contents, required: &Requirements) -> Vec<Check> {
    run::checks(contents, required).into_iter().chain(problem::checks(contents, required)).collect()
}

/// Another program's file cannot meet what the policy asks of a bundle, and must not slip past it.
pub fn of_outside_file(required: &Requirements) -> Option<Check> {
    let check = Check::new("policy.evidence", Assurance::Recomputed).required();
    let message = "The policy requires what only a bundle from the collector can show, and this is other evidence.";
    required.need_a_bundle().then(|| check.not_checked(message, "Ask for a bundle from `kassay collect`."))
}

/// Makes the verdict rest on the checks that the policy names.
pub fn insist(checks: &mut Vec<Check>, required: &Requirements) {
    let named: BTreeSet<&String> = required.checks.iter().collect();
    checks.iter_mut().for_each(|check| check.required |= named.contains(&check.id));
    let made: BTreeSet<String> = checks.iter().map(|check| check.id.clone()).collect();
    checks.extend(required.checks.iter().filter(|&id| !made.contains(id)).map(|id| {
        let check = Check::new("policy.checks", Assurance::Recomputed).required().subject(id);
        let fix = "Give evidence that it applies to, or mend its id in the policy.";
        check.not_checked(format!("The policy requires {id}, and no such check was made."), fix)
    }));
}

/// A requirement that is met or not, with the same words for what was seen either way.
fn decide(id: &str, assurance: Assurance, is_met: bool, seen: String, wanted: String, fix: &str) -> Check {
    let check = Check::new(id, assurance).required();
    if is_met {
        check.pass(format!("{seen}, as required."))
    } else {
        check.fail(format!("{seen}, and the policy requires {wanted}."), fix)
    }
}
