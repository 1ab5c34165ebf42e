//! The timings of a report as tables: a row for each case, the counters of each arm, its spread, and the time of each
//! operation.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Check, Report};
use crate::wording::{duration, factor, grouped, percent, significant};

pub type Table = Vec<Vec<String>>;

/// The timed cases. Their `timing.regression` checks carry the figures.
pub fn timed(checks: &[Check]) -> impl Iterator<Item = &Check> {
    checks.iter().filter(|check| check.id == "timing.regression" && check.number("candidate_median_ns").is_some())
}

/// The timed case with the least speed-up, and how many have one.
pub fn worst_case(checks: &[Check]) -> Option<(&Check, usize)> {
    let compared = || timed(checks).filter_map(|check| Some((check.number("speedup")?, check)));
    Some((compared().min_by(|a, b| a.0.total_cmp(&b.0))?.1, compared().count()))
}

/// The report without the timings of all but its `most` slowest cases, and how many it has lost.
pub fn with_worst_cases(report: &Report, most: usize) -> (Report, usize) {
    let mut cases: Vec<&Check> = timed(&report.checks).collect();
    let speedup = |check: &Check| check.number("speedup").unwrap_or(f64::INFINITY);
    cases.sort_by(|a, b| speedup(a).total_cmp(&speedup(b)));
    let lost: BTreeSet<&String> = cases.iter().skip(most).map(|check| &check.subject).collect();
    let mut report = report.clone();
    report.checks.retain(|check| check.id != "timing.regression" || !lost.contains(&check.subject));
    (report, lost.len())
}

/// Each has a header row. Columns with no figure are left out, and so are tables with no row.
pub fn timing_tables(report: &Report) -> Vec<Table> {
    let worst = worst_case(&report.checks).filter(|&(_, of)| of > 1).map(|(worst, _)| &worst.subject);
    let cases = timed(&report.checks).map(|check| {
        vec![
            check.subject.clone(),
            cell(check, "baseline_median_ns", duration),
            cell(check, "candidate_median_ns", duration),
            cell(check, "speedup", factor),
            cell(check, "speedup_ci", factor),
            cell(check, "cliffs_delta", |delta| format!("{delta:.2}")),
            cell(check, "p_value", |p| significant(p, 2)),
            if worst == Some(&check.subject) { "<- worst".into() } else { String::new() },
        ]
    });
    let arms = timed(&report.checks).flat_map(|check| ["baseline", "candidate"].map(|side| (check, side)));
    let arms = arms.filter(|(check, side)| check.number(&format!("{side}_n")).is_some()).map(|(check, side)| {
        let cell = |name: &str, show: fn(f64) -> String| cell(check, &format!("{side}_{name}"), show);
        vec![
            check.subject.clone(),
            side.into(),
            cell("n", |n| n.to_string()),
            cell("p50_ns", duration),
            cell("ci_ns", duration),
            cell("p95_ns", duration),
            cell("p99_ns", duration),
            cell("cv", percent),
            cell("gflops", |rate| significant(rate, 3)),
            cell("gb_per_s", |rate| significant(rate, 3)),
        ]
    });
    let cases = table(&["case", "baseline", "candidate", "speed-up", "interval", "delta", "p", ""], cases.collect());
    let arms =
        table(&["case", "arm", "n", "p50", "95% interval", "p95", "p99", "CV", "GFLOP/s", "GB/s"], arms.collect());
    cases
        .into_iter()
        .chain(counters(&report.checks))
        .chain(arms)
        .chain(operations(&report.checks))
        .chain(trials(&report.checks))
        .collect()
}

