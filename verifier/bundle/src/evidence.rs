//! A case's record and openings, and how a run is added to them.

use std::collections::BTreeMap;

use super::{
    ArmRecord, CaseRecord, CaseSeeds, CountersRecord, Damage, MemoryFinding, OutputRecord,
    ProfileRecord, RunKind, RunRecord, TimingRecord, paths, to_json,
};
use crate::output::{Commitment, Selection, Summary};
use crate::spec::Role;

#[derive(Default)]
pub struct CaseEvidence {
    pub record: CaseRecord,
    pub openings: Vec<u8>,
    pub timing: Option<TimingRecord>,
    pub profile: Option<ProfileRecord>,
    pub counters: Option<CountersRecord>,
}

/// All that the collector knows of one arm's run, before it is cut down to what a bundle holds.
pub struct ArmRun {
    pub outputs: Vec<Commitment>,
    /// One for each output.
    pub summaries: Vec<Summary>,
    pub stray_writes: Vec<Damage>,
    pub changed_inputs: Vec<Damage>,
    pub order_dependent: bool,
    pub memory: Option<Vec<MemoryFinding>>,
}

impl CaseEvidence {
    /// Records a run, and opens the leaves that its roots call for. `reference` has the outputs of
    /// the spec's reference, if it has one, and the same leaves of them go first.
    pub fn add_run(
        &mut self,
        case_seeds: &CaseSeeds,
        fill: &str,
        run: RunKind,
        arms: BTreeMap<Role, ArmRun>,
        reference: &[Commitment],
    ) {
        let challenge = case_seeds.challenge(
            fill,
            run,
            arms.values()
                .flat_map(|arm| &arm.outputs)
                .map(Commitment::root),
        );
        let chosen = |index: usize, output: &Commitment| {
            let summaries = arms.values().map(|arm| &arm.summaries[index]);
            Selection::new(challenge, run, index, output.leaves(), summaries).leaves
        };
        for (index, output) in reference.iter().enumerate() {
            self.openings.extend(
                chosen(index, output)
                    .into_iter()
                    .flat_map(|leaf| output.leaf(leaf)),
            );
        }
        let mut open = |index: usize, output: &Commitment, summary: &Summary| {
            let opening = output.open(&chosen(index, output));
            self.openings.extend(&opening);
            OutputRecord {
                root: output.root(),
                summary: summary.clone(),
                opening_bytes: opening.len() as u64,
            }
        };
        let records = arms.iter().map(|(&role, arm)| {
            let outputs = arm.outputs.iter().zip(&arm.summaries).enumerate();
            let record = ArmRecord {
                outputs: outputs
                    .map(|(index, (output, summary))| open(index, output, summary))
                    .collect(),
                stray_writes: arm.stray_writes.clone(),
                changed_inputs: arm.changed_inputs.clone(),
                order_dependent: arm.order_dependent,
                memory: arm.memory.clone(),
            };
            (role, record)
        });
        let arms = records.collect();
        self.record.runs.push(RunRecord {
            fill: fill.into(),
            run,
            arms,
        });
    }

    /// The files of the case at `index` in the spec.
    pub fn to_files(&self, index: usize) -> impl Iterator<Item = (String, Vec<u8>)> + use<> {
        let outputs = (paths::outputs(index), to_json(&self.record).into_bytes());
        let timing = self
            .timing
            .as_ref()
            .map(|timing| (paths::timing(index), to_json(&timing).into_bytes()));
        let profile = self
            .profile
            .as_ref()
            .map(|profile| (paths::profile(index), to_json(&profile).into_bytes()));
        let counters = self
            .counters
            .as_ref()
            .map(|counters| (paths::counters(index), to_json(&counters).into_bytes()));
        [outputs, (paths::openings(index), self.openings.clone())]
            .into_iter()
            .chain(timing)
            .chain(profile)
            .chain(counters)
    }
}
