"""Formulas of the definition language, as text with no more brackets than it needs."""

import math
from dataclasses import dataclass
from typing import Any

from kassay._trace.index import text_of

_LEVELS = {
    operator: level
    for level, operators in enumerate(
        [
            "or",
            "and",
            "not",
            "< <= > >= == !=",
            "|",
            "^",
            "&",
            "<< >>",
            "+ -",
            "* / // %",
        ]
    )
    for operator in operators.split()
}
_UNARY, _ATOM = 10, 11


@dataclass(frozen=True)
class Term:
    text: str
    level: int = _ATOM
    """How tightly its outermost operator binds."""

    def within(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"

    def __add__(self, other: Any) -> "Term":
        return self if _is(other, 0) else infix(self, "+", other)

    def __radd__(self, other: Any) -> "Term":
        return self if _is(other, 0) else infix(other, "+", self)

    def __sub__(self, other: Any) -> "Term":
        return self if _is(other, 0) else infix(self, "-", other)

    def __rsub__(self, other: Any) -> "Term":
        return infix(other, "-", self)

    def __mul__(self, other: Any) -> "Term":
        return (
            self
            if _is(other, 1)
            else term(other)
            if _is(self, 1)
            else infix(self, "*", other)
        )

    def __rmul__(self, other: Any) -> "Term":
        return self if _is(other, 1) else infix(other, "*", self)

    def __truediv__(self, other: Any) -> "Term":
        return infix(self, "/", other)

    def __rtruediv__(self, other: Any) -> "Term":
        return infix(other, "/", self)

    def __neg__(self) -> "Term":
        return Term(f"-{self.within(_ATOM)}", _UNARY)


def _is(value: Any, number: int) -> bool:
    return term(value).text in (str(number), f"{number}.0")


def term(value: Any) -> Term:
    """Of a term, a number, or an expression of sizes and indices."""
    if isinstance(value, Term):
        return value
    if isinstance(value, float) and math.isnan(value):
        return infix(Term("inf"), "-", Term("inf"))
    if isinstance(value, int | float):
        text = repr(value if isinstance(value, float) else int(value))
        return Term(text, _UNARY if text.startswith("-") else _ATOM)
    text = text_of(value)
    return Term(
        text,
        _ATOM
        if value.is_Atom and text[0] != "-" and " / " not in text
        else _LEVELS["+"],
    )


def infix(left: Any, operator: str, right: Any) -> Term:
    level = _LEVELS[operator]
    chains = level != _LEVELS["<"]
    return Term(
        f"{term(left).within(level + (not chains))} {operator} {term(right).within(level + 1)}",
        level,
    )


def negation(condition: Any) -> Term:
    return Term(f"not {term(condition).within(_LEVELS['not'])}", _LEVELS["not"])


def call(function: str, *arguments: Any) -> Term:
    return Term(f"{function}({', '.join(term(it).text for it in arguments)})")


def all_of(conditions: list[Term]) -> Term:
    return (
        infix(all_of(conditions[:-1]), "and", conditions[-1])
        if conditions[1:]
        else conditions[0]
    )


def only_if(conditions: list[Term], value: Any, otherwise: Any = 0) -> Term:
    return (
        call("select", all_of(conditions), value, otherwise)
        if conditions
        else term(value)
    )
