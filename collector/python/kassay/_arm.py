"""A callable as the native collector uses it."""

import functools
import inspect
import os
import platform
import sys
import traceback
from collections.abc import Callable, Sequence

from kassay._frameworks import Framework, NumPy, Torch
from kassay._native import Error, Lent
from kassay._source import Source, without_paths
from kassay._triton import Recorder

_Function = Callable[..., object]


class _Refusal(Exception):
    """What a callable returned is not what it should have."""


class Arm:
    def __init__(self, function: _Function, source: Source, framework: str, backend: str) -> None:
        self._function, self._packages = function, source.packages | {framework}
        self._framework: Framework = Torch() if framework == "torch" else NumPy()
        self._recorder = Recorder()
        self.source, self.backend = source.text, backend
        self.returns_outputs = not _takes_out(function)
        self.unavailable: str | None = None
        if backend != "host" and isinstance(self._framework, Torch) and self._framework.gpu() != backend:
            self.unavailable = f'PyTorch sees no {backend} GPU: install a build of it for one, or use backend="host".'

    def queue(self) -> tuple[int, int] | None:
        return self._framework.queue() if self.backend != "host" and isinstance(self._framework, Torch) else None

    def interpreter(self) -> tuple[str, str, list[str]]:
        """Its name and version, then the libraries and their settings."""
        names = sorted(self._packages - sys.stdlib_module_names - {"kassay"})
        versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in names}
        libraries = [f"{name}=={version}" for name, version in versions.items() if isinstance(version, str)]
        return platform.python_implementation(), platform.python_version(), libraries + self._framework.settings()

    def bind(self, inputs: list[Lent], outputs: list[Lent]) -> tuple[_Function, _Function]:
        """The call as it is timed, and the same with Triton's launches watched."""
        call = functools.partial(self._function, *map(self._framework.view, inputs))
        if not self.returns_outputs:
            views = tuple(map(self._framework.view, outputs))
            call = functools.partial(call, out=views[0] if len(views) == 1 else views)
        return call, functools.partial(self._recorder.watch, call)

    def export(self, result: object) -> list[tuple[object, object]] | None:
        if not self.returns_outputs:
            return None
        # PyTorch's named results are tuples too.
        return [self._export(it) for it in (result if isinstance(result, tuple | list) else [result])]

    def _export(self, tensor: object) -> tuple[object, object]:
        wanted = self._framework.tensor_type
        if isinstance(self._framework, NumPy):
            tensor = self._framework.as_array(tensor)
        if type(tensor) is not wanted:
            why = (
                "A subclass could put off its work until it is read."
                if isinstance(tensor, wanted)
                else "Return the outputs, or take them as a keyword-only `out`."
            )
            raise _Refusal(f"It returned {type(tensor).__name__}, and only a plain {wanted.__name__} will do. {why}")
        try:
            return self._framework.export(tensor)
        except BufferError as error:
            raise _Refusal(f"What it returned cannot be taken. {error}") from error

    def launched(self) -> tuple[dict[str, bytes], dict[str, bytes]]:
        return self._recorder.files()

    def explain(self, error: BaseException) -> str:
        if isinstance(error, _Refusal):
            return self.refusal(str(error))
        told = traceback.TracebackException.from_exception(error)
        told.stack[:] = [frame for frame in told.stack if os.path.dirname(frame.filename) != os.path.dirname(__file__)]
        # With no frame left, the callable was never entered, unless it is native code and has none.
        if not told.stack and isinstance(error, Error):
            return str(error)
        if not told.stack and isinstance(error, TypeError) and hasattr(self._function, "__code__"):
            return _for_a_bundle(
                f"It cannot be called: {error}. It gets the inputs in declared order, and `out` only if that is "
                "keyword-only, as in `def f(x, *, out)`."
            )
        return _for_a_bundle(f"It raised {type(error).__name__}.\n{''.join(told.format())}")

    def refusal(self, message: str) -> str:
        code = getattr(self._function, "__code__", None)
        frames = [(code.co_filename, code.co_firstlineno, code.co_name, None)] if code else []
        place = "".join(traceback.format_list(frames))
        return _for_a_bundle(f"{message}\nTraceback (the call had returned):\n{place}" if place else message)


def _for_a_bundle(text: str) -> str:
    return without_paths(text).rstrip().encode(errors="replace").decode()


def _takes_out(function: _Function) -> bool:
    try:
        out = inspect.signature(function).parameters.get("out")
    except ValueError:
        return False
    return out is not None and out.kind is inspect.Parameter.KEYWORD_ONLY


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise Error(f"{name} is {value!r}, and must be one of {', '.join(map(repr, choices))}")


def place(
    baseline: _Function | None, candidate: _Function, reference: _Function | None, backend: str, framework: str
) -> tuple[tuple[Arm | None, Arm], Arm | None]:
    """Gives each callable its framework and its device."""
    check_choice("backend", backend, ["auto", "host", "cuda", "hip"])
    check_choice("framework", framework, ["auto", "numpy", "torch"])
    optional = {"baseline": baseline, "reference": reference}
    functions = {"candidate": candidate} | {role: it for role, it in optional.items() if it is not None}
    for role, function in functions.items():
        if not callable(function):
            raise Error(f"the {role} is {type(function).__name__}, and must be a callable")
    sources = {role: Source(function) for role, function in functions.items()}
    named = {role: _named_by(source) if framework == "auto" else framework for role, source in sources.items()}
    usual = "torch" if backend in ("cuda", "hip") or "torch" in named.values() else "numpy"
    frameworks = {role: name or usual for role, name in named.items()}
    has_numpy_arm = "numpy" in (frameworks["candidate"], frameworks.get("baseline"))
    if backend == "auto":
        backend = "host" if has_numpy_arm else Torch().gpu() or "host"
    if has_numpy_arm and backend != "host":
        raise Error(
            f'a NumPy arm cannot run on {backend}: use backend="host", or framework="torch" if it takes tensors'
        )
    arms = {
        role: Arm(function, sources[role], frameworks[role], backend if frameworks[role] == "torch" else "host")
        for role, function in functions.items()
    }
    return (arms.get("baseline"), arms["candidate"]), arms.get("reference")


def _named_by(source: Source) -> str | None:
    if source.packages & {"torch", "triton"}:
        return "torch"
    return "numpy" if "numpy" in source.packages else None
