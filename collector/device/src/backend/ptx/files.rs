//! Takes this machine's folders out of the names of the source files in PTX.

use std::path::{Component, Path, PathBuf};

/// A file in `root` gets its path from there. Any other goes into a hidden folder, which tells the
/// machine that it is a library's.
pub fn with_relative_files(ptx: &str, root: &Path) -> String {
    let roots = [
        root.canonicalize().unwrap_or_default(),
        root.into(),
        "/proc/self/cwd".into(),
    ];
    let rename = |path: &Path| {
        let own = roots
            .iter()
            .filter(|root| root.is_absolute())
            .find_map(|root| path.strip_prefix(root).ok());
        let mut tidy = PathBuf::new();
        for part in own.or(path.is_relative().then_some(path))?.components() {
            match part {
                Component::ParentDir => tidy.pop().then_some(())?,
                Component::CurDir => {}
                name => tidy.push(name),
            }
        }
        Some(tidy)
    };
    let line = |line: &str| match line.split('"').collect::<Vec<_>>()[..] {
        [directive, path, ..] if directive.trim_start().starts_with(".file") => {
            let foreign =
                || Path::new(".system").join(Path::new(path).file_name().unwrap_or_default());
            format!(
                "{directive}\"{}\"\n",
                rename(path.as_ref()).unwrap_or_else(foreign).display()
            )
        }
        _ => line.into(),
    };
    ptx.split_inclusive('\n').map(line).collect()
}
