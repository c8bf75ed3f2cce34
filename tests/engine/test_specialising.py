"""Kernels that the C++ engine binds, and that LLVM's own commands compile."""

import ctypes
import os
import re
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest
from support.engine import SHIFT, needs_engine, run, shift_file, succeed
from support.manual import blocks
from support.paths import EXAMPLES, ROOT

import cotile
from cotile import CompileError, IRBuilder, LaunchError, ir
from cotile.backends.amd.toolchain import link
from cotile.backends.cpu import abi
from cotile.backends.nvidia.toolchain import assemble
from cotile.ir.text import file_from_text
from cotile.ir.types import MAX_RANK, scalar_type

pytestmark = needs_engine


def compiled(engine, folder, text, values, module, filetype="obj"):
    """One module's machine code, made with no help from Python."""
    command = engine.command, "-", "--module", module
    flags = succeed(*command, "--flags", text=text).split()
    bindings = [f"--bind={name}={value}" for name, value in values.items()]
    llvm = succeed(*command, *bindings, text=text)
    llvm = succeed("opt-22", *flags, "-O1", "-S", text=llvm)
    succeed("llc-22", *flags, f"-filetype={filetype}", "-o", folder / module, text=llvm)
    return (folder / module).read_bytes()


def specialised(engine, folder, kernel, **values):
    """`kernel` with all its code replaced by what the engine leads to."""
    text, code = kernel.open_low_ir(values), kernel.code
    host = compiled(engine, folder, text, values, "host")
    if hasattr(code, "ptx"):
        ptx = compiled(engine, folder, text, values, "device", "asm").decode()
        code = replace(code, ptx=ptx, host=replace(code.host, binary=host))
    else:
        code = replace(code, binary=host)
    return type(kernel)(kernel.definition, code, kernel._backend)


