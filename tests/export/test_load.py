"""`cotile.load` of an export."""

import ctypes
import json
import pickle
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from support.commands import run_script
from support.exports import FILL, export_one, failure, run

import cotile
from cotile import F16, F32, I32, IRBuilder, PtrType
from cotile.backends.cpu.abi import ARG
from cotile.exporter.header import SOURCES
from cotile.ir.types import SCALAR_TYPES
from cotile.runtime.exported.library import Options, Report
from cotile.runtime.exported.manifest import read_manifest

X = np.arange(6, dtype=np.float32).reshape(2, 3)
INTS = np.array([2, 11, 12, 13], np.int32)


@pytest.fixture(scope="module")
def both(awkward):
    return cotile.load(awkward), cotile.load(Path(__file__).with_name("kernels.co"))


def test_calls_are_as_in_a_compiled_module(both):
    exported, compiled = both
    assert [k.signature for k in exported] == [k.signature for k in compiled]
    packed = np.zeros((3, 2), [("pad", "u1"), ("y", "f4")])
    exported.scale(X[::-1], y=packed["y"].T, by_=2)
    assert (2 * X[::-1] == packed["y"].T).all()
    made = exported.free(np.array([1.5, -2], ml_dtypes.bfloat16), -7)
    assert made.tolist() == [[1.5, -7], [-2, -7]]
    assert exported.free(np.zeros(0, ml_dtypes.bfloat16), 0).shape == (0, 2)
    assert exported.pick(INTS, INTS, True) == 12
    assert pickle.loads(pickle.dumps(exported.pick))(INTS, INTS, False) == -1


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("scale", (X, X.copy())),
        ("scale", (X.astype(float), X.copy(), 1)),
        ("scale", (X[0], X.copy(), 1)),
        ("scale", (X, X.T.copy(), 1)),
        ("scale", (X, np.broadcast_to(X, (2, 3)), 1)),
        ("scale", (X.tolist(), X.copy(), 1)),
        ("scale", (X.reshape((1,) * 12 + (6,)), X.copy(), 1)),
        ("free", (X[0].astype(ml_dtypes.bfloat16), 1 << 15)),
        ("pick", (INTS[:3], INTS, True)),
        ("pick", (INTS, INTS[1:], True)),
    ],
)
def test_errors_are_as_in_a_compiled_module(both, name, args):
    found, wanted = (failure(module[name], *args) for module in both)
    assert (found.code, found.message) == (wanted.code, wanted.message)
    assert found.hint == wanted.hint
    assert found.location[:3] == ("kernels.co", *wanted.location[1:3])


def test_opening_and_calling_compile_nothing(awkward, empty_cache):
    script = """
        import sys, numpy as np, cotile
        x = np.ones((2, 2), np.float32)
        cotile.load(sys.argv[1]).scale(x, y := x.copy(), 3)
        from cotile.backends.llvm.codegen import _initialise
        print(y.sum(), _initialise.cache_info().misses, "cotile.lang" in sys.modules)
    """
    assert run_script(script, awkward) == "12.0 0 False\n"
    assert not empty_cache.exists()


def test_a_new_export_in_the_same_folder_is_not_taken_for_the_old(tmp_path):
    kernels, x = [], np.zeros(2, np.int32)
    for value in (5, 6):
        export_one(FILL, tmp_path, defines={"VALUE": value})
        kernels.append(cotile.load(tmp_path).fill)
        kernels[-1].load()
    shutil.rmtree(tmp_path)
    assert [kernel(x) or x[0] for kernel in kernels] == [5, 6]


def build_saxpy(name, stated):
    b = IRBuilder(name)
    alpha, n = b.param("α */", F16), b.param("grid", I32)  # noqa: RUF001
    y = b.param("class", PtrType(F32))
    if stated:
        b.launch(grid=b.cdiv(n, 4), block=4)
    i = b.block_id_x() * 4 + b.thread_id_x()
    with b.scf_if(i < n):
        b.global_store(y, i, b.cast(alpha, F32) * b.global_load(y, i, F32))
    return b.kernel


def test_lane_kernels_from_python_and_from_c(tmp_path):
    kernels = [build_saxpy("cast", stated=True), build_saxpy("bare", stated=False)]
    header = export_one(kernels, tmp_path, name="const")
    module, y = cotile.load(tmp_path), np.ones((2, 3), np.float32)
    module.cast(2, 5, y)
    module.bare(1.5, 6, y, grid=1, block=4)
    assert y.ravel().tolist() == [3, 3, 3, 3, 2, 1]
    assert "does not state its launch" in failure(module.bare, 1, 6, y).message
    assert failure(module.cast, 1, 2, y[:, ::2]).code == "argument-strides"
    source = f"""
        #include "{header}"
        int main() {{
          float y[6] = {{1, 1, 1, 1, 1, 1}};
          const int64_t grid[] = {{1, 1, 1}}, block[] = {{4, 1, 1}};
          const cotile_f32_1d all = {{y, {{6}}, 0}};
          return const_cast_(0x4000, 5, all, 0, 0, 0) ||
                 const_bare(0x3e00, 6, all, grid, block, 0) ||
                 const_bare(0x3e00, 6, all, 0, 0, 0) != COTILE_BAD_ARGUMENT ||
                 y[3] != 3 || y[4] != 2 || y[5] != 1;
        }}
    """
    words = "-xc++", "-", "-xnone", "lib/libconst.a", "-ldl", "-pthread"
    run("cc", *words, input=source, cwd=tmp_path)
    run(tmp_path / "a.out")


