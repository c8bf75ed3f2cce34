"""Native functions as Python objects: calling one emits an `invoke`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType

from ....ir import IRBuilder, KernelDef, Type, Value
from ....ir.builder import Operand

Body = Callable[..., None]


@dataclass(frozen=True)
class Function:
    """A C function's name and types. Calling it converts Python numbers to them."""

    name: str
    params: tuple[Type, ...] = ()
    result: Type | None = None

    def __call__(self, b: IRBuilder, *args: Operand) -> Value:
        """The result of a call."""
        assert self.result is not None
        return b.invoke(self.name, self._typed(b, args), self.result)

    def run(self, b: IRBuilder, *args: Operand) -> None:
        """A call that is made for its effect."""
        b.emit("invoke", None, self._typed(b, args), type=self.result, name=self.name)

    def _typed(self, b: IRBuilder, args: tuple[Operand, ...]) -> list[Value]:
        values = [b.operand(*pair) for pair in zip(args, self.params, strict=True)]
        if (types := tuple(value.type for value in values)) != self.params:
            raise TypeError(f"{self.name} takes {self.params}, not {types}")
        return values


@dataclass(frozen=True, kw_only=True)
class Native(Function):
    """A function of ours. It is exported if its name starts with `cotile_`."""

    body: Body
    inline: bool

    def build(self) -> KernelDef:
        b = IRBuilder(self.name, capture_loc=False)
        names = self.body.__code__.co_varnames[1:]
        self.body(b, *map(b.param, names, self.params))
        b.kernel.result_type = self.result
        b.kernel.attrs = {
            "exported": self.name.startswith("cotile_"),
            "noinline": not self.inline,
        }
        return b.kernel


def native(
    *params: Type, result: Type | None = None, inline: bool = False
) -> Callable[[Body], Native]:
    """Define a `Native` by a Python function of a builder and its parameters."""
    return lambda body: Native(body.__name__, params, result, body=body, inline=inline)


def build_natives(*modules: ModuleType) -> list[KernelDef]:
    """The natives that `modules` define, in order."""
    return [
        item.build()
        for module in modules
        for item in vars(module).values()
        if isinstance(item, Native) and item.body.__module__ == module.__name__
    ]


def is_zero(b: IRBuilder, value: Value) -> Value:
    """Whether an integer is 0, or a pointer null."""
    return b.cmp_eq(value, b.const(0, value.type))


def is_set(b: IRBuilder, value: Value) -> Value:
    return b.cmp_ne(value, b.const(0, value.type))


def return_if(b: IRBuilder, cond: Value, value: Value | None = None) -> None:
    with b.scf_if(cond):
        b.ret(value)


def break_if(b: IRBuilder, cond: Value) -> None:
    with b.scf_if(cond):
        b.break_loop()


def continue_if(b: IRBuilder, cond: Value) -> None:
    with b.scf_if(cond):
        b.continue_loop()


@contextmanager
def updating(b: IRBuilder, word: Value, type: Type) -> Iterator[Value]:
    """A loop that enters as the value at `word`, until `try_update` succeeds."""
    with b.loop():
        yield b.ptr_load(word, type, atomic=True)


def try_update(b: IRBuilder, word: Value, old: Value, new: Value) -> Value:
    """Whether `word` still held `old`, and now holds `new`."""
    return b.cmp_eq(b.ptr_atomic("cas", word, new, old), old)
