"""Evidence that a kernel is correct and faster, which anyone can re-check without a GPU."""

import math
import numbers
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from os import PathLike
from typing import Literal

from kassay import _arm, _native, _time_limit, _triton_driver
from kassay._native import Error
from kassay._report import Check, Report

__all__ = ["Check", "Error", "Report", "compare", "emulate", "verify"]
__version__ = _native.VERSION

_Path = str | PathLike[str]


def compare(
    baseline: Callable[..., object] | None,
    candidate: Callable[..., object],
    definition: str,
    cases: Sequence[Mapping[str, object]] | None = None,
    out: _Path | None = "run.zip",
    backend: Literal["auto", "host", "cuda", "hip", "ptx"] = "auto",
    claim: float | Mapping[str, float] | None = None,
    tolerance: Mapping[str, object] | None = None,
    *,
    reference: Callable[..., object] | None = None,
    fills: Mapping[str, Mapping[str, object]] | None = None,
    timing: Mapping[str, object] | None = None,
    name: str | None = None,
    seed: int | None = None,
    nonce: str = "",
    policy: _Path | None = None,
    framework: Literal["auto", "numpy", "torch"] = "auto",
    time_limit: float = 600,
    arch: str = "sm_80",
) -> Report:
    """Checks and times two callables, verifies the bundle, and writes it to `out` unless that is `None`.

    Each is called with the inputs in declared order. It returns the outputs, or writes them to a keyword-only `out`.
    `cases`, `tolerance`, `fills` and `timing` are as in a spec file, and `claim` is a speed-up such as 1.10.
    With `reference`, that callable gives the right answers, and `definition` only declares the outputs.
    On `ptx`, Triton kernels are compiled for `arch` and run with no GPU, with every memory access checked.

    A callable that fails, exits, or takes over `time_limit` seconds for one call gives a report that fails, and such a
    report is false. Arguments that cannot be used raise `Error`.
    """
    inputs = _read(policy=policy)
    if policy is not None:
        _native.check_policy(inputs["policy"])
    if not isinstance(time_limit, numbers.Real) or not float(time_limit) > 0:
        raise Error(
            f"time_limit is {time_limit!r}, and must be a number of seconds above 0"
        )
    # 53 bits, which every JSON reader keeps exactly.
    seed = secrets.randbits(53) if seed is None else seed
    if not 0 <= seed < 2**64:
        raise Error(f"seed is {seed}, and must be from 0 to 2**64 - 1")
    arms, shared = _arm.place(baseline, candidate, reference, backend, framework, arch)
    outline = {
        "name": getattr(candidate, "__name__", type(candidate).__name__).strip("<>")
        if name is None
        else name,
        "definition": definition,
        "cases": cases,
        "claim": claim
        if claim is None or isinstance(claim, Mapping)
        else {"speedup": claim},
        "tolerance": tolerance,
        "fills": fills,
        "timing": timing,
    }
    try:
        with _time_limit.interrupter() as interrupt:
            bundle = _native.collect(
                outline,
                arms,
                seed,
                nonce,
                out,
                inputs.get("policy"),
                (time_limit, interrupt),
            )
    finally:
        if shared:
            shared.close()
    # Another process may have written to `out` by now.
    return Report(
        *_native.verify(
            inputs | {"evidence": bundle, "budget": _budget(math.inf)}, natively=False
        )
    )


def emulate(arch: str = "sm_80") -> AbstractContextManager[None]:
    """Within this, Triton and PyTorch find a GPU that is the PTX machine. Import a module in it that asks for one."""
    return _triton_driver.emulating(_native.Machine(arch))


def verify(
    file: _Path,
    *,
    policy: _Path | None = None,
    signers: _Path | None = None,
    engine: Literal["wasm", "native"] = "wasm",
    budget: float | None = None,
) -> Report:
    """Re-checks a bundle or another program's file, as `kassay verify` does. Raises `Error` if it cannot be read.

    It raises too if verifying would take over about `budget` seconds, by default 60. `math.inf` sets no limit.
    """
    _arm.check_choice("engine", engine, ["wasm", "native"])
    inputs = _read(evidence=file, policy=policy, signers=signers)
    if budget is not None:
        inputs["budget"] = _budget(budget)
    return Report(*_native.verify(inputs, natively=engine == "native"))


def _budget(seconds: float) -> bytes:
    return b"unlimited" if seconds == math.inf else str(seconds).encode()


def _read(**files: _Path | None) -> dict[str, bytes]:
    return {
        name: _native.read(path) for name, path in files.items() if path is not None
    }
