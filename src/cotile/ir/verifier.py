"""The check that a kernel is well formed: against the declarations, and as a whole."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple, NoReturn

from ..diagnostics import UNKNOWN, CompileError, Diagnostic, Location
from .constants import is_exact
from .core import MAX_NESTING, Const, KernelDef, Op, Param, Region, Value
from .declare import CONSTRAINTS, Attr
from .lanes import stated_launch
from .ops import LEVELS
from .types import MAX_RANK, SPACES, PtrType, ScalarType, TensorType, Type, VarType

_LOOPS = ("for", "loop")
_PROMISES = {"noalias": "bool", "readonly": "bool", "writeonly": "bool", "align": "int"}
_COUNTS = {"": "exactly one", "?": "at most one"}


def _tuple_of(kind: type) -> Callable[[Attr], bool]:
    return lambda attr: isinstance(attr, tuple) and all(type(x) is kind for x in attr)


ATTRIBUTE_KINDS: Mapping[str, Callable[[Attr], bool]] = {
    "bool": lambda attr: type(attr) is bool,
    "int": lambda attr: type(attr) is int,
    "str": lambda attr: type(attr) is str,
    "ints": _tuple_of(int),
    "strs": _tuple_of(str),
}


def _type_fault(type: Type) -> str | None:
    if not isinstance(type, Type):
        return f"{type!r} is not a type"
    if isinstance(type, TensorType) and (
        not isinstance(type.elem, ScalarType) or type.space not in SPACES
    ):
        return f"{type} does not have a scalar type and a memory space"
    if isinstance(type, TensorType) and (
        type.rank > MAX_RANK or any(n is not None and n < 0 for n in type.shape)
    ):
        return f"{type} has a negative extent, or more than {MAX_RANK} axes"
    return _type_fault(type.content) if isinstance(type, VarType) else None


def _promise_fault(param: Param) -> str | None:
    if param.attrs and not isinstance(param.type, PtrType):
        return f"only a pointer takes `{min(param.attrs)}`"
    for name, value in param.attrs.items():
        if name not in _PROMISES:
            return f"`{name}` is not one of {', '.join(_PROMISES)}"
        if not ATTRIBUTE_KINDS[_PROMISES[name]](value):
            return f"`{name}` must be {_PROMISES[name]}, not {value!r}"
    align = param.attrs.get("align", 1)
    if isinstance(align, int) and (align < 1 or align & align - 1):
        return f"an alignment of {align} bytes is not a power of two"
    if param.attrs.get("readonly") and param.attrs.get("writeonly"):
        return "it cannot be both `readonly` and `writeonly`"
    return None


def param_fault(param: Param) -> str | None:
    type = param.type
    if not isinstance(param.name, str):
        return "its name is not a str"
    if reason := _type_fault(type) or _promise_fault(param):
        return reason
    if isinstance(type, VarType):
        return "a cell cannot be a parameter"
    if not isinstance(type, TensorType):
        return (
            "only a tensor has dims or is `host`" if param.dims or param.host else None
        )
    shape = tuple(dim if isinstance(dim, int) else None for dim in param.dims)
    if param.dims and shape != type.shape:
        return f"its dims {param.dims} do not spell {type}"
    return None


def _operand_fault(op: Op) -> str | None:
    declared = op.definition.operands
    if len(op.groups) != len(declared):
        return f"it has {len(op.groups)} operand groups, not {len(declared)}"
    for operand, group in zip(declared, op.groups, strict=True):
        if len(group) != 1 and operand.arity != "*" and (group or not operand.arity):
            return f"`{operand.name}` takes {_COUNTS[operand.arity]} value"
        for value in group:
            if not CONSTRAINTS[operand.constraint](value.type):
                wanted = "i1" if operand.constraint == "bool" else operand.constraint
                return f"`{operand.name}` must be {wanted}, not {value.type}"
    return None


def _attribute_fault(op: Op) -> str | None:
    declared = op.definition.attrs
    if op.attrs.keys() != declared.keys():
        name = min(op.attrs.keys() ^ declared.keys())
        return (
            f"its attribute `{name}` is {'missing' if name in declared else 'unknown'}"
        )
    for name, attr in declared.items():
        value = op.attrs[name]
        if not ATTRIBUTE_KINDS[attr.kind](value):
            return f"`{name}` must be {attr.kind}, not {value!r}"
        if attr.choices and value not in attr.choices:
            return f"`{name}` must be one of {attr.choices}, not {value!r}"
    return None


def _form_fault(op: Op) -> str | None:
    """What an op's own rule takes for granted about its regions and its result."""
    definition = op.definition
    if len(op.regions) != len(definition.regions):
        return f"it has {len(op.regions)} regions, not {len(definition.regions)}"
    if op.result is None:
        is_needed = definition.result == "given" or op.is_pure
        return "it needs a result" if is_needed else None
    if definition.result is None:
        return "it gives no result"
    if op.result.op is not op:
        return "its result belongs to another op"
    return _type_fault(op.result.type)


def _meaning_fault(op: Op) -> str | None:
    definition = op.definition
    if definition.rule is not None and (reason := definition.rule(op)) is not None:
        return reason
    stated = None if op.result is None else op.result.type
    if callable(definition.result) and (derived := definition.result(op)) != stated:
        return f"it gives {derived or 'no result'}, not {stated or 'none'}"
    return None


def input_fault(op: Op) -> str | None:
    """Why an op's operands and attributes do not meet its declaration, or None."""
    return _operand_fault(op) or _attribute_fault(op)


