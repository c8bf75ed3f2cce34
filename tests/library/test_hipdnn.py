"""Each of hipDNN's operations and modes runs as docs/library/hipdnn.md says."""

import inspect
import math
import re

import numpy as np
import yaml
from support.library import normal, on
from support.paths import ROOT

from cotile import ops

PAGE = (ROOT / "docs/library/hipdnn.md").read_text()
OPERATIONS, POINTWISE, REDUCTIONS = (
    dict(re.findall(r"`(\w+)` \| `(\w+\([^`]*\))`", section))
    for section in PAGE.split("\n## ")
)


def configs(shared):
    paths = (shared / "hipdnn/configs").glob("*.yaml")
    found = (yaml.safe_load(path.read_text())["operation"] for path in paths)
    return {operation["name"]: operation for operation in found}


def modes(shared, operation):
    (field,) = (
        f for f in configs(shared)[operation]["data_fields"] if f["type"] == "mode"
    )
    return {v["name"] for v in field["enum_def"]["values"] if not v.get("sentinel")}


def run(call):
    """The operator's first result."""
    images = normal(1, 2, 4, 4) ** 2 + 0.5
    names = {
        **dict.fromkeys(["x", "dy", "a", "b", "q", "k", "v"], images),
        **{name: np.ones(2, "f") for name in ("mean", "variance", "invstd", "scale")},
        **dict.fromkeys(["alpha", "beta", "lower", "slope", "upper", "axis"], 1),
        "bias": normal(2),
        "w": normal(2, 2, 1, 1),
        "mask": images > 1,
    }
    with on("sim"):
        result = eval(f"ops.{call}", {"ops": ops, "math": math, **names})
    return result[0] if isinstance(result, tuple) else result


def assert_computes(call, shape):
    result = run(call)
    assert result.shape == shape, call
    assert np.isfinite(result).all(), call


def test_every_operation(shared):
    assert configs(shared).keys() == {*OPERATIONS, "Pointwise", "Reduction"}
    for call in OPERATIONS.values():
        assert_computes(call, (2, 2, 1, 1) if "weights" in call else (1, 2, 4, 4))


def test_every_pointwise_mode(shared):
    names = modes(shared, "Pointwise")
    assert names > POINTWISE.keys()
    for mode in names:
        if (call := POINTWISE.get(mode)) is None:
            is_unary = "x" in inspect.signature(getattr(ops, mode.lower())).parameters
            call = mode.lower() + ("(x)" if is_unary else "(a, b)")
        assert_computes(call, (1, 2, 4, 4))


def test_every_reduction_mode(shared):
    assert modes(shared, "Reduction") == REDUCTIONS.keys()
    for call in REDUCTIONS.values():
        assert_computes(call, (1, 4, 4))
