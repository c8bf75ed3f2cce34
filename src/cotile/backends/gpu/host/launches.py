"""The `LAUNCH` table of each `gpu.launch`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ....diagnostics import Diagnostic
from ....ir import KernelDef, Op, Value
from ...cpu.abi import dtype_number
from ..reports import MAX_PRINTS, Reports, Site
from .lowering import tensor_of
from .tables import ARGUMENT, LAUNCH, SITE, Demand, Outcome, Passing, Table


def _demands(launch: Op) -> dict[Value | None, Demand]:
    """All arguments that show one buffer must show the same copy of it."""
    demands: dict[Value | None, Demand] = defaultdict(lambda: Demand(0))
    for position, argument in enumerate(launch.args("args")):
        tensor = tensor_of(argument)
        if position in launch.numbers("aligned"):
            demands[tensor] |= Demand.ALIGNED
        if position in launch.numbers("dense"):
            demands[tensor] |= Demand.DENSE
        if tensor is not argument:
            demands[tensor] |= Demand.ALIGNED | Demand.MAPPED
    return demands


def _pack_arguments(launch: Op, numbers: Mapping[Value, int]) -> list[bytes]:
    args, demands, packed, scalars = launch.args("args"), _demands(launch), [], 0
    written = {tensor_of(args[position]) for position in launch.numbers("written")}
    for argument in args:
        tensor = tensor_of(argument)
        if tensor is None:
            packed.append(ARGUMENT.pack(passing=Passing.SCALAR, source=scalars))
            scalars += 1
            continue
        map = None if tensor is argument else argument.op
        record = ARGUMENT.pack(
            passing=Passing.MAP if map else Passing.TENSOR,
            source=numbers[tensor],
            demands=demands[tensor],
            written=tensor in written,
            dtype=dtype_number(tensor.elem),
            swizzle=map.number("swizzle") if map else 0,
            box=map.numbers("box")[::-1] if map else (),
        )
        packed.append(record)
    return packed


class Launches:
    """`sites` collects what the device functions can report, in order of number."""

    def __init__(
        self, devices: Sequence[KernelDef], reports: Mapping[str, Reports]
    ) -> None:
        self._devices = {f.name: (number, f) for number, f in enumerate(devices)}
        self._reports = reports
        self.sites: dict[Diagnostic, int] = {}

    def describe(self, launch: Op, numbers: Mapping[Value, int]) -> bytes:
        table, name = Table(LAUNCH), launch.text("kernel")
        number, function = self._devices[name]
        cluster = launch.number("cluster") if "cluster" in function.attrs else 1
        arguments = _pack_arguments(launch, numbers)
        return table.finish(
            function=number,
            name_at=table.add_text(name),
            cluster=cluster,
            cooperative=launch.number("cooperative"),
            asynchronous=launch.number("asynchronous"),
            arguments=len(arguments),
            arguments_at=table.add(b"".join(arguments)),
            params=len(function.params),
            maps=sum(tensor_of(v) not in (v, None) for v in launch.args("args")),
            **self._report_fields(table, launch),
        )

    def _number(self, diagnostic: Diagnostic) -> int:
        return self.sites.setdefault(diagnostic, len(self.sites))

    def _pack_site(self, table: Table, site: Site) -> bytes:
        outcome, number = Outcome.PRINT, 0
        if site.diagnostic is not None:
            warns = site.diagnostic.severity == "warning"
            outcome = Outcome.WARNING if warns else Outcome.FAILURE
            number = self._number(site.diagnostic)
        template = table.add(site.template)
        return SITE.pack(outcome=outcome, number=number, template_at=template)

    def _report_fields(self, table: Table, launch: Op) -> dict[str, int]:
        reports = self._reports.get(launch.text("kernel"))
        if reports is None:
            return {}
        sites = [self._pack_site(table, site) for site in reports.sites]
        fields = {
            "record_bytes": reports.record_bytes,
            "slots": reports.slots,
            "sites_at": table.add(b"".join(sites)),
        }
        if not reports.prints:
            return fields
        hint = "print from fewer threads"
        overflow = Diagnostic("output-dropped", "", launch.loc, hint, "warning")
        return {**fields, "prints": MAX_PRINTS, "overflow_site": self._number(overflow)}
