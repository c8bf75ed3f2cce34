"""What each mode of the pointwise family computes."""

from __future__ import annotations

from dataclasses import dataclass

from .activations import ACTIVATIONS, activation_macro
from .spec import FLOATS

INTEGERS = ("u8", "i8", "i16", "i32", "i64")
NUMBERS = (*FLOATS, *INTEGERS)
ELEMENTS = (*NUMBERS, "i1")


@dataclass(frozen=True)
class Mode:
    """A `.co` expression of its `inputs` and its scalar `parameters`.

    It is defined on `dtypes`. Its result has the same type, or is a truth value if the
    mode is a `predicate`.
    """

    inputs: tuple[str, ...]
    formula: str
    parameters: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = FLOATS
    predicate: bool = False


_X, _AB, _DY_X = ("x",), ("a", "b"), ("dy", "x")
_CLIPS = ("lower", "upper", "slope")
_FUNCTIONS = ("exp", "log", "sqrt", "rsqrt", "erf", "sin", "cos", "tan")
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}

MODES = {
    **{name: Mode(_X, f"{activation_macro(name)}(x)") for name in ACTIVATIONS},
    **{name: Mode(_X, f"__{name}(x)") for name in _FUNCTIONS},
    **{
        name: Mode(_AB, f"a {sign} b", dtypes=ELEMENTS, predicate=True)
        for name, sign in _COMPARISONS.items()
    },
    "identity": Mode(_X, "x", dtypes=ELEMENTS),
    "index": Mode((), "n", dtypes=NUMBERS),
    "neg": Mode(_X, "-x", dtypes=NUMBERS),
    "abs": Mode(_X, "__max(x, -x)", dtypes=NUMBERS),
    "floor": Mode(_X, "__floor(x)"),
    "ceil": Mode(_X, "__ceil(x)"),
    "reciprocal": Mode(_X, "1.0f / x"),
    "add": Mode(_AB, "a + b", dtypes=ELEMENTS),
    "sub": Mode(_AB, "a - b", dtypes=NUMBERS),
    "add_scaled": Mode(_AB, "a + alpha * b", ("alpha",), NUMBERS),
    "sub_scaled": Mode(_AB, "a - alpha * b", ("alpha",), NUMBERS),
    "add_square": Mode(_AB, "a + b * b", dtypes=NUMBERS),
    "mul": Mode(_AB, "a * b", dtypes=ELEMENTS),
    "div": Mode(_AB, "a / b"),
    "maximum": Mode(_AB, "__max(a, b)", dtypes=ELEMENTS),
    "minimum": Mode(_AB, "__min(a, b)", dtypes=ELEMENTS),
    "clamp": Mode(("x", "low", "high"), "__min(__max(x, low), high)", dtypes=NUMBERS),
    "where": Mode(("condition", "a", "b"), "condition != 0 ? a : b", dtypes=ELEMENTS),
    "logical_and": Mode(_AB, "a != 0 && b != 0", dtypes=ELEMENTS, predicate=True),
    "logical_or": Mode(_AB, "a != 0 || b != 0", dtypes=ELEMENTS, predicate=True),
    "logical_not": Mode(_X, "x == 0", dtypes=ELEMENTS, predicate=True),
    "relu": Mode(_X, "__max(x, 0)", dtypes=NUMBERS),
    "relu6": Mode(_X, "__min(__max(x, 0), 6)", dtypes=NUMBERS),
    "leaky_relu": Mode(_X, "x > 0 ? x : slope * x", ("slope",)),
    "clipped_relu": Mode(_X, "CLIPPED_RELU(x, lower, upper, slope)", _CLIPS),
    "elu": Mode(_X, "x > 0 ? x : alpha * __expm1(x)", ("alpha",)),
    "swish": Mode(_X, "SWISH(x, beta)", ("beta",)),
    "softplus": Mode(_X, "SOFTPLUS(x, beta, threshold)", ("beta", "threshold")),
    "relu_gradient": Mode(_DY_X, "RELU_GRADIENT(dy, x, lower, upper, slope)", _CLIPS),
    "elu_gradient": Mode(_DY_X, "x > 0 ? dy : dy * alpha * __exp(x)", ("alpha",)),
    "sigmoid_gradient": Mode(_DY_X, "dy * SIGMOID_SLOPE(x)"),
    "tanh_gradient": Mode(_DY_X, "dy * (4.0f * SIGMOID_SLOPE(2.0f * x))"),
    "gelu_gradient": Mode(_DY_X, "dy * GELU_SLOPE(x)"),
    "gelu_tanh_gradient": Mode(_DY_X, "dy * GELU_TANH_SLOPE(x)"),
    "swish_gradient": Mode(_DY_X, "dy * SILU_SLOPE(beta * x)", ("beta",)),
    "softplus_gradient": Mode(
        _DY_X, "dy * SOFTPLUS_SLOPE(beta * x, threshold)", ("beta", "threshold")
    ),
}
