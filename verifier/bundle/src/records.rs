//! What the collector wrote down: about the collection as a whole, and about each case's outputs.

use std::collections::BTreeMap;
use std::fmt;

use kassay_base::Digest;
use serde::{Deserialize, Serialize};

use super::{Activity, Build, Device, KernelCounts, Lane, MemoryFinding, ShardCases};
use crate::output::Summary;
use crate::spec::Role;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BackendName {
    Cuda,
    Hip,
    Ptx,
    Cpu,
    Host,
}

impl BackendName {
    /// Whether it runs GPU code with no GPU, and so takes no times.
    pub fn is_emulated(self) -> bool {
        matches!(self, Self::Ptx | Self::Cpu)
    }
}

impl fmt::Display for BackendName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cuda => "cuda",
            Self::Hip => "hip",
            Self::Ptx => "ptx",
            Self::Cpu => "cpu",
            Self::Host => "host",
        })
    }
}

/// How the collection ended. It says nothing of whether the outputs are right.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Every arm was built and ran to its end.
    Passed,
    /// An arm did not compile, or crashed, hung or wrote out of bounds.
    Failed,
    /// The machine or the backend could not run the arms.
    Unavailable,
    /// The workload answered without a kernel.
    FallbackCaptured,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Unavailable => "unavailable",
            Self::FallbackCaptured => "fallback_captured",
        }
    }
}

/// `run.json`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Collection {
    /// The collector's version.
    pub collector: String,
    pub backend: BackendName,
    pub seed: u64,
    pub nonce: String,
    pub status: Status,
    /// Why the status is not `passed`.
    pub reason: Option<String>,
    pub device: Option<Device>,
    /// Environment variables that change the arithmetic of GPU libraries.
    pub settings: BTreeMap<String, String>,
    pub builds: BTreeMap<Role, Build>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub share: Option<ShardCases>,
}

/// `outputs.json` of one case.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CaseRecord {
    /// Of each arm's first run.
    pub activity: BTreeMap<Role, Activity>,
    pub runs: Vec<RunRecord>,
    /// What the PTX machine counted in each arm's first run. Only a spec's largest case has it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub counts: BTreeMap<Role, Vec<KernelCounts>>,
}

impl CaseRecord {
    /// Whether the collector saw nothing wrong.
    pub fn is_clean(&self) -> bool {
        self.runs
            .iter()
            .flat_map(|run| run.arms.values())
            .all(|arm| {
                arm.stray_writes.is_empty()
                    && arm.changed_inputs.is_empty()
                    && arm.memory.iter().all(Vec::is_empty)
                    && arm.outputs.iter().all(|output| output.summary.wrong == 0)
            })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunKind {
    First,
    /// In the first run's buffers, with new inputs.
    Repeat,
    /// An untimed launch whose outputs are taken on the timed stream.
    Streams,
    /// A sample of the timing, by its number.
    Timed(u32),
}

impl RunKind {
    pub fn timed(round: u32, lane: Lane) -> Self {
        Self::Timed(round * Lane::ALL.len() as u32 + lane as u32)
    }

    /// Whether the collector need compare only a sample of the outputs, as it has seen the same arm
    /// right in full.
    pub fn may_be_sampled(self) -> bool {
        matches!(self, Self::Streams | Self::Timed(_))
    }

    /// The round and the lane of a timed sample.
    pub fn place(self) -> Option<(u32, Lane)> {
        let lanes = Lane::ALL.len() as u32;
        if let Self::Timed(number) = self {
            Some((number / lanes, Lane::ALL[(number % lanes) as usize]))
        } else {
            None
        }
    }
}

impl fmt::Display for RunKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::First => f.write_str("first"),
            Self::Repeat => f.write_str("repeat"),
            Self::Streams => f.write_str("streams"),
            Self::Timed(number) => write!(f, "timed {number}"),
        }
    }
}

/// One set of inputs, and what the arms made of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RunRecord {
    pub fill: String,
    pub run: RunKind,
    pub arms: BTreeMap<Role, ArmRecord>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArmRecord {
    /// In the definition's order.
    pub outputs: Vec<OutputRecord>,
    /// Guard bands that were written to.
    pub stray_writes: Vec<Damage>,
    pub changed_inputs: Vec<Damage>,
    /// The outputs were wrong, and came out otherwise with the emulated threads in the opposite
    /// order.
    pub order_dependent: bool,
    /// What the PTX machine found. Absent if it ran none of the arm's kernels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<Vec<MemoryFinding>>,
}

/// Elements that should have been left alone and were not.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Damage {
    pub buffer: String,
    /// The first one's flat index: negative before the buffer's start.
    pub first: i64,
    pub elements: u64,
    /// They lie between the elements of a strided tensor.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_gaps: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OutputRecord {
    pub root: Digest,
    pub summary: Summary,
    /// The length of this output's part of `openings.bin`, which follows the order of the records.
    pub opening_bytes: u64,
}
