import inspect
import re
import runpy

from support.paths import ROOT

from cotile import IRBuilder

PAGE = (ROOT / "docs/ir.md").read_text()
BUILDER_PAGE = (ROOT / "docs/builder.md").read_text()


def block(language, page=PAGE):
    return re.search(f"```{language}\n(.*?)```", page, re.S)[1]


def test_the_op_table_is_current():
    tool = runpy.run_path(str(ROOT / "tools/update_op_table.py"))
    assert tool["updated_page"]() == PAGE, "run python tools/update_op_table.py"


def test_the_example_prints_what_the_page_shows(capsys):
    exec(block("python"), {})
    assert capsys.readouterr().out == block("text")


def test_the_builder_example_runs():
    names = {}
    exec(block("python", BUILDER_PAGE), names)
    assert names["sums"].tolist() == [100] * 3


def spelled(method):
    """A method's parameters without their types and defaults."""
    parameters = list(inspect.signature(method).parameters.values())[1:]
    bare = [p.replace(annotation=p.empty, default=p.empty) for p in parameters]
    return str(inspect.Signature(bare))


def test_the_builder_page_gives_true_signatures():
    tables = BUILDER_PAGE.partition("## Methods")[2].partition("## Errors")[0]
    calls = re.findall(r"`([\w ]+?) ?(\([\w*, ]*\))`(?=,| \|)", tables)
    assert len(calls) > 70
    for names, parameters in calls:
        for name in names.split():
            assert spelled(getattr(IRBuilder, name)) == parameters, name
