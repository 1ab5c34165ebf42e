//! From a kernel's counters to changes worth trying. Advice is never a gate, and is derived
//! whenever it is shown.

mod bottleneck;
mod decisions;
mod lines;
mod missing;
mod outline;
mod plan;
mod reading;
mod settings;
mod text;
mod tile;

use std::collections::BTreeMap;

use kassay_base::wording::list;
use kassay_base::{Input, Refusal};
use kassay_bundle::{Bundle, Contents, Counters, LineCounts, Metric, Origin, Stall};
use kassay_formats::{Evidence, File, Imported, ReadOptions};
use serde::{Deserialize, Serialize};

use bottleneck::Bottleneck;
use decisions::Decision;
use missing::Missing;
pub use outline::{decided, outline};
use plan::Plan;
pub use settings::PLAN_FIELDS;
pub use tile::Problem;
use tile::Tile;

/// What `advise` prints.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Advice {
    input: Input,
    /// One for each launch.
    kernels: Vec<Kernel>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Kernel {
    name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    origin: Option<Origin>,
    sm_version: Option<u32>,
    duration_ns: Option<f64>,
    bottleneck: Bottleneck,
    /// The counters and thresholds behind the bottleneck.
    because: String,
    unroll: u32,
    decisions: Vec<Decision>,
    problem: Option<Problem>,
    tile: Option<Tile>,
    plan: Plan,
    missing: Vec<Missing>,
    metrics: BTreeMap<Metric, f64>,
    stalls: BTreeMap<String, f64>,
    warnings: Vec<String>,
    /// Present if the PTX machine counted, and no profiler.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    emulated: Option<Vec<LineCounts>>,
}

const WANTED: &str = "`advise` needs a kernel's counters: save them with `ncu --set detailed --csv --page raw \
     PROGRAM > counters.csv`, or write them as JSON.";

impl Advice {
    pub fn of_file(
        bytes: &[u8],
        problem: Option<Problem>,
        options: ReadOptions,
    ) -> Result<Self, Refusal> {
        match File::read(bytes, options) {
            Ok(File::Outside(file)) if !file.evidence.launches().is_empty() => {
                let kernels = file
                    .evidence
                    .launches()
                    .iter()
                    .map(|it| Kernel::new(it.clone(), problem))
                    .collect();
                Ok(Self {
                    input: file.input,
                    kernels,
                })
            }
            Ok(File::Bundle(bundle)) => Self::of_bundle(&bundle, problem),
            Ok(File::Imported(imported)) => Self::of_import(&imported.intact()?, problem),
            Ok(_) => Err(Refusal(format!(
                "This file holds no counters, and is one for `kassay verify`. {WANTED}"
            ))),
            Err(Refusal(cause)) => Err(Refusal(format!("{cause}\n{WANTED}"))),
        }
    }

    fn of_import(imported: &Imported, problem: Option<Problem>) -> Result<Self, Refusal> {
        let launches = imported.evidence().flat_map(Evidence::launches);
        let kernels: Vec<_> = launches
            .map(|it| Kernel::new(it.clone(), problem))
            .collect();
        if kernels.is_empty() {
            return Err(Refusal(format!(
                "None of this bundle's files holds counters. {WANTED}"
            )));
        }
        Ok(Self {
            input: imported.input(),
            kernels,
        })
    }

    fn of_bundle(bundle: &Bundle, problem: Option<Problem>) -> Result<Self, Refusal> {
        if !bundle.faults.is_empty() {
            return Err(Refusal(format!(
                "The bundle is damaged: {}. Ask for the original.",
                list(&bundle.faults)
            )));
        }
        let launches = bundle.contents.iter().flat_map(Contents::profiled_launches);
        let kernels: Vec<_> = launches
            .map(|(origin, it)| Kernel {
                origin: Some(origin),
                ..Kernel::new(it, problem)
            })
            .collect();
        if kernels.is_empty() {
            return Err(Refusal::new(
                "This bundle holds no counters, and is one for `kassay verify`. To get them, \
                 run `kassay collect --profile` on an NVIDIA GPU, or collect on `ptx`.",
            ));
        }
        Ok(Self {
            input: Input {
                kind: "bundle".into(),
                digest: bundle.id,
            },
            kernels,
        })
    }
}

impl Kernel {
    fn new(counters: Counters, problem: Option<Problem>) -> Self {
        let (bottleneck, because) = Bottleneck::of(&counters);
        let decisions = decisions::all(&counters, bottleneck);
        let plan = Plan::after(&decisions);
        let missing = missing::all(&counters);
        let Counters {
            kernel: name,
            sm_version,
            duration_ns,
            metrics,
            stalls,
            mut warnings,
            emulated,
            ..
        } = counters;
        if let Some(sm) = sm_version.filter(|&sm| decisions::threads_per_sm(sm).is_none()) {
            warnings.push(format!(
                "The threads that an sm_{sm} holds are not known, so occupancy is not advised on."
            ));
        }
        Self {
            name,
            origin: None,
            sm_version,
            duration_ns,
            bottleneck,
            because,
            unroll: plan.unroll_factor,
            decisions,
            problem,
            tile: problem.and_then(|problem| Tile::new(bottleneck, sm_version, problem)),
            plan,
            missing,
            metrics,
            stalls,
            warnings,
            emulated,
        }
    }
}
