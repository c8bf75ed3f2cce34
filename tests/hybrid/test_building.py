"""Faulty C++, faulty compilers, and the cache."""

import json
import shlex
import shutil

import numpy as np
import pytest
from support.commands import run_cotile

import cotile

FAULTY = """\
#include <vector>
__device__ void two(float*, int);
template <class T> __device__ void member(T* p) { p->x = 0; }
__co__ void k(f32 [4] x) {
  parallel by 1 : block {
    call two(x);
    call member(x);
    call absent(x);
  }
}
__global__ void raw(float* x) {}
__device__ float special(float x) { return __nv_magic(x); }
void more() {
  raw<<<1, 1>>>(nullptr);
  cudaGraph_t graph;
}
int main() {
\tint é = 1, wrong = "text";
  double data[4];
  k(make_spanview<1>(data, {4}));
  make_spanview<1>(data, {4}).fill("text");
}
"""

ANSWER = """\
#include "answer.h"
__co__ void ask(s32 [1] out) {
  parallel by 1 : block {
    s32 value = call answer();
    out.at(0) = value;
  }
}
"""


def errors_of(capfd, path, text, encoding="utf-8"):
    path.write_text(text, encoding)
    status, out, _ = run_cotile(capfd, "run", path, "--json")
    assert status == 1
    found = [json.loads(line) for line in out.splitlines()]
    assert {error["file"] for error in found} == {str(path)}
    return {error["line"]: error for error in found}


def test_errors_point_at_the_source(capfd, tmp_path):
    errors = errors_of(capfd, tmp_path / "a b.co", FAULTY, "utf-16")
    assert {line: error["code"] for line, error in errors.items()} == {
        **dict.fromkeys([3, 6, 8, 18, 20, 21], "c++"),
        **dict.fromkeys([11, 12, 14, 15], "device-only"),
    }
    named = {
        8: "absent",
        11: "__global__",
        12: "__nv_magic",
        14: "<<<",
        15: "cudaGraph_t",
    }
    assert all(name in errors[line]["message"] for line, name in named.items())
    assert "static_cast" in errors[21]["message"]


@pytest.mark.parametrize(
    ("line", "code", "named"),
    [
        ("#include <cute/tensor.hpp>", "device-only", "cute/tensor.hpp"),
        ('void f() { asm volatile("bar.sync 0;"); }', "device-only", "bar.sync"),
        ("int missing(); int used = missing();", "c++", "missing()"),
    ],
    ids=["header", "assembler", "linker"],
)
def test_errors_of_other_stages(capfd, tmp_path, line, code, named):
    errors = errors_of(capfd, tmp_path / "a.co", f"\n{line}\nint main() {{}}\n")
    assert errors[2]["code"] == code and named in errors[2]["message"]


@pytest.mark.parametrize(
    ("variable", "value", "said"),
    [
        ("CXX", "no-such-compiler -x", "CXX names 'no-such-compiler'"),
        ("PATH", "", "PATH has none of c++, g++, clang++"),
        ("CXX", "false", "building the C++ failed with status 1"),
        ("CXXFLAGS", "--no-such-flag", "--no-such-flag"),
        ("CXXFLAGS", "'", "no closing quotation"),
    ],
)
def test_faulty_compilers(capfd, tmp_path, monkeypatch, variable, value, said):
    (tmp_path / "a.co").write_text("int main() {}")
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv(variable, value)
    status, _, err = run_cotile(capfd, "run", tmp_path / "a.co")
    assert status == 1 and said in err


def test_kernels_without_calls_need_no_compiler(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    text = ANSWER.partition("\n")[2] + "__co__ int one() { return 1; } int main() {}"
    module = cotile.compile(text)
    assert module.one() == 1
    with pytest.raises(cotile.CompileError, match="no-compiler"):
        module.ask(np.zeros(1, np.int32))


def test_the_cache_follows_headers(tmp_path, monkeypatch, quick_cxx):
    folder, log = tmp_path / "my $ #files", tmp_path / "log"
    folder.mkdir()
    (folder / "ask.co").write_text(ANSWER)
    (folder / "answer.h").write_text(
        "#include <value.h>\nint answer() { return VALUE; }"
    )
    (tmp_path / "value.h").write_text("#define VALUE 1")
    script = f'echo >>{shlex.quote(str(log))}; exec {shutil.which("g++")} "$@"'
    monkeypatch.setenv("CXX", shlex.join(["sh", "-c", script, "sh"]))

    def ask():
        monkeypatch.setattr("cotile.runtime.host.library._LOADED", {})
        out = np.zeros(1, np.int32)
        cotile.load(folder / "ask.co", include_dirs=[tmp_path]).ask(out)
        return out[0], len(log.read_text())

    assert ask() == (1, 1)
    assert ask() == (1, 1)
    (tmp_path / "value.h").write_text("#define VALUE 2")
    assert ask() == (2, 2)
