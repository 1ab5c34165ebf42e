//! Advice for a terminal.

use kassay_base::wording::{duration, list, one_line, percent};

use super::plan::Plan;
use super::{Advice, Kernel, Metric, Missing, Tile};

impl Advice {
    pub fn to_text(&self) -> String {
        let mut lines = Vec::new();
        let mut lacked: &[Missing] = &[];
        for kernel in &self.kernels {
            let mut rows = kernel.rows();
            if !lacked.is_empty() && kernel.missing == lacked {
                rows.push(("missing", "as above".into()));
            } else {
                rows.extend(kernel.lacks());
            }
            lacked = &kernel.missing;
            lines.push(kernel.heading());
            lines.extend(
                rows.iter()
                    .map(|(label, text)| format!("  {label:12}{text}")),
            );
            lines.push(String::new());
        }
        lines.push(format!("{} {}", self.input.kind, self.input.digest));
        // A name from the file must not pass for a line of advice.
        lines.iter().map(|line| one_line(line) + "\n").collect()
    }
}

impl Kernel {
    pub(super) fn lacks(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.missing
            .chunk_by(|a, b| a.option == b.option)
            .map(|it| ("missing", lack(it)))
    }

    pub(super) fn heading(&self) -> String {
        let origin = self.origin.as_ref().map(ToString::to_string);
        let facts = [
            origin,
            self.sm_version.map(|sm| format!("sm_{sm}")),
            self.duration_ns.map(duration),
        ];
        facts
            .iter()
            .flatten()
            .fold(self.name.clone(), |heading, fact| heading + "  " + fact)
    }

    pub(super) fn rows(&self) -> Vec<(&'static str, String)> {
        let mut rows = vec![(
            "bottleneck",
            format!("{}: {}", self.bottleneck, self.because),
        )];
        if let Some(lines) = &self.emulated {
            rows.insert(
                0,
                (
                    "counted",
                    "by the PTX machine, in a sample of blocks: no GPU ran, so there is no time"
                        .into(),
                ),
            );
            rows.extend(crate::lines::rows(lines));
        }
        for (step, decision) in self.plan.log.iter().zip(&self.decisions) {
            rows.extend([
                ("try", step.clone()),
                ("", format!("  why: {}", decision.because)),
            ]);
        }
        if self.decisions.is_empty() {
            rows.push(("try", "No rule fires on these counters".into()));
        } else if self.emulated.is_none() {
            rows.push(("plan", settings(&self.plan)));
        }
        rows.extend(self.problem.map(|_| match self.tile {
            Some(Tile {
                tile_m,
                tile_n,
                tile_k,
            }) => (
                "tile",
                format!(
                    "{tile_m}x{tile_n}x{tile_k} for this problem, as the kernel is {}",
                    self.bottleneck
                ),
            ),
            None => ("tile", "It depends on a missing counter".into()),
        }));
        for (label, metric) in [
            ("tensor", Metric::TensorActivity),
            ("DRAM", Metric::DramThroughput),
        ] {
            rows.extend(
                self.metrics
                    .get(&metric)
                    .map(|&share| (label, format!("{} of peak", percent(share)))),
            );
        }
        let mut stalls: Vec<_> = self
            .stalls
            .iter()
            .filter(|(_, share)| **share > 0.0)
            .collect();
        stalls.sort_by(|a, b| b.1.total_cmp(a.1));
        if !stalls.is_empty() {
            rows.push((
                "stalls",
                list(
                    stalls
                        .iter()
                        .map(|(reason, share)| format!("{reason} {}", percent(**share))),
                ),
            ));
        }
        rows.extend(
            self.warnings
                .iter()
                .map(|warning| ("warning", warning.clone())),
        );
        rows
    }
}

fn settings(plan: &Plan) -> String {
    let Plan {
        tile_m,
        tile_n,
        tile_k,
        unroll_factor,
        split_k,
        ..
    } = plan;
    let shared = if plan.use_shared_memory {
        "shared memory"
    } else {
        "no shared memory"
    };
    let registers = match plan.register_limit {
        Some(limit) => format!("{} to {limit} registers", plan.register_target),
        None => "no register cap".into(),
    };
    format!(
        "tile {tile_m}x{tile_n}x{tile_k}, unroll {unroll_factor}, {shared}, {registers}, \
         split-K {split_k}"
    )
}

/// Of counters that the same option collects.
fn lack(counters: &[Missing]) -> String {
    let names = list(counters.iter().map(|missing| &missing.counter));
    match counters.first().and_then(|missing| missing.option.as_ref()) {
        Some(option) => format!("{names}: run `ncu {option}`"),
        None => format!("{names}: no `ncu` option collects it, but counters in JSON can give it"),
    }
}

#[cfg(test)]
mod tests {
    use kassay_base::{Digest, Input};
    use kassay_bundle::Counters;

    use super::*;

    #[test]
    fn stalls_go_from_the_largest_and_the_same_lack_is_listed_once() {
        let stalls = [("barrier", 0.125), ("drain", 0.0), ("wait", 0.5)]
            .map(|(name, share)| (name.into(), share));
        let kernel = Kernel::new(
            Counters {
                stalls: stalls.into(),
                ..Counters::default()
            },
            None,
        );
        let input = Input {
            kind: "counters".into(),
            digest: Digest::of(b""),
        };
        let text = Advice {
            input,
            kernels: vec![kernel; 2],
        }
        .to_text();
        let times = ["wait 50%, barrier 12.5%\n", "--set basic", "as above"]
            .map(|words| text.matches(words).count());
        assert_eq!(times, [2, 1, 1], "{text}");
    }
}
