//! Takes each barrier and wait in turn out of the right kernels in `tests/barriers`.

use std::fs;

use kassay_report::Outcome::{Fail, Pass};

use crate::support::{Project, repository};

const WAITS: [&str; 8] = [
    "__syncthreads(",
    "__syncwarp(",
    "__threadfence(",
    "grid.sync(",
    "wait_for(barrier",
    "bar.sync",
    "cp.async.wait",
    "wgmma.wait",
];

fn each_removal_is_reported(name: &str) {
    let read =
        |kind| fs::read_to_string(repository(&format!("tests/barriers/{name}.{kind}"))).unwrap();
    let (source, file) = (read("cu"), format!("{name}.cu"));
    let project = Project::empty()
        .with("spec.toml", read("toml"))
        .with(&file, &source);
    let is_clean = || {
        let judged = project.collect("--backend ptx");
        for id in [
            "output.values",
            "memory.bounds",
            "memory.uninitialized",
            "memory.races",
        ] {
            judged.exits(0).has(id, Pass, "");
        }
    };
    is_clean();

    let lines: Vec<&str> = source.lines().collect();
    let waits = Vec::from_iter(
        (0..lines.len()).filter(|&at| WAITS.iter().any(|wait| lines[at].contains(wait))),
    );
    assert!(!waits.is_empty());
    for at in waits {
        println!("without line {}", at + 1);
        project.write(
            &file,
            [&lines[..at], &[""], &lines[at + 1..]].concat().join("\n"),
        );
        if lines[at].contains("// Harmless") {
            is_clean();
        } else if lines[at].contains("bar.sync") {
            project
                .collect("--backend ptx")
                .fails("run.status", &format!("{file}:"));
        } else {
            project.collect("--backend ptx").exits(1).has(
                "memory.races",
                Fail,
                &format!("{file}:"),
            );
        }
    }
}

macro_rules! kernels {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            each_removal_is_reported(&stringify!($name).replace('_', "-"));
        }
    )*};
}

kernels!(
    cub, grid, histogram, last_block, pipeline, producer, scan, softmax, tma, transpose, tree, wmma
);
