"""A comparison of PyTorch code as it is: one definition for all cases, and callables that fit it."""

import ast
import inspect
import itertools
import logging
import math
import sys
import textwrap
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any
from unittest import mock

import torch
from torch._subclasses import fake_tensor
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from kassay._native import Error, without_paths
from kassay._trace import call
from kassay._trace.example import Arguments, Case, concrete
from kassay._trace.index import Untranslatable
from kassay._trace.state import State
from kassay._trace.unify import unify
from kassay._trace.writer import Written

_OF_THE_DATA = (
    GuardOnDataDependentSymNode,
    fake_tensor.DataDependentOutputException,
    fake_tensor.DynamicOutputShapeException,
)


class Problem:
    def __init__(
        self,
        function: Any,
        inputs: Callable[..., Any],
        cases: Sequence[Case] | None,
        backward: bool = False,
        overwrites: Collection[str] = (),
        ragged: bool = True,
    ) -> None:
        if not callable(inputs):
            raise Error(
                "`inputs` must be a function that makes the arguments, as in `inputs=lambda: torch.randn(8, 8)`"
            )
        self._function, self._inputs, self._options = (
            function,
            inputs,
            (backward, [overwrites] if isinstance(overwrites, str) else overwrites),
        )
        self.cases = None if cases is None else [dict(it) for it in cases]
        each = [it for table in cases or [{}] for it in _expanded(table)]
        if any(it.keys() != each[0].keys() for it in each):
            raise Error("every case must name the same sizes")
        largest = max(
            each,
            key=lambda it: math.prod(
                value for value in it.values() if type(value) is int
            ),
        )
        self._traced = {
            name: max(it[name] for it in each) if value == 1 else value
            for name, value in largest.items()
        }
        self._traces: dict[object, Written] = {}
        self.lack: str | None = None
        """What kept the outputs from getting formulas."""
        with _explained():
            try:
                self.definition = self._define(each, has_formulas=True)
            except (Untranslatable, RecursionError) as what:
                self.lack = (
                    str(what)
                    if isinstance(what, Untranslatable)
                    else "a chain of operators this long"
                )
                self.definition = self._define(each, has_formulas=False)
            timed = next(
                (
                    it
                    for table in cases or ()
                    if table.get("timed")
                    for it in _expanded(table)
                ),
                None,
            )
            if (
                ragged
                and timed
                and self.cases
                and (neighbour := self._neighbour(timed)) not in each
            ):
                # Only a trace shows whether the definition has room for it.
                with suppress(Exception):
                    self.definition = self._define(
                        [*each, neighbour], has_formulas=not self.lack
                    )
                    self.cases.append(neighbour)
                    each.append(neighbour)
            self._arguments = self._by_shapes(each)

    def _define(self, cases: list[dict[str, Any]], has_formulas: bool) -> str:
        """A case is traced anew if some test of its sizes goes another way than in every trace so far."""
        traces, texts = list[Written](), list[str]()
        # PyTorch takes a size of 1 for a constant, so the nearest that is not the first trace's stands for that.
        general = [
            {
                name: (3 if self._traced[name] == 2 else 2)
                if value == 1 and self._traced[name] != 1
                else value
                for name, value in it.items()
            }
            for it in cases
        ]
        for case in [self._traced, *general]:
            if not (covering := [it for it in traces if it.example.covers(case)]):
                traces += (covering := [self._trace(case, has_formulas)])
            texts.append(covering[0].text)
        self._written = traces[0]
        if text := unify(
            texts, [self._traced, *general], is_exhaustive=general == cases
        ):
            return text
        if has_formulas:
            raise Untranslatable("code that takes another path in some cases")
        raise Error(
            "the shapes of the results follow no one formula in all cases. Compare the cases in calls of their own"
        )

    def _neighbour(self, case: Case) -> dict[str, Any]:
        """Each even size is one less, if the code runs with that."""
        neighbour = dict(case)
        for name, value in case.items():
            if (
                type(value) is int
                and value > 2
                and value % 2 == 0
                and self._runs(neighbour | {name: value - 1})
            ):
                neighbour[name] = value - 1
        return neighbour

    def _runs(self, case: Case) -> bool:
        with suppress(Exception):
            return bool(
                self._written.example.covers(case)
                or self._trace(case, has_formulas=False)
            )
        return False

    def _trace(self, case: Case, has_formulas: bool) -> Written:
        key = (*case.values(), has_formulas)
        if key not in self._traces:
            self._traces[key] = Written(
                self._function, self._inputs, case, *self._options, has_formulas
            )
        return self._traces[key]

    def _by_shapes(self, cases: list[dict[str, Any]]) -> dict[object, Arguments]:
        """An arm sees only buffers, so their shapes must say which case's other arguments go with them."""
        found: dict[object, Arguments] = {}
        for case in cases:
            arguments = concrete(self._inputs, case)
            earlier = found.setdefault(
                tuple(map(_stored_shape, arguments.tensors)), arguments
            )
            if any(
                not isinstance(it, torch.Tensor) and it != other
                for it, other in zip(arguments.leaves, earlier.leaves)
            ):
                raise Error(
                    f"{_label(case)} has the shapes of an earlier case, and other arguments. Change a shape too, or compare it in a call of its own"
                )
        return found

    def without_weights(self, function: Any) -> AbstractContextManager[None]:
        """No arm runs with the module's own values, so they are no part of its source."""
        state = State(function)
        return state.replaced(
            {
                name: torch.empty(0)
                for name in state.match(self._written.state, "arm")
                if name
            }
        )

    def fit(self, function: Any, role: str) -> Callable[..., tuple[Any, ...]]:
        written, state = self._written, State(function)
        names, places = (
            state.match(written.state, role),
            [written.declared.index(it) for it in written.names],
        )
        count = len(written.example.arguments.tensors)
        is_reference = role == "reference"

        def fitted(*buffers: Any) -> tuple[Any, ...]:
            given = [buffers[it] for it in places]
            arguments = self._arguments[tuple(tuple(it.shape) for it in given[:count])]
            if is_reference:
                given = [
                    it.double() if it.is_floating_point() and it.itemsize > 1 else it
                    for it in given
                ]
            tensors = [
                it.expand(like.shape) if 0 in like.stride() else it
                for it, like in zip(given, arguments.tensors)
            ] + given[count : count + len(names)]
            for place in written.signature.differentiated:
                tensors[place] = tensors[place].detach().requires_grad_()
            outputs = call.run(
                function,
                state,
                names,
                arguments,
                written.signature,
                tensors,
                given[len(tensors) :],
            )
            if is_reference:
                outputs = [it.to(dtype) for it, dtype in zip(outputs, written.types)]
            return tuple(
                it.detach() if type(it) is torch.Tensor else it for it in outputs
            )

        return fitted

    def note_the_lack(self) -> None:
        print(
            f"note: there is no formula for {self.lack}, so outputs are held to stored rows of the reference, run in f64.",
            file=sys.stderr,
        )
        self.definition = f"# There is no formula for {self.lack}.\n{self.definition}"

    def quote_the_source(self) -> None:
        """A reference that is only traced is stored nowhere else."""
        with suppress(OSError, TypeError, SyntaxError):
            source = ast.unparse(
                ast.parse(
                    textwrap.dedent(
                        inspect.getsource(
                            getattr(self._function, "forward", self._function)
                        )
                    )
                )
            )
            lines = (
                without_paths(source).splitlines() if not source.count("lambda") else []
            )
            self.definition = (
                "".join(f"# {line}\n" for line in lines[:100]) + self.definition
            )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        # Any handler, such as pytest's, has PyTorch describe every tensor that it traces.
        with mock.patch.object(logging.getLogger("torch.__trace"), "handlers", []):
            yield
    except Error:
        raise
    except _OF_THE_DATA as error:
        raise Error(
            "the code branches on a tensor's values, or makes a shape from them, so it cannot be traced. Use `torch.where`, or give a `definition` that declares the outputs, with a `reference`"
        ) from error
    except Exception as error:
        raise Error(
            f"the code could not be traced: {type(error).__name__}: {str(error).partition(chr(10))[0]}. It runs on tensors with no data, so give `reference=` in plain PyTorch if the baseline launches kernels of its own"
        ) from error


def _expanded(table: Case) -> list[dict[str, Any]]:
    if not isinstance(table, Mapping):
        raise Error(
            f'a case is {table!r}, and must be a dictionary such as {{"N": 128}}'
        )
    lists = {
        name: it.tolist() if hasattr(it, "tolist") else it
        for name, it in table.items()
        if name != "timed"
    }
    lists = {
        name: it if isinstance(it, list | tuple | range) else [it]
        for name, it in lists.items()
    }
    if wrong := [
        name
        for name, values in lists.items()
        if not values or any(type(it) not in (int, float) for it in values)
    ]:
        raise Error(f"with `inputs`, {wrong[0]} must be a number or a list of numbers")
    return [dict(zip(lists, values)) for values in itertools.product(*lists.values())]


def _label(case: Case) -> str:
    return ",".join(f"{name}={value}" for name, value in case.items())


def _stored_shape(tensor: Any) -> tuple[int, ...]:
    return tuple(
        1 if stride == 0 else side
        for side, stride in zip(tensor.shape, tensor.stride())
    )
