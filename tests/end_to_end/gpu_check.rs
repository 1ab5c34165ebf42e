//! The GPU check's script, so that it does not first meet a mistake on a machine that is hard to
//! get.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::{Project, edited, repository};
use crate::{stand_in, workloads};

/// Laid out as `tests/gpu/pack` does it, but for the files that the project has already.
fn run(project: &Project, pattern: &str) -> (bool, String) {
    let own = fs::read_dir(repository("tests/gpu"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let others = [
        repository("collector/workloads"),
        repository("tests/barriers"),
        repository("tests/faults"),
        env!("CARGO_BIN_EXE_kassay").into(),
    ];
    for source in own.chain(others) {
        let link = project.path("").join(source.file_name().unwrap());
        if !link.exists() {
            symlink(&source, link).unwrap();
        }
    }
    let status = project
        .command("bash")
        .args(["run", "results", pattern])
        .output()
        .unwrap()
        .status;
    (status.success(), project.read("results/summary.txt"))
}

#[test]
fn it_judges_each_check_and_leaves_a_summary_beside_the_archive() {
    let project = Project::empty().with_environment(stand_in::environment());
    let (success, summary) = run(&project, "none|wrong_tail");
    assert!(
        project
            .shell("tar -tzf results/gpu-check.tar.gz")
            .stdout
            .contains("gpu-check/fault-none.zip")
    );
    assert!(
        success
            && summary.contains("2 passed, 0 failed")
            && summary.contains(stand_in::DEVICE_NAME),
        "{summary}"
    );
}

#[test]
fn its_results_are_a_few_files_under_16_mib_however_large_the_bundles() {
    // The bundle is the fourth argument. Random bytes do not compress.
    let program = r#"#!/bin/sh
        case $4 in itself-1.zip) head -c 17M /dev/urandom >$4 ;; itself-2.zip) truncate -s 200M $4 ;; esac"#;
    let project = Project::empty()
        .with("kassay", program)
        .with("results/gpu-check.tar.gz.3", "of an earlier run");
    assert_eq!(project.shell("chmod +x kassay").code, 0);
    let (success, summary) = run(&project, "itself-[12]");
    assert!(
        success && summary.contains("Left out of the archive for its size: itself-2.zip"),
        "{summary}"
    );
    let small = project.shell("cd results; ls | wc -l; find . -type f -size -16384k | sort");
    assert_eq!(
        small.stdout,
        "3\n./gpu-check.tar.gz.0\n./gpu-check.tar.gz.1\n./summary.txt\n"
    );
    assert_eq!(
        project
            .shell("cat results/gpu-check.tar.gz* | tar -xz")
            .code,
        0
    );
    assert_eq!(
        fs::metadata(project.path("gpu-check/itself-1.zip"))
            .unwrap()
            .len(),
        17 << 20
    );
}

#[test]
fn its_checks_of_wgmma_and_of_the_persisting_limit_pass() {
    let (success, summary) = run(
        &Project::empty().with_environment(stand_in::environment()),
        "wgmma|set-aside",
    );
    assert!(
        success && summary.contains("3 passed, 0 failed"),
        "{summary}"
    );
}

/// There is no cuBLAS here, so the product is timed alone.
#[test]
fn its_checks_of_real_sizes_pass_at_small_ones() {
    let spec = |name: &str| fs::read_to_string(repository("tests/gpu").join(name)).unwrap();
    let baseline =
        "[baseline]\nlibrary = \"product-cublas.cpp\"\noptions = [\"-lcublas\", \"-lcudart\"]";
    let project = Project::empty()
        .with(
            "product.toml",
            edited(&spec("product.toml"), &[("8192", "64"), (baseline, "")]),
        )
        .with(
            "copy.toml",
            edited(&spec("copy.toml"), &[("1073742827", "1027")]),
        );
    let (success, summary) = run(
        &project.with_environment(stand_in::environment()),
        "long-size",
    );
    assert!(
        success && summary.contains("3 passed, 0 failed") && summary.contains("GB/s"),
        "{summary}"
    );
}

#[test]
fn it_fails_with_no_gpu() {
    let (success, summary) = run(&Project::empty(), "none|wrong_tail");
    assert!(
        !success && summary.contains("0 passed, 2 failed"),
        "{summary}"
    );
}

#[test]
fn its_python_check_runs_with_the_wheel_unpacked() {
    let project = Project::empty();
    // Python imports this module as it starts, so the check ends before it needs Triton.
    let module = "import os\nprint('pass  timing.streams. Its Triton kernels are in', flush=True)\n\
         os._exit(0)";
    project.write("wheel/sitecustomize.py", module);
    assert_eq!(
        project
            .shell("python3 -m zipfile --create kassay-0.whl wheel/sitecustomize.py")
            .code,
        0
    );
    let (success, summary) = run(&project, "long-triton");
    assert!(
        success && summary.contains("1 passed, 0 failed"),
        "{summary}"
    );
}

