"""The GPU path, as far as a stand-in for the drivers goes. Nothing here is a GPU's result."""

import json
import os
import sys
from itertools import chain
from pathlib import Path

import kassay
import pytest
from support import REPOSITORY, check, failures, run, stored


def environment_of_the_stand_in():
    toolkit, links = Path(os.environ["CUDA_HOME"]), Path("links").resolve()
    nvrtc = next(toolkit.glob("lib*/libnvrtc.so.1[23]"))
    rocm = Path(os.environ["ROCM_PATH"])
    hiprtc = next(
        chain(rocm.glob("lib*/libhiprtc.so.[67]"), rocm.glob("lib/*/libhiprtc.so.[67]"))
    ).resolve()
    links.mkdir()
    for name in (
        "libcuda.so",
        "libcuda.so.1",
        "libnvidia-ml.so.1",
        "libnvrtc.so.13",
        "libamdhip64.so.6",
        hiprtc.name,
    ):
        (links / name).symlink_to(os.environ["KASSAY_STAND_IN_LIBRARY"])
    environment = os.environ | dict.fromkeys(
        ["LD_LIBRARY_PATH", "CUDA_HOME", "ROCM_PATH"], links
    )
    return environment | {
        "CUDA_PATH": toolkit,
        "KASSAY_STAND_IN_NVRTC": nvrtc,
        "KASSAY_STAND_IN_HIPRTC": hiprtc,
    }


def on_the_stand_in(backend, *arms):
    finished = run(
        sys.executable,
        Path(__file__).with_name("stand_in_gpu.py"),
        backend,
        *arms,
        env=environment_of_the_stand_in(),
    )
    assert finished.returncode == 0, finished.stderr
    return kassay.verify("run.zip")


@pytest.mark.parametrize("backend", ["cuda", "hip"])
def test_both_forms_are_timed_on_the_frameworks_stream_behind_the_hold(backend):
    report = on_the_stand_in(backend, "handed", "returning")
    assert check(report, "run.status").values["backend"] == backend, report
    assert [
        check(report, id).outcome for id in ("output.values", "timing.streams")
    ] == ["pass"] * 2, report
    assert json.loads(stored("cases/0/timing.json"))["blocker"]
    assert "allow_tf32=True" in check(report, "run.provenance").message


@pytest.mark.parametrize(
    ("arms", "id"),
    [
        (("handed", "aside"), "timing.streams"),
        (("scavenging", "returning"), "output.values"),
    ],
)
def test_a_side_stream_and_a_freed_answer_win_nothing(arms, id):
    assert id in failures(on_the_stand_in("cuda", *arms))


def test_the_gpu_checks_comparison_with_the_machine_runs():
    script = REPOSITORY / "tests/gpu/machine.py"
    finished = run(sys.executable, "-B", script, env=environment_of_the_stand_in())
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert "tensor core: 7 of 7 agree" in finished.stdout
