"""LLVM, which ends the process on what it cannot select, takes every op on every type.

Each type is tried with one width on one chip. `COTILE_FULL_SWEEP=1` tries them all.
"""

from itertools import cycle, product

import pytest
from support.amd_code import device, finished
from support.sweeps import FULL

from cotile import ir
from cotile.arch import AMD_GPUS
from cotile.ir import I1, I32, PtrType, VectorType
from cotile.ir.ops.scalar import COMPARISONS, MATH_FUNCTIONS
from cotile.ir.ops.tile import ATOMICS
from cotile.ir.types import SCALAR_TYPES, size_of, with_element

WIDTHS = (0, 1, 2, 3, 4, 8)
COMMON = (I1, ir.I8, ir.U16, I32, ir.I64, ir.F16, ir.BF16, ir.F32, ir.F64, ir.FP8E4M3)
BITWISE = ("and", "or", "xor")


def cases(types, widths):
    if FULL:
        return list(product(types, widths, AMD_GPUS))
    return list(zip(types, cycle(widths), cycle(AMD_GPUS)))


class Sweep:
    """Operands come from memory and results go there, so nothing folds away.

    With `uniform`, all lanes have the same, which LLVM keeps in scalar registers.
    """

    def __init__(self, elem, width, uniform=False):
        self.b, base = device(lds_bytes=4096)
        self.elem, self.type = elem, VectorType(elem, width) if width else elem
        self.lane = self.b.block_id_x() if uniform else self.b.thread_id_x()
        self.base, self.places = self.b.ptr_add(base, self.lane * 64), 0

    def place(self):
        self.places += 1
        return self.b.ptr_add(self.base, self.places << 16)

    def load(self, type=None):
        return self.b.ptr_load(self.place(), type or self.type)

    def keep(self, value):
        self.b.ptr_store(self.place(), value)

    def memories(self):
        b = self.b
        for base in (self.place(), b.compute("shared_base"), b.stack(4096)):
            typed = b.bitcast(base, PtrType(self.elem, base.type.space))
            yield b.ptr_add(typed, self.lane)

    def check(self, chip):
        assert finished(self.b, chip).object().startswith(b"\x7fELF")


def operators(elem):
    arities = dict.fromkeys(COMPARISONS, 2)
    if elem is not I1:
        arities |= dict.fromkeys(("add", "sub", "mul", "div", "mod", "min", "max"), 2)
        arities |= {"neg": 1, "abs": 1}
    if elem.is_float:
        return arities | {"fma": 3}
    shifts = ("shl", "shr") * elem.is_integer
    return arities | dict.fromkeys((*BITWISE, *shifts), 2) | {"not": 1}


def emit_arithmetic(s):
    b, xs = s.b, [s.load() for _ in range(3)]
    for name, arity in operators(s.elem).items():
        s.keep(b.arith(name, *xs[:arity]))
    s.keep(b.select(s.load(with_element(s.type, I1)), *xs[:2]))
    for target in SCALAR_TYPES:
        s.keep(b.cast(xs[0], target))
    s.keep(b.warp_shuffle_xor(xs[0], 1))
    s.keep(b.readfirstlane(xs[1]))


def emit_accesses(s):
    b, value = s.b, s.load()
    for ptr in s.memories():
        b.ptr_store(ptr, value, align=16)
        s.keep(b.ptr_load(b.ptr_add(ptr, s.lane), s.type))
    if s.elem is not I1 and size_of(s.type) in (1, 2, 4, 8, 12, 16):
        buffer = b.buffer_rsrc(b.kernel.params[0].value, 4096)
        b.buffer_store(buffer, s.lane, 0, b.buffer_load(buffer, s.lane, 64, s.type))


def emit_vector_ops(s):
    b, x, mask = s.b, s.load(), s.load(with_element(s.type, I1))
    s.keep(b.vec_insert(x, b.vec_extract(x, s.lane), s.lane >> 1))
    s.keep(b.shuffle(x, b.spread(s.load(s.elem), s.type.count), [1, 0, 1]))
    kinds = ("add", "min", "max") * (s.elem is not I1)
    for kind in kinds + ("and", "or") * (not s.elem.is_float):
        s.keep(b.fold_lanes(kind, x))
    offsets, ptr = s.load(with_element(s.type, I32)), next(s.memories())
    b.ptr_store(ptr, b.ptr_load(s.place(), s.type, mask), mask)
    b.scatter(ptr, offsets, b.gather(ptr, offsets + 1, s.elem, mask), mask)


def emit_atomics(s):
    b, value = s.b, s.load()
    kinds = [kind for kind in ATOMICS if not s.elem.is_float or kind not in BITWISE]
    scopes = cycle(("block", "device", "system"))
    orderings = cycle(("monotonic", "acquire", "release", "acq_rel", "seq_cst"))
    for ptr in s.memories():
        b.ptr_store(ptr, b.ptr_load(ptr, s.elem, atomic=True), atomic=True)
        for kind in kinds:
            order = {"scope": next(scopes), "ordering": next(orderings)}
            compare = s.load() if kind == "cas" else None
            s.keep(b.ptr_atomic(kind, ptr, value, compare, **order))


@pytest.mark.parametrize(
    ("elem", "width", "chip"), cases(SCALAR_TYPES, WIDTHS), ids=str
)
def test_operators_conversions_and_accesses(elem, width, chip):
    s = Sweep(elem, width)
    for emit in (emit_arithmetic, emit_accesses):
        emit(s)
    (emit_vector_ops if width else emit_atomics)(s)
    s.check(chip)


@pytest.mark.parametrize(("elem", "width", "chip"), cases(COMMON, (0, 5)), ids=str)
def test_operands_that_all_lanes_share(elem, width, chip):
    s = Sweep(elem, width, uniform=True)
    emit_arithmetic(s)
    (emit_vector_ops if width else emit_atomics)(s)
    s.check(chip)


FLOATS = (ir.F64, ir.F32, ir.BF16, ir.F16, ir.FP8E4M3)


@pytest.mark.parametrize(("elem", "width", "chip"), cases(FLOATS, (0, 2)), ids=str)
def test_functions(elem, width, chip):
    s = Sweep(elem, width)
    for fn, arity in MATH_FUNCTIONS.items():
        s.keep(s.b.math(fn, *(s.load() for _ in range(arity))))
    s.check(chip)


@pytest.mark.parametrize("chip", [name for name, gpu in AMD_GPUS.items() if gpu.mma])
def test_each_matrix_op_is_one_instruction(chip):
    s, ops = Sweep(I32, 0), AMD_GPUS[chip].mma
    for op in ops:
        s.keep(s.b.mma(op, *map(s.load, (op.a_type, op.b_type, op.c_type))))
    words = finished(s.b, chip).asm().split()
    found = [word for word in words if word.startswith(("v_mfma", "v_wmma"))]
    assert len(found) == len(ops)
    assert len(set(found)) == len({op.intrinsic for op in ops})
