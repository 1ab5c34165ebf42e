"""Arithmetic on sizes and indices. It knows each index's bound, so that a view and its inverse cancel."""

from typing import Any

import sympy


class Untranslatable(Exception):
    """The message names what has no formula, as in "`aten.fft`"."""


class Index(sympy.Dummy):  # type: ignore[misc]
    bound: Any


Quotient, Remainder = (
    sympy.Function("Quotient", integer=True),
    sympy.Function("Remainder", integer=True),
)
_FUNCTIONS = {
    "Max": "max",
    "Min": "min",
    "Abs": "abs",
    "OpaqueUnaryFn_sqrt": "sqrt",
    "OpaqueUnaryFn_log": "log",
}
_REAL_FORMS = {
    "IntTrueDiv": "({}) / ({})",
    "FloatTrueDiv": "({}) / ({})",
    "FloatPow": "pow({} + 0.0, {})",
    "ToFloat": "{}",
}
_WHOLE_FORMS = {
    "CeilToInt": "-i64(floor(-({})))",
    "FloorToInt": "i64(floor({}))",
    "TruncToInt": "i64({})",
    "PowByNatural": "pow({}, {})",
}


def size(name: str) -> Any:
    return sympy.Symbol(name, integer=True, positive=True)


def opaque(text: str) -> Any:
    """An index that is read from a tensor."""
    return sympy.Symbol(text, integer=True)


def of_pytorch(expression: Any, names: dict[Any, Any]) -> Any:
    """`names` has our symbol for each of PyTorch's."""
    if expression.is_Symbol and expression not in names:
        raise Untranslatable("a size or a number that depends on the data")
    if expression.is_Atom:
        return names.get(expression, expression)
    parts, kind = (
        [of_pytorch(it, names) for it in expression.args],
        type(expression).__name__,
    )
    if kind in ("FloorDiv", "CleanDiv", "Mod", "PythonMod"):
        return divide(*parts)["Mod" in kind]
    # PyTorch guards against an empty tensor, and no case has one.
    return (
        parts[1]
        if kind == "Max" and len(parts) == 2 and parts[0] == 1
        else expression.func(*parts)
    )


def _extreme(expression: Any, is_greatest: bool) -> Any:
    """A bound on it that has only sizes in it, or NaN."""
    if isinstance(expression, Index):
        return expression.bound - 1 if is_greatest else sympy.S.Zero
    if expression.func == Remainder:
        return expression.args[1] - 1 if is_greatest else sympy.S.Zero
    if not expression.atoms(Index):
        return (
            expression
            if all(it.is_positive for it in expression.free_symbols)
            else sympy.nan
        )
    if expression.is_Add:
        return sum(_extreme(it, is_greatest) for it in expression.args)
    if expression.func == Quotient:
        whole = _extreme(expression.args[0], is_greatest)
        return whole if whole is sympy.nan else divide(whole, expression.args[1])[0]
    factor, rest = expression.as_independent(Index, as_Add=False)
    if (
        factor != 1
        and not rest.is_Mul
        and (is_at_most(0, factor) or is_at_most(factor, 0))
    ):
        return factor * _extreme(rest, is_greatest == is_at_most(0, factor))
    return sympy.nan


def is_at_most(left: Any, right: Any) -> bool:
    """Whether that is sure, for every size from 1 up and every index within its bound."""
    least = _extreme(sympy.expand(right - left), is_greatest=False)
    from_zero = {it: 1 + sympy.Dummy(nonnegative=True) for it in least.free_symbols}
    return bool(sympy.expand(least.xreplace(from_zero)).is_nonnegative)


def divide(dividend: Any, divisor: Any) -> tuple[Any, Any]:
    """As `divmod`, for a divisor above 0."""
    dividend, divisor = sympy.sympify(dividend), sympy.sympify(divisor)
    if divisor == 1:
        return dividend, sympy.S.Zero
    if dividend.is_Integer and divisor.is_Integer:
        return dividend // divisor, dividend % divisor
    whole, rest = sympy.S.Zero, sympy.S.Zero
    for part in sympy.Add.make_args(sympy.expand(dividend)):
        if sympy.denom(part / divisor) == 1:
            whole += part / divisor
        else:
            rest += part
    if is_at_most(0, rest) and is_at_most(rest + 1, divisor):
        return whole, rest
    if is_at_most(rest, -1) and is_at_most(-divisor, rest):
        return whole - 1, rest + divisor
    return whole + Quotient(rest, divisor), Remainder(rest, divisor)


def flatten(indices: list[Any], shape: list[Any]) -> Any:
    flat = sympy.S.Zero
    for index, side in zip(indices, shape, strict=True):
        flat = sympy.expand(flat * side + index)
    for remainder in sorted(flat.atoms(Remainder), key=sympy.count_ops, reverse=True):
        dividend, divisor = remainder.args
        joined = sympy.expand(
            flat.xreplace({remainder: dividend - divisor * Quotient(dividend, divisor)})
        )
        flat = flat if joined.has(Quotient(dividend, divisor)) else joined
    return flat


def unflatten(flat: Any, shape: list[Any]) -> list[Any]:
    indices = []
    for side in reversed(shape[1:]):
        flat, index = divide(flat, side)
        indices.append(index)
    return [flat, *reversed(indices)][: len(shape)]


def text_of(expression: Any) -> str:
    def factor(part: Any) -> str:
        text = text_of(part)
        return text if part.is_Symbol or text.isdigit() else f"({text})"

    kind, parts = type(expression).__name__, expression.args
    if expression.is_Symbol:
        return str(expression.name)
    if expression.is_Number:
        return (
            repr(float(expression))
            if expression.is_Float
            else str(expression).replace("/", " / ")
        )
    if expression.is_Add:
        terms = sorted(
            (
                it.could_extract_minus_sign(),
                it.is_Number,
                text_of(-it if it.could_extract_minus_sign() else it),
            )
            for it in parts
        )
        first = f"-({terms[0][2]})" if terms[0][0] else terms[0][2]
        return first + "".join(
            f" {'-' if is_negative else '+'} {text}"
            for is_negative, _, text in terms[1:]
        )
    if expression.is_Mul:
        return "*".join(
            sorted(map(factor, parts), key=lambda it: (not it.isdigit(), it))
        )
    if expression.is_Pow and parts[1].is_Integer and parts[1] > 0:
        return "*".join([factor(parts[0])] * int(parts[1]))
    if expression.func in (Quotient, Remainder):
        return f"{factor(parts[0])} {'//' if expression.func == Quotient else '%'} {factor(parts[1])}"
    if kind in _FUNCTIONS and len(parts) <= 2:
        return f"{_FUNCTIONS[kind]}({', '.join(map(text_of, parts))})"
    if form := (_REAL_FORMS | _WHOLE_FORMS).get(kind):
        return f"({form.format(*map(text_of, parts))})"
    raise Untranslatable(f"`{kind}` of a size")
