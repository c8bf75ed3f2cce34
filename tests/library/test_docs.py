"""The library's pages: their examples run, and they name everything that is public."""

import re

import pytest
from support.manual import blocks
from support.paths import ROOT

from cotile import kernels, ops

DOCS = ROOT / "docs"
PAGES = [
    "library.md",
    *(f"library/{p.name}" for p in sorted(DOCS.glob("library/*.md"))),
]
# test_torch_ops.py runs that one, beside the other tests that import the compiler.
WITH_EXAMPLES = [p for p in PAGES if blocks(p, "python") and p != "library/torch.md"]


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_examples(page):
    example = "\n".join(blocks(page, "python"))
    assert "assert" in example
    exec(example, {})


def test_every_public_name_is_described():
    pages = [*PAGES, "amd-gemm.md", "authoring.md"]
    words = set(re.findall(r"\w+", " ".join((DOCS / p).read_text() for p in pages)))
    assert {*ops.__all__, *kernels.__all__} <= words


def test_links_lead_to_files():
    for page in ROOT / "README.md", *DOCS.rglob("*.md"):
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
