"""Write cpp/src/tables.h from the op declarations and the printer's tables."""

import itertools
import json
from pathlib import Path

from cotile import CompileError, ir
from cotile.backends.llvm import binding, printer, spelling, table
from cotile.ir import types
from cotile.ir.core import MAX_NESTING
from cotile.ir.dead import PASSIVE
from cotile.ir.declare import CONSTRAINTS, OPS, Effect
from cotile.ir.file import OPEN_TYPES
from cotile.ir.text import frame
from cotile.ir.verifier import input_fault, result_fault

HEADER = Path(__file__).parents[1] / "cpp/src/tables.h"

# An op's rules are Python code. What they demand of types is found by trying these.
SCALARS = ir.I1, ir.I32, ir.U32, ir.I64, ir.F32, ir.F64
SAMPLES = (
    *SCALARS,
    *(ir.VectorType(elem, 4) for elem in (ir.I1, ir.I32, ir.I64, ir.F32)),
    *(ir.VectorType(elem, 8) for elem in (ir.I1, ir.I32, ir.F32)),
    *(ir.PtrType(ir.F32), ir.PtrType(ir.I32), ir.PtrType(ir.U8, "shared")),
    *(ir.VarType(ir.I64), ir.VarType(ir.VectorType(ir.F32, 4)), ir.VarType(ir.PTR)),
)
ATTRIBUTE_SAMPLES = {"int": [4, 8], "str": ["00"], "ints": [(0,) * 4, (0,) * 8]}
# Narrowest first.
LOW_CONSTRAINTS = (
    *("bool", "index", "i32", "int", "scalar", "vector", "ptr", "var"),
    *("number", "register", "any"),
)


def element(type):
    if isinstance(type, ir.VarType):
        return element(type.content)
    return type.pointee if isinstance(type, ir.PtrType) else types.element_of(type)


def lanes(type):
    inner = type.content if isinstance(type, ir.VarType) else type
    return getattr(inner, "count", 0)


RELATIONS = {
    "same": lambda a, b: a is b,
    "content": lambda a, b: isinstance(b, ir.VarType) and a is b.content,
    "same_element": lambda a, b: element(a) is element(b),
    "same_lanes": lambda a, b: lanes(a) == lanes(b),
    "truth": lambda a, b: element(a) is ir.I1,
}


def sample_groups(op, operand, types):
    fitting = [type for type in types if CONSTRAINTS[operand.constraint](type)]
    counts = {"": [1], "?": [0, 1], "*": [0, 1, 2]}[operand.arity]
    if operand.arity == "*" and op.name in printer.HANDLERS:
        counts = [0]
    return [group for n in counts for group in itertools.product(fitting, repeat=n)]


def sample_attributes(op):
    required = {
        name: attr.choices or ATTRIBUTE_SAMPLES[attr.kind]
        for name, attr in op.attrs.items()
        if attr.default in (None, "")
    }
    for values in itertools.product(*required.values()):
        yield {**op.defaults, **dict(zip(required, values, strict=True))}


def well_formed(op, attrs, types=SAMPLES):
    """Each instance of `op` on `types` that the verifier takes."""
    choices = [sample_groups(op, operand, types) for operand in op.operands]
    for groups in itertools.product(*choices):
        values = tuple(tuple(map(ir.Value, group)) for group in groups)
        try:
            derived = callable(op.result) and op.result(ir.Op(op, values, attrs))
        except (CompileError, IndexError):
            continue
        for type in [derived] if derived else types if op.result else [None]:
            sample = ir.Op(op, values, attrs)
            sample.result = type and ir.Value(type, sample)
            if not input_fault(sample) and not result_fault(sample):
                yield sample


def slots_of(sample):
    """The types of its result, and then of each operand group."""
    groups = [sample.result] if sample.result is not None else [], *sample.groups
    return tuple(tuple(value.type for value in group) for group in groups)


def type_rules(op):
    """The constraint on the result, and the relations that hold in every sample."""
    if op.regions:
        return "any", []
    samples = {slots_of(s) for a in sample_attributes(op) for s in well_formed(op, a)}
    assert samples, f"no sample suits '{op.name}': add one"
    results = {type for sample in samples for type in sample[0]}
    met = (c for c in LOW_CONSTRAINTS if all(map(CONSTRAINTS[c], results)))
    constraint = next(met) if results else "any"
    rules = []
    for i, j in itertools.product(range(len(op.operands) + 1), repeat=2):
        pairs = {(a, b) for s in samples for a in s[i] for b in s[j]}
        held = [n for n, test in RELATIONS.items() if all(test(*p) for p in pairs)]
        if i == j:
            is_list = i and op.operands[i - 1].arity == "*"
            held = [n for n in held if n == "truth" or (n == "same" and is_list)]
        elif held[:1] in (["same"], ["content"]):
            held = held[:1] if i < j or held[0] == "content" else []
        else:
            held = [n for n in held if n != "truth" and i < j]
        rules += [(Code(f"Relation::{n}"), i, j) for n in held if pairs]
    return constraint, rules


class Code(str):
    """C++ that is written as it is."""


