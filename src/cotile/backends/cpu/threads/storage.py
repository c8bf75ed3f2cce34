"""Arrays that hold a copy of a cell, a value or a private buffer for each thread."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from ....analysis.nesting import Place, unit_of
from ....analysis.roots import roots_written
from ....analysis.variation import INDIVIDUAL
from ....diagnostics import CompileError, Diagnostic
from ....ir import I64, Op, PtrType, ScalarType, Type, Value, VarType, VectorType
from ....ir.rewrite import Rewriter
from ....ir.types import Space
from .cohort import Cohort, Indices
from .plan import Plan


@dataclass(frozen=True)
class Home:
    """An array whose first axis chooses a copy.

    There is a copy for each index of `axes`, which are open where the thing is
    declared. Given a `grain`, there are `inner` times as many: one for each `grain`
    threads of the levels that are nested deeper than `depth`.
    """

    array: Value
    axes: tuple[Value, ...]
    depth: int
    grain: int | None
    inner: Value


class Storage(Cohort):
    """A cohort that keeps what its threads must not share, or must not lose."""

    def __init__(self, host: Rewriter, plan: Plan) -> None:
        super().__init__(host, plan)
        self.homes: dict[Value, Home] = {}
        # Where code of an outer level writes each inner copy: the first thread of one.
        self._below = self.b.index(0)

    def stored(self, old: Value, indices: Indices) -> Value:
        if old not in self.homes:
            return self.values[old]
        home = self.homes[old]
        if old.op is not None and old.op.name == "alloc":
            return self.b.take(home.array, self.position(home, indices))
        return self._load(home, old.type, indices)

    def declare(self, op: Op) -> None:
        """Emit a `var` or an `alloc`, as an array if there must be several."""
        self.b.loc, self.place = op.loc, self.nesting.places[op]
        storage = op.value
        stored, axes, grain = self.variation.stored(storage), self._copies(op), None
        inner = stored.difference(self.place.axes)
        if op.name == "var":
            # A loop or a fiber that sets a cell must not see what another has set.
            setters = self.lifetimes.setters[storage]
            setting = {
                a for place in setters for a in place.axes[len(self.place.axes) :]
            }
            if axes or inner or any(map(self.plan.in_fibers, setting)):
                axes, inner = list(self.open), frozenset(setting)
        grain = self.grain_of(inner)
        if not axes and grain is None:
            self.clone(op)
        elif isinstance(storage.type, VarType):
            self._add_scalars(storage, storage.type.content, axes, grain)
        else:
            extents, type = self.mapped(op.args("extents")), storage.tensor
            self.homes[storage] = self.new_home(
                type.elem, extents, type.space, axes, grain, storage.name
            )

    def _copies(self, op: Op) -> list[Value]:
        return [a for a in self.open if a in self.variation.stored(op.value)]

    def spill(self, value: Value) -> None:
        """Make room for a value that is used outside the loop that will define it."""
        axes = [axis for axis in self.open if axis in self.variation.axes_of(value)]
        self._add_scalars(value, value.type, axes, None)

    def grain_of(self, axes: Iterable[Value]) -> int | None:
        """The threads in an instance of the innermost level of `axes`."""
        return min((unit_of(self.nesting.level_of[a]) for a in axes), default=None)

    def new_home(
        self,
        elem: ScalarType,
        extents: Sequence[Value | int],
        space: Space,
        axes: Sequence[Value],
        grain: int | None,
        name: str = "",
    ) -> Home:
        b = self.b
        inner = b.index(1) if grain is None else b.cdiv(self._threads_below(), grain)
        copies = inner
        for axis in axes:
            copies *= self.value(self.nesting.extent_of[axis])
        array = b.alloc(elem, [copies, *extents], space, name)
        return Home(array, tuple(axes), len(self.place.levels), grain, inner)

    def _threads_below(self) -> Value:
        if self.place.levels:
            return self.b.index(self.nesting.width(self.place.levels[-1]))
        count = self.b.index(1)
        for level in self.nesting.children[self.nesting.launch]:
            if not all(map(self.nesting.is_fixed, level.args("extents"))):
                raise CompileError(
                    Diagnostic(
                        "unsupported-level-size",
                        "the size of this level is read from memory or a loop, but its "
                        "threads need copies of something declared before it",
                        level.loc,
                        "compute the size before the launch, or declare variables, "
                        "local buffers and fragments inside the level",
                    )
                )
            count = self.b.max(count, self.threads_in(level, {}))
        return count

    def _add_scalars(
        self, value: Value, type: Type, axes: Sequence[Value], grain: int | None
    ) -> None:
        elem = I64 if isinstance(type, PtrType) else Value(type).elem
        lanes = [type.count] if isinstance(type, VectorType) else []
        self.homes[value] = self.new_home(elem, lanes, "local", axes, grain, value.name)

    def position(self, home: Home, indices: Indices) -> Value:
        """Which copy is this thread's."""
        position = self.ordinal(home.axes, indices) * home.inner
        if home.grain is None:
            return position
        levels = self.place.levels[home.depth :]
        own = self.number(levels, home.grain, indices)
        return position + own + self._below // home.grain

    def read(self, cell: Value) -> Value:
        assert isinstance(cell.type, VarType)
        return self._load(self.homes[cell], cell.type.content, {})

    def _load(self, home: Home, type: Type, indices: Indices) -> Value:
        b, position = self.b, self.position(home, indices)
        if isinstance(type, VectorType):
            vector = b.const(0, type)
            for lane in range(type.count):
                vector = b.vec_insert(
                    vector, b.load(home.array, [position, lane]), lane
                )
            return vector
        return b.bitcast(b.load(home.array, [position]), type)

    def write(self, home: Home, value: Value) -> None:
        """Store `value` in the copy of each thread that the code stands for."""
        b = self.b
        with self.copies(home, independent=True) as position:
            if isinstance(value.type, VectorType):
                for lane in range(value.type.count):
                    b.store(home.array, [position, lane], b.vec_extract(value, lane))
            else:
                b.store(home.array, [position], b.bitcast(value, home.array.elem))

    @contextmanager
    def copies(self, home: Home, *, independent: bool = False) -> Iterator[Value]:
        """Enters as the position of each copy that belongs to the cohort."""
        with ExitStack() as loops:
            for axis in list(self.open):
                if axis in self.open and self._chooses(axis, home):
                    loops.enter_context(self.each(axis, independent=independent))
            loops.enter_context(self._each_below(home, independent=independent))
            yield self.position(home, {})

    def _chooses(self, axis: Value, home: Home) -> bool:
        level, levels = self.nesting.level_of[axis], self.place.levels[home.depth :]
        if home.grain is None or level not in levels:
            return axis in home.axes
        return unit_of(level) >= home.grain or home.grain not in map(unit_of, levels)

    def _count_below(self, home: Home, place: Place) -> Value:
        """How many of the copies belong to one instance of the innermost level."""
        levels = place.levels[home.depth :]
        if home.grain is None or not levels:
            return home.inner
        if unit_of(levels[-1]) <= home.grain:
            return self.b.index(1)
        return self.b.index(self.nesting.width(levels[-1]) // home.grain)

    @contextmanager
    def _each_below(self, home: Home, *, independent: bool = False) -> Iterator[None]:
        count, outer = self._count_below(home, self.place), self._below
        if count == self.b.index(1) or outer != self.b.index(0):
            yield
            return
        with self.b.scf_for(0, count, independent=independent) as copy, self.scope():
            self._below = copy * (home.grain or 1)
            yield
        self._below = outer

    @contextmanager
    def reaching_below(self, op: Op) -> Iterator[None]:
        """Repeats a write by an outer level for each copy of the levels inside it."""
        written = (
            [self.homes.get(root) for root in roots_written(op)] if self.homes else []
        )
        one = self.b.index(1)
        many = [h for h in written if h and self._count_below(h, self.place) != one]
        if many and (op.name in INDIVIDUAL or op.name == "address"):
            raise CompileError(
                Diagnostic(
                    "unsupported-private-buffer",
                    f"each thread further in has its own '{many[0].array.name}', "
                    f"and one {op.name} cannot change them all",
                    op.loc,
                    "make the buffer shared, or declare it inside the level",
                )
            )
        whole = len(many) == len(written) and len({h.grain for h in many}) == 1
        if whole and op not in self.lifetimes.sets:
            with self._each_below(many[0]):
                yield
        else:
            yield
