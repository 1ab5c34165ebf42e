//! One line for each set of timings in a file.

use std::collections::BTreeMap;

use kassay_base::wording::{count, duration, list};
use kassay_bundle::Counters;
use kassay_formats as formats;
use kassay_formats::megakernel::Sample;
use kassay_formats::profile::Operation;
use kassay_verifier::stats::{Moments, Sorted};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Series {
    name: String,
    count: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    total_ns: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    median_ns: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mean_ns: Option<f64>,
    /// How many records were left out for a missing or impossible time.
    #[serde(skip_serializing_if = "Option::is_none")]
    left_out: Option<u64>,
}

impl Series {
    /// From the samples, or else as the file states it.
    pub fn new(name: String, series: &formats::Series) -> Self {
        let stated = &series.stated;
        let read = Self::of_samples(name.clone(), &series.ns).unwrap_or(Self {
            name,
            count: stated.count.unwrap_or(0),
            total_ns: stated.total_ns,
            median_ns: stated.median.map(|median| median.value),
            mean_ns: stated.mean.map(|mean| mean.value),
            left_out: None,
        });
        Self {
            left_out: Some(series.lost).filter(|&lost| lost > 0),
            ..read
        }
    }

    fn of_samples(name: String, ns: &[f64]) -> Option<Self> {
        Sorted::new(ns.iter().copied()).map(|sorted| Self {
            name,
            count: ns.len() as u64,
            total_ns: Some(ns.iter().sum()),
            median_ns: Some(sorted.median()),
            mean_ns: Some(Moments::of(ns).mean),
            left_out: None,
        })
    }

    pub fn of_operation((name, operation): &(String, Operation)) -> Self {
        let [total_ns, mean_ns] =
            [operation.total_us, operation.avg_us].map(|us| Some(us.value * 1e3));
        Self {
            name: name.clone(),
            count: operation.count.0,
            total_ns,
            mean_ns,
            ..Self::default()
        }
    }

    /// A megakernel sample's two arms, with a repetition as the unit.
    pub fn of_arms(sample: &Sample) -> [Self; 2] {
        let (graph, repetitions) = (sample.scale, sample.scale.repetitions);
        [
            ("host-driven", sample.host_ns),
            ("resident", sample.resident_ns),
        ]
        .map(|(arm, ns)| Self {
            name: format!("{arm} nodes={},edges={}", graph.nodes, graph.edges),
            count: repetitions,
            total_ns: Some(ns).filter(|ns| ns.is_finite()),
            mean_ns: Some(ns / repetitions as f64).filter(|ns| ns.is_finite()),
            ..Self::default()
        })
    }

    /// One for each kernel, in order of first appearance. It has times only if each of its launches
    /// has one.
    pub fn of_launches(launches: &[Counters]) -> Vec<Self> {
        let mut kernels: BTreeMap<&str, Vec<&Counters>> = BTreeMap::new();
        launches
            .iter()
            .for_each(|launch| kernels.entry(&launch.kernel).or_default().push(launch));
        let series = launches.iter().filter_map(|first| {
            let launches = kernels.remove(first.kernel.as_str())?;
            let ns: Option<Vec<f64>> = launches.iter().map(|launch| launch.duration_ns).collect();
            let invocations = || {
                launches
                    .iter()
                    .map(|launch| launch.invocations.unwrap_or(1))
            };
            let (name, count) = (
                first.kernel.clone(),
                invocations().fold(0, u64::saturating_add),
            );
            let untimed = Self {
                name: name.clone(),
                count,
                ..Self::default()
            };
            // A summary gives the mean of many launches, from which no median follows.
            if launches.iter().any(|launch| launch.invocations.is_some()) {
                let total_ns = ns.map(|means| {
                    means
                        .iter()
                        .zip(invocations())
                        .map(|(ns, n)| ns * n as f64)
                        .sum::<f64>()
                });
                return Some(Self {
                    total_ns,
                    mean_ns: total_ns.map(|ns| ns / count as f64),
                    ..untimed
                });
            }
            Some(
                ns.and_then(|ns| Self::of_samples(name, &ns))
                    .unwrap_or(untimed),
            )
        });
        series.collect()
    }

    pub fn line(&self) -> String {
        let times = [
            ("median", self.median_ns),
            ("mean", self.mean_ns),
            ("total", self.total_ns),
        ];
        let times = times
            .into_iter()
            .filter_map(|(name, ns)| Some(format!("{name} {}", duration(ns?))));
        // A table of statistics need not say how many samples it had.
        let samples = (self.count > 0).then(|| count(self.count, "sample"));
        let left_out = self.left_out.map(|lost| {
            format!(
                "{} left out as missing or impossible",
                count(lost, "record")
            )
        });
        format!(
            "{}  {}",
            self.name.replace('\n', " "),
            list(samples.into_iter().chain(times).chain(left_out))
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn launches_group_by_kernel_and_an_absent_time_is_not_zero() {
        let launches = [
            ("z", Some(10.0)),
            ("a", Some(5.0)),
            ("z", Some(30.0)),
            ("a", None),
        ]
        .map(|(kernel, duration_ns)| Counters {
            kernel: kernel.into(),
            duration_ns,
            ..Counters::default()
        });
        let timed =
            json!({"name": "z", "count": 2, "total_ns": 40.0, "median_ns": 20.0, "mean_ns": 20.0});
        assert_eq!(
            json!(Series::of_launches(&launches)),
            json!([timed, {"name": "a", "count": 2}])
        );
    }
}
