"""What `cotile.load` and `cotile.compile` give: a module of callable kernels."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..diagnostics import Diagnostic, LaunchError
from .targets import Backend, Code, Launcher, Stage, report_of
from .tracing import is_being_traced, untraced

if TYPE_CHECKING:
    from ..backends.resources import Report
    from ..ir import KernelDef
    from .host import HostSource


class Kernel:
    """One compiled `__co__` function. Call it with its arguments, by position or name.

    Any number of threads may call it at once.
    """

    def __init__(
        self,
        definition: KernelDef,
        code: Code,
        backend: Backend[Code],
        host: HostSource | None = None,
    ) -> None:
        self.definition = definition
        self.code = code
        self._backend = backend
        self._host = host
        self._arity = len(definition.params)
        # Loading waits for the first call, so that any target compiles anywhere.
        self._launch: Launcher | None = None

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        if is_being_traced():
            return untraced(self.__call__)(*args, **kwargs)
        if kwargs or len(args) != self._arity:
            args = self._in_order(args, kwargs)
        return (self._launch or self.load())(args)

    def __getstate__(self) -> dict[str, object]:
        """A copy, which may be in another process, loads the code for itself."""
        return {**vars(self), "_launch": None}

    def __repr__(self) -> str:
        return f"<cotile kernel {self.signature}>"

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def signature(self) -> str:
        """The name and the parameters, much as a source spells them."""
        return f"{self.name}({', '.join(self._params())})"

    def _params(self) -> list[str]:
        words = [
            f"{param.value.elem} [{', '.join(str(n or '?') for n in param.dims)}]"
            if param.dims
            else str(param.type)
            for param in self.definition.params
        ]
        names = [param.name for param in self.definition.params]
        return list(map(" ".join, zip(words, names, strict=True)))

    @property
    def _entry(self) -> KernelDef:
        """What the compiled host code takes and gives."""
        return self.definition

    @cached_property
    def ir(self) -> str:
        """The tile IR, in its text form."""
        from ..ir import to_text

        return to_text(self.definition)

    @cached_property
    def low_ir(self) -> str:
        """The functions that the target's passes make of the kernel."""
        return self._text("low-ir")

    def open_low_ir(self, names: str | Iterable[str]) -> str:
        """`low_ir` with some sizes and integer parameters left open, such as "M,N"."""
        from ..ir.text import file_to_text
        from .low_ir import kernel_file

        return file_to_text(kernel_file(self._backend, self.definition, names))

    @cached_property
    def llvm(self) -> str:
        return self._text("llvm")

    @cached_property
    def asm(self) -> str:
        return self._text("asm")

    @cached_property
    def report(self) -> Report:
        """The registers, memory, occupancy and instructions of its code for a GPU."""
        known = self.code.report()
        return known or report_of(self._backend, self.definition, self._host)

    def _text(self, stage: Stage) -> str:
        known = self.code.text(stage)
        return known or self._backend.emit(self.definition, stage, self._host)

    @property
    def binary(self) -> bytes:
        """The machine code: an object file for a CPU, a cubin, or a HSACO."""
        return self.code.machine_code()

    def load(self) -> Launcher:
        """Make the kernel ready to run, as its first call does."""
        if self._launch is None:
            self._launch = self._backend.load(self._entry, self.code, self.thunks())
        return self._launch

    def thunks(self) -> Mapping[str, int]:
        """The addresses behind the kernel's C++ calls, which are built if need be."""
        host, ops = self._host, self.definition.body.walk()
        if (
            host is None
            or self.code.links_calls
            or all(op.name != "call" for op in ops)
        ):
            return {}
        from .host.library import load_library

        return load_library(host).thunks

    def _in_order(
        self, args: Sequence[object], kwargs: Mapping[str, object]
    ) -> tuple[object, ...]:
        from ..ir import STREAM

        params = self.definition.params
        if len(args) > len(params):
            raise self._misuse(f"takes {len(params)} arguments, but got {len(args)}")
        given = {param.name: arg for param, arg in zip(params, args, strict=False)}
        for name in kwargs:
            if name in given:
                raise self._misuse(f"got two values for '{name}'")
            if all(param.name != name for param in params):
                if name in ("grid", "block"):
                    problem = f"is not a lane kernel, so it takes no `{name}`"
                    raise self._misuse(problem, "leave it out, or state `b.launch`")
                raise self._misuse(f"has no parameter called '{name}'")
        given |= kwargs
        missing = [p.name for p in params if p.name not in given and p.type != STREAM]
        if missing:
            raise self._misuse(f"got no value for {', '.join(map(repr, missing))}")
        return tuple(given.get(param.name) for param in params)

    def _misuse(self, problem: str, hint: str = "") -> LaunchError:
        message, hint = f"{self.name} {problem}", hint or f"call {self.signature}"
        return LaunchError(
            Diagnostic("argument-count", message, self.definition.loc, hint)
        )


class Module:
    """The kernels of one source: `module.name`, `module["name"]`, or all in a loop."""

    def __init__(self, kernels: Sequence[Kernel]) -> None:
        # A module has no other attributes, so no kernel's name can clash with one.
        vars(self).update((kernel.name, kernel) for kernel in kernels)

    def __getattr__(self, name: str) -> Kernel:
        raise AttributeError(_no_such_kernel(self, name))

    def __getitem__(self, name: str) -> Kernel:
        if name not in self:
            raise KeyError(_no_such_kernel(self, name))
        kernel: Kernel = vars(self)[name]
        return kernel

    def __contains__(self, name: object) -> bool:
        return name in vars(self)

    def __iter__(self) -> Iterator[Kernel]:
        return iter(vars(self).values())

    def __len__(self) -> int:
        return len(vars(self))

    def __repr__(self) -> str:
        return f"<cotile module of {_listing(self)}>"


def _listing(module: Module) -> str:
    return ", ".join(vars(module)) or "no kernels"


def _no_such_kernel(module: Module, name: str) -> str:
    return f"there is no kernel called {name!r}; the module has {_listing(module)}"
