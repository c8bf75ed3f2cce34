"""Parameters, cells, control flow and run-time checks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from ..core import Op, Param, Region, Value, as_int
from ..declare import Attr
from ..misuse import bad_call
from ..types import I64, Type, VarType
from ..verifier import param_fault
from .base import BaseBuilder, Index, Operand

Message = Sequence[str | Value]
Branch = AbstractContextManager[Region]


class _Sides(NamedTuple):
    then: Branch
    otherwise: Branch


class Branches(_Sides):
    """The two sides of a branch. Unpack them directly, or in a `with` statement."""

    op: Op
    outer: Region

    def __enter__(self) -> Branches:
        return self

    def __exit__(self, kind: object, *error: object) -> None:
        is_empty = not any(side.ops for side in self.op.regions)
        if kind is None and is_empty and self.outer.ops[-1] is not self.op:
            hint = "write `as (then, otherwise)`, and enter each side with `with`"
            raise bad_call("this block is in neither side of its branch", hint)


def split_message(message: Message) -> tuple[tuple[str, ...], list[Value]]:
    """The texts around a message's values, and the values."""
    parts, values = [""], []
    for piece in message:
        if isinstance(piece, str):
            parts[-1] += piece
        else:
            values.append(piece)
            parts.append("")
    return tuple(parts), values


class ControlBuilder(BaseBuilder):
    def param(self, name: str, t: Type, **attrs: Attr) -> Value:
        """Add a parameter that is not a tensor.

        A pointer takes the promises `noalias`, `readonly`, `writeonly` and `align`.
        """
        value = Value(t, name=name, builder=self)
        self._add_param(Param(name, value, loc=self.here(), attrs=attrs))
        return value

    def _add_param(self, param: Param) -> None:
        if self._capture_loc:
            if any(other.name == param.name for other in self.kernel.params):
                hint = "rename one, or find the first with `get_param`"
                self.refuse(f"there is already a parameter {param.name!r}", hint)
            if reason := param_fault(param):
                self.refuse(f"parameter {param.name!r} is ill-formed: {reason}")
        self.kernel.params.append(param)

    def get_param(self, name: str) -> Value:
        for param in self.kernel.params:
            if param.name == name:
                return param.value
        names = ", ".join(param.name for param in self.kernel.params) or "none"
        self.refuse(f"there is no parameter {name!r}", f"the parameters are: {names}")

    def var(self, initial: Value | Type, name: str = "") -> Value:
        """A mutable cell that holds `initial`, or an empty one of a type."""
        content = initial.type if isinstance(initial, Value) else initial
        cell = self.compute("var", type=VarType(content))
        cell.name = name
        if isinstance(initial, Value):
            self.set(cell, initial)
        return cell

    def get(self, cell: Value) -> Value:
        return self.compute("get", cell)

    def set(self, cell: Value, value: Operand) -> None:
        if not isinstance(cell.type, VarType):
            self.refuse(f"expected a cell made by var(), got {cell.type}")
        self.emit("set", cell, self.operand(value, cell.type.content))

    def scf_if_else(self, cond: Value, *, role: bool = False) -> Branches:
        """A branch, as two context managers to fill one after the other."""
        then, otherwise = Region(), Region()
        branches = Branches(self.inside(then), self.inside(otherwise))
        branches.op = self.emit("if", cond, regions=(then, otherwise), role=role)
        branches.outer = self.region
        return branches

    def scf_if(self, cond: Value, *, role: bool = False) -> Branch:
        return self.scf_if_else(cond, role=role).then

    @contextmanager
    def scf_for(
        self,
        lower: Index,
        upper: Index,
        step: Index = 1,
        iv_name: str = "",
        *,
        independent: bool = False,
        reorder: bool = False,
    ) -> Iterator[Value]:
        """A counted loop. Enters as its counter."""
        bounds = self._alike([lower, upper, step])
        body = self.new_region(bounds[0].type)
        body.args[0].name = iv_name
        self.emit(
            "for", *bounds, regions=(body,), independent=independent, reorder=reorder
        )
        with self.inside(body):
            yield body.args[0]

    def loop(self) -> Branch:
        """A loop that runs until `break_loop`."""
        return self.inside(self.emit("loop", regions=(Region(),)).body)

    def break_loop(self, depth: int = 0) -> None:
        self.emit("break", depth=depth)

    def continue_loop(self, depth: int = 0) -> None:
        self.emit("continue", depth=depth)

    @contextmanager
    def parallel(
        self,
        level: str,
        *extents: Index,
        cluster: int = 1,
        cooperative: bool = False,
        asynchronous: bool = False,
        stream: Value | None = None,
    ) -> Iterator[tuple[Value, ...]]:
        """One of `LEVELS`. Enters as an index for each extent."""
        body = self.new_region(*[I64] * len(extents))
        self.emit(
            "parallel",
            self.indices(extents),
            stream,
            regions=(body,),
            level=level,
            cluster=cluster,
            cooperative=cooperative,
            asynchronous=asynchronous,
        )
        with self.inside(body):
            yield body.args

    def exit(self) -> None:
        """End this instance of the innermost parallel level."""
        self.emit("exit")

    def ret(self, value: Value | None = None) -> None:
        """Return nothing, a scalar, or a whole `global` buffer made by `alloc`.

        In a lane kernel it ends the threads that reach it.
        """
        if value is not None:
            self.kernel.result_type = value.type
        self.emit("return", value)

    def print(self, *message: str | Value) -> None:
        """Print texts and scalars, with nothing between them and no line break."""
        parts, values = split_message(message)
        self.emit("print", values, parts=parts)

    def require(
        self,
        cond: Value,
        *message: str | Value,
        code: str = "assertion",
        hint: str = "",
        warning: bool = False,
    ) -> None:
        """Fail the launch with `message`, or only warn, unless `cond` holds."""
        if as_int(cond):
            return
        parts, values = split_message(message)
        self.emit(
            "assert", cond, values, parts=parts, code=code, hint=hint, warning=warning
        )
