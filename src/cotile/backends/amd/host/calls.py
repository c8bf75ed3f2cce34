"""The state behind a link to the HIP runtime, and checked calls of its functions."""

from __future__ import annotations

from ....ir import I32, I64, PTR, U8, IRBuilder, Value
from ...cpu.native.function import native
from ...cpu.structs import Array, Struct
from ...gpu.host.abi import DEFAULT_STREAM, DRIVER, MAX_DEVICES
from ...gpu.host.calls import DriverCalls, StreamNames
from . import api

NAME_BYTES = 32

# A device's target, such as "gfx942", once it has been opened.
GPU = Struct(known=I64, target=Array(U8, NAME_BYTES))


class Calls(DriverCalls):
    FUNCTIONS, CONSTANTS = api.FUNCTIONS, api.CONSTANTS
    STATE = Struct(
        table=DRIVER, **dict.fromkeys(FUNCTIONS, PTR), gpus=Array(GPU, MAX_DEVICES)
    )
    NAMES = StreamNames(
        wait="hipStreamSynchronize",
        upload="hipMemcpyHtoDAsync",
        download="hipMemcpyDtoHAsync",
        zero="hipMemsetD8Async",
        new_event="hipEventCreateWithFlags",
        record_event="hipEventRecord",
        await_event="hipStreamWaitEvent",
        drop_event="hipEventDestroy",
        untimed="hipEventDisableTiming",
    )

    def handle_of(self, stream: Value) -> Value:
        """Early releases of ROCm 6 know the default stream only as null."""
        b = self.b
        is_default = b.cmp_eq(b.bitcast(stream, I64), DEFAULT_STREAM)
        return b.select(is_default, b.const(0, PTR), stream)

    def explain(self, function: Value, status: Value) -> Value:
        return explain(self.b, self.link, function, status)

    def forget_error(self) -> None:
        """HIP keeps an error for `hipGetLastError`, where torch would find it."""
        self.attempt("hipGetLastError")


@native(PTR, PTR, I32, result=PTR)
def explain(b: IRBuilder, link: Value, function: Value, status: Value) -> None:
    hip = Calls(b, link)
    hip.forget_error()
    names = "hipGetErrorString", "hipGetErrorName"
    texts = [hip.attempt(name, status, result=PTR) for name in names]
    hip.refuse("%s failed: %s (%s, %d)", function, *texts, status)
