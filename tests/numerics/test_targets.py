import re

import pytest
from support.lanes import build_map, exported, module_text

from cotile import ir
from cotile.arch.cpu import CPUS
from cotile.backends.llvm.codegen import compile_assembly
from cotile.backends.numerics import legalise
from cotile.ir.types import SCALAR_TYPES


def called(functions, cpu):
    """The functions that the machine code calls."""
    for function in functions:
        ir.verify(legalise(function, cpu))
    assembly = compile_assembly(module_text(functions, cpu), cpu)
    return set(re.findall(r"^\s(?:callq|bl|jmp|b)\s+\*?([A-Za-z_]\w*)", assembly, re.M))


def exercise(b, x, wide, whole):
    """Conversions in both directions, around the type's own arithmetic."""
    y, z = b.cast(wide, x.elem), b.cast(whole, x.elem)
    if x.elem is ir.I1:
        return x ^ y ^ z
    result = b.max(x / y, b.fma(x, y, z) if x.elem.is_float else x << z)
    return b.cast(result, ir.F64) + b.cast(b.cast(b.min(x, z), ir.U64), ir.F64)


@pytest.mark.parametrize("cpu", CPUS.values(), ids=CPUS)
def test_no_type_needs_a_compiler_library(cpu):
    functions = [
        build_map(f"{type}x{lanes}", exercise, [type, ir.F64, ir.I64], lanes)[0]
        for type in SCALAR_TYPES
        for lanes in (0, cpu.lanes(4))
    ]
    assert called(functions, cpu) == (set() if cpu.has_fma else {"fma"})


@pytest.mark.parametrize("cpu", CPUS.values(), ids=CPUS)
def test_f32_functions_are_inline(cpu):
    functions = [
        build_map(fn, lambda b, *xs, fn=fn: b.math(fn, *xs), [ir.F32] * n, cpu.lanes(4))
        for fn, n in ir.MATH_FUNCTIONS.items()
    ]
    assert called([function for function, _ in functions], cpu) == set()


def test_a_legal_function_is_returned_as_it_is():
    b = exported("f")
    x, y = b.param("x", ir.I64), b.param("y", ir.F32)
    b.ret(b.fma(b.cast(x // 3 << 2, ir.F32), y / y, b.math("sqrt", y)))
    assert legalise(b.kernel, CPUS["avx2"]) is b.kernel
