"""Timing one kernel, or one call of an operator, against the machine's roofline."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..ir import BF16, F16, F32, F64, ScalarType
from ..kernels.spec import SourceSpec
from ..ops.call import Call
from ..ops.dispatch import CPU, FORCED, Place, compiled
from ..runtime import Kernel
from ..runtime.machine import Machine
from ..runtime.tensors import element_type
from ..runtime.winners import sizes_of, spell_sizes
from . import roofline
from .copies import distinct_elements, is_tensor, on_host
from .devices import Gpu, Host, Site
from .options import bad_option, require_number
from .recording import copy_call, listening
from .results import spell_time
from .timing import take_turns
from .using import TunedKernel
from .work import count_flops

ROUNDS, TURN_SECONDS = 5, 0.05


@dataclass(frozen=True)
class Bench:
    """Rates are per second. `flops` is None where it could not be counted."""

    name: str
    shapes: str
    machine: Machine
    seconds: float
    flops: float | None
    bytes: int
    peak_type: str
    peak_flops: float
    peak_bandwidth: float

    @property
    def bound(self) -> str | None:
        """Which of "compute" and "memory" would limit the best possible kernel."""
        if self.flops is None:
            return None
        computing, moving = self._shares()
        return "compute" if computing > moving else "memory"

    @property
    def of_roofline(self) -> float | None:
        """The least time that the machine allows, over the kernel's."""
        return None if self.flops is None else max(self._shares())

    def _shares(self) -> tuple[float, float]:
        least = (self.flops or 0) / self.peak_flops, self.bytes / self.peak_bandwidth
        return least[0] / self.seconds, least[1] / self.seconds

    def __str__(self) -> str:
        computing, moving = self._shares()
        peak = f"the {self.peak_type} peak, {self.peak_flops / 1e9:.1f}"
        compute = f"not counted (give --flops); {peak} GFLOP/s"
        if self.flops is not None:
            rate = self.flops / self.seconds / 1e9
            compute = f"{rate:.1f} GFLOP/s, {computing:.0%} of {peak}"
        lines = [
            f"{self.name} on {self.shapes} ({self.machine})",
            f"time      {spell_time(self.seconds)}",
            f"compute   {compute}",
            f"memory    {self.bytes / self.seconds / 1e9:.1f} GB/s, {moving:.0%} of "
            f"the peak over {self.bytes / 1e6:.3g} MB, {self.peak_bandwidth / 1e9:.1f}",
        ]
        if self.bound:
            lines.append(f"roofline  {self.of_roofline:.0%}, bound by {self.bound}")
        return "\n  ".join(lines)


def _tensors(value: object) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _tensors(item)
    elif is_tensor(value):
        yield value


def _peak_type(arrays: Sequence[np.ndarray], on_gpu: bool) -> ScalarType:
    """A CPU computes narrow types as f32."""
    types = [element_type(array.dtype) for array in arrays]
    if F64 in types:
        return F64
    if on_gpu and types and types[0].size <= F16.size:
        return BF16 if types[0] is BF16 else F16
    return F32


def _observe(
    function: Callable[..., object], args: list[Any], kwargs: dict[str, Any]
) -> tuple[object, list[float | None]]:
    """Of one call: its result, and each kernel's operations."""
    counts = []

    def note(spec: SourceSpec, place: Place, args: Sequence[object]) -> None:
        counts.append(count_flops(compiled(spec, place).definition, args))

    with listening(note):
        result = function(*args, **kwargs)
    if isinstance(function, Kernel):
        ordered = function._in_order(args, kwargs)
        ran = (
            function.choose(ordered) if isinstance(function, TunedKernel) else function
        )
        counts.append(count_flops(ran.definition, ordered))
    return result, counts


def device_for_timing(site: Site) -> Host:
    if not site.is_hardware:
        message = f"a time on {site.machine().code} says nothing of any hardware"
        raise bad_option(message, "choose cpu, or the target of this machine's GPU")
    return site.device()


def _site_of(function: object, values: Sequence[object]) -> Site:
    if isinstance(function, Kernel):
        return Site.of(function._backend)
    first = next(_tensors(values), None)
    return Site(
        *(Call("bench", x=first).place if first is not None else FORCED.get() or CPU)
    )


def bench(
    function: Callable[..., object],
    args: Sequence[object] = (),
    kwargs: Mapping[str, object] | None = None,
    *,
    flops: float | None = None,
) -> Bench:
    """Time a kernel, an operator, or a function of operators, on copies of `args`.

    `flops` takes the place of the count of one call's operations.
    """
    site = _site_of(function, [*args, *(kwargs or {}).values()])
    require_number("flops", flops, int | float, 0, 1e30)
    device = device_for_timing(site)
    copies, named = copy_call(args, kwargs)
    copies = list(map(device.upload, copies))
    named = {name: device.upload(value) for name, value in named.items()}
    given = [*copies, *named.values()]
    result, counts = _observe(function, copies, named)
    if flops is None and counts and None not in counts:
        flops = float(round(sum(filter(None, counts))))
    distinct = {id(tensor): tensor for tensor in _tensors([given, result])}
    arrays = [distinct_elements(on_host(tensor)) for tensor in distinct.values()]
    moved = sum(array.nbytes for array in arrays)
    timer = partial(device.time, partial(function, *copies, **named))
    elem = _peak_type(arrays, isinstance(device, Gpu))

    def probe() -> tuple[float, float]:
        if isinstance(device, Gpu):
            return roofline.gpu_roofline(device, elem, moved)
        return roofline.fma_peak(elem, site.cpu), roofline.bandwidth(moved, site.cpu)

    before = probe()
    seconds = statistics.median(take_turns({0: timer}, ROUNDS, TURN_SECONDS)[0])
    peaks = map(max, before, probe())
    name = (
        function.name
        if isinstance(function, Kernel)
        else getattr(function, "__name__", "call")
    )
    shapes = spell_sizes(sizes_of(given))
    return Bench(name, shapes, site.machine(), seconds, flops, moved, elem.name, *peaks)
