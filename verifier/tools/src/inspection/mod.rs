//! What was read from a file, with no judgement of it.

mod launch;
mod outline;
mod series;

use kassay_base::wording::{list, printable};
use kassay_base::{Digest, Input, Refusal};
use kassay_bundle::{Bundle, Lane};
use kassay_formats::hip_audit::Audit;
use kassay_formats::{self as formats, ColumnUse, Evidence, Imported, Omission, Outside};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use launch::Launch;
use outline::BundleOutline;
use series::Series;

/// What `inspect` prints.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Inspection {
    kind: String,
    digest: Digest,
    /// One for each set of timings.
    series: Vec<Series>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    launches: Vec<Launch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bundle: Option<BundleOutline>,
    #[serde(skip_serializing_if = "Option::is_none")]
    audit: Option<Audit>,
    /// A megakernel CSV's rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    samples: Option<Value>,
    /// How a plain table was read.
    #[serde(skip_serializing_if = "Option::is_none")]
    columns: Option<ColumnUse>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    omissions: Vec<Omission>,
    /// What an imported bundle holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    imported: Vec<ImportedFile>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct ImportedFile {
    name: String,
    kind: String,
    digest: Digest,
    #[serde(skip_serializing_if = "Option::is_none")]
    audit: Option<Audit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    samples: Option<Value>,
}

impl Inspection {
    pub fn of_bundle(bundle: Bundle) -> Result<Self, Refusal> {
        let Some(contents) = &bundle.contents else {
            return Err(Refusal(format!(
                "The bundle cannot be read: {}. Ask for the original.",
                list(&bundle.faults)
            )));
        };
        let lanes = [Lane::Baseline, Lane::Candidate]
            .map(|lane| (lane.role(), formats::Series::of_bundle(contents, lane)));
        let series = lanes.iter().flat_map(|(role, lane)| {
            let timed = lane.iter().filter(|series| !series.ns.is_empty());
            timed.map(move |series| Series::new(format!("{role} {}", series.label()), series))
        });
        let series = series.collect();
        let launches = contents.profiled_launches().into_iter();
        let launches = launches
            .map(|(origin, it)| Launch::new(it, Some(origin)))
            .collect();
        let input = Input {
            kind: "bundle".into(),
            digest: bundle.id,
        };
        Ok(Self {
            series,
            launches,
            bundle: Some(BundleOutline::of(&bundle, contents)),
            ..Self::empty(input)
        })
    }

    fn empty(Input { kind, digest }: Input) -> Self {
        let (series, launches, imported) = Default::default();
        Self {
            kind,
            digest,
            series,
            launches,
            bundle: None,
            audit: None,
            samples: None,
            columns: None,
            omissions: Vec::new(),
            imported,
        }
    }

    pub fn of_import(imported: Imported) -> Self {
        let mut all = Self::empty(imported.input());
        for (name, file) in imported.files {
            let Self {
                kind,
                digest,
                series,
                launches,
                audit,
                samples,
                mut omissions,
                ..
            } = Self::of_outside(file);
            omissions.retain(|omission| !all.omissions.contains(omission));
            all.omissions.extend(omissions);
            all.series.extend(series);
            all.launches.extend(launches);
            all.imported.push(ImportedFile {
                name,
                kind,
                digest,
                audit,
                samples,
            });
        }
        all
    }

    pub fn of_outside(file: Outside) -> Self {
        let samples = if let Evidence::Megakernel(samples) = &file.evidence {
            Some(json!(samples))
        } else {
            None
        };
        let (mut launches, omissions) = (Vec::new(), file.omissions());
        let (series, audit) = match file.evidence {
            Evidence::Counters(counters) => {
                let series = Series::of_launches(&counters);
                launches.extend(counters.into_iter().map(|it| Launch::new(it, None)));
                (series, None)
            }
            Evidence::Megakernel(samples) => {
                (samples.iter().flat_map(Series::of_arms).collect(), None)
            }
            Evidence::Timings(series) => (
                series
                    .iter()
                    .map(|it| Series::new(it.label(), it))
                    .collect(),
                None,
            ),
            Evidence::Profile(profile) => (
                profile
                    .operations
                    .iter()
                    .map(Series::of_operation)
                    .collect(),
                None,
            ),
            Evidence::HipAudit(audit) => (Vec::new(), Some(audit)),
        };
        Self {
            series,
            launches,
            audit,
            samples,
            columns: file.columns,
            omissions,
            ..Self::empty(file.input)
        }
    }

    /// For a terminal.
    pub fn to_text(&self) -> String {
        let mut rows = vec![(self.kind.clone(), self.digest.to_string())];
        rows.extend(self.bundle.iter().flat_map(BundleOutline::rows));
        rows.extend(self.audit.iter().flat_map(Audit::rows));
        for file in &self.imported {
            rows.push((
                file.kind.clone(),
                format!("{}  {}", file.name.replace('\n', " "), file.digest),
            ));
            rows.extend(file.audit.iter().flat_map(Audit::rows));
        }
        if let Some(ColumnUse {
            times,
            dividing,
            ignored,
        }) = &self.columns
        {
            let uses = [
                ("times", times),
                ("divided by", dividing),
                ("ignored", ignored),
            ];
            let uses = uses.into_iter().filter(|(_, names)| !names.is_empty());
            rows.extend(
                uses.map(|(label, names)| (label.into(), names.join(", ").replace('\n', " "))),
            );
        }
        let lists: [(_, Vec<_>); 2] = [
            ("series", self.series.iter().map(Series::line).collect()),
            ("launches", self.launches.iter().map(Launch::line).collect()),
        ];
        let lists = lists.into_iter().filter(|(_, lines)| !lines.is_empty());
        rows.extend(lists.map(|(label, lines)| (label.into(), lines.join("\n"))));
        let notes = self.omissions.iter();
        rows.extend(
            notes.map(|Omission { cause, fix }| ("note".into(), format!("{cause}\n{fix}"))),
        );
        let width = rows.iter().map(|(label, _)| label.len()).max().unwrap_or(0) + 2;
        let indent = format!("\n{:width$}", "");
        let lines = rows
            .iter()
            .map(|(label, text)| format!("{label:width$}{}\n", text.trim().replace('\n', &indent)));
        printable(&lines.collect::<String>())
    }
}
