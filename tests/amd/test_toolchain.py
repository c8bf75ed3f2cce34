"""The HSACO, and the search for the programs that make it."""

import re
import subprocess

import numpy as np
import pytest
from support.amd_code import device, finished
from support.lane_kernels import build_tree_sum

import cotile
from cotile import CompileError
from cotile.arch import AMD_GPUS
from cotile.backends.amd import toolchain


def read_elf(hsaco, folder):
    (folder / "k.hsaco").write_bytes(hsaco)
    command = ["llvm-readelf-22", "--file-header", "--notes", "--dyn-syms", "k.hsaco"]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=True)
    return re.sub(" +", " ", done.stdout.decode())


@pytest.mark.parametrize("chip", AMD_GPUS)
def test_a_hsaco_is_a_shared_object_that_describes_its_kernel(chip, tmp_path):
    hsaco = cotile.compile_kernel(build_tree_sum().kernel, arch=chip).hsaco
    text = read_elf(hsaco, tmp_path)
    for words in (
        "Type: DYN",
        "Machine: EM_AMDGPU",
        "ABI Version: 3",
        f"amdhsa.target: amdgcn-amd-amdhsa--{chip}\n",
        ".symbol: tree_sum.kd",
        ".group_segment_fixed_size: 512",
        ".kernarg_segment_size: 20",
        ".max_flat_workgroup_size: 128",
        ".private_segment_fixed_size: 0",
        f".wavefront_size: {AMD_GPUS[chip].wave_size}",
    ):
        assert words in text
    assert re.search(f"Flags: .*{chip}", text)
    assert re.search(r"64 OBJECT GLOBAL \w+ \d+ tree_sum.kd", text)
    kinds = re.findall(r"value_kind: (\w+)", text)
    assert kinds == ["global_buffer", "global_buffer", "by_value"]


@pytest.fixture
def no_tools(tmp_path, monkeypatch, empty_cache):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(toolchain, "_USUAL_ROCM", str(tmp_path / "none"))
    for name in ("ROCM_PATH", "COTILE_LLD", "COTILE_AMD_AS"):
        monkeypatch.delenv(name, raising=False)


def program(path, script=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


def test_the_linker_is_the_first_of_its_places(no_tools, tmp_path, monkeypatch):
    assert toolchain.find_linker() is None
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "rocm"))
    for name in ("ld.lld", "ld.lld-18", "ld.lld-22", "rocm/llvm/bin/ld.lld"):
        assert program(tmp_path / name) == toolchain.find_linker()
    monkeypatch.setenv("COTILE_LLD", "mine")
    assert toolchain.find_linker() == "mine"


def test_only_the_hsaco_needs_a_linker(no_tools):
    kernel = cotile.compile(build_tree_sum().kernel, "gfx942", emulate=True).tree_sum
    sums = np.zeros(1, np.float32)
    kernel(np.ones(5, np.float32), sums, 5)
    assert sums[0] == 5
    assert kernel.report[0].shared_bytes == 512
    with pytest.raises(CompileError, match=r"(?s)needs the linker ld.lld.*lld-22"):
        _ = kernel.binary


@pytest.mark.parametrize(
    ("script", "words"),
    [("echo too old; exit 1", "too old"), ("exit 0", "no file"), (None, "cannot run")],
)
def test_a_broken_linker_is_reported(script, words, tmp_path, monkeypatch):
    if script is not None:
        program(tmp_path / "lld", script)
    monkeypatch.setenv("COTILE_LLD", str(tmp_path / "lld"))
    with pytest.raises(CompileError, match=words):
        toolchain.link(b"")


def test_inline_assembly_without_an_assembler_is_refused_at_its_line(no_tools):
    b, _ = device()
    b.emit("asm", text="s_nop 3")
    module = finished(b, "gfx942")
    assert "s_nop 3" in module.asm()
    with pytest.raises(CompileError, match=r"(?s)needs an assembler.*s_nop 3"):
        module.object()
