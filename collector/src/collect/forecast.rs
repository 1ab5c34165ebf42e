//! How large a spec's bundle will be, so that nobody waits hours for one that the verifier refuses.
//!
//! The figures err low, and how far outputs compress is not known beforehand. So only a spec that
//! cannot fit is refused, and one that may not gets a note.

use anyhow::Result;
use indicatif::ProgressBar;
use kassay_base::wording::{count, grouped};
use kassay_base::{Digest, limits};
use kassay_bundle::output::{Leaves, Selection};
use kassay_bundle::spec::{CheckedSpec, DEFAULT_FILL, SpecError, Timing};
use kassay_bundle::{BackendName, Lane, RunKind, Shard};

use crate::spec::LoadedSpec;

/// The least that each record counts for against [`limits::PARSED_BYTES`].
const RUN_RECORD: u64 = 256;
const ARM_RECORD: u64 = 200;
const OUTPUT_RECORD: u64 = 520;
const BLOCK_RECORD: u64 = 432;
const LANE_IN_A_BLOCK: u64 = 224;

/// Refuses a spec whose bundle cannot fit, unless only one `shard` of it is asked for, which still
/// may, or it is not yet known on which `backend`, if any, the arms will run.
pub fn check(
    spec: &LoadedSpec,
    backend: Option<BackendName>,
    shard: Shard,
    progress: &ProgressBar,
) -> Result<()> {
    let bulk = Bulk::of(
        &spec.checked_spec,
        !backend.is_some_and(BackendName::is_emulated),
    )
    .map_err(|error| spec.explain(error))?;
    let Some((excess, is_certain)) = bulk.excess() else {
        return Ok(());
    };
    let cases = count(spec.checked_spec.spec().cases.len(), "case");
    let message = format!("a bundle of these {cases} would hold {excess}. Split the spec");
    if is_certain && backend.is_some() && shard == Shard::WHOLE {
        return Err(spec.explain(SpecError::new(message).within("cases")));
    }
    progress.suspend(|| {
        eprintln!("note: {message}, or the bundle may be one that cannot be verified.")
    });
    Ok(())
}

/// In bytes.
#[derive(Default)]
struct Bulk {
    openings: u64,
    parsed: u64,
}

impl Bulk {
    fn of(checked_spec: &CheckedSpec, takes_times: bool) -> Result<Self, SpecError> {
        let spec = checked_spec.spec();
        let (arms, fills) = (spec.arms.len() as u64, spec.fill_names().count() as u64);
        let lanes = Lane::ALL
            .iter()
            .filter(|lane| spec.arms.contains_key(&lane.role()))
            .count() as u64;
        let mut bulk = Self::default();
        for case in &spec.cases {
            let (mut runs, mut later_runs_of_an_arm) = (spec.run_count(case), fills);
            let first_runs = runs - fills;
            if case.timed && takes_times {
                // The arms share the pass on the timed stream, and each checked launch is a run of
                // its own.
                let checked = Timing::CHECKED_LAUNCHES as u64;
                runs += 1 + arms * checked;
                later_runs_of_an_arm += 1 + checked;
                bulk.parsed +=
                    u64::from(spec.timing.blocks) * (BLOCK_RECORD + lanes * LANE_IN_A_BLOCK);
            }
            let (instance, challenge) = (
                checked_spec.problem(case, DEFAULT_FILL)?.instance,
                Digest::of(spec.label(case).as_bytes()),
            );
            for (output, leaves) in instance.outputs().iter().map(Leaves::of).enumerate() {
                let opening = |run| {
                    opening_bytes(
                        &leaves,
                        &Selection::new(challenge, run, output, &leaves, []),
                    )
                };
                bulk.openings += arms
                    * (first_runs * opening(RunKind::First)
                        + later_runs_of_an_arm * opening(RunKind::Repeat));
            }
            let arm_record = ARM_RECORD + instance.outputs().len() as u64 * OUTPUT_RECORD;
            bulk.parsed +=
                runs * RUN_RECORD + arms * (first_runs + later_runs_of_an_arm) * arm_record;
        }
        Ok(bulk)
    }

    /// What is near or past a limit, in words, and whether it is surely past.
    fn excess(&self) -> Option<(String, bool)> {
        let words = |bytes: u64, what: &str, limit: u64, of: &str| {
            format!(
                "{} MiB of {what} or more, and the limit is {} MiB {of}",
                grouped(bytes >> 20),
                limit >> 20
            )
        };
        let openings = |limit, of| words(self.openings, "opened outputs", limit, of);
        let records = || words(self.parsed, "records", limits::PARSED_BYTES, "when parsed");
        let is_near = |bytes: u64, limit: u64| bytes > limit / 4 * 3;
        if self.openings > limits::UNPACKED_BYTES {
            Some((openings(limits::UNPACKED_BYTES, "unpacked"), true))
        } else if self.parsed > limits::PARSED_BYTES {
            Some((records(), true))
        } else if is_near(self.openings, limits::FILE_BYTES) {
            Some((openings(limits::FILE_BYTES, "once it is zipped"), false))
        } else {
            is_near(self.parsed, limits::PARSED_BYTES).then(|| (records(), false))
        }
    }
}

/// The chosen leaves, and a hash for each branch of the tree that leads to none of them.
fn opening_bytes(leaves: &Leaves, Selection { leaves: chosen, .. }: &Selection) -> u64 {
    let elements: u64 = chosen
        .iter()
        .map(|&leaf| leaves.elements(leaf).count() as u64)
        .sum();
    // A leaf's path leaves the one before it at their highest differing bit, and passes a branch at
    // each level below.
    let levels: u32 = chosen
        .iter()
        .zip(chosen.iter().skip(1))
        .map(|(one, next)| (one ^ next).ilog2())
        .sum();
    let hashes = u64::from(levels).saturating_sub(chosen.len() as u64);
    elements * leaves.dtype.size() as u64 + hashes * size_of::<Digest>() as u64
}

#[cfg(test)]
mod tests {
    use kassay_bundle::output::Commitment;
    use kassay_definition::Definition;

    use super::*;

    #[test]
    fn an_opening_is_foreseen_a_little_short() {
        for shape in [
            "i<3",
            "i<8191",
            "i<100, j<333",
            "h<64, i<128, j<64",
            "i<1000000",
        ] {
            let definition =
                Definition::parse(&format!("out y: f16[{shape}] = i"), &[].into()).unwrap();
            let leaves = Leaves::of(&definition.instantiate(&[].into()).unwrap().outputs()[0]);
            let output =
                Commitment::new(leaves.clone(), vec![0; leaves.total_bytes() as usize]).unwrap();
            for run in [RunKind::First, RunKind::Repeat] {
                let selection = Selection::new(Digest::of(b""), run, 0, &leaves, []);
                let (foreseen, real) = (
                    opening_bytes(&leaves, &selection),
                    output.open(&selection.leaves).len() as u64,
                );
                assert!(
                    (real * 85 / 100..=real).contains(&foreseen),
                    "{shape}, {run}: {foreseen} for {real}"
                );
            }
        }
    }
}