#[test]
fn its_library_arms_run_as_nvcc_builds_them() {
    let small = |name: &str, edits| {
        edited(
            &fs::read_to_string(repository("tests/gpu").join(name)).unwrap(),
            edits,
        )
    };
    let project = Project::empty()
        .with(
            "streams.toml",
            small(
                "streams.toml",
                &[("R = 256", "R = 32"), ("C = 8192", "C = 64")],
            ),
        )
        .with(
            "cache.toml",
            small(
                "cache.toml",
                &[("R = 4096", "R = 16"), ("C = 1024", "C = 64")],
            ),
        )
        .with_environment(stand_in::environment());
    let (success, summary) = run(
        &project,
        "streams-(unordered|joined|synchronised|unjoined)|cache-",
    );
    assert!(
        success && summary.contains("6 passed, 0 failed"),
        "{summary}"
    );
}

#[test]
fn it_runs_a_kernel_on_the_machine_and_on_the_device() {
    let (success, summary) = run(
        &Project::empty().with_environment(stand_in::environment()),
        "machine-(pipeline|grid)",
    );
    assert!(
        success && summary.contains("4 passed, 0 failed"),
        "{summary}"
    );
}

/// Takes the place of NumPy, CuPy, PyTorch and Triton. It prints each launch, and has it take the
/// next of `TIMES_MS`.
const PACKAGES: &str = r#"
import os, sys
from unittest.mock import MagicMock

def load(path):
    assert open(path, "rb").read(4) == b"\x7fELF"
    return MagicMock(get_function=lambda symbol: lambda *launch, shared_mem: print(symbol, launch, shared_mem))

times = map(float, os.environ["TIMES_MS"].split())
fake = MagicMock(RawModule=load, asarray=str, int32=int, float32=float)
fake.do_bench = lambda launch, return_mode, **_: launch() or {"median": next(times)}[return_mode]
fake.random.default_rng().standard_normal = lambda shape: MagicMock(astype=lambda kind: f"normal {kind} {shape}")
fake.full = lambda shape, value: MagicMock(astype=lambda kind: f"{value} {kind} {shape}")
sys.modules.update(dict.fromkeys(["numpy", "cupy", "torch", "triton", "triton.testing"], fake))
"#;

fn do_bench(project: &Project, packages: &str, times_ms: &str) -> (i32, String) {
    project.write("packages/sitecustomize.py", packages);
    let mut python = project.command("python3");
    python
        .arg("-B")
        .arg(repository("tests/gpu/do_bench.py"))
        .args(["sh", "out.zip"]);
    let output = python
        .env("PYTHONPATH", "packages")
        .env("TIMES_MS", times_ms)
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
    )
}

#[test]
fn do_bench_repeats_a_bundles_launches_and_reports_a_miss() {
    let project = workloads::initialised("attention").with_environment(stand_in::environment());
    project.write(
        "spec.toml",
        edited(
            &project.read("small.toml"),
            &[("[1, 63, 64, 65]", "65"), ("513", "2")],
        ),
    );
    project.collect("--backend cuda").exits(0);
    // `sh verify` stands for `kassay verify`.
    let values = json!({ "baseline_median_ns": 102_000, "candidate_median_ns": 60_000 });
    let report = json!({ "checks": [{ "id": "timing.regression", "subject": "B=2,H=3,S=65,D=64", "values": values }] });
    project.write("verify", format!("echo '{report}'"));

    let (code, printed) = do_bench(&project, PACKAGES, "0.1 0.06");
    let [input, output] = ["normal", "nan"].map(|fill| format!("'{fill} float16 (2, 3, 65, 64)'"));
    let launch = format!(
        "attention ((2, 6), (128,), ({input}, {input}, {input}, {output}, 65, 0.125)) 52224"
    );
    assert!(code == 0 && printed.contains(&launch), "{printed}");
    assert!(
        printed.contains("kassay 102.0 us, do_bench 100.0 us, +2.0%, within 3%"),
        "{printed}"
    );

    let (code, printed) = do_bench(&project, PACKAGES, "0.1 0.0625");
    assert!(code == 1 && printed.contains("-4.0%, MISSED"), "{printed}");

    project.write("verify", r#"echo '{"checks": []}'"#);
    assert_eq!(
        do_bench(&project, PACKAGES, ""),
        (1, "Not compared: out.zip has no timed case.\n".into())
    );
}

#[test]
fn do_bench_says_when_triton_is_absent() {
    let (code, printed) = do_bench(
        &Project::empty(),
        "import sys; sys.modules['triton'] = None",
        "",
    );
    assert!(
        code == 3 && printed.starts_with("Nothing was compared: do_bench needs Triton"),
        "{printed}"
    );
}