def result_fault(op: Op) -> str | None:
    """Why an op without an `input_fault` is ill-formed wherever it stands, or None."""
    return _form_fault(op) or _meaning_fault(op)


def _never_ends(region: Region) -> bool:
    """Whether control cannot run off the end of `region`."""
    if not region.ops:
        return False
    last = region.ops[-1]
    if last.name == "loop":
        return not _breaks_out(last.body, 0)
    if last.name == "if":
        return all(map(_never_ends, last.regions))
    return last.definition.terminator


def _breaks_out(region: Region, depth: int) -> bool:
    for op in region.ops:
        if op.name == "break" and op.number("depth") == depth:
            return True
        for inner in op.regions:
            if _breaks_out(inner, depth + (op.name in _LOOPS)):
                return True
    return False


class _Place(NamedTuple):
    """Where an op stands. `loops` counts those that a `break` could leave."""

    depth: int = 0
    loops: int = 0
    level: str = ""

    def inside(self, op: Op) -> _Place:
        loops = self.loops + 1 if op.name in _LOOPS else self.loops * (op.name == "if")
        level = op.text("level") if op.name == "parallel" else self.level
        return _Place(self.depth + 1, loops, level)


class _Verifier:
    def __init__(self, kernel: KernelDef) -> None:
        self.kernel = kernel
        self.defined: set[Value] = set()
        self.visible: set[Value] = set()

    def fail(self, subject: str, reason: str, loc: Location) -> NoReturn:
        raise CompileError(
            Diagnostic(
                "invalid-ir",
                f"{subject} in '{self.kernel.name}' is ill-formed: {reason}",
                self.kernel.loc if loc == UNKNOWN else loc,
                "docs/ir.md gives the operands and the rules of every op",
            )
        )

    def run(self) -> None:
        kernel, names = self.kernel, set()
        reason: str | None
        for name, value in kernel.attrs.items():
            if not any(is_kind(value) for is_kind in ATTRIBUTE_KINDS.values()):
                reason = (
                    f"{value!r} is not a bool, an int, a str or a tuple of one kind"
                )
                self.fail(f"the attribute `{name}`", reason, kernel.loc)
        for param in kernel.params:
            twice = "its name is taken" if param.name in names else None
            if reason := twice or param_fault(param) or self.define(param.value):
                self.fail(f"parameter '{param.name}'", reason, param.loc)
            names.add(param.name)
        self.region(kernel.body, _Place())
        if kernel.result_type is not None and not _never_ends(kernel.body):
            reason = f"it can end without returning {kernel.result_type}"
            self.fail("the body", reason, kernel.loc)

    def define(self, *values: Value) -> str | None:
        for value in values:
            if value in self.defined:
                return f"{value!r} is defined twice"
            self.defined.add(value)
            self.visible.add(value)
        return None

    def region(self, region: Region, place: _Place) -> None:
        for op in region.ops:
            reason = (
                self.use_fault(op)
                or input_fault(op)
                or result_fault(op)
                or self.place_fault(op, place, op is region.ops[-1])
            )
            for inner in op.regions:
                if not (reason := reason or self.define(*inner.args)):
                    self.region(inner, place.inside(op))
            if op.result is not None:
                reason = reason or self.define(op.result)
            if reason:
                self.fail(f"'{op.name}'", reason, op.loc)
        self.visible.difference_update(region.args, [op.result for op in region.ops])

    def use_fault(self, op: Op) -> str | None:
        for value in op.operands:
            if isinstance(value, Const):
                if not is_exact(value):
                    return f"{value.value} is not a value of {value.type}"
            elif value not in self.visible:
                if value in self.defined:
                    return f"{value!r} is used outside the region that defines it"
                return f"{value!r} is not defined before it in this kernel"
        return None

    def place_fault(self, op: Op, place: _Place, is_last: bool) -> str | None:
        if op.regions and place.depth == MAX_NESTING:
            return f"regions nest more than {MAX_NESTING} deep"
        if op.name == "parallel":
            return _level_fault(op.text("level"), place.level)
        if op.name == "launch":
            if place.depth:
                return "it stands inside a loop or a branch"
            return None if op is stated_launch(self.kernel) else "it is stated twice"
        if not op.definition.terminator:
            return None
        if not is_last:
            return "other ops follow it in its region"
        if op.name == "return":
            return self.return_fault(op.optional("value"), place)
        if op.name == "exit":
            return None if place.level else "it is not inside a parallel level"
        if (
            op.name in ("break", "continue")
            and not 0 <= op.number("depth") < place.loops
        ):
            return f"it has depth {op.number('depth')} inside {place.loops} loops"
        return None

    def return_fault(self, value: Value | None, place: _Place) -> str | None:
        if place.level:
            return None if value is None else "device code cannot return a value"
        given, wanted = None if value is None else value.type, self.kernel.result_type
        if isinstance(given, TensorType) and isinstance(wanted, TensorType):
            agrees = (given.elem, given.rank) == (wanted.elem, wanted.rank)
        else:
            agrees = given == wanted
        return None if agrees else f"it gives {given or 'nothing'}, not {wanted}"


def _level_fault(level: str, outer: str) -> str | None:
    if not outer:
        return None if level == "block" else f"a {level} level needs a block around it"
    if LEVELS.index(level) <= LEVELS.index(outer):
        return f"a {level} level cannot stand inside a {outer} level"
    return None


def verify(kernel: KernelDef) -> None:
    """Raise a located `CompileError` for the first rule that `kernel` breaks."""
    _Verifier(kernel).run()
