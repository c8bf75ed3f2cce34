"""How many threads a block has, and whether its launch promised fewer."""

from __future__ import annotations

from ..analysis.nesting import Nesting, instances_of
from ..ir import Op
from .survey import Survey


def threads_of(nesting: Nesting, level: Op) -> int:
    """The threads of a level directly inside the block, or the least it can have."""
    return (instances_of(level) or 1) * nesting.width(level)


def widest_level(nesting: Nesting) -> tuple[int, Op]:
    """The threads of a block, and the level that needs them."""
    levels = nesting.children[nesting.launch]
    sizes = [(threads_of(nesting, level), level) for level in levels]
    return max(sizes, key=lambda size: size[0], default=(1, nesting.launch))


def launch_bound(launch: Op, position: int) -> int:
    """The most threads, fewest blocks or largest cluster that was promised, or 0."""
    return (*launch.numbers("launch_bounds"), 0, 0, 0)[position]


def check_launch_bounds(survey: Survey) -> None:
    for launch in survey.launches:
        most, largest = launch_bound(launch, 0), launch_bound(launch, 2)
        if most and (threads := widest_level(survey.nesting(launch))[0]) > most:
            message = f"the block has {threads} threads, but its bounds allow {most}"
            hint = f"write launch_bounds({threads}), or `_` to have them counted"
            survey.error(launch, "launch-bounds", message, hint)
        if largest and (cluster := launch.number("cluster")) > largest:
            message = f"a cluster has {cluster} blocks, but the bounds allow {largest}"
            hint = f"make the third launch bound {cluster}, or leave it out"
            survey.error(launch, "launch-bounds", message, hint)
