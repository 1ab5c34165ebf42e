//! Keeps a stranger's arm from steering the compiler out of the folder that it is built in, and
//! from running code that its sources do not show.

use anyhow::{Error, Result, bail, ensure};
use kassay_bundle::spec::{Arm, ArmKind, Call, LibraryForm};
use kassay_bundle::{Files, paths};
use kassay_device::backend;

use super::{includes, options};
use crate::spec::{call, kernel_name};

const BY_HAND: &str = "To run it anyway, unzip the bundle, read it, and collect a spec of your own";

/// `files` are the arm's own.
pub fn arm(arm: &Arm, files: &Files) -> Result<()> {
    for path in arm
        .include
        .iter()
        .filter(|folder| *folder != ".")
        .chain([&arm.source])
    {
        ensure!(
            is_inert_path(path),
            "the path {path:?} is not a plain one inside the bundle. {BY_HAND}"
        );
    }
    ensure!(
        files.contains_key(&arm.source),
        "its source {:?} is not in the bundle",
        arm.source
    );
    // nvcc starts its steps through a shell, and cuts a define into several at each comma. It gets
    // any source that turns out to have host code.
    let uses_nvcc = arm.kind == ArmKind::Source
        || arm.call.is_some()
        || LibraryForm::of(&arm.source) == Ok(LibraryForm::Cuda);
    let is_active = |c: char| c.is_control() || (uses_nvcc && "$`\"'\\@;&|".contains(c));
    for (name, value) in &arm.defines {
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        let is_inert = is_name && !name.contains(is_active) && !value.contains(is_active);
        ensure!(
            is_inert,
            "the define {name:?} = {value:?} could be taken for more than a macro. {BY_HAND}"
        );
    }
    if let Some(option) = options::first_unknown(&arm.options) {
        bail!("the compiler option {option:?} is not known to be harmless. {BY_HAND}");
    }
    arm.call
        .iter()
        .flat_map(Call::texts)
        .try_for_each(|text| call::check(text))
        .map_err(Error::msg)?;
    for launch in &arm.launch {
        kernel_name::check(&launch.kernel, &arm.source).map_err(Error::msg)?;
    }
    let is_compiled = match arm.kind {
        ArmKind::Library => LibraryForm::of(&arm.source) != Ok(LibraryForm::Ready),
        ArmKind::Source | ArmKind::Callable => !backend::is_gpu_code(&arm.source),
    };
    for name in files.keys().filter(|_| is_compiled) {
        // GCC would take it in place of the header that the reviewer reads.
        let is_precompiled = name.split('/').any(|part| part.ends_with(".gch"));
        ensure!(
            !is_precompiled,
            "{name} is a precompiled header, which cannot be read. {BY_HAND}"
        );
        if let Some(line) = includes::first_escape(name, files, &arm.include) {
            bail!("{line:?} in {name} may name a file outside the bundle. {BY_HAND}");
        }
    }
    Ok(())
}

/// Compilers take a name that starts with `-` for an option, and one that starts with `@` for a
/// file of options.
fn is_inert_path(path: &str) -> bool {
    paths::is_plain(path)
        && path
            .chars()
            .all(|c| c.is_alphanumeric() || "/._+- ".contains(c))
        && !path.split('/').any(|part| part.starts_with(['-', ' ']))
}
