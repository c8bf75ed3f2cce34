"""The size of a block and of a cluster."""

from __future__ import annotations

from ...analysis.nesting import Nesting, instances_of, unit_of
from ...arch.limits import Limits
from ...ir import Op
from ..levels import widest_level
from ..survey import Survey


def check_threads(survey: Survey, chip: Limits, launch: Op) -> None:
    nesting = survey.nesting(launch)
    threads, level = widest_level(nesting)
    if threads > chip.threads:
        message = (
            f"the block has {threads} threads{_factors(nesting, level)}, but "
            f"{chip.name} allows {chip.threads}"
        )
        hint = "use more blocks of fewer threads, or give each thread a loop"
        survey.error(level, "thread-limit", message, hint)
    _check_cluster(survey, chip, launch)
    for outer, inner in list(nesting.children.items()):
        if outer is not launch:
            _check_filled(survey, nesting, outer, inner)


def _factors(nesting: Nesting, level: Op) -> str:
    width = nesting.width(level)
    count = instances_of(level) or 1
    return f" ({count} of {width} each)" if width > 1 and count > 1 else ""


def _check_cluster(survey: Survey, chip: Limits, launch: Op) -> None:
    size = launch.number("cluster")
    if size <= chip.cluster:
        return
    message = f"a cluster has {size} blocks, but {chip.name} allows {chip.cluster}"
    hint = f"use clusters of at most {chip.cluster}"
    if chip.cluster == 1:
        message = f"this launch has clusters of {size} blocks, which {chip.name} lacks"
        hint = "remove the cluster level and its multicasts, or compile for sm_90a"
    survey.error(launch, "cluster-limit", message, hint)


def _check_filled(survey: Survey, nesting: Nesting, outer: Op, inner: list[Op]) -> None:
    """A group keeps all of its lanes, however few threads a level in it has."""
    width = nesting.width(outer)
    for level in inner:
        count = instances_of(level)
        # A level of one thread is the usual way to elect a producer.
        if (
            count
            and count > 1
            and (used := count * nesting.width(level)) % unit_of(outer)
        ):
            kind = outer.text("level").replace("4", "-4")
            message = f"this level uses {used} of the {width} threads of its {kind}"
            hint = f"give it a multiple of {unit_of(outer)} threads: the others idle"
            survey.warn(level, "idle-threads", message, hint)
