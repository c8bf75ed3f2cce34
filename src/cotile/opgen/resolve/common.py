"""Pieces that tensors, fields and rules all need."""

from __future__ import annotations

from ..config.scalars import Values, parse_number
from ..findings import Findings
from ..model import Accessor, Sample
from ..spelling import number_literal


def accessor_for(name: str, getter: str) -> Accessor:
    """The accessor that a `frontend_getter` describes."""
    if getter and not getter.endswith("()"):
        return Accessor(getter, "", f"set_{name}")
    method = getter.removesuffix("()") or f"get_{name}"
    stem = method.removeprefix("get_") if method.startswith("get_") else name
    return Accessor(name, method, f"set_{stem}")


def read_numbers(
    values: Values, cpp_type: str, findings: Findings
) -> tuple[float, ...]:
    numbers = []
    for text in values:
        number = parse_number(text, cpp_type)
        if number is None:
            message = f"{str(text)!r} is not a value of type {cpp_type}"
            findings.error("wrong-type", message, text, "write one that fits the field")
        numbers.append(number or 0)
    return tuple(numbers)


def read_number(values: Values, cpp_type: str, findings: Findings) -> float:
    if len(values) != 1:
        message = f"a scalar takes one value, not {len(values)}"
        findings.error("wrong-type", message, values, "write a single value")
        return 0
    return read_numbers(values, cpp_type, findings)[0]


def scalar_sample(number: float, cpp_type: str) -> Sample:
    code = number_literal(number, cpp_type)
    return Sample(code, code, code, (number,))
