"""The disk cache is never stale, and never the cause of a failure."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support.commands import run_script
from support.kernels import SCALE, kernel_of

import cotile
from cotile.arch import CPUS
from cotile.ir import I32, IRBuilder
from cotile.runtime import cache
from cotile.runtime.cpu.backend import CpuBackend


@pytest.fixture
def compiled(empty_cache, monkeypatch):
    """The names of the kernels that were really compiled."""
    names, compile = [], CpuBackend.compile

    def record(backend, kernel, cpp=None):
        names.append(kernel.name)
        return compile(backend, kernel)

    monkeypatch.setattr(CpuBackend, "compile", record)
    return names


@pytest.fixture(scope="module", autouse=True)
def libraries_are_loaded(private_cache):
    kernel_of(SCALE).load()


@pytest.fixture
def file(tmp_path):
    (tmp_path / "scale.co").write_text(SCALE)
    return tmp_path / "scale.co"


def factor(module):
    y = np.zeros(1, np.float32)
    module.scale(np.ones(1, np.float32), y)
    return y.item()


def test_a_hit_gives_the_same_kernel(compiled, file):
    first, second = cotile.load(file), cotile.load(file)
    assert compiled == ["scale"]
    assert factor(first) == factor(second) == 2
    for stage in ("ir", "low_ir", "llvm", "asm", "binary"):
        assert getattr(first.scale, stage) == getattr(second.scale, stage)


def test_a_changed_source_is_seen_whatever_its_time(compiled, file):
    assert factor(cotile.load(file)) == 2
    before = file.stat()
    file.write_text(SCALE.replace("FACTOR 2", "FACTOR 3"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert factor(cotile.load(file)) == 3


def test_options_are_in_the_key(compiled):
    choices = [
        *({"defines": {"FACTOR": value}} for value in (3, 4)),
        *({"cpu": name} for name in CPUS),
        {"tf32": True},
        {"name": "other.co"},
    ]
    for options in choices * 2:
        cotile.compile(SCALE, **options)
    assert len(compiled) == len(choices)


def test_includes(compiled, tmp_path, file):
    near, far = tmp_path / "near", tmp_path / "far"
    near.mkdir()
    far.mkdir()
    file.write_text(f'#include "factor.h"\n{SCALE}')
    for folder, value in [(far, 5), (far, 6), (near, 7)]:
        (folder / "factor.h").write_text(f"#define FACTOR {value}\n")
        for _ in range(2):
            assert factor(cotile.load(file, include_dirs=[near, far])) == value
    assert len(compiled) == 3
    (near / "factor.h").unlink()
    assert factor(cotile.load(file, include_dirs=[near, far])) == 6


def test_the_same_name_in_another_folder(compiled, tmp_path, monkeypatch):
    for value in (3, 4):
        folder = tmp_path / str(value)
        folder.mkdir()
        monkeypatch.chdir(folder)
        Path("factor.h").write_text(f"#define FACTOR {value}\n")
        Path("scale.co").write_text(f'#include "factor.h"\n{SCALE}')
        assert factor(cotile.load("scale.co")) == value
        assert factor(cotile.compile(Path("scale.co").read_text())) == value


def test_builder_kernels(compiled):
    def constant(value):
        b = IRBuilder("constant")
        b.ret(b.const(value, I32))
        return cotile.compile(b.kernel).constant()

    assert [constant(n) for n in (1, 2, 1)] == [1, 2, 1]
    assert len(compiled) == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-1],
        lambda content: content[:-200] + bytes([content[-200] ^ 1]) + content[-199:],
        lambda content: content.replace(b"cache 1", b"cache 2", 1),
    ],
    ids=["empty", "cut", "flipped", "newer"],
)
def test_a_damaged_entry_is_replaced(compiled, file, damage):
    cotile.load(file)
    (entry,) = cache.entries()
    entry.path.write_bytes(damage(entry.path.read_bytes()))
    assert factor(cotile.load(file)) == factor(cotile.load(file)) == 2
    assert len(compiled) == 2


def test_an_entry_under_another_name_is_a_miss(empty_cache):
    first, second = "a" * 64, "a" * 63 + "b"
    cache.write(first, "value")
    (entry,) = cache.entries()
    shutil.copy(entry.path, entry.path.with_stem(second))
    assert (cache.read(first, str), cache.read(second, str)) == ("value", None)


def test_a_folder_that_cannot_be_made(file, monkeypatch):
    monkeypatch.setenv("COTILE_CACHE_DIR", str(file / "cache"))
    assert factor(cotile.load(file)) == 2


def test_the_size_is_bounded_and_the_least_used_go_first(empty_cache, monkeypatch):
    monkeypatch.setenv("COTILE_CACHE_MB", "1")
    keys = [cache.make_key(str(n)) for n in range(200)]
    for key in keys:
        cache.write(key, bytes(20_000))
        assert cache.read(keys[0], bytes)
        # The file system's clock is coarser than this loop.
        for entry in cache.entries():
            os.utime(entry.path, ns=(0, entry.used - 10**9))
    assert 2**19 < sum(entry.size for entry in cache.entries()) <= 2**20
    assert cache.read(keys[-1], bytes)


def test_the_cache_can_be_turned_off(compiled, empty_cache, file, monkeypatch):
    monkeypatch.setenv("COTILE_CACHE_MB", "0")
    assert factor(cotile.load(file)) == factor(cotile.load(file)) == 2
    assert len(compiled) == 2
    assert not empty_cache.exists()


def test_readers_never_see_a_part_of_a_write(empty_cache):
    key = cache.make_key("contested")

    def write_and_read(n):
        cache.write(key, bytes([n]) * 200_000)
        return len(set(cache.read(key, bytes)))

    with ThreadPoolExecutor(4) as executor:
        assert set(executor.map(write_and_read, range(60))) == {1}
    assert len(cache.entries()) == 1


def test_the_key_follows_the_compilers_own_code(tmp_path):
    copy = tmp_path / "cotile"
    shutil.copytree(Path(cotile.__file__).parent, copy)
    script = "from cotile.runtime.cache import make_key; print(make_key('x'))"
    before = run_script(script, cwd=tmp_path)
    assert run_script(script, cwd=tmp_path) == before
    with (copy / "backends" / "cpu" / "pipeline.py").open("a") as file:
        file.write("# changed\n")
    assert run_script(script, cwd=tmp_path) != before


def test_a_hit_does_not_import_the_compiler(empty_cache, file):
    script = """
        import sys
        from cotile.cli import main
        assert main(["run", sys.argv[1]]) == 0
        print(sorted({"cotile.lang", "cotile.passes", "ml_dtypes"} & set(sys.modules)))
    """
    assert run_script(script, file).endswith("['cotile.lang', 'cotile.passes']\n")
    assert run_script(script, file).endswith("[]\n")
