//! Bundles that were edited after collection, with and without a new manifest.

use std::process::Stdio;

use kassay_base::Digest;
use kassay_bundle::output::{Commitment, Leaves, Summary};
use kassay_bundle::spec::{CheckedSpec, DEFAULT_FILL, Role};
use kassay_bundle::{ArmRun, CaseEvidence, CaseSeeds, Files, RunKind, paths};
use kassay_definition::{DType, Evaluator, Value, Values};
use kassay_report::Outcome::{NotChecked, Pass};
use serde_json::json;

use crate::support::{KERNEL, Project, SPEC, edit_json, edited};

const RECORD: &str = "cases/0/outputs.json";
const OPENINGS: &str = "cases/0/openings.bin";

/// Large enough that only a sample of its rows is opened.
fn collected() -> Project {
    let project = Project::new(&edited(SPEC, &[("R = 4", "R = 2000")]), KERNEL);
    project.collect("--backend cpu").exits(0);
    project
}

/// Does all that an honest collector does, for an output that `spoil` has changed, and reports it
/// as perfect.
fn forge(files: &mut Files, spoil: impl Fn(u64, f64) -> f64) {
    let checked_spec =
        CheckedSpec::new(serde_json::from_slice(&files[paths::SPEC]).unwrap()).unwrap();
    let case = &checked_spec.spec().cases[0];
    let case_seeds = CaseSeeds::new(
        Digest::of(&files[paths::SPEC]),
        1,
        "",
        &checked_spec.spec().label(case),
    );
    let instance = checked_spec.problem(case, DEFAULT_FILL).unwrap().instance;
    let tensor = &instance.outputs()[0];
    let mut evidence = CaseEvidence {
        record: serde_json::from_slice(&files[RECORD]).unwrap(),
        ..Default::default()
    };
    evidence.record.runs.clear();
    for run in [RunKind::First, RunKind::Repeat] {
        let reference = Evaluator::new(&instance, case_seeds.seed(DEFAULT_FILL, run))
            .evaluate(0, 0..tensor.elements());
        let Ok(Values::Real(reference)) = reference else {
            panic!("the output is real")
        };
        let mut bytes = Vec::new();
        (0..).zip(reference).for_each(|(at, value)| {
            DType::F32.encode(Value::Real(spoil(at / 100, value)), &mut bytes)
        });
        let mut all_pass = Summary::default();
        all_pass.histogram[0] = tensor.elements();
        let arm = ArmRun {
            memory: None,
            outputs: vec![Commitment::new(Leaves::of(tensor), bytes).unwrap()],
            summaries: vec![all_pass],
            stray_writes: Vec::new(),
            changed_inputs: Vec::new(),
            order_dependent: false,
        };
        evidence.add_run(
            &case_seeds,
            DEFAULT_FILL,
            run,
            [(Role::Candidate, arm)].into(),
            &[],
        );
    }
    files.extend(evidence.to_files(0));
}

#[test]
fn a_false_summary_of_a_soundly_committed_wrong_output_fails_by_recomputation() {
    let project = Project::new(
        &edited(
            SPEC,
            &[("R = 4", "R = 2000"), ("normal(1)", "integers(-99, 99)")],
        ),
        KERNEL,
    );
    project.collect("--backend cpu").exits(0);
    project
        .verify_resealed(|files| forge(files, |_, value| value))
        .exits(0);
    // No edge is among the wrong rows, so only the drawn ones can show them.
    let judged = project.verify_resealed(|files| {
        forge(
            files,
            |row, value| if row % 4 == 2 { value + 1.0 } else { value },
        )
    });
    judged
        .has("bundle.integrity", Pass, "")
        .fails("output.values", "where the bundle's summary admits 0");
}

/// No machine here could hold such an input, so native code writes the outputs that the module then
/// recomputes.
#[test]
fn the_module_draws_the_same_inputs_past_the_first_four_billion_blocks() {
    let edits = [
        ("f32[R,C] ~ normal(1)", "f32[N] ~ integers(-99999, 99999)"),
        ("x[r,c]", "x[N - R*C + r*C + c]"),
        ("R = 4", "N = 400\nR = 4"),
    ];
    let project = Project::new(&edited(SPEC, &edits), KERNEL);
    project.collect("--backend cpu").exits(0);
    let judged = project.verify_resealed(|files| {
        edit_json(files, paths::SPEC, |spec| {
            spec["cases"][0]["values"][0] = json!((4_u64 << 32) + 210)
        });
        forge(files, |_, value| value);
    });
    judged.has("output.values", Pass, "");
    assert!(
        judged
            .check("output.values")
            .subject
            .starts_with("N=17179869394,")
    );
}

