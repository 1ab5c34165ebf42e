//! The parts of a baseline that a policy pins one by one, so that a mismatch can say what changed.

use std::collections::{BTreeMap, BTreeSet};

use kassay_base::Digest;
use kassay_bundle::spec::{Arm, ArmKind, Role};
use kassay_bundle::{Bundle, Contents, paths, source_fingerprint};

use super::slice;

/// Starts the name of a part that is a file.
const FILE: &str = "file ";

/// What a policy should pin of a bundle's baseline, by the name of each part. It is empty with no
/// baseline.
///
/// A file that the candidate has too is pinned by what the baseline uses of it, so that the
/// candidate can be edited.
pub fn baseline_parts(bundle: &Bundle, contents: &Contents) -> BTreeMap<String, Digest> {
    let shared: BTreeSet<Digest> = files(bundle, Role::Candidate)
        .map(|(_, digest)| digest)
        .collect();
    let mut parts = whole_parts(bundle, contents);
    for (name, used) in used_parts(bundle, contents) {
        parts
            .entry(name)
            .and_modify(|whole| *whole = if shared.contains(whole) { used } else { *whole });
    }
    parts
}

/// Each way in which the baseline is not the `pinned` one, as a clause.
pub fn changes(
    bundle: &Bundle,
    contents: &Contents,
    pinned: &BTreeMap<String, Digest>,
) -> Vec<String> {
    let whole = whole_parts(bundle, contents);
    let used = if whole == *pinned {
        BTreeMap::new()
    } else {
        used_parts(bundle, contents)
    };
    let changed = whole
        .iter()
        .filter_map(|(name, digest)| match pinned.get(name) {
            None => Some(format!("its {name} is new")),
            Some(pin) => (pin != digest && Some(pin) != used.get(name))
                .then(|| format!("its {name} changed")),
        });
    let gone = pinned
        .keys()
        .filter(|name| !whole.contains_key(*name))
        .map(|name| format!("it has no {name}"));
    changed.chain(gone).collect()
}

fn files(bundle: &Bundle, role: Role) -> impl Iterator<Item = (&str, Digest)> {
    let folder = paths::sources(role);
    bundle
        .entries
        .iter()
        .filter_map(move |entry| Some((entry.path.strip_prefix(&folder)?, Digest(entry.sha256))))
}

fn whole_parts(bundle: &Bundle, contents: &Contents) -> BTreeMap<String, Digest> {
    let Some(arm) = contents.spec().arms.get(&Role::Baseline) else {
        return BTreeMap::new();
    };
    let Arm {
        kind,
        source,
        include,
        defines,
        options,
        scratch,
        zeroed,
        launch,
        call,
        returns_outputs,
    } = arm.clone();
    let bare = Arm {
        kind,
        source: String::new(),
        include: Vec::new(),
        defines: BTreeMap::new(),
        options: Vec::new(),
        scratch: BTreeMap::new(),
        zeroed: Vec::new(),
        launch: Vec::new(),
        call: None,
        returns_outputs,
    };
    let settings = [
        (
            "paths",
            Arm {
                source,
                include,
                ..bare.clone()
            },
        ),
        (
            "defines",
            Arm {
                defines,
                ..bare.clone()
            },
        ),
        (
            "options",
            Arm {
                options,
                ..bare.clone()
            },
        ),
        (
            "buffers",
            Arm {
                scratch,
                zeroed,
                ..bare.clone()
            },
        ),
        (
            "launches",
            Arm {
                launch,
                call,
                ..bare
            },
        ),
    ];
    let settings = settings.map(|(name, only)| (name.to_owned(), source_fingerprint(&only, [])));
    settings
        .into_iter()
        .chain(
            files(bundle, Role::Baseline).map(|(name, digest)| (format!("{FILE}{name}"), digest)),
        )
        .collect()
}

/// It is empty where the source is withheld, or cannot be taken apart with certainty.
fn used_parts(bundle: &Bundle, contents: &Contents) -> BTreeMap<String, Digest> {
    let arm = contents
        .spec()
        .arms
        .get(&Role::Baseline)
        .filter(|arm| arm.kind == ArmKind::Source);
    let text = |name: &str| {
        str::from_utf8(bundle.files.get(&(paths::sources(Role::Baseline) + name))?).ok()
    };
    let texts: Option<BTreeMap<_, _>> = files(bundle, Role::Baseline)
        .map(|(name, _)| Some((name, text(name)?)))
        .collect();
    let used = arm
        .zip(texts)
        .and_then(|(arm, texts)| slice::used(arm, &texts));
    used.into_iter()
        .flatten()
        .map(|(name, digest)| (format!("{FILE}{name}"), digest))
        .collect()
}
