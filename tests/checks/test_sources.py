"""Each source names its diagnostics as `// error: code` or `// error: code: words`.

A folder is named for its target. `language` has none.
"""

import json
import re
from pathlib import Path

import pytest
from support.commands import run_cotile
from support.paths import EXAMPLES

SOURCES = sorted(Path(__file__).parent.glob("*/*.co"))
EXPECTED = re.compile(r"// (error|warning): ([a-z-]+):? ?(.*)")


def check(capfd, path, *options):
    outcome = run_cotile(capfd, "check", "--json", *options, path)
    found = [json.loads(line) for line in outcome.out.splitlines()]
    assert outcome.status == any(one["severity"] == "error" for one in found)
    return found


@pytest.mark.parametrize("path", SOURCES, ids=lambda p: f"{p.parent.name}/{p.stem}")
def test_a_source_gives_just_what_it_names(capfd, path):
    options = () if path.parent.name == "language" else ("-t", path.parent.name)
    found = check(capfd, path, *options)
    expected = {
        (number, match[1], match[2]): match[3]
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if (match := EXPECTED.search(line))
    }
    messages = {(d["line"], d["severity"], d["code"]): d["message"] for d in found}
    assert messages.keys() == expected.keys(), "\n".join(map(str, messages.items()))
    for key, words in expected.items():
        assert words in messages[key]
    assert all(one["hint"] and one["column"] for one in found)


@pytest.mark.parametrize("options", [(), ("-t", "cpu"), ("-t", "sim")])
def test_a_chip_s_limits_apply_to_no_other_target(capfd, options):
    for path in SOURCES:
        if path.parent.name != "language":
            assert check(capfd, path, *options) == []


def test_the_examples_have_no_findings(capfd):
    assert check(capfd, EXAMPLES) == []
    assert check(capfd, EXAMPLES / "matmul_hopper.co", "-t", "sm_90a") == []


@pytest.mark.parametrize(
    ("name", "severity", "code"),
    [
        ("chunk_remainder", "warning", "chunk-remainder"),
        ("deadlock_cycle", "error", "deadlock"),
        ("divide_by_zero", "error", "division-by-zero"),
        ("element_outside", "error", "index-outside"),
        ("macro_self", "error", "undeclared-name"),
        ("never_triggered", "error", "deadlock"),
        ("never_waited", "error", "never-waited"),
        ("read_before_wait", "error", "in-flight"),
        ("ring_not_primed", "error", "deadlock"),
        ("shared_overflow", "error", "shared-overflow"),
        ("swizzle_mismatch", "error", "swizzle"),
        ("swizzle_width", "error", "modifier"),
        ("tile_outside", "warning", "tile-outside"),
        ("uninitialised", "warning", "never-written"),
    ],
)
def test_the_shared_cases_that_need_no_run(capfd, shared, name, severity, code):
    found = check(capfd, shared / "cases" / f"bad_{name}.co", "-t", "sm_90a")
    assert {(one["severity"], one["code"]) for one in found} == {(severity, code)}
