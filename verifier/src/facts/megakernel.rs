//! A bundle's timed cases as the samples of the megakernel gate.

use kassay_bundle::Architecture;
use kassay_bundle::spec::{Megakernel, Role};
use kassay_formats::megakernel::{Pollution, Sample};

use super::BundleFacts;

/// One for each timed case, or in words why the bundle's times cannot be used.
pub fn samples(facts: &BundleFacts, stated: &Megakernel) -> Result<Vec<Sample>, String> {
    let (contents, spec) = (facts.contents, facts.contents.spec());
    if contents.backend().is_emulated() {
        return Err("An emulated run is never timed: collect on a GPU.".into());
    }
    if let Some(cause) = facts.void() {
        return Err(format!("The times mean nothing, since {cause}."));
    }
    let samples = facts.timed().map(|(index, times)| {
        let case = &spec.cases[index];
        let subject = spec.label(case);
        let medians = times.and_then(|times| Some((times.baseline_ns?, times.candidate_ns)));
        let costs = contents
            .cases
            .get(&index)
            .and_then(|case| case.timing.as_ref()?.costs.get(&Role::Candidate));
        let (Some((host_ns, resident_ns)), Some(costs)) = (medians, costs) else {
            return Err(format!(
                "The bundle has no timings that can be used for {subject}."
            ));
        };
        let device = contents
            .device_of(index)
            .ok_or("The bundle names no device.")?;
        Ok(Sample {
            subject,
            backend: contents.backend().to_string(),
            // The collector takes the first device that it is shown.
            ordinal: 0,
            memory_bytes: device.memory_bytes,
            capability: Architecture::sm_version(&device.architecture)
                .map_or([0, 0], |sm| [sm / 10, sm % 10]),
            scale: stated
                .scale(spec, case)
                .map_err(|error| error.to_string())?,
            host_ns,
            resident_ns,
            setup_ns: costs.setup_ns as f64,
            pollution: costs.calls.map(|calls| Pollution {
                uploads: calls.uploads,
                allocations: calls.allocations,
                syncs: calls.syncs,
                // A source arm has no other way to run than its launches.
                fallback_dispatches: 0,
            }),
        })
    });
    samples.collect()
}
