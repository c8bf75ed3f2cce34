"""The passes from tile IR to low IR for a CPU, in order."""

from __future__ import annotations

from dataclasses import dataclass

from ...arch.cpu import CpuTarget
from ...diagnostics import Diagnostic
from ...ir import KernelDef, remove_dead
from ...passes import hoist_checks, mark_independent
from ...passes.definitions import forward_definitions
from ..numerics import legalise
from .abi import ParamUse
from .lower import lower_tiles, outline_tasks
from .matmul import prepare_products
from .prefetching import insert_prefetches
from .reports import lower_reports
from .threads import sequentialise
from .vectorise import vectorise


@dataclass(frozen=True)
class Lowered:
    """Functions that are ready to print. `body` names the one that the entry calls.

    `params` has an item for each parameter, and `sites` one for each run-time check.
    """

    functions: tuple[KernelDef, ...]
    body: str
    params: tuple[ParamUse, ...]
    sites: tuple[Diagnostic, ...]


def lower_kernel(kernel: KernelDef, cpu: CpuTarget) -> Lowered:
    kernel = sequentialise(hoist_checks(remove_dead(kernel)))
    kernel = prepare_products(forward_definitions(kernel))
    kernel = mark_independent(kernel)
    functions, params = lower_tiles(kernel, cpu)
    # The vectoriser still sees a launch as a region, with all that is known around it.
    body, *routines = (vectorise(remove_dead(function), cpu) for function in functions)
    body = insert_prefetches(body)
    reported, sites = lower_reports([*outline_tasks(body), *routines])
    legal = tuple(legalise(function, cpu) for function in reported)
    return Lowered(legal, body.name, params, tuple(sites))
