"""Helpers for the tests of both vendors' driver tables."""

import shutil
import subprocess
from contextlib import contextmanager
from functools import cache

import pytest

import cotile
from cotile.ir import PtrType

from .paths import ROOT


def refusal(kernel, *args):
    with pytest.raises(cotile.LaunchError) as caught:
        kernel(*args)
    (found,) = caught.value.diagnostics
    return found


def check_against_header(api, header, flags):
    """The constants, layouts and prototypes of the module `api` are the header's."""
    facts = [f"{name} == {number}" for name, number in api.CONSTANTS.items()]
    for name, struct in api.STRUCTS.items():
        facts.append(f"sizeof({name}) == {struct.size}")
        facts += [f"offsetof({name}, {f}) == {struct.offset(f)}" for f in struct.names]
    for name, params in api.FUNCTIONS.items():
        sizes = ", ".join(str(8 if isinstance(t, PtrType) else t.size) for t in params)
        facts.append(f"std::is_same_v<decltype(sizes({name})), Sizes<{sizes}>>")
        # The header may rename a function to a later version of it.
        facts.append(f'std::string_view(SPELL({name.removesuffix("_v2")})) == "{name}"')
    source = (
        f"#include <{header}>"
        + """
        #include <cstddef>
        #include <string_view>
        #define QUOTE(name) #name
        #define SPELL(name) QUOTE(name)
        template <size_t...> struct Sizes {};
        template <class R, class... T> Sizes<sizeof(T)...> sizes(R (*)(T...));
    """
    )
    source += "".join(f"static_assert({fact});\n" for fact in facts)
    command = ["c++", "-std=c++17", "-fsyntax-only", *flags, "-xc++", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    assert not done.returncode, done.stderr


@contextmanager
def mock_maker(mock, library, folder, monkeypatch, variable):
    """Each driver is a library of its own, so that nothing is known of it yet."""
    made = []

    def make(*args, **options):
        copy = shutil.copy(library, folder / f"libmock{len(made)}.so")
        monkeypatch.setenv(variable, str(copy))
        made.append(mock(copy, *args, **options))
        return made[-1]

    yield make
    for driver in made:
        driver.finish()
        assert not driver.faults
        assert not driver.temporary, "device memory was not given back"


@cache
def compiled(name, target):
    """One kernel of tests/cuda/kernels.co."""
    head, *bodies = (ROOT / "tests/cuda/kernels.co").read_text().split("__co__")
    (body,) = (body for body in bodies if f" {name}(" in body.partition("{")[0])
    return cotile.compile(f"{head}__co__{body}", target)[name]
