"""C and C++ programs that are built against exports."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.exports import FILL, STRICT, SYSTEM, export_one, run
from support.paths import EXAMPLES

import cotile
from cotile.arch import runnable_cpus
from cotile.kernels import AttentionSpec, MatmulSpec

HERE = Path(__file__).parent
RIGHT = "gemm: 0 of 9000 elements are wrong\nattention: 0 of 9856 elements are wrong\n"
SYSTEM_LIBRARIES = re.compile(r"linux-vdso|ld-linux|lib(c|m|dl|pthread)\.so")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """It has been moved since it was written."""
    folder = tmp_path_factory.mktemp("library")
    specs = {"gemm": MatmulSpec(), "attention": AttentionSpec(head_size=64)}
    cotile.export(specs, folder / "written", package_version="1.4.2")
    return (folder / "written").rename(folder / "moved here")


def static(folder, name):
    return f"-I{folder}/include", folder / f"lib/lib{name}.a"


def test_the_c_example_is_right_in_every_variant(library, tmp_path):
    source, program = EXAMPLES / "deploy/main.c", tmp_path / "main"
    flags = "-std=c99", *STRICT
    run("cc", *flags, source, *static(library, "kernels"), *SYSTEM, "-o", program)
    assert run(program, env={}) == RIGHT
    for cpu in runnable_cpus():
        assert run(program, env={"COTILE_CPU": cpu.name}) == RIGHT


def test_the_cmake_example_is_right_with_either_library(library, tmp_path):
    flags = f"-DCMAKE_PREFIX_PATH={library}", f"-DCMAKE_CXX_FLAGS={' '.join(STRICT)}"
    for linkage in ("shared", "static"):
        source = EXAMPLES / "deploy"
        run("cmake", "-S", source, "-B", tmp_path, *flags, f"-DLINKAGE={linkage}")
        run("cmake", "--build", tmp_path)
        assert run(tmp_path / "main", env={}) == RIGHT
        assert ("libkernels" in run("ldd", tmp_path / "main")) == (linkage == "shared")


def test_cmake_takes_the_versions_that_the_package_serves(library, tmp_path):
    served = ["", "1", "1.4.2", "1.4.2 EXACT", "0.5...2", "1...1.4.2"]
    wanted = [*served, "1.5", "2", "0.9", "1.4 EXACT", "1...<1.4.2"]
    lines = ["cmake_minimum_required(VERSION 3.19)", "project(p NONE)"]
    for version in wanted:
        lines += [
            f'find_package(kernels {version} CONFIG QUIET PATHS "{library}")',
            f'if(kernels_FOUND)\n message(STATUS "found <{version}>")\nendif()',
        ]
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    said = run("cmake", "-S", tmp_path, "-B", tmp_path / "build")
    assert re.findall("found <(.*)>", said) == served


def test_a_library_needs_only_the_system_and_shows_only_its_own_names(library):
    shared, archive = library / "lib/libkernels.so", library / "lib/libkernels.a"
    assert all(map(SYSTEM_LIBRARIES.search, run("ldd", shared).splitlines()))
    needed = run("nm", "-Du", shared).splitlines()
    assert all("@GLIBC" in line or line.split()[0] == "w" for line in needed)
    header = (library / "include/kernels.h").read_text()
    shown = run("nm", "-Dj", "--defined-only", shared).split()
    assert sorted(shown) == sorted(re.findall(r"\b(kernels_\w+)\(", header))
    names = run("nm", "-gj", "--defined-only", archive).split()
    assert {name.partition("_")[0] for name in names if name[-1] != ":"} == {"kernels"}


def test_a_c_caller_gets_results_and_errors(awkward, tmp_path):
    flags = "-std=c99", *STRICT
    program = tmp_path / "calls"
    run("cc", *flags, HERE / "calls.c", *static(awkward, "odd"), *SYSTEM, "-o", program)
    assert run(program, env={}) == ""


def test_a_header_says_what_a_spec_and_its_parameters_mean(library):
    header = (library / "include/kernels.h").read_text()
    assert "/* MatmulSpec" in header
    assert "A query sees `behind` keys" in header


def test_headers_are_valid_together_in_c_and_cpp(awkward, library):
    headers = [awkward / "include/odd.h", library / "include/kernels.h"] * 2
    text = "".join(f'#include "{header}"\n' for header in headers)
    for language, standard in ("c", "c99"), ("c", "gnu2x"), ("c++", "c++20"):
        command = "cc", f"-x{language}", f"-std={standard}", "-fsyntax-only", *STRICT
        run(*command, "-", input=text)


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Two libraries of one kernel, which fill with 1 and with 2."""
    folder = tmp_path_factory.mktemp("twins")
    for value, name in enumerate(("one", "two"), 1):
        export_one(FILL, folder / name, name=name, defines={"VALUE": value})
    return folder


