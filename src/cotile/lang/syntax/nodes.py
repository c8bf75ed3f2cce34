"""The syntax tree. `at` is the token that a diagnostic about the node points to."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ...diagnostics import Location
from ...ir.types import ScalarType
from ..text.tokens import Token


@dataclass(eq=False, repr=False)
class Node:
    at: Token

    @property
    def location(self) -> Location:
        return self.at.location

    def children(self) -> Iterator[Node]:
        for value in vars(self).values():
            if isinstance(value, Node):
                yield value
            elif isinstance(value, list):
                yield from (item for item in value if isinstance(item, Node))

    def walk(self) -> Iterator[Node]:
        """This node and all below it."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += node.children()


class Expr(Node):
    """An expression."""


class Stmt(Node):
    """A statement."""


@dataclass(eq=False, repr=False)
class Literal(Expr):
    value: bool | int | float
    type: ScalarType


@dataclass(eq=False, repr=False)
class Text(Expr):
    value: str


@dataclass(eq=False, repr=False)
class Name(Expr):
    """A name, which may be qualified with `::`."""

    name: str


class Placeholder(Expr):
    """`_`, `?`, `??` or `nullptr`, as `at` spells it."""


@dataclass(eq=False, repr=False)
class Paren(Expr):
    inner: Expr


@dataclass(eq=False, repr=False)
class Unary(Expr):
    """A prefix operator. `|` stands for `|operand|`."""

    operand: Expr


@dataclass(eq=False, repr=False)
class Increment(Expr):
    target: Expr
    is_prefix: bool


@dataclass(eq=False, repr=False)
class Binary(Expr):
    left: Expr
    right: Expr


@dataclass(eq=False, repr=False)
class Conditional(Expr):
    condition: Expr
    then: Expr
    otherwise: Expr


@dataclass(eq=False, repr=False)
class Cast(Expr):
    """`__to<type>(operand)`. A string is a C++ type."""

    type: ScalarType | str
    operand: Expr


@dataclass(eq=False, repr=False)
class Sequence(Expr):
    """A shape in `[]` or a tuple in `{}`, as `at` spells it.

    After a `base` it derives a shape or tuple from that, or indexes an array.
    """

    items: list[Expr]
    base: Expr | None = None


@dataclass(eq=False, repr=False)
class Call(Expr):
    """A built-in function's call, or an item of a shape, tuple or bounded variable."""

    callee: Expr
    args: list[Expr]


@dataclass(eq=False, repr=False)
class Member(Expr):
    """`base.span` or `base.data`, as `at` spells it."""

    base: Expr


@dataclass(eq=False, repr=False)
class Element(Expr):
    """`base.at(indices)` on a tensor or an event."""

    base: Expr
    indices: list[Expr]


@dataclass(eq=False, repr=False)
class View(Expr):
    """A view operation, named by `at`, with its `.step` or strides and its position."""

    base: Expr
    args: list[Expr]
    steps: list[Expr] | None = None
    position: list[Expr] | None = None


@dataclass(eq=False, repr=False)
class Spelled(Node):
    """An expression with its C text. Without `value` it is C++ that we pass on."""

    text: str
    value: Expr | None


@dataclass(eq=False, repr=False)
class ForeignCall(Expr):
    callee: str
    template: list[Spelled] | None
    args: list[Expr]


@dataclass(eq=False, repr=False)
class Modifier(Node):
    """A `.name<args>` suffix, or a `[[name(args)]]` attribute."""

    args: list[Expr]


@dataclass(eq=False, repr=False)
class Modified(Stmt):
    modifiers: list[Modifier]

    def modifier(self, *names: str) -> Modifier | None:
        return next((m for m in self.modifiers if m.at.text in names), None)


@dataclass(eq=False, repr=False)
class Copy(Modified):
    """A `dma` or `tma` statement. `dst` may be a storage's name; `.any` has no ends."""

    kind: str
    result: Token | None
    src: Expr | None
    dst: Expr | Token | None
    after: list[Expr]


@dataclass(eq=False, repr=False)
class Mma(Modified):
    """An `mma` statement. `kind` is "op" for every spelling of the product."""

    kind: str
    result: Token | None
    operands: list[Expr]


@dataclass(eq=False, repr=False)
class Block(Stmt):
    statements: list[Stmt]


@dataclass(eq=False, repr=False)
class Evaluate(Stmt):
    value: Expr


