import ctypes
import gc
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.lanes import Native, build_map, exported, module_text

from cotile import ir
from cotile.arch.cpu import CPUS, host_cpu
from cotile.backends.llvm.codegen import compile_assembly, compile_object, load_object
from cotile.backends.llvm.parallel import compile_objects


def build_constant(number):
    b = exported("f")
    b.ret(b.index(number))
    return b.kernel


def compile_and_call(number):
    return Native([build_constant(number)], host_cpu())("f")


def build_caller(callee):
    b = exported("f")
    b.ret(b.invoke(callee, [b.invoke("labs", [b.param("x", ir.I64)], ir.I64)], ir.I64))
    return b.kernel


@pytest.mark.parametrize(
    ("name", "instruction", "register", "elf_machine"),
    [
        ("avx512", "vfmadd", "%zmm", 62),
        ("avx2", "vfmadd", "%ymm", 62),
        ("sse4", "mulps", "%xmm", 62),
        ("neon", "fmla", ".4s", 183),
    ],
)
def test_every_cpu_uses_its_whole_vectors(name, instruction, register, elf_machine):
    cpu = CPUS[name]
    function, _ = build_map("f", lambda b, x, y: x * y + x, [ir.F32] * 2, cpu.lanes(4))
    text = module_text([function], cpu)
    lines = compile_assembly(text, cpu).splitlines()
    (line,) = [line for line in lines if instruction in line]
    assert register in line
    assert compile_object(text, cpu)[18] == elf_machine


def test_given_symbols_and_the_c_library_resolve():
    double = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(lambda x: 2 * x)
    symbols = {"twice": ctypes.cast(double, ctypes.c_void_p).value}
    assert Native([build_caller("twice")], host_cpu(), symbols)("f", -21) == 42


def test_link_failures_name_the_symbol(capfd):
    with pytest.raises(RuntimeError, match="cannot link 'f'"):
        Native([build_caller("no_such_function")], host_cpu())("f", 1)
    assert "no_such_function" in capfd.readouterr().err
    with pytest.raises(RuntimeError, match="'g'"):
        Native([build_constant(1)], host_cpu())("g")
    with pytest.raises(RuntimeError):
        load_object(b"not an object file").address("f")


def is_executable(address):
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, permissions = line.split()[:2]
        low, high = (int(end, 16) for end in span.split("-"))
        if low <= address < high:
            return "x" in permissions
    return False


def test_code_lives_as_long_as_its_object():
    native = Native([build_constant(7)], host_cpu())
    address = native.loaded.address("f")
    assert compile_and_call(8) == 8
    gc.collect()
    assert native("f") == 7
    assert is_executable(address)
    del native
    assert not is_executable(address)


def test_threads_compile_at_once():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(compile_and_call, range(24))) == list(range(24))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_compiles_while_a_thread_of_its_parent_does():
    inherited, stop = Native([build_constant(3)], host_cpu()), threading.Event()

    def keep_compiling():
        while not stop.is_set():
            compile_and_call(1)

    def child():
        assert inherited("f") + compile_and_call(4) == 7

    thread = threading.Thread(target=keep_compiling)
    thread.start()
    try:
        for _ in range(5):
            process = multiprocessing.get_context("fork").Process(target=child)
            process.start()
            process.join(60)
            process.kill()
            assert process.exitcode == 0
    finally:
        stop.set()
        thread.join()


def test_modules_compiled_at_once_equal_those_compiled_in_turn():
    cpu = host_cpu()
    texts = [module_text([build_constant(number)], cpu) for number in range(12)]
    assert compile_objects(texts, cpu, 4) == [compile_object(t, cpu) for t in texts]
    with pytest.raises(RuntimeError, match="parsing error"):
        compile_objects([texts[0], "define"], cpu, 2)
