"""Where a kernel's registers, constants and variables live."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..gpu.memory import CONSTANT_WINDOW, PARAMS_START, align_up
from .faults import unsupported
from .formats import TYPES, Array, Type
from .syntax import Routine, Variable

if TYPE_CHECKING:
    from .unit import Unit

# The system keeps the first kilobyte of a block's shared memory.
SHARED_START = 1024
# A shared address has its block's rank in the cluster from this bit up.
RANK_SHIFT = 24
_POISON = 0xCD

Filler = Callable[["Unit"], Any]


class Register(NamedTuple):
    bank: str
    row: int


class Layout:
    """Gives places on first use. Every operand, a constant too, is a register's row.

    No function is active twice in a thread, so each has one frame in local memory.
    """

    def __init__(self, kernel: Routine, addresses: Mapping[Variable, int]) -> None:
        self._addresses = addresses
        self._rows: Counter[str] = Counter()
        self._registers: dict[Hashable, Register] = {}
        self._constants: list[tuple[Register, int]] = []
        self._fillers: list[tuple[Register, Filler]] = []
        self._offsets: dict[Variable, int] = {}
        self._ends = {"shared": SHARED_START, "local": 0, "param": 0}
        self._dynamic_align = 16
        self.params = {param: self._place(param, "param") for param in kernel.params}

    @property
    def dynamic_start(self) -> int:
        """The offset of dynamic shared memory."""
        return align_up(self._ends["shared"], self._dynamic_align)

    def size_of(self, space: str) -> int:
        return self._ends[space] - (SHARED_START if space == "shared" else 0)

    def register(self, key: Hashable, bank: str) -> Register:
        if key not in self._registers:
            self._registers[key] = Register(bank, self._rows[bank])
            self._rows[bank] += 1
        return self._registers[key]

    def constant(self, bits: int, bank: str) -> Register:
        if (bits, bank) not in self._registers:
            self._constants.append((self.register((bits, bank), bank), bits))
        return self._registers[bits, bank]

    def filled(self, key: Hashable, bank: str, filler: Filler) -> Register:
        """A register that each unit starts with a value in."""
        if (key, bank) not in self._registers:
            self._fillers.append((self.register((key, bank), bank), filler))
        return self._registers[key, bank]

    def space_of(self, variable: Variable) -> str:
        """The parameters of calls live in local memory."""
        is_call_param = variable.space == "param" and variable not in self.params
        return "local" if is_call_param else variable.space

    def local_offset(self, variable: Variable) -> int:
        return self._place(variable, "local")

    def address(self, variable: Variable, type_: Type, more: int = 0) -> Register:
        """A register with the address of `variable` in its own space, plus `more`."""
        space, bank, key = self.space_of(variable), type_.bank, (variable, more)
        if space == "local":
            return self.constant(self.local_offset(variable) + more, bank)
        if space == "param":
            return self.constant(PARAMS_START + self.params[variable] + more, bank)
        if space != "shared":
            if variable not in self._addresses:
                raise unsupported(f"the external variable {variable.name}")
            window = CONSTANT_WINDOW if space == "const" else 0
            return self.constant(self._addresses[variable] - window + more, bank)
        if variable.extern:
            self._dynamic_align = max(self._dynamic_align, variable.align)
        static = None if variable.extern else self._place(variable, "shared")

        def fill(unit: Unit) -> Array:
            start = self.dynamic_start if static is None else static
            return (unit.everyone.rank << RANK_SHIFT) + start + more

        return self.filled(key, bank, fill)

    def make_files(self, threads: int) -> dict[str, Array]:
        """The registers of a unit, seen as each NumPy type."""
        banks: dict[str, Array] = {"b1": np.zeros((self._rows["b1"], threads), bool)}
        for size in (1, 2, 4, 8):
            shape = self._rows[f"u{size}"], threads * size
            banks[f"u{size}"] = np.full(shape, _POISON, np.uint8).view(f"u{size}")
        for (bank, row), bits in self._constants:
            banks[bank][row] = bits
        return {t.code: banks[t.bank].view(t.code) for t in TYPES.values()}

    def fill(self, unit: Unit) -> None:
        for (bank, row), filler in self._fillers:
            unit.launch.files[bank][row] = filler(unit)

    def _place(self, variable: Variable, space: str) -> int:
        if variable not in self._offsets:
            self._offsets[variable] = align_up(self._ends[space], variable.align)
            self._ends[space] = self._offsets[variable] + variable.size
        return self._offsets[variable]