@dataclass(eq=False, repr=False)
class Assign(Stmt):
    """`target = value` or a compound form, as `at` spells it. It may declare a name."""

    target: Expr
    value: Expr


@dataclass(eq=False, repr=False)
class Declaration(Stmt):
    """A statement that declares the name `at`."""


@dataclass(eq=False, repr=False)
class Declarations(Stmt):
    items: list[Stmt]


@dataclass(eq=False, repr=False)
class ScalarDecl(Declaration):
    type: ScalarType | None
    is_mutable: bool
    value: Expr | None


@dataclass(eq=False, repr=False)
class TupleDecl(Declaration):
    is_shape: bool
    rank: int | None
    value: Expr


@dataclass(eq=False, repr=False)
class BufferDecl(Declaration):
    """A buffer or an array of them. A `frag` without `shape` is an accumulator."""

    storage: str | None
    elem: ScalarType | None
    shape: Expr | None
    counts: list[Expr]
    value: Expr | None


@dataclass(eq=False, repr=False)
class EventDecl(Declaration):
    storage: str | None
    arrivals: Expr | None
    counts: list[Expr]
    is_ready: bool


@dataclass(eq=False, repr=False)
class Binding(Node):
    """`name = {parts} in bounds`, where the name or the parts may be left out."""

    name: Token | None
    parts: list[Token] | None
    bounds: Expr


@dataclass(eq=False, repr=False)
class Parallel(Modified):
    """`level` is as written, or None. `device` names the device of that level."""

    binding: Binding
    level: Token | None
    device: Token | None
    body: Stmt


@dataclass(eq=False, repr=False)
class With(Stmt):
    bindings: list[Binding]
    links: list[tuple[Token, Token]]
    body: Stmt


@dataclass(eq=False, repr=False)
class Range(Node):
    """`alias = at(start:stop:step)` in a `foreach`."""

    alias: Token | None
    start: Expr | None = None
    stop: Expr | None = None
    step: Expr | None = None


@dataclass(eq=False, repr=False)
class Foreach(Modified):
    loops: list[Binding | Range]
    body: Stmt


@dataclass(eq=False, repr=False)
class Apply(Stmt):
    binding: Binding
    reorder: bool
    body: Stmt


@dataclass(eq=False, repr=False)
class If(Stmt):
    condition: Expr
    then: Stmt
    otherwise: Stmt | None


@dataclass(eq=False, repr=False)
class While(Stmt):
    condition: Expr
    body: Stmt


@dataclass(eq=False, repr=False)
class InThreads(Modified):
    condition: Expr
    body: Stmt


@dataclass(eq=False, repr=False)
class Jump(Stmt):
    """`break`, `continue`, `yield` or `return`, as `at` spells it."""

    value: Expr | None = None


@dataclass(eq=False, repr=False)
class Wait(Stmt):
    targets: list[Expr]


@dataclass(eq=False, repr=False)
class Trigger(Modified):
    events: list[Expr]
    after: list[Expr]


@dataclass(eq=False, repr=False)
class Sync(Stmt):
    """`sync.kind`, with the `level` of a barrier or a fence."""

    kind: str
    level: Token | None


@dataclass(eq=False, repr=False)
class Rotate(Stmt):
    """`swap` or `rotate`."""

    names: list[Token]


@dataclass(eq=False, repr=False)
class Print(Stmt):
    at_compile_time: bool
    args: list[Expr]


@dataclass(eq=False, repr=False)
class AsmOperand(Node):
    label: str
    constraint: str
    value: Expr


@dataclass(eq=False, repr=False)
class Asm(Stmt):
    text: str
    outputs: list[AsmOperand]
    inputs: list[AsmOperand]
    clobbers: list[str]


@dataclass(eq=False, repr=False)
class Verbatim(Stmt):
    """`__cpp__(text)`."""

    text: str


class Intrinsic(Stmt):
    """A pragma that lets calls with a prefix through."""


@dataclass(eq=False, repr=False)
class TypeSpec(Node):
    """A parameter's or a result's type. `at` is its first word."""

    elem: ScalarType | None
    dims: list[Spelled] | None = None


@dataclass(eq=False, repr=False)
class Parameter(Node):
    """`at` is the name, where there is one."""

    name: str
    type: TypeSpec
    is_global: bool
    is_reference: bool


@dataclass(eq=False, repr=False)
class Function(Node):
    result: TypeSpec
    params: list[Parameter]
    body: Block
