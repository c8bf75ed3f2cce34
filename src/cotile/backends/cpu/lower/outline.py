"""The bodies of launches and of `cpu.fibers` become task functions."""

from __future__ import annotations

from collections.abc import Sequence

from ....analysis.captures import free_values
from ....ir import (
    I1,
    I32,
    I64,
    PTR,
    U8,
    Const,
    KernelDef,
    Op,
    Region,
    Type,
    Value,
    VarType,
    VectorType,
)
from ....ir.rewrite import Rewriter
from ....ir.types import element_of, with_element

_SPAWNS = ("parallel", "cpu.fibers")
_WORD = 8


def outline_tasks(body: KernelDef) -> list[KernelDef]:
    """`body`, whose first parameter is the `Call`, and then its tasks."""
    functions: list[KernelDef] = []
    in_memory = {
        cell
        for op in body.body.walk()
        if op.name in _SPAWNS
        for cell in _written_cells(op.body).intersection(free_values(op.body))
    }
    outliner = _Outliner(body, functions, in_memory)
    outliner.call = outliner.b.kernel.params[0].value
    outliner.run()
    return functions


def _written_cells(region: Region) -> set[Value]:
    return {op.arg("var") for op in region.walk() if op.name == "set"}


def _content(cell: Value) -> Type:
    assert isinstance(cell.type, VarType)
    return cell.type.content


def _size(type: Type) -> int:
    return _WORD * (type.count if isinstance(type, VectorType) else 1)


def _holds_truths(type: Type) -> bool:
    return type is I1 or (isinstance(type, VectorType) and element_of(type) is I1)


class _Outliner(Rewriter):
    """Writes one function. A cell that a task sets for others lives in memory."""

    call: Value

    def __init__(
        self, source: KernelDef, functions: list[KernelDef], in_memory: set[Value]
    ) -> None:
        super().__init__(source)
        self.functions = functions
        self.in_memory = in_memory
        self.worker: Value | None = None
        functions.append(self.b.kernel)

    def rewrite(self, op: Op) -> None:
        b = self.b
        if op.name in _SPAWNS:
            self._spawn(op)
        elif op.name == "cpu.context":
            self.values[op.value] = self.call
        elif op.name == "cpu.worker":
            self.values[op.value] = self._worker()
        elif op.name == "var" and op.value in self.in_memory:
            self.values[op.value] = b.stack(_size(_content(op.value)))
        elif op.name == "get" and op.arg("var") in self.in_memory:
            self.values[op.value] = self._load(self.value(op.arg("var")), op.value.type)
        elif op.name == "set" and op.arg("var") in self.in_memory:
            self._store(*self.mapped(op.operands))
        else:
            self.clone(op)

    def _worker(self) -> Value:
        if self.worker is None:
            return self.b.invoke("cotile_worker", [self.call], PTR)
        return self.worker

    def _load(self, ptr: Value, type: Type) -> Value:
        if _holds_truths(type):
            return self.b.cast(self.b.ptr_load(ptr, with_element(type, U8)), I1)
        return self.b.ptr_load(ptr, type)

    def _store(self, ptr: Value, value: Value) -> None:
        widened = self.b.cast(value, U8) if _holds_truths(value.type) else value
        self.b.ptr_store(ptr, widened)

    def _spawn(self, op: Op) -> None:
        b = self.b
        extents = [b.max(extent, 0) for extent in self.mapped(op.args("extents"))]
        captured = free_values(op.body)
        passed = [
            b.get(value) if isinstance(value.type, VarType) else value
            for value in (*extents, *self.mapped(captured))
        ]
        env = b.stack(sum(_size(value.type) for value in passed))
        for address, value in zip(self._fields(env, passed), passed, strict=True):
            self._store(address, value)
        task = b.symbol(self._build_task(op, captured, passed))
        count = extents[0]
        for extent in extents[1:]:
            count *= extent
        if op.name == "parallel":
            serial = b.const(any(inner.name == "print" for inner in op.walk()), I32)
            args = [self.call, task, env, count, serial]
            failed = b.invoke("cotile_grid", args, I32)
        else:
            args = [self.call, self._worker(), task, env, count]
            failed = b.invoke("cotile_fibers", args, I32)
        with b.scf_if(b.cmp_ne(failed, 0)):
            b.ret()

    def _fields(self, env: Value, passed: Sequence[Value]) -> list[Value]:
        addresses, offset = [], 0
        for value in passed:
            addresses.append(self.b.ptr_add(env, offset))
            offset += _size(value.type)
        return addresses

    def _build_task(
        self, op: Op, captured: Sequence[Value], passed: Sequence[Value]
    ) -> str:
        """The task for `op`, whose environment holds the extents and `captured`."""
        source = KernelDef(f"task.{len(self.functions)}", body=op.body, loc=op.loc)
        task = _Outliner(source, self.functions, self.in_memory)
        b = task.b
        task.call, env = b.param("call", PTR), b.param("env", PTR)
        task.worker, index = b.param("worker", PTR), b.param("index", I64)
        loaded = [
            task._load(address, value.type)
            for address, value in zip(task._fields(env, passed), passed, strict=True)
        ]
        rank = len(op.body.args)
        for old, value in zip(captured, loaded[rank:], strict=True):
            copied = isinstance(old.type, VarType) and old not in self.in_memory
            task.values[old] = b.var(value) if copied else value
        for axis in range(rank - 1, 0, -1):
            known = op.args("extents")[axis]
            extent = known if isinstance(known, Const) else loaded[axis]
            task.values[op.body.args[axis]] = index % extent
            index //= extent
        task.values[op.body.args[0]] = index
        return task.run().name
