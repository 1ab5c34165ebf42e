"""Convolutions and pools, in any number of dimensions, with their gradients."""

import math
from dataclasses import dataclass, replace
from typing import Any

import sympy

from kassay._trace.index import divide, flatten, opaque, unflatten
from kassay._trace.rules.table import RULES, Result, rule
from kassay._trace.rules.views import within
from kassay._trace.sheet import HEAVY, Formula, Tensor, reduce
from kassay._trace.term import Term, call, infix, only_if, term

_LEAST = -Term("inf")


class _Window:
    def __init__(
        self, rank: int, sides: Any, stride: Any, padding: Any, dilation: Any
    ) -> None:
        def each(value: Any) -> list[Any]:
            return (list(value) if isinstance(value, list | tuple) else [value]) * rank

        self.rank = rank
        self.sides, self.stride, self.padding, self.dilation = (
            each(it)[:rank] for it in (sides, stride or sides, padding, dilation)
        )

    def source(self, place: Any, tap: Any) -> list[Any]:
        """The input position that one tap of one output reads."""
        return [
            self.stride[it] * place[it] + self.dilation[it] * tap[it] - self.padding[it]
            for it in range(self.rank)
        ]

    def read(
        self, x: Tensor, lead: Any, place: Any, tap: Any, outside: Any = 0
    ) -> Term:
        at = self.source(place, tap)
        return only_if(
            [it for pair in zip(at, x.shape[-self.rank :]) for it in within(*pair)],
            x[[*lead, *at]],
            outside,
        )

    def if_reached(self, at: Any, tap: Any, outputs: list[Any], value: Formula) -> Term:
        """`value` of the output whose tap reads this input position, or else 0."""
        places = [
            divide(
                at[it] + self.padding[it] - self.dilation[it] * tap[it], self.stride[it]
            )
            for it in range(self.rank)
        ]
        conditions = [
            it
            for (place, rest), side in zip(places, outputs)
            for it in [infix(rest, "==", 0)] * (rest != 0) + within(place, side)
        ]
        return only_if(conditions, value(*(place for place, _ in places)))


@dataclass(frozen=True)
class _Convolution:
    """Its filter is laid out as an ordinary one's. A transposed one is its gradient, with the two sides swapped."""

    window: _Window
    filter: Tensor
    groups: Any

    def _channel(self, f: Any, c: Any) -> Any:
        return (
            divide(f, divide(self.filter.shape[0], self.groups)[0])[0]
            * self.filter.shape[1]
            + c
        )

    def forward(self, x: Tensor) -> Formula:
        def tap(b: Any, f: Any, place: Any, c: Any, *tap: Any) -> Term:
            return (
                self.window.read(x, [b, self._channel(f, c)], place, tap)
                * self.filter[[f, c, *tap]]
            )

        return lambda b, f, *place: reduce(
            "sum", self.filter.shape[1:], lambda *inner: tap(b, f, place, *inner)
        )

    def backward(self, y: Tensor) -> Formula:
        each = divide(self.filter.shape[0], self.groups)[0]

        def tap(b: Any, channel: Any, at: Any, f: Any, *tap: Any) -> Term:
            group, c = divide(channel, self.filter.shape[1])
            f += group * each
            return self.window.if_reached(
                at,
                tap,
                y.shape[2:],
                lambda *place: y[[b, f, *place]] * self.filter[[f, c, *tap]],
            )

        return lambda b, channel, *at: reduce(
            "sum",
            [each, *self.window.sides],
            lambda *inner: tap(b, channel, at, *inner),
        )

    def of_filter(self, x: Tensor, y: Tensor) -> Formula:
        return lambda f, c, *tap: reduce(
            "sum",
            [y.shape[0], *y.shape[2:]],
            lambda b, *place: (
                y[[b, f, *place]]
                * self.window.read(x, [b, self._channel(f, c)], place, tap)
            ),
        )


def _convolution_of(
    weight: Tensor, stride: Any, padding: Any, dilation: Any, groups: Any
) -> _Convolution:
    return _Convolution(
        _Window(len(weight.shape) - 2, weight.shape[2:], stride, padding, dilation),
        weight.named(),
        groups,
    )


@rule("convolution")
def _convolution(
    result: Result,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: bool,
    _: Any,
    groups: Any,
) -> Tensor:
    convolution, added = (
        _convolution_of(weight, stride, padding, dilation, groups),
        bias and bias.named(),
    )
    sums = (convolution.backward if transposed else convolution.forward)(x.named())
    return result.of(
        lambda *at: sums(*at) + (added[[at[1]]] if added else 0), 2 * HEAVY
    )


@rule("convolution_backward")
def _convolution_backward(
    result: Result,
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    _: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: bool,
    __: Any,
    groups: Any,
    ___: Any,
) -> list[Tensor]:
    convolution, grad, x = (
        _convolution_of(weight, stride, padding, dilation, groups),
        grad.named(),
        x.named(),
    )
    formulas = [
        (convolution.forward if transposed else convolution.backward)(grad),
        convolution.of_filter(*((grad, x) if transposed else (x, grad))),
        lambda f: reduce(
            "sum",
            [grad.shape[0], *grad.shape[2:]],
            lambda b, *place: grad[[b, f, *place]],
        ),
    ]
    return [
        result.of(formula, 2 * HEAVY, place) for place, formula in enumerate(formulas)
    ]


