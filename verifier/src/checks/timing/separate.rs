//! The rules for times that were taken in separate runs.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use super::conditions::{drift, noise, resolution, thermal};
use super::pairing::on_different_devices;
use super::sample::{Contrast, Sample, apart};
use super::{limit, stated};
use crate::formats::Series;
use crate::policy::TimingLimits;
use crate::wording::{count, duration, factor, list, percent, significant};
use crate::{Assurance, Check, Outcome};

const REGRESSION: &str = "timing.regression";

/// A series with its statistics worked out.
pub struct Measured<'a> {
    side: &'static str,
    series: &'a Series,
    sample: Result<Sample, String>,
}

/// Where a side's times lie, whether its samples or its file says so.
struct Estimate {
    centre: f64,
    /// Otherwise the centre is a median.
    is_mean: bool,
    interval: [f64; 2],
}

impl<'a> Measured<'a> {
    pub fn new(side: &'static str, series: &'a Series) -> Self {
        Self { side, series, sample: Sample::new(series.ns.clone()) }
    }

    /// The checks of the series on its own, under a subject that tells the sides apart.
    pub fn soundness(&self, subject: &str) -> Option<Check> {
        let check = match &self.sample {
            Err(cause) if !self.series.ns.is_empty() => Check::new("timing.samples", Assurance::Consistent)
                .fail(format!("The times cannot be used: {cause}."), "Check the timer, and measure again."),
            sample => stated::check(&self.series.stated, sample.as_ref().ok())?,
        };
        let check = match self.series.lack.as_ref().filter(|_| check.outcome == Outcome::NotChecked) {
            Some(lack) => check.not_checked(&lack.cause, lack.fix),
            None => check,
        };
        Some(check.subject(subject))
    }

    /// The error is a clause that says why the series cannot be judged.
    fn estimate(&self, limits: &TimingLimits) -> Result<Estimate, String> {
        let (side, stated, least) = (self.side, &self.series.stated, limits.min_samples.get());
        let taken = self.sample.as_ref().map_or(stated.count, |sample| Some(sample.count() as u64));
        if let Some(n) = taken.filter(|&n| n < least.into()) {
            return Err(format!("the {side} has {}, and at least {least} are needed", count(n, "sample")));
        }
        let noise = stated.cv.map(|cv| cv.value).or(stated.deviation.zip(stated.mean).map(|(a, b)| a.value / b.value));
        match (&self.sample, stated.median.zip(stated.interval), stated.mean.zip(noise)) {
            (Ok(sample), ..) => {
                // Rounding can move every sample the same way, which no number of them would show.
                let ([low, high], reach) = (sample.interval(), self.series.step_ns / 2.0);
                Ok(Estimate { centre: sample.median(), is_mean: false, interval: [low - reach, high + reach] })
            }
            (Err(cause), ..) if !self.series.ns.is_empty() => Err(format!("in the {side}, {cause}")),
            (_, Some((median, ends)), _) => {
                Ok(Estimate { centre: median.value, is_mean: false, interval: ends.map(|end| end.value) })
            }
            (_, _, Some((mean, noise))) => Ok(Estimate {
                centre: mean.value,
                is_mean: true,
                interval: [1.0 - noise, 1.0 + noise].map(|by| by * mean.value),
            }),
            _ => Err(format!("the {side} has no samples, no median with an interval, and no mean with a spread")),
        }
    }

    fn describe(&self, check: Check, estimate: &Estimate) -> Check {
        let side = self.side;
        let mut check = match &self.sample {
            Ok(sample) => sample.describe(check, side),
            Err(_) => check.value(&format!("{side}_median_ns"), estimate.centre),
        };
        if estimate.is_mean {
            check = check.value(&format!("{side}_mean_ns"), estimate.centre);
        }
        check = check.value(&format!("{side}_ci_ns"), estimate.interval);
        self.series.work.describe(check, side, estimate.centre)
    }
}

/// What can be said of one run with no other beside it.
pub fn alone(series: &Series, limits: &TimingLimits) -> Vec<Check> {
    let run = Measured::new("run", series);
    let check = Check::new("timing.samples", Assurance::Consistent);
    let mut checks = match (run.estimate(limits), &run.sample) {
        (Ok(estimate), Ok(sample)) => {
            let (n, [low, high]) = (count(sample.count(), "sample"), estimate.interval.map(duration));
            let seen = format!("The median of {n} is {} (95% interval {low} to {high}).", duration(estimate.centre));
            [vec![run.describe(check, &estimate).pass(seen)], conditions(&[&run], limits)].concat()
        }
        (Ok(_), Err(_)) => vec![check.not_checked("The file holds no samples.", "It can be a baseline for `compare`.")],
        (Err(cause), _) => vec![check.not_checked(format!("Nothing can be judged: {cause}."), "Record more samples.")],
    };
    checks.extend(run.soundness(""));
    checks.into_iter().map(|check| check.subject(series.label())).collect()
}

/// The policy's absolute limits, for each device that the run names.
pub fn latency_limits(run: &[Series], limits: &TimingLimits) -> Vec<Check> {
    if limits.limits.is_empty() {
        return Vec::new();
    }
    let mut medians: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for series in run {
        let estimate = Measured::new("run", series).estimate(limits).ok();
        medians.entry(series.device.as_deref()).or_default().extend(estimate.map(|it| (series.sizes(), it.centre)));
    }
    let assurance = if run.iter().any(|it| it.ns.is_empty()) { Assurance::Reported } else { Assurance::Consistent };
    medians.iter().flat_map(|(device, medians)| limit::checks(*device, medians, &limits.limits, assurance)).collect()
}

