"""The state behind a link to the CUDA driver, and checked calls of its functions."""

from __future__ import annotations

from ....ir import I32, PTR, IRBuilder, Value
from ...cpu.native.function import is_zero, native
from ...cpu.structs import Array, Struct
from ...gpu.host.abi import DRIVER, MAX_DEVICES
from ...gpu.host.calls import DriverCalls, StreamNames
from . import api

# What is known of a device once it has been opened.
GPU = Struct(chip=I32, handle=I32, has_pools=I32, context=PTR, pool=PTR)


class Calls(DriverCalls):
    FUNCTIONS, CONSTANTS = api.FUNCTIONS, api.CONSTANTS
    STATE = Struct(
        table=DRIVER, **dict.fromkeys(FUNCTIONS, PTR), gpus=Array(GPU, MAX_DEVICES)
    )
    NAMES = StreamNames(
        wait="cuStreamSynchronize",
        upload="cuMemcpyHtoDAsync_v2",
        download="cuMemcpyDtoHAsync_v2",
        zero="cuMemsetD8Async",
        new_event="cuEventCreate",
        record_event="cuEventRecord",
        await_event="cuStreamWaitEvent",
        drop_event="cuEventDestroy_v2",
        untimed="CU_EVENT_DISABLE_TIMING",
    )

    @property
    def device(self) -> Value:
        return GPU.load(self.b, self.gpu, "handle")

    def explain(self, function: Value, status: Value) -> Value:
        return explain(self.b, self.link, function, status)

    def attribute(self, name: str, device: Value) -> Value:
        constant = f"CU_DEVICE_ATTRIBUTE_{name}"
        return self.get(I32, "cuDeviceGetAttribute", constant, device)


@native(PTR, PTR, I32, result=PTR)
def explain(b: IRBuilder, link: Value, function: Value, status: Value) -> None:
    cuda, texts = Calls(b, link), []
    for name in ("cuGetErrorString", "cuGetErrorName"):
        answer = b.stack(8)
        known = is_zero(b, cuda.attempt(name, status, answer))
        texts.append(b.select(known, b.ptr_load(answer, PTR), b.data("unknown error")))
    cuda.refuse("%s failed: %s (%s, %d)", function, *texts, status)
