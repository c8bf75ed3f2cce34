"""The language reference is true, and complete."""

import re
from typing import get_args

import pytest
from support.manual import blocks
from support.paths import ROOT
from support.programs import check_diagnostics, check_output, diagnostics_of

from cotile.lang.errors import ErrorCode, WarningCode
from cotile.lang.lower.builtins import BUILTINS
from cotile.lang.syntax.words import RESERVED

REFERENCE = (ROOT / "docs" / "language.md").read_text(encoding="utf-8")
CODES = (ROOT / "docs" / "diagnostics-language.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "text",
    blocks("language.md", "co"),
    ids=lambda text: re.search(r"__co__ \w+ (\w+)", text)[1],
)
@pytest.mark.filterwarnings("ignore::cotile.KernelWarning")
def test_examples(text, capfd):
    assert check_diagnostics(text)
    check_output(text, capfd)


def test_every_keyword_and_built_in_is_described():
    words = set(re.findall(r"\w+", " ".join(re.findall("`([^`\n]+)`", REFERENCE))))
    assert {*RESERVED, *BUILTINS} <= words


def test_every_code_is_described_once():
    described = re.findall(r"^\| `([a-z-]+)`", CODES, re.MULTILINE)
    assert sorted(described) == sorted(get_args(ErrorCode) + get_args(WarningCode))


def test_the_sample_diagnostic():
    (found,) = diagnostics_of(
        "__co__ void k(f32 [32, 32] x, f32 [32, 32] y) {\n\n\n\n"
        "      acc = mma.fill 0;\n"
        "      mma.op acc, x, y;\n}"
    )
    (sample,) = blocks("diagnostics-language.md", "text")
    assert f"{found}\n".replace("test.co", "gemm.co") == sample
