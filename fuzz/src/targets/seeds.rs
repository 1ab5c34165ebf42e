//! Where the search starts: the manual's examples, the workloads, and the tests' own files.

use std::fs;
use std::path::{Path, PathBuf};

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub fn read(path: &str) -> Vec<u8> {
    fs::read(repository(path)).unwrap()
}

/// Every file under `folder` whose name has this ending, by its path and in order.
pub fn files(folder: &str, ending: &str) -> Vec<(String, Vec<u8>)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(repository(folder))
        .unwrap()
        .map(Result::unwrap)
    {
        let path = format!("{folder}/{}", entry.file_name().display());
        if entry.path().is_dir() {
            found.extend(files(&path, ending));
        } else if path.ends_with(ending) {
            found.push((path.clone(), read(&path)));
        }
    }
    found.sort();
    found
}

fn contents(folder: &str, ending: &str) -> Vec<Vec<u8>> {
    files(folder, ending)
        .into_iter()
        .map(|(_, content)| content)
        .collect()
}

/// What stands between each `start` and the next `end`.
fn between(texts: Vec<Vec<u8>>, start: &str, end: &str) -> Vec<Vec<u8>> {
    let texts = texts.iter().filter_map(|text| str::from_utf8(text).ok());
    texts
        .flat_map(|text| text.split(start).skip(1))
        .filter_map(|rest| Some(rest.split_once(end)?.0.into()))
        .collect()
}

fn examples(language: &str) -> Vec<Vec<u8>> {
    between(contents("docs", ".md"), &format!("```{language}\n"), "```")
}

pub fn toml() -> Vec<Vec<u8>> {
    [
        examples("toml"),
        contents("collector/workloads", ".toml"),
        contents("tests/released", ".toml"),
    ]
    .concat()
}

pub fn archives() -> Vec<Vec<u8>> {
    contents("tests/released", ".zip")
}

pub fn code_objects() -> Vec<Vec<u8>> {
    let bundles = archives()
        .into_iter()
        .flat_map(|zip| kassay_bundle::unpack(&zip).unwrap().files);
    let built = bundles.filter_map(|(path, content)| path.starts_with("code/").then_some(content));
    built
        .chain(contents("verifier/src/code_object/fixtures", ""))
        .collect()
}

/// What `nvcc -ptx` made of some kernels in `tests/barriers`.
pub fn ptx() -> Vec<Vec<u8>> {
    contents("fuzz/ptx", ".ptx")
}

pub fn definitions() -> Vec<Vec<u8>> {
    [
        examples("kassay"),
        between(toml(), "definition = '''", "'''"),
    ]
    .concat()
}

pub fn outside_files() -> Vec<Vec<u8>> {
    [
        contents("tests/samples", ""),
        examples("json"),
        examples("csv"),
    ]
    .concat()
}

pub fn policies() -> Vec<Vec<u8>> {
    let policies = toml()
        .into_iter()
        .filter(|text| kassay_verifier::policy::Policy::read(text).is_ok());
    policies
        .chain(contents("tests/samples/signing", ""))
        .collect()
}
