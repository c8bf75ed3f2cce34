"""`cotile.load`, `cotile.compile`, and the modules that they give."""

import pickle
from contextlib import ExitStack

import numpy as np
import pytest
from support.kernels import ADD, SCALE
from support.paths import EXAMPLES
from support.tensors import guards_intact, poisoned, random

import cotile
from cotile.arch import CPUS, runnable_cpus
from cotile.backends.cpu.native.library import build_library
from cotile.ir import F32, I32, IRBuilder, from_text, to_text, verify
from cotile.ir.core import MAX_NESTING
from cotile.runtime.cpu.bridge import build_bridge

UNEVEN = """
__co__ void uneven(global f32 [10] x, global f32 [10] y) {
  parallel i by 4 : block dma.copy x.chunkat(i) => y.chunkat(i);
}"""


def test_the_example_on_each_cpu(cpu):
    matmul = cotile.load(EXAMPLES / "matmul.co", cpu=cpu.name).matmul
    for m, n, k in [(1, 1, 1), (193, 257, 33), (1, 300, 40), (140, 1, 40)]:
        a, b, c = random(m, k), random(k, n), poisoned(m, n)
        assert matmul(a, b, c) is None
        np.testing.assert_allclose(c, a.astype(float) @ b, atol=1e-5)
        assert guards_intact(c)


def test_a_module_holds_its_kernels():
    module = cotile.compile(ADD + SCALE)
    assert [kernel.name for kernel in module] == ["add", "scale"]
    assert module["add"] is module.add
    assert ("scale" in module, "sub" in module, len(module)) == (True, False, 2)
    with pytest.raises(AttributeError, match="the module has add, scale"):
        module.sub  # noqa: B018
    with pytest.raises(KeyError, match="the module has add, scale"):
        module["sub"]


def test_a_module_can_be_pickled_after_a_call():
    module, x = cotile.compile(SCALE), np.ones(3, np.float32)
    module.scale(x, x)
    pickle.loads(pickle.dumps(module)).scale(x, x)
    assert x.tolist() == [4, 4, 4]


def test_the_deepest_kernel():
    b = IRBuilder("deep")
    n, depth = b.param("n", I32), b.var(b.const(0, I32))
    with ExitStack() as nest:
        for level in range(1, MAX_NESTING):
            nest.enter_context(b.scf_if(n >= level))
            b.set(depth, level)
    b.ret(b.get(depth))
    deep = cotile.compile(b.kernel).deep
    assert (deep(7), deep(1000)) == (7, MAX_NESTING - 1)


def test_the_stages_of_a_kernel():
    add = cotile.compile(ADD, cpu="avx2").add
    assert to_text(from_text(add.ir)) == add.ir
    assert "ptr_store" in add.low_ir
    assert "define i32 @cotile_entry" in add.llvm
    assert "vadd" in add.asm
    assert add.binary.startswith(b"\x7fELF")


def test_code_for_another_machine_compiles_but_does_not_run():
    foreign = next(cpu for cpu in CPUS.values() if cpu not in runnable_cpus())
    add = cotile.compile(ADD, cpu=foreign.name).add
    assert foreign.triple in add.llvm
    with pytest.raises(cotile.LaunchError, match="this machine cannot run"):
        add(*np.ones((3, 1, 1), np.float32))


def test_compile_warnings_come_from_the_cache_too():
    for _ in range(2):
        with pytest.warns(cotile.KernelWarning, match="<source>:3") as caught:
            cotile.compile(UNEVEN)
        assert caught[0].filename == __file__


def test_a_builder_may_go_on_after_compiling():
    b = IRBuilder("show")
    b.param("n", I32)
    show = cotile.compile(b.kernel).show
    b.print("later")
    assert "later" not in show.ir


def test_a_builders_kernel_is_verified():
    b = IRBuilder("mixed", capture_loc=False)
    b.ret(b.compute("add", b.param("n", I32), b.param("x", F32)))
    with pytest.raises(cotile.CompileError, match="differ in type"):
        cotile.compile(b.kernel)


def test_the_native_libraries_are_well_formed():
    for function in [*build_library(runnable_cpus()[0]), *build_bridge()]:
        verify(function)


@pytest.mark.parametrize(
    ("source", "options", "code"),
    [
        (ADD, {"target": "gpu"}, "unknown-target"),
        (ADD, {"cpu": "z80"}, "unknown-cpu"),
        (ADD, {"emulate": True}, "bad-option"),
        (ADD, {"defines": ["A=1"]}, "bad-option"),
        (ADD, {"prepack": "v3"}, "bad-option"),
        (IRBuilder("empty").kernel, {"defines": {"A": 1}}, "bad-option"),
        (IRBuilder("empty"), {}, "bad-option"),
        (EXAMPLES / "matmul.co", {}, "bad-option"),
        ("matmul.co", {}, "bad-option"),
    ],
    ids=lambda value: "add" if value is ADD else None,
)
def test_bad_options(source, options, code):
    with pytest.raises(cotile.CompileError) as caught:
        cotile.compile(source, **options)
    (found,) = caught.value.diagnostics
    assert found.code == code
    assert found.hint


def test_an_unknown_option():
    with pytest.raises(TypeError, match="'define'"):
        cotile.compile(ADD, define={"A": 1})


@pytest.mark.parametrize("name", ["missing.co", ".", "nul\0.co"])
def test_a_path_that_cannot_be_read(tmp_path, name):
    with pytest.raises(cotile.CompileError):
        cotile.load(tmp_path / name)
