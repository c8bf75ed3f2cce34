"""Lowers a device function's `assert`, `print` and `gpu.counter` to a buffer.

The function gets the buffer's address as its last parameter. The buffer is a `HEADER`
and then records of one size: a word that is 0 or one more than the number of a site,
and the values of that site's message. The first records are *slots*, which the first
thread to get there claims: one for all failures, and one for each warning. Each `print`
appends a record after them. The host zeroes the header and the slots before the launch,
and formats the records after it.
"""

from __future__ import annotations

from dataclasses import dataclass

from ...diagnostics import Diagnostic
from ...ir import I64, PTR, U32, KernelDef, Op, Value
from ...ir.rewrite import Rewriter
from ..cpu.reports import VALUE_BYTES, kind_of, site_of, store_values, template
from ..cpu.structs import Struct

HEADER = Struct(counter=U32, printed=I64)
# A launch prints at most this often. The rest is dropped, with a warning.
MAX_PRINTS = 1 << 17
# Only the host reads a record, once the launch has ended.
_RELAXED = {"ordering": "monotonic", "scope": "device"}


@dataclass(frozen=True)
class Site:
    """A message's template, and what it reports unless it is printed."""

    template: bytes
    diagnostic: Diagnostic | None


@dataclass(frozen=True)
class Reports:
    """The buffer of one device function. Without `sites`, nothing is read back."""

    sites: tuple[Site, ...]
    slots: int
    record_bytes: int

    @property
    def prints(self) -> bool:
        return any(site.diagnostic is None for site in self.sites)


def _site(op: Op) -> Site:
    text = template(op.texts("parts"), [kind_of(v) for v in op.args("values")])
    return Site(text, site_of(op) if op.name == "assert" else None)


class _Lowering(Rewriter):
    def __init__(self, function: KernelDef, messages: list[Op]) -> None:
        super().__init__(function, reuse=False)
        self.buffer = self.b.param("reports", PTR)
        self.sites = {s: n for n, s in enumerate(dict.fromkeys(map(_site, messages)))}
        warnings = [
            site
            for site in self.sites
            if site.diagnostic and site.diagnostic.severity == "warning"
        ]
        self.warning_slots = {site: slot for slot, site in enumerate(warnings, 1)}
        most = max((len(op.args("values")) for op in messages), default=0)
        slots = 1 + len(warnings) if messages else 0
        self.reports = Reports(tuple(self.sites), slots, (1 + most) * VALUE_BYTES)

    def rewrite(self, op: Op) -> None:
        if op.name == "gpu.counter":
            self.values[op.value] = HEADER.address(self.b, self.buffer, "counter")
        elif op.name == "print":
            self._print(op)
        elif op.name == "assert":
            with self.b.scf_if(~self.value(op.arg("cond"))):
                self._claim(op)
        else:
            self.clone(op)

    def _record(self, index: Value) -> Value:
        offset = index * self.reports.record_bytes + HEADER.size
        return self.b.ptr_add(self.buffer, offset)

    def _store_values(self, op: Op, record: Value) -> None:
        values = self.mapped(op.args("values"))
        store_values(self.b, self.b.ptr_add(record, VALUE_BYTES), values)

    def _claim(self, op: Op) -> None:
        b, site = self.b, _site(op)
        record = self._record(b.index(self.warning_slots.get(site, 0)))
        before = b.ptr_atomic(
            "cas", record, b.index(self.sites[site] + 1), 0, **_RELAXED
        )
        with b.scf_if(b.cmp_eq(before, 0)):
            self._store_values(op, record)

    def _print(self, op: Op) -> None:
        b = self.b
        count = HEADER.address(b, self.buffer, "printed")
        earlier = b.ptr_atomic("add", count, b.index(1), None, **_RELAXED)
        with b.scf_if(earlier < MAX_PRINTS):
            record = self._record(earlier + self.reports.slots)
            b.ptr_store(record, b.index(self.sites[_site(op)] + 1))
            self._store_values(op, record)


def lower_reports(function: KernelDef) -> tuple[KernelDef, Reports | None]:
    """The function without those ops, and its buffer if it needs one.

    A thread goes on after an `assert` that fails.
    """
    found = [
        op
        for op in function.body.walk()
        if op.name in ("assert", "print", "gpu.counter")
    ]
    if not found:
        return function, None
    lowering = _Lowering(function, [op for op in found if op.name != "gpu.counter"])
    return lowering.run(), lowering.reports
