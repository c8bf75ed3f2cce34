"""Emission of any declared op, and arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, NoReturn

from ...diagnostics import UNKNOWN, Location
from .. import ops as _ops  # noqa: F401  (registers the declarations)
from ..constants import represent
from ..core import Const, KernelDef, Number, Op, Region, Value
from ..declare import OPS, Attr
from ..fold import FOLDERS
from ..misuse import author_frame, bad_call, line_of
from ..types import (
    E8M0,
    F32,
    I64,
    PtrType,
    ScalarType,
    Type,
    VectorType,
    element_of,
    with_element,
)
from ..verifier import input_fault, result_fault
from .arguments import hint_for

Operand = Value | Number
Index = Value | int
Group = Value | Sequence[Value] | None

# To any other op, a number and the pattern of its bits are the same.
_BY_MAGNITUDE = frozenset(("lt", "le", "gt", "ge", "min", "max", "div", "mod"))


class BaseBuilder:
    """The insertion point, and what every family of methods needs.

    With `capture_loc`, each op records the Python line that emitted it, and one that
    breaks its declaration is refused at once; without, it takes `loc`. With `reuse`, a
    pure op that repeats a visible one gives that one's result, so equal expressions
    are the same `Value`.
    """

    def __init__(
        self, kernel_name: str, *, capture_loc: bool | None = None, reuse: bool = False
    ) -> None:
        if not isinstance(kernel_name, str):
            raise bad_call(f"a kernel's name must be a str, not {kernel_name!r}")
        self._capture_loc = capture_loc is None or capture_loc
        # Off during a method, whose many ops share the line that `loc` then holds.
        self._seeks_line = self._capture_loc
        self._lines: dict[tuple[str, int], Location] = {}
        self.loc = UNKNOWN
        self.loc = self.here()
        self.kernel = KernelDef(kernel_name, loc=self.loc)
        self.region = self.kernel.body
        self._reuse = reuse
        self._known: dict[Hashable, Value] = {}
        self._integers: dict[tuple[int, Type], Value] = {}
        self._checked: set[Hashable] = set()

    def here(self) -> Location:
        """The location that the next op gets."""
        if not self._seeks_line:
            return self.loc
        frame = author_frame()
        key = frame.f_code.co_filename, frame.f_lineno
        if (known := self._lines.get(key)) is None:
            known = self._lines[key] = line_of(frame)
        return known

    def refuse(self, message: str, hint: str = "") -> NoReturn:
        """Raise the error for a bad call, at the author's line."""
        loc = self.here()
        raise bad_call(message, hint, None if loc == UNKNOWN else loc)

    def emit(
        self,
        name: str,
        /,
        *groups: Group,
        type: Type | None = None,
        regions: tuple[Region, ...] = (),
        **attrs: Attr,
    ) -> Op:
        """Append an op as it is. Trailing operand groups may be left out."""
        op = self._new_op(name, groups, attrs)
        op.regions = regions
        self._complete(op, type)
        self.region.ops.append(op)
        return op

    def compute(
        self, name: str, /, *groups: Group, type: Type | None = None, **attrs: Attr
    ) -> Value:
        """The result of an op, which is not emitted if it folds or repeats one."""
        op = self._new_op(name, groups, attrs)
        result = self.append(op, type)
        return op.value if result is None else result

    def _new_op(self, name: str, groups: Sequence[Group], attrs: dict[str, Attr]) -> Op:
        if not isinstance(name, str) or (definition := OPS.get(name)) is None:
            self.refuse(f"there is no op {name!r}", "docs/ir.md lists the ops")
        packed: tuple[tuple[Value, ...], ...] = ()
        for group in groups:
            packed += ((group,) if isinstance(group, Value) else self._values(group),)
        packed += ((),) * (len(definition.operands) - len(packed))
        return Op(definition, packed, attrs, self.here())

    def _values(self, group: Sequence[Value] | None) -> tuple[Value, ...]:
        if group is None:
            return ()
        values: tuple[Any, ...] = (*group,) if hasattr(group, "__iter__") else (group,)
        for value in values:
            if not isinstance(value, Value):
                self.refuse(f"an op takes values, not {value!r}", hint_for(value))
        return values

    def append(self, op: Op, type: Type | None) -> Value | None:
        """Append a new op, unless it folds or repeats one. Gives its result, if any.

        `type` is that of the result, where the op's declaration does not derive it.
        """
        result = self._complete(op, type)
        if op.is_pure and result is not None:
            folder = FOLDERS.get(op.name)
            if folder is not None and (folded := folder(op)) is not None:
                return self.adopt(folded)
            if self._reuse:
                key = (op.name, op.groups, result.type, *op.attrs.values())
                if (known := self._known.setdefault(key, result)) is not result:
                    return known
        self.region.ops.append(op)
        return result

    def _complete(self, op: Op, type: Type | None) -> Value | None:
        """Give a new op its own attributes, defaults included, and its result."""
        definition = op.definition
        op.attrs = {**definition.defaults, **op.attrs}
        is_novel = self._capture_loc and self._is_novel(op, type)
        if is_novel:
            self._check(op, input_fault)
        if callable(definition.result):
            type = definition.result(op)
        if type is not None:
            op.result = Value(type, op, "", self)
        if is_novel:
            self._check(op, result_fault)
        return op.result

    def _is_novel(self, op: Op, type: Type | None) -> bool:
        """Whether no op with these types and attributes has been checked yet.

        Most ops repeat another's. What only their operands' values can break is left
        to the verifier.
        """
        key = [op.name, type, *op.attrs.values()]
        for group in op.groups:
            for value in group:
                key.append(value.type)
        count = len(self._checked)
        try:
            self._checked.add(tuple(key))
        except TypeError:  # No valid attribute is unhashable: the check will say which.
            return True
        return len(self._checked) > count

    def _check(self, op: Op, fault: Callable[[Op], str | None]) -> None:
        if reason := fault(op):
            self._checked.clear()
            hint = "nothing converts by itself: use `cast`" * ("differ" in reason)
            self.refuse(f"'{op.name}' is ill-formed: {reason}", hint)

    def adopt(self, value: Value) -> Value:
        """`value`, such that its operators emit here if it is a constant."""
        if isinstance(value, Const) and value.builder is not self:
            if isinstance(value.value, int):
                return self.const(value.value, value.type)
            return Const(value.type, value.value, self)
        return value

    def new_region(self, *types: Type) -> Region:
        """An empty region with an argument of each type."""
        return Region(tuple(Value(type, builder=self) for type in types))

    @contextmanager
    def inside(self, region: Region) -> Iterator[Region]:
        """Emit at the end of `region`, which must be nested in the current one."""
        outer, known = self.region, len(self._known)
        self.region = region
        try:
            yield region
        finally:
            self.region = outer
            while len(self._known) > known:
                self._known.popitem()

    def const(self, value: Number | Sequence[Number], type: Type) -> Value:
        """A constant. One number fills a vector, and the only pointer is 0."""
        if not isinstance(value, int):
            return self._new_const(value, type)
        if (known := self._integers.get((value, type))) is None:
            known = self._integers[value, type] = self._new_const(value, type)
        return known

    def blank(self, type: ScalarType) -> Value:
        """The constant whose bits are all 0. It is zero if the type has one."""
        return self.const(2.0**-127 if type is E8M0 else 0, type)

    def _new_const(self, value: Number | Sequence[Number], type: Type) -> Value:
        if isinstance(type, VectorType):
            if isinstance(value, Sequence):
                return Const(type, tuple(represent(n, type.elem) for n in value), self)
            return Const(type, (represent(value, type.elem),) * type.count, self)
        if isinstance(type, ScalarType) and not isinstance(value, Sequence):
            return Const(type, represent(value, type), self)
        if isinstance(type, PtrType) and value == 0:
            return Const(type, 0, self)
        self.refuse(f"{value!r} is not a constant of type {type}")

    def operand(self, value: Operand, type: Type) -> Value:
        """`value` itself, or a Python number as a constant of `type`."""
        if isinstance(value, Value):
            return value
        if self._capture_loc or not isinstance(value, int):
            self._check_number(value, type)
        return self.const(value, type)

    def _check_number(self, value: object, type: Type) -> None:
        """An integer may be given as a signed number, or as a pattern of bits."""
        if not isinstance(value, (int, float, Real)):
            self.refuse(f"expected a Value or a number, not {value!r}", hint_for(value))
        if isinstance(type, PtrType) or (elem := element_of(type)).is_float:
            return
        if not isinstance(value, (int, Integral)):
            self.refuse(f"{value} is not a value of {type}", "cast the other operand")
        if not -(1 << elem.bits - 1) <= int(value) < 1 << elem.bits:
            self.refuse(f"{value} does not fit {type}", "cast to a wider type")

    def index(self, value: Index) -> Value:
        """An integer of any type as i64."""
        if isinstance(value, Value) and value.elem.is_float:
            self.refuse(f"an index must be an integer, not {value.type}")
        return self.cast(self.operand(value, I64), I64)

    def indices(self, values: Sequence[Index]) -> list[Value]:
        return [self.index(value) for value in values]

    def _alike(self, operands: Sequence[Operand]) -> list[Value]:
        """Type Python numbers, and spread scalars where another operand is a vector."""
        common: Type | None = None
        for value in operands:
            if isinstance(value, Value) and not isinstance(common, VectorType):
                is_better = common is None or isinstance(value.type, VectorType)
                common = value.type if is_better else common
        if common is None:
            common = F32 if any(isinstance(v, float) for v in operands) else I64
        values = [
            v if isinstance(v, Value) else self.operand(v, common) for v in operands
        ]
        if isinstance(common, VectorType):
            return [self.spread(value, common.count) for value in values]
        return values

    def spread(self, value: Value, count: int) -> Value:
        """A scalar as a vector of `count` equal lanes; a vector as it is."""
        if isinstance(value.type, VectorType):
            return value
        return self.compute("splat", value, count=count)

    def arith(self, name: str, *operands: Operand) -> Value:
        """The arithmetic op or comparison `name` on operands of one type."""
        values = self._alike(operands)
        if self._capture_loc and name in _BY_MAGNITUDE:
            self._check_magnitudes(operands, values)
        return self.compute(name, *values)

    def _check_magnitudes(
        self, operands: Sequence[Operand], values: Sequence[Value]
    ) -> None:
        """Refuse a Python integer that its type has turned into another number."""
        for given, value in zip(operands, values, strict=True):
            if isinstance(given, Value) or not (elem := value.elem).is_integer:
                continue
            if (taken := represent(given, elem)) != given:
                hint = "cast the other operand to a type that holds it"
                self.refuse(f"{given} would count as {taken} in {elem}", hint)

    def min(self, a: Operand, b: Operand) -> Value:
        return self.arith("min", a, b)

    def max(self, a: Operand, b: Operand) -> Value:
        return self.arith("max", a, b)

    def clamp(self, value: Operand, low: Operand, high: Operand) -> Value:
        return self.min(self.max(value, low), high)

    def cdiv(self, a: Operand, b: Operand) -> Value:
        """`a / b` rounded up, for `a` of at least 0 and a positive `b`."""
        a, b = self._alike([a, b])
        if a.elem.kind == "int" and a.elem.bits < 64:  # Real sizes would wrap `a + b`.
            has_rest = self.arith("gt", self.arith("mod", a, b), 0)
            return self.arith("div", a, b) + self.cast(has_rest, a.elem)
        return self.arith("div", self.arith("add", a, self.arith("sub", b, 1)), b)

    def fma(self, a: Operand, b: Operand, c: Operand) -> Value:
        return self.arith("fma", a, b, c)

    def cmp_eq(self, a: Operand, b: Operand) -> Value:
        return self.arith("eq", a, b)

    def cmp_ne(self, a: Operand, b: Operand) -> Value:
        return self.arith("ne", a, b)

    def select(self, cond: Value, a: Operand, b: Operand) -> Value:
        choices = self._alike([a, b])
        if isinstance(cond.type, VectorType):
            choices = [self.spread(choice, cond.type.count) for choice in choices]
        return self.compute("select", cond, *choices)

    def cast(self, value: Value, elem: ScalarType) -> Value:
        """Convert a scalar, or each lane of a vector."""
        if value.type is elem:
            return value
        return self.compute("cast", value, type=with_element(value.type, elem))

    def bitcast(self, v: Value, target: Type) -> Value:
        return self.compute("bitcast", v, type=target)

    def math(self, fn: str, *operands: Operand) -> Value:
        """One of `MATH_FUNCTIONS`."""
        return self.compute("math", self._alike(operands), fn=fn)
