//! The program's HIP path, with the real hiprtc and the stand-in runtime. None of this is GPU
//! evidence.

use std::os::unix::fs::PermissionsExt;
use std::{env, fs};

use kassay::spec;
use kassay_bundle::spec::ArmKind;
use kassay_device::backend::{Fault, Source, hip};
use kassay_report::Outcome::{NotChecked, Pass};
use kassay_verifier::code_object::CodeObject;

use crate::support::{KERNEL, Project, SPEC, edited};
use crate::{faults, specs, stand_in, timing, workloads};

fn with_runtime(project: Project) -> Project {
    project.with_environment(stand_in::hip_environment())
}

/// For a file with no device code, the host's compiler can take hipcc's place.
fn with_hipcc(project: Project) -> Project {
    let hipcc = r#"#!/bin/sh
        [ "$1" = --version ] && exec echo "HIP version: 0.0"
        for option; do
            shift
            case $option in
                --offload-arch=gfx90a) set -- "$@" -D__HIP_PLATFORM_AMD__ -xc++ ;;
                -fuse-cuid=none | -fno-rtlib-add-rpath) ;;
                *) set -- "$@" "$option" ;;
            esac
        done
        exec c++ "$@""#;
    project.write("rocm/bin/hipcc", hipcc);
    fs::set_permissions(
        project.path("rocm/bin/hipcc"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    let home = [("HIP_PATH", project.path("rocm"))];
    with_runtime(project).with_environment(home)
}

/// The project's arms that are kernels.
fn sources(project: &Project) -> Vec<Source> {
    let checked_spec = spec::load(&project.path("spec.toml")).unwrap().checked_spec;
    let arms = checked_spec
        .spec()
        .arms
        .values()
        .filter(|arm| arm.kind == ArmKind::Source);
    arms.map(|arm| Source::of(arm, &Default::default(), project.path("")))
        .collect()
}

fn compile(options: &str, kernel: &str) -> Result<hip::Compiled, Fault> {
    hip::compile(
        &sources(&Project::new(&format!("{SPEC}{options}"), kernel))[0],
        "gfx90a",
    )
}

#[test]
fn hiprtc_compiles_a_workload_with_headers_and_templates_to_the_same_bytes_in_any_folder() {
    let projects = ["rmsnorm"; 2].map(workloads::initialised);
    let [here, there] = projects.each_ref().map(sources);
    for (here, there) in here.iter().zip(&there) {
        for architecture in ["gfx90a", "gfx1100"] {
            let compiled = hip::compile(here, architecture).unwrap();
            assert!(
                hip::compile(there, architecture).as_ref() == Ok(&compiled),
                "{}",
                here.main
            );
            assert_eq!(
                CodeObject::read(&compiled.code).unwrap().architecture,
                architecture
            );
        }
    }
}

#[test]
fn the_readmes_first_example_passes() {
    let project = with_runtime(workloads::initialised("softmax"));
    workloads::leave_out_timed_cases(&project);
    assert_eq!(
        project.collect("").exits(0).check("run.status").values["backend"],
        "hip"
    );
}

/// The first assertions use what ROCm 6 has built in and ROCm 7 lacks. Neither has the rest.
#[test]
fn type_traits_are_there_whatever_hiprtc_has_built_in() {
    let traits = "#include <type_traits>
        using namespace std;
        static_assert(is_same<T, float>::value && std::is_floating_point<T>::value && !is_integral<T>::value);
        static_assert(is_same<enable_if<is_signed<T>{}, int>::type, int>() && is_convertible<T, int>::value);
        static_assert(is_same_v<conditional_t<is_arithmetic_v<T>, int, void>, enable_if_t<true, int>>);
        static_assert(is_same_v<decay_t<const T&>, T> && is_same_v<remove_reference<T&&>::type, remove_cv_t<const T>>);
        static_assert(is_same_v<make_unsigned_t<short>, unsigned short> && is_unsigned_v<size_t> && !is_pointer_v<T>);
        static_assert(is_base_of_v<true_type, is_trivially_copyable<T>> && is_base_of_v<false_type, is_void<T>>);
    ";
    compile("defines = { T = \"float\" }", &(traits.to_owned() + KERNEL)).unwrap();
}

#[test]
fn the_usual_headers_and_any_define_work_and_no_path_gets_into_the_code() {
    let headers =
        "hip/hip_runtime.h hip/hip_fp16.h cstdint cmath cfloat climits cstdio cassert algorithm";
    let includes: String = headers
        .split(' ')
        .map(|name| format!("#include <{name}>\n"))
        .collect();
    let kernel = "namespace { __device__ __noinline__ T same(T x) { return x; } }
        __global__ void increment(const char** name, T* y) {
            assert(*y < INFINITY && FLT_MAX > INT_MAX);
            *name = __FILE__;
            *y = same(std::max(std::sqrt(__half2float(__float2half(*y))), T(uint8_t(threadIdx.x))));
        }";
    let [one, other] = [(); 2]
        .map(|()| compile("defines = { T = \"float\" }", &(includes.clone() + kernel)).unwrap());
    assert!(one == other);
    let text = String::from_utf8_lossy(&one.code);
    assert!(text.contains("kernel.cu") && !text.contains(env::temp_dir().to_str().unwrap()));
}

#[test]
fn what_hiprtc_cannot_do_is_explained() {
    let fault = |options, kernel: &str| compile(options, kernel).map(drop).unwrap_err();
    let failed = |fault, words| {
        assert!(
            matches!(&fault, Fault::Failed(text) if text.contains(words)),
            "{fault}"
        )
    };
    failed(
        fault("", &edited(KERNEL, &[("+ 1", "+ one")])),
        "does not compile:\nkernel.cu:3:",
    );
    failed(fault("", "#include <cuda_fp16.h>"), "`--backend cuda`");
    failed(
        fault(
            "",
            &edited(KERNEL, &[("x[i]", "__shfl_xor_sync(~0u, x[i], 1)")]),
        ),
        "32-bit masks",
    );
    failed(fault("", ""), "must name one __global__ function");
    failed(fault("options = [\"-g\"]", KERNEL), "Leave out `-g`");
    let unknown = fault("options = [\"--offload-arch=gfx999\"]", KERNEL);
    assert!(
        matches!(&unknown, Fault::Unavailable(text) if text.contains("does not compile for gfx999")),
        "{unknown}"
    );
    // Some builds of hiprtc know a generic target and lack its device library, which is no fault of
    // the arm's.
    let generic = compile(
        "options = [\"--offload-arch=gfx11-generic\", \"-mcode-object-version=6\"]",
        KERNEL,
    );
    assert!(
        !matches!(generic, Err(Fault::Failed(_))),
        "{:?}",
        generic.map(drop)
    );
}

#[test]
fn with_no_amd_gpu_the_bundle_is_unavailable_and_has_the_fix() {
    let judged = Project::new(SPEC, KERNEL).collect("--backend hip");
    judged.exits(3).has(
        "run.status",
        NotChecked,
        "no AMD GPU is visible. Check `rocminfo`",
    );
}

#[test]
fn auto_takes_the_device_and_the_bundle_holds_its_code() {
    let project = with_runtime(specs::many_parts());
    let judged = project.collect("");
    let status = &judged.exits(0).check("run.status").values;
    assert!(status["backend"] == "hip" && status["device"] == stand_in::DEVICE_NAME);
    assert_eq!(
        CodeObject::read(&project.unpack("out.zip")["code/candidate.bin"])
            .unwrap()
            .architecture,
        "gfx90a"
    );
}

#[test]
fn faults_in_device_memory_and_refused_launches_are_seen() {
    let judged = with_runtime(faults::mirror("write_past_the_end")).collect("--backend hip");
    judged.fails("output.bounds", "24 elements past the end of y");
    let project = with_runtime(Project::new(&format!("backend = \"hip\"\n{SPEC}"), KERNEL));
    project.write(
        "spec.toml",
        edited(
            &project.read("spec.toml"),
            &[("args =", "shared = 70000, args =")],
        ),
    );
    project
        .collect("")
        .fails("run.status", "this GPU allows 65536 in all");
}

/// The stand-in runs only code that it saw compiled, so the baseline is the same kernel as source.
#[test]
fn a_ready_code_object_runs_and_anything_else_by_that_name_is_refused() {
    let ready = SPEC[SPEC.find("[candidate]").unwrap()..].replace("kernel.cu", "kernel.hsaco");
    let project = with_runtime(Project::new(
        &(SPEC.replace("[candidate]", "[baseline]") + &ready),
        KERNEL,
    ));
    project.write("kernel.hsaco", compile("", KERNEL).unwrap().code);
    project.collect("--backend hip").exits(0);
    project.write("kernel.hsaco", "__CLANG_OFFLOAD_BUNDLE__");
    project
        .collect("--backend hip")
        .fails("run.status", "kernel.hsaco cannot be loaded");
}

#[test]
fn a_timed_case_runs_behind_the_blocker() {
    let project = with_runtime(Project::new(
        &edited(SPEC, &[("C = 100", "C = 100\ntimed = true")]),
        KERNEL,
    ));
    let judged = project.collect("--backend hip");
    judged
        .has("output.values", Pass, "timed launches")
        .has("timing.protocol", Pass, "cold cache");
    assert_eq!(judged.check("timing.protocol").values["blocker"], true);
    assert!(
        project
            .unpack("out.zip")
            .values()
            .any(|file| String::from_utf8_lossy(file).contains("HIP events"))
    );
}

#[test]
fn a_library_on_a_side_stream_fails_and_one_that_synchronises_is_timed_without_the_blocker() {
    let collect = |way| {
        let edits = [
            ("on_the_given_stream", way),
            ("-l:libcuda.so.1", "-lamdhip64"),
        ];
        with_runtime(timing::library_arms("driver-copy", &edits)).collect("--backend hip")
    };
    assert_eq!(
        collect("on_the_given_stream")
            .exits(0)
            .check("timing.protocol")
            .values["blocker"],
        true
    );
    collect("on_a_side_stream").fails("timing.streams", "outside the timed stream");
    collect("and_waited_for")
        .exits(0)
        .has("timing.protocol", Pass, "without the blocker");
}

#[test]
fn a_hip_file_goes_to_hipcc_and_to_no_other_backend() {
    let edits = [
        ("copy.cpp", "copy.hip"),
        ("-l:libcuda.so.1", "-lamdhip64"),
        (", timed = true", ""),
    ];
    let project = timing::library_arms("driver-copy", &edits);
    project.write("driver-copy.hip", project.read("driver-copy.cpp"));
    project
        .collect("--backend host")
        .exits(3)
        .has("run.status", NotChecked, "`--backend hip`");

    let project = with_hipcc(project);
    project.collect("--backend hip").exits(0);
    assert!(
        project
            .unpack("out.zip")
            .values()
            .any(|file| String::from_utf8_lossy(file).contains("HIP version: 0.0"))
    );
}

#[test]
fn a_launcher_is_called_and_timed() {
    let program = r#"#include <cstring>
        using hipError_t = int;
        using hipStream_t = struct ihipStream_t*;
        extern "C" hipError_t hipMemcpyDtoDAsync(void*, const void*, size_t, hipStream_t);
        hipError_t failure;
        hipError_t hipGetLastError() { return failure; }
        const char* hipGetErrorString(hipError_t) { return "the copy was refused"; }
        void copy(const float* x, float* y, int n, hipStream_t stream) { failure = hipMemcpyDtoDAsync(y, x, 4 * n, stream); }
        int main() {}"#;
    let run = |call: &str| {
        let arm = format!("source = 'copy.hip'\ncall = '{call}'");
        let edits = [
            ("library = \"driver-copy.cpp\"", arm.as_str()),
            ("-l:libcuda.so.1", "-lamdhip64"),
        ];
        with_hipcc(timing::library_arms("driver-copy", &edits).with("copy.hip", program))
            .collect("--backend hip")
    };
    run("copy(x, y, N, stream)")
        .exits(0)
        .has("timing.streams", Pass, "");
    run("copy(x, y, N, nullptr)")
        .exits(0)
        .has("timing.streams", Pass, "");
    run("copy(x, y, N - 1, stream)").fails("output.written", "");
    run("copy(x, nullptr, N, stream)").fails("run.status", "the copy was refused");
}
