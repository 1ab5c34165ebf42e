"""`python -m kassay define`: prints the definition of PyTorch code, for a spec."""

import argparse
import json
import runpy
import sys
from pathlib import Path
from typing import Any

from kassay._native import Error


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "python -m kassay define",
        description="Runs a Python file, and prints the definition of a function or a module in it.",
    )
    parser.add_argument(
        "code",
        metavar="FILE.py:FUNCTION",
        help="a class is made from the file's get_init_inputs(), if it has that",
    )
    parser.add_argument(
        "sizes",
        metavar="SIZE=VALUE",
        nargs="*",
        type=_size,
        help="a value for each parameter of the inputs' function",
    )
    parser.add_argument(
        "--inputs",
        metavar="FUNCTION",
        help="the function that makes example arguments (default: inputs, or else get_inputs)",
    )
    parser.add_argument("--backward", action="store_true", help="add the gradients")
    options = parser.parse_intermixed_args(words)
    try:
        print(_definition(options), end="")
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


def _size(word: str) -> tuple[str, Any]:
    name, _, value = word.partition("=")
    try:
        return name, json.loads(value)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"write a name and a number, as in N=128, and not {word!r}"
        ) from None


def _definition(options: argparse.Namespace) -> str:
    file, _, name = options.code.rpartition(":")
    if not Path(file).is_file():
        raise Error(f"{options.code!r} is no FILE.py:FUNCTION with a file that exists")
    sys.path.insert(0, str(Path(file).resolve().parent))
    try:
        from kassay._trace.problem import Problem

        found = runpy.run_path(file)
        maker = options.inputs or ("inputs" if "inputs" in found else "get_inputs")
        if missing := [it for it in (name, maker) if not callable(found.get(it))]:
            raise Error(
                f"{file} defines no function `{missing[0]}`. Name the code after the colon, and what makes its arguments with --inputs"
            )
        function = (
            found[name](*found.get("get_init_inputs", list)())
            if isinstance(found[name], type)
            else found[name]
        )
    except Error:
        raise
    except Exception as error:
        raise Error(f"running {file} raised {type(error).__name__}: {error}") from error
    problem = Problem(function, found[maker], [dict(options.sizes)], options.backward)
    if problem.lack:
        raise Error(
            f"there is no formula for {problem.lack}. Write that step with other operators, or use `kassay.compare`, which can do without"
        )
    return problem.definition
