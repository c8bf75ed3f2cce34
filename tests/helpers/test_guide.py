"""The code in the manual's pages on authoring, which makes its own assertions."""

import runpy

import pytest
from support.manual import blocks


@pytest.mark.parametrize("page", ["authoring.md", "amd-atoms.md", "amd-gemm.md"])
def test_a_page_runs_from_top_to_bottom(page, tmp_path):
    code = blocks(page, "python")
    assert code
    script = tmp_path / "page.py"
    script.write_text("\n".join(code))
    runpy.run_path(str(script))
