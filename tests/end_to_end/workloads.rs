//! The shipped kernels: right on `cpu` as CUDA and as HIP, and accepted by the real NVRTC and
//! hiprtc.

use std::collections::BTreeSet;
use std::fs;

use kassay::{spec, workloads};
use kassay_bundle::BackendName;
use kassay_bundle::spec::{ArmKind, Role};
use kassay_device::backend::{Source, cuda, hip};
use kassay_report::{Assurance, Outcome};
use kassay_verifier::code_object::CodeObject;

use crate::support::{Judged, Project, edited, repository};

/// Every spec in a workload's folder.
pub fn spec_files(workload: &str) -> Vec<std::path::PathBuf> {
    let names = workloads::files(workload)
        .into_keys()
        .filter(|name| name.ends_with(".toml") && name != "policy.toml");
    names
        .map(|name| repository("collector/workloads").join(workload).join(name))
        .collect()
}

pub fn initialised(workload: &str) -> Project {
    let project = Project::empty();
    assert_eq!(project.run(&format!("init {workload} .")).code, 0);
    project
}

fn sized_for_cpu(workload: &str) -> Project {
    let project = initialised(workload);
    if project.path("small.toml").exists() {
        fs::rename(project.path("small.toml"), project.path("spec.toml")).unwrap();
    }
    project
}

/// They are slow to emulate. What a spec asks of their times goes with them.
pub fn leave_out_timed_cases(project: &Project) {
    let spec = project.read("spec.toml");
    let lines = spec
        .split("\n\n")
        .filter(|table| !table.contains("timed = true"))
        .flat_map(str::lines);
    let lines =
        lines.filter(|line| !line.starts_with("megakernel =") && !line.starts_with("profile ="));
    project.write("spec.toml", lines.collect::<Vec<_>>().join("\n"));
}

fn passes_on_cpu(project: &Project) -> Judged {
    let judged = project.collect("--backend cpu --deny-warnings");
    assert_eq!(judged.exits(0).report.verdict.name(), "pass");
    judged
}

#[test]
fn every_other_workload_passes_on_cpu() {
    for workload in workloads::names().filter(|name| !["megakernel", "decode"].contains(name)) {
        passes_on_cpu(&sized_for_cpu(workload));
    }
}

#[test]
fn megakernel_is_recomputed_in_full_on_cpu_and_not_timed() {
    let project = initialised("megakernel");
    let judged = passes_on_cpu(&project);
    let values: Vec<_> = judged
        .report
        .checks
        .iter()
        .filter(|check| check.id.name() == "output.values")
        .collect();
    assert!(values.iter().any(|check| check.subject.contains("N=16384")));
    assert!(
        values
            .iter()
            .all(|check| check.assurance == Assurance::Recomputed)
    );
    project.verify("out.zip --policy policy.toml").exits(3).has(
        "megakernel.speedup",
        Outcome::NotChecked,
        "never timed",
    );
}

#[test]
fn megakernel_fails_with_a_barrier_for_the_block_in_place_of_the_grid() {
    let project = initialised("megakernel");
    project.write(
        "spec.toml",
        edited(
            &project.read("spec.toml"),
            &[("N = 10000", "N = 2"), ("N = 16384", "N = 3")],
        ),
    );
    project.write(
        "resident.cu",
        edited(
            &project.read("resident.cu"),
            &[("grid.sync()", "__syncthreads()")],
        ),
    );
    let judged = project.collect("--backend cpu");
    let failed = judged.exits(1).check("output.values");
    assert!(
        failed.outcome == Outcome::Fail && failed.subject.contains("N=257,DEGREE=3,R=5"),
        "{failed:?}"
    );
}

#[test]
fn decode_is_recomputed_on_cpu_and_not_timed() {
    let judged = passes_on_cpu(&sized_for_cpu("decode"));
    assert_eq!(
        judged.check("output.values").assurance,
        Assurance::Recomputed
    );
    judged.has("profile.coverage", Outcome::NotChecked, "never timed");
}

#[test]
fn decode_fails_when_the_layers_share_a_cache() {
    let project = sized_for_cpu("decode");
    project.write(
        "step.cu",
        edited(&project.read("step.cu"), &[("layer * gridDim.y", "0")]),
    );
    project
        .collect("--backend cpu")
        .fails("output.values", "logits[");
}

#[test]
fn decode_labels_every_launch_and_has_the_counts_of_its_layers() {
    let checked_spec = spec::load(&repository("collector/workloads/decode/spec.toml"))
        .unwrap()
        .checked_spec;
    let timed = checked_spec
        .spec()
        .cases
        .iter()
        .find(|case| case.timed)
        .unwrap();
    let launches = checked_spec.plan(timed, Role::Candidate).unwrap().launches;
    let labels: Vec<_> = launches
        .into_iter()
        .map(|launch| launch.operation.unwrap())
        .collect();
    let counts = ["LmHead", "AttentionScore", "RmsNorm"]
        .map(|name| labels.iter().filter(|&it| it == name).count());
    assert_eq!(counts, [4, 4 * 2, 4 * (2 * 2 + 1)]);
}

#[test]
fn init_points_to_the_small_variant_where_there_is_one() {
    let hint = |workload| Project::empty().run(&format!("init {workload}")).stdout;
    assert!(
        hint("attention")
            .contains("With no GPU: kassay collect attention/small.toml -o attention.zip")
    );
    assert!(!hint("gemm").contains("With no GPU"));
}