def test_scalars_of_every_type_come_back(tmp_path):
    kernels = [IRBuilder("nothing").kernel]
    for elem in SCALAR_TYPES:
        b = IRBuilder(elem.name)
        b.ret(b.param("x", elem))
        kernels.append(b.kernel)
    export_one(kernels, tmp_path)
    module = cotile.load(tmp_path)
    assert module.nothing() is None
    for elem in SCALAR_TYPES:
        value = {"int": -2, "float": 0.5}.get(elem.kind, 1)
        assert module[elem.name](value) == value
    b = IRBuilder("address")
    b.ret(b.param("x", PtrType(F32)))
    assert failure(export_one, b.kernel, tmp_path).code == "cannot-export"


def test_threads_that_wait_for_each_other(tmp_path):
    source = """
        __co__ void relay(s32 [N] x) {
          parallel p by 1 : block {
            shared event ready;
            parallel t by 2 : thread {
              inthreads.async (t == 0) { wait ready; x.at(1) = x.at(0) + 1; }
              inthreads.async (t == 1) { x.at(0) = 5; trigger ready; }
            }
          }
        }
    """
    export_one(source, tmp_path)
    assert "private.cotile_fibers" in run("nm", "-u", tmp_path / "lib/libkernels.a")
    cotile.load(tmp_path).relay(x := np.zeros(2, np.int32))
    assert x.tolist() == [5, 6]


def test_warnings_and_prints_come_through(tmp_path, capfd):
    b = IRBuilder("tell")
    n = b.param("n", I32)
    b.require(n > 0, "n is ", n, code="small", hint="grow", warning=True)
    b.print("got ", n, "\n")
    export_one(b.kernel, tmp_path)
    with pytest.warns(cotile.KernelWarning, match=r"n is -1 \[small\]"):
        cotile.load(tmp_path).tell(-1)
    assert capfd.readouterr() == ("got -1\n", "")


def edit(**changes):
    return lambda text: json.dumps(json.loads(text) | changes).encode()


@pytest.mark.parametrize(
    ("file", "change", "words"),
    [
        ("manifest.json", None, "has no manifest.json"),
        ("manifest.json", lambda text: text[:-20], "damaged"),
        ("manifest.json", lambda text: b"\xff" + text, "damaged"),
        ("manifest.json", lambda text: b"[" * 100_000, "damaged"),
        ("manifest.json", lambda text: b"[]", "not the manifest of an export"),
        ("manifest.json", lambda text: text.replace(b"true", b"false"), "checksum"),
        ("manifest.json", edit(version=2), "has version 2, and this cotile reads 1"),
        ("manifest.json", edit(abi_version=2), "has abi_version 2"),
        ("manifest.json", edit(version="1"), "damaged"),
        ("lib/libodd.so", None, "missing"),
        ("lib/libodd.so", lambda code: code[:5000], "not the library"),
    ],
)
def test_a_damaged_or_newer_export_is_refused(awkward, tmp_path, file, change, words):
    path = shutil.copytree(awkward, tmp_path / "copy") / file
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    found = failure(cotile.load, tmp_path / "copy")
    assert found.code == "bad-export" and words in found.message


def test_what_an_export_cannot_do_is_refused(awkward):
    assert failure(cotile.load, awkward, "sm_80").code == "unknown-target"
    assert failure(cotile.load, awkward, cpu="cpu").code == "unknown-target"
    assert failure(cotile.load, awkward, emulate=True).code == "bad-option"
    assert failure(cotile.load, awkward, defines={"N": 1}).code == "bad-option"
    for stage in ("ir", "low_ir", "llvm", "asm"):
        assert failure(getattr, cotile.load(awkward).pick, stage).code == "bad-option"


def test_a_manifest_of_version_1_is_still_read():
    manifest = read_manifest(Path(__file__).with_name("version1"))
    assert (manifest.name, manifest.variants["sse4"]) == ("odd", "cpu")
    _, free, pick = manifest.kernels
    assert (free.function, free.written) == ("odd_free_", (False, False))
    assert free.definition.result_type.shape == (None, 2)
    types = [str(param.type) for param in pick.definition.params[::2]]
    assert types == ["tensor<i32, [4], global>", "i1"]


def test_version_1_of_the_abi_is_as_it_was():
    """Exports that exist rely on all of this. To change it, translate when calling."""
    value = {"data": 0, "dtype": 8, "rank": 12, "read_only": 16, "shape": 24}
    value["byte_strides"] = 120
    assert [*map(ARG.offset, ARG.names), ARG.size] == [*value.values(), 216]
    assert (ctypes.sizeof(Options), ctypes.sizeof(Report)) == (80, 48)
    layouts = {"value": value}
    for kind in (Options, Report):
        offsets = {name: getattr(kind, name).offset for name, _ in kind._fields_}
        layouts[kind.__name__.lower()] = offsets
    text = f'#include <stddef.h>\n#include <stdint.h>\n#include "{SOURCES}/abi.h"\n'
    for kind, offsets in layouts.items():
        for name, offset in offsets.items():
            text += (
                f'_Static_assert(offsetof(cotile_{kind}, {name}) == {offset}, "");\n'
            )
    run("cc", "-xc", "-fsyntax-only", "-", input=text)
    assert " ".join(map(str, SCALAR_TYPES[:29])) == (
        "i1 i2 i4 i6 i8 i16 i32 i64 u1 u2 u4 u6 u8 u16 u32 u64 f16 bf16 tf32 f32 f64 "
        "f8e4m3 f8e5m2 f8e4m3fnuz f8e5m2fnuz f8e8m0 f6e2m3 f6e3m2 f4e2m1"
    )