def integers(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


def test_the_manuals_c_program_runs_without_python(engine, tmp_path):
    for name in ("cpp", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    path = f"{engine.command.parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": tmp_path, "env": {**os.environ, "PATH": path}}
    printed = succeed("sh", "-ec", *blocks("engine.md", "sh"), **options)
    assert [printed] == blocks("engine.md", "text")
    refused = run("./matmul", 300, 517, 93, cwd=tmp_path, env={})
    assert refused.status == 1
    assert f"`{refused.err.strip()}`" in (ROOT / "docs/engine.md").read_text()


def test_the_manuals_python_runs():
    exec(*blocks("engine.md", "python"), {})


def test_the_header_agrees_with_the_native_interface(tmp_path):
    header = ROOT / "cpp/include/cotile/kernel.h"
    facts = {
        "COTILE_KERNEL_MAX_RANK": MAX_RANK,
        "COTILE_KERNEL_FAILED": abi.FAILED,
        "COTILE_KERNEL_WARNED": abi.WARNED,
    }
    for name in re.findall(r"COTILE_KERNEL_(B?[FIU]\d\w*)", header.read_text()):
        facts[f"COTILE_KERNEL_{name}"] = abi.dtype_number(scalar_type(name.lower()))
    for name, struct in (("arg", abi.ARG), ("report", abi.REPORT), ("call", abi.CALL)):
        facts[f"sizeof(cotile_kernel_{name})"] = struct.size
        for field in struct.names:
            facts[f"offsetof(cotile_kernel_{name}, {field})"] = struct.offset(field)
    checks = [f'_Static_assert({a} == {b}, "");' for a, b in facts.items()]
    text = "\n".join(["#include <stddef.h>", f'#include "{header}"', *checks])
    succeed("cc", "-xc", "-fsyntax-only", "-", text=text)


@pytest.mark.parametrize("target", ["cpu", "sm_80"])
def test_other_sizes_and_scalars_are_refused(engine, tmp_path, target):
    shift = cotile.compile(SHIFT, target, emulate=target != "cpu").shift
    shift = specialised(engine, tmp_path, shift, N=5, step=-128)
    x = np.arange(6, dtype=np.int32)
    for step, size, words in [
        (
            -128,
            6,
            "'x' has extent 6 on axis 0, but the kernel is specialised for N = 5",
        ),
        (-128, 0, "'x' has extent 0"),
        (1, 5, "'step' is 1, but the kernel is specialised for step = -128"),
    ]:
        with pytest.raises(LaunchError, match=words):
            shift(step, x[:size])
    shift(-128, x[:5])
    assert x.tolist() == [-128, -127, -126, -125, -124, 5]


def test_what_is_not_opened_stays_free(engine, tmp_path):
    kernel = cotile.load(EXAMPLES / "transpose.co").transpose
    kernel = specialised(engine, tmp_path, kernel, N=37)
    for rows in (0, 3, 70):
        x, y = integers(rows, 74)[:, ::2], np.empty((37, rows), np.float32)
        kernel(x, y)
        assert (y == x.T).all()


@pytest.mark.parametrize(
    ("target", "example"), [("sm_80", "gpu/gemm_ampere"), ("sm_90a", "matmul_hopper")]
)
def test_an_nvidia_gemm_is_assembled_and_emulated(engine, tmp_path, target, example):
    (gemm,) = cotile.load(EXAMPLES / f"{example}.co", target, emulate=True)
    bound = specialised(engine, tmp_path, gemm, M=133, N=72, K=200)
    dtype = ml_dtypes.bfloat16 if target == "sm_80" else np.float16
    a, b = integers(133, 200, dtype=dtype), integers(72, 200, dtype=dtype)
    c = np.full((133, 72), np.nan, dtype)
    bound(a, b, c)
    assert (c == (a.astype(float) @ b.astype(float).T).astype(dtype)).all()
    assert bound.code.ptx.count("ld.param") < gemm.code.ptx.count("ld.param")
    made = assemble(bound.code.ptx, bound.code.gpu, {})
    if made is None:
        pytest.skip("there is no ptxas")
    assert made.cubin.startswith(b"\x7fELF")


def test_an_amd_gemm_is_assembled_and_linked(engine, tmp_path):
    (gemm,) = cotile.load(EXAMPLES / "matmul.co", "gfx942", emulate=True)
    text, values = gemm.open_low_ir("M,N,K"), {"M": 1333, "N": 1777, "K": 200}
    code = compiled(engine, tmp_path, text, values, "device")
    assert b"cotile_matmul.kd" in link(code)
    listing = succeed("llvm-objdump-22", "-d", tmp_path / "device")
    assert "v_mfma" in listing and re.search(r"0x6f[01]\b", listing)


def build_fill():
    b = IRBuilder("fill")
    x = b.param("x", ir.PtrType(ir.I32))
    b.param("unused", ir.I64)
    n = b.param("n", ir.I32)
    with b.scf_if(b.thread_id_x() < n):
        b.global_store(x, b.thread_id_x(), n)
    return b.kernel


@pytest.mark.parametrize("target", ["cpu", "sm_80"])
def test_a_lane_kernel_is_specialised(engine, tmp_path, target):
    fill = cotile.compile(build_fill(), target, emulate=target != "cpu").fill
    x = np.zeros(5, np.int32)
    specialised(engine, tmp_path, fill, n=3)(x, 9, 3, grid=1, block=32)
    assert x.tolist() == [3, 3, 3, 0, 0]


@pytest.mark.parametrize(
    ("target", "function"),
    [("cpu", "task.1"), ("sm_80", "cotile_shift"), ("gfx942", "cotile_shift")],
)
def test_constants_reach_the_code_that_does_the_work(target, function):
    source = SHIFT.replace("+= step", "+= step * N")
    text = cotile.compile(source, target).shift.open_low_ir("N,step")
    functions = file_from_text(text).modules[0].functions
    (found,) = (ir.remove_dead(f) for f in functions if f.name == function)
    names = {op.text("name") for op in found.body.walk() if op.name == "open.constant"}
    assert names == {"N", "step"}


@pytest.mark.parametrize("target", ["sm_80", "gfx942"])
def test_a_gpu_kernel_links_to_its_runtime(engine, tmp_path, target):
    runtime = cotile.runtime_low_ir(target)
    for name in ("host", "gpu", "driver"):
        llvm = engine.emit(runtime, module=name)
        (tmp_path / f"{name}.ll").write_text(llvm)
    kernel = engine.emit(shift_file(target), {"N": 5, "step": 1}, "host")
    text = kernel + "".join(path.read_text() for path in tmp_path.iterdir())
    declared = set(re.findall(r"^declare .*?@(\w+)", text, re.M))
    defined = set(re.findall(r"^define (?!internal).*?@(\w+)", text, re.M))
    assert "cotile_gpu_run" in declared
    assert all(hasattr(ctypes.CDLL(None), name) for name in declared - defined)


def test_only_sizes_and_integers_can_be_opened():
    saxpy = cotile.load(EXAMPLES / "saxpy.co").saxpy
    for names in ("a", "N,", ["x"]):
        with pytest.raises(CompileError, match=r"(?s)no size or integer.*it has: N"):
            saxpy.open_low_ir(names)
    with pytest.raises(CompileError, match="sim interprets"):
        cotile.compile(SHIFT, "sim").shift.open_low_ir("N")
