//! Requirements on what a bundle's spec says.

use std::collections::BTreeSet;

use super::decide;
use crate::bundle::Contents;
use crate::policy::Requirements;
use crate::spec::{Cache, Role, Spec, has_sizes};
use crate::wording::{count, factor, list};
use crate::{Assurance, Check, Digest};

pub fn checks(contents: &Contents, required: &Requirements) -> Vec<Check> {
    let spec = contents.spec();
    let definition = required.definition.map(|wanted| {
        let digest = spec.definition_digest();
        let (seen, fix) =
            (format!("The definition is {digest}"), "Restore the definition, or have the reviewer accept the new one.");
        // That the stored rows came from the reference's source is the collector's word.
        let assurance = if spec.reference.is_some() { Assurance::Reported } else { Assurance::Recomputed };
        decide("policy.definition", assurance, digest == wanted, seen, wanted.to_string(), fix)
    });
    let checks = [
        definition,
        required.baseline.map(|wanted| {
            source(contents, Role::Baseline, wanted, "Restore the baseline's files, defines, options and launches.")
        }),
        required.candidate.map(|wanted| {
            source(contents, Role::Candidate, wanted, "The bundle is of other source, perhaps older: collect again.")
        }),
        cases(spec, required),
        fills(spec, required),
        timing(contents, required),
    ];
    checks.into_iter().flatten().collect()
}

fn source(contents: &Contents, role: Role, wanted: Digest, fix: &str) -> Check {
    let digest = contents.spec().arms.contains_key(&role).then(|| contents.parts[0].fingerprints(role).source);
    let seen = digest.map_or(format!("There is no {role}"), |digest| format!("The {role}'s source is {digest}"));
    decide(&format!("policy.{role}"), Assurance::Consistent, digest == Some(wanted), seen, wanted.to_string(), fix)
}

/// A case that is in the spec and has no outputs is left to `output.values`.
fn cases(spec: &Spec, required: &Requirements) -> Option<Check> {
    let absent = |wanted: &[String], must_be_timed: bool| -> Vec<String> {
        let cases = spec.cases.iter().filter(|case| case.timed || !must_be_timed);
        let labels: BTreeSet<String> = cases.map(|case| spec.label(case)).collect();
        // A policy that was written from a bundle has every label whole, and there can be thousands.
        let is_there = |wanted: &String| labels.contains(wanted) || labels.iter().any(|label| has_sizes(label, wanted));
        wanted.iter().filter(|wanted| !is_there(wanted)).cloned().collect()
    };
    let untimed = absent(&required.cases, false).into_iter();
    let timed = absent(&required.timed_cases, true).into_iter().map(|case| format!("{case} timed"));
    lacking("policy.cases", "case", required.cases.len() + required.timed_cases.len(), untimed.chain(timed).collect())
}

fn fills(spec: &Spec, required: &Requirements) -> Option<Check> {
    let changed =
        required.fills.iter().filter(|(name, fill)| spec.fills.get(*name).is_none_or(|own| own.inputs != fill.inputs));
    lacking("policy.fills", "fill", required.fills.len(), changed.map(|(name, _)| name.clone()).collect())
}

fn lacking(id: &str, noun: &str, wanted: usize, missing: Vec<String>) -> Option<Check> {
    let check = Check::new(id, Assurance::Recomputed).required();
    (wanted > 0).then(|| match &missing[..] {
        [] => check.pass(format!("The spec has the policy's {}.", count(wanted, noun))),
        _ => check.fail(
            format!("The spec lacks {} that the policy requires: {}.", count(missing.len(), noun), list(&missing)),
            "Put them in the spec as the policy gives them, and collect again.",
        ),
    })
}

/// The claim is judged by `timing.claim`; here it must only be made, and under the right conditions.
fn timing(contents: &Contents, required: &Requirements) -> Option<Check> {
    let state = |cache: Cache| format!("a {} cache", cache.name());
    let claim = contents.spec().claim.map(|claim| claim.speedup);
    let cache = required.cache.filter(|&cache| cache != contents.cache()).map(state);
    let speedup = required.speedup.filter(|least| claim.is_none_or(|claim| claim < **least));
    let unmet: Vec<String> =
        speedup.map(|least| format!("a claim of at least {}", factor(*least))).into_iter().chain(cache).collect();
    let seen = format!(
        "The spec makes {} and has {}",
        claim.map_or("no claim".into(), |claim| format!("a claim of {}", factor(claim))),
        state(contents.cache())
    );
    let check = decide(
        "policy.timing",
        Assurance::Recomputed,
        unmet.is_empty(),
        seen,
        unmet.join(" and "),
        "Change the spec, and collect again.",
    );
    (required.cache.is_some() || required.speedup.is_some()).then_some(check)
}
