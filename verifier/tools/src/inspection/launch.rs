//! A profiled launch, with its counters.

use std::collections::BTreeMap;

use kassay_base::wording::{duration, significant};
use kassay_bundle::{Counters, Metric, Origin};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Launch {
    kernel: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    origin: Option<Origin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    duration_ns: Option<f64>,
    metrics: BTreeMap<Metric, f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

impl Launch {
    pub fn new(
        Counters {
            kernel,
            duration_ns,
            metrics,
            warnings,
            ..
        }: Counters,
        origin: Option<Origin>,
    ) -> Self {
        Self {
            kernel,
            origin,
            duration_ns,
            metrics,
            warnings,
        }
    }

    pub fn line(&self) -> String {
        let metrics = self
            .metrics
            .iter()
            .map(|(metric, &value)| format!("{metric} {}", significant(value, 4)));
        let facts: Vec<_> = self
            .duration_ns
            .map(duration)
            .into_iter()
            .chain(metrics)
            .collect();
        let origin = self
            .origin
            .as_ref()
            .map(|origin| format!("{origin}: "))
            .unwrap_or_default();
        format!(
            "{origin}{}  {}  {}",
            self.kernel,
            facts.join(", "),
            self.warnings.join(" ")
        )
        .trim_end()
        .replace('\n', " ")
    }
}
