"""Turning a method's failure on a wrong Python argument into an error that names it.

Arguments are held against the method's annotations only once the call has failed, so
a good call pays nothing for it.
"""

from __future__ import annotations

import inspect
import reprlib
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from numbers import Integral, Real
from types import FunctionType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from ..core import Value
from ..misuse import BuildError, bad_call
from ..types import ScalarType, Type

_Class = TypeVar("_Class", bound=type)

# Every op passes through these, and they check their own arguments.
_CORE = frozenset(
    ("here", "refuse", "append", "adopt", "operand", "arith", "emit", "compute")
)
_CALLING_BACK = ("static_for", "static_if")
_ABSTRACT: Mapping[type, type] = {int: Integral, float: Real}
_NOUNS: Mapping[object, str] = {
    Type: "a type such as F32 or PtrType(F32)",
    ScalarType: "a scalar type such as F32",
    int: "a Python int",
    float: "a Python float",
    bool: "a Python bool",
    type(None): "None",
}


def _fits(given: Any, wanted: Any) -> bool:
    kind, parts = get_origin(wanted), get_args(wanted)
    if kind in (Union, UnionType):
        return any(_fits(given, part) for part in parts)
    if kind is Literal:
        return given in parts
    if kind not in (Sequence, tuple):
        return isinstance(given, kind or _ABSTRACT.get(wanted, wanted))
    if not isinstance(given, Sequence) or isinstance(given, str):
        return False
    if kind is Sequence or ... in parts:
        return all(_fits(item, parts[0]) for item in given)
    return len(given) == len(parts) and all(map(_fits, given, parts))


def _noun(wanted: Any) -> str:
    kind, parts = get_origin(wanted), get_args(wanted)
    if wanted in _NOUNS:
        return _NOUNS[wanted]
    if kind in (Union, UnionType, Literal):
        return " or ".join(map(repr if kind is Literal else _noun, parts))
    if kind is Sequence:
        return f"a sequence, each item {_noun(parts[0])}"
    if kind is tuple:
        return f"a tuple ({', '.join(_noun(p) for p in parts if p is not ...)})"
    return f"a {(kind or wanted).__name__}"


def hint_for(given: object) -> str:
    """The likely fix, where `given` stands in the place of a `Value`."""
    if isinstance(given, bool):
        return "Python knows this condition: use its `if`, or `const(..., I1)`"
    if isinstance(given, Real):
        return "make a constant with `const_i32`, `const_f32` or `const`"
    if isinstance(given, (list, tuple)):
        return "pass the values one by one, or make a vector with `vec_pack`"
    return "a method that gives no result returns None" if given is None else ""


def _fault(
    name: str, method: FunctionType, args: Sequence[Any], named: Mapping[str, Any]
) -> BuildError | None:
    signature, types = inspect.signature(method), get_type_hints(method)
    try:
        bound = signature.bind(*args, **named)
    except TypeError as error:
        names = ", ".join(list(signature.parameters)[1:]) or "no arguments"
        return bad_call(f"{name}: {error}", f"it takes {names}")
    for parameter, argument in list(bound.arguments.items())[1:]:
        kind, wanted = signature.parameters[parameter].kind, types[parameter]
        items = argument if kind is inspect.Parameter.VAR_POSITIONAL else [argument]
        for item in (
            argument.values() if kind is inspect.Parameter.VAR_KEYWORD else items
        ):
            if not _fits(item, wanted):
                message = f"must be {_noun(wanted)}, not {reprlib.repr(item)}"
                hint = hint_for(item) if Value in (wanted, *get_args(wanted)) else ""
                return bad_call(f"{name}: `{parameter}` {message}", hint)
    return None


def _explained(name: str, method: FunctionType) -> Callable[..., Any]:
    @wraps(method)
    def call(builder: Any, /, *args: Any, **named: Any) -> Any:
        if is_outermost := builder._seeks_line and name not in _CALLING_BACK:
            builder.loc, builder._seeks_line = builder.here(), False
        try:
            return method(builder, *args, **named)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            fault = _fault(name, method, (builder, *args), named)
            if fault is None and is_outermost and isinstance(error, BuildError):
                fault = error.with_traceback(None)  # The frames below are all ours.
            if fault is None:
                raise
        finally:
            if is_outermost:
                builder._seeks_line = True
        raise fault from None

    return call


def explain_arguments(builder: _Class) -> _Class:
    """Make each public method of a builder class name the argument that it fails on.

    It also looks up its author's line, once for all the ops that it emits.
    """
    for name in dir(builder):
        method = getattr(builder, name)
        if isinstance(method, FunctionType) and name[0] != "_" and name not in _CORE:
            setattr(builder, name, _explained(name, method))
    return builder
