"""Calls the user's code with a definition's inputs, and gives its results as that definition's outputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from kassay._trace.example import Arguments
from kassay._trace.state import State


@dataclass
class Signature:
    """A place counts through the arguments' tensors, and then the module's."""

    differentiated: list[int] = field(default_factory=list)
    """The places that get a gradient."""
    seeded: list[int] = field(default_factory=list)
    """The results that get an incoming gradient."""
    updated: list[int] = field(default_factory=list)
    """The places whose new contents are outputs."""


def results_of(returned: Any) -> list[Any]:
    """Two arms may build the same dictionary in different orders."""
    if isinstance(returned, Mapping):
        returned = [returned[key] for key in sorted(returned, key=str)]
    if isinstance(returned, tuple | list):
        return [it for part in returned for it in results_of(part)]
    return [] if returned is None else [returned]


def run(
    function: Callable[..., Any], state: State, names: Sequence[str | None], arguments: Arguments, signature: Signature,
    tensors: list[Any], gradients: Sequence[Any], leaves: list[Any] | None = None,
) -> list[Any]:  # fmt: skip
    """The results, what was updated in place, and the gradients. `names` are the state's for the last of the tensors."""
    count = len(tensors) - len(names)
    given, keywords = arguments.around(tensors[:count], leaves)
    with (
        state.replaced({name: it for name, it in zip(names, tensors[count:]) if name}),
        torch.set_grad_enabled(bool(signature.differentiated)),
    ):
        results = results_of(function(*given, **keywords))
        outputs = results + [tensors[it] for it in signature.updated]
        if not signature.seeded:
            return outputs
        ends, starts = (
            [results[it] for it in signature.seeded],
            [tensors[it] for it in signature.differentiated],
        )
        return outputs + list(
            torch.autograd.grad(ends, starts, gradients, materialize_grads=True)
        )
