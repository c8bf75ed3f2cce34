import re
import runpy

from support.paths import ROOT

PAGE = (ROOT / "docs/ir.md").read_text()


def block(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.S)[1]


def test_the_op_table_is_current():
    tool = runpy.run_path(str(ROOT / "tools/update_op_table.py"))
    assert tool["updated_page"]() == PAGE, "run python tools/update_op_table.py"


def test_the_example_prints_what_the_page_shows(capsys):
    exec(block("python"), {})
    assert capsys.readouterr().out == block("text")
