"""Finding places in code that is laid out in other ways than the stand-in's."""

import pytest

from cotile.opgen.listings import Includes, Sources, Union
from cotile.opgen.places import BeforeFunction, InClass, InEnum, InNamespace, InSwitch
from cotile.opgen.tree.numbers import allot

# The place, and the file with `@` where the block goes and `^` for an added comma.
PLACES = [
    (InEnum("e_t"), "typedef enum\n{\n  A = 1^ ///< a } \n       ///< more\n@} e_t;\n"),
    (
        InEnum("e_t"),
        "typedef enum { X } x_t;\ntypedef enum\n"
        "{\n  A\n  = 3, /**< a\n b */\n@\n} e_t;\n",
    ),
    (
        InEnum("e_t", 900),
        "typedef enum {\n A = 1,\n\n /** @} */\n@\n /** ext */\n B = 900,\n C\n} e_t;",
    ),
    (InEnum("E"), "enum class E : int\n{\n  A^\n@};\n"),
    (
        InSwitch("f"),
        "void g() { f(1); }\nint f(int a)\n{\n switch(a)\n {\n case 1:\n"
        "  return 1;\n@ // note\n case N::B:\n default:\n  return 0;\n }\n}\n",
    ),
    (
        InSwitch("f"),
        "int C::f(int a) const {\n switch(a) {\n case 1:\n"
        '  switch(a) { default: g("}"); }\n@ // case 2:\n default: break;\n }\n}\n',
    ),
    (
        InSwitch("f"),
        "int f(int a) {\n switch(a) {\n#ifdef X\n case 1: break;\n#endif\n@ }\n}\n",
    ),
    (
        InNamespace("n"),
        "namespace n {\n}\nnamespace n\n{\n"
        "int a = 1'000, b = '}';\n@\n} // n\nnamespace m {}\n",
    ),
    (
        InClass("G"),
        "class G;\nclass G : public B {\npublic:\n struct S { private: int a; };\n"
        ' auto s = R"x(})")x";\n@private:\n int b;\n};\n',
    ),
    (
        BeforeFunction("f"),
        "int e() { return 1; }\n@\n/// f\ntemplate <class T>\nint f(T* a)\n{\n}\n",
    ),
]


@pytest.mark.parametrize(
    ("place", "marked"), PLACES, ids=lambda value: type(value).__name__
)
def test_a_place_is_found(place, marked):
    marked = marked.replace("@}", "\0}", marked.count("/** @}"))
    text, offset = place.make_room(
        marked.replace("@", "").replace("^", "").replace("\0", "@")
    )
    assert f"{text[:offset]}@{text[offset:]}" == marked.replace("^", ",").replace(
        "\0", "@"
    )


@pytest.mark.parametrize(
    ("listing", "line", "marked"),
    [
        (
            Includes(),
            '#include "b.h"',
            '#include "z.h"\n// #include "b.h"\n#include "a.h"\n@#include <c>\n',
        ),
        (
            Includes(),
            "#include <d/b.h>",
            "#include <d/a.h>\n@#include <map>\n#if X\n#include <d/aa.h>\n#endif\n",
        ),
        (Includes(), "#include <d/a.h>", '#include "a.h"\n'),
        (
            Sources(r"T\w+\.cpp"),
            "Tb.cpp",
            "f(\nTa.cpp\n)\ng(\nTa.cpp\n@Tc.cpp\n# Tb.cpp\nx/Tb.cpp\n)\n",
        ),
        (Union("U"), "A", "union U {\nB^ // last\n@}\n"),
    ],
)
def test_a_line_joins_its_list_once(listing, line, marked):
    expected = marked.replace("@", f"{line}\n").replace("^", ",")
    assert listing.add(marked.replace("@", "").replace("^", ""), line) == expected
    assert listing.add(expected, line) == expected


def test_numbers_avoid_implicit_values_aliases_and_neighbours():
    text = (
        "typedef enum { A = 0x10, B, C = B, D = 199, OLD = 98, E = 99U, F = 60000 } e;"
    )
    assert allot(InEnum("e"), text, ["N"]) == {"N": 60001}
    assert allot(InEnum("e", 60000, 100), text, ["N", "M"]) == {"N": 200, "M": 201}
    assert allot(InEnum("e", 60000, 100), text, ["N", "OLD"]) == {"OLD": 98, "N": 100}