def _max_pool(rank: int) -> Any:
    def apply(
        result: Result,
        x: Tensor,
        sides: Any,
        stride: Any = (),
        padding: Any = 0,
        dilation: Any = 1,
        ceil_mode: bool = False,
    ) -> list[Tensor]:
        window, x = _Window(rank, sides, stride, padding, dilation), x.named()

        def value(at: Any, tap: Any) -> Term:
            return window.read(x, at[:-rank], at[-rank:], tap, _LEAST)

        best = (
            replace(result, hint="tap")
            .of(
                lambda *at: reduce(
                    "argmax",
                    [math.prod(window.sides)],
                    lambda flat: value(at, unflatten(flat, window.sides)),
                ),
                HEAVY,
                1,
            )
            .named()
        )
        return [
            result.of(
                lambda *at: reduce("max", window.sides, lambda *tap: value(at, tap)),
                HEAVY,
            ),
            result.of(
                lambda *at: flatten(
                    window.source(
                        at[-rank:], unflatten(opaque(best[at].text), window.sides)
                    ),
                    x.shape[-rank:],
                ),
                2,
                1,
            ),
        ]

    return apply


def _max_pool_backward(rank: int) -> Any:
    def apply(
        result: Result,
        grad: Tensor,
        x: Tensor,
        sides: Any,
        stride: Any,
        padding: Any,
        dilation: Any,
        _: bool,
        chosen: Tensor,
    ) -> Tensor:
        window, grad, chosen = (
            _Window(rank, sides, stride, padding, dilation),
            grad.named(),
            chosen.named(),
        )

        def formula(*at: Any) -> Term:
            def share(*place: Any) -> Term:
                output = [*at[:-rank], *place]
                return only_if(
                    [
                        infix(
                            chosen[output],
                            "==",
                            flatten(list(at[-rank:]), x.shape[-rank:]),
                        )
                    ],
                    grad[output],
                )

            return reduce(
                "sum",
                window.sides,
                lambda *tap: window.if_reached(
                    at[-rank:], tap, grad.shape[-rank:], share
                ),
            )

        return result.of(formula, HEAVY)

    return apply


def _divisor(
    window: _Window, sides: list[Any], place: Any, counts_padding: bool, is_ceil: bool
) -> Term:
    """A window is cut off at the end of the padding, or without `counts_padding` at both ends of the input."""
    count = term(1)
    for start, side, width, padding in zip(
        window.source(place, [0] * window.rank), sides, window.sides, window.padding
    ):
        if padding and not counts_padding:
            count *= call("min", start + width, side) - call("max", start, 0)
        else:
            count *= call("min", width, side + padding - start) if is_ceil else width
    return count


def _average_pool(rank: int) -> Any:
    def apply(
        result: Result,
        x: Tensor,
        sides: Any,
        stride: Any = (),
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: Any = None,
    ) -> Tensor:
        window, x = _Window(rank, sides, stride, padding, 1), x.named()
        return result.of(
            lambda *at: (
                reduce(
                    "sum",
                    window.sides,
                    lambda *tap: window.read(x, at[:-rank], at[-rank:], tap),
                )
                / (
                    divisor_override
                    or _divisor(
                        window,
                        x.shape[-rank:],
                        at[-rank:],
                        count_include_pad,
                        ceil_mode,
                    )
                )
            ),
            HEAVY,
        )

    return apply


def _average_pool_backward(rank: int) -> Any:
    def apply(
        result: Result,
        grad: Tensor,
        x: Tensor,
        sides: Any,
        stride: Any,
        padding: Any,
        ceil_mode: bool,
        count_include_pad: bool,
        divisor_override: Any,
    ) -> Tensor:
        window, grad = _Window(rank, sides, stride, padding, 1), grad.named()

        def formula(*at: Any) -> Term:
            def share(*place: Any) -> Term:
                return grad[[*at[:-rank], *place]] / (
                    divisor_override
                    or _divisor(
                        window, x.shape[-rank:], place, count_include_pad, ceil_mode
                    )
                )

            return reduce(
                "sum",
                window.sides,
                lambda *tap: window.if_reached(
                    at[-rank:], tap, grad.shape[-rank:], share
                ),
            )

        return result.of(formula, HEAVY)

    return apply


def _adaptive_average_pool(result: Result, x: Tensor, outputs: list[Any]) -> Tensor:
    rank, x = len(outputs), x.named()
    axes = list(zip(x.shape[-rank:], result.shape[-rank:]))
    widths = [whole + 2 * (rest != 0) for whole, rest in (divide(*it) for it in axes)]

    def formula(*at: Any) -> Term:
        starts = [
            divide(it * side, parts)[0] for it, (side, parts) in zip(at[-rank:], axes)
        ]
        counts = [
            sympy.expand(divide((it + 1) * side + parts - 1, parts)[0] - start)
            for it, (side, parts), start in zip(at[-rank:], axes, starts)
        ]

        def element(*tap: Any) -> Term:
            return only_if(
                [it for pair in zip(tap, counts) for it in within(*pair)],
                x[[*at[:-rank], *(start + it for start, it in zip(starts, tap))]],
            )

        return reduce("sum", widths, element) / math.prod(counts)

    return result.of(formula, HEAVY)


for _rank in (2, 3):
    RULES[f"max_pool{_rank}d_with_indices"] = _max_pool(_rank)
    RULES[f"max_pool{_rank}d_with_indices_backward"] = _max_pool_backward(_rank)
    RULES[f"avg_pool{_rank}d"] = _average_pool(_rank)
    RULES[f"avg_pool{_rank}d_backward"] = _average_pool_backward(_rank)
    RULES[f"_adaptive_avg_pool{_rank}d"] = _adaptive_average_pool
