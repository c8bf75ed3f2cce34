"""Low IR loops over arrays, compiled with and without the vectoriser."""

from dataclasses import replace

import numpy as np
from support.lanes import Native, exported

from cotile.arch.cpu import CPUS
from cotile.backends.cpu.vectorise import vectorise
from cotile.ir import I64, PtrType, VectorType, verify
from cotile.ir.arithmetic import dtype_of
from cotile.passes.patch import Patcher

from .cpus import PLAIN_CPUS

TARGETS = list(PLAIN_CPUS)
if CPUS["avx2"] in TARGETS and CPUS["avx512"] not in TARGETS:
    TARGETS.append(replace(CPUS["avx2"], name="wide", vector_bytes=64))


class Function:
    """`f(n, m, report, *arrays)`. A failed check writes 1 and its value to `report`."""

    def __init__(self, *types):
        self.b = b = exported("f")
        self.types = types
        self.n, self.m = b.param("n", I64), b.param("m", I64)
        b.param("report", PtrType(I64))
        self.arrays = [b.param(f"x{k}", PtrType(t)) for k, t in enumerate(types)]

    def load(self, array, index):
        return self.b.ptr_load(self._at(array, index), array.type.pointee)

    def store(self, array, index, value):
        self.b.ptr_store(
            self._at(array, index), self.b.operand(value, array.type.pointee)
        )

    def _at(self, array, index):
        return self.b.ptr_add(array, self.b.index(index))

    def update(self, cell, name, *operands):
        self.b.set(cell, self.b.arith(name, self.b.get(cell), *operands))

    def vectorised(self, cpu):
        return vectorise(self.b.kernel, cpu)

    def compile(self, cpu, *, vector=True):
        """A function of `n`, `m` and arrays that gives a failed check's value."""
        function = self.vectorised(cpu) if vector else self.b.kernel
        verify(function)
        native = Native([_Checks(function).run()], cpu)

        def call(n, m, *arrays):
            assert [a.dtype for a in arrays] == [dtype_of(t) for t in self.types]
            report = np.zeros(2, np.int64)
            native("f", n, m, report, *arrays)
            return int(report[1]) if report[0] else None

        return call


class _Checks(Patcher):
    def rewrite(self, op):
        if op.name != "assert":
            self.clone(op)
            return
        b, report = self.b, self.source.params[2].value
        with b.scf_if(b.arith("not", op.arg("cond"))):
            b.ptr_store(report, b.index(1))
            b.ptr_store(b.ptr_add(report, 1), b.index(op.arg("values")))
            b.ret()


def vector_ops(function):
    """The names of the ops that take or give a vector; `masked` for masked accesses."""
    names = set()
    for op in function.body.walk():
        if any(
            isinstance(v.type, VectorType)
            for v in [*op.operands, op.result]
            if v is not None
        ):
            names.add(op.name)
            if op.name in ("ptr_load", "ptr_store") and op.args("mask"):
                names.add("masked")
    return names


def main_loop(function):
    """The ops of the first loop that stores whole vectors."""
    for loop in (op for op in function.body.walk() if op.name == "for"):
        stores = [op for op in loop.body.ops if op.name == "ptr_store"]
        if stores and isinstance(stores[0].arg("value").type, VectorType):
            return list(loop.body.walk())
    raise AssertionError("no loop stores vectors")
