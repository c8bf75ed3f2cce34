"""The manual's keys and the published JSON Schema are those of the code."""

from support.commands import run_python
from support.paths import ROOT


def test_the_manual_and_the_json_schema_are_current():
    outcome = run_python(ROOT / "tools/opgen_manual.py", "--check")
    assert outcome.status == 0, outcome.out + outcome.err
