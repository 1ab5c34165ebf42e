"""Reads and writes by a tensor of indices. The language has no scatter, so each element collects what lands on it."""

from typing import Any

import torch

from kassay._trace.index import Untranslatable, opaque
from kassay._trace.rules.table import Result, broadcast, put, rule
from kassay._trace.rules.views import within
from kassay._trace.sheet import HEAVY, Formula, Tensor, reduce
from kassay._trace.term import Term, all_of, call, infix, only_if

_MOST_RIVALS = 4
"""The range of more values than this is so wide that a wrong kernel would stay within it."""


def _as_index(value: Term) -> Any:
    return opaque(value.within(Term("").level))


@rule("gather")
def _gather(
    result: Result, x: Tensor, dim: int, index: Tensor, sparse_grad: bool = False
) -> Tensor:
    x, index = x.named(), index.named()
    return result.of(lambda *at: x[put(at, dim, _as_index(index[at]))], 1)


@rule("index_select")
def _index_select(result: Result, x: Tensor, dim: int, index: Tensor) -> Tensor:
    x, index = x.named(), index.named()
    return result.of(
        lambda *at: x[put(at, dim, _as_index(index[[at[dim]] * len(index.shape)]))], 1
    )


@rule("embedding")
def _embedding(result: Result, table: Tensor, index: Tensor, *_: Any) -> Tensor:
    table, index = table.named(), index.named()
    return result.of(lambda *at: table[_as_index(index[at[:-1]]), at[-1]], 1)


class _Indexing:
    """NumPy's advanced indexing: the indices broadcast, and their axes come first unless they are neighbours."""

    def __init__(self, x: Tensor, indices: list[Tensor | None]) -> None:
        given = {axis: it.named() for axis, it in enumerate(indices) if it}
        if any(it.dtype in (torch.bool, torch.uint8) for it in given.values()):
            raise Untranslatable("indexing by a mask")
        rank = max(len(it.shape) for it in given.values())
        sides = zip(*([1] * (rank - len(it.shape)) + it.shape for it in given.values()))
        self.shape = [next((it for it in side if it != 1), 1) for side in sides]
        self.first = min(given) if max(given) - min(given) < len(given) else 0
        self.others = [axis for axis in range(len(x.shape)) if axis not in given]
        self._readers, self._sides = (
            {axis: broadcast(it, self.shape) for axis, it in given.items()},
            x.shape,
        )

    def places(self, inner: Any) -> dict[int, Term]:
        """A negative index counts from the end."""
        return {
            axis: infix(it(inner), "%", self._sides[axis])
            for axis, it in self._readers.items()
        }


@rule("index _unsafe_index")
def _index(result: Result, x: Tensor, indices: list[Tensor | None]) -> Tensor:
    x, how = x.named(), _Indexing(x, indices)
    end = how.first + len(how.shape)

    def formula(*at: Any) -> Term:
        places = {
            axis: _as_index(it) for axis, it in how.places(at[how.first : end]).items()
        }
        places |= dict(zip(how.others, at[: how.first] + at[end:]))
        return x[[places[axis] for axis in sorted(places)]]

    return result.of(formula, 2)


def _collect(
    before: Term, bounds: list[Any], lands: Formula, value: Formula, adds: bool
) -> Term:
    """Where different values land and none adds, PyTorch keeps whichever comes last in time."""

    def over_those_that_land(fold: str, term: Formula, others: Any = 0) -> Term:
        return reduce(
            fold, bounds, lambda *inner: only_if(lands(*inner), term(*inner), others)
        )

    if adds:
        return before + over_those_that_land("sum", value)
    count = reduce("sum", bounds, lambda *inner: all_of(lands(*inner)))
    greatest = over_those_that_land("max", value, -Term("inf"))
    least = over_those_that_land("min", value, Term("inf"))
    # A condition of `any` lets either side pass, and so every value between them.
    either = call("select", Term("any"), least, greatest)
    landed = call("select", infix(count, ">", _MOST_RIVALS), greatest, either)
    return call("select", infix(count, ">", 0), landed, before)


@rule("index_put _unsafe_index_put")
def _index_put(
    result: Result,
    x: Tensor,
    indices: list[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
) -> Tensor:
    mask = indices[0]
    if mask and mask.dtype == torch.bool and not indices[1:] and not values.shape:
        return result.of(
            lambda *at: call(
                "select",
                mask[at[: len(mask.shape)]],
                (x[at] if accumulate else 0) + values[()],
                x[at],
            ),
            HEAVY,
        )
    how = _Indexing(x, indices)
    source = broadcast(values.named(), [])

    def formula(*at: Any) -> Term:
        kept = [at[axis] for axis in how.others]
        return _collect(
            x[at],
            how.shape,
            lambda *inner: [
                infix(it, "==", at[axis]) for axis, it in how.places(inner).items()
            ],
            lambda *inner: source([*kept[: how.first], *inner, *kept[how.first :]]),
            accumulate,
        )

    return result.of(formula, HEAVY + x.weight)


def _scatter(
    result: Result, x: Tensor, dim: int, index: Tensor, source: Any, adds: bool
) -> Tensor:
    index, value = index.named(), source.named() if isinstance(source, Tensor) else None

    def formula(*at: Any) -> Term:
        inside = [
            it
            for pair in zip(put(at, dim), put(index.shape, dim))
            for it in within(*pair)
        ]
        return _collect(
            x[at],
            [index.shape[dim]],
            lambda k: [*inside, infix(index[put(at, dim, k)], "==", at[dim])],
            lambda k: value[put(at, dim, k)] if value else source,
            adds,
        )

    return result.of(formula, HEAVY + x.weight)


@rule("scatter.src scatter.value")
def _scatter_over(
    result: Result, x: Tensor, dim: int, index: Tensor, source: Any
) -> Tensor:
    return _scatter(result, x, dim, index, source, adds=False)


@rule("scatter_add")
def _scatter_add(
    result: Result, x: Tensor, dim: int, index: Tensor, source: Tensor
) -> Tensor:
    return _scatter(result, x, dim, index, source, adds=True)
