"""The generated tables are current, and each of their rows is written alike."""

import itertools
import re

import llvmlite.binding as llvm
import pytest
from support.engine import every_op_file, needs_engine, tool
from support.paths import ROOT

import cotile
from cotile import ir
from cotile.backends.llvm import print_module, table
from cotile.backends.llvm.spelling import DIALECTS, spell_value
from cotile.ir.declare import OPS, OpDef

pytestmark = needs_engine
generator = tool("update_engine_tables")
TYPES = (*generator.SAMPLES, ir.U8, ir.F16, ir.VectorType(ir.U32, 4))


def test_the_tables_are_current():
    text = (ROOT / "cpp/src/tables.h").read_text()
    assert generator.header_text() == text, "run python tools/update_engine_tables.py"


def test_a_new_op_needs_only_a_template(monkeypatch):
    op = OpDef("halve", "", "a:number", lambda op: op.arg("a").type)
    monkeypatch.setitem(OPS, "halve", op)
    monkeypatch.setitem(table.TEMPLATES, "halve", "$r = ashr $A $a, 1")
    monkeypatch.setattr(generator.printer, "PRINTED_OPS", {"halve"})
    text = generator.header_text()
    assert '{"halve", Handler::table_, Result::required, Constraint::number_' in text
    assert '{"", "$r = ashr $A $a, 1"}' in text and "{Relation::same, 0, 1}" in text


def key_of(op):
    words = [
        table.FACTS[name](op) if name in table.FACTS else spell_value(op.attrs[name])
        for name in table.SELECTORS.get(op.name, ())
    ]
    return " ".join([op.name, *words])


def attribute_sets(op):
    """The required attributes in every way, with each other one changed in turn."""
    for attrs in generator.sample_attributes(op):
        yield attrs
        for name, attr in op.attrs.items():
            others = {"bool": [True], "int": [16, 1 << 40]}.get(attr.kind, [])
            for value in () if attr.default is None else attr.choices or others:
                yield {**attrs, name: value}


def function_around(op, name):
    params = [ir.Param(f"p{n}", value) for n, value in enumerate(op.operands)]
    if any(isinstance(param.type, ir.VarType) for param in params):
        return None
    results = () if op.result is None else (op.result,)
    if results and isinstance(op.result.type, ir.VarType):
        return None
    body = ir.Region(ops=[op, ir.Op(OPS["return"], (results,), {})])
    return ir.KernelDef(name, params, body, results[0].type if results else None)


@pytest.fixture(scope="module")
def samples():
    """A function for each template, set of attributes and form of operands."""
    found = {}
    for name in {key.split()[0] for key in table.TEMPLATES}:
        for attrs in attribute_sets(OPS[name]):
            for op in generator.well_formed(OPS[name], attrs, TYPES):
                forms = tuple(type(v.type) for v in op.operands)
                if key_of(op) in table.TEMPLATES:
                    found[key_of(op), forms, tuple(attrs.values())] = op
    functions = map(
        function_around, found.values(), map("f{}".format, itertools.count())
    )
    return list(filter(None, functions))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_template_is_written_alike(engine, samples, dialect):
    used = {key_of(function.body.ops[0]) for function in samples}
    assert set(table.TEMPLATES) - used == {"get", "set"}
    triple = f"{dialect}-unknown-unknown"
    written = engine.emit(ir.to_text(samples), triple=triple)
    assert written.split("\n") == print_module(samples, triple).split("\n")


def test_every_op_that_is_written_in_code_is_written_alike(engine):
    written = engine.emit(every_op_file())
    assert written == cotile.emit_llvm(every_op_file())
    llvm.parse_assembly(written).verify()


@pytest.mark.parametrize(
    "constant",
    [
        *("f32 -0.0", "f64 5e-324", "f64 1.7976931348623157e+308", "f64 0.1"),
        *("f16 nan", "bf16 -inf", "u64 18446744073709551615", "i8 -128", "i32 007"),
        *("i64 -9223372036854775808", "i1 true", "ptr<f32, shared> 0"),
        *("vec<f32, 2> (0.0, -0.0)", "vec<f32, 2> (nan, nan)", "vec<i1, 3> false"),
    ],
)
def test_constants_are_written_alike(engine, constant):
    type = re.match(r"\w+(<.*>)?", constant)[0]
    text = (
        f'cotile-ir 1\nkernel "a \\22\\C3\\A9": {type} {{\nreturn ({constant})\n}}\nend'
    )
    options = {"triple": "amdgcn-amd-amdhsa"}
    assert engine.emit(text, **options) == cotile.emit_llvm(text, **options)
