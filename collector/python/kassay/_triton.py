"""Records the Triton kernels that a callable launches: their source, their configuration and their code."""

import hashlib
import inspect
import json
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest import mock

from kassay import _inductor
from kassay._native import without_paths
from kassay._source import Source
from kassay._triton_ptx import Ptx, assembler

_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg", "shared")
_ARRAY = re.compile(r"(?m)^(\.global .*\.b8 .*= \{)([\d, ]+)(?=\})")


@dataclass
class _Launch:
    name: str
    source: Callable[[], str]
    settings: dict[str, object]
    code: Callable[[], Mapping[str, bytes]]
    """By form. Triton's interpreter has none."""
    is_tuned: bool = False
    assembler: Callable[[], object] | None = None

    @classmethod
    def of(
        cls,
        function: Any,
        compiled: Any,
        args: Sequence[object],
        kwargs: Mapping[str, object],
    ) -> "_Launch":
        parameters = inspect.signature(function).parameters
        given = {name: it.default for name, it in parameters.items()}
        given |= dict(zip(parameters, args)) | dict(kwargs)
        constants = [
            name for name, it in parameters.items() if "constexpr" in str(it.annotation)
        ]
        settings = {
            name: given[name] for name in (*constants, *_OPTIONS) if name in given
        }
        metadata, code = (
            getattr(compiled, "metadata", None),
            getattr(compiled, "asm", {}),
        )
        settings |= {
            it: getattr(metadata, it) for it in _OPTIONS if hasattr(metadata, it)
        }
        return cls(
            function.__name__,
            lambda: Source(function).text,
            settings,
            lambda: code,
            assembler=partial(assembler, metadata) if "ptx" in code else None,
        )


