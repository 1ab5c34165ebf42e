//! Files as their authors have them: with host code, launchers of their own and arguments of any kind.

use kassay_report::Outcome::{NotChecked, Pass};

use crate::released::second_verifier;
use crate::stand_in;
use crate::support::{Project, SPEC, edited};

const PROGRAM: &str = r#"#include <cstdio>
#include <vector>
#include <cublas_v2.h>
#include <cuda_runtime.h>

__constant__ float step;
bool is_defined_elsewhere();

__global__ void increment(const float* x, float* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] + ADDED;
}

void prepare() {
    const float one = 1;
    cudaMemcpyToSymbol(step, &one, sizeof one);
}

void add_one(const float* x, void* y, int n, cudaStream_t stream = 0) {
    increment<<<(n + 127) / 128, 128, 0, stream>>>(x, (float*)y, n);
}

void through_scratch(const float* x, float* y, size_t n) {
    float* copy;
    cudaMalloc(&copy, n * sizeof(float));
    cudaMemcpy(copy, x, n * sizeof(float), cudaMemcpyDeviceToDevice);
    add_one(copy, y, n);
    cudaFree(copy);
}

void with_cublas(float* x, int n) {
    cublasHandle_t handle;
    cublasCreate(&handle);
    const float two = 2;
    cublasSscal(handle, n, &two, x, 1);
}

int main() { return is_defined_elsewhere() + std::vector<int>(3).size(); }
"#;

const LAUNCH: &str =
    r#"launch = [{ kernel = "increment", grid = ["R"], block = ["C"], args = ["x", "y"] }]"#;

fn with_arm(keys: &str, edits: &[(&str, &str)]) -> Project {
    Project::new(
        &edited(SPEC, &[(LAUNCH, keys)]),
        &edited(PROGRAM, edits).replace("ADDED", "1"),
    )
}

#[test]
fn a_launcher_runs_as_it_is_and_its_own_mistakes_fail() {
    let call = "call = 'add_one(x, y, R * C, stream)'";
    with_arm(call, &[])
        .collect("")
        .exits(0)
        .has("memory.bounds", Pass, "");
    with_arm(call, &[("(n + 127) / 128", "n / 128")])
        .collect("")
        .fails("output.written", "");
    with_arm(call, &[("128, 0, stream", "2048, 0, stream")])
        .collect("")
        .fails("run.status", "2048");
}

#[test]
fn a_launchers_own_memory_and_symbols_are_the_machines() {
    let keys = "setup = 'prepare()'\ncall = 'through_scratch(x, y, R * C)'";
    let project = with_arm(keys, &[("ADDED", "step")]);
    project.collect("").exits(0);
    assert_eq!(second_verifier(&project, &["out.zip".into()]).code, 0);
    with_arm(
        keys,
        &[("cudaMemcpy(copy, x, n *", "cudaMemcpy(copy, x, (n - 1) *")],
    )
    .collect("")
    .fails("memory.uninitialized", "kernel.cu:11");
}

#[test]
fn a_call_into_cublas_is_unavailable_and_one_into_nothing_fails() {
    with_arm("call = 'with_cublas(y, R * C)'", &[])
        .collect("")
        .exits(3)
        .has("run.status", NotChecked, "cublasSscal");
    with_arm("call = 'is_defined_elsewhere()'", &[])
        .collect("")
        .fails("run.status", "nothing defines");
}

#[test]
fn a_whole_program_can_be_launched_from_the_spec() {
    let launch = edited(LAUNCH, &[("\"y\"]", "\"y\", \"i32(R * C)\"]")]);
    with_arm(&launch, &[])
        .collect("--backend ptx")
        .exits(0)
        .has("memory.races", Pass, "");
    with_arm(&launch, &[])
        .with_environment(stand_in::environment())
        // Its line tables then hold the PTX, for the stand-in.
        .with_environment([("NVCC_APPEND_FLAGS", "-lineinfo")])
        .collect("--backend cuda")
        .exits(0);
}

