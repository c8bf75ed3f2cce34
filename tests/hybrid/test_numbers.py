"""The host's element types convert as kernels do, and its structures match theirs."""

import ctypes

import numpy as np
import pytest

from cotile.backends.cpu import abi
from cotile.backends.cpu.lower.calls import FRAME
from cotile.ir import F32, F64, I64
from cotile.ir.arithmetic import convert, dtype_of
from cotile.ir.types import SCALAR_TYPES
from cotile.runtime.host import HostSource
from cotile.runtime.host.library import load_library
from cotile.runtime.host.spelling import spell_scalar

FLOATS = [type for type in SCALAR_TYPES if type.is_float and type not in (F32, F64)]
INTEGERS = [type for type in SCALAR_TYPES if type.is_integer and type.bits < 8]
PAIRS = [
    *((wide, narrow) for narrow in FLOATS for wide in (F32, F64, I64)),
    *((narrow, F32) for narrow in FLOATS),
    *(pair for narrow in INTEGERS for pair in ((I64, narrow), (narrow, I64))),
]
STRUCTS = {"Arg": abi.ARG, "Report": abi.REPORT, "Call": abi.CALL, "Frame": FRAME}

CONVERTER = """
extern "C" void {0}_{1}(const {2}* from, {3}* to, long count) {{
  while (count--) to[count] = from[count];
}}
"""


@pytest.fixture(scope="module")
def cast():
    """Compiling this also asserts the offset of every field of the native interface."""
    parts = [CONVERTER.format(*pair, *map(spell_scalar, pair)) for pair in PAIRS]
    for name, struct in STRUCTS.items():
        parts.append(f"static_assert(sizeof(cotile::{name}) == {struct.size});")
        for field in struct.names:
            member = "thread" if field == "caller" else field
            offset = f"offsetof(cotile::{name}, {member})"
            parts.append(f"static_assert({offset} == {struct.offset(field)});")
    names = tuple(f"{source}_{target}" for source, target in PAIRS)
    library = load_library(HostSource("numbers", "\n".join(parts), names)).handle

    def cast(values, source, target):
        out = np.empty(values.shape, dtype_of(target))
        words = values.ctypes.data, out.ctypes.data, values.size
        library[f"{source}_{target}"](*map(ctypes.c_void_p, words))
        return out

    return cast


def samples(type):
    """Every value of the narrow types, the ties between them, and their neighbours."""
    if type is I64:
        ties = (np.arange(256, 512)[:, None] << np.arange(55)).ravel()
        near = np.concatenate([np.arange(70000), ties - 1, ties, ties + 1])
        return np.concatenate([near, -near, [-(2**63), 2**63 - 1]])
    if type.bits < 32:
        return np.arange(1 << type.bits).astype(f"u{type.size}").view(dtype_of(type))
    grid = (np.arange(1 << 20, dtype=np.uint32) << 12).view(np.float32)
    with np.errstate(all="ignore"):
        grid = grid.astype(dtype_of(type))
        return np.concatenate(
            [grid, *(np.nextafter(grid, x) for x in (-np.inf, np.inf))]
        )


@pytest.mark.parametrize(("source", "target"), PAIRS, ids=str)
def test_conversions(cast, source, target):
    values = samples(source)
    if source.is_integer and source.bits < 8:
        values = convert(np.arange(64), I64, source)
    found, wanted = cast(values, source, target), convert(values, source, target)
    with np.errstate(all="ignore"):
        both_nan = np.isnan(found.astype(float)) & np.isnan(wanted.astype(float))
    bits = f"u{target.size}"
    wrong = (found.view(bits) != wanted.view(bits)) & ~both_nan
    assert not wrong.any(), (values[wrong][:5], found[wrong][:5], wanted[wrong][:5])