def cpp(value):
    if isinstance(value, Code):
        return value
    if isinstance(value, tuple):
        return "{" + ", ".join(map(cpp, value)) + "}"
    return json.dumps(value)


def enumerator(enum, name):
    return Code(f"{enum}::{name.replace('.', '_')}_")


class Header:
    def __init__(self):
        self.lines = []

    def enum(self, name, members):
        listed = [f"    {member.replace('.', '_')}_," for member in members]
        self.lines += ["", f"enum class {name} {{", *listed, "};"]

    def constant(self, type, name, value):
        self.lines.append(f"inline constexpr {type} {name} = {cpp(value)};")

    def array(self, type, name, rows):
        """Gives what initialises a span of it."""
        rows, name = list(rows), name.replace(".", "_")
        if not rows:
            return Code("{}")
        head = f"inline constexpr {type} {name}[] = {{"
        self.lines += [head, *(f"    {cpp(row)}," for row in rows), "};"]
        return Code(name)


def attribute_row(out, owner, name, attr):
    words = map(spelling.spell_value, attr.choices)
    choices = out.array("Text", f"{owner}_{name}_choices", words)
    is_required = attr.default is None
    default = "" if is_required else spelling.spell_value(attr.default)
    return name, enumerator("AttrKind", attr.kind), is_required, default, choices


def op_row(out, op):
    out.lines.append("")
    owner = f"op_{op.name}"
    operands = [
        (o.name, enumerator("Constraint", o.constraint), o.constraint, o.arity)
        for o in op.operands
    ]
    attrs = [attribute_row(out, owner, *item) for item in op.attrs.items()]
    keys = [(key.partition(" "), text) for key, text in table.TEMPLATES.items()]
    templates = [(key[2], text) for key, text in keys if key[0] == op.name]
    constraint, rules = type_rules(op)
    result = {None: "none", "optional": "optional"}.get(op.result, "required")
    return (
        op.name,
        enumerator("Handler", op.name if op.name in printer.HANDLERS else "table"),
        Code(f"Result::{result}"),
        enumerator("Constraint", constraint),
        len(op.regions),
        op.effect is Effect.WRITE and op.name not in PASSIVE,
        op.terminator,
        out.array("OperandDecl", f"{owner}_operands", operands),
        out.array("AttrDecl", f"{owner}_attributes", attrs),
        out.array("TypeRule", f"{owner}_rules", rules),
        out.array("Text", f"{owner}_selectors", table.SELECTORS.get(op.name, ())),
        out.array("Word", f"{owner}_templates", templates),
    )


def dialect_row(out, name, dialect):
    row = [name]
    for field, value in vars(dialect).items():
        if isinstance(value, dict):
            value = out.array("Word", f"{name}_{field}", value.items())
        elif isinstance(value, tuple):
            value = out.array("Text", f"{name}_{field}", value)
        row.append(Code(f".{field} = {cpp(value)}"))
    return Code(f".name = {cpp(name)}"), *row[1:]


def scalar_row(type):
    spelled = (t.get(type.name, "") for t in (spelling.SCALARS, spelling.EXTENSIONS))
    return type.name, type.kind, type.bits, *spelled, type in OPEN_TYPES


def header_text():
    out = Header()
    out.constant("Text", "magic", frame.MAGIC)
    out.constant("int", "kernels_version", frame.KERNELS_VERSION)
    out.constant("int", "newest_version", frame.VERSION)
    out.constant("int", "max_nesting", MAX_NESTING)
    out.constant("int", "max_lanes", types.MAX_LANES)
    out.constant("std::int64_t", "max_alignment", table.MAX_ALIGNMENT)
    out.enum("Handler", ["table", *sorted(printer.HANDLERS)])
    for enum, names in (("Fact", table.FACTS), ("Field", table.FIELDS)):
        out.enum(enum, names)
        rows = [(name, enumerator(enum, name)) for name in names]
        out.array(f"Named<{enum}>", f"{enum.lower()}s", rows)
    out.array("Scalar", "scalars", map(scalar_row, types.SCALAR_TYPES))
    out.array("Text", "spaces", types.SPACES)
    kinds = binding.FUNCTION_ATTRIBUTES.items()
    rows = [(name, enumerator("AttrKind", kind)) for name, kind in kinds]
    out.array("Named<AttrKind>", "function_attributes", rows)
    rows = [
        (name, attribute, out.array("Word", f"{name}_words", words.items()))
        for name, (attribute, words) in table.WORDS.items()
    ]
    out.array("Renaming", "renamings", rows)
    rows = [dialect_row(out, *item) for item in spelling.DIALECTS.items()]
    out.array("Dialect", "dialects", rows)
    rows = [op_row(out, OPS[name]) for name in sorted(printer.PRINTED_OPS)]
    out.array("OpDecl", "ops", rows)
    head = [
        "// Written by tools/update_engine_tables.py. Do not edit.",
        "#pragma once\n",
        '#include "declarations.h"\n',
        "namespace cotile::engine {\n",
    ]
    return "\n".join([*head, *out.lines, "", "}  // namespace cotile::engine", ""])


if __name__ == "__main__":
    HEADER.write_text(header_text())