class Recorder:
    def __init__(self) -> None:
        self._pending: list[_Launch] = []
        self._sources: dict[str, str] = {}
        self._code: dict[str, bytes] = {}
        self._records: list[dict[str, object]] = []
        self._modules: dict[str, Ptx] = {}
        self.can_be_logged = False
        """Whether the last call launched kernels, and all in the way that a launch log sees."""

    def watch(self, call: Callable[[], object]) -> object:
        """Triton is as it was when this returns, so a timed call pays nothing."""
        hooks = [
            ("triton.runtime.jit", "JITFunction", "run", self._launch),
            ("triton.runtime.interpreter", "InterpretedFunction", "run", self._launch),
            ("triton.runtime.autotuner", "Autotuner", "run", self._tune),
            (
                "triton.compiler.compiler",
                "CompiledKernel",
                "launch_metadata",
                self._launch_handle,
            ),
            (_inductor.MODULE, "CachingAutotuner", "run", self._launch_generated),
        ]
        with ExitStack() as stack:
            for module, name, method, hook in hooks:
                kind = getattr(sys.modules.get(module), name, None)
                if kind is not None:
                    stack.enter_context(_hooked(kind, method, hook))
            result = call()
        launches, self._pending = self._pending, []
        self.can_be_logged = bool(launches) and all(it.assembler for it in launches)
        for launch in launches:
            self._record(launch)
        return result

    def keep(self, modules: list[Ptx]) -> None:
        self._modules |= {it.file: it for it in modules}

    def files_for_replay(self) -> dict[str, bytes]:
        """The PTX, and of each file that it names the lines that are in a recorded kernel, with the others blank."""
        recorded = {
            line.strip()
            for text in self._sources.values()
            for line in text.splitlines()
        }
        lines: dict[str, dict[int, str]] = {}
        for module in self._modules.values():
            for file, own in module.lines.items():
                lines.setdefault(file, {}).update(
                    {n: it for n, it in own.items() if it.strip() in recorded}
                )
        excerpts = {
            file: "".join(
                own.get(number, "") + "\n" for number in range(1, max(own) + 1)
            )
            for file, own in lines.items()
            if own and re.fullmatch(r"[\w./-]+\.py", file)
        }
        texts = excerpts | {
            file: _ARRAY.sub(_blanked, it.text) for file, it in self._modules.items()
        }
        return {file: text.encode() for file, text in texts.items()}

    def files(self) -> tuple[dict[str, bytes], dict[str, bytes]]:
        """The arm's further sources, and what goes into its code archive."""
        listing = (
            {"kernels.json": json.dumps(self._records, indent=2).encode()}
            if self._records
            else {}
        )
        return {
            f"triton/{name}.py": text.encode() for name, text in self._sources.items()
        }, self._code | listing

    def _launch(
        self, run: Any, kernel: Any, /, *args: object, **kwargs: object
    ) -> object:
        before = len(self._pending)
        compiled = run(kernel, *args, **kwargs)
        if not kwargs.get("warmup"):
            self._pending[before:] = [_Launch.of(kernel.fn, compiled, args, kwargs)]
        return compiled

    def _launch_handle(self, describe: Any, compiled: Any, /, *args: object) -> object:
        """Every launch of compiled code comes here, with a grid and a stream before its arguments. The
        other hooks replace this record, but none sees a launch through the handle that `warmup` gives."""
        if kernel := getattr(compiled.src, "fn", None):
            self._pending.append(_Launch.of(kernel.fn, compiled, args[2:], {}))
        return describe(compiled, *args)

    def _launch_generated(
        self, run: Any, tuner: Any, /, *args: object, **kwargs: object
    ) -> object:
        before = len(self._pending)
        result = run(tuner, *args, **kwargs)
        del self._pending[before:]
        self._pending.append(
            _Launch(
                tuner.fn.__name__,
                lambda: without_paths(tuner.fn.src),
                _inductor.settings(tuner),
                lambda: _inductor.code(tuner),
                is_tuned=True,
            )
        )
        return result

    def _tune(self, run: Any, tuner: Any, /, *args: object, **kwargs: object) -> object:
        before = len(self._pending)
        compiled = run(tuner, *args, **kwargs)
        # All but the last launch were trials.
        del self._pending[before:-1]
        for launch in self._pending[before:]:
            launch.is_tuned = True
        return compiled

    def _record(self, launch: _Launch) -> None:
        name, text, code = launch.name, launch.source(), launch.code()
        if text not in self._sources.setdefault(name, text):
            self._sources[name] += f"\n\n{text}"
        record: dict[str, object] = {
            "kernel": name,
            "triton": sys.modules["triton"].__version__,
            "autotuned": launch.is_tuned,
            "configuration": {
                key: _plain(value) for key, value in launch.settings.items()
            },
        }
        if launch.assembler:
            record["assembler"] = launch.assembler()
        for form in ("cubin", "hsaco"):
            if form in code:
                digest = hashlib.sha256(code[form]).hexdigest()
                file = f"{name}-{digest[:12]}.{form}"
                self._code[file] = _without_folders(code[form])
                record |= {"file": file, "sha256_as_run": digest}
        if record not in self._records:
            self._records.append(record)


def _hooked(
    kind: Any, method: str, hook: Callable[..., object]
) -> AbstractContextManager[object]:
    own = getattr(kind, method)
    return mock.patch.object(
        kind, method, lambda self, /, *args, **kwargs: hook(own, self, *args, **kwargs)
    )


def _plain(value: object) -> object:
    if value is None or type(value) in (bool, int):
        return value
    return without_paths(str(getattr(value, "__name__", value)))


def _blanked(array: re.Match[str]) -> str:
    """An assertion names its file in an array of bytes."""
    content = _without_folders(bytes(int(it) for it in array[2].split(",")))
    return array[1] + ", ".join(map(str, content))


def _without_folders(code: bytes) -> bytes:
    """Line tables name the folder of each source file. Blanking those moves no byte."""
    files = [
        getattr(module, "__dict__", {}).get("__file__")
        for module in list(sys.modules.values())
    ]
    folders = {
        os.path.dirname(os.path.abspath(file))
        for file in files
        if isinstance(file, str)
    }
    for folder in sorted(
        folders | _inductor.folders() | {os.getcwd(), os.path.expanduser("~")},
        key=len,
        reverse=True,
    ):
        # A name of a few bytes could be machine code.
        if len(folder) > 4:
            code = code.replace(os.fsencode(folder), b"_" * len(os.fsencode(folder)))
    return code