/// A series that could not be set against another. `cause` is a clause.
pub fn uncompared(cause: &str, fix: &str) -> Check {
    Check::new(REGRESSION, Assurance::Reported).not_checked(format!("Not compared: {cause}."), fix)
}

/// Every check of two series that measure the same thing. `timing.regression` comes first.
pub fn pair(baseline: &Measured, candidate: &Measured, claim: Option<f64>, limits: &TimingLimits) -> Vec<Check> {
    let estimates = if on_different_devices(baseline.series, candidate.series) {
        let [old, new] = [baseline, candidate].map(|side| side.series.device.as_deref().unwrap_or_default());
        let cause = format!("the baseline ran on {old} and the candidate on {new}");
        Err(uncompared(&cause, "Measure both on the same model of device.").required())
    } else {
        let both = baseline.estimate(limits).and_then(|old| Ok((old, candidate.estimate(limits)?)));
        both.map_err(|cause| uncompared(&cause, "Measure again, and store every sample."))
    };
    let samples = baseline.sample.as_ref().ok().zip(candidate.sample.as_ref().ok()).filter(|_| estimates.is_ok());
    let are_apart = estimates.as_ref().is_ok_and(|(old, new)| apart(old.interval, new.interval));
    let contrast = samples.map(|(old, new)| Contrast { apart: are_apart, ..Contrast::new(old, new) });
    let (regression, conditions) = match estimates {
        Ok((old, new)) => {
            let check = candidate.describe(baseline.describe(regression(&old, &new, contrast, limits), &old), &new);
            (check, conditions(&[baseline, candidate], limits))
        }
        Err(check) => (check, Vec::new()),
    };
    [regression].into_iter().chain(claim.map(|claim| claimed(claim, contrast, limits))).chain(conditions).collect()
}

fn regression(old: &Estimate, new: &Estimate, contrast: Option<Contrast>, limits: &TimingLimits) -> Check {
    let check = match contrast {
        Some(contrast) => contrast.describe(Check::new(REGRESSION, Assurance::Consistent)),
        None => Check::new(REGRESSION, Assurance::Reported).value("speedup", old.centre / new.centre),
    };
    let (seen, allowed) = (format!("The candidate {}", change(old.centre, new.centre)), *limits.max_slowdown);
    let undecided = "Take more samples, or interleave both arms with `kassay collect`.";
    let centres = match (old.is_mean, new.is_mean) {
        (false, false) => "the medians",
        (true, true) => "the means",
        (true, false) => "its median and the baseline's mean",
        (false, true) => "its mean and the baseline's median",
    };
    if !apart(old.interval, new.interval) {
        check.warn(format!("{seen}, but the intervals of {centres} overlap."), undecided)
    } else if (new.centre - old.centre) / old.centre > allowed {
        check.fail(
            format!("{seen}, and the intervals of {centres} are apart (limit {}).", percent(allowed)),
            "Look for the change that slowed it. `kassay collect` interleaves both arms, which rules out drift.",
        )
    } else if let Some(weak) = contrast.filter(|contrast| contrast.delta.abs() < *limits.min_delta) {
        let (delta, least) = (significant(weak.delta, 3), *limits.min_delta);
        check.warn(format!("{seen}, but Cliff's delta is only {delta} (under {least} in size)."), undecided)
    } else {
        check.pass(format!("{seen}."))
    }
}

/// Goes on from "the candidate".
pub fn change(old_ns: f64, new_ns: f64) -> String {
    let times = format!("{} against {}", duration(new_ns), duration(old_ns));
    match new_ns.total_cmp(&old_ns) {
        Ordering::Less => format!("is {} as fast ({times})", factor(old_ns / new_ns)),
        Ordering::Equal => format!("takes the same time ({})", duration(new_ns)),
        Ordering::Greater => format!("takes {} longer ({times})", percent(new_ns / old_ns - 1.0)),
    }
}

fn claimed(claim: f64, contrast: Option<Contrast>, limits: &TimingLimits) -> Check {
    let check = |assurance| Check::new("timing.claim", assurance).required().value("claim", claim);
    let Some(contrast) = contrast else {
        return check(Assurance::Reported).not_checked(
            format!("A claim takes at least {} samples from each run, on one model of device.", limits.min_samples),
            "Measure both again, and store every sample.",
        );
    };
    let check = contrast.describe(check(Assurance::Consistent));
    match &contrast.shortfalls(claim, limits)[..] {
        [] => check.pass(format!("The speed-up of {} supports the claim of {claim}x.", factor(contrast.speedup))),
        unmet => check.fail(
            format!("The claim of {claim}x is not supported: {}.", list(unmet)),
            "Claim no more than was measured, or take more samples on a quieter device.",
        ),
    }
}

fn conditions(sides: &[&Measured], limits: &TimingLimits) -> Vec<Check> {
    let samples: Vec<_> = sides.iter().filter_map(|it| Some((it.side, it.sample.as_ref().ok()?))).collect();
    let hottest = sides.iter().filter_map(|it| it.series.hottest_c).reduce(f64::max);
    let throttled = sides.iter().filter_map(|it| it.series.throttled.clone()).reduce(|a, b| [a, b].concat());
    let rounding =
        sides.iter().filter_map(|it| resolution(it.side, it.series.step_ns, it.sample.as_ref().ok()?, limits));
    let mut checks = vec![noise(&samples, limits), drift(&samples, limits), thermal(hottest, throttled, limits)];
    checks.extend(rounding.max_by_key(|check| check.outcome));
    checks
}
