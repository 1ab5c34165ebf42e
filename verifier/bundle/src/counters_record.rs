//! `counters.json` of one case: what Nsight Compute counted in each arm's launches.

use std::collections::BTreeMap;
use std::fmt;

use kassay_base::Digest;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::spec::Role;
use crate::{Architecture, Contents, Counters, KernelCounts};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CountersRecord {
    /// An arm that could not be profiled is absent.
    pub arms: BTreeMap<Role, ArmCounters>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArmCounters {
    /// Of the `.ncu-rep`. That names the machine and its folders, so it stays beside the bundle.
    pub report: Digest,
    /// In the order in which they ran.
    pub launches: Vec<Counters>,
    /// Version 1 stored advice too. Advice is derived when it is shown, so that is skipped.
    #[serde(default, rename = "advice", skip_serializing)]
    _advice: IgnoredAny,
}

impl ArmCounters {
    /// An arm's later launches are not profiled: each takes dozens of passes.
    pub const MOST_LAUNCHES: usize = 16;

    pub fn new(report: Digest, launches: Vec<Counters>) -> Self {
        Self {
            report,
            launches,
            _advice: IgnoredAny,
        }
    }

    /// The launch that takes most of the arm's time, and so the one to work on.
    pub fn longest(&self) -> Option<&Counters> {
        let duration = |launch: &Counters| launch.duration_ns.unwrap_or(0.0);
        self.launches
            .iter()
            .rev()
            .max_by(|a, b| duration(a).total_cmp(&duration(b)))
    }
}

/// Where in a bundle a launch was profiled.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Origin {
    arm: Role,
    case: String,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.arm, self.case).trim_end())
    }
}

impl Contents {
    pub fn profiled_launches(&self) -> Vec<(Origin, Counters)> {
        let mut launches = Vec::new();
        for (&index, evidence) in &self.cases {
            let profiled = evidence.counters.iter().flat_map(|record| &record.arms);
            let profiled = profiled.flat_map(|(&arm, counters)| {
                counters
                    .launches
                    .iter()
                    .map(move |launch| (arm, launch.clone()))
            });
            let sm_version = || Architecture::sm_version(&self.device_of(index)?.architecture);
            let emulated = evidence.record.counts.iter().flat_map(|(&arm, kernels)| {
                kernels
                    .iter()
                    .take(KernelCounts::MOST_KERNELS)
                    .map(move |counts| (arm, counts.to_counters(sm_version())))
            });
            let origin = |arm| Origin {
                arm,
                case: self.spec().label(&self.spec().cases[index]),
            };
            launches.extend(
                profiled
                    .chain(emulated)
                    .map(|(arm, counters)| (origin(arm), counters)),
            );
        }
        launches
    }
}
