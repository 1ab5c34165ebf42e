//! What a bundle says of its problem, its arms and its run.

use std::collections::BTreeMap;

use kassay_base::wording::{count, grouped};
use kassay_bundle::spec::{Arm, Role};
use kassay_bundle::{self as bundle, Bundle, Collection, Contents, Entry};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BundleOutline {
    name: String,
    definition: String,
    cases: Vec<String>,
    fills: Vec<String>,
    arms: BTreeMap<Role, Arm>,
    /// The first part's, as is the audit.
    run: Collection,
    /// The run records of all parts, where there are several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    parts: Vec<Collection>,
    audit: Option<bundle::Audit>,
    files: Vec<Entry>,
    withheld: Vec<String>,
    faults: Vec<String>,
}

impl BundleOutline {
    pub fn of(bundle: &Bundle, contents: &Contents) -> Self {
        let spec = contents.spec();
        Self {
            name: spec.name.clone(),
            definition: spec.definition.clone(),
            cases: spec.cases.iter().map(|case| spec.label(case)).collect(),
            fills: spec.fill_names().map(String::from).collect(),
            arms: spec.arms.clone(),
            run: contents.first().clone(),
            parts: contents
                .runs()
                .filter(|_| contents.parts.len() > 1)
                .cloned()
                .collect(),
            audit: contents.parts[0].stated_audit.clone(),
            files: bundle.entries.clone(),
            withheld: bundle.withheld.clone(),
            faults: bundle.faults.clone(),
        }
    }

    pub fn rows(&self) -> Vec<(String, String)> {
        let run = &self.run;
        let mut rows = vec![
            ("name", self.name.clone()),
            (
                "status",
                self.of_parts(|run| {
                    format!(
                        "{}\n{}",
                        run.status.name(),
                        run.reason.as_deref().unwrap_or_default()
                    )
                }),
            ),
            (
                "shards",
                self.of_parts(|run| {
                    run.share
                        .iter()
                        .map(|share| {
                            format!("{} of {}", count(share.cases.len(), "case"), share.shard)
                        })
                        .collect()
                }),
            ),
            ("backend", run.backend.to_string()),
            (
                "device",
                self.of_parts(|run| {
                    run.device
                        .iter()
                        .map(|it| format!("{} ({})", it.name, it.architecture))
                        .collect()
                }),
            ),
            ("collector", self.of_parts(|run| run.collector.clone())),
            ("seed", run.seed.to_string()),
            ("nonce", run.nonce.clone()),
            ("definition", self.definition.clone()),
            ("cases", self.cases.join("\n")),
            ("fills", self.fills.join(", ")),
        ];
        rows.extend(
            self.arms
                .iter()
                .map(|(role, arm)| (role.name(), self.describe(*role, arm))),
        );
        rows.extend(
            self.audit
                .iter()
                .map(|audit| ("not claimed", audit.not_claimed.join("\n"))),
        );
        let bytes = self
            .files
            .iter()
            .map(|file| file.size)
            .fold(0, u64::saturating_add);
        rows.push((
            "files",
            format!(
                "{}, {} bytes unpacked",
                count(self.files.len(), "file"),
                grouped(bytes)
            ),
        ));
        rows.extend([
            ("withheld", self.withheld.join("\n")),
            ("faults", self.faults.join("\n")),
        ]);
        rows.into_iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(label, text)| (label.into(), text))
            .collect()
    }

    fn describe(&self, role: Role, arm: &Arm) -> String {
        let kernels = arm
            .launch
            .iter()
            .map(|launch| launch.kernel.as_str())
            .collect::<Vec<_>>()
            .join(", ");
        let compiler = self.of_parts(|run| {
            let compiler = run
                .builds
                .get(&role)
                .and_then(|build| build.compiler.as_ref());
            compiler
                .map(|compiler| format!("{compiler} {}", compiler.options.join(" ")))
                .unwrap_or_default()
        });
        format!("{}: {kernels}\n{compiler}", arm.source)
    }

    /// Said once if all parts agree, and otherwise for each.
    fn of_parts(&self, text: impl Fn(&Collection) -> String) -> String {
        if self.parts.iter().all(|run| text(run) == text(&self.run)) {
            return text(&self.run);
        }
        (1..)
            .zip(&self.parts)
            .map(|(number, run)| format!("part {number}: {}\n", text(run).trim()))
            .collect()
    }
}
