"""Unchanged Triton wrappers on the PTX machine. `./x test` runs these with the oldest Triton that works, too."""

import ctypes
import hashlib
import json
import sys
import zipfile
from pathlib import Path

import kassay
import pytest
from support import DOUBLE, REPOSITORY, check, compare, failures, run
from test_stand_in import environment_of_the_stand_in

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
tl = triton.language
empty_like, zeros_like = torch.empty_like, torch.zeros_like


@triton.autotune(
    [triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 128})], key=["n"]
)
@triton.jit
def double(x, y, n, EXTRA: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, 2 * tl.load(x + at, mask=at < n + EXTRA), mask=at < n)


def doubling(extra):
    def wrapper(x):
        assert x.is_cuda and torch.cuda.is_available()
        y = torch.empty(x.shape, dtype=x.dtype, device="cuda")
        double[lambda it: (triton.cdiv(x.numel(), it["BLOCK"]),)](
            x, y, x.numel(), extra
        )
        return y

    return wrapper


@triton.jit
def product(a, b, c, K: tl.constexpr):
    side, along = tl.arange(0, 64), tl.arange(0, 32)
    sums = tl.zeros((64, 64), c.dtype.element_ty)
    for k in range(0, K, 32):
        left = tl.load(a + side[:, None] * K + k + along)
        right = tl.load(b + side[:, None] * K + k + along)
        sums = tl.dot(left, right.T, sums, out_dtype=c.dtype.element_ty)
    tl.store(c + side[:, None] * 64 + side, sums)


@triton.jit
def double_in_place(y, SHIFT: tl.constexpr):
    at = tl.arange(0, 64)
    tl.store(y + at, 2 * tl.load(y + (at + SHIFT) % 64))


@triton.jit
def double_tiles(x, y):
    at = [tl.program_id(0) * 8, 0]
    y.store(at, 2 * x.load(at))


def test_with_no_gpu_a_triton_wrapper_runs_on_the_machine():
    report = compare(lambda x: torch.add(x, x), doubling(0))
    assert report and check(report, "memory.bounds").outcome == "pass"
    assert "not GPU evidence" in report.summary
    assert check(report, "replay.values").assurance == "recomputed"
    assert not double.cache and not torch.zeros(1).is_cuda


def test_a_mask_that_is_one_too_wide_fails_at_its_line():
    report = compare(None, doubling(1), backend="ptx")
    assert failures(report) == {"memory.bounds"}
    lines = Path(__file__).read_text().splitlines()
    line = next(at for at, text in enumerate(lines, 1) if "n + EXTRA" in text)
    message = check(report, "memory.bounds").message
    assert f"test_triton.py:{line}" in message and "x[297]" in message


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32", "e5m2", "e4m3", "i8"])
def test_products_in_each_type(arch, dtype):
    result, kind = ("i32", torch.int32) if dtype == "i8" else ("f32", torch.float32)

    def wrapper(a, b):
        c = torch.empty(64, 64, dtype=kind, device=a.device)
        product[(1,)](a, b, c, 128)
        return c

    definition = (
        "".join(f"in {name}: {dtype}[N,K] ~ integers(-4, 4)\n" for name in "ab")
        + f"out c: {result}[i<N, j<N] = sum(k<K: a[i,k] * b[j,k])"
    )
    report = compare(
        None, wrapper, [{"N": 64, "K": 128}], definition, backend="ptx", arch=arch
    )
    if (arch, dtype) == ("sm_80", "e4m3"):
        assert not report and "fp8e4nv" in str(report)
    else:
        assert report and check(report, "memory.races").outcome == "pass"
        assert check(report, "replay.values").outcome == "pass"


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_tensor_descriptors(arch):
    from triton.tools.tensor_descriptor import TensorDescriptor

    def wrapper(x):
        y = torch.empty_like(x)
        double_tiles[(2,)](
            *(TensorDescriptor.from_tensor(it, [8, 32]) for it in (x, y))
        )
        return y

    report = compare(
        None, wrapper, [{"M": 13, "N": 24}], DOUBLE, backend="ptx", arch=arch
    )
    assert report and check(report, "replay.values").outcome == "pass"


