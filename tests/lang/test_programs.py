"""Small programs that name their diagnostics or their output in comments."""

import re
from pathlib import Path

import pytest
from support.programs import check_diagnostics, check_output, diagnostics_of

import cotile

HERE = Path(__file__).parent


def programs(folder):
    return pytest.mark.parametrize(
        "path", sorted((HERE / folder).glob("*.co")), ids=lambda path: path.stem
    )


@programs("refused")
def test_each_error_is_on_its_line(path):
    assert not check_diagnostics(path.read_text(encoding="utf-8"))


@programs("printing")
@pytest.mark.filterwarnings("ignore::cotile.KernelWarning")
def test_output(path, capfd):
    text = path.read_text(encoding="utf-8")
    assert check_diagnostics(text)
    check_output(text, capfd)


@pytest.mark.parametrize(
    "name", ["barrier", "event_handoff", "range_stride", "tile_copy", "transpose"]
)
def test_shared_cases_print_what_they_say(name, shared, capfd):
    path = shared / "cases" / f"ok_{name}.co"
    cotile.load(path).k()
    expected = re.match("// prints (.*)", path.read_text())[1]
    assert capfd.readouterr().out.split() == expected.split()


@pytest.mark.parametrize(
    ("name", "line", "code"),
    [
        ("divide_by_zero", 5, "division-by-zero"),
        ("macro_self", 6, "undeclared-name"),
        ("swizzle_width", 5, "modifier"),
        ("chunk_remainder", 4, "chunk-remainder"),
    ],
)
def test_shared_cases_are_diagnosed(name, line, code, shared):
    first = diagnostics_of((shared / "cases" / f"bad_{name}.co").read_text())[0]
    assert (first.location.line, first.code) == (line, code)


def test_a_diagnostic_names_the_values_and_a_fix():
    (found,) = diagnostics_of(
        "__co__ void k(f32 [8] tile) {\n\tprintln(tiles.at(0));\n}"
    )
    assert str(found).split("\n") == [
        "test.co:2:10: error: 'tiles' is not declared [undeclared-name]",
        "    \tprintln(tiles.at(0));",
        "    \t        ^",
        "  hint: did you mean 'tile'?",
    ]
