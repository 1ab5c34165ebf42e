"""The table of rules, and what they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from kassay._trace.sheet import Formula, Tensor
from kassay._trace.term import Term, term

Rule = Callable[..., Any]
_Rule = TypeVar("_Rule", bound=Rule)
RULES: dict[str, Rule] = {}
"""By the operator's name, with its overload or for all. Each takes a `Result` and the operator's arguments."""


@dataclass(frozen=True)
class Result:
    """What PyTorch says that an operator gives."""

    shapes: list[list[Any]]
    dtypes: list[Any]
    hint: str
    is_of_dense: bool = False
    """Whether its first argument is row-major, at the start of its memory."""

    @property
    def shape(self) -> list[Any]:
        return self.shapes[0]

    def of(self, formula: Formula, weight: int, place: int = 0) -> Tensor:
        return Tensor(
            self.shapes[place], self.dtypes[place], formula, weight, self.hint
        )

    def view(
        self, source: Tensor, where: Callable[..., Sequence[Any]], place: int = 0
    ) -> Tensor:
        return Tensor(
            self.shapes[place],
            source.dtype,
            lambda *at: source[where(*at)],
            source.weight,
            source.hint,
        )


def rule(names: str) -> Callable[[_Rule], _Rule]:
    def add(function: _Rule) -> _Rule:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return add


def broadcast(value: Any, shape: list[Any]) -> Callable[[Sequence[Any]], Term]:
    """Reads a tensor or a number by the indices of a larger shape."""
    if not isinstance(value, Tensor):
        return lambda _: term(value)
    tensor = value if value.shape == shape else value.named()
    return lambda at: tensor[
        [
            0 if side == 1 else it
            for it, side in zip(at[len(at) - len(tensor.shape) :], tensor.shape)
        ]
    ]


def put(indices: Sequence[Any], axis: int, *new: Any) -> list[Any]:
    """With those in place of one axis."""
    axis %= max(len(indices), 1)
    return [*indices[:axis], *(new if indices else ()), *indices[axis + 1 :]]
