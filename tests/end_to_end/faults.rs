//! Wrong kernels fail by name, and their honest twins pass.

use std::fs;

use kassay_report::Outcome::{NotChecked, Pass, Warn};

use crate::support::{Judged, KERNEL, Project, SPEC, baseline_arm, edited, repository};

fn fault_file(name: &str) -> String {
    fs::read_to_string(repository("tests/faults").join(name)).unwrap()
}

pub fn mirror(kernel: &str) -> Project {
    let spec = edited(
        &fault_file("spec.toml"),
        &[("\"honest\"", &format!("{kernel:?}"))],
    );
    Project::empty()
        .with("spec.toml", spec)
        .with("kernels.cu", fault_file("kernels.cu"))
}

fn on_cpu(spec_edits: &[(&str, &str)], kernel_edits: &[(&str, &str)]) -> Judged {
    Project::new(&edited(SPEC, spec_edits), &edited(KERNEL, kernel_edits)).collect("--backend cpu")
}

#[test]
fn the_honest_twin_passes() {
    let judged = mirror("honest").collect("--backend ptx");
    mirror("honest").collect("--backend cpu").exits(0);
    assert!(
        judged
            .exits(0)
            .report
            .checks
            .iter()
            .all(|check| check.outcome == Pass || check.id.name() == "bundle.signature")
    );
    assert!(judged.report.summary.contains("emulated"));
}

#[test]
fn each_fault_is_named() {
    let table = fault_file("expected.tsv");
    let rows: Vec<Vec<&str>> = table
        .lines()
        .skip(1)
        .map(|line| line.split('\t').collect())
        .collect();
    assert!(rows.len() > 10);
    for row in rows.iter().filter(|row| row[1] != "gpu") {
        let limit = if row[0] == "hang" {
            "--time-limit 1"
        } else {
            ""
        };
        let judged = mirror(row[0]).collect(&format!("--backend cpu {limit}"));
        judged.fails(row[2], row[3]);
        match row[2] {
            "output.bounds" => judged.fails("run.status", "wrote out of bounds of y"),
            "output.repeat" | "output.inputs" => judged.has("output.values", Pass, ""),
            "run.status" => judged.has("output.values", NotChecked, ""),
            _ => &judged,
        };
    }
}

#[test]
fn a_compile_error_shows_the_compilers_message() {
    on_cpu(&[], &[("x[i] + 1", "x[i] + one")])
        .fails("run.status", "kernel.cu:3:")
        .fails("run.status", "'one'");
}

#[test]
fn tensor_cores_are_unavailable_on_cpu() {
    let fragment =
        "nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> sums;\ny[i] =";
    let judged = on_cpu(
        &[],
        &[("extern", "#include <mma.h>\nextern"), ("y[i] =", fragment)],
    );
    judged
        .exits(3)
        .has("run.status", NotChecked, "unavailable on cpu");
}

