"""Compile elementwise low IR, and run it over NumPy arrays."""

import ctypes
from functools import partial

import numpy as np

from cotile.backends.llvm import print_module
from cotile.backends.llvm.codegen import compile_object, load_object
from cotile.backends.numerics import legalise
from cotile.ir import I64, PTR, IRBuilder, PtrType, VectorType
from cotile.ir.arithmetic import dtype_of


def exported(name):
    b = IRBuilder(name, capture_loc=False, reuse=True)
    b.kernel.attrs["exported"] = True
    return b


def module_text(functions, cpu):
    return print_module([legalise(f, cpu) for f in functions], cpu.triple)


class Native:
    """Functions that take arrays and integers, and return an integer or nothing."""

    def __init__(self, functions, cpu, symbols=None):
        code = compile_object(module_text(functions, cpu), cpu)
        self.loaded = load_object(code, symbols)

    def __call__(self, name, *args):
        return self.bind(name, *args)()

    def bind(self, name, *args):
        """The call, ready to be made while the arrays and this object live."""
        words = [a.ctypes.data if isinstance(a, np.ndarray) else a for a in args]
        signature = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * len(args))
        return partial(signature(self.loaded.address(name)), *words)


def build_map(name, compute, types, lanes):
    """`map_<name>(count, out, *inputs)`, and the type of `compute(b, *values)`.

    With no `lanes`, it works on scalars.
    """
    b = exported(f"map_{name}")
    count, out = b.param("count", I64), b.param("out", PTR)
    inputs = [b.param(f"x{n}", PtrType(type)) for n, type in enumerate(types)]
    with b.scf_for(0, count, lanes or 1) as i:
        values = [
            b.ptr_load(b.ptr_add(ptr, i), VectorType(type, lanes) if lanes else type)
            for ptr, type in zip(inputs, types, strict=True)
        ]
        result = compute(b, *values)
        b.ptr_store(b.ptr_add(out, i * result.elem.size), result)
    return b.kernel, result.elem


class Maps:
    """Elementwise functions in one module, from `{name: (compute, operand types)}`."""

    def __init__(self, cases, cpu, lanes):
        built = {name: build_map(name, *case, lanes) for name, case in cases.items()}
        self.results = {name: elem for name, (_, elem) in built.items()}
        self.native = Native([function for function, _ in built.values()], cpu)
        self.lanes = lanes or 1

    def __call__(self, name, *inputs):
        count = len(inputs[0])
        padded = count + -count % self.lanes
        out = np.empty(padded, dtype_of(self.results[name]))
        self.native(f"map_{name}", padded, out, *(np.resize(x, padded) for x in inputs))
        return out[:count]
