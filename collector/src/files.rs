//! Reading and writing files. A file is written whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use kassay_verifier::bundle::{Files, is_zip};
use kassay_verifier::limits;
use tempfile::{NamedTempFile, TempDir};

pub fn read(path: &Path) -> Result<Vec<u8>> {
    ensure!(
        !path.is_dir(),
        "{} is a folder: name a file, or zip the folder if it is an unpacked bundle",
        path.display()
    );
    let bytes = read_to_limit(path)?;
    let mebibytes = limits::FILE_BYTES >> 20;
    let fix = if is_zip(&bytes) { "For smaller bundles, split the spec" } else { "A PyTorch trace can be gzipped" };
    ensure!(bytes.len() as u64 <= limits::FILE_BYTES, "{} is past the limit of {mebibytes} MiB. {fix}", path.display());
    Ok(bytes)
}

/// Stops one byte past the limit.
fn read_to_limit(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with(None, path, bytes)
}

/// Gives a file new content. Its permissions, and any symbolic link to it, stay as they are.
pub fn rewrite(path: &Path, bytes: &[u8]) -> Result<()> {
    let file = path.canonicalize().with_context(|| format!("cannot write {}", path.display()))?;
    write_with(Some(file.metadata()?.permissions()), &file, bytes)
}

fn write_with(permissions: Option<Permissions>, path: &Path, bytes: &[u8]) -> Result<()> {
    let written = stand_in_for(path).and_then(|mut file| {
        permissions.map(|permissions| file.as_file().set_permissions(permissions)).transpose()?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|error| error.error)
    });
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Finds out before a long run that its result could not be saved.
pub fn check_writable(path: &Path) -> Result<()> {
    ensure!(!path.is_dir(), "{} is a folder: name the file to write", path.display());
    // Writing renames a new file over the old, which would take away even /dev/null.
    ensure!(path.is_file() || !path.exists(), "{} is a device or a pipe: name a file to write", path.display());
    stand_in_for(path).map(drop).with_context(|| format!("cannot write {}", path.display()))
}

/// The same, and gives what writing would replace. That is empty if there is no such file.
pub fn to_be_replaced(path: &Path) -> Result<Vec<u8>> {
    check_writable(path)?;
    if !path.exists() {
        return Ok(Vec::new());
    }
    // Its start is enough to tell what kind of file a larger one is.
    read_to_limit(path).with_context(|| format!("{} exists: give -o another name", path.display()))
}

fn stand_in_for(path: &Path) -> std::io::Result<NamedTempFile> {
    let folder = std::path::absolute(path)?.with_file_name("");
    fs::create_dir_all(&folder)?;
    // The user's umask narrows this, as for any new file.
    tempfile::Builder::new().prefix(".kassay-").permissions(Permissions::from_mode(0o666)).tempfile_in(folder)
}

pub fn temporary_folder() -> Result<TempDir> {
    tempfile::Builder::new().prefix("kassay-").tempdir().context("cannot make a temporary folder")
}

/// Writes `files` under `folder`, or nothing if that would replace a file with other content.
pub fn write_tree(folder: &Path, files: &Files) -> Result<()> {
    for (name, content) in files {
        if fs::read(folder.join(name)).is_ok_and(|existing| existing != *content) {
            bail!("{} exists and would be overwritten: name another folder", folder.join(name).display());
        }
    }
    files.iter().try_for_each(|(name, content)| write(&folder.join(name), content))
}
