//! The program's CUDA path, with the real NVRTC and the stand-in driver. None of this is GPU
//! evidence.

use std::fs;

use kassay_report::Outcome::{NotChecked, Pass, Warn};

use crate::stand_in::{self, Behaviour};
use crate::support::{Judged, KERNEL, Project, SPEC, baseline_arm, edited, repository};
use crate::{faults, specs, timing, workloads};

fn with_driver(project: Project) -> Project {
    project.with_environment(stand_in::environment())
}

/// Collects the library that copies through the driver in that way.
pub fn copying(way: &str) -> Judged {
    let project = timing::library_arms("driver-copy", &[("on_the_given_stream", way)]);
    with_driver(project).collect("--backend cuda")
}

#[test]
fn auto_takes_the_device_and_the_bundle_holds_its_code() {
    let project = with_driver(specs::many_parts());
    let judged = project.collect("");
    let status = &judged.exits(0).check("run.status").values;
    assert!(status["backend"] == "cuda" && status["device"] == stand_in::DEVICE_NAME);
    assert!(project.unpack("out.zip")["code/candidate.bin"].starts_with(b"\x7fELF"));
}

#[test]
fn an_sm_90_device_gets_sm_90a_code_which_reproduces() {
    let project = with_driver(Project::new(SPEC, KERNEL));
    project
        .collect("--backend cuda")
        .exits(0)
        .has("run.provenance", Pass, "for sm_90a");
    let again = project.judge_once("reproduce out.zip -o again.zip --yes", "again.zip");
    let says = |words| {
        again
            .report
            .checks
            .iter()
            .any(|check| check.message.contains(words))
    };
    assert!(again.code == 0 && says("The code object is the original's, byte for byte."));
}

#[test]
fn a_workload_with_toolkit_headers_passes() {
    let project = with_driver(workloads::initialised("rmsnorm"));
    // Hundreds of emulated launches at the timed size would take minutes.
    project.write(
        "spec.toml",
        edited(&project.read("spec.toml"), &[("timed = true", "")]),
    );
    project.collect("--backend cuda").exits(0);
}

#[test]
fn faults_are_seen_in_device_memory() {
    let collect = |kernel| with_driver(faults::mirror(kernel)).collect("--backend cuda");
    collect("write_past_the_end").fails("output.bounds", "24 elements past the end of y");
    collect("changed_input").fails("output.inputs", "input x");
    collect("cached_result").fails("output.repeat", "a cached result");
}

#[test]
fn a_compile_error_shows_nvrtcs_message() {
    let project = with_driver(Project::new(SPEC, &edited(KERNEL, &[("+ 1", "+ one")])));
    project
        .collect("--backend cuda")
        .fails("run.status", "kernel.cu(3): error");
}

#[test]
fn a_launch_that_the_driver_refuses_fails_the_run() {
    let project = with_driver(Project::new(
        &edited(SPEC, &[("C = 100", "C = 2000")]),
        KERNEL,
    ));
    project
        .collect("--backend cuda")
        .fails("run.status", "candidate at R=4,C=2000");
}

#[test]
fn a_driver_with_no_device_is_unavailable_and_auto_says_that_it_emulates() {
    let project = Project::new(SPEC, KERNEL)
        .with_environment(stand_in::environment_with(Behaviour::NoDevice));
    project.collect("--backend cuda").exits(3).has(
        "run.status",
        NotChecked,
        "CUDA_ERROR_NO_DEVICE",
    );
    assert_eq!(
        project.collect("").exits(0).check("run.status").values["backend"],
        "ptx"
    );
}

#[test]
fn a_timed_case_runs_behind_the_blocker_and_records_the_devices_state() {
    let baseline = baseline_arm("kernel.cu");
    let project = Project::new(
        &(edited(SPEC, &[("C = 100", "C = 100\ntimed = true")]) + &baseline),
        KERNEL,
    );
    let judged = project
        .with_environment(stand_in::environment_with(Behaviour::Throttled))
        .collect("--backend cuda");
    judged
        .has("output.values", Pass, "timed launches")
        .has("timing.protocol", Pass, "cold cache");
    judged.has("timing.thermal", Warn, "power_cap").has(
        "timing.physics",
        NotChecked,
        stand_in::DEVICE_NAME,
    );
    assert_eq!(judged.check("timing.protocol").values["blocker"], true);
    assert!(judged.check("timing.resolution").values["empty_launch_ns"].is_u64());
}

#[test]
fn work_on_a_side_stream_fails_and_an_arm_that_synchronises_is_timed_without_the_blocker() {
    assert_eq!(
        copying("on_the_given_stream")
            .exits(0)
            .check("timing.protocol")
            .values["blocker"],
        true
    );
    copying("on_a_side_stream")
        .fails("timing.streams", "outside the timed stream")
        .has("output.repeat", Pass, "");
    copying("and_waited_for")
        .exits(0)
        .has("timing.protocol", Pass, "without the blocker");
}

#[test]
fn loops_and_the_hosts_calls_between_launches_run_and_are_counted() {
    let steps = r#"grid = [1], for = "r < R", then = ["sync", "download(y)", "upload(y)", "allocate(64)"], block = ["C"], args = ["x", "y", "i32(r)"]"#;
    let spec = edited(
        SPEC,
        &[
            ("C = 100", "C = 100\ntimed = true"),
            (r#"grid = ["R"], block = ["C"], args = ["x", "y"]"#, steps),
        ],
    );
    let project = with_driver(Project::new(
        &spec,
        &edited(
            KERNEL,
            &[("float* y", "float* y, int row"), ("blockIdx.x", "row")],
        ),
    ));
    project
        .collect("--backend cuda")
        .exits(0)
        .has("timing.protocol", Pass, "without the blocker");
    let timing: serde_json::Value =
        serde_json::from_slice(&project.unpack("out.zip")["cases/0/timing.json"]).unwrap();
    let counted = serde_json::json!({ "launches": 4, "uploads": 4, "allocations": 4, "syncs": 8 });
    assert_eq!(timing["costs"]["candidate"]["calls"], counted);
}

/// The arms fail their own launches when they find the other's settings.
#[test]
fn each_arm_is_timed_under_its_own_l2_settings_and_the_flush_has_nothing_set_aside() {
    let [spec, source] = ["toml", "cpp"].map(|kind| {
        fs::read_to_string(repository(&format!("tests/gpu/set-aside.{kind}"))).unwrap()
    });
    let warm = [("\"cold\"", "\"warm\""), ("COLD = 1", "COLD = 0")];
    let swapped = [
        ("[baseline]", "[first]"),
        ("[candidate]", "[baseline]"),
        ("[first]", "[candidate]"),
    ];
    for edits in [&[][..], &warm, &swapped] {
        let project = Project::empty()
            .with("spec.toml", edited(&spec, edits))
            .with("set-aside.cpp", &source);
        let judged = with_driver(project).collect("--backend cuda");
        judged
            .has("run.status", Pass, "")
            .has("output.values", Pass, "timed launches");
        assert_eq!(judged.check("timing.protocol").values["blocker"], true);
    }
}
