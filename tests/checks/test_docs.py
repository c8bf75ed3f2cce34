"""docs/diagnostics.md explains every code, itself or through a page that it lists."""

import ast
import re
from collections import defaultdict

import pytest
from support.manual import blocks
from support.paths import ROOT

import cotile

DOCS = ROOT / "docs"
CODE = re.compile(r"[a-z][a-z0-9+]*(-[a-z0-9]+)*")


def position_of_code(node):
    """Where a function, or a class's fields, take a `code`."""
    if not isinstance(node, ast.FunctionDef | ast.ClassDef):
        return None
    if isinstance(node, ast.FunctionDef):
        args = filter(None, (*node.args.args, node.args.vararg, *node.args.kwonlyargs))
        names = [arg.arg for arg in args if arg.arg != "self"]
    else:
        fields = (item for item in node.body if isinstance(item, ast.AnnAssign))
        names = [ast.unparse(field.target) for field in fields]
        for item in node.body:
            if isinstance(item, ast.FunctionDef) and item.name == "__init__":
                return position_of_code(item)
    is_a_finding = {"message", "problem", "reason", "hint"}.intersection(names)
    return names.index("code") if "code" in names and is_a_finding else None


def texts_in(node):
    if isinstance(node, ast.IfExp):
        return texts_in(node.body) + texts_in(node.orelse)
    is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
    return [node.value] if is_text else []


def codes_in_source():
    """Each literal that is passed, or assigned, as a `code`, with its place."""
    package = ROOT / "src" / "cotile"
    parts, takers = defaultdict(list), defaultdict(lambda: {"Diagnostic": 0})
    for path in package.rglob("*.py"):
        part = path.relative_to(package).parts[0]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call | ast.Assign):
                parts[part].append((path, node))
            elif (position := position_of_code(node)) is not None:
                takers[part][node.name] = position
    for part, nodes in parts.items():
        known = takers["analysis"] | takers[part]
        for path, node in nodes:
            for given in code_arguments(node, known):
                for text in filter(CODE.fullmatch, texts_in(given)):
                    yield text, f"{path.relative_to(package)}:{node.lineno}"


def code_arguments(node, takers):
    if isinstance(node, ast.Assign):
        name = getattr(node.targets[0], "id", "")
        return [node.value] if name.lstrip("_").lower() == "code" else []
    position = takers.get(getattr(node.func, "id", getattr(node.func, "attr", "")))
    named = [keyword.value for keyword in node.keywords if keyword.arg == "code"]
    return named + ([] if position is None else node.args[position : position + 1])


def explained_in(page):
    """The codes in the first column of a page's tables."""
    cells = re.findall(r"^\| (`[^|]*)\|", (DOCS / page).read_text(), re.MULTILINE)
    return set(re.findall(r"`([^`]+)`", " ".join(cells)))


def test_every_code_is_explained():
    index = (DOCS / "diagnostics.md").read_text().partition("\n## ")[0]
    pages = ["diagnostics.md", *re.findall(r"^\|.*\(([\w-]+\.md)", index, re.MULTILINE)]
    explained = set().union(*map(explained_in, pages))
    used = dict(codes_in_source())
    assert {"syntax", "race", "tile-outside", "unknown-key", "bad-option"} <= set(used)
    # Some helpers put "argument-" before the code that they are given.
    explained |= {code.removeprefix("argument-") for code in explained}
    assert {code: used[code] for code in used.keys() - explained} == {}


def test_the_example_is_refused_as_shown():
    (source,), (shown,) = (
        blocks("diagnostics.md", "co"),
        blocks("diagnostics.md", "text"),
    )
    with pytest.raises(cotile.CompileError) as caught:
        cotile.compile(source, name="shift.co")
    assert f"{caught.value}\n" == shown
