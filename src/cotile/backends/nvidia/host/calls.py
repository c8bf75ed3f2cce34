"""The state behind a link to the CUDA driver, and checked calls of its functions."""

from __future__ import annotations

from ....ir import I32, PTR, IRBuilder, Type, Value
from ....ir.builder import Operand
from ...cpu.native.function import is_set, is_zero, native
from ...cpu.structs import Array, Struct
from ...gpu.host.abi import DRIVER, LINK, MAX_DEVICES, REASON_BYTES
from .api import CONSTANTS, FUNCTIONS

# What is known of a device once it has been opened.
GPU = Struct(chip=I32, handle=I32, has_pools=I32, context=PTR, pool=PTR)
CUDA = Struct(
    table=DRIVER, **dict.fromkeys(FUNCTIONS, PTR), gpus=Array(GPU, MAX_DEVICES)
)


class Calls:
    """Emits calls inside a function that gives null or the reason for a failure."""

    def __init__(self, b: IRBuilder, link: Value) -> None:
        self.b, self.link = b, link
        self.cuda = LINK.load(b, link, "driver")

    @property
    def stream(self) -> Value:
        return LINK.load(self.b, self.link, "stream")

    @property
    def gpu(self) -> Value:
        device = LINK.load(self.b, self.link, "device")
        return CUDA.address(self.b, self.cuda, "gpus", device)

    @property
    def device(self) -> Value:
        return GPU.load(self.b, self.gpu, "handle")

    def attempt(self, name: str, *args: Operand | str) -> Value:
        """The status of a call. A text stands for the constant of that name."""
        b = self.b
        values = [
            b.operand(CONSTANTS[arg] if isinstance(arg, str) else arg, type)
            for arg, type in zip(args, FUNCTIONS[name], strict=True)
        ]
        if (types := tuple(value.type for value in values)) != FUNCTIONS[name]:
            raise TypeError(f"{name} takes {FUNCTIONS[name]}, not {types}")
        return b.invoke(CUDA.load(b, self.cuda, name), values, I32)

    def check(self, name: str, status: Value) -> None:
        with self.b.scf_if(is_set(self.b, status)):
            shown = self.b.data(name.removesuffix("_v2"))
            self.b.ret(explain(self.b, self.link, shown, status))

    def run(self, name: str, *args: Operand | str) -> None:
        self.check(name, self.attempt(name, *args))

    def get(self, type: Type, name: str, *args: Operand | str) -> Value:
        """What a function writes through its first parameter."""
        answer = self.b.stack(8)
        self.run(name, answer, *args)
        return self.b.ptr_load(answer, type)

    def attribute(self, name: str, device: Value) -> Value:
        constant = f"CU_DEVICE_ATTRIBUTE_{name}"
        return self.get(I32, "cuDeviceGetAttribute", constant, device)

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


@native(PTR, PTR, I32, result=PTR)
def explain(b: IRBuilder, link: Value, function: Value, status: Value) -> None:
    cuda, texts = Calls(b, link), []
    for name in ("cuGetErrorString", "cuGetErrorName"):
        answer = b.stack(8)
        known = is_zero(b, cuda.attempt(name, status, answer))
        texts.append(b.select(known, b.ptr_load(answer, PTR), b.data("unknown error")))
    cuda.refuse("%s failed: %s (%s, %d)", function, *texts, status)