@pytest.mark.parametrize(("shift", "failed"), [(0, set()), (1, {"memory.races"})])
def test_spare_threads_may_read_what_is_updated_in_place(shift, failed):
    def wrapper(x):
        y = x.clone()
        double_in_place[(1,)](y, shift, num_warps=8)
        return y

    report = compare(None, wrapper, [{"M": 1, "N": 64}], backend="ptx")
    assert failures(report) - {"output.values", "output.repeat"} == failed
    assert shift or report and check(report, "replay.values").outcome == "pass"


def test_the_bundles_own_ptx_is_what_is_replayed_and_it_names_no_folder():
    assert compare(None, doubling(0), backend="ptx")
    assert (
        "new inputs"
        in check(kassay.verify("run.zip", replay_seed="1"), "replay.values").message
    )
    with zipfile.ZipFile("run.zip") as bundle:
        files = {name: bundle.read(name) for name in bundle.namelist()}
    assert not [name for name, it in files.items() if bytes(REPOSITORY) in it]
    assert b"\n    tl.store(y + at, 2 *" in files["code/candidate/test_triton.py"]
    with zipfile.ZipFile(zipfile.ZipFile("run.zip").open("code/candidate.bin")) as code:
        assert json.loads(code.read("kernels.json"))[0]["assembler"]["options"] == [
            "--gpu-name=sm_80"
        ]

    manifest = json.loads(files["manifest.json"])
    entry = next(it for it in manifest["files"] if it["path"].endswith(".ptx"))
    forged = (
        files[entry["path"]]
        .replace(b"add.f32", b"sub.f32")
        .replace(b"0f40000000", b"0f40400000")
    )
    entry["sha256"] = hashlib.sha256(forged).hexdigest()
    files |= {entry["path"]: forged, "manifest.json": json.dumps(manifest)}
    with zipfile.ZipFile("forged.zip", "w") as bundle:
        for name, content in files.items():
            bundle.writestr(name, content)
    assert failures(kassay.verify("forged.zip")) == {"replay.values"}


@pytest.mark.parametrize(
    ("wrapper", "cause"),
    [
        (lambda x: doubling(0)(x * 1), "as x may be the work of PyTorch's own kernels"),
        (lambda x: doubling(0)(torch.empty_like(x).copy_(x)), "as x may be the work of"),
        (lambda x: doubling(0)(x).mul_(1), "no recorded kernel, gives its outputs"),
        (lambda x: doubling(0)(x).data.mul_(1), "no recorded kernel, gives"),
        (lambda x: doubling(0)(x.clone().data.mul_(1)), "as x may be the work of"),
        (lambda x: torch.from_numpy(doubling(0)(x).numpy()), "no recorded kernel"),
        (torch.inference_mode()(lambda x: doubling(0)(x).mul_(1)), "no recorded kernel"),
        (
            torch.inference_mode()(lambda x: doubling(0)(x.clone()[:].mul_(1))),
            "as x may be the work of",
        ),
        (lambda x: doubling(int(x[0, 0] > 99))(x), "reads a tensor's values"),
    ],
)
def test_what_pytorch_has_a_part_in_is_not_replayed_and_says_so(wrapper, cause):
    report = compare(None, wrapper, backend="ptx")
    replay = check(report, "replay.values")
    assert report and replay.outcome == "not_checked" and cause in replay.message


def with_an_imported_factory(x):
    y = empty_like(x)
    double.fn[(1,)](x, y, x.numel(), 0, 512)
    return y


def through_a_handle(x):
    y = torch.empty_like(x)
    handle = double.fn.warmup(x, y, x.numel(), 0, 512, grid=(1,))
    handle[(1, 1, 1)](x, y, x.numel(), 0, 512)
    return y


@pytest.mark.parametrize(
    "wrapper",
    [
        with_an_imported_factory,
        through_a_handle,
        torch.inference_mode()(lambda x: doubling(0)(x.clone())),
    ],
)
def test_other_ways_to_allocate_and_launch_are_replayed(wrapper):
    report = compare(None, wrapper, backend="ptx")
    replay = check(report, "replay.values")
    assert (replay.outcome, replay.assurance) == ("pass", "recomputed")
    assert "sources/candidate/triton/double.py" in zipfile.ZipFile("run.zip").namelist()
    assert empty_like is torch.empty_like