@pytest.mark.parametrize("kinds", [("a", "a"), ("so", "so"), ("a", "so")], ids="-".join)
def test_two_exports_live_in_one_process(twins, tmp_path, kinds):
    source = """
        #include "one/include/one.h"
        #include "two/include/two.h"
        int main(void) {
          int32_t x[99], y[99];
          one_set_num_threads(2);
          two_set_num_threads(3);
          one_fill((cotile_i32_1d){x, {99}, 0}, 0);
          two_fill((cotile_i32_1d){y, {99}, 0}, 0);
          return x[98] != 1 || y[98] != 2 || one_get_num_threads() != 2;
        }
    """
    pairs = zip(("one", "two"), kinds, strict=True)
    files = [twins / f"{name}/lib/lib{name}.{kind}" for name, kind in pairs]
    words = f"-I{twins}", "-xc", "-", "-xnone", *files, *SYSTEM
    run("cc", *words, "-o", tmp_path / "main", input=source)
    path = os.pathsep.join(str(file.parent) for file in files)
    run(tmp_path / "main", env={"LD_LIBRARY_PATH": path})


def test_dlclose_is_safe_also_for_a_plugin_with_the_static_library(twins, tmp_path):
    """Helper threads still spin, and the calling thread has a destructor to run."""
    source = """
        #include <dlfcn.h>
        #include <pthread.h>
        #include <unistd.h>
        #include "one/include/one.h"
        static void *use(void *path) {
          int32_t x[99];
          void *library = dlopen(path, RTLD_NOW);
          __typeof__(one_fill) *fill = dlsym(library, "one_fill");
          fill((cotile_i32_1d){x, {99}, 0}, 0);
          return dlclose(library) || x[98] != 1 ? path : 0;
        }
        int main(int count, char **words) {
          pthread_t thread;
          void *wrong = 0;
          for (int turn = 0; turn < 3 && !wrong; ++turn) {
            pthread_create(&thread, 0, use, words[1]);
            pthread_join(thread, &wrong);
            usleep(5000);
          }
          return wrong != 0;
        }
    """
    program, plugin = tmp_path / "main", tmp_path / "plugin.so"
    run("cc", f"-I{twins}", "-xc", "-", *SYSTEM, "-o", program, input=source)
    archive = twins / "one/lib/libone.a"
    run("cc", "-shared", "-Wl,-u,one_fill", archive, *SYSTEM, "-o", plugin)
    assert "private" not in run("nm", "-D", plugin)
    for path in (plugin, twins / "one/lib/libone.so"):
        run(program, path, env={"COTILE_NUM_THREADS": "3"})


def test_a_bad_setting_is_an_error(library, tmp_path):
    shutil.copy(EXAMPLES / "deploy/main.c", tmp_path)
    run("cc", "main.c", *static(library, "kernels"), *SYSTEM, cwd=tmp_path)
    for name, value in ("COTILE_NUM_THREADS", "2x"), ("COTILE_CPU", "z80"):
        done = subprocess.run(
            [tmp_path / "a.out"], env={name: value}, capture_output=True, text=True
        )
        assert done.returncode == 1
        assert done.stderr.startswith(f"gemm: {name} is '{value}'")
