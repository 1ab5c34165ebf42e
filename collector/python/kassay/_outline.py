"""Writes `compare`'s arguments as a spec, so that one reader checks both and points at their faults."""

import json
import numbers
import re
from collections.abc import Iterable, Mapping

from kassay._native import Error


def write(**keys: object) -> str:
    return "".join(f"{key} = {_value(value)}\n" for key, value in keys.items() if value is not None)


def _value(value: object) -> str:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real):
        return repr(float(value))
    if isinstance(value, str):
        # A literal string keeps a definition's lines, and so an error's place in them.
        is_plain = "\n" in value and "'''" not in value and "\r" not in value
        return f"'''\n{value}'''" if is_plain else json.dumps(value, ensure_ascii=False)
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(str(key))} = {_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, Iterable):
        return "[" + ", ".join(map(_value, value)) + "]"
    raise Error(f"{value!r} has no place in a spec: give numbers, text, lists and dictionaries")


def _key(key: str) -> str:
    return key if re.fullmatch(r"\w+", key, re.ASCII) else json.dumps(key, ensure_ascii=False)
