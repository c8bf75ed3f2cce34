"""No source crashes the front end: it gives valid IR, or located errors."""

import random
import re
from pathlib import Path

import pytest
from support.paths import EXAMPLES
from support.programs import diagnostics_of

from cotile import CompileError, lang
from cotile.lang import limits

WORD = re.compile(r'\s+|\w+|"[^"\n]*"|=>|\S')
SEEDS = [*sorted(Path(__file__).parent.glob("*/*.co")), *sorted(EXAMPLES.glob("*.co"))]
ODD_WORDS = [
    "0",
    "-1",
    "1 << 62",
    "_",
    "?",
    "1.5f",
    "true",
    '"s"',
    "inf",
    "\n#if\n",
    "\\",
    "/*",
]


def kernels_in(path):
    head, *kernels = re.split(
        r"(?=^__co__)", re.sub("//.*", "", path.read_text("utf-8")), flags=re.M
    )
    return [
        (head if path.parent.name != "refused" else "") + kernel for kernel in kernels
    ]


def mutated(text, generator):
    """Most changes swap a word for another of its kind, so that lowering is reached."""
    if generator.random() < 0.3:
        lines = text.split("\n")
        line = lines.pop(generator.randrange(len(lines)))
        for _ in range(generator.randrange(3)):
            lines.insert(generator.randrange(len(lines) + 1), line)
        return "\n".join(lines)
    words = WORD.findall(text)
    solid = [index for index, word in enumerate(words) if not word.isspace()]
    if not solid:
        return text
    index = generator.choice(solid)
    alike = [
        words[i] for i in solid if words[i][0].isalnum() == words[index][0].isalnum()
    ]
    words[index] = generator.choice(
        generator.choice([alike, alike, alike, ODD_WORDS, [""]])
    )
    return "".join(words)


@pytest.mark.parametrize(
    "path", SEEDS, ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_mutated_sources(path):
    generator, kernels = random.Random(path.name), kernels_in(path)
    for _ in range(150):
        text = generator.choice(kernels)
        for _ in range(generator.randint(1, 3)):
            text = mutated(text, generator)
        try:
            found = diagnostics_of(text)
        except Exception as error:
            raise AssertionError(f"the front end failed on:\n{text}") from error
        assert all(d.location.line and d.hint for d in found), text


def kernel_with(body):
    return f"__co__ void k(s32 [4] a, int n) {{ {body} }}"


DOUBLING = "".join(f"#define M{i + 1} M{i} + M{i}\n" for i in range(60))
BEYOND_A_LIMIT = {
    "parentheses": kernel_with(f"x = {'(' * 5000}1{')' * 5000};"),
    "prefixes": kernel_with(f"x = {'- ' * 5000}1;"),
    "counts": kernel_with(f"x = {'| ' * 5000}a;"),
    "suffixes": kernel_with(f"x = a{'.data' * 5000};"),
    "conditionals": kernel_with(f"x = {'n ? 1 : ' * 5000}2;"),
    "blocks": kernel_with("{" * 5000 + "}" * 5000),
    "branches": kernel_with("if (n) ; else " * 5000 + ";"),
    "levels": kernel_with("parallel " + "by 1, " * 5000 + "by 1;"),
    "loops": kernel_with(f"foreach {', '.join(f'i{i} in 2' for i in range(500))};"),
    "condition": f"#if {'(' * 5000}1{')' * 5000}\n#endif",
    "doubling macros": f"#define M0 1\n{DOUBLING}" + kernel_with("x = M60;"),
    "nested macros": "#define F(x) x\n"
    + kernel_with(f"x = {'F(' * 5000}1{')' * 5000};"),
    "squaring macros": "#define F(x) x x\n" + kernel_with(f"{'F(' * 60};{')' * 60}"),
    "views": kernel_with(
        "v0 = a;" + "".join(f"v{i + 1} = v{i}.subspan(2);" for i in range(200))
    ),
    "size": " " * (limits.MAX_SOURCE_BYTES + 1),
}


@pytest.mark.parametrize("name", BEYOND_A_LIMIT)
def test_limits(name):
    assert "limit" in [found.code for found in diagnostics_of(BEYOND_A_LIMIT[name])]


def test_an_include_cycle_ends(tmp_path):
    (path := tmp_path / "loop.co").write_text('#include "loop.co"\n' * 2)
    with pytest.raises(CompileError, match="includes nest"):
        lang.read_file(path)


def test_errors_are_capped():
    found = diagnostics_of(kernel_with("".join(f"x{i} = y{i};" for i in range(500))))
    assert len(found) == limits.MAX_ERRORS


WITHIN_THE_LIMITS = {
    "a long sum": f"x = {' + '.join(['n'] * 3000)};",
    "a long chain of sizes": "x0 = n;"
    + "".join(f"x{i + 1} = x{i} * n / 3;" for i in range(1500))
    + "parallel b by x1500 : block dma.copy a.chunkat(b) => local;",
    "deep parentheses": f"x = {'(' * 90}n{')' * 90};",
    "deep calls": f"x = {'max(n, ' * 45}n{')' * 45};",
    "deep branches": "if (n) " * 90 + "println(n);",
    "deep loops": "foreach i in 2 " * 90 + "println(i);",
}


@pytest.mark.parametrize("name", WITHIN_THE_LIMITS)
def test_large_sources_are_accepted(name):
    assert diagnostics_of(kernel_with(WITHIN_THE_LIMITS[name])) == []