/// Of each arm's longest launch.
fn counters(checks: &[Check]) -> Option<Table> {
    let mut rows = Table::new();
    for check in checks.iter().filter(|check| check.id == "advice.replay" && !check.values.is_empty()) {
        let arms = ["baseline", "candidate"].map(|arm| check.values.get(arm).map_or(&Value::Null, |it| &it["longest"]));
        let mut heading = Some([check.subject.clone(), cell(check, "speedup", factor)]);
        let mut row = |name: &str, show: &dyn Fn(&Value) -> Option<String>| {
            let [case, speedup] = heading.take().unwrap_or_default();
            let [before, after] = arms.map(|arm| show(arm).unwrap_or_default());
            rows.push(vec![case, name.into(), before, after, speedup]);
        };
        // A library's kernel can have a name of several lines.
        row("longest kernel", &|arm| Some(format!("{:.36}", arm["kernel"].as_str()?)));
        row("time under ncu", &|arm| arm["duration_ns"].as_f64().map(duration));
        row("bottleneck", &|arm| arm["advice"]["bottleneck"].as_str().map(String::from));
        let metrics = arms.iter().filter_map(|arm| arm["metrics"].as_object()).flat_map(|metrics| metrics.keys());
        for metric in metrics.collect::<BTreeSet<_>>() {
            let show = |value| if metric == "ipc" { significant(value, 3) } else { percent(value) };
            row(metric, &|arm| arm["metrics"][metric].as_f64().map(show));
        }
    }
    table(&["case", "counter", "baseline", "candidate", "speed-up"], rows)
}

fn operations(checks: &[Check]) -> Option<Table> {
    let profiles = checks.iter().filter(|check| check.id == "profile.record");
    let profiles = profiles.filter_map(|check| Some((&check.subject, check.values.get("operations")?.as_array()?)));
    let rows = profiles.flat_map(|(case, operations)| {
        operations.iter().map(move |operation| {
            let figure = |name: &str, show: fn(f64) -> String| operation[name].as_f64().map(show).unwrap_or_default();
            vec![
                case.clone(),
                operation["name"].as_str().unwrap_or_default().into(),
                operation["count"].as_u64().map(grouped).unwrap_or_default(),
                figure("total_ns", duration),
                figure("mean_ns", duration),
                figure("share", percent),
            ]
        })
    });
    table(&["case", "operation", "calls", "total", "mean", "of wall time"], rows.collect())
}

/// The fastest of what `tune` tried.
fn trials(checks: &[Check]) -> Option<Table> {
    const MOST: usize = 10;
    let trials = checks.iter().find(|check| check.id == "tune.search")?.values.get("trials")?.as_array()?;
    let mut trials: Vec<(usize, &Value)> = trials.iter().enumerate().collect();
    let speedup = |trial: &Value| trial["speedup"].as_f64().unwrap_or_default();
    trials.sort_by(|a, b| speedup(b.1).total_cmp(&speedup(a.1)));
    let rows = trials.into_iter().take(MOST).map(|(place, trial)| {
        let text = |name: &str| trial[name].as_str().unwrap_or_default().into();
        let mark = |name: &str, word: &str| if trial[name] == true { word.into() } else { String::new() };
        vec![
            (place + 1).to_string(),
            text("label"),
            text("result"),
            mark("advised", "advised"),
            mark("won", "<- winner"),
        ]
    });
    table(&["trial", "changes", "in the search", "", ""], rows.collect())
}

/// A number, or both ends of an interval.
fn cell(check: &Check, name: &str, show: fn(f64) -> String) -> String {
    match check.values.get(name) {
        Some(Value::Array(ends)) => ends.iter().filter_map(Value::as_f64).map(show).collect::<Vec<_>>().join(" to "),
        value => value.and_then(Value::as_f64).map(show).unwrap_or_default(),
    }
}

fn table(header: &[&str], rows: Table) -> Option<Table> {
    let used: Vec<usize> = (0..header.len()).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
    let header = used.iter().map(|&column| header[column].into()).collect();
    let rows = rows.iter().map(|row| used.iter().map(|&column| row[column].clone()).collect());
    (!used.is_empty()).then(|| [header].into_iter().chain(rows).collect())
}
