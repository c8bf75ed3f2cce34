"""Low IR to LLVM text, one op at a time and with no choices of its own.

Values are numbered in the order of their ops, after dead ops have been dropped, so the
text depends on nothing but what the functions do. Intrinsics are called without a
declaration or a type suffix, as LLVM 22 reads them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import cast

from ...diagnostics import CompileError, Diagnostic
from ...ir.core import Const, KernelDef, Op, Region, Value
from ...ir.dead import remove_dead
from ...ir.declare import OPS
from ...ir.text.tokens import quote, quote_bytes
from ...ir.types import PTR, Type, VarType
from .spelling import (
    DIALECTS,
    EXTENSIONS,
    Dialect,
    spell_attribute,
    spell_constant,
    spell_symbol,
    spell_type,
    spell_value,
)
from .table import FACTS, FIELDS, SELECTORS, TEMPLATES, WORDS

_FIELD = re.compile(r"\$([A-Za-z_]+)|[{}]")
_SLOTS = ("r", "a", "b", "c", "d")
_SHARED = "@cotile_shared"


def _specialise(op: Op, dialect: Dialect) -> str:
    """The op's template as a format string, in which only the names are left open."""
    words = [
        FACTS[name](op) if name in FACTS else spell_value(op.attrs[name])
        for name in SELECTORS.get(op.name, ())
    ]
    key = " ".join([op.name, *words])
    if key not in TEMPLATES:
        raise NotImplementedError(
            f"{op.loc}: '{key}' has no LLVM form: lower and legalise first"
        )
    values = [op.result, *op.operands]

    def fill(match: re.Match[str]) -> str:
        name = match[1]
        if name is None:
            return match[0] * 2
        if name in FIELDS:
            return FIELDS[name](op, dialect)
        if name.lower() not in _SLOTS:
            attribute, words = WORDS.get(name, (name, {}))
            word = spell_value(op.attrs[attribute])
            return words.get(word, word).replace("{", "{{").replace("}", "}}")
        slot = _SLOTS.index(name.lower())
        value = values[slot]
        if name.islower() or value is None:
            return f"{{{slot}}}"
        return spell_type(value.type, dialect)

    return "  " + _FIELD.sub(fill, TEMPLATES[key]).replace("\n", "\n  ")


class _Module:
    """What the functions of one module share."""

    def __init__(
        self, functions: Sequence[KernelDef], dialect: Dialect, bound: Mapping[str, int]
    ) -> None:
        self.dialect = dialect
        self.bound = bound
        self.defined = {function.name for function in functions}
        self.formats: dict[Hashable, str] = {}
        self.structs: dict[str, int] = {}
        self.constants: dict[str, str] = {}
        self.variables: dict[str, int] = {}
        self.externals: dict[str, str] = {}

    def declare(self, name: str, result: str = "void", params: str = "") -> str:
        """The symbol of a function, which its first use declares if it is external."""
        symbol = spell_symbol(name)
        if name not in self.defined and not name.startswith("llvm."):
            self.externals.setdefault(name, f"declare {result} {symbol}({params})")
        return symbol

    def globals(self) -> list[str]:
        space = spell_type(PTR, self.dialect).removeprefix("ptr")
        lines = [f"%s{n} = type {{ {fields} }}" for fields, n in self.structs.items()]
        lines += [
            f"{symbol} = private unnamed_addr{space} constant "
            f"[{len(hex) // 2} x i8] c{quote_bytes(bytes.fromhex(hex))}, align 16"
            for hex, symbol in self.constants.items()
        ]
        lines += [
            f"{spell_symbol(name)} = internal global [{size} x i8] zeroinitializer, "
            "align 64"
            for name, size in self.variables.items()
        ]
        externals = self.externals.items()
        return lines + [line for name, line in externals if name not in self.variables]


