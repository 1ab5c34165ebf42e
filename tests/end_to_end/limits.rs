//! Input past a limit, input built to mislead a reader, and a disk that fills.

use std::fs;

use kassay_base::limits;
use kassay_bundle::{self as bundle, Bundle, paths};
use kassay_report::Outcome::NotChecked;

use crate::crafted::CRAFTED;
use crate::oversized::{self, MOST_MEMORY, Oversized, measure, measure_in, sound, with_files};
use crate::support::{KERNEL, Project, SPEC, edit_json, edited, repository};
use crate::{resume, timing};

fn each_is_refused_by_name_in_little_memory(files: &[Oversized]) {
    for (limit, file) in files {
        for run in measure(&file()) {
            assert!(
                run.is_refusal_in_little_memory(limit),
                "{limit}: {run}: {:.400}",
                run.message
            );
        }
    }
}

#[test]
fn zip_files_past_a_limit_are_refused() {
    each_is_refused_by_name_in_little_memory(oversized::ZIPS);
}

#[test]
fn records_past_a_limit_are_refused() {
    each_is_refused_by_name_in_little_memory(oversized::RECORDS);
}

#[test]
fn runaway_definitions_and_huge_shapes_are_refused() {
    each_is_refused_by_name_in_little_memory(oversized::DEFINITIONS);
}

#[test]
fn outside_files_past_a_limit_are_refused() {
    each_is_refused_by_name_in_little_memory(oversized::OUTSIDE_FILES);
}

#[test]
fn a_spec_a_policy_and_signers_have_limits() {
    let project = Project::empty()
        .with("long", "#".repeat(limits::TOML_BYTES + 1))
        .with("times", "1 ms");
    assert!(
        project
            .refusal("collect long -o out.zip")
            .contains("limit of 5 MiB for a spec")
    );
    assert!(
        project
            .refusal("verify times --policy long")
            .contains("limit of 5 MiB")
    );
    assert!(
        project
            .refusal("verify times --signers long")
            .contains("limit of 4 MiB")
    );
    project.write("deep", format!("a = {}", "[".repeat(100_000)));
    assert!(
        project
            .refusal("collect deep -o out.zip")
            .contains("recurs")
    );
    assert!(
        project
            .refusal("verify times --policy deep")
            .contains("recurs")
    );
}

#[test]
fn collect_refuses_too_many_shards_and_too_much_source() {
    let project = Project::new(SPEC, &format!("#include \"large.h\"\n{KERNEL}"));
    // With no blocks on the disk, and far more than the memory that is allowed.
    fs::File::create(project.path("large.h"))
        .unwrap()
        .set_len(2 << 30)
        .unwrap();
    for (option, limit) in [
        ("--shard 1/513", "at most 512"),
        ("--slurm 513", "1..=512"),
        ("--seed 1", "limit of 48 MiB"),
    ] {
        let run = measure_in(
            &project.path(""),
            &format!("collect spec.toml -o out.zip --backend cpu {option}"),
        );
        assert!(
            run.is_refusal_in_little_memory(limit),
            "{limit}: {run}: {:.400}",
            run.message
        );
    }
}

#[test]
fn a_bundle_of_more_shards_than_the_limit_fails() {
    let project = Project::empty().with(
        "out.zip",
        fs::read(repository("tests/released/1/shard.zip")).unwrap(),
    );
    for count in [limits::SHARDS + 1, u32::MAX] {
        let judged = project.verify_resealed(|files| {
            edit_json(files, paths::RUN, |run| {
                run["share"]["shard"]["count"] = count.into()
            })
        });
        judged.fails("run.status", "there can be no shard");
        for run in measure(&fs::read(project.path("altered.zip")).unwrap()) {
            assert!(
                run.code == 1 && run.peak_bytes <= MOST_MEMORY,
                "{run}: {}",
                run.message
            );
        }
    }
}

/// What is just within the limit must fit the module's memory.
#[test]
fn the_largest_tree_of_records_is_read() {
    let zero = format!("sha256:{}", "0".repeat(64));
    let advice = r#"{"":0},"#.repeat(220_000);
    let record = format!(
        r#"{{"arms": {{"candidate": {{"report": "{zero}", "launches": [], "advice": [{advice}0]}}}}}}"#
    );
    for run in measure(&with_files([(paths::counters(0), record)])) {
        assert!(
            run.code == 1 && run.peak_bytes <= MOST_MEMORY,
            "{run}: {}",
            run.message
        );
    }
}

#[test]
fn crafted_bundles_within_the_limits_get_a_verdict() {
    for (content, bundle) in CRAFTED {
        let bundle = bundle();
        assert_eq!(
            Bundle::open(&bundle).unwrap().faults,
            [""; 0],
            "{content} must reach the checks"
        );
        for run in measure(&bundle) {
            assert_eq!(run.code, 1, "{content}: {run}: {:.400}", run.message);
        }
    }
}