#[test]
fn a_small_variant_vouches_for_the_full_one() {
    for (workload, cases) in [("attention", 27 + 4), ("decode", 2)] {
        let [full, small] = ["spec.toml", "small.toml"].map(|name| {
            spec::load(&repository("collector/workloads").join(workload).join(name))
                .unwrap()
                .checked_spec
        });
        let (full, small) = (full.spec(), small.spec());
        assert_eq!(
            (&full.definition, &full.tolerance),
            (&small.definition, &small.tolerance)
        );
        assert_eq!(
            (&full.fills, &full.arms, &full.profile),
            (&small.fills, &small.arms, &small.profile)
        );
        assert_eq!(
            (
                full.cases.len(),
                full.cases.iter().filter(|case| case.timed).count()
            ),
            (cases, 1)
        );
    }
}

#[test]
fn the_large_fill_catches_attention_that_subtracts_no_maximum() {
    let project = initialised("attention");
    project.write(
        "spec.toml",
        edited(&project.read("small.toml"), &[("S = 513", "S = 2")]),
    );
    project.write(
        "two_pass.cu",
        edited(&project.read("two_pass.cu"), &[(" - largest)", ")")]),
    );
    project
        .collect("--backend cpu")
        .fails("output.values", "NaN");
}

/// Every source arm of every spec under collector/workloads, each build once, and whether its spec
/// is for CUDA only.
fn shipped_sources(demo: &Project) -> Vec<(Source, bool)> {
    workloads::demo_files()
        .iter()
        .for_each(|(name, content)| demo.write(name, content));
    let demo_specs = workloads::demo_files()
        .into_keys()
        .filter(|name| name.ends_with(".toml"));
    let (mut sources, mut seen) = (Vec::new(), BTreeSet::new());
    for path in workloads::names()
        .flat_map(spec_files)
        .chain(demo_specs.map(|name| demo.path(&name)))
    {
        let loaded = spec::load(&path).unwrap();
        for arm in loaded.checked_spec.spec().arms.values() {
            let source = (
                Source::of(arm, &Default::default(), path.with_file_name("")),
                loaded.backend == Some(BackendName::Cuda),
            );
            if arm.kind != ArmKind::Source {
                assert!(
                    loaded.backend.is_some(),
                    "{} has a library arm, so it must name its backend",
                    path.display()
                );
            } else if seen.insert(format!("{source:?}")) {
                sources.push(source);
            }
        }
    }
    sources
}

#[test]
fn every_shipped_kernel_compiles_for_sm_80_sm_90a_and_gfx942_unless_its_spec_is_for_cuda_only() {
    let demo = Project::empty();
    let mut sources = shipped_sources(&demo);
    let folders = workloads::names().map(|name| {
        (
            repository("collector/workloads").join(name),
            workloads::files(name),
        )
    });
    for (root, files) in folders.chain([(demo.path(""), workloads::demo_files())]) {
        for name in files
            .keys()
            .filter(|name| name.ends_with(".cu") || name.ends_with(".hip"))
        {
            let is_its_arm =
                |(source, _): &(Source, bool)| source.root == root && source.main == *name;
            assert!(
                sources.iter().any(is_its_arm),
                "no spec in {} has {name} as an arm",
                root.display()
            );
        }
    }
    assert!(
        !sources
            .iter()
            .any(|(source, is_cuda_only)| *is_cuda_only && source.root.ends_with("softmax"))
    );

    // The GPU check ships the faulty kernels, for CUDA, and every backend gets our own.
    let faults = spec::load(&repository("tests/faults/spec.toml"))
        .unwrap()
        .checked_spec;
    let of_faults = Source::of(
        &faults.spec().arms[&Role::Candidate],
        &Default::default(),
        repository("tests/faults"),
    );
    let (root, main) = (
        repository("collector/device/src/backend"),
        "own_kernels.cu".into(),
    );
    let own = Source {
        root,
        main,
        defines: Default::default(),
        kernels: Default::default(),
        ..of_faults.clone()
    };
    sources.extend([(of_faults, true), (own, false)]);

    for (source, is_cuda_only) in sources {
        for architecture in ["sm_80", "sm_90a"]
            .into_iter()
            .chain((!is_cuda_only).then_some("gfx942"))
        {
            let compiled = match architecture {
                "gfx942" => hip::compile(&source, architecture).map(|it| (it.code, it.symbols)),
                _ => cuda::compile(&source, architecture).map(|it| (it.cubin, it.symbols)),
            };
            let (code, symbols) =
                compiled.unwrap_or_else(|fault| panic!("{}: {fault}", source.root.display()));
            let object = CodeObject::read(&code).unwrap();
            assert_eq!(object.architecture, architecture);
            assert!(
                source
                    .kernels
                    .iter()
                    .all(|name| object.kernels.contains_key(&symbols[name]))
            );
        }
    }
}

#[test]
fn every_workload_is_right_as_hip_where_a_wave_has_64_lanes() {
    for workload in workloads::names() {
        let project = sized_for_cpu(workload);
        if spec::load(&project.path("spec.toml")).unwrap().backend == Some(BackendName::Cuda) {
            continue;
        }
        leave_out_timed_cases(&project);
        for name in workloads::files(workload)
            .keys()
            .filter(|name| name.ends_with(".cu"))
        {
            project.write(
                name,
                format!("#include <hip/hip_runtime.h>\n{}", project.read(name)),
            );
        }
        project
            .collect("--backend cpu")
            .exits(0)
            .has("output.values", Outcome::Pass, "");
        let files = project.unpack("out.zip");
        assert!(
            files
                .values()
                .any(|file| String::from_utf8_lossy(file).contains("KASSAY_DIALECT_HIP")),
            "{workload}"
        );
    }
}
