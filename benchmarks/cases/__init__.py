"""The cases of `library.py`. Each module here has `cases()`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch

Run = Callable[[], torch.Tensor]


@dataclass(frozen=True)
class Case:
    """`prepare` gives cotile's call and torch's. Both allocate their result.

    `tolerance` is relative to the largest value of the result. `moved` is the bytes
    that an operator bound by memory must read and write. Only cases that are
    `counted` enter the overall mean.
    """

    group: str
    name: str
    prepare: Callable[[], tuple[Run, Run]]
    tolerance: float = 1e-4
    moved: int = 0
    counted: bool = True