@triton.jit
def add_twice(x, y, n):
    at = tl.arange(0, 512)
    before = tl.load(y + at, mask=at < n)
    tl.store(y + at, before + 2 * tl.load(x + at, mask=at < n), mask=at < n)


@pytest.mark.parametrize("is_cleared", [True, False])
def test_reading_what_torch_empty_left_fails_even_where_that_was_zeros(is_cleared, monkeypatch):
    # A script's module has two names too.
    monkeypatch.setitem(sys.modules, "alias", sys.modules[__name__])

    def wrapper(x):
        y = zeros_like(x) if is_cleared else empty_like(x)
        # As fresh memory often is, and unseen by PyTorch.
        ctypes.memset(y.data_ptr(), 0, y.nbytes)
        add_twice[(1,)](x, y, x.numel())
        return y

    report = compare(None, wrapper, backend="ptx")
    assert bool(report) == is_cleared
    assert is_cleared or "memory.uninitialized" in failures(report)


def test_an_element_that_is_right_by_luck_is_named_as_never_written():
    def wrapper(x):
        y, right = torch.empty_like(x), 2 * x
        ctypes.memmove(y.data_ptr(), right.data_ptr(), y.nbytes)
        double.fn[(1,)](x, y, x.numel() - 1, 0, 512)
        return y

    replay = check(compare(None, wrapper, backend="ptx"), "replay.values")
    assert replay.outcome == "fail" and "y[8,32] was never written" in replay.message


@triton.jit
def sum_of_squares(x, y):
    row = tl.load(x + tl.program_id(0) * 64 + tl.arange(0, 64))
    tl.store(y + tl.program_id(0), tl.sum(row * row, 0))


def test_lanes_may_store_one_reduction_though_fusing_rounds_them_apart():
    def wrapper(x):
        y = x.new_empty(len(x))
        sum_of_squares[(len(x),)](x, y, enable_fp_fusion=True)
        return y

    definition = "in x: f32[M,N] ~ normal(1)\nout y: f32[i<M] = sum(j<N: x[i,j] * x[i,j])"
    assert compare(None, wrapper, [{"M": 40, "N": 64}], definition, backend="ptx")


def test_emulate_lends_triton_a_gpu():
    with kassay.emulate("sm_90"):
        assert triton.runtime.driver.active.get_current_target().arch == 90
        assert doubling(0)(torch.ones(3, device="cuda")).tolist() == [2, 2, 2]


def test_the_gpu_checks_kernel_is_right_on_the_machine_and_on_the_stand_in():
    spec = REPOSITORY / "collector/workloads/attention/spec.toml"
    finished = run(
        sys.executable,
        REPOSITORY / "tests/gpu/triton_attention.py",
        spec,
        "run.zip",
        "--ptx",
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert check(kassay.verify("run.zip"), "memory.races").outcome == "pass"

    sys.path.append(str(REPOSITORY / "tests/gpu"))
    from triton_attention import attention_kernel

    with kassay.emulate("sm_90"):
        tensors = [torch.empty(64, dtype=torch.float16)] * 4
        built = triton.jit(attention_kernel).warmup(
            *tensors, 65, 0.125, 64, 64, 64, grid=(1,)
        )
    Path("kernel.cubin").write_bytes(built.asm["cubin"])
    Path("spec.toml").write_text(
        "'''".join(spec.read_text().split("'''")[:2])
        + f"""'''
        cases = [{{ B = 1, H = 2, S = 65, D = 64 }}]
        [candidate]
        source = "kernel.cubin"
        [[candidate.launch]]
        kernel = "attention_kernel"
        grid = [2, 2]
        block = 128
        shared = {built.metadata.shared}
        args = ["q", "k", "v", "o", "i32(S)", "f32(0.125)", "u64(0)", "u64(0)"]
        """
    )
    collect = ["collect", "spec.toml", "-o", "run.zip", "--backend", "cuda"]
    finished = run(
        sys.executable, "-m", "kassay", *collect, env=environment_of_the_stand_in()
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
