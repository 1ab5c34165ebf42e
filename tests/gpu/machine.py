"""Runs each of instructions.py's cases on the PTX machine and on the GPU, and compares the results."""

import ctypes
import sys
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np
import operands
from instructions import FAMILIES, Case
from kassay._native import Machine

SHAPE = (operands.THREADS, operands.RESULT_WORDS)


def target_of(sm_version: int) -> str:
    return "sm_90a" if sm_version == 90 else "sm_80"


def on_the_machine(ptx: str, target: str, given: bytes) -> Any:
    machine = Machine(target)
    buffers = {
        "operands": np.frombuffer(given, np.uint32).copy(),
        "results": np.zeros(SHAPE, np.uint32),
    }
    machine.launch(
        machine.load(ptx, "run", "."),
        ([1, 1, 1], operands.THREADS, 0, False),
        [it.ctypes.data.to_bytes(8, "little") for it in buffers.values()],
        [(name, it.ctypes.data, it.nbytes, 4) for name, it in buffers.items()],
    )
    return buffers["results"]


class Gpu:
    def __init__(self, given: bytes) -> None:
        self._driver = ctypes.CDLL("libcuda.so.1")
        context, major, minor = c_void_p(), c_int(), c_int()
        self._call("cuInit", 0)
        self._call("cuDevicePrimaryCtxRetain", byref(context), 0)
        self._call("cuCtxSetCurrent", context)
        self._call("cuDeviceGetAttribute", byref(major), 75, 0)
        self._call("cuDeviceGetAttribute", byref(minor), 76, 0)
        self.sm_version = 10 * major.value + minor.value
        self._buffers = c_uint64(), c_uint64()
        for buffer in self._buffers:
            self._call("cuMemAlloc_v2", byref(buffer), c_size_t(len(given)))
        self._call(
            "cuMemcpyHtoDAsync_v2", self._buffers[0], given, c_size_t(len(given)), None
        )

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._driver, name)(*arguments):
            raise RuntimeError(f"{name} gave error {status}")

    def run(self, ptx: str) -> Any:
        module, function, results = c_void_p(), c_void_p(), np.zeros(SHAPE, np.uint32)
        self._call("cuModuleLoadDataEx", byref(module), ptx.encode(), 0, None, None)
        self._call("cuModuleGetFunction", byref(function), module, b"run")
        arguments = (c_void_p * 2)(*map(ctypes.addressof, self._buffers))
        self._call(
            "cuLaunchKernel",
            function,
            1,
            1,
            1,
            operands.THREADS,
            1,
            1,
            0,
            None,
            arguments,
            None,
        )
        self._call(
            "cuMemcpyDtoHAsync_v2",
            c_void_p(results.ctypes.data),
            self._buffers[1],
            c_size_t(results.nbytes),
            None,
        )
        self._call("cuCtxSynchronize")
        return results


def as_rows(values: Any) -> Any:
    return np.ascontiguousarray(values).reshape(operands.THREADS, -1)


def read_like(expected: Any, words: Any) -> Any:
    return words.view(expected.dtype)[:, : expected.shape[1]]


def difference(case: Case, ours: Any, theirs: Any) -> str | None:
    if case.tolerance:
        agree = np.isclose(ours, theirs, case.tolerance, case.tolerance)
    else:
        agree = as_rows(ours).view(np.uint8) == as_rows(theirs).view(np.uint8)
    wrong = np.flatnonzero(~agree.all(1))
    return (
        f"{len(wrong)} threads differ, first {wrong[0]}: {ours[wrong[0]]} and {theirs[wrong[0]]}"
        if len(wrong)
        else None
    )


def main() -> int:
    values = operands.make()
    given = operands.to_bytes(values)
    gpu, differing = Gpu(given), 0
    target = target_of(gpu.sm_version)
    for family, cases in FAMILIES.items():
        able = [it for it in cases if it.sm_version in (80, gpu.sm_version)]
        before = differing
        for case in able:
            ptx, expected = (
                operands.kernel(case.code, target),
                as_rows(case.expected(values)),
            )
            ours, theirs = (
                read_like(expected, it)
                for it in (on_the_machine(ptx, target, given), gpu.run(ptx))
            )
            if found := difference(case, ours, theirs):
                differing += 1
                print(f"DIFFERS on the machine and the GPU: {case.code}: {found}")
        print(
            f"{family}: {len(able) - differing + before} of {len(able)} agree",
            flush=True,
        )
    return int(differing > 0)


if __name__ == "__main__":
    sys.exit(main())
