"""tools/check_byte_identity.py passes, and fails when it should."""

import os
import shutil
import subprocess
from dataclasses import dataclass

import pytest
from support.commands import run_python
from support.engine import needs_engine, succeed, tool
from support.manual import blocks
from support.paths import ROOT

from cotile import kernels

pytestmark = needs_engine
GATE = ROOT / "tools/check_byte_identity.py"
SAXPY = "--only", "saxpy", "-t", "cpu"


def run_changed(change, *words):
    """The gate, after some Python, which the cache could not notice."""
    env = {**os.environ, "COTILE_CACHE_MB": "0"}
    script = f"import check_byte_identity as gate\n{change}\nexit(gate.main())"
    return run_python("-c", script, *words, cwd=GATE.parent, env=env)


@pytest.fixture(scope="module")
def changed_engine(tmp_path_factory):
    """The folder of a static installation that aligns stacks to 32 bytes."""
    folder = tmp_path_factory.mktemp("changed")
    printer = shutil.copytree(ROOT / "cpp", folder / "cpp") / "src/printer.cpp"
    printer.write_text(printer.read_text().replace("align 64", "align 32"))
    build = tool("check_byte_identity").build_engine
    build(folder / "cpp", folder / "build", "-DCMAKE_CXX_FLAGS=-O0")
    succeed("cmake", "--install", folder / "build", "--prefix", folder)
    return folder


def test_the_engines_agree_on_every_kernel_and_target(engine):
    outcome = run_python(GATE, "--engine", engine.command, timeout=900)
    assert outcome.status == 0, outcome.out + outcome.err
    assert " 0 failures" in outcome.out


def test_a_change_to_the_cpp_engine_fails(changed_engine):
    outcome = run_python(GATE, "--engine", changed_engine / "bin/cotile-engine", *SAXPY)
    first, python, cpp, _ = outcome.out.splitlines()
    assert outcome.status == 1
    assert first.startswith("FAILED examples/saxpy.co on cpu: line ")
    assert python.endswith("align 64") and cpp.endswith("align 32")


def test_a_change_to_the_python_engine_fails(engine):
    change = """
from cotile.backends.llvm.table import TEMPLATES
TEMPLATES["add float"] = "$r = fadd $A $a, $b"
"""
    outcome = run_changed(change, "--engine", engine.command, *SAXPY)
    _, python, cpp, _ = outcome.out.splitlines()
    assert outcome.status == 1
    assert "fadd contract" in cpp and "contract" not in python


@pytest.mark.parametrize(
    ("intrinsic", "reason"),
    [("sqrt", "LLVM refuses the text"), ("amdgcn.workitem.id.x", "llc-22 fails")],
)
def test_equal_texts_that_do_not_compile_fail(engine, intrinsic, reason):
    change = f"""
from cotile.ir.text import file_from_text
gate.files_of = lambda *case: [file_from_text('''cotile-ir 2
module "host" [triple = "x86_64-unknown-linux-gnu", cpu = "x86-64"]
kernel "k": i32 [exported = true] {{
%0: i32 = intrinsic () [name = "{intrinsic}"]
return (%0)
}}
end''')]"""
    outcome = run_changed(change, "--engine", engine.command, *SAXPY)
    assert outcome.status == 1 and reason in outcome.out


def test_a_name_that_matches_nothing_is_an_error():
    outcome = run_python(GATE, "--only", "nothing")
    assert outcome.status == 2 and "SoftmaxSpec()" in outcome.err


def test_a_new_family_is_not_missed(monkeypatch, tmp_path):
    cases = tool("engine_cases")

    @dataclass(frozen=True)
    class NewSpec(kernels.SoftmaxSpec):
        __module__ = kernels.SoftmaxSpec.__module__

    monkeypatch.setattr(f"{NewSpec.__module__}.NewSpec", NewSpec, raising=False)
    assert "NewSpec()" in [case.name for case in cases.library()]

    (tmp_path / "new.co").touch()
    monkeypatch.setattr(cases, "SOURCES", tmp_path)
    monkeypatch.setattr(kernels, "__all__", ["build_new"])
    monkeypatch.setitem(vars(kernels), "build_new", lambda spec: None)
    assert [line.partition(":")[0] for line in cases.omissions()] == [
        "no spec selects new.co",
        "no case calls build_new",
    ]


def test_a_c_project_finds_and_links_the_static_package(changed_engine, tmp_path):
    (tmp_path / "main.c").write_text(*blocks("engine.md", "c"))
    (tmp_path / "CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.20)
        project(host C)
        set(CMAKE_C_STANDARD 99)
        add_compile_options(-Wall -Wextra -pedantic -Werror)
        find_package(cotile-engine 1 REQUIRED)
        add_executable(host main.c)
        target_link_libraries(host cotile::engine)"""
    )
    succeed("cmake", ".", f"-DCMAKE_PREFIX_PATH={changed_engine}", cwd=tmp_path)
    succeed("cmake", "--build", tmp_path)
    constants = "".join(f'open "{name}": i64\n' for name in "MNK")
    text = f"""cotile-ir 2\n{constants}module "m" [triple = "aarch64-linux"]
        kernel "k": i64 {{
        %0: i64 = open.constant [name = "N"]\nreturn (%0)\n}}\nend"""
    assert "ret i64 517" in succeed(tmp_path / "host", text=text)
    done = subprocess.run(
        tmp_path / "host", input=text[:-1].encode(), capture_output=True
    )
    assert done.returncode == 1 and done.stderr.startswith(
        b"matmul.ir:10:1: the text is cut"
    )
