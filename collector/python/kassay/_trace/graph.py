"""Records a function as a graph of operators that have rules, with nothing changed in place, and translates it."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from torch._decomp import decomposition_table
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree

from kassay._trace.index import Untranslatable, of_pytorch
from kassay._trace.rules import RULES, Result
from kassay._trace.sheet import HEAVY, Tensor

_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)


def rule_for(operation: Any, rules: dict[str, Any] = RULES) -> Any:
    name = operation.__name__
    return (
        rules.get(name)
        or rules.get(name.partition(".")[0].removesuffix("_copy"))
        or rules.get(name.partition(".")[0])
    )


def is_random(operation: Any) -> bool:
    return torch.Tag.nondeterministic_seeded in operation.tags


@functools.cache
def _decompositions() -> dict[Any, Any]:
    """Those of in-place operators are left to functionalisation, which takes only ATen's own views."""
    prims = torch.ops.prims
    views = {
        prims.broadcast_in_dim.default: lambda x, shape, axes: x.view(
            [x.shape[axes.index(it)] if it in axes else 1 for it in range(len(shape))]
        ).expand(shape),
        prims.collapse_view.default: torch.flatten,
        prims.split_dim.default: lambda x, dim, outer: x.unflatten(dim, [outer, -1]),
        prims.squeeze.default: torch.squeeze,
        prims.view_of.default: torch.ops.aten.alias,
    }
    return views | {
        operation: decomposition
        for operation, decomposition in decomposition_table.items()
        if isinstance(operation, torch._ops.OpOverload)
        and not (
            rule_for(operation) or is_random(operation) or operation._schema.is_mutable
        )
    }


def record(function: Callable[..., list[Any]], arguments: Sequence[Any]) -> Any:
    """The arguments are fake tensors and sizes. Autograd runs in the first pass, and cannot in the second."""
    options = {"tracing_mode": "symbolic", "_allow_non_fake_inputs": True}
    first = make_fx(lambda *given: function(*given), **options)(*arguments)
    plain = [it.detach() if isinstance(it, torch.Tensor) else it for it in arguments]
    second = make_fx(lambda *given: first(*given), _decompositions(), **options)(*plain)
    if any(
        getattr(getattr(it.target, "_schema", None), "is_mutable", False)
        for it in second.graph.nodes
    ):
        # It changes copies, so that nothing is left to write back.
        pure = torch.func.functionalize(
            lambda *given: second(
                *(it.clone() if isinstance(it, torch.Tensor) else it for it in given)
            )
        )
        second = make_fx(pure, _decompositions(), **options)(*plain)
    second.graph.eliminate_dead_code(lambda node: node.op in ("placeholder", "output"))
    return second


class Translation:
    def __init__(
        self,
        names: dict[Any, Any],
        constant: Callable[[Any], Tensor],
        rules: dict[str, Any] = RULES,
    ) -> None:
        """`names` has our symbol for each of PyTorch's, and `constant` declares a tensor that the code holds."""
        self._names, self._constant, self._rules = names, constant, rules

    def number(self, value: Any) -> Any:
        if not isinstance(value, _SYMBOLS):
            return value
        expression = of_pytorch(value.node.expr, self._names)
        return int(expression) if expression.is_Integer else expression

    def shape(self, sides: Sequence[Any]) -> list[Any]:
        return [sympy.sympify(self.number(it)) for it in sides]

    def of(self, module: Any, arguments: Sequence[Any]) -> list[Any]:
        """The graph's results."""
        values: dict[Any, Any] = dict(
            zip(module.graph.find_nodes(op="placeholder"), arguments, strict=True)
        )
        for node in module.graph.nodes:
            if isinstance(node.meta.get("val"), _SYMBOLS):
                values[node] = node.meta["val"]
                continue
            given, options = _pytree.tree_map(
                lambda it: (
                    self.number(values[it]) if isinstance(it, torch.fx.Node) else it
                ),
                (node.args, dict(node.kwargs)),
            )
            if node.op == "output":
                return list(given[0])
            if node.op == "get_attr":
                held = getattr(module, node.target)
                values[node] = (
                    self._constant(held) if isinstance(held, torch.Tensor) else held
                )
            elif node.op == "call_function":
                value = (
                    given[0][given[1]]
                    if node.target == operator.getitem
                    else self._apply(node, given, options)
                )
                readers = [
                    it
                    for it in node.users
                    if not isinstance(it.meta.get("val"), _SYMBOLS)
                ]
                is_named = isinstance(value, Tensor) and (
                    len(readers) > 1 or value.weight > 2 * HEAVY
                )
                values[node] = value.named() if is_named else value
        raise AssertionError("a graph ends with its output")

    def _apply(self, node: Any, given: Sequence[Any], options: dict[str, Any]) -> Any:
        operation = node.target
        is_aten = isinstance(
            operation, torch._ops.OpOverload
        ) and operation.namespace in ("aten", "prims")
        if not is_aten or not (rule := rule_for(operation, self._rules)):
            raise Untranslatable(
                f"`{getattr(operation, 'overloadpacket', None) or operation.__name__}`"
            )
        example = node.meta["val"]
        results = example if isinstance(example, list | tuple) else [example]
        if any(it is not None and it.is_complex() for it in results):
            raise Untranslatable("complex numbers")
        shapes = [[] if it is None else self.shape(it.shape) for it in results]
        hint = operation.__name__.partition(".")[0].removesuffix("_with_indices")
        is_of_dense = (
            hint == "as_strided"
            and (first := node.args[0].meta["val"]).is_contiguous()
            and first.storage_offset() == 0
        )
        return rule(
            Result(
                shapes,
                [getattr(it, "dtype", None) for it in results],
                _HINTS.get(hint, hint),
                is_of_dense,
            ),
            *given,
            **options,
        )


_HINTS = {
    **dict.fromkeys(["mm", "bmm", "addmm", "baddbmm"], "product"),
    "amax": "greatest",
    "amin": "least",
    "sum": "total",
    "convolution": "conv",
    "exp": "power",
    "rsqrt": "inverse_root",
    "add": "added",
    "sub": "difference",
    "mul": "scaled",
    "div": "ratio",
    "where": "chosen",
}