#[test]
fn changing_dropping_or_adding_a_file_fails_integrity() {
    let project = collected();
    for path in project.unpack("out.zip").keys() {
        let changed = project.verify_altered(|files| files.get_mut(path).unwrap()[20] ^= 1);
        changed.fails("bundle.integrity", path);
        let dropped = project.verify_altered(|files| drop(files.remove(path)));
        if paths::is_withholdable(path) {
            dropped.has("bundle.integrity", Pass, &format!("Withheld: {path}"));
        } else {
            dropped.fails("bundle.integrity", &format!("{path} is missing"));
        }
    }
    let add = |files: &mut Files| drop(files.insert("notes.txt".into(), b"trust me".into()));
    project
        .verify_altered(add)
        .fails("bundle.integrity", "notes.txt is not in the manifest");
    project
        .verify_resealed(add)
        .fails("bundle.integrity", "notes.txt has no place in a bundle");
    let escape =
        |files: &mut Files| drop(files.insert("sources/candidate/../../../x".into(), Vec::new()));
    project
        .verify_resealed(escape)
        .fails("bundle.integrity", "is not a plain relative path");
}

#[test]
fn resealed_edits_of_the_records_fail() {
    let project = collected();
    let set = |path: &str, pointer: &str, value| {
        project.verify_resealed(|files| {
            edit_json(files, path, |json| {
                *json.pointer_mut(pointer).unwrap() = value
            })
        })
    };
    let summary = "/runs/0/arms/candidate/outputs/0/summary";
    set(paths::RUN, "/seed", json!(2)).fails("output.values", "are not the committed ones");
    set(paths::RUN, "/nonce", json!("other")).fails("output.values", "are not the committed ones");
    set(paths::RUN, "/device", json!(null)).fails("run.status", "names no device");
    set(paths::RUN, "/builds", json!({})).fails("run.status", "never built");
    set(paths::RUN, "/status", json!("excellent"))
        .fails("bundle.integrity", "run.json is malformed");
    set(paths::SPEC, "/cases/0/values/0", json!(4000)).fails("output.values", "do not add up");
    set(paths::SPEC, "/tolerance/atol", json!(1e-3))
        .fails("output.values", "are not the committed ones");
    set(RECORD, &format!("{summary}/worst/error"), json!(0.5))
        .fails("output.values", "worst error");
    set(RECORD, &format!("{summary}/worst/leaf"), json!(u64::MAX))
        .fails("output.values", "do not add up");
    set(RECORD, "/runs/1/run", json!("first")).fails("output.values", "is repeated");
    let flip = |files: &mut Files| files.get_mut(OPENINGS).unwrap()[0] ^= 1;
    project
        .verify_resealed(flip)
        .fails("output.values", "are not the committed ones");
}

#[test]
fn a_case_left_out_is_incomplete() {
    let judged =
        collected().verify_resealed(|files| files.retain(|path, _| !path.starts_with("cases/")));
    judged
        .exits(3)
        .has("output.values", NotChecked, "no outputs");
}

#[test]
fn a_later_format_is_refused_by_its_version() {
    let project = collected();
    let mut files = project.unpack("out.zip");
    edit_json(&mut files, paths::MANIFEST, |manifest| {
        manifest["version"] = json!(99)
    });
    project.write("later.zip", kassay_bundle::pack(&files).unwrap());
    assert!(
        project
            .refusal("verify later.zip")
            .contains("use a newer kassay")
    );
}

#[test]
fn unpacking_and_zipping_the_folder_again_gives_the_same_report() {
    let project = collected();
    let zipfile = |arguments: &[&str]| {
        let mut python = project.command("python3");
        assert!(
            python
                .args(["-m", "zipfile"])
                .args(arguments)
                .stdout(Stdio::null())
                .status()
                .unwrap()
                .success()
        );
    };
    zipfile(&["-e", "out.zip", "unpacked"]);
    project.write("unpacked/.DS_Store", "litter");
    zipfile(&["-c", "again.zip", "unpacked"]);
    assert_eq!(
        project.verify("again.zip").report,
        project.verify("out.zip").report
    );
}
