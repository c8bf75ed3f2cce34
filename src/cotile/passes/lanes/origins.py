"""Which parameters and shared arrays each pointer of a lane kernel may lead into."""

from __future__ import annotations

from ...ir import I1, KernelDef, Op, PtrType, Value
from .rules import refusal

Roots = frozenset[Value]
_NONE: Roots = frozenset()

# The first operand of each of these is the address.
_LOADS = frozenset(("ptr_load", "gather", "amd.buffer_load", "amd.ds_read_tr"))
_READS = _LOADS | {"ptr_atomic", "amd.buffer_load_lds", "amd.global_load_lds"}
_STORES = frozenset(("ptr_store", "scatter", "ptr_atomic", "amd.buffer_store"))
_FOREIGN = frozenset(("invoke", "asm"))


class Origins:
    """A *root* is a pointer parameter or a `smem_alloc`.

    Roots are followed through cells, buffer resources and integers made of pointers.
    `written` has those that the kernel may write: all parameters, if it stores through
    an address that it has read from memory.
    """

    def __init__(self, kernel: KernelDef) -> None:
        ops = list(kernel.body.walk())
        params = [p.value for p in kernel.params if isinstance(p.type, PtrType)]
        self.roots = params + [op.value for op in ops if op.name == "smem_alloc"]
        self.known: dict[Value, Roots] = {r: frozenset([r]) for r in self.roots}
        while self._follow(ops):
            pass
        self.written: set[Value] = set()
        promised, unread = (
            {p.value for p in kernel.params if p.attrs.get(promise)}
            for promise in ("readonly", "writeonly")
        )
        for op in ops:
            if unread and op.name in _READS:
                _check_promise(op, self.of(op.groups[0][0]), unread, "writeonly")
            if op.name in _STORES:
                roots = self.of(op.groups[0][0])
                _check_promise(op, roots, promised, "readonly")
                self.written |= roots or set(params) - promised
            elif op.name in _FOREIGN:
                self.written |= _NONE.union(*map(self.of, op.operands)) - promised

    def of(self, value: Value) -> Roots:
        return self.known.get(value, _NONE)

    def _follow(self, ops: list[Op]) -> bool:
        """Visit each op once, and tell whether a cell has gained a root."""
        known, again = self.known, False
        for op in ops:
            if op.name == "set":
                cell, value = op.operands
                if not self.of(value) <= self.of(cell):
                    known[cell], again = self.of(cell) | known[value], True
            elif op.result is not None and op.name not in _LOADS:
                if op.name == "ptr_atomic" or op.result.type is I1:
                    continue
                for group in op.groups[:1] if op.name == "ptr_add" else op.groups:
                    for value in group:
                        if value in known:
                            known[op.result] = self.of(op.result) | known[value]
        return again


def _check_promise(
    access: Op, roots: Roots, promised: set[Value], promise: str
) -> None:
    if roots and roots <= promised:
        raise refusal(
            f"this access breaks the `{promise}` of '{min(r.name for r in roots)}'",
            access.loc,
            f"declare the parameter without `{promise}`",
        )