class _Function:
    """Prints one function. The op numbered `n` defines `%vn` and the labels `bn.*`."""

    def __init__(self, module: _Module, function: KernelDef) -> None:
        self.module = module
        self.function = function
        self.names = {p.value: f"%p{i}" for i, p in enumerate(function.params)}
        self.count = 0
        self.allocas: list[str] = []
        self.lines: list[str] = []
        self.loops: list[str] = []

    def text(self) -> str:
        function, result = self.function, self.function.result_type
        params = ", ".join(map(self.parameter, range(len(function.params))))
        self.region(function.body, "ret void" if result is None else "unreachable")
        dialect, attrs = self.module.dialect, function.attrs
        linkage = dialect.entry if attrs.get("exported") else "internal "
        inlining = "" if attrs.get("exported") else " alwaysinline"
        if attrs.get("noinline"):
            inlining = " noinline"
        limits = [
            f"{key}={attrs[n]}" for n, key in dialect.limits.items() if n in attrs
        ]
        given = cast("tuple[str, ...]", attrs.get("attributes", ()))
        attributes = "".join(f" {spell_attribute(text)}" for text in (*limits, *given))
        head = (
            f"define {linkage}{self.type(result)} {spell_symbol(function.name)}"
            f"({params}) nounwind{inlining}{dialect.convergent}{attributes} {{"
        )
        return "\n".join([head, "entry:", *self.allocas, *self.lines, "}"])

    def parameter(self, n: int) -> str:
        dialect, attrs = self.module.dialect, self.function.attrs
        type = self.type(self.function.params[n].type)
        words = dialect.tensor_map * (n in cast("tuple[int]", attrs.get("maps", ())))
        if promises := cast("tuple[str, ...]", attrs.get("promises", ())):
            words += promises[n] and f" {promises[n]}"
        return f"{type}{words} %p{n}"

    def type(self, type: Type | None) -> str:
        return "void" if type is None else spell_type(type, self.module.dialect)

    def name(self, value: Value) -> str:
        return spell_constant(value) if isinstance(value, Const) else self.names[value]

    def typed(self, value: Value) -> str:
        return f"{self.type(value.type)} {self.name(value)}"

    def emit(self, *instructions: str) -> None:
        self.lines += [f"  {instruction}" for instruction in instructions]

    def block(self, label: str, region: Region, successor: str) -> None:
        self.lines.append(f"{label}:")
        self.region(region, f"br label %{successor}")

    def region(self, region: Region, ending: str) -> None:
        """Print the ops, and then `ending` unless the last one was a terminator."""
        names, formats = self.names, self.module.formats
        for op in region.ops:
            result = f"%v{self.count}"
            self.count += 1
            key: list[Hashable] = [op.name, *op.attrs.values()]
            if op.result is not None:
                names[op.result] = result
                key.append(op.result.type)
            if op.name in HANDLERS:
                HANDLERS[op.name](self, op, result)
                continue
            slots = [result]
            for group in op.groups:
                for value in group:
                    key.append(value.type)
                    constant = isinstance(value, Const)
                    slots.append(self.name(value) if constant else names[value])
            if (text := formats.get(frozen := tuple(key))) is None:
                text = formats[frozen] = _specialise(op, self.module.dialect)
            self.lines.append(text.format(*slots))
        if not region.ops or not region.ops[-1].definition.terminator:
            self.emit(ending)

    def alloca(self, name: str, type: str, alignment: str = "") -> None:
        space = self.module.dialect.stack
        self.allocas.append(
            f"  {name} = alloca {type}{alignment}{space and ','}{space}"
        )

    def _op_var(self, op: Op, result: str) -> None:
        self.alloca(result, self.content(op.value))

    def _op_stack(self, op: Op, result: str) -> None:
        self.alloca(result, f"[{op.number('bytes')} x i8]", ", align 64")

    def _op_if(self, op: Op, result: str) -> None:
        label = f"b{result[2:]}"
        cond = self.typed(op.arg("cond"))
        self.emit(f"br {cond}, label %{label}.then, label %{label}.else")
        self.block(f"{label}.then", op.regions[0], f"{label}.end")
        self.block(f"{label}.else", op.regions[1], f"{label}.end")
        self.lines.append(f"{label}.end:")

    def _op_for(self, op: Op, result: str) -> None:
        label, counter = f"b{result[2:]}", op.body.args[0]
        start, stop, step = map(self.name, op.operands)
        type = self.type(counter.type)
        less, exact = ("slt", "nsw") if counter.elem.kind == "int" else ("ult", "nuw")
        self.names[counter] = result
        self.emit(
            f"{result}.any = icmp {less} {type} {start}, {stop}",
            f"br i1 {result}.any, label %{label}.start, label %{label}.end",
        )
        self.lines.append(f"{label}.start:")
        self.emit(f"br label %{label}.body")
        self.lines.append(f"{label}.body:")
        self.emit(
            f"{result} = phi {type} [ {start}, %{label}.start ], "
            f"[ {result}.next, %{label}.next ]"
        )
        self.iteration(label, op.body)
        self.emit(
            f"{result}.next = add {exact} {type} {result}, {step}",
            f"{result}.more = icmp {less} {type} {result}.next, {stop}",
            f"br i1 {result}.more, label %{label}.body, label %{label}.end",
        )
        self.lines.append(f"{label}.end:")

    def _op_loop(self, op: Op, result: str) -> None:
        label = f"b{result[2:]}"
        self.emit(f"br label %{label}.body")
        self.lines.append(f"{label}.body:")
        self.iteration(label, op.body)
        self.emit(f"br label %{label}.body")
        self.lines.append(f"{label}.end:")

    def iteration(self, label: str, body: Region) -> None:
        self.loops.append(label)
        self.region(body, f"br label %{label}.next")
        self.loops.pop()
        self.lines.append(f"{label}.next:")

    def _op_break(self, op: Op, result: str) -> None:
        self.emit(f"br label %{self.loops[-1 - op.number('depth')]}.end")

    def _op_continue(self, op: Op, result: str) -> None:
        self.emit(f"br label %{self.loops[-1 - op.number('depth')]}.next")

    def _op_return(self, op: Op, result: str) -> None:
        value = op.optional("value")
        self.emit("ret void" if value is None else f"ret {self.typed(value)}")

    def _op_data(self, op: Op, result: str) -> None:
        constants = self.module.constants
        fresh = f"@.data{len(constants)}"
        self.names[op.value] = constants.setdefault(op.text("hex"), fresh)

    def _op_open_constant(self, op: Op, result: str) -> None:
        if (name := op.text("name")) not in self.module.bound:
            message, hint = f"the constant {name} is not bound", "give it a value"
            raise CompileError(Diagnostic("unbound-constant", message, op.loc, hint))
        self.names[op.value] = str(self.module.bound[name])

    def _op_symbol(self, op: Op, result: str) -> None:
        name, size, variables = (
            op.text("name"),
            op.number("bytes"),
            self.module.variables,
        )
        if size:
            variables[name] = max(size, variables.get(name, 0))
        self.names[op.value] = self.module.declare(name)

    def _op_invoke(self, op: Op, result: str) -> None:
        args, fixed = op.args("args"), op.number("fixed")
        types = [self.type(arg.type) for arg in args]
        params = ", ".join([*types[:fixed], "..."] if fixed else types)
        returns = self.returns(op)
        if (target := op.optional("target")) is None:
            callee = self.module.declare(op.text("name"), returns, params)
        else:
            callee = self.name(target)
        arguments = ", ".join(
            f"{type}{EXTENSIONS.get(str(arg.type), '')} {self.name(arg)}"
            for type, arg in zip(types, args, strict=True)
        )
        marks = self.module.dialect.marks.get(op.text("name"), "")
        self.call(op, result, f"{returns} ({params}) {callee}({arguments}){marks}")

    def _op_intrinsic(self, op: Op, result: str) -> None:
        callee = spell_symbol(f"llvm.{op.text('name')}")
        self.call(op, result, f"{self.returns(op)} {callee}({self.arguments(op)})")

    def _op_shared_base(self, op: Op, result: str) -> None:
        space = self.type(op.value.type).removeprefix("ptr")
        symbol, variable = _SHARED, f"external{space} global [0 x i8]"
        if size := self.function.attrs.get("lds_bytes"):
            symbol = spell_symbol(f"{self.function.name}.shared")
            variable = f"internal{space} global [{size} x i8] poison"
        self.module.externals.setdefault(symbol, f"{symbol} = {variable}, align 1024")
        self.names[op.value] = symbol

    def _op_asm(self, op: Op, result: str) -> None:
        text, constraints = (quote(op.text(a)) for a in ("text", "constraints"))
        updates, cells = op.args("updates"), (*op.args("updates"), *op.args("outputs"))
        inputs = list(map(self.typed, op.args("args")))
        for n, cell in enumerate(updates):
            self.emit(f"{result}.i{n} = load {self.content(cell)}, {self.typed(cell)}")
            inputs.append(f"{self.content(cell)} {result}.i{n}")
        code = f"asm sideeffect {text}, {constraints}({', '.join(inputs)})"
        code += self.module.dialect.convergent
        if not cells:
            self.call(op, result, f"{self.returns(op)} {code}")
            return
        names = [result] * (op.result is not None)
        types = [self.returns(op)] * len(names) + list(map(self.content, cells))
        names += [f"{result}.o{n}" for n in range(len(cells))]
        if len(types) == 1:
            self.emit(f"{names[0]} = call {types[0]} {code}")
        else:
            self.module.structs.setdefault(", ".join(types), len(self.module.structs))
            struct = f"%s{self.module.structs[', '.join(types)]}"
            self.emit(f"{result}.s = call {struct} {code}")
            for n, name in enumerate(names):
                self.emit(f"{name} = extractvalue {struct} {result}.s, {n}")
        for cell, name in zip(cells, names[-len(cells) :], strict=True):
            self.emit(f"store {self.content(cell)} {name}, {self.typed(cell)}")

    def content(self, cell: Value) -> str:
        assert isinstance(cell.type, VarType)
        return self.type(cell.type.content)

    def returns(self, op: Op) -> str:
        return self.type(None if op.result is None else op.result.type)

    def arguments(self, op: Op) -> str:
        return ", ".join(map(self.typed, op.args("args")))

    def call(self, op: Op, result: str, text: str) -> None:
        self.emit(f"call {text}" if op.result is None else f"{result} = call {text}")


HANDLERS: dict[str, Callable[[_Function, Op, str], None]] = {
    name: method
    for name in OPS
    if (method := vars(_Function).get(f"_op_{name.replace('.', '_')}"))
}
PRINTED_OPS = frozenset((*HANDLERS, *(key.split()[0] for key in TEMPLATES)))


def print_module(
    functions: Sequence[KernelDef], triple: str, bound: Mapping[str, int] | None = None
) -> str:
    """The LLVM text of legalised low functions, with their open constants `bound`.

    A function is visible outside the module if its attribute `exported` is set. The
    others are inlined into their callers unless they are `noinline`. Its `attributes`
    are LLVM's, and so are its `promises`, which have a text for each parameter.
    `lds_bytes` is the size of its shared memory, where the launch does not give it all.
    """
    module = _Module(functions, DIALECTS[triple.partition("-")[0]], bound or {})
    bodies = [_Function(module, remove_dead(function)).text() for function in functions]
    head = "\n".join([f'target triple = "{triple}"', *module.globals()])
    trailer = "\n".join(module.dialect.trailer)
    return "\n\n".join(filter(None, [head, *bodies, trailer])) + "\n"
