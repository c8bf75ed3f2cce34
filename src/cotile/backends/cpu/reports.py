"""Lowers `assert` and `print` to calls of the runtime library.

The library builds a message from a template and an array of 64-bit values. A template
is a series of texts, each followed by a zero byte and the `ValueKind` that comes next.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum

from ...diagnostics import Diagnostic
from ...ir import F64, I32, I64, U64, IRBuilder, KernelDef, Op, PtrType, Value
from ...ir.rewrite import Rewriter

VALUE_BYTES = 8


class ValueKind(IntEnum):
    """How a value of a message is stored and printed."""

    END = 0
    INT = 1
    UINT = 2
    FLOAT = 3
    BOOL = 4
    TEXT = 5


def template(parts: Sequence[str], kinds: Sequence[ValueKind]) -> bytes:
    """The template of `parts` with values of `kinds` between them."""
    return b"".join(
        part.replace("\0", "").encode(errors="replace") + bytes([0, kind])
        for part, kind in zip(parts, [*kinds, ValueKind.END], strict=True)
    )


def kind_of(value: Value) -> ValueKind:
    """A pointer stands for the text that it points to."""
    if isinstance(value.type, PtrType):
        return ValueKind.TEXT
    return ValueKind[value.elem.kind.upper()]


_STORED_AS = {
    ValueKind.INT: I64,
    ValueKind.UINT: U64,
    ValueKind.FLOAT: F64,
    ValueKind.BOOL: I64,
}


def store_values(b: IRBuilder, buffer: Value, values: Sequence[Value]) -> None:
    """Store the values of a message, eight bytes each."""
    for position, value in enumerate(values):
        kind = kind_of(value)
        stored = b.cast(value, _STORED_AS[kind]) if kind in _STORED_AS else value
        b.ptr_store(b.ptr_add(buffer, position * VALUE_BYTES), stored)


def emit_message(
    b: IRBuilder, buffer: Value, parts: Sequence[str], values: Sequence[Value]
) -> Value:
    """Store `values` in `buffer`, and give the message's template."""
    store_values(b, buffer, values)
    return b.data(template(parts, [kind_of(value) for value in values]))


def site_of(check: Op) -> Diagnostic:
    """What an `assert` reports, with `{}` for each value of its message."""
    return Diagnostic(
        check.text("code"),
        "{}".join(check.texts("parts")),
        check.loc,
        check.text("hint"),
        "warning" if check.attrs["warning"] else "error",
    )


class _ReportLowering(Rewriter):
    def __init__(
        self, function: KernelDef, most_values: int, sites: dict[Diagnostic, int]
    ) -> None:
        super().__init__(function, reuse=False)
        self.sites = sites
        self.call = self.b.kernel.params[0].value
        self.buffer = self.b.stack(max(most_values, 1) * VALUE_BYTES)

    def rewrite(self, op: Op) -> None:
        if op.name == "print":
            self.b.invoke_void("cotile_print", self.call, *self._message(op))
        elif op.name == "assert":
            with self.b.scf_if(~self.value(op.arg("cond"))):
                self._report(op)
        else:
            self.clone(op)

    def _message(self, op: Op) -> tuple[Value, Value]:
        values = self.mapped(op.args("values"))
        return emit_message(self.b, self.buffer, op.texts("parts"), values), self.buffer

    def _report(self, op: Op) -> None:
        b = self.b
        number = self.sites.setdefault(site_of(op), len(self.sites))
        arguments = self.call, b.const(number, I32), *self._message(op)
        if op.attrs["warning"]:
            b.invoke_void("cotile_warn", *arguments, b.symbol(f"warned.{number}", 4))
        else:
            b.invoke_void("cotile_fail", *arguments)
            b.ret()


def lower_reports(
    functions: Sequence[KernelDef],
) -> tuple[list[KernelDef], tuple[Diagnostic, ...]]:
    """The functions of one module without `assert` and `print`, and their sites.

    A function that holds either takes `Call*` first and returns nothing. A report
    names its site by position, and its message replaces the site's.
    """
    sites: dict[Diagnostic, int] = {}
    lowered = []
    for function in functions:
        counts = [
            len(op.args("values"))
            for op in function.body.walk()
            if op.name in ("assert", "print")
        ]
        if counts:
            function = _ReportLowering(function, max(counts), sites).run()
        lowered.append(function)
    return lowered, tuple(sites)
