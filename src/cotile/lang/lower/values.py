"""What an expression can mean, and what a name can stand for."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from ...ir import Region, ScalarType, Value, as_int
from ..errors import Located
from ..syntax import nodes as n
from ..syntax.words import TYPE_NAMES

# What a scalar's value varies with, as bits of `Scalar.origin`.
LOOP, PARALLEL, MUTABLE = 1, 2, 4


class Meaning:
    """`noun` describes it in a diagnostic."""

    noun: ClassVar[str] = "something else"

    def __str__(self) -> str:
        return self.noun


@dataclass(eq=False, repr=False)
class Scalar(Meaning):
    """A number or a truth value. With a `bound` it is a bounded variable."""

    value: Value
    origin: int = 0
    bound: Scalar | None = None

    @property
    def type(self) -> ScalarType:
        return self.value.elem

    @property
    def constant(self) -> int | None:
        return as_int(self.value)

    def __str__(self) -> str:
        if self.bound is not None:
            return "a bounded variable"
        return f"a value of type {TYPE_NAMES[self.type]}"


@dataclass(eq=False, repr=False)
class Tuple(Meaning):
    """An mdspan if it `is_shape`, else an ituple. Its items are integers."""

    items: list[Scalar]
    is_shape: bool

    def __str__(self) -> str:
        return f"an {'mdspan' if self.is_shape else 'ituple'} of rank {len(self.items)}"


def spell_shape(shape: tuple[int | None, ...]) -> str:
    return f"[{', '.join('?' if extent is None else str(extent) for extent in shape)}]"


def spell_tensor(tensor: Value) -> str:
    type = tensor.tensor
    return f"{type.space} {TYPE_NAMES[type.elem]} {spell_shape(type.shape)}"


@dataclass(eq=False, repr=False)
class Tensor(Meaning):
    """A buffer or a view. The extents of a `chunk` were found by a division.

    `depth` counts the view operations that made it.
    """

    value: Value
    is_chunk: bool = False
    depth: int = 0

    def __str__(self) -> str:
        return f"a tensor ({spell_tensor(self.value)})"


@dataclass(eq=False, repr=False)
class Array(Meaning):
    """Buffers of one shape. The first `depth` axes of `value` select among them."""

    noun = "an array of buffers"
    value: Value
    depth: int


@dataclass(eq=False, repr=False)
class Unshaped(Meaning):
    """An accumulator, or an array of them, that no use has yet given a shape."""

    noun = "an accumulator of unknown shape"
    declaration: n.Node
    elem: ScalarType | None
    depth: int = 0


@dataclass(eq=False, repr=False)
class Future(Meaning):
    """`handle` is None for a synchronous copy, and `data` for an `mma`."""

    noun = "a future"
    handle: Value | None
    data: Value | None
    is_tma_load: bool = False
    waited_in: Region | None = None


@dataclass(eq=False, repr=False)
class Pool:
    """The destinations among which futures that are swapped with one another move.

    They are `owned` buffers, one for each future, or `named` by the copies. They are
    `lost` once one cannot be computed in `home`.
    """

    home: Region
    names: list[str]
    kind: Literal["empty", "owned", "named", "lost"] = "empty"
    views: list[Value] = field(default_factory=list)
    choices: list[Value] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class FutureCells:
    """`slot` is the position of the future's destination among the pool's views."""

    handle: Value
    slot: Value
    pool: Pool
    on_device: bool


@dataclass(eq=False, repr=False)
class FutureVariable(Meaning):
    """A future that is assigned again or swapped.

    `latest` is its destination, the region that assigned it and the loop around that.
    """

    noun = "a future"
    name: str
    on_device: bool
    home: Region
    cells: FutureCells | None = None
    is_asynchronous: bool | None = None
    is_tma_load: bool = False
    is_used: bool = False
    latest: tuple[Value, Region, Region | None] | None = None


@dataclass(eq=False, repr=False)
class Events(Meaning):
    """One event, or an array of them with `counts`, from slot `first` of `value`."""

    noun = "an event"
    value: Value
    counts: tuple[int, ...]
    first: Value
    is_part: bool = False
    is_ring: bool = False


@dataclass(eq=False, repr=False)
class Stream(Meaning):
    noun = "a stream"
    value: Value


@dataclass(eq=False, repr=False)
class Address(Meaning):
    """`&a.at(i)`, or without a `pointee` `nullptr`."""

    noun = "a pointer"
    value: Value
    pointee: ScalarType | None = None


@dataclass(eq=False, repr=False)
class Variable(Meaning):
    """A scalar that is assigned.

    A launch that assigns a host variable works on a copy, which also stores to `echo`
    where the host gets the value back. Where it cannot, the variable is `left_in` it.
    """

    cell: Value
    type: ScalarType
    on_device: bool
    echo: Value | None = None
    left_in: Located | None = None


@dataclass(eq=False, repr=False)
class Counter(Meaning):
    """A variable of `with` or `foreach`. Counters that `where` joins share `linked`."""

    bound: Scalar
    value: Value
    linked: list[Counter] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class Counters(Meaning):
    """The name of all the variables of one `with`."""

    items: list[Counter]


class Poison(Meaning):
    """A name whose declaration has an error. Its uses report nothing more."""
