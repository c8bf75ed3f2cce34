"""Arithmetic on scalars and, lane by lane, on vectors. `arithmetic.py` defines it."""

from __future__ import annotations

from collections.abc import Callable

from ..core import Op
from ..declare import CONSTRAINTS, Effect, OpDef, choice, declare
from ..types import I1, PtrType, Type, VectorType, element_of, with_element

MATH_FUNCTIONS = {
    **dict.fromkeys(("sqrt", "rsqrt", "floor", "ceil", "trunc", "round", "rint"), 1),
    **dict.fromkeys(("exp", "exp2", "expm1", "log", "log2", "log1p", "erf"), 1),
    **dict.fromkeys(("sin", "cos", "tan", "asin", "acos", "atan"), 1),
    **dict.fromkeys(("sinh", "cosh", "tanh", "sigmoid", "softplus", "gelu"), 1),
    **dict.fromkeys(("pow", "atan2", "copysign"), 2),
}
COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
OPERATORS = frozenset(
    (
        *("add", "sub", "mul", "div", "mod", "min", "max", "neg", "abs", "fma"),
        *("and", "or", "xor", "not", "shl", "shr", *COMPARISONS),
    )
)

_NUMERIC = ("int", "uint", "float")
_BITS = ("int", "uint", "bool")
_ANY = (*_NUMERIC, "bool")


def _first(op: Op) -> Type:
    return op.groups[0][0].type


def _alike(kinds: tuple[str, ...]) -> Callable[[Op], str | None]:
    def rule(op: Op) -> str | None:
        types = [value.type for group in op.groups for value in group]
        if types.count(types[0]) != len(types):
            return f"its operands differ in type: {', '.join(map(str, types))}"
        if not isinstance(types[0], PtrType) and element_of(types[0]).kind not in kinds:
            return f"it is not defined on {types[0]}"
        return None

    return rule


def _arith(name: str, doc: str, operands: str, kinds: tuple[str, ...]) -> OpDef:
    signature = " ".join(f"{operand}:number" for operand in operands)
    return OpDef(name, doc, signature, _first, effect=Effect.PURE, rule=_alike(kinds))


def _comparison(name: str) -> OpDef:
    return OpDef(
        name,
        "Compare. With a NaN operand only `ne` holds.",
        "a:register b:register",
        lambda op: with_element(_first(op), I1),
        effect=Effect.PURE,
        rule=_alike(_ANY),
    )


def _select_rule(op: Op) -> str | None:
    cond, a, b = (operand.type for operand in op.operands)
    if a != b:
        return f"its choices differ in type: {a} and {b}"
    if cond is not I1 and cond != with_element(a, I1):
        return f"a condition of type {cond} cannot choose between values of {a}"
    return None


def _cast_rule(op: Op) -> str | None:
    source, target = _first(op), op.value.type
    if not CONSTRAINTS["number"](target):
        return f"{target} is not a scalar or vector type"
    if with_element(source, element_of(target)) != target:
        return f"{source} and {target} differ in length"
    return None


def _width(type: Type) -> int:
    if isinstance(type, PtrType):
        return 64
    elem = element_of(type)
    bits = 1 if elem is I1 else 8 * elem.size
    return bits * (type.count if isinstance(type, VectorType) else 1)


def _bitcast_rule(op: Op) -> str | None:
    source, target = _first(op), op.value.type
    if not CONSTRAINTS["register"](target) or _width(source) != _width(target):
        return f"{source} and {target} differ in width"
    for one, other in ((source, target), (target, source)):
        if isinstance(one, PtrType) and not CONSTRAINTS["ptr"](other):
            is_integer = CONSTRAINTS["int"](other)
            return None if is_integer else f"a pointer cannot be read as {other}"
    return None


def _math_rule(op: Op) -> str | None:
    wanted = MATH_FUNCTIONS[op.text("fn")]
    if len(op.operands) != wanted:
        return f"{op.text('fn')} takes {wanted} operands, not {len(op.operands)}"
    return _alike(("float",))(op)


declare(
    _arith("add", "Sum. Integers wrap.", "ab", _NUMERIC),
    _arith("sub", "Difference. Integers wrap.", "ab", _NUMERIC),
    _arith("mul", "Product. Integers wrap.", "ab", _NUMERIC),
    _arith("div", "Quotient. Integers truncate; dividing by 0 fails.", "ab", _NUMERIC),
    _arith("mod", "Remainder of `div`, with the sign of `a`.", "ab", _NUMERIC),
    _arith("min", "Minimum. NaN wins, and -0.0 is below 0.0.", "ab", _NUMERIC),
    _arith("max", "Maximum. NaN wins, and 0.0 is above -0.0.", "ab", _NUMERIC),
    _arith("and", "Bitwise and.", "ab", _BITS),
    _arith("or", "Bitwise or.", "ab", _BITS),
    _arith("xor", "Bitwise exclusive or.", "ab", _BITS),
    _arith("shl", "Shift left, by `b` modulo the width.", "ab", ("int", "uint")),
    _arith("shr", "Shift right likewise; keeps a sign.", "ab", ("int", "uint")),
    _arith("neg", "Negation. Integers wrap.", "a", _NUMERIC),
    _arith("abs", "Magnitude. Integers wrap.", "a", _NUMERIC),
    _arith("not", "Bitwise complement.", "a", _BITS),
    _arith("fma", "`a * b + c`, rounded once.", "abc", ("float",)),
    *map(_comparison, COMPARISONS),
    OpDef(
        "select",
        "`a` where `cond` holds, else `b`.",
        "cond:number a:any b:any",
        lambda op: op.arg("a").type,
        effect=Effect.PURE,
        rule=_select_rule,
    ),
    OpDef(
        "cast",
        "Convert, rounding once to nearest even. Float to integer truncates and "
        "saturates, with 0 for NaN; integer to integer wraps; to i1 is `!= 0`.",
        "a:number",
        "given",
        effect=Effect.PURE,
        rule=_cast_rule,
    ),
    OpDef(
        "bitcast",
        "Read the same bits as another type.",
        "a:register",
        "given",
        effect=Effect.PURE,
        rule=_bitcast_rule,
    ),
    OpDef(
        "math",
        "A function of floats. `round` ties away from zero, `rint` to even.",
        "args:number*",
        _first,
        {"fn": choice(*MATH_FUNCTIONS)},
        effect=Effect.PURE,
        rule=_math_rule,
    ),
)
