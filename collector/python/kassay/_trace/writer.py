"""The definition of one function, traced at one case."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import torch

from kassay._native import Error
from kassay._trace import call, fills, graph
from kassay._trace.example import Case, Example, tracing
from kassay._trace.index import Untranslatable, text_of
from kassay._trace.rules import RULES
from kassay._trace.sheet import TYPES, Sheet, Tensor, current, read
from kassay._trace.state import State
from kassay._trace.term import Term
from kassay._trace.term import call as function_call

_RANDOM = (
    "the traced code is random, in `{}`, so there is no one right answer. "
    "For dropout, call `.eval()` on both modules. Otherwise draw the numbers in `inputs`, and pass them in."
)


class Written:
    def __init__(
        self,
        function: Any,
        inputs: Callable[..., Any],
        case: Case,
        backward: bool,
        overwrites: Collection[str],
        has_formulas: bool = True,
    ) -> None:
        """Without formulas, the outputs are only declared."""
        self.example, self.state, self._function = (
            Example(inputs, case),
            State(function),
            function,
        )
        self._sheet = Sheet(case)
        self._fills = fills.Fills(self._sheet)
        self._translation = graph.Translation(self.example.names, self._fills.constant)
        originals = [*self.example.arguments.tensors, *self.state.tensors.values()]
        self.names = [
            self._sheet.reserve(it)
            for it in [*self.example.arguments.names(function), *self.state.tensors]
        ]
        """Of the inputs that arms get: the arguments' tensors, the module's, and the incoming gradients."""
        if unknown := set(overwrites) - set(self.names):
            raise Error(
                f"`overwrites` names {', '.join(sorted(unknown))}, and the inputs are {', '.join(self.names)}"
            )
        self._tensors = [
            self.example.fake(it, backward and it.requires_grad) for it in originals
        ]
        self.signature = call.Signature()
        self._survey(backward)
        self._overwritable = {
            *overwrites,
            *(
                self.names[it]
                for it in self._changed
                if it not in self.signature.updated
            ),
        }
        token = current.set(self._sheet)
        try:
            self._write(has_formulas)
        finally:
            current.reset(token)
        self.text = "\n".join(self._sheet.lines) + "\n"
        self.declared = [
            line.split()[1].rstrip(":")
            for line in self._sheet.lines
            if line.startswith("in ")
        ]

    def _run(
        self,
        signature: call.Signature,
        tensors: list[Any],
        gradients: list[Any],
        leaves: list[Any] | None = None,
    ) -> list[Any]:
        return call.run(
            self._function,
            self.state,
            list(self.state.tensors),
            self.example.arguments,
            signature,
            tensors,
            gradients,
            leaves,
        )

    def _survey(self, backward: bool) -> None:
        """One forward pass shows the results, what is changed in place, and what a gradient reaches."""
        wanted = [place for place, it in enumerate(self._tensors) if it.requires_grad]
        tensors, count = (
            [self.example.fake(it, it.requires_grad) for it in self._tensors],
            len(self.example.arguments.tensors),
        )
        with tracing(), self.example.mode:
            self._results = self._run(call.Signature(wanted), tensors, [])
            if not all(isinstance(it, torch.Tensor) for it in self._results):
                raise Error(
                    "the traced code must return tensors: alone, or in tuples, lists or dictionaries"
                )
            seeded = [
                place for place, it in enumerate(self._results) if it.requires_grad
            ]
            if backward and not seeded:
                raise Error(
                    "`backward` needs a result that depends on a parameter, or on an input with `requires_grad=True`"
                )
            self._gradients = [
                torch.empty(self._results[it].shape, dtype=self._results[it].dtype)
                for it in seeded
            ]
            reached = (
                torch.autograd.grad(
                    [self._results[it] for it in seeded],
                    [tensors[it] for it in wanted],
                    self._gradients,
                    allow_unused=True,
                )
                if seeded
                else ()
            )
        # Batch normalisation updates its buffers unseen.
        self._changed = [
            place
            for place, it in enumerate(tensors)
            if it._version
            or place >= count
            and not isinstance(
                [*self.state.tensors.values()][place - count], torch.nn.Parameter
            )
            and self._is_training()
        ]
        returned = {it.untyped_storage()._cdata for it in self._results if it._version}
        updated = [
            it
            for it in self._changed
            if it < count and tensors[it].untyped_storage()._cdata not in returned
        ]
        self.signature = call.Signature(
            [place for place, it in zip(wanted, reached) if it is not None],
            seeded,
            updated,
        )
        if not self._results and not updated:
            raise Error("the traced code returns no tensor, and changes none")

    def _is_training(self) -> bool:
        return any(
            it.training
            for it in getattr(self._function, "__self__", self._function).modules()
        )

    def _write(self, has_formulas: bool) -> None:
        sheet, signature = self._sheet, self.signature
        reals = [
            it.dtype
            for it in self._tensors + self._results
            if it.is_floating_point() and it.itemsize > 1
        ]
        sheet.coarsest = max(
            (torch.finfo(it).eps for it in reals),
            default=torch.finfo(torch.float32).eps,
        )
        results = [
            sheet.reserve("y" if "y" not in self.names else "result")
            for _ in self._results
        ]
        self.names += [sheet.reserve(f"grad_{results[it]}") for it in signature.seeded]
        self._overwritable |= set(self.names[len(self._tensors) :])
        inputs = self._declare_inputs()
        outputs = [(name, it, "") for name, it in zip(results, self._results)]
        outputs += [
            (
                sheet.reserve(f"new_{self.names[it]}"),
                self._tensors[it],
                f"{self._layout(self._tensors[it])} in {self.names[it]}",
            )
            for it in signature.updated
        ]
        outputs += [
            (sheet.reserve(f"grad_{self.names[it]}"), self._tensors[it], "")
            for it in signature.differentiated
        ]
        self.types = [it.dtype for _, it, _ in outputs]
        formulas = (
            self._formulas(inputs)
            if has_formulas
            else [Tensor([], None, lambda *_: 0)] * len(outputs)
        )
        for (name, like, layout), formula in zip(outputs, formulas, strict=True):
            sheet.state(
                "out",
                name,
                replace(
                    formula, shape=self._translation.shape(like.shape), dtype=like.dtype
                ),
                layout,
                is_reserved=True,
            )
            if not has_formulas:
                sheet.lines[-1] = sheet.lines[-1].removesuffix(" = 0")

    def _declare_inputs(self) -> list[Tensor]:
        example = self.example
        try:
            made = graph.Translation(
                example.names, self._fills.constant, self._fills.rules
            ).of(example.graph, [None, *example.sizes])
        except Untranslatable as what:
            raise Error(
                f"`inputs` uses {what}, so its values cannot be made again. Build them from `torch.rand`, `torch.randn` and `torch.randint`"
            ) from None
        held = [
            fills.of_state(it, name, isinstance(it, torch.nn.Parameter))
            for name, it in self.state.tensors.items()
        ]
        # One gradient of about 0 would hide every fault of a backward pass.
        seeds = [
            function_call("normal", 1)
            if it.dim()
            else function_call("uniform", 0.5, 1.5)
            for it in self._gradients
        ]
        return [
            self._declare(*it)
            for it in zip(
                self.names,
                self._tensors + self._gradients,
                [*made, *held, *seeds],
                strict=True,
            )
        ]

    def _declare(self, name: str, like: Any, fill: Tensor | Term) -> Tensor:
        if like.dtype not in TYPES:
            raise Error(
                f"`{name}` is {like.dtype}, and the types are {', '.join(TYPES.values())}"
            )
        whole = function_call(*fill.fill) if isinstance(fill, fills.Random) else fill
        shape, repeats = (
            self._translation.shape(like.shape),
            [self._translation.number(it) == 0 for it in like.stride()],
        )
        tensor = Tensor(
            [it**0 if is_repeated else it for it, is_repeated in zip(shape, repeats)],
            like.dtype,
            whole.formula if isinstance(whole, Tensor) else lambda *_: whole,
        )
        self._sheet.state(
            "in",
            name,
            tensor,
            self._layout(like) + " overwritable" * (name in self._overwritable),
            is_reserved=True,
        )
        return Tensor(
            shape,
            like.dtype,
            lambda *at: read(
                name,
                [0 * it if is_repeated else it for it, is_repeated in zip(at, repeats)],
            ),
            0,
            name,
        )

    def _layout(self, like: Any) -> str:
        shape, strides = (
            self._translation.shape(like.shape),
            self._translation.shape(like.stride()),
        )
        kept = [
            (side, stride)
            for side, stride in zip(shape, strides)
            if side != 1 and stride != 0
        ]
        dense = [*(side * stride for side, stride in kept[1:]), 1]
        if all((stride - it).expand() == 0 for (_, stride), it in zip(kept, dense)):
            return ""
        return (
            f" strides [{', '.join(text_of(it) if it != 0 else '1' for it in strides)}]"
        )

    def _formulas(self, inputs: list[Tensor]) -> list[Tensor]:
        example, count = self.example, len(self._tensors)
        symbolic = [
            place
            for place, it in enumerate(example.arguments.leaves)
            if isinstance(it, torch.SymInt | torch.SymFloat)
        ]

        def whole(_: Any, *given: Any) -> list[Any]:
            # A number that follows from the sizes must be worked out where the recorder sees it.
            leaves = example.remake(given[len(inputs) :]).leaves if symbolic else None
            return self._run(
                self.signature,
                list(given[:count]),
                list(given[count : len(inputs)]),
                leaves,
            )

        with tracing():
            recorded = graph.record(
                whole,
                [example.anchor, *self._tensors, *self._gradients, *example.sizes],
            )
        for node in recorded.graph.nodes:
            if isinstance(node.target, torch._ops.OpOverload) and graph.is_random(
                node.target
            ):
                raise Error(_RANDOM.format(node.target.overloadpacket))
        return graph.Translation(example.names, self._fills.constant, RULES).of(
            recorded, [None, *inputs, *example.sizes]
        )
