"""The GPU check's instructions: the assembler takes each, and the machine gives what the manual says."""

import os
import sys
from pathlib import Path

import pytest
from support import REPOSITORY, run

sys.path.append(str(REPOSITORY / "tests/gpu"))
import machine
import operands
from instructions import FAMILIES

VALUES = operands.make()
CASES = [case for cases in FAMILIES.values() for case in cases]


def results(case, target):
    ptx = operands.kernel(case.code, target)
    words = machine.on_the_machine(ptx, target, operands.to_bytes(VALUES))
    expected = machine.as_rows(case.expected(VALUES))
    return machine.read_like(expected, words), expected


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.code[:60])
def test_the_machine_gives_what_the_manual_says(case):
    target = machine.target_of(case.sm_version)
    Path("case.ptx").write_text(operands.kernel(case.code, target))
    assembled = run(
        Path(os.environ["CUDA_HOME"], "bin/ptxas"), "-arch", target, "case.ptx"
    )
    assert assembled.returncode == 0, assembled.stderr
    assert machine.difference(case, *results(case, target)) is None


@pytest.mark.parametrize(("family", "error"), [("integer", 1), ("approximate", 1e-4)])
def test_one_wrong_result_is_a_difference(family, error):
    case = FAMILIES[family][0]
    ours, theirs = results(case, "sm_80")
    theirs[77] += error
    assert machine.difference(case, ours, theirs).startswith(
        "1 threads differ, first 77"
    )
