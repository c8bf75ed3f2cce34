"""The functions of a driver table that only put work on a stream, or wait for it."""

from __future__ import annotations

from ....ir import I64, PTR, U8, IRBuilder, KernelDef, Value
from ...cpu.native.function import native
from .calls import DriverCalls


def _build_transfers(calls: type[DriverCalls]) -> list[KernelDef]:
    names = calls.NAMES

    @native(PTR, result=PTR)
    def driver_wait(b: IRBuilder, link: Value) -> None:
        driver = calls(b, link)
        driver.run(names.wait, driver.stream)
        driver.succeed()

    def copy(b: IRBuilder, link: Value, name: str, *operands: Value) -> None:
        """An upload waits too: the driver may read pinned memory at any later time."""
        driver = calls(b, link)
        driver.run(name, *operands, driver.stream)
        b.ret(driver_wait(b, link))

    @native(PTR, PTR, PTR, I64, result=PTR)
    def driver_upload(
        b: IRBuilder, link: Value, to: Value, at: Value, n: Value
    ) -> None:
        copy(b, link, names.upload, to, at, n)

    @native(PTR, PTR, PTR, I64, result=PTR)
    def driver_download(
        b: IRBuilder, link: Value, to: Value, at: Value, n: Value
    ) -> None:
        copy(b, link, names.download, to, at, n)

    @native(PTR, PTR, I64, result=PTR)
    def driver_zero(b: IRBuilder, link: Value, to: Value, size: Value) -> None:
        driver = calls(b, link)
        driver.run(names.zero, to, b.const(0, U8), size, driver.stream)
        driver.succeed()

    natives = driver_wait, driver_upload, driver_download, driver_zero
    return [each.build() for each in natives]


def _build_ordering(calls: type[DriverCalls]) -> list[KernelDef]:
    names = calls.NAMES

    @native(PTR, PTR, PTR, result=PTR)
    def signal(b: IRBuilder, link: Value, event: Value, stream: Value) -> None:
        driver = calls(b, link)
        driver.run(names.record_event, event, driver.stream)
        driver.run(names.await_event, driver.handle_of(stream), event, 0)
        driver.succeed()

    @native(PTR, PTR, result=PTR)
    def driver_precede(b: IRBuilder, link: Value, stream: Value) -> None:
        driver = calls(b, link)
        event = driver.get(PTR, names.new_event, names.untimed)
        reason = signal(b, link, event, stream)
        status = driver.attempt(names.drop_event, event)
        driver.forward(reason)
        driver.check(names.drop_event, status)
        driver.succeed()

    return [signal.build(), driver_precede.build()]


def build_stream_functions(calls: type[DriverCalls]) -> list[KernelDef]:
    """The table's `wait`, `upload`, `download`, `zero` and `precede`."""
    return [*_build_transfers(calls), *_build_ordering(calls)]
