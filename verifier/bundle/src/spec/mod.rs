//! The spec as a bundle stores it: cases multiplied out, and paths relative to the arm's own
//! folder.

mod argument;
mod arm;
mod bulk;
mod checked_spec;
mod cost;
mod digests;
mod error;
mod fallback;
mod loops;
mod megakernel;
mod plan;
mod problem;
mod profile;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use kassay_base::Digest;
use kassay_definition::Variation;
use serde::{Deserialize, Serialize};

use crate::RunKind;
use crate::output::{Rule, Tolerances};
pub use argument::Argument;
pub use arm::{Arm, ArmKind, Call, Launch, LibraryForm};
pub use checked_spec::CheckedSpec;
pub(crate) use cost::NODE;
pub use digests::Digests;
pub use error::{Key, SpecError};
pub use fallback::{Fallback, Trigger};
pub use megakernel::{Megakernel, Scale};
pub use plan::{Buffer, HostCall, Plan, PlannedLaunch, PlannedTensor};
pub use problem::Problem;
pub use profile::{Extent, Profiling, SyncMode};

/// The name of the fill that the definition itself gives.
pub const DEFAULT_FILL: &str = "default";

/// What is claimed, of which operation, for which sizes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub name: String,
    pub definition: String,
    /// The source of a callable that gave the right answers. The definition then only declares its
    /// outputs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    #[serde(default, skip_serializing_if = "Rule::is_of_version_1")]
    pub rule: Rule,
    pub tolerance: Tolerances,
    pub claim: Option<Claim>,
    pub fallback: Option<Fallback>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub megakernel: Option<Megakernel>,
    pub timing: Timing,
    pub profile: Option<Profiling>,
    /// The names of the sizes, in the order that each case gives their values.
    pub sizes: Vec<String>,
    /// The same for the real numbers that each case gives.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reals: Vec<String>,
    pub cases: Vec<Case>,
    /// The fills besides the default one.
    pub fills: BTreeMap<String, Fill>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub added_fills: Vec<AddedFill>,
    pub arms: BTreeMap<Role, Arm>,
}

impl Spec {
    /// A case as reports name it: `M=65,N=64,K=63`.
    pub fn label(&self, case: &Case) -> String {
        let pairs = self
            .parameters(case)
            .map(|(name, value)| format!("{name}={value}"));
        pairs.collect::<Vec<_>>().join(",")
    }

    /// The name and the value of each size of a case, and then of each real number.
    pub fn parameters(&self, case: &Case) -> impl Iterator<Item = (&String, String)> {
        let sizes = self
            .sizes
            .iter()
            .zip(case.values.iter().map(u64::to_string));
        sizes.chain(self.reals.iter().zip(case.reals.iter().cloned()))
    }

    /// What a policy pins.
    pub fn definition_digest(&self) -> Digest {
        self.digests().operation
    }

    pub fn digests(&self) -> Digests {
        Digests::of(&self.definition, self.reference.as_deref())
    }

    /// The fills that the collector added to a case.
    pub fn added_to(&self, case: &Case) -> impl Iterator<Item = &AddedFill> {
        let label = if self.added_fills.is_empty() {
            String::new()
        } else {
            self.label(case)
        };
        self.added_fills
            .iter()
            .filter(move |added| added.case == label)
    }

    /// Each fill of a case by its name, with the untimed runs that it has.
    pub fn runs(&self, case: &Case) -> Vec<(String, &'static [RunKind])> {
        let own = self
            .fill_names()
            .map(|name| (name.into(), &[RunKind::First, RunKind::Repeat][..]));
        own.chain(
            self.added_to(case)
                .map(|added| (added.name(), &[RunKind::First][..])),
        )
        .collect()
    }

    pub fn run_count(&self, case: &Case) -> u64 {
        self.runs(case)
            .iter()
            .map(|(_, kinds)| kinds.len() as u64)
            .sum()
    }

    /// The name of every fill that the author gave, the default first.
    pub fn fill_names(&self) -> impl Iterator<Item = &str> {
        [DEFAULT_FILL]
            .into_iter()
            .chain(self.fills.keys().map(String::as_str))
    }
}

/// Whether a case's label has each of the `NAME=value` pairs in `wanted`.
pub fn has_sizes(label: &str, wanted: &str) -> bool {
    let [label, wanted] = [label, wanted].map(|text| text.replace(' ', ""));
    wanted
        .split_terminator(',')
        .all(|pair| label.split_terminator(',').any(|own| own == pair))
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    /// Baseline time over candidate time.
    pub speedup: f64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub values: Vec<u64>,
    /// As the label spells them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reals: Vec<String>,
    pub timed: bool,
}

/// How the timed cases are measured.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Timing {
    pub cache: Cache,
    pub blocks: u32,
}

impl Timing {
    /// Fewer leave the sign test no interval for a large sweep. More would outgrow a bundle.
    pub const BLOCKS: RangeInclusive<u32> = 21..=1001;
    pub const ROUNDS_IN_A_BLOCK: u32 = 10;
    pub const WARM_UP_LAUNCHES: u64 = 20;
    pub const WARM_UP_TIME: Duration = Duration::from_millis(150);
    /// For each arm. One that skips its work in half of its launches gets past them 6% of the time.
    pub const CHECKED_LAUNCHES: usize = 4;

    pub fn rounds(self) -> u32 {
        self.blocks * Self::ROUNDS_IN_A_BLOCK
    }
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            cache: Cache::Cold,
            blocks: *Self::BLOCKS.start(),
        }
    }
}

/// The state of the device's last cache level when a sample starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cache {
    Cold,
    Warm,
}

impl Cache {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cold => "cold",
            Self::Warm => "warm",
        }
    }
}

/// Other inputs for every case.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fill {
    /// Inputs that are not named keep the definition's fill.
    pub inputs: BTreeMap<String, String>,
    pub tolerance: Tolerances,
}

/// Inputs that the collector chose for one more run of one case, since the author's would let a
/// near miss of the definition pass.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddedFill {
    /// Its label.
    pub case: String,
    pub variation: Variation,
    /// See [`Allowance::slack`](crate::output::Allowance::slack).
    pub slack: f64,
}

impl AddedFill {
    pub fn name(&self) -> String {
        self.variation.to_string()
    }
}

/// Which side of the comparison an arm is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Baseline,
    Candidate,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Candidate => "candidate",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
