"""Checked calls of a vendor's driver library, from the functions of its table."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from ....ir import I32, PTR, IRBuilder, Type, Value
from ....ir.builder import Operand
from ...cpu.native import libc
from ...cpu.native.function import Function, Native, is_set, is_zero
from ...cpu.structs import Struct
from .abi import DRIVER, DRIVER_FUNCTIONS, IMAGE, LINK, MAX_DEVICES, REASON_BYTES

RTLD_NOW = 2

dlerror = Function("dlerror", (), PTR)
dlopen = Function("dlopen", (PTR, I32), PTR)
_dlsym = Function("dlsym", (PTR, PTR), PTR)


class StreamNames(NamedTuple):
    """What a driver calls the functions, and the flag, that `streams.py` uses."""

    wait: str
    upload: str
    download: str
    zero: str
    new_event: str
    record_event: str
    await_event: str
    drop_event: str
    untimed: str


class DriverCalls:
    """Emits calls inside a function that gives null or the reason for a failure.

    A vendor's subclass describes its driver. `STATE` starts with the `DRIVER`, and has
    the address of each of `FUNCTIONS`, and `gpus`, an item for each device.
    """

    STATE: ClassVar[Struct]
    FUNCTIONS: ClassVar[Mapping[str, tuple[Type, ...]]]
    CONSTANTS: ClassVar[Mapping[str, int]]
    NAMES: ClassVar[StreamNames]

    def __init__(self, b: IRBuilder, link: Value) -> None:
        self.b, self.link = b, link
        self.state = LINK.load(b, link, "driver")

    @property
    def stream(self) -> Value:
        return self.handle_of(LINK.load(self.b, self.link, "stream"))

    @property
    def gpu(self) -> Value:
        device = LINK.load(self.b, self.link, "device")
        return self.STATE.address(self.b, self.state, "gpus", device)

    def handle_of(self, stream: Value) -> Value:
        """A stream of `abi.py`, as the driver takes it."""
        return stream

    def explain(self, function: Value, status: Value) -> Value:
        """The reason for a failed call."""
        raise NotImplementedError

    def attempt(self, name: str, *args: Operand | str, result: Type = I32) -> Value:
        """The status of a call. A text stands for the constant of that name."""
        b, params = self.b, self.FUNCTIONS[name]
        values = [
            b.operand(self.CONSTANTS[arg] if isinstance(arg, str) else arg, type)
            for arg, type in zip(args, params, strict=True)
        ]
        if (types := tuple(value.type for value in values)) != params:
            raise TypeError(f"{name} takes {params}, not {types}")
        return b.invoke(self.STATE.load(b, self.state, name), values, result)

    def check(self, name: str, status: Value) -> None:
        with self.b.scf_if(is_set(self.b, status)):
            self.b.ret(self.explain(self.b.data(name.removesuffix("_v2")), status))

    def run(self, name: str, *args: Operand | str) -> None:
        self.check(name, self.attempt(name, *args))

    def get(self, type: Type, name: str, *args: Operand | str) -> Value:
        """What a function writes through its first parameter."""
        answer = self.b.stack(8)
        self.run(name, answer, *args)
        return self.b.ptr_load(answer, type)

    def forward(self, reason: Value) -> None:
        """Give the reason of another of our functions, if it has one."""
        with self.b.scf_if(is_set(self.b, reason)):
            self.b.ret(reason)

    def refuse(self, format: str, *values: Value) -> None:
        b = self.b
        reason = LINK.address(b, self.link, "reason")
        b.invoke("snprintf", [reason, REASON_BYTES, b.data(format), *values], I32, 3)
        b.ret(reason)

    def succeed(self) -> None:
        self.b.ret(self.b.const(0, PTR))

    def choose_device(self, usual: Value) -> Value:
        """The link's device, which becomes `usual` if it has none."""
        b, wanted = self.b, LINK.load(self.b, self.link, "device")
        device = b.select(wanted < 0, usual, wanted)
        with b.scf_if(device >= MAX_DEVICES):
            self.refuse(f"GPU %d is beyond the first {MAX_DEVICES}", device)
        LINK.store(b, self.link, "device", device)
        return device

    def bind(self, library: Value, name: str) -> None:
        """Look up one of `FUNCTIONS`."""
        b = self.b
        function = _dlsym(b, library, b.data(name))
        with b.scf_if(is_zero(b, function)):
            self.refuse("it has no function %s", b.data(name))
        self.STATE.store(b, self.state, name, function)


def emit_connection(
    b: IRBuilder, link: Value, path: Value, copier: Value, state: Struct, start: Native
) -> None:
    """The body of a `connect`, as `abi.py` describes it.

    `start(link, path)` opens the driver. The table's function `f` is `driver_f`.
    """
    table = libc.calloc(b, 1, state.size)
    with b.scf_if(is_zero(b, table)):
        b.ret(b.data("out of memory"))
    LINK.store(b, link, "driver", table)
    for name in DRIVER_FUNCTIONS:
        DRIVER.store(b, table, name, b.symbol(f"driver_{name}"))
    IMAGE.store(b, DRIVER.address(b, table, "copier"), "binary", copier)
    reason = start(b, link, path)
    with b.scf_if(is_set(b, reason)):
        libc.free.run(b, table)
    b.ret(reason)