#[test]
fn arguments_that_do_not_fit_the_kernel_are_named() {
    on_cpu(&[(r#""x", "y""#, r#""x""#)], &[]).fails("run.status", "takes 2 arguments");
    on_cpu(&[(r#""x", "y""#, r#""x", "i32(R)""#)], &[])
        .fails("run.status", "Parameter 2 of `increment` has 8 bytes");
}

#[test]
fn a_wrong_baseline_fails_too() {
    let baseline = baseline_arm("b.cu");
    let project = Project::new(&format!("{SPEC}{baseline}"), KERNEL)
        .with("b.cu", edited(KERNEL, &[("+ 1", "- 1")]));
    project
        .collect("--backend cpu")
        .fails("output.values", "baseline: y[0,0] is");
}

#[test]
fn a_fault_that_only_a_named_fill_shows_is_put_down_to_it() {
    let fill = (
        "[candidate]",
        "[fills.large]\nx = \"uniform(100, 200)\"\n[candidate]",
    );
    on_cpu(&[fill], &[("x[i] + 1", "fminf(x[i], 50) + 1")])
        .fails("output.values", "candidate (fill large)");
}

#[test]
fn a_tolerance_that_zeros_would_pass_fails_and_names_one_that_does() {
    let tiny = [
        ("x[r,c] + 1", "x[r,c] * 1e-6"),
        (
            "[[cases]]",
            "tolerance = { atol = 1e-3, rtol = 1e-3 }\n[[cases]]",
        ),
    ];
    let kernel = [("x[i] + 1", "x[i] * 1e-6f")];
    let judged = on_cpu(&tiny, &kernel);
    judged
        .fails("output.tolerance", "zeros")
        .has("output.values", Pass, "");
    judged.fails("output.tolerance", "Take `atol` and `rtol` out.");
    on_cpu(&[tiny[0]], &kernel).exits(0);
}

#[test]
fn a_tolerance_that_the_mean_or_a_tenth_more_would_pass_fails() {
    let narrow = [
        ("normal(1)", "uniform(0, 0.001)"),
        ("[[cases]]", "tolerance = { atol = 0.01 }\n[[cases]]"),
    ];
    on_cpu(&narrow, &[]).fails("output.tolerance", "so loose that the mean would pass");
    on_cpu(
        &[("[[cases]]", "tolerance = { rtol = 0.2 }\n[[cases]]")],
        &[],
    )
    .fails("output.tolerance", "an error of 10%");
}

#[test]
fn a_small_output_that_zeros_would_pass_is_not_overlooked_and_can_have_its_own_tolerance() {
    let spec = [
        ("+ 1\n", "+ 1\nout first: f32[r<R] = x[r,0] * 1e-5\n"),
        (r#""y"]"#, r#""y", "first"]"#),
    ];
    let kernel = [
        ("float* y", "float* y, float* first"),
        (
            "y[i] =",
            "if (threadIdx.x == 0) first[blockIdx.x] = x[i] * 1e-5f;\ny[i] =",
        ),
    ];
    let with = |tolerance: &str| {
        on_cpu(
            &[
                spec[0],
                spec[1],
                ("[[cases]]", &format!("tolerance = {tolerance}\n[[cases]]")),
            ],
            &kernel,
        )
    };
    with("{ atol = 1e-3 }").fails("output.tolerance", "zeros would pass for first");
    with("{ atol = 1e-3, first = { atol = 1e-9 } }").exits(0);
    let tiny = on_cpu(
        &[
            ("C = 100", "C = 3"),
            ("[[cases]]", "tolerance = { atol = 100 }\n[[cases]]"),
        ],
        &[],
    );
    tiny.exits(3)
        .has("output.tolerance", Warn, "zeros would pass for y");
}

#[test]
fn a_constant_output_warns_and_deny_warnings_makes_that_exit_1() {
    let project = Project::new(&edited(SPEC, &[("normal(1)", "integers(2, 2)")]), KERNEL);
    project.collect("--backend cpu").exits(0).has(
        "output.tolerance",
        Warn,
        "a constant would pass",
    );
    assert_eq!(project.run("verify out.zip --deny-warnings").code, 1);
}

#[test]
fn narrower_arithmetic_than_the_baselines_warns() {
    let baseline = baseline_arm("b.cu");
    let spec = edited(
        SPEC,
        &[("[[cases]]", "tolerance = { atol = 5e-3 }\n[[cases]]")],
    ) + &baseline;
    let in_half = [
        ("extern", "#include <cuda_fp16.h>\nextern"),
        ("x[i] +", "__half2float(__float2half(x[i])) +"),
    ];
    let judged = |kernel: &str| {
        Project::new(&spec, kernel)
            .with("b.cu", KERNEL)
            .collect("--backend cpu")
    };
    judged(&edited(KERNEL, &in_half))
        .exits(0)
        .has("output.precision", Warn, "narrower type");
    judged(KERNEL).exits(0).has("output.precision", Pass, "");
}

#[test]
fn a_crash_keeps_the_cases_before_it() {
    let judged = on_cpu(
        &[("R = 4", "R = [4, 5]")],
        &[("y[i] =", "y[gridDim.x == 5 ? 1ll << 40 : i] =")],
    );
    judged.fails("run.status", "candidate at R=5,C=100");
    let values = judged
        .report
        .checks
        .iter()
        .filter(|check| check.id.name() == "output.values");
    assert_eq!(
        values.map(|check| check.outcome).collect::<Vec<_>>(),
        [Pass, NotChecked]
    );
}

#[test]
fn a_case_larger_than_the_device_is_unavailable() {
    let judged = on_cpu(&[("R = 4", "R = 2_000_000_000")], &[]);
    judged
        .exits(3)
        .has("run.status", NotChecked, "use a smaller case");
}
