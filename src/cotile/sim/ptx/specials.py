"""The special registers, as functions of a unit."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arch.nvidia import WARP
from .layout import Filler

if TYPE_CHECKING:
    from .unit import Unit

_VECTORS: dict[str, Callable[[Unit], Any]] = {
    "%tid": lambda unit: unit.launch.thread_ids,
    "%ntid": lambda unit: unit.launch.block,
    "%ctaid": lambda unit: unit.block_ids[unit.everyone.block],
    "%nctaid": lambda unit: unit.launch.grid,
    "%clusterid": lambda unit: _VECTORS["%ctaid"](unit) // unit.launch.cluster,
    "%nclusterid": lambda unit: np.array(unit.launch.grid) // unit.launch.cluster,
    "%cluster_ctaid": lambda unit: _VECTORS["%ctaid"](unit) % unit.launch.cluster,
    "%cluster_nctaid": lambda unit: unit.launch.cluster,
}


def _component(vector: Callable[[Unit], Any], axis: int) -> Filler:
    return lambda unit: np.asarray(vector(unit))[..., axis]


SPECIALS: dict[str, Filler] = {
    "WARP_SZ": lambda unit: WARP,
    "%laneid": lambda unit: unit.everyone.lane,
    "%warpid": lambda unit: unit.everyone.threads % unit.launch.block_stride // WARP,
    "%lanemask_eq": lambda unit: 1 << unit.everyone.lane,
    "%lanemask_lt": lambda unit: (1 << unit.everyone.lane) - 1,
    "%lanemask_le": lambda unit: (2 << unit.everyone.lane) - 1,
    "%lanemask_ge": lambda unit: -1 << unit.everyone.lane,
    "%lanemask_gt": lambda unit: -2 << unit.everyone.lane,
    "%cluster_ctarank": lambda unit: unit.everyone.rank,
    "%cluster_nctarank": lambda unit: unit.launch.cluster_size,
    "%dynamic_smem_size": lambda unit: unit.launch.shared_bytes,
    **{
        f"{name}.{letter}": _component(vector, axis)
        for name, vector in _VECTORS.items()
        for axis, letter in enumerate("xyz")
    },
}
