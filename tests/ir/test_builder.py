import subprocess
import sys

import pytest

from cotile import ir
from cotile.ir.rewrite import Rewriter


def names(kernel):
    return [op.name for op in kernel.body.walk()]


def test_numbers_and_scalars_adapt_to_a_vector():
    b = ir.IRBuilder("k")
    vector = ir.VectorType(ir.F32, 4)
    result = b.fma(b.param("x", ir.F32), b.param("v", vector), 2)
    assert result.type is vector
    assert names(b.kernel) == ["splat", "fma"]
    assert result.op.arg("c").value == (2.0,) * 4


def test_reuse_follows_dominance_and_spares_reads():
    b = ir.IRBuilder("k", reuse=True)
    x, p = b.param("x", ir.I32), b.param("p", ir.PTR)
    outer = x + 1
    with b.scf_if(x > 0):
        assert x + 1 is outer
        inner = x * 3
    assert x * 3 is not inner
    assert b.ptr_load(p, ir.I32) is not b.ptr_load(p, ir.I32)
    assert b.cast(x, ir.F32) is not b.cast(x, ir.F64)


def test_a_shared_size_is_checked_at_launch():
    b = ir.IRBuilder("k")
    a, c = b.tensor("a", ir.F32, ["M", 8]), b.tensor("c", ir.F32, ["M"])
    assert names(b.kernel) == ["dim", "dim", "eq", "assert"]
    assert b.size("M").op.arg("src") is a
    assert b.take(a, 3).type == ir.TensorType(ir.F32, (8,))
    assert b.dim(b.window(c, [1], [b.size("M")]), 0) is b.size("M")


def test_cdiv_rounds_up():
    b = ir.IRBuilder("k")
    assert [ir.as_int(b.cdiv(n, 4)) for n in (0, 1, 4, 5)] == [0, 1, 1, 2]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda b, x: bool(x), "no truth value"),
        (lambda b, x: x + 0.5, "cast the other operand"),
        (lambda b, x: b.index(b.cast(x, ir.F32)), "an index must be an integer"),
        (lambda b, x: b.set(x, 1), "expected a cell"),
        (lambda b, x: b.const(1, ir.PTR), "not a constant"),
    ],
)
def test_misuse_is_named(misuse, message):
    b = ir.IRBuilder("k")
    with pytest.raises(TypeError, match=message):
        misuse(b, b.param("x", ir.I32))


def test_a_rewrite_folds_what_it_makes_constant():
    b = ir.IRBuilder("k")
    n = b.dim(b.tensor("a", ir.F32, [""]), 0)
    tile = b.window(b.kernel.params[0].value, [0], [n * 2])
    b.ret(b.load(tile, [0]))

    class Specialise(Rewriter):
        def rewrite(self, op):
            if op.name == "dim":
                self.values[op.result] = self.b.index(3)
            else:
                self.clone(op)

    before, kernel = ir.to_text(b.kernel), Specialise(b.kernel).run()
    assert names(kernel) == ["window", "load", "return"]
    assert kernel.body.ops[0].value.tensor.shape == (6,)
    assert ir.to_text(b.kernel) == before


def test_dead_ops_go_and_the_input_stays():
    b = ir.IRBuilder("k")
    p, n = b.param("p", ir.PTR), b.param("n", ir.I64)
    unread, carried = b.var(n), b.var(n)
    with b.scf_for(0, n) as i:
        b.set(unread, b.get(unread) + b.ptr_load(p, ir.I64))
    with b.scf_for(0, n) as i:
        b.ptr_store(p, b.get(carried))
        with b.scf_if(i > 2):
            b.set(carried, i)
    b.ret()
    b.ptr_store(p, n)
    before, live = ir.to_text(b.kernel), ir.remove_dead(b.kernel)
    assert " ".join(names(live)) == "var set for get ptr_store gt if set return"
    assert ir.to_text(b.kernel) == before
    assert ir.remove_dead(live) is live
    ir.verify(live)


def test_index_arithmetic_does_not_import_numpy():
    program = (
        "import sys; from cotile import ir; b = ir.IRBuilder('k');"
        "b.ret(b.cast(b.cdiv(7, 2), ir.F32)); ir.verify(b.kernel);"
        "sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_the_package_loads_the_builder_on_first_use():
    program = (
        "import sys, cotile; assert 'cotile.ir' not in sys.modules;"
        "from cotile import *; assert 'llvmlite' not in sys.modules;"
        "assert IRBuilder is cotile.ir.IRBuilder and MfmaAtom is cotile.arch.MfmaAtom"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