/// The stand-in has only a few of the runtime's calls.
#[test]
fn work_on_the_default_stream_is_timed() {
    let source =
        &PROGRAM[PROGRAM.find("__global__").unwrap()..PROGRAM.find("void through").unwrap()];
    let source = edited(
        source,
        &[
            ("ADDED", "1"),
            ("cudaMemcpyToSymbol(step, &one, sizeof one);", ""),
        ],
    );
    for call in ["add_one(x, y, R * C)", "add_one(x, y, R * C, stream)"] {
        let spec = edited(
            SPEC,
            &[
                (LAUNCH, &format!("call = '{call}'")),
                ("C = 100", "C = 100\ntimed = true"),
            ],
        );
        let project = Project::new(&spec, &source).with_environment(stand_in::environment());
        project
            .collect("--backend cuda")
            .exits(0)
            .has("timing.streams", Pass, "");
    }
}

#[test]
fn a_call_is_one_expression() {
    for (call, cause) in [
        ("f(x); g()", "`;`"),
        ("f(x))", "brackets"),
        ("f(x) // g", "`//`"),
        ("", "one C++ expression"),
    ] {
        let refusal =
            with_arm(&format!("call = '{call}'"), &[]).refusal("collect spec.toml -o out.zip");
        assert!(refusal.contains(cause), "{refusal}");
    }
    let refusal =
        with_arm(&format!("call = 'f()'\n{LAUNCH}"), &[]).refusal("collect spec.toml -o out.zip");
    assert!(
        refusal.contains("`call`") && refusal.contains("`launch`"),
        "{refusal}"
    );
}

#[test]
fn arguments_may_be_booleans_structs_and_offsets() {
    let kernel = "struct Part { bool is_on; const float* from; short count; double step; };
        __global__ void increment(Part part, float* y, bool is_negated) {
            const int i = threadIdx.x;
            if (part.is_on && i < part.count) y[i] = part.from[i] + (is_negated ? -part.step : part.step);
        }";
    let launch = |second: &str| {
        format!(
            "launch = [{{ kernel = 'increment', grid = 1, block = 256, args = ['{{true, x, i16(200), f64(1)}}', 'y', false] }},
                {{ kernel = 'increment', grid = 1, block = 256, args = ['{{true, x + 2 * C, i16(200), f64(-1)}}', '{second}', 'true'] }}]"
        )
    };
    let project = |second| Project::new(&edited(SPEC, &[(LAUNCH, &launch(second))]), kernel);
    for backend in ["--backend ptx", "--backend cpu"] {
        project("y + 200").collect(backend).exits(0);
    }
    project("y + 199")
        .collect("--backend ptx")
        .fails("output.written", "");
    assert!(
        project("y + 401")
            .refusal("collect spec.toml -o out.zip")
            .contains("400")
    );
}

#[test]
fn init_lists_a_files_functions_and_writes_a_spec_to_complete() {
    let project = with_arm("", &[]);
    project.write("all.cu", "#include \"kernel.cu\"\n#include \"all.cu\"");
    assert!(project.run("init all.cu").stdout.contains("add_one("));
    let listed = project.run("init kernel.cu").stdout;
    for words in [
        "increment(const float* x, float* y, int n)",
        "add_one(",
        "through_scratch(",
        "Wrote kernel.toml",
    ] {
        assert!(listed.contains(words), "{listed}");
    }
    assert!(
        !listed.contains("prepare") && !listed.contains("main("),
        "{listed}"
    );
    let spec = project.read("kernel.toml");
    assert!(
        spec.contains("source = \"kernel.cu\"") && spec.contains("call = "),
        "{spec}"
    );
    assert!(
        project
            .refusal("collect kernel.toml -o out.zip")
            .contains("TODO")
    );
    project.write("kernel.toml", "mine");
    assert!(project.refusal("init kernel.cu").contains("kernel.toml"));
    assert_eq!(project.read("kernel.toml"), "mine");
}
