"""What the operators over a `TiledProductSpec` ask of their operands."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np

from ..ir.types import scalar_type
from ..kernels.spec import is_gpu
from .arrays import Tensor
from .call import Call


def require_rank(call: Call, name: str, x: Tensor, *ranks: int) -> None:
    if x is None or x.ndim not in ranks:
        found = "is None" if x is None else f"has the shape {list(x.shape)}"
        hint = f"pass a tensor of rank {' or '.join(map(str, ranks))}"
        raise call.error("argument-rank", f"'{name}' {found}", hint)


def require_depth(call: Call, depth: int, b: Tensor) -> None:
    if b.shape[-2] != depth:
        problem = f"the left matrix has {depth} columns, but 'b' has {b.shape[-2]} rows"
        raise call.error("argument-shape", problem, "transpose a weight of [N, K]")


def chosen_dtype(call: Call, name: str, dtype: Any, among: Collection[str]) -> str:
    """The IR's name for a dtype of NumPy or torch, or for that name itself."""
    spelling = str(dtype).removeprefix("torch.")
    if isinstance(dtype, type):
        with suppress(TypeError):
            spelling = np.dtype(dtype).name
    for choice in among:
        if spelling in (choice, scalar_type(choice).numpy_name):
            return choice
    hint = f"pass one of {', '.join(among)}"
    raise call.error("argument-dtype", f"{name} is {dtype!r}", hint)


def oriented(call: Call, x: Tensor, depth_axis: int) -> tuple[Tensor, bool]:
    """Matrices as a kernel takes them fastest, and whether that is transposed.

    `depth_axis` is K's: -1 or -2. A CPU takes any strides. A GPU copies a tensor unless
    its last stride is 1, and its tensor cores read bytes only along K.
    """
    if not is_gpu(call.target):
        return x, False
    if x.itemsize == 1:
        transposed = depth_axis == -2
    else:
        *_, down, across = call.arrays.strides(x)
        transposed = down == 1 and across != 1
    return (x.swapaxes(-1, -2) if transposed else x), transposed
