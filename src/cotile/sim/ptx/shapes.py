"""The shape of a launch, and the driver's rules for it."""

from __future__ import annotations

import math
from typing import NamedTuple

from ...arch.nvidia import MAX_THREADS, NvidiaTarget
from ..gpu.faults import require
from ..gpu.shapes import Dims, dims
from .program import Function

_MOST_BLOCKS = ((1 << 31) - 1, 65535, 65535)
_MOST_THREADS = (MAX_THREADS, MAX_THREADS, 64)
_MOST_IN_CLUSTER = 8
# What the 132 multiprocessors of an H100 hold at once.
_MOST_COOPERATING = 132 * 2048


class Shape(NamedTuple):
    grid: Dims
    block: Dims
    cluster: Dims
    shared_bytes: int
    cooperative: bool


def check_shape(shape: Shape, function: Function, gpu: NvidiaTarget) -> None:
    grid, block, cluster, shared_bytes, cooperative = shape
    for name, sizes, most in (
        ("grid", grid, _MOST_BLOCKS),
        ("block", block, _MOST_THREADS),
    ):
        fits = all(1 <= n <= limit for n, limit in zip(sizes, most, strict=True))
        require(fits, f"the {name} {sizes} is not between (1, 1, 1) and {most}")
    directives, threads = function.directives, math.prod(block)
    limit = min(MAX_THREADS, math.prod(directives.get("maxntid", [MAX_THREADS])))
    require(threads <= limit, f"the block {block} has more than {limit} threads")
    for name, sizes in ("reqntid", block), ("reqnctapercluster", cluster):
        wanted = dims(directives.get(name, sizes))
        require(sizes == wanted, f"the kernel's .{name} is {wanted}, not {sizes}")
    most_blocks = _MOST_IN_CLUSTER if gpu.is_hopper else 1
    require(
        min(cluster) >= 1 and math.prod(cluster) <= most_blocks,
        f"a cluster on {gpu.name} has 1 to {most_blocks} blocks, not {cluster}",
    )
    require(
        all(n % size == 0 for n, size in zip(grid, cluster, strict=True)),
        f"the grid {grid} is not a multiple of the cluster {cluster}",
    )
    room = gpu.shared_bytes - function.static_shared_bytes
    require(
        0 <= shared_bytes <= room,
        f"{shared_bytes} bytes of dynamic shared memory are not within the {room} "
        f"that {gpu.name} leaves to {function.name}",
    )
    require(
        not cooperative or math.prod(grid) * threads <= _MOST_COOPERATING,
        f"a cooperative grid of {grid} blocks of {threads} threads is too large",
    )