#[test]
fn a_key_given_twice_in_a_map_fails_the_bundle() {
    let run = String::from_utf8(sound()[paths::RUN].clone()).unwrap();
    let run = edited(
        &run,
        &[(
            r#""settings": {"#,
            r#""settings": {"TF32": "1", "TF32": "0""#,
        )],
    );
    let project = Project::empty().with("twice.zip", with_files([(paths::RUN.into(), run)]));
    project.verify("twice.zip").fails(
        "bundle.integrity",
        "run.json is malformed (the key `TF32` is given twice",
    );
}

#[test]
fn a_name_that_leaves_the_folder_fails_the_bundle() {
    for name in ["sources/candidate/../../../escape", "/escape", "C:escape"] {
        let project =
            Project::empty().with("listed.zip", with_files([(name.into(), "text".into())]));
        project
            .verify("listed.zip")
            .fails("bundle.integrity", "is not a plain relative path");
        assert!(
            project
                .refusal("reproduce listed.zip")
                .contains("is not a plain relative path")
        );
        let mut files = bundle::seal(sound());
        files.insert(name.into(), Vec::new());
        project
            .with("added.zip", bundle::pack(&files).unwrap())
            .verify("added.zip")
            .fails("bundle.integrity", name);
    }
}

/// A limit on the size of a file stops a write part of the way, as a full disk does.
#[test]
fn a_write_that_fails_half_way_leaves_the_earlier_bundle() {
    // With a fallback nothing is compiled, so the bundle is the only file that is written.
    let fallback =
        "out skip: i32 = 1\n'''\nfallback = { when = \"skip\", reason = \"always\" }\n\n";
    let spec = edited(SPEC, &[("'''\n\n", fallback)]);
    let earlier = with_files([]);
    let project = Project::new(&spec, KERNEL).with("results/out.zip", &earlier);
    let script = r#"ulimit -f 1 && exec "$0" collect spec.toml -o results/out.zip --engine native"#;
    let output = project
        .command("sh")
        .args(["-c", script, env!("CARGO_BIN_EXE_kassay")])
        .output()
        .unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{message}");
    assert!(
        message.contains("cannot write results/out.zip") && message.contains("File too large"),
        "{message}"
    );
    assert!(
        message.contains("kept as results/out.zip.earlier"),
        "{message}"
    );
    assert_eq!(
        fs::read(project.path("results/out.zip.earlier")).unwrap(),
        earlier
    );
    assert_eq!(fs::read_dir(project.path("results")).unwrap().count(), 1);
}

#[test]
fn a_compiler_with_no_room_for_its_files_is_no_fault_of_the_arm() {
    let compiler =
        "[ \"$1\" = --version ] && exec c++ --version\nexec c++ -xc++ -E /dev/null > /dev/full";
    for (project, options) in [
        (Project::new(SPEC, KERNEL), "--backend cpu"),
        (resume::sweep(&[]), ""),
    ] {
        let command = format!("sh {}", project.path("compiler").display());
        let project = project
            .with("compiler", compiler)
            .with_environment([("CXX", command)]);
        project.collect(options).exits(3).has(
            "run.status",
            NotChecked,
            "(No space left on device). Point TMPDIR",
        );
    }
}

/// A library that does not compile ends the run as soon as it has begun.
fn with_cases(sizes: std::ops::Range<u32>, more: &str) -> Project {
    let cases = format!("{:?}{more}", sizes.collect::<Vec<_>>());
    timing::library_arms("increment", &[("2048, timed = true", &cases)]).with("increment.cpp", "?")
}

#[test]
fn a_spec_whose_bundle_cannot_fit_is_refused_before_anything_is_built() {
    const COLLECT: &str = "collect spec.toml -o out.zip --engine native";
    let project = with_cases(7500..8193, ", timed = true");
    for options in ["", "--slurm 2"] {
        let refusal = project.refusal(&format!("{COLLECT} {options}"));
        assert!(
            refusal.contains("693 cases would hold 290 MiB of opened outputs"),
            "{refusal}"
        );
        assert!(!project.path("out.zip").exists() && !project.path(resume::WORK).exists());
    }
    let says = |project: &Project, options: &str| {
        let exit = project.run(&format!("{COLLECT} {options}"));
        assert_eq!(exit.code, 1, "{exit:?}");
        exit.stderr
    };
    assert!(says(&project, "--shard 1/4").contains("note: a bundle of these 693 cases"));
    assert!(
        says(&with_cases(7900..8193, ", timed = true"), "").contains("128 MiB once it is zipped")
    );
    assert!(!says(&with_cases(7900..8193, ""), "").contains("a bundle of these"));

    let project = with_cases(1..251, ", timed = true");
    project.write(
        "spec.toml",
        format!("timing.blocks = 1001\n{}", project.read("spec.toml")),
    );
    assert!(project.refusal(COLLECT).contains("266 MiB of records"));
}
