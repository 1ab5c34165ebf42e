//! Bounds a spec's text where every case, launch or check repeats it.

use kassay_base::limits;
use kassay_base::wording::grouped;

use super::{Arm, Call, Launch, Spec, SpecError};

/// What an item of a list counts for besides its text, since an empty one is work too.
const ITEM_BYTES: usize = 8;

pub fn check(spec: &Spec) -> Result<(), SpecError> {
    let past = |limit: String| SpecError::new(format!("this is past the limit of {limit}"));
    let mut names = spec
        .sizes
        .iter()
        .chain(&spec.reals)
        .chain(spec.fills.keys())
        .chain(spec.added_fills.iter().map(|added| &added.variation.input))
        .chain([&spec.name]);
    if let Some(name) = names.find(|name| name.len() > limits::NAME_BYTES) {
        return Err(SpecError::new(format!(
            "`{name:.40}` is past the limit of {} bytes in a name",
            limits::NAME_BYTES
        )));
    }
    if bytes(spec.sizes.iter().chain(&spec.reals)) > limits::SIZE_NAMES_BYTES {
        return Err(past(format!(
            "{} KiB in the names of sizes",
            limits::SIZE_NAMES_BYTES >> 10
        ))
        .within("cases"));
    }
    for (role, arm) in &spec.arms {
        if arm
            .call
            .iter()
            .flat_map(Call::texts)
            .any(|text| text.len() > Call::MOST_BYTES)
        {
            return Err(past(format!("{} KiB in a call", Call::MOST_BYTES >> 10))
                .within("call")
                .within(role.name()));
        }
        let defines = bytes(arm.defines.keys());
        if let Some(position) = arm
            .launch
            .iter()
            .position(|launch| launch_bytes(launch) + defines > limits::LAUNCH_BYTES)
        {
            let limit = format!(
                "{} KiB in a launch and the names of its defines",
                limits::LAUNCH_BYTES >> 10
            );
            return Err(past(limit)
                .within(position)
                .within("launch")
                .within(role.name()));
        }
    }
    let fills = spec
        .fills
        .values()
        .map(|fill| bytes(fill.inputs.values()))
        .sum::<usize>();
    if fills > limits::FILL_BYTES {
        return Err(past(format!("{} MiB in all fills", limits::FILL_BYTES >> 20)).within("fills"));
    }
    let readings = (1 + spec.fills.len() + spec.arms.len()) as u64;
    let scale = spec
        .megakernel
        .iter()
        .flat_map(|it| [&it.nodes, &it.edges, &it.repetitions]);
    let extent = spec
        .profile
        .iter()
        .flat_map(|it| it.layers.iter().chain([&it.tokens]));
    let read_once =
        fills + spec.arms.values().map(arm_bytes).sum::<usize>() + bytes(scale.chain(extent));
    let in_a_case = readings * spec.definition.len() as u64 + read_once as u64;
    if in_a_case.saturating_mul(spec.cases.len() as u64) > limits::SPEC_BYTES_IN_ALL {
        let limit = grouped(limits::SPEC_BYTES_IN_ALL);
        return Err(past(format!(
            "{limit} bytes of text to set up in all cases: split the spec"
        ))
        .within("cases"));
    }
    Ok(())
}

fn bytes<'a>(texts: impl IntoIterator<Item = &'a String>) -> usize {
    texts.into_iter().map(|text| text.len() + ITEM_BYTES).sum()
}

pub fn launch_bytes(launch: &Launch) -> usize {
    let lists = [
        &launch.grid,
        &launch.block,
        &launch.args,
        &launch.r#for,
        &launch.then,
    ]
    .into_iter()
    .flatten();
    bytes(
        lists
            .chain([&launch.kernel, &launch.shared])
            .chain(&launch.operation),
    )
}

pub fn arm_bytes(arm: &Arm) -> usize {
    let tables = arm
        .defines
        .iter()
        .chain(&arm.scratch)
        .flat_map(|(name, text)| [name, text]);
    bytes(tables.chain(&arm.zeroed)) + arm.launch.iter().map(launch_bytes).sum::<usize>()
}
