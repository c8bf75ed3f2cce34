"""The state of lowering one function: scopes, the enclosing constructs and errors."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

from ...diagnostics import Note
from ...ir import Op, Region, Value, as_int
from ..errors import ErrorCode, Findings, Located, Refusal, refuse
from ..program import CallSite, Options
from ..syntax import nodes as n
from ..text.cpp import CppFacts
from ..text.tokens import Token
from .builder import NestedBuilder
from .runs import Run
from .survey import Hindsight, Survey
from .values import FutureVariable, Meaning, Poison, Pool, Tuple, Unshaped, Variable


@dataclass(frozen=True)
class Setting:
    """What holds for a whole function, and how each kind of node is lowered."""

    function: n.Function
    options: Options
    cpp: CppFacts
    intrinsics: tuple[str, ...]
    survey: Survey
    hindsight: Hindsight
    expressions: Mapping[type, Callable[[Context, Any], Meaning]]
    statements: Mapping[type, Callable[[Context, Any], None]]


@dataclass(eq=False)
class Launch:
    """A block level. `host` is the region that holds `op`.

    Each of the named `barriers` is an event and a count of a thread's arrivals.
    """

    op: Op
    host: Region
    is_single: bool
    copies: dict[Variable, Variable] = field(default_factory=dict)
    barriers: dict[int, tuple[Value, Value]] = field(default_factory=dict)


@dataclass(frozen=True)
class Place:
    """The constructs around the statement at hand.

    `levels` are the launch's, and `body` is the innermost one's. `guessed` is a lone
    level that was taken for threads. `is_guarded` says that a condition stands between
    here and the launch.
    """

    launch: Launch | None = None
    level: str = "host"
    body: Region | None = None
    levels: tuple[n.Parallel, ...] = ()
    guessed: n.Parallel | None = None
    cluster: tuple[n.Parallel, int] | None = None
    loop: Region | None = None
    derived_from: Tuple | None = None
    can_break: bool = False
    in_apply: bool = False
    in_role: bool = False
    is_guarded: bool = False
    is_dead: bool = False


@dataclass
class Partial:
    """The sum, in `home`, of the products into `acc` that an `mma.scale` will take."""

    home: Region
    run: Run
    value: Value | None = None
    acc: Value | None = None


@dataclass
class Scope:
    names: dict[str, tuple[Meaning, Token]] = field(default_factory=dict)
    intrinsics: list[str] = field(default_factory=list)


class Context:
    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.b = NestedBuilder(setting.function.at.text)
        self.findings = Findings()
        self.place = Place()
        self.scopes = [Scope(intrinsics=list(setting.intrinsics))]
        self.sizes: dict[Value, Value] = {}
        self.calls: list[CallSite] = []
        self.launches: list[Op] = []
        self.pools: dict[str, Pool] = {}
        self.placeholders: list[tuple[FutureVariable, Token]] = []
        self.partials: dict[str, Partial] = {}
        self.copied_from: dict[Value, Value] = {}
        self.loaded_from: dict[Value, Value] = {}
        self.unshaped: list[Unshaped] = []
        self.index_depth = 0
        self.unbounded: list[Value] = []
        self.has_returned = False

    @property
    def on_device(self) -> bool:
        return self.place.launch is not None

    def evaluate(self, node: n.Expr) -> Meaning:
        return self.setting.expressions[type(node)](self, node)

    def run(self, statement: n.Stmt) -> None:
        """Lower a statement. An error is recorded, and poisons what it declares."""
        self.b.loc = statement.location
        try:
            self.setting.statements[type(statement)](self, statement)
        except Refusal as refusal:
            self.findings.add(refusal.diagnostic)
            name = _declared_by(statement)
            if name and (
                isinstance(statement, n.Declaration) or not self.find(name.text)
            ):
                self.scopes[-1].names.setdefault(name.text, (Poison(), name))

    def run_body(self, body: n.Stmt) -> None:
        """Lower the statements of a body in the current scope."""
        block = body if isinstance(body, n.Block) else n.Block(body.at, [body])
        self.setting.statements[list](self, block.statements)

    def evaluate_index(self, node: n.Expr) -> Meaning:
        """Part of a shape or an index, where signed arithmetic has 64 bits."""
        self.index_depth += 1
        try:
            return self.evaluate(node)
        finally:
            self.index_depth -= 1

    @contextmanager
    def within(self, **changes: Any) -> Iterator[None]:
        outer, self.place = self.place, replace(self.place, **changes)
        try:
            yield
        finally:
            self.place = outer

    @contextmanager
    def scope(self) -> Iterator[None]:
        self.scopes.append(Scope())
        try:
            yield
        finally:
            self.scopes.pop()

    @contextmanager
    def unreachable(self) -> Iterator[None]:
        """Check code that never runs, and drop it."""
        with self.b.inside(Region()), self.within(is_dead=True):
            yield

    def declare(self, name: Token, meaning: Meaning) -> None:
        names = self.scopes[-1].names
        if name.text == "_":
            hint = "choose another name: '_' stands for a whole axis"
            refuse(name, "syntax", "'_' cannot be declared", hint)
        if name.text in names:
            first = Note("it was declared here", names[name.text][1].location)
            message = f"{name!r} is already declared in this scope"
            refuse(name, "redeclared-name", message, "choose another name", first)
        names[name.text] = meaning, name

    def find(self, name: str) -> Meaning | None:
        for scope in reversed(self.scopes):
            if name in scope.names:
                return scope.names[name][0]
        return None

    def lookup(self, name: Token) -> Meaning:
        meaning = self.find(name.text)
        if isinstance(meaning, Poison) or (meaning is None and self.findings.is_full):
            raise Refusal
        if meaning is None:
            known = [known for scope in self.scopes for known in scope.names]
            close = get_close_matches(name.text[:64], known[-200:], 1, 0.75)
            hint = (
                f"did you mean '{close[0]}'?"
                if close
                else "declare or #define it first"
            )
            refuse(name, "undeclared-name", f"{name!r} is not declared", hint)
        return meaning

    def require_device(self, at: Located, what: str) -> None:
        if not self.on_device:
            hint = "move it inside a 'parallel' level"
            refuse(at, "misplaced", f"{what} cannot stand in host code", hint)

    def require_collective(self, at: Located, what: str) -> None:
        if self.place.in_apply:
            hint = "move it out: 'apply' holds scalar code only"
            refuse(at, "misplaced", f"{what} cannot stand inside 'apply'", hint)

    def check(
        self,
        at: Located,
        holds: Value,
        code: ErrorCode,
        hint: str,
        *message: str | Value,
    ) -> None:
        """Refuse now if `holds` is known to be false, else check it at run time."""
        if as_int(holds) == 0 and not self.place.is_dead:
            refuse(at, code, spell_message(*message), hint)
        self.b.loc = at.location
        self.b.require(holds, *message, code=code, hint=hint)


def spell_message(*message: str | Value) -> str:
    """A run-time message as far as it is known at compile time."""
    known = (part if isinstance(part, str) else as_int(part) for part in message)
    return "".join("?" if part is None else str(part) for part in known)


def _declared_by(statement: n.Stmt) -> Token | None:
    if isinstance(statement, n.Declaration):
        return statement.at
    if isinstance(statement, n.Copy | n.Mma):
        return statement.result
    if isinstance(statement, n.Assign) and isinstance(statement.target, n.Name):
        return statement.target.at
    return None
