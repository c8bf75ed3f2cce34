"""What a vendor's matrix instructions ask of fragments and of shared memory."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...ir import Op, Value
from .capacities import Shape
from .layout import Layout
from .swizzle import Swizzle

if TYPE_CHECKING:
    from .fragments import FragmentPlan


@dataclass(frozen=True)
class Family:
    """Matrices in registers that meet in some op, and so must share a layout.

    Each run of `warps` warps from thread `phase` on holds a copy. With `whole_rows`,
    each row must stay in one warp. `products` are the `mma` ops that sum into them.
    """

    shapes: Mapping[Value, Shape]
    largest: Value
    products: Sequence[Op]
    warps: int
    phase: int
    whole_rows: bool


class Tiling(ABC):
    """`run_bytes` is the most that a lane loads into a fragment, or stores, at once."""

    lanes: int
    run_bytes: int

    @abstractmethod
    def lay_out(self, family: Family) -> Layout: ...

    @abstractmethod
    def takes_registers(self, product: Op) -> bool:
        """Whether a dense `mma` can take its A from the layout of a result."""

    @abstractmethod
    def swizzle(
        self,
        root: Value,
        width: int,
        accesses: Sequence[tuple[Op, Value]],
        fragments: FragmentPlan,
    ) -> Swizzle | None:
        """For a tile that is read across its rows, in panels that divide `width` bytes.

        `accesses` are the ops that touch it, each with its view.
        """
